generator: atmosphere
dataset_id: rtm-a-train-500
title: Atmospheric correction, 400 to 2500 nm, 500 training samples
tasks: [A1, A2]
tier: small
licence: CC-BY-4.0
credit: After the AMLEC challenge (Vicent et al., 2025), with LOWTRAN 7, AFGL and ASTM G173 tables

scenario: A
n_records: 500
master_seed: 510001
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
