dataset_id: ch4-t5-test-v0
title: Methane time series on drifting instruments, test split
tasks: [T5]
licence: CC-BY-4.0
credit: Defined by the SPEKTRAN 0.5.0 benchmark

mode: time_series
instrument_config: vi-da-medium-02
n_series: 10
n_scans_per_series: 200
scan_interval_s: 1
n_points: 2000
master_seed: 105002
gas:
  molecule: CH4
  concentration_ppm: {low: 50, high: 200, log_uniform: false}
  path_length_m: 10
line_source: demo
labels: [concentration_ppm]
