format: 1
name: ch4-t9-v1
version: 1.0.0
title: Gas temperature from a direct-absorption scan
task: regression
metrics:
- {kind: mae, name: mae_K}
- {kind: mape, name: mape_pct}
- {kind: rmse, name: rmse_K}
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
    temperature_K:
      dims: [record]
      units: K
train: {dataset: ch4-t9-train-v1}
val: {dataset: ch4-t9-val-v1}
test: {dataset: ch4-t9-test-v1}
