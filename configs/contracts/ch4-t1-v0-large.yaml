format: 1
name: ch4-t1-v0-large
version: 1.0.0
title: Methane concentration from a direct-absorption scan, large tier
task: regression
known_faults: Pool seeds overlap, so some test records share their random stream with a training record.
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
train: {dataset: ch4-t1-train-v0-50k, inputs: 1818e9011df95d0fd716833704041f8872e81d7c20dfffc826107d0b250f4381,
  truth: 53dd05abfbf0be618dbdc1a0133ad83b4c2efabfd041c23e84e19a9506d80afd}
val: {dataset: ch4-t1-val-v0-5k, inputs: 38d7d798f58c04623d4ea457e994a6e2f1c53b6fa6dbc8bdb951404b83e82d08,
  truth: df65a646821549600e93e0f52bfda53d0da7f1300c19b74be5289454afb8a164}
test: {dataset: ch4-t1-test-v0-10k, inputs: 04d8c04202865a308b889e8ec73e3b2badacb92f5425fab84b2095eaf0dade55,
  truth: d20a23ce48ada20690aa9f178a8e91e3816308f265d7d49d7aa5aec5e57f40a7}
