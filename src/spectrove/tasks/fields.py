"""One variable as a lazy series of grids, or as points, and the means that are taken of both."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spectrove.geo.calendars import Seconds
from spectrove.geo.regridding import to_grid
from spectrove.progress import progress

Values = NDArray[np.floating[Any]]

GRID_DIMS: tuple[str, ...] = ("time", "lat", "lon")
_BLOCK_VALUES = 4_000_000
_COLUMNS = ("times", "lat", "lon", "values", "platforms")
_SHORTEST_VECTOR = 1e-9
_ITERATIONS = 5


@dataclass(frozen=True)
class Points:
    """Finite values, each with its own time and position, in order of time."""

    times: Seconds
    lat: NDArray[np.float64]
    lon: NDArray[np.float64]
    values: Values
    platforms: NDArray[np.object_]
    """Empty text where the file names none."""
    turn: float = 0
    """A full circle in the values' units if they are directions, and else 0."""

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Points":
        return replace(self, **{name: getattr(self, name)[rows] for name in _COLUMNS})

    @classmethod
    def joined(cls, parts: Collection["Points"]) -> "Points":
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS
        }
        return cls(**columns, turn=next(iter(parts)).turn)

    def at(self, time: int) -> "Points":
        return self[slice(*np.searchsorted(self.times, [time, time + 1]))]

    def during(self, times: Seconds) -> "Points":
        return self[np.isin(self.times, times)]

    def with_values(self, values: Values) -> "Points":
        """The points with other values, less those whose new value is not finite."""
        return replace(self, values=values)[np.isfinite(values)]

    def binned(self, like: "Grid") -> "Grid":
        """The mean of the points in each cell, and NaN in the other cells."""

        def state(time: int) -> Values:
            points = self.at(time)
            cell, inside = like.cell_of(points.lat, points.lon)
            count = np.bincount(cell[inside], minlength=like.cells)
            return circular(
                lambda values: ratio(np.bincount(cell[inside], values, like.cells), count),
                points.values[inside],
                self.turn,
            )

        def read(rows: NDArray[np.intp]) -> Values:
            return np.array([state(time) for time in like.times[rows]]).reshape(-1, *like.shape)

        return replace(like, read=read, turn=self.turn)

    def as_one_cell(self) -> "Grid":
        """The mean of all points at each time, as a grid of a single cell."""
        times, starts, counts = np.unique(self.times, return_index=True, return_counts=True)
        means = circular(
            lambda terms: np.add.reduceat(terms, starts) / counts, self.values, self.turn
        )
        return Grid(times, np.zeros(1), np.zeros(1), means[:, None, None].__getitem__, self.turn)


@dataclass(frozen=True)
class Grid:
    """Values over (time, lat, lon), all three ascending, which are read when asked for.

    The values at one time are called a state.
    """

    times: Seconds
    lat: NDArray[np.float64]
    lon: NDArray[np.float64]
    read: Callable[[NDArray[np.intp]], Values]
    """The states with these numbers, as a new array."""
    turn: float = 0
    """A full circle in the values' units if they are directions, and else 0."""

    @classmethod
    def empty(cls, times: Seconds, lat: NDArray[np.float64], lon: NDArray[np.float64]) -> "Grid":
        return cls(times, lat, lon, lambda rows: np.full((len(rows), len(lat), len(lon)), np.nan))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.lat), len(self.lon)

    @property
    def cells(self) -> int:
        return len(self.lat) * len(self.lon)

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> "Grid":
        """The series at a slice of its times, or at those that a mask marks."""
        size = len(self.times)
        kept = np.arange(*rows.indices(size)) if isinstance(rows, slice) else np.flatnonzero(rows)
        return replace(self, times=self.times[kept], read=lambda rows: self.read(kept[rows]))

    def during(self, times: Seconds) -> "Grid":
        """The series at those of `times` that it has."""
        return self[np.isin(self.times, times)]

    def at(self, times: ArrayLike) -> Values:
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

    def blocks(self) -> Iterator[tuple[Seconds, Values]]:
        """The times and states, a few megabytes at once."""
        step = max(_BLOCK_VALUES // self.cells, 1)
        for start in range(0, len(self.times), step):
            rows = np.arange(start, min(start + step, len(self.times)))
            yield self.times[rows], self.read(rows)

    def scan(self, activity: str) -> Iterator[Values]:
        """All states in blocks, with a progress bar."""
        with progress(activity, len(self.times), "state") as advance:
            for times, states in self.blocks():
                yield states
                advance(len(times))

    def map(
        self, change: Callable[[Seconds, Values], Values], like: "Grid | None" = None
    ) -> "Grid":
        """The series with `change(times, states)` applied, which leaves it on the grid `like`."""
        lat, lon = (like or self).lat, (like or self).lon
        return replace(
            self, lat=lat, lon=lon, read=lambda rows: change(self.times[rows], self.read(rows))
        )

    def regridded(self, like: "Grid") -> "Grid":
        """The series on another grid."""
        regrid = to_grid(self.lat, self.lon, like.lat, like.lon)
        turn = self.turn if regrid.stencils else 0
        return self.map(lambda _, states: circular(regrid, states, turn), like)

    def is_on(self, other: "Grid") -> bool:
        return self.shape == other.shape and bool(
            np.allclose(self.lat, other.lat, rtol=0, atol=1e-4)
            and (abs((self.lon - other.lon + 180) % 360 - 180) < 1e-4).all()
        )

    def cell_of(self, lat: ArrayLike, lon: ArrayLike) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """The flat number of the cell nearest each position, and whether it is in that cell."""
        opposite = (self.lon[0] + self.lon[-1]) / 2 - 180
        row, is_in_row = _nearest(self.lat, np.asarray(lat))
        column, is_in_column = _nearest(self.lon, opposite + (np.asarray(lon) - opposite) % 360)
        return row * len(self.lon) + column, is_in_row & is_in_column

    def points(self, times: Seconds, states: Values) -> Points:
        """The finite values of some of its states."""
        step, row, column = np.nonzero(np.isfinite(states))
        unnamed = np.full(len(step), "", object)
        values = states[step, row, column]
        return Points(times[step], self.lat[row], self.lon[column], values, unnamed, self.turn)


def _nearest(axis: Values, at: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    halves = np.diff(axis) / 2 if len(axis) > 1 else np.array([np.inf])
    inside = (at >= axis[0] - halves[0]) & (at <= axis[-1] + halves[-1])
    return np.searchsorted((axis[:-1] + axis[1:]) / 2, at, "right"), inside


def ratio(total: NDArray[Any], count: NDArray[Any]) -> Values:
    """A mean, and NaN where nothing was counted."""
    return np.asarray(total / np.where(count, count, np.nan))


def circular(mean: Callable[[Values], Values], values: Values, turn: float) -> Values:
    """`mean(values)`, or for directions the direction of their unit vectors' mean.

    `turn` is a full circle in the units of `values`, and 0 if they are not directions.

    >>> circular(np.mean, np.array([350.0, 20.0]), 360).item()
    5.0
    """
    if not turn:
        return mean(values)
    cosines, sines = unit_vectors(values, turn)
    return direction_of(mean(cosines), mean(sines), turn)


def unit_vectors(directions: Values, turn: float) -> tuple[Values, Values]:
    """The cosine and the sine of each direction, with the same bits on every CPU."""
    from spectrove.numerics.elementary import cos_turns_each, sin_turns_each  # It imports Numba.

    turns = np.asarray(directions, np.float64) / turn
    is_gap, turns = np.isnan(turns), np.nan_to_num(turns)
    cosines, sines = cos_turns_each(turns), sin_turns_each(turns)
    return np.where(is_gap, np.nan, cosines), np.where(is_gap, np.nan, sines)


def direction_of(cosines: Values, sines: Values, turn: float) -> Values:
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
