# Figures from SPEKTRAN 0.5.0 (CC BY 4.0). A record draws them in this order.
instrument_config_id: vi-wms-easy-04
technique: TDLAS-WMS
description: A quiet lock-in analyser, with little amplitude modulation.
laser:
  center_wavenumber_cm1: 6047
  scan_range_cm1: {dist: uniform, low: 0.8, high: 1.2}
  scan_rate_Hz: 25
  ram_amplitude_rel: {dist: uniform, low: 0.05, high: 0.15}
  linewidth_MHz: {dist: uniform, low: 1, high: 5}
modulation:
  frequency_Hz: 10000
  depth_cm1: {dist: uniform, low: 0.04, high: 0.08}
  lockin_phase_error_rad: {dist: normal, mean: 0, sigma: 0.02}
  lowpass_cutoff_Hz: 1000
  harmonics: [1, 2]
etalons:
  - free_spectral_range_cm1: {dist: uniform, low: 0.8, high: 1.2}
    amplitude_rel: {dist: loguniform, low: 4.0e-5, high: 1.2e-4}
    phase_rad: {dist: uniform, low: 0, high: 6.283185307}
    phase_drift_rad_per_s: {dist: uniform, low: 3.0e-4, high: 0.0015}
detector:
  white_noise_rel: {dist: loguniform, low: 2.5e-5, high: 8.0e-5}
environment:
  temperature_K: 296
  pressure_atm: 1
  temperature_jitter_K: {dist: uniform, low: 0, high: 0.1}
