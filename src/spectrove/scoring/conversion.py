"""Moved."""

from spectrove.scoring.alignment import in_expected_units as in_expected_units  # forward
