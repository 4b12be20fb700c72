"""The bootstrap. It reweights sums that are already there, so it never reads the data again."""

import hashlib
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import PCG64
from numpy.typing import NDArray

from spectrove.array_types import Floats, Integers, Mask

RowSums = dict[str, NDArray[Any]]
"""By statistic, one sum for each row. They add across chunks, groups and resamples.

For the curve of a metric of records, an array of two dimensions is a sum over all of the rows.
One of three is kept as it is, row by row.
"""

MAX_BINS = 1024
FEW_UNITS = 8
"""With fewer, a bootstrap interval is much too narrow."""

_MOST_UNDEFINED = 0.05
_TAIL = 0.025
_Z = 1.96


class Subset(NamedTuple):
    """A share of the records, series or blocks, which only the holder of `key` can tell."""

    fraction: float
    key: bytes

    def chosen(self, count: int) -> Mask:
        lots = np.frombuffer(hashlib.shake_256(self.key).digest(8 * count), "<u8")
        return np.asarray(lots <= np.sort(lots)[math.ceil(self.fraction * count) - 1])


class Resamples(NamedTuple):
    """Rows of statistics as they were observed (draw 0), and as each resample has them."""

    bins: Integers
    """The bin of each row."""
    counts: Floats
    """(draw, bin): how often each draw holds each bin."""
    rows: Mask
    """The rows that are asked about, such as one instrument's."""

    @classmethod
    def of(
        cls,
        units: Integers,
        resamples: int,
        seed: int,
        subset: Subset | None = None,
        sizes: NDArray[Any] | None = None,
        independence: float = 1,
    ) -> "Resamples":
        """Resample the `units` (records, series or blocks) to which the rows belong.

        Many units are dealt at random into `MAX_BINS` bins first. Sums over such bins are as
        independent as the units, so the interval is the same, at a cost that doesn't grow.
        Given the rows' `sizes`, it draws fewer units than there are, to allow for few large ones.
        An `independence` under 1 is the share of the score's variance that the units show.
        """
        distinct, bins = np.unique(units, return_inverse=True)
        # NumPy promises that a bit generator's raw stream, unlike its methods, never changes.
        stream = PCG64(seed)
        if len(distinct) > MAX_BINS:
            bins = (stream.random_raw(len(distinct)).argsort() % MAX_BINS)[bins]
        count = min(len(distinct), MAX_BINS)
        kept = subset.chosen(count) if subset else np.ones(count, bool)
        size = int(kept.sum())
        counts = np.ones((1 + resamples, size))
        draws = size if sizes is None else _fewer(np.bincount(bins, sizes)[kept], independence)
        for resample in counts[1:]:
            drawn = (stream.random_raw(draws) >> 32) * size >> 32
            resample[:] = np.bincount(drawn.view(np.int64), minlength=size)
        if subset:
            counts = np.where(kept, counts[:, kept.cumsum() - 1], 0)
        return cls(bins, counts, kept[bins])

    @property
    def size(self) -> int:
        """How many bins the rows fill."""
        return int(np.count_nonzero(np.bincount(self.bins[self.rows])))

    def totals(self, sums: RowSums) -> dict[str, Floats]:
        """Each statistic's sum over the rows, in each draw."""
        bins, count = self.bins[self.rows], self.counts.shape[1]
        return {
            name: self.counts @ np.bincount(bins, values[self.rows], count)
            for name, values in sums.items()
            if values.ndim == 1
        }


def _fewer(sizes: NDArray[Any], independence: float) -> int:
    """How many units to draw, so that a mean's interval is as wide as Student's t makes it.

    Units of unequal sizes count as fewer: as many as Kish's effective sample size.

    >>> [_fewer(np.ones(units), 1) for units in (2, 5, 10, 100)]
    [1, 2, 7, 97]
    """
    effective = float(sizes.sum() ** 2 / np.square(sizes).sum())
    freedom = max(effective - 1, 1)
    t = _Z + 2.372 / freedom + 2.823 / freedom**2  # Abramowitz and Stegun, 26.7.5.
    return max(1, round(independence * len(sizes) * freedom / (freedom + 1) * (_Z / t) ** 2))


def interval(draws: Floats) -> tuple[float, float] | None:
    """The central 95% of resampled scores, unless too many of them have no value."""
    finite = np.sort(draws[np.isfinite(draws)])
    if len(finite) < max(1, (1 - _MOST_UNDEFINED) * len(draws)):
        return None
    places = np.array([_TAIL, 1 - _TAIL]) * (len(finite) - 1)
    low, high = np.interp(places, np.arange(len(finite)), finite).tolist()
    return low, high
