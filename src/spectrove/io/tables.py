"""Tables as people save them: CSV in any dialect, compressed or not, Parquet and DataFrames."""

import array
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spectrove.errors import InputError, first_few
from spectrove.io import cells
from spectrove.io.cells import PIECE_ROWS, Texts
from spectrove.io.csv_parser import CsvParser
from spectrove.io.files import COMPRESSIONS, LocalFile, check_size
from spectrove.io.spool import Spool
from spectrove.io.text import read_lines

if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 1 << 30
MAX_ROWS = 20_000_000
MAX_LINES_ABOVE_HEADER = 100

Required = Sequence[str | tuple[str, ...]]
"""Columns that a table must have. A tuple holds one column's alternative names."""
Column = Sequence[str] | NDArray[Any]

_DELIMITERS = ",;\t| "
_SUMMARIES = {"total", "totals", "grandtotal", "sum", "mean", "average"}
_MAX_HEADER = 1 << 20


def name_key(name: object) -> str:
    """What is left of a name without its case, spaces and punctuation.

    >>> name_key(" Concentration (ppm)") == name_key("concentration_ppm")
    True
    """
    return re.sub(r"[\W_]", "", str(name)).casefold()


@dataclass(frozen=True)
class Table:
    """A table's columns, which are found by `name_key`, and converted only when asked for."""

    origin: str
    names: Sequence[str]
    rows: int
    column: Callable[[int], Column]
    lines: Sequence[int] | None = None
    decimal_mark: cells.DecimalMark = "."

    def __len__(self) -> int:
        return self.rows

    def find(self, *alternatives: str) -> str | None:
        """The table's own name for the first of these columns that it has."""
        own = {name_key(name): name for name in self.names}
        return next((own[key] for key in map(name_key, alternatives) if key in own), None)

    def place(self, row: int, column: str = "") -> str:
        where = f"line {self.lines[row]}" if self.lines else f"row {row + 1}"
        return f"{self.origin}, {where}" + (f", column {column}" if column else "")

    def index(self, name: str) -> int:
        found = [index for index, own in enumerate(self.names) if name_key(own) == name_key(name)]
        if not found:
            raise _lacking(self.origin, [name], self.names)
        if len(found) > 1:
            raise InputError(f"{self.origin} has {len(found)} columns named {name}. Keep one.")
        return found[0]

    def text(self, name: str) -> list[str]:
        return list(self.lazy_text(name))

    def lazy_text(self, name: str) -> Texts:
        """A column as text, stripped and in one Unicode form."""
        column = self.column(self.index(name))

        def piece(start: int) -> list[str]:
            if isinstance(column, Texts):
                texts = column.piece(start)
            else:
                texts = [
                    cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
                    for cell in column[start : start + PIECE_ROWS]
                ]
            if not "".join(texts).isascii():
                spaced = (text.replace("\N{NO-BREAK SPACE}", " ") for text in texts)
                texts = [unicodedata.normalize("NFC", text) for text in spaced]
            return list(map(str.strip, texts))

        return Texts(self.rows, piece)

    def numbers(self, name: str, gaps: str = "") -> NDArray[np.float64]:
        """A column as float64, with NaN where a cell is empty, says so, or matches `gaps`."""
        column = self.column(self.index(name))
        if isinstance(column, np.ndarray) and column.dtype.kind in "fiub":
            return column.astype(np.float64)
        if gaps:
            column = ["nan" if re.fullmatch(gaps, cell) else cell for cell in self.lazy_text(name)]
        elif isinstance(column, np.ndarray):
            column = self.lazy_text(name)
        return cells.numbers(column, partial(self.place, column=name), self.decimal_mark)

    def times(self, name: str, date_format: str | None = None) -> NDArray[np.datetime64]:
        """A column as times in UTC, with NaT where a cell is empty."""
        column = self.column(self.index(name))
        if isinstance(column, np.ndarray) and column.dtype.kind == "M":
            return column
        return cells.times(self.text(name), partial(self.place, column=name), date_format)


def file_table(
    file: LocalFile, required: Required, max_bytes: int = MAX_BYTES, max_rows: int = MAX_ROWS
) -> Table:
    """The table in a file. Its header is the first row that has all the `required` columns."""
    if file.kind != "parquet":
        return _csv_table(text_lines(file, max_bytes), file.origin, required, max_rows)
    from spectrove.io.parquet import ParquetColumns

    columns = ParquetColumns(file, max_bytes, max_rows)
    if absent := _absent(required, columns.names):
        raise _lacking(file.origin, absent, columns.names)
    return Table(file.origin, columns.names, columns.rows, columns.read)


def frame_table(frame: "pd.DataFrame", origin: str = "The DataFrame") -> Table:
    """A DataFrame as a table. The named levels of its index count as columns."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    flat = frame.reset_index(levels) if levels else frame
    names = [str(name) for name in flat.columns]
    return Table(origin, names, len(flat), lambda index: flat.iloc[:, index].to_numpy())


def read_matrix(file: LocalFile) -> NDArray[np.float64]:
    """Rows of numbers with no header."""
    text = list(text_lines(file, MAX_BYTES))
    first = next(filter(None, map(str.strip, text)), "")
    parser = CsvParser(file.origin, next((mark for mark in ";\t," if mark in first), " "))
    if not (rows := list(parser.rows(text))):
        raise InputError(f"{file.origin} is empty. Write or copy it again.")
    if re.search(r"[^\W\d_]{2}", first.lower().replace("nan", "")):
        raise InputError(f"{file.origin} starts with {first[:40]!r}. Leave just rows of numbers.")
    width = len(parser.cells(rows[0][1]))
    values = cells.numbers(
        [cell for row in zip(*parser.columns(rows, width), strict=True) for cell in row],
        lambda index: f"{file.origin}, line {rows[index // width][0]}, column {index % width + 1}",
        decimal_mark(text, parser.delimiter),
    )
    return values.reshape(-1, width)


def text_lines(file: LocalFile, max_bytes: int) -> Iterator[str]:
    if file.kind not in ("text", *COMPRESSIONS):
        raise InputError(f"{file.origin} is not a text table. Save it as CSV in UTF-8.")
    with file.path.open("rb") as stream:
        yield from read_lines(stream, file.origin, max_bytes)


def _csv_table(text: Iterator[str], origin: str, required: Required, max_rows: int) -> Table:
    top = list(itertools.islice(text, MAX_LINES_ABOVE_HEADER + 1))
    line, parser, names = _header([line[:_MAX_HEADER] for line in top], origin, required)
    rows = parser.rows(itertools.chain(top[line:], text), line + 1)
    lines, spool, pieces = array.array("I"), Spool(np.uint8), []
    mark: cells.DecimalMark = "."
    while batch := list(itertools.islice(rows, PIECE_ROWS)):
        # No cell holds a carriage return. Spooled, millions of cells need no Python object each.
        joined = ("\r".join(column).encode() for column in parser.columns(batch, len(names)))
        pieces.append([spool.append(np.frombuffer(content, np.uint8)) for content in joined])
        numbers, texts = zip(*batch, strict=True)
        lines.extend(numbers)
        check_size(len(lines), max_rows, origin, "has", "rows")
        if mark == ".":
            mark = decimal_mark(texts, parser.delimiter)
    if not lines:
        raise InputError(f"{origin} has a header and no rows. Write or copy it again.")
    check_last_row(parser, lines[-1], texts[-1])

    def piece(index: int, row: int) -> list[str]:
        return spool[pieces[row // PIECE_ROWS][index]].tobytes().decode().split("\r")

    count = len(lines)
    return Table(origin, names, count, lambda at: Texts(count, partial(piece, at)), lines, mark)


def check_last_row(parser: CsvParser, line: int, text: str) -> None:
    """Refuse a spreadsheet's row of totals."""
    if name_key(label := next(filter(None, parser.cells(text)), "")) in _SUMMARIES:
        raise InputError(f"{parser.origin}, line {line}: the row {label!r} is no data. Delete it.")


def header_among(rows: Iterable[list[str]], required: Required, origin: str) -> list[str]:
    """The first of some rows that has the required columns."""
    nearest: list[str] = []
    for names in rows:
        if not (absent := _absent(required, names)):
            return names
        if not nearest or len(absent) < len(_absent(required, nearest)):
            nearest = names
    raise _lacking(origin, _absent(required, nearest), nearest or [""])


def _header(top: list[str], origin: str, required: Required) -> tuple[int, CsvParser, list[str]]:
    """The line, the parser and the names of the first row that has the required columns."""
    nearest: tuple[list[str], list[str]] | None = None
    for delimiter, (line, text) in itertools.product(_DELIMITERS, enumerate(top, 1)):
        parser = CsvParser(origin, delimiter)
        # NumPy's `savetxt` makes a comment of the header.
        if names := parser.cells(text.removeprefix("# ")):
            absent = _absent(required, names)
            if not absent:
                return line, parser, names
            if nearest is None or len(absent) < len(nearest[0]):
                nearest = absent, names
    if nearest is None:
        raise InputError(f"{origin} is empty. Write or copy it again.")
    raise _lacking(origin, *nearest)


def decimal_mark(body: Iterable[str], delimiter: str) -> cells.DecimalMark:
    """A table's usual decimal mark, or none if its commas may part thousands."""
    if delimiter == "," or not re.search(r",(?<=\d,)\d", "\n".join(body)):
        return "."
    return "," if delimiter == ";" else ""


def _absent(required: Required, names: Iterable[str]) -> list[str]:
    """The required columns that are not among `names`, each by its first name."""
    keys = set(map(name_key, names))
    columns = [(column,) if isinstance(column, str) else column for column in required]
    return [column[0] for column in columns if keys.isdisjoint(map(name_key, column))]


def _lacking(origin: str, absent: list[str], names: Sequence[str]) -> InputError:
    wanted, found = ", ".join(absent), first_few((repr(name[:40]) for name in names), 8)
    return InputError(
        f"{origin} has no column {wanted}; its header seems to be {found}. Add or rename the "
        "column, in a header above the data."
    )
