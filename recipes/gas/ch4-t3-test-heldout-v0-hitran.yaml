dataset_id: ch4-t3-test-heldout-v0-hitran
title: Methane on an unseen instrument, test split, HITRAN lines
tasks: [T3]
tier: hitran
licence: CC-BY-4.0
credit: Defined by the SPEKTRAN 0.5.0 benchmark; lines from HITRAN (Gordon et al., 2022)

instrument_config: [vi-da-heldout-07]
n_records: 1000
n_points: 2000
master_seed: 103001
gas:
  molecule: CH4
  concentration_ppm: {low: 1, high: 1000, log_uniform: true}
  path_length_m: 10
line_source: hitran
wavenumber_range_cm1: [6045, 6049]
# The 76 lines behind the published scores.
lines_sha256: 9d789384dc1122014f3a02820d2a7ccbc0d395252ba75f225f8b124a4101eb42
labels: [concentration_ppm]
