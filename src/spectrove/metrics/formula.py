"""The one signature of all metrics."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import MetricSpec
from spectrove.geo.units import full_turn
from spectrove.scoring.report import Against, Curve
from spectrove.scoring.resampling import Floats, Mask, Sample

Columns = Mapping[str, NDArray[Any]]
Facts = dict[str, float | list[float] | None]


# Up to this many members, comparing every pair is quicker than sorting them at each point.
_FEW_MEMBERS = 32


@dataclass
class Pair:
    """Predictions of one variable beside their truth, in rows of points.

    A row is computed in the finer of their two precisions, and rows are summed in float64.
    """

    prediction: Floats
    """(row, point), or (member, row, point) for an ensemble."""
    truth: Floats
    weights: Floats | None = None
    """Of each point, or of each row's points."""
    unscored: Mask | None = None
    """The values that count for nothing, whatever they are."""
    others: Columns = field(default_factory=dict)
    """The same rows of what `Formula.needs` names, and of the other predicted variables."""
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
        """Prediction less truth, member by member, and 0 where it is not scored."""
        if self._errors is None:
            self._errors = self.shortest(np.subtract(self.prediction, self.truth, order="C"))
            if self.unscored is not None:
                np.copyto(self._errors, 0, where=self.unscored)
        return self._errors

    @property
    def error(self) -> Floats:
        """For an ensemble, that of its mean."""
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
                twice = 2 * np.sum([self.total(each) for each in larger], axis=0)
                self._dispersion = twice - (members - 1) * self.total(errors)
        return self._dispersion

    def total(self, values: Floats) -> Floats:
        """Each row's weighted sum, over any members too. Unscored values must be 0."""
        weights = np.ones(values.shape[-1]) if self.weights is None else self.weights
        totals = np.vecdot(values, weights.astype(values.dtype))
        return np.asarray(totals.sum(axis=0, dtype=float) if values.ndim == 3 else totals, float)

    @property
    def squared_error(self) -> Floats:
        """Each row's `total` of it."""
        error = self.error
        weighted = error if self.weights is None else error * self.weights
        return np.asarray(np.vecdot(error, weighted), float)

    def scored(self, values: Floats) -> Floats:
        """`values`, with 0 in place of the unscored ones."""
        return values if self.unscored is None else np.where(self.unscored, 0, values)

    @property
    def weight(self) -> Floats:
        """Each row's `total` of ones."""
        if self.unscored is not None:
            return self.total((~self.unscored).astype(self.errors.dtype))
        return self.total(np.ones((1, self.truth.shape[1]))).repeat(len(self.truth))


@dataclass(frozen=True)
class Statistics:
    """What a metric keeps of some rows. They add across chunks, groups and resamples."""

    rows: Floats
    """(statistic, row)."""
    profile: Floats | None = None
    """(statistic, point), summed over the rows, for a score that has a curve."""

    @classmethod
    def of(cls, *rows: NDArray[Any], profile: Floats | None = None) -> "Statistics":
        return cls(np.array(rows, float), profile)

    @classmethod
    def joined(cls, parts: Sequence["Statistics"]) -> "Statistics":
        profiles = [part.profile for part in parts if part.profile is not None]
        rows = np.concatenate([part.rows for part in parts], axis=1)
        return cls(rows, sum(profiles[1:], profiles[0]) if profiles else None)


@dataclass(frozen=True)
class Formula:
    """A metric at work on one split. The score is by default a ratio of two sums."""

    metric: MetricSpec
    contract: BenchmarkContract
    split: str
    constants: Columns = field(default_factory=dict)
    """What `needs` names that has no rows, such as the wavelengths."""
    against: Against | None = None

    ideal: ClassVar[float] = 0
    """The nearer to this, the better a score is."""
    has_skill: ClassVar[bool] = True
    suits_directions: ClassVar[bool] = True
    """Whether it rests on errors alone, and so not on where the circle's zero is."""
    is_joint: ClassVar[bool] = False
    """Whether it scores the predicted variables together, and not each against its truth."""

    @classmethod
    def loss(cls, scores: Floats) -> Floats:
        """What orders scores, from the best up."""
        return -scores if math.isinf(cls.ideal) else abs(scores - cls.ideal)

    @property
    def variables(self) -> list[str]:
        chosen = sorted(self.metric.variables or self.contract.targets)
        return chosen[:1] if self.is_joint else chosen

    def needs(self) -> list[str]:
        """The stored variables that it reads, where they exist, beside the truth."""
        return []

    @cached_property
    def scored(self) -> Mask | None:
        """The points of a row at which a prediction is due, if not all."""
        return None

    def statistics(self, pair: Pair) -> Statistics:
        raise NotImplementedError

    def value(self, sums: Floats) -> Floats:
        """The score for each draw, from sums of shape (statistic, draw)."""
        return np.asarray(sums[0] / sums[1])

    def scores(self, statistics: Statistics, sample: Sample) -> Floats:
        return self.value(sample.sums(statistics.rows))

    def left_out(self, statistics: Statistics) -> int:
        """How many due values the truth itself makes impossible to score."""
        return 0

    def curves(self, statistics: Statistics, sample: Sample) -> dict[str, Curve]:
        return {}

    def facts(self, statistics: Statistics, sample: Sample) -> Facts:
        """Counts and lists that a report gives among its scores."""
        return {}

    def why_undefined(self) -> str:
        return "its formula gives no finite number for these predictions"


def circular(mean: Callable[[Floats], Floats], values: Floats, turn: float) -> Floats:
    """`mean(values)`; or, where `turn` is their full circle, the direction of the mean vector.

    >>> circular(np.mean, np.array([350.0, 20.0]), 360).round(9).item()
    5.0
    """
    if not turn:
        return mean(values)
    angles = values * (2 * np.pi / turn)
    return np.asarray(np.arctan2(mean(np.sin(angles)), mean(np.cos(angles))) * (turn / 2 / np.pi))


def turns(contract: BenchmarkContract) -> dict[str, float]:
    """A full circle in the units of each predicted direction, and 0 for the other variables."""
    return {
        name: full_turn(field.units or "degree") if field.quantity == "direction" else 0
        for name, field in contract.predicted.items()
    }


def numbers(values: Floats) -> list[float | None]:
    """For JSON, which has neither NaN nor infinity."""
    return [value if np.isfinite(value) else None for value in values.tolist()]
