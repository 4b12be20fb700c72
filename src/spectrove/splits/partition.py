"""The role of each value of a dataset, and the buffer between values of different roles."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from spectrove.geo.calendars import DAY, Seconds
from spectrove.splits.layout import Layout

if TYPE_CHECKING:
    from spectrove.splits.neighbours import Neighbourhood

Mask = NDArray[np.bool_]

TRAIN, VAL, TEST, DROPPED = range(4)
CODES = {"train": TRAIN, "val": VAL, "test": TEST}


@dataclass(frozen=True)
class Partition:
    """Roles as a few maps of all places, so that a long series of grids takes little memory."""

    maps: NDArray[np.int8]
    """(maps, places)"""
    map_of_time: NDArray[np.intp]
    """Which map holds at each step of the time axis; a single 0 where there is no such axis."""

    def mask(self, *codes: int) -> Mask:
        """(times, places): where the role is one of `codes`."""
        held: Mask = np.logical_or.reduce([self.maps == code for code in codes])
        if len(self.map_of_time) > 1 and (held == held[:, :1]).all():
            shape = (len(self.map_of_time), held.shape[1])
            return np.broadcast_to(held[self.map_of_time, :1], shape)
        return held[self.map_of_time]

    def has(self, code: int) -> bool:
        return bool((self.maps == code).any())


class Buffer:
    """Drops the values that lie within both `km` and `days` of a value of another role."""

    def __init__(self, layout: Layout, km: float, days: float) -> None:
        self._layout, self._km, self._seconds = layout, km, days * DAY
        is_timed = math.isfinite(days) and not layout.has_time_axis
        self._times = layout.times if is_timed else np.zeros(layout.places, np.int64)

    def __str__(self) -> str:
        reach = [(self._km, "km"), (self._seconds / DAY, "days")]
        return " and ".join(f"{size:g} {unit}" for size, unit in reach if size < math.inf)

    def around(self, partition: Partition, kept: int, *dropped: int) -> Partition:
        """`partition` without the values of the roles `dropped` that are near the role `kept`."""
        is_kept = partition.maps == kept
        if not is_kept.any():
            return partition

        def without(roles: NDArray[np.int8], near: Mask) -> NDArray[np.int8]:
            is_dropped = near & np.logical_or.reduce([roles == code for code in dropped])
            return np.asarray(np.maximum(roles, is_dropped * np.int8(DROPPED)))

        if not self._layout.has_time_axis:
            return Partition(without(partition.maps, self._near(is_kept[0])), partition.map_of_time)

        # A step's buffer is the union of those of the maps that hold within `days` of it.
        times, holding = self._layout.times, np.flatnonzero(is_kept.any(axis=1))
        halos = np.array([self._near(is_kept[number]) for number in holding])
        in_reach = [
            time_gaps(times, times[partition.map_of_time == number]) <= self._seconds
            for number in holding
        ]
        cases, case_of_time = np.unique(
            np.column_stack([partition.map_of_time, *in_reach]), axis=0, return_inverse=True
        )
        maps = [without(partition.maps[case[0]], halos[case[1:] > 0].any(axis=0)) for case in cases]
        return Partition(np.array(maps), case_of_time.ravel())

    def _near(self, marked: Mask) -> Mask:
        if math.isinf(self._km):
            return time_gaps(self._times, self._times[marked]) <= self._seconds
        return self._neighbourhood.near(marked)

    @cached_property
    def _neighbourhood(self) -> "Neighbourhood":
        from spectrove.splits.neighbours import Neighbourhood

        return Neighbourhood(*self._layout.positions, self._times, self._km, self._seconds)


def time_gaps(times: Seconds, others: Seconds) -> Seconds:
    """The seconds from each of `times` to the nearest of `others`."""
    others = np.sort(others)
    after = np.searchsorted(others, times).clip(max=len(others) - 1)
    gaps: Seconds = np.minimum(abs(others[after] - times), abs(others[(after - 1).clip(0)] - times))
    return gaps
