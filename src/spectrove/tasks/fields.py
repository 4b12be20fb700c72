"""One variable as a lazy series of grids, or as points, and the ways from one to the other."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spectrove.geo.calendars import Seconds
from spectrove.tasks.directions import circular

Values = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]

_BLOCK_VALUES = 4_000_000
_COLUMNS = ("times", "lat", "lon", "values", "platforms")


@dataclass(frozen=True)
class Points:
    """Finite values, in order of time."""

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

    def between(self, first: int, last: int) -> "Points":
        return self[slice(*np.searchsorted(self.times, [first, last + 1]))]

    def during(self, times: Seconds) -> "Points":
        return self[np.isin(self.times, times)]

    def binned(self, like: "Grid") -> "Grid":
        """The mean of the points in each cell, and NaN in the other cells."""

        def state(time: int) -> Values:
            points = self.between(time, time)
            cell, inside = like.cell_of(points.lat, points.lon)
            count = np.bincount(cell[inside], minlength=like.cells)
            divisor = np.where(count, count, np.nan)
            return circular(
                lambda values: np.bincount(cell[inside], values, like.cells) / divisor,
                points.values[inside],
                self.turn,
            )

        def read(rows: Indices) -> Values:
            return np.array([state(time) for time in like.times[rows]]).reshape(-1, *like.shape)

        return replace(like, read=read, turn=self.turn)


@dataclass(frozen=True)
class Grid:
    """Values over (time, lat, lon), all three ascending, which are read when asked for."""

    times: Seconds
    lat: NDArray[np.float64]
    lon: NDArray[np.float64]
    read: Callable[[Indices], Values]
    """The states with these numbers, as a new array."""
    turn: float = 0
    """A full circle in the values' units if they are directions, and else 0."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.lat), len(self.lon)

    @property
    def cells(self) -> int:
        return len(self.lat) * len(self.lon)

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

    def during(self, times: Seconds) -> "Grid":
        """The series at just these times."""
        return replace(self, times=times, read=lambda rows: self.at(times[rows]))

    def map(
        self, change: Callable[[Seconds, Values], Values], like: "Grid | None" = None
    ) -> "Grid":
        """The series with `change(times, states)` applied, which leaves it on the grid `like`."""
        on = like or self
        return replace(
            self,
            lat=on.lat,
            lon=on.lon,
            read=lambda rows: change(self.times[rows], self.read(rows)),
        )

    def is_on(self, other: "Grid") -> bool:
        return self.shape == other.shape and bool(
            np.allclose(self.lat, other.lat, rtol=0, atol=1e-4)
            and (abs((self.lon - other.lon + 180) % 360 - 180) < 1e-4).all()
        )

    def cell_of(self, lat: ArrayLike, lon: ArrayLike) -> tuple[Indices, NDArray[np.bool_]]:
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


def empty_grid(times: Seconds, lat: NDArray[np.float64], lon: NDArray[np.float64]) -> Grid:
    return Grid(times, lat, lon, lambda rows: np.full((len(rows), len(lat), len(lon)), np.nan))


def _nearest(axis: NDArray[np.float64], at: NDArray[Any]) -> tuple[Indices, NDArray[np.bool_]]:
    halves = np.diff(axis) / 2 if len(axis) > 1 else np.array([np.inf])
    inside = (at >= axis[0] - halves[0]) & (at <= axis[-1] + halves[-1])
    return np.searchsorted((axis[:-1] + axis[1:]) / 2, at, "right"), inside
