"""Opening a user's netCDF, Zarr or station table, and finding and ordering its coordinates."""

import re
import warnings
import weakref
from collections.abc import Collection, Hashable, Mapping
from contextlib import ExitStack

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from spectrove.errors import InputError, first_few
from spectrove.geo import calendars
from spectrove.geo.calendars import CLOCK_TOLERANCE, DAY, Seconds, clock_errors, seconds
from spectrove.geo.coordinate_names import NAMES, STANDARD_NAMES
from spectrove.geo.decoding import decoded, open_netcdf
from spectrove.io import cells
from spectrove.io.addresses import Location, public_url
from spectrove.io.files import LocalFile, is_zarr, local_file, readable
from spectrove.io.roots import root_at
from spectrove.io.tables import Table, file_table, name_key

CoordinateNames = Mapping[str, Hashable]
"""A dataset's own name for each of our coordinates."""

_UNITS = {"lat": re.compile(r"degrees?_?(north|N)"), "lon": re.compile(r"degrees?_?(east|E)")}
_NOT_GEOGRAPHIC = re.compile(r"grid_(lat|long)itude|projection_[xy]_.*coordinate")
_CLOCK = re.compile(r"\d\d?:\d\d")
_POSITION_NAME = r"(?i)(.*_|geo|.)?{}(g?itude|g)?(_.*|.)?"


def open_dataset(
    url: Location,
    *,
    date_format: str | None = None,
    numeric: Collection[str] = (),
    gaps: str = "",
    sparse: bool = False,
    round_times: bool = True,
) -> xr.Dataset:
    """A file at any URL, decoded. NetCDF and Zarr values are read when they are used.

    A remote file is copied to a temporary one, which lasts as long as the dataset. A table
    becomes points along `obs`. Its `numeric` columns must hold numbers, or text that matches the
    pattern `gaps`, and the others are numbers if they can be.
    With `sparse`, chunks that a file lacks are read as its fill value. With `round_times`,
    float32 times are moved to the round times that they stand for.
    """
    if is_zarr(url):
        from spectrove.io.foreign_zarr import open_zarr

        with readable(public_url(url), "Zarr that xarray wrote"):
            return decoded(open_zarr(root_at(url), sparse=sparse), round_times)
    with ExitStack() as download:
        file = download.enter_context(local_file(url))
        if file.kind in ("hdf5", "netcdf3"):
            with readable(file.origin, "NetCDF"):
                dataset = decoded(open_netcdf(file, sparse=sparse), round_times)
        else:
            dataset = _read_points(file, date_format, numeric, gaps)
        weakref.finalize(dataset, download.pop_all().close)
    return dataset


def _read_points(
    file: LocalFile, date_format: str | None, numeric: Collection[str], gaps: str
) -> xr.Dataset:
    table = file_table(file, [NAMES["lat"], NAMES["lon"]])
    ours = {table.find(*NAMES[name]): name for name in ("lat", "lon", "time", "platform_id")}
    ours |= {table.find(name): name for name in numeric}

    def column(name: str) -> NDArray[np.generic]:
        if ours.get(name) == "time":
            return _read_times(table, name, date_format)
        try:
            if ours.get(name) != "platform_id":
                return table.numbers(name, gaps if ours.get(name) in numeric else "")
        except InputError as error:
            if ours.get(name) in numeric:
                remedy = "If it marks a gap, list it under 'missing' in the contract's data.read."
                raise InputError(f"{error} {remedy}") from error
            if name in ours:
                raise
        return np.array(table.text(name), object)

    keys = list(map(name_key, table.names))
    repeated = [name for name in table.names if name not in ours and keys.count(name_key(name)) > 1]
    names = [name for name in table.names if name and name not in repeated]
    dataset = xr.Dataset({ours.get(name, name): ("obs", column(name)) for name in names})
    dataset.encoding["repeated_columns"] = repeated
    return dataset


def _read_times(table: Table, name: str, date_format: str | None) -> NDArray[np.datetime64]:
    """A spreadsheet often keeps the date and the time of day in two columns."""
    day = table.find("date", "day")
    if day in (None, name) or not any(map(_CLOCK.match, clock := table.text(name))):
        return table.times(name, date_format)
    of_day = cells.times([cell and f"1970-01-01 {cell}" for cell in clock], table.place, "mixed")
    return table.times(str(day), date_format) + (of_day - np.datetime64("1970-01-01"))


def standardise(
    dataset: xr.Dataset, origin: str = "The data", found: CoordinateNames | None = None
) -> xr.Dataset:
    """`dataset` with our names for the coordinates that it has, and its grid ascending.

    Longitudes keep their convention, unless the grid crosses that convention's seam.
    """
    dataset = _stamped_at_start(_renamed(dataset, find(dataset) if found is None else found))
    if not is_grid(dataset):
        return dataset
    lat, lon = (dataset[name].to_numpy().astype(np.float64) for name in ("lat", "lon"))
    check_positions(lat, lon, origin)
    # Some global grids close the circle with a copy of their first column.
    if len(np.unique(lon)) < len(lon) - (len(lon) > 2 and lon[0] == lon[-1]):
        raise InputError(f"{origin} has the same longitude twice. Drop the repeated columns.")
    lon, columns = _eastward(lon)
    lat, rows = np.unique(lat, return_index=True)
    if len(rows) < dataset.sizes["lat"]:
        raise InputError(f"{origin} has the same latitude twice. Drop the repeated rows.")
    return dataset.isel(lat=_as_slice(rows), lon=_as_slice(columns)).assign_coords(lat=lat, lon=lon)


def _attribute(variable: xr.Variable, name: str) -> Hashable:
    """Decoding moves some attributes to the encoding."""
    return (variable.attrs | variable.encoding).get(name)


def _time_bounds(dataset: xr.Dataset) -> tuple[Seconds, Seconds, Seconds] | None:
    """The times, and the starts and ends of their periods."""
    if (time := dataset.variables.get("time")) is None or time.dtype.kind not in "MO":
        return None
    bounds = dataset.variables.get(_attribute(time, "bounds"))
    if bounds is None or bounds.size != 2 * time.size or not set(time.dims) < set(bounds.dims):
        return None
    if not time.size or bounds.isnull().any() or time.isnull().any():
        return None
    edges = seconds(bounds.compute().transpose(..., *time.dims).to_numpy()).reshape(2, *time.shape)
    return seconds(time.to_numpy()), edges.min(axis=0), edges.max(axis=0)


def is_stamped_at_end(dataset: xr.Dataset) -> bool:
    """Whether each value is for a period of under a day that ends at its time."""
    if (bounds := _time_bounds(dataset)) is None:
        return False
    time, start, end = bounds
    return bool(((abs(end - time) < (end - start) / 4) & (end - start < DAY)).all())


def _stamped_at_start(dataset: xr.Dataset) -> xr.Dataset:
    """Some models stamp a day's or a month's mean with its end, which is the next one's date."""
    if (bounds := _time_bounds(dataset)) is None:
        return dataset
    time, start, end = bounds
    if np.median(end - start) < DAY - CLOCK_TOLERANCE:
        return dataset
    # A run's first period may begin one model step off the time of day at which the others do.
    if (abs(end - time) <= CLOCK_TOLERANCE).all():
        moved = start - clock_errors(np.array([start, end]))[0]
    elif ((moved := time - clock_errors(time)) == time).all():
        return dataset
    dates = calendars.dates(moved, calendars.calendar_of(dataset["time"].to_numpy()))
    return dataset.assign_coords(time=(dataset["time"].dims, dates))


def matches(
    dataset: xr.Dataset, variable: Hashable = None, chosen: Collection[str] = ()
) -> dict[str, list[Hashable]]:
    """The variables that may be each coordinate of `NAMES`, for one data variable or for all.

    Several are left only for a position that neither the metadata nor `chosen` settles.
    """
    roles = {name: _declared_role(array) for name, array in dataset.variables.items()}
    present = {str(name).lower(): name for name in (*dataset.dims, *dataset.variables)}
    # cfgrib labels the time of an analysis as that of a forecast with no lead.
    leads = [dataset.variables[name] for name in roles if roles[name] == "lead_time"]
    if roles.get("time") == "init_time" and all(not lead.ndim and lead == 0 for lead in leads):
        roles["time"] = "time"
    found = {}
    for ours, names in NAMES.items():
        usual = [present[name] for name in names if name in present]
        usual = [name for name in usual if roles.get(name) in (None, ours)]
        declared = [name for name in roles if roles[name] == ours and name not in usual]
        options = usual + declared
        if ours in _UNITS:
            options = _likeliest_positions(dataset, variable, ours, options, chosen, roles)
        elif len(options) > 1:
            # A bare index that is called `time` gives way to a declared time.
            is_bare = options[0] not in roles or dataset[options[0]].dtype.kind in "iu"
            options = (declared if is_bare and declared and ours == "time" else options)[:1]
        if options:
            found[ours] = options
    # To CF, its units are enough to make a coordinate a time, such as ROMS's `ocean_time`.
    dated = [
        name for name in dataset.coords if " since " in str(dataset[name].encoding.get("units"))
    ]
    known = [found[ours][0] for ours in ("time", "init_time", "lead_time") if ours in found]
    if len(dated) == 1 and not any(name in dataset.variables for name in known):
        found["time"] = dated
    return found


def _declared_role(variable: xr.Variable) -> str | None:
    """The coordinate that its attributes say it is: "none" for a projected axis, None if silent."""
    attrs = variable.attrs
    standard_name = str(attrs.get("standard_name"))
    if _NOT_GEOGRAPHIC.fullmatch(standard_name):
        return "none"
    kind = str(attrs.get("_CoordinateAxisType")).lower()
    for ours, units in _UNITS.items():
        if units.fullmatch(str(attrs.get("units"))) or kind == ours:
            return ours
    axes = [str(attrs.get(key)).upper() for key in ("axis", "cartesian_axis", "grads_dim")]
    return STANDARD_NAMES.get(standard_name, "time" if "T" in axes or kind == "time" else None)


def _likeliest_positions(
    dataset: xr.Dataset,
    variable: Hashable,
    ours: str,
    options: list[Hashable],
    chosen: Collection[str],
    roles: Mapping[Hashable, str | None],
) -> list[Hashable]:
    """Those of several latitudes, or longitudes, that are the likeliest to be a variable's."""
    names = [variable] if variable is not None else [*dataset.data_vars]
    data = [dataset.variables[name] for name in names if name not in options]
    most = max((array.ndim for array in data), default=0)
    data = [array for array in data if array.ndim == most]
    dims = {dim for array in data for dim in array.dims}
    listed = " ".join(str(_attribute(array, "coordinates")) for array in data).split()
    # A position that the variable lists, or the user chooses, may lack CF's units.
    if chosen or (options and {*listed, *dataset.indexes}.isdisjoint(options)):
        unmarked = [name for name in (*chosen, *listed) if roles.get(name, "") is None]
        pattern = re.compile(_POSITION_NAME.format(ours))
        options = list(dict.fromkeys([*options, *filter(pattern.fullmatch, unmarked)]))
    if len(options) < 2:
        return options
    bounds = {_attribute(array, "bounds") for array in dataset.variables.values()}
    for preferred in (
        dataset.variables.keys() - bounds,
        chosen,
        [name for name in options if set(dataset[name].dims) <= dims],
        listed,
        dataset.indexes,
        [name for name in options if roles.get(name)],
        [name for name in options if dataset[name].attrs.get("standard_name") in STANDARD_NAMES],
    ):
        options = [name for name in options if name in preferred] or options
    first, *others = (xr.DataArray(dataset[name].variable) for name in options)
    is_clear = not roles.get(options[0]) or all(first.equals(other) for other in others)
    return options[:1] if is_clear else options


def find(dataset: xr.Dataset) -> dict[str, Hashable]:
    """The name in `dataset` of each coordinate of `NAMES` that it has."""
    found = {}
    for ours, options in matches(dataset).items():
        if len(options) > 1 and ours not in options:
            raise InputError(
                f"Any of {first_few(options)} may be the data's {NAMES[ours][1]}. Drop the others, "
                "or name one in the variable's `coordinates` attribute."
            )
        found[ours] = options[0]
    if found.get("time") == "valid_time" and "lead_time" in found and "init_time" in found:
        del found["time"]  # A forecast's valid times keep their own name.
    return found


def _renamed(dataset: xr.Dataset, found: CoordinateNames) -> xr.Dataset:
    """`dataset` with our names for its coordinates, in its own order."""
    new_names: dict[Hashable, str] = {theirs: ours for ours, theirs in found.items()}
    for ours, theirs in found.items():
        # Another variable may have the name, as a rotated grid's axis does.
        is_own_axis = ours not in dataset.variables and dataset[theirs].dims == (ours,)
        if ours in (*dataset.variables, *dataset.dims) and not is_own_axis:
            new_names.setdefault(ours, f"{ours}_")
    # It warns that a variable which takes its axis's name gets no index.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        dataset = dataset.rename({old: new for old, new in new_names.items() if old != new})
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
    for part in (slice(len(order)), slice(len(order) - 1, None, -1)):
        if (order == np.arange(len(order))[part]).all():
            return part
    return order
