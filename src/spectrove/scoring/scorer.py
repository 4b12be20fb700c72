"""The one scorer: predictions and a contract in, a report out."""

import functools
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import TypeAlias

from spectrove.contracts import pins
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import TRACKS
from spectrove.datasets.context import Context
from spectrove.errors import InputError, suggest
from spectrove.metrics.formula import Facts, Formula
from spectrove.metrics.index import formulae
from spectrove.scoring import examples, groups
from spectrove.scoring.conversion import in_expected_units, typical_label
from spectrove.scoring.passes import Hasher, bits_hash, joint_hash, values_hash
from spectrove.scoring.predictions.interface import Predictions
from spectrove.scoring.predictions.reading import PredictionsLike, open_predictions
from spectrove.scoring.record_pass import RecordPass
from spectrove.scoring.report import Against, Report, TrackFigures
from spectrove.scoring.resampling import FEW_UNITS, Floats, Subset
from spectrove.scoring.tally import Summary, Tally
from spectrove.version import __version__

Submitted: TypeAlias = "PredictionsLike | Predictions"


@dataclass(frozen=True)
class Evaluation:
    report: Report
    draws: dict[str, Floats]
    """Each score in each resample. Entries to one contract share their resamples."""


@dataclass(frozen=True)
class _Reading:
    """What one set of predictions gave."""

    hash: str
    runtime: float | None
    notes: list[str]
    tallies: list[Tally]
    idle_keys: list[str]


def evaluate(
    contract: BenchmarkContract,
    predictions: Submitted,
    split: str,
    context: Context,
    *,
    tracks: Mapping[str, Submitted] | None = None,
    against: Report | Against | None = None,
    subset: Subset | None = None,
    strict: bool = False,
    stored_hash: str = "",
) -> Evaluation:
    """Score predictions on every track of a split, against data that has the contract's pins.

    Args:
        tracks: The predictions for each of the contract's `held_out` splits.
        against: The same model's report on the contract that a `degradation` names.
        subset: Score only a secret share, and give no breakdowns.
        strict: Refuse a contract whose `breakdowns` or `resampling` have no effect. Otherwise the
            report notes it, so that stored reports and open challenges of such a contract hold.
        stored_hash: The `predictions_hash` of a report that is being verified. It is confirmed
            also if it is of each NaN's own bits, as the first release made it.
    """
    other = _denominator(contract, split, against) if isinstance(against, Report) else against
    main = [replace(each, against=other) for each in formulae(contract, split)]
    entries = [(main, predictions)]
    for name, each in sorted((tracks or {}).items()):
        if name not in contract.held_out or split != "test":
            remedy = suggest(name, contract.held_out) if contract.held_out else "Leave it out."
            raise InputError(f"{split} of {contract.name} has no track {name!r} to enter. {remedy}")
        entries.append((formulae(contract, name), each))
    readings = [_read(*entry, context, with_truth=True) for entry in entries]
    if strict and split == "test" and readings[0].idle_keys:
        raise InputError(f"{contract.name}: {readings[0].idle_keys[0]}")
    digest = _joint(readings)
    if stored_hash and stored_hash != digest:
        read = functools.partial(_read, with_truth=False, hasher=bits_hash)
        if _joint([read(*entry, context) for entry in entries]) == stored_hash:
            digest = stored_hash
    summaries = {each.track: each.summary(subset) for one in readings for each in one.tallies}
    track = _track(contract, split)
    if track not in summaries:
        raise InputError(
            f"The {track} reference of {contract.name} has no value at the times and places of "
            f"{split}. Correct the contract's extent or its split."
        )
    summary, figures = summaries[track], _listed(contract, split, summaries)
    remarks = [note for reading in readings for note in reading.notes] + readings[0].idle_keys
    report = Report(
        contract=contract.name,
        contract_version=contract.version,
        contract_hash=contract.content_hash(),
        split=split,
        primary=contract.primary.key,
        ideal=main[0].ideal if math.isfinite(main[0].ideal) else None,
        scores={**summary.figures.scores, **_facts(contract, summary)},
        intervals=summary.figures.intervals,
        skill=summary.figures.skill,
        breakdowns=summary.figures.breakdowns,
        curves=summary.curves,
        track=track,
        tracks=figures,
        single_track=sum(each.status != "unavailable" for each in figures.values()) == 1,
        notes=[*_notes(main, summary), *remarks],
        against=other,
        runtime_s=readings[0].runtime,
        predictions_hash=digest,
        spectrove_version=__version__,
    )
    return Evaluation(report, summary.draws)


def check_predictions(
    contract: BenchmarkContract,
    predictions: Submitted,
    split: str,
    context: Context,
) -> str:
    """Refuse what `evaluate` would, with no truth at hand, and return the predictions' hash."""
    wanted = formulae(contract, split)
    return _read(wanted, predictions, context, with_truth=False).hash


def _joint(readings: list[_Reading]) -> str:
    hashes = [reading.hash for reading in readings]
    return joint_hash(map(str.encode, hashes)) if hashes[1:] else hashes[0]


def _track(contract: BenchmarkContract, split: str) -> str:
    return split if split in contract.held_out or contract.track == "test" else contract.track


def _read(
    wanted: list[Formula],
    source: Submitted,
    context: Context,
    *,
    with_truth: bool,
    hasher: Hasher = values_hash,
) -> _Reading:
    contract, split = wanted[0].contract, wanted[0].split
    dataset, part = pins.open_inputs(contract, split, context), contract.part(split)
    if with_truth:
        dataset = pins.open_truth(contract, split, context)
    elif part.inputs_dataset:
        dataset = context.dataset(part.dataset)
    pins.check_fit(contract, split, dataset.description)
    expected, track = examples.expected(contract, dataset, with_ids=False), _track(contract, split)
    storage_options = context.options_for(source) if isinstance(source, str | os.PathLike) else None
    references = {track: dataset} if with_truth else {}
    with (
        nullcontext(source)
        if isinstance(source, Predictions)
        else open_predictions(source, expected, storage_options)
    ) as opened:
        typical = functools.partial(typical_label, contract, split, context)
        predictions, notes = in_expected_units(opened, expected, typical)
        if contract.by_record:
            records = RecordPass(wanted, expected, dataset, references.get(track), hasher)
            measured, digest = records.run_over(predictions)
            tallies = [records.tally(track, measured, dataset)] if with_truth else []
        else:
            from spectrove.scoring.field_pass import FieldPass

            names = dict.fromkeys([track, *part.references] if with_truth else [])
            references = {name: pins.open_truth(contract, split, context, name) for name in names}
            fields = FieldPass(wanted, expected, dataset, references, hasher)
            tallies, digest = fields.run_over(predictions)
            notes += fields.notes() if with_truth else ()
    listed = {name for tally in tallies for name in tally.groupings}
    idle_keys = (
        list(groups.idle_keys(contract, [*references.values()], listed)) if with_truth else []
    )
    return _Reading(digest, predictions.runtime, notes, tallies, idle_keys)


def compared_with(contract: BenchmarkContract) -> str:
    """The contract on which a degradation needs the same model's score."""
    for metric in contract.metrics:
        if metric.against:
            return metric.against
    raise InputError(f"{contract.name} compares with no other contract. Leave out --against.")


def _denominator(contract: BenchmarkContract, split: str, report: Report) -> Against:
    wanted = compared_with(contract)
    if (report.contract, report.split) != (wanted, split) or report.value is None:
        raise InputError(
            f"{contract.name} compares with a score on {wanted} ({split}), and this report is on "
            f"{report.contract} ({report.split}). Give the same model's report or predictions."
        )
    return Against(
        contract=wanted,
        value=report.value,
        interval=report.intervals.get(report.primary),
        predictions_hash=report.predictions_hash,
    )


def _listed(
    contract: BenchmarkContract, split: str, summaries: Mapping[str, Summary]
) -> dict[str, TrackFigures]:
    """Every track that a reader would look for, scored or not."""
    listed = {name: summary.figures for name, summary in summaries.items()}
    if not contract.by_record:
        kinds = [*TRACKS, *contract.part(split).references]
        listed = dict.fromkeys(kinds, TrackFigures(status="unavailable")) | listed
    for name in contract.held_out if split == "test" else ():
        listed.setdefault(name, TrackFigures(status="not submitted"))
    return listed


def _facts(contract: BenchmarkContract, summary: Summary) -> Facts:
    return {
        "n_records" if contract.by_record else "n_values": summary.figures.count
    } | summary.facts


def _notes(wanted: list[Formula], summary: Summary) -> Iterator[str]:
    contract, split = wanted[0].contract, wanted[0].split
    if contract.known_faults:
        yield f"Known faults: {contract.known_faults}"
    if other := contract.submission.same_model_as:
        yield f"{contract.name} must be entered with the model that was entered for {other}."
    if not contract.part(split).is_pinned:
        yield "The contract pins no digests, so nothing says that others score on the same data."
    if summary.resampled < FEW_UNITS:
        yield (
            f"The bootstrap has only {summary.resampled} to draw from (records, series or blocks), "
            "so the scores are less sure than any interval says."
        )
    for formula in wanted:
        if summary.figures.scores[formula.metric.key] is None:
            yield f"{formula.metric.key} has no value: {formula.why_undefined()}."
