"""Where contracts are kept: finding one, keeping a copy in a root, and pinning a user's file."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import yaml

from spectrove import documents, shipped
from spectrove.catalogs.index import contract_key, kept_contracts, list_contents
from spectrove.contracts.contract import DERIVED, BenchmarkContract
from spectrove.contracts.registry import Registry
from spectrove.datasets.context import Context, RootLike
from spectrove.datasets.schema import check_name
from spectrove.errors import InputError, MissingError, SpectroveError, suggest, wrong_type
from spectrove.io.addresses import Location, is_file_name, local_path, public_url
from spectrove.io.roots import Root, open_file, read_document, root_at
from spectrove.io.text import read_text

ContractLike = BenchmarkContract | Location | Mapping[str, Any]
"""A contract's name, its file at any URL, its keys, or the contract itself."""

CHALLENGE = "challenge.json"
"""The file that makes a root a challenge's."""

_MARK = "# From here on, written by `spectrove contract check`."


def file_of(contract: ContractLike) -> Location | None:
    """The address, if the contract is given as a file."""
    return contract if isinstance(contract, str | os.PathLike) and is_file_name(contract) else None


def find_contract(contract: ContractLike, root: RootLike = None) -> BenchmarkContract:
    """The contract that a user means. Nothing is written.

    A name is looked for among the shipped contracts, in the root, and in the registry.
    """
    if isinstance(contract, BenchmarkContract):
        return contract
    if isinstance(contract, Mapping):
        return BenchmarkContract.from_dict(contract)
    if not isinstance(contract, str | os.PathLike):
        raise wrong_type("A contract", contract, "a name, a file, a dict or a BenchmarkContract")
    context = Context.at(root)
    if is_file_name(contract):
        return BenchmarkContract.from_yaml(contract, context.options_for(contract))
    name, known = os.fspath(contract), shipped.contract_files()
    check_name(name.partition("@")[0])
    if name in known:
        return BenchmarkContract.from_yaml(known[name])
    root = context.root
    if not (found := kept_contract(name, root)):
        if found := _with_alias(name, map(BenchmarkContract.from_yaml, known.values())):
            return found
        with suppress(MissingError):
            return Registry.of(context).find(name)
        kept = kept_contracts(root)
        if not (found := _with_alias(name, (kept_contract(other, root) for other in kept))):
            raise MissingError(
                f"No contract is called {name!r}, shipped, registered or in {root}. "
                + suggest(name, [*known, *kept])
            )
    refuse_if_edited(found, root)
    return found


def _with_alias(alias: str, known: Iterable[BenchmarkContract | None]) -> BenchmarkContract | None:
    return next((c for c in known if c and alias.lower() in map(str.lower, c.aliases)), None)


def is_shipped(contract: BenchmarkContract) -> bool:
    """Whether it is a shipped contract as that was pinned, and so needs no checks."""
    path = shipped.contract_files().get(contract.name) if contract.is_pinned else None
    return path is not None and BenchmarkContract.from_yaml(path) == contract


def kept_contract(name: str, root: Root) -> BenchmarkContract | None:
    """The root's own copy of a contract."""
    content = root.read_if_present(contract_key(name))
    return BenchmarkContract.parse(content, f"{root}/{contract_key(name)}") if content else None


def keep_contract(contract: BenchmarkContract, root: Root, *, replace: bool = False) -> None:
    """Put a contract in a root, where its name then finds it. Its addresses are left out."""
    if contract.name in shipped.contract_files():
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
            root_at(shipped.cache_folder()).write(_note_key(contract, root), os.fsencode(path))


def remembered_file(kept: BenchmarkContract, root: Root) -> str | None:
    """The file on this machine that a root's copy of a contract was made from."""
    path = root_at(shipped.cache_folder()).read_if_present(_note_key(kept, root))
    return os.fsdecode(path) if path else None


def refuse_if_edited(kept: BenchmarkContract, root: Root) -> None:
    """Refuse a root's copy of a contract whose file has been edited since, on this machine."""
    try:
        if not (path := remembered_file(kept, root)):
            return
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
    return f"contract-files/{documents.content_hash([root.url, contract.content_hash()])}"


def resolved(files: Mapping[str, str], contract_url: Location) -> dict[str, str]:
    """Addresses that are relative to a contract file, as ones that can be opened."""
    folder = os.fspath(local_path(contract_url) or contract_url).rpartition("/")[0]
    return {
        part: url if "://" in url or url.startswith(("/", "~")) else f"{folder}/{url}"
        for part, url in files.items()
    }


def relative(url: str, contract_url: Location) -> str:
    """An address that the user typed, as a contract file holds it."""
    path, contract_path = local_path(url), local_path(contract_url)
    if path and contract_path and not url.startswith("/"):
        return os.path.relpath(path.resolve(), contract_path.parent.resolve())
    return str(path or url)


def write_pins(url: Location, contract: BenchmarkContract) -> None:
    """Replace the derived keys of a contract file, and keep the user's own lines as they are."""
    text = read_text(read_document(url), origin := public_url(url))
    stated, top = documents.parse(contract.to_yaml(), contract.name), yaml.compose(text)
    assert isinstance(top, yaml.MappingNode)
    written = documents.parse(text, origin)
    lost = [key for key in DERIVED & written.keys() if written[key] != stated.get(key)]
    if lost and contract.data is not None and "draft_hash" not in written:
        raise InputError(
            f"{origin} has the key {min(lost)!r}, which is derived from its files and "
            "would be overwritten. Remove it, and say what you mean under 'data'."
        )
    if top.flow_style:
        text = json.dumps(stated, indent=2, ensure_ascii=False) + "\n"
    else:
        lines: list[str | None] = [*text.splitlines()]
        for key, value in top.value:
            if key.value in DERIVED:
                first, stop = key.start_mark.line, value.end_mark.line + bool(value.end_mark.column)
                lines[first:stop] = [None] * (stop - first)
        own = "\n".join(line for line in lines if line is not None and line != _MARK)
        pins = documents.to_yaml({key: stated[key] for key in stated if key in DERIVED})
        text = f"{own.rstrip()}\n\n{_MARK}\n{pins}"
    if BenchmarkContract.parse(text, origin) != contract:
        raise InputError(f"{origin} changed while its datasets were cut. Try again.")
    with open_file(url, "wb") as file:
        file.write(text.encode())
