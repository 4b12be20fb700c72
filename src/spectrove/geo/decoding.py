"""Decoding stored numbers as CF and netCDF define it, with the parts that xarray leaves out."""

import mmap
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.coding.common import lazy_elemwise_func, unpack_for_decoding

from spectrove.errors import InputError, require
from spectrove.geo import calendars
from spectrove.io.array_checks import NETCDF_FILLS
from spectrove.io.files import LocalFile

_SINCE = re.compile(r"\s*(day|hour|minute|second)s? +since ", re.I)
_SECONDS = {"day": calendars.DAY, "hour": calendars.HOUR, "minute": 60, "second": 1}
_MONTHS_SINCE = re.compile(r"months? since (\d+)-(\d+)")
_READ_AHEAD = 1 << 16
_MONTH_TOLERANCE = 0.005


def open_netcdf(file: LocalFile, *, sparse: bool = False) -> xr.Dataset:
    """A netCDF file of any format, lazy and not decoded.

    Reading a variable that was not written in full raises an `UnwrittenError`, unless `sparse`.
    """
    options: dict[str, Any] = {"cache": False, "decode_cf": False}
    if file.kind == "hdf5":
        import h5py

        from spectrove.io.hdf5 import unwritten, unwritten_variables

        def refuse(name: str, _: object) -> NoReturn:
            raise unwritten(file.origin, name)

        with h5py.File(file.path) as root:
            names = [] if sparse else unwritten_variables(root)
        raw = xr.open_dataset(file.path, engine="h5netcdf", phony_dims="sort", **options)
        for name in names:
            raw[name] = _lazily(raw.variables[name], partial(refuse, name), raw[name].dtype)
        return raw
    with file.path.open("rb") as stream:
        content = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    if content[3] != 5:  # The format's version. SciPy reads all but CDF-5.
        return xr.open_dataset(file.path, engine="scipy", **options)

    # From a path, the netCDF library would read zeros past the end of a truncated file.
    def opened(memory: object) -> xr.Dataset:
        held = require("netCDF4", "geo").Dataset("in-memory", memory=memory)
        store = xr.backends.NetCDF4DataStore(held)  # type: ignore[no-untyped-call]
        return xr.open_dataset(store, **options)

    with suppress(PermissionError):
        return opened(content)
    # It reads ahead of the header, so a small file needs padding, which no value may come from.
    first, second = (opened(content[:] + byte * _READ_AHEAD) for byte in (b"\0", b"\1"))
    if first.nbytes > len(content) or not first.equals(second):
        raise InputError(f"{file.origin} is truncated. Write or copy it again.")
    return first


def decoded(raw: xr.Dataset, round_times: bool = True) -> xr.Dataset:
    """xarray's decoding, with exact times. Apply `masked` to each variable whose values count."""
    raw = raw.copy()
    for name, variable in list(raw.variables.items()):
        if (exact := _exact_times(variable, round_times)) is not None:
            raw[name] = exact
    # It warns of cftime dates and of several fill values, which are fine here.
    with warnings.catch_warnings(action="ignore", category=xr.SerializationWarning):
        return xr.decode_cf(raw, decode_timedelta=False)


def _exact_times(raw: xr.Variable, round_times: bool) -> xr.Variable | None:
    """A time coordinate in a form that xarray decodes rightly, if it isn't in one."""
    units = str(raw.attrs.get("units"))
    if raw.dtype.kind not in "fiu" or raw.ndim > 2 or not raw.size:
        return None
    # Data libraries count time in months, which xarray reads only in a year of 360 days.
    if (since := _MONTHS_SINCE.match(units)) and raw.attrs.get("calendar") != "360_day":
        first = (int(since[1]) - 1970) * 12 + int(since[2]) - 1
        counts = first + np.floor(raw.to_numpy() + _MONTH_TOLERANCE).astype(np.int64)
        starts = calendars.month_starts(counts, calendars.GREGORIAN)
        kind = {"standard_name": raw.attrs.get("standard_name", "time")}
        return xr.Variable(raw.dims, calendars.dates(starts, calendars.GREGORIAN), kind)
    if not (since := _SINCE.match(units)) or {"scale_factor", "add_offset"} & raw.attrs.keys():
        return None
    stored, unit = raw.to_numpy(), _SECONDS[since[1].lower()]
    fills = [raw.attrs.get(key, []) for key in ("_FillValue", "missing_value")]
    is_gap = np.isin(stored, np.hstack([*fills, NETCDF_FILLS.get(raw.dtype.str[1:], [])]))
    exact = np.where(is_gap, np.nan, stored.astype(np.float64))
    known = exact[is_known := np.isfinite(exact)]
    if round_times and raw.dtype.kind == "f" and (known.astype(np.float32) == known).all():
        # Times that were ever float32 are up to minutes off the round times that they stand for.
        precision = float(np.spacing(abs(known).max(initial=0).astype(np.float32)))
        exact[is_known] = calendars.rounded(known * unit, 0.51 * precision * unit) / unit
    return None if (exact == stored).all() else xr.Variable(raw.dims, exact, raw.attrs)


def masked(variable: xr.Variable) -> xr.Variable:
    """A variable that xarray has decoded from a file, with NaN for all that CF calls missing.

    That is whatever lies outside `valid_range`, `valid_min` and `valid_max`, and netCDF's default
    fill value. Values are still read only when they are used. Integers become float64.
    """
    if variable.dtype.kind not in "fiu":
        return variable
    (low, high), stored = valid_range(variable), _stored_type(variable)
    has_own_fill = stored.kind != "f" and any(
        variable.encoding.get(key) is not None for key in ("_FillValue", "_Unsigned")
    )
    fill = _unpacked(np.nan if has_own_fill else NETCDF_FILLS.get(stored.str[1:], np.nan), variable)
    dtype = fill.dtype

    def mask(values: NDArray[Any]) -> NDArray[Any]:
        values = np.asarray(values, dtype)
        is_missing = values == fill
        if np.isfinite([low, high]).any():
            is_missing |= (values < low) | (values > high)
        return np.where(is_missing, dtype.type(np.nan), values) if is_missing.any() else values

    return _lazily(variable, mask, dtype)


def _lazily(variable: xr.Variable, change: Callable[[Any], Any], dtype: Any) -> xr.Variable:
    """A variable whose values go through `change` when they are read."""
    dims, data, attrs, encoding = unpack_for_decoding(variable)
    return xr.Variable(dims, lazy_elemwise_func(data, change, dtype), attrs, encoding)


def valid_range(variable: xr.Variable) -> NDArray[np.floating[Any]]:
    """The lowest and highest value that a decoded variable declares valid, or infinities."""
    attrs, encoding, stored = variable.attrs, variable.encoding, _stored_type(variable)
    both = np.ravel(attrs.get("valid_range", ()))
    stated: Any = both if len(both) == 2 else [attrs.get("valid_min"), attrs.get("valid_max")]
    scale = float(np.ravel(encoding.get("scale_factor", 1))[0])
    is_packed = stored.kind != "f" and bool({"scale_factor", "add_offset"} & encoding.keys())
    limits = np.array([-np.inf, np.inf], np.result_type(variable.dtype, np.float32))
    for side, limit in enumerate(map(np.ravel, stated)):
        if limit.dtype.kind not in "fiu" or limit.size != 1:
            continue
        if is_packed and limit.dtype.kind == "f":
            # CF gives limits the packed type. Older files give them unpacked, as floats.
            limits[side] = limit[0] + (side - 0.5) * abs(scale)
            continue
        if str(encoding.get("_Unsigned")).lower() == "true" and limit[0] < 0:
            limit = limit.astype(np.float64) + 256**stored.itemsize
        limits[side if scale > 0 else 1 - side] = _unpacked(limit[0], variable)
    return limits


def _stored_type(variable: xr.Variable) -> np.dtype[Any]:
    return np.result_type(variable.encoding.get("dtype", variable.dtype))


def _unpacked(stored: float, variable: xr.Variable) -> NDArray[Any]:
    """A stored number, scaled in xarray's own steps so that it compares equal to the data."""
    with np.errstate(over="ignore"):
        values = np.array(stored).astype(variable.dtype if variable.dtype.kind == "f" else float)
        values *= variable.encoding.get("scale_factor", 1)
        values += variable.encoding.get("add_offset", 0)
    return values
