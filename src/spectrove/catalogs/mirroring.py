"""Copying datasets between roots: checked, resumable, and with the catalog last."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import msgspec

from spectrove.catalogs import commits
from spectrove.catalogs.delivery import deliver, list_contents, reword
from spectrove.catalogs.index import CATALOG, complete_stores, contract_key, listed, store_names
from spectrove.catalogs.transfers import Copied, Transfer
from spectrove.datasets.claims import REMEDY, Claim, check_stray_labels, unfinished_names
from spectrove.datasets.reader import Store, StoredDataset
from spectrove.datasets.schema import Description
from spectrove.datasets.staging import Place
from spectrove.documents import content_hash
from spectrove.errors import GatedError, InputError, MissingError
from spectrove.io.roots import Root, in_parallel
from spectrove.progress import progress

if TYPE_CHECKING:
    from spectrove.io.hub import HubRoot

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


@dataclass(frozen=True)
class _Route:
    """The stores of one dataset that are to be copied, truth first, and where they go."""

    stores: list[Store]
    place: Place

    @property
    def description(self) -> Description:
        return self.stores[-1].manifest.description

    def work(self, replace: bool) -> str:
        """The same after an interruption, when one of the stores may be complete."""
        return content_hash([[store.manifest for store in self.stores], replace])

    def transfers(self, replace: bool, verify: bool) -> list[Transfer]:
        self.place.finish_replacement()
        needed = [
            Transfer.needed(
                store, self.place.root_of(store.manifest.truth), replace=replace, verify=verify
            )
            for store in self.stores
        ]
        if (public := needed[-1]) and not public.manifest.truth:
            publishes_truth = len(self.stores) > 1 and self.place.truth_root is self.place.root
            gated = self.description.truth_access == "gated" and not publishes_truth
            if check_stray_labels(self.place, self.description, gated=gated, replace=replace):
                needed[-1] = Transfer(public.store, public.root, replacing=True)
        return list(filter(None, needed))


def dataset_names(root: Root) -> list[str]:
    """All that the catalog lists, and any complete store that it has yet to."""
    names = {entry.dataset for entry in listed(root, required=False).values()}
    unlisted = [name for name in store_names(root) if name not in names]
    names.update(manifest.description.name for manifest in complete_stores(root, unlisted))
    if names:
        return sorted(names)
    raise MissingError(f"{root} has no {CATALOG} and no datasets. Check the address.")


def mirror(
    source: Root,
    destination: Root,
    names: Sequence[str],
    *,
    contracts: Mapping[str, bytes] | None = None,
    files: Mapping[str, bytes] | None = None,
    private: Root | None = None,
    replace: bool = False,
    verify: bool = False,
    public: bool = False,
) -> Mirrored:
    """Copy the named datasets. Gated truth goes to `private`, if named as `truth/NAME`.

    `contracts` are by name. `files`, such as a registry's, are by key, and are never overwritten.
    """
    wanted = dict.fromkeys(name.removeprefix(TRUTH) for name in names)
    is_published = public and private and private.url == destination.url
    routes: list[_Route] = []
    notes: list[str] = []
    needs_private = False
    for split in in_parallel(lambda name: StoredDataset(source, name), list(wanted), source):
        has_truth, truth_root = bool(split.public.manifest.truth_digest), destination
        if has_truth and split.description.truth_access == "gated":
            if has_truth := TRUTH + split.name in names:
                truth_root = destination if is_published else _named_private(split.name, private)
                needs_private |= not is_published
            else:
                notes.append(f"{TRUTH}{split.name} is gated and was not named, so it is left out.")
        stores = [split.truth, split.public] if has_truth else [split.public]
        routes.append(_Route(stores, Place(split.name, destination, truth_root)))
    if destination.make(public=public) and not public:
        notes.append(f"{destination} is new, and private until you make it public on the Hub.")
    if private and needs_private:
        private.make_private(destination)
    listed(destination, required=False)  # Refuses a catalog of the user's own before any work.
    new = _new_contracts(destination, contracts or {}, replace) | _new_files(
        destination, files or {}
    )
    changed, sizes = _copy(routes, destination, new, replace=replace, verify=verify)
    list_contents(destination, wanted)
    kept = [route for route in routes if route.place.key(truth=False) not in changed]
    in_parallel(lambda route: reword(route.place, route.description), kept, destination)
    mirrored = [
        MirroredStore(
            manifest.key.removesuffix(".zarr"),
            manifest.description.records,
            manifest.digest,
            manifest.key in changed,
        )
        for manifest in (store.manifest for route in routes for store in route.stores)
    ]
    return Mirrored(
        source.url, destination.url, mirrored, list(contracts or ()), len(sizes), sum(sizes), notes
    )


def copy_stores(stores: Sequence[Store], destination: Root) -> None:
    """Copy just these stores, gated or not, and leave the catalog as it is."""
    destination.make()
    routes = [
        _Route([store], Place(store.manifest.description.name, destination, destination))
        for store in stores
    ]
    _copy(routes, destination, {}, replace=False, verify=False)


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
    routes: Sequence[_Route],
    destination: Root,
    files: Mapping[str, bytes],
    *,
    replace: bool,
    verify: bool,
) -> tuple[set[str], list[int]]:
    """The keys of the stores that were copied, and the sizes of their copied shards."""
    needed = [route.transfers(replace, verify) for route in routes]
    transfers = list(itertools.chain.from_iterable(needed))
    for root in dict.fromkeys(transfer.root for transfer in transfers):
        if root.makes_commits:
            commits.check_limits(cast("HubRoot", root), [t for t in transfers if t.root is root])
    sizes: list[int] = []
    shards = sum(len(transfer.store.shards()) for transfer in transfers)
    with progress("mirror", shards, "shard") as advance:

        def copied(size: int | None) -> None:
            if size is not None:
                sizes.append(size)
            advance(1)

        unfinished = unfinished_names(*{root for route in routes for root in route.place.roots})
        additions = []
        for route, own in zip(routes, needed, strict=True):
            if own:
                additions += _deliver(route, own, replace, copied)
            elif route.place.name in unfinished:
                Claim.tidy(route.place, route.work(replace), replace=replace)
        if destination.makes_commits:
            commits.upload(cast("HubRoot", destination), additions, files, copied)
        else:
            for key, content in files.items():
                destination.write(key, content)
    return {transfer.manifest.key for transfer in transfers}, sizes


def _deliver(
    route: _Route, transfers: list[Transfer], replace: bool, copied: Copied
) -> list[Transfer]:
    """Copy a dataset, but for new stores on the Hub, which share commits and are returned."""
    place = route.place
    if not place.root.makes_commits or any(transfer.replacing for transfer in transfers):
        deliver(place, transfers, route.work(replace), replace, copied)
        return []
    # Gated truth goes first, as the public store vouches for it.
    private = [transfer for transfer in transfers if transfer.root is not place.root]
    if private and place.truth_root.makes_commits:
        commits.upload(cast("HubRoot", place.truth_root), private, {}, copied)
    elif private:
        alone = Place(place.name, place.truth_root, place.truth_root)
        deliver(alone, private, route.work(replace), replace, copied)
    return [transfer for transfer in transfers if transfer.root is place.root]
