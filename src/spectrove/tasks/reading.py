"""One variable of a user's file, in the benchmark's units, calendar and time step."""

import logging
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from spectrove.errors import InputError
from spectrove.formats import calendars, cf
from spectrove.formats.source_hash import file_hash as file_hash
from spectrove.formats.units import conversion, full_turn, is_kelvin
from spectrove.scoring.terms import Quantity
from spectrove.store.root import public_url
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

    @cached_property
    def _stated_quantity(self) -> Quantity | None:
        """What the contract or the file says, or what negative kelvins show."""
        stated = self.reading.quantity or ("difference" if self.holds_anomalies else None)
        stated = stated or attributes.declared_quantity(self.array.attrs, self.units)
        is_below_zero = not stated and self._is_near_zero_kelvin and self._extremes.lowest < 0
        return "difference" if is_below_zero else stated

    @property
    def _is_near_zero_kelvin(self) -> bool:
        return is_kelvin(self.units) and self._extremes.highest < _COLDEST_KELVIN

    @property
    def _may_be_anomalies(self) -> bool:
        """Whether it is, or is called so and lies on both sides of zero."""
        if self._stated_quantity or self.reading.anomalies is False:
            return self._stated_quantity == "difference"
        is_called_so = bool(_ANOMALY.search(self._labels))
        return is_called_so and self._extremes.has_both_signs

    @property
    def _may_be_directions(self) -> bool:
        """Whether it is an angle that spans over half a circle, so that it may wrap round."""
        turn = full_turn(self.units)
        return bool(turn) and self._extremes.highest - self._extremes.lowest > turn / 2

    @cached_property
    def quantity(self) -> Quantity:
        """The kind of its values. Another file that states none is taken to be like the target."""
        if self._stated_quantity:
            return self._stated_quantity
        if self.target and not self.target.holds_anomalies:
            return self.target.quantity
        if self._is_strict and self._may_be_directions:
            raise self.refusal(
                f"does not say whether {self._name}, an angle, wraps round as a direction does",
                "Give 'direction' or 'absolute' as",
                "quantity",
            )
        return "absolute"

    @property
    def proposed(self) -> dict[str, Any]:
        """Keys of `Reading` that a draft should write, for the user to confirm."""
        with suppress(InputError):
            # Re-basing hides any bias, so it is proposed only against plainly absolute values.
            if self.target and self._may_be_anomalies and _ANOMALY.search(self._labels):
                target = self.target
                if not (target._may_be_anomalies or target._extremes.has_both_signs):
                    return {"anomalies": True}
            if not self._stated_quantity and self._may_be_anomalies:
                return {"quantity": "difference"}
            if not self._stated_quantity and self._may_be_directions:
                return {"quantity": "direction"}
        return {}

    def _check_quantity(self, units: str) -> None:
        """Refuse a conversion, or a comparison with the target, that may be nonsense."""
        target, has_offset = self.target, bool(conversion(self.units, units)[1])
        if self.holds_anomalies and self.quantity != "difference":
            raise self.refusal("holds anomalies, which are differences", "Remove", "quantity")
        if self.holds_anomalies or (target and target.holds_anomalies):
            return
        remedy = "Give 'absolute' or 'difference' as"
        if target and self.quantity != "direction":
            remedy = (
                "If one holds anomalies and the other does not, set 'anomalies: true' for that one "
                "under data.read. Else give 'absolute' or 'difference' as the 'quantity' of both, "
                "such as"
            )
        if target and self.quantity != target.quantity:
            kinds = f"{self.quantity!r}, and the target's is {target.quantity!r}"
            raise self.refusal(f"holds a quantity that is {kinds}", remedy, "quantity")
        if self._stated_quantity or self.quantity == "direction":
            return
        low, high = self._extremes.lowest, self._extremes.highest
        if self.quantity == "absolute":
            is_unlike = target is not None and not target._may_be_anomalies
            is_doubtful = (has_offset or is_unlike) and self._may_be_anomalies
            is_doubtful |= has_offset and self._is_near_zero_kelvin
        else:
            is_doubtful = has_offset
        if target and self.reading.anomalies is None:
            scale, offset = conversion(self.units, target.units)
            offset *= self.quantity == "absolute"
            least, most = target._extremes.lowest, target._extremes.highest
            gap = max(low * scale + offset - most, least - high * scale - offset)
            # Values about zero on one side only, and far from the other side's.
            is_doubtful |= gap > most - least and (
                self._extremes.has_both_signs or target._extremes.has_both_signs
            )
        if is_doubtful:
            raise self.refusal(
                f"does not say whether {self._name}, from {low:g} to {high:g}, is a difference",
                remedy,
                "quantity",
            )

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
        if (
            self._is_strict
            and not step
            and (self.reading.statistic, self.reading.min_count) != ("mean", 1)
        ):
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
        suspects, turn = self._survey[1], 0.0
        if self._is_strict:
            self._check_quantity(units)
        if self.holds_anomalies or (self.cut_format > 1 and self.quantity == "difference"):
            offset = 0
        elif self.cut_format > 1 and self.quantity == "direction":
            turn = full_turn(units)
            if not turn:
                raise self.refusal("holds directions", "Give 'degrees' or 'radians' as", "units")

        def convert(values: Values) -> Values:
            if len(suspects):
                values = np.where(np.isin(values, suspects), np.nan, values)
            return values if (scale, offset) == (1, 0) else values * scale + offset

        field = replace(self._own, turn=turn)
        if isinstance(field, Grid):
            return field.map(lambda _, states: convert(states))
        values = convert(field.values)
        return replace(field, values=values)[np.isfinite(values)]

    @property
    def _time_method(self) -> str:
        """How each value was made from a period, by its own account or else by the target's."""
        names = ["time", self._coordinates["time"], *self.dataset["time"].dims]
        own = attributes.time_method(self.array.attrs, names)
        return own or (self.target._time_method if self.target else "")

    def _stepped(self, field: Grid | Points, step: Step) -> Grid | Points:
        if not len(field.times):
            return field
        statistic, length = self.reading.statistic, " ".join(map(str, step.length))
        if self.part != "target" and statistic != "instant" and outlasts(field, step):
            raise self.refusal(
                f"seems to hold means over longer periods, which can't be matched with steps of "
                f"{length}",
                "Set data.step to that period or, if these are snapshots, give 'instant' as",
                "statistic",
            )
        if field.turn and statistic in _STATISTICS.values():
            raise self.refusal(
                f"holds directions, which have no {statistic}", "Remove", "statistic"
            )
        apt = _STATISTICS.get(self._time_method) if statistic == "mean" else None
        is_no_mean = apt or statistic in _STATISTICS.values()
        if self._is_strict and is_no_mean and is_finer(field, step):
            if step.instants:
                raise self.refusal(
                    f"needs the {apt or statistic} over each step, but the target's steps are "
                    f"moments {length} apart",
                    "Set data.step to 'day', or give 'instant' as",
                    "statistic",
                )
            if apt:
                raise self.refusal(
                    f"has several values in a step of {length}, and `cell_methods` declares "
                    f"{self._name} as a {self._time_method} over time",
                    f"Give '{apt}' to keep it one, or 'plain-mean' for their mean, as",
                    "statistic",
                )
        is_summary = self.cut_format > 1 and statistic != "instant" and not step.instants
        if is_summary and step.seconds >= calendars.DAY and cf.is_stamped_at_end(self.dataset):
            field = replace(field, times=field.times - 1)  # The hour to midnight is that day's.
        whole = is_summary and statistic == "sum" and self.reading.min_count == 1

        def tell(times: calendars.Seconds, what: str) -> None:
            self._tell(times, what, step.calendar)

        if isinstance(field, Grid):
            return stepped_grid(field, step, self.reading, whole, tell)
        return stepped_points(field, step, self.reading, whole, tell)
