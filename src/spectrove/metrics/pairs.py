"""A `Pair` of prediction and truth, for each form of prediction. Metrics sum these."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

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
    offset: float | None = None
    """For `r2` of a field: a value near all of the truth, so that squares keep their digits."""
    # Kept by hand: before Python 3.12, `cached_property` makes all threads wait on one lock.
    _errors: Floats | None = None
    _dispersion: Floats | None = None
    _sorted: Floats | None = None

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
    def centre(self) -> Floats:
        """The prediction, or an ensemble's mean."""
        return self._mean(self.prediction)

    @property
    def error(self) -> Floats:
        """As `errors`, but of the `centre`."""
        return self._mean(self.errors)

    def _mean(self, values: Floats) -> Floats:
        if values.ndim < 3:
            return values
        return circular(lambda members: members.mean(axis=0), values, self.turn)

    def quantile_error(self, level: float) -> Floats:
        """The error of a predicted quantile. That of members is NumPy's default one."""
        if self._sorted is None:  # A gap in any member is a gap in all.
            self._sorted = np.sort(self.errors, axis=0) + 0 * self.errors.sum(axis=0)
        return _interpolated(self._sorted, np.linspace(0, 1, len(self._sorted)).tolist(), level)

    def crps(self, *, is_fair: bool) -> Floats:
        """Each row's total of the CRPS."""
        members = len(self.prediction)
        pairs = members * (members - 1 if is_fair else members)
        return self.total(np.abs(self.errors)) / members - self.dispersion / pairs

    def variance(self) -> Floats:
        """Each row's total of the predicted variance."""
        deviations = self.shortest(self.errors - self.error)
        return self.total(np.square(deviations, out=deviations)) / (len(deviations) - 1)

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


class QuantilePair(Pair):
    """Predictions of shape (level, row, point), whose centre is the median.

    They stand for the distribution whose quantile function is linear between the levels, and
    constant beyond the outermost.
    """

    def __init__(self, levels: Sequence[float], *pair: Any) -> None:
        super().__init__(*pair)
        self.levels = sorted(levels)

    @property
    def centre(self) -> Floats:
        return _interpolated(self.prediction, self.levels, 0.5)

    @property
    def error(self) -> Floats:
        return self.quantile_error(0.5)

    def quantile_error(self, level: float) -> Floats:
        return _interpolated(self.errors, self.levels, level)

    def crps(self, *, is_fair: bool) -> Floats:
        """Twice the integral of the pinball loss, max(e, 0) − τe, over all levels τ."""
        total = np.zeros(len(self.truth))
        for a, b, low, high in self._pieces():
            top = np.maximum(high, 0)
            share_above = top / np.maximum(top - np.minimum(low, 0), np.finfo(top.dtype).tiny)
            above = share_above * (top + np.maximum(low, 0))
            total += (b - a) * self.total(above - (low * (2 * a + b) + high * (a + 2 * b)) / 3)
        return total

    def variance(self) -> Floats:
        mean = sum((b - a) * (low + high) / 2 for a, b, low, high in self._pieces())
        total = np.zeros(len(self.truth))
        for a, b, low, high in self._pieces():
            total += (b - a) * self.total(((low + high) / 2 - mean) ** 2 + (high - low) ** 2 / 12)
        return total

    def _pieces(self) -> list[tuple[float, float, Floats, Floats]]:
        """Each straight piece of the quantile function: its two levels, and the errors there."""
        levels, errors = [0, *self.levels, 1], [self.errors[0], *self.errors, self.errors[-1]]
        return list(zip(levels, levels[1:], errors, errors[1:], strict=False))


class NormalPair(Pair):
    """Normal distributions, whose means are the `prediction`."""

    def __init__(self, deviation: Floats, *pair: Any) -> None:
        super().__init__(*pair)
        self.deviation = self.scored(deviation)

    def quantile_error(self, level: float) -> Floats:
        from scipy.special import ndtri  # It is slow to import.

        return self.errors + float(ndtri(level)) * self.deviation

    def crps(self, *, is_fair: bool) -> Floats:
        """In closed form (Gneiting and Raftery, 2007). With no deviation it is |e|."""
        from scipy.special import erf

        z = self.errors / np.maximum(math.sqrt(2) * self.deviation, np.finfo(np.float32).tiny)
        near = (math.sqrt(2) * np.exp(-z * z) - 1) / math.sqrt(math.pi)
        return self.total(self.errors * erf(z) + self.deviation * near)

    def variance(self) -> Floats:
        return self.total_of_squares(self.deviation)


def _interpolated(values: Floats, levels: Sequence[float], level: float) -> Floats:
    """Linearly, from values of shape (level, row, point)."""
    below, share = divmod(float(np.interp(level, levels, range(len(levels)))), 1)
    low = values[int(below)]
    return np.asarray(low + share * (values[int(below) + 1] - low) if share else low)


def circular(mean: Callable[[Floats], Floats], values: Floats, turn: float) -> Floats:
    """`mean(values)`; or, where `turn` is their full circle, the direction of the mean vector.

    >>> circular(np.mean, np.array([350.0, 20.0]), 360).round(9).item()
    5.0
    """
    if not turn:
        return mean(values)
    angles = values * (2 * np.pi / turn)
    return np.asarray(np.arctan2(mean(np.sin(angles)), mean(np.cos(angles))) * (turn / 2 / np.pi))
