dataset_id: ch4-h2o-t8-train-v0
title: Methane and water vapour in one scan, training split
tasks: [T8]
licence: CC-BY-4.0
credit: Defined by the SPEKTRAN 0.5.0 benchmark

instrument_config: [vi-da-multispecies-13]
n_records: 5000
n_points: 2000
master_seed: 108001
gas:
  molecule: CH4
  concentration_ppm: {low: 1, high: 1000, log_uniform: true}
  path_length_m: 10
  interferents:
    - molecule: H2O
      concentration_ppm: {low: 100, high: 20000, log_uniform: true}
line_source: demo
labels: [ch4_ppm, h2o_ppm]
