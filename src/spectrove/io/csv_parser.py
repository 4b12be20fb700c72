"""Splitting CSV into cells with Arrow, after evening out the forms that it doesn't take."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from spectrove.errors import InputError
from spectrove.io.files import readable

CsvRow = tuple[int, str]
"""The number of a row's last line, and its text."""

_MAX_CELL_CHARACTERS = 1 << 17
_EMPTY_CELLS = {"", '""'}


class CsvParser:
    """For one file and its delimiter. Refusals name the line."""

    def __init__(self, origin: str, delimiter: str) -> None:
        self.origin, self.delimiter = origin, delimiter
        cell_start = f"(?:^|(?<={re.escape(delimiter)})) *+"
        self._padded_cell = re.compile(cell_start + '("(?:[^"]++|"")*+")?')
        self._open_cell = re.compile(cell_start + '"(?:[^"]++|"")*+$')

    def cells(self, text: str) -> list[str]:
        """The cells of one row, such as a header, up to the last that is not empty."""
        try:
            row = next(csv.reader([text], delimiter=self.delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"{self.origin}: {error}. Is this no table?") from error
        width = max((count for count, cell in enumerate(row, 1) if cell.strip()), default=0)
        return [cell.strip() for cell in row[:width]]

    def rows(self, lines: Iterable[str], first_line: int = 1) -> Iterator[CsvRow]:
        """The rows that are not empty, without spaces that would hide a quote or make a cell."""
        numbered = enumerate(lines, first_line)
        blank, is_aligned = f'{self.delimiter}" \t\n\f\N{NO-BREAK SPACE}', self.delimiter == " "
        for number, text in numbered:
            if '"' in text and text.count('"') % 2 and self._open_cell.search(text):
                number, text = self._whole_row(number, text, numbered)
            if is_aligned and '"' not in text:
                text = " ".join(filter(None, text.split(" ")))
            elif is_aligned or ' "' in text:
                text = self._padded_cell.sub(lambda cell: cell[1] or "", text)
            if text.strip(blank):
                yield number, text

    def _whole_row(self, start: int, text: str, following: Iterator[CsvRow]) -> CsvRow:
        """A row with line breaks in a quoted cell."""
        for number, line in following:
            text += line
            if line.count('"') % 2:
                return number, text
            if len(text) > _MAX_CELL_CHARACTERS:
                break
        raise InputError(f"{self.origin}, line {start}: a quote is left open. Close or delete it.")

    def columns(self, rows: Sequence[CsvRow], width: int) -> list[list[str]]:
        """The cells of each column. A row may have further cells only if they are empty."""
        texts = [text for _, text in rows]
        with readable(self.origin, "a table"):
            table, misfits = self._parse(texts, width)
        if table.num_rows + len(misfits) != len(rows):
            raise InputError(
                f"{self.origin}, lines {rows[0][0]} to {rows[-1][0]}: a quote is left open. Close "
                "or delete it."
            )
        for index, found in misfits:
            kept, *surplus = texts[index].rsplit(self.delimiter, max(0, found - width))
            if found < width or not _EMPTY_CELLS.issuperset(map(str.strip, surplus)):
                cause = (
                    "Is the file truncated, or is this line a note to delete?"
                    if found < width
                    else "Is a comma both the decimal mark and the separator? Use decimal points."
                )
                raise InputError(
                    f"{self.origin}, line {rows[index][0]}: the table has {width} columns, and "
                    f"this row, which starts {kept.split(self.delimiter)[0].strip()[:40]!r}, "
                    f"has {found}. {cause}"
                )
            texts[index] = kept + "\n"
        if misfits:
            table, _ = self._parse(texts, width)
        return [column.to_pylist() for column in table.columns]

    def _parse(self, texts: list[str], width: int) -> tuple[Any, list[tuple[int, int]]]:
        """A table of the rows that have `width` cells, and the index and width of each other."""
        import pyarrow as pa
        from pyarrow import csv as arrow

        def note(row: Any) -> str:
            misfits.append((row.number - 1, row.actual_columns))
            return "skip"

        misfits: list[tuple[int, int]] = []
        content, names = "".join(texts).encode(), list(map(str, range(width)))
        table = arrow.read_csv(
            pa.BufferReader(content),
            arrow.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=names),
            arrow.ParseOptions(
                delimiter=self.delimiter, newlines_in_values=True, invalid_row_handler=note
            ),
            arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            memory_pool=pa.system_memory_pool(),  # Arrow's own pool reserves over 10 MB.
        )
        return table, misfits
