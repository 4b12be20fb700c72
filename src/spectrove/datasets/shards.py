"""One shard file in Zarr's `sharding_indexed` layout, with the hash of each run of rows in it.

    index | its crc32c | the runs' hashes | chunk | its crc32c | chunk | ...

Zarr lets a shard hold bytes that its index does not point at, so stock readers pass the hashes
by. Zarr's own codec can't write them, and reads a lost chunk as fill values.
"""

from typing import Any, NamedTuple

import google_crc32c
import numpy as np
from numcodecs import VLenUTF8, blosc
from numpy.typing import NDArray

from spectrove.datasets import metadata
from spectrove.datasets.manifest import HASH_BYTES, ShardLayout, leaf_hash, run_rows, tree_hash
from spectrove.datasets.schema import Description
from spectrove.errors import InputError

# Blosc's own threads would fight with ours, and change the order of the bytes.
blosc.use_threads = False

_CHECKSUM_BYTES = 4
_ABSENT = 2**64 - 1

ChunkOutputs = dict[int, NDArray[Any]]
"""The array that each wanted chunk of a shard is decoded into, in ascending order of chunks."""


class DamageError(Exception):
    """What is wrong with a shard's bytes."""


class Header(NamedTuple):
    spans: list[tuple[int, int]]
    """Where each chunk starts and stops in the file."""
    leaves: list[bytes]


def _with_checksum(payload: bytes) -> bytes:
    return payload + int(google_crc32c.value(payload)).to_bytes(_CHECKSUM_BYTES, "little")


def _without_checksum(content: bytes | memoryview, part: str) -> bytes:
    payload, checksum = bytes(content[:-_CHECKSUM_BYTES]), content[-_CHECKSUM_BYTES:]
    if not payload or google_crc32c.value(payload) != int.from_bytes(checksum, "little"):
        raise DamageError(f"{part} is cut short or fails its checksum")
    return payload


class ShardCodec:
    """Encodes and decodes the shards of one variable."""

    def __init__(self, description: Description, name: str, layout: ShardLayout) -> None:
        self.name = name
        self.variable = description.variables[name]
        self.shape = description.shape(name)
        self.is_text = self.variable.dtype == "str"
        self.dtype = np.dtype(object if self.is_text else self.variable.dtype)
        self.chunk_rows, self.shard_rows = layout.chunk_rows, layout.shard_rows
        self._run_rows = run_rows(description, name)
        self._index_bytes = 16 * (self.shard_rows // self.chunk_rows) + _CHECKSUM_BYTES

    def key(self, shard: int) -> str:
        return metadata.shard_key(self.name, shard, len(self.shape))

    def rows_in(self, shard: int) -> int:
        return min(self.shard_rows, self.shape[0] - shard * self.shard_rows)

    def header_bytes(self, shard: int) -> int:
        return self._index_bytes + HASH_BYTES * -(-self.rows_in(shard) // self._run_rows)

    def column(self, columns: Any) -> Any:
        """This variable's values in what a source's `rows` or `constants` returned."""
        try:
            return columns[self.name]
        except (LookupError, TypeError):
            raise InputError(
                f"The generator describes {self.name}, but gave no values for it. Return a dict "
                "with it from `rows`, or from `constants`."
            ) from None

    def checked(self, given: Any, rows: int) -> NDArray[Any]:
        """Rows that a source gave, as they are stored and hashed. Wrong ones are refused."""
        shape, source = (rows, *self.shape[1:]), f"The generator's {self.name}"
        try:
            given = np.asarray(given)
        except ValueError:
            raise InputError(f"{source} is ragged. Return an array of the shape {shape}.") from None
        if given.shape != shape:
            raise InputError(
                f"{source} has the shape {given.shape} for {rows} rows. Return the shape {shape}, "
                "or correct the sizes in its description."
            )
        if given.size and not self._can_store(given):
            raise InputError(
                f"{source} has values of the type {given.dtype} that {self.variable.dtype} can't "
                "hold. Convert them, or correct the variable's dtype."
            )
        values = np.ascontiguousarray(given, self.dtype)
        if self.dtype.kind == "f" and values.size and np.isnan(values.min()):
            # CPUs disagree on the sign bit of a NaN.
            return np.where(np.isnan(values), self.dtype.type("nan"), values)
        return values

    def _can_store(self, values: NDArray[Any]) -> bool:
        """Floats may be rounded, but NumPy would also cut off fractions and parse text."""
        if self.is_text:
            return values.dtype.kind == "U" or all(isinstance(text, str) for text in values.flat)
        if values.dtype.kind not in "biuf":
            return False
        if self.dtype.kind == "f" or values.dtype == self.dtype:
            return True
        with np.errstate(invalid="ignore"):
            return np.array_equal(values.astype(self.dtype), values)

    def _bytes(self, values: NDArray[Any]) -> bytes | memoryview:
        if self.is_text:
            return bytes(VLenUTF8().encode(values))
        return values.reshape(-1).view(np.uint8).data

    def leaves(self, values: NDArray[Any]) -> list[bytes]:
        runs = range(0, len(values), self._run_rows)
        return [leaf_hash(self._bytes(values[run : run + self._run_rows])) for run in runs]

    def encode(self, values: NDArray[Any]) -> tuple[bytes, str]:
        """The file for one shard's `checked` rows, and its hash."""
        leaves: list[bytes] = []
        chunks: list[bytes] = []
        for start in range(0, len(values), self.chunk_rows):
            rows = values[start : start + self.chunk_rows]
            leaves += self.leaves(rows)
            chunks.append(_with_checksum(self._compressed(rows)))
        lengths = np.array([len(chunk) for chunk in chunks])
        first = self._index_bytes + HASH_BYTES * len(leaves)
        index = np.full((self.shard_rows // self.chunk_rows, 2), _ABSENT, "<u8")
        index[: len(chunks)] = np.column_stack([first + lengths.cumsum() - lengths, lengths])
        content = b"".join([_with_checksum(index.tobytes()), *leaves, *chunks])
        return content, tree_hash(leaves).hex()

    def _compressed(self, rows: NDArray[Any]) -> bytes:
        if len(rows) < self.chunk_rows:
            padding = (self.chunk_rows - len(rows), *self.shape[1:])
            fill = np.full(padding, metadata.fill_value(self.variable.dtype), object)
            rows = np.concatenate([rows, fill.astype(self.dtype)])
        compressed: bytes = blosc.compress(
            self._bytes(rows) if self.is_text else rows,
            metadata.COMPRESSOR.encode(),
            metadata.COMPRESSION_LEVEL,
            blosc.BITSHUFFLE if self.variable.shuffle == "bit" else blosc.SHUFFLE,
            metadata.BLOCK_BYTES,
        )
        return compressed

    def header(self, content: bytes, shard: int, expected: str) -> Header:
        """The header at the start of `content`, if it is that of the shard hashed as `expected`."""
        index = _without_checksum(content[: self._index_bytes], "its index")
        offsets = range(self._index_bytes, self.header_bytes(shard), HASH_BYTES)
        leaves = [content[offset : offset + HASH_BYTES] for offset in offsets]
        if len(index) + _CHECKSUM_BYTES != self._index_bytes or tree_hash(leaves).hex() != expected:
            raise DamageError("it is not the shard that the manifest lists")
        used = np.frombuffer(index, "<u8").reshape(-1, 2)
        used = used[: -(-self.rows_in(shard) // self.chunk_rows)]
        if (used == _ABSENT).any():
            raise DamageError("it lacks a chunk")
        return Header([(start, start + length) for start, length in used.tolist()], leaves)

    def decode(self, content: bytes, offset: int, header: Header, outputs: ChunkOutputs) -> None:
        """Decode and check chunks, from the `content` that a shard has from `offset` on."""
        view, runs = memoryview(content), self.chunk_rows // self._run_rows
        for chunk, out in outputs.items():
            start, stop = header.spans[chunk]
            compressed = _without_checksum(view[start - offset : stop - offset], f"chunk {chunk}")
            whole = out
            if len(out) < self.chunk_rows:  # The last chunk is padded.
                whole = np.empty((self.chunk_rows, *self.shape[1:]), self.dtype)
            try:
                if self.is_text:
                    VLenUTF8().decode(blosc.decompress(compressed), whole.reshape(-1))
                else:
                    blosc.decompress(compressed, whole)
            except (RuntimeError, ValueError) as error:
                raise DamageError(f"chunk {chunk} can't be decoded") from error
            if whole is not out:
                out[...] = whole[: len(out)]
            if self.leaves(out) != header.leaves[chunk * runs : (chunk + 1) * runs]:
                raise DamageError(f"chunk {chunk} holds other values than were written")
