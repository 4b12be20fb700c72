format: 1
name: rtm-b2
version: 1.0.0
title: 'Radiative-transfer emulation for CO2 retrieval: extrapolation from 2000 samples'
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
test: {dataset: rtm-b-extrap, inputs: 9b8b18d39affa18a7bd9e674bd3b42ab058b249658319023d571495daf8071ef,
  truth: f7dd48d02a6758fa7f8c8300b84b6456c4654463050b71e250b926e85518f35d}
