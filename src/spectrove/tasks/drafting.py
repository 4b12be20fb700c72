"""A first contract for some files, as commented YAML for the user to edit."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from string import Template
from textwrap import indent

import msgspec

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
        target = self._file("target")
        name = re.sub(r"\W+", "_", str(target.array.name)).strip("_")
        name += "_value" * (name in RESERVED or not name)
        readings = {
            part: stated
            for part in self.urls
            if (stated := msgspec.to_builtins(self._reading(part, target, name)))
        }
        scales = Scales(None, None)
        with suppress(InputError):  # Such as a grid of several levels: the user states them.
            scales = estimate_scales(target.array)
        km, days = (None if each is None else float(f"{each:.2g}") for each in scales)
        return Template((_TEMPLATES / f"{self.task}.yaml").read_text()).substitute(
            head=Template((_TEMPLATES / "head.yaml").read_text().rstrip()).substitute(
                name=_scalar(self.name),
                task=self.task,
                variant=self.variant,
                files=_nested({part: addresses[part] for part in self.urls}, 1),
                splitter=_nested(msgspec.to_builtins(self._splitter(target, km)), 1),
                km=_scalar(km),
                days=_scalar(days),
                metrics=_METRICS[self.variant],
                variable=_scalar(name),
                track=self.track or self._usual_track(target),
                spacing=self._spacing(target, km),
                read=_nested(readings, 2) or " {}",
            )
        )

    def _file(self, part: str, target: File | None = None) -> File:
        reading = Reading(date_format=self.date_format)
        if target is None:
            return File(self.urls[part], part, reading, self.variable)
        standard_name = target.array.attrs.get("standard_name", "")
        return File(self.urls[part], part, reading, str(target.array.name), standard_name)

    def _reading(self, part: str, target: File, name: str) -> Reading:
        file = target if part == "target" else self._file(part, target)
        step, own = target.own_step(), Step.of(file.distinct_times, file.calendar)
        is_daily = own and own.length == (1, "days")
        return Reading(
            variable="" if file.array.name == name else str(file.array.name),
            units="" if file.units else self.units,
            date_format=self.date_format,
            min_count=_DAYS_FOR_A_MONTH if step and step.in_months and is_daily else 1,
            anomalies=file.holds_anomalies or None,
        )

    def _usual_track(self, target: File) -> str:
        if not target.is_grid:
            return "observations"
        return "reanalysis" if "analysis" in self.urls else "analysis"

    def _spacing(self, target: File, km: float | None) -> str:
        """The line for a grid's time step, or for the cells that points are brought to."""
        if step := target.own_step():
            name = _STEPS.get(step.length)
            return f"\n  step: {name}  # Every file is brought to one value a step." if name else ""
        if target.is_grid or self.task != "discretization":
            return ""
        degrees = float(f"{(km or _USUAL_KM) / KM_PER_DEGREE / 4:.1g}")
        return f"\n  resolution: {degrees:g}  # The output grid's spacing, in degrees."

    def _splitter(self, target: File, km: float | None) -> Splitter:
        """Forward in time, unless the inputs are the target's own values at other places."""
        if RULES[self.task].inputs and "observed" not in self.urls:
            if not target.is_grid and "platform_id" in target.dataset.variables:
                return Platforms()
            return Blocks(spatial_block_km=2 * (km or _USUAL_KM))
        times = target.distinct_times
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
