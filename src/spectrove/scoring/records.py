"""Bringing predictions into the order of a dataset's records."""

import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from spectrove.errors import InputError, first_few
from spectrove.scoring.passes import each_block
from spectrove.scoring.predictions.interface import RECORD, RECORD_ID, Block, Expected, Predictions
from spectrove.scoring.resampling import Integers

Rows = Callable[[int, int], Block]
"""The predictions for the dataset's records from `start` to `stop`."""

Keys = NDArray[np.int64]

_GRID_TOLERANCE = 1e-6
_IDS_SHOWN = 3


@contextmanager
def in_order(
    predictions: Predictions, expected: Expected, dataset: str, ids: Sequence[str] | None = None
) -> Iterator[Rows]:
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
        yield lambda start, stop: {name: each[order[start:stop]] for name, each in whole.items()}
    else:
        with _sorted_on_disk(predictions, expected, order) as rows:
            yield rows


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
    theirs, ours = _keys(given), _keys(wanted)
    if np.array_equal(theirs, ours):
        return None
    rows = _rows(theirs, ours)
    if rows is None and np.diff(np.sort(lowered := _keys(map(str.lower, wanted)))).all():
        theirs, ours = _keys(map(str.lower, given)), lowered
        rows = _rows(theirs, ours)
    if rows is None:
        mismatch = _mismatch(given, wanted, theirs, ours)
        raise InputError(f"{predictions.origin} doesn't match {dataset}: {mismatch}")
    return rows


def _keys(ids: Iterable[str]) -> Keys:
    """Ids are matched by their 64-bit hashes, which take a tenth of the memory.

    Among five million, two ids share one in a million runs, and then the file is refused.
    """
    return np.fromiter(map(hash, ids), np.int64)


def _rows(given: Keys, wanted: Keys) -> Integers | None:
    theirs, ours = given.argsort(), wanted.argsort()
    in_order = given[theirs]
    if not np.array_equal(in_order, wanted[ours]) or (in_order[1:] == in_order[:-1]).any():
        return None
    rows = np.empty_like(theirs)
    rows[ours] = theirs
    return rows


def _mismatch(given: Sequence[str], wanted: Sequence[str], theirs: Keys, ours: Keys) -> str:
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


@contextmanager
def _sorted_on_disk(
    predictions: Predictions, expected: Expected, order: Integers
) -> Iterator[Rows]:
    """Compressed chunks would be decoded again for every row, so copy each row to its place."""
    first = predictions.read({RECORD: slice(0, 1)})
    layout = np.dtype([(name, each.dtype, each.shape[1:]) for name, each in first.items()])
    places, step, seeking = order.argsort(), predictions.block_rows, threading.Lock()

    def scatter(start: int) -> None:
        targets = places[start : start + step].tolist()
        rows = np.empty(len(targets), layout)
        for name, values in predictions.read({RECORD: slice(start, start + len(rows))}).items():
            rows[name] = values
        with seeking:
            for target, row in zip(
                targets, rows.view(np.uint8).reshape(len(rows), -1), strict=True
            ):
                file.seek(target * layout.itemsize)
                file.write(row.data)

    def read(start: int, stop: int) -> Block:
        rows = np.empty(stop - start, layout)
        with seeking:
            file.seek(start * layout.itemsize)
            file.readinto(rows.view(np.uint8).data)
        return {name: rows[name] for name in first}

    with tempfile.TemporaryFile(prefix="spectrove-") as file:
        each_block(scatter, range(0, expected.rows, step))
        yield read
