"""How a challenge stands, for anyone, for a team, or for its organiser."""

from collections.abc import Iterable
from datetime import datetime
from functools import partial
from typing import Literal, Self

import msgspec

from spectrove.challenge import inbox, permissions
from spectrove.challenge.leaderboard import plain_text
from spectrove.challenge.ledger import EntryScores, EntryVerdict, Ledger, tries_left
from spectrove.challenge.rules import ChallengeTerms, ContractRules, Phase, format_time, now
from spectrove.challenge.scores import without_signs
from spectrove.challenge.storage import RESULTS, RULES, ChallengeStorage
from spectrove.scoring.display import number
from spectrove.text_tables import text_table


class EntryStatus(msgspec.Struct, frozen=True, kw_only=True):
    receipt: str
    status: Literal["scored", "repeated", "refused", "waiting"]
    contract: str = ""
    model: str = ""
    received: datetime | None = None
    reason: str = ""
    mark: EntryScores | None = None

    @classmethod
    def of(cls, verdict: EntryVerdict) -> Self:
        return cls(
            receipt=verdict.receipt,
            status=verdict.status,
            contract=verdict.claim.contract if verdict.claim else "",
            model=verdict.claim.model.name if verdict.claim else "",
            received=verdict.received,
            reason=verdict.reason,
            mark=verdict.mark,
        )


def entries_table(entries: Iterable[EntryStatus]) -> str:
    def outcome(entry: EntryStatus) -> str:
        primary = list(entry.mark.scores.items())[:1] if entry.mark else []
        return plain_text(entry.reason) + "".join(f"{key} {number(x)}" for key, x in primary)

    rows = ((e.receipt, e.contract, plain_text(e.model), e.status, outcome(e)) for e in entries)
    return text_table(rows)


class TeamStatus(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    name: str = ""
    emails: list[str] = []
    tries_left: dict[str, int]
    entries: list[EntryStatus]


class ChallengeStatus(msgspec.Struct, frozen=True, kw_only=True):
    phase: Phase | Literal["closed"]
    challenge_hash: str
    terms: ChallengeTerms
    contracts: tuple[ContractRules, ...]
    teams: list[TeamStatus]
    """The token's own; all of them for the organiser; else none."""

    def __str__(self) -> str:
        terms = self.terms
        needs = {"a link to code": terms.require_code, "a model hash": terms.require_model_hash}
        until = terms.corrections_until
        facts = [
            ("challenge", f"{terms.name}: {self.phase}"),
            ("deadline", format_time(terms.deadline)),
            ("corrections", format_time(until) if until else "none"),
            *(
                ("contract", f"{rules.contract} (tries: {rules.tries}, weight: {rules.weight:.3g})")
                for rules in self.contracts
            ),
            ("models a team", terms.models),
            ("entries need", " and ".join(["metadata.json", *filter(needs.get, needs)])),
            ("hash of the rules", self.challenge_hash),
        ]
        parts = [text_table(facts)]
        for team in self.teams:
            who = plain_text(" ".join([team.name or "Your team", *team.emails]))
            left = ", ".join(f"{count} for {name}" for name, count in team.tries_left.items())
            parts += [f"\n{who}. Tries left: {left}", entries_table(team.entries) or "No entries."]
        return "\n".join(parts)


def status(storage: ChallengeStorage, token: inbox.TeamToken | None) -> ChallengeStatus:
    rules, teams, is_closed = storage.rules, [], storage.public.exists(RESULTS)
    # The close scores all that it finds, so what it has left came after it.
    unread_entry = (
        partial(EntryStatus, status="refused", reason="It came after the close.")
        if is_closed
        else partial(EntryStatus, status="waiting")
    )

    def team_status(
        team: str, decided: list[EntryVerdict], unread: list[EntryStatus]
    ) -> TeamStatus:
        left = {c.contract: tries_left(rules, decided, c.contract) for c in rules.contests}
        entries = [*map(EntryStatus.of, decided), *unread]
        return TeamStatus(id=team, tries_left=left, entries=entries)

    if token:
        permissions.check_owner(storage.inbox, token.team)
        decided = [without_signs(storage, v) for v in inbox.read_replies(storage.inbox, token.team)]
        unread = [
            unread_entry(receipt=receipt, contract=entry.contract, model=entry.model.name)
            for receipt, entry in inbox.waiting_entries(storage, token, decided)
        ]
        teams.append(team_status(token.team, decided, unread))
    elif storage.public.has_private and storage.private.exists(RULES):
        ledger = Ledger(storage.private)
        for key, team in inbox.invited(storage).items():
            decided = ledger.of_team(key)
            receipts = set(inbox.sealed_receipts(storage.inbox, key)) - {v.receipt for v in decided}
            own = team_status(key, decided, [unread_entry(receipt=r) for r in sorted(receipts)])
            emails = {r.email for r in ledger.records if r.email and r.verdict in decided}
            teams.append(msgspec.structs.replace(own, name=team.name, emails=sorted(emails)))
    return ChallengeStatus(
        phase="closed" if is_closed else rules.terms.phase(now()),
        challenge_hash=storage.hash,
        terms=rules.terms,
        contracts=rules.contests,
        teams=teams,
    )
