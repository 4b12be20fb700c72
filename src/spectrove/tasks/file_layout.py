"""Which variable of a user's file a contract reads, and where its times and positions are."""

import re
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from spectrove.contracts.plan import Reading
from spectrove.errors import InputError, first_few, suggest
from spectrove.geo import calendars, cf
from spectrove.geo.coordinate_names import NAMES
from spectrove.io.files import readable
from spectrove.io.fills import UnwrittenError
from spectrove.io.roots import public_url
from spectrove.tasks.source import GRID
from spectrove.tasks.steps import Step

_GRID_JITTER, _POINT_JITTER = 440, 30
"""The most seconds by which uneven times are taken to miss round ones."""


@dataclass(frozen=True)
class FileLayout:
    """A file's variable and coordinates, for one `part` of a contract."""

    url: str
    part: str
    reading: Reading
    usual_name: str = ""
    standard_name: str = ""
    platform_field: str = "platform_id"
    cut_format: int = field(default=2, kw_only=True)
    """A contract that was pinned under format 1 keeps its values, right or wrong."""
    lenient: bool = field(default=False, kw_only=True)
    """Whether it is read for a draft: suspected marks are gaps, and doubts are not refused."""

    def refusal(self, problem: str, remedy: str, setting: str = "") -> InputError:
        place = f" data.read.{self.part}.{setting} in the contract" if setting else ""
        place += ", or give --variable" * (setting == "variable" and self.part == "target")
        return InputError(f"{public_url(self.url)} {problem}. {remedy}{place}.")

    @property
    def _is_strict(self) -> bool:
        """Whether doubts are refused."""
        return self.cut_format > 1 and not self.lenient

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Values are read late, so a damaged file may show itself at any time."""
        try:
            with readable(public_url(self.url), "NetCDF or Zarr"):
                yield
        except UnwrittenError as error:
            raise InputError(
                f"{error} If what is absent was left out for holding just the fill value, set "
                f"data.read.{self.part}.sparse to true in the contract."
            ) from error

    @cached_property
    def _opened(self) -> xr.Dataset:
        """The file under its own names."""
        words = [re.escape(mark) for mark in self._marks if isinstance(mark, str)]
        with self._reading():
            return cf.open_dataset(
                self.url,
                date_format=self.reading.date_format or None,
                numeric=list(filter(None, [self.reading.variable or self.usual_name])),
                gaps=r"\D+" if self.lenient else "|".join(words),
                sparse=self.reading.sparse,
                round_times=self.cut_format > 1,
            )

    @property
    def _marks(self) -> tuple[float | str, ...]:
        missing = self.reading.missing
        return missing if isinstance(missing, tuple) else (missing,)

    def _matches(self, variable: Hashable = None) -> dict[str, list[Hashable]]:
        with self._reading():
            found = cf.matches(self._opened, variable, self.reading.coordinates)
        if self.cut_format == 1 and found.get("init_time") == ["time"]:
            found["time"] = found.pop("init_time")
        if "init_time" in found and "time" not in found:
            raise self.refusal("has a forecast's initial times alone", "Add its valid_time")
        for name in GRID:
            if name not in found or found[name][0] not in self._opened.variables:
                raise self.refusal(
                    f"has no {name} coordinate", f"Name it one of: {', '.join(NAMES[name])}"
                )
        return found

    @cached_property
    def candidates(self) -> list[str]:
        """The variables that have a number for each time and place."""
        variables = self._opened.variables

        def is_candidate(name: Hashable) -> bool:
            found = self._matches(name)
            needed = {dim for ours in GRID for dim in variables[found[ours][0]].dims}
            is_coordinate = any(name in options for options in found.values())
            return needed <= set(variables[name].dims) and not is_coordinate

        numeric = [name for name in self._opened.data_vars if variables[name].dtype.kind in "fiu"]
        return [str(name) for name in numeric if is_candidate(name)]

    @cached_property
    def _name(self) -> str:
        """The name of the variable to read, which may be none of the file's."""
        name, known = self.reading.variable or self.usual_name, self.candidates
        if name in known or self.reading.variable or (name and self.part == "target"):
            return name
        alike = [
            other
            for other in known
            if self._opened[other].attrs.get("standard_name", 0) == self.standard_name
        ]
        return choices[0] if len(choices := alike or known) == 1 else name

    @cached_property
    def _coordinates(self) -> cf.Found:
        """The file's names for the variable's coordinates."""
        found = self._matches(self._name if self._name in self.candidates else None)
        if unused := set(self.reading.coordinates) - {*found["lat"], *found["lon"]}:
            raise self.refusal(
                f"has no latitude or longitude {min(unused)!r}", "Correct", "coordinates"
            )
        is_tied = len(options := found["lat"] + found["lon"]) > 2
        if is_tied and self._is_strict and self._name in self.candidates:
            raise self.refusal(
                f"does not say which of {first_few(options, 8)} are the positions of {self._name}",
                "List its latitude and longitude as",
                "coordinates",
            )
        return {ours: theirs[0] for ours, theirs in found.items()}

    def _our_name(self, name: str) -> str:
        return next((ours for ours, own in self._coordinates.items() if own == name), name)

    @cached_property
    def dataset(self) -> xr.Dataset:
        """The file under our names for the variable's coordinates."""
        for name in GRID:
            if not self._opened[self._coordinates[name]].size:
                raise self.refusal(f"is empty along {name}", "Check the selection that made it")
        with self._reading():
            dataset = cf.standardise(self._opened, public_url(self.url), self._coordinates)
            return dataset.assign_coords(time=dataset["time"].variable.compute())

    @cached_property
    def array(self) -> xr.DataArray:
        """The variable as xarray decodes it."""
        name, known = self._name, self.candidates
        if name not in known:
            self._matches()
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

    @cached_property
    def calendar(self) -> str:
        times = self.dataset["time"].to_numpy()
        return calendars.calendar_of(times[pd.notna(times)])

    @cached_property
    def distinct_times(self) -> calendars.Seconds:
        return np.unique(self._true_times[1])

    @cached_property
    def _true_times(self) -> tuple[calendars.Seconds, calendars.Seconds]:
        """The file's distinct times, and the round times that they stand for if they are uneven."""
        times = pd.unique(self.dataset["time"].to_numpy().ravel())
        times = np.unique(calendars.seconds(times[pd.notna(times)]))
        if len(times) < 3 or self.cut_format == 1:
            return times, times
        gaps, meant = np.diff(times), times
        if (gaps % 300).any():
            jitter = min(np.median(gaps) / 8, _GRID_JITTER) if self.is_grid else _POINT_JITTER
            meant = calendars.rounded(times, float(jitter))
        if self.is_grid and gaps.min() > calendars.DAY / 2:
            meant = meant - calendars.clock_errors(meant)
        return times, meant

    def _seconds(self, times: NDArray[Any]) -> calendars.Seconds:
        stored, meant = self._true_times
        return meant[np.searchsorted(stored, calendars.seconds(times))]

    def own_step(self) -> Step | None:
        return Step.of(self.distinct_times, self.calendar) if self.is_grid else None
