format: 1
name: ch4-t8-v0
version: 1.0.0
title: Methane and water vapour from one scan
aliases: [T8-multispecies]
task: regression
known_faults: The water lines lie outside the scan, so the training median beats the baseline on water,
  which drowns methane in the aggregate.
metrics:
- {kind: mae, name: mae_aggregate_ppm}
- kind: mae
  name: mae_ch4_ppm
  variables: [ch4_ppm]
- kind: mae
  name: mae_h2o_ppm
  variables: [h2o_ppm]
- kind: mape
  name: mape_ch4_pct
  variables: [ch4_ppm]
- kind: mape
  name: mape_h2o_pct
  variables: [h2o_ppm]
breakdowns:
- {variable: instrument}
- {variable: ch4_ppm, by: decade}
- {variable: h2o_ppm, by: decade}
baselines:
- name: ridge
  settings:
    alphas: [0.1]
submission: {rules: Train on train. Clean signals and sampled instrument parameters are no inputs.}
inputs:
- kind: records
  variables:
    raw_scan:
      dims: [record, sample]
      units: '1'
outputs:
- kind: records
  variables:
    ch4_ppm:
      dims: [record]
      units: ppm
    h2o_ppm:
      dims: [record]
      units: ppm
train: {dataset: ch4-h2o-t8-train-v0, inputs: 663ab2b91304ef20de058fa0ba5abf4e5879019eebea2edd89e2d85b0cdf5ff7,
  truth: 69e88b1d9afbe010446ed93ef34750f7e66bc7fd1be3b0234137695623256f43}
test: {dataset: ch4-h2o-t8-test-v0, inputs: 3495395ec255396d7774bc4bd762ef8a087771b061df0d330e029907fb88636a,
  truth: 72f8be70303bc9da76431d91f5e5ffcd61f4cd131272339c1de6d93b0248c9d8}
