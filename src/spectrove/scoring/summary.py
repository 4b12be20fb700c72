"""From one track's sums to its scores, intervals, skill and breakdowns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import asdict
from numpy.typing import NDArray

from spectrove.array_types import Floats, Integers
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.groups import Grouping
from spectrove.metrics.bootstrap import Resamples, RowSums, Subset, interval
from spectrove.metrics.metric import MetricUse, NamedArrays, json_numbers
from spectrove.scoring.report import Curve, Figures, TrackFigures, place

MetricSums = dict[tuple[str, str], RowSums]
"""By a metric's key and a variable."""


@dataclass(frozen=True)
class TrackSums:
    """Rows of sums: one for each record, or for each block, lead and group of a field."""

    sums: MetricSums
    units: Integers
    """The record, series or block of each row, which the bootstrap keeps whole."""
    counts: NDArray[np.generic]
    """How many records or values each row stands for."""
    groupings: Mapping[str, Grouping]
    left_out: int = 0
    independence: float | None = None
    """As `Resamples.of` takes it, where the units are held-out places, which are seldom many."""
    constants: NamedArrays = field(default_factory=dict)
    """The stored variables that have no rows, such as wavelengths."""


class TrackSummary:
    """What a report says of one track.

    A `subset` has no breakdowns, curves or skill, which would tell more of its truth.
    """

    @np.errstate(all="ignore")
    def __init__(
        self,
        contract: BenchmarkContract,
        uses: Sequence[MetricUse],
        track: str,
        rows: TrackSums,
        subset: Subset | None,
    ) -> None:
        self._uses, self._track, self._rows = uses, track, rows
        self._baselines = {} if subset else contract.baseline_scores.get(uses[0].split, {})
        settings, sizes = contract.resampling, rows.counts if rows.independence else None
        resamples = Resamples.of(
            rows.units, settings.resamples, settings.seed, subset, sizes, rows.independence or 1
        )
        self.units = resamples.size
        """How many independent units, or bins of them, the intervals rest on."""
        self.facts: dict[str, float | list[float]] = {}
        self.curves: dict[str, Curve] = {}
        left_out = rows.left_out
        for use in () if subset else uses:
            sums = rows.sums[use.key, min(use.needs)]
            details = use.metric.details(sums, resamples, use, rows.constants)
            self.facts |= details.facts
            self.curves |= {name: Curve(**keys) for name, keys in details.curves.items()}
            left_out = max(left_out, details.left_out)
        overall, self.draws = self._figures(resamples, track)
        groupings = {} if subset else rows.groupings
        breakdowns = {variable: self._breakdown(variable, resamples) for variable in groupings}
        self.figures = TrackFigures(**asdict(overall), left_out=left_out, breakdowns=breakdowns)

    def _breakdown(self, variable: str, resamples: Resamples) -> dict[str, Figures]:
        labels, codes = self._rows.groupings[variable]
        return {
            label: self._figures(group, place(self._track, variable, label))[0]
            for code, label in enumerate(labels)
            if (group := resamples.within(codes == code)).rows.any()
        }

    def _figures(self, resamples: Resamples, where: str) -> tuple[Figures, dict[str, Floats]]:
        """The figures of some rows, and each score in each resample."""
        scores, draws, intervals, varies = {}, {}, {}, resamples.size > 1
        for use in self._uses:
            by_variable = [
                use.metric.scores(self._rows.sums[use.key, variable], resamples, use)
                for variable in use.needs
            ]
            if use.is_geometric:
                mean = np.prod(by_variable, axis=0) ** (1 / len(by_variable))
            else:
                mean = np.mean(by_variable, axis=0)
            scores[use.key], draws[use.key] = json_numbers(mean[:1])[0], mean[1:]
            if varies and scores[use.key] is not None and (span := interval(mean[1:])):
                intervals[use.key] = span
        count, skill = int(self._rows.counts[resamples.rows].sum()), self._skill(scores, where)
        return Figures(scores=scores, intervals=intervals, count=count, skill=skill), draws

    def _skill(self, scores: Mapping[str, float | None], where: str) -> dict[str, dict[str, float]]:
        """(score − baseline's) / (ideal − baseline's), to the digits that frozen figures give."""
        skill: dict[str, dict[str, float]] = {}
        for use in self._uses:
            score, ideal = scores[use.key], use.metric.ideal
            if score is None or use.metric.is_diagnostic or np.isinf(ideal):
                continue
            for name, figures in self._baselines.items():
                if (frozen := figures.get(f"{where}/{use.key}", ideal)) != ideal:
                    gain = round((score - frozen) / (ideal - frozen), 6)
                    skill.setdefault(name, {})[use.key] = gain + 0  # Never -0.0.
        return skill


def concatenated(parts: Sequence[MetricSums]) -> MetricSums:
    """The sums of consecutive runs of rows, as those of one."""

    def joined(arrays: list[Floats]) -> Floats:
        return np.concatenate(arrays) if arrays[0].ndim == 1 else sum(arrays[1:], arrays[0])

    if len(parts) < 2:
        return parts[0] if parts else {}
    return {
        key: {name: joined([part[key][name] for part in parts]) for name in sums}
        for key, sums in parts[0].items()
    }
