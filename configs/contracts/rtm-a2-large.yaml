format: 1
name: rtm-a2-large
version: 1.0.0
title: 'Radiative-transfer emulation for atmospheric correction: extrapolation from 10000 samples'
task: emulation
metrics:
- kind: reflectance-mre
  name: mre_pct
  solar_zenith: PARM2
  left_out:
  - [931.0, 945.0]
  - [1100.0, 1160.0]
  - [1300.0, 1500.0]
  - [1750.0, 1980.0]
  - [2420.0, null]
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
train: {dataset: rtm-a-train-10000, inputs: 510c819db5b6c16a777f8d960f80b2e4feaef87b2b3de3998779f2c47a6e2a7c,
  truth: 010b1bae06d7ec0053847144978b1b113f14779afa3117e072edce807043078d}
test: {dataset: rtm-a-extrap, inputs: 5b4b782291fa36ae999ebf66bdbf5a398dc2a13639862f19d69fe03b97061e9a,
  truth: 6091262c337c40831dca45a81443ad215b8deddc9d482ec7561fdd23d8ed3551}
