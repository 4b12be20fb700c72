"""The one scorer: predictions and a contract in, a report out.

1. A `Matcher` opens the predictions, converts their units, pairs them with their truth, and sums
   each metric's statistics. See `matching`, and then `record_matching` or `field_matching`.
2. A `TrackSummary` turns a track's sums into scores, intervals, skill and breakdowns.
3. `evaluate` assembles the report.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import numpy as np
from blake3 import blake3
from msgspec.structs import asdict
from numpy.typing import ArrayLike

from spectrove.array_types import Floats
from spectrove.contracts import groups
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.metric_uses import metric_class
from spectrove.contracts.registry import Standing
from spectrove.contracts.terms import MetricSpec
from spectrove.datasets.context import Context
from spectrove.errors import InputError, suggest
from spectrove.metrics.bootstrap import FEW_UNITS, Resamples, Subset, interval
from spectrove.metrics.metric import MetricUse, json_numbers
from spectrove.scoring.matching import Matcher
from spectrove.scoring.matching import Submitted as Submitted
from spectrove.scoring.predictions.arrays import from_arrays, is_plain
from spectrove.scoring.record_matching import RecordMatcher
from spectrove.scoring.report import (
    Against,
    BaselineScores,
    Comparison,
    Curve,
    Difference,
    Figures,
    Report,
    TrackFigures,
    place,
)
from spectrove.version import __version__


class ModelEntry(NamedTuple):
    """A model's predictions, and what its report should say about the model."""

    predictions: Submitted
    tracks: Mapping[str, Submitted] | None = None
    """The predictions for each of the contract's `held_out` splits."""
    against: Report | Against | None = None
    """The same model's report on the contract that a metric's `against` names."""
    name: str = ""
    model_hash: str = ""
    runtime: float | None = None
    """In seconds, in place of what the file says."""
    command: str = ""
    stored_hash: str | None = None
    """The `predictions_hash` of a report that is being verified. The first release hashed each
    NaN's own bits, so a hash that was made in that way is accepted too."""


class Evaluation(NamedTuple):
    report: Report
    draws: dict[str, Floats]
    """Each score in each resample. Entries to one contract share their resamples."""


class TrackSummary:
    """One track's scores, intervals, skill and breakdowns, for records and fields alike.

    A `subset` has no breakdowns, curves or skill, which would tell more of its truth.
    """

    @np.errstate(all="ignore")
    def __init__(
        self, matcher: Matcher, track: str, baselines: BaselineScores, subset: Subset | None
    ) -> None:
        contract, uses, rows = matcher.contract, matcher.uses, matcher.tracks[track]
        self._uses, self._rows, self._baselines = uses, rows, {} if subset else baselines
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
        breakdowns: dict[str, dict[str, Figures]] = {}
        for variable, (labels, codes) in () if subset else rows.groupings.items():
            breakdowns[variable] = {
                label: self._figures(group, place(track, variable, label))[0]
                for code, label in enumerate(labels)
                if (group := resamples._replace(rows=codes == code)).rows.any()
            }
        self.figures = TrackFigures(**asdict(overall), left_out=left_out, breakdowns=breakdowns)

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
        """(score − baseline's) / (ideal − baseline's), rounded as the baseline's figures are."""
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


def evaluate(
    contract: BenchmarkContract,
    entry: "ModelEntry | Submitted",
    split: str,
    context: Context,
    *,
    subset: Subset | None = None,
    standing: Standing | None = None,
    baseline_scores: BaselineScores | None = None,
) -> Evaluation:
    """Score an entry on every track of a split, against data that has the contract's pins.

    Args:
        subset: Score only a challenge's secret share of the data, and give no breakdowns.
        standing: Whether the contract is registered. One that is not can still be corrected, so
            `breakdowns` or `resampling` with no effect are refused. Otherwise they get a note.
        baseline_scores: The figures to give skill against; by default those in the contract.
    """
    entry = entry if isinstance(entry, ModelEntry) else ModelEntry(entry)
    against, sources = _against(contract, split, entry), _by_split(contract, split, entry)
    matcher_class = _matcher_class(contract)
    matchers = [matcher_class(contract, name, context, with_truth=True) for name in sources]
    main, track = matchers[0], contract.main_track(split)
    for matcher in matchers:
        if is_plain(source := sources[matcher.split]):
            sources[matcher.split] = from_arrays(source, matcher.expected)
    if against:
        main.uses = [use._replace(against=(against.value, against.interval)) for use in main.uses]
    digest = _entry_hash([matcher.match(sources[matcher.split]) for matcher in matchers])
    if entry.stored_hash and entry.stored_hash != digest:
        again = [matcher_class(contract, name, context, with_truth=False) for name in sources]
        by_bits = _entry_hash([one.match(sources[one.split], keep_nan_bits=True) for one in again])
        digest = by_bits if by_bits == entry.stored_hash else digest

    listed = {name for sums in main.tracks.values() for name in sums.groupings}
    idle_keys = list(groups.idle_keys(contract, [*main.references.values()], listed))
    can_be_corrected = standing and standing.status == "exploratory" and entry.stored_hash is None
    if idle_keys and can_be_corrected and split == "test":
        raise InputError(f"{contract.name}: {idle_keys[0]}")

    if baseline_scores is None:
        baseline_scores = contract.baseline_scores.get(split, {})
    summaries = {
        name: TrackSummary(matcher, name, baseline_scores, subset)
        for matcher in matchers
        for name in matcher.tracks
    }
    if track not in summaries:
        raise InputError(
            f"The {track} reference of {contract.name} has no value at the times and places of "
            f"{split}. Correct the contract's extent or its split."
        )
    summary, ideal = summaries[track], main.uses[0].metric.ideal
    listed_tracks = [*main.listed_tracks, *main.references]
    tracks = dict.fromkeys(listed_tracks, TrackFigures(status="unavailable"))
    tracks |= {name: summaries[name].figures for name in summaries}
    for name in contract.held_out if split == "test" else ():
        tracks.setdefault(name, TrackFigures(status="not submitted"))
    figures = summary.figures
    report = Report(
        contract=contract.name,
        contract_version=contract.version,
        contract_hash=contract.content_hash(),
        status=standing.status if standing else "exploratory",
        registered=standing.registered if standing else None,
        split=split,
        primary=contract.primary.key,
        ideal=ideal if math.isfinite(ideal) else None,
        scores={**figures.scores, main.count_key: figures.count, **summary.facts},
        units={use.key: _units(use, contract) for use in main.uses},
        intervals=figures.intervals,
        skill=figures.skill,
        breakdowns=figures.breakdowns,
        curves=summary.curves,
        track=track,
        tracks=tracks,
        single_track=sum(listed.status != "unavailable" for listed in tracks.values()) == 1,
        notes=[*_notes(matchers, summary), *idle_keys],
        against=against,
        runtime_s=main.runtime if entry.runtime is None else entry.runtime,
        model=entry.name,
        model_hash=entry.model_hash,
        predictions_hash=digest,
        spectrove_version=__version__,
        command=entry.command,
    )
    return Evaluation(report, summary.draws)


def _units(use: MetricUse, contract: BenchmarkContract) -> str:
    """A score's units. A mean over variables whose units differ has none."""
    variables = (contract.targets[name] for name in use.needs)
    found = {use.metric.score_units.replace("{variable}", field.units) for field in variables}
    return found.pop() if len(found) == 1 else ""


def check_predictions(
    contract: BenchmarkContract, predictions: Submitted, split: str, context: Context
) -> str:
    """Refuse what `evaluate` would, with no truth at hand, and return the predictions' hash."""
    matcher = _matcher_class(contract)(contract, split, context, with_truth=False)
    return matcher.match(predictions).hash


def _matcher_class(contract: BenchmarkContract) -> type[Matcher]:
    if contract.by_record:
        return RecordMatcher
    from spectrove.scoring.field_matching import FieldMatcher  # It is slow to import.

    return FieldMatcher


def _by_split(contract: BenchmarkContract, split: str, entry: ModelEntry) -> dict[str, Submitted]:
    """The entry's predictions for `split`, and then for the held-out tracks."""
    for name in entry.tracks or ():
        if name not in contract.held_out or split != "test":
            remedy = suggest(name, contract.held_out) if contract.held_out else "Leave it out."
            raise InputError(f"{split} of {contract.name} has no track {name!r} to enter. {remedy}")
    return {split: entry.predictions} | dict(sorted((entry.tracks or {}).items()))


def _entry_hash(matchers: list[Matcher]) -> str:
    hashes = [matcher.hash for matcher in matchers]
    return blake3("".join(hashes).encode()).hexdigest() if hashes[1:] else hashes[0]


def compared_with(contract: BenchmarkContract) -> str:
    """The contract on which a degradation needs the same model's score."""
    for metric in contract.metrics:
        if metric.against:
            return metric.against
    raise InputError(f"{contract.name} compares with no other contract. Leave out --against.")


def _against(contract: BenchmarkContract, split: str, entry: ModelEntry) -> Against | None:
    """The same model's score on another contract, by which a degradation divides."""
    if not isinstance(report := entry.against, Report):
        return report
    wanted = compared_with(contract)
    if (report.contract, report.split) != (wanted, split) or report.value is None:
        raise InputError(
            f"{contract.name} compares with a score on {wanted} ({split}), and this report is on "
            f"{report.contract} ({report.split}). Give the same model's report or predictions."
        )
    if len({entry.model_hash, report.model_hash} - {""}) > 1:
        raise InputError(
            f"The {wanted} report is of another model than this one. Enter both contracts with "
            "the same."
        )
    return Against(
        contract=wanted,
        value=report.value,
        interval=report.intervals.get(report.primary),
        predictions_hash=report.predictions_hash,
    )


def _notes(matchers: list[Matcher], summary: TrackSummary) -> Iterator[str]:
    main, contract = matchers[0], matchers[0].contract
    if contract.known_faults:
        yield f"Known faults: {contract.known_faults}"
    if other := contract.submission.same_model_as:
        yield f"{contract.name} must be entered with the model that was entered for {other}."
    if not contract.part(main.split).is_pinned:
        yield "The contract pins no digests, so nothing says that others score on the same data."
    if summary.units < FEW_UNITS:
        yield (
            f"The intervals rest on only {summary.units} independent records, series or blocks, "
            "so they are too narrow."
        )
    for use in main.uses:
        if summary.figures.scores[use.key] is None:
            yield f"{use.key} has no value: {use.metric.why_undefined(use)}."
    for matcher in matchers:
        yield from [*matcher.notes, *matcher.caveats()]


def difference(
    a: float | None, b: float | None, a_draws: ArrayLike, b_draws: ArrayLike, spec: MetricSpec
) -> Difference:
    """A's score minus B's. Both were resampled alike, so the sampling error they share cancels."""
    if a is None or b is None:
        return Difference(a=a, b=b, difference=None, interval=None, better="tie")
    metric, first, second = metric_class(spec), np.array(a_draws, float), np.array(b_draws, float)
    with np.errstate(invalid="ignore"):
        span, behind = interval(first - second), interval(metric.loss(first) - metric.loss(second))
    low, high = behind if behind and metric.can_rank else (0, 0)
    better: Literal["a", "b", "tie"] = "a" if high < 0 else "b" if low > 0 else "tie"
    return Difference(a=a, b=b, difference=a - b, interval=span, better=better)


def compare(contract: BenchmarkContract, a: Evaluation, b: Evaluation) -> Comparison:
    """The difference of each score of two entries, and whether it is significant."""
    first, second = (report.tracks[report.track].scores for report in (a.report, b.report))
    return Comparison(
        contract=contract.name,
        contract_hash=a.report.contract_hash,
        split=a.report.split,
        primary=contract.primary.key,
        differences={
            key: difference(first[key], second[key], a.draws[key], b.draws[key], spec)
            for key, spec in zip(first, contract.metrics, strict=True)
        },
        units=a.report.units,
        predictions_hashes=(a.report.predictions_hash, b.report.predictions_hash),
        notes=[note for note in a.report.notes if note in b.report.notes],
        spectrove_version=a.report.spectrove_version,
    )
