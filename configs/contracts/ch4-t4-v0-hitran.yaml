format: 1
name: ch4-t4-v0-hitran
version: 1.0.0
title: Methane concentration from a wavelength-modulation 2f signal, with HITRAN lines
task: regression
known_faults: Pool seeds overlap, so some test records share their random stream with a training record.
metrics:
- {kind: mae, name: mae_ppm}
- {kind: mape, name: mape_pct}
- {kind: rmse, name: rmse_ppm}
breakdowns:
- {variable: instrument}
- {variable: concentration_ppm, by: decade}
baselines: [ridge]
submission: {rules: Train on train and tune on val. Clean signals and sampled instrument parameters
    are no inputs.}
inputs:
- kind: records
  variables:
    demod_2f:
      dims: [record, sample]
      units: '1'
outputs:
- kind: records
  variables:
    concentration_ppm:
      dims: [record]
      units: ppm
train: {dataset: ch4-t4-train-v0-hitran}
val: {dataset: ch4-t4-val-v0-hitran}
test: {dataset: ch4-t4-test-v0-hitran}
