"""The values of a user's file at one level, with all kinds of gaps taken out."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from spectrove.errors import first_few, suggest
from spectrove.geo import calendars, cf, decoding
from spectrove.geo.units import conversion, converts
from spectrove.io.roots import public_url
from spectrove.progress import progress
from spectrove.splits.layout import as_text, flattened
from spectrove.tasks import attributes, marks
from spectrove.tasks.fields import Grid, Indices, Points, Values
from spectrove.tasks.file_layout import FileLayout
from spectrove.tasks.profiles import further_coordinates
from spectrove.tasks.source import GRID

_LOADED_BYTES = 64 << 20
_FAR_FROM_ZERO = ("K", "psu", "Pa", "ppm")


@dataclass(frozen=True)
class FileValues(FileLayout):
    """A file's variable as a grid or as points, in the file's own units and calendar."""

    @property
    def _own(self) -> Grid | Points:
        """The variable in the file's own units, calendar and times."""
        return self._grid() if self.is_grid else self._points

    def _masked(self, variable: xr.Variable) -> xr.Variable:
        return decoding.masked(variable) if self.cut_format > 1 else variable

    def _gaps_as_nan(self, values: NDArray[Any]) -> Values:
        values = values.astype(np.result_type(self.array.dtype, np.float32))
        numbers = [mark for mark in self._marks if not isinstance(mark, str)]
        is_marked = _is_among(values, numbers, self.array.variable)
        values[np.isinf(values) | is_marked] = np.nan
        return values

    def _grid(self) -> Grid:
        """Not cached: it refers to `self`, and a cycle would keep the user's file open."""
        times, positions, variable, axis = self._states

        def read(rows: Indices) -> Values:
            wanted, inverse = np.unique(positions[rows], return_inverse=True)
            is_run = wanted[-1] - wanted[0] < len(wanted)
            states = variable.isel({axis: slice(wanted[0], wanted[-1] + 1) if is_run else wanted})
            with self._reading():
                values = states.compute().transpose(axis, "lat", "lon").to_numpy()
            return self._gaps_as_nan(values[inverse])

        return Grid(times, self.array["lat"].to_numpy(), self.array["lon"].to_numpy(), read)

    @cached_property
    def _states(self) -> tuple[calendars.Seconds, Indices, xr.Variable, Hashable]:
        """A grid's ascending times, where each is stored, its one level, and its time dimension."""
        for key in ("without", "within", "average_over"):
            if getattr(self.reading, key):
                raise self.refusal("is a grid, which has no rows", "Remove", key)
        where = {self._our_name(name): value for name, value in self.reading.where.items()}
        if where.keys() & GRID:
            raise self.refusal(
                "is a grid, which data.lat, lon, start and end crop", "Keep only levels in", "where"
            )
        try:
            array = self.array.sel(where)
        except (KeyError, ValueError, TypeError) as error:
            raise self.refusal(
                f"has no {self.reading.where}, but {_levels(self.array)}", "Correct", "where"
            ) from error
        axis = max(array["time"].dims, key=array.sizes.__getitem__, default=None)
        if extra := [dim for dim in array.dims if dim not in (axis, "lat", "lon")]:
            if any(array.sizes[dim] > 1 for dim in extra):
                raise self.refusal(
                    f"has several values of {_levels(array)}", "Choose one with", "where"
                )
            array = array.squeeze(extra)
        stamps = self._seconds(array["time"].to_numpy().ravel())
        times, positions = np.unique(stamps, return_index=True)
        if len(times) < len(stamps):
            raise self.refusal("has the same time twice", "Drop the repeated states")
        variable = self._masked(array.variable)
        if axis is None or variable.nbytes <= _LOADED_BYTES:
            with self._reading():
                variable = variable.compute()
        if axis is None:
            axis, variable = "time", xr.DataArray(variable).expand_dims("time").variable
        return times, positions, variable, axis

    @cached_property
    def _points(self) -> Points:
        column, reading = self._column, self.reading
        values = self._gaps_as_nan(column(self._name))
        kept = np.isfinite(values)
        for conditions, wanted in ((reading.where, True), (reading.without, False)):
            for name, listed in conditions.items():
                kept &= self._holds(name, column(name), listed) == wanted
        for name, limits in reading.within.items():
            if (held := column(name)).dtype.kind not in "fiu":
                raise self.refusal(f"has no numbers in {name}", "Correct", "within")
            kept &= (held >= min(limits)) & (held <= max(limits))
        if not kept.any():
            raise self.refusal(f"has no {self._name} left", "Check the file, and", "where")
        lat, lon = (column(name)[kept].astype(np.float64) for name in ("lat", "lon"))
        cf.check_positions(lat, lon, public_url(self.url))
        is_named = self.platform_field != "platform_id" or "platform_id" in self.dataset.variables
        platforms = _text(column(self.platform_field)[kept] if is_named else np.full(len(lat), ""))
        points = Points(self._seconds(column("time")[kept]), lat, lon, values[kept], platforms)
        if self._is_strict:
            self._check_one_level(points, kept)
        rank = pd.factorize(points.platforms, sort=True)[0]
        return points[np.lexsort([points.values, points.lon % 360, points.lat, rank, points.times])]

    def _column(self, name: str) -> NDArray[Any]:
        """A variable, or the positions along a dimension, with one value for each point."""
        name, sizes = self._our_name(name), self.array.sizes
        if name in self._opened.encoding.get("repeated_columns", ()):
            raise self.refusal(f"has several columns named {name}", "Keep one")
        known = [*self._columns, *GRID, self._name]
        if name not in known:
            raise self.refusal(f"has no column {name!r}", suggest(name, known)[:-1])
        variable = self.dataset[name].variable
        if name == self._name or (variable.dtype.kind == "f" and name not in GRID):
            variable = self._masked(variable)
        with self._reading():
            return flattened(variable.compute(), sizes)

    @property
    def _columns(self) -> dict[str, attributes.Attributes]:
        """The attributes of all else that has one value for each point."""
        dims = set(self.array.dims)
        return {str(dim): {} for dim in self.array.dims if dim not in GRID} | {
            str(name): variable.attrs
            for name, variable in self.dataset.variables.items()
            if set(variable.dims) <= dims and name not in (*GRID, self._name)
        }

    def _holds(self, name: str, column: NDArray[Any], listed: object) -> NDArray[np.bool_]:
        wanted, held = _text(np.array(listed, object, ndmin=1)), _text(column)
        if absent := set(wanted) - set(held):
            value = min(absent)
            raise self.refusal(f"has no {name} {value!r}", suggest(value, set(held))[:-1])
        return pd.Index(held).isin(wanted)

    def _check_one_level(self, points: Points, kept: NDArray[np.bool_]) -> None:
        reading, own = self.reading, {*GRID, "platform_id", self.platform_field}
        own_dims = {
            dim for name in own & set(self.dataset.variables) for dim in self.dataset[name].dims
        }
        columns = {
            name: attrs
            for name, attrs in self._columns.items()
            if name not in own and (name not in own_dims or name in self.dataset.variables)
        }
        further = further_coordinates(
            points,
            columns,
            lambda name: self._column(name)[kept],
            [str(dim) for dim in self.array.dims if dim not in own_dims],
            [*map(self._our_name, [*reading.where, *reading.within, *reading.average_over])],
        )
        if further:
            name = further[0]
            raise self.refusal(
                f"has values of {self._name} at one site that differ in {first_few(further)}, as "
                "in a profile",
                f"Choose a level with 'where: {{{name}: VALUE}}' or a layer with "
                f"'within: {{{name}: [LOW, HIGH]}}'. To mix them all, list it in",
                "average_over",
            )

    @cached_property
    def _extremes(self) -> tuple[marks.Numbers, marks.Numbers]:
        """Its lowest and highest values that are data, and those that look like marks for gaps."""
        field = self._own

        def blocks(grid: Grid) -> Iterator[Values]:
            with progress("checking", len(grid.times), "state") as advance:
                for times, states in grid.blocks():
                    yield states
                    advance(len(times))

        values, counts = marks.extremes(
            blocks(field) if isinstance(field, Grid) else [field.values]
        )
        if not len(values):
            raise self.refusal(f"has no values of {self._name}", "Check its fill, and", "missing")
        if (is_mark := marks.suspects(values, counts)).any():
            is_mark &= ~_is_among(values, self._known_data, self.array.variable)
        return values[~is_mark], values[is_mark]

    @property
    def _known_data(self) -> list[float]:
        """Values that are no marks: no rain, full cover, a limit, and those of `not_missing`."""
        known = [*decoding.valid_range(self.array.variable), *np.ravel(self.reading.not_missing)]
        if converts(units := self.units or "1", "%") and conversion(units, "%")[0] >= 1:
            return [*known, 0, 1, 100, *np.ravel(self.array.attrs.get("flag_values", ()))]
        return known if any(converts(units, other) for other in _FAR_FROM_ZERO) else [*known, 0]

    def _check_marks(self) -> None:
        if listed := ", ".join(f"{mark:.7g}" for mark in self._extremes[1]):
            raise self.refusal(
                f"holds {listed} in {self._name}, which looks like a mark for no value",
                f"If it is data, give [{listed}] as data.read.{self.part}.not_missing, and else as",
                "missing",
            )


def _levels(array: xr.DataArray) -> str:
    """A grid's further dimensions, with some of their values."""
    dims = [dim for dim in array.dims if dim not in GRID]
    return ", ".join(f"{dim} ({first_few(array[dim].to_numpy())})" for dim in dims) or "no levels"


def _is_among(values: Values, numbers: Any, variable: xr.Variable) -> NDArray[np.bool_]:
    """Which values are any of `numbers`, as nearly as float32 and the variable's packing tell."""
    is_packed = np.dtype(variable.encoding.get("dtype", float)).kind in "iu"
    step = abs(variable.encoding.get("scale_factor", 0)) if is_packed else 0
    found = np.zeros(values.shape, bool)
    for number in np.ravel(numbers):
        found |= np.isclose(values, number, rtol=5e-7, atol=step / 2)
    return found


def _text(values: NDArray[Any]) -> NDArray[np.object_]:
    index, distinct = pd.factorize(values)
    return np.array([*map(as_text, distinct), ""], object)[index]
