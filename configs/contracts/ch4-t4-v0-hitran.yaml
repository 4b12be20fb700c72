format: 1
name: ch4-t4-v0-hitran
version: 1.0.0
title: Methane concentration from a wavelength-modulation 2f signal, with HITRAN lines
task: regression
known_faults: Pool seeds overlap, so some test records share their random stream with a training record.
metrics:
- {kind: mae, name: mae_ppm}
- {kind: mape, name: mape_pct}
- {kind: rmse, name: rmse_ppm}
breakdowns:
- {variable: instrument}
- {variable: concentration_ppm, by: decade}
baselines: [ridge]
submission: {rules: Train on train and tune on val. Clean signals and sampled instrument parameters
    are no inputs.}
inputs:
- kind: records
  variables:
    demod_2f:
      dims: [record, sample]
      units: '1'
outputs:
- kind: records
  variables:
    concentration_ppm:
      dims: [record]
      units: ppm
train: {dataset: ch4-t4-train-v0-hitran, inputs: 69710076a8cc8b4d04797c829bcdebfb852169c1ae15e69dcf612db307399803,
  truth: 3ec244aa36fe61302a13c9e2990196633b6efda970f725877626091252fd54ed}
val: {dataset: ch4-t4-val-v0-hitran, inputs: e294ede42644554888af91f4d3ce70dd0faab39e7fd024599b951be431b44541,
  truth: cb7fa4dbe3bba812dd13051941a469539909f58fad7365677252e8b0fee502b0}
test: {dataset: ch4-t4-test-v0-hitran, inputs: 9b58288ebb014e2a10c70c4cb61401e0bdfc13718709c45db2e3aa14faefda5f,
  truth: c6e0ab6383a9d898a58eb3cc9e00856b4e839f083aeb8c560e6638cf8b3504aa}
