"""What a catalog says of each store."""

from collections.abc import Iterable, Mapping

import msgspec

from spectrove.datasets.manifest import Hash, Manifest, recipe_hash
from spectrove.datasets.schema import Access, Description, Dtype, Name, Role, VariableName
from spectrove.documents import Document
from spectrove.errors import InputError, suggest

FACETS = ("task", "tier", "role", "access", "truth", "dataset")


class ListedVariable(Document, frozen=True, kw_only=True):
    dims: tuple[VariableName, ...]
    dtype: Dtype
    units: str = ""


class Entry(msgspec.Struct, frozen=True, kw_only=True):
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
        return f"truth/{self.dataset}" if self.truth else self.dataset

    def matches(self, facets: Mapping[str, object]) -> bool:
        """Whether it has each wanted value, or one of each list of them, in any letter case."""
        for facet, wanted in facets.items():
            if facet not in self.__struct_fields__:
                raise InputError(f"A catalog has no {facet!r}. {suggest(facet, FACETS)}")
            if wanted is not None and not _words(wanted) & _words(getattr(self, facet)):
                return False
        return True


def _words(value: object) -> set[str]:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return {str(each).lower() for each in value}
    return {str(value).lower()}


def entries_of(public: Manifest) -> list[Entry]:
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
) -> list[Entry]:
    entries = [_entry(description, False, digest, chunks)]
    if truth_digest and description.role == "test":
        entries.append(_entry(description, True, truth_digest, chunks))
    return entries


def _entry(description: Description, truth: bool, digest: str, chunks: dict[str, int]) -> Entry:
    held = {name: description.variables[name] for name in description.held(truth=truth)}
    dims = {dim for variable in held.values() for dim in variable.dims}
    return Entry(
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
        variables={
            name: ListedVariable(dims=each.dims, dtype=each.dtype, units=each.units)
            for name, each in held.items()
        },
        nbytes=sum(description.row_bytes(name) * description.shape(name)[0] for name in held),
        digest=digest,
        recipe_hash=recipe_hash(description) if description.truth_access == "open" else None,
        licence=description.licence,
    )
