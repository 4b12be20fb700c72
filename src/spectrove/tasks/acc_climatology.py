"""The climatology from which the anomaly correlation (ACC) takes its anomalies.

What a place's climatology misses, such as its daily cycle, counts as anomaly, and a prediction
that knows no more than that gets a high correlation. So each place has a mean for each month and
hour, which slopes towards those of the months beside it. The mean is that of the training values
where they cover about two years of the month, and else that of the scored values themselves.

It therefore depends on labels. It is stored with them, and no input or baseline may use it. Gated
labels never enter it, since a score on a part of them would then tell of the rest.
Contracts pin it, so it is made with + − × ÷ alone, which give the same bits on every CPU.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from spectrove.array_types import Floats, Integers, Mask
from spectrove.geo.calendars import DAY, Seconds, month_starts, months
from spectrove.splits.partition import TEST, TRAIN
from spectrove.tasks.fields import AnyField, Grid, Points, ratio
from spectrove.tasks.prepared_data import PreparedData
from spectrove.tasks.seasonal_means import ArrayCache, hour_of
from spectrove.tasks.time_steps import SHORTEST_MONTH, site_numbers

_Sums = Callable[[int], Floats]
"""For a month of the year: the count of values, their sum, and the sum of their `_phases`."""

_ENOUGH_DAYS = 56
_SHORTEST_SLOPE = 0.5


def acc_climatology(data: PreparedData, labels: AnyField, code: int, reference: Any) -> AnyField:
    """The climatology for the labels of the split `code`, or for those taken from a `reference`.

    Both are grids, or both points. A reference has its own climatology, with the target's where it
    has too few values.
    """
    if data.contract.cut_format == 1:
        return data.climate(labels)
    calendar, is_gated = data.calendar, data.plan.gated and code == TEST
    if reference is None and isinstance(labels, Grid):
        return _of_states(data.grid_of(TRAIN), data.grid_of(code), calendar, is_gated)
    if reference is None and isinstance(labels, Points):
        return _of_points(data.points_of(TRAIN), labels, calendar, is_gated)
    training = reference.during(data.times_of(TRAIN))
    # The target's is taken in every cell, since a reference may lie beside the test cells.
    tested = data.grid.during(data.times_of(TEST))
    targets = _of_states(data.grid_of(TRAIN), tested, calendar, is_gated)
    if isinstance(labels, Points):
        points = _of_points(training, labels, calendar, is_gated)
        lacking = labels[is_lacking := np.isnan(points.values)]
        points.values[is_lacking] = data.sampled(targets.at, lacking, lacking.times)
        return points
    own, fallback = _of_states(training, labels, calendar, is_gated), targets.regridded(labels)

    def climatology(times: Seconds, states: Floats) -> Floats:
        found = own.at(times)
        is_lacking = np.isnan(found) & np.isfinite(states)
        return np.where(is_lacking, fallback.at(times), found) if is_lacking.any() else found

    return labels.map(climatology)


class _MonthlyMeans:
    """The mean of each series in each month, and its slope within the month."""

    def __init__(self, training: _Sums, scored: _Sums, times: Seconds, is_gated: bool) -> None:
        self._training, self._scored = training, None if is_gated else scored
        gaps = np.diff(np.unique(times))
        spacing = max(float(np.median(gaps.astype(float))), DAY) if len(gaps) else DAY
        self._enough, self._is_sloped = _ENOUGH_DAYS * DAY / spacing, spacing < SHORTEST_MONTH
        self._means = ArrayCache()

    def at(self, month: int, index: Integers, phases: Floats) -> Floats:
        """The climatology at these `phases` of a month, along the first axis of its sums."""
        mean, centre = self._means.get(month, self._fit)[:, index]
        if not self._is_sloped:
            return np.asarray(mean)
        ends = []
        for side in (-1, 1):
            other, middle = self._means.get((month + side) % 12, self._fit)[:, index]
            ends.append(np.where(np.isnan(other), [mean, centre], [other, middle + side]))
        rise, run = ends[1] - ends[0]
        slope = rise / np.where(run > _SHORTEST_SLOPE, run, np.inf)
        return np.asarray(mean + slope * (phases - centre))

    def _fit(self, month: int) -> Floats:
        """The mean and its phase. One scored value alone would be its own mean, so gives NaN."""
        sums = self._training(month)
        if self._scored:
            scored = self._scored(month)
            sums = np.where((sums[0] < self._enough) & (scored[0] > 1), scored, sums)
        return ratio(sums[1:], sums[0])


def _of_states(training: Grid, scored: Grid, calendar: str, is_gated: bool) -> Grid:
    """The climatology at the times of `scored`, which is on the grid of `training`."""
    hours = np.unique(hour_of(scored.times))

    def sums(series: Grid, month: int) -> Floats:
        is_used = months(series.times, calendar) % 12 == month
        is_used &= np.isin(hour_of(series.times), hours)
        found = np.zeros((3, len(hours), *series.shape))
        for times, states in series[is_used].blocks():
            rows = np.searchsorted(hours, hour_of(times))
            for row, phase, state in zip(rows, _phases(times, calendar), states, strict=True):
                held = np.isfinite(state)
                found[:, row] += held, np.where(held, state, 0), held * phase
        return found

    means = _MonthlyMeans(partial(sums, training), partial(sums, scored), scored.times, is_gated)

    def read(rows: Integers) -> Floats:
        times = scored.times[rows]
        hour_rows, phases = np.searchsorted(hours, hour_of(times)), _phases(times, calendar)
        steps = zip((months(times, calendar) % 12).tolist(), hour_rows, phases, strict=True)
        return np.array([means.at(*step) for step in steps])

    return Grid(scored.times, scored.lat, scored.lon, read)


def _of_points(training: Points, scored: Points, calendar: str, is_gated: bool) -> Points:
    """The climatology of each scored point, and NaN for those that belong to no series."""
    both = Points.joined([training, scored])
    is_scored = np.arange(len(both)) >= len(training)
    series = pd.factorize(site_numbers(both) * 24 + hour_of(both.times))[0]
    is_used = np.bincount(series)[series] > 1
    series[is_used] = pd.factorize(series[is_used])[0]
    month_of, phases = months(both.times, calendar) % 12, _phases(both.times, calendar)
    size = int(series[is_used].max(initial=0)) + 1

    def sums(chosen: Mask, month: int) -> Floats:
        rows = np.flatnonzero(chosen & is_used & (month_of == month))
        terms = np.ones(len(rows)), both.values[rows], phases[rows]
        return np.array([np.bincount(series[rows], term, size) for term in terms])

    means = _MonthlyMeans(partial(sums, ~is_scored), partial(sums, is_scored), both.times, is_gated)
    values = np.full(len(both), np.nan)
    for month in range(12):
        rows = np.flatnonzero(is_scored & is_used & (month_of == month))
        values[rows] = means.at(month, series[rows], phases[rows])
    return replace(scored, values=values[is_scored])


def _phases(times: Seconds, calendar: str) -> Floats:
    """How much of its month has passed at each time, from 0 to 1."""
    count = months(times, calendar)
    start = month_starts(count, calendar)
    return np.asarray((times - start) / (month_starts(count + 1, calendar) - start))
