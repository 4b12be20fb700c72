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
train: {dataset: ch4-t9-train-v0, inputs: a83131d5a735c90abceceaf951c6127f51f67a6b97d7ffcdd2f2482e9870b463,
  truth: 38947c099e9f2c119d4cc3c3379a9f8505c310bdbabdd28acc4cf70e79735d24}
test: {dataset: ch4-t9-test-v0, inputs: 861ba141761ca36c52f564640f81c09207c449f0fff851aefc2f07cac439c7ed,
  truth: 39efc8e0eee05520d5980fcb03f7a9253f1b45e4ac1281e08f6c8bfa1e7198f4}
