"""The role of each value of a dataset, and the buffer between values of different roles."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from spectrove.array_types import Integers, Mask
from spectrove.errors import InputError, suggest
from spectrove.geo.calendars import DAY, Seconds
from spectrove.splits.locations import Locations

TRAIN, VAL, TEST, DROPPED = range(4)
CODES = {"train": TRAIN, "val": VAL, "test": TEST}

Roles: TypeAlias = "ArrayLike | Mapping[str, ArrayLike] | Partition"


@dataclass(frozen=True)
class Partition:
    """Roles as a few maps of all places, so that a long series of grids takes little memory."""

    maps: NDArray[np.int8]
    """Shaped (maps, places), with the values TRAIN, VAL, TEST and DROPPED."""
    map_of_time: Integers
    """Which map holds at each step of the time axis; a single 0 where there is no such axis."""

    @classmethod
    def of(cls, roles: Roles, locations: Locations) -> "Partition":
        """From any of the forms that `Splitter.roles` may return."""
        if not isinstance(roles, Partition):
            codes = _codes(roles, locations.shape)
            map_of_row = pd.factorize(np.array([row.tobytes() for row in codes], object))[0]
            maps = codes[np.unique(map_of_row, return_index=True)[1]]
            maps = np.array(np.broadcast_to(maps, (len(maps), locations.places)), order="C")
            roles = cls(maps, np.broadcast_to(map_of_row, locations.shape[0]))
        if not roles.has(TRAIN):
            raise InputError("What is held out covers all of the data. Leave some to train on.")
        if not roles.has(TEST):
            raise InputError("The splitter holds out nothing for test. Check its settings.")
        return roles

    def mask(self, *codes: int) -> Mask:
        """(times, places): where the role is one of `codes`."""
        held: Mask = np.logical_or.reduce([self.maps == code for code in codes])
        if len(self.map_of_time) > 1 and (held == held[:, :1]).all():
            shape = (len(self.map_of_time), held.shape[1])
            return np.broadcast_to(held[self.map_of_time, :1], shape)
        return held[self.map_of_time]

    def has(self, code: int) -> bool:
        return bool((self.maps == code).any())


def _codes(roles: Roles, table: tuple[int, int]) -> NDArray[np.int8]:
    """Names or masks as codes, shaped as `table` but for the axes along which they are constant."""
    if isinstance(roles, Mapping):
        masks = {name: np.asarray(mask) for name, mask in roles.items()}
    else:
        names = np.asarray(roles)
        masks = {"train": np.zeros_like(names, bool)}
        masks |= {name: names == name for name in pd.unique(names.ravel()) if name != ""}
    codes = np.full((1, 1), DROPPED, np.int8)
    for name, mask in masks.items():
        if name not in CODES:
            raise InputError(f"The splitter gave the role '{name}'. {suggest(str(name), CODES)}")
        fits = all(n in (1, size) for n, size in zip(mask.shape[::-1], table[::-1], strict=False))
        if mask.dtype != bool or mask.ndim > 2 or not fits:
            raise InputError(
                f"The splitter gave '{name}' as {mask.dtype}, shaped {mask.shape}. Give names or "
                f"boolean masks that broadcast to (times, places), which is {table}."
            )
        if (mask & (codes != DROPPED)).any():
            raise InputError(f"The splitter's mask of '{name}' overlaps another. Keep them apart.")
        codes = np.where(mask, np.int8(CODES[name]), codes)
    if "train" not in masks:
        codes[codes == DROPPED] = TRAIN
    return codes


class Buffer:
    """Drops the values that lie within both `km` and `days` of a value of another role."""

    def __init__(self, locations: Locations, km: float, days: float) -> None:
        self._axis = locations.times if locations.has_time_axis else np.zeros(1, np.int64)
        self._seconds = days * DAY
        is_timed = math.isfinite(days) and not locations.has_time_axis
        times = locations.times if is_timed else np.zeros(locations.places, np.int64)
        self._near: Callable[[Mask], Mask] = functools.partial(self._near_in_time, times)
        if math.isfinite(km):
            from spectrove.splits.neighbours import Neighbourhood  # It imports Numba.

            self._near = Neighbourhood(*locations.positions, times, km, days * DAY).near

    def around(self, partition: Partition, kept: int, *dropped: int) -> Partition:
        """`partition` without the values of the roles `dropped` that are near the role `kept`."""
        is_kept = partition.maps == kept
        if not is_kept.any():
            return partition
        # A step's buffer is the union of those of the maps that hold within `days` of it.
        holding, map_of_time = np.flatnonzero(is_kept.any(axis=1)), partition.map_of_time
        halos = np.array([self._near(is_kept[number]) for number in holding])
        in_reach = [self._near_in_time(self._axis, map_of_time == number) for number in holding]
        steps = np.column_stack([map_of_time, *in_reach])
        cases, case_of_time = np.unique(steps, axis=0, return_inverse=True)
        maps = partition.maps[cases[:, 0]]
        for roles, case in zip(maps, cases, strict=True):
            may_go = np.logical_or.reduce([roles == code for code in dropped])
            near = halos[case[1:] > 0].any(axis=0)
            np.maximum(roles, (may_go & near) * np.int8(DROPPED), out=roles)
        return Partition(maps, case_of_time.ravel())

    def _near_in_time(self, times: Seconds, marked: Mask) -> Mask:
        return time_gaps(times, times[marked]) <= self._seconds


def time_gaps(times: Seconds, others: Seconds) -> Seconds:
    """The seconds from each of `times` to the nearest of `others`."""
    others = np.sort(others)
    after = np.searchsorted(others, times).clip(max=len(others) - 1)
    gaps: Seconds = np.minimum(abs(others[after] - times), abs(others[(after - 1).clip(0)] - times))
    return gaps
