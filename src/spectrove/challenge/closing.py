"""The close: the seed, the truth and the entries become public, and all is scored in full."""

from spectrove.challenge import stored
from spectrove.challenge.board import Leaderboard
from spectrove.challenge.entries import CLAIM, copy_files
from spectrove.challenge.evaluating import evaluate
from spectrove.challenge.judging import accepted
from spectrove.challenge.leaderboard import leaderboard, publish
from spectrove.challenge.ledger import Ledger, Record
from spectrove.challenge.marking import blind_splits, marked
from spectrove.challenge.results import Results, rescored
from spectrove.challenge.rules import now, shown
from spectrove.challenge.teams import invited
from spectrove.challenge.venue import FINAL, RESULTS, Venue, entry_key, report_key
from spectrove.errors import InputError, StorageError
from spectrove.publishing.mirroring import copy_stores, list_contents
from spectrove.store.reader import Split


def close(venue: Venue, *, early: bool = False) -> Leaderboard:
    """Close a challenge, or finish a close that was cut short."""
    ledger, end = Ledger(venue.private), venue.challenge.terms.end
    if not ledger.closed:
        if now() <= end and not early:
            raise InputError(
                f"Entries are taken until {shown(end)}, and the close publishes the truth for "
                "good. Wait, or pass --early."
            )
        for receipt, why in evaluate(venue).undecided.items():
            raise StorageError(
                f"{receipt} has no verdict yet: {why} Close again when it can be read, "
                "or remove it from the inbox."
            )
    while not (closed := ledger.closed):
        ledger.append(Record(format=1, closed=now()))
    if not venue.private.exists(FINAL):
        verdicts = [each for each in ledger.verdicts if each.status != "refused"]
        teams = invited(venue)
        results = Results(
            format=1,
            challenge=venue.hash,
            closed=closed,
            seed=venue.seed.digits,
            teams={each.team: teams[each.team].name for each in verdicts if each.team},
            verdicts=verdicts,
        )
        venue.private.create(FINAL, stored.encode(_disclosed(venue, results)))
    publish(venue, ledger)
    return stored.read(venue.private, FINAL, Leaderboard)


def _disclosed(venue: Venue, results: Results) -> Leaderboard:
    names = {n for each in venue.contracts.values() for n in each.datasets(*blind_splits(each))}
    splits = [Split(venue.public, name) for name in sorted(names)]
    copy_stores([each.truth for each in splits if each.public.manifest.truth_digest], venue.public)
    list_contents(venue.public)
    for receipt, claim in accepted(results.verdicts):
        key = entry_key(receipt)
        copy_files(claim.files, venue.private, key, venue.public, key)
        venue.public.write(f"{key}/{CLAIM}", venue.private.read(f"{key}/{CLAIM}"))
    marks = {}
    for receipt, _, _, evaluation in rescored(venue, results):
        venue.public.write(report_key(receipt), evaluation.report.to_json())
        marks[receipt] = marked(evaluation)
    venue.public.write(RESULTS, stored.encode(results))
    return leaderboard(venue, results.verdicts, marks, results.teams, results.closed, results.seed)
