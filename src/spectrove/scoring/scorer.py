"""The one scorer: predictions and a contract in, a report out.

`open_predictions` reads any format, and `in_expected_units` converts it. A `Matcher` pairs the
predictions with their truth and sums each metric's statistics. A `TrackSummary` turns the sums
into scores and intervals, and `evaluate` assembles the report.
"""

import functools
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from spectrove.array_types import Floats
from spectrove.contracts import groups
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.metric_uses import metric_class
from spectrove.contracts.registry import Standing
from spectrove.contracts.terms import MetricSpec
from spectrove.datasets.context import Context
from spectrove.errors import InputError, suggest
from spectrove.metrics.bootstrap import FEW_UNITS, Subset, interval
from spectrove.scoring.conversion import in_expected_units, typical_label
from spectrove.scoring.matching import Hasher, Matcher, bits_hash, joint_hash, values_hash
from spectrove.scoring.predictions import Predictions
from spectrove.scoring.predictions.reader import PredictionsLike, open_predictions
from spectrove.scoring.record_matching import RecordMatcher
from spectrove.scoring.report import (
    Against,
    BaselineScores,
    Comparison,
    Difference,
    Report,
    TrackFigures,
    Winner,
)
from spectrove.scoring.summary import TrackSummary, TrackSums
from spectrove.version import __version__

Submitted: TypeAlias = "PredictionsLike | Predictions"


@dataclass(frozen=True)
class ModelEntry:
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
    """The `predictions_hash` of a report that is being verified. It is also confirmed if it is of
    each NaN's own bits, as the first release made it."""


class Evaluation(NamedTuple):
    report: Report
    draws: dict[str, Floats]
    """Each score in each resample. Entries to one contract share their resamples."""


class _Matched(NamedTuple):
    """What one split's predictions gave."""

    tracks: dict[str, TrackSums]
    hash: str
    runtime: float | None
    notes: list[str]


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
        subset: Score only a secret share, and give no breakdowns.
        standing: Whether the contract is registered. One that is not can still be corrected, so
            idle `breakdowns` or `resampling` are refused, and not only noted as they are otherwise.
        baseline_scores: By baseline, the split's figures where a gated contract leaves them out.
    """
    entry = entry if isinstance(entry, ModelEntry) else ModelEntry(entry)
    against, matcher_class = _against(contract, split, entry), _matcher_class(contract)
    sources = _by_split(contract, split, entry)
    matchers = [matcher_class(contract, name, context, with_truth=True) for name in sources]
    main, track = matchers[0], contract.main_track(split)
    if against:
        main.uses = [replace(use, against=(against.value, against.interval)) for use in main.uses]
    matched = [_match(matcher, sources[matcher.split]) for matcher in matchers]
    listed = {name for sums in matched[0].tracks.values() for name in sums.groupings}
    idle_keys = list(groups.idle_keys(contract, [*main.references.values()], listed))
    can_be_corrected = standing and standing.status == "exploratory" and entry.stored_hash is None
    if idle_keys and can_be_corrected and split == "test":
        raise InputError(f"{contract.name}: {idle_keys[0]}")
    digest = _entry_hash(matched)
    if entry.stored_hash and entry.stored_hash != digest:
        checkers = (matcher_class(contract, name, context, with_truth=False) for name in sources)
        by_bits = [_match(checker, sources[checker.split], bits_hash) for checker in checkers]
        digest = entry.stored_hash if entry.stored_hash == _entry_hash(by_bits) else digest
    with_skill = contract
    if baseline_scores:
        with_skill = contract.replace(
            baseline_scores=contract.baseline_scores | {split: baseline_scores}
        )
    summaries = {
        name: TrackSummary(with_skill, matcher.uses, name, sums, subset)
        for matcher, found in zip(matchers, matched, strict=True)
        for name, sums in found.tracks.items()
    }
    if track not in summaries:
        raise InputError(
            f"The {track} reference of {contract.name} has no value at the times and places of "
            f"{split}. Correct the contract's extent or its split."
        )
    summary, ideal = summaries[track], main.uses[0].metric.ideal
    figures, tracks = summary.figures, _listed_tracks(main, summaries)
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
        intervals=figures.intervals,
        skill=figures.skill,
        breakdowns=figures.breakdowns,
        curves=summary.curves,
        track=track,
        tracks=tracks,
        single_track=sum(listed.status != "unavailable" for listed in tracks.values()) == 1,
        notes=[*_notes(main, summary), *(n for found in matched for n in found.notes), *idle_keys],
        against=against,
        runtime_s=matched[0].runtime if entry.runtime is None else entry.runtime,
        model=entry.name,
        model_hash=entry.model_hash,
        predictions_hash=digest,
        spectrove_version=__version__,
        command=entry.command,
    )
    return Evaluation(report, summary.draws)


def check_predictions(
    contract: BenchmarkContract, predictions: Submitted, split: str, context: Context
) -> str:
    """Refuse what `evaluate` would, with no truth at hand, and return the predictions' hash."""
    matcher = _matcher_class(contract)(contract, split, context, with_truth=False)
    return _match(matcher, predictions).hash


def _matcher_class(contract: BenchmarkContract) -> type[Matcher]:
    if contract.by_record:
        return RecordMatcher
    from spectrove.scoring.field_matching import FieldMatcher  # A table need not wait for it.

    return FieldMatcher


def _by_split(contract: BenchmarkContract, split: str, entry: ModelEntry) -> dict[str, Submitted]:
    """The entry's predictions for `split`, and then for the held-out tracks."""
    tracks = dict(sorted((entry.tracks or {}).items()))
    for name in tracks:
        if name not in contract.held_out or split != "test":
            remedy = suggest(name, contract.held_out) if contract.held_out else "Leave it out."
            raise InputError(f"{split} of {contract.name} has no track {name!r} to enter. {remedy}")
    return {split: entry.predictions} | tracks


def _match(matcher: Matcher, source: Submitted, hasher: Hasher = values_hash) -> _Matched:
    context, expected = matcher.context, matcher.expected
    storage_options = context.options_for(source) if isinstance(source, str | os.PathLike) else None
    with (
        nullcontext(source)
        if isinstance(source, Predictions)
        else open_predictions(source, expected, storage_options)
    ) as opened:
        typical = functools.partial(typical_label, matcher.contract, matcher.split, context)
        predictions, notes = in_expected_units(opened, expected, typical)
        tracks, digest = matcher.match(predictions, hasher)
    notes += matcher.notes() if matcher.references else ()
    return _Matched(tracks, digest, predictions.runtime, notes)


def _entry_hash(matched: list[_Matched]) -> str:
    hashes = [found.hash for found in matched]
    return joint_hash(map(str.encode, hashes)) if hashes[1:] else hashes[0]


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


def _listed_tracks(main: Matcher, summaries: Mapping[str, TrackSummary]) -> dict[str, TrackFigures]:
    """Every track that a reader would look for, scored or not."""
    tracks = dict.fromkeys(main.listed_tracks(), TrackFigures(status="unavailable"))
    tracks |= {name: summary.figures for name, summary in summaries.items()}
    for name in main.contract.held_out if main.split == "test" else ():
        tracks.setdefault(name, TrackFigures(status="not submitted"))
    return tracks


def _notes(main: Matcher, summary: TrackSummary) -> Iterator[str]:
    contract = main.contract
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


def difference(
    a: float | None, b: float | None, a_draws: ArrayLike, b_draws: ArrayLike, spec: MetricSpec
) -> Difference:
    """A's score minus B's. Both were resampled alike, so the luck that they share cancels."""
    if a is None or b is None:
        return Difference(a=a, b=b, difference=None, interval=None, better="tie")
    metric, first, second = metric_class(spec), np.array(a_draws, float), np.array(b_draws, float)
    with np.errstate(invalid="ignore"):
        span, behind = interval(first - second), interval(metric.loss(first) - metric.loss(second))
    low, high = behind if behind and metric.can_rank else (0, 0)
    better: Winner = "a" if high < 0 else "b" if low > 0 else "tie"
    return Difference(a=a, b=b, difference=a - b, interval=span, better=better)


def compare(contract: BenchmarkContract, a: Evaluation, b: Evaluation) -> Comparison:
    """Whether one entry is better than another, or only luckier."""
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
        predictions_hashes=(a.report.predictions_hash, b.report.predictions_hash),
        notes=[note for note in a.report.notes if note in b.report.notes],
        spectrove_version=a.report.spectrove_version,
    )
