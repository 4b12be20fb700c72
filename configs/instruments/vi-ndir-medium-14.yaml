# Figures from SPEKTRAN 0.5.0 (CC BY 4.0). A record draws them in this order.
instrument_config_id: vi-ndir-medium-14
technique: NDIR
description: Wider filters, whose centres vary between devices.
source:
  temperature_K: {dist: uniform, low: 750, high: 850}
  temperature_drift_K_per_s: {dist: loguniform, low: 5.0e-4, high: 0.005}
  intensity_fluctuation_rel: {dist: loguniform, low: 5.0e-5, high: 5.0e-4}
filters:
  active_center_cm1: {dist: uniform, low: 6046.5, high: 6047.5}
  active_fwhm_cm1: {dist: uniform, low: 2, high: 4}
  reference_center_cm1: {dist: uniform, low: 6038, high: 6042}
  reference_fwhm_cm1: {dist: uniform, low: 2, high: 4}
  shape: gaussian
detector:
  white_noise_rel: {dist: loguniform, low: 5.0e-5, high: 5.0e-4}
environment:
  temperature_K: 296
  pressure_atm: 1
  temperature_jitter_K: {dist: uniform, low: 0, high: 0.5}
  pressure_jitter_atm: {dist: uniform, low: 0, high: 0.005}
