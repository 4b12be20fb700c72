"""Moved."""

from spectrove.scoring.report import Page as Page  # forward
from spectrove.scoring.report import Rows as Table  # forward
from spectrove.scoring.report import number as number  # forward
from spectrove.scoring.report import span as span  # forward

__all__ = ["Table"]
