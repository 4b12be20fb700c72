# Figures from SPEKTRAN 0.5.0 (CC BY 4.0). A record draws them in this order.
instrument_config_id: vi-da-easy-01
technique: TDLAS-DA
description: A quiet laboratory analyser, with one weak etalon and a 16-bit ADC.
laser:
  center_wavenumber_cm1: 6047
  scan_range_cm1: {dist: uniform, low: 1.8, high: 2.2}
  scan_rate_Hz: 100
  scan_nonlinearity_poly_cm1:
    - {dist: normal, mean: 0, sigma: 0.01}
  linewidth_MHz: {dist: uniform, low: 1, high: 5}
etalons:
  - free_spectral_range_cm1: {dist: uniform, low: 0.8, high: 1.2}
    amplitude_rel: {dist: loguniform, low: 4.0e-5, high: 1.2e-4}
    phase_rad: {dist: uniform, low: 0, high: 6.283185307}
    phase_drift_rad_per_s: {dist: uniform, low: 3.0e-4, high: 0.0015}
optics:
  transmittance_drift_rel_per_s: {dist: loguniform, low: 1.0e-6, high: 1.0e-5}
  intensity_ramp_slope_rel: {dist: uniform, low: 0.1, high: 0.3}
  baseline_poly_rel:
    - {dist: normal, mean: 0, sigma: 0.005}
detector:
  white_noise_rel: {dist: loguniform, low: 2.5e-5, high: 8.0e-5}
  adc_bits: 16
environment:
  temperature_K: 296
  pressure_atm: 1
  temperature_jitter_K: {dist: uniform, low: 0, high: 0.1}
  pressure_jitter_atm: {dist: uniform, low: 0, high: 0.002}
