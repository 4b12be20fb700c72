# Made for edition v1. A record draws the figures in this order.
instrument_config_id: vi-da-validation-17
technique: TDLAS-DA
description: For validation only. Unlike the training instruments, and unlike the held-out one.
laser:
  center_wavenumber_cm1: 6047
  scan_range_cm1: {dist: uniform, low: 1.8, high: 2}
  scan_rate_Hz: 100
  scan_nonlinearity_poly_cm1:
    - {dist: normal, mean: -0.04, sigma: 0.01}
    - {dist: normal, mean: 0.03, sigma: 0.01}
  linewidth_MHz: {dist: uniform, low: 12, high: 20}
etalons:
  - free_spectral_range_cm1: {dist: uniform, low: 0.3, high: 0.5}
    amplitude_rel: {dist: loguniform, low: 8.0e-5, high: 2.0e-4}
    phase_rad: {dist: uniform, low: 0, high: 6.283185307}
    phase_drift_rad_per_s: {dist: uniform, low: 0.001, high: 0.004}
  - free_spectral_range_cm1: {dist: uniform, low: 0.08, high: 0.16}
    amplitude_rel: {dist: loguniform, low: 5.0e-5, high: 1.5e-4}
    phase_rad: {dist: uniform, low: 0, high: 6.283185307}
    phase_drift_rad_per_s: {dist: uniform, low: 0.001, high: 0.004}
optics:
  transmittance_drift_rel_per_s: {dist: loguniform, low: 1.0e-6, high: 1.0e-5}
  intensity_ramp_slope_rel: {dist: uniform, low: 0.02, high: 0.2}
  baseline_poly_rel:
    - {dist: normal, mean: -0.015, sigma: 0.008}
    - {dist: normal, mean: 0.012, sigma: 0.008}
detector:
  white_noise_rel: {dist: loguniform, low: 8.0e-5, high: 2.2e-4}
  one_over_f_sigma_rel: {dist: loguniform, low: 5.0e-5, high: 1.5e-4}
  one_over_f_slope: {dist: uniform, low: 0.6, high: 1}
  adc_bits: 14
environment:
  temperature_K: 296
  pressure_atm: 1
  temperature_jitter_K: {dist: uniform, low: 0.3, high: 1}
  pressure_jitter_atm: {dist: uniform, low: 0.003, high: 0.01}
