format: 1
name: ch4-t2-v0-large
version: 1.0.0
title: The clean absorbance from a direct-absorption scan, large tier
task: denoising
known_faults: Pool seeds overlap, so some test records share their random stream with a training record.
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
train: {dataset: ch4-t1-train-v0-50k, inputs: 1818e9011df95d0fd716833704041f8872e81d7c20dfffc826107d0b250f4381,
  truth: b8a123120af54c3defb201bd1e0e67ab8b02723d207a4029d678c0d7dcd3f53c}
val: {dataset: ch4-t1-val-v0-5k, inputs: 38d7d798f58c04623d4ea457e994a6e2f1c53b6fa6dbc8bdb951404b83e82d08,
  truth: e349691c4a2bca839a11be56eadd0d2062b94ddf9650deae6d2454953d1f482c}
test: {dataset: ch4-t1-test-v0-10k, inputs: 04d8c04202865a308b889e8ec73e3b2badacb92f5425fab84b2095eaf0dade55,
  truth: eb1c20aeea9a8d603d8ed76676a6dc28f7b623b40efe2d3d5f10e2d3ddbf4919}
