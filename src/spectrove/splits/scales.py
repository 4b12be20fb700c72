"""The distance and the time over which a variable's anomalies decorrelate."""

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spectrove.errors import InputError, suggest
from spectrove.formats import calendars
from spectrove.splits.layout import Data, Layout
from spectrove.splits.sphere import Floats, arc_km, cartesian

_PLACES = 600
_VALUES = 20_000_000
_LOOSE_POINTS = 30_000
_PARTNERS = 40
_BINS = 40
_FEWEST_STEPS = 8
_FEWEST_PAIRS = 30


class Scales(NamedTuple):
    """Where correlation falls to 1/e. `None` where the data has no such axis."""

    correlation_km: float | None
    correlation_days: float | None


def estimate_scales(data: Data, variable: Hashable | None = None) -> Scales:
    """Estimate the correlation scales of `variable`, by default the first.

    Each place's mean is removed, by calendar month in a record of three years or more, and by hour
    where a day has several. Data with no series at any place has only its overall mean removed. If
    correlation stays above 1/e, the scale is the largest separation looked at.
    """
    layout = Layout(data)
    variable = variable or next(iter(layout.measured), "")
    if variable not in layout.measured:
        raise InputError(
            f"The data has no variable {variable!r} with a number for each place and time. "
            + suggest(str(variable), map(str, layout.measured))
        )
    if layout.has_time_axis:
        values, positions = _sample_of_grid(layout, variable)
        times = layout.times[: len(values)]
    elif (series := _series_of_points(layout, variable)) is not None:
        values, positions, times = series
    else:
        return _of_loose_points(layout, variable)
    is_series = len(times) >= _FEWEST_STEPS
    anomalies = (
        _anomalies(values, times, layout.calendar) if is_series else values - np.nanmean(values)
    )
    return Scales(
        _in_space(anomalies, positions), _in_time(anomalies, times) if is_series else None
    )


def _sample_of_grid(layout: Layout, variable: Hashable) -> tuple[Floats, Floats]:
    """(times, places) and the positions of a few places, read a few steps at a time."""
    _, *place_dims = layout.sizes
    array = layout.dataset[variable].transpose(*layout.sizes)
    steps, stride = min(len(array), _VALUES // _PLACES), max(_VALUES // layout.places, 1)
    places, blocks = None, []
    for start in range(0, steps, stride):
        block = array[start : min(start + stride, steps)].to_numpy().reshape(-1, layout.places)
        places = _drawn(np.isfinite(block).any(axis=0), _PLACES) if places is None else places
        blocks.append(block[:, places].astype(np.float64))
    positions = cartesian(*layout.positions)[places] if place_dims else np.zeros((1, 3))
    return np.vstack(blocks), positions


def _series_of_points(
    layout: Layout, variable: Hashable
) -> tuple[Floats, Floats, calendars.Seconds] | None:
    """Like a grid's sample, if the points are series at platforms or at fixed positions."""
    if not layout.has("time"):
        return None
    lat, lon = layout.positions
    site = layout.platforms[0] if layout.has("platform_id") else pd.factorize(lat + 1j * lon)[0]
    is_long = np.bincount(site) >= _FEWEST_STEPS
    if is_long[site].mean() < 0.5:
        return None
    kept = np.isin(site, _drawn(is_long, _PLACES))
    # Platforms that report at their own minutes are brought to their usual interval.
    times = layout.times[kept]
    gaps = pd.Series(times).sort_values().groupby(pd.Series(site[kept])).diff()
    if not (gaps > 0).any():
        return None
    interval = int(gaps[gaps > 0].quantile(0.1))
    if len(np.unique(times)) > 2 * np.ptp(times) / interval:
        times = times - times % interval
    values = (
        pd.Series(layout.table(variable)[0, kept]).groupby([times, site[kept]]).mean().unstack()
    )
    positions = pd.DataFrame(cartesian(lat[kept], lon[kept])).groupby(site[kept]).mean()
    return values.to_numpy(), positions.to_numpy(), values.index.to_numpy()


def _of_loose_points(layout: Layout, variable: Hashable) -> Scales:
    """The distance from pairs that are close in time, and the time from pairs that are close."""
    from scipy.spatial import KDTree

    values = layout.table(variable)[0]
    drawn = _drawn(np.isfinite(values), _LOOSE_POINTS)
    anomalies, positions = values[drawn] - values[drawn].mean(), cartesian(*layout.positions)[drawn]
    days = layout.times[drawn] / calendars.DAY if layout.has("time") else np.zeros(len(drawn))
    partners = np.arange(1, min(_PARTNERS, len(drawn)))

    def scale(one: NDArray[np.intp], other: NDArray[np.intp], separations: Floats) -> float | None:
        ours, theirs = anomalies[one], anomalies[other]
        return _e_folding(
            separations.ravel(), (ours * theirs).ravel(), (ours**2 + theirs**2).ravel() / 2
        )

    by_time = np.lexsort([np.random.RandomState(0).permutation(len(days)), days])
    one, later = (
        by_time[:, None],
        by_time.take(np.arange(len(days))[:, None] + partners, mode="wrap"),
    )
    km = scale(one, later, arc_km(np.linalg.norm(positions[one] - positions[later], axis=2)))
    if not np.ptp(days):
        return Scales(km, None)
    _, nearest = KDTree(positions).query(positions[by_time], partners + 1)
    return Scales(km, scale(one, nearest, abs(days[one] - days[nearest])))


def _drawn(eligible: NDArray[np.bool_], count: int) -> NDArray[np.intp]:
    if not eligible.any():
        raise InputError("The variable has no values to estimate scales from. Check the selection.")
    return np.sort(np.random.RandomState(0).permutation(np.flatnonzero(eligible))[:count])


def _anomalies(values: Floats, times: calendars.Seconds, calendar: str) -> Floats:
    days = np.ptp(times) / calendars.DAY
    month = calendars.months(times, calendar) % 12 * (days > 3 * 350)
    hour = (
        times % calendars.DAY // calendars.HOUR * (days > _FEWEST_STEPS and len(times) > 2 * days)
    )
    means = pd.DataFrame(values).groupby(month * 24 + hour).transform("mean")
    return np.asarray(values - means.to_numpy())


def _in_space(anomalies: Floats, positions: Floats) -> float | None:
    held, filled = np.isfinite(anomalies).astype(np.float64), np.nan_to_num(anomalies)
    one, other = np.triu_indices(len(positions), 1)
    products, squares = filled.T @ filled, (filled**2).T @ held
    km = arc_km(np.linalg.norm(positions[one] - positions[other], axis=1))
    return _e_folding(km, products[one, other], (squares + squares.T)[one, other] / 2)


def _in_time(anomalies: Floats, times: calendars.Seconds) -> float | None:
    order = np.argsort(times)
    anomalies, times = anomalies[order], times[order]
    held, filled = np.isfinite(anomalies), np.nan_to_num(anomalies)
    days, correlations = [0.0], [1.0]
    for lag in np.unique(np.geomspace(1, len(times) // 2, 2 * _BINS).astype(int)):
        early, late = filled[:-lag] * held[lag:], filled[lag:] * held[:-lag]
        if spread := math.sqrt(np.vdot(early, early) * np.vdot(late, late)):
            days.append(float(np.median(times[lag:] - times[:-lag])) / calendars.DAY)
            correlations.append(float(np.vdot(early, late)) / spread)
        if correlations[-1] < 1 / math.e:
            break
    return _crossing(np.array(days), np.array(correlations))


def _e_folding(separations: Floats, products: Floats, squares: Floats) -> float | None:
    """The scale of pairs that are pooled in bins, narrow ones first."""
    if not separations.any():
        return None
    first = np.clip(_FEWEST_PAIRS / len(separations), 0.001, 1)
    edges = np.quantile(separations, np.geomspace(first, 1, _BINS))
    bins = np.searchsorted(edges, separations)
    count, separation, product, square = (
        np.bincount(bins, each) for each in (None, separations, products, squares)
    )
    used = square > 0
    return _crossing(
        np.append(0, separation[used] / count[used]), np.append(1, product[used] / square[used])
    )


def _crossing(separations: Floats, correlations: Floats) -> float:
    below = np.flatnonzero(correlations < 1 / math.e)
    if not len(below):
        return float(separations[-1])
    around = [below[0], below[0] - 1]
    return float(np.interp(1 / math.e, correlations[around], separations[around]))
