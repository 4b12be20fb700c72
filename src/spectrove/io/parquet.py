"""Parquet files, a column at a time and within limits."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from spectrove.errors import InputError
from spectrove.io.files import LocalFile, check_size, readable

_MAX_CELL_CHARACTERS = 1024
_READ_BUFFER = 1 << 20
_MIN_FOOTER_ENTRY_BYTES = 4


def _declared_bytes(metadata: pq.FileMetaData) -> int:
    """What the footer says that the file expands to: in pages or in values, whichever is more."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    in_pages = in_values = 0
    for group, (index, column) in itertools.product(groups, enumerate(metadata.schema)):
        chunk = group.column(index)
        in_pages += max(chunk.total_uncompressed_size, 0)
        in_values += max(chunk.num_values, 0) * max(8, column.length)
    return max(in_pages, in_values)


class ParquetColumns:
    """An open file, whose columns are given by their index in `names`."""

    def __init__(self, file: LocalFile, max_bytes: int, max_rows: int) -> None:
        self._origin = file.origin
        with readable(file.origin, "Parquet"):
            # Arrow makes room for as many entries as a list in the footer claims to have.
            max_entries = 1 + file.path.stat().st_size // _MIN_FOOTER_ENTRY_BYTES
            metadata = pq.ParquetFile(file.path, thrift_container_size_limit=max_entries).metadata
            check_size(_declared_bytes(metadata), max_bytes, file.origin, "expands to")
            # Text stays a dictionary, in which one long value can't be repeated at no cost.
            text = [field.path for field in metadata.schema if field.physical_type == "BYTE_ARRAY"]
            self._file = pq.ParquetFile(
                pa.OSFile(str(file.path)),
                metadata=metadata,
                read_dictionary=text,
                buffer_size=_READ_BUFFER,
                pre_buffer=False,
            )
            self.names: list[str] = self._file.schema_arrow.names
            self._types = self._file.schema_arrow.types
            self.rows: int = metadata.num_rows
        check_size(self.rows, max_rows, file.origin, "has", "rows")

    def read(self, index: int) -> NDArray[Any]:
        """A column of single values."""
        if pa.types.is_nested(self._types[index]):
            raise InputError(
                f"{self._origin} has lists in the column {self.names[index]}. Give one value a row."
            )
        with readable(self._origin, "Parquet"):
            column = self._file.read([self.names[index]]).column(0)
            pieces = [self._values(piece) for piece in column.chunks]
        return np.concatenate(pieces) if pieces else np.empty(0)

    def _values(self, piece: pa.Array) -> NDArray[Any]:
        if not pa.types.is_dictionary(piece.type):
            return np.asarray(piece)
        words = piece.dictionary.to_pylist()
        if any(len(word) > _MAX_CELL_CHARACTERS for word in words if isinstance(word, str | bytes)):
            raise InputError(
                f"{self._origin} has a cell of over {_MAX_CELL_CHARACTERS} characters. Shorten it."
            )
        codes = [-1 if code is None else code for code in piece.indices.to_pylist()]
        return np.array([*words, ""], dtype=object)[codes]

    def lists(self, index: int, length: int, batch_rows: int) -> Iterator[NDArray[np.float64]]:
        """Runs of rows of a column whose every cell is a list of `length` numbers."""
        kind = self._types[index]
        wrong = InputError(
            f"{self._origin} must hold a list of {length:,} numbers in each row of the column "
            f"{self.names[index]}. Is it for another contract?"
        )
        if not pa.types.is_nested(kind) or not pa.types.is_floating(kind.field(0).type):
            raise wrong
        with readable(self._origin, "Parquet"):
            for batch in self._file.iter_batches(batch_rows, columns=[self.names[index]]):
                column = batch.column(0)
                if (np.asarray(column.value_lengths()) != length).any():
                    raise wrong
                yield np.asarray(column.flatten(), np.float64).reshape(-1, length)
