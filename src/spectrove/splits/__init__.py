"""Splits of gridded and point data that keep correlated neighbours out of training."""

from spectrove.splits.blocks import SpatioTemporalBlockSplit
from spectrove.splits.causal import CausalTemporalSplit
from spectrove.splits.holdout import LeaveOnePlatformOut, LeaveOneRegionOut
from spectrove.splits.scales import Scales, estimate_scales
from spectrove.splits.separation import Separation, measure_separation
from spectrove.splits.twins import find_twins

__all__ = [
    "CausalTemporalSplit",
    "LeaveOnePlatformOut",
    "LeaveOneRegionOut",
    "Scales",
    "Separation",
    "SpatioTemporalBlockSplit",
    "estimate_scales",
    "find_twins",
    "measure_separation",
]
