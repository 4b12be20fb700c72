# Figures from SPEKTRAN 0.5.0 (CC BY 4.0). A record draws them in this order.
instrument_config_id: vi-da-temp-regression-14
technique: TDLAS-DA
description: A quiet analyser on a cell at 250 to 800 K.
laser:
  center_wavenumber_cm1: 6047
  scan_range_cm1: {dist: uniform, low: 1.8, high: 2.2}
  scan_rate_Hz: 100
  scan_nonlinearity_poly_cm1:
    - {dist: normal, mean: 0, sigma: 0.02}
  linewidth_MHz: {dist: uniform, low: 2, high: 6}
etalons:
  - free_spectral_range_cm1: {dist: uniform, low: 0.5, high: 1}
    amplitude_rel: {dist: loguniform, low: 3.0e-5, high: 1.5e-4}
    phase_rad: {dist: uniform, low: 0, high: 6.283185307}
    phase_drift_rad_per_s: 0
optics:
  transmittance_drift_rel_per_s: 0
  intensity_ramp_slope_rel: {dist: uniform, low: 0.1, high: 0.25}
  intensity_ramp_curvature_rel: {dist: normal, mean: 0, sigma: 0.02}
  baseline_poly_rel:
    - {dist: normal, mean: 0, sigma: 0.005}
detector:
  white_noise_rel: {dist: loguniform, low: 3.0e-5, high: 1.0e-4}
  one_over_f_sigma_rel: {dist: loguniform, low: 1.0e-5, high: 5.0e-5}
  one_over_f_slope: 1
  adc_bits: 16
environment:
  temperature_K: {dist: uniform, low: 250, high: 800}
  pressure_atm: 1
  temperature_jitter_K: 0
  pressure_jitter_atm: {dist: uniform, low: 0.001, high: 0.003}
