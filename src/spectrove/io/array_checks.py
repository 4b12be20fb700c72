"""Checks that HDF5 and Zarr arrays share: how they may be stored, and what a gap reads as."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from spectrove.errors import InputError

MAX_ARRAYS = 1000
MAX_TEXT_BYTES = 1024
NETCDF_FILLS = {
    "f4": 9.969209968386869e36,
    "f8": 9.969209968386869e36,
    "i2": -32767,
    "u2": 65535,
    "i4": -2147483647,
    "u4": 4294967295,
    "i8": -9223372036854775806,
    "u8": 18446744073709551614,
}
"""netCDF's default fill values, by NumPy's type code. Its manual gives readers none for bytes."""

_COMPRESSORS = {"blosc", "zstd", "gzip", "zlib", "lzf"}
# Above all, this leaves out `pickle`, which would run the author's code.
_FILTERS = {"bytes", "transpose", "vlen-utf8", "bitround", "quantize", "shuffle"}
_SPARE_CHUNK_BYTES = 32 << 20


class UnwrittenError(InputError):
    """Part of an array is lost or was never written, and would read as data."""


def is_declared_missing(value: object, attrs: Mapping[str, Any]) -> bool:
    """Whether a stored number is NaN, or is named by `_FillValue` or `missing_value`."""
    stored = np.asarray(value)
    marks = [np.asarray(attrs.get(key)) for key in ("_FillValue", "missing_value")]
    return stored.dtype.kind in "fiuMm" and (
        bool(np.isnan(stored)) or any(mark.dtype.kind in "fiu" and stored in mark for mark in marks)
    )


def check_storage(where: str, array: Any, codecs: Sequence[str]) -> None:
    """Refuse an untrusted h5py or Zarr array that could run code or exhaust memory.

    `codecs` are in the order in which they were applied, without checksums.
    """
    if set(codecs[:-1]) - _FILTERS or set(codecs[-1:]) - _FILTERS - _COMPRESSORS:
        raise InputError(
            f"{where} has the codecs {', '.join(codecs)}. Use just one compressor: gzip or LZF in "
            "HDF5, and Blosc, Zstd or gzip in Zarr."
        )
    if array.dtype.itemsize > MAX_TEXT_BYTES:
        raise InputError(f"{where} holds neither numbers nor short texts. Remove it.")
    chunk = getattr(array, "shards", None) or array.chunks or ()
    if (math.prod(chunk) - 2 * (array.size or 0)) * array.dtype.itemsize > _SPARE_CHUNK_BYTES:
        raise InputError(f"{where} has chunks far larger than itself. Use smaller ones.")


def linked(origin: str, name: str, how: str) -> InputError:
    """The error for an untrusted file that points outside itself."""
    return InputError(
        f"{origin} is refused: {name} {how}, which could read other files. Store the values "
        "themselves, in place of the link."
    )
