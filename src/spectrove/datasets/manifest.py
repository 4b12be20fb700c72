"""What a complete store says of itself: its description, its layout and its hashes."""

from typing import Annotated, Literal

import msgspec

from spectrove.datasets import hashing
from spectrove.datasets.schema import Description, VariableName, check_name
from spectrove.documents import Document, content_hash

Hash = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]
FORMAT = 1
MAX_SHARD_ROWS = 1 << 20
_BLOSC_LIMIT = 1 << 31
_WORDING = ("title", "tasks", "tier", "licence", "credit")


def store_key(name: str, *, truth: bool = False) -> str:
    """Where in a root a dataset's public store, or its truth store, is."""
    return f"{'truth/' * truth}{check_name(name)}.zarr"


def recipe_hash(description: Description) -> str:
    """What tells whether two descriptions ask for the same data. Wording is no part of it."""
    return content_hash(
        [description.recipe, description.role, description.sizes, description.truth_access]
    )


class Layout(Document, frozen=True, kw_only=True):
    """How a variable is cut along its first dimension. Both sizes are powers of two."""

    chunk_rows: Annotated[int, msgspec.Meta(ge=1)]
    shard_rows: Annotated[int, msgspec.Meta(ge=1, le=MAX_SHARD_ROWS)]

    def __post_init__(self) -> None:
        sizes = (self.chunk_rows, self.shard_rows)
        if any(size.bit_count() != 1 for size in sizes) or self.chunk_rows > self.shard_rows:
            raise ValueError(f"Chunks and shards of {sizes} rows are not rising powers of two.")


class StoredArray(Layout, frozen=True, kw_only=True):
    shards: tuple[Hash, ...]
    """The root of each shard's part of the hash tree."""


class Manifest(Document, frozen=True, kw_only=True):
    format: Literal[1]
    description: Description
    """The whole dataset. Where truth is gated, the public store's copy lacks the recipe."""
    arrays: dict[VariableName, StoredArray]
    digest: Hash
    truth: bool = False
    """Whether this is the dataset's truth store."""
    truth_digest: Hash | None = None
    """In a public store, the digest of the truth store that belongs to it."""
    salt: str = ""
    """In a gated truth store, the secret that is mixed into its digests."""

    def __post_init__(self) -> None:
        if set(self.arrays) != set(self.description.held(truth=self.truth)):
            raise ValueError("Its arrays are not those that it describes.")
        for name, array in self.arrays.items():
            rows = self.description.shape(name)[0]
            if len(array.shards) != -(-rows // array.shard_rows):
                raise ValueError(f"The shards of {name} don't cover its {rows} rows.")
            if array.chunk_rows < hashing.run_rows(self.description, name):
                raise ValueError(f"The chunks of {name} are smaller than its hashed runs.")
            if array.chunk_rows * self.description.row_bytes(name) >= _BLOSC_LIMIT:
                raise ValueError(f"A chunk of {name} is larger than the codec allows.")

    @classmethod
    def of(
        cls,
        description: Description,
        arrays: dict[str, StoredArray],
        *,
        truth: bool = False,
        truth_digest: str | None = None,
        salt: str = "",
    ) -> "Manifest":
        """The manifest of one of a dataset's two stores, from the hashes of its arrays."""
        if description.truth_access == "gated" and not truth:
            description = msgspec.structs.replace(description, recipe={})
        held = {name: arrays[name] for name in description.held(truth=truth)}
        digests = {n: hashing.variable_digest(description, n, a.shards) for n, a in held.items()}
        return cls(
            format=1,
            description=description,
            arrays=held,
            digest=hashing.joint_digest(digests, salt),
            truth=truth,
            truth_digest=truth_digest,
            salt=salt,
        )

    @property
    def key(self) -> str:
        return store_key(self.description.name, truth=self.truth)

    def worded_as(self, description: Description) -> "Manifest":
        """A copy with the title, licence and other wording of `description`. No digest changes."""
        wording = {key: getattr(description, key) for key in _WORDING}
        reworded = msgspec.structs.replace(self.description, **wording)
        return msgspec.structs.replace(self, description=reworded)

    def variable_digests(self) -> dict[str, str]:
        return {
            name: hashing.variable_digest(self.description, name, array.shards)
            for name, array in self.arrays.items()
        }
