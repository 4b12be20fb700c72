"""Where and when the values of a dataset are, whether it is a grid, stations or loose points."""

import math
from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from spectrove.array_types import Floats, Integers, Mask
from spectrove.errors import InputError, suggest
from spectrove.geo import calendars, cf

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
        if platform_field in dataset.variables or platform_field not in (None, "platform_id"):
            self._names["platform_id"] = platform_field
        placing = filter(self.has, ("lat", "lon", "platform_id"))
        place_dims = [dim for name in placing for dim in self._variable(name).dims]
        time_dims = self._variable("time").dims if self.has("time") else ()
        self.has_time_axis = len(time_dims) == 1 and time_dims[0] not in place_dims
        axis, along_places = (time_dims, ()) if self.has_time_axis else ((), time_dims)
        self._place_sizes = {dim: dataset.sizes[dim] for dim in (*place_dims, *along_places)}
        self.sizes = {dim: dataset.sizes[dim] for dim in axis} | self._place_sizes
        self.places = math.prod(self._place_sizes.values())
        self.shape = dataset.sizes[axis[0]] if axis else 1, self.places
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
        own = self._names.get(name, name)
        if not self.has(name):
            remedy = suggest(str(own), map(str, self.dataset.variables))
            raise InputError(f"The data has no coordinate or column {own!r}. {remedy}")
        return self.dataset.variables[own]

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
    def platforms(self) -> tuple[Integers, list[str]]:
        """Each place's index among the sorted platform ids, and those ids."""
        index, ids = pd.factorize(self.by_place("platform_id"), sort=True)
        names = list(map(as_text, ids))
        if index.min() < 0 or "" in names:
            field = self._names["platform_id"]
            raise InputError(f"Some points have no {field}. Name them or drop them.")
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

    def points(self, held: Mask, *, placed: bool = True) -> pd.DataFrame:
        """The time, or 0, and the position of each `held` entry of the table, indexed by place."""
        step, place = np.nonzero(held)
        time = self.times[step if self.has_time_axis else place] if self.has("time") else 0
        position = {"lat": self.lat[place], "lon": self.lon[place] % 360} if placed else {}
        return pd.DataFrame({**position, "time": time}, place)

    def labelled(self, table: NDArray[Any]) -> xr.DataArray:
        """The inverse of `table`, with the dataset's coordinates."""
        coords = self.dataset.drop_dims(self.dataset.sizes.keys() - self.sizes).coords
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
