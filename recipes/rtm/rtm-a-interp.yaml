generator: atmosphere
dataset_id: rtm-a-interp
title: Atmospheric correction, 400 to 2500 nm, interpolation test
tasks: [A1]
licence: CC-BY-4.0
credit: After the AMLEC challenge (Vicent et al., 2025), with LOWTRAN 7, AFGL and ASTM G173 tables

scenario: A
role: test
n_records: 2000
master_seed: 510004
parameters:
  O3STR: [0.25, 0.40]
  H2OSTR: [0.7, 3.5]
  VIS: [0.1, 0.5]
  G: [0.6, 0.8]
  ASTMX: [0.5, 1.7]
  SSA: [0.85, 0.95]
  PARM2: [10, 60]
  OBSZEN: [0, 15]
  PARM1: [0, 180]
surface:  # Like vegetation: a green peak, the red edge, and leaf water.
  base: 0.04
  features:
    - {shape: peak, centre_nm: 550, width_nm: 30, height: 0.06}
    - {shape: edge, centre_nm: 720, width_nm: 12, height: 0.44}
    - {shape: peak, centre_nm: 1200, width_nm: 45, height: -0.04}
    - {shape: edge, centre_nm: 1370, width_nm: 35, height: -0.19}
    - {shape: peak, centre_nm: 1450, width_nm: 55, height: -0.15}
    - {shape: edge, centre_nm: 1860, width_nm: 25, height: -0.23}
    - {shape: peak, centre_nm: 2210, width_nm: 130, height: 0.09}
