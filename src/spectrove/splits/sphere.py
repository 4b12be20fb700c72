"""Positions and distances on a spherical Earth."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

RADIUS_KM = 6371.0
KM_PER_DEGREE = math.radians(RADIUS_KM)


def cartesian(lat: ArrayLike, lon: ArrayLike) -> Floats:
    """Positions in km from the Earth's centre, along a last axis of three."""
    north, east = np.broadcast_arrays(np.radians(lat), np.radians(lon))
    ring = RADIUS_KM * np.cos(north)
    return np.stack([ring * np.cos(east), ring * np.sin(east), RADIUS_KM * np.sin(north)], -1)


def chord_km(arc: float) -> float:
    """The straight distance between two points that are `arc` km apart over the surface."""
    return 2 * RADIUS_KM * math.sin(min(arc / (2 * RADIUS_KM), math.pi / 2))


def arc_km(chord: ArrayLike) -> Floats:
    """The inverse of `chord_km`."""
    return np.asarray(2 * RADIUS_KM * np.arcsin(np.minimum(np.divide(chord, 2 * RADIUS_KM), 1)))


def eastings(lon: Floats) -> Floats:
    """Degrees east of the points' western edge, whatever their convention.

    The edge is the whole degree that ends the widest stretch with no point.

    >>> eastings(np.array([-175.0, 170.5]))
    array([15. ,  0.5])
    """
    degrees = np.flatnonzero(np.bincount(np.floor(lon).astype(np.int64) % 360))
    west = float(degrees[np.diff(degrees, prepend=degrees[-1] - 360).argmax()])
    return np.asarray(lon - west - 360 * np.floor((lon - west) / 360))
