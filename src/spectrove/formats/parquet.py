"""Parquet files, a column at a time and within limits."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from spectrove.errors import InputError
from spectrove.formats.files import LocalFile, check_size, readable

_MAX_CELL_CHARACTERS = 1024
_READ_BUFFER = 1 << 20


class ParquetColumns:
    def __init__(self, file: LocalFile, max_bytes: int, max_rows: int) -> None:
        self._origin = file.origin
        with readable(file.origin, "Parquet"):
            metadata = pq.read_metadata(file.path)
            # Text stays a dictionary, in which one long value can't be repeated at no cost.
            text = [each.path for each in metadata.schema if each.physical_type == "BYTE_ARRAY"]
            self._file = pq.ParquetFile(
                pa.OSFile(str(file.path)),
                read_dictionary=text,
                buffer_size=_READ_BUFFER,
                pre_buffer=False,
            )
            self.names: list[str] = self._file.schema_arrow.names
            self.rows: int = metadata.num_rows
            decoded = sum(
                max(chunk.total_uncompressed_size, chunk.num_values * max(8, column.length))
                for group in map(metadata.row_group, range(metadata.num_row_groups))
                for at, column in enumerate(metadata.schema)
                for chunk in [group.column(at)]
            )
        check_size(decoded, max_bytes, file.origin, "expands to")
        if self.rows > max_rows:
            raise InputError(
                f"{file.origin} has {self.rows:,} rows, over the limit of {max_rows:,}. Is it the "
                "right file?"
            )

    def read(self, at: int) -> NDArray[Any]:
        """A column of single values."""
        if pa.types.is_nested(self._file.schema_arrow.types[at]):
            raise InputError(
                f"{self._origin} has lists in the column {self.names[at]}. Give one value a row."
            )
        with readable(self._origin, "Parquet"):
            column = self._file.read([self.names[at]]).column(0)
            pieces = [self._values(piece) for piece in column.chunks]
        return np.concatenate(pieces) if pieces else np.empty(0)

    def _values(self, piece: pa.Array) -> NDArray[Any]:
        if not pa.types.is_dictionary(piece.type):
            return np.asarray(piece)
        words = [
            word.decode() if isinstance(word, bytes) else str(word)
            for word in piece.dictionary.to_pylist()
        ]
        if max(map(len, words), default=0) > _MAX_CELL_CHARACTERS:
            raise InputError(
                f"{self._origin} has a cell of over {_MAX_CELL_CHARACTERS} characters. Shorten it."
            )
        places = [-1 if place is None else place for place in piece.indices.to_pylist()]
        return np.array([*words, ""], dtype=object)[places]

    def lists(self, at: int, length: int, batch_rows: int) -> Iterator[NDArray[np.float64]]:
        """Runs of rows of a column whose every cell is a list of `length` numbers."""
        kind = self._file.schema_arrow.types[at]
        wrong = InputError(
            f"{self._origin} must hold a list of {length:,} numbers in each row of the column "
            f"{self.names[at]}. Is it for another contract?"
        )
        if not pa.types.is_nested(kind) or not pa.types.is_floating(kind.field(0).type):
            raise wrong
        with readable(self._origin, "Parquet"):
            for batch in self._file.iter_batches(batch_rows, columns=[self.names[at]]):
                column = batch.column(0)
                if (np.asarray(column.value_lengths()) != length).any():
                    raise wrong
                yield np.asarray(column.flatten(), np.float64).reshape(-1, length)
