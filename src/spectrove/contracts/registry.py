"""A write-once folder of contracts, which shows that the rules came before the results.

contracts/<hash>.yaml      the contract
names/<name>/<version>     its hash
dates/<hash>               when it was registered; the first release recorded no dates
index.txt                  a line `<name> <version> <hash>` for each, where folders aren't listed
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from spectrove.contracts.contract import BenchmarkContract
from spectrove.datasets.context import Context
from spectrove.datasets.schema import check_name, is_name
from spectrove.errors import InputError, IntegrityError, MissingError, first_few
from spectrove.io.roots import Root

Status = Literal["pre-registered", "exploratory"]

_IN_ROOT = "registry/"
_INDEX = "index.txt"
_HASH = re.compile(r"[0-9a-f]{8,64}")
_DATE = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")


class Standing(NamedTuple):
    """What a report says of its contract's registration.

    >>> print(Standing("pre-registered", "2027-01-02T09:30:00Z"))
    pre-registered on 2027-01-02
    """

    status: Status
    registered: str | None = None

    def __str__(self) -> str:
        if self.status == "exploratory":
            return self.status
        date = f"on {self.registered[:10]}" if self.registered else "(no date was recorded)"
        return f"{self.status} {date}"


@dataclass(frozen=True)
class Registry:
    root: Root
    prefix: str = ""

    @classmethod
    def of(cls, context: Context) -> "Registry":
        """The registry that the user named, else that at `$SPECTROVE_REGISTRY`, else the root's."""
        root = context.root
        if named := context.registry or os.environ.get("SPECTROVE_REGISTRY"):
            return cls(Root.at(named, context.options_for(named)))
        return cls.within(root)

    @classmethod
    def within(cls, root: Root) -> "Registry":
        """A root's own registry."""
        return cls(root, _IN_ROOT)

    def __str__(self) -> str:
        return f"{self.root}/{self.prefix}".rstrip("/")

    def register(self, contract: BenchmarkContract) -> str:
        """Enter a contract, if it isn't there yet, and return its hash."""
        if not contract.is_pinned:
            raise InputError(
                f"{contract.name} doesn't pin its datasets, so its data could still change. "
                "Run: spectrove contract check FILE"
            )
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        for key, content in self.new_files(contract, now).items():
            self.root.create(key, content)
        self.refuse_rival(contract)  # Another process may have been first.
        self.write_index()
        return contract.content_hash()

    def new_files(self, contract: BenchmarkContract, date: str | None) -> dict[str, bytes]:
        """What this registry lacks of a contract's entry, by key, in the order of writing."""
        if self.refuse_rival(contract):
            return {}
        digest = contract.content_hash()
        # The name goes last, so that it never points at nothing.
        files = {self._content_key(digest): contract.replace(files={}).to_yaml()}
        if date:
            files[self._date_key(digest)] = f"{date}\n"
        files[self._name_key(contract.name, contract.version)] = f"{digest}\n"
        return {key: text.encode() for key, text in files.items() if not self._read(key)}

    def refuse_rival(self, contract: BenchmarkContract) -> bool:
        """Refuse a contract whose name and version are another's. True if it is registered."""
        digest, held = contract.content_hash(), self.hash_of(contract.name, contract.version)
        if held not in (None, digest):
            raise InputError(
                f"{contract.name} {contract.version} is registered in {self} with the hash "
                f"{held!s:.12}, and this one has {digest:.12}. Raise the version."
            )
        return held is not None

    def hash_of(self, name: str, version: str) -> str | None:
        return self._read(self._name_key(name, version))

    def get(self, name: str, version: str) -> BenchmarkContract | None:
        """The contract that is registered under a name and version."""
        with suppress(MissingError):  # It was withdrawn.
            if digest := self.hash_of(name, version):
                return self._contract(digest)
        return None

    def withdraw(self, contract: BenchmarkContract, private: "Registry") -> None:
        """Move a contract's text to a private registry. Its version stays taken here."""
        for key, content in private.new_files(contract, self.standing(contract).registered).items():
            private.root.create(key, content)
        self.root.remove(self._content_key(contract.content_hash()))

    def standing(self, contract: BenchmarkContract) -> Standing:
        digest = contract.content_hash()
        if self.hash_of(contract.name, contract.version) != digest:
            return Standing("exploratory")
        date = _DATE.fullmatch(self._read(self._date_key(digest)) or "")
        return Standing("pre-registered", date[0] if date else None)

    def find(self, wanted: str) -> BenchmarkContract:
        """A contract by `NAME@VERSION`, a name that has one version, or the start of its hash."""
        name, _, version = wanted.partition("@")
        if version and (found := self.get(name, version)):
            return found
        if len(wanted) == 64 and _HASH.fullmatch(wanted):
            return self._contract(wanted)
        hashes = {} if version else {v: digest for _, v, digest in self._entries([name])}
        if len(hashes) > 1:
            raise InputError(f"{name} has the versions {first_few(hashes)}. Name one after '@'.")
        matches = list(hashes.values())
        if not matches and _HASH.fullmatch(wanted):
            matches = [digest for *_, digest in self._entries() if digest.startswith(wanted)]
        if len(matches) != 1:
            raise self._missing(wanted)
        return self._contract(matches[0])

    def contracts(self) -> list[BenchmarkContract]:
        """All that are registered, and not withdrawn."""
        return [found for name, version, _ in self._entries() if (found := self.get(name, version))]

    def write_index(self) -> None:
        """Writers can't lock a store, so each looks again after writing, as for the catalog."""
        while True:
            text = "\n".join(" ".join(entry) for entry in self._entries())
            if text == (self._read(self.prefix + _INDEX) or ""):
                return
            self.root.write(self.prefix + _INDEX, f"{text}\n".encode())

    def _entries(self, names: Sequence[str] = ()) -> list[tuple[str, ...]]:
        """The name, version and hash of each entry, or of those with some names."""
        listed = [
            (name, version, digest)
            for name in names or filter(is_name, self.root.children(f"{self.prefix}names"))
            for version in self.root.children(self._name_key(name, ""))
            if _HASH.fullmatch(digest := self.hash_of(name, version) or "")
        ]
        if listed:
            return list(listed)
        lines = (line.split() for line in (self._read(self.prefix + _INDEX) or "").splitlines())
        return [tuple(line) for line in lines if len(line) == 3 and (not names or line[0] in names)]

    def _contract(self, digest: str) -> BenchmarkContract:
        key = self._content_key(digest)
        if not (content := self._read(key)):
            raise self._missing(digest)
        contract = BenchmarkContract.parse(content, f"{self.root}/{key}")
        if contract.content_hash() != digest:
            raise IntegrityError(
                f"{self.root}/{key} was edited after it was registered. Restore it from a copy."
            )
        return contract

    def _missing(self, wanted: str) -> MissingError:
        return MissingError(f"{wanted} is not registered in {self}. Check it, and --registry.")

    def _read(self, key: str) -> str | None:
        content = self.root.read_if_present(key)
        return content.decode(errors="replace").strip() if content else None

    def _name_key(self, name: str, version: str) -> str:
        return f"{self.prefix}names/{check_name(name)}/{version}".rstrip("/")

    def _content_key(self, digest: str) -> str:
        return f"{self.prefix}contracts/{digest}.yaml"

    def _date_key(self, digest: str) -> str:
        return f"{self.prefix}dates/{digest}"
