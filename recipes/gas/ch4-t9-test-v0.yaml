dataset_id: ch4-t9-test-v0
title: Gas temperature from a methane scan, test split
tasks: [T9]
licence: CC-BY-4.0
credit: Defined by the SPEKTRAN 0.5.0 benchmark

instrument_config: [vi-da-temp-regression-14]
n_records: 1000
n_points: 2000
master_seed: 109002
gas:
  molecule: CH4
  concentration_ppm: {low: 100, high: 100, log_uniform: false}
  path_length_m: 10
line_source: demo
labels: [temperature_K]
