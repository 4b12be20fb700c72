format: 1
name: ch4-t1-v1-large
version: 1.0.0
title: Methane concentration from a direct-absorption scan, large tier
task: regression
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
train: {dataset: ch4-t1-train-v1-50k, inputs: 0ea0e4efff430454e76df75f8dcb500c339523bff878a058e7b451ac258da43b,
  truth: a6898d39a2a239d2b48929cacfd9d00ca66034c1f6ab8e7a49ffda0db70cf284}
val: {dataset: ch4-t1-val-v1-5k, inputs: f71e8f2f9b51c04e5e940b7e03b06d8f4d6d1460e7127152c73347dbdc883595,
  truth: b0a43a96a2b6ab18fb3e7d0b4acaf2f0cc6b8a0e79a29e2b7438de5ace462896}
test: {dataset: ch4-t1-test-v1-10k, inputs: e39c4beb5a0987db58a90f49a3022f9f8fc078d5462fdb7aed639b251855389d,
  truth: 37955528a390b84b42250c0d8b1dae746f261f9bf8481e119f86f7ad55d11c77}
