format: 1
name: ch4-ndir-v1
version: 1.0.0
title: Methane concentration from an NDIR sensor
task: regression
metrics:
- {kind: mae, name: mae_ppm}
- {kind: mape, name: mape_pct}
- {kind: rmse, name: rmse_ppm}
breakdowns:
- {variable: instrument}
- {variable: concentration_ppm, by: decade}
baselines: [physics]
submission: {rules: Train on train and tune on val. Clean signals and sampled instrument parameters
    are no inputs.}
inputs:
- kind: records
  variables:
    ratio:
      dims: [record]
      units: '1'
    active_center_cm1:
      dims: [record]
      units: cm-1
    active_fwhm_cm1:
      dims: [record]
      units: cm-1
    reference_center_cm1:
      dims: [record]
      units: cm-1
    reference_fwhm_cm1:
      dims: [record]
      units: cm-1
    filter_shape:
      dims: [record]
    source_temperature_K:
      dims: [record]
      units: K
outputs:
- kind: records
  variables:
    concentration_ppm:
      dims: [record]
      units: ppm
train: {dataset: ch4-ndir-train-v1, inputs: 40c68be8b7db39c001fa585f864f0d29e63d880ff73aa18c77ccf68663cd6565,
  truth: 1e43b0d7ac1e89930057a9399c8dee243761f611248f4e7a42bb5bbe2581b817}
val: {dataset: ch4-ndir-val-v1, inputs: d2173efa9b801c70992c94c6df5d0da19392e412e338dfa9b5b6b20dc67fe834,
  truth: 1bc5c3f27ac5d8013bd27ffc1a0948e2d2eea092d80c5435764131eaaf8b6c9f}
test: {dataset: ch4-ndir-test-v1, inputs: f6b30b23965fa232d3ab383ddfa2dbee1e370e3d4ea5305f4fde420d52a70139,
  truth: 225a90ffb3e19abe38fe0e2371eddbacbc1944e41f1aca149fad60c33402e4e7}
held_out:
  heldout: {dataset: ch4-ndir-test-heldout-v1, inputs: a88f2988adb219b658e6121015e408ba3a73b0aa52c28c1cebdd43d29e1f5234,
    truth: f7c8ea65305b10731f5d009d1fe13e85eeb8a052d5515b9024275048f45eac43}
