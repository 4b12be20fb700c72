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
train: {dataset: ch4-t1-train-v1, inputs: 61db1e50dca4b6591d6a81a5734eec0fc902d1561da02a763e639f6d211bafa7,
  truth: bf3957865849cc596d36f0a10c9a6f5b25b5cd9801df93d7a4b436f3972fddf9}
val: {dataset: ch4-t1-val-v1, inputs: 1fbad41a5e0c9bfa7c5be60bf7a6f3da5c35fea92a1aca6ce8ae899fb6ef94ea,
  truth: d2f6f569f661b58bc2d6f8fe3cdf48b24a8f540d41422abfd4c501ce0e2582ab}
test: {dataset: ch4-t1-test-v1, inputs: c9b714474d0cd9077317c35415ff97d2cb3c3857d2960f1f882fd8b5838ba38d,
  truth: fd5632aaacabdd5d7474676cc0cd72bc238628115d841e48ce691519a7bfe241}
