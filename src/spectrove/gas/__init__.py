"""Simulated gas sensors: direct absorption, wavelength modulation and NDIR."""

LINES_HELP = "A HITRAN line file, for datasets that are computed from one; may be repeated."
