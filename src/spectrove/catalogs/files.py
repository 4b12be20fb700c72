"""Catalog files, in Intake's version 2 layout.

They are written as JSON, which is YAML too, so that listing a catalog takes no time.
"""

from collections.abc import Iterable
from typing import Any

import msgspec

from spectrove import shipped
from spectrove.catalogs.entries import FACETS, Entry
from spectrove.datasets.manifest import store_key
from spectrove.datasets.schema import Name
from spectrove.errors import IntegrityError

FORMAT = 1
_GATED = " is gated. To be scored against it, send predictions with spectrove challenge submit"


class _Listed(msgspec.Struct):
    metadata: Entry


class _About(msgspec.Struct, omit_defaults=True):
    spectrove_format: int
    contracts: tuple[Name, ...] = ()


class _File(msgspec.Struct):
    metadata: _About
    entries: dict[str, _Listed]


def parse_catalog(content: bytes, origin: str) -> dict[str, Entry]:
    """The entries by name. Readers and addresses in the file are ignored, so none can be abused."""
    entries = _parse(content, origin).entries.values()
    return {listed.metadata.name: listed.metadata for listed in entries}


def parse_contract_names(content: bytes, origin: str) -> tuple[str, ...]:
    return _parse(content, origin).metadata.contracts


def _parse(content: bytes, origin: str) -> _File:
    try:
        file = msgspec.json.decode(content, type=_File)
    except (msgspec.DecodeError, RecursionError) as error:
        raise IntegrityError(
            f"{origin} is not a catalog that spectrove wrote ({error}). Move it away: any build "
            "writes a new one."
        ) from error
    if file.metadata.spectrove_format > FORMAT:
        raise IntegrityError(f"{origin} is of a newer format. Upgrade spectrove to read it.")
    return file


def shipped_entries() -> dict[str, Entry]:
    return parse_catalog(shipped.CATALOG.read_bytes(), str(shipped.CATALOG))


def root_catalog(entries: Iterable[Entry], contracts: Iterable[str] = ()) -> bytes:
    """A catalog that stock Intake, xarray and zarr read, wherever its root is copied."""
    data, readers = {}, {}
    for entry in entries:
        # Stock Intake has no way to refuse, but it shows the address that it failed to open.
        key = store_key(entry.dataset, truth=entry.truth) + _GATED * (entry.access == "gated")
        data[f"{entry.name}:zarr"] = {
            "datatype": "intake.readers.datatypes:Zarr",
            "kwargs": {"url": f"{{CATALOG_DIR}}/{key}", "storage_options": "{STORAGE_OPTIONS}"},
            "metadata": {},
            "user_parameters": {},
        }
        arguments = {
            "data": f"{{data({entry.name}:zarr)}}",
            "chunks": {dim: entry.chunks.get(dim, -1) for dim in entry.sizes},
            "zarr_format": 3,
            "consolidated": True,
        }
        reader = "intake.readers.readers:XArrayDatasetReader"
        readers[entry.name] = _reader(entry, reader, arguments)
    return _file(readers, data, tuple(contracts))


def shipped_catalog(entries: Iterable[Entry]) -> bytes:
    """A catalog whose entries read as `spectrove.open` does, built or not."""
    return _file({entry.name: own_reader(entry) for entry in entries}, {})


def own_reader(entry: Entry) -> dict[str, Any]:
    """The description of a reader that goes through `spectrove.open`."""
    facets = {facet: getattr(entry, facet) for facet in FACETS[:4]}
    # Stock Intake searches a reader's arguments, and not its metadata.
    tags = " ".join(
        f"{facet}={each}"
        for facet, value in facets.items()
        for each in (value if isinstance(value, tuple) else [value])
        if each.replace("-", "").isalnum()
    )
    arguments = {"name": entry.dataset, "truth": entry.truth, "tags": tags}
    return _reader(entry, "spectrove.api.catalogs:DatasetReader", arguments)


def _reader(entry: Entry, reader: str, arguments: dict[str, Any]) -> dict[str, Any]:
    return {
        "reader": reader,
        "kwargs": arguments,
        "output_instance": "xarray:Dataset",
        "user_parameters": {},
        "metadata": msgspec.json.decode(msgspec.json.encode(entry)),
    }


def _file(readers: dict[str, Any], data: dict[str, Any], contracts: tuple[str, ...] = ()) -> bytes:
    def block(mapping: dict[str, Any]) -> str:
        """An item a line, for short diffs."""
        lines = (f"  {_json(key)}: {_json(value)}" for key, value in mapping.items())
        return "{\n" + ",\n".join(lines) + "\n }"

    about = _json(_About(FORMAT, contracts))
    return (
        f'{{"version": 2, "metadata": {about}, "user_parameters": {{}},\n'
        f' "aliases": {block({name: name for name in readers})},\n'
        f' "entries": {block(readers)},\n'
        f' "data": {block(data)}}}\n'
    ).encode()


def _json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
