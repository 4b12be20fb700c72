"""The metrics of distributions: m members x, quantiles, or a mean and a standard deviation."""

from collections.abc import Mapping
from typing import Annotated

import msgspec
import numpy as np

from spectrove.array_types import Floats
from spectrove.metrics.bootstrap import RowSums
from spectrove.metrics.metric import WEIGHT, Metric, NamedArrays
from spectrove.metrics.pairs import Pair

_Level = Annotated[float, msgspec.Meta(gt=0, lt=1)]


class _Probabilistic(Metric, frozen=True):
    is_ensemble = takes_any_form = True
    score_units = "{variable}"

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:  # Levels often come from `np.linspace`.
            if isinstance(setting := getattr(self, name), np.ndarray | np.generic):
                msgspec.structs.force_setattr(self, name, setting.tolist())

    def quantile_levels(self) -> tuple[float, ...]:
        return ()


class Crps(_Probabilistic, frozen=True):
    """The continuous ranked probability score, ∫(F(x) − [x ≥ y])² dx, of the distribution F.

    For members it is Σ|xᵢ − y|/m − ΣΣ|xᵢ − xⱼ|/(2m²). Quantiles are joined by straight lines, and
    the probability beyond the outermost ones lies on those.

    >>> Crps()([[1.0, 5.0], [3.0, 7.0]], [2.0, 6.0])  # Two members, on the first axis.
    0.5
    >>> round(Crps()([2.0, 6.0], [2.0, 6.0], std=1.0), 4)
    0.2337
    """

    suits_directions = True
    _is_fair = False

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        return {"crps": pair.crps(is_fair=self._is_fair), WEIGHT: pair.weight}


class FairCrps(Crps, frozen=True):
    """As `Crps`, with m(m − 1) for m², so that a small ensemble is at no disadvantage."""

    _is_fair = True


class Pinball(_Probabilistic, frozen=True, kw_only=True):
    """The mean over the `levels` τ of max(τ(y − q), (1 − τ)(q − y)), for the predicted quantile q.

    >>> Pinball(levels=(0.25,))([[1.0], [3.0]], [2.0], quantiles=[0.25, 0.75])
    0.25
    """

    levels: Annotated[tuple[_Level, ...], msgspec.Meta(min_length=1)] = (0.05, 0.5, 0.95)

    def quantile_levels(self) -> tuple[float, ...]:
        return self.levels

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        errors = zip(self.levels, map(pair.quantile_error, self.levels), strict=True)
        losses = [pair.total(np.maximum(error, 0) - level * error) for level, error in errors]
        return {"loss": np.mean(losses, axis=0), WEIGHT: pair.weight}


class _OfInterval(_Probabilistic, frozen=True, kw_only=True):
    level: _Level = 0.9
    """The probability within the central interval."""

    # A constant guess can be given any coverage or width.
    is_diagnostic = True
    can_rank = False

    def quantile_levels(self) -> tuple[float, ...]:
        return round((1 - self.level) / 2, 12), round((1 + self.level) / 2, 12)


class Coverage(_OfInterval, frozen=True):
    """The weighted share of the truth in the central interval, ends included. It should be `level`.

    >>> Coverage(level=0.9)([0.0, 0.0], [1.6, 1.7], std=1.0)
    0.5
    """

    score_units = "1"

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        low, high = map(pair.quantile_error, self.quantile_levels())
        inside = ((low <= 0) & (high >= 0)) + 0 * (high - low)  # A gap stays NaN.
        return {"inside": pair.total(pair.scored(inside)), WEIGHT: pair.weight}


class IntervalWidth(_OfInterval, frozen=True):
    """The weighted mean width of the central interval that holds the probability `level`.

    >>> IntervalWidth(level=0.5)([[1.0], [3.0]], [2.0], quantiles=[0.25, 0.75])
    2.0
    """

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        low, high = map(pair.quantile_error, self.quantile_levels())
        return {"width": pair.total(high - low), WEIGHT: pair.weight}


class Spread(_Probabilistic, frozen=True):
    """The root of the weighted mean variance, which for members is Σ(xᵢ − x̄)²/(m − 1)."""

    is_diagnostic = suits_directions = True
    can_rank = False

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        return {"variance": pair.variance(), WEIGHT: pair.weight}

    def value(self, means: Mapping[str, Floats]) -> Floats:
        return np.sqrt(means["variance"])


class SpreadSkill(Spread, frozen=True):
    """Spread / RMSE of the centre, for members times √((m + 1)/m): 1 if they are calibrated."""

    ideal = 1
    can_rank = True
    score_units = "1"

    def quantile_levels(self) -> tuple[float, ...]:
        return (0.5,)

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        sampling = 1 / len(pair.prediction) if type(pair) is Pair else 0
        variance = (1 + sampling) * pair.variance()
        return {"variance": variance, "squared": pair.total_of_squares(pair.error)}

    def value(self, means: Mapping[str, Floats]) -> Floats:
        return np.sqrt(means["variance"] / means["squared"])
