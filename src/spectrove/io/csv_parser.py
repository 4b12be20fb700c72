"""Splitting CSV into cells of text, after evening out the forms that `csv` doesn't take."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence

from spectrove.errors import InputError
from spectrove.io.files import readable

_MAX_CELL_CHARACTERS = 1 << 17
_OPEN_QUOTE = "a quote is left open. Close or delete it."


class CsvParser:
    """For one file and its delimiter. A row is the number of its last line, with its text."""

    def __init__(self, origin: str, delimiter: str) -> None:
        self.origin, self.delimiter = origin, delimiter
        cell_start = f"(?:^|(?<={re.escape(delimiter)})) *+"
        self._padded_cell = re.compile(cell_start + '("(?:[^"]++|"")*+")?')
        self._open_cell = re.compile(cell_start + '"(?:[^"]++|"")*+$')

    def cells(self, text: str) -> list[str]:
        """The cells of one row, such as a header, up to the last that is not empty."""
        with readable(self.origin, "a table"):
            row = next(csv.reader([text], delimiter=self.delimiter, skipinitialspace=True))
        width = max((count for count, cell in enumerate(row, 1) if cell.strip()), default=0)
        return [cell.strip() for cell in row[:width]]

    def rows(self, lines: Iterable[str], first_line: int = 1) -> Iterator[tuple[int, str]]:
        """The rows that are not empty, without spaces that would hide a quote or make a cell."""
        numbered = enumerate(lines, first_line)
        blank, is_aligned = f'{self.delimiter}" \t\n\f\N{NO-BREAK SPACE}', self.delimiter == " "
        for number, text in numbered:
            start, is_open = number, text.count('"') % 2 == 1 and bool(self._open_cell.search(text))
            while is_open:  # A quoted cell has line breaks.
                number, line = next(numbered, (0, ""))
                if not line or len(text) > _MAX_CELL_CHARACTERS:
                    raise InputError(f"{self.origin}, line {start}: {_OPEN_QUOTE}")
                text, is_open = text + line, line.count('"') % 2 == 0
            if is_aligned and '"' not in text:
                text = " ".join(filter(None, text.split(" ")))
            elif is_aligned or ' "' in text:
                text = self._padded_cell.sub(lambda cell: cell[1] or "", text)
            if text.strip(blank):
                yield number, text

    def columns(self, rows: Sequence[tuple[int, str]], width: int) -> list[list[str]]:
        """The cells of each column. A row may have further cells only if they are empty.

        Arrow is no quicker at giving cells as text, and its import would slow down scoring.
        """
        with readable(self.origin, "a table"):
            parsed = list(csv.reader((text for _, text in rows), delimiter=self.delimiter))
        if len(parsed) != len(rows):
            raise InputError(f"{self.origin}, lines {rows[0][0]} to {rows[-1][0]}: {_OPEN_QUOTE}")
        for (line, _), row in zip(rows, parsed, strict=True):
            if len(row) != width and (len(row) < width or any(map(str.strip, row[width:]))):
                cause = (
                    "Is the file truncated, or is this line a note to delete?"
                    if len(row) < width
                    else "Is a comma both the decimal mark and the separator? Use decimal points."
                )
                raise InputError(
                    f"{self.origin}, line {line}: the table has {width} columns, and this row, "
                    f"which starts {row[0].strip()[:40]!r}, has {len(row)}. {cause}"
                )
        return [list(column) for column in zip(*parsed, strict=False)][:width]
