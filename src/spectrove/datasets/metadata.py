"""The Zarr v3 metadata of a store. The manifest travels in it, so opening is one request."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any, TypeVar

import msgspec

from spectrove.datasets.manifest import FORMAT, TRUTH, Manifest, joint_digest
from spectrove.datasets.schema import Dtype, item_bytes
from spectrove.errors import IntegrityError, MissingError, StorageError
from spectrove.io.roots import Root, in_parallel

T = TypeVar("T")

METADATA = "zarr.json"
UNFINISHED = "_unfinished"
"""The folder of a root that holds write locks, and the work that is done under them."""
COMPRESSOR, COMPRESSION_LEVEL = "zstd", 1
BLOCK_BYTES = 512 << 10
"""Blosc would choose 32 kB, which makes scans slower to pack and unpack, and spectra larger."""
_ATTRIBUTE = "spectrove_manifest"
_LITTLE_ENDIAN = {"name": "bytes", "configuration": {"endian": "little"}}
_CHECKSUM = {"name": "crc32c"}
_MOST_READS = 6


class _Group(msgspec.Struct):
    attributes: dict[str, Any] = {}
    staged_in: Annotated[str, msgspec.Meta(pattern=rf"\A({UNFINISHED}/\w[\w.+-]*/)?\Z")] = ""
    """In a redirect, the folder that holds the whole store."""


class _Versioned(msgspec.Struct):
    format: Any = None


def shard_key(variable: str, shard: int, ndim: int) -> str:
    return f"{variable}/c.{shard}{'.0' * (ndim - 1)}"


def fill_value(dtype: Dtype) -> str | int:
    """What stock readers show for a lost chunk, so nothing that could pass for data."""
    if dtype == "str":
        return ""
    return "NaN" if dtype.startswith("float") else -(1 << (8 * item_bytes(dtype) - 1))


def _array(manifest: Manifest, name: str) -> dict[str, Any]:
    description, layout = manifest.description, manifest.arrays[name]
    variable, shape = description.variables[name], description.shape(name)
    blosc = {
        "cname": COMPRESSOR,
        "clevel": COMPRESSION_LEVEL,
        "shuffle": "bitshuffle" if variable.shuffle == "bit" else "shuffle",
        "typesize": item_bytes(variable.dtype),
        "blocksize": BLOCK_BYTES,
    }
    is_text = variable.dtype == "str"
    serialiser = {"name": "vlen-utf8", "configuration": {}} if is_text else _LITTLE_ENDIAN
    sharding = {
        "chunk_shape": [layout.chunk_rows, *shape[1:]],
        "codecs": [serialiser, {"name": "blosc", "configuration": blosc}, _CHECKSUM],
        "index_codecs": [_LITTLE_ENDIAN, _CHECKSUM],
        "index_location": "start",
    }
    attributes = variable.cf_attributes
    # This is how xarray tells coordinates that are no dimension from data.
    coordinates = [
        other
        for other in manifest.arrays
        if description.variables[other].kind == "coordinate"
        and other not in description.sizes
        and set(description.variables[other].dims) <= set(variable.dims)
    ]
    if coordinates and variable.kind != "coordinate":
        attributes["coordinates"] = " ".join(coordinates)
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": shape,
        "data_type": "string" if is_text else variable.dtype,
        "chunk_grid": {
            "name": "regular",
            "configuration": {"chunk_shape": [layout.shard_rows, *shape[1:]]},
        },
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "fill_value": fill_value(variable.dtype),
        "codecs": [{"name": "sharding_indexed", "configuration": sharding}],
        "attributes": attributes,
        "dimension_names": variable.dims,
    }


def documents(manifest: Manifest) -> dict[str, bytes]:
    """Every metadata file of a store, by its key in the store. The one that opens it is last."""
    # msgspec leaves out a default only if it is the very object, which pickling undoes.
    manifest = msgspec.json.decode(msgspec.json.encode(manifest), type=Manifest)
    arrays = {name: _array(manifest, name) for name in manifest.arrays}
    group = {
        "zarr_format": 3,
        "node_type": "group",
        "attributes": {
            **manifest.description.cf_attributes,
            # As text, so that the attributes stay fit for netCDF.
            _ATTRIBUTE: msgspec.json.encode(manifest).decode(),
        },
        "consolidated_metadata": {"kind": "inline", "must_understand": False, "metadata": arrays},
    }
    files = {f"{name}/{METADATA}": array for name, array in arrays.items()} | {METADATA: group}
    return {key: msgspec.json.encode(document) for key, document in files.items()}


def file_names(manifest: Manifest) -> list[str]:
    """Every file of a store, by its key in the store. The one that opens it is last."""
    shards = [
        shard_key(name, number, len(manifest.description.variables[name].dims))
        for name, array in manifest.arrays.items()
        for number in range(len(array.shards))
    ]
    return [*shards, *(f"{name}/{METADATA}" for name in manifest.arrays), METADATA]


def publish(root: Root, key: str, manifest: Manifest) -> Manifest:
    """Write the metadata that makes a store open, and return the manifest of the first to do so."""
    files = documents(manifest)
    group = files.pop(METADATA)
    in_parallel(lambda name: root.write(f"{key}/{name}", files[name]), list(files), root)
    if root.create(f"{key}/{METADATA}", group):
        return manifest
    if first := read_manifest(root, manifest.key, key.removesuffix(manifest.key)):
        return first
    raise MissingError(f"{root}/{key} was removed while it was written. Run the command again.")


def redirect(folder: str) -> bytes:
    """What stands in for a store's `zarr.json` while its files are replaced by those in `folder`.

    Our readers follow it. Stock readers refuse it, so they never see a mixture of two versions.
    """
    notice = "unfinished replacement: run the spectrove command with --replace again"
    return msgspec.json.encode({"zarr_format": 3, "node_type": notice, "staged_in": folder})


def redirected_to(root: Root, key: str) -> str:
    """The folder that the store at `key` redirects to, or an empty string."""
    with suppress(IntegrityError):
        if content := root.read_if_present(f"{key}/{METADATA}"):
            return _decode(content, _Group, f"{root}/{key}").staged_in
    return ""


def locate(root: Root, key: str, folder: str = "") -> tuple[Manifest, str, bytes] | None:
    """The store `key` in `folder`: its manifest, the folder that holds it now, and its metadata."""
    staged_in = ""
    for _ in range(_MOST_READS):
        path = (staged_in or folder) + key
        if (content := root.read_if_present(f"{path}/{METADATA}")) is None:
            if not staged_in:
                return None
            staged_in = ""  # The staged copy is removed once the replacement is complete.
            continue
        group = _decode(content, _Group, f"{root}/{path}")
        if staged_in or not group.staged_in:
            return _manifest_in(group, f"{root}/{path}", key), staged_in or folder, content
        staged_in = group.staged_in
    raise damaged(f"{root}/{key}", "its replacement was cut short, and the new version is gone")


def read_manifest(root: Root, key: str, folder: str = "") -> Manifest | None:
    """The manifest of the store `key` in `folder`, or `None` if no complete store is there."""
    found = locate(root, key, folder)
    return found[0] if found else None


def check_vacant(root: Root, key: str) -> None:
    """Refuse to write into a Zarr 2 store, whose metadata has another name than ours."""
    if any(root.exists(f"{key}/{name}") for name in (".zgroup", ".zarray")):
        raise IntegrityError(f"spectrove did not write {root}/{key}. Move it away.")


def outdated_files(root: Root, manifest: Manifest, kept: Iterable[str]) -> set[str]:
    """The old files that must go when a store is replaced, another version's truth included."""
    old = root.keys(manifest.key)
    if not manifest.truth:
        truth = None
        with suppress(IntegrityError):
            truth = read_manifest(root, TRUTH + manifest.key)
        if truth is None or truth.digest != manifest.truth_digest:
            old += root.keys(TRUTH + manifest.key)
    return set(old).difference(kept)


def unlisted_files(root: Root, manifest: Manifest, folder: str = "") -> list[str]:
    """The files of a store that the root's listing lacks, or shows as empty."""
    sizes = root.sizes(key := folder + manifest.key)
    return [name for name in file_names(manifest) if not sizes.get(f"{key}/{name}")]


def check_listing(root: Root, manifest: Manifest, folder: str = "") -> None:
    """Refuse a store that has just been written, if the root doesn't list all of its files."""
    if lacking := unlisted_files(root, manifest, folder):
        raise StorageError(
            f"{root}/{folder}{manifest.key} lacks {len(lacking):,} of the files that were written, "
            f"such as {lacking[0]}. Run the command again."
        )


def _decode(content: bytes | str, kind: type[T], place: str) -> T:
    try:
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise damaged(place, f"its manifest can't be read ({error})") from error


def _manifest_in(group: _Group, place: str, key: str) -> Manifest:
    if not isinstance(text := group.attributes.get(_ATTRIBUTE), str):
        raise IntegrityError(
            f"{place} has no manifest, so spectrove did not write it. Move it away."
        )
    version = _decode(text, _Versioned, place).format
    if isinstance(version, int) and version > FORMAT:
        raise IntegrityError(f"{place} has format {version}. Upgrade spectrove to read it.")
    manifest = _decode(text, Manifest, place)
    if manifest.key != key:
        raise damaged(place, f"it holds {manifest.key}")
    if manifest.digest != joint_digest(manifest.variable_digests(), manifest.salt):
        raise damaged(place, "its manifest does not add up to its digest")
    return manifest


def damaged(place: str, finding: str) -> IntegrityError:
    return IntegrityError(
        f"{place} is damaged: {finding}. Build it again with --replace, or mirror it again "
        "with --verify."
    )
