generator: atmosphere
dataset_id: rtm-b-train-2000
title: CO2 retrieval, 2000 to 2100 nm, 2000 training samples
tasks: [B1, B2]
licence: CC-BY-4.0
credit: After the AMLEC challenge (Vicent et al., 2025), with LOWTRAN 7, AFGL and ASTM G173 tables

scenario: B
n_records: 2000
master_seed: 520002
parameters:
  CO2MX: [380, 480]
  H2OSTR: [0.7, 3.5]
  VIS: [0.1, 0.5]
  ASTMX: [0.5, 1.7]
  PARM2: [10, 60]
  OBSZEN: [0, 15]
  PARM1: [0, 180]
