format: 1
name: ch4-t4-v1
version: 1.0.0
title: Methane concentration from a wavelength-modulation 2f signal
task: regression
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
train: {dataset: ch4-t4-train-v1, inputs: f4bca4c04eec22559f8ff9a14c7179b7f306e1cf859f6bfe57ce5e77feec384c,
  truth: 4ae0a8848c647a3d8681cc5f8f4ca133f57e1cb32c2c4494d7f99c9355f536d8}
val: {dataset: ch4-t4-val-v1, inputs: 5ef4e7b7f9f9daa3faf76b19775092ea53bf880f07c80d15b0f325cb73148540,
  truth: bd4c7f5b4e40c40456039aa846dbc51cb83abf36ef3e9f7806fbd454f1f8a531}
test: {dataset: ch4-t4-test-v1, inputs: 3fa20ad7b1690984d87b63a559ec5f0f8c3f1897a443c683e3ea37eb5e860981,
  truth: 424b9b31a7193de732292640226376b7a268a46384855ed4bffe51899b2e64c7}
