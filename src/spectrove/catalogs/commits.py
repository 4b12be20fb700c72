"""Copying stores to the Hugging Face Hub, many files to a commit and within the Hub's limits."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from spectrove.catalogs import cards, side_tables
from spectrove.catalogs.index import CATALOG, complete_stores, revised_catalog, store_names
from spectrove.catalogs.transfers import Copied, Transfer
from spectrove.datasets.metadata import documents, file_names
from spectrove.datasets.reader import Shard
from spectrove.datasets.staging import check_listing, outdated_files
from spectrove.errors import InputError
from spectrove.io.roots import in_parallel

if TYPE_CHECKING:
    from spectrove.io.hub import HubRoot

# The Hub asks for fewer than 10,000 files a folder, and 100,000 a repository.
FILES_A_FOLDER, FILES_A_REPOSITORY = 9_999, 99_999


_Files = dict[str, Callable[[Path], object]]
"""By key, the function that writes each file of an upload to a path on disk."""


def check_limits(root: HubRoot, transfers: Sequence[Transfer]) -> None:
    remedy = "Build it with larger --shard-rows, or spread datasets over several repositories."
    keys = set(root.sizes())
    for each in transfers:
        key = each.manifest.key
        for name, array in each.manifest.arrays.items():
            if len(array.shards) + 1 > FILES_A_FOLDER:
                raise InputError(
                    f"{key}/{name} has {len(array.shards):,} shards, and the Hub allows "
                    f"{FILES_A_FOLDER:,} files in a folder. {remedy}"
                )
        # A replacement is staged beside the store that it replaces.
        for folder in ("", "staged/") if each.replacing else ("",):
            keys.update(f"{folder}{key}/{name}" for name in file_names(each.manifest))
    if len(keys) > FILES_A_REPOSITORY:
        raise InputError(
            f"{root} would have {len(keys):,} files, and the Hub allows {FILES_A_REPOSITORY:,}. "
            f"{remedy}"
        )


def upload(
    root: HubRoot,
    transfers: Sequence[Transfer],
    others: Mapping[str, bytes],
    copied: Copied,
    folder: str = "",
) -> None:
    """Commit the stores, into `folder`, and then the `others`. A `zarr.json` follows its store."""
    files: _Files = {}
    for transfer in transfers:
        files |= _store_files(transfer, transfer.lacking(folder), copied, folder)
    keys = list(files := files | _documents("", others))
    starts = range(0, len(keys), root.FILES_A_COMMIT)
    for number, start in enumerate(starts, 1):
        some = {key: files[key] for key in keys[start : start + root.FILES_A_COMMIT]}
        with _on_disk(root, some) as paths:
            root.commit(f"Add data, {number} of {len(starts)}", paths)
    for transfer in transfers:
        check_listing(root, transfer.manifest, folder)


def fit_one_commit(root: HubRoot, transfers: Sequence[Transfer]) -> bool:
    """Whether stores all go to `root`, and have few enough files to be replaced at once."""
    count = sum(len(file_names(transfer.manifest)) + 1 for transfer in transfers)
    return count <= root.FILES_A_COMMIT and all(transfer.root is root for transfer in transfers)


def replace_at_once(root: HubRoot, transfers: Sequence[Transfer], copied: Copied) -> None:
    """Replace a dataset's stores in one commit."""
    files: _Files = {}
    for transfer in transfers:
        files |= _store_files(transfer, transfer.store.shards(), copied)
    with _on_disk(root, files) as paths:
        while True:
            parent = root.head()
            # Only files that stay away are deleted: some releases of the Hub's client leave out
            # an unchanged file even where the same commit deletes it.
            outdated = {
                key: None
                for transfer in transfers
                for key in outdated_files(root, transfer.manifest, list(files))
            }
            if root.commit("Replace a dataset", paths, outdated, parent):
                break
    for transfer in transfers:
        check_listing(root, transfer.manifest)


def _documents(prefix: str, contents: Mapping[str, bytes]) -> _Files:
    return {prefix + key: partial(Path.write_bytes, data=data) for key, data in contents.items()}


def _store_files(
    transfer: Transfer, shards: Sequence[Shard], copied: Copied, folder: str = ""
) -> _Files:
    manifest, key = transfer.manifest, folder + transfer.manifest.key
    for _ in range(len(transfer.store.shards()) - len(shards)):
        copied(None)

    def write(shard: Shard, path: Path) -> None:
        copied(path.write_bytes(shard.read()))

    files: _Files = {f"{key}/{shard.key}": partial(write, shard) for shard in shards}
    if side_tables.columns(manifest):
        files[side_tables.key(manifest)] = partial(side_tables.write, transfer.store)
    elif transfer.replacing and not manifest.truth:
        transfer.root.remove_files([side_tables.key(manifest)])
    return files | _documents(f"{key}/", documents(manifest))


@contextmanager
def _on_disk(root: HubRoot, files: _Files) -> Iterator[dict[str, Path]]:
    with tempfile.TemporaryDirectory() as folder:
        paths = {key: Path(folder, str(number)) for number, key in enumerate(files)}
        in_parallel(lambda key: files[key](paths[key]), list(files), root)
        yield paths


def list_contents(root: HubRoot) -> None:
    """Commit the catalog and the card, on top of the very commit that they describe."""
    while True:
        parent = root.head()
        manifests = complete_stores(root)  # The card says more of each than the catalog does.
        catalog = revised_catalog(root, store_names(root), manifests)
        tables = set(root.keys(side_tables.FOLDER))
        old = root.read_if_present(cards.CARD) or b""
        card = cards.revised(old, root.url, manifests, tables)
        files = ({cards.CARD: card} if card != old else {}) | (
            {CATALOG: catalog} if catalog else {}
        )
        if not files or root.commit("List the datasets", files, parent=parent):
            return
