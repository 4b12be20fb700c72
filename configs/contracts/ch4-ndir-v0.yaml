format: 1
name: ch4-ndir-v0
version: 1.0.0
title: Methane concentration from an NDIR sensor
task: regression
known_faults: Pool seeds overlap, so some test records share their random stream with a training record,
  and the two test splits share 333 record ids.
metrics:
- {kind: mae, name: mae_ppm}
- {kind: mape, name: mape_pct}
- {kind: rmse, name: rmse_ppm}
breakdowns:
- {variable: instrument}
- {variable: concentration_ppm, by: decade}
baselines: [physics]
submission: {rules: Train on train. Clean signals and sampled instrument parameters are no inputs.}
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
train: {dataset: ch4-ndir-train-v0, inputs: 4b5e1b50156bc94dd050ed5a568f7d7f3f4f1307e5e346824ac823988ecbd981,
  truth: b8d77e282036bc829f96a4bae36789c960376e31aec765eb0703ad6d92e52d4e}
test: {dataset: ch4-ndir-test-v0, inputs: 0dbf3bc0842383d8eec3446a17de5f734e37672ccfba32976452d34f6a070c16,
  truth: e7197a4b22a9d7246467e6bd5933da242f1c0a81a5a2df0f8584a3d43fd5a32f}
held_out:
  heldout: {dataset: ch4-ndir-test-heldout-v0, inputs: 94fa3d8f104ee72b1ce1f59c9af3b97aabd425f1168c8c35b16baa51e3fefebc,
    truth: 620c16f42c92cc39d3a68c0be9517844b28777fb81bc993126320344dfdc13d1}
