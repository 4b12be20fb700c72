"""Metrics of how the error drifts within a series of scans."""

import math

import numpy as np

from spectrove.errors import InputError
from spectrove.metrics.formula import Facts, Formula, Pair, Statistics, numbers
from spectrove.scoring.report import Curve
from spectrove.scoring.resampling import Floats, Sample

_LENGTHS = 20
_TIME = "time"


def averaging_lengths(scans: int) -> list[int]:
    """
    >>> averaging_lengths(12)
    [1, 2, 3, 4, 5]
    """
    spaced = np.geomspace(1, max(scans / 2, 1), _LENGTHS).astype(int).tolist()
    return [length for length in sorted(set(spaced)) if 2 * length < scans]


class _Allan(Formula):
    """D(m), the overlapping Allan deviation of the error, averaged over series.

    D(m)² is half the mean squared difference of neighbouring means of m scans, at every offset,
    as `allantools.oadev` gives it for frequency data.
    """

    def needs(self) -> list[str]:
        return [self.contract.resampling.by or "", _TIME]

    def statistics(self, pair: Pair) -> Statistics:
        """A series' figures are spread evenly over its scans, so that any rows can be summed."""
        names = pair.others[self.contract.resampling.by or ""]
        series, counts = np.unique(names, return_inverse=True, return_counts=True)[1:]
        time = pair.others.get(_TIME, np.arange(len(series)))
        lengths = averaging_lengths(counts.min())
        if not lengths:
            raise InputError(f"A series has {counts.min()} scans. An Allan deviation needs 3.")
        order = np.lexsort((time, series))
        deviations = np.empty((len(lengths), len(counts)))
        for number, rows in enumerate(np.split(order, counts.cumsum()[:-1])):
            errors = pair.error[rows, 0]
            # Less the first error, so that a constant one gives exactly zero.
            sums = np.concatenate([[0], np.cumsum(errors - errors[0])])
            for row, m in enumerate(lengths):
                steps = sums[2 * m :] - 2 * sums[m:-m] + sums[: -2 * m]
                deviations[row, number] = np.sqrt(steps @ steps / (2 * len(steps))) / m
        taus = np.array([lengths]) * float(time[order[1]] - time[order[0]])
        return Statistics.of(*(deviations / counts)[:, series], 1 / counts[series], profile=taus)

    def curves(self, statistics: Statistics, sample: Sample) -> dict[str, Curve]:
        sums = sample.sums(statistics.rows)[:, 0]
        taus = np.asarray(statistics.profile)[0].tolist()
        return {"adev": Curve(over="tau", units="s", at=taus, values=numbers(sums[:-1] / sums[-1]))}

    def facts(self, statistics: Statistics, sample: Sample) -> Facts:
        curve = self.curves(statistics, sample)["adev"]
        return {
            "adev_taus_s": curve.at,
            "adev_curve": [each for each in curve.values if each is not None],
            "n_scans": int(sample.rows.sum()),
            "n_series": round(statistics.rows[-1, sample.rows].sum()),
        }


class ShortestAllan(_Allan):
    """D at the shortest averaging length."""

    def value(self, sums: Floats) -> Floats:
        return np.asarray(sums[0] / sums[-1])


class LongestAllan(_Allan):
    """D at the longest averaging length."""

    def value(self, sums: Floats) -> Floats:
        return np.asarray(sums[-2] / sums[-1])


class AllanImprovement(_Allan):
    """The geometric mean over averaging lengths of (D of the frozen baseline / D)²."""

    ideal = math.inf
    has_skill = False

    def value(self, sums: Floats) -> Floats:
        frozen = np.array(self.metric.frozen.get(self.split, ()))
        if len(frozen) != len(sums) - 1:
            return np.full(sums.shape[1], np.nan)
        return np.asarray(np.exp(2 * np.log(frozen[:, None] * sums[-1] / sums[:-1]).mean(axis=0)))

    def why_undefined(self) -> str:
        if self.split not in self.metric.frozen:
            return f"the contract holds no baseline's Allan deviations for {self.split}"
        return "the error is constant in each series, so it has no Allan deviation to divide by"
