"""What a baseline reads of a split, as grids and points, and its predictions as a dataset."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spectrove.baselines.interface import SplitView
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.metric_uses import turns
from spectrove.contracts.terms import MEMBER
from spectrove.geo import calendars
from spectrove.io.spool import Spool
from spectrove.progress import progress
from spectrove.scoring.predictions import rows_per_block
from spectrove.tasks.fields import Grid, Points, Values

if TYPE_CHECKING:
    import xarray as xr

_IN_MEMORY_BYTES = 32 << 20
_FEWEST_MEMBERS = 2


class FieldSplit:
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
        return self._points(self.name, "").as_one_cell()

    @cached_property
    def observed(self) -> Grid | Points:
        if "observed_time" in self.view:
            return self._points("observed", "observed_")
        return self.series("observed")

    def observed_grid(self) -> Grid:
        """The observations as a sparse grid."""
        if isinstance(self.observed, Grid):
            return self.observed
        return self.observed.binned(Grid.empty(self.times, self.lat, self.lon))

    def histories(self) -> Iterator[tuple[calendars.Seconds, Values]]:
        """For each forecast, the times and states that it is given, oldest first."""
        states = (row for block in self.view.blocks("state") for row in block["state"])
        return zip(history_times(self.view), states, strict=True)

    def _points(self, name: str, prefix: str) -> Points:
        times, lat, lon = (self.view[prefix + axis].read() for axis in ("time", "lat", "lon"))
        return Points(
            times, lat, lon, self.view[name].read(), np.full(len(times), "", object), self.turn
        )

    def everywhere(self, states: Values) -> Values:
        """States, or the values of a single cell, at each place of the output."""
        if not self.is_gridded:
            return states[..., 0, 0]
        return np.broadcast_to(states, (*states.shape[:-2], len(self.lat), len(self.lon)))

    def predictions(self, rows: Iterable[Values], members: int | None = None) -> "xr.Dataset":
        """A submission, from its rows along the first dimension; `members` is their last axis.

        Under a probabilistic contract, a single estimate becomes an ensemble with no spread.
        """
        import xarray as xr  # Late, since any contract asks each baseline whether it suits.

        sizes = {dim: self.view.description.sizes[dim] for dim in self.field.dims}
        sizes |= {MEMBER: members} if members else {}
        shape = tuple(sizes.values())
        stored = self.view.description.variables.get(self.name)
        is_single = self.is_gridded and stored and stored.dtype == "float32"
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

    def _coordinate(self, name: str) -> tuple[Any, ...]:
        array = self.view[name]
        if "calendar" in array.variable.attrs:
            return array.variable.dims, calendars.dates(array.read(), self.calendar)
        return array.variable.dims, array.read(), {"units": array.variable.units}


def history_times(view: SplitView) -> calendars.Seconds:
    """(init_time, history): the time of each state that a forecast is given."""
    starts, history = view["init_time"], view["history"]
    given, offsets, units = starts.read()[:, None], history.read(), history.variable.units
    if units == "months":
        calendar = starts.variable.attrs["calendar"]
        return calendars.month_starts(calendars.months(given, calendar) + offsets, calendar)
    seconds = {"days": calendars.DAY, "hours": calendars.HOUR, "minutes": 60}.get(units, 1)
    return np.asarray(given + offsets * seconds)


def is_linear(contract: BenchmarkContract) -> bool:
    """Whether the target is a field whose values may be added and scaled, as directions may not."""
    quantities = [field.quantity for field in contract.targets.values()]
    return not contract.by_record and "direction" not in quantities


def latent_size(contract: BenchmarkContract) -> int:
    return sum(carrier.sizes.get("component", 0) for carrier in contract.outputs)


@dataclass(frozen=True)
class FieldModel:
    """A fitted baseline, as a function of the split to predict."""

    contract: BenchmarkContract
    function: Callable[[FieldSplit], "xr.Dataset"]

    def predict(self, split: SplitView) -> "xr.Dataset":
        return self.function(FieldSplit(split, self.contract))


def _stacked(rows: Iterable[Values], shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    """The rows as one array: in memory if it is small, and else a dask array on disk."""
    spool = (
        Spool(dtype, shape[1:]) if math.prod(shape) * dtype.itemsize > _IN_MEMORY_BYTES else None
    )
    values = np.empty(shape if spool is None else 0, dtype)
    with progress("predicting", shape[0], "state") as advance:
        for number, row in enumerate(rows):
            if spool is None:
                values[number] = row
            else:
                spool.append(np.broadcast_to(row, (1, *shape[1:])))
            advance(1)
    if spool is None:
        return values
    import dask.array

    chunks = (rows_per_block(math.prod(shape[1:]) * dtype.itemsize), *shape[1:])
    return dask.array.from_array(spool, chunks, name=False, meta=np.empty(0, dtype))
