format: 1
name: ch4-t9-v0
version: 1.0.0
title: Gas temperature from a direct-absorption scan
aliases: [T9-temperature]
task: regression
known_faults: It has no validation split, and SPEKTRAN 0.6.0 gives other data under the same names.
metrics:
- {kind: mae, name: mae_K}
- {kind: mape, name: mape_pct}
- {kind: rmse, name: rmse_K}
breakdowns:
- {variable: instrument}
- {variable: concentration_ppm, by: decade}
baselines:
- name: ridge
  settings:
    alphas: [0.1]
submission: {rules: Train on train. Clean signals and sampled instrument parameters are no inputs.}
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
train: {dataset: ch4-t9-train-v0}
test: {dataset: ch4-t9-test-v0}
