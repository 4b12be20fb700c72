"""The hash of a user's file or Zarr store, which is the same wherever it lies."""

import hashlib
import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress

from spectrove.documents import content_hash
from spectrove.errors import ListingError, MissingError
from spectrove.io.files import is_zarr, readable
from spectrove.io.roots import Root, file_at, in_parallel
from spectrove.progress import progress

_PIECE_BYTES = 4 << 20
_METADATA = {2: (".zmetadata", ".zgroup", ".zarray", ".zattrs"), 3: ("zarr.json",)}


def file_hash(url: str) -> str:
    """SHA-256 of a file, or of the names and contents of a Zarr store's files."""
    if not is_zarr(url):
        folder, key = file_at(url)
        with folder.open(key) as file:
            size = file.seek(0, 2)
        with progress("hashing", size >> 20, "MB") as advance:
            return _sha256(folder, key, advance)
    store = Root.at(url)
    try:
        keys = store.keys()
    except ListingError:
        keys = list(_possible_keys(store))
    with progress("hashing", len(keys), "file") as advance:

        def hash_if_present(key: str) -> str | None:
            advance(1)
            with suppress(MissingError):
                return _sha256(store, key, lambda _: None)
            return None

        found = zip(keys, in_parallel(hash_if_present, keys, store), strict=True)
    hashes = {key: digest for key, digest in found if digest}
    return content_hash(hashes) if len(hashes) != 1 else hashes.popitem()[1]


def _sha256(folder: Root, key: str, advance: Callable[[int], object]) -> str:
    digest = hashlib.sha256()
    with folder.open(key) as file:
        while piece := file.read(_PIECE_BYTES):
            digest.update(piece)
            advance(len(piece) >> 20)
    return digest.hexdigest()


def _possible_keys(store: Root) -> Iterator[str]:
    """Every key that a store's metadata allows."""
    import zarr

    from spectrove.io.foreign_zarr import CheckedStore

    with readable(store.url, "Zarr"):
        checked = CheckedStore(store)
        checked.open_arrays()
        top = zarr.open_group(checked, mode="r")
        nodes = {"": top} | {f"{name}/": node for name, node in top.members(max_depth=None)}
    for folder, node in nodes.items():
        yield from (folder + name for name in _METADATA[top.metadata.zarr_format])
        if isinstance(node, zarr.Array):
            sizes = zip(node.shape, node.shards or node.chunks, strict=True)
            for place in itertools.product(*(range(-(-size // chunk)) for size, chunk in sizes)):
                yield folder + node.metadata.encode_chunk_key(place)
