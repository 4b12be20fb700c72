dataset_id: ch4-t3-val-heldout-v1
title: Methane on an unseen instrument, validation split
tasks: [T3]
licence: CC-BY-4.0
credit: After the SPEKTRAN 0.5.0 benchmark

instrument_config: [vi-da-validation-17]
n_records: 500
n_points: 2000
master_seed: 1103002
seeding: keyed
gas:
  molecule: CH4
  concentration_ppm: {low: 1, high: 1000, log_uniform: true}
  path_length_m: 10
line_source: demo
labels: [concentration_ppm]
