format: 1
name: ch4-t6-v1
version: 1.0.0
title: Telling scans of an unseen instrument from those of known ones
task: detection
metrics:
- {kind: auroc, label: ood_label}
breakdowns:
- {variable: instrument}
- {variable: concentration_ppm, by: decade}
baselines: [mahalanobis]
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
    ood_score:
      dims: [record]
train: {dataset: ch4-t6-train-v1}
val: {dataset: ch4-t6-val-v1}
test: {dataset: ch4-t6-test-v1}
