dataset_id: ch4-t6-test-v1
title: Scans from known and unseen instruments, test split
tasks: [T6]
licence: CC-BY-4.0
credit: After the SPEKTRAN 0.5.0 benchmark

ood_task: true
instrument_config_in_dist: [vi-da-easy-01, vi-da-medium-02, vi-da-hard-03]
instrument_config_ood: [vi-da-heldout-07]
n_records_in_dist: 500
n_records_ood: 500
# One ADC for all, so that its step tells no instrument from another.
instrument_overrides: {detector.adc_bits: 14}
n_points: 2000
master_seed: 1106002
seeding: keyed
gas:
  molecule: CH4
  concentration_ppm: {low: 1, high: 1000, log_uniform: true}
  path_length_m: 10
line_source: demo
labels: [concentration_ppm, ood_label]
