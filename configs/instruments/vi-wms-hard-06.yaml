# Figures from SPEKTRAN 0.5.0 (CC BY 4.0). A record draws them in this order.
instrument_config_id: vi-wms-hard-06
technique: TDLAS-WMS
description: A field lock-in analyser, with three etalons and a large phase error.
laser:
  center_wavenumber_cm1: 6047
  scan_range_cm1: {dist: uniform, low: 0.6, high: 1.4}
  scan_rate_Hz: 25
  ram_amplitude_rel: {dist: uniform, low: 0.2, high: 0.5}
  linewidth_MHz: {dist: uniform, low: 5, high: 30}
modulation:
  frequency_Hz: 10000
  depth_cm1: {dist: uniform, low: 0.02, high: 0.12}
  lockin_phase_error_rad: {dist: normal, mean: 0, sigma: 0.2}
  lowpass_cutoff_Hz: 1000
  harmonics: [1, 2]
etalons:
  - free_spectral_range_cm1: {dist: uniform, low: 0.5, high: 0.9}
    amplitude_rel: {dist: loguniform, low: 1.0e-4, high: 2.6e-4}
    phase_rad: {dist: uniform, low: 0, high: 6.283185307}
    phase_drift_rad_per_s: {dist: uniform, low: 0.002, high: 0.008}
  - free_spectral_range_cm1: {dist: uniform, low: 0.1, high: 0.3}
    amplitude_rel: {dist: loguniform, low: 5.0e-5, high: 1.4e-4}
    phase_rad: {dist: uniform, low: 0, high: 6.283185307}
    phase_drift_rad_per_s: {dist: uniform, low: 0.002, high: 0.008}
  - free_spectral_range_cm1: {dist: uniform, low: 0.02, high: 0.08}
    amplitude_rel: {dist: loguniform, low: 2.5e-5, high: 7.0e-5}
    phase_rad: {dist: uniform, low: 0, high: 6.283185307}
    phase_drift_rad_per_s: {dist: uniform, low: 0.002, high: 0.008}
detector:
  white_noise_rel: {dist: loguniform, low: 1.4e-4, high: 3.2e-4}
  one_over_f_sigma_rel: {dist: loguniform, low: 6.0e-5, high: 1.8e-4}
  one_over_f_slope: {dist: uniform, low: 0.8, high: 1.4}
environment:
  temperature_K: 296
  pressure_atm: 1
  temperature_jitter_K: {dist: uniform, low: 0.5, high: 2}
  pressure_jitter_atm: {dist: uniform, low: 0.005, high: 0.02}
