"""Blocks of the Earth's surface: those that a split holds out, and that the bootstrap draws."""

import math

import numpy as np
from numpy.typing import NDArray

RADIUS_KM = 6371.0
KM_PER_DEGREE = math.radians(RADIUS_KM)


def eastings(lon: NDArray[np.float64]) -> NDArray[np.float64]:
    """Degrees east of the points' western edge, whatever their convention.

    The edge is the whole degree that ends the widest stretch with no point.

    >>> eastings(np.array([-175.0, 170.5]))
    array([15. ,  0.5])
    """
    degrees = np.flatnonzero(np.bincount(np.floor(lon).astype(np.int64).ravel() % 360))
    west = float(degrees[np.diff(degrees, prepend=degrees[-1] - 360).argmax()])
    return np.asarray(lon - west - 360 * np.floor((lon - west) / 360))


def block_numbers(
    lat: NDArray[np.float64], lon: NDArray[np.float64], km: float
) -> NDArray[np.intp]:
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
