"""How a challenge stands, for anyone, for a team, or for its organiser."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal, Self

import msgspec
from msgspec.structs import replace

from spectrove.challenge.inbox import Team, invited
from spectrove.challenge.leaderboard import plain_text
from spectrove.challenge.ledger import EntryScores, EntryVerdict, Ledger, tries_left
from spectrove.challenge.rules import ChallengeTerms, ContractRules, Phase, format_time, now
from spectrove.challenge.scores import without_signs
from spectrove.challenge.storage import RESULTS, RULES, ChallengeStorage
from spectrove.scoring.report import number
from spectrove.text_tables import text_table


class EntryStatus(msgspec.Struct, frozen=True):
    receipt: str
    status: Literal["scored", "repeated", "refused", "waiting"] = "waiting"
    contract: str = ""
    model: str = ""
    received: datetime | None = None
    reason: str = ""
    mark: EntryScores | None = None

    @classmethod
    def of(cls, verdict: EntryVerdict) -> Self:
        claim, receipt = verdict.claim, verdict.receipt
        about = (claim.contract, claim.model.name) if claim else ("", "")
        return cls(receipt, verdict.status, *about, verdict.received, verdict.reason, verdict.mark)


def entries_table(entries: Iterable[EntryStatus]) -> str:
    def outcome(entry: EntryStatus) -> str:
        primary = list(entry.mark.scores.items())[:1] if entry.mark else []
        return plain_text(entry.reason) + "".join(f"{key} {number(x)}" for key, x in primary)

    rows = ((e.receipt, e.contract, plain_text(e.model), e.status, outcome(e)) for e in entries)
    return text_table(rows)


class TeamStatus(msgspec.Struct, frozen=True):
    id: str
    name: str
    emails: list[str]
    tries_left: dict[str, int]
    entries: list[EntryStatus]


class ChallengeStatus(msgspec.Struct, frozen=True):
    phase: Phase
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


def status(storage: ChallengeStorage, own: Team | None) -> ChallengeStatus:
    """The rules, with the entries of one's `own` team or, for the organiser, of all."""
    rules, is_closed = storage.rules, storage.public.exists(RESULTS)
    is_organiser = not own and storage.public.has_private and storage.private.exists(RULES)
    ledger = Ledger(storage.private) if is_organiser else None
    # The close scores all that it finds, so what it has left came after it.
    outcome = ("refused", "It came after the close.") if is_closed else ("waiting", "")

    def team_status(team: Team) -> TeamStatus:
        if ledger:
            decided = ledger.of_team(team.id)
            emails = {r.email for r in ledger.records if r.email and r.verdict in decided}
            unread = [EntryStatus(receipt=receipt) for receipt in team.receipts(decided)]
        else:
            decided, emails = [without_signs(storage, v) for v in team.replies()], set()
            unread = [EntryStatus.of(upload.verdict) for upload in team.waiting(decided)]
        unread = [replace(e, status=outcome[0], reason=outcome[1], received=None) for e in unread]
        left = {c.contract: tries_left(rules, decided, c.contract) for c in rules.contests}
        entries = [*map(EntryStatus.of, decided), *unread]
        return TeamStatus(team.id, team.name, sorted(emails), left, entries)

    teams = [team_status(team) for team in ([own] if own else invited(storage) if ledger else [])]
    phase: Phase = "closed" if is_closed else rules.terms.phase(now())
    return ChallengeStatus(phase, storage.hash, rules.terms, rules.contests, teams)
