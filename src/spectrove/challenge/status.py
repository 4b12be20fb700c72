"""How a challenge stands, for anyone, for a team, or for its organiser."""

from datetime import datetime
from functools import partial
from typing import Literal

import msgspec

from spectrove.challenge import dropbox, inbox
from spectrove.challenge.judging import tries_left
from spectrove.challenge.ledger import Ledger, Mark, Verdict
from spectrove.challenge.marking import without_signs
from spectrove.challenge.rules import Challenge, Contest, Phase, Terms, now
from spectrove.challenge.submitting import waiting
from spectrove.challenge.teams import Token, invited
from spectrove.challenge.venue import RESULTS, RULES, Venue


class EntryStatus(msgspec.Struct, frozen=True, kw_only=True):
    receipt: str
    status: Literal["scored", "repeated", "refused", "waiting"]
    contract: str = ""
    model: str = ""
    received: datetime | None = None
    reason: str = ""
    mark: Mark | None = None


class TeamStatus(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    name: str = ""
    emails: list[str] = []
    tries_left: dict[str, int]
    entries: list[EntryStatus]


class Overview(msgspec.Struct, frozen=True, kw_only=True):
    phase: Phase | Literal["closed"]
    challenge_hash: str
    terms: Terms
    contracts: tuple[Contest, ...]
    teams: list[TeamStatus]
    """The token's own; all of them for the organiser; else none."""


def status(venue: Venue, token: Token | None = None) -> Overview:
    challenge, teams, closed = venue.challenge, [], venue.public.exists(RESULTS)
    # The close scores all that it finds, so what it has left came after it.
    unread_entry = (
        partial(EntryStatus, status="refused", reason="It came after the close.")
        if closed
        else partial(EntryStatus, status="waiting")
    )
    if token:
        dropbox.check_owner(venue.inbox, token.team)
        decided = [without_signs(venue, reply) for reply in inbox.replies(venue.inbox, token.team)]
        unread = [
            unread_entry(receipt=receipt, contract=c.contract, model=c.model.name)
            for receipt, c in waiting(venue, token, decided)
        ]
        teams.append(_team(challenge, token.team, decided, unread))
    elif venue.public.has_private and venue.private.exists(RULES):
        ledger = Ledger(venue.private)
        for team, each in invited(venue).items():
            decided = ledger.of_team(team)
            receipts = set(inbox.sealed(venue.inbox, team)) - {one.receipt for one in decided}
            unread = [unread_entry(receipt=one) for one in sorted(receipts)]
            emails = {r.email for r in ledger.records if r.email and r.verdict in decided}
            own = _team(challenge, team, decided, unread)
            teams.append(msgspec.structs.replace(own, name=each.name, emails=sorted(emails)))
    return Overview(
        phase="closed" if closed else challenge.terms.phase(now()),
        challenge_hash=venue.hash,
        terms=challenge.terms,
        contracts=challenge.contests,
        teams=teams,
    )


def entry_status(verdict: Verdict) -> EntryStatus:
    return EntryStatus(
        receipt=verdict.receipt,
        status=verdict.status,
        contract=verdict.claim.contract if verdict.claim else "",
        model=verdict.claim.model.name if verdict.claim else "",
        received=verdict.received,
        reason=verdict.reason,
        mark=verdict.mark,
    )


def _team(
    challenge: Challenge, team: str, decided: list[Verdict], unread: list[EntryStatus]
) -> TeamStatus:
    names = [each.contract for each in challenge.contests]
    return TeamStatus(
        id=team,
        tries_left={name: tries_left(challenge, decided, name) for name in names},
        entries=[*map(entry_status, decided), *unread],
    )
