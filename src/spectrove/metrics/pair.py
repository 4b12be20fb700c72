"""Moved."""

from spectrove.metrics.metric import Pair as Pair  # forward
from spectrove.metrics.metric import circular as circular  # forward
