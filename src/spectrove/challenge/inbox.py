"""Entries in the inbox. Nothing there is trusted, and no more of it is read than was signed for."""

import hmac
import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from spectrove.challenge import dropbox, stored
from spectrove.challenge.entries import (
    CLAIM,
    MAX_CLAIM_BYTES,
    RECEIPT,
    Claim,
    Seal,
    receipt_of,
    signature,
)
from spectrove.challenge.ledger import Verdict
from spectrove.challenge.rules import now
from spectrove.challenge.venue import Venue, replies_key, sent_key
from spectrove.errors import InputError, IntegrityError
from spectrove.io.roots import Root, in_parallel

_SEAL = ".seal"
_MAX_SEAL_BYTES = 8 << 10


@dataclass(frozen=True)
class Signed:
    """An entry that its team has signed."""

    claim: Claim
    content: bytes
    """The claim's own bytes."""
    email: str


def folder(team: str, receipt: str) -> str:
    return f"{sent_key(team)}/{receipt}"


def seal_key(team: str, receipt: str) -> str:
    return folder(team, receipt) + _SEAL


def sealed(inbox: Root, team: str) -> list[str]:
    """The receipts of a team's finished uploads."""
    # With a link, a team could have the organiser read another's folder.
    if inbox.is_local and Path(inbox.url, sent_key(team)).is_symlink():
        return []
    names = (name for name in inbox.children(sent_key(team)) if name.endswith(_SEAL))
    return [stem for name in names if RECEIPT.fullmatch(stem := name.removesuffix(_SEAL))]


def arrival(inbox: Root, team: str, receipt: str) -> datetime:
    """When the store took the seal, by the store's own clock."""
    with suppress(InputError):  # It is no plain file, for which `signed` refuses it.
        if inbox.exists(key := seal_key(team, receipt)):
            return datetime.fromtimestamp(inbox.modified(key), UTC)
    return now()


def signed(venue: Venue, team: str, key: str, receipt: str) -> Signed:
    """The entry with this receipt. Raises `InputError` unless the team signed it for here."""
    try:
        seal = stored.decode(
            _small(venue.inbox, seal_key(team, receipt), _MAX_SEAL_BYTES), Seal, "Its seal"
        )
        if not hmac.compare_digest(seal.signature, signature(key, receipt, seal.email)):
            raise InputError("It is not signed with the team's token. Submit it with that token.")
        content = _small(venue.inbox, f"{folder(team, receipt)}/{CLAIM}", MAX_CLAIM_BYTES)
        if receipt_of(content) != receipt:
            raise InputError(f"Its {CLAIM} is not the one that was signed. Submit it again.")
        claim = stored.decode(content, Claim, f"Its {CLAIM}")
    except IntegrityError as error:
        raise InputError(str(error)) from error
    if (claim.challenge, claim.team) != (venue.hash, team) or claim.contract not in venue.contracts:
        raise InputError("It was made for another challenge, team or contract. Submit it again.")
    return Signed(claim, content, seal.email)


def _small(inbox: Root, key: str, limit: int) -> bytes:
    size = 0  # It is measured first, as S3 refuses a range of an empty file.
    if inbox.exists(key):
        with inbox.open(key) as file:
            size = file.seek(0, os.SEEK_END)
    if not 0 < size <= limit:
        raise InputError(
            f"{key.rpartition('/')[2]} is missing, empty, or over {limit:,} bytes. Submit again."
        )
    return inbox.read(key, 0, size)


def replied(inbox: Root, team: str) -> dict[str, str]:
    """The files of a team's verdicts by receipt, in the ledger's order."""
    names = (name for name in inbox.children(replies_key(team)) if name.endswith(".json"))
    return {name.removesuffix(".json").partition("-")[2]: name for name in names}


def reply(inbox: Root, number: int, verdict: Verdict) -> None:
    key = f"{replies_key(verdict.team)}/{number:04}-{verdict.receipt}.json"
    dropbox.make_replies_folder(inbox, verdict.team)
    inbox.write(key, stored.encode(verdict))


def replies(inbox: Root, team: str) -> list[Verdict]:
    keys = [f"{replies_key(team)}/{name}" for name in replied(inbox, team).values()]
    return in_parallel(lambda key: stored.read(inbox, key, Verdict), keys, inbox)
