format: 1
name: ch4-t7-v1
version: 1.0.0
title: Methane concentration from an NDIR sensor, trained on direct-absorption scans
task: regression
metrics:
- {kind: mae, name: mae_ppm}
- {kind: mape, name: mape_pct}
- {kind: rmse, name: rmse_ppm}
- degradation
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
train: {dataset: ch4-t1-train-v1}
val: {dataset: ch4-cross-modality-val-v1}
test: {dataset: ch4-cross-modality-test-v1}
