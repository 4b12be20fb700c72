format: 1
name: ch4-t3-v0
version: 1.0.0
title: Methane concentration on an unseen instrument
aliases: [T3-generalization]
task: regression
known_faults: Pool seeds overlap between the training and validation splits, which are T1's.
metrics:
- {kind: mae, name: mae_ppm}
- {kind: mape, name: mape_pct}
- {kind: rmse, name: rmse_ppm}
- {kind: degradation, against: ch4-t1-v0}
breakdowns:
- {variable: instrument}
- {variable: concentration_ppm, by: decade}
baselines: [ridge]
submission: {rules: Train on train and tune on val. Clean signals and sampled instrument parameters
    are no inputs., same_model_as: ch4-t1-v0}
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
train: {dataset: ch4-t1-train-v0, inputs: ffbdc88ce52bc854f686444f6a5fc8ca4848a24737019c424d2a0e92f27b27f6,
  truth: cfb6d7e19b366a2d50cbaa336bea71dc514b7f899573c5366a0e7dfeaf6f6a52}
val: {dataset: ch4-t1-val-v0, inputs: 00e2ce36b6b91ac70eab920e110cb333076597d1c1014eed473534b4f304e0e9,
  truth: 9127691250ec6dded5f06982242037c8717d439044a47106ffd5ebdd9c40604c}
test: {dataset: ch4-t3-test-heldout-v0, inputs: 0ad7ff28d44d68e032513aa99012675d43c85d767685bfd7a0322a7f62a786c1,
  truth: 3c23bb838a777e407438e263b5f789dcd0b56a8f78d591415c2a53bd448c9168}
