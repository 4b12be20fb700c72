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
train: {dataset: ch4-t6-train-v0, inputs: 658407ad15b07c0d41b1062e663e846a2923860c37d793a4ad22da9590cdbb9c,
  truth: 9fc2da9326e1aefdcb0e1e3f967de1d445ee9a73db67c3060d8478aeb988eadd}
test: {dataset: ch4-t6-test-v0, inputs: ac2618ad2a1750f2661bfe03de86dcbf900c799c9cc52a00cc3736c391cdaeb0,
  truth: 7518aa9ca6b13e269c1328869ad703cc03999d927e99b1deae1b2b4ea2ed7680}
