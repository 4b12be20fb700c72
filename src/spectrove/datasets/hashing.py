"""The hash tree over a variable's decoded values, which no chunking or codec can change."""

import hashlib
from collections.abc import Mapping, Sequence

from spectrove.datasets.schema import Description
from spectrove.documents import content_hash

HASH_BYTES = 32
_RUN_BYTES = 512 << 10
_MOST_RUN_ROWS = 1024
_FEWEST_RUNS = 32


def power_of_two_below(limit: int) -> int:
    """The largest power of two that is at most `limit`, or 1."""
    return 1 << (max(limit, 1).bit_length() - 1)


def run_rows(description: Description, variable: str) -> int:
    """The rows in a leaf of the tree. They follow from the variable's shape and type alone."""
    by_bytes = _RUN_BYTES // max(description.row_bytes(variable), 1)
    by_length = description.shape(variable)[0] // _FEWEST_RUNS
    return power_of_two_below(min(by_bytes, by_length, _MOST_RUN_ROWS))


def leaf(values: bytes | memoryview) -> bytes:
    hasher = hashlib.sha256(b"\x00")
    hasher.update(values)
    return hasher.digest()


def tree(nodes: Sequence[bytes]) -> bytes:
    """Hash neighbours in pairs until one is left; an odd last node moves up as it is.

    So any aligned group of 2**k leaves can stand in for them by its own root:

    >>> leaves = [leaf(bytes([n])) for n in range(7)]
    >>> tree(leaves) == tree([tree(leaves[:4]), tree(leaves[4:])])
    True
    """
    while len(nodes) > 1:
        pairs = zip(nodes[::2], nodes[1::2], strict=False)
        parents = [hashlib.sha256(b"\x01" + left + right).digest() for left, right in pairs]
        nodes = [*parents, *nodes[2 * len(parents) :]]
    return nodes[0] if nodes else leaf(b"")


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
            "values": tree([bytes.fromhex(each) for each in shards]).hex(),
        }
    )


def joint_digest(digests: Mapping[str, str], salt: str = "") -> str:
    """One digest for several variables. A secret salt stops anyone from testing guesses."""
    return content_hash({"salt": salt, "variables": dict(digests)})
