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
train: {dataset: ch4-t6-train-v1, inputs: 93f336be485147083382597c925457e0bc8eb8c458ee24a09459864b648a2b34,
  truth: 939d7dac7fbd73624d2c62c6703445f92b8a772f594caab7895c45b148754f24}
val: {dataset: ch4-t6-val-v1, inputs: 2a0952bede461a18d5fcbdf63bb96d73eb631520ee8a41c76766e516182640d3,
  truth: 55c435e682b509e03b2781c8d26103dc0f5687af9a4e5da57681803708bb8ac1}
test: {dataset: ch4-t6-test-v1, inputs: 431f8567903c68be7ef9f838278ce61a5d91788aa51e488a5096cc4c984d7163,
  truth: f1312118d9b5041604c7d4740410a86779887d6921ee3dd20d1de7205ef63b39}
