"""Numbers and dates as people write them in a table. What could mean two things is refused."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Literal
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from spectrove.errors import InputError

Place = Callable[[int], str]
"""Names the cell in a given row."""
DecimalMark = Literal[".", ",", ""]

_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none"}
_TIDY = str.maketrans({"−": "-", "’": "'"})
_NO_MARKS = re.compile("[^.,]+")
_DAY_OR_MONTH_FIRST = r"\d{1,2}[/.-]\d{1,2}[/.-]\d{2}"


def _number(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}([{grouping}]\d{{3}})+|\d*"
    return re.compile(rf"[-+]?((?=[{mark}]?\d)({whole})([{mark}]\d*)?(e[-+]?\d+)?|inf(inity)?)")


_NUMBER = {".": _number(".", ", '"), ",": _number(",", ". '")}
_TO_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


def numbers(cells: Sequence[str], place: Place, usual_mark: DecimalMark) -> NDArray[np.float64]:
    """A column's numbers, with NaN for missing ones.

    `usual_mark` is the decimal mark of the table as a whole, if that is known. It settles a
    column whose cells all look like 1,234.
    """
    if usual_mark == ".":
        with suppress(ValueError):
            return np.array(cells, dtype=np.float64)
    tidy = [normalize("NFKC", cell).translate(_TIDY).strip().lower() for cell in cells]
    rows = [row for row, cell in enumerate(tidy) if cell not in _MISSING]
    readings, misfits = {}, []
    for mark, pattern in _NUMBER.items():
        misfit = next((row for row in rows if not pattern.fullmatch(tidy[row])), None)
        if misfit is None:
            readings[mark] = np.full(len(cells), np.nan)
            readings[mark][rows] = [float(tidy[row].translate(_TO_PLAIN[mark])) for row in rows]
        else:
            misfits.append(misfit)

    def other_mark(row: int) -> InputError:
        return InputError(
            f"{place(row)}: {cells[row]!r} has another decimal mark than the cells above it. Use "
            "a point throughout, and no thousands separators."
        )

    if not readings:
        row = max(misfits)
        if any(pattern.fullmatch(tidy[row]) for pattern in _NUMBER.values()):
            raise other_mark(row)
        raise InputError(
            f"{place(row)}: {cells[row][:60]!r} is not a number. Leave just the number in the "
            "cell, or delete the row if it holds units or a note."
        )
    # Among cells such as 0,512, one such as 1.234 is a thousand only if another shows grouping.
    first_with = {_NO_MARKS.sub("", tidy[row]): row for row in reversed(rows)}
    if first_with.keys() - {""} == {".", ","}:
        raise other_mark(max(first_with["."], first_with[","]))
    values, *others = readings.values()
    doubtful = [row for row in rows if others and values[row] != others[0][row]]
    if not doubtful:
        return values
    if usual_mark and usual_mark in cells[doubtful[0]]:
        return readings[usual_mark]
    row = doubtful[0]
    raise InputError(
        f"{place(row)}: {cells[row]!r} could be {values[row]:g} or {others[0][row]:g}. Save the "
        "table with decimal points and no thousands separators."
    )


def times(cells: Sequence[str], place: Place, date_format: str | None) -> NDArray[np.datetime64]:
    """A column's times in UTC, with NaT for missing ones."""
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    text = pd.Series([None if cell.lower() in _MISSING else cell for cell in cells], dtype=object)
    given = text.dropna()
    formats: list[str | None] = [date_format or "ISO8601"]
    if len(given) and not date_format:
        first = given.iloc[0]
        if re.match(_DAY_OR_MONTH_FIRST, first):
            # Any day and month will do to find the format, provided that either order fits.
            either = re.sub(r"^\d+(\D)\d+", r"01\g<1>02", first)
            formats = [guess_datetime_format(either, dayfirst=each) for each in (True, False)]
        elif not re.match(r"\d{4}-|\d+(\.\d*)?$", first):
            formats = [guess_datetime_format(first)]
    readings, misfit = [], 0
    for each in filter(None, formats):
        try:
            parsed = pd.to_datetime(text, format=each, errors="coerce", utc=True)
        except (ValueError, re.error) as error:
            raise InputError(f"The date format {each!r} is wrong: {error}.") from error
        if (unread := np.flatnonzero(parsed.isna() & text.notna())).size:
            misfit = max(misfit, int(unread[0]))
        else:
            readings.append(parsed.dt.tz_localize(None).to_numpy())
    remedy = "Write dates as 2024-01-31, or give a date format such as %d/%m/%Y."
    if not readings:
        raise InputError(f"{place(misfit)}: {cells[misfit][:60]!r} is not a date. {remedy}")
    if not np.array_equal(readings[0], readings[-1], equal_nan=True):
        row = int(np.argmax((readings[0] != readings[-1]) & text.notna()))
        raise InputError(
            f"{place(row)}: {cells[row]!r} could have the day or the month first. {remedy}"
        )
    return readings[0]
