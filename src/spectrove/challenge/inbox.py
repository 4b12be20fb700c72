"""Teams, their tokens, and their entries in the inbox.

A token signs entries, and is itself stored and sent nowhere. Nothing in the inbox is trusted, and
no more of it is read than was signed for.
"""

import hmac
import os
import re
import secrets
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, NamedTuple, Self

import msgspec
from msgspec.structs import replace

from spectrove.challenge.entries import MANIFEST, RECEIPT, Entry, EntryManifest, receipt_of
from spectrove.challenge.ledger import EntryVerdict
from spectrove.challenge.metadata import without_addresses
from spectrove.challenge.permissions import REPLIES, SENT, DropBox, account_ids
from spectrove.challenge.rules import JsonFile, now, sha256
from spectrove.challenge.storage import RULES, ChallengeStorage
from spectrove.datasets.manifest import Hash
from spectrove.errors import InputError, IntegrityError, suggest
from spectrove.io.roots import Root, in_parallel

INBOX_MARK = "challenge.txt"
"""Says whose the inbox is."""

_TEAMS = "challenge/teams"
"""The private root has each team's key here. The public root has the key's hash, which lets
`submit` tell a mistyped token at once, and signs nothing."""
_SEAL = ".seal"
_MAX_NAME = 100
_MAX_SEAL_BYTES = 8 << 10
_MAX_MANIFEST_BYTES = 4 << 20
_TOKEN = re.compile(r"spectrove_(?P<challenge>[0-9a-f]{32})_(?P<team>[0-9a-f]{16})_[0-9a-f]{32}")


class _TeamFile(JsonFile, frozen=True, kw_only=True):
    name: str
    key: str


class Seal(JsonFile, frozen=True, kw_only=True):
    """Written last, so that an entry counts only once it is whole."""

    email: Annotated[str, msgspec.Meta(max_length=500)]
    signature: Hash


class Upload(NamedTuple):
    """What a team has put in the inbox under one receipt."""

    verdict: EntryVerdict
    """A refusal, until the entry has been judged."""
    entry: Entry | None = None
    """Absent unless the team signed it for this challenge. Then `verdict` gives the reason."""
    email: str = ""

    def order(self) -> tuple[datetime, datetime, str]:
        sent = self.entry and self.entry.manifest.sent
        return self.verdict.received, sent or self.verdict.received, self.verdict.receipt


@dataclass(frozen=True)
class Team:
    """A team and its two folders of the inbox, for the team itself or for the organiser."""

    storage: ChallengeStorage
    id: str
    key: str = field(repr=False)
    """What its entries are signed with."""
    name: str = ""

    @classmethod
    def of_token(cls, storage: ChallengeStorage, token: str) -> Self:
        """The team that has this token. No message repeats any of it."""
        parts = _TOKEN.search(token)
        key = _hmac(parts[0], "signing key") if parts else ""
        known = parts and storage.public.read_if_present(f"{_TEAMS}/{parts['team']}.sha256")
        if not parts or known != sha256(key.encode()).encode():
            raise InputError(
                f"That is no token of {storage.rules.terms.name}. Copy all of it again, or ask "
                "the organiser for a new one."
            )
        if not storage.hash.startswith(parts["challenge"]):
            raise IntegrityError(
                f"{storage.public}/{RULES} was edited after your invitation. Tell the organiser."
            )
        if isinstance(storage.inbox, DropBox):
            storage.inbox.check_owner(parts["team"])
        return cls(storage, parts["team"], key)

    @property
    def folder(self) -> str:
        return f"{SENT}/{self.id}"

    def seal(self, receipt: str, email: str) -> Seal:
        return Seal(email=email, signature=_hmac(self.key, f"{receipt} {email}"))

    def send(self, entry: Entry, email: str) -> None:
        sent = entry.copy_to(self.storage.inbox, f"{self.folder}/{entry.receipt}")
        sent.root.write(sent.folder + _SEAL, self.seal(entry.receipt, email).to_json())

    def receipts(self, decided: Iterable[EntryVerdict] = ()) -> list[str]:
        """The receipts of its finished uploads, but for the `decided` ones."""
        names = self.storage.inbox.children(self.folder)
        stems = {name.removesuffix(_SEAL) for name in names if name.endswith(_SEAL)}
        return sorted(filter(RECEIPT.fullmatch, stems - {verdict.receipt for verdict in decided}))

    def upload(self, receipt: str, not_before: Iterable[datetime] = ()) -> Upload:
        """Read an upload. Its time is when the store took its seal, by the store's own clock."""
        inbox, folder, received = self.storage.inbox, f"{self.folder}/{receipt}", now()
        with suppress(InputError):  # The seal is no plain file, for which it is refused below.
            if inbox.exists(folder + _SEAL):
                received = datetime.fromtimestamp(inbox.modified(folder + _SEAL), UTC)
        received = max([received, *not_before])
        refusal = EntryVerdict(receipt, self.id, received, "refused")
        try:
            seal = Seal.parse(_read_small(inbox, folder + _SEAL, _MAX_SEAL_BYTES), "Its seal")
            if not hmac.compare_digest(seal.signature, self.seal(receipt, seal.email).signature):
                raise InputError("It is not signed with the team's token. Submit it with that one.")
            content = _read_small(inbox, f"{folder}/{MANIFEST}", _MAX_MANIFEST_BYTES)
            if receipt_of(content) != receipt:
                raise InputError(f"Its {MANIFEST} is not the one that was signed. Submit it again.")
            manifest = EntryManifest.parse(content, f"Its {MANIFEST}")
        except (InputError, IntegrityError) as error:
            return Upload(replace(refusal, reason=str(error)))
        is_for_here = (manifest.challenge, manifest.team) == (self.storage.hash, self.id)
        if not is_for_here or manifest.contract not in self.storage.contracts:
            reason = "It was made for another challenge, team or contract. Submit it again."
            return Upload(replace(refusal, reason=reason))
        entry = Entry(manifest, content, inbox, folder)
        return Upload(replace(refusal, claim=manifest), entry, seal.email)

    def waiting(self, decided: Sequence[EntryVerdict]) -> list[Upload]:
        """Its signed uploads that have no verdict yet, in the order in which they will get one."""
        uploads = map(self.upload, self.receipts(decided))
        return sorted((upload for upload in uploads if upload.entry), key=Upload.order)

    def replies(self) -> list[EntryVerdict]:
        """The verdicts that it has been sent, in the ledger's order."""
        inbox, folder = self.storage.inbox, f"{REPLIES}/{self.id}"
        keys = [f"{folder}/{name}" for name in inbox.children(folder) if name.endswith(".json")]
        return in_parallel(lambda key: EntryVerdict.read(inbox, key), keys, inbox)

    def reply(self, verdicts: Iterable[EntryVerdict]) -> None:
        """Send those of all its verdicts that it lacks."""
        inbox, folder = self.storage.inbox, f"{REPLIES}/{self.id}"
        sent = inbox.children(folder)
        for number, verdict in enumerate(verdicts):
            if (name := f"{number:04}-{verdict.receipt}.json") not in sent:
                inbox.write(f"{folder}/{name}", verdict.to_json())


def team_id(name: str) -> str:
    """What stands for a team in paths and policies. Names that differ only in case share it."""
    spelling = unicodedata.normalize("NFKC", " ".join(name.split())).casefold()
    return sha256(spelling.encode())[:16]


def invite(storage: ChallengeStorage, name: str, users: Sequence[str], *, again: bool) -> str:
    """Enrol a team or, if `again`, end its earlier token. Returns the new token."""
    name, inbox = " ".join(name.split()), storage.inbox
    if not 0 < len(name) <= _MAX_NAME or not name.isprintable() or without_addresses(name) != name:
        raise InputError(
            f"{name!r:.120} can't be published as a team's name. Use 1 to {_MAX_NAME} printable "
            "characters, and no e-mail address."
        )
    team, accounts = team_id(name), account_ids(inbox, users) if users else []
    token = f"spectrove_{storage.hash[:32]}_{team}_{secrets.token_hex(16)}"
    file = _TeamFile(name=name, key=_hmac(token, "signing key"))
    if again:
        if not storage.private.exists(f"{_TEAMS}/{team}.json"):
            remedy = suggest(name, [other.name for other in invited(storage)])
            raise InputError(f"No team called {name!r} has a token to replace. {remedy}")
        storage.private.write(f"{_TEAMS}/{team}.json", file.to_json())
    elif not storage.private.create(f"{_TEAMS}/{team}.json", file.to_json()):
        raise InputError(
            f"A team called {name!r} is invited already. Choose another name, or pass --replace "
            "to give it a new token."
        )
    if accounts and isinstance(inbox, DropBox):
        inbox.assign(team, accounts)
    storage.public.write(f"{_TEAMS}/{team}.sha256", sha256(file.key.encode()).encode())
    return token


def invited(storage: ChallengeStorage) -> list[Team]:
    def read(name: str) -> Team:
        file = _TeamFile.read(storage.private, f"{_TEAMS}/{name}")
        return Team(storage, name.removesuffix(".json"), file.key, file.name)

    names = [name for name in storage.private.children(_TEAMS) if name.endswith(".json")]
    return in_parallel(read, names, storage.private)


def _hmac(key: str, message: str) -> str:
    return hmac.new(key.encode(), message.encode(), "sha256").hexdigest()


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
