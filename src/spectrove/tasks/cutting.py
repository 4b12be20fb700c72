"""Cutting a contract's files into training, validation and test datasets, and references."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Final, cast

import numpy as np

from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import TRACKS, Carrier, CarrierKind, Field, Reference, SplitDatasets
from spectrove.datasets.schema import Description, Dtype, Role
from spectrove.documents import content_hash
from spectrove.errors import InputError
from spectrove.geo.calendars import Seconds, spelled
from spectrove.io.source_hash import file_hash
from spectrove.splits.partition import CODES, DROPPED, TEST, TRAIN, VAL
from spectrove.tasks.extent import cropped
from spectrove.tasks.fields import Grid, Points, Values
from spectrove.tasks.leaks import refuse_copies
from spectrove.tasks.material import Material, regridded
from spectrove.tasks.normals import normal_at, normal_on
from spectrove.tasks.repeats import repeated_share
from spectrove.tasks.requirements import RULES, checked_plan
from spectrove.tasks.source import GRID, Cut

FORMAT = 1
CUT_FORMAT: Final = 2
"""The rules of new cuts."""
_SETTLING = ("task", "data", "splitter", "correlation_km", "correlation_days", "cut_format")
# What the states that start a forecast may show: never the labels of a later split.
_KNOWN = {TRAIN: (TRAIN,), VAL: (TRAIN, VAL), TEST: (TRAIN, VAL, TEST, DROPPED)}


class Cutter:
    """The datasets of one contract. Nothing but the files' hashes is read until they are used.

    A pinned contract whose files are unchanged is cut by the rules of its own `cut_format`, so
    that it keeps its hash. Every other contract is cut by the latest rules.
    """

    def __init__(self, contract: BenchmarkContract, urls: Mapping[str, str]) -> None:
        self.contract, self.plan, self._urls = contract, checked_plan(contract), urls
        self._rule = RULES[contract.task]
        self._hashes = {part: file_hash(url) for part, url in urls.items()}
        if not (contract.is_pinned and contract.part("test").dataset.startswith(self.prefix)):
            self.contract = contract.replace(cut_format=CUT_FORMAT)

    @property
    def prefix(self) -> str:
        """The start of the datasets' names, which changes whenever their values may."""
        return f"{self.contract.name[:90]}-{content_hash(self._recipe)[:10]}"

    @property
    def _recipe(self) -> dict[str, Any]:
        return {
            "importer": "fields",
            "format": FORMAT,
            **{key: value for key, value in self.contract.to_dict().items() if key in _SETTLING},
            "climatology": any(metric.kind == "acc" for metric in self.contract.metrics),
            "files": self._hashes,
        }

    def cut(self) -> tuple[BenchmarkContract, list[Cut]]:
        """The contract with its carriers and the names of its datasets, and those datasets."""
        self._check()
        parts: dict[str, SplitDatasets] = {}
        cuts: dict[str, Cut] = {}
        for role in CODES:
            if cut := self._split(cast(Role, role)):
                references = self._references(cut)
                cuts |= {role: cut} | {
                    f"{role}-{track}": each for track, each in references.items()
                }
                parts[role] = SplitDatasets(
                    dataset=cut.description.name,
                    references={
                        track: Reference(dataset=each.description.name)
                        for track, each in references.items()
                    },
                )
            elif role != "val" and self.contract.task == "forecast":
                raise InputError(
                    f"The {role} split has no state that a forecast reaches. Shorten data.leads or "
                    "data.history, check data.step, or give the split more time."
                )
            elif role != "val":
                raise InputError(
                    f"The {role} split has no target with inputs at the same time. Check that the "
                    "files overlap, or hold out places, with a buffer that leaves some beside them."
                )
        test = cuts["test"].description
        contract = self.contract.replace(
            inputs=self._inputs(test),
            outputs=self._outputs(test),
            track=self.plan.track,
            **{role: parts.get(role) for role in CODES},
        )
        return contract, list(cuts.values())

    @cached_property
    def _material(self) -> Material:
        return Material(self.contract, self.plan, self._urls)

    @cached_property
    def _others(self) -> dict[str, Grid | Points]:
        return {part: self._material.other(part) for part in self._urls if part != "target"}

    @property
    def _is_at_points(self) -> bool:
        """Whether predictions are made at the target's own points."""
        is_filling = self.contract.task == "gap-filling" and self.plan.resolution is None
        return is_filling and isinstance(self._material.target, Points)

    def _check(self) -> None:
        target, file = self._material.target, self._material.file
        if isinstance(target, Points):
            if not self._rule.takes_points or set(self._urls) & set(TRACKS):
                raise file.refusal(
                    "holds points, but this task, and further tracks, need a grid as the target",
                    "Give the points as files.observed or files.observations",
                )
        elif self.plan.resolution:
            raise file.refusal("is a grid already", "Remove data.resolution")
        fields = {"target": target} | self._others
        for given in set(self._rule.inputs) & set(fields):
            for hidden in fields.keys() & {"target", *TRACKS}:
                refuse_copies(self._material, given, fields[given], hidden, fields[hidden])
        if self.contract.cut_format > 1:
            self._check_keys()

    def _check_keys(self) -> None:
        """Refuse keys of `data` that can't do what they say with these files."""
        material, task = self._material, self.contract.task
        if self.plan.gridded_inputs and self._is_at_points:
            raise InputError("data.gridded_inputs needs a grid. Set data.resolution, or remove it.")
        if self.plan.gated and task == "representation":
            raise InputError(
                "data.gated can't hide the labels of a representation, which are its inputs. "
                "Remove it."
            )
        if self.plan.gated and isinstance(material.target, Grid):
            times = material.times_of(TEST)
            labels = material.states_of(TEST).during(times)
            for part in self._rule.inputs:
                given = self._others.get(part)
                if isinstance(given, Grid) and repeated_share(labels, self._on_grid(given)):
                    raise InputError(
                        f"data.gated hides the test labels, but files.{part} holds them at other "
                        f"times. Use another source, or remove files.{part}."
                    )

    def _new(self, role: Role, name: str) -> Cut:
        material = self._material
        attrs = material.file.dataset.attrs
        description = Description(
            name=f"{self.prefix}-{name}",
            role=role,
            sizes={},
            variables={},
            recipe=self._recipe | {"part": name},
            title=f"{self.contract.name}: {name}",
            tasks=(self.contract.task,),
            licence=str(attrs.get("license", attrs.get("licence", ""))),
            truth_access="gated" if self.plan.gated and role == "test" else "open",
        )
        is_single = material.file.array.dtype == np.float32
        dtype: Dtype = "float32" if is_single else "float64"
        return Cut(description, material.calendar, material.units, dtype, material.quantity)

    def _split(self, role: Role) -> Cut | None:
        material, code, cut = self._material, CODES[role], self._new(role, role)
        times = material.times_of(code)
        if len(times) and self.contract.task == "forecast":
            times = self._add_forecast_inputs(cut, code, times)
        if not len(times):
            return None
        observed = self._observed(code, times) if self._rule.inputs else None
        if isinstance(material.target, Points) and self.contract.task == "gap-filling":
            if self._is_at_points or code == TRAIN:
                self._add_labels(cut, material.points_of(material.target, code))
            else:
                self._add_grid(cut, material.grid.during(times))
        else:
            labels = material.states_of(code).during(times)
            if self.contract.task == "discretization" and "observed" in self._others:
                labels = _where_observed(labels, observed)
            self._add_grid(cut, labels)
            self._add_labels(cut, labels)
        if self.contract.task == "representation":
            cut.add_states("state", ("time",), "input", labels, times)
        if "prior" in self._rule.inputs:
            self._add_prior(cut, times)
        if observed is not None:
            self._add_observed(cut, observed, times)
        is_blind = self._rule.inputs and observed is None and code != TRAIN
        return None if is_blind else cut

    def _add_grid(self, cut: Cut, grid: Grid) -> None:
        cut.add_axes(grid)
        cut.add("domain", ("lat", "lon"), self._material.domain.astype(np.int8))

    def _add_labels(
        self, cut: Cut, labels: Grid | Points, reference: Grid | Points | None = None
    ) -> None:
        """Add labels of the target, or of the `reference` that they were taken from."""
        name, material, code = self.plan.variable, self._material, CODES[cut.description.role]
        with_climate = self._recipe["climatology"] and code != TRAIN
        if isinstance(labels, Points):
            cut.add_places(labels, "obs", "coordinate")
            cut.add_values(name, "obs", "label", labels.values)
            if with_climate:
                values = normal_at(material, labels, code, cast(Points | None, reference))
                cut.add_values(f"{name}_climatology", "obs", "label", values)
            return
        cut.add_states(name, ("time",), "label", labels, labels.times)
        if with_climate:
            normal = normal_on(material, labels, code, cast(Grid | None, reference))
            cut.add_states(f"{name}_climatology", ("time",), "label", normal, labels.times)

    def _add_forecast_inputs(self, cut: Cut, code: int, times: Seconds) -> Seconds:
        """Add the initial states from which `times` are reached, and return those reached."""
        material, step = self._material, self._material.step
        if step is None:
            raise material.file.refusal("has no regular time step", "Set data.step")
        leads, history = np.unique(self.plan.leads), np.arange(1 - self.plan.history, 1)
        known = np.concatenate([material.times_of(each) for each in _KNOWN[code]])
        starts = np.unique(step.number(times)[:, None] - leads)
        starts = starts[np.isin(starts[:, None] + history, step.number(known)).all(axis=1)]
        if not len(starts):
            return times[:0]
        if code != TRAIN or self.contract.cut_format == 1:
            starts = starts[(starts - starts[0]) % self.plan.every == 0]
        valid, (length, unit) = step.start(starts[:, None] + leads), step.length
        cut.add_times("init_time", ("init_time",), step.start(starts))
        cut.add("lead_time", ("lead_time",), leads * length, units=unit)
        cut.add("history", ("history",), history * length, units=unit)
        cut.add_times("valid_time", ("init_time", "lead_time"), valid)
        states, given = material.states_of(*_KNOWN[code]), step.start(starts[:, None] + history)
        if self.plan.gated and code == TEST and np.isin(given, np.intersect1d(times, valid)).any():
            raise InputError(
                "data.gated hides the test labels, but the initial states of later forecasts show "
                f"them. Set data.every to {leads[-1] + self.plan.history}, or remove data.gated."
            )
        cut.add_states("state", ("init_time", "history"), "input", states, given)
        return times if code == TRAIN else np.intersect1d(times, valid)

    def _observed(self, code: int, times: Seconds) -> Grid | Points | None:
        """The observations at a split's times: a file's, or else the target's training values."""
        material = self._material
        observed = self._others.get("observed")
        if observed is None and isinstance(material.target, Points):
            observed = material.points_of(material.target, TRAIN)
        elif observed is None:
            observed = material.states_of(TRAIN).during(material.times_of(TRAIN))
        if self._is_at_points and material.step is None and isinstance(observed, Points):
            return observed  # Loose points share no times, and any of them may help.
        observed = observed.during(np.intersect1d(times, observed.times))
        if not len(observed.times):
            return None
        if isinstance(observed, Grid):
            is_kept = not self._is_at_points and self.contract.task != "discretization"
            if is_kept and observed.is_on(material.grid):
                return observed
            observed = Points.joined([observed.points(*block) for block in observed.blocks()])
        return observed.binned(material.grid) if self.plan.gridded_inputs else observed

    def _add_observed(self, cut: Cut, observed: Grid | Points, times: Seconds) -> None:
        if isinstance(observed, Points):
            cut.add_places(observed, "observation", "input", "observed_")
            cut.add_values("observed", "observation", "input", observed.values)
        elif "time" in cut.description.sizes:
            cut.add_states("observed", ("time",), "input", observed, times)

    def _add_prior(self, cut: Cut, times: Seconds) -> None:
        material, dim = self._material, "time"
        if self.contract.task == "reanalysis":
            numbers = material.step.number(times) if material.step else np.arange(len(times))
            _, firsts = np.unique((numbers - numbers[0]) // self.plan.window, return_index=True)
            times, dim = times[firsts], "window"
            cut.add_times(dim, (dim,), times)
        prior = self._others.get("prior") or material.climate_on(material.grid)
        if isinstance(prior, Points):
            raise InputError("files.prior holds points. Give a grid, or none for a climatology.")
        if cut.description.role == "test" and not np.isin(times, prior.times).any():
            raise InputError(
                f"files.prior has no state at the test times, such as "
                f"{spelled(times[0], material.calendar)}. Remove it, or move the split."
            )
        cut.add_states("prior", (dim,), "input", self._on_grid(prior), times)

    def _on_grid(self, series: Grid) -> Grid:
        grid = self._material.grid
        return series.map(lambda _, states: regridded(states, series, grid), grid)

    def _references(self, split: Cut) -> dict[str, Cut]:
        role, material = split.description.role, self._material
        labels: dict[str, Grid | Points] = {}
        whole: dict[str, Grid | Points] = {}
        if isinstance(material.target, Points):
            if self.plan.variable not in split.description.variables:
                labels[self.plan.track] = material.points_of(material.target, CODES[role])
        elif role == "test":
            times = split.constants()["time"]
            whole = {t: self._in_region(self._others[t]) for t in TRACKS if t in self._others}
            labels = {track: self._tested(track, field, times) for track, field in whole.items()}
        cuts = {track: self._new(role, f"{role}-{track}") for track in labels}
        for track, each in labels.items():
            if isinstance(each, Grid):
                cuts[track].add_axes(each)
            self._add_labels(cuts[track], each, whole.get(track))
        return cuts

    def _in_region(self, field: Grid | Points) -> Grid | Points:
        grid = self._material.grid
        if isinstance(field, Points) or grid.cells == 1:
            return field
        return cropped(field, (grid.lat[0], grid.lat[-1]), (grid.lon[0], grid.lon[-1]))

    def _tested(self, track: str, field: Grid | Points, times: Seconds) -> Grid | Points:
        """The values of a reference whose nearest cell of the target is one for test."""
        material, grid = self._material, self._material.grid
        is_test = material.partition.maps == TEST
        field = field.during(np.intersect1d(times, field.times))
        if isinstance(field, Points):
            field = field[
                is_test[material.roles_at(field.times), grid.cell_of(field.lat, field.lon)[0]]
            ]
        if not len(field.times):
            raise InputError(
                f"files.{track} has nothing at the times and places of the test split. Remove it, "
                "or move the split."
            )
        if isinstance(field, Points):
            return field
        shown = is_test[:, grid.cell_of(field.lat[:, None], field.lon)[0]]
        return field.map(lambda at, states: np.where(shown[material.roles_at(at)], states, np.nan))

    def _inputs(self, test: Description) -> tuple[Carrier, ...]:
        is_sparse = "observation" not in test.sizes
        kinds: dict[str, CarrierKind] = {
            "observed": "sparse-grid" if is_sparse else "points",
            "prior": "dense-grid",
            "state": "dense-grid",
        }
        fields = {
            name: Field(
                dims=variable.dims,
                units=variable.units,
                quantity=self._material.quantity if name in kinds else "absolute",
            )
            for name, variable in test.variables.items()
            if variable.kind == "input"
        }
        return tuple(
            Carrier(kind=kind, variables={n: f for n, f in fields.items() if n.startswith(stem)})
            for stem, kind in kinds.items()
            if stem in fields
        )

    def _outputs(self, test: Description) -> tuple[Carrier, ...]:
        kind, dims = self._rule.output, cast(tuple[str, ...], GRID)
        if self._is_at_points:
            kind, dims = "points", ("obs",)
        elif "init_time" in test.sizes:
            dims = ("init_time", "lead_time", "lat", "lon")
        field = Field(dims=dims, units=self._material.units, quantity=self._material.quantity)
        outputs = [Carrier(kind=kind, variables={self.plan.variable: field})]
        if size := self.plan.latent_size:
            latent = {"latent": Field(dims=("time", "component"))}
            outputs.append(Carrier(kind="latent", variables=latent, sizes={"component": size}))
        return tuple(outputs)


def _where_observed(labels: Grid, observed: Grid | Points | None) -> Grid:
    if not isinstance(observed, Points):
        return labels
    cells = observed.binned(labels)

    def masked(times: Seconds, states: Values) -> Values:
        return np.where(np.isfinite(cells.at(times)), states, np.nan)

    return labels.map(masked)
