"""Metrics of an ensemble of m members x, against the truth y."""

import numpy as np

from spectrove.metrics.formula import Formula, Pair, Statistics
from spectrove.scoring.resampling import Floats


class Crps(Formula):
    """The weighted mean of Σ|xᵢ − y|/m − ΣΣ|xᵢ − xⱼ|/(2m²): the CRPS of the members as they are."""

    def pairs(self, members: int) -> int:
        return members**2

    def statistics(self, pair: Pair) -> Statistics:
        members = len(pair.prediction)
        distance = pair.total(np.abs(pair.errors)) / members
        return Statistics.of(distance - pair.dispersion / self.pairs(members), pair.weight)


class FairCrps(Crps):
    """As `Crps`, with m(m − 1) for m², so that a small ensemble is at no disadvantage."""

    def pairs(self, members: int) -> int:
        return members * (members - 1)


class Spread(Formula):
    """The root of the weighted mean of the members' variance, Σ(xᵢ − x̄)²/(m − 1)."""

    has_skill = False

    def statistics(self, pair: Pair) -> Statistics:
        return Statistics.of(self.variance(pair), pair.weight)

    def variance(self, pair: Pair) -> Floats:
        deviations = pair.shortest(pair.errors - pair.error)
        return pair.total(np.square(deviations, out=deviations)) / (len(deviations) - 1)

    def value(self, sums: Floats) -> Floats:
        return np.asarray(np.sqrt(sums[0] / sums[1]))


class SpreadSkill(Spread):
    """√((m + 1)/m) · spread / RMSE of the ensemble's mean: 1 if the ensemble is calibrated."""

    ideal = 1

    def statistics(self, pair: Pair) -> Statistics:
        inflation = 1 + 1 / len(pair.prediction)
        return Statistics.of(inflation * self.variance(pair), pair.squared_error)
