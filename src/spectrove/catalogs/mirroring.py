"""Copying datasets between roots: checked, resumable, and with the catalog last."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import msgspec

from spectrove.catalogs import index
from spectrove.catalogs.index import on_hub
from spectrove.catalogs.transfers import Transfer, check_hub_limits, deliver, upload
from spectrove.datasets.context import Context
from spectrove.datasets.manifest import TRUTH
from spectrove.datasets.reader import Store
from spectrove.datasets.staging import REPLACE_HINT, DatasetPlace, WriteLock, unfinished_names
from spectrove.documents import content_hash
from spectrove.errors import GatedError, InputError
from spectrove.io.roots import Root, in_parallel
from spectrove.progress import progress

_Stores = Mapping[DatasetPlace, Sequence[Store]]
"""For each dataset, where it goes, and those of its stores that are copied, truth first."""


class MirroredStore(msgspec.Struct, frozen=True):
    name: str
    """As a catalog lists it: `NAME`, or `truth/NAME`."""
    records: int
    digest: str
    copied: bool
    """False if it was there already."""


class Mirrored(msgspec.Struct, frozen=True):
    """What `spectrove.mirror` did: the datasets and contracts that the destination now has."""

    source: str
    destination: str
    datasets: list[MirroredStore]
    contracts: list[str]
    copied_shards: int
    copied_bytes: int
    notes: list[str]
    """What was left out, or is worth knowing."""

    def __repr__(self) -> str:
        copied = f"{sum(store.copied for store in self.datasets)} of {len(self.datasets)} stores"
        size = f"{self.copied_bytes / 1e6:,.1f} MB"
        return "\n".join(
            [f"<Mirrored to {self.destination}: {copied} copied, {size}>", *self.notes]
        )


@dataclass(frozen=True)
class MirrorOptions:
    """As `spectrove.mirror` describes them. `private` is where gated truth goes."""

    private: Root | None = None
    replace: bool = False
    verify: bool = False
    public: bool = False


def mirror(
    source: Context | Root,
    destination: Root,
    names: Sequence[str],
    options: MirrorOptions = MirrorOptions(),
    contracts: Mapping[str, bytes] | None = None,
    files: Mapping[str, bytes] | None = None,
) -> Mirrored:
    """Copy the named datasets, and gated truth only if it is named as `truth/NAME`.

    `contracts` are by name. `files`, such as a registry's, are by key, and are never overwritten.
    """
    context, private = Context.at(source), options.private
    wanted = list(dict.fromkeys(name.removeprefix(TRUTH) for name in names))
    publishes_truth = options.public and private and private.url == destination.url
    stores, notes, needs_private = {}, [], False
    for dataset in in_parallel(context.dataset, wanted, context.root):
        has_truth, truth_root = bool(dataset.public.manifest.truth_digest), destination
        if has_truth and dataset.description.truth_access == "gated":
            truth = TRUTH + dataset.name
            if not (has_truth := truth in names):
                notes.append(f"{truth} is gated and was not named, so it is left out.")
            elif private is None:
                raise GatedError(
                    f"{truth} is gated. Name a place for it that only you can read, with "
                    "--destination-private-root."
                )
            elif not publishes_truth:
                truth_root, needs_private = private, True
        place = DatasetPlace(dataset.name, destination, truth_root)
        stores[place] = [dataset.truth, dataset.public] if has_truth else [dataset.public]
    if destination.make(public=options.public) and not options.public:
        notes.append(f"{destination} is new, and private until you make it public on the Hub.")
    if private and needs_private:
        private.make_private(destination)
    index.listed(
        destination, required=False
    )  # Refuses a catalog of the user's own before any work.
    new = _new_files(destination, contracts or {}, files or {}, options.replace)
    done = _copy(stores, destination, new, options)
    index.list_contents(destination, wanted)
    mirrored, sizes = [], []
    for place, transfers in done.items():
        kept = [old.found for old in transfers if old.found and old.action == "keep"]
        index.reword(place, transfers[-1].manifest.description, kept)
        for transfer in transfers:
            manifest, copied = transfer.manifest, transfer.action != "keep"
            records = manifest.description.records
            mirrored.append(MirroredStore(manifest.name, records, manifest.digest, copied))
            sizes += transfer.copied_sizes
    urls = context.root.url, destination.url
    return Mirrored(*urls, mirrored, list(contracts or ()), len(sizes), sum(sizes), notes)


def copy_stores(stores: Sequence[Store], destination: Root) -> None:
    """Copy just these stores, of one dataset each, gated or not. The catalog stays as it is."""
    destination.make()
    places = {
        DatasetPlace(store.manifest.description.name, destination, destination): [store]
        for store in stores
    }
    _copy(places, destination, {}, MirrorOptions())


def _new_files(
    root: Root, contracts: Mapping[str, bytes], files: Mapping[str, bytes], replace: bool
) -> dict[str, bytes]:
    """Those of the contracts and files that the root lacks, by key."""
    wanted = {index.contract_key(name): content for name, content in contracts.items()} | {**files}
    found = {key: root.read_if_present(key) for key in wanted}
    for key in (key for key in wanted if found[key] not in (None, wanted[key])):
        if key in files:
            raise InputError(
                f"{root}/{key} differs from the source's, and is never overwritten. Raise the "
                "contract's version, or mirror to another root."
            )
        if not replace:
            name = PurePosixPath(key).stem
            raise InputError(f"{root} keeps another contract called {name}. {REPLACE_HINT}")
    return {key: content for key, content in wanted.items() if found[key] != content}


def _copy(
    stores: _Stores, destination: Root, files: Mapping[str, bytes], options: MirrorOptions
) -> dict[DatasetPlace, list[Transfer]]:
    """Copy what is lacking, after everything that could be refused has been checked."""
    shards = sum(len(store.shards()) for own in stores.values() for store in own)
    with progress("mirror", shards, "shard") as advance:
        planned = {
            place: [Transfer(store, place.root_of(store.manifest.truth), advance) for store in own]
            for place, own in stores.items()
        }
        needed = {place: _needed(place, transfers, options) for place, transfers in planned.items()}
        everything = [transfer for transfers in needed.values() for transfer in transfers]
        for root in filter(on_hub, {transfer.root for transfer in everything}):
            check_hub_limits(root, [transfer for transfer in everything if transfer.root is root])
        unfinished = unfinished_names(*{root for place in stores for root in place.roots})
        additions = []
        for place, transfers in needed.items():
            # The same after an interruption, when one of the stores may be complete.
            work = content_hash([[store.manifest for store in stores[place]], options.replace])
            if transfers:
                additions += _deliver(place, transfers, work, options.replace)
            elif place.name in unfinished:
                WriteLock.tidy(place, work, replace=options.replace)
        if on_hub(destination):
            upload(destination, additions, files)
        else:
            for key, content in files.items():
                destination.write(key, content)
    return planned


def _needed(
    place: DatasetPlace, transfers: list[Transfer], options: MirrorOptions
) -> list[Transfer]:
    """Decide each of a dataset's transfers, and return those that have something to copy."""
    place.finish_replacement()
    for transfer in transfers:
        transfer.decide(replace=options.replace, verify=options.verify)
    public, description = transfers[-1], transfers[-1].manifest.description
    if public.action != "keep" and not public.manifest.truth:
        publishes_truth = len(transfers) > 1 and place.truth_root is place.root
        gated = description.truth_access == "gated" and not publishes_truth
        if place.has_stray_labels(description, gated=gated, replace=options.replace):
            public.action = "replace"
    return [transfer for transfer in transfers if transfer.action != "keep"]


def _deliver(
    place: DatasetPlace, transfers: list[Transfer], work: str, replace: bool
) -> list[Transfer]:
    """Copy a dataset, but for new stores on the Hub, which share commits and are returned."""
    if not on_hub(place.root) or any(transfer.action == "replace" for transfer in transfers):
        deliver(place, transfers, work, replace)
        return []
    # Gated truth goes first, as the public store records its digest.
    private = [transfer for transfer in transfers if transfer.root is not place.root]
    if private and on_hub(place.truth_root):
        upload(place.truth_root, private, {})
    elif private:
        deliver(
            DatasetPlace(place.name, place.truth_root, place.truth_root), private, work, replace
        )
    return [transfer for transfer in transfers if transfer.root is place.root]
