"""A dataset that is put together array by array, and read from a user's files as it is built."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from spectrove.contracts.terms import Quantity
from spectrove.datasets.schema import Description, Dtype, Variable
from spectrove.geo import calendars
from spectrove.geo.units import converts
from spectrove.tasks.fields import Grid, Points, Values

_ArrayKind = Literal["coordinate", "input", "label"]


@dataclass
class CutDataset:
    """A `Source` for the builder. Grids are read only as their shards are written."""

    description: Description
    calendar: str
    units: str
    dtype: Dtype
    quantity: Quantity
    _whole: dict[str, NDArray[Any]] = field(default_factory=dict)
    _readers: dict[str, Callable[[slice], Values]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.description.name

    def constants(self) -> Mapping[str, NDArray[Any]]:
        return self._whole

    def rows(self, dim: str, start: int, stop: int) -> Mapping[str, NDArray[Any]]:
        variables = self.description.variables
        return {
            name: read(slice(start, stop)).astype(variables[name].dtype, copy=False)
            for name, read in self._readers.items()
            if variables[name].dims[0] == dim
        }

    @property
    def _attrs(self) -> dict[str, str]:
        """CF's mark for a difference, which it allows only for temperatures."""
        is_marked = self.quantity == "difference" and self.units and converts(self.units, "K")
        return {"units_metadata": "temperature: difference"} if is_marked else {}

    def _declare(self, name: str, variable: Variable, sizes: Mapping[str, int]) -> None:
        self.description = msgspec.structs.replace(
            self.description,
            sizes=self.description.sizes | dict(sizes),
            variables=self.description.variables | {name: variable},
        )

    def add(
        self,
        name: str,
        dims: tuple[str, ...],
        values: NDArray[Any],
        kind: _ArrayKind = "coordinate",
        units: str = "",
        **attrs: str,
    ) -> None:
        """Add an array that is in memory."""
        dtype: Any = "str" if values.dtype.kind == "O" else values.dtype.name
        variable = Variable(dims=dims, dtype=dtype, kind=kind, units=units, attrs=attrs)
        self._declare(name, variable, dict(zip(dims, values.shape, strict=True)))
        self._whole[name] = values

    def add_times(
        self,
        name: str,
        dims: tuple[str, ...],
        times: calendars.Seconds,
        kind: _ArrayKind = "coordinate",
    ) -> None:
        self.add(name, dims, times, kind, calendars.UNITS, calendar=self.calendar)

    def add_axes(self, grid: Grid) -> None:
        self.add_times("time", ("time",), grid.times)
        self.add("lat", ("lat",), grid.lat, units="degrees_north")
        self.add("lon", ("lon",), grid.lon, units="degrees_east")

    def add_states(
        self,
        name: str,
        dims: tuple[str, ...],
        kind: _ArrayKind,
        series: Grid,
        times: calendars.Seconds,
    ) -> None:
        """Add the states of `series` at `times`, which has the dimensions `dims`."""
        variable = Variable(
            dims=(*dims, "lat", "lon"),
            dtype=self.dtype,
            kind=kind,
            units=self.units,
            attrs=self._attrs,
        )
        self._declare(name, variable, {"lat": len(series.lat), "lon": len(series.lon)})
        self._readers[name] = lambda rows: series.at(times[rows])

    def add_places(self, points: Points, dim: str, kind: _ArrayKind, prefix: str = "") -> None:
        """Add where and when each point is."""
        self.add_times(f"{prefix}time", (dim,), points.times, kind)
        self.add(f"{prefix}lat", (dim,), points.lat, kind, "degrees_north")
        self.add(f"{prefix}lon", (dim,), points.lon, kind, "degrees_east")
        if points.platforms.any():
            self.add(f"{prefix}platform_id", (dim,), points.platforms, kind)

    def add_values(self, name: str, dim: str, kind: _ArrayKind, values: Values) -> None:
        self.add(name, (dim,), values.astype(np.float64), kind, self.units, **self._attrs)
