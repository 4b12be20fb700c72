"""Cutting a contract's files into training, validation and test datasets, and references."""

from collections.abc import Callable, Mapping
from typing import Any, cast

import msgspec
import numpy as np
from numpy.typing import NDArray

from spectrove.array_types import Integers
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import TRACKS, Carrier, CarrierKind, Field, Reference, SplitDatasets
from spectrove.datasets.schema import Description, Role, Variable
from spectrove.errors import InputError
from spectrove.geo.calendars import UNITS, Seconds, spelled
from spectrove.geo.units import converts
from spectrove.splits.partition import CODES, DROPPED, TEST, TRAIN, VAL
from spectrove.tasks.acc_climatology import acc_climatology
from spectrove.tasks.fields import GRID_DIMS, Grid, Points, cropped
from spectrove.tasks.leaks import refuse_leaks
from spectrove.tasks.prepared_data import PreparedData
from spectrove.tasks.recipe import RULES, CutRecipe

# The splits whose values a forecast's initial states may show: never those of a later split.
_KNOWN = {TRAIN: (TRAIN,), VAL: (TRAIN, VAL), TEST: (TRAIN, VAL, TEST, DROPPED)}


class CutDataset:
    """A `Source` that is put together array by array. Grids are read as shards are written."""

    def __init__(self, data: PreparedData, role: Role, part: str) -> None:
        recipe, attrs = data.recipe, data.file.dataset.attrs
        self.description = Description(
            name=recipe.dataset_name(part),
            role=role,
            sizes={},
            variables={},
            recipe=recipe.to_dict() | {"part": part},
            title=f"{recipe.contract.name}: {part}",
            tasks=(recipe.contract.task,),
            licence=str(attrs.get("license", attrs.get("licence", ""))),
            truth_access="gated" if data.plan.gated and role == "test" else "open",
        )
        self._calendar, self._attrs = data.calendar, {"units": data.units}
        if data.file.quantity == "difference" and data.units and converts(data.units, "K"):
            self._attrs["units_metadata"] = "temperature: difference"  # CF has it for no others.
        self._dtype = np.float32 if data.file.array.dtype == np.float32 else np.float64
        self._whole: dict[str, NDArray[Any]] = {}
        self._readers: dict[str, Callable[[slice], NDArray[Any]]] = {}

    def constants(self) -> Mapping[str, NDArray[Any]]:
        return self._whole

    def rows(self, dim: str, start: int, stop: int) -> Mapping[str, NDArray[Any]]:
        return {
            name: read(slice(start, stop)).astype(self._dtype, copy=False)
            for name, read in self._readers.items()
            if self.description.variables[name].dims[0] == dim
        }

    def add(
        self, name: str, dims: str, values: NDArray[Any], kind: Any = "coordinate", **attrs: str
    ) -> None:
        """Add an array. `dims` are separated by spaces, and `attrs` may hold its `units`."""
        dtype: Any = "str" if values.dtype.kind == "O" else values.dtype.name
        sizes, units = dict(zip(dims.split(), values.shape, strict=True)), attrs.pop("units", "")
        variable = Variable(dims=tuple(sizes), dtype=dtype, kind=kind, units=units, attrs=attrs)
        self.description = msgspec.structs.replace(
            self.description,
            sizes=self.description.sizes | sizes,
            variables=self.description.variables | {name: variable},
        )
        self._whole[name] = values

    def add_times(self, name: str, dims: str, times: Seconds, kind: str = "coordinate") -> None:
        self.add(name, dims, times, kind, units=UNITS, calendar=self._calendar)

    def add_coordinates(self, field: Grid | Points, prefix: str = "") -> None:
        """Add a grid's axes, or when and where each point is. With a `prefix`, they are inputs."""
        dim, kind = ("observation", "input") if prefix else ("obs", "coordinate")
        dims = GRID_DIMS if isinstance(field, Grid) else [dim] * 3
        self.add_times(f"{prefix}time", dims[0], field.times, kind)
        self.add(f"{prefix}lat", dims[1], field.lat, kind, units="degrees_north")
        self.add(f"{prefix}lon", dims[2], field.lon, kind, units="degrees_east")
        if isinstance(field, Points) and field.platforms.any():
            self.add(f"{prefix}platform_id", dim, field.platforms, kind)

    def add_values(
        self, name: str, kind: str, field: Grid | Points, times: Seconds, dims: str = "time"
    ) -> None:
        """Add the values of all points, or a grid's states at `times`, which lie along `dims`."""
        if isinstance(field, Points):
            dim = "obs" if kind == "label" else "observation"
            self.add(name, dim, field.values.astype(np.float64), kind, **self._attrs)
            return
        blank = np.broadcast_to(self._dtype(0), (*times.shape, *field.shape))
        self.add(name, f"{dims} lat lon", blank, kind, **self._attrs)
        del self._whole[name]
        self._readers[name] = lambda rows: field.at(times[rows])


class Cutter:
    """Reads and checks a recipe's files, and lays out the inputs and labels of each split."""

    def __init__(self, recipe: CutRecipe) -> None:
        self.plan, self.task, self.data = recipe.plan, recipe.contract.task, PreparedData(recipe)
        self.rules, self._is_points = RULES[self.task], isinstance(self.data.target, Points)
        self._fills_points = self.task == "gap-filling" and self._is_points
        self._at_points = self._fills_points and not self.plan.resolution
        """Whether predictions are made at the target's own points."""
        self._check_target()
        self.others = {role: self.data.other(role) for role in recipe.urls if role != "target"}
        refuse_leaks(self.data, self.others)

    def cut(self) -> tuple[BenchmarkContract, list[CutDataset]]:
        """The contract with its inputs, outputs and dataset names, and those datasets."""
        parts, datasets = dict[str, SplitDatasets | None].fromkeys(CODES), list[CutDataset]()
        for split in CODES:
            if cut := self._split(cast(Role, split)):
                last, tracks = cut.description, self._references(cut)
                datasets += [cut, *tracks.values()]
                names = {key: Reference(dataset=tracks[key].description.name) for key in tracks}
                parts[split] = SplitDatasets(dataset=last.name, references=names)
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
        derived = {"inputs": self._inputs(last), "outputs": self._outputs(last), **parts}
        return self.data.contract.replace(track=self.plan.track, **derived), datasets

    def _check_target(self) -> None:
        """Refuse a task, or keys of `data`, that can't work with this target."""
        file, has_tracks = self.data.file, self.data.recipe.urls.keys() & TRACKS
        if self._is_points and ("resolution" not in self.rules.allows or has_tracks):
            raise file.refusal(
                "holds points, but this task, and further tracks, need a grid as the target. Give "
                "the points as files.observed or files.observations."
            )
        if self.plan.resolution and not self._is_points:
            raise file.refusal("is a grid already. Remove data.resolution.")
        if file.is_strict and self.plan.gridded_inputs and self._at_points:
            raise InputError("data.gridded_inputs needs a grid. Set data.resolution, or remove it.")
        if file.is_strict and self.plan.gated and self.task == "representation":
            raise InputError(
                "data.gated can't hide the labels of a representation, which are its inputs. "
                "Remove it."
            )

    def _split(self, role: Role) -> CutDataset | None:
        """The dataset of one split, or None if it would be empty or have no inputs."""
        data, code, cut = self.data, CODES[role], CutDataset(self.data, role, role)
        times = data.times_of(code)
        if len(times) and self.task == "forecast":
            times = self._add_forecast_inputs(cut, code, times)
        if not len(times):
            return None
        observed = self._observed(times) if self.rules.inputs else None
        has_grid = not (self._at_points or (self._fills_points and code == TRAIN))
        if has_grid:
            cut.add_coordinates(data.grid.during(times))
            cut.add("domain", "lat lon", data.domain.astype(np.int8))
        if not self._fills_points:
            labels = data.states_of(code).during(times)
            is_sparse = self.task == "discretization" and "observed" in self.others
            if is_sparse and isinstance(observed, Points):
                cells = observed.binned(labels)  # Only the cells that hold a point have labels.
                labels = labels.map(lambda at, x: np.where(np.isfinite(cells.at(at)), x, np.nan))
            self._add_labels(cut, labels)
        elif not has_grid:
            self._add_labels(cut, data.points_of(code))
        if self.task == "representation":
            cut.add_values("state", "input", labels, times)
        if "prior" in self.rules.inputs:
            self._add_prior(cut, times)
        if isinstance(observed, Points):
            cut.add_coordinates(observed, "observed_")
        if isinstance(observed, Points) or (observed and "time" in cut.description.sizes):
            cut.add_values("observed", "input", observed, times)
        return None if self.rules.inputs and observed is None and code != TRAIN else cut

    def _add_labels(self, cut: CutDataset, labels: Any, reference: Any = None) -> None:
        """Add a grid or points of the target, or of the `reference` that they were taken from."""
        name, code = self.plan.variable, CODES[cut.description.role]
        if "time" not in cut.constants():
            cut.add_coordinates(labels)
        cut.add_values(name, "label", labels, labels.times)
        if self.data.recipe.stores_climatology and code != TRAIN:
            climate = acc_climatology(self.data, labels, code, reference)
            cut.add_values(f"{name}_climatology", "label", climate, labels.times)

    def _add_forecast_inputs(self, cut: CutDataset, code: int, times: Seconds) -> Seconds:
        """Add the initial states from which `times` are reached, and return those reached."""
        data, step = self.data, self.data.step
        if step is None:
            raise data.file.refusal("has no regular time step. Set data.step.")
        leads, history = np.unique(self.plan.leads), np.arange(1 - self.plan.history, 1)
        known = np.concatenate([data.times_of(split) for split in _KNOWN[code]])
        starts = np.unique(step.number(times)[:, None] - leads)
        starts = starts[np.isin(starts[:, None] + history, step.number(known)).all(axis=1)]
        if not len(starts):
            return times[:0]
        if code != TRAIN or data.contract.cut_format == 1:
            starts = starts[(starts - starts[0]) % self.plan.every == 0]
        valid, (length, unit) = step.start(starts[:, None] + leads), step.length
        cut.add_times("init_time", "init_time", step.start(starts))
        cut.add("lead_time", "lead_time", leads * length, units=unit)
        cut.add("history", "history", history * length, units=unit)
        cut.add_times("valid_time", "init_time lead_time", valid)
        given, reached = step.start(starts[:, None] + history), np.intersect1d(times, valid)
        if self.plan.gated and code == TEST and np.isin(given, reached).any():
            raise InputError(
                "data.gated hides the test labels, but the initial states of later forecasts show "
                f"them. Set data.every to {leads[-1] + self.plan.history}, or remove data.gated."
            )
        cut.add_values("state", "input", data.states_of(*_KNOWN[code]), given, "init_time history")
        return times if code == TRAIN else reached

    def _observed(self, times: Seconds) -> Grid | Points | None:
        """The observations at a split's times: a file's, or else the target's training values."""
        data = self.data
        if (observed := self.others.get("observed")) is None:
            observed = data.points_of(TRAIN) if self._is_points else data.grid_of(TRAIN)
        if self._at_points and data.step is None and isinstance(observed, Points):
            return observed  # Loose points share no times, and any of them may help.
        observed = observed.during(times)
        if not len(observed.times):
            return None
        if isinstance(observed, Grid):
            if not self._at_points and self.task != "discretization" and observed.is_on(data.grid):
                return observed
            observed = Points.joined([observed.points(*block) for block in observed.blocks()])
        return observed.binned(data.grid) if self.plan.gridded_inputs else observed

    def _add_prior(self, cut: CutDataset, times: Seconds) -> None:
        data, dim = self.data, "time"
        if self.task == "reanalysis":
            numbers = data.step.number(times) if data.step else np.arange(len(times))
            _, firsts = np.unique((numbers - numbers[0]) // self.plan.window, return_index=True)
            times, dim = times[firsts], "window"
            cut.add_times(dim, dim, times)
        prior = self.others.get("prior") or data.climate(data.grid)
        if isinstance(prior, Points):
            raise InputError("files.prior holds points. Give a grid, or none for a climatology.")
        if cut.description.role == "test" and not np.isin(times, prior.times).any():
            raise InputError(
                f"files.prior has no state at the test times, such as "
                f"{spelled(times[0], data.calendar)}. Remove it, or move the split."
            )
        cut.add_values("prior", "input", prior.regridded(data.grid), times, dim)

    def _references(self, split: CutDataset) -> dict[str, CutDataset]:
        """By track, the datasets of labels that are not in a split's own dataset."""
        data, role, cuts = self.data, split.description.role, dict[str, CutDataset]()
        if self.plan.variable not in split.description.variables:  # It has a grid, for points.
            cuts[self.plan.track] = cut = CutDataset(data, role, f"{role}-{self.plan.track}")
            self._add_labels(cut, data.points_of(CODES[role]))
        for track in (track for track in TRACKS if track in self.others and role == "test"):
            whole, grid = self.others[track], data.grid
            if isinstance(whole, Grid) and grid.cells > 1:
                whole = cropped(whole, (grid.lat[0], grid.lat[-1]), (grid.lon[0], grid.lon[-1]))
            labels = self._test_values(track, whole.during(split.constants()["time"]))
            cuts[track] = cut = CutDataset(data, role, f"{role}-{track}")
            self._add_labels(cut, labels, whole)
        return cuts

    def _test_values(self, track: str, field: Grid | Points) -> Grid | Points:
        """The values of a reference whose nearest cell of the target is in the test split."""
        grid, partition = self.data.grid, self.data.partition
        is_test = partition.maps == TEST

        def maps_at(times: Seconds) -> Integers:
            return partition.map_of_time[np.searchsorted(grid.times, times)]

        if isinstance(field, Points):
            field = field[is_test[maps_at(field.times), grid.cell_of(field.lat, field.lon)[0]]]
        elif len(field.times):
            shown = is_test[:, grid.cell_of(field.lat[:, None], field.lon)[0]]
            field = field.map(lambda times, states: np.where(shown[maps_at(times)], states, np.nan))
        if not len(field.times):
            raise InputError(
                f"files.{track} has nothing at the times and places of the test split. Remove it, "
                "or move the split."
            )
        return field

    def _inputs(self, test: Description) -> tuple[Carrier, ...]:
        carriers: dict[str, Carrier] = {}
        for name, variable in test.variables.items():
            if variable.kind == "input":
                stem = name.partition("_")[0]  # Such as `observed`, for `observed_lat`.
                on_grid: CarrierKind = "sparse-grid" if stem == "observed" else "dense-grid"
                kind = "points" if len(variable.dims) == 1 else on_grid
                quantity = self.data.file.quantity if name == stem else "absolute"
                field = Field(dims=variable.dims, units=variable.units, quantity=quantity)
                carriers.setdefault(stem, Carrier(kind=kind, variables={})).variables[name] = field
        return tuple(carriers[stem] for stem in sorted(carriers))

    def _outputs(self, test: Description) -> tuple[Carrier, ...]:
        kind, dims = self.rules.output, GRID_DIMS
        if self._at_points:
            kind, dims = "points", ("obs",)
        elif "init_time" in test.sizes:
            dims = ("init_time", "lead_time", "lat", "lon")
        field = Field(dims=dims, units=self.data.units, quantity=self.data.file.quantity)
        outputs = [Carrier(kind=kind, variables={self.plan.variable: field})]
        if size := self.plan.latent_size:
            latent = {"latent": Field(dims=("time", "component"))}
            outputs.append(Carrier(kind="latent", variables=latent, sizes={"component": size}))
        return tuple(outputs)
