# Figures from SPEKTRAN 0.5.0 (CC BY 4.0). A record draws them in this order.
instrument_config_id: vi-ndir-hard-15
technique: NDIR
description: Wide filters and a noisy detector, in gas at 273 to 323 K.
source:
  temperature_K: {dist: uniform, low: 700, high: 900}
  temperature_drift_K_per_s: {dist: loguniform, low: 0.001, high: 0.01}
  intensity_fluctuation_rel: {dist: loguniform, low: 1.0e-4, high: 0.002}
filters:
  active_center_cm1: {dist: uniform, low: 6046, high: 6048}
  active_fwhm_cm1: {dist: uniform, low: 3, high: 6}
  reference_center_cm1: {dist: uniform, low: 6035, high: 6042}
  reference_fwhm_cm1: {dist: uniform, low: 3, high: 6}
  shape: gaussian
detector:
  white_noise_rel: {dist: loguniform, low: 5.0e-4, high: 0.005}
environment:
  temperature_K: {dist: uniform, low: 273, high: 323}
  pressure_atm: 1
  temperature_jitter_K: {dist: uniform, low: 0, high: 2}
  pressure_jitter_atm: {dist: uniform, low: 0, high: 0.01}
