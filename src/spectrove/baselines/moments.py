"""The mean and scatter of a stream of rows, in memory that does not grow with their number."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spectrove.baselines.interface import UnsuitedError

Floats = NDArray[np.float64]

MAX_COLUMNS = 12_000


@dataclass(frozen=True)
class Moments:
    count: int
    mean: Floats
    scatter: Floats
    """The sums of products of deviations from the mean. Only the upper triangle is filled."""

    @classmethod
    def of(cls, blocks: Iterable[Floats]) -> "Moments":
        """Merge blocks, each about its own mean (Chan, Golub and LeVeque, 1979)."""
        from scipy.linalg.blas import dsyr, dsyrk

        count, mean, scatter = 0, np.zeros(0), np.zeros((0, 0))
        for block in blocks:
            rows, columns = block.shape
            if columns > MAX_COLUMNS:
                raise UnsuitedError(
                    f"A record has {columns:,} values, over this baseline's limit of "
                    f"{MAX_COLUMNS:,}. Use shorter scans, or the baseline 'physics'."
                )
            if not count:
                mean, scatter = np.zeros(columns), np.zeros((columns, columns), order="F")
            centre = block.mean(0)
            scatter = dsyrk(1.0, (block - centre).T, 1.0, scatter, overwrite_c=True)
            weight = rows / (count + rows)
            scatter = dsyr(count * weight, centre - mean, a=scatter, overwrite_a=True)
            count, mean = count + rows, mean + weight * (centre - mean)
        if count < 2:
            raise UnsuitedError(f"The training split has {count} records. Give it two or more.")
        return cls(count, mean, scatter)
