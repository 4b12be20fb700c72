format: 1
name: lab
version: 1.0.0
title: Methane concentration from a direct-absorption scan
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
    raw_scan:
      dims: [record, sample]
      units: '1'
outputs:
- kind: records
  variables:
    concentration_ppm:
      dims: [record]
      units: ppm
train: {dataset: lab-train, inputs: 8888571c58aaa532be6fd7cbc085b99176292343f6f6c20542e8c86b14a674d8,
  truth: 53fb0de43c65dc63e127c5d6d9eca5fbea08fb5b96372837ac69a41d9353e313}
test: {dataset: lab-test, inputs: 6e050f586c3fe04e3ef1d304d0a8654ac08cedaa0066ffe97bd6ce7ff39d3375,
  truth: 91f90bca8fd4f00499ec00a1eb57e130161ad8a543960e5ede2d902cd9847c33}
