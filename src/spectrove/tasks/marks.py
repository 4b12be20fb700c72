"""Finding values that mark a gap, such as −999, in a file that does not declare them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spectrove.tasks.fields import Values

_KEPT = 16
_MOST_MARKS = 5
_REPEATED = 3
_CUSTOMARY = re.compile(
    r"99+(\.9+)?|8888+|7777+|3276[78]|65535|9\.9+e\+\d+|1e\+(1[5-9]|[23]\d)|9\.96921e\+36"
)


@dataclass(frozen=True)
class Extremes:
    """The lowest and highest distinct values of a variable, ascending, and how often each occurs.

    They are the same however the variable is divided into blocks.
    """

    values: NDArray[np.float64]
    counts: NDArray[np.float64]

    @classmethod
    def of(cls, blocks: Iterable[Values]) -> "Extremes":
        values, counts = np.empty(0), np.empty(0)
        for block in blocks:
            low, high = values[_KEPT - 1 : _KEPT + 1] if len(values) == 2 * _KEPT else (0, 0)
            new, repeats = np.unique(block[(block <= low) | (block >= high)], return_counts=True)
            values, places = np.unique(np.concatenate([values, new]), return_inverse=True)
            counts = np.bincount(places, np.concatenate([counts, repeats])).astype(np.float64)
            middle = slice(_KEPT, -_KEPT)
            values, counts = np.delete(values, middle), np.delete(counts, middle)
        return cls(values, counts)

    @property
    def lowest(self) -> float:
        return float(self.values[0])

    @property
    def highest(self) -> float:
        return float(self.values[-1])

    @property
    def has_both_signs(self) -> bool:
        return self.lowest < 0 < self.highest

    def without(self, is_dropped: NDArray[np.bool_]) -> "Extremes":
        return Extremes(self.values[~is_dropped], self.counts[~is_dropped])

    def suspects(self) -> NDArray[np.bool_]:
        """Which values look like marks."""
        found = np.zeros(len(self.values), bool)
        for end in (slice(None), slice(None, None, -1)):
            values, counts = self.values[end], self.counts[end]
            for size in range(1, min(_MOST_MARKS + 1, len(values))):
                for at in range(size):
                    found[end][at] |= _is_mark(values[at], counts[at], values[size:], size == 1)
        # Amounts such as rain pile up at zero, and agencies then mark gaps with -1 or -9.
        zero = int(np.searchsorted(self.values, 0))
        if 0 < zero <= 2 and len(self.values) > zero + _REPEATED and self.values[zero] == 0:
            is_floor = self.counts[zero] > 10 + 3 * self.counts[zero + 1]
            found |= is_floor & (self.values <= -1) & (self.counts >= _REPEATED)
        return found


def spelled(value: float) -> str:
    """A mark as a user would type it."""
    return f"{value:.7g}"


def _is_mark(value: float, count: float, rest: NDArray[np.float64], is_outermost: bool) -> bool:
    """`rest` starts with the value that is nearest to the group which `value` is in."""
    gap = abs(value - rest[0])
    if _CUSTOMARY.fullmatch(spelled(abs(value))) and abs(value) > abs(rest[0]):
        # One 99.9 may be a day's rain.
        if count < _REPEATED:
            return is_outermost and not 0 < value < 100 and gap >= abs(value) / 2
        if gap > abs(value) / 4 and (is_outermost or value < 0):
            return True
    if count < _REPEATED or len(rest) < _REPEATED:
        return False
    # The far end may hold marks too. A few distinct values say little about a range.
    span = abs(rest[-1 - min(_MOST_MARKS, len(rest) // 4)] - rest[0])
    return bool(gap > span * (1 if len(rest) >= _KEPT else 10))
