format: 1
name: ch4-t2-v1-large
version: 1.0.0
title: The clean absorbance from a direct-absorption scan, large tier
task: denoising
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
train: {dataset: ch4-t1-train-v1-50k, inputs: 0ea0e4efff430454e76df75f8dcb500c339523bff878a058e7b451ac258da43b,
  truth: 2b2e95dd6b57f7f459c0087fedd4df42829755e61bf84bddc0ea1dabef609464}
val: {dataset: ch4-t1-val-v1-5k, inputs: f71e8f2f9b51c04e5e940b7e03b06d8f4d6d1460e7127152c73347dbdc883595,
  truth: 30589c1eaa36173ead3e0c691c104ce49dc5c1d910197e20f0fd5edfdfebf322}
test: {dataset: ch4-t1-test-v1-10k, inputs: e39c4beb5a0987db58a90f49a3022f9f8fc078d5462fdb7aed639b251855389d,
  truth: a6751607f5631139eb4c17f2bcf1a62d253dc610ba57e0784f3d0bf33d6a17e3}
