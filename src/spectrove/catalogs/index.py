"""A root's `catalog.yaml`. It follows from the manifests, so any writer can make it again."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from spectrove.catalogs.entries import Entry, entries_of
from spectrove.catalogs.files import (
    parse_catalog,
    parse_contract_names,
    root_catalog,
)
from spectrove.datasets.claims import unfinished_names
from spectrove.datasets.manifest import Manifest, store_key
from spectrove.datasets.metadata import read_manifest
from spectrove.datasets.schema import is_name
from spectrove.errors import InputError, IntegrityError, MissingError
from spectrove.io.roots import Root, in_parallel

CATALOG = "catalog.yaml"
_CONTRACTS = "contracts"


def listed(root: Root, *, required: bool = True) -> dict[str, Entry]:
    """What the root's catalog lists. The default root may be empty; any other needs one."""
    content = root.read_if_present(CATALOG)
    if content is None and required and not root.is_default:
        raise MissingError(f"{root} has no {CATALOG}. Check the address, or build a dataset there.")
    return parse_catalog(content, f"{root}/{CATALOG}") if content else {}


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


def complete_stores(root: Root, names: Sequence[str] | None = None) -> list[Manifest]:
    """The public manifests of the named datasets, or of all, that lie complete in the root."""

    def manifest(name: str) -> Manifest | None:
        with suppress(IntegrityError, InputError):  # Someone else's store, or for `verify`.
            return read_manifest(root, store_key(name))
        return None

    wanted = store_names(root) if names is None else names
    return list(filter(None, in_parallel(manifest, wanted, root)))


def revised_catalog(
    root: Root, changed: Collection[str] = (), known: Sequence[Manifest] = ()
) -> bytes | None:
    """What the catalog should be, or `None` if it is that already.

    Only the manifests of `changed` datasets, and of those that it lacks, are read. `known` ones
    have just been read by the caller.
    """
    current = root.read_if_present(CATALOG)
    entries: dict[str, list[Entry]] = defaultdict(list)
    # Parsing also refuses a user's own file, which must not be overwritten.
    for entry in parse_catalog(current, f"{root}/{CATALOG}").values() if current else ():
        if entry.dataset not in changed:
            entries[entry.dataset].append(entry)
    entries |= {manifest.description.name: entries_of(manifest) for manifest in known}
    names = store_names(root)
    unread = complete_stores(root, [name for name in names if name not in entries])
    entries |= {manifest.description.name: entries_of(manifest) for manifest in unread}
    in_order = (entry for name in names for entry in entries[name])
    content = root_catalog(in_order, _contract_files(root))
    return None if content == current else content


def refresh_catalog(root: Root, changed: Iterable[str] = ()) -> None:
    """Make the catalog list just the complete stores, of which the `changed` ones may differ.

    Writers can't lock the catalog. So each looks again after writing, also at every dataset that
    another writer held a lock on meanwhile, whose new entry it may have overwritten.
    """
    names = set(changed)
    while True:
        names |= unfinished_names(root)
        if (content := revised_catalog(root, names)) is None:
            return
        root.write(CATALOG, content)
