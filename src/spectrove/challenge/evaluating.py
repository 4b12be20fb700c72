"""The organiser's round: a verdict for each new entry, then the replies and the leaderboard.

Every step either is the same whenever it is done, or is one exclusive write. So a round can be
killed at any point, or run beside another.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from spectrove.challenge import inbox, permissions, scores
from spectrove.challenge.entries import check_sizes, local_copy, store_entry
from spectrove.challenge.inbox import SignedEntry
from spectrove.challenge.leaderboard import plain_text
from spectrove.challenge.ledger import EntryVerdict, Ledger, LedgerRecord, judge, new_verdict
from spectrove.challenge.rules import now
from spectrove.challenge.screening import LimitError, screen
from spectrove.challenge.standings import publish_leaderboard
from spectrove.challenge.status import EntryStatus, entries_table
from spectrove.challenge.storage import ChallengeStorage, entry_key, read_json, sent_key, to_json
from spectrove.errors import InputError, StorageError
from spectrove.io.files import check_size
from spectrove.io.roots import in_parallel
from spectrove.progress import progress

MAX_FREE = 200
"""Past this many that cost no try, a team's uploads are no longer read."""

_MAX_REASON = 1000
_InboxListing = dict[str, list[str] | None]
"""Each team's receipts, or `None` where its folder could not be listed."""


class EvaluationRound(msgspec.Struct):
    entries: list[EntryStatus] = []
    """Those that got their verdict in this round."""
    undecided: dict[str, str] = {}
    """By receipt or folder, why an entry could not be read for now. The next round tries again."""
    notes: list[str] = []

    def __str__(self) -> str:
        waiting = (f"{name} waits: {plain_text(why)}" for name, why in self.undecided.items())
        return "\n".join([entries_table(self.entries) or "No new entries.", *self.notes, *waiting])


class _Upload(NamedTuple):
    receipt: str
    received: datetime
    signed: SignedEntry | InputError

    def order(self) -> tuple[datetime, datetime, str]:
        sent = self.signed.manifest.sent if isinstance(self.signed, SignedEntry) else None
        return self.received, sent or self.received, self.receipt


def evaluate(storage: ChallengeStorage) -> EvaluationRound:
    ledger, teams, done = Ledger(storage.private), inbox.invited(storage), EvaluationRound()
    permissions.upgrade_inbox(storage.inbox)
    if not ledger.closed:
        started = now()
        listing = _list_inbox(storage, list(teams), done)
        at_limits = _listings_at_limits(storage, started, listing)
        decided = {(verdict.team, verdict.receipt) for verdict in ledger.verdicts}
        new = {team: [r for r in listing[team] or () if (team, r) not in decided] for team in teams}
        with progress("evaluate", sum(map(len, new.values())), "entry") as advance:
            for team, receipts in new.items():
                _decide_team(storage, ledger, team, teams[team].key, receipts, at_limits, done)
                advance(len(receipts))
    for team in {verdict.team for verdict in ledger.verdicts} & teams.keys():
        replied = inbox.reply_files(storage.inbox, team)
        for number, verdict in enumerate(ledger.of_team(team)):
            if verdict.receipt not in replied:
                inbox.write_reply(storage.inbox, number, scores.without_signs(storage, verdict))
    publish_leaderboard(storage, ledger)
    return done


def _list_inbox(
    storage: ChallengeStorage, teams: list[str], done: EvaluationRound
) -> _InboxListing:
    def receipts(team: str) -> list[str] | None:
        try:
            return inbox.sealed_receipts(storage.inbox, team)
        except OSError as error:  # On a shared disk, a team's umask is enough.
            done.undecided[sent_key(team)] = str(error)
            return None

    return dict(zip(teams, in_parallel(receipts, teams, storage.inbox), strict=True))


def _listings_at_limits(
    storage: ChallengeStorage, started: datetime, listing: _InboxListing
) -> dict[datetime, _InboxListing]:
    """What the inbox held at the first round after each time limit that has passed.

    Whatever appears later is late, whichever time the store gives it.
    """
    terms, listings = storage.rules.terms, {}
    for name, limit in (("deadline", terms.deadline), ("corrections", terms.corrections_until)):
        if limit and started > limit:
            key = f"challenge/roll-at-{name}.json"
            storage.private.create(key, to_json(listing))
            listings[limit] = read_json(storage.private, key, _InboxListing)
    return listings


def _decide_team(
    storage: ChallengeStorage,
    ledger: Ledger,
    team: str,
    key: str,
    receipts: list[str],
    at_limits: dict[datetime, _InboxListing],
    done: EvaluationRound,
) -> None:
    """Give verdicts on a team's new uploads, in the order of their arrival."""
    seen = {limit: listing.get(team, []) for limit, listing in at_limits.items()}

    def read(receipt: str) -> _Upload:
        missed = [limit for limit, held in seen.items() if held is not None and receipt not in held]
        times = [inbox.arrival_time(storage.inbox, team, receipt)]
        received = max(times + [limit + timedelta(seconds=1) for limit in missed])
        try:
            return _Upload(receipt, received, inbox.read_signed(storage, team, key, receipt))
        except InputError as refusal:
            return _Upload(receipt, received, refusal)

    room = max(MAX_FREE - sum(verdict.status != "scored" for verdict in ledger.of_team(team)), 0)
    left, unread = receipts[:room], receipts[room:]
    if unread:
        done.notes.append(f"{len(unread)} uploads of team {team} were not read.")
    try:
        for upload in sorted(in_parallel(read, left, storage.inbox), key=_Upload.order):
            if verdict := _decide(storage, ledger, team, upload):
                done.entries.append(EntryStatus.of(verdict))
            left.remove(upload.receipt)
    except Exception as error:
        # Whatever it is, other teams go on. This one's later verdicts depend on the missing one.
        done.undecided |= dict.fromkeys(left, str(error) or type(error).__name__)


def _decide(
    storage: ChallengeStorage, ledger: Ledger, team: str, upload: _Upload
) -> EntryVerdict | None:
    """Record a verdict, unless another round does so first."""
    (receipt, received, signed), scored = upload, None
    entry = signed.manifest if isinstance(signed, SignedEntry) else None
    refusal = new_verdict(receipt, team, received, "refused", entry)
    ledger.refresh()
    while not ledger.closed:
        earlier = ledger.of_team(team)
        if any(verdict.receipt == receipt for verdict in earlier):
            break
        try:
            if isinstance(signed, InputError):
                raise signed
            status = judge(storage.rules, earlier, signed.manifest, received)
            scored = scored or _score_and_keep(storage, signed, receipt)
            verdict = replace(refusal, status=status, mark=scored.scores)
            record = LedgerRecord(format=1, verdict=verdict, email=signed.email, draws=scored.draws)
        except InputError as error:
            verdict = replace(refusal, reason=str(error)[:_MAX_REASON])
            record = LedgerRecord(format=1, verdict=verdict)
        if ledger.append(record):
            return verdict
    return None


def _score_and_keep(
    storage: ChallengeStorage, signed: SignedEntry, receipt: str
) -> scores.RankedScores:
    """Copy an entry out of the inbox, score the copy, and keep it for the close."""
    entry, contract = signed.manifest, storage.contracts[signed.manifest.contract]
    limits = scores.size_limits(contract, entry.predictions, storage.context)
    for split, name in entry.predictions.items():
        check_size(entry.size(split), limits[split], name)
    check_sizes(entry, storage.inbox, key := inbox.upload_key(entry.team, receipt))
    with local_copy(entry, storage.inbox, key) as folder:
        files = {split: folder / name for split, name in entry.predictions.items()}
        try:
            screen(contract, files, storage.context, sum(limits.values()))
        except InputError as error:
            raise InputError(str(error).replace(f"{folder}/", "")) from error
        try:
            scored = scores.score_in_child(storage, storage.seed, entry, folder)
        except LimitError as error:
            raise StorageError(f"Its files are sound, but scoring failed. {error}") from error
        except InputError as error:
            # The scorer's own words could quote the truth.
            raise InputError(
                "Its format is right, but its values give no finite score. Try the same model on "
                "the open splits with: spectrove score"
            ) from error
        store_entry(entry, signed.content, folder, storage.private, entry_key(receipt))
    return scored.before_close(contract)
