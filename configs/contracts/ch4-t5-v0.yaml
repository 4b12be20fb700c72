format: 1
name: ch4-t5-v0
version: 1.0.0
title: Methane concentration through a drifting series of scans
aliases: [T5-drift-compensation]
task: regression
known_faults: The test series repeat the instruments and noise of ten training series, and a constant
  guess has no Allan deviation.
metrics:
- {kind: mae, name: mae_ppm}
- kind: allan-improvement
  frozen:
    test: [0.3633614, 0.263139, 0.2141418, 0.1869656, 0.1691204, 0.1545664, 0.1371284, 0.1200505,
      0.1082375, 0.09841835, 0.09435453, 0.09533174, 0.1003295, 0.1104565, 0.122815, 0.1420867]
- {kind: allan-shortest, name: adev_shortest_tau}
- {kind: allan-longest, name: adev_longest_tau}
breakdowns:
- {variable: instrument}
- {variable: concentration_ppm, by: decade}
resampling: {by: series}
baselines: [moving-average]
submission: {rules: Train on train. Clean signals and sampled instrument parameters are no inputs.}
inputs:
- kind: records
  variables:
    raw_scan:
      dims: [record, sample]
      units: '1'
    series:
      dims: [record]
    time:
      dims: [record]
      units: s
outputs:
- kind: records
  variables:
    concentration_ppm:
      dims: [record]
      units: ppm
train: {dataset: ch4-t5-train-v0, inputs: dbb01077f3acdd719b2423f79d48a0001f019104dff0b14a61cc827b2bb7f08f,
  truth: 83a8b759f7f4b9986a4bf8e3ba4aa1bfee6ebe7153f1823806b90090a1fab855}
test: {dataset: ch4-t5-test-v0, inputs: ce223467e628e9a24efda529e964d9866c21348d63cab588514b37d8efa6dc5e,
  truth: 1790a01a932e7f6e761ee0648e4ca9fa91faefaf5be0d4501893bc864ab6627d}
