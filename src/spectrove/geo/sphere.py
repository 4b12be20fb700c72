"""Positions and distances on a spherical Earth."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spectrove.geo.geography import RADIUS_KM

Floats = NDArray[np.float64]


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
