"""The hash of a user's file or folder, which is the same wherever it lies."""

import hashlib
from collections.abc import Callable
from contextlib import suppress

from spectrove.documents import content_hash
from spectrove.errors import ListingError, MissingError
from spectrove.io.addresses import Location, StorageOptions
from spectrove.io.files import is_zarr, readable
from spectrove.io.roots import Root, file_at, in_parallel, root_at
from spectrove.progress import progress

_PIECE_BYTES = 4 << 20


def file_hash(url: Location, storage_options: StorageOptions = None) -> str:
    """A file's SHA-256. For a folder, such as a Zarr store, that of its files' names and hashes."""
    parent, name = file_at(url, storage_options)
    if is_zarr(url, storage_options) or (not parent.exists(name) and parent.children(name)):
        return _folder_hash(root_at(url, storage_options))
    with parent.open(name) as file:
        size = file.seek(0, 2)
    with progress("hashing", size >> 20, "MB") as advance:
        return _sha256(parent, name, advance)


def _folder_hash(folder: Root) -> str:
    try:
        keys, is_listed = folder.keys(), True
    except ListingError:
        from spectrove.io.foreign_zarr import possible_keys

        with readable(folder.url, "Zarr"):
            keys, is_listed = list(possible_keys(folder)), False
    if not keys:
        raise MissingError(f"{folder} holds no files. Check the address.")

    def hash_if_present(key: str) -> str | None:
        advance(1)
        with suppress(*[] if is_listed else [MissingError]):
            return _sha256(folder, key, lambda _: None)
        return None

    with progress("hashing", len(keys), "file") as advance:
        hashes = zip(keys, in_parallel(hash_if_present, keys, folder), strict=True)
    return content_hash({key: digest for key, digest in hashes if digest})


def _sha256(folder: Root, key: str, advance: Callable[[int], object]) -> str:
    digest = hashlib.sha256()
    with folder.open(key) as file:
        while piece := file.read(_PIECE_BYTES):
            digest.update(piece)
            advance(len(piece) >> 20)
    return digest.hexdigest()
