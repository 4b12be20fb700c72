format: 1
name: ch4-t7-v1
version: 1.0.0
title: Methane concentration from an NDIR sensor, trained on direct-absorption scans
task: regression
metrics:
- {kind: mae, name: mae_ppm}
- {kind: mape, name: mape_pct}
- {kind: rmse, name: rmse_ppm}
- kind: degradation
  frozen:
    val: [2.74926]
    test: [2.698556]
breakdowns:
- {variable: instrument}
- {variable: concentration_ppm, by: decade}
baselines: [physics]
submission: {rules: Train on train and tune on val. Clean signals and sampled instrument parameters
    are no inputs.}
inputs:
- kind: records
  variables:
    raw_scan:
      dims: [record, sample]
      units: '1'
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
train: {dataset: ch4-t1-train-v1, inputs: 61db1e50dca4b6591d6a81a5734eec0fc902d1561da02a763e639f6d211bafa7,
  truth: 547a97c68d38b3998284dd2c7f41f950a0bcafaba64c7c95b6a6059537481f5f}
val: {dataset: ch4-cross-modality-val-v1, inputs: c8e3d36dd4e5b0d317d95fd61aa327a057650f75ed80467fd0ffd251ad82f24a,
  truth: a17fe43f1441dd86fa59be717ec9a0884d02115a2221c414a2705ec0dc428ef5}
test: {dataset: ch4-cross-modality-test-v1, inputs: 0dac60aee2198d2990fe637aaddef1f1d42b437078becd9647f91c3c70720fa2,
  truth: f3a3b05424ead6e24e842d1ec231fd033a517ae099e6ad1aa9ecc8f2a04756c0}
