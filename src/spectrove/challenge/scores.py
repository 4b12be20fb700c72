"""Checking and scoring an entry, and what may be told of its scores while the labels are hidden."""

import dataclasses
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from spectrove.challenge import screening
from spectrove.challenge.entries import Entry
from spectrove.challenge.ledger import EntryScores, EntryVerdict
from spectrove.challenge.storage import ChallengeStorage
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.metric_uses import metric_class
from spectrove.contracts.registry import Standing
from spectrove.contracts.terms import MetricSpec
from spectrove.datasets.context import Context
from spectrove.errors import InputError, SpectroveError, suggest
from spectrove.metrics.bootstrap import Subset
from spectrove.metrics.metric import json_numbers
from spectrove.scoring import examples
from spectrove.scoring.predictions.datatypes import Expected
from spectrove.scoring.predictions.writing import extensions
from spectrove.scoring.scorer import Evaluation, ModelEntry, check_predictions, evaluate

OPEN_DIGITS = 4
"""All 16 digits of one score could spell out which of some 50 records are in the subset."""

_ALL_DIGITS = 17
_COMMAND = "spectrove challenge close"
_LARGEST = 1e300
_SCORING_BYTES = 64 << 20


class RankedScores(NamedTuple):
    """What a leaderboard needs of an entry."""

    scores: EntryScores
    draws: list[float | None]
    """The primary score's bootstrap values, from which ties follow."""


class ScoredEntry(NamedTuple):
    whole: Evaluation
    on_subset: EntryScores
    """With their signs."""
    shown: RankedScores
    """What may be told while the labels are hidden."""
    subset_is_whole: bool
    """Whether the subset is the whole test set, as when that is a single series or block."""


def size_limits(
    contract: BenchmarkContract, splits: Collection[str], context: Context
) -> dict[str, int]:
    """The most bytes that the predictions of each of these splits may take."""
    known = contract.test_splits
    if unknown := [split for split in splits if split not in known]:
        raise InputError(f"{contract.name} has no track {unknown[0]!r}. {suggest('', known)}")
    if "test" not in splits:
        raise InputError("It has no predictions for the test split. Add them.")
    return {split: _expected(contract, split, context).max_bytes for split in splits}


def default_extension(contract: BenchmarkContract, context: Context) -> str:
    """That of the simplest format which can hold the contract's predictions."""
    return extensions(_expected(contract, "test", context))[0]


def _expected(contract: BenchmarkContract, split: str, context: Context) -> Expected:
    return examples.expected(contract, context.dataset(contract.part(split).dataset))


def screen(contract: BenchmarkContract, files: Mapping[str, Path], context: Context) -> None:
    """Raise `InputError` if the files can't be scored, and `StorageError` if we couldn't tell.

    It reads no truth, so its messages can be passed on to a team. Nor is its child process sent
    any: the copy of `context` has no dataset open.
    """
    size = sum(size_limits(contract, files, context).values())
    work = partial(_check, contract, files, dataclasses.replace(context))
    screening.in_child(work, screening.Limits.for_size(size))


def _check(contract: BenchmarkContract, files: Mapping[str, Path], context: Context) -> None:
    for split, path in files.items():
        try:
            check_predictions(contract, path, split, context)
        except SpectroveError as error:
            # Any error that names the file, such as a lost chunk, is the file's fault too.
            if str(path) in str(error):
                raise InputError(str(error).replace(f"{path.parent}/", "")) from error
            raise


def score(storage: ChallengeStorage, entry: Entry, **options: Any) -> ScoredEntry:
    """Score a trusted local entry. `options` are `ModelEntry`'s, for the whole test set."""
    contract, tracks = storage.contracts[entry.manifest.contract], entry.paths
    main, model = tracks.pop("test"), entry.manifest.model
    scoring = partial(evaluate, contract, split="test", context=storage.context)
    options |= {"name": model.name, "model_hash": model.hash or "", "command": _COMMAND}
    # On all of the data first, so no refusal depends on the subset.
    whole = scoring(ModelEntry(main, tracks, **options), standing=Standing("pre-registered", None))
    subset = Subset(storage.rules.terms.subset, storage.seed.key("subset"))
    part = scoring(ModelEntry(main, tracks), subset=subset)
    scores, draws = ranked_scores(part, OPEN_DIGITS)
    shown = _unsigned(scores, contract)
    counts = {found.report.tracks[found.report.track].count for found in (whole, part)}
    if is_whole := len(counts) == 1:
        shown = replace(shown, scores=dict.fromkeys(shown.scores), intervals={})
        draws = [None] * len(draws)
    return ScoredEntry(whole, scores, RankedScores(shown, draws), is_whole)


def score_in_child(storage: ChallengeStorage, entry: Entry, **options: Any) -> ScoredEntry:
    """Score a stranger's files. The limits leave room for all that passed `screen`, and truth."""
    contract, context = storage.contracts[entry.manifest.contract], storage.context
    size = _SCORING_BYTES + 2 * sum(size_limits(contract, entry.paths, context).values())
    for name in contract.datasets(*entry.paths):
        dataset = context.dataset(name).description
        labels = dataset.held(truth=True)
        size += sum(dataset.row_bytes(label) * dataset.shape(label)[0] for label in labels)
    context.forget()  # Open datasets are not sent along.
    work = partial(score, storage, entry, **options)
    return screening.in_child(work, screening.Limits.for_size(size))


def open_key(metric: MetricSpec) -> str:
    """The name under which a score is shown before the close."""
    return f"abs_{metric.key}" if metric_class(metric).is_signed else metric.key


def without_signs(storage: ChallengeStorage, verdict: EntryVerdict) -> EntryVerdict:
    """A verdict as it may be shown. One that an earlier release gave can hold signed scores."""
    if not (verdict.mark and verdict.claim):
        return verdict
    contract = storage.contracts[verdict.claim.contract]
    return replace(verdict, mark=_unsigned(verdict.mark, contract))


def _unsigned(full: EntryScores, contract: BenchmarkContract) -> EntryScores:
    """`full` without its signed scores. One that ranks the entries keeps its magnitude.

    A prediction less its bias, for example, is the mean of the hidden labels.
    """
    scores, intervals, primary = dict(full.scores), dict(full.intervals), contract.primary
    if metric_class(primary).is_signed and primary.key in scores:
        value = scores[primary.key]
        scores = {open_key(primary): value and abs(value), **scores}
        if span := intervals.get(primary.key):
            nearest, farthest = sorted(map(abs, span))
            intervals[open_key(primary)] = (0 if span[0] < 0 < span[1] else nearest, farthest)
    for metric in contract.metrics:
        if metric_class(metric).is_signed:
            scores.pop(metric.key, None)
            intervals.pop(metric.key, None)
    return replace(full, scores=scores, intervals=intervals)


def ranked_scores(evaluation: Evaluation, digits: int = _ALL_DIGITS) -> RankedScores:
    def rounded(value: float) -> float:
        # Rounding up to infinity would give a record that JSON can't hold.
        return float(f"{max(-_LARGEST, min(value, _LARGEST)):.{digits}g}")

    report = evaluation.report
    figures = report.tracks[report.track]
    values = {key: value and rounded(value) for key, value in figures.scores.items()}
    spans = {key: (rounded(low), rounded(high)) for key, (low, high) in figures.intervals.items()}
    scores = EntryScores(scores=values, intervals=spans, runtime_s=report.runtime_s)
    return RankedScores(scores, json_numbers(evaluation.draws[report.primary]))
