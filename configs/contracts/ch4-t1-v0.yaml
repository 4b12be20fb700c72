format: 1
name: ch4-t1-v0
version: 1.0.0
title: Methane concentration from a direct-absorption scan
aliases: [T1-concentration]
task: regression
known_faults: Pool seeds overlap, so some test records share their random stream with a training record
  (334 of 1000).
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
train: {dataset: ch4-t1-train-v0, inputs: ffbdc88ce52bc854f686444f6a5fc8ca4848a24737019c424d2a0e92f27b27f6,
  truth: cfb6d7e19b366a2d50cbaa336bea71dc514b7f899573c5366a0e7dfeaf6f6a52}
val: {dataset: ch4-t1-val-v0, inputs: 00e2ce36b6b91ac70eab920e110cb333076597d1c1014eed473534b4f304e0e9,
  truth: 9127691250ec6dded5f06982242037c8717d439044a47106ffd5ebdd9c40604c}
test: {dataset: ch4-t1-test-v0, inputs: ce21f23f27ff083ff845f5f7b552296a69c128bb714f38821991029cb6dcae03,
  truth: b83b6bf0f9090d28c2973183051be19f55b256f8c247649bcc744d3076863a28}
