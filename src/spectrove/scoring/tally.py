"""The statistics of one track, and the scores, intervals and breakdowns that follow from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectrove.metrics.formula import Facts, Formula, Pair, Statistics, numbers
from spectrove.scoring.report import Curve, Figures, TrackFigures, place
from spectrove.scoring.resampling import Floats, Integers, Sample, Subset, interval

Measured = dict[tuple[str, str], Statistics]
"""By a metric's key and a variable."""


@dataclass(frozen=True)
class Grouping:
    labels: Sequence[str]
    codes: NDArray[np.integer[Any]]
    """The place in `labels` of each row."""


@dataclass(frozen=True)
class Summary:
    figures: TrackFigures
    draws: dict[str, Floats]
    facts: Facts
    curves: dict[str, Curve]
    resampled: int
    """How many units, or bins of them, the intervals rest on."""


@dataclass(frozen=True)
class Tally:
    """Rows of statistics: one for each record, or for each block and lead of a field."""

    track: str
    formulae: Sequence[Formula]
    measured: Measured
    units: Integers
    """The record, series or block of each row, which the bootstrap keeps whole."""
    counts: NDArray[np.generic]
    """How many records or values each row stands for."""
    groupings: Mapping[str, Grouping] = field(default_factory=dict)
    left_out: int = 0
    independence: float | None = None
    """As `Sample.of` takes it, where the units are held-out places, which are seldom many."""

    @np.errstate(all="ignore")
    def summary(self, subset: Subset | None) -> Summary:
        """A subset has no breakdowns, curves or skill, which would tell more of its truth."""
        settings = self.formulae[0].contract.resampling
        sizes = self.counts if self.independence else None
        sample = Sample.of(self.units, settings, subset, sizes, self.independence or 1)
        scores = self._scores(sample)
        overall = self._figures(scores, sample, "" if subset else self.track)
        facts: Facts = {}
        curves: dict[str, Curve] = {}
        left_out = self.left_out
        for formula in () if subset else self.formulae:
            statistics = self.measured[formula.metric.key, formula.variables[0]]
            facts |= formula.facts(statistics, sample)
            curves |= formula.curves(statistics, sample)
            left_out = max(left_out, formula.left_out(statistics))
        figures = TrackFigures(
            scores=overall.scores,
            intervals=overall.intervals,
            count=overall.count,
            skill=overall.skill,
            left_out=left_out,
            breakdowns={} if subset else {v: self._breakdown(v, sample) for v in self.groupings},
        )
        draws = {name: each[1:] for name, each in scores.items()}
        return Summary(figures, draws, facts, curves, sample.size)

    def _breakdown(self, variable: str, sample: Sample) -> dict[str, Figures]:
        grouping = self.groupings[variable]
        groups = {
            label: sample.within(grouping.codes == code)
            for code, label in enumerate(grouping.labels)
        }
        return {
            label: self._figures(self._scores(group), group, place(self.track, variable, label))
            for label, group in groups.items()
            if group.rows.any()
        }

    def _scores(self, sample: Sample) -> dict[str, Floats]:
        scores = {}
        for formula in self.formulae:
            key = formula.metric.key
            each = [formula.scores(self.measured[key, name], sample) for name in formula.variables]
            geometric = formula.metric.mean == "geometric"
            scores[key] = np.prod(each, 0) ** (1 / len(each)) if geometric else np.mean(each, 0)
        return scores

    def _figures(self, scores: Mapping[str, Floats], sample: Sample, where: str) -> Figures:
        values = {name: numbers(draws[:1])[0] for name, draws in scores.items()}
        varies = sample.size > 1
        intervals = {name: interval(draws[1:]) for name, draws in scores.items() if varies}
        return Figures(
            scores=values,
            intervals={k: each for k, each in intervals.items() if each and values[k] is not None},
            count=int(self.counts[sample.rows].sum()),
            skill=self._skill(values, where),
        )

    def _skill(self, values: Mapping[str, float | None], where: str) -> dict[str, dict[str, float]]:
        """(score − baseline's) / (ideal − baseline's), to the digits that frozen figures give."""
        skill: dict[str, dict[str, float]] = {}
        for formula in self.formulae:
            key, ideal = formula.metric.key, formula.ideal
            for name, figures in formula.contract.baseline_scores.get(formula.split, {}).items():
                value, frozen = values[key], figures.get(f"{where}/{key}")
                if value is None or frozen is None or frozen == ideal or not formula.has_skill:
                    continue
                skill.setdefault(name, {})[key] = round((value - frozen) / (ideal - frozen), 6) + 0
        return skill


def measure(formulae: Sequence[Formula], pairs: Mapping[str, Pair]) -> Measured:
    return {
        (formula.metric.key, name): formula.statistics(pairs[name])
        for formula in formulae
        for name in formula.variables
    }


def joined(parts: Sequence[Measured]) -> Measured:
    if len(parts) == 1:
        return parts[0]
    return {key: Statistics.joined([part[key] for part in parts]) for key in parts[0]}
