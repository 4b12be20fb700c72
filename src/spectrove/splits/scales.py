"""The distance and the time over which a variable's anomalies decorrelate."""

import math
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from spectrove.array_types import Floats, Integers, Mask
from spectrove.errors import InputError, suggest
from spectrove.geo.calendars import DAY, HOUR, Seconds, months
from spectrove.geo.sphere import arc_km, cartesian
from spectrove.splits.locations import GeoData, Locations

_PLACES = 600
_VALUES = 20_000_000
_LOOSE_POINTS = 30_000
_PARTNERS = 40
_BINS = 40
_FEWEST_STEPS = 8
_FEWEST_PAIRS = 30
_YEAR_DAYS = 365.25
_STEPS_FOR_HARMONICS = 20
_SEASONAL_SHARE = 0.15
# How far platforms may stray, as a share of the spread of all positions, and still be stations.
_MOORED = 0.1


class Scales(NamedTuple):
    """Where correlation falls to 1/e. `None` where the data has no such axis."""

    correlation_km: float | None
    correlation_days: float | None


def estimate_scales(data: GeoData, variable: Hashable | None = None) -> Scales:
    """Estimate the correlation scales of `variable`, by default the first that varies.

    Each place's mean is removed, with its daily cycle and, in a record of about a year or more, its
    seasonal cycle. Data with no series at any place has only its overall mean removed. If
    correlation stays above 1/e, the scale is the largest separation looked at.

    >>> wave = pd.DataFrame({"lat": 0, "lon": np.arange(90), "t": np.sin(np.arange(90) / 5)})
    >>> km, days = estimate_scales(wave)
    >>> round(km, -2), days
    (700.0, None)
    """
    locations = Locations(data)
    varying = (
        name
        for name in locations.measured
        if locations.has_time_axis or pd.Series(locations.table(name)[0]).nunique() > 1
    )
    variable = variable or next(varying, None) or next(iter(locations.measured), "")
    if variable not in locations.measured:
        raise InputError(
            f"The data has no variable {variable!r} with a number for each place and time. "
            + suggest(str(variable), map(str, locations.measured))
        )
    if locations.has_time_axis:
        array = locations.dataset[variable].transpose(*locations.sizes)
        stride = max(_VALUES // locations.places, 1)
        values, places = sample_of_places(
            array[start : start + stride].to_numpy() for start in range(0, len(array), stride)
        )
        positions = cartesian(*locations.positions)[places] if array.ndim > 1 else np.zeros((1, 3))
        times = locations.times[: len(values)]
        return scales_of_series(values, positions, times, locations.calendar)
    held = np.isfinite(values := locations.table(variable))
    points = locations.points(held).assign(value=values[held])
    if locations.has("platform_id"):
        points["platform"] = locations.by_place("platform_id")[points.index]
    points = points.sort_values(["time", "lat", "lon", "value"])  # The rows' order has no effect.
    if locations.has("time") and (series := _series_of_points(points)) is not None:
        return scales_of_series(*series, locations.calendar)
    return _of_loose_points(points)


def scales_of_series(values: Floats, positions: Floats, times: Seconds, calendar: str) -> Scales:
    """The scales of `values` over (times, places), at Cartesian `positions`."""
    order = np.argsort(times)
    order = order.compress(np.isfinite(values[order]).any(axis=1))
    values, times = values[order], times[order]
    if len(times) < _FEWEST_STEPS:
        return Scales(_in_space(values - np.nanmean(values), positions), None)
    anomalies = _anomalies(values, times, calendar)
    return Scales(_in_space(anomalies, positions), _in_time(anomalies, times))


def sample_of_places(blocks: Iterable[NDArray[Any]]) -> tuple[Floats, Integers]:
    """From runs of states: the first values at a few places, as (times, places), and those places.

    The places are drawn from those that have a value in the first run.
    """
    places, rows = None, list[Floats]()
    for block in blocks:
        flat = block.reshape(len(block), -1)
        if places is None:
            places = _drawn(np.asarray(np.isfinite(flat).any(axis=0)), _PLACES)
        rows.append(flat[:, places].astype(np.float64))
        if sum(map(len, rows)) * _PLACES >= _VALUES:
            break
    assert places is not None
    return np.vstack(rows)[: _VALUES // _PLACES], places


def _sites(points: pd.DataFrame) -> Integers | None:
    """The series that each point belongs to, if most belong to one.

    A series is one position, or else one platform, if platforms keep their places as moorings do.
    """
    choices = [pd.factorize(points["lat"] + 1j * points["lon"])[0]]
    if "platform" in points:
        platforms = pd.factorize(points["platform"], use_na_sentinel=False)[0]
        places = pd.DataFrame(cartesian(points["lat"], points["lon"]))
        strays = places - places.groupby(platforms).transform("mean")
        if strays.var().sum() < _MOORED**2 * places.var().sum():
            choices.append(platforms)
    shares = [np.sum(np.bincount(site)[site] >= _FEWEST_STEPS) for site in choices]
    return choices[np.argmax(shares)] if 2 * max(shares) > len(points) else None


def _series_of_points(points: pd.DataFrame) -> tuple[Floats, Floats, Seconds] | None:
    """Values over (times, places), positions and times, if the points are series at some places."""
    if (site := _sites(points)) is None:
        return None
    kept = np.isin(site, _drawn(np.bincount(site) >= _FEWEST_STEPS, _PLACES))
    points, site = points[kept], site[kept]
    gaps = points["time"].groupby(site).diff()
    if not (gaps > 0).any():
        return None
    # Places that report at their own minutes are brought to their usual interval.
    times, interval = points["time"].to_numpy(), int(gaps[gaps > 0].median())
    distinct = len(np.unique(times))
    are_shared = len(times) / distinct >= max(2, len(np.unique(site)) / 20)
    if not are_shared and distinct > 1.5 * np.ptp(times) / interval:
        times = (times + interval // 2) // interval * interval
    values = points["value"].groupby([times, site]).mean().unstack()
    positions = pd.DataFrame(cartesian(points["lat"], points["lon"])).groupby(site).mean()
    return values.to_numpy(), positions.to_numpy(), values.index.to_numpy()


def _of_loose_points(points: pd.DataFrame) -> Scales:
    """The distance from pairs that are close in time, and the time from pairs that are close."""
    drawn = points.iloc[_drawn(np.ones(len(points), bool), _LOOSE_POINTS)]
    anomalies = (drawn["value"] - drawn["value"].mean()).to_numpy()
    positions = cartesian(drawn["lat"].to_numpy(), drawn["lon"].to_numpy())
    days = drawn["time"].to_numpy() / DAY
    partners = np.arange(1, min(_PARTNERS, len(drawn)))

    def scale(other: Integers, separations: Floats) -> float | None:
        ours, theirs = anomalies[one], anomalies[other]
        return _e_folding(separations, ours * theirs, (ours**2 + theirs**2) / 2)

    by_time = np.lexsort([np.random.RandomState(0).permutation(len(days)), days])
    one = np.repeat(by_time, len(partners))
    later = by_time.take(np.add.outer(range(len(days)), partners).ravel(), mode="wrap")
    km = scale(later, arc_km(np.linalg.norm(positions[one] - positions[later], axis=1)))
    if not np.ptp(days):
        return Scales(km, None)
    nearest = np.ravel(scipy.spatial.KDTree(positions).query(positions[by_time], partners + 1)[1])
    return Scales(km, scale(nearest, abs(days[one] - days[nearest])))


def _drawn(eligible: Mask, count: int) -> Integers:
    if not eligible.any():
        raise InputError("The variable has no values to estimate scales from. Check the selection.")
    return np.sort(np.random.RandomState(0).permutation(np.flatnonzero(eligible))[:count])


def _anomalies(values: Floats, times: Seconds, calendar: str) -> Floats:
    days = np.ptp(times) / DAY
    by_month = days > 3 * 350 and np.median(np.diff(times)) > 27 * DAY
    month = months(times, calendar) % 12 * by_month
    by_hour = days > _FEWEST_STEPS and len(times) > 2 * days
    hour = times % DAY // HOUR * by_hour
    means = pd.DataFrame(values).groupby(month * 24 + hour).transform("mean")
    anomalies = np.asarray(values - means.to_numpy())
    if by_month or days < 0.8 * _YEAR_DAYS or len(times) < _STEPS_FOR_HARMONICS:
        return anomalies
    # Two harmonics take the seasonal cycle from a record that is too short for monthly means.
    year = {"360_day": 360, "noleap": 365, "all_leap": 366}.get(calendar, _YEAR_DAYS)
    phase = 2 * np.pi * np.outer(times / DAY / year, [1, 2])
    terms = np.column_stack([np.ones(len(times)), np.cos(phase), np.sin(phase)])
    residuals = anomalies.copy()
    for series in residuals.T:
        held = np.isfinite(series)
        series[held] -= terms[held] @ np.linalg.lstsq(terms[held], series[held], rcond=None)[0]
    # A fit to no cycle at all would take slow anomalies away, and shorten the scale.
    is_seasonal = np.nansum(residuals**2) < (1 - _SEASONAL_SHARE) * np.nansum(anomalies**2)
    return residuals if is_seasonal else anomalies


def _in_space(anomalies: Floats, positions: Floats) -> float | None:
    held, filled = np.isfinite(anomalies).astype(np.float64), np.nan_to_num(anomalies)
    one, other = np.triu_indices(len(positions), 1)
    products, squares = filled.T @ filled, (filled**2).T @ held
    km = arc_km(np.linalg.norm(positions[one] - positions[other], axis=1))
    return _e_folding(km, products[one, other], (squares + squares.T)[one, other] / 2)


def _in_time(anomalies: Floats, times: Seconds) -> float | None:
    held, filled = np.isfinite(anomalies), np.nan_to_num(anomalies)
    days, correlations = [0.0], [1.0]
    for lag in np.unique(np.geomspace(1, len(times) // 2, 2 * _BINS).astype(int)):
        early, late = filled[:-lag] * held[lag:], filled[lag:] * held[:-lag]
        if spread := math.sqrt(np.vdot(early, early) * np.vdot(late, late)):
            days.append(float(np.median(times[lag:] - times[:-lag])) / DAY)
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
        np.bincount(bins, terms) for terms in (None, separations, products, squares)
    )
    used = square > 0
    # Correlation is made to fall with distance, so that no wild pair ends a scale early.
    correlations, weights = product[used] / square[used], square[used]
    fit = scipy.optimize.isotonic_regression(correlations, weights=weights, increasing=False)
    return _crossing(np.append(0, separation[used] / count[used]), np.append(1, fit.x))


def _crossing(separations: Floats, correlations: Floats) -> float:
    below = np.flatnonzero(correlations < 1 / math.e)
    if not len(below):
        return float(separations[-1])
    around = [below[0], below[0] - 1]
    return float(np.interp(1 / math.e, correlations[around], separations[around]))
