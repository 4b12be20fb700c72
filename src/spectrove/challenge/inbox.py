"""Teams, their tokens, and their entries in the inbox.

A token signs entries, and is itself stored and sent nowhere. Nothing in the inbox is trusted, and
no more of it is read than was signed for.
"""

import hmac
import os
import re
import secrets
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

import msgspec

from spectrove.challenge import permissions
from spectrove.challenge.entries import MANIFEST, RECEIPT, EntryManifest, receipt_of, store_entry
from spectrove.challenge.ledger import EntryVerdict
from spectrove.challenge.metadata import without_addresses
from spectrove.challenge.rules import now, sha256
from spectrove.challenge.storage import (
    RULES,
    ChallengeStorage,
    from_json,
    read_json,
    replies_key,
    sent_key,
    to_json,
)
from spectrove.datasets.manifest import Hash
from spectrove.documents import Document
from spectrove.errors import InputError, IntegrityError, suggest
from spectrove.io.roots import Root, in_parallel

_TEAMS = "challenge/teams"
_SEAL = ".seal"
_MAX_NAME = 100
_MAX_SEAL_BYTES = 8 << 10
_MAX_MANIFEST_BYTES = 4 << 20
_TOKEN = re.compile(r"spectrove_(?P<challenge>[0-9a-f]{32})_(?P<team>[0-9a-f]{16})_[0-9a-f]{32}")


class Team(Document, frozen=True, kw_only=True):
    """In the private root."""

    format: Literal[1]
    name: str
    key: str
    """What its entries are signed with."""


@dataclass(frozen=True)
class TeamToken:
    """A team's id, and the signing key that follows from its token."""

    team: str
    key: str = field(repr=False)

    @classmethod
    def checked(cls, text: str, storage: ChallengeStorage) -> Self:
        """The token, if it is a team's in this challenge. No message repeats any of it."""
        parts = _TOKEN.search(text)
        key = _signing_key(parts[0]) if parts else ""
        known = parts and storage.public.read_if_present(_proof_key(parts["team"]))
        if not parts or known != _proof(key):
            raise InputError(
                f"That is no token of {storage.rules.terms.name}. Copy all of it again, or ask "
                "the organiser for a new one."
            )
        if not storage.hash.startswith(parts["challenge"]):
            raise IntegrityError(
                f"{storage.public}/{RULES} was edited after your invitation. Tell the organiser."
            )
        return cls(parts["team"], key)


def team_id(name: str) -> str:
    """What stands for a team in paths and policies. Names that differ only in case share it."""
    spelling = unicodedata.normalize("NFKC", " ".join(name.split())).casefold()
    return sha256(spelling.encode())[:16]


def invite(
    storage: ChallengeStorage, name: str, *, replace: bool = False, users: Sequence[str] = ()
) -> str:
    """Enrol a team, and return its token. With `replace`, the new token ends its earlier one.

    `users` are the Unix accounts that get the team's part of a local inbox.
    """
    name = " ".join(name.split())
    if not 0 < len(name) <= _MAX_NAME or not name.isprintable() or without_addresses(name) != name:
        raise InputError(
            f"{name!r:.120} can't be published as a team's name. Use 1 to {_MAX_NAME} printable "
            "characters, and no e-mail address."
        )
    team, accounts = team_id(name), permissions.account_ids(storage.inbox, users)
    token = f"spectrove_{storage.hash[:32]}_{team}_{secrets.token_hex(16)}"
    content = to_json(Team(format=1, name=name, key=_signing_key(token)))
    if replace:
        if team not in (known := invited(storage)):
            remedy = suggest(name, [other.name for other in known.values()])
            raise InputError(f"No team called {name!r} has a token to replace. {remedy}")
        storage.private.write(f"{_TEAMS}/{team}.json", content)
    elif not storage.private.create(f"{_TEAMS}/{team}.json", content):
        raise InputError(
            f"A team called {name!r} is invited already. Choose another name, or pass --replace "
            "to give it a new token."
        )
    permissions.upgrade_inbox(storage.inbox)
    if accounts:
        permissions.assign_accounts(storage.inbox, team, accounts)
    storage.public.write(_proof_key(team), _proof(_signing_key(token)))
    return token


def invited(storage: ChallengeStorage) -> dict[str, Team]:
    """The teams by id."""
    names = [name for name in storage.private.children(_TEAMS) if name.endswith(".json")]
    teams = in_parallel(
        lambda name: read_json(storage.private, f"{_TEAMS}/{name}", Team), names, storage.private
    )
    return {name.removesuffix(".json"): team for name, team in zip(names, teams, strict=True)}


def _signing_key(token: str) -> str:
    return hmac.new(token.encode(), b"signing key", "sha256").hexdigest()


def _proof_key(team: str) -> str:
    return f"{_TEAMS}/{team}.sha256"


def _proof(key: str) -> bytes:
    """Lets `submit` tell a mistyped token at once. It signs nothing."""
    return sha256(key.encode()).encode()


class Seal(Document, frozen=True, kw_only=True):
    """Written last, so that an entry counts only once it is whole."""

    format: Literal[1]
    email: Annotated[str, msgspec.Meta(max_length=500)]
    signature: Hash


class SignedEntry(NamedTuple):
    manifest: EntryManifest
    content: bytes
    """The manifest's own bytes."""
    email: str


def upload_key(team: str, receipt: str) -> str:
    return f"{sent_key(team)}/{receipt}"


def signature(key: str, receipt: str, email: str) -> str:
    return hmac.new(key.encode(), f"{receipt} {email}".encode(), "sha256").hexdigest()


def send(inbox: Root, token: TeamToken, entry: EntryManifest, folder: Path, email: str) -> str:
    """Upload an entry from a local folder, sign it, and return its receipt."""
    content = to_json(entry)
    receipt = receipt_of(content)
    permissions.make_entries_folder(inbox, token.team)
    store_entry(entry, content, folder, inbox, key := upload_key(token.team, receipt))
    seal = Seal(format=1, email=email, signature=signature(token.key, receipt, email))
    inbox.write(key + _SEAL, to_json(seal))
    return receipt


def sealed_receipts(inbox: Root, team: str) -> list[str]:
    """The receipts of a team's finished uploads."""
    # With a link, a team could have the organiser read another's folder.
    if inbox.is_local and Path(inbox.url, sent_key(team)).is_symlink():
        return []
    names = (name for name in inbox.children(sent_key(team)) if name.endswith(_SEAL))
    return [stem for name in names if RECEIPT.fullmatch(stem := name.removesuffix(_SEAL))]


def arrival_time(inbox: Root, team: str, receipt: str) -> datetime:
    """When the store took the seal, by the store's own clock."""
    with suppress(InputError):  # It is no plain file, for which `read_signed` refuses it.
        if inbox.exists(key := upload_key(team, receipt) + _SEAL):
            return datetime.fromtimestamp(inbox.modified(key), UTC)
    return now()


def read_signed(storage: ChallengeStorage, team: str, key: str, receipt: str) -> SignedEntry:
    """The entry with this receipt. Raises `InputError` unless the team signed it for here."""
    inbox, folder = storage.inbox, upload_key(team, receipt)
    try:
        seal = from_json(_read_small(inbox, folder + _SEAL, _MAX_SEAL_BYTES), Seal, "Its seal")
        if not hmac.compare_digest(seal.signature, signature(key, receipt, seal.email)):
            raise InputError("It is not signed with the team's token. Submit it with that token.")
        content = _read_small(inbox, f"{folder}/{MANIFEST}", _MAX_MANIFEST_BYTES)
        if receipt_of(content) != receipt:
            raise InputError(f"Its {MANIFEST} is not the one that was signed. Submit it again.")
        entry = from_json(content, EntryManifest, f"Its {MANIFEST}")
    except IntegrityError as error:
        raise InputError(str(error)) from error
    is_for_here = (entry.challenge, entry.team) == (storage.hash, team)
    if not is_for_here or entry.contract not in storage.contracts:
        raise InputError("It was made for another challenge, team or contract. Submit it again.")
    return SignedEntry(entry, content, seal.email)


def _read_small(inbox: Root, key: str, limit: int) -> bytes:
    size = 0  # It is measured first, as S3 refuses a range of an empty file.
    if inbox.exists(key):
        with inbox.open(key) as file:
            size = file.seek(0, os.SEEK_END)
    if not 0 < size <= limit:
        raise InputError(
            f"{key.rpartition('/')[2]} is missing, empty, or over {limit:,} bytes. Submit again."
        )
    return inbox.read(key, 0, size)


def reply_files(inbox: Root, team: str) -> dict[str, str]:
    """The files of a team's verdicts by receipt, in the ledger's order."""
    names = (name for name in inbox.children(replies_key(team)) if name.endswith(".json"))
    return {name.removesuffix(".json").partition("-")[2]: name for name in names}


def write_reply(inbox: Root, number: int, verdict: EntryVerdict) -> None:
    key = f"{replies_key(verdict.team)}/{number:04}-{verdict.receipt}.json"
    permissions.make_replies_folder(inbox, verdict.team)
    inbox.write(key, to_json(verdict))


def read_replies(inbox: Root, team: str) -> list[EntryVerdict]:
    keys = [f"{replies_key(team)}/{name}" for name in reply_files(inbox, team).values()]
    return in_parallel(lambda key: read_json(inbox, key, EntryVerdict), keys, inbox)


def waiting_entries(
    storage: ChallengeStorage, token: TeamToken, decided: Sequence[EntryVerdict]
) -> list[tuple[str, EntryManifest]]:
    """The receipts and manifests of a team's entries that have no verdict yet, oldest first."""
    found = {}
    for receipt in set(sealed_receipts(storage.inbox, token.team)) - {v.receipt for v in decided}:
        with suppress(InputError):
            found[receipt] = read_signed(storage, token.team, token.key, receipt).manifest
    return sorted(found.items(), key=lambda item: item[1].sent or now())
