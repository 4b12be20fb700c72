dataset_id: ch4-ndir-test-heldout-v0
title: Methane on an unseen NDIR instrument, test split
tasks: [NDIR]
licence: CC-BY-4.0
credit: Defined by the SPEKTRAN 0.5.0 benchmark

instrument_config: [vi-ndir-heldout-16]
n_records: 500
master_seed: 401003
gas:
  molecule: CH4
  concentration_ppm: {low: 1, high: 1000, log_uniform: true}
  path_length_m: 10
line_source: demo
inputs: [ratio]
labels: [concentration_ppm]
