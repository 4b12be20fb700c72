"""Which points have a neighbour within both a distance and a time.

The region is a ball times an interval, which is no metric of SciPy's trees, hence this small one.
"""

import math

import numba
import numpy as np
from numpy.typing import NDArray

from spectrove.splits.sphere import Floats, chord_km

_LEAF = 16
_ROUNDING = 1 + 1e-9


def has_neighbour(points: Floats, others: Floats, km: float, seconds: float) -> NDArray[np.bool_]:
    """For each row (x, y, z, time) of `points`, whether one of `others` is within both limits."""
    if not len(others):
        return np.zeros(len(points), bool)
    chord = chord_km(km) * _ROUNDING + 1e-6
    leaves = _leaves(others, np.array([chord, chord, chord, seconds + 1]))
    # Boxes in heap order: node n has the children 2n and 2n + 1, and the leaves come last.
    low, high = [leaves.min(axis=2)], [leaves.max(axis=2)]
    while len(low[0]) > 1:
        low.insert(0, np.minimum(low[0][::2], low[0][1::2]))
        high.insert(0, np.maximum(high[0][::2], high[0][1::2]))
    boxes = np.hstack([np.vstack([low[0], *low]), np.vstack([high[0], *high])])
    found: NDArray[np.bool_] = _search(
        np.ascontiguousarray(points), boxes, leaves, chord**2, float(seconds)
    )
    return found


def _leaves(points: Floats, reach: Floats) -> Floats:
    """The points as (leaves, 4, points), halved again and again along the widest axis."""
    depth = max(math.ceil(math.log2(len(points) / _LEAF)), 0)
    padded = math.ceil(len(points) / 2**depth) << depth
    nodes = np.resize(points, (padded, 4)).T.copy()[:, None]
    for _ in range(depth):
        _, count, size = nodes.shape
        sample = nodes[:, :, :: max(size // 16, 1)]
        widest = (np.ptp(sample, axis=2) / reach[:, None]).argmax(axis=0)
        order = np.argpartition(nodes[widest, np.arange(count)], size // 2)
        order += size * np.arange(count)[:, None]
        nodes = nodes.reshape(4, -1).take(order.ravel(), axis=1).reshape(4, 2 * count, -1)
    return np.ascontiguousarray(nodes.transpose(1, 0, 2))


@numba.njit(cache=True, nogil=True)
def _search(
    points: Floats, boxes: Floats, leaves: Floats, squared_chord: float, seconds: float
) -> NDArray[np.bool_]:
    found = np.zeros(len(points), np.bool_)
    for row in range(len(points)):
        x, y, z, time = points[row, 0], points[row, 1], points[row, 2], points[row, 3]
        node = 1
        while node and not found[row]:
            dx = max(boxes[node, 0] - x, x - boxes[node, 4], 0.0)
            dy = max(boxes[node, 1] - y, y - boxes[node, 5], 0.0)
            dz = max(boxes[node, 2] - z, z - boxes[node, 6], 0.0)
            dt = max(boxes[node, 3] - time, time - boxes[node, 7])
            if (dx * dx + dy * dy + dz * dz <= squared_chord) & (dt <= seconds):
                if node < len(leaves):
                    node *= 2
                    continue
                leaf = node - len(leaves)
                for each in range(leaves.shape[2]):
                    dx = leaves[leaf, 0, each] - x
                    dy = leaves[leaf, 1, each] - y
                    dz = leaves[leaf, 2, each] - z
                    dt = abs(leaves[leaf, 3, each] - time)
                    found[row] |= (dx * dx + dy * dy + dz * dz <= squared_chord) & (dt <= seconds)
            while node & 1:
                node >>= 1
            if node:
                node += 1
    return found
