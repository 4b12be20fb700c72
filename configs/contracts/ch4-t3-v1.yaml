format: 1
name: ch4-t3-v1
version: 1.0.0
title: Methane concentration on an unseen instrument
task: regression
metrics:
- {kind: mae, name: mae_ppm}
- {kind: mape, name: mape_pct}
- {kind: rmse, name: rmse_ppm}
- {kind: degradation, against: ch4-t1-v1}
breakdowns:
- {variable: instrument}
- {variable: concentration_ppm, by: decade}
baselines: [ridge]
submission: {rules: Train on train and tune on val. Clean signals and sampled instrument parameters
    are no inputs., same_model_as: ch4-t1-v1}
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
train: {dataset: ch4-t1-train-v1, inputs: 61db1e50dca4b6591d6a81a5734eec0fc902d1561da02a763e639f6d211bafa7,
  truth: 547a97c68d38b3998284dd2c7f41f950a0bcafaba64c7c95b6a6059537481f5f}
val: {dataset: ch4-t3-val-heldout-v1, inputs: 2ebaa653f4dd6af49c44bcf733a29883ab416d39a8ca116f6ae0cebf684d5a8f,
  truth: 48d40ff6e595427871d1907720960a16ab2982e4df148513b736ed90c0804336}
test: {dataset: ch4-t3-test-heldout-v1, inputs: 02b8da453fd305898c811e2dfb52bf8737cd60e5e4f273294dd6a8f596fc87ca,
  truth: de23a942f4231f7048e374e2d80bbc602dc0386f512ccd3519287e5cb3dabf59}
