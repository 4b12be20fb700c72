dataset_id: ch4-cross-modality-val-v1
title: NDIR for models trained on direct absorption, validation split
tasks: [T7]
licence: CC-BY-4.0
credit: After the SPEKTRAN 0.5.0 benchmark

instrument_config: [vi-ndir-validation-18]
n_records: 200
master_seed: 1501002
seeding: keyed
gas:
  molecule: CH4
  concentration_ppm: {low: 1, high: 1000, log_uniform: true}
  path_length_m: 10
line_source: demo
inputs: [ratio]
labels: [concentration_ppm]
