"""Reading a file's values, settling what kind of quantity they are, and converting them."""

import copy
import re
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from spectrove.array_types import Floats, Integers, Mask
from spectrove.contracts.terms import Quantity
from spectrove.errors import InputError, first_few, suggest
from spectrove.geo import calendars, cf, decoding
from spectrove.geo.units import conversion, converts, full_turn, is_kelvin
from spectrove.io.addresses import public_url
from spectrove.splits.locations import as_text
from spectrove.tasks.fields import GRID_DIMS, Grid, Points
from spectrove.tasks.opening import OpenedFile
from spectrove.tasks.screening import extremes, look_like_fills, refuse_profiles
from spectrove.tasks.time_steps import TimeStep, at_time_step

_LOADED_BYTES = 64 << 20
# These two are matched against CF's standard names, which are a fixed vocabulary.
_DIFFERENCE = re.compile(
    r"(^|_)(anomaly|difference|change|depression|standard_deviation)($|_| )| standard_error"
)
_DIRECTION = re.compile(r"(^|_)(direction|azimuth|bearing|course|heading|orientation)($|_)")
_COMPASS_UNITS = re.compile(r"deg(rees?)?[ _]?(t|true)", re.I)
_SPREADS = ("standard_deviation", "range", "variance")
_ANOMALY = re.compile(r"(?<![a-z])anom(?![a-z])|anomal(y|ie)", re.I)
_COLDEST_KELVIN = 70
_NEVER_ZERO = ("K", "psu", "Pa", "ppm")


class FileVariable(OpenedFile):
    """The variable of an opened file. `field` gives its values as a benchmark needs them."""

    target: "FileVariable | None"

    def field(self, units: str, calendar: str, step: TimeStep | None) -> Grid | Points:
        """The variable, with one value for each step at each cell or site."""
        field = self._converted(units)
        is_summarised = self.settings.statistic != "mean" or self.settings.min_count > 1
        if self.is_strict and is_summarised and not step:
            keys = f"min_count and {self.key('statistic')}"
            raise self.refusal(f"is brought to no time step. Set data.step, or remove {keys}.")
        if step and step.in_months:  # Months come first, since every calendar has all twelve.
            field = at_time_step(field, replace(step, calendar=self.calendar), self)
        times, exists = calendars.in_calendar(field.times, self.calendar, calendar)
        lost = field.times[~exists]
        self.warn_left_out(f"times that the {calendar} calendar lacks", lost, self.calendar)
        field = replace(field, times=times)[exists]
        return at_time_step(field, step, self) if step and not step.in_months else field

    def own_step(self) -> TimeStep | None:
        return TimeStep.of(self.distinct_times, self.calendar) if self.is_grid else None

    def _converted(self, units: str) -> Grid | Points:
        """The variable in `units`."""
        key = (self.target if self.target and not units else self).key("units")
        if units and not self.units:
            raise self.refusal(f"gives no units for {self.array.name}. State them as {key}.")
        if self.units and not units:
            raise self.refusal(f"is in {self.units}, and the target gives no units. Set {key}.")
        scale, offset = conversion(self.units, units)
        if self.is_strict and (listed := ", ".join(f"{fill:.7g}" for fill in self._extremes[1])):
            raise self.refusal(
                f"holds {listed} in {self.name}, which looks like a mark for no value. If it is "
                f"data, give [{listed}] as {self.key('not_missing')}, and else as "
                f"data.read.{self.role}.missing."
            )
        if self.is_strict:
            self._check_quantity(bool(offset))
        offset = 0 if self.holds_anomalies or self.quantity == "difference" else offset
        turn = full_turn(units) if self.quantity == "direction" else 0
        if self.quantity == "direction" and not turn:
            raise self.refusal(f"holds directions. Give 'degrees' or 'radians' as {key}.")
        fills = self._extremes[1] if self.for_draft else np.empty(0)

        def convert(values: Floats) -> Floats:
            values = np.where(np.isin(values, fills), np.nan, values) if len(fills) else values
            return values if (scale, offset) == (1, 0) else values * scale + offset

        field = replace(self._stored, turn=turn)
        if isinstance(field, Grid):
            return field.map(lambda _, states: convert(states))
        return field.with_values(convert(field.values))

    @cached_property
    def _stored(self) -> Grid | Points:
        # The grid is cached here and refers to the file. A cycle would keep the file open.
        return _read_grid(copy.copy(self)) if self.is_grid else _read_points(self)

    @cached_property
    def _extremes(self) -> tuple[Floats, Floats]:
        """Its lowest and highest values that are data, and those that look like fill values."""
        field, variable, units = self._stored, self.array.variable, self.units or "1"
        blocks = field.scan("checking") if isinstance(field, Grid) else [field.values]
        values, counts = extremes(blocks)
        if not len(values):
            key = self.key("missing")
            raise self.refusal(f"has no values of {self.name}. Check its fill, and {key}.")
        if (is_fill := look_like_fills(values, counts)).any():
            # A valid limit is no fill value, and nor is full cover, or no rain.
            known = [*decoding.valid_range(variable), *np.ravel(self.settings.not_missing)]
            if converts(units, "%") and conversion(units, "%")[0] >= 1:
                known += [0, 1, 100, *np.ravel(variable.attrs.get("flag_values", ()))]
            elif not any(converts(units, other) for other in _NEVER_ZERO):
                known += [0]
            is_fill &= ~_is_among(values, known, variable)
        return values[~is_fill], values[is_fill]

    @property
    def holds_anomalies(self) -> bool:
        """Whether it holds anomalies from a base of its own. Format 1 guessed from names."""
        if self.settings.anomalies is None and self.cut_format == 1:
            return bool(re.search(r"(?<!n)anom|anomal", self._names, re.I))
        return bool(self.settings.anomalies)

    @property
    def _names(self) -> str:
        return str([self.array.name, *map(self.array.attrs.get, ("long_name", "standard_name"))])

    @property
    def _range(self) -> tuple[float, float]:
        return self._extremes[0][0], self._extremes[0][-1]

    def _spans(self, value: float) -> bool:
        return self._range[0] < value < self._range[1]

    @cached_property
    def _stated_quantity(self) -> Quantity | None:
        """What the contract or the file says, or what negative kelvins show."""
        attrs, units = self.array.attrs, self.units
        metadata, name = str(attrs.get("units_metadata")), str(attrs.get("standard_name"))
        if self.settings.quantity or self.holds_anomalies:
            return self.settings.quantity or "difference"
        if re.search(r"temperature:\s*on_scale", metadata):
            return "absolute"
        if (
            re.search(r"temperature:\s*difference", metadata)
            or units.startswith(("delta_", "Δ"))
            or _DIFFERENCE.search(name)
            or any(f": {method}" in str(attrs.get("cell_methods")) for method in _SPREADS)
            or (is_kelvin(units) and self._range[0] < 0 and self._range[1] < _COLDEST_KELVIN)
        ):
            return "difference"
        is_angle = _DIRECTION.search(name) and full_turn(units or "deg")
        return "direction" if is_angle or _COMPASS_UNITS.fullmatch(units) else None

    @cached_property
    def _likely_quantity(self) -> Quantity:
        """What its name and its range suggest. It serves only to propose or to refuse."""
        if self._stated_quantity:
            return self._stated_quantity
        low, high = self._range
        if 0 < full_turn(self.units) / 2 < high - low:
            return "direction"
        is_so_named = _ANOMALY.search(self._names) or "difference" in self._names.lower()
        if is_so_named and self.settings.anomalies is None and self._spans(0):
            return "difference"
        return "difference" if is_kelvin(self.units) and high < _COLDEST_KELVIN else "absolute"

    @cached_property
    def quantity(self) -> Quantity:
        """The kind of its values. Another file that states none is taken to be like the target."""
        if self.cut_format == 1:
            return "absolute"
        if self._stated_quantity:
            return self._stated_quantity
        if self.target and not self.target.holds_anomalies:
            return self.target.quantity
        if self.is_strict and self._likely_quantity == "direction":
            raise self.refusal(
                f"does not say whether {self.name}, an angle, wraps round as a direction does. "
                f"Give 'direction' or 'absolute' as {self.key('quantity')}."
            )
        return "absolute"

    @property
    def proposed_settings(self) -> dict[str, Any]:
        """Keys of `FileSettings` that a draft should write, for the user to confirm."""
        if self.target and self.seems_anomalies_of(self.target):
            return {"anomalies": True}
        with suppress(InputError):
            if self._likely_quantity != "absolute" and not self._stated_quantity:
                return {"quantity": self._likely_quantity}
        return {}

    def seems_anomalies_of(self, other: "FileVariable") -> bool:
        """Whether it seems to hold anomalies, and `other` absolute values far from zero."""
        # A new base hides any bias between the two, so a draft proposes it only in plain cases.
        with suppress(InputError):
            if self._likely_quantity == "difference" and _ANOMALY.search(self._names):
                is_sure = self._stated_quantity or not self.units
                zero = 0 if is_sure else conversion(self.units, other.units or self.units)[1]
                return other._likely_quantity == "absolute" and not other._spans(zero)
        return False

    def _check_quantity(self, has_offset: bool) -> None:
        """Refuse a conversion, or a comparison with the target, that may be nonsense."""
        target, key = self.target, self.key("quantity")
        if self.holds_anomalies and self.quantity != "difference":
            raise self.refusal(f"holds anomalies, which are differences. Remove {key}.")
        if self.holds_anomalies or (target and target.holds_anomalies):
            return
        remedy = f"Give 'absolute', 'difference' or 'direction' as {key}."
        if target:
            remedy = (
                "If just one of it and the target holds anomalies, set 'anomalies: true' for that "
                f"one. Else both need the same kind. {remedy}"
            )
        if target and self.quantity != target.quantity:
            kinds = f"{self.quantity!r}, and the target's is {target.quantity!r}"
            raise self.refusal(f"holds a quantity that is {kinds}. {remedy}")
        if self._stated_quantity or self.quantity == "direction":
            return
        is_doubtful = has_offset and "difference" in (self.quantity, self._likely_quantity)
        if is_doubtful or (target and self._is_unlike(target)):
            values = f"{self.name}, from {self._range[0]:g} to {self._range[1]:g},"
            raise self.refusal(f"does not say whether {values} is a difference. {remedy}")

    def _is_unlike(self, target: "FileVariable") -> bool:
        """Whether just one of the two seems to hold differences, by its name or by its values."""
        if self._likely_quantity == "difference" != target._likely_quantity:
            return True
        scale, offset = conversion(self.units, target.units)
        offset *= self.quantity == "absolute"
        (low, high), (least, most) = np.multiply(self._range, scale) + offset, target._range
        is_far = max(low - most, least - high) > most - least
        return self.settings.anomalies is None and is_far and (self._spans(0) or target._spans(0))


def _read_grid(file: OpenedFile) -> Grid:
    """The variable at one level, in the file's units and calendar. A large one stays on disk."""
    array, key = file.array, file.key("where")
    for setting in ("without", "within", "average_over"):
        if getattr(file.settings, setting):
            raise file.refusal(f"is a grid, which has no rows. Remove {file.key(setting)}.")
    where = {file.our_name(name): value for name, value in file.settings.where.items()}
    if where.keys() & GRID_DIMS:
        crops = "data.lat, lon, start and end"
        raise file.refusal(f"is a grid, which {crops} crop. Keep only levels in {key}.")
    try:
        array = array.sel(where)
    except (KeyError, ValueError, TypeError) as error:
        wanted = file.settings.where
        raise file.refusal(f"has no {wanted}, but {_levels(array)}. Correct {key}.") from error
    axis = max(array["time"].dims, key=array.sizes.__getitem__, default=None)
    extra = [dim for dim in array.dims if dim not in (axis, "lat", "lon")]
    if any(array.sizes[dim] > 1 for dim in extra):
        raise file.refusal(f"has several values of {_levels(array)}. Choose one with {key}.")
    array = array.squeeze(extra)
    stamps = file.seconds(array["time"].to_numpy().ravel())
    times, positions = np.unique(stamps, return_index=True)
    if len(times) < len(stamps):
        raise file.refusal("has the same time twice. Drop the repeated states.")
    variable = file.masked(array.variable)
    with file.read_errors():
        if axis is None:  # The file holds a single state.
            axis, variable = "time", xr.DataArray(variable.compute()).expand_dims("time").variable
        variable = variable.compute() if variable.nbytes <= _LOADED_BYTES else variable

    def read(rows: Integers) -> Floats:
        wanted, inverse = np.unique(positions[rows], return_inverse=True)
        is_run = wanted[-1] - wanted[0] < len(wanted)
        states = variable.isel({axis: slice(wanted[0], wanted[-1] + 1) if is_run else wanted})
        with file.read_errors():
            values = states.compute().transpose(axis, "lat", "lon").to_numpy()
        return _gaps_as_nan(file, values[inverse])

    return Grid(times, array["lat"].to_numpy(), array["lon"].to_numpy(), read)


def _levels(array: xr.DataArray) -> str:
    """A grid's further dimensions, with some of their values."""
    dims = [dim for dim in array.dims if dim not in GRID_DIMS]
    return ", ".join(f"{dim} ({first_few(array[dim].to_numpy())})" for dim in dims) or "no levels"


def _read_points(file: OpenedFile) -> Points:
    """The selected rows in the file's own units and calendar, sorted whatever their order was."""
    values = _gaps_as_nan(file, file.column(file.name))
    kept = np.isfinite(values)
    for conditions, is_wanted in ((file.settings.where, True), (file.settings.without, False)):
        for name, listed in conditions.items():
            wanted, held = _text(np.array(listed, object, ndmin=1)), _text(file.column(name))
            if absent := set(wanted) - set(held):
                value = min(absent)
                raise file.refusal(f"has no {name} {value!r}. {suggest(value, set(held))}")
            kept &= pd.Index(held).isin(wanted) == is_wanted
    for name, limits in file.settings.within.items():
        if (column := file.column(name)).dtype.kind not in "fiu":
            raise file.refusal(f"has no numbers in {name}. Correct {file.key('within')}.")
        kept &= (column >= min(limits)) & (column <= max(limits))
    if not kept.any():
        raise file.refusal(f"has no {file.name} left. Check the file, and {file.key('where')}.")
    lat, lon = (file.column(name)[kept].astype(np.float64) for name in ("lat", "lon"))
    cf.check_positions(lat, lon, public_url(file.url))
    is_named = file.platform_field != "platform_id" or "platform_id" in file.dataset.variables
    names = file.column(file.platform_field)[kept] if is_named else np.full(len(lat), "")
    points = Points(file.seconds(file.column("time")[kept]), lat, lon, values[kept], _text(names))
    if file.is_strict:
        refuse_profiles(file, points, kept)
    rank = pd.factorize(points.platforms, sort=True)[0]
    return points[np.lexsort([points.values, points.lon % 360, points.lat, rank, points.times])]


def _gaps_as_nan(file: OpenedFile, values: NDArray[Any]) -> Floats:
    values = values.astype(np.result_type(file.array.dtype, np.float32))
    marks = np.array(file.settings.missing, object, ndmin=1)
    numbers = [mark for mark in marks if not isinstance(mark, str)]
    values[np.isinf(values) | _is_among(values, numbers, file.array.variable)] = np.nan
    return values


def _is_among(values: Floats, numbers: Any, variable: xr.Variable) -> Mask:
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
