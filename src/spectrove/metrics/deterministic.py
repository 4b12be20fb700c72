"""The metrics of one predicted number for each true one."""

import math
from collections.abc import Mapping
from typing import Annotated

import msgspec
import numpy as np
from numpy.random import PCG64, Generator

from spectrove.array_types import Floats
from spectrove.metrics.bootstrap import Resamples, RowSums
from spectrove.metrics.metric import WEIGHT, Metric, MetricUse, NamedArrays
from spectrove.metrics.pairs import Pair

_SIGMAS_IN_INTERVAL = 3.92
_VALUES_AT_A_TIME = 1 << 21
# A variance under this share of the mean square is what rounding leaves of a constant.
_ROUNDING = 1e-9


class MeanAbsoluteError(Metric, frozen=True):
    """The mean absolute error, Σ w|e| / Σ w."""

    suits_directions = True
    score_units = "{variable}"

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        return {"absolute": pair.total(np.abs(pair.error)), WEIGHT: pair.weight}


class RootMeanSquaredError(Metric, frozen=True):
    """√(Σ we² / Σ w), pooled over all values before the root, as in WeatherBench 2.

    >>> RootMeanSquaredError()([3.0, 7.0], [1.0, 1.0], weights=[5, 3])
    4.0
    """

    suits_directions = True
    score_units = "{variable}"

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        return {"squared": pair.total_of_squares(pair.error), WEIGHT: pair.weight}

    def value(self, means: Mapping[str, Floats]) -> Floats:
        return np.sqrt(means["squared"])


class Bias(Metric, frozen=True):
    """The mean error, Σ we / Σ w."""

    is_diagnostic = is_signed = suits_directions = True
    score_units = "{variable}"

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        return {"error": pair.total(pair.error), WEIGHT: pair.weight}


class MeanAbsolutePercentageError(Metric, frozen=True):
    """The mean absolute error in percent of the truth, 100 Σ w|e/y| / Σ w."""

    score_units = "%"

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
    score_units = "1"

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
    score_units = "1"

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


class RSquared(Metric, frozen=True):
    """The coefficient of determination, 1 − Σ we² / Σ w(y − ȳ)².

    Where a record holds a spectrum, it is the mean of each point's R² over the records, as in
    scikit-learn. A point whose truth never varies counts 1 if it is predicted exactly, and else 0.
    In a call, records are the first axis. A field's values are pooled.

    >>> RSquared()([1.0, 2.0, 4.0], [1.0, 2.0, 3.0])
    0.5
    """

    ideal = 1
    weighs_records = True
    score_units = "1"

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        counted = pair.scored(np.broadcast_to(1.0, pair.truth.shape))
        if pair.offset is not None:
            true = pair.scored(np.subtract(pair.truth, pair.offset, dtype=float))
            terms = {WEIGHT: counted, "true": true, "square": true**2, "error": pair.error**2}
            return {name: pair.total(term) for name, term in terms.items()}
        # Each resample and group has its own mean at each point, so records keep their values.
        kept = {"true": pair.scored(pair.truth), "error": pair.error}
        if pair.weights is not None or pair.unscored is not None:
            kept["weights"] = counted if pair.weights is None else counted * pair.weights
        return {name: values[:, None] for name, values in kept.items()}

    def value(self, means: Mapping[str, Floats]) -> Floats:
        variance = means["square"] - means["true"] ** 2
        varies = variance > _ROUNDING * means["square"]
        return np.where(varies, 1 - means["error"] / variance, np.nan)

    def scores(self, sums: RowSums, resamples: Resamples, use: MetricUse) -> Floats:
        if WEIGHT in sums:
            return super().scores(sums, resamples, use)
        rows = np.flatnonzero(resamples.rows)
        rows = rows[resamples.bins[rows].argsort(kind="stable")]
        bins, firsts = np.unique(resamples.bins[rows], return_index=True)
        counts, runs = resamples.counts[:, bins], list(map(slice, firsts, [*firsts[1:], None]))

        def summed(*factors: Floats) -> Floats:
            """(draw, point): the sum of their product over the records."""
            formula = ",".join(["rp"] * len(factors)) + "->p"
            binned = [np.einsum(formula, *(part[run] for part in factors)) for run in runs]
            return np.asarray(counts @ binned)

        total, points, varying = np.zeros((3, len(counts)))
        step = max(1, _VALUES_AT_A_TIME // max(len(rows), len(counts)))
        for start in range(0, sums["true"].shape[-1], step):
            true, error, *given = (kept[rows, 0, start : start + step] for kept in sums.values())
            weights = given[0] if given else np.broadcast_to(1.0, true.shape)
            true -= np.einsum("rp,rp->p", true, weights) / weights.sum(axis=0)
            weight, terms = (
                summed(weights),
                {"true": [true], "square": [true] * 2, "error": [error] * 2},
            )
            means = {name: summed(*given, *term) / weight for name, term in terms.items()}
            each = self.value(means)
            total += np.where(np.isnan(each), means["error"] == 0, each).sum(axis=1)
            points += (weight > 0).sum(axis=1)
            varying += np.isfinite(each).sum(axis=1)
        return np.where(varying, total / points, np.nan)

    def why_undefined(self, use: MetricUse) -> str:
        return "the truth does not vary"

    def _row_length(self, shape: tuple[int, ...]) -> int:
        return math.prod(shape[1:])


class SpectralAngle(Metric, frozen=True):
    """The mean angle in radians between a predicted spectrum p and the true one, acos(p·y/|p||y|).

    It ignores the spectra's scales. A spectrum of zeros is at a right angle to any other.

    >>> round(SpectralAngle()([[2.0, 2.0]], [[1.0, 0.0]]), 4)  # A spectrum in each row.
    0.7854
    """

    only_for = "records"
    needs_spectrum = weighs_records = True
    score_units = "rad"

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        def direction(spectra: Floats) -> Floats:
            spectra = pair.scored(spectra).astype(float, copy=False)
            lengths = np.linalg.norm(spectra, axis=1, keepdims=True)
            return np.asarray(spectra / np.where(lengths, lengths, 1))

        a, b = direction(pair.centre), direction(pair.truth)
        # The arc cosine would lose half of the digits of a small angle.
        angle = 2 * np.arctan2(np.linalg.norm(a - b, axis=1), np.linalg.norm(a + b, axis=1))
        return {"angle": angle * pair.weight, WEIGHT: pair.weight}
