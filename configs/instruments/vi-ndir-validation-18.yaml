# Made for edition v1. A record draws the figures in this order.
instrument_config_id: vi-ndir-validation-18
technique: NDIR
description: For validation only. Its reference filter lies above the lines, not below.
source:
  temperature_K: {dist: uniform, low: 850, high: 950}
  temperature_drift_K_per_s: {dist: loguniform, low: 5.0e-4, high: 0.005}
  intensity_fluctuation_rel: {dist: loguniform, low: 5.0e-5, high: 5.0e-4}
filters:
  active_center_cm1: {dist: uniform, low: 6046.3, high: 6047.7}
  active_fwhm_cm1: {dist: uniform, low: 2, high: 5}
  reference_center_cm1: {dist: uniform, low: 6053, high: 6057}
  reference_fwhm_cm1: {dist: uniform, low: 2, high: 5}
  shape: gaussian
detector:
  white_noise_rel: {dist: loguniform, low: 2.0e-4, high: 0.003}
environment:
  temperature_K: 296
  pressure_atm: 1
  temperature_jitter_K: {dist: uniform, low: 0, high: 0.5}
  pressure_jitter_atm: {dist: uniform, low: 0, high: 0.005}
