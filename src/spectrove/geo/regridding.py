"""Bringing a field to the grid or the points of a reference.

Axes ascend, and longitudes may follow any convention. A value is NaN where any that it is made of
is, and off the grid.
"""

import numpy as np
from numpy.typing import ArrayLike

from spectrove.array_types import Floats, Integers

DEGREES = 1e-4
"""Positions this close are the same: float32 keeps a longitude no better."""

_COARSER = 1.5


class _Stencil:
    """Weighted sums along an axis of `size` values. `places` and `weights` are (term, output)."""

    def __init__(self, places: Integers, weights: Floats, size: int) -> None:
        # Terms of no weight repeat the heaviest one, so that a NaN beside it spoils nothing.
        heaviest = np.take_along_axis(places, np.nan_to_num(weights).argmax(0)[None], 0)
        self.places, self.weights = np.where(weights > 0, places, heaviest) % size, weights

    def along(self, values: Floats, axis: int) -> Floats:
        weights = self.weights.reshape(*self.weights.shape, *[1] * (-1 - axis))
        result = values.take(self.places[0], axis) * weights[0]
        for places, weight in zip(self.places[1:], weights[1:], strict=True):
            result += values.take(places, axis) * weight
        return np.asarray(result)


def _spacing(axis: Floats) -> float:
    return float(np.median(np.diff(axis))) if len(axis) > 1 else 0


def _unwrapped(axis: Floats, at: Floats) -> tuple[Floats, Floats]:
    """Longitudes in the axis's convention. An axis round the globe goes on past both ends."""
    at = (at - axis[0] + DEGREES) % 360 + axis[0] - DEGREES
    if axis[0] + 360 - axis[-1] < _COARSER * _spacing(axis):
        return np.concatenate([axis - 360, axis, axis + 360]), at
    return axis, at


def _linear(axis: Floats, at: Floats, size: int) -> _Stencil:
    place = np.interp(at, axis, np.arange(len(axis)))
    place = np.where(abs(axis[np.rint(place).astype(int)] - at) <= DEGREES, np.rint(place), place)
    below = place.astype(np.intp)
    share = np.where((at < axis[0] - DEGREES) | (at > axis[-1] + DEGREES), np.nan, place - below)
    return _Stencil(np.array([below, below + 1]), np.array([1 - share, share]), size)


def _edges(axis: Floats) -> Floats:
    middles = (axis[1:] + axis[:-1]) / 2
    return np.concatenate([[2 * axis[0] - middles[0]], middles, [2 * axis[-1] - middles[-1]]])


def _mean(edges: Floats, low: Floats, high: Floats, size: int) -> _Stencil:
    """Each cell counts by how much of it lies in a box: a plain mean, where the edges agree."""
    first = np.searchsorted(edges, low + DEGREES, "right") - 1
    terms = (np.searchsorted(edges, high - DEGREES) - first).max()
    places = first + np.arange(max(terms, 1))[:, None]
    starts, stops = edges.take(places, mode="clip"), edges.take(places + 1, mode="clip")
    overlaps = np.minimum(stops, high) - np.maximum(starts, low)
    overlaps[overlaps <= DEGREES] = 0
    is_covered = (low >= edges[0] - DEGREES) & (high <= edges[-1] + DEGREES)
    return _Stencil(places, overlaps / np.where(is_covered, overlaps.sum(0), np.nan), size)


def _stencil(axis: Floats, to: Floats, *, is_longitude: bool = False) -> _Stencil:
    source, at = _unwrapped(axis, to) if is_longitude else (axis, to)
    if not 0 < _COARSER * _spacing(axis) <= _spacing(to):
        return _linear(source, at, len(axis))
    boxes = _edges(to) if is_longitude else _edges(to).clip(-90, 90)
    return _mean(_edges(source), boxes[:-1] + at - to, boxes[1:] + at - to, len(axis))


class ToGrid:
    """Takes the mean over each cell of a coarser grid, and else interpolates bilinearly."""

    def __init__(
        self, lat: ArrayLike, lon: ArrayLike, to_lat: ArrayLike, to_lon: ArrayLike
    ) -> None:
        y, x, to_y, to_x = (np.asarray(axis, float) for axis in (lat, lon, to_lat, to_lon))
        is_same = (y.shape, x.shape) == (to_y.shape, to_x.shape) and (
            y.size == x.size == 1  # One cell is an index of an area.
            or max(abs(y - to_y).max(), abs((x - to_x + 180) % 360 - 180).max()) <= DEGREES
        )
        self.stencils = () if is_same else (_stencil(y, to_y), _stencil(x, to_x, is_longitude=True))

    def __call__(self, values: Floats) -> Floats:
        """(..., lat, lon) on the other grid."""
        if not self.stencils:
            return values
        return self.stencils[1].along(self.stencils[0].along(values, -2), -1)


class ToPoints:
    """Interpolates a grid bilinearly."""

    def __init__(
        self, lat: ArrayLike, lon: ArrayLike, at_lat: ArrayLike, at_lon: ArrayLike
    ) -> None:
        y, x, at_y, at_x = (np.asarray(axis, float) for axis in (lat, lon, at_lat, at_lon))
        self.lat, self.lon = _linear(y, at_y, len(y)), _linear(*_unwrapped(x, at_x), len(x))

    def __call__(self, values: Floats) -> Floats:
        """(..., lat, lon) at every point."""
        corners = values[..., self.lat.places[:, None], self.lon.places]
        return np.asarray((corners * self.lat.weights[:, None] * self.lon.weights).sum((-3, -2)))

    def paired(self, values: Floats, fields: Integers) -> Floats:
        """Each point in its own field, `values[fields]`. Any axes between come first."""
        rows, columns = self.lat.places[:, None], self.lon.places
        weights = self.lat.weights[:, None] * self.lon.weights
        corners = np.moveaxis(values, (-2, -1), (1, 2))[fields, rows, columns]
        return np.asarray(np.einsum("abp...,abp->...p", corners, weights))


def area_weights(lat: Floats, lon: Floats) -> tuple[Floats, Floats]:
    """The factors of a cell's area along each axis: cos(latitude), and spacings that vary."""

    def widths(axis: Floats) -> Floats:
        is_even = len(axis) < 3 or np.allclose(np.diff(axis), _spacing(axis), rtol=0.01)
        return np.ones(len(axis)) if is_even else np.diff(_edges(axis))

    return np.cos(np.radians(lat)).clip(0) * widths(lat), widths(lon)
