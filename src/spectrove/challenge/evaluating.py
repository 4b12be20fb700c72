"""The organiser's round: a verdict for each new entry, then the replies and the leaderboard.

Every step either is the same whenever it is done, or is one exclusive write. So a round can be
killed at any point, or run beside another.
"""

from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from spectrove.challenge import scores
from spectrove.challenge.entries import Entry, scratch_folder
from spectrove.challenge.inbox import Team, Upload, invited
from spectrove.challenge.leaderboard import plain_text
from spectrove.challenge.ledger import EntryVerdict, Ledger, LedgerRecord, judge
from spectrove.challenge.rules import now
from spectrove.challenge.screening import LimitError
from spectrove.challenge.standings import publish_leaderboard
from spectrove.challenge.status import EntryStatus, entries_table
from spectrove.challenge.storage import ChallengeStorage, entry_key
from spectrove.errors import InputError, StorageError
from spectrove.io.roots import file_at, in_parallel
from spectrove.progress import progress

MAX_FREE = 200
"""Past this many that cost no try, a team's uploads are no longer read."""

_MAX_REASON = 1000
_Listing = dict[str, list[str] | None]
"""Each team's receipts, or `None` where its folder could not be listed."""
_AtLimits = dict[datetime, _Listing]


class EvaluationRound(msgspec.Struct):
    entries: list[EntryStatus] = []
    """Those that got their verdict in this round."""
    undecided: dict[str, str] = {}
    """By receipt or folder, why an entry could not be read for now. The next round tries again."""
    notes: list[str] = []

    def __str__(self) -> str:
        waiting = (f"{name} waits: {plain_text(why)}" for name, why in self.undecided.items())
        return "\n".join([entries_table(self.entries) or "No new entries.", *self.notes, *waiting])


def evaluate(storage: ChallengeStorage) -> EvaluationRound:
    """Run one round, for the organiser."""
    ledger, teams, done = Ledger(storage.private), invited(storage), EvaluationRound()

    def receipts(team: Team) -> tuple[str, list[str] | None]:
        try:
            return team.id, team.receipts()
        except OSError as error:  # On a shared disk, a team's umask is enough.
            done.undecided[team.folder] = str(error)
            return team.id, None

    if not ledger.closed:
        started, listing = now(), dict(in_parallel(receipts, teams, storage.inbox))
        at_limits = _listings_at_limits(storage, started, listing)
        with progress("evaluate", len(teams), "team") as advance:
            for team in teams:
                _decide_team(team, listing[team.id] or [], ledger, at_limits, done)
                advance(1)
    for team in teams:
        if verdicts := ledger.of_team(team.id):
            team.reply(scores.without_signs(storage, verdict) for verdict in verdicts)
    publish_leaderboard(storage, ledger)
    return done


def _listings_at_limits(storage: ChallengeStorage, at: datetime, listing: _Listing) -> _AtLimits:
    """What the inbox held at the first round after each time limit that has passed.

    Whatever appears later is late, whichever time the store gives it.
    """
    terms, listings = storage.rules.terms, {}
    for name, limit in (("deadline", terms.deadline), ("corrections", terms.corrections_until)):
        if limit and at > limit:
            key = f"challenge/roll-at-{name}.json"
            storage.private.create(key, msgspec.json.encode(listing))
            listings[limit] = msgspec.json.decode(storage.private.read(key), type=_Listing)
    return listings


def _decide_team(
    team: Team, receipts: list[str], ledger: Ledger, at_limits: _AtLimits, done: EvaluationRound
) -> None:
    """Give verdicts on a team's new uploads, in the order of their arrival."""
    seen = {limit: listing.get(team.id, []) for limit, listing in at_limits.items()}

    def read(receipt: str) -> Upload:
        missed = [limit for limit, held in seen.items() if held is not None and receipt not in held]
        return team.upload(receipt, not_before=[limit + timedelta(seconds=1) for limit in missed])

    earlier = ledger.of_team(team.id)
    new = sorted(set(receipts) - {verdict.receipt for verdict in earlier})
    room = max(MAX_FREE - sum(verdict.status != "scored" for verdict in earlier), 0)
    left, unread = new[:room], new[room:]
    if unread:
        done.notes.append(f"{len(unread)} uploads of team {team.id} were not read.")
    try:
        for upload in sorted(in_parallel(read, left, team.storage.inbox), key=Upload.order):
            if verdict := _decide(team.storage, ledger, upload):
                done.entries.append(EntryStatus.of(verdict))
            left.remove(upload.verdict.receipt)
    except Exception as error:
        # Whatever it is, other teams go on. This one's later verdicts depend on the missing one.
        done.undecided |= dict.fromkeys(left, str(error) or type(error).__name__)


def _decide(storage: ChallengeStorage, ledger: Ledger, upload: Upload) -> EntryVerdict | None:
    """Record a verdict, unless another round does so first."""
    (refusal, entry, email), scored = upload, None
    ledger.refresh()
    while not ledger.closed:
        earlier = ledger.of_team(refusal.team)
        if any(verdict.receipt == refusal.receipt for verdict in earlier):
            break
        try:
            if not entry:
                raise InputError(refusal.reason)
            status = judge(storage.rules, earlier, entry.manifest, refusal.received)
            scored = scored or _score_and_keep(storage, entry)
            verdict = replace(refusal, status=status, mark=scored.scores)
            record = LedgerRecord(verdict=verdict, email=email, draws=scored.draws)
        except InputError as error:
            record = LedgerRecord(verdict=replace(refusal, reason=str(error)[:_MAX_REASON]))
        if ledger.append(record):
            return record.verdict
    return None


def _score_and_keep(storage: ChallengeStorage, entry: Entry) -> scores.RankedScores:
    """Copy an entry out of the inbox, score the copy, and keep it for the close."""
    contract = storage.contracts[entry.manifest.contract]
    entry.check_sizes(scores.size_limits(contract, entry.manifest.predictions, storage.context))
    with scratch_folder() as folder:
        entry = entry.copy_to(*file_at(folder))
        scores.screen(contract, entry.paths, storage.context)
        try:
            scored = scores.score_in_child(storage, entry)
        except LimitError as error:
            raise StorageError(f"Its files are sound, but scoring failed. {error}") from error
        except InputError as error:
            # The scorer's own words could quote the truth.
            raise InputError(
                "Its format is right, but its values give no finite score. Try the same model on "
                "the open splits with: spectrove score"
            ) from error
        entry.copy_to(storage.private, entry_key(entry.receipt))
    return scored.shown
