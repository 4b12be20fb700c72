"""Checks for leaks: how close training data comes to test data, and duplicate platforms."""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from spectrove.array_types import Integers, Mask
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

    Args:
        train, test: xarray objects or DataFrames, which are read into memory.
        correlation_km, correlation_days: The scales within which a test value counts as leaking.

    >>> train, test = pd.DataFrame({"lat": [0], "lon": 0}), pd.DataFrame({"lat": [1, 9], "lon": 0})
    >>> measure_separation(train, test, correlation_km=500).leaking
    0.5
    """
    from spectrove.splits.neighbours import Neighbourhood  # It imports Numba.

    sides = Locations(train), Locations(test)
    known, tested = (side.points(_has_value(side)) for side in sides)
    if known.empty or tested.empty:
        return Separation(math.inf, math.inf, 0.0)
    if not all(side.has("time") for side in sides):
        known["time"] = tested["time"] = 0
    km = math.inf if correlation_km is None else correlation_km
    days = math.inf if correlation_days is None else correlation_days
    places = [
        cartesian(*rows[["lat", "lon"]].drop_duplicates().T.values) for rows in (known, tested)
    ]
    chords, _ = scipy.spatial.KDTree(places[0]).query(places[1])
    gaps = time_gaps(tested["time"].unique(), known["time"].unique())
    lat, lon, times = (np.concatenate([known[name], tested[name]]) for name in known)
    neighbourhood = Neighbourhood(lat, lon, times, km, days * DAY)
    near = neighbourhood.near(np.arange(len(times)) < len(known))[len(known) :]
    return Separation(float(arc_km(np.min(chords))), float(gaps.min() / DAY), float(near.mean()))


def _has_value(locations: Locations) -> Mask:
    held: Mask = np.full(locations.shape, not locations.measured)
    for name in locations.measured:
        held |= np.isfinite(locations.table(name))
    return held


def find_twins(data: GeoData, platform_field: str = "platform_id") -> list[tuple[str, ...]]:
    """The groups of platform ids that hold the same measurements, in an xarray object or table.

    Two ids are suspects if they share five varied readings in a row, or one reading at one
    position. They are twins if that variable agrees at nine in ten of the times that they share.

    >>> find_twins(pd.DataFrame({"station": ["a", "b", "c"], "lat": [0, 0, 5], "lon": 0, "t": 9.5}))
    [('a', 'b')]
    """
    locations = Locations(data, platform_field)
    index, ids = locations.platforms
    family = np.arange(len(ids))
    for name in locations.measured:
        held = ~np.isnan(values := locations.table(name))
        readings = locations.points(held, placed=locations.has("lat") and locations.has("lon"))
        readings = readings.assign(platform=index[readings.index], value=values[held])
        readings = readings.drop_duplicates(["platform", "time"])
        for first, second in _twin_pairs(readings.sort_values(["platform", "time"])):
            family[family == family[second]] = family[first]
    shared = np.flatnonzero(np.bincount(family) > 1)
    return sorted(tuple(ids[i] for i in np.flatnonzero(family == twin)) for twin in shared)


def _twin_pairs(readings: pd.DataFrame) -> Iterator[tuple[int, int]]:
    platform, time, value = (readings[name].to_numpy() for name in ("platform", "time", "value"))
    is_same_platform = np.diff(platform) == 0
    if is_same_platform.any() and not np.diff(value)[is_same_platform].any():
        return  # A property of the platform, such as its height, and no reading.
    suspects, hashed = set(), functools.partial(pd.util.hash_pandas_object, index=False)
    if "lat" in readings:
        suspects |= _sharing(hashed(readings.drop(columns="platform")).to_numpy(), platform)
    if len(readings) >= _RUN:
        columns = hashed(readings[["time", "value"]]).to_numpy(), value, platform
        hashes, values, platforms = (sliding_window_view(column, _RUN) for column in columns)
        is_varied = np.count_nonzero(np.diff(np.sort(values)), axis=1) >= 2
        kept = is_varied & (platforms[:, 0] == platforms[:, -1])
        suspects |= _sharing(hashes.sum(axis=1)[kept], platforms[kept, 0])
    for pair in sorted(suspects):
        first, second = (slice(*np.searchsorted(platform, [index, index + 1])) for index in pair)
        _, ours, theirs = np.intersect1d(time[first], time[second], True, return_indices=True)
        if np.mean(value[first][ours] == value[second][theirs]) >= _AGREEMENT:
            yield pair


def _sharing(hashes: NDArray[np.integer], platform: Integers) -> set[tuple[int, int]]:
    """The pairs of platforms that have a hash in common."""
    repeated = pd.Series(platform, hashes)[pd.Index(hashes).duplicated(keep=False)]
    groups = set(repeated.groupby(level=0).agg(tuple))
    return {pair for group in groups for pair in itertools.combinations(group, 2)}
