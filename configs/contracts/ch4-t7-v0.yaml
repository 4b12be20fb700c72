format: 1
name: ch4-t7-v0
version: 1.0.0
title: Methane concentration from an NDIR sensor, trained on direct-absorption scans
aliases: [T7-cross-modality]
task: regression
known_faults: 'The baseline is nearly constant: it scores 130.7 ppm, and the training median 132.7.'
metrics:
- {kind: mae, name: mae_ppm}
- {kind: mape, name: mape_pct}
- {kind: rmse, name: rmse_ppm}
- kind: degradation
  frozen:
    val: [2.806271]
    test: [2.844397]
breakdowns:
- {variable: instrument}
- {variable: concentration_ppm, by: decade}
baselines: [planck-bridge]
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
train: {dataset: ch4-t1-train-v0, inputs: ffbdc88ce52bc854f686444f6a5fc8ca4848a24737019c424d2a0e92f27b27f6,
  truth: cfb6d7e19b366a2d50cbaa336bea71dc514b7f899573c5366a0e7dfeaf6f6a52}
val: {dataset: ch4-t1-val-v0, inputs: 00e2ce36b6b91ac70eab920e110cb333076597d1c1014eed473534b4f304e0e9,
  truth: 9127691250ec6dded5f06982242037c8717d439044a47106ffd5ebdd9c40604c}
test: {dataset: ch4-cross-modality-test-v0, inputs: bef1d922b5a02538c1984fd10e0d753baa382d17f03bcf45f89a4ba187f1ed45,
  truth: 49290a4844a560ab4663cc8585feb645c69609512817fc89cbe20ab3397307cb}
