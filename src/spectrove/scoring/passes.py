"""What every pass over predictions shares: threads, and the predictions' hash."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import TypeVar

import numpy as np
from blake3 import blake3

from spectrove.progress import progress
from spectrove.scoring.resampling import Floats

T = TypeVar("T")
R = TypeVar("R")
Hasher = Callable[[Floats], bytes]

TILE_VALUES = 1 << 17
"""How many values are computed on at a time, so that the temporaries stay in the CPU's cache."""
MOST_BLOCK_BYTES = 64 << 20

# Each holds a block of predictions, so more threads would trade memory for little time.
_MOST_THREADS = 4
_KEPT_BYTES = 24 << 20


def each_block(work: Callable[[T], R], blocks: Sequence[T]) -> list[R]:
    """`work` of each block, in order, on threads. Non-finite values are the caller's to find."""
    quietly = np.errstate(all="ignore")(work)
    if len(blocks) == 1:
        return [quietly(blocks[0])]
    # glibc hands freed memory back, to be faulted in again, until it has freed a block this large.
    np.empty(_KEPT_BYTES, np.uint8)
    with ExitStack() as stack:
        advance = stack.enter_context(progress("scoring", len(blocks), "block"))
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
        stack.callback(pool.shutdown, cancel_futures=True)
        results = []
        for result in pool.map(quietly, blocks):
            results.append(result)
            advance(1)
        return results


def values_hash(values: Floats) -> bytes:
    """The same for the same numbers, in float32 or float64, and whatever bits a NaN has."""
    if values.size and np.isnan(values.min()):  # CPUs disagree on the sign of a NaN.
        values = np.where(np.isnan(values), values.dtype.type("nan"), values)
    return bits_hash(values)


def bits_hash(values: Floats) -> bytes:
    """As `values_hash`, but of each NaN as it is. Some stored reports hold this hash."""
    if values.dtype == np.float64 and all(
        np.array_equal(part, part.astype(np.float32), equal_nan=True)
        for part in (values.flat[:64], values)
    ):
        values = values.astype(np.float32)
    return blake3(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data).digest()


def joint_hash(hashes: Iterable[bytes]) -> str:
    return blake3(b"".join(hashes)).hexdigest()
