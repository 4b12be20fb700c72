"""A first contract for some files, as commented YAML for the user to edit."""

import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from string import Template
from textwrap import indent

import msgspec
import numpy as np

from spectrove import shipped
from spectrove.documents import to_yaml
from spectrove.errors import InputError
from spectrove.formats import calendars
from spectrove.scoring.plan import Blocks, Causal, Platforms, Reading, Splitter
from spectrove.splits.scales import Scales, estimate_scales
from spectrove.splits.sphere import KM_PER_DEGREE
from spectrove.tasks.reading import File
from spectrove.tasks.rules import RESERVED, RULES
from spectrove.tasks.steps import Step

_TEMPLATES = shipped.CONFIGS / "templates"
_METRICS = {
    "deterministic": "rmse, mae, bias, acc",
    "probabilistic": "crps-fair, crps, rmse, spread-skill",
}
_DAYS_FOR_A_MONTH = 20
_USUAL_KM = 250
_FEWEST_TIMES = 5
_STEPS = {(1, "days"): "day", (1, "months"): "month", (12, "months"): "year"}


@dataclass(frozen=True)
class Draft:
    urls: Mapping[str, str]
    """Where each part's file can be read now."""
    _: KW_ONLY
    name: str
    task: str
    variant: str = "deterministic"
    track: str = ""
    variable: str = ""
    units: str = ""
    """For the files that give none."""
    date_format: str = ""
    train_end: str = ""
    val_end: str = ""

    def text(self, addresses: Mapping[str, str]) -> str:
        """The contract, with the files at these `addresses`."""
        target, scales = self._files["target"], self._scales
        name = re.sub(r"\W+", "_", str(target.array.name)).strip("_")
        name += "_value" * (name in RESERVED or not name)
        readings = {part: msgspec.to_builtins(self._reading(part, name)) for part in self.urls}
        head = Template((_TEMPLATES / "head.yaml").read_text().rstrip()).substitute(
            name=_scalar(self.name),
            task=self.task,
            variant=self.variant,
            files=_nested(addresses, 1),
            splitter=_nested(msgspec.to_builtins(self._splitter()), 1),
            km=_scalar(scales.correlation_km),
            days=_scalar(scales.correlation_days),
            metrics=_METRICS[self.variant],
            data=_nested({"variable": name, **self._extent()}, 1),
            track=self.track or self._usual_track(),
            read=_nested({part: each for part, each in readings.items() if each}, 2) or " {}",
        )
        return Template((_TEMPLATES / f"{self.task}.yaml").read_text()).substitute(head=head)

    @cached_property
    def _files(self) -> dict[str, File]:
        reading = Reading(date_format=self.date_format)
        target = File(self.urls["target"], "target", reading, self.variable)
        names = str(target.array.name), target.array.attrs.get("standard_name", "")
        others = {part: File(url, part, reading, *names) for part, url in self.urls.items()}
        return others | {"target": target}

    @cached_property
    def _scales(self) -> Scales:
        try:
            found = estimate_scales(self._files["target"].level)
        except InputError:  # Such as a grid of several levels: the user states them.
            return Scales(None, None)
        return Scales(*(None if each is None else float(f"{each:.2g}") for each in found))

    @cached_property
    def _common_times(self) -> calendars.Seconds:
        """The target's times in the period that all files cover, or else all of them."""
        target = self._files["target"]
        spans = np.array(
            [
                calendars.in_calendar(each.distinct_times[[0, -1]], each.calendar, target.calendar)[
                    0
                ]
                for each in self._files.values()
            ]
        )
        times = target.distinct_times
        common = times[(times >= spans[:, 0].max()) & (times <= spans[:, 1].min())]
        return common if len(common) >= _FEWEST_TIMES else times

    def _reading(self, part: str, name: str) -> Reading:
        file, step = self._files[part], self._files["target"].own_step()
        try:
            own_name = str(file.array.name)
        except InputError:
            choice = f"choose one of {', '.join(file.candidates)}"
            return Reading(variable=choice, units=self.units, date_format=self.date_format)
        own_step = Step.of(file.distinct_times, file.calendar)
        is_daily = own_step and own_step.length == (1, "days")
        return Reading(
            variable="" if own_name == name else own_name,
            units="" if file.units else self.units,
            date_format=self.date_format,
            min_count=_DAYS_FOR_A_MONTH if step and step.in_months and is_daily else 1,
            anomalies=file.holds_anomalies or None,
        )

    def _usual_track(self) -> str:
        if not self._files["target"].is_grid:
            return "observations"
        return "reanalysis" if "analysis" in self.urls else "analysis"

    def _extent(self) -> dict[str, object]:
        target, extent = self._files["target"], dict[str, object]()
        if (step := target.own_step()) and step.length in _STEPS:
            extent["step"] = _STEPS[step.length]
        if "observed" in self.urls and self._common_times[-1] < target.distinct_times[-1]:
            extent["end"] = calendars.spelled(self._common_times[-1], target.calendar)
        if self.task == "discretization" and not target.is_grid:
            km = self._scales.correlation_km or _USUAL_KM
            extent["resolution"] = float(f"{km / KM_PER_DEGREE / 4:.1g}")
        return extent

    def _splitter(self) -> Splitter:
        """Forward in time, unless the inputs are the target's own values at other places."""
        target, times, (km, days) = self._files["target"], self._common_times, self._scales
        if RULES[self.task].inputs and "observed" not in self.urls:
            if self.train_end or self.val_end:
                raise InputError(
                    f"A split in time leaves the task {self.task} no inputs at the test times. "
                    "Give --observed, or drop --train-end and --val-end to hold out places."
                )
            if not target.is_grid and "platform_id" in target.dataset.variables:
                return Platforms()
            is_long = days and np.ptp(times) > _FEWEST_TIMES * 2 * days * calendars.DAY
            return Blocks(
                spatial_block_km=2 * (km or _USUAL_KM),
                temporal_block_days=2 * days if days and is_long else None,
            )
        train_end, val_end = (
            calendars.spelled(times[max(int(share * len(times)) - 1, 0)], target.calendar)
            for share in (0.6, 0.8)
        )
        return Causal(train_end=self.train_end or train_end, val_end=self.val_end or val_end)


def _scalar(value: object) -> str:
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return to_yaml([whole]).strip()[1:-1]


def _nested(mapping: Mapping[str, object], depth: int) -> str:
    lines = (
        to_yaml({key: value}).rstrip() if isinstance(value, dict) else f"{key}: {_scalar(value)}"
        for key, value in mapping.items()
    )
    return indent("".join(f"\n{line}" for line in lines), "  " * depth)
