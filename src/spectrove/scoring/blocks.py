"""The blocks of time and space that the bootstrap keeps whole, as errors within one are alike."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from spectrove.array_types import Floats, Integers
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import BlockSettings, PlatformSettings, RegionSettings
from spectrove.geo.calendars import DAY, Seconds
from spectrove.geo.sphere import block_numbers
from spectrove.metrics.bootstrap import FEW_UNITS

_KM_A_DEGREE = 111.195
_BOXES_ACROSS = 5
_MAX_BOXES_ACROSS = 64
# Of a mean's variance, boxes of four correlation scales show 0.74 if errors decorrelate as a
# Gaussian does, and about 0.5 if they do so exponentially. The rest is shared across their edges.
_TOUCHING_SHARE = 0.6
_MIN_KM = 0.1


class BootstrapBlocks(NamedTuple):
    """Periods of `seconds` from `start`, perhaps cut into boxes of space."""

    start: int
    seconds: float
    degrees: float | None = None
    """The side of a box, where space is cut only because time gives too few blocks."""
    km: float | None = None
    """The side of a block, where the split or the contract cuts space."""
    keeps_platforms: bool = False
    """Whether all of a platform's points go into one block."""
    independence: float | None = None
    """The share of a score's variance that the blocks show, where they are held-out places."""

    @classmethod
    def of(cls, contract: BenchmarkContract, times: Seconds, lat: Floats, lon: Floats) -> Self:
        """The blocks that the split held out, or else blocks of twice the correlation scales.

        With no scale, there are √n blocks of time, and a box is a fifth of the extent.
        """
        settings, splitter, distinct = contract.resampling, contract.splitter, np.unique(times)
        if settings.block_days or contract.correlation_days is not None:
            seconds = DAY * (settings.block_days or 2 * (contract.correlation_days or 0))
        else:
            seconds = (np.ptp(distinct) + 1) / math.ceil(math.sqrt(len(distinct)))
        blocks = cls(int(distinct[0]), max(seconds, 1))
        km = settings.block_km or 2 * (contract.correlation_km or 0)
        if contract.cut_format > 1:
            if isinstance(splitter, BlockSettings) and splitter.spatial_block_km:
                km = settings.block_km or splitter.spatial_block_km
                days = settings.block_days or splitter.temporal_block_days
                blocks = cls(blocks.start, DAY * (days or math.inf), km=km)
                blocks = blocks._replace(independence=None if splitter.temporal_block_days else 1)
            elif isinstance(splitter, PlatformSettings):
                blocks = cls(blocks.start, math.inf, km=km, keeps_platforms=True, independence=1)
            elif isinstance(splitter, RegionSettings):
                # A region's boxes all touch, so they are twice as wide, to be less alike.
                km = settings.block_km or 2 * km or _KM_A_DEGREE * _extent(lat, lon) / _BOXES_ACROSS
                blocks = cls(blocks.start, math.inf, km=km, independence=_TOUCHING_SHARE)
            elif settings.block_km:
                blocks = blocks._replace(km=km)
        if blocks.km is not None or len(np.unique(blocks.of_times(distinct))) >= FEW_UNITS:
            return blocks
        extent = _extent(lat, lon)
        degrees = km / _KM_A_DEGREE or extent / _BOXES_ACROSS
        return blocks._replace(degrees=max(degrees, extent / _MAX_BOXES_ACROSS))

    def of_times(self, times: Seconds) -> Integers:
        return ((times - self.start) // self.seconds).astype(np.intp)

    def of_places(self, lat: Floats, lon: Floats) -> Integers:
        """Bands of latitude, each cut into as many boxes of that size as fit round it."""
        if self.km is not None:
            blocks = block_numbers(lat.astype(float), lon.astype(float), max(self.km, _MIN_KM))
            return np.unique(blocks, return_inverse=True)[1].reshape(blocks.shape)
        if self.degrees is None:
            return np.zeros(np.broadcast(lat, lon).shape, np.intp)
        band = (lat + 90) // self.degrees
        middle = np.radians((band + 0.5) * self.degrees - 90)
        boxes = np.maximum(360 * np.cos(middle) // self.degrees, 1)
        cells = band * math.ceil(360 / self.degrees) + (lon % 360) * boxes // 360
        return np.unique(cells, return_inverse=True)[1].reshape(cells.shape)

    def of_platforms(self, lat: Floats, lon: Floats, platforms: NDArray[Any]) -> Integers:
        """Each platform is a block, or shares that of its middle position unless all would."""
        platform = np.unique(platforms, return_inverse=True)[1]
        if not self.km:
            return platform
        counts = np.bincount(platform)
        middles = platform.argsort(kind="stable")[counts.cumsum() - 1 - counts // 2]
        boxes = self.of_places(lat[middles], lon[middles])
        return boxes[platform] if boxes.any() else platform


def _extent(lat: Floats, lon: Floats) -> float:
    width = min(float(np.ptp((lon + seam) % 360)) for seam in (0, 180))
    return max(float(np.ptp(lat)), width, 1e-3)
