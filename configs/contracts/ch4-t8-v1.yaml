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
train: {dataset: ch4-h2o-t8-train-v1, inputs: fb8c5b9233b0c9b6bfd769b3ae3cb57c294ea72fdde7d92b08175305b13c9158,
  truth: b97985a9a8e81d6217873a5df32f633dbb3764cbc70bfa3f712d96d8cbc18eb4}
val: {dataset: ch4-h2o-t8-val-v1, inputs: 32ebdb4be17583f6465a39b3cb62731aa29dabd0fa975661e1d114c5347dafc2,
  truth: e8e8de6dd2cf5e887886afe223092dbe47b37ce8025ec26abf581bf4f6b367f6}
test: {dataset: ch4-h2o-t8-test-v1, inputs: 53dc0079c92554f90f962221509bf2bcdb11196241f78ab67d24689a685a0e48,
  truth: 397d354f02df6afdbbf3446e3780b04732311e690ef494dbe4afa258d7a9f3ff}
