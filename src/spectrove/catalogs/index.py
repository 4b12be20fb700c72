"""A root's `catalog.yaml`. It follows from the manifests, so any writer can make it again."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, TypeGuard

from spectrove.catalogs import cards
from spectrove.catalogs.entries import CatalogEntry, CatalogFile, entries_of, root_catalog
from spectrove.datasets.manifest import Manifest, store_key
from spectrove.datasets.metadata import METADATA, documents, read_manifest
from spectrove.datasets.schema import Description, is_name
from spectrove.datasets.staging import REWORDING, DatasetPlace, WriteLock, unfinished_names
from spectrove.errors import InputError, IntegrityError, MissingError
from spectrove.io.roots import Root, in_parallel

if TYPE_CHECKING:
    from spectrove.io.hub import HubRoot

CATALOG = "catalog.yaml"
_CONTRACTS = "contracts"


def on_hub(root: Root) -> "TypeGuard[HubRoot]":
    return root.makes_commits


def listed(root: Root, *, required: bool = True) -> dict[str, CatalogEntry]:
    """What the root's catalog lists. The default root may be empty; any other needs one."""
    content = root.read_if_present(CATALOG)
    if content is None and required and not root.is_default:
        raise MissingError(f"{root} has no {CATALOG}. Check the address, or build a dataset there.")
    return _parsed(root, content).by_name()


def _parsed(root: Root, content: bytes | None) -> CatalogFile:
    """The catalog in `content`. A user's own file is refused, so it is never overwritten."""
    return CatalogFile.parse(content or root_catalog([]), f"{root}/{CATALOG}")


def store_names(root: Root) -> list[str]:
    """The names of the stores that lie in the root, complete or not."""
    return [name.removesuffix(".zarr") for name in root.children() if name.endswith(".zarr")]


def contract_key(name: str) -> str:
    return f"{_CONTRACTS}/{name}.yaml"


def _contract_files(root: Root) -> list[str]:
    files = root.children(_CONTRACTS)
    names = (file.removesuffix(".yaml") for file in files if file.endswith(".yaml"))
    return [name for name in names if is_name(name)]


def kept_contracts(root: Root) -> list[str]:
    """The names of the contracts that a root keeps. HTTP lists no folders, so the catalog tells."""
    names = _contract_files(root)
    return names or list(_parsed(root, root.read_if_present(CATALOG)).metadata.contracts)


def complete_stores(root: Root, names: Sequence[str] | None = None) -> list[Manifest]:
    """The public manifests of the named datasets, or of all, that lie complete in the root."""

    def manifest(name: str) -> Manifest | None:
        with suppress(IntegrityError, InputError):  # Someone else's store, or for `verify`.
            return read_manifest(root, store_key(name))
        return None

    wanted = store_names(root) if names is None else names
    return list(filter(None, in_parallel(manifest, wanted, root)))


def _revised_catalog(
    root: Root, changed: Collection[str] = (), known: Sequence[Manifest] = ()
) -> bytes | None:
    """What the catalog should be, or `None` if it is that already.

    Only the manifests of `changed` datasets, and of those that it lacks, are read. `known` ones
    have just been read by the caller.
    """
    current = root.read_if_present(CATALOG)
    entries: dict[str, list[CatalogEntry]] = defaultdict(list)
    for entry in _parsed(root, current).by_name().values():
        if entry.dataset not in changed:
            entries[entry.dataset].append(entry)
    entries |= {manifest.name: entries_of(manifest) for manifest in known}
    names = store_names(root)
    unread = complete_stores(root, [name for name in names if name not in entries])
    entries |= {manifest.name: entries_of(manifest) for manifest in unread}
    in_order = (entry for name in names for entry in entries[name])
    content = root_catalog(in_order, _contract_files(root))
    return None if content == current else content


def list_contents(root: Root, changed: Iterable[str] = ()) -> None:
    """Make the catalog list just the complete stores, of which the `changed` ones may differ.

    Writers can't lock the catalog. So each looks again after writing, also at every dataset that
    another writer held a lock on meanwhile, whose new entry it may have overwritten.
    """
    if on_hub(root):
        _commit_catalog_and_card(root)
        return
    names = set(changed)
    while content := _revised_catalog(root, names := names | unfinished_names(root)):
        root.write(CATALOG, content)


def _commit_catalog_and_card(root: "HubRoot") -> None:
    """Commit the catalog and the card, on top of the very commit that they describe."""
    while True:
        parent = root.head()
        manifests = complete_stores(root)  # The card says more of each than the catalog does.
        catalog = _revised_catalog(root, store_names(root), manifests)
        old = root.read_if_present(cards.CARD) or b""
        card = cards.revised_card(old, root.url, manifests, root.keys(cards.TABLES))
        files = {} if card == old else {cards.CARD: card}
        files |= {CATALOG: catalog} if catalog else {}
        if not files or root.commit("List the datasets", files, parent=parent):
            return


def reword(place: DatasetPlace, description: Description, stored: Iterable[Manifest]) -> None:
    """Give `stored` manifests, truth first, the title, licence and credit of `description`."""
    if not (outdated := [old for old in stored if old.worded_as(description) != old]):
        return
    lock = WriteLock.take(place, REWORDING, replace=False)
    for old in outdated:
        if place.manifest(old.truth) == old:  # Or another writer has just changed it.
            content = documents(old.worded_as(description))[METADATA]
            place.root_of(old.truth).write(f"{old.key}/{METADATA}", content)
    list_contents(place.root, [place.name])
    lock.release()
