"""A track's reference, a grid or points, against which predicted fields are measured."""

import functools
import itertools
import math
import operator
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spectrove.array_types import Floats, Integers, Mask
from spectrove.contracts import groups
from spectrove.contracts.groups import Grouping
from spectrove.contracts.metric_uses import needed_variables
from spectrove.contracts.terms import LEAD
from spectrove.datasets.array import Array
from spectrove.datasets.reader import StoredDataset
from spectrove.geo.calendars import Seconds
from spectrove.geo.regridding import ToGrid, ToPoints, area_weights
from spectrove.metrics.pairs import circular
from spectrove.scoring.blocks import BootstrapBlocks
from spectrove.scoring.matching import TILE_VALUES, Matcher, MetricSums, TrackSums, concatenated
from spectrove.scoring.predictions.datatypes import Block

# A forecast's leads come back to the same states, which are slow to decode and check.
_CACHE_BYTES = 160 << 20
_LOCKS = 64
_MAX_PLACES = 1 << 24
_MAX_RUN_CELLS = 256


class FieldSteps(NamedTuple):
    """Predicted fields of shape (step, lat, lon) or (step, member, lat, lon)."""

    fields: Block
    times: Seconds
    """When each is valid."""
    leads: Integers
    due: Mask
    """Where a prediction counts: (1, lat, lon), or (step, lat, lon)."""

    def masked(self, values: Floats) -> Floats:
        """NaN outside `due`, so that every entry is interpolated from the same cells."""
        return np.where(self.due[:, None] if values.ndim == 4 else self.due, values, np.nan)


class BlockSums(NamedTuple):
    """Rows of sums, each within one bootstrap block, one lead and one group of each breakdown."""

    sums: MetricSums
    keys: Integers
    """One number for a row's block, lead and groups."""
    counts: Integers
    left_out: int = 0
    """Values of the reference that no entry reaches."""
    empty: int = 0
    """Values of the reference that this entry has no number for."""

    @classmethod
    def merged(cls, parts: Iterable[Self]) -> Self:
        """One row for each key that has values."""
        no_rows = cls({}, np.zeros(0, np.intp), np.zeros(0, np.intp))
        sums, keys, counts, left_out, empty = zip(no_rows, *parts, strict=True)
        used = np.concatenate(counts) > 0
        distinct, rows = np.unique(np.concatenate(keys)[used], return_inverse=True)
        totals = {
            key: {name: np.bincount(rows, values[used]) for name, values in statistics.items()}
            for key, statistics in concatenated(list(filter(None, sums))).items()
        }
        count = np.bincount(rows, np.concatenate(counts)[used]).astype(np.intp)
        return cls(totals, distinct, count, sum(left_out), sum(empty))


class _Reference:
    """The labels of one track. Its rows are the times of a grid, or points."""

    def __init__(self, matcher: Matcher, dataset: StoredDataset, blocks: BootstrapBlocks) -> None:
        self.matcher, self.blocks, contract = matcher, blocks, matcher.contract
        self.times, self.lat, self.lon = (dataset[name].read() for name in ("time", "lat", "lon"))
        self.targets, self.turns = list(contract.targets), matcher.turns
        axes = matcher.expected.coordinates
        self.predicted_grid = axes["lat"].values, axes["lon"].values
        self._leads = [str(lead) for lead in axes[LEAD].values] if LEAD in axes else []
        if (periods := groups.units_by(contract, dataset)) is None:
            periods = np.unique(blocks.of_times(self.times), return_inverse=True)[1]
        else:  # The variable's values take the place of blocks.
            self.blocks = blocks._replace(degrees=None, km=None, keeps_platforms=False)
        self._periods: Integers = periods
        self._groupings = groups.groupings(contract, dataset)
        # Rows are of one class if they are in the same group of every breakdown.
        self._classes = np.zeros(len(self.times), np.intp)
        for labels, codes in self._groupings.values():
            self._classes = np.unique(self._classes * len(labels) + codes, return_inverse=True)[1]
        units = int(self._periods.max(initial=0) + 1) * _MAX_PLACES
        self._key_shape = units, len(self._leads) or 1, int(self._classes.max(initial=0) + 1)
        needed = needed_variables(matcher.uses).union(filter(None, [contract.weights]))
        self.arrays = {name: dataset[name] for name in self.targets}
        self.arrays |= {name: groups.beside_targets(contract, dataset, name) for name in needed}

    def _keys(self, rows: Integers, places: Integers, leads: Any) -> Integers:
        """The key of each of some rows of the reference, at a block of space and a lead."""
        parts = self._periods[rows] * _MAX_PLACES + places, leads, self._classes[rows]
        return np.ravel(np.ravel_multi_index(parts, self._key_shape))

    def track(self, total: BlockSums) -> TrackSums:
        """All of the sums, with the bootstrap block and the groups that their keys stand for."""
        units, leads, classes = np.unravel_index(total.keys, self._key_shape)
        groupings = {LEAD: Grouping(self._leads, leads)} if self._leads else {}
        for name, (labels, codes) in self._groupings.items():
            rows = np.unique(self._classes, return_index=True)[1]
            groupings[name] = Grouping(labels, codes[rows[classes]])
        independence = self.blocks.independence
        return TrackSums(total.sums, units, total.counts, groupings, total.left_out, independence)

    def _sums(
        self,
        predicted: Block,
        true: Block,
        reached: Mask | None,
        keys: Integers,
        areas: Floats | None = None,
    ) -> BlockSums:
        """From rows of points, with any members first.

        `reached` is where a prediction can be made. None means everywhere, and no gaps in `true`.
        """
        unscored, left_out, empty = {}, 0, 0
        counts = np.full(len(keys), sum(values.shape[-1] for values in predicted.values()))
        if reached is not None:
            for name in predicted:
                gaps = np.isnan(true[name])
                unscored[name] = gaps | ~reached
                left_out += int(np.count_nonzero(unscored[name]) - np.count_nonzero(gaps))
                counts -= unscored[name].sum(axis=1, dtype=np.int32)
        sums = self.matcher.row_sums(predicted, true, unscored, areas)
        if not np.isfinite([values for rows in sums.values() for values in rows.values()]).all():
            for name, values in predicted.items():
                is_finite = np.isfinite(values - true[name]).reshape(-1, *true[name].shape)
                empty += int(np.count_nonzero(~(is_finite.all(axis=0) | unscored.get(name, False))))
        return BlockSums(sums, keys, counts, left_out, empty)


class _Tile(NamedTuple):
    """Some cells of a grid, in rows that each lie within one block of space."""

    cut: Callable[[NDArray[Any]], NDArray[Any]]
    """From (..., lat, lon) to (..., row, cell)."""
    places: Integers
    """The block of each row."""
    row_weights: Floats
    cell_weights: Floats | None
    """(cell,) or (row, cell). A cell's area is its weight times its row's."""
    padding: Mask | None = None

    def rows(self, values: NDArray[Any]) -> NDArray[Any]:
        """From (..., step, lat, lon) to the rows of all steps."""
        part = self.cut(values)
        return part.reshape(*part.shape[:-3], -1, part.shape[-1])


class GridReference(_Reference):
    """Gridded labels. A row of sums is one latitude of a box, or a run of a small block's cells."""

    def __init__(self, matcher: Matcher, dataset: StoredDataset, blocks: BootstrapBlocks) -> None:
        super().__init__(matcher, dataset, blocks)
        self._regrid = ToGrid(*self.predicted_grid, self.lat, self.lon)
        self._by_lat, self._by_lon = area_weights(self.lat, self.lon)
        self._row_of = {time: row for row, time in enumerate(self.times.tolist())}
        grid, share = self.arrays[self.targets[0]], _CACHE_BYTES // len(self.arrays)
        self._readers = {name: _reader(array, grid, share) for name, array in self.arrays.items()}
        places = self.blocks.of_places(self.lat[:, None], self.lon)
        self._boxes, self._runs = [], None
        if self.blocks.km is not None:
            cells, areas = _runs(places), np.outer(self._by_lat, self._by_lon)
            self._runs = cells, places.take(cells[:, 0]), areas.take(cells)
            return
        starts = [0, *np.flatnonzero(np.diff(places[:, 0])) + 1, len(self.lat)]
        for start, stop in itertools.pairwise(starts):
            for box in np.unique(places[start]):
                columns = np.flatnonzero(places[start] == box) if self.blocks.degrees else np.s_[:]
                self._boxes.append((range(start, stop), columns))

    def states(self, times: Seconds) -> tuple[Block, bool]:
        """The reference's variables at some of its times, and whether they may have gaps."""
        rows = [self._row_of[time] for time in times.tolist()]
        states, gaps = zip(*(read(rows) for read in self._readers.values()), strict=True)
        return dict(zip(self._readers, states, strict=True)), any(gaps)

    def sums_of(self, steps: FieldSteps) -> Iterator[BlockSums]:
        present = np.flatnonzero([time in self._row_of for time in steps.times.tolist()])
        *members, lats, lons = steps.fields[self.targets[0]].shape[1:]
        size = max(1, TILE_VALUES // math.prod(members))
        cells = max(self.lat.size * self.lon.size, lats * lons)
        at_once = max(1, size * max(len(self._boxes), 1) // cells)
        for start in range(0, len(present), at_once):
            chosen = present[start : start + at_once]
            is_run = chosen[-1] - chosen[0] < len(chosen)
            part = slice(chosen[0], chosen[-1] + 1) if is_run else chosen  # A slice is no copy.
            fields = {name: values[part] for name, values in steps.fields.items()}
            due = steps.due if len(steps.due) == 1 else steps.due[part]
            some = FieldSteps(fields, steps.times[part], steps.leads[part], due)
            yield from self._sums_by_tile(some, size)

    def _sums_by_tile(self, steps: FieldSteps, size: int) -> Iterator[BlockSums]:
        fields, reached, count = dict(steps.fields), steps.due, len(steps.times)
        if self._regrid.stencils:
            for name, values in steps.fields.items():
                fields[name] = circular(self._regrid, steps.masked(values), self.turns[name])
            reached = np.isfinite(self._regrid(steps.masked(np.zeros(1))))
        fields = {name: values.swapaxes(0, -3) for name, values in fields.items()}
        true, has_gaps = self.states(steps.times)
        is_complete = reached.all() and not has_gaps
        reached = np.broadcast_to(reached, (count, *reached.shape[1:]))
        states = np.array([self._row_of[time] for time in steps.times.tolist()])
        dtype = np.result_type(*fields.values(), *true.values())
        tiles = self._run_tiles(true, size // count, dtype) if self._runs else self._box_tiles(size)
        for tile in tiles:
            truth, areas = {name: tile.rows(true[name]) for name in true}, tile.cell_weights
            if tile.padding is not None and areas is not None:
                padding, areas = np.tile(tile.padding, (count, 1)), np.tile(areas, (count, 1))
                truth |= {name: np.where(padding, np.nan, truth[name]) for name in fields}
            found = self._sums(
                {name: tile.rows(values) for name, values in fields.items()},
                truth,
                None if is_complete and tile.padding is None else tile.rows(reached),
                self._keys(states[:, None], tile.places, steps.leads[:, None]),
                areas,
            )
            by_row = np.concatenate([tile.row_weights] * count)
            for sums in found.sums.values():
                sums |= {name: values * by_row for name, values in sums.items()}
            yield found

    def _box_tiles(self, size: int) -> Iterator[_Tile]:
        """Each box, in strips of latitudes with about `size` cells."""
        for box, (band, columns) in enumerate(self._boxes):
            by_lon = self._by_lon[columns]
            areas = None if (by_lon == 1).all() else by_lon
            height = math.ceil(len(band) / math.ceil(len(band) * len(by_lon) / size))
            for start in band[::height]:
                lats = slice(start, min(start + height, band.stop))
                cut, by_lat = operator.itemgetter((..., lats, columns)), self._by_lat[lats]
                yield _Tile(cut, np.full(len(by_lat), box), by_lat, areas)

    def _run_tiles(self, true: Block, size: int, dtype: np.dtype[Any]) -> Iterator[_Tile]:
        """Just the runs that hold a label, since most places are not held out."""
        assert self._runs
        cells, places, areas = self._runs
        is_empty = np.all([np.isnan(true[name]).all(axis=0) for name in self.targets], axis=0)
        labelled = np.flatnonzero(~is_empty.take(cells).all(axis=1))
        at_once = max(1, size // cells.shape[1])
        for runs in (labelled[at : at + at_once] for at in range(0, len(labelled), at_once)):
            cut, weights = functools.partial(_at_cells, cells[runs]), areas[runs].astype(dtype)
            yield _Tile(cut, places[runs], np.ones(len(runs)), weights, cells[runs] < 0)


def _runs(places: Integers) -> Integers:
    """(run, cell): the flat numbers of each block's cells. A block's last run is padded with -1."""
    order, sizes = places.argsort(axis=None, kind="stable"), np.bincount(places.ravel())
    length = min(int(np.median(sizes)), _MAX_RUN_CELLS)
    return np.insert(order, sizes.cumsum().repeat(-sizes % length), -1).reshape(-1, length)


def _at_cells(cells: Integers, values: NDArray[Any]) -> NDArray[Any]:
    return values.reshape(*values.shape[:-2], -1).take(cells, axis=-1)


def _reader(
    array: Array, grid: Array, max_bytes: int
) -> Callable[[list[int]], tuple[Floats, bool]]:
    """A function that gives a variable at some rows of a grid, and whether it may have gaps."""
    lacking = [at for at, dim in enumerate(grid.variable.dims) if dim not in array.variable.dims]
    if lacking:
        repeated = np.broadcast_to(np.expand_dims(array.read(), lacking), grid.shape)
        return lambda rows: (repeated[rows], False)
    # Threads on neighbouring times want the same chunk at once, and only one should decode it.
    locks = [threading.Lock() for _ in range(_LOCKS)]

    @functools.lru_cache(max(1, max_bytes // (array.chunk_rows * array.row_bytes)))
    def chunk(number: int) -> tuple[Floats, bool]:
        values = array.read(number * array.chunk_rows, (number + 1) * array.chunk_rows)
        return values, bool(np.isnan(values.min()))

    def read(rows: list[int]) -> tuple[Floats, bool]:
        states, has_gaps = [], False
        for number, offset in (divmod(row, array.chunk_rows) for row in rows):
            with locks[number % _LOCKS]:
                values, gaps = chunk(number)
            states.append(values[offset, None])
            has_gaps |= gaps
        return np.concatenate(states) if len(states) > 1 else states[0], has_gaps

    return read


class PointReference(_Reference):
    """Labels at points, to which predicted grids are interpolated. Each point is a row of sums."""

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
        masked = {name: steps.masked(steps.fields[name]) for name in self.targets if len(points)}
        outline = np.broadcast_to(steps.masked(np.zeros(1)), (len(counts), *steps.due.shape[1:]))
        for start in range(0, len(points), TILE_VALUES):
            field, point = fields[start : start + TILE_VALUES], points[start : start + TILE_VALUES]
            paired = ToPoints(*self.predicted_grid, self.lat[point], self.lon[point]).paired
            sample = functools.partial(paired, fields=field)
            predicted = {name: circular(sample, masked[name], self.turns[name]) for name in masked}
            yield self.sums_at(point, predicted, steps.leads[field], np.isfinite(sample(outline)))

    def sums_at(
        self, points: Integers, predicted: Block, leads: ArrayLike = 0, reached: ArrayLike = True
    ) -> BlockSums:
        """From predictions of shape (point,) or (member, point)."""
        return self._sums(
            {name: values[..., None] for name, values in predicted.items()},
            {name: values[points, None] for name, values in self._values.items()},
            np.reshape(reached, (-1, 1)),
            self._keys(points, self._places[points], leads),
        )
