"""Text that is mostly rows of numbers: an instrument's scan, or a table of many columns."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from unicodedata import normalize

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow

from spectrove.array_types import Floats
from spectrove.errors import InputError
from spectrove.io import cells, tables
from spectrove.io.csv_parser import CsvParser
from spectrove.io.files import LocalFile
from spectrove.progress import progress

Row = tuple[int, str]
"""The number of a line, and its text."""

SKIP_REMEDY = "If a scan's preamble is in the way, give its number of lines with --skip-lines."

_DELIMITERS = ";\t| ,"  # The comma is last, as it may be a decimal mark.
_NUMBER = re.compile(r"[-+−]?(\d+([.,' ]\d+)*\.?|[.,]\d+|nan|inf)(e[-+−]?\d+)?", re.I)
_DECIMAL_COMMA = re.compile(r"(?<!\S)-?(0,\d+|\d{4,},\d+|\d+,(\d\d?|\d{4,}))([eE]\S+)?(?!\S)")
_NUMBER_LIKE = re.compile(r"^\W?\d|\d[\d.,]\d|^#.*[!?]$")  # The last is as in #DIV/0!
_ZEROS = str.maketrans("123456789", "0" * 9)  # Then many lines are alike, and are looked at once.
_QUOTED = re.compile('"([^"]*)"')
_SAMPLED_LINES = 9
_BATCH_CHARACTERS = 8 << 20


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell if cell.isascii() else normalize("NFKC", cell)))


def may_be_number(cell: str) -> bool:
    """Whether a cell is a number, or could be one that is missing or mistyped."""
    return cells.is_missing(cell) or bool(_NUMBER_LIKE.search(cell))


def _pattern(line: str, delimiter: str) -> tuple[bool, ...]:
    """Which cells of a line are numbers, up to the last that is."""
    line = _QUOTED.sub(lambda cell: "0" if is_number(cell[1].strip()) else "text", line)
    flags = [is_number(part.strip()) for part in line.split(delimiter.strip(" ") or None)]
    return tuple(flags[: len(flags) - flags[::-1].index(True)] if any(flags) else ())


@lru_cache(256)
def _dialect(line: str) -> tuple[str, tuple[bool, ...]]:
    """The delimiter that makes the most numbers of a line, and the line's pattern under it."""
    present = [mark for mark in _DELIMITERS if mark in line] or [","]
    return max(((mark, _pattern(line, mark)) for mark in present), key=lambda found: sum(found[1]))


def _single_spaced(text: str) -> str:
    text = f"\n{text}\n".replace("\t", " ")
    while "  " in text:
        text = text.replace("  ", " ")
    return text.replace("\n ", "\n").replace(" \n", "\n")[1:-1]


@dataclass
class NumberRows:
    """How the rows of one file are written, and the names of their columns."""

    parser: CsvParser
    names: list[str]
    """Empty text for a column that has none."""
    decimal_mark: cells.DecimalMark = "."

    def note_decimal_mark(self, text: str) -> None:
        if self.decimal_mark != ",":
            mark = tables.decimal_mark([text], self.parser.delimiter)
            if mark != ".":
                self.decimal_mark = mark or ("," if _DECIMAL_COMMA.search(text) else "")

    def read(
        self, text: str, rows: Iterable[Row], numeric: Sequence[int], others: Sequence[int]
    ) -> tuple[Floats, list[list[str]]]:
        """The finite numbers in some columns of `text`, and the cells of others.

        `rows` is the same text as `CsvParser.rows` gives it. It is used only if Arrow declines,
        to read the rarer ways of writing a number, or to name the cell that is wrong.
        """
        self.note_decimal_mark(text)
        if found := self.read_plain(text, numeric, others):
            return found
        rows = list(rows)
        if self.parser.delimiter == " ":
            rows = [(line, _single_spaced(row)) for line, row in rows]
        columns = self.parser.columns(rows, len(self.names))

        def place(index: int, row: int) -> str:
            return f"{self.parser.origin}, line {rows[row][0]}, column {index + 1}"

        values = np.column_stack(
            [cells.numbers(columns[at], partial(place, at), self.decimal_mark) for at in numeric]
        )
        for row, column in np.argwhere(~np.isfinite(values))[:1]:
            raise InputError(
                f"{place(numeric[column], row)}: {columns[numeric[column]][row]!r} is no finite "
                "number. Fill it in, or remove its row."
            )
        return values, [columns[index] for index in others]

    def read_plain(
        self, text: str, numeric: Sequence[int], others: Sequence[int]
    ) -> tuple[Floats, list[list[str]]] | None:
        """The same by Arrow alone, or None if it declines."""
        with suppress(pa.ArrowInvalid):
            table = self._typed(text, numeric, others)
            values = np.array([column.to_numpy() for column in table.columns[: len(numeric)]]).T
            if self.decimal_mark and np.isfinite(values).all():
                return values, [table[str(index)].to_pylist() for index in others]
        return None

    def _typed(self, text: str, numeric: Sequence[int], others: Sequence[int]) -> pa.Table:
        delimiter, width = self.parser.delimiter, len(self.names)
        content = (_single_spaced(text) if delimiter == " " else text).encode()
        first = content[: content.find(b"\n")].decode(errors="ignore")
        padded_width = first.count(delimiter) + 1 if first.endswith(delimiter) else width
        types = dict.fromkeys(map(str, numeric), pa.float64())
        types |= dict.fromkeys(map(str, others), pa.string())
        types |= dict.fromkeys(map(str, range(width, padded_width)), pa.null())
        names = list(map(str, range(max(width, padded_width))))
        return arrow.read_csv(
            pa.BufferReader(content),
            arrow.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=names),
            arrow.ParseOptions(delimiter=delimiter, newlines_in_values=True),
            arrow.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                decimal_point=self.decimal_mark or ".",
            ),
            memory_pool=pa.system_memory_pool(),
        )


def find_scan(
    lines: Sequence[str], origin: str, named: Sequence[str], skip: int | None
) -> tuple[NumberRows, range]:
    """How a scan is written, and which of its lines lie between any preamble and any footer.

    Its header is the nearest line above them that has the `named` columns.
    """
    filled = range(skip or 0, len(lines))
    for sample in (filled[:: len(filled) // _SAMPLED_LINES | 1], filled):
        if found := [
            seen for at in sample if sum((seen := _dialect(lines[at].translate(_ZEROS)))[1]) > 1
        ]:
            break
    else:
        raise InputError(
            f"{origin} has no rows of two or more numbers. If it is no scan, leave it out with a "
            "pattern such as 'scans/*.csv'."
        )
    delimiter, pattern = max(reversed(found), key=found.count)
    parser, lead = CsvParser(origin, delimiter), pattern.index(True)

    def split(at: int, comment: str = "") -> list[str]:
        line = lines[at].replace("\t", " ") if delimiter == " " else lines[at]
        return parser.cells(line.lstrip(comment))

    def edge(order: range) -> int:
        """The outermost usual row or, so that none is dropped, the last damaged one beside it."""
        at = next(at for at in order if _pattern(lines[at], delimiter) == pattern)
        while at - order.step in filled:
            line = lines[at - order.step].strip(" \n")
            is_count = order.step > 0 and line.isdecimal()  # Of the rows that follow.
            own = _pattern(line, delimiter)
            is_rest_usual = own[lead + 1 :] == pattern[lead + 1 :] and not line.startswith("# ")
            is_damaged = is_rest_usual and may_be_number(split(at - order.step)[lead])
            if is_count or not (any(own[lead : lead + 1]) or is_damaged):
                break
            at -= order.step
        return at

    data = range(edge(filled), edge(filled[::-1]) + 1)
    first = split(data[0])
    if skip is None and first == list(map(str, range(len(first)))):
        raise InputError(
            f"{origin}, line {data[0] + 1}: {lines[data[0]].strip()!r} could be data or the "
            f"numbers of the columns. {SKIP_REMEDY}"
        )
    width, above = (
        max(len(first), len(pattern)),
        (split(at, "#% ") for at in reversed(range(data.start))),
    )
    header = tables.header_among(above, named, origin) if named else []
    if not named and delimiter == "," and "." not in lines[data[-1]]:
        header = next(above, [])  # It may show that the comma is also the decimal mark.
    if 1 < len(header) < width or (named and delimiter == " " and len(header) != width):
        raise InputError(
            f"{origin} has {len(header)} names in its header and {width} cells in a row. If the "
            "comma is both its decimal mark and its separator, use decimal points. Otherwise "
            "choose columns by their position."
        )
    return NumberRows(
        parser, header + [""] * (width - len(header)) if named else [""] * width
    ), data


class TextTable:
    """A table of any size. Its header is the first line that is as wide as its rows of numbers."""

    def __init__(self, file: LocalFile, max_bytes: int) -> None:
        lines, self._file = tables.text_lines(file, max_bytes), file
        top = list(itertools.islice(lines, tables.MAX_LINES_ABOVE_HEADER + 1))
        found = map(_dialect, top[:: -(len(top) // _SAMPLED_LINES | 1)])
        delimiter, pattern = max(found, key=lambda seen: sum(seen[1]), default=(",", ()))
        parser = CsvParser(file.origin, delimiter)
        self._rows = parser.rows(itertools.chain(top, lines))
        headers = (parser.cells(text.lstrip("# ")) for _, text in self._rows)
        self.names = next((names for names in headers if len(names) >= len(pattern)), [])
        self._written = NumberRows(parser, self.names)
        self._written.note_decimal_mark("".join(top))
        self._batch_rows = _BATCH_CHARACTERS // max(map(len, top), default=1) + 1
        self._lines: list[int] = []
        self._cells: dict[int, list[str]] = {}

    def blocks(self, numeric: list[int], others: list[int]) -> Iterator[Floats]:
        """Runs of rows of the `numeric` columns. The `others` are kept for `table`."""
        with progress("reading", self._file.path.stat().st_size, "B") as advance:
            while rows := list(itertools.islice(self._rows, self._batch_rows)):
                text, last = "".join(line for _, line in rows), rows[-1]
                values, texts = self._written.read(text, rows, numeric, others)
                self._lines += [line for line, _ in rows]
                for index, column in zip(others, texts, strict=True):
                    self._cells.setdefault(index, []).extend(column)
                yield values
                advance(len(text))
        if not self._lines:
            raise InputError(f"{self._file.origin} has no rows of numbers. Write or copy it again.")
        tables.check_last_row(self._written.parser, *last)

    def table(self, others: list[int], names: list[str]) -> tables.Table:
        column, mark = [self._cells[at] for at in others].__getitem__, self._written.decimal_mark
        return tables.Table(self._file.origin, names, len(self._lines), column, self._lines, mark)
