"""A store's manifest: its description, its layout, and the hash tree over its values.

The tree is over each variable's decoded values, so no chunking or codec can change a digest.
"""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

import msgspec

from spectrove.datasets.schema import Description, VariableName, check_name
from spectrove.documents import Document, content_hash

Hash = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]
FORMAT = 1
TRUTH = "truth/"
"""The folder of a root that holds truth stores, and so how their names begin in a catalog."""
MAX_SHARD_ROWS = 1 << 20
HASH_BYTES = 32
_RUN_BYTES = 512 << 10
_MOST_RUN_ROWS = 1024
_FEWEST_RUNS = 32
_BLOSC_LIMIT = 1 << 31
_WORDING = ("title", "tasks", "tier", "licence", "credit")


def store_key(name: str, *, truth: bool = False) -> str:
    """Where in a root a dataset's public store, or its truth store, is."""
    return f"{TRUTH if truth else ''}{check_name(name)}.zarr"


def recipe_hash(description: Description) -> str:
    """Equal for descriptions of the same data, whatever their titles, licences and credits."""
    return content_hash(
        [description.recipe, description.role, description.sizes, description.truth_access]
    )


def power_of_two_below(limit: int) -> int:
    """The largest power of two that is at most `limit`, or 1."""
    return 1 << (max(limit, 1).bit_length() - 1)


def run_rows(description: Description, variable: str) -> int:
    """The rows in a leaf of the tree. They follow from the variable's shape and type alone."""
    by_bytes = _RUN_BYTES // max(description.row_bytes(variable), 1)
    by_length = description.shape(variable)[0] // _FEWEST_RUNS
    return power_of_two_below(min(by_bytes, by_length, _MOST_RUN_ROWS))


def leaf_hash(values: bytes | memoryview) -> bytes:
    hasher = hashlib.sha256(b"\x00")
    hasher.update(values)
    return hasher.digest()


def tree_hash(nodes: Sequence[bytes]) -> bytes:
    """Hash neighbours in pairs until one is left; an odd last node moves up as it is.

    So any aligned group of 2**k leaves can stand in for them by its own root:

    >>> leaves = [leaf_hash(bytes([n])) for n in range(7)]
    >>> tree_hash(leaves) == tree_hash([tree_hash(leaves[:4]), tree_hash(leaves[4:])])
    True
    """
    while len(nodes) > 1:
        pairs = zip(nodes[::2], nodes[1::2], strict=False)
        parents = [hashlib.sha256(b"\x01" + left + right).digest() for left, right in pairs]
        nodes = [*parents, *nodes[2 * len(parents) :]]
    return nodes[0] if nodes else leaf_hash(b"")


def variable_digest(description: Description, name: str, shards: Sequence[str]) -> str:
    """The digest of a variable's values, and of what gives them their meaning."""
    variable = description.variables[name]
    return content_hash(
        {
            "dims": variable.dims,
            "shape": description.shape(name),
            "dtype": variable.dtype,
            "units": variable.units,
            "calendar": variable.attrs.get("calendar", ""),
            "values": tree_hash([bytes.fromhex(shard) for shard in shards]).hex(),
        }
    )


def joint_digest(digests: Mapping[str, str], salt: str = "") -> str:
    """One digest for several variables. A secret salt stops anyone from testing guesses."""
    return content_hash({"salt": salt, "variables": dict(digests)})


class ShardLayout(Document, frozen=True, kw_only=True):
    """How a variable is cut along its first dimension. Both sizes are powers of two."""

    chunk_rows: Annotated[int, msgspec.Meta(ge=1)]
    shard_rows: Annotated[int, msgspec.Meta(ge=1, le=MAX_SHARD_ROWS)]

    def __post_init__(self) -> None:
        sizes = (self.chunk_rows, self.shard_rows)
        if any(size.bit_count() != 1 for size in sizes) or self.chunk_rows > self.shard_rows:
            raise ValueError(f"Chunks and shards of {sizes} rows are not rising powers of two.")


class StoredArray(ShardLayout, frozen=True, kw_only=True):
    shards: tuple[Hash, ...]
    """The root of each shard's part of the hash tree."""


class Manifest(Document, frozen=True, kw_only=True):
    """What a stored dataset says of itself. `spectrove.build` returns it.

    `description` has its name, role, sizes and variables. `digest` is the hash of its public
    values, and `truth_digest` that of its hidden ones.
    """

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
            if array.chunk_rows < run_rows(self.description, name):
                raise ValueError(f"The chunks of {name} are smaller than its hashed runs.")
            if array.chunk_rows * self.description.row_bytes(name) >= _BLOSC_LIMIT:
                raise ValueError(f"A chunk of {name} is larger than the codec allows.")

    def __repr__(self) -> str:
        records = self.description.records
        return f"<Manifest of {self.name}: {records:,} records, digest {self.digest[:12]}>"

    @classmethod
    def of(
        cls,
        description: Description,
        arrays: dict[str, StoredArray],
        truth: bool = False,
        truth_digest: str | None = None,
        salt: str = "",
    ) -> "Manifest":
        """The manifest of one of a dataset's two stores, from the hashes of its arrays."""
        held = {name: arrays[name] for name in description.held(truth=truth)}
        digests = {n: variable_digest(description, n, a.shards) for n, a in held.items()}
        return cls(
            format=1,
            description=description.as_stored(truth=truth),
            arrays=held,
            digest=joint_digest(digests, salt),
            truth=truth,
            truth_digest=truth_digest,
            salt=salt,
        )

    @property
    def key(self) -> str:
        """Where in a root the store is."""
        return store_key(self.description.name, truth=self.truth)

    @property
    def name(self) -> str:
        """The store's name in a catalog: `NAME`, or `truth/NAME`."""
        return self.key.removesuffix(".zarr")

    def worded_as(self, description: Description) -> "Manifest":
        """A copy with the title, licence and other wording of `description`. No digest changes."""
        wording = {key: getattr(description, key) for key in _WORDING}
        reworded = msgspec.structs.replace(self.description, **wording)
        return msgspec.structs.replace(self, description=reworded)

    def variable_digests(self) -> dict[str, str]:
        return {
            name: variable_digest(self.description, name, array.shards)
            for name, array in self.arrays.items()
        }
