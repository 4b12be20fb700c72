format: 1
name: ch4-t3-v1
version: 1.0.0
title: Methane concentration on an unseen instrument
task: regression
metrics:
- {kind: mae, name: mae_ppm}
- {kind: mape, name: mape_pct}
- {kind: rmse, name: rmse_ppm}
- {kind: degradation, against: ch4-t1-v1}
breakdowns:
- {variable: instrument}
- {variable: concentration_ppm, by: decade}
baselines: [ridge]
submission: {rules: Train on train and tune on val. Clean signals and sampled instrument parameters
    are no inputs., same_model_as: ch4-t1-v1}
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
train: {dataset: ch4-t1-train-v1}
val: {dataset: ch4-t3-val-heldout-v1}
test: {dataset: ch4-t3-test-heldout-v1}
