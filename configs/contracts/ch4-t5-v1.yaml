format: 1
name: ch4-t5-v1
version: 1.0.0
title: Methane concentration through a drifting series of scans
task: regression
metrics:
- kind: allan-improvement
  frozen:
    val: [0.5555936, 0.3988137, 0.3185286, 0.2703449, 0.2394475, 0.219678, 0.1964943, 0.1727611, 0.1560212,
      0.1349265, 0.1152028, 0.1026346, 0.09706802, 0.09448993, 0.09644964, 0.09992819]
    test: [0.4704193, 0.3298424, 0.2705181, 0.2350075, 0.2084178, 0.1918246, 0.1661841, 0.1423003,
      0.1253184, 0.1109968, 0.09892541, 0.09181594, 0.09066456, 0.09630538, 0.1077342, 0.1239389]
- {kind: mae, name: mae_ppm}
- {kind: allan-shortest, name: adev_shortest_tau}
- {kind: allan-longest, name: adev_longest_tau}
breakdowns:
- {variable: instrument}
- {variable: concentration_ppm, by: decade}
resampling: {by: series}
baselines:
- name: moving-average
  settings:
    windows: [1, 3, 5, 9, 15, 25, 51, 101]
submission: {rules: Train on train and tune on val. Clean signals and sampled instrument parameters
    are no inputs.}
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
train: {dataset: ch4-t5-train-v1, inputs: 93325e5e67477416f97bda9fafc9c442b93b255a4a9fa4007f4398ee91acc1fa,
  truth: 66ea6d3baef9409c7a0e3f5ea746a1f65fac253b1d923ae3422fe360d5db1f5b}
val: {dataset: ch4-t5-val-v1, inputs: 35ed625841352aa31370384014c55e926a71bedc369d9ef80c96b4954306fc2a,
  truth: 5ff6a6210e298eb0f1bf668eba9fe85c3c210d9754ceeec216953ae1f181d30f}
test: {dataset: ch4-t5-test-v1, inputs: d7a184972db21ead1a6fe656d11070b24b1659cf0d553525d8791607b2c9f031,
  truth: d8686346cb51dd9c6eeba2d87248c6ea0d627932f4a0c8a0dfe1b0b5fdaad384}
