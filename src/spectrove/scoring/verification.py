"""Moved."""

from spectrove.scoring.report import differences as differences  # forward
from spectrove.scoring.report import discrepancies as discrepancies  # forward
