format: 1
name: ch4-t4-v0
version: 1.0.0
title: Methane concentration from a wavelength-modulation 2f signal
aliases: [T4-wms-concentration]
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
    demod_2f:
      dims: [record, sample]
      units: '1'
outputs:
- kind: records
  variables:
    concentration_ppm:
      dims: [record]
      units: ppm
train: {dataset: ch4-t4-train-v0, inputs: 42b20ef990ba023f6457354a30925eac9758b9eaaf310496af1c675d5d92b42c,
  truth: 522827803da13a4e5a5f01154a34748f18524fd4ce2e5f84ba0034d190873558}
val: {dataset: ch4-t4-val-v0, inputs: d3cb5d736b6d46693af3db0fa9a2334704fca15d3f9f40eaec8d96f93f2f1988,
  truth: 9d42eeda7deac35e948a9c74ded0b07f4e287a3251261568bc4f87b50750bbd4}
test: {dataset: ch4-t4-test-v0, inputs: 806a753cc8cfddbc9c72e3eacab36422828b51ea33092651a70cd0344233d1f7,
  truth: 2e8be33dd1ec3f732e370225d7fc8e9e815ba9dcc1c68f3e012d8c3c7ce6036e}
