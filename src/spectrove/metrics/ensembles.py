"""Metrics of an ensemble of m members x, against the truth y."""

from collections.abc import Mapping

import numpy as np

from spectrove.array_types import Floats
from spectrove.metrics.bootstrap import RowSums
from spectrove.metrics.metric import WEIGHT, Metric, NamedArrays
from spectrove.metrics.pair import Pair


class Crps(Metric, frozen=True):
    """The weighted mean of Σ|xᵢ − y|/m − ΣΣ|xᵢ − xⱼ|/(2m²): the CRPS of the members as they are.

    >>> Crps()([[1.0, 5.0], [3.0, 7.0]], [2.0, 6.0])  # Two members, on the first axis.
    0.5
    """

    is_ensemble = suits_directions = True

    def pairs(self, members: int) -> int:
        return members**2

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        members = len(pair.prediction)
        distance = pair.total(np.abs(pair.errors)) / members
        return {"crps": distance - pair.dispersion / self.pairs(members), WEIGHT: pair.weight}


class FairCrps(Crps, frozen=True):
    """As `Crps`, with m(m − 1) for m², so that a small ensemble is at no disadvantage."""

    def pairs(self, members: int) -> int:
        return members * (members - 1)


class Spread(Metric, frozen=True):
    """The root of the weighted mean of the members' variance, Σ(xᵢ − x̄)²/(m − 1)."""

    is_ensemble = is_diagnostic = suits_directions = True
    can_rank = False

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        deviations = pair.shortest(pair.errors - pair.error)
        variance = pair.total(np.square(deviations, out=deviations)) / (len(deviations) - 1)
        return {"variance": variance, WEIGHT: pair.weight}

    def value(self, means: Mapping[str, Floats]) -> Floats:
        return np.sqrt(means["variance"])


class SpreadSkill(Spread, frozen=True):
    """√((m + 1)/m) · spread / RMSE of the ensemble's mean: 1 if the ensemble is calibrated."""

    ideal = 1
    can_rank = True

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        variance = (1 + 1 / len(pair.prediction)) * super().row_sums(pair, needed)["variance"]
        return {"variance": variance, "squared": pair.total_of_squares(pair.error)}

    def value(self, means: Mapping[str, Floats]) -> Floats:
        return np.sqrt(means["variance"] / means["squared"])
