format: 1
name: ch4-t5-v1
version: 1.0.0
title: Methane concentration through a drifting series of scans
task: regression
metrics:
- allan-improvement
- {kind: mae, name: mae_ppm}
- {kind: allan-shortest, name: adev_shortest_tau}
- {kind: allan-longest, name: adev_longest_tau}
breakdowns:
- {variable: instrument}
- {variable: concentration_ppm, by: decade}
resampling: {by: series}
baselines: [moving-average]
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
train: {dataset: ch4-t5-train-v1}
val: {dataset: ch4-t5-val-v1}
test: {dataset: ch4-t5-test-v1}
