"""Where and when the values of a dataset are, whether it is a grid, stations or loose points."""

import math
from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from spectrove.errors import InputError, suggest
from spectrove.geo import calendars, cf
from spectrove.geo.sphere import Floats

GeoData = xr.Dataset | xr.DataArray | pd.DataFrame


class Locations:
    """Where and when the values of a dataset are.

    The data is seen as a table of (times, places). A grid's cells, or stations, are places that
    share one time axis. Loose points are a single row, in which each place has its own time.
    `lat`, `lon`, `platform`, `days`, `year` and `month` are arrays that broadcast to that table.
    """

    def __init__(self, data: GeoData, platform_field: str | None = None) -> None:
        self.dataset = dataset = _as_dataset(data)
        self._names = cf.find(dataset)
        if platform_field in dataset.variables:
            self._names["platform_id"] = platform_field
        elif platform_field not in (None, "platform_id"):
            self._names.pop("platform_id", None)
        self._platform_field = platform_field or "platform_id"
        place_dims = {
            dim: None
            for name in ("lat", "lon", "platform_id")
            if self.has(name)
            for dim in self._variable(name).dims
        }
        time_dims = self._variable("time").dims if self.has("time") else ()
        self.has_time_axis = len(time_dims) == 1 and time_dims[0] not in place_dims
        if not self.has_time_axis:
            place_dims |= dict.fromkeys(time_dims)
        self._place_sizes = {dim: dataset.sizes[dim] for dim in place_dims}
        self.places = math.prod(self._place_sizes.values())
        self.sizes: dict[Hashable, int] = {
            **{dim: dataset.sizes[dim] for dim in time_dims if self.has_time_axis},
            **self._place_sizes,
        }
        self.shape = dataset.sizes[time_dims[0]] if self.has_time_axis else 1, self.places
        if 0 in self.sizes.values():
            raise InputError("The data is empty. Check the selection that made it.")

    @property
    def lat(self) -> Floats:
        return self.positions[0]

    @property
    def lon(self) -> Floats:
        return self.positions[1]

    @property
    def platform(self) -> NDArray[np.str_]:
        index, ids = self.platforms
        return np.array(ids)[index]

    @property
    def days(self) -> Floats:
        """Since 1970, in the data's calendar."""
        return self.by_time(self.times / calendars.DAY)

    @property
    def year(self) -> NDArray[np.int64]:
        return self.by_time(calendars.months(self.times, self.calendar) // 12 + 1970)

    @property
    def month(self) -> NDArray[np.int64]:
        """From 1 to 12."""
        return self.by_time(calendars.months(self.times, self.calendar) % 12 + 1)

    def by_time(self, values: NDArray[Any]) -> NDArray[Any]:
        """One value for each of `times`, shaped to broadcast to the table."""
        return values[:, None] if self.has_time_axis else values

    def has(self, name: str) -> bool:
        return self._names.get(name) in self.dataset.variables

    def _variable(self, name: str) -> xr.Variable:
        if not self.has(name):
            wanted = self._platform_field if name == "platform_id" else name
            raise InputError(
                f"The data has no coordinate or column {wanted!r}. "
                + suggest(wanted, map(str, self.dataset.variables))
            )
        return self.dataset.variables[self._names[name]]

    def by_place(self, name: str) -> NDArray[Any]:
        return flattened(self._variable(name), self._place_sizes)

    @cached_property
    def positions(self) -> tuple[Floats, Floats]:
        """The latitude and longitude of each place."""
        lat, lon = (self.by_place(name).astype(np.float64, copy=False) for name in ("lat", "lon"))
        cf.check_positions(lat, lon, "The data")
        return lat, lon

    @cached_property
    def times(self) -> calendars.Seconds:
        """The time axis, or else the time of each place."""
        values = self._variable("time").to_numpy() if self.has_time_axis else self.by_place("time")
        return calendars.seconds(values)

    @property
    def calendar(self) -> str:
        return calendars.calendar_of(self._variable("time").to_numpy())

    @cached_property
    def platforms(self) -> tuple[NDArray[np.intp], list[str]]:
        """Each place's index among the sorted platform ids, and those ids."""
        index, ids = pd.factorize(self.by_place("platform_id"), sort=True)
        names = list(map(as_text, ids))
        if index.min() < 0 or "" in names:
            raise InputError(f"Some points have no {self._platform_field}. Name them or drop them.")
        return index, names

    @property
    def measured(self) -> list[Hashable]:
        """The numeric variables that have a value for each time and place."""
        return [
            name
            for name, values in self.dataset.data_vars.items()
            if values.dtype.kind in "fiu"
            and set(values.dims) == set(self.sizes)
            and name not in self._names.values()
        ]

    def table(self, name: Hashable) -> Floats:
        """A variable as (times, places), or as one row where there is no time axis."""
        values = self.dataset[name].transpose(*self.sizes).to_numpy()
        return values.astype(np.float64, copy=False).reshape(-1, self.places)

    def labelled(self, table: NDArray[Any]) -> xr.DataArray:
        """The inverse of `table`, with the dataset's coordinates."""
        coords = {
            name: coordinate
            for name, coordinate in self.dataset.coords.items()
            if set(coordinate.dims) <= set(self.sizes)
        }
        return xr.DataArray(table.reshape(tuple(self.sizes.values())), coords, tuple(self.sizes))


def flattened(variable: xr.Variable, sizes: Mapping[Hashable, int]) -> NDArray[Any]:
    """A variable, repeated along the dimensions of `sizes` that it lacks, as one row."""
    return np.ravel(variable.set_dims(sizes))  # type: ignore[no-untyped-call]


def as_text(label: object) -> str:
    """An id or a category as text, so that 7, 7.0 and b"7" are one."""
    if isinstance(label, float | np.floating):
        return str(label).removesuffix(".0")
    return label.decode() if isinstance(label, bytes) else str(label)


def _as_dataset(data: GeoData) -> xr.Dataset:
    if isinstance(data, xr.DataArray):
        return data.to_dataset(name=data.name or "values").assign_attrs(data.attrs)
    if isinstance(data, pd.DataFrame):
        frame = data.reset_index(drop=not any(data.index.names), allow_duplicates=True)
        columns = {name: ("obs", column.to_numpy()) for name, column in frame.items()}
        return xr.Dataset(columns, attrs=data.attrs)
    if not isinstance(data, xr.Dataset):
        raise InputError(
            f"A {type(data).__name__} has no named positions or times. Give an xarray object or a "
            "DataFrame; in scikit-learn, pass one as groups=, or use cv=splitter.folds(data)."
        )
    return data
