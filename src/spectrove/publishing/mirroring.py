"""Copying datasets between roots: checked, resumable, and with the catalog last."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, cast

import msgspec

from spectrove.cataloging.index import (
    CATALOG,
    complete_stores,
    contract_key,
    listed,
    refresh_catalog,
)
from spectrove.errors import GatedError, InputError, MissingError
from spectrove.progress import progress
from spectrove.publishing import commits, folders
from spectrove.publishing.transfers import Transfer
from spectrove.store.claims import REMEDY
from spectrove.store.reader import Split, Store
from spectrove.store.root import Root, in_parallel

if TYPE_CHECKING:
    from spectrove.store.hub import HubRoot

TRUTH = "truth/"


class MirroredStore(msgspec.Struct, frozen=True):
    name: str
    """As a catalog lists it: `NAME`, or `truth/NAME`."""
    records: int
    digest: str
    copied: bool
    """False if it was there already."""


class Mirrored(msgspec.Struct, frozen=True):
    source: str
    destination: str
    datasets: list[MirroredStore]
    contracts: list[str]
    copied_shards: int
    copied_bytes: int
    notes: list[str]
    """What was left out, or is worth knowing."""


def dataset_names(root: Root) -> list[str]:
    """All that the catalog lists, and any complete store that it has yet to."""
    names = {entry.dataset for entry in listed(root, required=False).values()}
    names.update(each.description.name for each in complete_stores(root))
    if names:
        return sorted(names)
    raise MissingError(f"{root} has no {CATALOG} and no datasets. Check the address.")


def mirror(
    source: Root,
    destination: Root,
    names: Sequence[str] = (),
    *,
    contracts: Mapping[str, bytes] | None = None,
    files: Mapping[str, bytes] | None = None,
    private: Root | None = None,
    replace: bool = False,
    verify: bool = False,
    public: bool = False,
) -> Mirrored:
    """Copy the named datasets, or all. Gated truth goes to `private`, if named as `truth/NAME`.

    `contracts` are by name. `files`, such as a registry's, are by key, and are never overwritten.
    """
    wanted = dict.fromkeys(name.removeprefix(TRUTH) for name in names or dataset_names(source))
    routes: list[tuple[Store, Root]] = []
    notes: list[str] = []
    for split in in_parallel(lambda name: Split(source, name), list(wanted), source):
        if split.public.manifest.truth_digest and split.description.truth_access == "gated":
            if TRUTH + split.name in names:
                routes.append((split.truth, _named_private(split.name, private)))
            else:
                notes.append(f"{TRUTH}{split.name} is gated and was not named, so it is left out.")
        elif split.public.manifest.truth_digest:
            routes.append((split.truth, destination))
        routes.append((split.public, destination))
    if destination.make(public=public) and not public:
        notes.append(f"{destination} is new, and private until you make it public on the Hub.")
    is_published = public and private and private.url == destination.url
    if private and not is_published and any(_is_gated(store) for store, _ in routes):
        private.make_private(destination)
    listed(destination, required=False)  # Refuses a catalog of the user's own before any work.
    new = _new_contracts(destination, contracts or {}, replace) | _new_files(
        destination, files or {}
    )
    changed, sizes = _copy(routes, {destination: new}, replace=replace, verify=verify)
    list_contents(destination)
    stores = [
        MirroredStore(
            each.key.removesuffix(".zarr"),
            each.description.records,
            each.digest,
            each.key in changed,
        )
        for each in (store.manifest for store, _ in routes)
    ]
    return Mirrored(
        source.url, destination.url, stores, list(contracts or ()), len(sizes), sum(sizes), notes
    )


def copy_stores(stores: Sequence[Store], destination: Root, *, replace: bool = False) -> None:
    """Copy just these stores, gated or not, and leave the catalog as it is."""
    destination.make()
    _copy([(store, destination) for store in stores], {}, replace=replace, verify=False)


def list_contents(root: Root) -> None:
    """Bring the catalog up to date, and on the Hub the card."""
    if root.makes_commits:
        commits.list_contents(cast("HubRoot", root))
    else:
        refresh_catalog(root)


def _is_gated(store: Store) -> bool:
    return store.manifest.truth and store.manifest.description.truth_access == "gated"


def _named_private(name: str, private: Root | None) -> Root:
    if private is None:
        raise GatedError(
            f"{TRUTH}{name} is gated. Name a place for it that only you can read, with "
            "--destination-private-root."
        )
    return private


def _new_contracts(root: Root, contracts: Mapping[str, bytes], replace: bool) -> dict[str, bytes]:
    new = {}
    for name, content in contracts.items():
        found = root.read_if_present(contract_key(name))
        if found not in (None, content) and not replace:
            raise InputError(f"{root} keeps another contract called {name}. {REMEDY}")
        if found != content:
            new[contract_key(name)] = content
    return new


def _new_files(root: Root, files: Mapping[str, bytes]) -> dict[str, bytes]:
    found = {key: root.read_if_present(key) for key in files}
    for key, content in found.items():
        if content not in (None, files[key]):
            raise InputError(
                f"{root}/{key} differs from the source's, and is never overwritten. Raise the "
                "contract's version, or mirror to another root."
            )
    return {key: files[key] for key, content in found.items() if content is None}


def _copy(
    routes: Sequence[tuple[Store, Root]],
    files: Mapping[Root, dict[str, bytes]],
    *,
    replace: bool,
    verify: bool,
) -> tuple[set[str], list[int]]:
    """The keys of the stores that were copied, and the sizes of their copied shards."""
    needed = (Transfer.needed(*route, replace=replace, verify=verify) for route in routes)
    transfers = list(filter(None, needed))
    # A private root goes first, as a public store vouches for its truth.
    roots = dict.fromkeys([*(root for _, root in routes if root not in files), *files])
    by_root = {root: [each for each in transfers if each.root is root] for root in roots}
    for root, each in by_root.items():
        if root.makes_commits and each:
            commits.check_limits(cast("HubRoot", root), each)
    sizes: list[int] = []
    shards = sum(len(each.store.shards()) for each in transfers)
    with progress("mirror", shards, "shard") as advance:

        def copied(size: int | None) -> None:
            if size is not None:
                sizes.append(size)
            advance(1)

        for root, each in by_root.items():
            if root.makes_commits:
                commits.upload(cast("HubRoot", root), each, files.get(root, {}), copied)
            else:
                manifests = [store.manifest for store, target in routes if target is root]
                folders.deliver(each, manifests, replace, copied)
                for key, content in files.get(root, {}).items():
                    root.write(key, content)
    return {each.manifest.key for each in transfers}, sizes
