"""Positions, distances and blocks on a spherical Earth."""

import math

import numpy as np
from numpy.typing import ArrayLike

from spectrove.array_types import Floats, Integers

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
    degrees = np.flatnonzero(np.bincount(np.floor(lon).astype(np.int64).ravel() % 360))
    west = float(degrees[np.diff(degrees, prepend=degrees[-1] - 360).argmax()])
    return np.asarray(lon - west - 360 * np.floor((lon - west) / 360))


def block_numbers(lat: Floats, lon: Floats, km: float) -> Integers:
    """Each place's block: bands of latitude, cut into sectors that are `km` wide where narrowest.

    `lat` and `lon` broadcast. The blocks start at the places' southern and western edges.
    """
    south, height = lat.min(), km / KM_PER_DEGREE
    band = ((lat - south) / height).astype(np.intp)
    edges = abs((south + height * np.arange(band.max() + 2)).clip(max=lat.max())).clip(max=90)
    narrowing = np.cos(np.radians(np.maximum(edges[:-1], edges[1:])))
    sectors = np.maximum(np.floor(360 * narrowing / height), 1).astype(np.intp)
    # What is left of a whole ring joins its last sector.
    sector = np.minimum(eastings(lon) * (narrowing / height)[band], sectors[band] - 1)
    return np.asarray(band * sectors.max() + sector.astype(np.intp))
