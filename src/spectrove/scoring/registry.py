"""A write-once folder of contracts, which shows that the rules came before the results.

contracts/<hash>.yaml      the contract
names/<name>/<version>     its hash
"""

import os
import re
from dataclasses import dataclass

from spectrove.errors import InputError, IntegrityError, MissingError, StorageError, first_few
from spectrove.scoring.contract import BenchmarkContract
from spectrove.scoring.report import Status
from spectrove.store.root import Location, Root, StorageOptions
from spectrove.store.schema import check_name

_IN_ROOT = "registry/"
_HASH = re.compile(r"[0-9a-f]{8,64}")


@dataclass(frozen=True)
class Registry:
    root: Root
    prefix: str = ""

    @classmethod
    def at(
        cls, url: Location | None, root: Root, storage_options: StorageOptions = None
    ) -> "Registry":
        """The registry at `url`, else at `$SPECTROVE_REGISTRY`, else in the root."""
        named = url or os.environ.get("SPECTROVE_REGISTRY")
        return cls(Root.at(named, storage_options)) if named else cls(root, _IN_ROOT)

    def __str__(self) -> str:
        return f"{self.root}/{self.prefix}".rstrip("/")

    def register(self, contract: BenchmarkContract) -> str:
        """Enter a contract, if it isn't there yet, and return its hash."""
        if not contract.is_pinned:
            raise InputError(
                f"{contract.name} doesn't pin its datasets, so its data could still change. "
                "Run: spectrove contract check FILE"
            )
        digest, key = contract.content_hash(), self._name_key(contract.name, contract.version)
        if self._hash_at(key) in (None, digest):
            # The content goes first, so that a name never points at nothing.
            content = contract.replace(files={}).to_yaml().encode()
            self.root.create(self._content_key(digest), content)
            self.root.create(key, f"{digest}\n".encode())
        if (held := self._hash_at(key)) != digest:
            raise InputError(
                f"{contract.name} {contract.version} is registered in {self} with the hash "
                f"{held!s:.12}, and this one has {digest:.12}. Raise the version."
            )
        return digest

    def status(self, contract: BenchmarkContract) -> Status:
        try:
            held = self._hash_at(self._name_key(contract.name, contract.version))
        except StorageError:
            if not self.prefix:
                raise
            held = None  # A bucket that can't be listed denies access to what it doesn't have.
        return "pre-registered" if held == contract.content_hash() else "exploratory"

    def find(self, wanted: str) -> BenchmarkContract:
        """A contract by `NAME@VERSION`, a name that has one version, or the start of its hash."""
        name, _, version = wanted.partition("@")
        versions = [version] if version else self.root.children(self._name_key(name, ""))
        hashes = [held for each in versions if (held := self._hash_at(self._name_key(name, each)))]
        if len(hashes) > 1:
            raise InputError(f"{name} has the versions {first_few(versions)}. Name one after '@'.")
        if not hashes and _HASH.fullmatch(wanted):
            stored = (
                [wanted] if len(wanted) == 64 else self.root.children(f"{self.prefix}contracts")
            )
            hashes = [each.removesuffix(".yaml") for each in stored if each.startswith(wanted)]
        key = self._content_key(hashes[0]) if len(hashes) == 1 else ""
        if not key or not (content := self.root.read_if_present(key)):
            raise MissingError(f"{wanted} is not registered in {self}. Check it, and --registry.")
        contract = BenchmarkContract.parse(content, f"{self.root}/{key}")
        if contract.content_hash() != hashes[0]:
            raise IntegrityError(
                f"{self.root}/{key} was edited after it was registered. Restore it from a copy."
            )
        return contract

    def _hash_at(self, key: str) -> str | None:
        content = self.root.read_if_present(key)
        return content.decode(errors="replace").strip() if content else None

    def _name_key(self, name: str, version: str) -> str:
        return f"{self.prefix}names/{check_name(name)}/{version}".rstrip("/")

    def _content_key(self, digest: str) -> str:
        return f"{self.prefix}contracts/{digest}.yaml"
