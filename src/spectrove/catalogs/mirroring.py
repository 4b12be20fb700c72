"""Copying datasets between roots: checked, resumable, and with the catalog last.

What a root lacks is found by looking at the root itself, and not at a log. Stores are written under
the same lock as a build takes, except on the Hugging Face Hub, where many files share a commit.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Literal

import msgspec

from spectrove.catalogs import cards, index
from spectrove.catalogs.index import on_hub
from spectrove.datasets import metadata, staging
from spectrove.datasets.context import Context
from spectrove.datasets.manifest import TRUTH, Manifest
from spectrove.datasets.metadata import METADATA, documents, file_names
from spectrove.datasets.reader import Store
from spectrove.datasets.staging import ConflictError, DatasetPlace, WriteLock
from spectrove.documents import content_hash
from spectrove.errors import GatedError, InputError, IntegrityError
from spectrove.io.roots import Root, in_parallel
from spectrove.progress import progress

if TYPE_CHECKING:
    from spectrove.io.hub import HubRoot, Uploads

# The Hub asks for fewer than 10,000 files a folder, and 100,000 a repository.
FILES_A_FOLDER, FILES_A_REPOSITORY = 9_999, 99_999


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
        if has_truth and dataset.description.is_gated:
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
    index.listed(destination, required=False)  # Refuses a user's own catalog before any work.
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
    place = partial(DatasetPlace, root=destination, truth_root=destination)
    places = {place(store.manifest.description.name): [store] for store in stores}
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
            raise ConflictError(f"{root} keeps another contract called {PurePosixPath(key).stem}")
    return {key: content for key, content in wanted.items() if found[key] != content}


class _Transfer:
    """The copying of one store to `root`. `advance` counts the shards that are done."""

    action: Literal["add", "keep", "mend", "replace"] = "add"
    found: Manifest | None = None
    """The manifest of the store of this name that `root` has."""

    def __init__(self, store: Store, root: Root, advance: Callable[[int], object]) -> None:
        self.store, self.manifest, self.root, self._advance = store, store.manifest, root, advance
        self.copied_sizes: list[int] = []

    def decide(self, options: MirrorOptions) -> None:
        """Choose the action. A store with these values is kept, in whichever layout and wording."""
        root, wanted, replace = self.root, self.manifest, options.replace
        try:
            if (located := metadata.locate(root, wanted.key)) is None:
                metadata.check_vacant(root, wanted.key)
                return
        except IntegrityError:
            if not replace:
                problem = f"{root}/{wanted.key} is damaged, or is no store of spectrove's."
                raise IntegrityError(f"{problem} {staging.REPLACE_HINT}") from None
            self.action = "replace"
            return
        self.found = found = located[0]
        has_values = (found.digest, found.truth_digest) == (wanted.digest, wanted.truth_digest)
        if not (has_values or replace):
            origin = f"{self.store.root}/{wanted.key}"
            raise ConflictError(f"{root}/{wanted.key} holds other data than {origin}")
        is_alike = found.worded_as(wanted.description) == wanted
        if (is_alike or not replace) and _is_whole(Store(root, found, read=located[2]), options):
            self.action = "keep"
            self._advance(len(self.store.shards))
        else:
            self.action = "mend" if found == wanted else "replace"

    def lacking(self, folder: str) -> list[str]:
        """The shards that the unfinished or damaged copy in `folder` doesn't have in sound form."""
        copy = Store(self.root, self.manifest, folder)
        listed = self.root.sizes(copy.key)
        present = [shard for shard in copy.shards if f"{copy.key}/{shard}" in listed]
        faults = in_parallel(copy.fault, present, self.root)
        sound = {shard for shard, fault in zip(present, faults, strict=True) if not fault}
        self._advance(len(sound))
        return [shard for shard in copy.shards if shard not in sound]

    def _fetch(self, shard: str) -> bytes:
        content = self.store.shards[shard]()
        self.copied_sizes.append(len(content))
        self._advance(1)
        return content

    def copy(self, lock: WriteLock, folder: str) -> None:
        """Write what the store in `folder` lacks, and then the metadata that makes it open."""
        root, key = self.root, folder + self.manifest.key
        if on_hub(root):
            _upload(root, [self], {}, folder)
            return
        lacking, group = self.lacking(folder), f"{key}/{METADATA}"
        if self.action == "mend" and not folder:
            # A source with the same damage, or the destination itself, must not make it worse.
            in_parallel(lambda shard: len(self.store.shards[shard]()), lacking, self.store.root)
            if lacking or root.read_if_present(group) != documents(self.manifest)[METADATA]:
                root.remove(group)  # A damaged store must not open while it is mended.

        def copy_shard(shard: str) -> None:
            content = self._fetch(shard)
            lock.check()
            root.write(f"{key}/{shard}", content)

        in_parallel(copy_shard, lacking, max(root, self.store.root, key=lambda end: end.threads))
        lock.check()
        metadata.publish(root, key, self.manifest)

    def hub_files(self, shards: Iterable[str], folder: str = "") -> "Uploads":
        """These shards, the viewer's table, and last the metadata."""
        key, table = folder + self.manifest.key, cards.table_key(self.manifest.description)
        files = {f"{key}/{shard}": partial(self._fetch, shard) for shard in shards}
        if cards.table_columns(self.manifest):
            files[table] = partial(cards.viewer_table, self.store)
        elif self.action == "replace" and not self.manifest.truth:
            self.root.remove_files([table])
        small = documents(self.manifest).items()
        return files | {f"{key}/{name}": partial(bytes, content) for name, content in small}


def _is_whole(store: Store, options: MirrorOptions) -> bool:
    """A listing shows lost and empty files. Reading shows all damage, and is cheap on disk."""
    if metadata.unlisted_files(store.root, store.manifest):
        return False
    return not (options.verify or store.root.is_local) or not (
        store.changed_metadata() or any(in_parallel(store.fault, list(store.shards), store.root))
    )


def _copy(
    stores: Mapping[DatasetPlace, Sequence[Store]],
    destination: Root,
    files: Mapping[str, bytes],
    options: MirrorOptions,
) -> dict[DatasetPlace, list[_Transfer]]:
    """Copy each dataset's stores, truth first, once all that could be refused has been checked."""
    shards = sum(len(store.shards) for own in stores.values() for store in own)
    with progress("mirror", shards, "shard") as advance:
        planned = {
            place: [_Transfer(store, place.root_of(store.manifest.truth), advance) for store in own]
            for place, own in stores.items()
        }
        needed = {place: _needed(place, transfers, options) for place, transfers in planned.items()}
        everything = [transfer for transfers in needed.values() for transfer in transfers]
        for root in filter(on_hub, {transfer.root for transfer in everything}):
            _check_hub_limits(root, [transfer for transfer in everything if transfer.root is root])
        unfinished = staging.unfinished_names(*{root for place in stores for root in place.roots})
        additions = []  # New stores on the Hub share commits.
        for place, transfers in needed.items():
            # The same after an interruption, when one of the stores may be complete.
            work = content_hash([[store.manifest for store in stores[place]], options.replace])
            if not transfers and place.name in unfinished:
                WriteLock.tidy(place, work, replace=options.replace)
            if on_hub(destination) and all(transfer.action != "replace" for transfer in transfers):
                additions += [transfer for transfer in transfers if transfer.root is destination]
                # Gated truth goes first, as the public store records its digest.
                transfers = [transfer for transfer in transfers if transfer.root is not destination]
                place = DatasetPlace(place.name, place.truth_root, place.truth_root)
            if transfers:
                _deliver(place, transfers, work, options.replace)
        if on_hub(destination):
            _upload(destination, additions, files)
        else:
            for key, content in files.items():
                destination.write(key, content)
    return planned


def _needed(
    place: DatasetPlace, transfers: list[_Transfer], options: MirrorOptions
) -> list[_Transfer]:
    """Decide each of a dataset's transfers, and return those that have something to copy."""
    place.finish_replacement()
    for transfer in transfers:
        transfer.decide(options)
    public, description = transfers[-1], transfers[-1].manifest.description
    if public.action != "keep" and not public.manifest.truth:
        publishes_truth = len(transfers) > 1 and place.truth_root is place.root
        gated = description.is_gated and not publishes_truth
        if place.has_stray_labels(description, gated=gated, replace=options.replace):
            public.action = "replace"
    return [transfer for transfer in transfers if transfer.action != "keep"]


def _deliver(place: DatasetPlace, transfers: Sequence[_Transfer], work: str, replace: bool) -> None:
    """Copy a dataset's stores. If one of them replaces another, all are staged and swapped."""
    is_staged = any(transfer.action == "replace" for transfer in transfers)
    if on_hub(place.root) and not is_staged:
        _upload(place.root, transfers, {})
        return
    if on_hub(place.root) and _replace_in_one_commit(place.root, transfers):
        return
    lock = WriteLock.take(place, work, replace=replace or is_staged)
    with lock.working():
        place.finish_replacement()  # One that has begun meanwhile would look like damage.
        for transfer in transfers:
            transfer.copy(lock, lock.folder if is_staged else "")
        if is_staged:
            lock.replace_with([transfer.manifest for transfer in transfers])
    if is_staged:
        index.list_contents(place.root, [place.name])  # Under the lock, as other writers expect.
    lock.release()
    if any(place.manifest(done.manifest.truth) != done.manifest for done in transfers):
        raise place.overtaken()


def _check_hub_limits(root: Root, transfers: Sequence[_Transfer]) -> None:
    remedy = "Build it with larger --shard-rows, or spread datasets over several repositories."
    keys = set(root.sizes())
    for transfer in transfers:
        key = transfer.manifest.key
        for name, array in transfer.manifest.arrays.items():
            if len(array.shards) + 1 > FILES_A_FOLDER:
                raise InputError(
                    f"{key}/{name} has {len(array.shards):,} shards, and the Hub allows "
                    f"{FILES_A_FOLDER:,} files in a folder. {remedy}"
                )
        # A replacement is staged beside the store that it replaces.
        for folder in ("", "staged/") if transfer.action == "replace" else ("",):
            keys.update(f"{folder}{key}/{name}" for name in file_names(transfer.manifest))
    if len(keys) > FILES_A_REPOSITORY:
        raise InputError(
            f"{root} would have {len(keys):,} files, and the Hub allows {FILES_A_REPOSITORY:,}. "
            f"{remedy}"
        )


def _upload(
    root: "HubRoot", transfers: Sequence[_Transfer], others: Mapping[str, bytes], folder: str = ""
) -> None:
    """Commit the stores, into `folder`, and then the `others`. A `zarr.json` follows its store."""
    files: Uploads = {}
    for transfer in transfers:
        files |= transfer.hub_files(transfer.lacking(folder), folder)
    groups = root.by_commit(files | {key: partial(bytes, others[key]) for key in others})
    for number, group in enumerate(groups, 1):
        with root.on_disk(group) as paths:
            root.commit(f"Add data, {number} of {len(groups)}", paths)
    for transfer in transfers:
        metadata.check_listing(root, transfer.manifest, folder)


def _replace_in_one_commit(root: "HubRoot", transfers: Sequence[_Transfer]) -> bool:
    """False, with nothing done, unless the stores all go to `root` and have few enough files."""
    manifests = [transfer.manifest for transfer in transfers]
    count = sum(len(file_names(manifest)) + 1 for manifest in manifests)
    if count > root.FILES_A_COMMIT or any(transfer.root is not root for transfer in transfers):
        return False
    files: Uploads = {}
    for transfer in transfers:
        files |= transfer.hub_files(transfer.store.shards)
    with root.on_disk(files) as paths:
        while True:
            parent = root.head()
            # Only files that stay away are deleted: some releases of the Hub's client leave out
            # an unchanged file even where the same commit deletes it.
            old = {key for new in manifests for key in metadata.outdated_files(root, new, files)}
            if root.commit("Replace a dataset", paths, sorted(old), parent):
                break
    for manifest in manifests:
        metadata.check_listing(root, manifest)
    return True
