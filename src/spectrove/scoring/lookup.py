"""Finding a contract by name or address, and keeping one beside its datasets."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from spectrove import shipped
from spectrove.documents import content_hash
from spectrove.errors import InputError, MissingError, SpectroveError, suggest
from spectrove.scoring.contract import BenchmarkContract
from spectrove.scoring.registry import Registry
from spectrove.store.root import (
    Location,
    Root,
    StorageOptions,
    is_file_name,
    local_path,
    options_for,
)
from spectrove.store.schema import check_name

ContractLike = BenchmarkContract | Location

CHALLENGE = "challenge.json"
"""The file that makes a root a challenge's."""


def shipped_contracts() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped.CONTRACTS.glob("*.yaml"))}


def file_of(contract: ContractLike) -> Location | None:
    """The address, if the contract is given as a file."""
    if isinstance(contract, BenchmarkContract) or not is_file_name(contract):
        return None
    return contract


def find_contract(
    contract: ContractLike,
    root: Location | Root | None = None,
    storage_options: StorageOptions = None,
    *,
    registry: Location | None = None,
) -> BenchmarkContract:
    """The contract in a file, or by name: shipped, kept in the root, SPEKTRAN's, or registered."""
    if isinstance(contract, BenchmarkContract):
        return contract
    if is_file_name(contract):
        if storage_options:
            storage_options = options_for(contract, Root.at(root, storage_options), storage_options)
        return BenchmarkContract.from_yaml(contract, storage_options)
    name, known = os.fspath(contract), shipped_contracts()
    check_name(name.partition("@")[0])
    if name in known:
        return BenchmarkContract.from_yaml(known[name])
    from spectrove.cataloging.index import kept_contracts

    root = Root.at(root, storage_options)
    if found := kept_contract(name, root):
        refuse_if_edited(found, root)
        return found
    if found := _with_alias(name, map(BenchmarkContract.from_yaml, known.values())):
        return found
    with suppress(MissingError):
        return Registry.at(registry, root, storage_options).find(name)
    kept = kept_contracts(root)
    if found := _with_alias(name, (kept_contract(other, root) for other in kept)):
        refuse_if_edited(found, root)
        return found
    remedy = suggest(name, [*known, *kept])
    raise MissingError(
        f"No contract is called {name!r}, shipped, registered or in {root}. {remedy}"
    )


def _with_alias(
    alias: str, contracts: Iterable[BenchmarkContract | None]
) -> BenchmarkContract | None:
    return next((c for c in contracts if c and alias.lower() in map(str.lower, c.aliases)), None)


def is_shipped(contract: BenchmarkContract) -> bool:
    path = shipped_contracts().get(contract.name)
    return path is not None and BenchmarkContract.from_yaml(path) == contract


def kept_contract(name: str, root: Root) -> BenchmarkContract | None:
    """The root's own copy of a contract."""
    from spectrove.cataloging.index import contract_key

    content = root.read_if_present(contract_key(name))
    return BenchmarkContract.parse(content, f"{root}/{contract_key(name)}") if content else None


def keep_contract(contract: BenchmarkContract, root: Root, *, replace: bool = False) -> None:
    """Put a contract in a root, where its name then finds it. Its addresses are left out."""
    from spectrove.cataloging.index import contract_key
    from spectrove.publishing.delivery import list_contents

    if contract.name in shipped_contracts():
        raise InputError(f"{contract.name} is a shipped contract. Choose another name.")
    key, content = contract_key(contract.name), contract.replace(files={}).to_yaml().encode()
    if replace:
        root.write(key, content)
    elif not root.create(key, content):
        kept = BenchmarkContract.parse(root.read(key), f"{root}/{key}")
        if kept.content_hash() != contract.content_hash():
            raise InputError(
                f"{root} keeps another contract called {contract.name}. Choose another name, or "
                f"remove {key}."
            )
    list_contents(root)


def remember_file(contract: BenchmarkContract, root: Root, url: Location) -> None:
    """Note the file that a root's copy was made from. A root holds no paths, so the cache does."""
    if path := local_path(url):
        with suppress(OSError):
            Root.at(shipped.cache_folder()).write(_note_key(contract, root), os.fsencode(path))


def refuse_if_edited(kept: BenchmarkContract, root: Root) -> None:
    """Refuse a root's copy of a contract whose file has been edited since, on this machine."""
    try:
        path = os.fsdecode(Root.at(shipped.cache_folder()).read(_note_key(kept, root)))
        stated = BenchmarkContract.from_yaml(path)
    except SpectroveError:
        return
    is_same = stated.plan_hash() == kept.plan_hash() and (
        stated.content_hash() == kept.content_hash() or not stated.is_pinned
    )
    # A challenge goes on with the copy that its rules name.
    if stated.name == kept.name and not is_same and not root.exists(CHALLENGE):
        raise InputError(
            f"{path} was edited after {root} took its copy of {kept.name}. Bring the copy up to "
            f"date with `spectrove contract check {path}`, or undo the edit. A registered version "
            f"is still found as {kept.name}@{kept.version}."
        )


def _note_key(contract: BenchmarkContract, root: Root) -> str:
    return f"contract-files/{content_hash([root.url, contract.content_hash()])}"
