"""Metrics of how the error drifts within a series of scans."""

import math
from collections.abc import Mapping

import numpy as np

from spectrove.array_types import Floats
from spectrove.errors import InputError
from spectrove.metrics.bootstrap import Resamples, RowSums
from spectrove.metrics.metric import (
    WEIGHT,
    Metric,
    MetricUse,
    NamedArrays,
    Pair,
    ReportDetails,
    json_numbers,
)

_LENGTHS = 20


def averaging_lengths(scans: int) -> list[int]:
    """The numbers of scans that are averaged, in geometric steps up to half a series.

    >>> averaging_lengths(12)
    [1, 2, 3, 4, 5]
    """
    spaced = np.geomspace(1, max(scans / 2, 1), _LENGTHS).astype(int).tolist()
    return [length for length in sorted(set(spaced)) if 2 * length < scans]


class _Allan(Metric, frozen=True):
    """D(m), the overlapping Allan deviation of the error, averaged over series.

    D(m)² is half the mean squared difference of neighbouring means of m scans, at every offset,
    as `allantools.oadev` gives it for frequency data.
    """

    only_for = "records"
    needs_one_number = suits_directions = True
    takes_weights = False
    score_units = "{variable}"
    may_lack = ("series", "time")

    def needs(self) -> Mapping[str, str | None]:
        return {"series": "{series}", "time": "time"}

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        """A series' figures are spread evenly over its scans, so that any rows can be summed."""
        error = pair.error[:, 0]
        names = needed.get("series", np.zeros(len(error))).ravel()
        time = needed.get("time", np.arange(len(error))).ravel()
        series, counts = np.unique(names, return_inverse=True, return_counts=True)[1:]
        lengths = averaging_lengths(counts.min())
        if not lengths:
            raise InputError(f"A series has {counts.min()} scans. An Allan deviation needs 3.")
        order = np.lexsort((time, series))
        deviations = np.empty((len(lengths), len(counts)))
        for number, rows in enumerate(np.split(order, counts.cumsum()[:-1])):
            # Less the first error, so that a constant one gives exactly zero.
            sums = np.concatenate([[0], np.cumsum(error[rows] - error[rows[0]])])
            for row, m in enumerate(lengths):
                steps = sums[2 * m :] - 2 * sums[m:-m] + sums[: -2 * m]
                deviations[row, number] = np.sqrt(steps @ steps / (2 * len(steps))) / m
        by_length = dict(zip(map(str, lengths), (deviations / counts)[:, series], strict=True))
        taus = np.array([lengths]) * float(time[order[1]] - time[order[0]])
        return by_length | {WEIGHT: 1 / counts[series], "taus": taus}

    def details(
        self, sums: RowSums, resamples: Resamples, use: MetricUse, constants: NamedArrays
    ) -> ReportDetails:
        *deviations, series = (total[0] for total in resamples.totals(sums).values())
        taus, curve = sums["taus"][0].tolist(), json_numbers(np.array(deviations) / series)
        return ReportDetails(
            facts={
                "adev_taus_s": taus,
                "adev_curve": [deviation for deviation in curve if deviation is not None],
                "n_scans": int(resamples.rows.sum()),
                "n_series": round(series),
            },
            curves={"adev": {"over": "tau", "units": "s", "at": taus, "values": curve}},
        )


class ShortestAllan(_Allan, frozen=True):
    """The overlapping Allan deviation of the error, at the shortest averaging length."""

    def value(self, means: Mapping[str, Floats]) -> Floats:
        return next(iter(means.values()))


class LongestAllan(_Allan, frozen=True):
    """The overlapping Allan deviation of the error, at the longest averaging length."""

    def value(self, means: Mapping[str, Floats]) -> Floats:
        return list(means.values())[-1]


class AllanImprovement(_Allan, frozen=True, kw_only=True):
    """The geometric mean over averaging lengths of (the `frozen` Allan deviation / this one)²."""

    frozen: dict[str, tuple[float, ...]] = {}

    ideal = math.inf
    score_units = "1"

    def scores(self, sums: RowSums, resamples: Resamples, use: MetricUse) -> Floats:
        *deviations, series = resamples.totals(sums).values()
        frozen = np.array(self.frozen.get(use.split, ()))
        if len(frozen) != len(deviations):
            return np.full(len(series), np.nan)
        return np.asarray(np.exp(2 * np.log(frozen[:, None] * series / deviations).mean(axis=0)))

    def why_undefined(self, use: MetricUse) -> str:
        if use.split not in self.frozen:
            return f"the contract holds no baseline's Allan deviations for {use.split}"
        return "the error is constant in each series, so it has no Allan deviation to divide by"
