format: 1
name: ch4-t2-v1
version: 1.0.0
title: The clean absorbance from a direct-absorption scan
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
train: {dataset: ch4-t1-train-v1}
val: {dataset: ch4-t1-val-v1}
test: {dataset: ch4-t1-test-v1}
