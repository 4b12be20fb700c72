# Figures from SPEKTRAN 0.5.0 (CC BY 4.0). A record draws them in this order.
instrument_config_id: vi-ndir-easy-13
technique: NDIR
description: A stable source, behind narrow filters at fixed centres.
source:
  temperature_K: {dist: uniform, low: 780, high: 820}
  temperature_drift_K_per_s: {dist: loguniform, low: 1.0e-4, high: 0.001}
  intensity_fluctuation_rel: {dist: loguniform, low: 1.0e-5, high: 5.0e-5}
filters:
  active_center_cm1: 6047
  active_fwhm_cm1: {dist: uniform, low: 1.5, high: 2.5}
  reference_center_cm1: 6040
  reference_fwhm_cm1: {dist: uniform, low: 1.5, high: 2.5}
  shape: gaussian
detector:
  white_noise_rel: {dist: loguniform, low: 1.0e-5, high: 5.0e-5}
environment:
  temperature_K: 296
  pressure_atm: 1
  temperature_jitter_K: {dist: uniform, low: 0, high: 0.1}
  pressure_jitter_atm: {dist: uniform, low: 0, high: 0.002}
