dataset_id: ch4-t4-test-v1
title: Methane by wavelength modulation, test split
tasks: [T4]
licence: CC-BY-4.0
credit: After the SPEKTRAN 0.5.0 benchmark

instrument_config: [vi-wms-easy-04, vi-wms-medium-05, vi-wms-hard-06]
n_records: 1000
n_points: 2000
master_seed: 1104003
seeding: keyed
gas:
  molecule: CH4
  concentration_ppm: {low: 1, high: 1000, log_uniform: true}
  path_length_m: 10
line_source: demo
inputs: [demod_2f]
labels: [concentration_ppm]
