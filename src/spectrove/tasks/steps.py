"""The time step of a benchmark, which may be calendar months."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spectrove.geo.calendars import (
    DAY,
    GREGORIAN,
    HOUR,
    MIXED,
    Seconds,
    in_calendar,
    month_starts,
    months,
)

_SHORTEST_MONTH = 27 * DAY
_UNITS = {"days": DAY, "hours": HOUR, "minutes": 60, "seconds": 1}


@dataclass(frozen=True)
class Step:
    """`count` months or seconds. Steps begin `origin` such units after the start of 1970."""

    calendar: str
    count: int
    in_months: bool = False
    origin: int = 0
    instants: bool = False
    """Values stand for a moment, and not for the whole step that follows it."""

    @classmethod
    def named(cls, name: str, calendar: str) -> "Step":
        count = {"hour": HOUR, "day": DAY, "month": 1, "year": 12}[name]
        return cls(calendar, count, in_months=name in ("month", "year"))

    @classmethod
    def unit(cls, units: str, calendar: str) -> "Step":
        """One of the units that `length` gives."""
        return cls(calendar, _UNITS.get(units, 1), in_months=units == "months")

    @classmethod
    def of(cls, times: Seconds, calendar: str) -> "Step | None":
        """The step of ascending `times`, some of which may be missing, if they have one."""
        if len(times) < 2:
            return None
        gaps, month = np.diff(times), months(times, calendar)
        # October 1582 was ten days short.
        by_date = np.diff(in_calendar(times, calendar, GREGORIAN)[0]) if calendar == MIXED else gaps
        if by_date.min() >= _SHORTEST_MONTH and (count := int(np.gcd.reduce(np.diff(month)))):
            return cls(calendar, count, True, 0 if count == 12 else int(month[0]))
        if (gaps % gaps.min()).any():
            return None
        instants = bool(gaps.min() % DAY)
        origin = times[0] if instants else times[0] // DAY * DAY
        return cls(calendar, int(gaps.min()), origin=int(origin), instants=instants)

    def number(self, times: ArrayLike) -> Seconds:
        """Which step each time belongs to."""
        units = months(times, self.calendar) if self.in_months else np.asarray(times)
        return (units - self.origin + self.instants * self.count // 2) // self.count

    def start(self, numbers: ArrayLike) -> Seconds:
        """The time of each numbered step."""
        units = self.origin + np.asarray(numbers, np.int64) * self.count
        return month_starts(units, self.calendar) if self.in_months else units

    def shift(self, times: ArrayLike, steps: ArrayLike = 0) -> Seconds:
        """The time of the step that is `steps` after each time's own."""
        return self.start(self.number(times) + np.asarray(steps))

    @property
    def length(self) -> tuple[int, str]:
        """In the largest unit that gives a whole number, as (6, "hours")."""
        if self.in_months:
            return self.count, "months"
        return next((self.count // n, unit) for unit, n in _UNITS.items() if not self.count % n)

    @property
    def seconds(self) -> int:
        """How long it lasts, roughly if in months."""
        return self.count * (30 * DAY if self.in_months else 1)
