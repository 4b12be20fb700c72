"""A challenge's three places, and which of its files is where."""

import errno
import os
import stat
from dataclasses import dataclass, replace
from functools import cached_property
from typing import IO, Self, TypeVar

import msgspec

from spectrove import plugins
from spectrove.catalogs.index import contract_key
from spectrove.challenge.rules import Rules, SecretSeed, sha256
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.lookup import CHALLENGE
from spectrove.datasets.context import Context
from spectrove.errors import GatedError, InputError, IntegrityError, MissingError, StorageError
from spectrove.io.local import LocalRoot
from spectrove.io.roots import Root

T = TypeVar("T")

RULES = CHALLENGE
"""In the public root, and the copy that counts in the private one."""
SEED = "challenge/seed"
"""In the private root."""
RESULTS = "challenge/results.json"
"""In the public root, from the close."""
FINAL = "challenge/final.json"
"""The last leaderboard, in the private root."""
INBOX_MARK = "challenge.txt"
"""Says whose the inbox is."""
SENT, REPLIES = "entries", "replies"
"""The inbox's two folders."""
_NO_PIPES_OR_LINKS = sum(getattr(os, flag, 0) for flag in ("O_NONBLOCK", "O_NOFOLLOW", "O_BINARY"))


def entry_key(receipt: str) -> str:
    """A scored entry: in the private root, and from the close in the public one."""
    return f"challenge/entries/{receipt}"


def report_key(receipt: str) -> str:
    return f"challenge/reports/{receipt}.json"


def sent_key(team: str) -> str:
    """The folder of the inbox that a team alone may write to."""
    return f"{SENT}/{team}"


def replies_key(team: str) -> str:
    """The folder of the inbox that a team may only read."""
    return f"{REPLIES}/{team}"


def to_json(document: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n"


def from_json(content: bytes, kind: type[T], origin: str) -> T:
    try:
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise IntegrityError(
            f"{origin} is damaged, or is from a later release ({error!s:.200}). Restore it, or "
            "upgrade spectrove."
        ) from error


def read_json(root: Root, key: str, kind: type[T]) -> T:
    return from_json(root.read(key), kind, f"{root}/{key}")


class _LocalInbox(LocalRoot):
    """It opens plain files alone. A named pipe would never end, and a link may be to anything."""

    def open(self, key: str, limit: int | None = None) -> IO[bytes]:
        try:
            descriptor = os.open(self._path(key), os.O_RDONLY | _NO_PIPES_OR_LINKS)
        except (FileNotFoundError, NotADirectoryError):
            raise MissingError(f"{self._path(key)} does not exist.") from None
        except OSError as error:
            if error.errno not in (errno.ELOOP, errno.ENXIO):
                raise StorageError(f"Can't read {self._path(key)}: {error.strerror}.") from error
        else:
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                return os.fdopen(descriptor, "rb")
            os.close(descriptor)
        raise InputError(f"{self._path(key).name} is no plain file. Submit it again.")


@dataclass(frozen=True)
class ChallengeStorage:
    """A challenge's rules, with access to its public root, its inbox and its private root."""

    context: Context
    rules: Rules
    hash: str
    """The SHA-256 of `challenge.json`. Every token and every entry is tied to it."""

    @classmethod
    def with_rules(cls, context: Context, content: bytes) -> Self:
        rules = from_json(content, Rules, f"{context.root}/{RULES}")
        return cls(replace(context), rules, sha256(content))  # The copy reads manifests anew.

    @classmethod
    def open(cls, context: Context) -> Self:
        """The challenge as anyone sees it."""
        content = context.root.read_if_present(RULES)
        if content is None:
            raise MissingError(
                f"{context.root} holds no challenge. Name its public root with --root, or start "
                "one with: spectrove challenge create"
            )
        return cls.with_rules(context, content)

    @classmethod
    def open_as_organiser(cls, context: Context) -> Self:
        """The challenge for its organiser, if what is public is still what was created."""
        storage, public = cls.open(context), context.root
        original = public.private.read_if_present(RULES) if public.has_private else None
        if original is None:
            raise GatedError(
                f"This is for the organiser of {storage.rules.terms.name}. If that is you, name "
                "its private root with --private-root or $SPECTROVE_PRIVATE_ROOT."
            )
        if sha256(original) != storage.hash:
            raise IntegrityError(
                f"{public}/{RULES} was edited, or {public.private} belongs to another challenge. "
                f"Rules can't change: put back the private root's {RULES}. Entries wait meanwhile."
            )
        _ = storage.contracts  # An edited contract is refused at once too.
        return storage

    @property
    def public(self) -> Root:
        return self.context.root

    @property
    def private(self) -> Root:
        return self.public.private

    @cached_property
    def inbox(self) -> Root:
        url = self.rules.terms.inbox
        root = Root.at(url, self.context.options_for(url))
        return _LocalInbox(root.path) if isinstance(root, LocalRoot) else root

    @cached_property
    def seed(self) -> SecretSeed:
        return SecretSeed(self.private.read(SEED).decode())

    @cached_property
    def contracts(self) -> dict[str, BenchmarkContract]:
        """The published contracts by name, if they are those that the challenge began with."""
        found = {}
        for contest in self.rules.contests:
            key = contract_key(contest.contract)
            contract = BenchmarkContract.parse(self.public.read(key), f"{self.public}/{key}")
            if contract.content_hash() != contest.hash:
                raise IntegrityError(
                    f"{self.public}/{key} was edited: it has the hash "
                    f"{contract.content_hash()[:12]}, and the challenge began with "
                    f"{contest.hash[:12]}. The organiser must put it back from the registry."
                )
            for metric in contract.metrics:
                plugins.load("metrics", metric.kind)  # No entry is blamed for a missing plug-in.
            found[contest.contract] = contract
        return found
