"""How close training data comes to test data."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spectrove.formats.calendars import DAY
from spectrove.splits.layout import Data, Layout
from spectrove.splits.partition import time_gaps
from spectrove.splits.sphere import Floats, arc_km, cartesian


@dataclass(frozen=True)
class Separation:
    km: float
    """From test to the nearest training value, at any time."""
    days: float
    """From test to the nearest training value, at any place."""
    leaking: float
    """The share of test values with a training value within both correlation scales."""


def measure_separation(
    train: Data, test: Data, correlation_km: float = math.inf, correlation_days: float = math.inf
) -> Separation:
    """Compare two grids or sets of points. Places where all variables are missing don't count.

    Both are read into memory.
    """
    from scipy.spatial import KDTree

    from spectrove.splits.neighbours import has_neighbour

    (train_places, train_points), (test_places, test_points) = _held(train), _held(test)
    if not (len(train_points) and len(test_points)):
        return Separation(math.inf, math.inf, 0.0)
    chords, _ = KDTree(train_places).query(test_places)
    times = (pd.unique(each[:, 3].astype(np.int64)) for each in (test_points, train_points))
    near = has_neighbour(test_points, train_points, correlation_km, correlation_days * DAY)
    return Separation(
        float(arc_km(np.min(chords))), float(time_gaps(*times).min() / DAY), float(near.mean())
    )


def _held(data: Data) -> tuple[Floats, Floats]:
    """The distinct places that hold a value, and the (x, y, z, time) of each value."""
    layout = Layout(data)
    steps = len(layout.times) if layout.has_time_axis else 1
    held: NDArray[np.bool_] = np.full((steps, layout.places), not layout.measured)
    for name in layout.measured:
        held |= np.isfinite(layout.table(name))
    step, place = np.nonzero(held)
    positions = cartesian(*layout.positions)
    times = (
        layout.times[step if layout.has_time_axis else place] if layout.has("time") else 0 * step
    )
    distinct = pd.DataFrame(positions[held.any(axis=0)]).drop_duplicates().to_numpy()
    return distinct, np.column_stack([positions[place], times])
