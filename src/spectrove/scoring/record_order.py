"""Bringing predictions into the order of a dataset's records."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from spectrove.array_types import Integers
from spectrove.datasets.schema import RECORD, RECORD_ID
from spectrove.errors import InputError, first_few
from spectrove.io.spool import Spool
from spectrove.scoring.matching import map_blocks
from spectrove.scoring.predictions import Block, Expected, Predictions

_ReadRows = Callable[[int, int], Block]
"""The predictions for the dataset's records from `start` to `stop`."""

_GRID_TOLERANCE = 1e-6
_IDS_SHOWN = 3


@contextmanager
def in_order(
    predictions: Predictions, expected: Expected, dataset: str, ids: Sequence[str] | None = None
) -> Iterator[_ReadRows]:
    """Match rows by id, or refuse them. Give the dataset's `ids` if `expected` is without them."""
    _check_axes(predictions, expected)
    wanted = expected.coordinates[RECORD_ID].values.tolist() if ids is None else ids
    order = _order(predictions, expected, dataset, wanted)
    if order is None:
        yield lambda start, stop: predictions.read({RECORD: slice(start, stop)})
    elif take := predictions.take:
        yield lambda start, stop: take(order[start:stop])
    elif expected.rows <= predictions.block_rows or expected.is_flat:
        whole = predictions.read({RECORD: slice(0, expected.rows)})
        yield lambda start, stop: {name: whole[name][order[start:stop]] for name in whole}
    else:
        yield _sorted_on_disk(predictions, order)


def _check_axes(predictions: Predictions, expected: Expected) -> None:
    for name, wanted in expected.coordinates.items():
        given = predictions.coordinates.get(name)
        if given is None or wanted.dims != (name,) or name == RECORD:
            continue
        if given.values.shape != wanted.values.shape:
            is_same = False
        elif wanted.values.dtype.kind in "fiu":
            is_same = given.values.dtype.kind in "fiu" and np.allclose(
                given.values, wanted.values, rtol=_GRID_TOLERANCE, atol=0
            )
        else:
            is_same = np.array_equal(given.values.astype(str), wanted.values.astype(str))
        if not is_same:
            raise InputError(
                f"{predictions.origin} is on another {name} grid ({first_few(given.values, 3)}) "
                f"than the contract's ({first_few(wanted.values, 3)}). Predict on that one."
            )


def _order(
    predictions: Predictions, expected: Expected, dataset: str, wanted: Sequence[str]
) -> Integers | None:
    """The file's row for each of the dataset's, unless they are the same."""
    if predictions.ids is None:
        if predictions.sizes[RECORD] != expected.rows:
            raise InputError(
                f"{predictions.origin} has {predictions.sizes[RECORD]:,} rows, and {dataset} has "
                f"{expected.rows:,} records. Is it for another track or split?"
            )
        return None
    given = predictions.ids
    theirs, ours = _hashes(given), _hashes(wanted)
    if np.array_equal(theirs, ours):
        return None
    rows = _permutation(theirs, ours)
    if rows is None and np.diff(np.sort(lowered := _hashes(map(str.lower, wanted)))).all():
        theirs, ours = _hashes(map(str.lower, given)), lowered
        rows = _permutation(theirs, ours)
    if rows is None:
        mismatch = _mismatch(given, wanted, theirs, ours)
        raise InputError(f"{predictions.origin} doesn't match {dataset}: {mismatch}")
    return rows


def _hashes(ids: Iterable[str]) -> NDArray[np.int64]:
    """Ids are matched by their 64-bit hashes, which take a tenth of the memory.

    Among five million, two ids share one in a million runs, and then the file is refused.
    """
    return np.fromiter(map(hash, ids), np.int64)


def _permutation(given: NDArray[np.int64], wanted: NDArray[np.int64]) -> Integers | None:
    theirs, ours = given.argsort(), wanted.argsort()
    in_order = given[theirs]
    if not np.array_equal(in_order, wanted[ours]) or (in_order[1:] == in_order[:-1]).any():
        return None
    rows = np.empty_like(theirs)
    rows[ours] = theirs
    return rows


def _mismatch(
    given: Sequence[str], wanted: Sequence[str], theirs: NDArray[np.int64], ours: NDArray[np.int64]
) -> str:
    _, firsts, counts = np.unique(theirs, return_index=True, return_counts=True)
    faults = {
        "missing": (wanted, np.flatnonzero(~np.isin(ours, theirs))),
        "unknown": (given, np.sort(firsts[~np.isin(theirs[firsts], ours)])),
        "repeated": (given, np.sort(firsts[counts > 1])),
    }
    found = "; ".join(
        f"{len(rows):,} {fault} {'id' if len(rows) == 1 else 'ids'} ({some_ids(ids, rows)})"
        for fault, (ids, rows) in faults.items()
        if len(rows)
    )
    if len(faults["missing"][1]) > len(wanted) / 2 and len(faults["unknown"][1]):
        return f"{found}. Is it for another contract, or another --split?"
    return f"{found}. Give one row for each record_id."


def some_ids(ids: Sequence[str], rows: Integers, spelled: Callable[[str], str] = repr) -> str:
    """The first few of these rows' ids, for a message."""
    shown = [spelled(ids[row])[:60] for row in rows[:_IDS_SHOWN].tolist()]
    return first_few(shown + [""] * (len(rows) - len(shown)), _IDS_SHOWN)


def _sorted_on_disk(predictions: Predictions, order: Integers) -> _ReadRows:
    """Compressed chunks would be decoded again for every row, so copy each row to its place."""
    first = predictions.read({RECORD: slice(0, 1)})
    spool = Spool([(name, values.dtype, values.shape[1:]) for name, values in first.items()])
    places, step = order.argsort(), predictions.block_rows

    def scatter(start: int) -> None:
        targets = places[start : start + step].tolist()
        rows = np.empty(len(targets), spool.dtype)
        for name, values in predictions.read({RECORD: slice(start, start + len(rows))}).items():
            rows[name] = values
        spool.put(targets, rows)

    def read(start: int, stop: int) -> Block:
        rows = spool[start:stop]
        return {name: rows[name] for name in first}

    map_blocks(scatter, range(0, len(order), step))
    return read
