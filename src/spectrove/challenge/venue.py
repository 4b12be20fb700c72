"""A challenge in its three places, and which file is where."""

import errno
import os
import stat
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Self

from spectrove.catalogs.index import contract_key
from spectrove.challenge import stored
from spectrove.challenge.rules import Challenge
from spectrove.challenge.seeds import Seed
from spectrove.contracts.contract import BenchmarkContract
from spectrove.errors import GatedError, InputError, IntegrityError, MissingError, StorageError
from spectrove.io.roots import LocalRoot, Root

RULES = "challenge.json"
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
_CAUTIOUS = sum(getattr(os, flag, 0) for flag in ("O_NONBLOCK", "O_NOFOLLOW", "O_BINARY"))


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


class _LocalInbox(LocalRoot):
    """It opens plain files alone. A named pipe would never end, and a link may be to anything."""

    def open(self, key: str, limit: int | None = None) -> IO[bytes]:
        try:
            descriptor = os.open(self._path(key), os.O_RDONLY | _CAUTIOUS)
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
class Venue:
    public: Root
    challenge: Challenge
    hash: str
    """The SHA-256 of `challenge.json`. Every token and every entry is tied to it."""

    @classmethod
    def of(cls, public: Root, content: bytes) -> Self:
        challenge = stored.decode(content, Challenge, f"{public}/{RULES}")
        return cls(public, challenge, stored.sha256(content))

    @classmethod
    def visited(cls, public: Root) -> Self:
        """The challenge as anyone sees it."""
        content = public.read_if_present(RULES)
        if content is None:
            raise MissingError(
                f"{public} holds no challenge. Name its public root with --root, or start one "
                "with: spectrove challenge create"
            )
        return cls.of(public, content)

    @classmethod
    def hosted(cls, public: Root) -> Self:
        """The challenge for its organiser, if what is public is still what was created."""
        venue = cls.visited(public)
        original = public.private.read_if_present(RULES) if public.has_private else None
        if original is None:
            raise GatedError(
                f"This is for the organiser of {venue.challenge.terms.name}. If that is you, name "
                "its private root with --private-root or $SPECTROVE_PRIVATE_ROOT."
            )
        if stored.sha256(original) != venue.hash:
            raise IntegrityError(
                f"{public}/{RULES} was edited, or {public.private} belongs to another challenge. "
                f"Rules can't change: put back the private root's {RULES}. Entries wait meanwhile."
            )
        _ = venue.contracts
        return venue

    @property
    def private(self) -> Root:
        return self.public.private

    @cached_property
    def inbox(self) -> Root:
        root = Root.at(self.challenge.terms.inbox)
        return _LocalInbox(root.path) if isinstance(root, LocalRoot) else root

    @cached_property
    def seed(self) -> Seed:
        return Seed(self.private.read(SEED).decode())

    @cached_property
    def contracts(self) -> dict[str, BenchmarkContract]:
        """The published contracts by name, if they are those that the challenge began with."""
        found = {}
        for contest in self.challenge.contests:
            key = contract_key(contest.contract)
            contract = BenchmarkContract.parse(self.public.read(key), f"{self.public}/{key}")
            if contract.content_hash() != contest.hash:
                raise IntegrityError(
                    f"{self.public}/{key} was edited: it has the hash "
                    f"{contract.content_hash()[:12]}, and the challenge began with "
                    f"{contest.hash[:12]}. The organiser must put it back from the registry."
                )
            found[contest.contract] = contract
        return found
