"""A first contract for some files, as commented YAML for the user to edit."""

import math
import re
from collections.abc import Mapping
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
from spectrove.contracts.lookup import relative, resolved
from spectrove.contracts.terms import TRACKS, CausalSettings, FileRole, FileSettings
from spectrove.documents import to_yaml
from spectrove.errors import InputError, suggest
from spectrove.geo import calendars
from spectrove.geo.sphere import KM_PER_DEGREE
from spectrove.io.addresses import Location
from spectrove.io.roots import root_at
from spectrove.splits.scales import Scales
from spectrove.tasks.draft_splits import UNKNOWN_BLOCKS, Proposal, in_space, in_time
from spectrove.tasks.fields import Grid, Points
from spectrove.tasks.reading import FileVariable
from spectrove.tasks.recipe import RESERVED_NAMES, RULES, checked_plan
from spectrove.tasks.samples import sample_files
from spectrove.tasks.time_steps import TimeStep, site_numbers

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
_CHOICES = {"task": tuple(RULES), "variant": tuple(_METRICS), "track": TRACKS}
_OTHER_OPTIONS = ("variant", "track", "variable", "units", "date_format", "train_end", "val_end")


def draft_contract(task: str, name: str, options: Mapping[str, str], out: Location) -> str:
    """The text for the contract file `out`, from the options of `spectrove.new_contract`."""
    settings = {key: options[key] for key in _OTHER_OPTIONS if key in options} | {"task": task}
    words = [("option", key, [*_FILE_OPTIONS, *_OTHER_OPTIONS]) for key in options]
    words += [(key, settings[key], [*known]) for key, known in _CHOICES.items() if key in settings]
    for kind, word, choices in words:
        if word not in choices:
            raise InputError(f"No {kind} is called {word!r}. {suggest(word, choices)}")
    given = {role: options[key] for key, role in _FILE_OPTIONS.items() if key in options}
    if given and "target" not in given:
        raise InputError("Give the target too, with --data.")
    files = {role: relative(url, out) for role, url in given.items()} or _write_samples(task, out)
    text = Draft(resolved(files, out), name=name, **settings).text(files)
    checked_plan(BenchmarkContract.parse(text))
    return text


def _write_samples(task: str, out: Location) -> dict[str, str]:
    """Write the sample files beside a contract, and return the one for each of its roles."""
    folder = root_at(resolved({"folder": "sample"}, out)["folder"])
    for name, dataset in sample_files().items():
        content = bytes(dataset.to_netcdf(engine="scipy"))
        if not folder.create(name, content) and folder.read(name) != content:
            raise InputError(f"{folder}/{name} exists, and is not the sample. Move it away.")
    names = {"target": "analysis"}
    if task != "discretization":  # Its few cells can't be regridded for another track.
        names |= {"reanalysis": "reanalysis", "observations": "moorings"}
    names |= {role: "buoys" if role == "observed" else "first-guess" for role in RULES[task].inputs}
    return {role: f"sample/{name}.nc" for role, name in names.items()}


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
        target, times = self._files["target"], self._common_times()
        ends_early = "observed" in self.urls and times[-1] < target.distinct_times[-1]
        field: Grid | Points | None = None
        with suppress(InputError):  # The user may first have to choose a level, say.
            field = target.field(target.units, target.calendar, self._step)
            field = field[field.times <= times[-1]] if ends_early else field
        train_end, val_end = (
            given or calendars.spelled(times[max(int(share * len(times)) - 1, 0)], target.calendar)
            for given, share in ((self.train_end, 0.6), (self.val_end, 0.8))
        )
        chosen, scales = self._split(field, CausalSettings(train_end=train_end, val_end=val_end))
        splitter, track = msgspec.to_builtins(chosen), "analysis"
        if not target.is_grid or "analysis" in self.urls:
            track = "reanalysis" if target.is_grid else "observations"
        name = re.sub(r"\W+", "_", str(target.array.name)).strip("_")
        if name in RESERVED_NAMES or not name:
            name += "_value"
        data: dict[str, object] = {"variable": name}
        if (step := self._step) and step.length in _STEPS and not step.instants:
            data["step"] = _STEPS[step.length]
        if ends_early:
            data["end"] = calendars.spelled(times[-1], target.calendar)
        if self.task == "discretization" and not target.is_grid:
            degrees = (scales.correlation_km or _USUAL_KM) / KM_PER_DEGREE
            data["resolution"] = float(f"{degrees / 4:.1g}")
        read = {role: msgspec.to_builtins(self._settings(role, name)) for role in self.urls}
        head = Template((_TEMPLATES / "head.yaml").read_text().rstrip()).substitute(
            name=_scalar(self.name),
            task=self.task,
            variant=self.variant,
            files=_nested(addresses, 1),
            splitter=_nested(splitter, 1) + (_NARROW_BUFFER if "buffer_km" in splitter else ""),
            km=_scalar(scales.correlation_km),
            days=_scalar(scales.correlation_days),
            metrics=self._metrics(field),
            data=_nested(data, 1),
            track=self.track or track,
            read=_nested({role: keys for role, keys in read.items() if keys}, 2) or " {}",
        )
        template = (_TEMPLATES / f"{self.task}.yaml").read_text()
        if target.quantity == "direction":
            template = _NOT_FOR_DIRECTIONS.sub("", template)
        forecast = self._forecast(val_end) if self.task == "forecast" else {}
        return Template(template).substitute(forecast, head=head)

    @cached_property
    def _files(self) -> dict[str, FileVariable]:
        settings = FileSettings(date_format=self.date_format)
        urls = dict(self.urls)
        target = FileVariable(urls.pop("target"), "target", settings, self.variable, for_draft=True)
        like = replace(target, default_variable=str(target.array.name), target=target)
        others = [replace(like, url=url, role=role) for role, url in urls.items()]
        is_anomalies = any(map(target.seems_anomalies_of, others))
        if proposed := {"anomalies": True} if is_anomalies else target.proposed_settings:
            target = replace(target, settings=msgspec.structs.replace(settings, **proposed))
        return {"target": target} | {file.role: replace(file, target=target) for file in others}

    @cached_property
    def _step(self) -> TimeStep | None:
        """The target's own, or one that gives loose points common times for their cell means."""
        target = self._files["target"]
        times = target.distinct_times
        if self.task != "discretization" or target.is_grid or 2 * len(times) <= target.array.size:
            return target.own_step()
        is_long = np.ptp(times) > _DAYS_FOR_A_MONTH * calendars.DAY
        return TimeStep.named("day" if is_long else "hour", target.calendar)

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

    def _split(self, field: Grid | Points | None, causal: CausalSettings) -> Proposal:
        """Forward in time, unless the inputs are the target's own values at other places."""
        calendar = self._files["target"].calendar
        is_spatial = RULES[self.task].inputs and "observed" not in self.urls
        if is_spatial and (self.train_end or self.val_end):
            raise InputError(
                f"A split in time leaves the task {self.task} no inputs at the test times. "
                "Give --observed, or drop --train-end and --val-end to hold out places."
            )
        with suppress(InputError):  # Such as a file with no values, which the check explains.
            if field is not None:
                return in_space(field, calendar) if is_spatial else in_time(field, calendar, causal)
        return UNKNOWN_BLOCKS if is_spatial else (causal, Scales(None, None))

    def _metrics(self, field: Grid | Points | None) -> str:
        """An anomaly correlation needs a series at each place, of values that can be subtracted."""
        is_loose = isinstance(field, Points) and len(field) < 2 * len({*site_numbers(field)})
        is_direction = self._files["target"].quantity == "direction"
        return _METRICS[self.variant].removesuffix(", acc" if is_loose or is_direction else "")

    def _forecast(self, val_end: str) -> dict[str, object]:
        """Leads that fit the test period twice, and starts so spaced that no input is a label."""
        file, step = self._files["target"], self._step
        tested = int((file.distinct_times > calendars.period(val_end, file.calendar)[1]).sum())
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
