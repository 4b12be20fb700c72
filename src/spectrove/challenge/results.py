"""What the close publishes, and the one computation by which it is made and checked."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from spectrove.challenge.entries import Claim, copy_files
from spectrove.challenge.judging import accepted, slot, standing
from spectrove.challenge.ledger import Verdict
from spectrove.challenge.marking import Scored, score_in_child
from spectrove.challenge.rules import Moment
from spectrove.challenge.seeds import Seed
from spectrove.challenge.venue import Venue, entry_key
from spectrove.datasets.manifest import Hash
from spectrove.documents import Document
from spectrove.errors import InputError, StorageError
from spectrove.io.roots import Root
from spectrove.progress import progress
from spectrove.scoring.report import Report
from spectrove.scoring.scorer import Evaluation


class Results(Document, frozen=True, kw_only=True):
    format: Literal[1]
    challenge: Hash
    closed: Moment
    seed: str
    teams: dict[str, str]
    """The names of those with an entry, by id."""
    verdicts: list[Verdict]
    """Of every entry that was not refused, in order."""


def rescored(
    venue: Venue, results: Results, published: Mapping[str, Report] | None = None
) -> Iterator[tuple[str, Claim, Scored]]:
    """Each published entry, checked against its claim and scored again.

    `published` holds the reports that are being verified, by receipt.
    """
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
            known = published[receipt].predictions_hash if published else ""
            with TemporaryDirectory(prefix="spectrove-") as scratch:
                copy_files(claim.files, venue.public, entry_key(receipt), Root.at(scratch), "files")
                folder, base = Path(scratch, "files"), base if base and base.value else None
                try:
                    scored = score_in_child(venue, Seed(results.seed), claim, folder, base, known)
                except (InputError, StorageError) as error:
                    raise type(error)(f"The entry {receipt} was not scored. {error}") from error
            reports[receipt] = scored.whole.report.replace(
                status="pre-registered",
                model=claim.model.name,
                model_hash=claim.model.hash or "",
                command="spectrove challenge close",
            )
            whole = Evaluation(reports[receipt], scored.whole.draws)
            yield receipt, claim, scored._replace(whole=whole)
            advance(1)
