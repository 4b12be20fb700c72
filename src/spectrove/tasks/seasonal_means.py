"""The mean of a series of grids for each time of year and of day."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from spectrove.array_types import Floats, Integers, Mask
from spectrove.errors import InputError
from spectrove.geo.calendars import DAY, HOUR, Seconds, month_starts, months
from spectrove.tasks.fields import Grid, direction_of, ratio, unit_vectors

Frequency = Literal["daily", "weekly", "monthly", "annual"]
LeapDay = Literal["merge", "own", "drop"]

_KEPT_BYTES = 256 << 20
_FEWEST_KEPT = 4
_HOURS = 24
_DAYS_BEFORE = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30])
_LEAP_DAY = -1


def hour_of(times: Seconds) -> NDArray[np.int64]:
    """The hour of the day, from 0 to 23."""
    return times % DAY // HOUR


@dataclass
class SeasonalMeans:
    """Each cell's mean by season, and with `by_hour` by hour of the day, from `series` alone.

    Where a cell has no value at an hour of a season, it takes the season's mean plus its usual
    departure at that hour. Where it has none in a season, its mean over all seasons stands in, and
    where it has none at all, the mean over all cells. So every value is finite.

    The mean of directions is that of their unit vectors.
    """

    series: Grid
    calendar: str
    frequency: Frequency = "monthly"
    leap_day: LeapDay = "merge"
    by_hour: bool = False

    def __post_init__(self) -> None:
        if self.leap_day == "drop":
            days = replace(self, frequency="daily", leap_day="own")._season_of(self.series.times)
            self.series = self.series[days != _LEAP_DAY]
        series, hours = self.series, np.unique(hour_of(self.series.times))
        self._seasons, self._means = self._season_of(series.times), ArrayCache()
        self._hours = hours if self.by_hour and len(hours) > 1 else None
        self._components = [self._component(axis) for axis in range(2) if series.turn]

    def _component(self, axis: int) -> "SeasonalMeans":
        """The means of the directions' cosines, or of their sines."""
        turn, plain = self.series.turn, replace(self.series, turn=0)
        return replace(self, series=plain.map(lambda _, states: unit_vectors(states, turn)[axis]))

    def _season_of(self, times: Seconds) -> NDArray[np.int64]:
        """A number that the same day, week or month has in every year. Week 52 has eight days."""
        count, is_360_day = months(times, self.calendar), self.calendar == "360_day"
        if self.frequency in ("monthly", "annual"):
            return count % 12 if self.frequency == "monthly" else np.zeros_like(count)
        month, day = count % 12, (times - month_starts(count, self.calendar)) // DAY
        is_leap_day = (month == 1) & (day == 28) & (not is_360_day)
        of_year = (30 * month if is_360_day else _DAYS_BEFORE[month]) + day - is_leap_day
        if self.frequency == "weekly":
            return np.asarray(np.minimum(of_year // 7, 51))
        return np.where(is_leap_day & (self.leap_day == "own"), _LEAP_DAY, of_year)

    def slots(self, times: Seconds) -> NDArray[np.int64]:
        """A number that times share if they have the same mean."""
        return self._season_of(times) * _HOURS + self._hour_rows(times)

    def times_like(self, slot: int) -> Seconds:
        """The times of the series in a slot; if there are under two, at its hour in any season."""
        season, hour_row = divmod(slot, _HOURS)
        at_hour = self._hour_rows(self.series.times) == hour_row
        for chosen in (at_hour & self._in(season), at_hour):
            if chosen.sum() > 1:
                return self.series.times.compress(chosen)
        return self.series.times

    def at(self, times: Seconds) -> Floats:
        """The mean state for each time."""
        if self._components:
            cosines, sines = (means.at(times) for means in self._components)
            return np.nan_to_num(direction_of(cosines, sines, self.series.turn))
        slots, inverse = np.unique(self.slots(np.ravel(times)), return_inverse=True)
        means = [
            self._means.get(slot // _HOURS, self._fit)[slot % _HOURS] for slot in slots.tolist()
        ]
        return np.array(means)[inverse].reshape(*np.shape(times), *self.series.shape)

    def filled(self, times: Seconds, states: Floats) -> Floats:
        """`states` with the means in place of NaN."""
        return np.where(np.isnan(states), self.at(times), states)

    def _hour_rows(self, times: Seconds) -> Integers:
        """Which of the series' hours is nearest to that of each time."""
        if self._hours is None:
            return np.zeros(np.shape(times), np.intp)
        apart = abs((np.arange(_HOURS)[:, None] - self._hours + 12) % _HOURS - 12)
        return np.asarray(apart.argmin(axis=1)[hour_of(times)])

    def _in(self, season: int) -> Mask:
        if season == _LEAP_DAY and season not in self._seasons:
            season = _DAYS_BEFORE[2] - 1
        return np.asarray(self._seasons == season)

    def _fit(self, season: int) -> Floats:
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
    def _overall(self) -> tuple[Floats, Floats]:
        by_hour, mean = self._mean_states(self.series)
        if np.isnan(mean).all():
            raise InputError("The training data holds no values. Check its period and region.")
        return by_hour, mean

    def _mean_states(self, series: Grid) -> tuple[Floats, Floats]:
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
        self._kept: dict[int, Floats] = {}

    def get(self, number: int, compute: Callable[[int], Floats]) -> Floats:
        if (array := self._kept.get(number)) is None:
            array = self._kept[number] = compute(number)
            for oldest in list(self._kept)[: -max(_KEPT_BYTES // (array.nbytes + 1), _FEWEST_KEPT)]:
                self._kept.pop(oldest, None)
        return array
