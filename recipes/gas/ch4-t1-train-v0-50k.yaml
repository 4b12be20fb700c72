dataset_id: ch4-t1-train-v0-50k
title: Methane by direct absorption, training split
tasks: [T1, T2]
tier: large
licence: CC-BY-4.0
credit: Defined by the SPEKTRAN 0.5.0 benchmark

instrument_config: [vi-da-easy-01, vi-da-medium-02, vi-da-hard-03]
n_records: 50000
n_points: 2000
master_seed: 201001
gas:
  molecule: CH4
  concentration_ppm: {low: 1, high: 1000, log_uniform: true}
  path_length_m: 10
line_source: demo
labels: [concentration_ppm, absorbance_clean]
