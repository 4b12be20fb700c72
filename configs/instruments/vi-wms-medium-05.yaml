# Figures from SPEKTRAN 0.5.0 (CC BY 4.0). A record draws them in this order.
instrument_config_id: vi-wms-medium-05
technique: TDLAS-WMS
description: A lock-in analyser with two etalons and 1/f noise.
laser:
  center_wavenumber_cm1: 6047
  scan_range_cm1: {dist: uniform, low: 0.7, high: 1.3}
  scan_rate_Hz: 25
  ram_amplitude_rel: {dist: uniform, low: 0.1, high: 0.3}
  linewidth_MHz: {dist: uniform, low: 2, high: 10}
modulation:
  frequency_Hz: 10000
  depth_cm1: {dist: uniform, low: 0.03, high: 0.1}
  lockin_phase_error_rad: {dist: normal, mean: 0, sigma: 0.08}
  lowpass_cutoff_Hz: 1000
  harmonics: [1, 2]
etalons:
  - free_spectral_range_cm1: {dist: uniform, low: 0.6, high: 1}
    amplitude_rel: {dist: loguniform, low: 8.0e-5, high: 2.4e-4}
    phase_rad: {dist: uniform, low: 0, high: 6.283185307}
    phase_drift_rad_per_s: {dist: uniform, low: 8.0e-4, high: 0.003}
  - free_spectral_range_cm1: {dist: uniform, low: 0.15, high: 0.35}
    amplitude_rel: {dist: loguniform, low: 4.0e-5, high: 1.2e-4}
    phase_rad: {dist: uniform, low: 0, high: 6.283185307}
    phase_drift_rad_per_s: {dist: uniform, low: 8.0e-4, high: 0.003}
detector:
  white_noise_rel: {dist: loguniform, low: 7.0e-5, high: 2.0e-4}
  one_over_f_sigma_rel: {dist: loguniform, low: 3.0e-5, high: 1.0e-4}
  one_over_f_slope: {dist: uniform, low: 0.9, high: 1.2}
environment:
  temperature_K: 296
  pressure_atm: 1
  temperature_jitter_K: {dist: uniform, low: 0.1, high: 0.5}
  pressure_jitter_atm: {dist: uniform, low: 0.001, high: 0.005}
