"""Moved."""

from spectrove.contracts.lookup import relative as relative  # forward
from spectrove.contracts.lookup import resolved as resolved  # forward
from spectrove.contracts.lookup import write_pins as write_pins  # forward
