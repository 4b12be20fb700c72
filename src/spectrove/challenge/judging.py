"""The rules of entry, as pure functions of a team's earlier verdicts."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from spectrove.challenge.entries import Claim
from spectrove.challenge.ledger import Status, Verdict
from spectrove.challenge.rules import Challenge, shown
from spectrove.errors import InputError, first_few

Slot = tuple[str, str]
"""A row of the leaderboard: a team, and one of its models."""


def slot(challenge: Challenge, claim: Claim) -> Slot:
    """A team with one model may rename it."""
    named = challenge.terms.models > 1 or not claim.team
    return claim.team, " ".join(claim.model.name.casefold().split()) * named


def accepted(verdicts: Iterable[Verdict]) -> Iterator[tuple[str, Claim]]:
    """The receipt and the claim of each entry that was not refused."""
    return ((v.receipt, v.claim) for v in verdicts if v.claim and v.status != "refused")


def tries_left(challenge: Challenge, earlier: Iterable[Verdict], contract: str) -> int:
    used = sum(v.status == "scored" for v in earlier if v.claim and v.claim.contract == contract)
    return challenge.contest(contract).tries - used


def standing(
    challenge: Challenge, verdicts: Iterable[Verdict]
) -> dict[Slot, dict[str, tuple[str, Claim]]]:
    """By contract, the entries that count: each model's latest, while it is still that model's."""
    latest: dict[Slot, dict[str, tuple[str, Claim]]] = {}
    for receipt, claim in accepted(verdicts):
        entries = latest.setdefault(slot(challenge, claim), {})
        entries.pop(claim.contract, None)
        entries[claim.contract] = (receipt, claim)
    return {
        key: {name: each for name, each in entries.items() if _same(challenge, each[1], entries)}
        for key, entries in latest.items()
    }


def _same(challenge: Challenge, claim: Claim, entries: dict[str, tuple[str, Claim]]) -> bool:
    other = challenge.contest(claim.contract).same_model_as
    if not (other and challenge.terms.require_model_hash):
        return True
    return other in entries and entries[other][1].model.hash == claim.model.hash


def judge(
    challenge: Challenge, earlier: Sequence[Verdict], claim: Claim, received: datetime
) -> Status:
    """How an entry counts, if its files are sound. Raises `InputError` where it breaks a rule."""
    contest = challenge.contest(claim.contract)
    _check_time(challenge, earlier, claim, received)
    _check_model(challenge, earlier, claim)
    for _, other in accepted(earlier):
        if (other.contract, other.predictions, other.files) == (
            claim.contract,
            claim.predictions,
            claim.files,
        ):
            return "repeated"
    if tries_left(challenge, earlier, claim.contract) <= 0:
        raise InputError(
            f"Your team has no try left for {contest.contract}, which allows {contest.tries}. Its "
            "latest scored entry stands."
        )
    return "scored"


def _check_time(
    challenge: Challenge, earlier: Sequence[Verdict], claim: Claim, received: datetime
) -> None:
    terms = challenge.terms
    if terms.phase(received) == "over":
        raise InputError(f"It is too late: entries were taken until {shown(terms.end)}.")
    entered = {
        (slot(challenge, each.claim), each.claim.contract)
        for each in earlier
        if each.claim and each.received <= terms.deadline
    }
    if received > terms.deadline and (slot(challenge, claim), claim.contract) not in entered:
        raise InputError(
            f"It is too late: since {shown(terms.deadline)}, only what was sent by then for the "
            "same model and contract can be corrected."
        )


def _check_model(challenge: Challenge, earlier: Sequence[Verdict], claim: Claim) -> None:
    terms, key = challenge.terms, slot(challenge, claim)
    if terms.require_code and not claim.model.code:
        raise InputError(f"{terms.name} requires a link to code. Add 'url' to metadata.json.")
    if terms.require_model_hash and not claim.model.hash:
        raise InputError(f"{terms.name} requires the model's hash. Pass --model-file.")
    models = {slot(challenge, each): each.model.name for _, each in accepted(earlier)}
    if key not in models and len(models) >= terms.models:
        raise InputError(
            f"Your team has entered its {terms.models} models: {first_few(models.values())}. Put "
            "one of these names in metadata.json."
        )
    if not _same(challenge, claim, standing(challenge, earlier).get(key, {})):
        other = challenge.contest(claim.contract).same_model_as
        raise InputError(
            f"{claim.contract} takes the model that stands for {other}. Enter {other} first, with "
            "the same --model-file."
        )
