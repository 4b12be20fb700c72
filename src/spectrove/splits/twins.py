"""Platform ids that hold one and the same record."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spectrove.splits.layout import Data, Layout

_RUN = 5
_AGREEMENT = 0.9


def find_twins(data: Data, platform_field: str = "platform_id") -> list[tuple[str, ...]]:
    """The groups of platform ids that hold one record.

    Two ids are suspects if they share five varied readings in a row, or one reading at one
    position. They are twins if that variable agrees at nine in ten of the times that they share.
    """
    return twins_in(Layout(data, platform_field))


def twins_in(layout: Layout) -> list[tuple[str, ...]]:
    index, ids = layout.platforms
    family = np.arange(len(ids))
    for name in layout.measured:
        values = layout.table(name)
        columns = {"platform": index, "value": values, "time": np.zeros(1)}
        if layout.has("time"):
            columns["time"] = layout.times[:, None] if layout.has_time_axis else layout.times
        if layout.has("lat") and layout.has("lon"):
            columns |= {"lat": layout.positions[0], "lon": layout.positions[1] % 360}
        readings = pd.DataFrame(
            {key: np.broadcast_to(each, values.shape).ravel() for key, each in columns.items()}
        )
        readings = readings.dropna().drop_duplicates(["platform", "time"])
        for first, second in _twin_pairs(readings.sort_values(["platform", "time"])):
            family[family == family[second]] = family[first]
    shared = np.flatnonzero(np.bincount(family) > 1)
    return sorted(tuple(ids[i] for i in np.flatnonzero(family == each)) for each in shared)


def _twin_pairs(readings: pd.DataFrame) -> Iterator[tuple[int, int]]:
    platform, time, value = (readings[name].to_numpy() for name in ("platform", "time", "value"))
    is_same_platform = np.diff(platform) == 0
    if is_same_platform.any() and not np.diff(value)[is_same_platform].any():
        return  # A property of the platform, such as its height, and no reading.
    suspects = set()
    if "lat" in readings:
        suspects |= _sharing(_hashes(readings[["time", "value", "lat", "lon"]]), platform)
    if len(readings) >= _RUN:
        hashes, values, platforms = (
            np.lib.stride_tricks.sliding_window_view(each, _RUN)
            for each in (_hashes(readings[["time", "value"]]), value, platform)
        )
        is_varied = np.count_nonzero(np.diff(np.sort(values)), axis=1) >= 2
        kept = is_varied & (platforms[:, 0] == platforms[:, -1])
        suspects |= _sharing(hashes.sum(axis=1)[kept], platforms[kept, 0])
    for pair in sorted(suspects):
        one, other = (slice(*np.searchsorted(platform, [each, each + 1])) for each in pair)
        _, ours, theirs = np.intersect1d(time[one], time[other], True, return_indices=True)
        if np.mean(value[one][ours] == value[other][theirs]) >= _AGREEMENT:
            yield pair


def _hashes(rows: pd.DataFrame) -> NDArray[np.uint64]:
    return np.asarray(pd.util.hash_pandas_object(rows, index=False), np.uint64)


def _sharing(hashes: NDArray[np.uint64], platform: NDArray[np.intp]) -> set[tuple[int, int]]:
    """The pairs of platforms that have a hash in common."""
    repeated = pd.Series(platform, hashes)[pd.Index(hashes).duplicated(keep=False)]
    groups = set(repeated.groupby(level=0).agg(tuple))
    return {pair for group in groups for pair in itertools.combinations(group, 2)}
