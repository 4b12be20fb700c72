"""The general metrics, and the `Metric` base class. Each can be called on two arrays.

In the formulae, y is the truth, e the prediction minus the truth, and w a weight. An ensemble has
m members x. A metric that is not for ensembles scores their mean.
"""

import math
from collections.abc import Mapping
from typing import Annotated

import msgspec
import numpy as np
from numpy.random import PCG64, Generator

from spectrove.array_types import Floats, Mask
from spectrove.datasets.schema import VariableName
from spectrove.metrics.bootstrap import Resamples, RowSums
from spectrove.metrics.metric import WEIGHT, MetricUse, NamedArrays, Pair, ReportDetails
from spectrove.metrics.metric import Metric as Metric

_SIGMAS_IN_INTERVAL = 3.92
_WEIGHTS_AT_A_TIME = 1 << 20


class MeanAbsoluteError(Metric, frozen=True):
    """The mean absolute error, Σ w|e| / Σ w."""

    suits_directions = True

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        return {"absolute": pair.total(np.abs(pair.error)), WEIGHT: pair.weight}


class RootMeanSquaredError(Metric, frozen=True):
    """√(Σ we² / Σ w), pooled over all values before the root, as in WeatherBench 2.

    >>> RootMeanSquaredError()([3.0, 7.0], [1.0, 1.0], weights=[5, 3])
    4.0
    """

    suits_directions = True

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        return {"squared": pair.total_of_squares(pair.error), WEIGHT: pair.weight}

    def value(self, means: Mapping[str, Floats]) -> Floats:
        return np.sqrt(means["squared"])


class Bias(Metric, frozen=True):
    """The mean error, Σ we / Σ w."""

    is_diagnostic = is_signed = suits_directions = True

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        return {"error": pair.total(pair.error), WEIGHT: pair.weight}


class MeanAbsolutePercentageError(Metric, frozen=True):
    """The mean absolute error in percent of the truth, 100 Σ w|e/y| / Σ w."""

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        shares = pair.scored(np.abs(pair.error / pair.truth))
        return {"percent": 100 * pair.total(shares), WEIGHT: pair.weight}

    def why_undefined(self, use: MetricUse) -> str:
        return "a true value is zero"


class PeakError(RootMeanSquaredError, frozen=True, kw_only=True):
    """√(Σ we² / Σ w), over the points at or above `quantile` of their own true spectrum."""

    quantile: Annotated[float, msgspec.Meta(ge=0, le=1)]

    only_for = "records"
    suits_directions = False

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        if pair.unscored is not None:
            peak = pair.truth >= np.nanquantile(pair.truth, self.quantile, axis=1, keepdims=True)
        else:  # A linearly interpolated quantile admits the same points as the next value above it.
            rank = math.ceil(self.quantile * (pair.truth.shape[1] - 1))
            peak = pair.truth >= np.partition(pair.truth, rank, axis=1)[:, rank, None]
        weights = peak if pair.weights is None else peak * pair.weights
        return {"squared": pair.total_of_squares(pair.error * peak), WEIGHT: weights.sum(axis=1)}


class Degradation(MeanAbsoluteError, frozen=True, kw_only=True):
    """The MAE divided by another: a frozen baseline's, or the same model's on another contract.

    >>> Degradation(frozen={"test": (0.5,)})([2.0, 4.0], [1.0, 2.0])
    3.0
    """

    against: str | None = None
    frozen: dict[str, tuple[float, ...]] = {}

    only_for = "records"

    def scores(self, sums: RowSums, resamples: Resamples, use: MetricUse) -> Floats:
        errors = super().scores(sums, resamples, use)
        if frozen := self.frozen.get(use.split):
            return errors / frozen[0]
        if use.against is None:
            return errors * np.nan
        # The other test set is an independent sample, with the uncertainty that its report gives.
        other, (low, high) = use.against[0], use.against[1] or (0, 0)
        normals = Generator(PCG64(use.seed).jumped()).normal(size=len(errors))
        normals[0] = 0
        return errors / (other + normals * (high - low) / _SIGMAS_IN_INTERVAL)

    def why_undefined(self, use: MetricUse) -> str:
        if self.against and use.against is None:
            return (
                f"it needs the same model's {self.against} predictions or report. Give them with "
                "--against"
            )
        return f"there is no error on {use.split} to compare with"


class AnomalyCorrelation(Metric, frozen=True):
    """Σ wab / √(Σ wa² Σ wb²), for the anomalies a and b of prediction and truth.

    Anomalies are taken from `climatology`, and are not centred, as in WeatherBench 2.
    """

    ideal = 1
    only_for = "fields"

    def needs(self) -> Mapping[str, str | None]:
        return {"climatology": "{variable}_climatology"}

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        true = np.subtract(pair.truth, needed["climatology"], dtype=float)
        predicted = true + pair.error
        is_known = pair.scored(np.isfinite(true)) != 0
        terms = {"product": predicted * true, "predicted": predicted**2, "true": true**2}
        return {name: pair.total(np.where(is_known, term, 0)) for name, term in terms.items()}

    def value(self, means: Mapping[str, Floats]) -> Floats:
        predicted, true = means["predicted"], means["true"]
        # Rounding leaves a forecast of the climatology itself with anomalies that mean nothing.
        varies = predicted > 1e-10 * true
        return np.where(varies, means["product"] / np.sqrt(predicted * true), np.nan)

    def why_undefined(self, use: MetricUse) -> str:
        return "the prediction is the climatology, or the training data gives none for these places"


class Auroc(Metric, frozen=True, kw_only=True):
    """The share of (positive, negative) pairs that are in the right order; ties count a half.

    The stored variable `label` is 1 for the records that should score high, and else 0. A pair
    weighs the product of its weights. A group that holds one class alone is paired with all
    records of the other.

    >>> Auroc()([0.1, 0.4, 0.35, 0.8], [0, 0, 1, 1])
    0.75
    """

    label: VariableName | None = None

    ideal = 1
    is_joint = needs_one_number = True
    only_for = "records"

    def needs(self) -> Mapping[str, str | None]:
        return {"label": self.label}

    def labels(self) -> list[str]:
        return [self.label] if self.label else []

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        sums = {"score": pair.prediction[:, 0], "positive": needed["label"].ravel() != 0}
        return sums if pair.weights is None else sums | {WEIGHT: pair.weight}

    def scores(self, sums: RowSums, resamples: Resamples, use: MetricUse) -> Floats:
        # Ranks don't add across groups, so this one metric weighs the records themselves.
        score, positive = sums["score"], sums["positive"] == 1

        def of_class(members: Mask) -> Mask:
            return members & resamples.rows if (members & resamples.rows).any() else members

        high, low = np.flatnonzero(of_class(positive)), np.flatnonzero(of_class(~positive))
        low = low[score[low].argsort()]
        below = np.searchsorted(score[low], score[high], "left")
        not_above = np.searchsorted(score[low], score[high], "right")

        def auroc(counts: Floats) -> Floats:
            """For counts of shape (bin, draw)."""
            positives, lows = counts[resamples.bins[high]], counts[resamples.bins[low]]
            if WEIGHT in sums:
                positives *= sums[WEIGHT][high, None]
                lows *= sums[WEIGHT][low, None]
            negatives = np.zeros((len(low) + 1, counts.shape[1]))
            np.cumsum(lows, axis=0, out=negatives[1:])
            wins = np.einsum("rd,rd->d", positives, negatives[below] + negatives[not_above]) / 2
            return np.asarray(wins / (positives.sum(axis=0) * negatives[-1]))

        step = max(1, _WEIGHTS_AT_A_TIME // len(score))
        draws = range(0, len(resamples.counts), step)
        return np.concatenate([auroc(resamples.counts[at : at + step].T.copy()) for at in draws])

    def details(
        self, sums: RowSums, resamples: Resamples, use: MetricUse, constants: NamedArrays
    ) -> ReportDetails:
        positive = int(sums["positive"][resamples.rows].sum())
        return ReportDetails({"n_in_dist": int(resamples.rows.sum()) - positive, "n_ood": positive})

    def why_undefined(self, use: MetricUse) -> str:
        return "the records are all of one class"


class Crps(Metric, frozen=True):
    """The weighted mean of Σ|xᵢ − y|/m − ΣΣ|xᵢ − xⱼ|/(2m²): the CRPS of the members as they are.

    >>> Crps()([[1.0, 5.0], [3.0, 7.0]], [2.0, 6.0])  # Two members, on the first axis.
    0.5
    """

    is_ensemble = suits_directions = True
    _is_fair = False

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        members = len(pair.prediction)
        distance = pair.total(np.abs(pair.errors)) / members
        pairs = members * (members - 1 if self._is_fair else members)
        return {"crps": distance - pair.dispersion / pairs, WEIGHT: pair.weight}


class FairCrps(Crps, frozen=True):
    """As `Crps`, with m(m − 1) for m², so that a small ensemble is at no disadvantage."""

    _is_fair = True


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
