"""Cutting a contract's files into training, validation and test datasets, and references."""

from typing import cast

import numpy as np
from numpy.typing import NDArray

from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import TRACKS, Carrier, CarrierKind, Field, Reference, SplitDatasets
from spectrove.datasets.schema import Description, Dtype, Role
from spectrove.errors import InputError
from spectrove.geo.calendars import Seconds, spelled
from spectrove.splits.partition import CODES, DROPPED, TEST, TRAIN, VAL
from spectrove.tasks.acc_climatology import climatology_at, climatology_on
from spectrove.tasks.cut_dataset import CutDataset
from spectrove.tasks.extent import cropped
from spectrove.tasks.fields import GRID_DIMS, Grid, Points
from spectrove.tasks.leaks import refuse_leaks
from spectrove.tasks.recipe import RULES, CutRecipe
from spectrove.tasks.splitting import PreparedData

# The splits whose values a forecast's initial states may show: never those of a later split.
_KNOWN = {TRAIN: (TRAIN,), VAL: (TRAIN, VAL), TEST: (TRAIN, VAL, TEST, DROPPED)}


class Cutter:
    """Reads and checks a recipe's files, and lays out the inputs and labels of each split."""

    def __init__(self, recipe: CutRecipe) -> None:
        self.recipe, self.plan, self.task = recipe, recipe.plan, recipe.contract.task
        self.rules, self.data = RULES[self.task], PreparedData(recipe)
        self._check_target()
        self.others = {role: self.data.other(role) for role in recipe.urls if role != "target"}
        refuse_leaks(self.data, self.others)

    def cut(self) -> tuple[BenchmarkContract, list[CutDataset]]:
        """The contract with its inputs, outputs and dataset names, and those datasets."""
        parts: dict[str, SplitDatasets] = {}
        datasets: list[CutDataset] = []
        for split in CODES:
            if dataset := self._split(cast(Role, split)):
                tracks = self._references(dataset)
                datasets += [dataset, *tracks.values()]
                references = {track: Reference(dataset=tracks[track].name) for track in tracks}
                parts[split] = SplitDatasets(dataset=dataset.name, references=references)
            elif split != "val" and self.task == "forecast":
                raise InputError(
                    f"The {split} split has no state that a forecast reaches. Shorten data.leads "
                    "or data.history, check data.step, or give the split more time."
                )
            elif split != "val":
                raise InputError(
                    f"The {split} split has no target with inputs at the same time. Check that the "
                    "files overlap, or hold out places, with a buffer that leaves some beside them."
                )
        assert dataset  # The last one is the test split's.
        contract = self.recipe.contract.replace(
            inputs=self._inputs(dataset.description),
            outputs=self._outputs(dataset.description),
            track=self.plan.track,
            **{split: parts.get(split) for split in CODES},
        )
        return contract, datasets

    @property
    def _is_at_points(self) -> bool:
        """Whether predictions are made at the target's own points."""
        is_filling = self.task == "gap-filling" and self.plan.resolution is None
        return is_filling and isinstance(self.data.target, Points)

    def _check_target(self) -> None:
        """Refuse a task, or keys of `data`, that can't work with this target."""
        file, is_points = self.data.file, isinstance(self.data.target, Points)
        if is_points and (not self.rules.takes_points or self.recipe.urls.keys() & TRACKS):
            raise file.refusal(
                "holds points, but this task, and further tracks, need a grid as the target",
                "Give the points as files.observed or files.observations.",
            )
        if self.plan.resolution and not is_points:
            raise file.refusal("is a grid already", "Remove data.resolution.")
        if self.recipe.contract.cut_format == 1:
            return
        if self.plan.gridded_inputs and self._is_at_points:
            raise InputError("data.gridded_inputs needs a grid. Set data.resolution, or remove it.")
        if self.plan.gated and self.task == "representation":
            raise InputError(
                "data.gated can't hide the labels of a representation, which are its inputs. "
                "Remove it."
            )

    def _new(self, role: Role, name: str) -> CutDataset:
        data, attrs = self.data, self.data.file.dataset.attrs
        description = Description(
            name=self.recipe.dataset_name(name),
            role=role,
            sizes={},
            variables={},
            recipe=self.recipe.to_dict() | {"part": name},
            title=f"{self.recipe.contract.name}: {name}",
            tasks=(self.task,),
            licence=str(attrs.get("license", attrs.get("licence", ""))),
            truth_access="gated" if self.plan.gated and role == "test" else "open",
        )
        dtype: Dtype = "float32" if data.file.array.dtype == np.float32 else "float64"
        return CutDataset(description, data.calendar, data.units, dtype, data.quantity)

    def _split(self, role: Role) -> CutDataset | None:
        """The dataset of one split, or None if it would be empty or have no inputs."""
        data, code, cut = self.data, CODES[role], self._new(role, role)
        times = data.times_of(code)
        if len(times) and self.task == "forecast":
            times = self._add_forecast_inputs(cut, code, times)
        if not len(times):
            return None
        observed = self._observed(code, times) if self.rules.inputs else None
        if isinstance(data.target, Points) and self.task == "gap-filling":
            if self._is_at_points or code == TRAIN:
                self._add_labels(cut, data.points_of(code))
            else:
                self._add_grid(cut, data.grid.during(times))
        else:
            labels = data.states_of(code).during(times)
            if self.task == "discretization" and "observed" in self.others:
                labels = _where_observed(labels, observed)
            self._add_grid(cut, labels)
            self._add_labels(cut, labels)
        if self.task == "representation":
            cut.add_states("state", ("time",), "input", labels, times)
        if "prior" in self.rules.inputs:
            self._add_prior(cut, times)
        if observed is not None:
            self._add_observed(cut, observed, times)
        lacks_inputs = self.rules.inputs and observed is None and code != TRAIN
        return None if lacks_inputs else cut

    def _add_grid(self, cut: CutDataset, grid: Grid) -> None:
        cut.add_axes(grid)
        cut.add("domain", ("lat", "lon"), self.data.domain.astype(np.int8))

    def _add_labels(
        self, cut: CutDataset, labels: Grid | Points, reference: Grid | Points | None = None
    ) -> None:
        """Add labels of the target, or of the `reference` that they were taken from."""
        name, data, code = self.plan.variable, self.data, CODES[cut.description.role]
        with_climate = self.recipe.stores_climatology and code != TRAIN
        if isinstance(labels, Points):
            cut.add_places(labels, "obs", "coordinate")
            cut.add_values(name, "obs", "label", labels.values)
            if with_climate:
                values = climatology_at(data, labels, code, cast(Points | None, reference))
                cut.add_values(f"{name}_climatology", "obs", "label", values)
            return
        cut.add_states(name, ("time",), "label", labels, labels.times)
        if with_climate:
            climate = climatology_on(data, labels, code, cast(Grid | None, reference))
            cut.add_states(f"{name}_climatology", ("time",), "label", climate, labels.times)

    def _add_forecast_inputs(self, cut: CutDataset, code: int, times: Seconds) -> Seconds:
        """Add the initial states from which `times` are reached, and return those reached."""
        data, step = self.data, self.data.step
        if step is None:
            raise data.file.refusal("has no regular time step", "Set data.step.")
        leads, history = np.unique(self.plan.leads), np.arange(1 - self.plan.history, 1)
        known = np.concatenate([data.times_of(split) for split in _KNOWN[code]])
        starts = np.unique(step.number(times)[:, None] - leads)
        starts = starts[np.isin(starts[:, None] + history, step.number(known)).all(axis=1)]
        if not len(starts):
            return times[:0]
        if code != TRAIN or self.recipe.contract.cut_format == 1:
            starts = starts[(starts - starts[0]) % self.plan.every == 0]
        valid, (length, unit) = step.start(starts[:, None] + leads), step.length
        cut.add_times("init_time", ("init_time",), step.start(starts))
        cut.add("lead_time", ("lead_time",), leads * length, units=unit)
        cut.add("history", ("history",), history * length, units=unit)
        cut.add_times("valid_time", ("init_time", "lead_time"), valid)
        states, given = data.states_of(*_KNOWN[code]), step.start(starts[:, None] + history)
        if self.plan.gated and code == TEST and np.isin(given, np.intersect1d(times, valid)).any():
            raise InputError(
                "data.gated hides the test labels, but the initial states of later forecasts show "
                f"them. Set data.every to {leads[-1] + self.plan.history}, or remove data.gated."
            )
        cut.add_states("state", ("init_time", "history"), "input", states, given)
        return times if code == TRAIN else np.intersect1d(times, valid)

    def _observed(self, code: int, times: Seconds) -> Grid | Points | None:
        """The observations at a split's times: a file's, or else the target's training values."""
        data = self.data
        observed = self.others.get("observed")
        if observed is None and isinstance(data.target, Points):
            observed = data.points_of(TRAIN)
        elif observed is None:
            observed = data.grid_of(TRAIN)
        if self._is_at_points and data.step is None and isinstance(observed, Points):
            return observed  # Loose points share no times, and any of them may help.
        observed = observed.during(times)
        if not len(observed.times):
            return None
        if isinstance(observed, Grid):
            is_kept = not self._is_at_points and self.task != "discretization"
            if is_kept and observed.is_on(data.grid):
                return observed
            observed = Points.joined([observed.points(*block) for block in observed.blocks()])
        return observed.binned(data.grid) if self.plan.gridded_inputs else observed

    def _add_observed(self, cut: CutDataset, observed: Grid | Points, times: Seconds) -> None:
        if isinstance(observed, Points):
            cut.add_places(observed, "observation", "input", "observed_")
            cut.add_values("observed", "observation", "input", observed.values)
        elif "time" in cut.description.sizes:
            cut.add_states("observed", ("time",), "input", observed, times)

    def _add_prior(self, cut: CutDataset, times: Seconds) -> None:
        data, dim = self.data, "time"
        if self.task == "reanalysis":
            numbers = data.step.number(times) if data.step else np.arange(len(times))
            _, firsts = np.unique((numbers - numbers[0]) // self.plan.window, return_index=True)
            times, dim = times[firsts], "window"
            cut.add_times(dim, (dim,), times)
        prior = self.others.get("prior") or data.climate_on(data.grid)
        if isinstance(prior, Points):
            raise InputError("files.prior holds points. Give a grid, or none for a climatology.")
        if cut.description.role == "test" and not np.isin(times, prior.times).any():
            raise InputError(
                f"files.prior has no state at the test times, such as "
                f"{spelled(times[0], data.calendar)}. Remove it, or move the split."
            )
        cut.add_states("prior", (dim,), "input", prior.regridded(data.grid), times)

    def _references(self, split: CutDataset) -> dict[str, CutDataset]:
        """By track, the datasets of labels that are not in a split's own dataset."""
        role, references = split.description.role, dict[str, CutDataset]()
        if isinstance(self.data.target, Points):
            if self.plan.variable not in split.description.variables:  # It holds just a grid.
                references[self.plan.track] = cut = self._new(role, f"{role}-{self.plan.track}")
                self._add_labels(cut, self.data.points_of(CODES[role]))
        elif role == "test":
            for track in (track for track in TRACKS if track in self.others):
                whole = self._in_region(self.others[track])
                labels = self._test_values(track, whole.during(split.constants()["time"]))
                references[track] = cut = self._new(role, f"{role}-{track}")
                if isinstance(labels, Grid):
                    cut.add_axes(labels)
                self._add_labels(cut, labels, whole)
        return references

    def _in_region(self, field: Grid | Points) -> Grid | Points:
        grid = self.data.grid
        if isinstance(field, Points) or grid.cells == 1:
            return field
        return cropped(field, (grid.lat[0], grid.lat[-1]), (grid.lon[0], grid.lon[-1]))

    def _test_values(self, track: str, field: Grid | Points) -> Grid | Points:
        """The values of a reference whose nearest cell of the target is in the test split."""
        grid, partition = self.data.grid, self.data.partition
        is_test = partition.maps == TEST

        def maps_at(times: Seconds) -> NDArray[np.intp]:
            return partition.map_of_time[np.searchsorted(grid.times, times)]

        if isinstance(field, Points):
            field = field[is_test[maps_at(field.times), grid.cell_of(field.lat, field.lon)[0]]]
        if not len(field.times):
            raise InputError(
                f"files.{track} has nothing at the times and places of the test split. Remove it, "
                "or move the split."
            )
        if isinstance(field, Points):
            return field
        shown = is_test[:, grid.cell_of(field.lat[:, None], field.lon)[0]]
        return field.map(lambda times, states: np.where(shown[maps_at(times)], states, np.nan))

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
                quantity=self.data.quantity if name in kinds else "absolute",
            )
            for name, variable in test.variables.items()
            if variable.kind == "input"
        }
        return tuple(
            Carrier(
                kind=kind,
                variables={name: fields[name] for name in fields if name.startswith(stem)},
            )
            for stem, kind in kinds.items()
            if stem in fields
        )

    def _outputs(self, test: Description) -> tuple[Carrier, ...]:
        kind, dims = self.rules.output, GRID_DIMS
        if self._is_at_points:
            kind, dims = "points", ("obs",)
        elif "init_time" in test.sizes:
            dims = ("init_time", "lead_time", "lat", "lon")
        field = Field(dims=dims, units=self.data.units, quantity=self.data.quantity)
        outputs = [Carrier(kind=kind, variables={self.plan.variable: field})]
        if size := self.plan.latent_size:
            latent = {"latent": Field(dims=("time", "component"))}
            outputs.append(Carrier(kind="latent", variables=latent, sizes={"component": size}))
        return tuple(outputs)


def _where_observed(labels: Grid, observed: Grid | Points | None) -> Grid:
    """The labels in the cells that hold an observed point."""
    if not isinstance(observed, Points):
        return labels
    cells = observed.binned(labels)
    return labels.map(lambda times, states: np.where(np.isfinite(cells.at(times)), states, np.nan))
