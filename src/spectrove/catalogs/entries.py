"""What a catalog says of each store, and catalog files in Intake's version 2 layout.

The files are written as JSON, which is YAML too, so that listing a catalog takes no time.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from spectrove import shipped
from spectrove.datasets.manifest import TRUTH, Hash, Manifest, recipe_hash, store_key
from spectrove.datasets.schema import Access, Description, Dtype, Name, Role, VariableName
from spectrove.documents import Document
from spectrove.errors import InputError, IntegrityError, suggest

FACETS = ("task", "tier", "role", "access", "truth", "dataset")
_FORMAT = 1
_GATED = " is gated. To be scored against it, send predictions with spectrove challenge submit"


class ListedVariable(Document, frozen=True):
    dims: tuple[VariableName, ...]
    dtype: Dtype
    units: str = ""


class CatalogEntry(msgspec.Struct, frozen=True, kw_only=True):
    """One store: a dataset's public one, or the truth of a test split."""

    dataset: Name
    truth: bool
    title: str
    task: tuple[str, ...]
    tier: str
    role: Role
    access: Access
    records: int
    sizes: dict[VariableName, int]
    chunks: dict[VariableName, int]
    """The rows in a built store's shards, which make a good dask chunk."""
    variables: dict[VariableName, ListedVariable]
    nbytes: int
    """The size in memory."""
    digest: Hash
    recipe_hash: Hash | None
    licence: str

    @property
    def name(self) -> str:
        return TRUTH + self.dataset if self.truth else self.dataset

    def matches(self, facets: Mapping[str, object]) -> bool:
        """Whether it has each wanted value, or one of each list of them, in any letter case."""
        for facet, wanted in facets.items():
            if facet not in self.__struct_fields__:
                raise InputError(f"A catalog has no {facet!r}. {suggest(facet, FACETS)}")
            if wanted is not None and not _lowercase(wanted) & _lowercase(getattr(self, facet)):
                return False
        return True


def _lowercase(value: object) -> set[str]:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return {str(item).lower() for item in value}
    return {str(value).lower()}


def entries_of(public: Manifest) -> list[CatalogEntry]:
    """A dataset's entries. They come from the public manifest alone, so they tell no secret."""
    description = public.description
    chunks = {
        description.variables[name].dims[0]: array.shard_rows
        for name, array in public.arrays.items()
        if name not in description.sizes
    }
    return described_entries(description, public.digest, public.truth_digest, chunks)


def described_entries(
    description: Description, digest: str, truth_digest: str | None, chunks: dict[str, int]
) -> list[CatalogEntry]:
    """The entry of a dataset's public store and, for a test split, that of its truth."""

    def entry(truth: bool, digest: str) -> CatalogEntry:
        held = {name: description.variables[name] for name in description.held(truth=truth)}
        dims = {dim for variable in held.values() for dim in variable.dims}
        return CatalogEntry(
            dataset=description.name,
            truth=truth,
            title=description.title,
            task=description.tasks,
            tier=description.tier,
            role=description.role,
            access=description.truth_access if truth else "open",
            records=description.records,
            sizes={dim: size for dim, size in description.sizes.items() if dim in dims},
            chunks=chunks,
            variables={n: ListedVariable(v.dims, v.dtype, v.units) for n, v in held.items()},
            nbytes=sum(description.row_bytes(name) * description.shape(name)[0] for name in held),
            digest=digest,
            recipe_hash=None if description.is_gated else recipe_hash(description),
            licence=description.licence,
        )

    if truth_digest and description.role == "test":
        return [entry(False, digest), entry(True, truth_digest)]
    return [entry(False, digest)]


class _Listed(msgspec.Struct):
    metadata: CatalogEntry


class _About(msgspec.Struct, omit_defaults=True):
    spectrove_format: int
    contracts: tuple[Name, ...] = ()


class CatalogFile(msgspec.Struct):
    """What is taken from a catalog. Its readers and addresses are not, so none can be abused."""

    metadata: _About
    entries: dict[str, _Listed]

    @classmethod
    def parse(cls, content: bytes, origin: object) -> "CatalogFile":
        try:
            file = msgspec.json.decode(content, type=cls)
        except (msgspec.DecodeError, RecursionError) as error:
            raise IntegrityError(
                f"{origin} is not a catalog that spectrove wrote ({error}). Move it away: any "
                "build writes a new one."
            ) from error
        if file.metadata.spectrove_format > _FORMAT:
            raise IntegrityError(f"{origin} is of a newer format. Upgrade spectrove to read it.")
        return file

    def by_name(self) -> dict[str, CatalogEntry]:
        return {listed.metadata.name: listed.metadata for listed in self.entries.values()}


def shipped_entries() -> dict[str, CatalogEntry]:
    return CatalogFile.parse(shipped.CATALOG.read_bytes(), shipped.CATALOG).by_name()


def root_catalog(entries: Iterable[CatalogEntry], contracts: Iterable[str] = ()) -> bytes:
    """A catalog that stock Intake, xarray and zarr read, wherever its root is copied."""
    data, readers = {}, {}
    for entry in entries:
        # Stock Intake has no way to refuse, but it shows the address that it failed to open.
        notice = _GATED if entry.access == "gated" else ""
        key = store_key(entry.dataset, truth=entry.truth) + notice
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


def shipped_catalog(entries: Iterable[CatalogEntry]) -> bytes:
    """A catalog whose entries read as `spectrove.open` does, built or not."""
    return _file({entry.name: own_reader(entry) for entry in entries}, {})


def own_reader(entry: CatalogEntry) -> dict[str, Any]:
    """The description of a reader that goes through `spectrove.open`."""
    facets = [("task", task) for task in entry.task]
    facets += [("tier", entry.tier), ("role", entry.role), ("access", entry.access)]
    # Stock Intake searches a reader's arguments, and not its metadata.
    tags = " ".join(f"{key}={value}" for key, value in facets if value.replace("-", "").isalnum())
    arguments = {"name": entry.dataset, "truth": entry.truth, "tags": tags}
    return _reader(entry, "spectrove.api.catalogs:DatasetReader", arguments)


def _reader(entry: CatalogEntry, reader: str, arguments: dict[str, Any]) -> dict[str, Any]:
    return {
        "reader": reader,
        "kwargs": arguments,
        "output_instance": "xarray:Dataset",
        "user_parameters": {},
        "metadata": msgspec.json.decode(msgspec.json.encode(entry)),
    }


def _file(readers: dict[str, Any], data: dict[str, Any], contracts: tuple[str, ...] = ()) -> bytes:
    def line(value: object) -> str:
        return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()

    def block(mapping: dict[str, Any]) -> str:
        """An item a line, for short diffs."""
        lines = (f"  {line(key)}: {line(value)}" for key, value in mapping.items())
        return "{\n" + ",\n".join(lines) + "\n }"

    about = line(_About(_FORMAT, contracts))
    return (
        f'{{"version": 2, "metadata": {about}, "user_parameters": {{}},\n'
        f' "aliases": {block({name: name for name in readers})},\n'
        f' "entries": {block(readers)},\n'
        f' "data": {block(data)}}}\n'
    ).encode()
