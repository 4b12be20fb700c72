"""A track's reference, a grid or points, against which predicted fields are measured."""

import functools
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectrove.array_types import Floats, Integers, Mask
from spectrove.contracts import groups
from spectrove.contracts.groups import Grouping
from spectrove.contracts.metric_uses import needed_variables
from spectrove.datasets.array import Array
from spectrove.datasets.reader import StoredDataset
from spectrove.geo.calendars import Seconds
from spectrove.geo.regridding import area_weights, to_grid, to_points
from spectrove.metrics.pair import circular
from spectrove.scoring.blocks import BootstrapBlocks
from spectrove.scoring.matching import TILE_VALUES, Matcher
from spectrove.scoring.predictions import Block
from spectrove.scoring.summary import MetricSums, concatenated

# A forecast's leads come back to the same states, which are dear to decode and check.
_CACHE_BYTES = 160 << 20
_LOCKS = 64
_MAX_RUN_CELLS = 256


@dataclass(frozen=True)
class FieldSteps:
    """Predicted fields of shape (step, lat, lon) or (step, member, lat, lon)."""

    fields: Block
    times: Seconds
    """When each is valid."""
    leads: Integers
    due: Mask
    """Where a prediction counts: (1, lat, lon), or (step, lat, lon)."""

    def __getitem__(self, chosen: slice | Integers) -> "FieldSteps":
        fields = {name: values[chosen] for name, values in self.fields.items()}
        due = self.due if len(self.due) == 1 else self.due[chosen]
        return FieldSteps(fields, self.times[chosen], self.leads[chosen], due)

    def masked(self, name: str) -> Floats:
        """NaN outside `due`, so that every entry is interpolated from the same cells."""
        values = self.fields[name]
        return np.where(self.due[:, None] if values.ndim == 4 else self.due, values, np.nan)

    @property
    def outline(self) -> Floats:
        """A field that is NaN outside `due`, to find what interpolation can reach."""
        return np.where(self.due, 0, np.nan)


@dataclass(frozen=True)
class BlockSums:
    """Rows of sums, each within one bootstrap block, lead and class."""

    sums: MetricSums
    units: Integers
    leads: Integers
    classes: Integers
    """Which combination of the groups of the contract's breakdowns each row is in."""
    counts: Integers
    left_out: int = 0
    """Values of the reference that no entry reaches."""
    empty: int = 0
    """Values of the reference that this entry has no number for."""

    @classmethod
    def merged(cls, parts: Sequence["BlockSums"]) -> "BlockSums":
        """One row for each block, lead and class that has values."""
        *labels, counts = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("units", "leads", "classes", "counts")
        )
        used, shape = counts > 0, [int(label.max(initial=0)) + 1 for label in labels]
        flat = np.ravel_multi_index([label[used] for label in labels], shape)
        keys, rows = np.unique(flat, return_inverse=True)
        units, leads, classes = np.unravel_index(keys, shape)

        def summed(values: NDArray[Any]) -> NDArray[Any]:
            return np.bincount(rows, values[used], len(keys))

        return cls(
            {
                key: {name: summed(values) for name, values in sums.items()}
                for key, sums in concatenated([part.sums for part in parts]).items()
            },
            units,
            leads,
            classes,
            summed(counts).astype(np.intp),
            sum(part.left_out for part in parts),
            sum(part.empty for part in parts),
        )


class _Reference:
    def __init__(self, matcher: Matcher, dataset: StoredDataset, blocks: BootstrapBlocks) -> None:
        self.matcher, self.blocks, contract = matcher, blocks, matcher.contract
        self.times, self.lat, self.lon = (dataset[name].read() for name in ("time", "lat", "lon"))
        self.targets, self.turns = list(contract.targets), matcher.turns
        axes = matcher.expected.coordinates
        self.predicted_grid = axes["lat"].values, axes["lon"].values
        if (periods := groups.units_by(contract, dataset)) is None:
            periods = np.unique(blocks.of_times(self.times), return_inverse=True)[1]
        else:  # The variable's values take the place of blocks.
            self.blocks = BootstrapBlocks(blocks.start, blocks.seconds)
        self.periods: Integers = periods
        self.classes, self.groupings = _classes(
            groups.groupings(contract, dataset), len(self.times)
        )
        needed = needed_variables(matcher.uses).union(filter(None, [contract.weights]))
        self.arrays = {name: dataset[name] for name in self.targets}
        self.arrays |= {name: groups.beside_targets(contract, dataset, name) for name in needed}

    def _sums(
        self,
        predicted: Block,
        true: Block,
        reached: Mask | None,
        where: tuple[Integers, Integers | int],
        leads: Integers,
        areas: Floats | None = None,
    ) -> BlockSums:
        """From rows of points, with any members first.

        `where` has each row's time or point in the reference, and its block of space.
        `reached` is where a prediction can be made; None, if also the truth has no gaps.
        """
        units, classes = self.blocks.units(self.periods[where[0]], where[1]), self.classes[where[0]]
        pairs, counts, left_out, empty = {}, np.zeros(len(units), np.intp), 0, 0
        for name, values in predicted.items():
            unscored = None
            counts += values.shape[-1]
            if reached is not None:
                gaps = np.isnan(true[name])
                unscored = gaps | ~reached
                left_out += int(np.count_nonzero(unscored) - np.count_nonzero(gaps))
                counts -= unscored.sum(axis=1, dtype=np.int32)
            pairs[name] = self.matcher.pair(name, values, true, areas, unscored)
        sums = self.matcher.row_sums(pairs, true)
        if not np.isfinite([values for rows in sums.values() for values in rows.values()]).all():
            empty = sum(int((~np.isfinite(pair.error)).sum()) for pair in pairs.values())
        return BlockSums(sums, units, leads, classes, counts, left_out, empty)


def _classes(groupings: dict[str, Grouping], rows: int) -> tuple[Integers, dict[str, Grouping]]:
    """The class of each row, and the groupings as those of the classes."""
    if not groupings:
        return np.zeros(rows, np.intp), {}
    codes = np.column_stack([grouping.codes for grouping in groupings.values()])
    distinct, classes = np.unique(codes, axis=0, return_inverse=True)
    return classes.ravel(), {
        name: Grouping(grouping.labels, distinct[:, column])
        for column, (name, grouping) in enumerate(groupings.items())
    }


class GridReference(_Reference):
    """Each latitude of each field is a row; or, in blocks of space, each run of a block's cells."""

    def __init__(self, matcher: Matcher, dataset: StoredDataset, blocks: BootstrapBlocks) -> None:
        super().__init__(matcher, dataset, blocks)
        self._regrid = to_grid(*self.predicted_grid, self.lat, self.lon)
        self._by_lat, self._by_lon = area_weights(self.lat, self.lon)
        self._row_of = {time: row for row, time in enumerate(self.times.tolist())}
        grid, share = self.arrays[self.targets[0]], _CACHE_BYTES // len(self.arrays)
        self._states = {
            name: _CachedStates(array, share).at
            if len(array.shape) == 3
            else _repeated(array, grid)
            for name, array in self.arrays.items()
        }
        self._boxes = self.blocks.boxes(self.lat, self.lon)
        self._runs = None
        if self.blocks.km is not None:
            places = self.blocks.of_places(self.lat[:, None], self.lon)
            self._runs = _Runs.of(places, np.outer(self._by_lat, self._by_lon))

    def states(self, times: Seconds) -> tuple[Block, bool]:
        """The reference's variables at some of its times, and whether they may have gaps."""
        rows = [self._row_of[time] for time in times.tolist()]
        states, gaps = zip(*(read(rows) for read in self._states.values()), strict=True)
        return dict(zip(self._states, states, strict=True)), any(gaps)

    def sums_of(self, steps: FieldSteps) -> Iterator[BlockSums]:
        present = np.flatnonzero([time in self._row_of for time in steps.times.tolist()])
        *members, lats, lons = steps.fields[self.targets[0]].shape[1:]
        tile = max(1, TILE_VALUES // math.prod(members))
        at_once = max(1, tile * len(self._boxes) // max(self.lat.size * self.lon.size, lats * lons))
        for start in range(0, len(present), at_once):
            chosen = present[start : start + at_once]
            is_run = chosen[-1] - chosen[0] < len(chosen)
            yield from self._tiles(
                steps[slice(chosen[0], chosen[-1] + 1) if is_run else chosen], tile
            )

    def _tiles(self, steps: FieldSteps, tile: int) -> Iterator[BlockSums]:
        fields, reached = {name: steps.fields[name] for name in self.targets}, steps.due
        if self._regrid.stencils:
            fields = {
                name: circular(self._regrid, steps.masked(name), self.turns[name])
                for name in self.targets
            }
            reached = np.isfinite(self._regrid(steps.outline))
        fields = {name: values.swapaxes(0, -3) for name, values in fields.items()}
        true, has_gaps = self.states(steps.times)
        reaches_all = reached.all()
        reached = np.broadcast_to(reached, (len(steps.times), *reached.shape[1:]))
        states = np.array([self._row_of[time] for time in steps.times.tolist()])
        if self._runs:
            # Most places are not held out, so only the runs that hold a label are measured.
            labelled = self._runs.with_values([true[name] for name in self.targets])
            dtype = np.result_type(*fields.values(), *true.values())
            at_once = max(1, tile // (len(states) * self._runs.cells.shape[1]))
            for start in range(0, len(labelled), at_once):
                runs = labelled[start : start + at_once]
                cells = self._runs.cells[runs]
                rows = functools.partial(_in_runs, cells)
                padding = np.tile(cells < 0, (len(states), 1))
                yield self._sums(
                    {name: rows(values) for name, values in fields.items()},
                    {name: np.where(padding, np.nan, rows(true[name])) for name in true},
                    ~padding if reaches_all else rows(reached),
                    (states.repeat(len(runs)), np.tile(self._runs.places[runs], len(states))),
                    steps.leads.repeat(len(runs)),
                    np.tile(self._runs.weights[runs].astype(dtype), (len(states), 1)),
                )
            return
        for box, (band, columns) in enumerate(self._boxes):
            by_lon = self._by_lon[columns]
            areas = None if (by_lon == 1).all() else by_lon
            height = math.ceil(len(band) / math.ceil(len(band) * len(by_lon) / tile))
            for start in band[::height]:
                lats = slice(start, min(start + height, band.stop))
                rows, by_lat = functools.partial(_in_box, lats, columns), self._by_lat[lats]
                found = self._sums(
                    {name: rows(values) for name, values in fields.items()},
                    {name: rows(values) for name, values in true.items()},
                    None if reaches_all and not has_gaps else rows(reached),
                    (states.repeat(len(by_lat)), box),
                    steps.leads.repeat(len(by_lat)),
                    areas,
                )
                by_row = np.concatenate([by_lat] * len(states))
                for sums in found.sums.values():
                    sums |= {name: values * by_row for name, values in sums.items()}
                yield found


@dataclass(frozen=True)
class _Runs:
    """A grid's cells in runs of one length, each within one block of space."""

    cells: Integers
    """The flat numbers of each run's cells. A block's last run is padded with -1."""
    weights: Floats
    places: Integers
    """Each run's block."""
    starts: Integers
    """The cells at which the flattened grid enters another run."""
    entered: Integers
    """The run that it enters there."""

    @classmethod
    def of(cls, places: Integers, weights: Floats) -> "_Runs":
        order, sizes = places.argsort(axis=None, kind="stable"), np.bincount(places.ravel())
        length = min(int(np.median(sizes)), _MAX_RUN_CELLS)
        padding = -sizes % length
        cells = np.insert(order, sizes.cumsum().repeat(padding), -1).reshape(-1, length)
        run_of = np.empty(places.size + 1, np.intp)  # With a last place for the padding.
        run_of[cells] = np.arange(len(cells))[:, None]
        starts = np.flatnonzero(np.diff(run_of[:-1], prepend=-1))
        return cls(cells, weights.take(cells), places.take(cells[:, 0]), starts, run_of[starts])

    def with_values(self, fields: Sequence[Floats]) -> Integers:
        """The runs in which any of these fields, of shape (step, lat, lon), is not all NaN."""
        gaps = np.concatenate([np.isnan(field).reshape(len(field), -1) for field in fields])
        is_empty = np.logical_and.reduceat(gaps, self.starts, axis=1).all(axis=0)
        return np.flatnonzero(np.bincount(self.entered[~is_empty]))


def _in_runs(cells: Integers, values: NDArray[Any]) -> NDArray[Any]:
    part = values.reshape(*values.shape[:-2], -1).take(cells, axis=-1)
    return part.reshape(*part.shape[:-3], -1, part.shape[-1])


def _in_box(lats: slice, columns: slice | Integers, values: NDArray[Any]) -> NDArray[Any]:
    part = values[..., lats, columns]
    return part.reshape(*part.shape[:-3], -1, part.shape[-1])


class PointReference(_Reference):
    """Each point is a row."""

    def __init__(self, matcher: Matcher, dataset: StoredDataset, blocks: BootstrapBlocks) -> None:
        super().__init__(matcher, dataset, blocks)
        self._values = {name: array.read() for name, array in self.arrays.items()}
        if self.blocks.keeps_platforms and "platform_id" in dataset:
            platforms = dataset["platform_id"].read()
            self._places = self.blocks.of_platforms(self.lat, self.lon, platforms)
        else:
            self._places = self.blocks.of_places(self.lat, self.lon)
        self._by_time = self.times.argsort(kind="stable")
        self._sorted_times = self.times[self._by_time]

    def sums_of(self, steps: FieldSteps) -> Iterator[BlockSums]:
        starts = np.searchsorted(self._sorted_times, steps.times)
        counts = np.searchsorted(self._sorted_times, steps.times, "right") - starts
        fields = np.repeat(np.arange(len(counts)), counts)
        points = self._by_time[np.arange(len(fields)) + (starts - counts.cumsum() + counts)[fields]]
        masked = {name: steps.masked(name) for name in self.targets if len(points)}
        outline = np.broadcast_to(steps.outline, (len(counts), *steps.due.shape[1:]))
        for start in range(0, len(points), TILE_VALUES):
            field, point = fields[start : start + TILE_VALUES], points[start : start + TILE_VALUES]
            paired = to_points(*self.predicted_grid, self.lat[point], self.lon[point]).paired
            sample = functools.partial(paired, fields=field)
            predicted = {name: circular(sample, masked[name], self.turns[name]) for name in masked}
            yield self.sums_at(point, predicted, steps.leads[field], np.isfinite(sample(outline)))

    def sums_at(
        self, points: Integers, predicted: Block, leads: Integers, reached: Mask
    ) -> BlockSums:
        """From predictions of shape (point,) or (member, point)."""
        return self._sums(
            {name: values[..., None] for name, values in predicted.items()},
            {name: values[points, None] for name, values in self._values.items()},
            reached[:, None],
            (points, self._places[points]),
            leads,
        )


def _repeated(array: Array, grid: Array) -> Callable[[Sequence[int]], tuple[Floats, bool]]:
    """As `_CachedStates.at`, for a variable that lacks some of a grid's dimensions."""
    lacking = [
        axis for axis, dim in enumerate(grid.variable.dims) if dim not in array.variable.dims
    ]
    values = np.broadcast_to(np.expand_dims(array.read(), lacking), grid.shape)
    return lambda rows: (values[rows], False)


def _chunk(array: Array, number: int) -> tuple[Floats, bool]:
    values = array.read(number * array.chunk_rows, (number + 1) * array.chunk_rows)
    return values, bool(np.isnan(values.min()))


class _CachedStates:
    """Reads a reference's states by row, and keeps the latest chunks."""

    def __init__(self, array: Array, max_bytes: int) -> None:
        self._rows = array.chunk_rows
        chunk_bytes = self._rows * array.dtype.itemsize * math.prod(array.shape[1:])
        cache = functools.lru_cache(max(1, max_bytes // chunk_bytes))
        # A cached method would make a cycle, and keep the chunks until the next collection.
        self._chunk = cache(functools.partial(_chunk, array))
        # Threads on neighbouring times want the same chunk at once, and only one should decode it.
        self._locks = [threading.Lock() for _ in range(_LOCKS)]

    def at(self, rows: Sequence[int]) -> tuple[Floats, bool]:
        """The states, and whether they may have gaps."""
        states, has_gaps = [], False
        for number, offset in (divmod(row, self._rows) for row in rows):
            with self._locks[number % _LOCKS]:
                values, gaps = self._chunk(number)
            states.append(values[offset, None])
            has_gaps |= gaps
        return np.concatenate(states) if len(states) > 1 else states[0], has_gaps
