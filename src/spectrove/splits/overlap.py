"""Checks for leaks: how close training data comes to test data, and duplicate platforms."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spectrove.geo.calendars import DAY
from spectrove.geo.sphere import arc_km, cartesian
from spectrove.splits.locations import GeoData, Locations
from spectrove.splits.partition import time_gaps

_RUN = 5
_AGREEMENT = 0.9


@dataclass(frozen=True)
class Separation:
    """How far a test set lies from its training set."""

    km: float
    """From test to the nearest training value, at any time."""
    days: float
    """From test to the nearest training value, at any place. 0 where either has no time."""
    leaking: float
    """The share of test values with a training value within both correlation scales."""


def measure_separation(
    train: GeoData,
    test: GeoData,
    correlation_km: float | None = math.inf,
    correlation_days: float | None = math.inf,
) -> Separation:
    """Compare two grids or sets of points. Places where all variables are missing don't count.

    A scale of `None` sets no limit along its axis, and data with no time holds at all times.
    Both are read into memory.

    >>> train, test = pd.DataFrame({"lat": [0], "lon": 0}), pd.DataFrame({"lat": [1, 9], "lon": 0})
    >>> measure_separation(train, test, correlation_km=500).leaking
    0.5
    """
    from scipy.spatial import KDTree

    from spectrove.splits.neighbours import Neighbourhood

    known, tested = _positions_of_values(train), _positions_of_values(test)
    if known.empty or tested.empty:
        return Separation(math.inf, math.inf, 0.0)
    if "time" not in known or "time" not in tested:
        known, tested = known.assign(time=0), tested.assign(time=0)
    km, days = (
        math.inf if scale is None else scale for scale in (correlation_km, correlation_days)
    )
    places = [
        cartesian(*rows[["lat", "lon"]].drop_duplicates().T.values) for rows in (known, tested)
    ]
    chords, _ = KDTree(places[0]).query(places[1])
    gaps = time_gaps(tested["time"].unique(), known["time"].unique())
    lat, lon, times = (np.concatenate([known[name], tested[name]]) for name in known)
    neighbourhood = Neighbourhood(lat, lon, times, km, days * DAY)
    near = neighbourhood.near(np.arange(len(times)) < len(known))[len(known) :]
    return Separation(float(arc_km(np.min(chords))), float(gaps.min() / DAY), float(near.mean()))


def _positions_of_values(data: GeoData) -> pd.DataFrame:
    """Where and when each value is."""
    locations = Locations(data)
    held: NDArray[np.bool_] = np.full(locations.shape, not locations.measured)
    for name in locations.measured:
        held |= np.isfinite(locations.table(name))
    step, place = np.nonzero(held)
    rows = pd.DataFrame({"lat": locations.lat[place], "lon": locations.lon[place]})
    if locations.has("time"):
        rows["time"] = locations.times[step if locations.has_time_axis else place]
    return rows


def find_twins(data: GeoData, platform_field: str = "platform_id") -> list[tuple[str, ...]]:
    """The groups of platform ids that hold one record.

    Two ids are suspects if they share five varied readings in a row, or one reading at one
    position. They are twins if that variable agrees at nine in ten of the times that they share.
    """
    return twins_in(Locations(data, platform_field))


def twins_in(locations: Locations) -> list[tuple[str, ...]]:
    index, ids = locations.platforms
    family = np.arange(len(ids))
    for name in locations.measured:
        values = locations.table(name)
        columns = {"platform": index, "value": values, "time": np.zeros(1)}
        if locations.has("time"):
            columns["time"] = locations.by_time(locations.times)
        if locations.has("lat") and locations.has("lon"):
            columns |= {"lat": locations.lat, "lon": locations.lon % 360}
        readings = pd.DataFrame(
            {key: np.broadcast_to(part, values.shape).ravel() for key, part in columns.items()}
        )
        readings = readings.dropna().drop_duplicates(["platform", "time"])
        for first, second in _twin_pairs(readings.sort_values(["platform", "time"])):
            family[family == family[second]] = family[first]
    shared = np.flatnonzero(np.bincount(family) > 1)
    return sorted(tuple(ids[i] for i in np.flatnonzero(family == twin)) for twin in shared)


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
            np.lib.stride_tricks.sliding_window_view(column, _RUN)
            for column in (_hashes(readings[["time", "value"]]), value, platform)
        )
        is_varied = np.count_nonzero(np.diff(np.sort(values)), axis=1) >= 2
        kept = is_varied & (platforms[:, 0] == platforms[:, -1])
        suspects |= _sharing(hashes.sum(axis=1)[kept], platforms[kept, 0])
    for pair in sorted(suspects):
        first, second = (slice(*np.searchsorted(platform, [index, index + 1])) for index in pair)
        _, ours, theirs = np.intersect1d(time[first], time[second], True, return_indices=True)
        if np.mean(value[first][ours] == value[second][theirs]) >= _AGREEMENT:
            yield pair


def _hashes(rows: pd.DataFrame) -> NDArray[np.uint64]:
    return np.asarray(pd.util.hash_pandas_object(rows, index=False), np.uint64)


def _sharing(hashes: NDArray[np.uint64], platform: NDArray[np.intp]) -> set[tuple[int, int]]:
    """The pairs of platforms that have a hash in common."""
    repeated = pd.Series(platform, hashes)[pd.Index(hashes).duplicated(keep=False)]
    groups = set(repeated.groupby(level=0).agg(tuple))
    return {pair for group in groups for pair in itertools.combinations(group, 2)}
