dataset_id: ch4-t5-train-v1
title: Methane time series on drifting instruments, training split
tasks: [T5]
licence: CC-BY-4.0
credit: After the SPEKTRAN 0.5.0 benchmark

mode: time_series
instrument_config: vi-da-medium-02
n_series: 50
n_scans_per_series: 200
scan_interval_s: 1
n_points: 2000
master_seed: 1105001
seeding: keyed
gas:
  molecule: CH4
  concentration_ppm: {low: 50, high: 200, log_uniform: false}
  path_length_m: 10
  # The concentration moves within a series, so that smoothing has a cost.
  oscillations:
    - amplitude_rel: {dist: uniform, low: 0.02, high: 0.06}
      period_s: {dist: loguniform, low: 150, high: 600}
    - amplitude_rel: {dist: uniform, low: 0.002, high: 0.008}
      period_s: {dist: loguniform, low: 30, high: 120}
line_source: demo
labels: [concentration_ppm]
