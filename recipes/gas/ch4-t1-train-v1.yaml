dataset_id: ch4-t1-train-v1
title: Methane by direct absorption, training split
tasks: [T1, T2, T3, T7]
licence: CC-BY-4.0
credit: After the SPEKTRAN 0.5.0 benchmark

instrument_config: [vi-da-easy-01, vi-da-medium-02, vi-da-hard-03]
n_records: 5000
n_points: 2000
master_seed: 1101001
seeding: keyed
gas:
  molecule: CH4
  concentration_ppm: {low: 1, high: 1000, log_uniform: true}
  path_length_m: 10
line_source: demo
labels: [concentration_ppm, absorbance_clean]
