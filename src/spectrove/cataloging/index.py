"""A root's `catalog.yaml`. It follows from the manifests, so any writer can make it again."""

from contextlib import suppress

from spectrove.cataloging.entries import Entry, entries_of
from spectrove.cataloging.files import (
    parse_catalog,
    parse_contract_names,
    root_catalog,
    shipped_entries,
)
from spectrove.errors import InputError, IntegrityError, MissingError
from spectrove.store.manifest import Manifest, store_key
from spectrove.store.metadata import read_manifest
from spectrove.store.root import Root, in_parallel
from spectrove.store.schema import is_name

CATALOG = "catalog.yaml"
_CONTRACTS = "contracts"


def listed(root: Root, *, required: bool = True) -> dict[str, Entry]:
    """What the root's catalog lists. The default root may be empty; any other needs one."""
    content = root.read_if_present(CATALOG)
    if content is None and required and not root.is_default:
        raise MissingError(f"{root} has no {CATALOG}. Check the address, or build a dataset there.")
    return parse_catalog(content, f"{root}/{CATALOG}") if content else {}


def available(root: Root) -> dict[str, Entry]:
    """What can be opened under `root`: under the default one, every shipped dataset too."""
    return (shipped_entries() if root.is_default else {}) | listed(root)


def store_names(root: Root) -> list[str]:
    """The names of the stores that lie in the root, complete or not."""
    return [name.removesuffix(".zarr") for name in root.children() if name.endswith(".zarr")]


def contract_key(name: str) -> str:
    return f"{_CONTRACTS}/{name}.yaml"


def _contract_files(root: Root) -> list[str]:
    names = (
        each.removesuffix(".yaml") for each in root.children(_CONTRACTS) if each.endswith(".yaml")
    )
    return [name for name in names if is_name(name)]


def kept_contracts(root: Root) -> list[str]:
    """The names of the contracts that a root keeps. HTTP lists no folders, so the catalog tells."""
    if names := _contract_files(root):
        return names
    content = root.read_if_present(CATALOG)
    return list(parse_contract_names(content, f"{root}/{CATALOG}")) if content else []


def complete_stores(root: Root) -> list[Manifest]:
    """The public manifests of the datasets that lie in the root."""

    def manifest(name: str) -> Manifest | None:
        with suppress(IntegrityError, InputError):  # Someone else's store, or for `verify`.
            return read_manifest(root, store_key(name))
        return None

    return list(filter(None, in_parallel(manifest, store_names(root), root)))


def revised_catalog(root: Root) -> tuple[bytes | None, list[Manifest]]:
    """What the catalog should be, or `None` if it is that already; and the stores that it lists."""
    current = root.read_if_present(CATALOG)
    manifests = complete_stores(root)
    entries = (entry for manifest in manifests for entry in entries_of(manifest))
    content = root_catalog(entries, _contract_files(root))
    if current and content != current:
        parse_catalog(current, f"{root}/{CATALOG}")  # Never overwrite a user's own file.
    return None if content == current else content, manifests


def refresh_catalog(root: Root) -> None:
    """Make the catalog list just the complete stores.

    Writers can't lock an object store. Each looks again after writing, so whoever writes last
    has seen every store that was complete by then.
    """
    while content := revised_catalog(root)[0]:
        root.write(CATALOG, content)
