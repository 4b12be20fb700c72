"""Finding values that mark a gap, such as −999, in a file that does not declare them."""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from spectrove.tasks.fields import Values

Numbers = NDArray[np.float64]

_KEPT = 16
_MOST_MARKS = 5
_CUSTOMARY = re.compile(
    r"99+(\.9+)?|8888+|7777+|3276[78]|65535|9\.9+e\+\d+|1e\+(1[5-9]|[23]\d)|9\.96921e\+36"
)


def extremes(blocks: Iterable[Values]) -> tuple[Numbers, Numbers]:
    """The lowest and highest distinct values of a variable, ascending, and their counts."""
    values, counts, middle = np.empty(0), np.empty(0), slice(_KEPT, -_KEPT)
    for block in blocks:
        low, high = values[_KEPT - 1 : _KEPT + 1] if len(values) == 2 * _KEPT else (0, 0)
        new, repeats = np.unique(block[(block <= low) | (block >= high)], return_counts=True)
        values, places = np.unique(np.concatenate([values, new]), return_inverse=True)
        counts = np.bincount(places, np.concatenate([counts, repeats])).astype(np.float64)
        values, counts = np.delete(values, middle), np.delete(counts, middle)
    return values, counts


def suspects(values: Numbers, counts: Numbers) -> NDArray[np.bool_]:
    """Which of a variable's `extremes` look like marks. A few may lie together at either end."""
    found = np.zeros(len(values), bool)
    for inward in (np.arange(len(values)), np.arange(len(values))[::-1]):
        for size in range(1, min(_MOST_MARKS + 1, len(values))):
            for at in inward[:size]:
                found[at] |= _is_mark(values[at], counts[at] > 1, values[inward[size:]], size == 1)
    # Agencies mark gaps in amounts with -1 or -9. Amounts pile up at zero, or stop well above.
    first = int(np.searchsorted(values, 0))
    if first <= 2 and len(values) > first + 3:
        is_piled = values[first] == 0 and counts[first] > 10 + 3 * counts[first + 1]
        is_apart = values[first] - values > 4 * np.median(np.diff(values[first:_KEPT]))
        found |= (is_piled | is_apart & (values % 1 == 0)) & (values <= -1) & (counts > 1)
    # Depths may come close to -9999, but data thin out towards their end.
    if len(values) >= _KEPT and values[0] < 0 and _CUSTOMARY.fullmatch(f"{-values[0]:.7g}"):
        found[0] |= counts[0] > 3 + 3 * counts[1:4].max()
    return found


def _is_mark(value: float, is_repeated: bool, rest: Numbers, is_alone: bool) -> bool:
    """Whether one of a group of outer values is far from the `rest`, whose nearest is first."""
    gap = abs(value - rest[0])
    if _CUSTOMARY.fullmatch(f"{abs(value):.7g}") and abs(value) > abs(rest[0]):
        if not is_repeated:  # One 99.9 may be a day's rain.
            return is_alone and not 0 < value < 100 and gap >= abs(value) / 2
        if gap > abs(value) / 4 and (is_alone or value < 0):
            return True
    # The far end may hold marks too. A few distinct values say little about a range.
    span = abs(rest[-1 - min(_MOST_MARKS, len(rest) // 4)] - rest[0])
    return bool(is_repeated and len(rest) > 2 and gap > span * (1 if len(rest) >= _KEPT else 10))
