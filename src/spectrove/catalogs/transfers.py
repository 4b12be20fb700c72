"""Copying one dataset's stores into a root, under the same write lock as a build takes.

What a root lacks is found by looking at the root itself, and not at a log. The Hugging Face Hub
gets many files to a commit.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from spectrove.catalogs import cards
from spectrove.catalogs.index import list_contents, on_hub
from spectrove.datasets import metadata
from spectrove.datasets.manifest import Manifest
from spectrove.datasets.metadata import METADATA, documents, file_names
from spectrove.datasets.reader import Shard, Store
from spectrove.datasets.staging import (
    REPLACE_HINT,
    DatasetPlace,
    WriteLock,
    check_listing,
    outdated_files,
)
from spectrove.errors import InputError, IntegrityError
from spectrove.io.roots import Root, in_parallel

if TYPE_CHECKING:
    from spectrove.io.hub import FileWriters, HubRoot

# The Hub asks for fewer than 10,000 files a folder, and 100,000 a repository.
FILES_A_FOLDER, FILES_A_REPOSITORY = 9_999, 99_999


@dataclass
class Transfer:
    """A store that `root` is to have."""

    store: Store
    root: Root
    advance: Callable[[int], object]
    """Counts the shards that are done."""
    action: Literal["add", "keep", "mend", "replace"] = "add"
    found: Manifest | None = None
    """That of the store of this name which `root` has."""
    copied_sizes: list[int] = field(default_factory=list)

    @property
    def manifest(self) -> Manifest:
        return self.store.manifest

    def decide(self, *, replace: bool, verify: bool) -> None:
        """Choose the action. A store with these values is kept, in whichever layout and wording."""
        root, wanted = self.root, self.manifest
        try:
            if (located := metadata.locate(root, wanted.key)) is None:
                metadata.check_vacant(root, wanted.key)
                return
        except IntegrityError:
            if not replace:
                raise IntegrityError(
                    f"{root}/{wanted.key} is damaged, or is no store of spectrove's. {REPLACE_HINT}"
                ) from None
            self.action = "replace"
            return
        self.found = found = located[0]
        has_values = (found.digest, found.truth_digest) == (wanted.digest, wanted.truth_digest)
        if not (has_values or replace):
            raise InputError(
                f"{root}/{wanted.key} holds other data than {self.store.root}/{wanted.key}. "
                + REPLACE_HINT
            )
        is_alike = found.worded_as(wanted.description) == wanted
        if (is_alike or not replace) and _is_whole(Store(root, found, read=located[2]), verify):
            self.action = "keep"
            self.advance(len(self.store.shards()))
        else:
            self.action = "mend" if found == wanted else "replace"

    def lacking(self, folder: str = "") -> list[Shard]:
        """The shards that the unfinished or damaged copy in `folder` doesn't have in sound form."""
        key = folder + self.manifest.key
        present = self.root.sizes(key)
        copies = Store(self.root, self.manifest, folder).shards()

        def is_there(copy: Shard) -> bool:
            return f"{key}/{copy.key}" in present and copy.fault() is None

        there = in_parallel(is_there, copies, self.root)
        self.advance(sum(there))
        return [shard for shard, found in zip(self.store.shards(), there, strict=True) if not found]

    def _fetch(self, shard: Shard) -> bytes:
        content = shard.read()
        self.copied_sizes.append(len(content))
        self.advance(1)
        return content

    def copy(self, lock: WriteLock, folder: str) -> None:
        """Write what the store in `folder` lacks, and then the metadata that makes it open."""
        root, key = self.root, folder + self.manifest.key
        if on_hub(root):
            upload(root, [self], {}, folder)
            return
        lacking, group = self.lacking(folder), f"{key}/{METADATA}"
        if self.action == "mend" and not folder:
            # A source with the same damage, or the destination itself, must not make it worse.
            in_parallel(lambda shard: len(shard.read()), lacking, self.store.root)
            if lacking or root.read_if_present(group) != documents(self.manifest)[METADATA]:
                root.remove(group)  # A damaged store must not open while it is mended.

        def copy_shard(shard: Shard) -> None:
            content = self._fetch(shard)
            lock.check()
            root.write(f"{key}/{shard.key}", content)

        in_parallel(copy_shard, lacking, max(root, self.store.root, key=lambda end: end.threads))
        lock.check()
        metadata.publish(root, key, self.manifest)

    def hub_files(self, shards: Sequence[Shard], folder: str = "") -> "FileWriters":
        """These shards, the viewer's table, and last the metadata."""
        key, table = folder + self.manifest.key, cards.table_key(self.manifest.description)

        def write(shard: Shard, path: Path) -> None:
            path.write_bytes(self._fetch(shard))

        files: FileWriters = {f"{key}/{shard.key}": partial(write, shard) for shard in shards}
        if cards.table_columns(self.manifest):
            files[table] = partial(cards.write_table, self.store)
        elif self.action == "replace" and not self.manifest.truth:
            self.root.remove_files([table])
        return files | _writers(f"{key}/", documents(self.manifest))


def _is_whole(store: Store, verify: bool) -> bool:
    """A listing shows lost and empty files. Reading shows all damage, and is cheap on disk."""
    sizes = store.root.sizes(store.key)
    if not all(sizes.get(f"{store.key}/{name}") for name in file_names(store.manifest)):
        return False
    return not (verify or store.root.is_local) or not (
        store.changed_metadata() or any(in_parallel(Shard.fault, store.shards(), store.root))
    )


def deliver(place: DatasetPlace, transfers: Sequence[Transfer], work: str, replace: bool) -> None:
    """Copy a dataset's stores, truth first. If one replaces another, all are staged and swapped."""
    is_staged = any(transfer.action == "replace" for transfer in transfers)
    if is_staged and on_hub(place.root) and _replace_in_one_commit(place.root, transfers):
        return
    lock = WriteLock.take(place, work, replace=replace or is_staged)
    with lock.working():
        place.finish_replacement()  # One that has begun meanwhile would look like damage.
        for transfer in transfers:
            transfer.copy(lock, lock.folder if is_staged else "")
        if is_staged:
            lock.replace_with([transfer.manifest for transfer in transfers])
    if is_staged:
        list_contents(place.root, [place.name])  # Under the lock, as other writers expect.
    lock.release()
    for transfer in transfers:
        if place.manifest(transfer.manifest.truth) != transfer.manifest:
            raise place.overtaken()


def check_hub_limits(root: Root, transfers: Sequence[Transfer]) -> None:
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


def upload(
    root: "HubRoot", transfers: Sequence[Transfer], others: Mapping[str, bytes], folder: str = ""
) -> None:
    """Commit the stores, into `folder`, and then the `others`. A `zarr.json` follows its store."""
    files: FileWriters = {}
    for transfer in transfers:
        files |= transfer.hub_files(transfer.lacking(folder), folder)
    groups = root.by_commit(files | _writers("", others))
    for number, group in enumerate(groups, 1):
        with root.on_disk(group) as paths:
            root.commit(f"Add data, {number} of {len(groups)}", paths)
    for transfer in transfers:
        check_listing(root, transfer.manifest, folder)


def _replace_in_one_commit(root: "HubRoot", transfers: Sequence[Transfer]) -> bool:
    """False, with nothing done, unless the stores all go to `root` and have few enough files."""
    count = sum(len(file_names(transfer.manifest)) + 1 for transfer in transfers)
    if count > root.FILES_A_COMMIT or any(transfer.root is not root for transfer in transfers):
        return False
    manifests = [transfer.manifest for transfer in transfers]
    files: FileWriters = {}
    for transfer in transfers:
        files |= transfer.hub_files(transfer.store.shards())
    with root.on_disk(files) as paths:
        while True:
            parent = root.head()
            # Only files that stay away are deleted: some releases of the Hub's client leave out
            # an unchanged file even where the same commit deletes it.
            outdated = {key for new in manifests for key in outdated_files(root, new, list(files))}
            if root.commit("Replace a dataset", paths, sorted(outdated), parent):
                break
    for manifest in manifests:
        check_listing(root, manifest)
    return True


def _writers(prefix: str, contents: Mapping[str, bytes]) -> "FileWriters":
    return {prefix + key: partial(Path.write_bytes, data=data) for key, data in contents.items()}
