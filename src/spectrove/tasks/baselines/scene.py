"""A split as grids and points, and predictions for it in the contract's form."""

import math
import tempfile
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from spectrove.baselines.interface import SplitView, Training
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import MEMBER
from spectrove.geo import calendars
from spectrove.metrics.formula import turns
from spectrove.progress import progress
from spectrove.scoring.predictions.interface import rows_per_block
from spectrove.tasks.fields import Grid, Points, Values
from spectrove.tasks.seasons import as_one_cell

_IN_MEMORY_BYTES = 32 << 20
_FEWEST_MEMBERS = 2


class Scene:
    """What a baseline may read of one split."""

    def __init__(self, view: SplitView, contract: BenchmarkContract) -> None:
        self.view, self.contract = view, contract
        [(self.name, self.field)] = contract.targets.items()
        self.calendar: str = view.description.variables["time"].attrs["calendar"]
        self.is_gridded = "obs" not in view.description.sizes
        self.times, self.lat, self.lon = (view[name].read() for name in ("time", "lat", "lon"))

    @cached_property
    def turn(self) -> float:
        """A full circle in the target's units if it is a direction, and else 0."""
        return turns(self.contract)[self.name]

    @cached_property
    def valid_times(self) -> calendars.Seconds:
        """The time of each predicted state or point."""
        return self.view["valid_time"].read() if "valid_time" in self.view else self.times

    @cached_property
    def domain(self) -> NDArray[np.bool_]:
        return self.view["domain"].read().astype(bool)

    def series(self, name: str) -> Grid:
        array = self.view[name]
        return Grid(
            self.view[array.variable.dims[0]].read(), self.lat, self.lon, array.take, self.turn
        )

    @property
    def labels(self) -> Grid:
        """The labels as a series. Points give one cell, for they say little of any other place."""
        if self.is_gridded:
            return self.series(self.name)
        return as_one_cell(self._points(self.name, ""))

    @cached_property
    def observed(self) -> Grid | Points:
        if "observed_time" in self.view:
            return self._points("observed", "observed_")
        return self.series("observed")

    def _points(self, name: str, prefix: str) -> Points:
        times, lat, lon = (self.view[prefix + each].read() for each in ("time", "lat", "lon"))
        return Points(
            times, lat, lon, self.view[name].read(), np.full(len(times), "", object), self.turn
        )

    def everywhere(self, states: Values) -> Values:
        """States, or the values of a single cell, at each place of the output."""
        if not self.is_gridded:
            return states[..., 0, 0]
        return np.broadcast_to(states, (*states.shape[:-2], len(self.lat), len(self.lon)))

    def predictions(self, rows: Iterable[Values], members: int | None = None) -> xr.Dataset:
        """A submission, from its rows along the first dimension; `members` is their last axis.

        Under a probabilistic contract, a single estimate becomes an ensemble with no spread.
        """
        sizes = {dim: self.view.description.sizes[dim] for dim in self.field.dims}
        sizes |= {MEMBER: members} if members else {}
        shape = tuple(sizes.values())
        is_single = self.is_gridded and self._is_single_precision
        values = _stacked(rows, shape, np.dtype(np.float32 if is_single else np.float64))
        if self.contract.variant == "probabilistic" and not members:
            sizes[MEMBER] = _FEWEST_MEMBERS
            values = np.broadcast_to(values[..., None], (*shape, _FEWEST_MEMBERS))
        names = self.field.dims if self.is_gridded else ("time", "lat", "lon", "platform_id")
        predicted = xr.Dataset(
            {self.name: (tuple(sizes), values, {"units": self.field.units})},
            {name: self._coordinate(name) for name in names if name in self.view},
        )
        if size := latent_size(self.contract):
            predicted["latent"] = ("time", "component"), np.zeros((shape[0], size))
        return predicted

    @property
    def _is_single_precision(self) -> bool:
        variables = self.view.description.variables
        return self.name in variables and variables[self.name].dtype == "float32"

    def _coordinate(self, name: str) -> xr.Variable:
        array = self.view[name]
        if "calendar" in array.variable.attrs:
            return xr.Variable(array.variable.dims, calendars.dates(array.read(), self.calendar))
        return xr.Variable(array.variable.dims, array.read(), {"units": array.variable.units})


def is_linear(contract: BenchmarkContract) -> bool:
    """Whether the target's values may be added and scaled, as directions may not."""
    return all(field.quantity != "direction" for field in contract.targets.values())


def latent_size(contract: BenchmarkContract) -> int:
    return sum(each.sizes.get("component", 0) for each in contract.outputs)


def training_scene(training: Training) -> Scene:
    return Scene(training.train, training.contract)


@dataclass(frozen=True)
class SceneModel:
    """A fitted baseline, as a function of the scene to predict."""

    contract: BenchmarkContract
    function: Callable[[Scene], xr.Dataset]

    def predict(self, split: SplitView) -> xr.Dataset:
        return self.function(Scene(split, self.contract))


class _Spool:
    """An array in a temporary file. A lasting memory map would hold all that was ever read."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.shape, self.dtype, self.ndim = shape, dtype, len(shape)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __setitem__(self, row: int, values: Values) -> None:
        whole = np.ascontiguousarray(np.broadcast_to(values, self.shape[1:]), self.dtype)
        self._file.seek(row * whole.nbytes)
        self._file.write(whole.data)

    def __getitem__(self, part: tuple[slice, ...]) -> Values:
        return np.array(np.memmap(self._file, self.dtype, "r", shape=self.shape)[part])


def _stacked(rows: Iterable[Values], shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    """The rows as one array: in memory if it is small, and else a dask array on disk."""
    is_small = math.prod(shape) * dtype.itemsize <= _IN_MEMORY_BYTES
    values = np.empty(shape, dtype) if is_small else _Spool(shape, dtype)
    with progress("predicting", shape[0], "state") as advance:
        for number, row in enumerate(rows):
            values[number] = row
            advance(1)
    if is_small:
        return values
    import dask.array

    chunks = (rows_per_block(math.prod(shape[1:]) * dtype.itemsize), *shape[1:])
    return dask.array.from_array(values, chunks, name=False, meta=np.empty(0, dtype))
