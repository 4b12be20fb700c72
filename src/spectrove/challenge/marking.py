"""An entry's scores, from the one scorer."""

import math
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from spectrove.challenge import screening
from spectrove.challenge.entries import Claim
from spectrove.challenge.ledger import Draws, Mark, Verdict
from spectrove.challenge.seeds import Seed
from spectrove.challenge.venue import Venue
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import MetricSpec
from spectrove.datasets.reader import StoredDataset
from spectrove.errors import InputError, suggest
from spectrove.io.roots import Root
from spectrove.scoring import examples
from spectrove.scoring.predictions.interface import Expected
from spectrove.scoring.predictions.writing import extensions
from spectrove.scoring.report import Report
from spectrove.scoring.resampling import Subset
from spectrove.scoring.scorer import Evaluation, evaluate

OPEN_DIGITS = 4
"""All 16 digits of one score could spell out which of some 50 records are in the subset."""

_ALL_DIGITS = 17
_LARGEST = 1e300
_SCORING_BYTES = 64 << 20
_SIGNED = {"bias"}
"""A prediction less its bias is the mean of the hidden labels."""


class Marked(NamedTuple):
    mark: Mark
    draws: Draws


def size_limits(contract: BenchmarkContract, splits: Collection[str], root: Root) -> dict[str, int]:
    """The most bytes that the predictions of each of these splits may take."""
    known = contract.test_splits
    if unknown := [split for split in splits if split not in known]:
        raise InputError(f"{contract.name} has no track {unknown[0]!r}. {suggest('', known)}")
    if "test" not in splits:
        raise InputError("It has no predictions for the test split. Add them.")
    return {split: _expected(contract, split, root).max_bytes for split in splits}


def handiest_format(contract: BenchmarkContract, root: Root) -> str:
    return extensions(_expected(contract, "test", root))[0]


def _expected(contract: BenchmarkContract, split: str, root: Root) -> Expected:
    return examples.expected(contract, StoredDataset(root, contract.part(split).dataset))


class Scored(NamedTuple):
    whole: Evaluation
    on_subset: Marked
    """With its signed scores."""
    is_all: bool
    """Whether the subset is the whole test set, as when that is a single series or block."""

    def before_close(self, contract: BenchmarkContract) -> Marked:
        """What may be told while the labels are hidden."""
        mark, draws = self.on_subset
        if self.is_all:
            blank = dict.fromkeys(mark.scores)
            mark, draws = replace(mark, scores=blank, intervals={}), [None] * len(draws)
        return Marked(_unsigned(mark, contract), draws)


def score(
    venue: Venue,
    seed: Seed,
    claim: Claim,
    folder: Path,
    against: Report | None = None,
    stored_hash: str = "",
) -> Scored:
    """Score trusted files in `folder`, in this process."""
    tracks = {split: folder / name for split, name in claim.predictions.items()}
    contract, main = venue.contracts[claim.contract], tracks.pop("test")
    scoring = partial(evaluate, contract, main, "test", venue.public, tracks=tracks)
    # On all of the data first, so that no refusal can depend on the subset.
    whole = scoring(against=against, stored_hash=stored_hash)
    part = scoring(subset=Subset(venue.challenge.terms.subset, seed.key("subset")))
    counts = {found.report.tracks[found.report.track].count for found in (whole, part)}
    return Scored(whole, marked(part, OPEN_DIGITS), len(counts) == 1)


def score_in_child(
    venue: Venue,
    seed: Seed,
    claim: Claim,
    folder: Path,
    against: Report | None = None,
    stored_hash: str = "",
) -> Scored:
    """Score a stranger's files. The limits leave room for all that passed `screen`, and truth."""
    contract = venue.contracts[claim.contract]
    size = 2 * sum(size_limits(contract, claim.predictions, venue.public).values())
    for name in contract.datasets(*claim.predictions):
        dataset = StoredDataset(venue.public, name).description
        size += sum(
            dataset.row_bytes(label) * dataset.shape(label)[0] for label in dataset.held(truth=True)
        )
    work = partial(score, venue, seed, claim, folder, against, stored_hash)
    return screening.in_child(work, screening.Limits.for_size(size + _SCORING_BYTES))


def open_key(metric: MetricSpec) -> str:
    """The name under which a score is shown before the close."""
    return f"abs_{metric.key}" if metric.kind in _SIGNED else metric.key


def without_signs(venue: Venue, verdict: Verdict) -> Verdict:
    """A verdict as it may be shown. One that an earlier release gave can hold signed scores."""
    if not (verdict.mark and verdict.claim):
        return verdict
    return replace(verdict, mark=_unsigned(verdict.mark, venue.contracts[verdict.claim.contract]))


def _unsigned(mark: Mark, contract: BenchmarkContract) -> Mark:
    """`mark` without its signed scores. One that ranks the entries keeps its magnitude."""
    scores, intervals, primary = dict(mark.scores), dict(mark.intervals), contract.primary
    if primary.kind in _SIGNED and primary.key in scores:
        value = scores[primary.key]
        scores = {open_key(primary): value and abs(value), **scores}
        if span := intervals.get(primary.key):
            nearest, farthest = sorted(map(abs, span))
            intervals[open_key(primary)] = (0 if span[0] < 0 < span[1] else nearest, farthest)
    for metric in contract.metrics:
        if metric.kind in _SIGNED:
            scores.pop(metric.key, None)
            intervals.pop(metric.key, None)
    return replace(mark, scores=scores, intervals=intervals)


def marked(evaluation: Evaluation, digits: int = _ALL_DIGITS) -> Marked:
    def cut(value: float) -> float:
        # Rounding up to infinity would give a record that JSON can't hold.
        return float(f"{max(-_LARGEST, min(value, _LARGEST)):.{digits}g}")

    report = evaluation.report
    figures = report.tracks[report.track]
    mark = Mark(
        scores={key: each and cut(each) for key, each in figures.scores.items()},
        intervals={key: (cut(low), cut(high)) for key, (low, high) in figures.intervals.items()},
        runtime_s=report.runtime_s,
    )
    draws = evaluation.draws[report.primary].tolist()
    return Marked(mark, [each if math.isfinite(each) else None for each in draws])
