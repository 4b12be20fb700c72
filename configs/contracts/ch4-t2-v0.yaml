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
train: {dataset: ch4-t1-train-v0}
val: {dataset: ch4-t1-val-v0}
test: {dataset: ch4-t1-test-v0}
