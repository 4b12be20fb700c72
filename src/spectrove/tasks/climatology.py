"""The mean of a series of grids for each time of year and of day."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from spectrove.errors import InputError
from spectrove.geo.calendars import DAY, HOUR, Seconds, month_starts, months
from spectrove.tasks.fields import Grid, Values, direction_of, ratio, unit_vectors

Frequency = Literal["daily", "weekly", "monthly", "annual"]
LeapDay = Literal["merge", "own", "drop"]

_KEPT_BYTES = 256 << 20
_FEWEST_KEPT = 4
_HOURS = 24
_DAYS_BEFORE = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30])
_LEAP_DAY = -1


def season_of(
    times: Seconds, calendar: str, frequency: Frequency, leap_day: LeapDay = "merge"
) -> NDArray[np.int64]:
    """A number that the same day, week or month has in every year. Week 52 has eight days."""
    count = months(times, calendar)
    if frequency in ("monthly", "annual"):
        return count % 12 if frequency == "monthly" else np.zeros_like(count)
    month, day = count % 12, (times - month_starts(count, calendar)) // DAY
    is_leap_day = (month == 1) & (day == 28) & (calendar != "360_day")
    of_year = (30 * month if calendar == "360_day" else _DAYS_BEFORE[month]) + day - is_leap_day
    season = of_year if frequency == "daily" else np.minimum(of_year // 7, 51)
    return np.where(is_leap_day & (leap_day == "own") & (frequency == "daily"), _LEAP_DAY, season)


def hour_of(times: Seconds) -> NDArray[np.int64]:
    """The hour of the day, from 0 to 23."""
    return times % DAY // HOUR


class SeasonalMeans:
    """Each cell's mean by season, and with `by_hour` by hour of the day, from `series` alone.

    Where a cell has no value at an hour of a season, it takes the season's mean plus its usual
    departure at that hour. Where it has none in a season, its mean over all seasons stands in, and
    where it has none at all, the mean over all cells. So every value is finite.

    The mean of directions is that of their unit vectors.
    """

    def __init__(
        self,
        series: Grid,
        calendar: str,
        frequency: Frequency = "monthly",
        leap_day: LeapDay = "merge",
        *,
        by_hour: bool = False,
    ) -> None:
        if leap_day == "drop":
            series = series[season_of(series.times, calendar, "daily", "own") != _LEAP_DAY]
        self.series = series
        self._season_settings = calendar, frequency, leap_day
        self._seasons = season_of(series.times, *self._season_settings)
        hours = np.unique(hour_of(series.times))
        self._hours = hours if by_hour and len(hours) > 1 else None
        self._means = ArrayCache()
        self._components = [
            SeasonalMeans(_component(series, axis), *self._season_settings, by_hour=by_hour)
            for axis in (range(2) if series.turn else ())
        ]

    def slots(self, times: Seconds) -> NDArray[np.int64]:
        """A number that times share if they have the same mean."""
        return season_of(times, *self._season_settings) * _HOURS + self._hour_rows(times)

    def times_like(self, slot: int) -> Seconds:
        """The times of the series in a slot; if there are under two, at its hour in any season."""
        season, hour_row = divmod(slot, _HOURS)
        at_hour = self._hour_rows(self.series.times) == hour_row
        for chosen in (at_hour & self._in(season), at_hour):
            if chosen.sum() > 1:
                return self.series.times.compress(chosen)
        return self.series.times

    def at(self, times: Seconds) -> Values:
        """The mean state for each time."""
        if self._components:
            cosines, sines = (means.at(times) for means in self._components)
            return np.nan_to_num(direction_of(cosines, sines, self.series.turn))
        slots, inverse = np.unique(self.slots(np.ravel(times)), return_inverse=True)
        means = [
            self._means.get(slot // _HOURS, self._fit)[slot % _HOURS] for slot in slots.tolist()
        ]
        return np.array(means)[inverse].reshape(*np.shape(times), *self.series.shape)

    def filled(self, times: Seconds, states: Values) -> Values:
        """`states` with the means in place of NaN."""
        return np.where(np.isnan(states), self.at(times), states)

    def _hour_rows(self, times: Seconds) -> NDArray[np.intp]:
        """Which of the series' hours is nearest to that of each time."""
        if self._hours is None:
            return np.zeros(np.shape(times), np.intp)
        apart = abs((np.arange(_HOURS)[:, None] - self._hours + 12) % _HOURS - 12)
        return np.asarray(apart.argmin(axis=1)[hour_of(times)])

    def _in(self, season: int) -> NDArray[np.bool_]:
        if season == _LEAP_DAY and season not in self._seasons:
            season = _DAYS_BEFORE[2] - 1
        return np.asarray(self._seasons == season)

    def _fit(self, season: int) -> Values:
        """The means of one season, over (hour, lat, lon)."""
        by_hour, mean = self._mean_states(self.series[self._in(season)])
        if not np.isnan(by_hour).any():
            return by_hour
        usual_by_hour, usual = self._overall
        daily_cycle = np.nan_to_num(usual_by_hour - usual)
        stand_in = np.where(np.isnan(mean), usual, mean) + daily_cycle
        states = np.where(np.isnan(by_hour), stand_in, by_hour)
        return np.array([np.nan_to_num(state, nan=float(np.nanmean(state))) for state in states])

    @cached_property
    def _overall(self) -> tuple[Values, Values]:
        by_hour, mean = self._mean_states(self.series)
        if np.isnan(mean).all():
            raise InputError("The training data holds no values. Check its period and region.")
        return by_hour, mean

    def _mean_states(self, series: Grid) -> tuple[Values, Values]:
        """Each cell's mean at each hour and at all hours, and NaN where it has no value."""
        shape = (1 if self._hours is None else len(self._hours), *series.shape)
        total, count = np.zeros(shape), np.zeros(shape)
        for times, states in series.blocks():
            rows = self._hour_rows(times)
            for row in np.unique(rows):
                chosen = states if self._hours is None else states[rows == row]
                held = np.isfinite(chosen)
                total[row] += chosen.sum(axis=0, dtype=np.float64, where=held)
                count[row] += held.sum(axis=0)
        return ratio(total, count), ratio(total.sum(axis=0), count.sum(axis=0))


class ArrayCache:
    """The latest arrays by number, up to a limit of size. Unlike `lru_cache`, it pickles."""

    def __init__(self) -> None:
        self._kept: dict[int, Values] = {}

    def get(self, number: int, compute: Callable[[int], Values]) -> Values:
        if (array := self._kept.get(number)) is None:
            array = self._kept[number] = compute(number)
            for oldest in list(self._kept)[: -max(_KEPT_BYTES // (array.nbytes + 1), _FEWEST_KEPT)]:
                self._kept.pop(oldest, None)
        return array


def _component(series: Grid, axis: int) -> Grid:
    vectors = series.map(lambda _, states: unit_vectors(states, series.turn)[axis])
    return replace(vectors, turn=0)
