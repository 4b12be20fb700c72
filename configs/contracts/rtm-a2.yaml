format: 1
name: rtm-a2
version: 1.0.0
title: 'Radiative-transfer emulation for atmospheric correction: extrapolation from 2000 samples'
task: emulation
metrics:
- kind: reflectance-mre
  name: mre_pct
  solar_zenith: PARM2
  left_out:
  - [931, 945]
  - [1100, 1160]
  - [1300, 1500]
  - [1750, 1980]
  - [2420, null]
baselines: [polynomial]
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
train: {dataset: rtm-a-train-2000}
test: {dataset: rtm-a-extrap}
