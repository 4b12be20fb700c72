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
train: {dataset: ch4-t9-train-v1, inputs: a5b40c8d67525077d6fb9cf19d92b5615bc9b44f91d3291ba4b9ded18b978764,
  truth: 0c5648c0d63d163a5c5b1f9ea2bc035651e2e3df989766278321c2a7b6ff3c0c}
val: {dataset: ch4-t9-val-v1, inputs: 564384921b01dcbbe048e53f1931687acc4768b9b4bf391caf4718caf9f6d919,
  truth: 64375ee6bc5205faf3dcc06071eb7ad792ca321fc3822b395ec201bd28263e10}
test: {dataset: ch4-t9-test-v1, inputs: b2f66f2cd18c24c12f4fa396210f2027eea4e0683e53c16aeb84ec237b691805,
  truth: f4abdaa99b21e8a9f68555ba617553ac72457fd17b17b1da7e60d7ff01e33c21}
