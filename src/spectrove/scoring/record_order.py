"""Moved."""

from spectrove.scoring.record_matching import in_order as in_order  # forward
