dataset_id: ch4-ndir-val-v1
title: Methane by NDIR, validation split
tasks: [NDIR]
licence: CC-BY-4.0
credit: After the SPEKTRAN 0.5.0 benchmark

instrument_config: [vi-ndir-easy-13, vi-ndir-medium-14, vi-ndir-hard-15]
n_records: 500
master_seed: 1401004
seeding: keyed
gas:
  molecule: CH4
  concentration_ppm: {low: 1, high: 1000, log_uniform: true}
  path_length_m: 10
line_source: demo
inputs: [ratio]
labels: [concentration_ppm]
