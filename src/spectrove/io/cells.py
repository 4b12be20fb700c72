"""Reading the numbers and dates that people write in a table. An ambiguous one is refused."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from spectrove.errors import InputError

CellName = Callable[[int], str]
"""Names the cell in a given row."""
DecimalMark = Literal[".", ",", ""]

PIECE_ROWS = 1 << 14

_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none"}
_TIDY = str.maketrans({"−": "-", "’": "'"})
_NO_MARKS = re.compile("[^.,]+")
_DAY_OR_MONTH_FIRST = r"\d{1,2}[/.-]\d{1,2}[/.-]\d{2}"


@dataclass(frozen=True, eq=False)
class Texts(Sequence[str]):
    """Millions of short texts, made `PIECE_ROWS` at a time. Iterate over them: indexing is slow."""

    rows: int
    piece: Callable[[int], list[str]]
    """The texts from a given row on, which is a multiple of `PIECE_ROWS`."""

    def __len__(self) -> int:
        return self.rows

    def __iter__(self) -> Iterator[str]:
        return itertools.chain.from_iterable(map(self.piece, range(0, self.rows, PIECE_ROWS)))

    def __getitem__(self, row: Any) -> Any:
        row = range(self.rows)[row]
        return self.piece(row - row % PIECE_ROWS)[row % PIECE_ROWS]


def _number_pattern(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}([{grouping}]\d{{3}})+|\d*"
    return re.compile(rf"[-+]?((?=[{mark}]?\d)({whole})([{mark}]\d*)?(e[-+]?\d+)?|inf(inity)?)")


_NUMBER = {".": _number_pattern(".", ", '"), ",": _number_pattern(",", ". '")}
_TO_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


def _tidy(cell: str) -> str:
    return (cell if cell.isascii() else normalize("NFKC", cell).translate(_TIDY)).strip().lower()


def is_missing(cell: str) -> bool:
    return _tidy(cell) in _MISSING


def _while_numbers(cells: Sequence[str], mark: str) -> Iterator[float]:
    """The numbers with this decimal mark, up to the first cell that is none."""
    for cell in map(_tidy, cells):
        if cell not in _MISSING and not _NUMBER[mark].fullmatch(cell):
            return
        yield np.nan if cell in _MISSING else float(cell.translate(_TO_PLAIN[mark]))


def numbers(cells: Sequence[str], place: CellName, usual_mark: DecimalMark) -> NDArray[np.float64]:
    """A column's numbers, with NaN for missing ones.

    `usual_mark` is the decimal mark of the table as a whole, if that is known. It settles a
    column whose cells all look like 1,234.
    """
    if usual_mark == ".":
        with suppress(ValueError):
            return np.fromiter(map(float, cells), np.float64, len(cells))
    readings = {mark: np.fromiter(_while_numbers(cells, mark), np.float64) for mark in _NUMBER}
    row = max(map(len, readings.values()))  # The first cell that fits neither mark.
    if row == len(cells):
        # Among cells such as 0,512, one such as 1.234 is a thousand only if another shows grouping.
        marks = [_NO_MARKS.sub("", cell) for cell in cells]
        if set(marks) - {""} == {".", ","}:
            row = max(marks.index("."), marks.index(","))
    if row < len(cells):
        problem = (
            "has another decimal mark than the cells above it. Use a point throughout, and no "
            "thousands separators."
            if any(pattern.fullmatch(_tidy(cells[row])) for pattern in _NUMBER.values())
            else "is not a number. Leave just the number in the cell, or delete the row if it "
            "holds units or a note."
        )
        raise InputError(f"{place(row)}: {cells[row][:60]!r} {problem}")
    values, *others = (reading for reading in readings.values() if len(reading) == len(cells))
    if not others or np.array_equal(values, others[0], equal_nan=True):
        return values
    row = int(np.argmax((values != others[0]) & ~np.isnan(values)))
    if usual_mark and usual_mark in cells[row]:
        return readings[usual_mark]
    raise InputError(
        f"{place(row)}: {cells[row]!r} could be {values[row]:g} or {others[0][row]:g}. Save the "
        "table with decimal points and no thousands separators."
    )


def times(cells: Sequence[str], place: CellName, date_format: str | None) -> NDArray[np.datetime64]:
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
            formats = [guess_datetime_format(either, dayfirst=order) for order in (True, False)]
        elif not re.match(r"\d{4}-|\d+(\.\d*)?$", first):
            formats = [guess_datetime_format(first)]
    readings, misfit = [], 0
    for pattern in filter(None, formats):
        try:
            parsed = pd.to_datetime(text, format=pattern, errors="coerce", utc=True)
        except (ValueError, re.error) as error:
            raise InputError(f"The date format {pattern!r} is wrong: {error}.") from error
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
