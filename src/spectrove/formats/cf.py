"""A user's NetCDF, Zarr or station table, under one set of coordinate names and directions."""

import re
from collections.abc import Collection, Hashable
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from spectrove.errors import InputError, SpectroveError, first_few, require
from spectrove.formats.calendars import DAY, GREGORIAN, dates, month_starts, seconds
from spectrove.formats.coordinate_names import NAMES
from spectrove.formats.files import is_zarr
from spectrove.store.root import Location, StorageOptions, file_at, local_path, public_url

if TYPE_CHECKING:
    from spectrove.formats.tables import Table

_BY_ATTRIBUTE = {"lat": "latitude", "lon": "longitude", "time": "time"}
_MONTHS_SINCE = re.compile(r"months? since (\d+)-(\d+)")
_CLOCK = re.compile(r"\d\d?:\d\d")
_ENGINES = {b"\x89HDF": "h5netcdf", b"CDF\x01": "scipy", b"CDF\x02": "scipy"}


def open_dataset(
    url: Location,
    storage_options: StorageOptions = None,
    *,
    date_format: str | None = None,
    numeric: Collection[str] = (),
) -> xr.Dataset:
    """A file at any URL, standardised. NetCDF and Zarr values are read when they are used.

    A table becomes points along `obs`. Its `numeric` columns must hold numbers, and the others
    are numbers if they can be.
    """
    origin, path = public_url(url), local_path(url)
    try:
        if is_zarr(url, storage_options):
            dataset = xr.open_dataset(
                path or url,
                engine="zarr",
                cache=False,
                decode_cf=False,
                consolidated=False if path else None,
                storage_options=None if path else storage_options,
            )
            return standardise(_decoded(dataset), origin)
        folder, key = file_at(url, storage_options)
        if engine := _ENGINES.get(folder.read(key, 0, 4)):
            file = path or folder.open(key)
            dataset = xr.open_dataset(file, engine=engine, cache=False, decode_cf=False)
            return standardise(_decoded(dataset), origin)
    except SpectroveError:
        raise
    except (OSError, ValueError, KeyError, IndexError) as error:
        raise InputError(
            f"{origin} can't be read as NetCDF or Zarr: {public_url(str(error)):.300}. Check that "
            "it is whole, and that xarray opens it."
        ) from error

    from spectrove.formats.tables import read_table

    table = read_table(url, [NAMES["lat"], NAMES["lon"]], storage_options=storage_options)
    return standardise(_points_of(table, date_format, numeric), origin)


def _decoded(raw: xr.Dataset) -> xr.Dataset:
    """Data libraries count time in months, which xarray reads only in a year of 360 days."""
    for name, each in raw.variables.items():
        since = _MONTHS_SINCE.match(str(each.attrs.get("units")))
        if since and each.attrs.get("calendar") != "360_day":
            counts = (int(since[1]) - 1970) * 12 + int(since[2]) - 1 + each.to_numpy() // 1
            starts = dates(month_starts(counts.astype(np.int64), GREGORIAN), GREGORIAN)
            raw = raw.assign_coords({name: (each.dims, starts, {"standard_name": "time"})})
    return xr.decode_cf(raw, decode_timedelta=False)


def _points_of(table: "Table", date_format: str | None, numeric: Collection[str]) -> xr.Dataset:
    ours = {table.find(*NAMES[name]): name for name in ("lat", "lon", "time", "platform_id")}
    ours |= {table.find(name): name for name in numeric}

    def column(name: str) -> NDArray[np.generic]:
        if ours.get(name) == "time":
            return _times_of(table, name, date_format)
        if name in ours and ours[name] != "platform_id":
            return table.numbers(name)
        if name not in ours:
            with suppress(InputError):
                return table.numbers(name)
        return np.array(table.text(name), object)

    return xr.Dataset({ours.get(name, name): ("obs", column(name)) for name in table.names if name})


def _times_of(table: "Table", name: str, date_format: str | None) -> NDArray[np.datetime64]:
    """A spreadsheet often keeps the date and the time of day in two columns."""
    from spectrove.formats.cells import times

    day = table.find("date", "day")
    if day in (None, name) or not any(map(_CLOCK.match, clock := table.text(name))):
        return table.times(name, date_format)
    of_day = times([f"1970-01-01 {each}" if each else "" for each in clock], table.place, "mixed")
    return table.times(str(day), date_format) + (of_day - np.datetime64("1970-01-01"))


def standardise(dataset: xr.Dataset, origin: str = "The data") -> xr.Dataset:
    """`dataset` with our names for the coordinates that it has, and its grid ascending.

    Longitudes keep their convention, unless the grid crosses that convention's seam.
    """
    dataset = _stamped_at_start(named(dataset))
    if not is_grid(dataset):
        return dataset
    lat, lon = (dataset[name].to_numpy().astype(np.float64) for name in ("lat", "lon"))
    check_positions(lat, lon, origin)
    lon, columns = _eastward(lon)
    lat, rows = np.unique(lat, return_index=True)
    if len(rows) < dataset.sizes["lat"]:
        raise InputError(f"{origin} has the same latitude twice. Drop the repeated rows.")
    return dataset.isel(lat=_as_slice(rows), lon=_as_slice(columns)).assign_coords(lat=lat, lon=lon)


def _stamped_at_start(dataset: xr.Dataset) -> xr.Dataset:
    """Some models stamp a day's or a month's mean with its end, which is the next one's date."""
    if (time := dataset.variables.get("time")) is None or time.dtype.kind not in "MO":
        return dataset
    bounds = dataset.variables.get((time.attrs | time.encoding).get("bounds"))
    if bounds is None or bounds.shape != (*time.shape, 2):
        return dataset
    start, end = np.moveaxis(bounds.to_numpy(), -1, 0)
    if (end == time.to_numpy()).all() and (seconds(end) - seconds(start) >= DAY).all():
        return dataset.assign_coords(time=(time.dims, start))
    return dataset


def find(dataset: xr.Dataset) -> dict[str, Hashable]:
    """The name in `dataset` of each coordinate of `NAMES` that it has."""
    present = {str(name).lower(): name for name in (*dataset.variables, *dataset.dims)}
    found: dict[str, Hashable] = {}
    for ours, names in NAMES.items():
        matches = [present[name] for name in names if name in present]
        if ours == "time" and "init_time" in found:
            matches = [name for name in matches if name != "valid_time"]
        elif not matches and ours in _BY_ATTRIBUTE:
            # `dataset.cf` would make a cycle, which keeps the values in memory.
            accessor = require("cf_xarray.accessor", "geo").CFDatasetAccessor(dataset)
            matches = accessor.coordinates.get(_BY_ATTRIBUTE[ours], [])
        if matches:
            found[ours] = ours if ours in dataset.variables else matches[0]
    return found


def named(dataset: xr.Dataset) -> xr.Dataset:
    """`dataset` with our names for its coordinates, in its own order."""
    found = find(dataset)
    dataset = dataset.rename({theirs: ours for ours, theirs in found.items() if theirs != ours})
    dataset = dataset.set_coords([name for name in found if name in dataset.data_vars])
    axes = {name: dataset[name].dims for name in ("lat", "lon") if name in dataset.coords}
    if [len(dims) for dims in set(axes.values())] == [1, 1]:
        dataset = dataset.swap_dims({dim: name for name, (dim,) in axes.items() if dim != name})
    return dataset


def is_grid(dataset: xr.Dataset | xr.DataArray) -> bool:
    """Whether latitude and longitude are axes of their own."""
    return all(name in dataset.dims and name in dataset.coords for name in ("lat", "lon"))


def check_positions(lat: NDArray[np.floating], lon: NDArray[np.floating], origin: str) -> None:
    """Refuse positions that are missing, or are not degrees."""
    for name, values, limit in (("latitudes", lat, 90.001), ("longitudes", lon, 720)):
        if (wrong := ~(np.abs(values) <= limit)).any():
            raise InputError(
                f"{origin} has {name} that are missing or out of range, at {wrong.sum():,} of its "
                f"places: {first_few(np.unique(values[wrong]))}. Give degrees, or drop those."
            )


def _eastward(lon: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Distinct longitudes, ascending from the grid's western edge, and where each one was."""
    _, order = np.unique(np.round(lon, 6) % 360, return_index=True)
    gaps = np.diff(lon[order] % 360, append=lon[order[0]] % 360 + 360)
    is_global = len(gaps) > 2 and gaps.max() < 1.5 * np.median(gaps)
    order = np.roll(order, -int(lon[order].argmin() if is_global else gaps.argmax() + 1))
    west = lon[order[0]] - 360 * (lon[order[0]] > max(lon[order[-1]], 180))
    return lon[order] - 360 * np.floor((lon[order] - west + 1e-6) / 360), order


def _as_slice(order: NDArray[np.intp]) -> slice | NDArray[np.intp]:
    """Files are read much faster by slices than by lists."""
    if (order == np.arange(len(order))).all():
        return slice(len(order))
    return (
        slice(len(order) - 1, None, -1) if (order[::-1] == np.arange(len(order))).all() else order
    )
