"""Splits of gridded and point data that keep correlated neighbours out of training."""

from spectrove.splits.blocks import SpatioTemporalBlockSplit
from spectrove.splits.holdout import CausalTemporalSplit, LeaveOnePlatformOut, LeaveOneRegionOut
from spectrove.splits.locations import Locations
from spectrove.splits.overlap import Separation, find_twins, measure_separation
from spectrove.splits.partition import Partition
from spectrove.splits.scales import Scales, estimate_scales
from spectrove.splits.splitter import Splitter

__all__ = [
    "CausalTemporalSplit",
    "LeaveOnePlatformOut",
    "LeaveOneRegionOut",
    "Locations",
    "Partition",
    "Scales",
    "Separation",
    "SpatioTemporalBlockSplit",
    "Splitter",
    "estimate_scales",
    "find_twins",
    "measure_separation",
]
