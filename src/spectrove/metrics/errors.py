"""Metrics of one prediction a point. In the formulae, e is prediction less truth y, w a weight."""

import math

import numpy as np
from numpy.random import PCG64, Generator

from spectrove.metrics.formula import Formula, Pair, Statistics
from spectrove.scoring.resampling import Floats, Sample

_SIGMAS_IN_INTERVAL = 3.92


class MeanAbsoluteError(Formula):
    """Σ w|e| / Σ w."""

    def statistics(self, pair: Pair) -> Statistics:
        return Statistics.of(pair.total(np.abs(pair.error)), pair.weight)


class RootMeanSquaredError(Formula):
    """√(Σ we² / Σ w), pooled over all rows before the root, as in WeatherBench 2."""

    def statistics(self, pair: Pair) -> Statistics:
        return Statistics.of(pair.squared_error, pair.weight)

    def value(self, sums: Floats) -> Floats:
        return np.asarray(np.sqrt(sums[0] / sums[1]))


class Bias(Formula):
    """Σ we / Σ w."""

    has_skill = False

    def statistics(self, pair: Pair) -> Statistics:
        return Statistics.of(pair.total(pair.error), pair.weight)


class MeanAbsolutePercentageError(Formula):
    """100 Σ w|e/y| / Σ w."""

    suits_directions = False

    def statistics(self, pair: Pair) -> Statistics:
        shares = pair.scored(np.abs(pair.error / pair.truth))
        return Statistics.of(100 * pair.total(shares), pair.weight)

    def why_undefined(self) -> str:
        return "a true value is zero"


class PeakError(RootMeanSquaredError):
    """The RMSE of the points at or above a quantile of their own true spectrum (SPEKTRAN's T2)."""

    suits_directions = False

    def statistics(self, pair: Pair) -> Statistics:
        # A linearly interpolated quantile admits the same points as the value next above it.
        rank = math.ceil((self.metric.quantile or 0) * (pair.truth.shape[1] - 1))
        peak = pair.truth >= np.partition(pair.truth, rank, axis=1)[:, rank, None]
        errors = pair.error * peak
        return Statistics.of(np.vecdot(errors, errors), np.count_nonzero(peak, axis=1))


class Degradation(MeanAbsoluteError):
    """The MAE over another: a frozen baseline's, or the same model's on another contract."""

    def scores(self, statistics: Statistics, sample: Sample) -> Floats:
        errors = super().scores(statistics, sample)
        if frozen := self.metric.frozen.get(self.split):
            return errors / frozen[0]
        if self.against is None:
            return errors * np.nan
        # The other test set is an independent sample, with the uncertainty that its report gives.
        low, high = self.against.interval or (0, 0)
        normals = Generator(PCG64(self.contract.resampling.seed).jumped()).normal(size=len(errors))
        normals[0] = 0
        return errors / (self.against.value + normals * (high - low) / _SIGMAS_IN_INTERVAL)

    def why_undefined(self) -> str:
        if self.metric.against and self.against is None:
            return (
                f"it needs the same model's {self.metric.against} predictions or report. Give "
                "them with --against"
            )
        return f"there is no error on {self.split} to compare with"


class AnomalyCorrelation(Formula):
    """Σ wab / √(Σ wa² Σ wb²), for the anomalies a and b of prediction and truth.

    They are from the climatology stored with the labels, and not centred, as in WeatherBench 2.
    """

    ideal = 1
    suits_directions = False

    def needs(self) -> list[str]:
        return [f"{name}_climatology" for name in self.variables]

    def statistics(self, pair: Pair) -> Statistics:
        true = np.subtract(pair.truth, pair.others["climatology"], dtype=float)
        predicted = true + pair.error
        is_known = pair.scored(np.isfinite(true)) != 0
        products = (predicted * true, predicted**2, true**2)
        return Statistics.of(*(pair.total(np.where(is_known, each, 0)) for each in products))

    def value(self, sums: Floats) -> Floats:
        # Rounding leaves a forecast of the climatology itself with anomalies that mean nothing.
        varies = sums[1] > 1e-10 * sums[2]
        return np.where(varies, sums[0] / np.sqrt(sums[1] * sums[2]), np.nan)

    def why_undefined(self) -> str:
        return "the prediction is the climatology, or the training data gives none for these places"
