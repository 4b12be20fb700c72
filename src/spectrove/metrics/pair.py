"""Predictions beside their truth, and the weighted sums that metrics take of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spectrove.array_types import Floats, Mask

# Up to this many members, comparing every pair is quicker than sorting them at each point.
_FEW_MEMBERS = 32


@dataclass
class Pair:
    """Predictions of one variable beside their truth, in rows of points.

    A row is a record, a point, or a run of a grid's cells. It is computed in the finer of the two
    precisions, and rows are summed in float64. Metrics share a pair, so errors are computed once.
    """

    prediction: Floats
    """(row, point), or (member, row, point) for an ensemble."""
    truth: Floats
    weights: Floats | None = None
    """(point,) or (row, point)."""
    unscored: Mask | None = None
    """The values that count for nothing, whatever they are."""
    turn: float = 0
    """A full circle, if the values are directions. Errors then go the short way round."""
    # Kept by hand: before Python 3.12, `cached_property` makes all threads wait on one lock.
    _errors: Floats | None = None
    _dispersion: Floats | None = None

    def shortest(self, differences: Floats) -> Floats:
        """Differences of directions, brought in place to within half a turn. Others as they are."""
        if self.turn:
            differences -= self.turn * np.ceil(differences / self.turn - 0.5)
        return differences

    @property
    def errors(self) -> Floats:
        """Prediction minus truth, member by member, and 0 where it is not scored."""
        if self._errors is None:
            self._errors = self.shortest(np.subtract(self.prediction, self.truth, order="C"))
            if self.unscored is not None:
                np.copyto(self._errors, 0, where=self.unscored)
        return self._errors

    @property
    def error(self) -> Floats:
        """As `errors`, but of an ensemble's mean."""
        if self.errors.ndim < 3:
            return self.errors
        return circular(lambda members: members.mean(axis=0), self.errors, self.turn)

    @property
    def dispersion(self) -> Floats:
        """Each row's total of |xᵢ − xⱼ| over the pairs of members, each pair once."""
        if self._dispersion is None:
            errors, members = self.errors, len(self.errors)
            if self.turn:
                apart = (self.shortest(errors[gap:] - errors[:-gap]) for gap in range(1, members))
                self._dispersion = np.sum([self.total(abs(angles)) for angles in apart], axis=0)
            elif members > _FEW_MEMBERS:
                ranks = np.arange(1 - members, members, 2, dtype=errors.dtype)
                self._dispersion = self.total(np.vecdot(np.sort(errors.T, axis=2), ranks).T)
            else:  # |a − b| = 2 max(a, b) − a − b
                larger = (np.maximum(errors[gap:], errors[:-gap]) for gap in range(1, members))
                twice = 2 * np.sum([self.total(maxima) for maxima in larger], axis=0)
                self._dispersion = twice - (members - 1) * self.total(errors)
        return self._dispersion

    def total(self, values: Floats) -> Floats:
        """Each row's weighted sum, over any members too. Unscored values must be 0."""
        weights = np.ones(values.shape[-1]) if self.weights is None else self.weights
        totals = np.vecdot(values, weights.astype(values.dtype))
        return np.asarray(totals.sum(axis=0, dtype=float) if values.ndim == 3 else totals, float)

    def total_of_squares(self, values: Floats) -> Floats:
        """`total(values**2)`, without the temporary array."""
        weighted = values if self.weights is None else values * self.weights
        return np.asarray(np.vecdot(values, weighted), float)

    def scored(self, values: Floats) -> Floats:
        """`values`, with 0 in place of the unscored ones."""
        return values if self.unscored is None else np.where(self.unscored, 0, values)

    @property
    def weight(self) -> Floats:
        """Each row's total weight of scored values."""
        if self.unscored is not None:
            return self.total((~self.unscored).astype(self.errors.dtype))
        return np.full(len(self.truth), self.total(np.ones((1, self.truth.shape[1]))))


def circular(mean: Callable[[Floats], Floats], values: Floats, turn: float) -> Floats:
    """`mean(values)`; or, where `turn` is their full circle, the direction of the mean vector.

    >>> circular(np.mean, np.array([350.0, 20.0]), 360).round(9).item()
    5.0
    """
    if not turn:
        return mean(values)
    angles = values * (2 * np.pi / turn)
    return np.asarray(np.arctan2(mean(np.sin(angles)), mean(np.cos(angles))) * (turn / 2 / np.pi))
