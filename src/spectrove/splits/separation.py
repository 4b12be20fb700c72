"""How close training data comes to test data."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spectrove.geo.calendars import DAY
from spectrove.geo.sphere import arc_km, cartesian
from spectrove.splits.layout import Data, Layout
from spectrove.splits.partition import time_gaps


@dataclass(frozen=True)
class Separation:
    km: float
    """From test to the nearest training value, at any time."""
    days: float
    """From test to the nearest training value, at any place. 0 where either has no time."""
    leaking: float
    """The share of test values with a training value within both correlation scales."""


def measure_separation(
    train: Data,
    test: Data,
    correlation_km: float | None = math.inf,
    correlation_days: float | None = math.inf,
) -> Separation:
    """Compare two grids or sets of points. Places where all variables are missing don't count.

    A scale of `None` sets no limit along its axis, and data with no time holds at all times.
    Both are read into memory.
    """
    from scipy.spatial import KDTree

    from spectrove.splits.neighbours import Neighbourhood

    known, tested = _held(train), _held(test)
    if known.empty or tested.empty:
        return Separation(math.inf, math.inf, 0.0)
    if "time" not in known or "time" not in tested:
        known, tested = known.assign(time=0), tested.assign(time=0)
    km, days = (
        math.inf if scale is None else scale for scale in (correlation_km, correlation_days)
    )
    places = [
        cartesian(*each[["lat", "lon"]].drop_duplicates().T.values) for each in (known, tested)
    ]
    chords, _ = KDTree(places[0]).query(places[1])
    gaps = time_gaps(tested["time"].unique(), known["time"].unique())
    lat, lon, times = (np.concatenate([known[name], tested[name]]) for name in known)
    neighbourhood = Neighbourhood(lat, lon, times, km, days * DAY)
    near = neighbourhood.near(np.arange(len(times)) < len(known))[len(known) :]
    return Separation(float(arc_km(np.min(chords))), float(gaps.min() / DAY), float(near.mean()))


def _held(data: Data) -> pd.DataFrame:
    """Where and when each value is."""
    layout = Layout(data)
    steps = len(layout.times) if layout.has_time_axis else 1
    held: NDArray[np.bool_] = np.full((steps, layout.places), not layout.measured)
    for name in layout.measured:
        held |= np.isfinite(layout.table(name))
    step, place = np.nonzero(held)
    lat, lon = layout.positions
    rows = pd.DataFrame({"lat": lat[place], "lon": lon[place]})
    if layout.has("time"):
        rows["time"] = layout.times[step if layout.has_time_axis else place]
    return rows
