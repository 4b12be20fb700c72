"""An entry's scores, from the one scorer."""

import math
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from spectrove.challenge.entries import Claim
from spectrove.challenge.ledger import Draws, Mark
from spectrove.challenge.seeds import Seed
from spectrove.challenge.venue import Venue
from spectrove.errors import InputError, suggest
from spectrove.formats.predictions.interface import Expected
from spectrove.formats.predictions.writing import extensions
from spectrove.scoring import examples
from spectrove.scoring.contract import BenchmarkContract
from spectrove.scoring.report import Report
from spectrove.scoring.resampling import Subset
from spectrove.scoring.scorer import Evaluation, evaluate
from spectrove.store.reader import Split
from spectrove.store.root import Root

OPEN_DIGITS = 4
"""All 16 digits of one score could spell out which of some 50 records are in the subset."""

_ALL_DIGITS = 17
_LARGEST = 1e300


class Marked(NamedTuple):
    mark: Mark
    draws: Draws


def blind_splits(contract: BenchmarkContract) -> list[str]:
    return ["test", *contract.held_out]


def size_limits(contract: BenchmarkContract, splits: Collection[str], root: Root) -> dict[str, int]:
    """The most bytes that the predictions of each of these splits may take."""
    known = blind_splits(contract)
    if unknown := [split for split in splits if split not in known]:
        raise InputError(f"{contract.name} has no track {unknown[0]!r}. {suggest('', known)}")
    if "test" not in splits:
        raise InputError("It has no predictions for the test split. Add them.")
    return {split: _expected(contract, split, root).max_bytes for split in splits}


def handiest_format(contract: BenchmarkContract, root: Root) -> str:
    return extensions(_expected(contract, "test", root))[0]


def _expected(contract: BenchmarkContract, split: str, root: Root) -> Expected:
    return examples.expected(contract, Split(root, contract.part(split).dataset))


def scored(
    venue: Venue,
    claim: Claim,
    folder: Path,
    *,
    against: Report | None = None,
    subset: Subset | None = None,
) -> Evaluation:
    """The evaluation of an entry whose files are in `folder`."""
    tracks = {split: folder / name for split, name in claim.predictions.items()}
    contract, main = venue.contracts[claim.contract], tracks.pop("test")
    return evaluate(
        contract, main, "test", venue.public, tracks=tracks, against=against, subset=subset
    )


def on_subset(venue: Venue, seed: Seed, claim: Claim, folder: Path) -> Marked:
    subset = Subset(venue.challenge.terms.subset, seed.key("subset"))
    return marked(scored(venue, claim, folder, subset=subset), OPEN_DIGITS)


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
