format: 1
name: ch4-ndir-v0
version: 1.0.0
title: Methane concentration from an NDIR sensor
task: regression
known_faults: Pool seeds overlap, so some test records share their random stream with a training record,
  and the two test splits share 333 record ids.
metrics:
- {kind: mae, name: mae_ppm}
- {kind: mape, name: mape_pct}
- {kind: rmse, name: rmse_ppm}
breakdowns:
- {variable: instrument}
- {variable: concentration_ppm, by: decade}
baselines: [physics]
submission: {rules: Train on train. Clean signals and sampled instrument parameters are no inputs.}
inputs:
- kind: records
  variables:
    ratio:
      dims: [record]
      units: '1'
    active_center_cm1:
      dims: [record]
      units: cm-1
    active_fwhm_cm1:
      dims: [record]
      units: cm-1
    reference_center_cm1:
      dims: [record]
      units: cm-1
    reference_fwhm_cm1:
      dims: [record]
      units: cm-1
    filter_shape:
      dims: [record]
    source_temperature_K:
      dims: [record]
      units: K
outputs:
- kind: records
  variables:
    concentration_ppm:
      dims: [record]
      units: ppm
train: {dataset: ch4-ndir-train-v0}
test: {dataset: ch4-ndir-test-v0}
held_out:
  heldout: {dataset: ch4-ndir-test-heldout-v0}
