"""Copying stores to the Hugging Face Hub, many files to a commit and within the Hub's limits."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from spectrove.cataloging.index import CATALOG, revised_catalog
from spectrove.errors import InputError
from spectrove.publishing import cards, side_tables
from spectrove.publishing.folders import Copied
from spectrove.publishing.transfers import Transfer
from spectrove.store.metadata import documents
from spectrove.store.reader import Shard
from spectrove.store.root import in_parallel

if TYPE_CHECKING:
    from spectrove.store.hub import HubRoot

# The Hub asks for fewer than 100 files a commit, 10,000 a folder and 100,000 a repository.
FILES_A_COMMIT, FILES_A_FOLDER, FILES_A_REPOSITORY = 99, 9_999, 99_999


@dataclass(frozen=True)
class _File:
    key: str
    write: Callable[[Path], object]
    after_removing: tuple[str, ...] = ()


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
        names = (*documents(each.manifest), *(shard.key for shard in each.store.shards()))
        keys.update(f"{key}/{name}" for name in names)
    if len(keys) > FILES_A_REPOSITORY:
        raise InputError(
            f"{root} would have {len(keys):,} files, and the Hub allows {FILES_A_REPOSITORY:,}. "
            f"{remedy}"
        )


def upload(
    root: HubRoot, transfers: Sequence[Transfer], others: dict[str, bytes], copied: Copied
) -> None:
    """Commit the stores and then the `others`. A store's `zarr.json` follows all its files."""
    files = [file for each in transfers for file in _files(each, copied)]
    files += _documents("", others)
    starts = range(0, len(files), FILES_A_COMMIT)
    for number, start in enumerate(starts, 1):
        _commit(root, files[start : start + FILES_A_COMMIT], f"Add data, {number} of {len(starts)}")


def _documents(prefix: str, contents: dict[str, bytes]) -> Iterable[_File]:
    return (
        _File(prefix + key, partial(Path.write_bytes, data=data)) for key, data in contents.items()
    )


def _files(transfer: Transfer, copied: Copied) -> Iterator[_File]:
    key, shards = transfer.manifest.key, transfer.store.shards()
    lacking = shards if transfer.replacing else transfer.lacking(key)
    for _ in range(len(shards) - len(lacking)):
        copied(None)

    def write(shard: Shard, path: Path) -> None:
        copied(path.write_bytes(shard.read()))

    files = [_File(f"{key}/{shard.key}", partial(write, shard)) for shard in lacking]
    if side_tables.columns(transfer.manifest):
        table = partial(side_tables.write, transfer.store)
        files.append(_File(side_tables.key(transfer.manifest), table))
    first, *rest = (*files, *_documents(f"{key}/", documents(transfer.manifest)))
    removed = tuple(f"{each}/" for each in (key, *transfer.outdated)) if transfer.replacing else ()
    yield _File(first.key, first.write, removed)
    yield from rest


def _commit(root: HubRoot, files: Sequence[_File], message: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        paths = {file.key: Path(folder, str(number)) for number, file in enumerate(files)}
        in_parallel(lambda file: file.write(paths[file.key]), files, root)
        root.commit(message, paths, [key for file in files for key in file.after_removing])


def list_contents(root: HubRoot) -> None:
    """Commit the catalog and the card, on top of the very commit that they describe."""
    while True:
        parent = root.head()
        catalog, manifests = revised_catalog(root)
        tables = set(root.keys(side_tables.FOLDER))
        old = root.read_if_present(cards.CARD) or b""
        card = cards.revised(old, root.url, manifests, tables)
        files = ({cards.CARD: card} if card != old else {}) | (
            {CATALOG: catalog} if catalog else {}
        )
        if not files or root.commit("List the datasets", files, parent=parent):
            return
