format: 1
name: ch4-t6-v0
version: 1.0.0
title: Telling scans of an unseen instrument from those of known ones
aliases: [T6-ood-instrument]
task: detection
known_faults: Only the unseen instrument has a 13-bit ADC, whose step alone gives AUROC 1, and pool
  seeds overlap between training and test.
metrics:
- {kind: auroc, label: ood_label}
breakdowns:
- {variable: instrument}
- {variable: concentration_ppm, by: decade}
baselines: [mahalanobis]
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
    ood_score:
      dims: [record]
train: {dataset: ch4-t6-train-v0}
test: {dataset: ch4-t6-test-v0}
