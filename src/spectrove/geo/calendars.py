"""Times in any CF calendar, as whole seconds since 1970."""

import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spectrove.errors import InputError, require

Seconds = NDArray[np.int64]

UNITS = "seconds since 1970-01-01"
GREGORIAN = "proleptic_gregorian"
HOUR = 3600
DAY = 24 * HOUR
CLOCK_TOLERANCE = 3 * HOUR

MIXED = "standard"
"""Julian until 4 October 1582, and Gregorian from the next day, the 15th."""
_REFORM = -141427 * DAY
_ROUND_TIMES = (HOUR, 1800, 900, 600, 300, 60)
_DATE = re.compile(r"(\d{1,4})(?:-(\d\d?)(?:-(\d\d?)(?:[T ](\d\d?)(?::(\d\d)(?::(\d\d))?)?Z?)?)?)?")


def calendar_of(times: ArrayLike) -> str:
    """The calendar of NumPy or cftime dates. Since 1582, the standard one is the Gregorian."""
    dated = np.asarray(times)
    calendar: str = getattr(next(dated.flat, None), "calendar", GREGORIAN)
    return GREGORIAN if calendar == MIXED and seconds([dated.min()]) >= _REFORM else calendar


def seconds(times: ArrayLike) -> Seconds:
    """Dates as the nearest whole seconds since 1970, in their own calendar."""
    values = np.asarray(times)
    first = next(values.flat, None)
    if hasattr(first, "calendar"):
        return np.asarray(np.rint(require("cftime", "geo").date2num(values, UNITS)), np.int64)
    if values.dtype.kind != "M":
        import pandas as pd

        try:
            if values.dtype.kind not in "OU":
                raise ValueError
            parsed = pd.to_datetime(values.ravel(), format="ISO8601", utc=True)
        except (ValueError, TypeError):
            raise InputError(
                f"The times, such as {first}, are not dates. Give them CF units, such as "
                "'days since 2000-01-01', or write them as YYYY-MM-DD."
            ) from None
        values = parsed.tz_localize(None).to_numpy().reshape(values.shape)
    if np.isnat(values).any():
        raise InputError(f"{np.isnat(values).sum()} of the times are missing. Drop those rows.")
    return (values.astype("datetime64[ms]").astype(np.int64) + 500) // 1000


def rounded(times: NDArray[Any], tolerance: float) -> NDArray[Any]:
    """Seconds moved to whole hours, or else minutes, if all are within `tolerance` of such.

    >>> rounded(np.array([0, 1786, 3614]), 20).tolist()
    [0, 1800, 3600]
    """
    for unit in _ROUND_TIMES:
        nearest = (times + unit // 2) // unit * unit
        if 2 * tolerance < unit and (abs(nearest - times) <= tolerance).all():
            return np.asarray(nearest)
    return times


def clock_errors(times: Seconds) -> Seconds:
    """Each time's offset from the time of day that most share, where it is small; else 0.

    >>> clock_errors(np.array([-1800, DAY, 2 * DAY])).tolist()
    [-1800, 0, 0]
    """
    clocks, counts = np.unique(times % DAY, return_counts=True)
    errors = (times - clocks[counts.argmax()] + DAY // 2) % DAY - DAY // 2
    return np.where((abs(errors) <= CLOCK_TOLERANCE) & (2 * counts.max() > times.size), errors, 0)


def dates(times: ArrayLike, calendar: str) -> NDArray[Any]:
    """The inverse of `seconds`."""
    if calendar == GREGORIAN:
        return np.asarray(times).astype("datetime64[s]")
    return np.asarray(require("cftime", "geo").num2date(times, UNITS, calendar))


def spelled(time: int, calendar: str) -> str:
    """A time for a message or a contract.

    >>> spelled(59 * DAY, "360_day"), spelled(HOUR, GREGORIAN)
    ('1970-02-30', '1970-01-01T01:00:00')
    """
    return str(dates(time, calendar)).replace(" ", "T").removesuffix("T00:00:00")


def months(times: ArrayLike, calendar: str) -> NDArray[np.int64]:
    """The month of each time, counted from January 1970."""
    if calendar == GREGORIAN:
        return dates(times, calendar).astype("datetime64[M]").astype(np.int64)
    days, inverse = np.unique(np.asarray(times) // DAY, return_inverse=True)
    counts = [(day.year - 1970) * 12 + day.month - 1 for day in dates(days * DAY, calendar)]
    return np.array(counts, np.int64)[inverse]


def month_starts(counts: ArrayLike, calendar: str) -> Seconds:
    """When each month, counted from January 1970, begins."""
    if calendar == GREGORIAN:
        return seconds(np.asarray(counts).astype("datetime64[M]"))
    cftime = require("cftime", "geo")
    distinct, inverse = np.unique(counts, return_inverse=True)
    firsts = [cftime.datetime(1970 + n // 12, n % 12 + 1, 1, calendar=calendar) for n in distinct]
    return seconds(firsts)[inverse] if firsts else np.zeros(np.shape(counts), np.int64)


def in_calendar(times: Seconds, calendar: str, other: str) -> tuple[Seconds, NDArray[np.bool_]]:
    """The same dates in the `other` calendar, and whether each exists there."""
    if calendar == other:
        return times, np.ones(times.shape, bool)
    month = months(times, calendar)
    moved = month_starts(month, other) + times - month_starts(month, calendar)
    if {calendar, other} == {MIXED, GREGORIAN}:  # Also in the short October of 1582.
        moved = np.where(times >= _REFORM, times, moved)
    return moved, moved < month_starts(month + 1, other)


def period(date: object, calendar: str) -> tuple[int, int]:
    """The first and the last second of a year, month, day or time, as far as it is written.

    >>> [spelled(time, GREGORIAN) for time in period("2000-02", GREGORIAN)]
    ['2000-02-01', '2000-02-29T23:59:59']
    """
    match = _DATE.fullmatch(re.sub(r"\.0+$", "", str(date).strip()))
    fields = [int(field) for field in match.groups() if field] if match else [0, 0]
    year, month, day, hour, minute, second = fields + [0, 1, 1, 0, 0, 0][len(fields) :]
    count = (year - 1970) * 12 + month - 1
    first, next_month, next_year = month_starts([count, count + 1, count + 12], calendar).tolist()
    start = first + (day - 1) * DAY + hour * HOUR + minute * 60 + second
    if not (1 <= month <= 12 and first <= start < next_month and hour < 24 and minute < 60):
        raise InputError(
            f"{str(date)!r} is not a date of the {calendar} calendar. Write YYYY, YYYY-MM, "
            "YYYY-MM-DD or YYYY-MM-DDTHH:MM."
        )
    ends = [next_year, next_month, start + DAY, start + HOUR, start + 60, start + 1]
    return start, ends[len(fields) - 1] - 1
