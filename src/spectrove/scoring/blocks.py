"""The blocks of time and space that the bootstrap keeps whole, as neighbours share their luck."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from spectrove.formats.calendars import DAY, Seconds
from spectrove.scoring.contract import BenchmarkContract
from spectrove.scoring.resampling import FEW_UNITS, Floats, Integers

_KM_A_DEGREE = 111.195
_BOXES_ACROSS = 5
_MOST_BOXES_ACROSS = 64


@dataclass(frozen=True)
class Blocks:
    start: int
    seconds: float
    degrees: float | None
    """None where time alone gives enough blocks."""

    @classmethod
    def of(cls, contract: BenchmarkContract, times: Seconds, lat: Floats, lon: Floats) -> "Blocks":
        """Twice the declared scales. Without any, √n blocks of time, and a fifth of the extent."""
        settings, distinct = contract.resampling, np.unique(times)
        if settings.block_days or contract.correlation_days is not None:
            seconds = DAY * (settings.block_days or 2 * (contract.correlation_days or 0))
        else:
            seconds = (np.ptp(distinct) + 1) / math.ceil(math.sqrt(len(distinct)))
        in_time = cls(int(distinct[0]), max(seconds, 1), None)
        if len(np.unique(in_time.of_times(distinct))) >= FEW_UNITS:
            return in_time
        width = min(float(np.ptp((lon + seam) % 360)) for seam in (0, 180))
        extent = max(float(np.ptp(lat)), width, 1e-3)
        km = settings.block_km or 2 * (contract.correlation_km or 0)
        degrees = km / _KM_A_DEGREE or extent / _BOXES_ACROSS
        return cls(in_time.start, in_time.seconds, max(degrees, extent / _MOST_BOXES_ACROSS))

    def of_times(self, times: Seconds) -> Integers:
        return ((times - self.start) // self.seconds).astype(np.intp)

    def of_places(self, lat: Floats, lon: Floats) -> Integers:
        """Bands of latitude, each cut into as many boxes of that size as fit round it."""
        if self.degrees is None:
            return np.zeros(np.broadcast(lat, lon).shape, np.intp)
        band = (lat + 90) // self.degrees
        middle = np.radians((band + 0.5) * self.degrees - 90)
        boxes = np.maximum(360 * np.cos(middle) // self.degrees, 1)
        cells = band * math.ceil(360 / self.degrees) + (lon % 360) * boxes // 360
        return np.unique(cells, return_inverse=True)[1].reshape(cells.shape)

    def boxes(self, lat: Floats, lon: Floats) -> list[tuple[range, slice | Integers]]:
        """The rows and the columns of each box of a grid."""
        if self.degrees is None:
            return [(range(len(lat)), slice(None))]
        places = self.of_places(lat[:, None], lon)
        starts = [0, *np.flatnonzero(np.diff(places[:, 0])) + 1, len(lat)]
        return [
            (range(start, stop), np.flatnonzero(places[start] == box))
            for start, stop in itertools.pairwise(starts)
            for box in np.unique(places[start])
        ]

    def units(self, times: Seconds, places: Integers | int) -> Integers:
        return np.asarray((self.of_times(times) << 24) + places)
