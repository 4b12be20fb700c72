# Figures from SPEKTRAN 0.5.0 (CC BY 4.0). A record draws them in this order.
instrument_config_id: vi-wms-heldout-08
technique: TDLAS-WMS
description: Kept out of training. It modulates faster, and its phase is biased.
laser:
  center_wavenumber_cm1: 6047
  scan_range_cm1: {dist: uniform, low: 0.9, high: 1.1}
  scan_rate_Hz: 25
  ram_amplitude_rel: {dist: uniform, low: 0.3, high: 0.45}
  linewidth_MHz: {dist: uniform, low: 10, high: 20}
modulation:
  frequency_Hz: 12500
  depth_cm1: {dist: uniform, low: 0.06, high: 0.11}
  lockin_phase_error_rad: {dist: normal, mean: 0.1, sigma: 0.1}
  lowpass_cutoff_Hz: 1250
  harmonics: [1, 2]
etalons:
  - free_spectral_range_cm1: {dist: uniform, low: 0.35, high: 0.55}
    amplitude_rel: {dist: loguniform, low: 9.0e-5, high: 2.2e-4}
    phase_rad: {dist: uniform, low: 0, high: 6.283185307}
    phase_drift_rad_per_s: {dist: uniform, low: 0.001, high: 0.004}
  - free_spectral_range_cm1: {dist: uniform, low: 0.04, high: 0.12}
    amplitude_rel: {dist: loguniform, low: 4.5e-5, high: 1.3e-4}
    phase_rad: {dist: uniform, low: 0, high: 6.283185307}
    phase_drift_rad_per_s: {dist: uniform, low: 0.001, high: 0.004}
detector:
  white_noise_rel: {dist: loguniform, low: 9.0e-5, high: 2.4e-4}
  one_over_f_sigma_rel: {dist: loguniform, low: 4.0e-5, high: 1.4e-4}
  one_over_f_slope: {dist: uniform, low: 1.1, high: 1.5}
environment:
  temperature_K: 296
  pressure_atm: 1
  temperature_jitter_K: {dist: uniform, low: 0.3, high: 1}
  pressure_jitter_atm: {dist: uniform, low: 0.003, high: 0.01}
