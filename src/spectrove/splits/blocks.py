"""Whole blocks of space and time, drawn at random."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spectrove.array_types import Integers
from spectrove.errors import InputError
from spectrove.geo.calendars import DAY
from spectrove.geo.sphere import block_numbers
from spectrove.splits.locations import Locations
from spectrove.splits.partition import TEST, TRAIN, VAL, Partition
from spectrove.splits.splitter import Splitter


class SpatioTemporalBlockSplit(Splitter, frozen=True):
    """Blocks of at least `spatial_block_km` a side and `temporal_block_days` long.

    A size of `None` leaves that axis whole. The fractions are shares of the values, met as nearly
    as whole blocks allow. Cross-validation has `round(1 / test_fraction)` folds.

    >>> stations = pd.DataFrame({"lat": 0, "lon": np.arange(100)})
    >>> masks = SpatioTemporalBlockSplit(1110, correlation_km=0).split(stations)
    >>> [int(masks[role].sum()) for role in ("train", "val", "test")]
    [70, 10, 20]
    """

    spatial_block_km: float | None = None
    temporal_block_days: float | None = None
    test_fraction: float = 0.2
    val_fraction: float = 0.1
    seed: int = 0

    def __post_init__(self) -> None:
        sizes = [self.spatial_block_km, self.temporal_block_days]
        if sizes == [None, None] or not all(size is None or size > 0 for size in sizes):
            raise InputError(
                f"The block sizes are {sizes[0]} km and {sizes[1]} days. Give a positive "
                "spatial_block_km, temporal_block_days, or both."
            )
        if not (self.test_fraction > 0 and 0 <= self.val_fraction < 1 - self.test_fraction):
            raise InputError(
                f"test_fraction is {self.test_fraction} and val_fraction {self.val_fraction}. "
                "Give a test fraction above 0, and a sum below 1."
            )

    def get_n_splits(self, X: object = None, y: object = None, groups: object = None) -> int:
        return max(round(1 / self.test_fraction), 2)

    def buffer_reach(self, locations: Locations) -> tuple[float, float]:
        km = self._checked_scale(locations, "spatial_block_km", self._distance)
        return km, self._checked_scale(locations, "temporal_block_days", "correlation_days")

    def _checked_scale(self, locations: Locations, size_name: str, scale_name: str) -> float:
        if (size := getattr(self, size_name)) is None:
            return math.inf
        scale = self.scale(scale_name, locations)
        if size < 2 * scale:
            raise InputError(
                f"{size_name} is {size:g}, less than twice {scale_name} ({scale:g}), so test "
                f"blocks would be correlated with their neighbours. Use {2 * scale:g} or more."
            )
        return scale

    def roles(self, locations: Locations) -> Partition:
        shares = {TEST: self.test_fraction, VAL: self.val_fraction}
        shares[TRAIN] = 1 - sum(shares.values())
        shares = {code: share for code, share in shares.items() if share}
        lots, map_of_time = self._lots(locations, list(shares.values()))
        return Partition(np.array(list(shares), np.int8)[lots], map_of_time)

    def fold_roles(self, locations: Locations) -> Iterator[Partition]:
        count = self.get_n_splits()
        lots, map_of_time = self._lots(locations, [1 / count] * count)
        for fold in range(count):
            yield Partition((lots == fold) * np.int8(TEST), map_of_time)

    def _lots(
        self, locations: Locations, shares: list[float]
    ) -> tuple[NDArray[np.int32], Integers]:
        """Deal the shuffled blocks into lots with these shares: the lot of each map and place."""
        self.buffer_reach(locations)  # Blocks that are too small are refused, even with no buffer.
        area, period = self._areas(locations), self._periods(locations)
        if locations.has_time_axis:
            map_of_time = period
            block = np.add.outer(np.arange(period.max() + 1) * (area.max() + 1), area)
            weights = np.outer(np.bincount(period), np.bincount(area)).ravel()
        else:
            map_of_time = np.zeros(1, np.intp)
            block = _ranks(period * (area.max() + 1) + area)[None]
            weights = np.bincount(block[0])
        if len(weights) < len(shares):
            raise InputError(
                f"The blocks are too large for the domain: it holds {len(weights)}, and the split "
                f"needs {len(shares)}. Use smaller blocks, or a wider domain."
            )
        # NumPy keeps the stream of RandomState the same in every release.
        order = np.random.RandomState(self.seed).permutation(len(weights))
        filled = np.cumsum(weights[order]) / weights.sum()
        lot_of_block, start = np.empty(len(order), np.int32), 0
        for lot, end in enumerate(np.cumsum(shares)):
            last = len(order) - len(shares) + lot
            stop = start + 1 + int(abs(filled[start : last + 1] - end).argmin())
            lot_of_block[order[start:stop]] = lot
            start = stop
        return lot_of_block[block], map_of_time

    def _areas(self, locations: Locations) -> Integers:
        if (km := self.spatial_block_km) is None:
            return np.zeros(locations.places, np.intp)
        area = _ranks(block_numbers(*locations.positions, km))
        if not area.any():
            raise InputError(
                f"spatial_block_km is {km:g}, too large for the domain, which fits in one block. "
                "Use smaller blocks, or None to split in time alone."
            )
        return area

    def _periods(self, locations: Locations) -> Integers:
        if (days := self.temporal_block_days) is None:
            return np.zeros(locations.shape[0], np.intp)
        elapsed = (locations.times - locations.times.min()) / DAY
        if elapsed.max() < days:
            raise InputError(
                f"temporal_block_days is {days:g}, too large for the domain, which spans "
                f"{elapsed.max():g} days. Use shorter blocks, or None to split in space alone."
            )
        return _ranks((elapsed / days).astype(np.intp))


def _ranks(keys: Integers) -> Integers:
    """Each key's position among the sorted distinct keys."""
    return pd.factorize(keys, sort=True)[0]
