format: 1
name: rtm-b1
version: 1.0.0
title: 'Radiative-transfer emulation for CO2 retrieval: interpolation from 2000 samples'
task: emulation
metrics:
- {kind: radiance-mre, name: mre_pct, solar_zenith: PARM2}
baselines: [polynomial]
submission:
  formats: [hdf5, zarr]
  rules: Fit and tune on train alone, and declare the runtime of the predictions in seconds.
inputs:
- kind: records
  variables:
    CO2MX:
      dims: [record]
      units: ppm
    H2OSTR:
      dims: [record]
      units: g cm-2
    VIS:
      dims: [record]
      units: '1'
    ASTMX:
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
train: {dataset: rtm-b-train-2000, inputs: 4f9283d3266b847ed76b9134ac10ba6fa373096c54c40a1b389db0bb7af20996,
  truth: ad059894d517fa44612dd7b6a746ba3964031c0041cb2733d987a75cfa8443ff}
test: {dataset: rtm-b-interp, inputs: fc200a82a06f6f93fd0c3f2db7052801288203834a51e3fc1dc98696131b5580,
  truth: 89dc52ce4dbc44eabf167a5b63b6aebf93c856426125bbdd21a4bd484d47592a}
