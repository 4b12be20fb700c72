"""Opening a user's file, and finding its variable, positions and times."""

import logging
import re
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from spectrove.contracts.terms import FileSettings
from spectrove.errors import InputError, first_few, suggest
from spectrove.geo import calendars, cf, decoding
from spectrove.geo.coordinate_names import NAMES
from spectrove.io.addresses import public_url
from spectrove.io.array_checks import UnwrittenError
from spectrove.io.files import readable
from spectrove.splits.locations import flattened
from spectrove.tasks.fields import GRID_DIMS

_GRID_JITTER, _POINT_JITTER = 440, 30
"""The most seconds by which uneven times are taken to miss round ones."""


@dataclass(frozen=True)
class OpenedFile:
    """One of a contract's files, with the variable that is read from it."""

    url: str
    role: str
    """Its key under `files`, such as "target"."""
    settings: FileSettings
    default_variable: str = ""
    """The variable to read, unless the settings name another."""
    _: KW_ONLY
    target: "OpenedFile | None" = None
    """The target's file, if this is another one."""
    platform_field: str = "platform_id"
    cut_format: int = 2
    """Format 1 reads as the first release did, faults included, so that old pins still hold."""
    for_draft: bool = False
    """For a draft, suspected fill values count as gaps, and nothing doubtful is refused."""

    def refusal(self, message: str) -> InputError:
        """An error whose message continues a sentence that begins with the file's address."""
        return InputError(f"{public_url(self.url)} {message}")

    def key(self, setting: str) -> str:
        """Where the user changes one of the file's settings, for a message."""
        return f"data.read.{self.role}.{setting} in the contract"

    def warn_left_out(self, what: str, times: calendars.Seconds, calendar: str) -> None:
        if len(times) and not self.for_draft:
            first, url = calendars.spelled(times[0], calendar), public_url(self.url)
            message = "Left out of %s: %s (%d, from %s)."
            logging.getLogger("spectrove").warning(message, url, what, len(times), first)

    @property
    def is_strict(self) -> bool:
        """Whether a file whose meaning is in doubt is refused."""
        return self.cut_format > 1 and not self.for_draft

    @contextmanager
    def read_errors(self) -> Iterator[None]:
        """Explain errors in reading. Values are read late, so damage may show at any time."""
        try:
            with readable(public_url(self.url), "NetCDF or Zarr"):
                yield
        except UnwrittenError as error:
            raise InputError(
                f"{error} If what is absent was left out for holding just the fill value, set "
                f"{self.key('sparse')} to true."
            ) from error

    @cached_property
    def raw(self) -> xr.Dataset:
        """The file under its own names."""
        marks = np.array(self.settings.missing, object, ndmin=1)
        words = [re.escape(mark) for mark in marks if isinstance(mark, str)]
        with self.read_errors():
            return cf.open_dataset(
                self.url,
                date_format=self.settings.date_format or None,
                numeric=list(filter(None, [self.settings.variable or self.default_variable])),
                gaps=r"\D+" if self.for_draft else "|".join(words),
                sparse=self.settings.sparse,
                round_times=self.cut_format > 1,
            )

    def _matches(self, variable: Hashable = None) -> dict[str, list[Hashable]]:
        """The file's variables that may be each coordinate. Time and position are required."""
        with self.read_errors():
            found = cf.matches(self.raw, variable, self.settings.coordinates)
        if self.cut_format == 1 and found.get("init_time") == ["time"]:
            found["time"] = found.pop("init_time")
        if "init_time" in found and "time" not in found:
            raise self.refusal("has a forecast's initial times alone. Add its valid_time.")
        for name in GRID_DIMS:
            if name not in found or found[name][0] not in self.raw.variables:
                names = ", ".join(NAMES[name])
                raise self.refusal(f"has no {name} coordinate. Name it one of: {names}.")
        return found

    @cached_property
    def candidates(self) -> list[str]:
        """The variables that have a number for each time and place."""
        variables = self.raw.variables

        def is_candidate(name: Hashable) -> bool:
            found = self._matches(name)
            needed = {dim for ours in GRID_DIMS for dim in variables[found[ours][0]].dims}
            is_coordinate = any(name in options for options in found.values())
            return needed <= set(variables[name].dims) and not is_coordinate

        numeric = [name for name in self.raw.data_vars if variables[name].dtype.kind in "fiu"]
        return [str(name) for name in numeric if is_candidate(name)]

    @cached_property
    def name(self) -> str:
        """The name of the variable to read. `array` refuses it if the file has no such variable."""
        name, known = self.settings.variable or self.default_variable, self.candidates
        if name in known or self.settings.variable or (name and self.role == "target"):
            return name
        wanted = self.target.array.attrs.get("standard_name", "") if self.target else ""
        alike = [other for other in known if self.raw[other].attrs.get("standard_name") == wanted]
        return choices[0] if len(choices := alike or known) == 1 else name

    @cached_property
    def coordinates(self) -> cf.CoordinateNames:
        """The file's names for the variable's coordinates."""
        found = self._matches(self.name if self.name in self.candidates else None)
        options, key = found["lat"] + found["lon"], self.key("coordinates")
        if unused := set(self.settings.coordinates) - set(options):
            raise self.refusal(f"has no latitude or longitude {min(unused)!r}. Correct {key}.")
        if len(options) > 2 and self.is_strict and self.name in self.candidates:
            raise self.refusal(
                f"does not say which of {first_few(options, 8)} are the positions of {self.name}. "
                f"List its latitude and longitude as {key}."
            )
        return {ours: theirs[0] for ours, theirs in found.items()}

    def our_name(self, name: str) -> str:
        """The name in `dataset` of one of the file's variables."""
        return next((ours for ours, own in self.coordinates.items() if own == name), name)

    @cached_property
    def dataset(self) -> xr.Dataset:
        """The file under our names for the variable's coordinates."""
        for name in GRID_DIMS:
            if not self.raw[self.coordinates[name]].size:
                raise self.refusal(f"is empty along {name}. Check the selection that made it.")
        with self.read_errors():
            dataset = cf.standardise(self.raw, public_url(self.url), self.coordinates)
            return dataset.assign_coords(time=dataset["time"].variable.compute())

    @cached_property
    def array(self) -> xr.DataArray:
        """The variable as xarray decodes it."""
        name, known = self.name, self.candidates
        if name not in known:
            self._matches()
            if not known:
                raise self.refusal("has no numbers over time and place. Add the variable to it.")
            problem = f"no variable {name!r} over time and place" if name else "several variables"
            key = self.key("variable") + (", or give --variable" if self.role == "target" else "")
            raise self.refusal(f"has {problem}. {suggest(name, known)} Set {key}.")
        return self.dataset[name]

    @property
    def is_grid(self) -> bool:
        return cf.is_grid(self.dataset)

    @cached_property
    def other_columns(self) -> dict[str, Mapping[Hashable, Any]]:
        """For points, the attributes of each column other than time, position and the variable."""
        return {str(dim): {} for dim in self.array.dims if dim not in GRID_DIMS} | {
            str(name): variable.attrs
            for name, variable in self.dataset.variables.items()
            if set(variable.dims) <= set(self.array.dims) and name not in (*GRID_DIMS, self.name)
        }

    def column(self, name: str) -> NDArray[Any]:
        """A variable, or the positions along a dimension, with one value for each point."""
        name, known = self.our_name(name), [*self.other_columns, *GRID_DIMS, self.name]
        if name in self.raw.encoding.get("repeated_columns", ()):
            raise self.refusal(f"has several columns named {name}. Keep one.")
        if name not in known:
            raise self.refusal(f"has no column {name!r}. {suggest(name, known)}")
        variable = self.dataset[name].variable
        if name == self.name or (variable.dtype.kind == "f" and name not in GRID_DIMS):
            variable = self.masked(variable)
        with self.read_errors():
            return flattened(variable.compute(), self.array.sizes)

    def masked(self, variable: xr.Variable) -> xr.Variable:
        """With NaN outside CF's valid range and for netCDF's default fills, unlike in format 1."""
        return decoding.masked(variable) if self.cut_format > 1 else variable

    @property
    def units(self) -> str:
        return self.settings.units or str(self.array.attrs.get("units", ""))

    @property
    def time_method(self) -> str:
        """The last of its `cell_methods` that applies to time, such as "sum"; else the target's."""
        time_names = {"time", self.coordinates["time"], *self.dataset["time"].dims}
        text = re.sub(r"\(.*?\)", "", str(self.array.attrs.get("cell_methods", "")))
        for names, method in reversed(re.findall(r"((?:\w+\s*:\s*)+)(\w+)", text)):
            if time_names.intersection(re.findall(r"\w+", names)):
                return str(method).lower()
        return self.target.time_method if self.target else ""

    @cached_property
    def calendar(self) -> str:
        times = self.dataset["time"].to_numpy()
        return calendars.calendar_of(times[pd.notna(times)])

    @cached_property
    def distinct_times(self) -> calendars.Seconds:
        return np.unique(self._stored_and_meant_times[1])

    @cached_property
    def _stored_and_meant_times(self) -> tuple[calendars.Seconds, calendars.Seconds]:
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

    def seconds(self, times: NDArray[Any]) -> calendars.Seconds:
        """Some of the file's times, with any jitter taken out."""
        stored, meant = self._stored_and_meant_times
        return meant[np.searchsorted(stored, calendars.seconds(times))]
