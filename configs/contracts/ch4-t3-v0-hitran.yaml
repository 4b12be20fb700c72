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
train: {dataset: ch4-t1-train-v0-hitran, inputs: ea864ea7aaebabc27ea644768ec7088d7bce295a0a505934b5de7b3a85aa2d76,
  truth: d7ed7571bfee92398278158f228cf054f50440a4b420e0236bceda947ec231f8}
val: {dataset: ch4-t1-val-v0-hitran, inputs: b45766492b18241780614c9828e64b838de9f1aeb226e622056abe7fc92d555d,
  truth: 9d0b9c3e44b11b83ee4496f0e6e2827d9680e1f87cc6a69de16fb110e0198e73}
test: {dataset: ch4-t3-test-heldout-v0-hitran, inputs: 354971c1947f787a4dea554a642bd7b8640944e98e26e8a74ac2bbd136ff2b97,
  truth: a9f6da100232d0bcbff3399b6dec4224187c46c7eb5f9773eccadfcf79fc2d98}
