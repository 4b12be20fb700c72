"""A keyed shuffle in which any row's place follows from its number alone."""

import hashlib

import numpy as np
from numpy.typing import NDArray

_ROUNDS = 12


def permuted(rows: NDArray[np.int64], count: int, key: bytes) -> NDArray[np.int64]:
    """Where each of `rows` goes in the permutation of `range(count)` that `key` picks.

    It is a Feistel network whose round tables come from SHAKE-256, so the order tells nothing of
    the key.

    >>> sorted(permuted(np.arange(5), 5, b"key").tolist())
    [0, 1, 2, 3, 4]
    """
    half = max(((count - 1).bit_length() + 1) // 2, 2)
    mask = (1 << half) - 1
    noise = hashlib.shake_256(b"spectrove permutation" + key).digest(4 * _ROUNDS << half)
    tables = np.frombuffer(noise, "<u4").reshape(_ROUNDS, -1) & mask
    places = np.array(rows, np.int64)
    if places.size and not 0 <= places.min() <= places.max() < count:
        raise IndexError(f"Rows must lie from 0 to {count - 1}.")
    # The network permutes up to four times too many numbers: repeat it on those out of range.
    pending = np.arange(places.size)
    while pending.size:
        left, right = places[pending] >> half, places[pending] & mask
        for table in tables:
            left, right = right, left ^ table[right]
        places[pending] = left << half | right
        pending = pending[places[pending] >= count]
    return places
