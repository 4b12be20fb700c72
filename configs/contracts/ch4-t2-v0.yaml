format: 1
name: ch4-t2-v0
version: 1.0.0
title: The clean absorbance from a direct-absorption scan
aliases: [T2-denoising]
task: denoising
known_faults: Pool seeds overlap, so some test records share their random stream with a training record
  (334 of 1000).
metrics:
- {kind: rmse, name: spectral_rmse}
- {kind: peak-rmse, name: peak_weighted_rmse, quantile: 0.9}
breakdowns:
- {variable: instrument}
- {variable: concentration_ppm, by: decade}
baselines: [wing-poly]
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
    absorbance_clean:
      dims: [record, sample]
      units: '1'
train: {dataset: ch4-t1-train-v0, inputs: ffbdc88ce52bc854f686444f6a5fc8ca4848a24737019c424d2a0e92f27b27f6,
  truth: 7e09497769f4dadf244688deeace5de9c9094a713a05f7eeba3959d667e78787}
val: {dataset: ch4-t1-val-v0, inputs: 00e2ce36b6b91ac70eab920e110cb333076597d1c1014eed473534b4f304e0e9,
  truth: 3d09fbfbdbdfb202ff387c7d0fefe78068feedbc7b5d3fb7c61fb54768594b70}
test: {dataset: ch4-t1-test-v0, inputs: ce21f23f27ff083ff845f5f7b552296a69c128bb714f38821991029cb6dcae03,
  truth: d3e5bf03e9d5c5136df3dfc6e23c4e586cf0e2824b94c66cb1d2e295cf0e5b5a}
