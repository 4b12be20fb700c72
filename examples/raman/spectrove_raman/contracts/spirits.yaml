name: spirits
version: 1.0.0
title: The strength of a spirit from its Raman spectrum
task: regression
metrics: [mae, {kind: within-tolerance, tolerance: 0.5}]
baselines: [band-ratio, ridge]
inputs:
  - {kind: records, variables: {spectrum: {dims: [record, shift]}}}
outputs:
  - {kind: records, variables: {ethanol: {dims: [record], units: "%"}}}
train: {dataset: spirits-train}
val: {dataset: spirits-val}
test: {dataset: spirits-test}
