"""One variable as a lazy series of grids, or as points, and the means that are taken of both."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spectrove.array_types import Floats, Integers, Mask
from spectrove.errors import InputError
from spectrove.geo.calendars import Seconds
from spectrove.geo.regridding import DEGREES, ToGrid
from spectrove.progress import progress

GRID_DIMS: tuple[str, ...] = ("time", "lat", "lon")
_BLOCK_VALUES = 4_000_000
_COLUMNS = ("times", "lat", "lon", "values", "platforms")
_SHORTEST_VECTOR = 1e-9
_ITERATIONS = 5
EDGE_DEGREES = 1e-5
_Range = tuple[float, float] | None


@dataclass(frozen=True)
class Points:
    """Finite values, each with its own time and position, in order of time."""

    times: Seconds
    lat: NDArray[np.float64]
    lon: NDArray[np.float64]
    values: Floats
    platforms: NDArray[np.object_]
    """Empty text where the file names none."""
    turn: float = 0
    """A full circle in the values' units if they are directions, and else 0."""

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Points":
        return replace(self, **{name: getattr(self, name)[rows] for name in _COLUMNS})

    @staticmethod
    def joined(parts: Collection["Points"]) -> "Points":
        columns: Any = {key: np.concatenate([getattr(p, key) for p in parts]) for key in _COLUMNS}
        return replace(next(iter(parts)), **columns)

    def at(self, time: int) -> "Points":
        return self[slice(*np.searchsorted(self.times, [time, time + 1]))]

    def during(self, times: Seconds) -> "Points":
        return self[np.isin(self.times, times)]

    def with_values(self, values: Floats) -> "Points":
        """The points with other values, less those whose new value is not finite."""
        return replace(self, values=values)[np.isfinite(values)]

    def group_means(self, groups: NDArray[np.integer], size: int = 0) -> Floats:
        """The mean of each numbered group of points, or NaN if it is empty, for `size` or more."""
        n = np.bincount(groups, minlength=size)
        return circular(lambda x: ratio(np.bincount(groups, x, size), n), self.values, self.turn)

    def binned(self, like: "Grid") -> "Grid":
        """The mean of the points in each cell, and NaN in the other cells."""

        def state(time: int) -> Floats:
            points = self.at(time)
            cell, inside = like.cell_of(points.lat, points.lon)
            return points[inside].group_means(cell[inside], like.cells).reshape(like.shape)

        series = replace(like, read=lambda rows: np.array([state(t) for t in like.times[rows]]))
        return replace(series, turn=self.turn)

    def as_one_cell(self) -> "Grid":
        """The mean of all points at each time, as a grid of a single cell."""
        times, starts, counts = np.unique(self.times, return_index=True, return_counts=True)
        means = circular(lambda x: np.add.reduceat(x, starts) / counts, self.values, self.turn)
        return Grid(times, np.zeros(1), np.zeros(1), means[:, None, None].__getitem__, self.turn)


@dataclass(frozen=True)
class Grid:
    """Values over (time, lat, lon), all three ascending, which are read when asked for.

    The values at one time are called a state.
    """

    times: Seconds
    lat: NDArray[np.float64]
    lon: NDArray[np.float64]
    read: Callable[[Integers], Floats]
    """The states with these numbers, as a new array."""
    turn: float = 0
    """A full circle in the values' units if they are directions, and else 0."""

    @classmethod
    def empty(cls, times: Seconds, lat: NDArray[Any], lon: NDArray[Any]) -> "Grid":
        return cls(times, lat, lon, lambda rows: np.full((len(rows), len(lat), len(lon)), np.nan))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.lat), len(self.lon)

    @property
    def cells(self) -> int:
        return len(self.lat) * len(self.lon)

    def __getitem__(self, rows: slice | Mask) -> "Grid":
        """The series at a slice of its times, or at those that a mask marks."""
        size = len(self.times)
        kept = np.arange(*rows.indices(size)) if isinstance(rows, slice) else np.flatnonzero(rows)
        return replace(self, times=self.times[kept], read=lambda rows: self.read(kept[rows]))

    def during(self, times: Seconds) -> "Grid":
        """The series at those of `times` that it has."""
        return self[np.isin(self.times, times)]

    def at(self, times: ArrayLike) -> Floats:
        """The states at `times`, of any shape; NaN for a time that it lacks."""
        wanted = np.ravel(times)
        rows = np.searchsorted(self.times, wanted).clip(max=len(self.times) - 1)
        held = self.times[rows] == wanted
        if held.all():
            return self.read(rows).reshape(*np.shape(times), *self.shape)
        states = np.full((len(wanted), *self.shape), np.nan)
        if held.any():
            states[held] = self.read(rows[held])
        return states.reshape(*np.shape(times), *self.shape)

    def blocks(self) -> Iterator[tuple[Seconds, Floats]]:
        """The times and states, a few megabytes at once."""
        step = max(_BLOCK_VALUES // self.cells, 1)
        for start in range(0, len(self.times), step):
            rows = np.arange(start, min(start + step, len(self.times)))
            yield self.times[rows], self.read(rows)

    def scan(self, activity: str) -> Iterator[Floats]:
        """All states in blocks, with a progress bar."""
        with progress(activity, len(self.times), "state") as advance:
            for times, states in self.blocks():
                yield states
                advance(len(times))

    def map(
        self, change: Callable[[Seconds, Floats], Floats], like: "Grid | None" = None
    ) -> "Grid":
        """The series with `change(times, states)` applied, which leaves it on the grid `like`."""
        lat, lon = (like or self).lat, (like or self).lon
        return replace(
            self, lat=lat, lon=lon, read=lambda rows: change(self.times[rows], self.read(rows))
        )

    def regridded(self, like: "Grid") -> "Grid":
        """The series on another grid."""
        regrid = ToGrid(self.lat, self.lon, like.lat, like.lon)
        turn = self.turn if regrid.stencils else 0
        return self.map(lambda _, states: circular(regrid, states, turn), like)

    def area_mean(self, like: "Grid | None" = None, cut_format: int = 2) -> "Grid":
        """The area-weighted mean of the cells with a value, in the one cell of `like`."""
        if cut_format == 1:  # Its last bits depend on the CPU, but pinned contracts hold them.
            weights = np.cos(np.radians(self.lat))[:, None]
        else:
            height, width = (np.gradient(x) if len(x) > 1 else 1 for x in (self.lat, self.lon))
            weights = np.outer(unit_vectors(self.lat, 360)[0].clip(0) * height, width)

        def total(values: Floats) -> Floats:
            if cut_format == 1:
                return np.asarray(values.sum((1, 2), keepdims=True))
            # A running sum has one order, whatever the memory layout and NumPy's version.
            return values.cumsum(axis=2)[:, :, -1:].cumsum(axis=1)[:, -1:]

        def mean(block: Floats) -> Floats:
            return ratio(total(np.nan_to_num(block * weights)), total(np.isfinite(block) * weights))

        centre = replace(self, lat=self.lat.mean(keepdims=True), lon=self.lon.mean(keepdims=True))
        return self.map(lambda _, states: circular(mean, states, self.turn), like or centre)

    def is_on(self, other: "Grid") -> bool:
        """Whether the two have the same cells."""
        return self.shape == other.shape and all(
            (abs((ours - theirs + 180) % 360 - 180) < DEGREES).all()
            for ours, theirs in ((self.lat, other.lat), (self.lon, other.lon))
        )

    def cell_of(self, lat: ArrayLike, lon: ArrayLike) -> tuple[Integers, Mask]:
        """The flat number of the cell nearest each position, and whether it is in that cell."""
        opposite = (self.lon[0] + self.lon[-1]) / 2 - 180
        row, is_in_row = _nearest(self.lat, np.asarray(lat))
        column, is_in_column = _nearest(self.lon, opposite + (np.asarray(lon) - opposite) % 360)
        return row * len(self.lon) + column, is_in_row & is_in_column

    def points(self, times: Seconds, states: Floats) -> Points:
        """The finite values of some of its states."""
        step, row, column = np.nonzero(np.isfinite(states))
        unnamed = np.full(len(step), "", object)
        values = states[step, row, column]
        return Points(times[step], self.lat[row], self.lon[column], values, unnamed, self.turn)


AnyField = TypeVar("AnyField", Grid, Points)


def stored_field(dataset: Any, name: str, turn: float = 0) -> Grid | Points:
    """A variable of a cut dataset, or of a baseline's view of one. Of histories, their ends."""
    array, prefix = dataset[name], f"{name}_" if f"{name}_lat" in dataset else ""
    time = dim if (dim := array.variable.dims[0]) in ("window", "init_time") else "time"
    times, lat, lon = (dataset[prefix + axis].read() for axis in (time, "lat", "lon"))
    if len(array.shape) == 1:
        return Points(times, lat, lon, array.read(), np.full(len(times), "", object), turn)
    read = array.take if len(array.shape) == 3 else lambda rows: array.take(rows)[:, -1]
    return Grid(times, lat, lon, read, turn)


def cropped(field: Grid | Points, lat: _Range, lon: _Range) -> Grid | Points:
    """What lies in a box, whose longitudes run eastwards in either convention."""
    south, north = sorted(lat or (-90, 90))
    in_rows = (field.lat >= south - EDGE_DEGREES) & (field.lat <= north + EDGE_DEGREES)
    west, east = lon or (float(field.lon.min()), float(field.lon.min()) + 360)
    offsets = (field.lon - west + EDGE_DEGREES) % 360
    width = east - west if east >= west else (east - west) % 360
    in_columns = offsets <= width + 2 * EDGE_DEGREES
    if isinstance(field, Points):
        return field[in_rows & in_columns]
    if not (in_rows.any() and in_columns.any()):
        return field[:0]
    if in_rows.all() and in_columns.all():
        return field
    rows, columns = np.flatnonzero(in_rows), np.argsort(offsets)[: in_columns.sum()]
    if (np.diff(field.lon[columns]) % 360 > 1.5 * np.diff(field.lon).max(initial=0)).any():
        raise InputError(
            f"The longitudes from {west:g} east to {east:g} take both ends of a grid, and not its "
            "middle. Give data.lon as [west, east]."
        )
    box = replace(field, lat=field.lat[rows], lon=np.unwrap(field.lon[columns], period=360))
    return field.map(lambda _, states: states[:, rows[:, None], columns], box)


def _nearest(axis: Floats, at: NDArray[Any]) -> tuple[Integers, Mask]:
    halves = np.diff(axis) / 2 if len(axis) > 1 else np.array([np.inf])
    inside = (at >= axis[0] - halves[0]) & (at <= axis[-1] + halves[-1])
    return np.searchsorted((axis[:-1] + axis[1:]) / 2, at, "right"), inside


def ratio(total: NDArray[Any], count: NDArray[Any]) -> Floats:
    """A mean, and NaN where nothing was counted."""
    return np.asarray(total / np.where(count, count, np.nan))


def circular(mean: Callable[[Floats], Floats], values: Floats, turn: float) -> Floats:
    """`mean(values)`, or for directions the direction of their unit vectors' mean.

    `turn` is a full circle in the units of `values`, and 0 if they are not directions.

    >>> circular(np.mean, np.array([350.0, 20.0]), 360).item()
    5.0
    """
    if not turn:
        return mean(values)
    cosines, sines = unit_vectors(values, turn)
    return direction_of(mean(cosines), mean(sines), turn)


def unit_vectors(directions: Floats, turn: float) -> tuple[Floats, Floats]:
    """The cosine and the sine of each direction, with the same bits on every CPU."""
    from spectrove.numerics.elementary import cos_turns_each, sin_turns_each  # It imports Numba.

    turns = np.asarray(directions, np.float64) / turn
    is_gap, turns = np.isnan(turns), np.nan_to_num(turns)
    cosines, sines = cos_turns_each(turns), sin_turns_each(turns)
    return np.where(is_gap, np.nan, cosines), np.where(is_gap, np.nan, sines)


def direction_of(cosines: Floats, sines: Floats, turn: float) -> Floats:
    """The direction of each vector, from 0 to `turn`. It is NaN where directions have cancelled."""
    length = np.sqrt(cosines * cosines + sines * sines)
    length = np.where(length > _SHORTEST_VECTOR, length, np.nan)
    # `arctan2` differs between CPUs. Each step here takes an error e to e − sin e.
    turns = np.where(cosines < 0, 0.5, 0.0)
    for _ in range(_ITERATIONS):
        cosine, sine = unit_vectors(turns, 1)
        turns = turns + (sines * cosine - cosines * sine) / (2 * np.pi * length)
    directions = np.round(turns % 1 * turn, 9)
    return np.where(np.isnan(length), np.nan, np.where(directions < turn, directions, 0.0))
