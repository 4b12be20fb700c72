dataset_id: ch4-ndir-train-v0
title: Methane by NDIR, training split
tasks: [NDIR]
licence: CC-BY-4.0
credit: Defined by the SPEKTRAN 0.5.0 benchmark

instrument_config: [vi-ndir-easy-13, vi-ndir-medium-14, vi-ndir-hard-15]
n_records: 3000
master_seed: 401001
gas:
  molecule: CH4
  concentration_ppm: {low: 1, high: 1000, log_uniform: true}
  path_length_m: 10
line_source: demo
inputs: [ratio]
labels: [concentration_ppm]
