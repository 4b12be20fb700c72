"""Parquet files, a column at a time and within limits."""

import os
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from spectrove.errors import InputError
from spectrove.io.files import LocalFile, check_size, readable

_MAX_CELL_CHARACTERS = 1024
_READ_BUFFER = 1 << 20
_FOOTER_SHARE = 16
_LEAST_ENTRY_BYTES = 4
_LEAST_PAGE_BYTES = 64
# Thrift's compact protocol, and the fields of Parquet's PageHeader.
_BOOLEANS, _INTEGERS, _BINARY, _STRUCT = (1, 2), (4, 5, 6), 8, 12
_EXPANDED_SIZE, _STORED_SIZE = 2, 3


def _footer(file: LocalFile, max_bytes: int) -> pq.FileMetaData:
    """The library makes room for as many entries as a list in the footer claims to have."""
    with file.path.open("rb") as stream:
        stream.seek(-8, os.SEEK_END)
        size, mark = int.from_bytes(stream.read(4), "little"), stream.read(4)
    if mark != b"PAR1":
        raise ValueError("it has no footer")
    check_size(size, max_bytes // _FOOTER_SHARE, file.origin, "has a footer of")
    most = size // _LEAST_ENTRY_BYTES
    with pq.ParquetFile(file.path, thrift_container_size_limit=max(most, 1)) as opened:
        return opened.metadata


def _check_expansion(file: LocalFile, metadata: pq.FileMetaData, max_bytes: int) -> None:
    """Each page is expanded to the size in its own header, whatever the footer says."""
    in_pages = in_values = 0
    with file.path.open("rb") as stream:
        for group in map(metadata.row_group, range(metadata.num_row_groups)):
            for at, column in enumerate(metadata.schema):
                chunk = group.column(at)
                in_values += max(chunk.num_values, 0) * max(8, column.length)
                check_size(in_values, max_bytes, file.origin, "expands to")
                offsets = (chunk.data_page_offset, chunk.dictionary_page_offset)
                start = min(filter(None, offsets), default=0)
                stream.seek(start)
                while chunk.num_values and stream.tell() < start + chunk.total_compressed_size:
                    header = _struct(stream)
                    in_pages += max(header[_EXPANDED_SIZE], _LEAST_PAGE_BYTES)
                    check_size(in_pages, max_bytes, file.origin, "expands to")
                    stream.seek(max(header[_STORED_SIZE], 0), os.SEEK_CUR)


def _struct(stream: IO[bytes]) -> dict[int, int]:
    """The integers of the Thrift struct that comes next, by field number."""
    integers, number = {}, 0
    while mark := stream.read(1)[0]:
        step, kind = divmod(mark, 16)
        number = number + step if step else _varint(stream) // 2
        if kind in _INTEGERS:
            zigzag = _varint(stream)
            integers[number] = (zigzag >> 1) ^ -(zigzag & 1)
        elif kind == _BINARY:
            stream.seek(_varint(stream), os.SEEK_CUR)
        elif kind == _STRUCT:
            _struct(stream)
        elif kind not in _BOOLEANS:
            raise ValueError("a page has no usual header")
    return integers


def _varint(stream: IO[bytes]) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = stream.read(1)[0]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise ValueError("a page has no usual header")


class ParquetColumns:
    def __init__(self, file: LocalFile, max_bytes: int, max_rows: int) -> None:
        self._origin = file.origin
        with readable(file.origin, "Parquet"):
            metadata = _footer(file, max_bytes)
            # Text stays a dictionary, in which one long value can't be repeated at no cost.
            text = [each.path for each in metadata.schema if each.physical_type == "BYTE_ARRAY"]
            self._file = pq.ParquetFile(
                pa.OSFile(str(file.path)),
                metadata=metadata,
                read_dictionary=text,
                buffer_size=_READ_BUFFER,
                pre_buffer=False,
            )
            self.names: list[str] = self._file.schema_arrow.names
            self.rows: int = metadata.num_rows
            _check_expansion(file, metadata, max_bytes)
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
