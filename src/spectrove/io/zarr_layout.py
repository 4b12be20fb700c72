"""What a Zarr array's metadata declares about its chunks, and what a stranger's may declare."""

import base64
import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import zarr

from spectrove.errors import InputError
from spectrove.io.fills import is_declared_missing

_COMPRESSORS = {"blosc", "zstd", "gzip", "zlib"}
# Above all, this leaves out `pickle`, which would run the author's code.
_HARMLESS = {"bytes", "transpose", "crc32c", "vlen-utf8", "bitround", "quantize", "shuffle"}
_MAX_TEXT_BYTES = 1024
_SLACK_BYTES = 4096
_SPARE_CHUNK_VALUES = 4 << 20
_ABSENT = 2**64 - 1


@dataclass(frozen=True)
class ZarrLimits:
    """The most that a stranger's store may hold: values in all, and chunks in one array."""

    values: int
    chunks: int


def refusal(store: object, finding: str) -> InputError:
    return InputError(f"{store} is refused: {finding}")


class ChunkLayout:
    """How one array is stored. Where it has no shards, each chunk counts as a shard of its own."""

    def __init__(self, origin: str, name: str, array: "zarr.Array[Any]") -> None:
        self._origin, self._name, self._array = origin, name, array
        self._shards = array.shards or array.chunks
        self._per_shard = math.prod(self._shards) // max(1, math.prod(array.chunks))
        self.index_bytes, self._is_index_first = 0, False
        metadata: dict[str, Any] = array.metadata.to_dict()
        if metadata["zarr_format"] == 2:
            steps = [*(metadata["filters"] or ()), metadata["compressor"]]
            self._codecs = [step["id"] for step in steps if step]
        else:
            steps = list(metadata["codecs"])
            if [step["name"] for step in steps] == ["sharding_indexed"]:
                shard = steps[0]["configuration"]
                steps, self._is_index_first = shard["codecs"], shard["index_location"] == "start"
                encoding, *checksums = shard["index_codecs"]
                is_usual = encoding.get("configuration") == {"endian": "little"}
                if not is_usual or checksums not in ([], [{"name": "crc32c"}]):
                    raise self._refusal("has an unusual shard index. Use the default.")
                self.index_bytes = 16 * self._per_shard + 4 * len(checksums)
            self._codecs = [step["name"] for step in steps]
        if "sharding_indexed" in self._codecs:
            raise self._refusal("has shards within other codecs. Use plain shards.")
        self._encoders = self._codecs[:-1] if self._codecs[-1:] == ["crc32c"] else self._codecs
        self._item_bytes = _MAX_TEXT_BYTES if "vlen-utf8" in self._codecs else array.dtype.itemsize
        chunk_bytes = math.prod(array.chunks) * self._item_bytes + _SLACK_BYTES
        self.max_shard_bytes = 2 * self._per_shard * chunk_bytes + self.index_bytes

    def _refusal(self, finding: str) -> InputError:
        return refusal(self._origin, f"{self._name} {finding}")

    def check_limits(self, limits: ZarrLimits) -> None:
        """Refuse an array that could lead out of the store, run code, or take far too long."""
        if not re.fullmatch(r"\w[\w .+()-]*", self._name):
            raise refusal(
                self._origin, f"the name {self._name!r} is a path, which could lead out of it."
            )
        if math.prod(self._shards) > 2 * self._array.size + _SPARE_CHUNK_VALUES:
            raise self._refusal("has chunks far larger than itself. Use smaller ones.")
        if max(self._array.nchunks, self._per_shard) > limits.chunks:
            raise self._refusal(f"has over {limits.chunks:,} chunks. Use larger ones.")
        unknown = set(self._codecs) - _HARMLESS - _COMPRESSORS
        if unknown or not _COMPRESSORS.isdisjoint(self._encoders[:-1]):
            raise self._refusal(
                f"has the codecs {', '.join(self._codecs)}. Use just one of Blosc, Zstd and gzip."
            )
        if self._item_bytes > _MAX_TEXT_BYTES:
            raise self._refusal("holds neither numbers nor short texts. Remove it.")

    @property
    def fills_with_missing(self) -> bool:
        """Whether a chunk that is absent decodes to missing values."""
        array = self._array
        if array.metadata.zarr_format == 2:  # xarray takes its fill value for `_FillValue`.
            return array.fill_value is not None and array.dtype.kind in "fiuMm"
        attrs: dict[str, Any] = dict(array.attrs)
        if array.dtype.kind == "f" and isinstance(text := attrs.get("_FillValue"), str):
            attrs["_FillValue"] = np.frombuffer(base64.b64decode(text), "<f8").astype(array.dtype)
        return is_declared_missing(array.fill_value, attrs)

    @property
    def has_single_values(self) -> bool:
        """Whether it is one value, or an axis with a chunk for each value, as appending makes."""
        array = self._array
        dims = getattr(array.metadata, "dimension_names", None)
        is_axis = (dims or array.attrs.get("_ARRAY_DIMENSIONS")) in ([self._name], (self._name,))
        return array.size == 1 or (array.chunks == (1,) and is_axis)

    def index_start(self, shard_bytes: int) -> int:
        return 0 if self._is_index_first else max(0, shard_bytes - self.index_bytes)

    def spans(self, index: bytes) -> list[list[int]]:
        """The offset and length of each chunk, from a shard's index."""
        spans = np.frombuffer(index, "<u8", 2 * self._per_shard).reshape(-1, 2)
        return list(spans.tolist())

    def lacks_chunks(self, key: str, spans: list[list[int]]) -> bool:
        """Whether a shard lacks a chunk that is within the array. The last shard overhangs it."""
        if not (absent := [index for index, (offset, _) in enumerate(spans) if offset == _ABSENT]):
            return False
        shard = [int(index) for index in re.findall(r"\d+", key.partition("/")[2])]
        within = np.unravel_index(absent, np.floor_divide(self._shards, self._array.chunks))
        corners = np.multiply(shard, self._shards) + np.transpose(within) * self._array.chunks
        return bool((corners < self._array.shape).all(axis=1).any())

    def is_cut_short(self, chunk: memoryview) -> bool:
        """Blosc trusts the length in a chunk's header, and would read on into other memory."""
        is_blosc = self._encoders[-1:] == ["blosc"]
        return is_blosc and len(chunk) < max(16, int.from_bytes(chunk[12:16], "little"))
