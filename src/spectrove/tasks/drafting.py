"""A first contract for some files, as commented YAML for the user to edit."""

import math
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from string import Template
from textwrap import indent
from typing import get_args

import msgspec
import numpy as np

from spectrove import shipped
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.contract_file import relative, resolved
from spectrove.contracts.plan import FileRole, FileSettings
from spectrove.contracts.splitters import CausalSettings
from spectrove.contracts.terms import TRACKS
from spectrove.documents import to_yaml
from spectrove.errors import InputError, suggest
from spectrove.geo import calendars
from spectrove.geo.sphere import KM_PER_DEGREE
from spectrove.io.addresses import Location
from spectrove.io.roots import Root
from spectrove.splits.scales import Scales
from spectrove.tasks.fields import Grid, Points
from spectrove.tasks.recipe import RESERVED_NAMES, RULES, checked_plan
from spectrove.tasks.samples import sample_names, write_samples
from spectrove.tasks.split_proposals import UNKNOWN_BLOCKS, Proposal, in_space, in_time
from spectrove.tasks.time_steps import TimeStep, site_numbers
from spectrove.tasks.variables import FileVariable

_TEMPLATES = shipped.CONFIGS / "templates"
_METRICS = {
    "deterministic": "rmse, mae, bias, acc",
    "probabilistic": "crps-fair, crps, rmse, spread-skill",
}
_DAYS_FOR_A_MONTH = 20
_USUAL_KM = 250
_FEWEST_TIMES = 5
_FORECASTS = (([1, 3, 6], 3), ([1, 2, 3], 2), ([1], 2))
"""Leads and history, for ever shorter records."""
_NOT_FOR_DIRECTIONS = re.compile(r".*(linear-trend|optimal-interpolation|principal-components).*\n")
_NARROW_BUFFER = """
  # The domain is too small for buffers of correlation_km. With buffer_km, held-out values are
  # correlated with training values, and `spectrove audit` says how many."""
_STEPS = {(1, "hours"): "hour", (1, "days"): "day", (1, "months"): "month", (12, "months"): "year"}
_FILE_OPTIONS = {"data" if role == "target" else role: role for role in get_args(FileRole)}
_OTHER_OPTIONS = ("variant", "track", "variable", "units", "date_format", "train_end", "val_end")


def draft_contract(task: str, name: str, options: Mapping[str, str], out: Location) -> str:
    """The text for the contract file `out`, from the options of `spectrove.new_contract`."""
    for key in options:
        _check_choice("option", key, [*_FILE_OPTIONS, *_OTHER_OPTIONS])
    settings = {key: options[key] for key in _OTHER_OPTIONS if key in options} | {"task": task}
    for key, choices in (("task", RULES), ("variant", _METRICS), ("track", TRACKS)):
        if key in settings:
            _check_choice(key, settings[key], choices)
    given = {role: options[key] for key, role in _FILE_OPTIONS.items() if key in options}
    files = {role: relative(url, out) for role, url in given.items()}
    if not files:
        write_samples(Root.at(resolved({"folder": "sample"}, out)["folder"]))
        files = {role: f"sample/{file}" for role, file in sample_names(task).items()}
    elif "target" not in files:
        raise InputError("Give the target too, with --data.")
    text = Draft(resolved(files, out), name=name, **settings).text(files)
    checked_plan(BenchmarkContract.parse(text))
    return text


def _check_choice(kind: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"No {kind} is called {value!r}. {suggest(value, choices)}")


@dataclass(frozen=True)
class Draft:
    """Proposes a contract's keys from its files. The settings are those of `contract new`."""

    urls: Mapping[str, str]
    """Where each file can be read now, by role."""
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
        target, scales = self._files["target"], self._proposal.scales
        splitter = msgspec.to_builtins(self._proposal.splitter)
        name = re.sub(r"\W+", "_", str(target.array.name)).strip("_")
        if name in RESERVED_NAMES or not name:
            name += "_value"
        read = {role: msgspec.to_builtins(self._settings(role, name)) for role in self.urls}
        head = Template((_TEMPLATES / "head.yaml").read_text().rstrip()).substitute(
            name=_scalar(self.name),
            task=self.task,
            variant=self.variant,
            files=_nested(addresses, 1),
            splitter=_nested(splitter, 1) + (_NARROW_BUFFER if "buffer_km" in splitter else ""),
            km=_scalar(scales.correlation_km),
            days=_scalar(scales.correlation_days),
            metrics=self._metrics(),
            data=_nested({"variable": name, **self._extent()}, 1),
            track=self.track or self._usual_track(),
            read=_nested({role: keys for role, keys in read.items() if keys}, 2) or " {}",
        )
        template = (_TEMPLATES / f"{self.task}.yaml").read_text()
        if target.quantity == "direction":
            template = _NOT_FOR_DIRECTIONS.sub("", template)
        forecast = self._forecast() if self.task == "forecast" else {}
        return Template(template).substitute(forecast, head=head)

    @cached_property
    def _files(self) -> dict[str, FileVariable]:
        settings = FileSettings(date_format=self.date_format)
        target = FileVariable(
            self.urls["target"], "target", settings, self.variable, for_draft=True
        )
        name = str(target.array.name)

        def others(target: FileVariable) -> dict[str, FileVariable]:
            return {
                role: FileVariable(url, role, settings, name, target=target, for_draft=True)
                for role, url in self.urls.items()
                if role != "target"
            }

        is_anomalies = any(map(target.seems_anomalies_of, others(target).values()))
        if proposed := {"anomalies": True} if is_anomalies else target.proposed_settings:
            target = replace(target, settings=msgspec.structs.replace(settings, **proposed))
        return {"target": target} | others(target)

    @cached_property
    def _step(self) -> TimeStep | None:
        """The target's own, or one that gives loose points common times for their cell means."""
        target = self._files["target"]
        times = target.distinct_times
        if self.task != "discretization" or target.is_grid or 2 * len(times) <= target.array.size:
            return target.own_step()
        is_long = np.ptp(times) > _DAYS_FOR_A_MONTH * calendars.DAY
        return TimeStep.named("day" if is_long else "hour", target.calendar)

    @cached_property
    def _target(self) -> Grid | Points | None:
        """The target as it will be cut, or None if the user must first choose a level, say."""
        file = self._files["target"]
        try:
            field = file.field(file.units, file.calendar, self._step)
        except InputError:
            return None
        return field[field.times <= self._common_times[-1]] if self._ends_early else field

    @property
    def _ends_early(self) -> bool:
        """Whether the inputs end before the target does."""
        last = self._files["target"].distinct_times[-1]
        return "observed" in self.urls and bool(self._common_times[-1] < last)

    @cached_property
    def _common_times(self) -> calendars.Seconds:
        """The target's times in the period that all files cover, or else all of them."""
        target = self._files["target"]
        times = common = target.distinct_times
        for file in self._files.values():
            ends = file.distinct_times[[0, -1]]
            first, last = calendars.in_calendar(ends, file.calendar, target.calendar)[0]
            common = common[(common >= first) & (common <= last)]
        return common if len(common) >= _FEWEST_TIMES else times

    def _settings(self, role: str, name: str) -> FileSettings:
        file, step = self._files[role], self._files["target"].own_step()
        try:
            own_name = str(file.array.name)
        except InputError:
            choice = f"choose one of {', '.join(file.candidates)}"
            return FileSettings(variable=choice, units=self.units, date_format=self.date_format)
        own_step = TimeStep.of(file.distinct_times, file.calendar)
        is_daily = own_step and own_step.length == (1, "days")
        # A month's total needs all of its days.
        may_lack_days = step and step.in_months and is_daily and file.time_method != "sum"
        return msgspec.structs.replace(
            file.settings,  # The target's already holds what it proposed.
            variable="" if own_name == name else own_name,
            units="" if file.units else self.units,
            min_count=_DAYS_FOR_A_MONTH if may_lack_days else 1,
            **file.proposed_settings,
        )

    def _usual_track(self) -> str:
        if not self._files["target"].is_grid:
            return "observations"
        return "reanalysis" if "analysis" in self.urls else "analysis"

    def _extent(self) -> dict[str, object]:
        """The keys `step`, `end` and `resolution`, where they are needed."""
        target, extent = self._files["target"], dict[str, object]()
        if (step := self._step) and step.length in _STEPS and not step.instants:
            extent["step"] = _STEPS[step.length]
        if self._ends_early:
            extent["end"] = calendars.spelled(self._common_times[-1], target.calendar)
        if self.task == "discretization" and not target.is_grid:
            km = self._proposal.scales.correlation_km or _USUAL_KM
            extent["resolution"] = float(f"{km / KM_PER_DEGREE / 4:.1g}")
        return extent

    @cached_property
    def _proposal(self) -> Proposal:
        """Forward in time, unless the inputs are the target's own values at other places."""
        target, calendar = self._target, self._files["target"].calendar
        is_in_space = RULES[self.task].inputs and "observed" not in self.urls
        if is_in_space and (self.train_end or self.val_end):
            raise InputError(
                f"A split in time leaves the task {self.task} no inputs at the test times. "
                "Give --observed, or drop --train-end and --val-end to hold out places."
            )
        if target is not None:
            with suppress(InputError):  # Such as a file with no values, which the check explains.
                if is_in_space:
                    return in_space(target, calendar)
                return in_time(target, calendar, self._causal)
        return UNKNOWN_BLOCKS if is_in_space else Proposal(self._causal, Scales(None, None))

    @cached_property
    def _causal(self) -> CausalSettings:
        times, calendar = self._common_times, self._files["target"].calendar
        train_end, val_end = (
            calendars.spelled(times[max(int(share * len(times)) - 1, 0)], calendar)
            for share in (0.6, 0.8)
        )
        return CausalSettings(
            train_end=self.train_end or train_end, val_end=self.val_end or val_end
        )

    def _metrics(self) -> str:
        """An anomaly correlation needs a series at each place, of values that can be subtracted."""
        target, metrics = self._target, _METRICS[self.variant]
        is_loose = isinstance(target, Points) and len(target) < 2 * len(
            np.unique(site_numbers(target))
        )
        is_direction = self._files["target"].quantity == "direction"
        return metrics.removesuffix(", acc") if is_loose or is_direction else metrics

    def _forecast(self) -> dict[str, object]:
        """Leads that fit the test period twice, and starts so spaced that no input is a label."""
        file, step = self._files["target"], self._step
        val_end = calendars.period(self._causal.val_end, file.calendar)[1]
        tested = int((file.distinct_times > val_end).sum())
        fitting = (shape for shape in _FORECASTS if 2 * shape[0][-1] + shape[1] <= tested)
        leads, history = next(fitting, _FORECASTS[-1])
        every = leads[-1] + history
        if step:
            # Starts should not keep to a few hours of the day, or months of the year.
            whole = 12 if step.in_months else calendars.DAY
            cycle = whole // math.gcd(whole, step.count)
            while cycle // math.gcd(every, cycle) < min(cycle, tested // every):
                every += 1
        return {"leads": leads, "history": history, "every": every}


def _scalar(value: object) -> str:
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return to_yaml([whole]).strip()[1:-1]


def _nested(mapping: Mapping[str, object], depth: int) -> str:
    lines = (
        to_yaml({key: value}).rstrip()
        if isinstance(value, dict | tuple)
        else f"{key}: {_scalar(value)}"
        for key, value in mapping.items()
    )
    return indent("".join(f"\n{line}" for line in lines), "  " * depth)
