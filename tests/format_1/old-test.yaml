dataset_id: old-test
instrument_config: vi-da-easy-01
n_records: 4
n_points: 32
master_seed: 1
seeding: keyed
gas: {molecule: CH4, concentration_ppm: {low: 1, high: 1000}, path_length_m: 10}
