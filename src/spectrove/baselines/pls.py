"""`pls`: partial least squares, by the kernel algorithm of Dayal and MacGregor (1997)."""

from typing import Annotated

import msgspec
import numpy as np

from spectrove.array_types import Floats
from spectrove.baselines.interface import Training, UnsuitedError
from spectrove.baselines.linear import Candidate, LinearMethod, Products

_MOST_TRIED = 50
_MOST_DIRECTIONS = 128
_NEGLIGIBLE = 1e-13


class PartialLeastSquares(LinearMethod, frozen=True, kw_only=True):
    """Partial least squares of all targets together. On class labels it is PLS-DA."""

    components: Annotated[int, msgspec.Meta(ge=1, le=1000)] | None = None
    """A count for standardised columns. By default each target takes the best of up to 50, with
    columns that are standardised or only centred."""

    error_power = 2

    def candidates(self, products: Products, training: Training) -> list[Candidate]:
        most = min(len(products.cross), len(training.train) - 1)
        if self.components and self.components > most:
            raise UnsuitedError(
                f"pls: components is {self.components}, and the training split allows {most}: "
                "no more than its inputs' columns, and fewer than its records."
            )
        counts = [self.components] if self.components else range(1, min(most, _MOST_TRIED) + 1)
        scalings = [True] if self.components else [True, False]
        fits = [_components(products, counts[-1], is_scaled=is_scaled) for is_scaled in scalings]
        return [(first[:, :k], second[:k]) for first, second in fits for k in counts]


def _components(products: Products, count: int, *, is_scaled: bool) -> tuple[Floats, Floats]:
    """The maps from features to scores and on to targets. Those past the data's rank are zero."""
    x_scale, y_scale = (np.sqrt(variances) ** is_scaled for variances in products.variances)
    cross = products.cross / x_scale[:, None] / y_scale
    # The weights are found from the leading directions of a long target, and from all of others.
    sketch = np.random.default_rng(0).normal(size=(len(cross), min(_MOST_DIRECTIONS, *cross.shape)))
    unexplained = cross @ np.linalg.qr(cross.T @ sketch).Q
    rotations, loadings = np.zeros((2, count, len(cross)))
    largest = 0.0
    for component in range(count):
        weights = unexplained @ np.linalg.eigh(unexplained.T @ unexplained).eigenvectors[:, -1]
        weights /= np.linalg.norm(weights) or 1
        rotation = weights - (loadings @ weights) @ rotations
        loading = products.times(rotation / x_scale) / x_scale
        largest = max(largest, squares := float(rotation @ loading))
        if squares <= _NEGLIGIBLE * largest:
            break
        rotations[component], loadings[component] = np.array([rotation, loading]) / np.sqrt(squares)
        unexplained -= np.outer(loadings[component], rotations[component] @ unexplained)
    rotations /= x_scale
    return rotations.T, rotations @ products.cross
