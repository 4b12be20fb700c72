format: 1
name: cup-scans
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
train: {dataset: made-train, inputs: 8888571c58aaa532be6fd7cbc085b99176292343f6f6c20542e8c86b14a674d8,
  truth: 53fb0de43c65dc63e127c5d6d9eca5fbea08fb5b96372837ac69a41d9353e313}
test: {dataset: cup-made-test, inputs: 3f9625fd243e0a7e099f187fecae51c4e9c9c7144cad68ffc72f76cc2095c2be,
  truth: a527638848fc56534ba615d349bc4a74476240220306d0279d4794729c5d7797}
