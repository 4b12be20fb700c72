"""A write-once folder of contracts, which shows that the rules came before the results.

contracts/<hash>.yaml      the contract
names/<name>/<version>     its hash
dates/<hash>               when it was registered; the first release recorded no dates
index.txt                  a line `<name> <version> <hash>` for each, where folders aren't listed
"""

import os
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from spectrove.contracts.contract import BenchmarkContract
from spectrove.datasets.context import Context
from spectrove.datasets.schema import check_name, is_name
from spectrove.errors import InputError, IntegrityError, MissingError, first_few
from spectrove.io.roots import Root, root_at

Status = Literal["pre-registered", "exploratory"]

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
    """The registry under `prefix` in a root. The keys that its methods take start after that."""

    root: Root
    prefix: str = ""

    @classmethod
    def of(cls, context: Context) -> "Registry":
        """The registry that the user named, else that at `$SPECTROVE_REGISTRY`, else the root's."""
        if named := context.registry or os.environ.get("SPECTROVE_REGISTRY"):
            return cls(root_at(named, context.options_for(named)))
        return cls.within(context.root)

    @classmethod
    def within(cls, root: Root) -> "Registry":
        """A root's own registry."""
        return cls(root, "registry/")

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
        """What this registry lacks of a contract's entry, by the root's keys, in order."""
        if self.refuse_rival(contract):
            return {}
        digest = contract.content_hash()
        files = {  # The name goes last, so that it never points at nothing.
            f"contracts/{digest}.yaml": contract.replace(files={}).to_yaml(),
            f"dates/{digest}": date and f"{date}\n",
            f"names/{contract.name}/{contract.version}": f"{digest}\n",
        }
        lacking = {key: text for key, text in files.items() if text and not self._read(key)}
        return {self.prefix + key: text.encode() for key, text in lacking.items()}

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
        """The hash that is registered under a name and version, if there is one."""
        return self._read(f"names/{check_name(name)}/{version}") or None

    def get(self, name: str, version: str) -> BenchmarkContract | None:
        """The contract that is registered under a name and version."""
        digest = self.hash_of(name, version)
        return self._contract(digest) if digest else None

    def withdraw(self, contract: BenchmarkContract, private: "Registry") -> None:
        """Move a contract's text to a private registry. Its version stays taken here."""
        for key, content in private.new_files(contract, self.standing(contract).registered).items():
            private.root.create(key, content)
        self.root.remove(f"{self.prefix}contracts/{contract.content_hash()}.yaml")

    def standing(self, contract: BenchmarkContract) -> Standing:
        """Whether this very contract is registered, and since when."""
        digest = contract.content_hash()
        if self.hash_of(contract.name, contract.version) != digest:
            return Standing("exploratory")
        date = _DATE.fullmatch(self._read(f"dates/{digest}"))
        return Standing("pre-registered", date[0] if date else None)

    def find(self, wanted: str) -> BenchmarkContract:
        """A contract by `NAME@VERSION`, a name that has one version, or the start of its hash."""
        name, _, version = wanted.partition("@")
        if version or (len(wanted) == 64 and _HASH.fullmatch(wanted)):
            matches = [self.hash_of(name, version) if version else wanted]
        elif len(versions := {v: digest for _, v, digest in self._entries(name)}) > 1:
            raise InputError(f"{name} has the versions {first_few(versions)}. Name one after '@'.")
        elif not (matches := [*versions.values()]) and _HASH.fullmatch(wanted):
            matches = [digest for *_, digest in self._entries() if digest.startswith(wanted)]
        if len(matches) == 1 and matches[0] and (found := self._contract(matches[0])):
            return found
        raise MissingError(f"{wanted} is not registered in {self}. Check it, and --registry.")

    def contracts(self) -> list[BenchmarkContract]:
        """All that are registered, and not withdrawn."""
        return [found for name, version, _ in self._entries() if (found := self.get(name, version))]

    def write_index(self) -> None:
        """Write `index.txt`. Writers can't lock a store, so each checks again after writing."""
        while (text := "\n".join(map(" ".join, self._entries()))) != self._read("index.txt"):
            self.root.write(f"{self.prefix}index.txt", f"{text}\n".encode())

    def _entries(self, only: str = "") -> list[list[str]]:
        """The name, version and hash of each entry, or of those with one name."""
        folder = f"{self.prefix}names"
        names = [check_name(only)] if only else filter(is_name, self.root.children(folder))
        listed = [
            [name, version, digest]
            for name in names
            for version in self.root.children(f"{folder}/{name}")
            if _HASH.fullmatch(digest := self.hash_of(name, version) or "")
        ]
        if listed:
            return listed
        lines = map(str.split, self._read("index.txt").splitlines())
        return [line for line in lines if len(line) == 3 and only in ("", line[0])]

    def _contract(self, digest: str) -> BenchmarkContract | None:
        """The contract with a hash, unless it was withdrawn or never registered."""
        if not (content := self._read(key := f"contracts/{digest}.yaml")):
            return None
        contract = BenchmarkContract.parse(content, f"{self}/{key}")
        if contract.content_hash() != digest:
            raise IntegrityError(
                f"{self}/{key} was edited after it was registered. Restore it from a copy."
            )
        return contract

    def _read(self, key: str) -> str:
        content = self.root.read_if_present(self.prefix + key) or b""
        return content.decode(errors="replace").strip()
