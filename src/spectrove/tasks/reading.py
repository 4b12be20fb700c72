"""One variable of a user's file, in the benchmark's units, calendar and time step."""

import hashlib
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from spectrove.documents import content_hash
from spectrove.errors import InputError, first_few, suggest
from spectrove.formats import calendars, cf
from spectrove.formats.coordinate_names import NAMES
from spectrove.formats.files import is_zarr
from spectrove.formats.units import conversion
from spectrove.progress import progress
from spectrove.scoring.plan import Reading
from spectrove.scoring.terms import Quantity
from spectrove.splits.layout import as_text, flattened
from spectrove.store.root import Root, file_at, public_url
from spectrove.tasks.fields import Grid, Indices, Points, Values
from spectrove.tasks.source import GRID
from spectrove.tasks.stepping import outlasts, stepped_grid, stepped_points
from spectrove.tasks.steps import Step

_LOADED_BYTES = 64 << 20
_MISSING_MARKS: tuple[float, ...] = (
    99.9,
    99.99,
    999,
    999.9,
    999.99,
    9999,
    9999.9,
    99999,
    9.99e8,
    32767,
    32768,
)
_MISSING_MARKS += (1e20, 1e30, 1e34, 1e35, 1e36, 9.96921e36)


def file_hash(url: str) -> str:
    """SHA-256 of a file, or of the names and contents of a Zarr store's files."""
    if is_zarr(url):
        folder = Root.at(url)
        sizes = folder.sizes()
    else:
        folder, key = file_at(url)
        with folder.open(key) as file:
            sizes = {key: file.seek(0, 2)}
    hashes = {}
    with progress("hashing", sum(sizes.values()) >> 20, "MB") as advance:
        for key in sizes:
            with folder.open(key) as file:
                digest = hashlib.sha256()
                while block := file.read(1 << 22):
                    digest.update(block)
                    advance(len(block) >> 20)
            hashes[key] = digest.hexdigest()
    return content_hash(hashes) if len(hashes) != 1 else hashes[key]


@dataclass(frozen=True)
class File:
    """A file as a contract reads it for one `part`."""

    url: str
    part: str
    reading: Reading
    usual_name: str = ""
    standard_name: str = ""
    platform_field: str = "platform_id"
    target: "File | None" = None
    """The target's file, if this is another one."""
    cut_format: int = 2
    lenient: bool = False
    """Whether it is read for a draft's estimates: suspected marks are gaps, and no refusal."""

    def refusal(self, problem: str, remedy: str, setting: str = "") -> InputError:
        place = f" data.read.{self.part}.{setting} in the contract" if setting else ""
        place += ", or give --variable" * (setting == "variable" and self.part == "target")
        return InputError(f"{public_url(self.url)} {problem}. {remedy}{place}.")

    @cached_property
    def dataset(self) -> xr.Dataset:
        numeric = filter(None, [self.reading.variable or self.usual_name])
        dataset = cf.open_dataset(
            self.url, date_format=self.reading.date_format or None, numeric=list(numeric)
        )
        for name in ("lat", "lon", "time"):
            if name not in dataset.coords:
                raise self.refusal(
                    f"has no {name} coordinate", f"Name it one of: {', '.join(NAMES[name])}"
                )
            if not dataset[name].size:
                raise self.refusal(f"is empty along {name}", "Check the selection that made it")
        return dataset

    @cached_property
    def candidates(self) -> list[str]:
        """The variables that have a number for each time and place."""
        needed = {dim for name in ("lat", "lon", "time") for dim in self.dataset[name].dims}
        return [
            str(name)
            for name, each in self.dataset.data_vars.items()
            if each.dtype.kind in "fiu" and needed <= set(each.dims)
        ]

    @cached_property
    def array(self) -> xr.DataArray:
        name, known = self.reading.variable or self.usual_name, self.candidates
        if name not in known and not self.reading.variable:
            alike = [
                each
                for each in known
                if self.dataset[each].attrs.get("standard_name", 0) == self.standard_name
            ]
            if len(choices := alike or known) == 1 and not (name and self.part == "target"):
                name = choices[0]
        if name not in known:
            problem = (
                f"has no variable {name!r} over time and place" if name else "has several variables"
            )
            raise self.refusal(problem, f"{suggest(name, known)} Set", "variable")
        return self.dataset[name]

    @property
    def is_grid(self) -> bool:
        return cf.is_grid(self.dataset)

    @property
    def units(self) -> str:
        return self.reading.units or str(self.array.attrs.get("units", ""))

    @property
    def calendar(self) -> str:
        return calendars.calendar_of(self.dataset["time"].to_numpy())

    @property
    def holds_anomalies(self) -> bool:
        if self.reading.anomalies is not None:
            return self.reading.anomalies
        names = [self.array.name, *map(self.array.attrs.get, ("long_name", "standard_name"))]
        # Not "nanometre" or "nanomole".
        return bool(re.search(r"(?<!n)anom|anomal", str(names), re.I))

    @property
    def quantity(self) -> Quantity:
        return self.reading.quantity or ("difference" if self.holds_anomalies else "absolute")

    @property
    def proposed(self) -> dict[str, Any]:
        """Keys of `Reading` that a draft should write, for the user to confirm."""
        return {"anomalies": True} if self.holds_anomalies else {}

    @cached_property
    def distinct_times(self) -> calendars.Seconds:
        times = pd.unique(self.dataset["time"].to_numpy().ravel())
        return np.unique(calendars.seconds(times[pd.notna(times)]))

    @property
    def level(self) -> xr.DataArray:
        """The variable, without the dimensions of size one that are neither time nor place."""
        own = {dim for name in ("lat", "lon", "time") for dim in self.dataset[name].dims}
        sizes = self.array.sizes
        return self.array.squeeze([dim for dim in sizes if sizes[dim] == 1 and dim not in own])

    def own_step(self) -> Step | None:
        return Step.of(self.distinct_times, self.calendar) if self.is_grid else None

    def field(self, units: str, calendar: str, step: Step | None) -> Grid | Points:
        """The variable, with one value for each step at each cell or site."""
        if units and not self.units:
            raise self.refusal(f"gives no units for {self.array.name}", "State them as", "units")
        if self.units and not units:
            raise InputError(
                f"files.{self.part} is in {self.units}, and the target gives no units. State them "
                "as data.read.target.units in the contract."
            )
        scale, offset = conversion(self.units, units)
        linear = (scale, 0.0 if self.holds_anomalies else offset)
        field = self._grid(linear) if self.is_grid else self._points(linear)
        if step and step.in_months:  # The 31st is in a month that every calendar has.
            field = self._stepped(field, replace(step, calendar=self.calendar))
        field = _in_calendar(field, self.calendar, calendar)
        return self._stepped(field, step) if step and not step.in_months else field

    def _stepped(self, field: Grid | Points, step: Step) -> Grid | Points:
        if not len(field.times):
            return field
        if self.part != "target" and self.reading.statistic != "instant" and outlasts(field, step):
            raise self.refusal(
                "seems to hold means over longer periods, which can't be matched with steps of "
                f"{' '.join(map(str, step.length))}",
                "Set data.step to that period or, if these are snapshots, give 'instant' as",
                "statistic",
            )
        if isinstance(field, Grid):
            return stepped_grid(field, step, self.reading)
        return stepped_points(field, step, self.reading)

    def _converted(self, values: NDArray[Any], linear: tuple[float, float]) -> Values:
        values = values.astype(np.result_type(values, np.float32))
        values[np.isinf(values)] = np.nan
        if mark := _missing_mark(values):
            raise self.refusal(
                f"holds {mark:g} in {self.array.name}, which looks like a mark for no value",
                "Declare it as the variable's _FillValue, or leave those cells empty",
            )
        return values if linear == (1, 0) else values * linear[0] + linear[1]

    def _grid(self, linear: tuple[float, float]) -> Grid:
        array = self.array if "time" in self.array.dims else self.array.expand_dims("time")
        if self.reading.without:
            raise self.refusal("is a grid, which has no rows to drop", "Remove", "without")
        if self.reading.where.keys() & GRID:
            raise self.refusal(
                "is a grid, which data.lat, lon, start and end crop", "Keep only levels in", "where"
            )
        try:
            array = array.sel(self.reading.where)
        except (KeyError, ValueError) as error:
            raise self.refusal(
                f"has no {self.reading.where}, but {_levels(array)}", "Correct", "where"
            ) from error
        if extra := [dim for dim in array.dims if dim not in GRID]:
            if any(array.sizes[dim] > 1 for dim in extra):
                raise self.refusal(
                    f"has several values of {_levels(array)}", "Choose one with", "where"
                )
            array = array.squeeze(extra)
        times, positions = np.unique(calendars.seconds(array["time"].to_numpy()), return_index=True)
        if len(times) < array.sizes["time"]:
            raise self.refusal("has the same time twice", "Drop the repeated states")
        variable = array.variable
        if variable.nbytes <= _LOADED_BYTES:
            variable = variable.compute()

        def read(rows: Indices) -> Values:
            wanted, inverse = np.unique(positions[rows], return_inverse=True)
            is_run = wanted[-1] - wanted[0] < len(wanted)
            states = variable.isel(time=slice(wanted[0], wanted[-1] + 1) if is_run else wanted)
            values = states.compute().transpose(*GRID).to_numpy()
            return self._converted(values[inverse], linear)

        return Grid(times, array["lat"].to_numpy(), array["lon"].to_numpy(), read)

    def _points(self, linear: tuple[float, float]) -> Points:
        def column(name: str) -> NDArray[Any]:
            if name not in self.dataset.variables:
                known = map(str, self.dataset.variables)
                raise self.refusal(f"has no column {name!r}", suggest(name, known)[:-1])
            return flattened(self.dataset.variables[name], self.array.sizes)

        kept = pd.notna(column(str(self.array.name)))
        for conditions, wanted in ((self.reading.where, True), (self.reading.without, False)):
            for name, listed in conditions.items():
                kept &= self._holds(name, column(name), listed) == wanted
        if not kept.any():
            raise self.refusal(f"has no {self.array.name} left", "Check the file, and", "where")
        lat, lon = (column(name)[kept].astype(np.float64) for name in ("lat", "lon"))
        cf.check_positions(lat, lon, public_url(self.url))
        times = calendars.seconds(column("time")[kept])
        is_named = self.platform_field != "platform_id" or "platform_id" in self.dataset.variables
        platforms = _text(column(self.platform_field)[kept] if is_named else np.full(len(lat), ""))
        values = self._converted(column(str(self.array.name))[kept], linear)
        points = Points(times, lat, lon, values, platforms)[np.isfinite(values)]
        rank = pd.factorize(points.platforms, sort=True)[0]
        return points[np.lexsort([points.values, points.lon % 360, points.lat, rank, points.times])]

    def _holds(self, name: str, column: NDArray[Any], listed: object) -> NDArray[np.bool_]:
        wanted, held = _text(np.array(listed, object, ndmin=1)), _text(column)
        if absent := set(wanted) - set(held):
            value = min(absent)
            raise self.refusal(f"has no {name} {value!r}", suggest(value, set(held))[:-1])
        return pd.Index(held).isin(wanted)


def _levels(array: xr.DataArray) -> str:
    """A grid's further dimensions, with some of their values."""
    dims = [dim for dim in array.dims if dim not in GRID]
    return ", ".join(f"{dim} ({first_few(array[dim].to_numpy())})" for dim in dims) or "no levels"


def _in_calendar(field: Grid | Points, calendar: str, other: str) -> Grid | Points:
    """`field` at the same dates of the `other` calendar, less those that it lacks."""
    times, exists = calendars.in_calendar(field.times, calendar, other)
    if isinstance(field, Points):
        return replace(field, times=times)[exists]
    return replace(field.during(field.times[exists]), times=times[exists])


def _missing_mark(values: Values) -> float | None:
    """A usual mark for no value, if it lies far outside the other values."""
    lowest, highest = np.fmin.reduce(values, None), np.fmax.reduce(values, None)
    # 99.9 may be a day's rain.
    for extreme in [lowest] * bool(lowest < 0) + [highest] * bool(highest > 100):
        if np.isclose(abs(extreme), _MISSING_MARKS, rtol=1e-6).any():
            shares = values / extreme
            if not ((shares > 0.5) & (shares < 1)).any():
                return float(extreme)
    return None


def _text(values: NDArray[Any]) -> NDArray[np.object_]:
    index, distinct = pd.factorize(values)
    return np.array([*map(as_text, distinct), ""], object)[index]
