"""The role of each value of a dataset, and the buffer around the test values."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spectrove.formats.calendars import DAY, Seconds
from spectrove.splits.layout import Layout
from spectrove.splits.sphere import cartesian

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
        held = np.isin(self.maps, codes, kind="sort")
        if len(self.map_of_time) > 1 and (held == held[:, :1]).all():
            shape = (len(self.map_of_time), held.shape[1])
            return np.broadcast_to(held[self.map_of_time, :1], shape)
        return held[self.map_of_time]

    def has(self, code: int) -> bool:
        return bool((self.maps == code).any())


def buffered(partition: Partition, layout: Layout, km: float, days: float) -> Partition:
    """Drop the other values that lie within both `km` and `days` of a test value."""
    is_test = partition.maps == TEST
    if not layout.has_time_axis:
        times = layout.times if math.isfinite(days) else np.zeros(layout.places, np.int64)
        near = _near(layout, times, is_test[0], km, days)
        return Partition(_dropping(partition.maps, near), partition.map_of_time)

    # A step's buffer is the union of those of the maps that hold within `days` of it.
    at_once = np.zeros(layout.places, np.int64)
    tested = np.flatnonzero(is_test.any(axis=1))
    halos = np.array([_near(layout, at_once, is_test[each], km, 0) for each in tested])
    in_reach = [
        time_gaps(layout.times, layout.times[partition.map_of_time == each]) <= days * DAY
        for each in tested
    ]
    cases, case_of_time = np.unique(
        np.column_stack([partition.map_of_time, *in_reach]), axis=0, return_inverse=True
    )
    maps = [
        _dropping(partition.maps[own], halos[np.flatnonzero(reach)].any(axis=0))
        for own, *reach in cases
    ]
    return Partition(np.array(maps), case_of_time.ravel())


def time_gaps(times: Seconds, others: Seconds) -> Seconds:
    """The seconds from each of `times` to the nearest of `others`."""
    others = np.sort(others)
    after = np.searchsorted(others, times).clip(max=len(others) - 1)
    gaps: Seconds = np.minimum(abs(others[after] - times), abs(others[(after - 1).clip(0)] - times))
    return gaps


def _near(layout: Layout, times: Seconds, is_test: Mask, km: float, days: float) -> Mask:
    if math.isinf(km) or is_test.all():
        return time_gaps(times, times[is_test]) <= days * DAY
    from spectrove.splits.neighbours import has_neighbour

    points = np.column_stack([cartesian(*layout.positions), times])
    near = is_test.copy()
    near[~is_test] = has_neighbour(points[~is_test], points[is_test], km, days * DAY)
    return near


def _dropping(roles: NDArray[np.int8], near: Mask) -> NDArray[np.int8]:
    return np.where(near & (roles != TEST), np.int8(DROPPED), roles)
