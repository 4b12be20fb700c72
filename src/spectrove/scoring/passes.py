"""What every pass over predictions shares: threads, units, and the predictions' hash."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from typing import TypeVar

import numpy as np
from blake3 import blake3

from spectrove.errors import InputError
from spectrove.formats.predictions.interface import RECORD, Block, Expected, Predictions
from spectrove.formats.units import conversion
from spectrove.progress import progress
from spectrove.scoring.resampling import Floats

T = TypeVar("T")
R = TypeVar("R")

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


def in_expected_units(
    predictions: Predictions, expected: Expected
) -> tuple[Predictions, list[str]]:
    """Predictions converted from any other units that they declare, with a note for each."""
    changes, notes = {}, []
    for name, wanted in expected.variables.items():
        units = predictions.variables[name].units
        if not units or not wanted.units:
            continue
        if expected.dim == RECORD and units == "1" != wanted.units:
            raise InputError(
                f"{predictions.origin} gives {name} the units '1', which xarray may have copied "
                f"from an input. Give it in {wanted.units}, with that as its 'units' attribute."
            )
        try:
            change = conversion(units, wanted.units)
        except InputError as error:
            raise InputError(
                f"{predictions.origin} gives {name} in {units!r}, and the contract asks for "
                f"{wanted.units!r}. Predict that quantity, or correct the 'units' attribute."
            ) from error
        if change != (1, 0):
            changes[name] = change
            notes.append(f"{name} was converted from {units} to {wanted.units}.")

    def converting(read: Callable[[T], Block]) -> Callable[[T], Block]:
        def converted(part: T) -> Block:
            block = dict(read(part))
            for name, (scale, offset) in changes.items():
                block[name] = block[name].astype(float) * scale + offset
            return block

        return converted

    if not changes:
        return predictions, notes
    take = converting(predictions.take) if predictions.take else None
    return replace(predictions, read=converting(predictions.read), take=take), notes


def values_hash(values: Floats) -> bytes:
    """The same for the same numbers, whether they are stored as float32 or float64."""
    if values.dtype == np.float64 and all(
        np.array_equal(part, part.astype(np.float32), equal_nan=True)
        for part in (values.flat[:64], values)
    ):
        values = values.astype(np.float32)
    return blake3(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data).digest()


def joint_hash(hashes: Iterable[bytes]) -> str:
    return blake3(b"".join(hashes)).hexdigest()
