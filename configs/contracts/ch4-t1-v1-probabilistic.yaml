format: 1
name: ch4-t1-v1-probabilistic
version: 1.0.0
title: Methane concentration from a direct-absorption scan, with its uncertainty
task: regression
variant: probabilistic
metrics:
- {kind: crps, name: crps_ppm}
- {kind: coverage, name: coverage_90}
- {kind: interval-width, name: width_90_ppm}
- {kind: pinball, name: pinball_ppm}
- {kind: mae, name: mae_ppm}
breakdowns:
- {variable: instrument}
- {variable: concentration_ppm, by: decade}
baselines: [ridge, physics]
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
train: {dataset: ch4-t1-train-v1, inputs: 61db1e50dca4b6591d6a81a5734eec0fc902d1561da02a763e639f6d211bafa7,
  truth: 547a97c68d38b3998284dd2c7f41f950a0bcafaba64c7c95b6a6059537481f5f}
val: {dataset: ch4-t1-val-v1, inputs: 1fbad41a5e0c9bfa7c5be60bf7a6f3da5c35fea92a1aca6ce8ae899fb6ef94ea,
  truth: b862dc4ac15f6e4b82ff750b33139de16017e1bfeb0685697fb6dd8f31d30bb1}
test: {dataset: ch4-t1-test-v1, inputs: c9b714474d0cd9077317c35415ff97d2cb3c3857d2960f1f882fd8b5838ba38d,
  truth: 5d413ec0ffedd562cb6ebfd27ae98fe20e792b381e9f7648e83217fe44143959}
