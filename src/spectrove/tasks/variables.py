"""What kind of quantity a file holds, and its values in the benchmark's units and calendar."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from spectrove.contracts.terms import Quantity
from spectrove.errors import InputError
from spectrove.geo import calendars, decoding
from spectrove.geo.units import conversion, converts, full_turn, is_kelvin
from spectrove.tasks.fields import Grid, Points, Values
from spectrove.tasks.opening import OpenedFile
from spectrove.tasks.screening import Attributes, extremes, look_like_fills
from spectrove.tasks.time_steps import TimeStep, at_time_step
from spectrove.tasks.values import is_among, read_grid, read_points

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
            raise self.refusal(
                "is brought to no time step", "Set data.step, or remove min_count and", "statistic"
            )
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
        if units and not self.units:
            raise self.refusal(f"gives no units for {self.array.name}", "State them as", "units")
        if self.units and not units:
            raise InputError(
                f"files.{self.role} is in {self.units}, and the target gives no units. State them "
                "as data.read.target.units in the contract."
            )
        scale, offset = conversion(self.units, units)
        if self.is_strict:
            self._refuse_fill_values()
            self._check_quantity(bool(offset))
        quantity = self.quantity if self.cut_format > 1 else "absolute"
        offset = 0 if self.holds_anomalies or quantity == "difference" else offset
        turn = full_turn(units) if quantity == "direction" else 0
        if quantity == "direction" and not turn:
            raise self.refusal("holds directions", "Give 'degrees' or 'radians' as", "units")
        fills = self._extremes[1] if self.for_draft else np.empty(0)

        def convert(values: Values) -> Values:
            values = np.where(np.isin(values, fills), np.nan, values) if len(fills) else values
            return values if (scale, offset) == (1, 0) else values * scale + offset

        field = replace(self._stored, turn=turn)
        if isinstance(field, Grid):
            return field.map(lambda _, states: convert(states))
        return field.with_values(convert(field.values))

    @cached_property
    def _stored(self) -> Grid | Points:
        return read_grid(self) if self.is_grid else read_points(self)

    @cached_property
    def _extremes(self) -> tuple[Values, Values]:
        """Its lowest and highest values that are data, and those that look like fill values."""
        field = self._stored
        values, counts = extremes(
            field.scan("checking") if isinstance(field, Grid) else [field.values]
        )
        if not len(values):
            raise self.refusal(f"has no values of {self.name}", "Check its fill, and", "missing")
        if (is_fill := look_like_fills(values, counts)).any():
            is_fill &= ~is_among(values, self._known_data, self.array.variable)
        return values[~is_fill], values[is_fill]

    @property
    def _known_data(self) -> list[float]:
        """Values that are no fill: no rain, full cover, a valid limit, and `not_missing`."""
        known = [*decoding.valid_range(self.array.variable), *np.ravel(self.settings.not_missing)]
        if converts(units := self.units or "1", "%") and conversion(units, "%")[0] >= 1:
            return [*known, 0, 1, 100, *np.ravel(self.array.attrs.get("flag_values", ()))]
        return known if any(converts(units, other) for other in _NEVER_ZERO) else [*known, 0]

    def _refuse_fill_values(self) -> None:
        if listed := ", ".join(f"{fill:.7g}" for fill in self._extremes[1]):
            raise self.refusal(
                f"holds {listed} in {self.name}, which looks like a mark for no value",
                f"If it is data, give [{listed}] as data.read.{self.role}.not_missing, and else as",
                "missing",
            )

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
        stated = self.settings.quantity or ("difference" if self.holds_anomalies else None)
        stated = stated or _declared_quantity(self.array.attrs, self.units)
        if not stated and is_kelvin(self.units) and self._range[0] < 0:
            return "difference" if self._range[1] < _COLDEST_KELVIN else None
        return stated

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
        if self._stated_quantity:
            return self._stated_quantity
        if self.target and not self.target.holds_anomalies:
            return self.target.quantity
        if self.is_strict and self._likely_quantity == "direction":
            raise self.refusal(
                f"does not say whether {self.name}, an angle, wraps round as a direction does",
                "Give 'direction' or 'absolute' as",
                "quantity",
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
        target, remedy = self.target, "Give 'absolute', 'difference' or 'direction' as"
        if self.holds_anomalies and self.quantity != "difference":
            raise self.refusal("holds anomalies, which are differences", "Remove", "quantity")
        if self.holds_anomalies or (target and target.holds_anomalies):
            return
        if target:
            remedy = (
                "If just one of it and the target holds anomalies, set 'anomalies: true' for that "
                f"one. Else both need the same kind. {remedy}"
            )
        if target and self.quantity != target.quantity:
            kinds = f"{self.quantity!r}, and the target's is {target.quantity!r}"
            raise self.refusal(f"holds a quantity that is {kinds}", remedy, "quantity")
        if self._stated_quantity or self.quantity == "direction":
            return
        is_doubtful = has_offset and "difference" in (self.quantity, self._likely_quantity)
        if is_doubtful or (target and self._is_unlike(target)):
            low, high = self._range
            raise self.refusal(
                f"does not say whether {self.name}, from {low:g} to {high:g}, is a difference",
                remedy,
                "quantity",
            )

    def _is_unlike(self, target: "FileVariable") -> bool:
        """Whether just one of the two seems to hold differences, by its name or by its values."""
        if self._likely_quantity == "difference" != target._likely_quantity:
            return True
        scale, offset = conversion(self.units, target.units)
        offset *= self.quantity == "absolute"
        (low, high), (least, most) = np.multiply(self._range, scale) + offset, target._range
        is_far = max(low - most, least - high) > most - least
        return self.settings.anomalies is None and is_far and (self._spans(0) or target._spans(0))


def _declared_quantity(attrs: Attributes, units: str) -> Quantity | None:
    """The kind of values, if it is declared. Anomalies often keep their source's standard name."""
    metadata, name = str(attrs.get("units_metadata")), str(attrs.get("standard_name"))
    if re.search(r"temperature:\s*on_scale", metadata):
        return "absolute"
    if (
        re.search(r"temperature:\s*difference", metadata)
        or units.startswith(("delta_", "Δ"))
        or _DIFFERENCE.search(name)
        or any(f": {method}" in str(attrs.get("cell_methods")) for method in _SPREADS)
    ):
        return "difference"
    if _COMPASS_UNITS.fullmatch(units) or (_DIRECTION.search(name) and full_turn(units or "deg")):
        return "direction"
    return None
