"""The Zarr v3 metadata of a store. The manifest travels in it, so opening is one request."""

from typing import Any

import msgspec

from spectrove.errors import IntegrityError
from spectrove.store.hashing import joint_digest
from spectrove.store.manifest import FORMAT, Manifest
from spectrove.store.root import Root, in_parallel
from spectrove.store.schema import Dtype, item_bytes

METADATA = "zarr.json"
COMPRESSOR, COMPRESSION_LEVEL = "zstd", 1
BLOCK_BYTES = 512 << 10
"""Blosc would choose 32 kB, which makes scans slower to pack and unpack, and spectra larger."""
_ATTRIBUTE = "spectrove_manifest"
_LITTLE_ENDIAN = {"name": "bytes", "configuration": {"endian": "little"}}
_CHECKSUM = {"name": "crc32c"}


class _Group(msgspec.Struct):
    attributes: dict[str, Any] = {}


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


def publish(root: Root, key: str, manifest: Manifest) -> Manifest:
    """Write the metadata that makes a store open, and return the manifest of the first to do so."""
    files = documents(manifest)
    group = files.pop(METADATA)
    in_parallel(lambda name: root.write(f"{key}/{name}", files[name]), list(files), root)
    if root.create(f"{key}/{METADATA}", group):
        return manifest
    return _parse(root.read(f"{key}/{METADATA}"), f"{root}/{key}", manifest.key)


def read_manifest(root: Root, key: str) -> Manifest | None:
    """The manifest of the store at `key`, or `None` if no complete store is there."""
    content = root.read_if_present(f"{key}/{METADATA}")
    return None if content is None else _parse(content, f"{root}/{key}", key)


def check_vacant(root: Root, key: str) -> None:
    """Refuse to write into a Zarr 2 store, whose metadata has another name than ours."""
    if any(root.exists(f"{key}/{name}") for name in (".zgroup", ".zarray")):
        raise IntegrityError(f"spectrove did not write {root}/{key}. Move it away.")


def _parse(content: bytes, place: str, key: str) -> Manifest:
    try:
        text = msgspec.json.decode(content, type=_Group).attributes.get(_ATTRIBUTE)
        if not isinstance(text, str):
            raise IntegrityError(
                f"{place} has no manifest, so spectrove did not write it. Move it away."
            )
        version = msgspec.json.decode(text, type=dict).get("format")
        if isinstance(version, int) and version > FORMAT:
            raise IntegrityError(f"{place} has format {version}. Upgrade spectrove to read it.")
        manifest = msgspec.json.decode(text, type=Manifest)
    except (msgspec.DecodeError, RecursionError) as error:
        raise damaged(place, f"its manifest can't be read ({error})") from error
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
