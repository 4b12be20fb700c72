"""One variable of a user's file, in the benchmark's units, calendar and time step."""

import logging
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from spectrove.contracts.terms import Quantity
from spectrove.errors import InputError
from spectrove.geo import calendars, cf
from spectrove.geo.units import conversion, full_turn, is_kelvin
from spectrove.io.roots import public_url
from spectrove.tasks import attributes
from spectrove.tasks.fields import Grid, Points, Values
from spectrove.tasks.file_values import FileValues
from spectrove.tasks.stepping import is_finer, outlasts, stepped_grid, stepped_points
from spectrove.tasks.steps import Step

_STATISTICS = {"sum": "sum", "maximum": "max", "minimum": "min"}
_ANOMALY = re.compile(r"(?<![a-z])anom(?![a-z])|anomal(y|ie)", re.I)
_COLDEST_KELVIN = 70


@dataclass(frozen=True)
class File(FileValues):
    """A file as a contract reads it for one `part`."""

    target: "File | None" = None
    """The target's file, if this is another one."""

    @property
    def holds_anomalies(self) -> bool:
        """Whether its climate is to be replaced by the target's."""
        if self.reading.anomalies is None and self.cut_format == 1:
            return bool(re.search(r"(?<!n)anom|anomal", self._labels, re.I))
        return bool(self.reading.anomalies)

    @property
    def _labels(self) -> str:
        return str([self.array.name, *map(self.array.attrs.get, ("long_name", "standard_name"))])

    @property
    def _range(self) -> tuple[float, float]:
        return self._extremes[0][0], self._extremes[0][-1]

    def _spans(self, value: float) -> bool:
        return self._range[0] < value < self._range[1]

    @cached_property
    def _stated_quantity(self) -> Quantity | None:
        """What the contract or the file says, or what negative kelvins show."""
        stated = self.reading.quantity or ("difference" if self.holds_anomalies else None)
        stated = stated or attributes.declared_quantity(self.array.attrs, self.units)
        if not stated and is_kelvin(self.units) and self._range[0] < 0:
            return "difference" if self._range[1] < _COLDEST_KELVIN else None
        return stated

    @cached_property
    def _likely_quantity(self) -> Quantity:
        """What its name and its range suggest. That may lead to a proposal or a refusal alone."""
        if self._stated_quantity:
            return self._stated_quantity
        low, high = self._range
        if 0 < full_turn(self.units) / 2 < high - low:
            return "direction"
        is_so_named = _ANOMALY.search(self._labels) or "difference" in self._labels.lower()
        if is_so_named and self.reading.anomalies is None and self._spans(0):
            return "difference"
        return "difference" if is_kelvin(self.units) and high < _COLDEST_KELVIN else "absolute"

    @cached_property
    def quantity(self) -> Quantity:
        """The kind of its values. Another file that states none is taken to be like the target."""
        if self._stated_quantity:
            return self._stated_quantity
        if self.target and not self.target.holds_anomalies:
            return self.target.quantity
        if self._is_strict and self._likely_quantity == "direction":
            raise self.refusal(
                f"does not say whether {self._name}, an angle, wraps round as a direction does",
                "Give 'direction' or 'absolute' as",
                "quantity",
            )
        return "absolute"

    @property
    def proposed(self) -> dict[str, Any]:
        """Keys of `Reading` that a draft should write, for the user to confirm."""
        if self.target and self.seems_anomalies_of(self.target):
            return {"anomalies": True}
        with suppress(InputError):
            if self._likely_quantity != "absolute" and not self._stated_quantity:
                return {"quantity": self._likely_quantity}
        return {}

    def seems_anomalies_of(self, other: "File") -> bool:
        """Re-basing hides any bias, so `other` must be absolute and plainly unlike these values."""
        with suppress(InputError):
            if self._likely_quantity == "difference" and _ANOMALY.search(self._labels):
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
                f"does not say whether {self._name}, from {low:g} to {high:g}, is a difference",
                remedy,
                "quantity",
            )

    def _is_unlike(self, target: "File") -> bool:
        """Whether just one of the two seems to hold differences, by its name or by its values."""
        if self._likely_quantity == "difference" != target._likely_quantity:
            return True
        scale, offset = conversion(self.units, target.units)
        offset *= self.quantity == "absolute"
        (low, high), (least, most) = np.multiply(self._range, scale) + offset, target._range
        is_far = max(low - most, least - high) > most - least
        return self.reading.anomalies is None and is_far and (self._spans(0) or target._spans(0))

    def field(self, units: str, calendar: str, step: Step | None) -> Grid | Points:
        """The variable, with one value for each step at each cell or site."""
        if units and not self.units:
            raise self.refusal(f"gives no units for {self.array.name}", "State them as", "units")
        if self.units and not units:
            raise InputError(
                f"files.{self.part} is in {self.units}, and the target gives no units. State them "
                "as data.read.target.units in the contract."
            )
        field = self._converted(units)
        is_summarised = self.reading.statistic != "mean" or self.reading.min_count > 1
        if self._is_strict and is_summarised and not step:
            raise self.refusal(
                "is brought to no time step", "Set data.step, or remove min_count and", "statistic"
            )
        if step and step.in_months:  # The 31st is in a month that every calendar has.
            field = self._stepped(field, replace(step, calendar=self.calendar))
        times, exists = calendars.in_calendar(field.times, self.calendar, calendar)
        self._tell(field.times[~exists], f"times that the {calendar} calendar lacks", self.calendar)
        if isinstance(field, Points):
            field = replace(field, times=times)[exists]
        else:
            field = replace(field.during(field.times[exists]), times=times[exists])
        return self._stepped(field, step) if step and not step.in_months else field

    def _tell(self, times: calendars.Seconds, what: str, calendar: str) -> None:
        if len(times) and not self.lenient:
            first, url = calendars.spelled(times[0], calendar), public_url(self.url)
            message = "Left out of %s: %s (%d, from %s)."
            logging.getLogger("spectrove").warning(message, url, what, len(times), first)

    def _converted(self, units: str) -> Grid | Points:
        """The variable in `units`."""
        scale, offset = conversion(self.units, units)
        if self._is_strict:
            self._check_marks()
            self._check_quantity(bool(offset))
        quantity = self.quantity if self.cut_format > 1 else "absolute"
        offset = 0 if self.holds_anomalies or quantity == "difference" else offset
        turn = full_turn(units) if quantity == "direction" else 0
        if quantity == "direction" and not turn:
            raise self.refusal("holds directions", "Give 'degrees' or 'radians' as", "units")
        marks = self._extremes[1] if self.lenient else np.empty(0)

        def convert(values: Values) -> Values:
            values = np.where(np.isin(values, marks), np.nan, values) if len(marks) else values
            return values if (scale, offset) == (1, 0) else values * scale + offset

        field = replace(self._own, turn=turn)
        if isinstance(field, Grid):
            return field.map(lambda _, states: convert(states))
        values = convert(field.values)
        return replace(field, values=values)[np.isfinite(values)]

    @property
    def time_method(self) -> str:
        """How each value was made from a period, by its own account or else by the target's."""
        names = ["time", self._coordinates["time"], *self.dataset["time"].dims]
        own = attributes.time_method(self.array.attrs, names)
        return own or (self.target.time_method if self.target else "")

    def _stepped(self, field: Grid | Points, step: Step) -> Grid | Points:
        if not len(field.times):
            return field
        self._check_statistic(field, step)
        statistic = self.reading.statistic
        is_period = self.cut_format > 1 and statistic != "instant" and not step.instants
        if is_period and cf.is_stamped_at_end(self.dataset):
            field = replace(field, times=field.times - 1)  # The hour to midnight is that day's.
        whole = is_period and statistic == "sum" and self.reading.min_count == 1
        tell = partial(self._tell, calendar=step.calendar)
        if isinstance(field, Grid):
            return stepped_grid(field, step, self.reading, whole, tell)
        return stepped_points(field, step, self.reading, whole, tell)

    def _check_statistic(self, field: Grid | Points, step: Step) -> None:
        """Refuse to bring the values to `step` in a way that changes what they mean."""
        statistic, length = self.reading.statistic, " ".join(map(str, step.length))
        needed = _STATISTICS.get(self.time_method, "mean") if statistic == "mean" else statistic
        if self.part != "target" and statistic != "instant" and outlasts(field, step):
            problem = f"seems to hold means over longer periods than steps of {length}"
            remedy = "Set data.step to that period or, if these are snapshots, give 'instant' as"
        elif field.turn and statistic in _STATISTICS.values():
            problem, remedy = f"holds directions, which have no {statistic}", "Remove"
        elif not (self._is_strict and needed in _STATISTICS.values() and is_finer(field, step)):
            return
        elif step.instants:
            problem = f"needs the {needed} over each step, but those are moments {length} apart"
            remedy = "Set data.step to 'day', or give 'instant' as"
        elif needed != statistic:
            problem = (
                f"has several values in a step of {length}, and `cell_methods` declares "
                f"{self._name} as a {self.time_method} over time"
            )
            remedy = f"Give '{needed}' to keep it one, or 'plain-mean' for their mean, as"
        else:
            return
        raise self.refusal(problem, remedy, "statistic")
