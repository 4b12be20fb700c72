"""Millions of short texts, such as ids, without a Python object for each."""

import itertools
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

PIECE_ROWS = 1 << 14

_MOST_BYTES_IN_MEMORY = 32 << 20
_BETWEEN_CELLS = "\r"


@dataclass(frozen=True, eq=False)
class Texts(Sequence[str]):
    """A column whose texts are made `PIECE_ROWS` at a time. Iterate over it: indexing is slow."""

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
    """A table's cells, which hold no carriage return. A large table goes to a temporary file."""

    def __init__(self, width: int) -> None:
        self.rows, self._cells = 0, list(map(itemgetter, range(width)))
        self._spans: list[list[tuple[int, int]]] = []
        self._file = tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def extend(self, rows: Sequence[Sequence[str]]) -> None:
        """Add `PIECE_ROWS` rows, or the last few, before anything is read."""
        columns = (_BETWEEN_CELLS.join(map(cell, rows)).encode() for cell in self._cells)
        self._spans.append([(self._file.tell(), self._file.write(column)) for column in columns])
        self.rows += len(rows)

    def column(self, at: int) -> Texts:
        def piece(row: int) -> list[str]:
            start, length = self._spans[row // PIECE_ROWS][at]
            self._file.seek(start)
            return self._file.read(length).decode().split(_BETWEEN_CELLS)

        return Texts(self.rows, piece)
