dataset_id: ch4-t3-test-heldout-v1
title: Methane on an unseen instrument, test split
tasks: [T3]
licence: CC-BY-4.0
credit: After the SPEKTRAN 0.5.0 benchmark

instrument_config: [vi-da-heldout-07]
n_records: 1000
n_points: 2000
master_seed: 1103001
seeding: keyed
gas:
  molecule: CH4
  concentration_ppm: {low: 1, high: 1000, log_uniform: true}
  path_length_m: 10
line_source: demo
labels: [concentration_ppm]
