"""Whether the value that a library gives for unwritten data would be taken for data."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from spectrove.errors import InputError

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
"""What netCDF writes for no value where a variable has no `_FillValue`, by NumPy's type code.

Bytes have none that a reader may assume (netCDF User's Guide, "Attribute Conventions").
"""


class UnwrittenError(InputError):
    """Part of an array is lost or was never written, and would read as data."""


def is_declared_missing(value: object, attrs: Mapping[str, Any]) -> bool:
    """Whether a stored number is NaN, or is named by `_FillValue` or `missing_value`."""
    stored = np.asarray(value)
    if stored.dtype.kind not in "fiuMm":
        return False
    marks = [np.asarray(attrs[key]) for key in ("_FillValue", "missing_value") if key in attrs]
    return bool(np.isnan(stored)) or any(
        mark.dtype.kind in "fiu" and stored in mark for mark in marks
    )
