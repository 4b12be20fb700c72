"""What the close publishes, and the one computation by which it is made and checked."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from spectrove.challenge import marking
from spectrove.challenge.entries import Claim, copy_files
from spectrove.challenge.judging import accepted, slot, standing
from spectrove.challenge.ledger import Verdict
from spectrove.challenge.rules import Moment
from spectrove.challenge.venue import Venue, entry_key
from spectrove.documents import Document
from spectrove.progress import progress
from spectrove.scoring.report import Report
from spectrove.scoring.scorer import Evaluation
from spectrove.store.manifest import Hash
from spectrove.store.root import Root


class Results(Document, frozen=True, kw_only=True):
    format: Literal[1]
    challenge: Hash
    closed: Moment
    seed: str
    teams: dict[str, str]
    """The names of those with an entry, by id."""
    verdicts: list[Verdict]
    """Of every entry that was not refused, in order."""


@contextmanager
def fetched(root: Root, receipt: str, claim: Claim) -> Iterator[Path]:
    """A folder with a kept entry's files, checked against its claim."""
    with TemporaryDirectory(prefix="spectrove-") as scratch:
        copy_files(claim.files, root, entry_key(receipt), Root.at(scratch), "files")
        yield Path(scratch, "files")


def rescored(venue: Venue, results: Results) -> Iterator[tuple[str, Claim, Path, Evaluation]]:
    """Each published entry on the whole test set, with the folder that holds it meanwhile."""
    against = {
        name: next((each.against for each in contract.metrics if each.against), None)
        for name, contract in venue.contracts.items()
    }
    entries = sorted(accepted(results.verdicts), key=lambda each: bool(against[each[1].contract]))
    stands, reports = standing(venue.challenge, results.verdicts), dict[str, Report]()
    with progress("score", len(entries), "entry") as advance:
        for receipt, claim in entries:
            other = stands[slot(venue.challenge, claim)].get(against[claim.contract] or "")
            base = (
                reports.get(other[0]) if other and other[1].model.hash == claim.model.hash else None
            )
            with fetched(venue.public, receipt, claim) as folder:
                whole = marking.scored(
                    venue, claim, folder, against=base if base and base.value else None
                )
                reports[receipt] = whole.report.replace(
                    status="pre-registered",
                    model=claim.model.name,
                    model_hash=claim.model.hash or "",
                    command="spectrove challenge close",
                )
                yield receipt, claim, folder, Evaluation(reports[receipt], whole.draws)
            advance(1)
