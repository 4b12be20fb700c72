"""What the field baselines share: a split as grids and points, a model, and a climatology."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from spectrove.array_types import Floats, Mask
from spectrove.baselines.interface import Baseline, Model, SplitView, Training, UnsuitedError
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.metric_uses import turns
from spectrove.contracts.terms import MEMBER
from spectrove.errors import InputError
from spectrove.geo.calendars import Seconds, dates, months
from spectrove.io.spool import Spool
from spectrove.progress import progress
from spectrove.scoring.examples import history_times
from spectrove.scoring.predictions.datatypes import rows_per_block
from spectrove.tasks.fields import GRID_DIMS, Grid, Points, stored_field
from spectrove.tasks.seasonal_means import Frequency, LeapDay, SeasonalMeans

if TYPE_CHECKING:
    import xarray as xr

_IN_MEMORY_BYTES = 32 << 20


class FieldSplit:
    """What a baseline may read of one split."""

    def __init__(self, view: SplitView, contract: BenchmarkContract) -> None:
        self.view, self.contract = view, contract
        [self.target] = contract.targets
        self.turn = turns(contract)[self.target]
        self.calendar: str = view.description.variables["time"].attrs["calendar"]
        self.is_gridded = "obs" not in view.description.sizes
        self.times, self.lat, self.lon = (view[name].read() for name in GRID_DIMS)
        self.valid_times = view["valid_time"].read() if "valid_time" in view else self.times
        size = sum(carrier.sizes.get("component", 0) for carrier in contract.outputs)
        self.latent = np.zeros((len(self.times), size))
        """A representation's code for each state, for the baseline to fill in."""

    @cached_property
    def domain(self) -> Mask:
        return self.view["domain"].read().astype(bool)

    def series(self, name: str) -> Grid:
        """A variable as grids. Points give one cell, for they say little of any other place."""
        field = stored_field(self.view, name, self.turn)
        return field if isinstance(field, Grid) else field.as_one_cell()

    @cached_property
    def observed(self) -> Grid | Points:
        return stored_field(self.view, "observed", self.turn)

    def histories(self) -> Iterator[tuple[Seconds, Floats]]:
        """For each forecast, the times and states that it is given, oldest first."""
        states = (row for block in self.view.blocks("state") for row in block["state"])
        return zip(history_times(self.view), states, strict=True)

    def everywhere(self, states: Floats) -> Floats:
        """States, or the values of a single cell, at each place of the output."""
        if not self.is_gridded:
            return states[..., 0, 0]
        return np.broadcast_to(states, (*states.shape[:-2], len(self.lat), len(self.lon)))


@dataclass(frozen=True)
class FieldModel:
    """A fitted baseline. Under a probabilistic contract, one estimate is given as two members."""

    contract: BenchmarkContract
    blocks: Callable[[FieldSplit], Iterable[Floats]]
    """A split's predictions, a few rows at a time. An ensemble's members are the last axis."""

    def predict(self, view: SplitView) -> "xr.Dataset":
        import xarray as xr  # It is slow to import, and `suits` has no need of it.

        split, stored = FieldSplit(view, self.contract), view.description.variables
        name, field = split.target, self.contract.targets[split.target]
        dtype = "float32" if name in stored and stored[name].dtype == "float32" else "float64"
        values = _stacked(self.blocks(split), view.description.sizes[field.dims[0]], dtype)
        if self.contract.variant == "probabilistic" and values.ndim == len(field.dims):
            values = np.broadcast_to(values[..., None], (*values.shape, 2))
        predicted = xr.Dataset()
        predicted[name] = (*field.dims, MEMBER)[: values.ndim], values, {"units": field.units}
        for axis in field.dims if split.is_gridded else (*GRID_DIMS, "platform_id"):
            if axis in view and "calendar" in stored[axis].attrs:
                predicted.coords[axis] = stored[axis].dims, dates(view[axis].read(), split.calendar)
            elif axis in view:
                attrs = {"units": stored[axis].units}
                predicted.coords[axis] = stored[axis].dims, view[axis].read(), attrs
        if split.latent.size:
            predicted["latent"] = ("time", "component"), split.latent
        return predicted


def _stacked(blocks: Iterable[Floats], rows: int, dtype: str) -> Any:
    """The blocks as one array: in memory if it is small, and else a dask array on disk."""
    spool = None
    with progress("predicting", rows, "state") as advance:
        for block in blocks:
            spool = spool or Spool(dtype, block.shape[1:])
            spool.append(block)
            advance(len(block))
    assert spool
    if rows * spool[0].nbytes <= _IN_MEMORY_BYTES:
        return spool[:]
    import dask.array

    chunks = (rows_per_block(spool[0].nbytes), *spool.shape[1:])
    return dask.array.from_array(spool, chunks, name=False, meta=np.empty(0, dtype))


class SeasonalBaseline(Baseline, frozen=True, kw_only=True):
    """A baseline that learns a climatology, to predict with or for its anomalies and gaps."""

    # A bound on the int would crash msgspec's garbage collection, beside a fixed tuple.
    years: int | tuple[int, int] | None = None
    """The last so many years of training, or the first and the last year. By default all."""
    frequency: Frequency = "monthly"
    leap_day: LeapDay = "merge"
    """29 February counts as the 28th, is a day of its own, or is dropped from the fit."""

    def fit(self, training: Training) -> Model:
        contract, train = training.contract, FieldSplit(training.train, training.contract)
        if self.leap_day == "own" and self.frequency != "daily":
            self.refuse_unused(contract, "unless the frequency is daily", "leap_day")
        series = train.series(train.target)
        year = months(series.times, train.calendar) // 12 + 1970
        if isinstance(self.years, int):
            series = series[year > year[-1] - self.years]
        elif self.years:
            series = series[(year >= self.years[0]) & (year <= self.years[1])]
        if not len(series.times):
            raise UnsuitedError(
                f"The climatology's years are {self.years}, but training runs from {year[0]} to "
                f"{year[-1]}. Choose years among those."
            )
        by_hour = contract.cut_format > 1
        means = SeasonalMeans(series, train.calendar, self.frequency, self.leap_day, by_hour)
        return FieldModel(contract, partial(self.blocks, means))

    def blocks(self, means: SeasonalMeans, split: FieldSplit) -> Iterator[Floats]:
        """The `FieldModel.blocks`, given the training labels' climatology."""
        raise NotImplementedError

    def refuse_unused(self, contract: BenchmarkContract, reason: str, *settings: str) -> None:
        """Refuse `settings`, by default the climatology's, that were changed to no effect."""
        for name in settings or SeasonalBaseline.__struct_fields__:
            if contract.cut_format > 1 and getattr(self, name) != getattr(type(self)(), name):
                raise InputError(
                    f"{contract.name}: baselines: the setting {name} has no effect {reason}. "
                    "Remove it."
                )


def is_linear(contract: BenchmarkContract) -> bool:
    """Whether the target is a field whose values may be added and scaled, as directions may not."""
    quantities = [field.quantity for field in contract.targets.values()]
    return not contract.by_record and "direction" not in quantities
