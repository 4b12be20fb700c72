"""A challenge's three places, and which of its files is where."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

from spectrove.catalogs.index import contract_key
from spectrove.challenge.permissions import DropBox
from spectrove.challenge.rules import Rules, SecretSeed, sha256
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.lookup import CHALLENGE
from spectrove.datasets.context import Context
from spectrove.errors import GatedError, IntegrityError, MissingError
from spectrove.io.roots import Root, root_at

RULES = CHALLENGE
"""In the public root, and the copy that counts in the private one."""
SEED = "challenge/seed"
"""In the private root."""
RESULTS = "challenge/results.json"
"""In the public root, from the close."""
FINAL = "challenge/final.json"
"""The last leaderboard, in the private root."""


def entry_key(receipt: str) -> str:
    """A scored entry: in the private root, and from the close in the public one."""
    return f"challenge/entries/{receipt}"


class ChallengeStorage:
    """A challenge's rules, with access to its public root, its inbox and its private root."""

    def __init__(self, context: Context, rules: bytes) -> None:
        self.context, self.public = replace(context), context.root  # The copy reads manifests anew.
        self.rules = Rules.parse(rules, f"{self.public}/{RULES}")
        self.hash = sha256(rules)
        """Every token and every entry is tied to it."""

    @classmethod
    def open(cls, context: Context) -> Self:
        """The challenge as anyone sees it."""
        content = context.root.read_if_present(RULES)
        if content is None:
            raise MissingError(
                f"{context.root} holds no challenge. Name its public root with --root, or start "
                "one with: spectrove challenge create"
            )
        return cls(context, content)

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
        if isinstance(storage.inbox, DropBox):
            storage.inbox.upgrade()
        return storage

    @property
    def private(self) -> Root:
        return self.public.private

    @cached_property
    def inbox(self) -> Root:
        root = root_at(url := self.rules.terms.inbox, self.context.options_for(url))
        return DropBox(Path(root.url)) if root.is_local else root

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
            found[contest.contract] = contract
        return found
