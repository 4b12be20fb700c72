"""Simulated gas sensors: direct absorption, wavelength modulation and NDIR."""
