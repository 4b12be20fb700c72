# Figures from SPEKTRAN 0.5.0 (CC BY 4.0). A record draws them in this order.
instrument_config_id: vi-ndir-heldout-16
technique: NDIR
description: Kept out of training. Its filters have flat tops.
source:
  temperature_K: {dist: uniform, low: 760, high: 840}
  temperature_drift_K_per_s: {dist: loguniform, low: 2.0e-4, high: 0.003}
  intensity_fluctuation_rel: {dist: loguniform, low: 3.0e-5, high: 3.0e-4}
filters:
  active_center_cm1: {dist: uniform, low: 6046.5, high: 6047.5}
  active_fwhm_cm1: {dist: uniform, low: 1.8, high: 3.5}
  reference_center_cm1: {dist: uniform, low: 6039, high: 6041}
  reference_fwhm_cm1: {dist: uniform, low: 1.8, high: 3.5}
  shape: tophat
detector:
  white_noise_rel: {dist: loguniform, low: 3.0e-5, high: 3.0e-4}
environment:
  temperature_K: 296
  pressure_atm: 1
  temperature_jitter_K: {dist: uniform, low: 0, high: 0.3}
  pressure_jitter_atm: {dist: uniform, low: 0, high: 0.003}
