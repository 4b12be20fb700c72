"""Moved."""

from spectrove.contracts.metric_uses import check_keys as check_keys  # forward
from spectrove.contracts.pins import check_inputs as check_inputs  # forward
