"""The organiser's round: a verdict for each new entry, then the replies and the leaderboard.

Every step either is the same whenever it is done, or is one exclusive write. So a round can be
killed at any point, or run beside another.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from spectrove.challenge import dropbox, inbox, marking, stored
from spectrove.challenge.entries import CLAIM, Claim, check_sizes, copy_files, receipt_of
from spectrove.challenge.inbox import Signed
from spectrove.challenge.judging import judge
from spectrove.challenge.leaderboard import publish
from spectrove.challenge.ledger import Ledger, Record, Verdict
from spectrove.challenge.rules import now
from spectrove.challenge.screening import LimitError, screen
from spectrove.challenge.teams import Team, invited
from spectrove.challenge.venue import Venue, entry_key, sent_key
from spectrove.errors import InputError, StorageError
from spectrove.io.files import check_size
from spectrove.io.roots import Root, in_parallel
from spectrove.progress import progress

MAX_FREE = 200
"""Past this many that cost no try, a team's uploads are no longer read."""

_MAX_REASON = 1000
_Roll = dict[str, list[str] | None]
"""Each team's receipts, or `None` where its folder could not be listed."""


@dataclass
class Round:
    verdicts: list[Verdict] = field(default_factory=list)
    """Those that this round gave."""
    undecided: dict[str, str] = field(default_factory=dict)
    """By receipt or folder, why an entry could not be read for now. The next round tries again."""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Arrival:
    receipt: str
    received: datetime
    signed: Signed | InputError

    @property
    def order(self) -> tuple[datetime, datetime, str]:
        sent = self.signed.claim.sent if isinstance(self.signed, Signed) else None
        return self.received, sent or self.received, self.receipt


def evaluate(venue: Venue) -> Round:
    ledger, teams, done = Ledger(venue.private), invited(venue), Round()
    dropbox.mend(venue.inbox)
    if not ledger.closed:
        started = now()
        sealed = _sealed(venue, list(teams), done)
        rolls = _rolls(venue, started, sealed)
        decided = {(each.team, each.receipt) for each in ledger.verdicts}
        new = {team: [r for r in sealed[team] or () if (team, r) not in decided] for team in teams}
        with progress("evaluate", sum(map(len, new.values())), "entry") as advance:
            for team, receipts in new.items():
                _decide_all(venue, ledger, team, teams[team], receipts, rolls, done)
                advance(len(receipts))
    for team in {each.team for each in ledger.verdicts} & teams.keys():
        replied = inbox.replied(venue.inbox, team)
        for number, verdict in enumerate(ledger.of_team(team)):
            if verdict.receipt not in replied:
                inbox.reply(venue.inbox, number, marking.without_signs(venue, verdict))
    publish(venue, ledger)
    return done


def _sealed(venue: Venue, teams: list[str], done: Round) -> _Roll:
    def receipts(team: str) -> list[str] | None:
        try:
            return inbox.sealed(venue.inbox, team)
        except OSError as error:  # On a shared disk, a team's umask is enough.
            done.undecided[sent_key(team)] = str(error)
            return None

    return dict(zip(teams, in_parallel(receipts, teams, venue.inbox), strict=True))


def _rolls(venue: Venue, started: datetime, sealed: _Roll) -> dict[datetime, _Roll]:
    """What the inbox held at the first round after each time limit that has passed.

    Whatever appears later is late, whichever time the store gives it.
    """
    terms, rolls = venue.challenge.terms, {}
    for name, limit in (("deadline", terms.deadline), ("corrections", terms.corrections_until)):
        if limit and started > limit:
            key = f"challenge/roll-at-{name}.json"
            venue.private.create(key, stored.encode(sealed))
            rolls[limit] = stored.read(venue.private, key, _Roll)
    return rolls


def _decide_all(
    venue: Venue,
    ledger: Ledger,
    team_id: str,
    team: Team,
    receipts: list[str],
    rolls: dict[datetime, _Roll],
    done: Round,
) -> None:
    def arrive(receipt: str) -> _Arrival:
        seen = {limit: roll.get(team_id, []) for limit, roll in rolls.items()}
        missed = [limit for limit, each in seen.items() if each is not None and receipt not in each]
        times = [inbox.arrival(venue.inbox, team_id, receipt)]
        received = max(times + [limit + timedelta(seconds=1) for limit in missed])
        try:
            return _Arrival(receipt, received, inbox.signed(venue, team_id, team.key, receipt))
        except InputError as refusal:
            return _Arrival(receipt, received, refusal)

    room = MAX_FREE - sum(each.status != "scored" for each in ledger.of_team(team_id))
    if len(receipts) > room:
        done.notes.append(
            f"{len(receipts) - max(room, 0)} uploads of team {team_id} were not read."
        )
    left = receipts[: max(room, 0)]
    try:
        arrivals = sorted(in_parallel(arrive, left, venue.inbox), key=lambda each: each.order)
        for arrival in arrivals:
            if verdict := _decide(venue, ledger, team_id, arrival):
                done.verdicts.append(verdict)
            left.remove(arrival.receipt)
    except Exception as error:
        # Whatever it is, other teams go on. This one's later verdicts depend on the missing one.
        done.undecided |= dict.fromkeys(left, str(error) or type(error).__name__)


def _decide(venue: Venue, ledger: Ledger, team: str, arrival: _Arrival) -> Verdict | None:
    """Record a verdict, unless another round does so first."""
    signed, scored = arrival.signed, None
    refusal = Verdict(
        format=1,
        receipt=arrival.receipt,
        team=team,
        received=arrival.received,
        status="refused",
        claim=signed.claim if isinstance(signed, Signed) else None,
    )
    ledger.refresh()
    while not ledger.closed:
        earlier = ledger.of_team(team)
        if any(each.receipt == arrival.receipt for each in earlier):
            break
        try:
            if isinstance(signed, InputError):
                raise signed
            status = judge(venue.challenge, earlier, signed.claim, arrival.received)
            scored = scored or _taken(venue, signed, arrival.receipt)
            verdict = replace(refusal, status=status, mark=scored.mark)
            record = Record(format=1, verdict=verdict, email=signed.email, draws=scored.draws)
        except InputError as error:
            record = Record(format=1, verdict=replace(refusal, reason=str(error)[:_MAX_REASON]))
        if ledger.append(record):
            return record.verdict
    return None


def _taken(venue: Venue, signed: Signed, receipt: str) -> marking.Marked:
    """Copy an entry out of the inbox, score the copy, and keep it."""
    claim = signed.claim
    contract = venue.contracts[claim.contract]
    limits = marking.size_limits(contract, claim.predictions, venue.public)
    for split, name in claim.predictions.items():
        check_size(claim.size(split), limits[split], name)
    check_sizes(claim.files, venue.inbox, sent := inbox.folder(claim.team, receipt))
    with TemporaryDirectory(prefix="spectrove-") as scratch:
        staged, folder = Root.at(scratch), Path(scratch, "files")
        copy_files(claim.files, venue.inbox, sent, staged, "files")
        files = {split: folder / name for split, name in claim.predictions.items()}
        try:
            screen(contract, files, venue.public, sum(limits.values()))
        except InputError as error:
            raise InputError(str(error).replace(f"{folder}/", "")) from error
        try:
            scored = marking.score_in_child(venue, venue.seed, claim, folder)
        except LimitError as error:
            raise StorageError(f"Its files are sound, but scoring failed. {error}") from error
        except InputError as error:
            # The scorer's own words could quote the truth.
            raise InputError(
                "Its format is right, but its values give no finite score. Try the same model on "
                "the open splits with: spectrove score"
            ) from error
        keep(venue, claim, signed.content, staged)
    return scored.before_close(contract)


def keep(venue: Venue, claim: Claim, content: bytes, staged: Root) -> None:
    """Keep an entry for the close: its claim's bytes, and the folder `files` of `staged`."""
    key = entry_key(receipt_of(content))
    copy_files(claim.files, staged, "files", venue.private, key)
    venue.private.write(f"{key}/{CLAIM}", content)
