format: 1
name: old
version: 1.0.0
task: regression
metrics: [mae]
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
test: {dataset: old-test, inputs: 6082c64bb00d3a944e2a2edafd8e08d8b91bedf25cfadc729283b964af549b0b,
  truth: 861f0f6505465c3f295eb72afa24ded8b4154d0c600cdd412abcf76709f5815a}
