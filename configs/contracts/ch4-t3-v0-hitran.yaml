format: 1
name: ch4-t3-v0-hitran
version: 1.0.0
title: Methane concentration on an unseen instrument, with HITRAN lines
task: regression
known_faults: Pool seeds overlap between the training and validation splits, which are T1's.
metrics:
- {kind: mae, name: mae_ppm}
- {kind: mape, name: mape_pct}
- {kind: rmse, name: rmse_ppm}
- {kind: degradation, against: ch4-t1-v0-hitran}
breakdowns:
- {variable: instrument}
- {variable: concentration_ppm, by: decade}
baselines: [ridge]
submission: {rules: Train on train and tune on val. Clean signals and sampled instrument parameters
    are no inputs., same_model_as: ch4-t1-v0-hitran}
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
test: {dataset: ch4-t3-test-heldout-v0-hitran}
