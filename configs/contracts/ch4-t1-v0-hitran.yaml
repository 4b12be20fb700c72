format: 1
name: ch4-t1-v0-hitran
version: 1.0.0
title: Methane concentration from a direct-absorption scan, with HITRAN lines
task: regression
known_faults: Pool seeds overlap, so some test records share their random stream with a training record
  (334 of 1000).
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
    raw_scan:
      dims: [record, sample]
      units: '1'
outputs:
- kind: records
  variables:
    concentration_ppm:
      dims: [record]
      units: ppm
train: {dataset: ch4-t1-train-v0-hitran}
val: {dataset: ch4-t1-val-v0-hitran}
test: {dataset: ch4-t1-test-v0-hitran}
