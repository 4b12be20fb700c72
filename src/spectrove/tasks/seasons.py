"""The mean of a series of grids for each time of year."""

from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from spectrove.errors import InputError
from spectrove.formats.calendars import DAY, Seconds, month_starts, months
from spectrove.tasks.fields import Grid, Points, Values

Frequency = Literal["daily", "weekly", "monthly", "annual"]
LeapDay = Literal["merge", "own", "drop"]

_KEPT_BYTES = 256 << 20
_DAYS_BEFORE = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30])
_LEAP_DAY = -1


def season_of(
    times: Seconds, calendar: str, frequency: Frequency, leap_day: LeapDay = "merge"
) -> NDArray[np.int64]:
    """A number that the same day, week or month has in every year. Week 52 has eight days."""
    count = months(times, calendar)
    if frequency in ("monthly", "annual"):
        return count % 12 * (frequency == "monthly")
    month, day = count % 12, (times - month_starts(count, calendar)) // DAY
    is_leap_day = (month == 1) & (day == 28) & (calendar != "360_day")
    of_year = (30 * month if calendar == "360_day" else _DAYS_BEFORE[month]) + day - is_leap_day
    season = of_year if frequency == "daily" else np.minimum(of_year // 7, 51)
    return np.where(is_leap_day & (leap_day == "own") & (frequency == "daily"), _LEAP_DAY, season)


class SeasonalMeans:
    """Each cell's mean by season, from `series` alone.

    Where a cell has no value in a season, it takes its mean over all seasons, and where it has
    none at all, the season's mean over all cells. So every value is finite.
    """

    def __init__(
        self,
        series: Grid,
        calendar: str,
        frequency: Frequency = "monthly",
        leap_day: LeapDay = "merge",
    ) -> None:
        if leap_day == "drop":
            kept = season_of(series.times, calendar, "daily", "own") != _LEAP_DAY
            series = series.during(series.times[kept])
        self.series = series
        self._rule = calendar, frequency, leap_day
        self._seasons = self.seasons(series.times)
        self._kept: dict[int, Values] = {}

    def seasons(self, times: Seconds) -> NDArray[np.int64]:
        return season_of(times, *self._rule)

    def times_in(self, season: int) -> Seconds:
        """The times of the series that fall in a season."""
        if season == _LEAP_DAY and season not in self._seasons:
            season = _DAYS_BEFORE[2] - 1
        return self.series.times.compress(self._seasons == season)

    def at(self, times: Seconds) -> Values:
        """The mean state for each time."""
        seasons, inverse = np.unique(self.seasons(np.ravel(times)), return_inverse=True)
        means = np.array([self._mean(season) for season in seasons.tolist()])
        return means[inverse].reshape(*np.shape(times), *self.series.shape)

    def filled(self, times: Seconds, states: Values) -> Values:
        """`states` with the means in place of NaN."""
        return np.where(np.isnan(states), self.at(times), states)

    def _mean(self, season: int) -> Values:
        if season in self._kept:
            return self._kept[season]
        mean = mean_state(self.series.during(self.times_in(season)))
        if (missing := np.isnan(mean)).any():
            filled = np.where(missing, self._overall, mean)
            mean = np.nan_to_num(filled, nan=float(np.nanmean(filled)))
        if len(self._kept) * mean.nbytes < _KEPT_BYTES:
            self._kept[season] = mean
        return mean

    @cached_property
    def _overall(self) -> Values:
        if np.isnan(mean := mean_state(self.series)).all():
            raise InputError("The training data holds no values. Check its period and region.")
        return mean


def mean_state(series: Grid) -> Values:
    """Each cell's mean, and NaN where it has no value."""
    total, count = np.zeros(series.shape), np.zeros(series.shape)
    for _, states in series.blocks():
        held = np.isfinite(states)
        total += states.sum(axis=0, dtype=np.float64, where=held)
        count += held.sum(axis=0)
    return total / np.where(count, count, np.nan)


def as_one_cell(points: Points) -> Grid:
    """The mean of all points at each time: what is known of a place that has no series."""
    times, starts, counts = np.unique(points.times, return_index=True, return_counts=True)
    means = np.add.reduceat(points.values, starts) / counts
    return Grid(times, np.zeros(1), np.zeros(1), lambda rows: means[rows, None, None])
