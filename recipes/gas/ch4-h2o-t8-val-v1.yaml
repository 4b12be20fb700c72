dataset_id: ch4-h2o-t8-val-v1
title: Methane and water vapour in one scan, validation split
tasks: [T8]
licence: CC-BY-4.0
credit: After the SPEKTRAN 0.5.0 benchmark; lines from HITRAN (Gordon et al., 2022)

instrument_config: [vi-da-multispecies-13]
n_records: 500
n_points: 2000
master_seed: 1108004
seeding: keyed
gas:
  molecule: CH4
  concentration_ppm: {low: 1, high: 1000, log_uniform: true}
  path_length_m: 10
  interferents:
    - molecule: H2O
      concentration_ppm: {low: 100, high: 20000, log_uniform: true}
      # Inside the scan. Position, intensity, air and self widths, exponent, shift, lower energy.
      lines:
        - [6047.791, 8.4e-25, 0.093, 0.41, 0.73, -0.007, 224.8]
        - [6046.779, 4.1e-26, 0.082, 0.41, 0.73, -0.006, 383.8]
line_source: demo
labels: [ch4_ppm, h2o_ppm]
