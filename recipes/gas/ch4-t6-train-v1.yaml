dataset_id: ch4-t6-train-v1
title: Scans from known instruments, training split
tasks: [T6]
licence: CC-BY-4.0
credit: After the SPEKTRAN 0.5.0 benchmark

instrument_config: [vi-da-easy-01, vi-da-medium-02, vi-da-hard-03]
n_records: 3000
# One ADC for all, so that its step tells no instrument from another.
instrument_overrides: {detector.adc_bits: 14}
n_points: 2000
master_seed: 1106001
seeding: keyed
gas:
  molecule: CH4
  concentration_ppm: {low: 1, high: 1000, log_uniform: true}
  path_length_m: 10
line_source: demo
labels: [concentration_ppm]
