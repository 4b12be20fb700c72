"""Which points have a marked neighbour within both a distance and a time.

That region is a ball times an interval, which is no metric of SciPy's trees, hence this small one.
"""

import numba
import numpy as np

from spectrove.array_types import Floats, Integers, Mask
from spectrove.geo.calendars import Seconds
from spectrove.geo.sphere import KM_PER_DEGREE, cartesian, chord_km

_RUN = 16
_ROUNDING_KM = 1e-6


class Neighbourhood:
    """Points, sorted once along a Z-curve so that any run of them is a small box."""

    def __init__(self, lat: Floats, lon: Floats, times: Seconds, km: float, seconds: float) -> None:
        self._limits = (chord_km(km) + _ROUNDING_KM) ** 2, float(seconds)
        axes = lat, lon, times.astype(np.float64)
        low, high = np.array([(axis.min(), axis.max()) for axis in axes]).T
        degrees = km / KM_PER_DEGREE + 1e-9
        per_reach = 1 / np.array([degrees, degrees, seconds + 1])
        # Sorting keys that end in the row number is several times faster than an argsort.
        row_bits = len(lat).bit_length()
        cells = 2 ** min((63 - row_bits) // 3, 16) - 1
        scale = per_reach * cells / max(((high - low) * per_reach).max(), 1e-9)
        keys = _z_order_keys(*axes, low, scale, row_bits)
        keys.sort()
        self._order = keys & ((1 << row_bits) - 1)
        lat, lon, time = (axis[self._order] for axis in axes)
        self._points = np.column_stack([cartesian(lat, lon), time])

    def near(self, marked: Mask) -> Mask:
        """The marked points, and all within both limits of one."""
        near = marked.copy()
        if marked.any():
            _mark_neighbours(self._points, self._order, near, *self._limits)
        return near


@numba.njit(cache=True)
def _z_order_keys(
    lat: Floats, lon: Floats, time: Floats, low: Floats, scale: Floats, row_bits: int
) -> Integers:
    keys = np.empty(len(lat), np.int64)
    for row in range(len(lat)):
        key = 0
        for axis, value in enumerate((lat[row], lon[row], time[row])):
            bits = int((value - low[axis]) * scale[axis])
            bits = (bits | bits << 16) & 0xFF0000FF
            bits = (bits | bits << 8) & 0xF00F00F00F
            bits = (bits | bits << 4) & 0xC30C30C30C3
            bits = (bits | bits << 2) & 0x249249249249
            key |= bits << axis
        keys[row] = key << row_bits | row
    return keys


@numba.njit(cache=True, inline="always")
def _enclose(boxes: Floats, box: int, other: Floats, row: int) -> None:
    for axis in range(4):
        boxes[box, axis] = min(boxes[box, axis], other[row, axis])
        boxes[box, axis + 4] = max(boxes[box, axis + 4], other[row, other.shape[1] - 4 + axis])


@numba.njit(cache=True, inline="always")
def _reaches(
    one: Floats, i: int, other: Floats, j: int, squared_chord: float, seconds: float
) -> bool:
    """Whether two rows are in reach. Each is a point, or a box's low and then high corner."""
    top, other_top = one.shape[1] - 4, other.shape[1] - 4
    squares = 0.0
    for axis in range(3):
        gap = max(one[i, axis] - other[j, other_top + axis], other[j, axis] - one[i, top + axis], 0)
        squares += gap * gap
    wait = max(one[i, 3] - other[j, other_top + 3], other[j, 3] - one[i, top + 3])
    return bool((squares <= squared_chord) & (wait <= seconds))


@numba.njit(cache=True, nogil=True)
def _mark_neighbours(
    points: Floats, order: Integers, near: Mask, squared_chord: float, seconds: float
) -> None:
    marked, targets, count = np.empty(len(order), np.bool_), np.empty_like(points), 0
    for row in range(len(order)):
        marked[row] = near[order[row]]
        if marked[row]:
            for axis in range(4):
                targets[count, axis] = points[row, axis]
            count += 1

    # Node n of the tree has the children 2n and 2n + 1. Row 0 is the box of the run at hand.
    leaves = 1
    while leaves * _RUN < count:
        leaves *= 2
    boxes = np.empty((2 * leaves, 8))
    boxes[:, :4], boxes[:, 4:] = np.inf, -np.inf
    for target in range(count):
        _enclose(boxes, leaves + target // _RUN, targets, target)
    for node in range(2 * leaves - 1, 1, -1):
        _enclose(boxes, node // 2, boxes, node)

    waiting, last_hit = np.empty(_RUN, np.int64), 0
    for start in range(0, len(order), _RUN):
        # The marked point that was in reach of the last point is most often in reach of the next.
        left = 0
        boxes[0, :4], boxes[0, 4:] = np.inf, -np.inf
        for row in range(start, min(start + _RUN, len(order))):
            if marked[row]:
                continue
            if _reaches(points, row, targets, last_hit, squared_chord, seconds):
                near[order[row]] = True
            else:
                _enclose(boxes, 0, points, row)
                waiting[left] = row
                left += 1
        node = 1
        while node and left:
            if _reaches(boxes, 0, boxes, node, squared_chord, seconds):
                if node < leaves:
                    node *= 2
                    continue
                first = (node - leaves) * _RUN
                for place in range(left - 1, -1, -1):
                    row = waiting[place]
                    if not _reaches(points, row, boxes, node, squared_chord, seconds):
                        continue
                    for target in range(first, min(first + _RUN, count)):
                        if _reaches(points, row, targets, target, squared_chord, seconds):
                            near[order[row]], last_hit = True, target
                            left -= 1
                            waiting[place] = waiting[left]
                            break
            while node & 1:
                node >>= 1
            node += node > 0
