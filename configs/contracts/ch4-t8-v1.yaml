format: 1
name: ch4-t8-v1
version: 1.0.0
title: Methane and water vapour from one scan
task: regression
metrics:
- {kind: mae, name: mae_geometric_ppm, mean: geometric}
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
    ch4_ppm:
      dims: [record]
      units: ppm
    h2o_ppm:
      dims: [record]
      units: ppm
train: {dataset: ch4-h2o-t8-train-v1}
val: {dataset: ch4-h2o-t8-val-v1}
test: {dataset: ch4-h2o-t8-test-v1}
