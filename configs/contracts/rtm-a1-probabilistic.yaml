format: 1
name: rtm-a1-probabilistic
version: 1.0.0
title: 'Radiative-transfer emulation with uncertainty: interpolation from 2000 samples'
task: emulation
variant: probabilistic
metrics:
- {kind: crps, mean: geometric}
- {kind: coverage, name: coverage_90}
- {kind: interval-width, name: width_90, mean: geometric}
- kind: reflectance-mre
  name: mre_pct
  solar_zenith: PARM2
  left_out:
  - [931.0, 945.0]
  - [1100.0, 1160.0]
  - [1300.0, 1500.0]
  - [1750.0, 1980.0]
  - [2420.0, null]
baselines: [gaussian-process]
submission:
  formats: [hdf5, zarr]
  rules: Fit and tune on train alone, and declare the runtime of the predictions in seconds.
inputs:
- kind: records
  variables:
    O3STR:
      dims: [record]
      units: atm cm
    H2OSTR:
      dims: [record]
      units: g cm-2
    VIS:
      dims: [record]
      units: '1'
    G:
      dims: [record]
      units: '1'
    ASTMX:
      dims: [record]
      units: '1'
    SSA:
      dims: [record]
      units: '1'
    PARM2:
      dims: [record]
      units: degree
    OBSZEN:
      dims: [record]
      units: degree
    PARM1:
      dims: [record]
      units: degree
outputs:
- kind: records
  variables:
    Lp0:
      dims: [record, wavelength]
      units: mW m-2 sr-1 nm-1
    Edir0:
      dims: [record, wavelength]
      units: mW m-2 nm-1
    Edif0:
      dims: [record, wavelength]
      units: mW m-2 nm-1
    S:
      dims: [record, wavelength]
      units: '1'
    tdir:
      dims: [record, wavelength]
      units: '1'
    tdif:
      dims: [record, wavelength]
      units: '1'
train: {dataset: rtm-a-train-2000, inputs: fcacb64c21e7bdb859e2dc6f5949b4a793d13559f72003da1becf565289462b5,
  truth: fa271d5f685c64d1da512221a2b7f0180f3da7928ded993d2a8fe5aff48a956c}
test: {dataset: rtm-a-interp, inputs: 4d82d990e693d3b18d225031f3aa41d6dc33c057ead6336401ce7917a5a79dd4,
  truth: bc5602c4f7969382c9c9b1b7139842bdbb2b2f6dabe11edc9f7381f4c939b801}
