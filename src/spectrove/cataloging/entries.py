"""What a catalog says of each store."""

from collections.abc import Iterable, Mapping

import msgspec

from spectrove.documents import Document
from spectrove.errors import InputError, suggest
from spectrove.store.manifest import Hash, Manifest, recipe_hash
from spectrove.store.schema import Access, Dtype, Name, Role, VariableName

FACETS = ("task", "tier", "role", "access", "truth", "dataset")


class ListedVariable(Document, frozen=True, kw_only=True):
    dims: tuple[VariableName, ...]
    dtype: Dtype
    units: str = ""
    digest: Hash | None = None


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
    """The rows in a shard, which make a good dask chunk."""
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


def entries_of(public: Manifest, truth: Manifest | None = None) -> list[Entry]:
    """A dataset's entries. Those from the public manifest alone can tell no secret."""
    entries = [_entry(public, False, public.digest, public.variable_digests())]
    if public.truth_digest and public.description.role == "test":
        digests = truth.variable_digests() if truth else {}
        entries.append(_entry(public, True, public.truth_digest, digests))
    return entries


def _entry(public: Manifest, truth: bool, digest: str, digests: dict[str, str]) -> Entry:
    description = public.description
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
        chunks={
            held[name].dims[0]: array.shard_rows
            for name, array in public.arrays.items()
            if name in held and name not in description.sizes
        },
        variables={
            name: ListedVariable(
                dims=each.dims, dtype=each.dtype, units=each.units, digest=digests.get(name)
            )
            for name, each in held.items()
        },
        nbytes=sum(description.row_bytes(name) * description.shape(name)[0] for name in held),
        digest=digest,
        recipe_hash=recipe_hash(description) if description.truth_access == "open" else None,
        licence=description.licence,
    )
