dataset_id: ch4-t9-train-v1
title: Gas temperature from a methane scan, training split
tasks: [T9]
licence: CC-BY-4.0
credit: After the SPEKTRAN 0.5.0 benchmark

instrument_config: [vi-da-temp-regression-14]
n_records: 5000
n_points: 2000
master_seed: 1109001
seeding: keyed
gas:
  molecule: CH4
  concentration_ppm: {low: 100, high: 100, log_uniform: false}
  path_length_m: 10
line_source: demo
labels: [temperature_K]
