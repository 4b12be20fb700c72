"""The close: the seed, the truth and the entries become public, and all is scored in full."""

from spectrove.challenge import stored
from spectrove.challenge.archiving import publish_entries
from spectrove.challenge.board import Leaderboard
from spectrove.challenge.evaluating import evaluate
from spectrove.challenge.leaderboard import leaderboard, publish
from spectrove.challenge.ledger import Ledger, Record
from spectrove.challenge.marking import marked
from spectrove.challenge.results import Results, rescored
from spectrove.challenge.rules import now, shown
from spectrove.challenge.teams import invited
from spectrove.challenge.venue import FINAL, RESULTS, Venue, report_key
from spectrove.errors import InputError, StorageError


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
    publish_entries(venue, results, venue.private, venue.public)
    marks = {}
    for receipt, _, scored in rescored(venue, results):
        venue.public.write(report_key(receipt), scored.whole.report.to_json())
        marks[receipt] = marked(scored.whole)
    venue.public.write(RESULTS, stored.encode(results))
    return leaderboard(venue, results.verdicts, marks, results.teams, results.closed, results.seed)
