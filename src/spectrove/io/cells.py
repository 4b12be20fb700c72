"""The cells of a table: columns of text, and the numbers and dates that people write in them.

Whatever could mean two things is refused.
"""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from spectrove.errors import InputError
from spectrove.io.spool import Spool

CellName = Callable[[int], str]
"""Names the cell in a given row."""
DecimalMark = Literal[".", ",", ""]

PIECE_ROWS = 1 << 14

_BETWEEN_CELLS = "\r"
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


class TextColumns:
    """A table's cells, which hold no carriage return, without a Python object for each."""

    def __init__(self, width: int) -> None:
        self._spool = Spool(np.uint8)
        self._pieces: list[list[slice]] = [[] for _ in range(width)]

    def extend(self, columns: Iterable[Iterable[str]]) -> None:
        """Add the cells of `PIECE_ROWS` rows, or of the last few."""
        for cells, pieces in zip(columns, self._pieces, strict=True):
            content = _BETWEEN_CELLS.join(cells).encode()
            pieces.append(slice(len(self._spool), len(self._spool) + len(content)))
            self._spool.append(np.frombuffer(content, np.uint8))

    def column(self, index: int, rows: int) -> Texts:
        def piece(row: int) -> list[str]:
            content = self._spool[self._pieces[index][row // PIECE_ROWS]]
            return content.tobytes().decode().split(_BETWEEN_CELLS)

        return Texts(rows, piece)


def _number_pattern(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}([{grouping}]\d{{3}})+|\d*"
    return re.compile(rf"[-+]?((?=[{mark}]?\d)({whole})([{mark}]\d*)?(e[-+]?\d+)?|inf(inity)?)")


_NUMBER = {".": _number_pattern(".", ", '"), ",": _number_pattern(",", ". '")}
_TO_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


def _tidy(cell: str) -> str:
    return (cell if cell.isascii() else normalize("NFKC", cell).translate(_TIDY)).strip().lower()


def numbers(cells: Sequence[str], place: CellName, usual_mark: DecimalMark) -> NDArray[np.float64]:
    """A column's numbers, with NaN for missing ones.

    `usual_mark` is the decimal mark of the table as a whole, if that is known. It settles a
    column whose cells all look like 1,234.
    """
    if usual_mark == ".":
        with suppress(ValueError):
            return np.fromiter(map(float, cells), np.float64, len(cells))
    readings = {mark: np.full(len(cells), np.nan) for mark in _NUMBER}
    first_with: dict[str, int] = {}
    for row, cell in enumerate(map(_tidy, cells)):
        if cell in _MISSING:
            continue
        first_with.setdefault(_NO_MARKS.sub("", cell), row)
        for mark in list(readings):
            if _NUMBER[mark].fullmatch(cell):
                readings[mark][row] = float(cell.translate(_TO_PLAIN[mark]))
            else:
                del readings[mark]
        if not readings:
            break

    def other_mark(row: int) -> InputError:
        return InputError(
            f"{place(row)}: {cells[row]!r} has another decimal mark than the cells above it. Use "
            "a point throughout, and no thousands separators."
        )

    if not readings:
        if any(pattern.fullmatch(_tidy(cells[row])) for pattern in _NUMBER.values()):
            raise other_mark(row)
        raise InputError(
            f"{place(row)}: {cells[row][:60]!r} is not a number. Leave just the number in the "
            "cell, or delete the row if it holds units or a note."
        )
    # Among cells such as 0,512, one such as 1.234 is a thousand only if another shows grouping.
    if first_with.keys() - {""} == {".", ","}:
        raise other_mark(max(first_with["."], first_with[","]))
    values, *others = readings.values()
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
