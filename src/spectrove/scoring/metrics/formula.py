"""The one signature of all metrics."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from spectrove.scoring.contract import BenchmarkContract
from spectrove.scoring.report import Against, Curve
from spectrove.scoring.resampling import Floats, Mask, Sample
from spectrove.scoring.terms import Metric

Columns = Mapping[str, NDArray[Any]]
Facts = dict[str, float | list[float] | None]


@dataclass
class Pair:
    """Predictions of one variable beside their truth, in rows of points."""

    prediction: Floats
    """(row, point), or (row, point, member) for an ensemble."""
    truth: Floats
    weights: Floats | None = None
    """Of each point."""
    unscored: Mask | None = None
    """The values that count for nothing, whatever they are."""
    others: Columns = field(default_factory=dict)
    """The same rows of what `Formula.needs` names, and of the other predicted variables."""
    # Kept by hand: before Python 3.12, `cached_property` makes all threads wait on one lock.
    _error: Floats | None = None
    _distances: tuple[Floats, Floats] | None = None

    @property
    def error(self) -> Floats:
        """Prediction less truth, in float64; for an ensemble, of its mean."""
        if self._error is None:
            prediction = self.prediction
            if prediction.ndim == 3:
                prediction = np.einsum("rpm->rp", prediction, dtype=float) / prediction.shape[2]
            self._error = prediction.astype(float)
            self._error -= self.truth
        return self._error

    @property
    def ensemble_distances(self) -> tuple[Floats, Floats]:
        """The totals of the members' distances to the truth, and to each other (a pair once)."""
        if self._distances is None:
            errors = np.subtract(self.prediction, self.truth[..., None], order="C")
            errors.sort(axis=2)
            members = errors.shape[2]
            dispersion = errors @ np.arange(1 - members, members, 2, errors.dtype)
            distance = np.abs(errors, out=errors) @ np.ones(members, errors.dtype)
            self._distances = (
                self.total(distance.astype(float)),
                self.total(dispersion.astype(float)),
            )
        return self._distances

    def total(self, values: Floats) -> Floats:
        """Each row's weighted sum over its scored points. `values` may be overwritten."""
        if self.unscored is not None:
            np.copyto(values, 0, where=self.unscored)
        if self.weights is None:
            return np.asarray(values.sum(axis=1))
        return np.asarray(np.vecdot(values, self.weights))

    @property
    def weight(self) -> Floats:
        """Each row's `total` of ones."""
        if self.unscored is not None:
            return self.total(np.ones(self.truth.shape))
        rows, points = self.truth.shape
        return np.full(rows, points if self.weights is None else self.weights.sum(), float)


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

    metric: Metric
    contract: BenchmarkContract
    split: str
    constants: Columns = field(default_factory=dict)
    """What `needs` names that has no rows, such as the wavelengths."""
    against: Against | None = None

    ideal: ClassVar[float] = 0
    """The nearer to this, the better a score is."""
    has_skill: ClassVar[bool] = True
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

    @property
    def scored(self) -> Mask | None:
        """The points of a row at which a prediction is due, if not all."""
        return None

    def statistics(self, pair: Pair) -> Statistics:
        raise NotImplementedError

    def value(self, sums: Floats) -> Floats:
        """The score for each draw, from sums of shape (statistic, draw)."""
        return sums[0] / sums[1]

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


def numbers(values: Floats) -> list[float | None]:
    """For JSON, which has neither NaN nor infinity."""
    return [value if np.isfinite(value) else None for value in values.tolist()]
