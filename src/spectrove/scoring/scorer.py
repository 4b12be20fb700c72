"""The one scorer: predictions and a contract in, a report out.

1. A `Matcher` opens the predictions in any format, converts their units, pairs them with their
   truth, and sums each metric's statistics. Records and fields each have one.
2. A `TrackSummary` turns a track's sums into scores, intervals, skill and breakdowns.
3. `evaluate` assembles the report.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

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
from spectrove.scoring.matching import Matcher, joint_hash
from spectrove.scoring.matching import Submitted as Submitted
from spectrove.scoring.record_matching import RecordMatcher
from spectrove.scoring.report import (
    Against,
    BaselineScores,
    Comparison,
    Difference,
    Report,
    TrackFigures,
)
from spectrove.scoring.summary import TrackSummary
from spectrove.version import __version__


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
    against, sources = _against(contract, split, entry), _by_split(contract, split, entry)
    matchers = [_matcher(contract, name, context, with_truth=True) for name in sources]
    main, track = matchers[0], contract.main_track(split)
    if against:
        main.uses = [replace(use, against=(against.value, against.interval)) for use in main.uses]
    digest = _entry_hash([matcher.match(sources[matcher.split]) for matcher in matchers])
    if entry.stored_hash and entry.stored_hash != digest:
        again = [_matcher(contract, name, context, with_truth=False) for name in sources]
        by_bits = _entry_hash([one.match(sources[one.split], keep_nan_bits=True) for one in again])
        digest = by_bits if by_bits == entry.stored_hash else digest

    listed = {name for sums in main.tracks.values() for name in sums.groupings}
    idle_keys = list(groups.idle_keys(contract, [*main.references.values()], listed))
    can_be_corrected = standing and standing.status == "exploratory" and entry.stored_hash is None
    if idle_keys and can_be_corrected and split == "test":
        raise InputError(f"{contract.name}: {idle_keys[0]}")

    frozen = contract.baseline_scores | ({split: baseline_scores} if baseline_scores else {})
    with_skill = contract.replace(baseline_scores=frozen)
    summaries = {
        name: TrackSummary(with_skill, matcher.uses, name, sums, subset)
        for matcher in matchers
        for name, sums in matcher.tracks.items()
    }
    if track not in summaries:
        raise InputError(
            f"The {track} reference of {contract.name} has no value at the times and places of "
            f"{split}. Correct the contract's extent or its split."
        )
    summary, ideal = summaries[track], main.uses[0].metric.ideal
    tracks = dict.fromkeys(
        [*main.listed_tracks, *main.references], TrackFigures(status="unavailable")
    )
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


def check_predictions(
    contract: BenchmarkContract, predictions: Submitted, split: str, context: Context
) -> str:
    """Refuse what `evaluate` would, with no truth at hand, and return the predictions' hash."""
    return _matcher(contract, split, context, with_truth=False).match(predictions).hash


def _matcher(
    contract: BenchmarkContract, split: str, context: Context, with_truth: bool
) -> Matcher:
    if contract.by_record:
        return RecordMatcher(contract, split, context, with_truth=with_truth)
    from spectrove.scoring.field_matching import FieldMatcher  # Records need not wait for it.

    return FieldMatcher(contract, split, context, with_truth=with_truth)


def _by_split(contract: BenchmarkContract, split: str, entry: ModelEntry) -> dict[str, Submitted]:
    """The entry's predictions for `split`, and then for the held-out tracks."""
    tracks = dict(sorted((entry.tracks or {}).items()))
    for name in tracks:
        if name not in contract.held_out or split != "test":
            remedy = suggest(name, contract.held_out) if contract.held_out else "Leave it out."
            raise InputError(f"{split} of {contract.name} has no track {name!r} to enter. {remedy}")
    return {split: entry.predictions} | tracks


def _entry_hash(matchers: list[Matcher]) -> str:
    hashes = [matcher.hash for matcher in matchers]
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
        predictions_hashes=(a.report.predictions_hash, b.report.predictions_hash),
        notes=[note for note in a.report.notes if note in b.report.notes],
        spectrove_version=a.report.spectrove_version,
    )
