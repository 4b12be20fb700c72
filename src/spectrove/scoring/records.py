"""Bringing predictions into the order of a dataset's records."""

import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from spectrove.errors import InputError, first_few
from spectrove.formats.predictions.interface import RECORD, RECORD_ID, Block, Expected, Predictions
from spectrove.scoring.passes import each_block
from spectrove.scoring.resampling import Integers

Rows = Callable[[int, int], Block]
"""The predictions for the dataset's records from `start` to `stop`."""

_GRID_TOLERANCE = 1e-6


@contextmanager
def in_order(predictions: Predictions, expected: Expected, dataset: str) -> Iterator[Rows]:
    """Match rows by id, or refuse them."""
    _check_axes(predictions, expected)
    order = _order(predictions, expected, dataset)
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
        elif given.values.dtype.kind in "fiu" and wanted.values.dtype.kind in "fiu":
            is_same = np.allclose(given.values, wanted.values, rtol=_GRID_TOLERANCE, atol=0)
        else:
            is_same = np.array_equal(given.values.astype(str), wanted.values.astype(str))
        if not is_same:
            raise InputError(
                f"{predictions.origin} is on another {name} grid ({first_few(given.values, 3)}) "
                f"than the contract's ({first_few(wanted.values, 3)}). Predict on that one."
            )


def _order(predictions: Predictions, expected: Expected, dataset: str) -> Integers | None:
    """The file's row for each of the dataset's, unless they are the same."""
    if predictions.ids is None:
        if predictions.sizes[RECORD] != expected.rows:
            raise InputError(
                f"{predictions.origin} has {predictions.sizes[RECORD]:,} rows, and {dataset} has "
                f"{expected.rows:,} records. Is it for another track or split?"
            )
        return None
    given, wanted = predictions.ids, expected.coordinates[RECORD_ID].values.tolist()
    if given == wanted:
        return None
    rows = _rows(given, wanted)
    if rows is None and len({each.lower() for each in wanted}) == len(wanted):
        given, wanted = [each.lower() for each in given], [each.lower() for each in wanted]
        rows = _rows(given, wanted)
    if rows is None:
        raise InputError(
            f"{predictions.origin} doesn't match {dataset}: {_mismatch(given, wanted)}"
        )
    return rows


def _rows(given: Sequence[str], wanted: Sequence[str]) -> Integers | None:
    row_of = dict(zip(given, range(len(given)), strict=True))
    rows = np.array([row_of.get(each, -1) for each in wanted], np.intp)
    return rows if len(given) == len(row_of) == len(wanted) and rows.min() >= 0 else None


def _mismatch(given: Sequence[str], wanted: Sequence[str]) -> str:
    counts, known = Counter(given), set(wanted)
    faults = {
        "missing": [each for each in wanted if each not in counts],
        "unknown": [each for each in counts if each not in known],
        "repeated": [each for each, count in counts.items() if count > 1],
    }
    found = "; ".join(
        f"{len(ids):,} {fault} {'id' if len(ids) == 1 else 'ids'} "
        f"({first_few((f'{each!r:.60}' for each in ids), 3)})"
        for fault, ids in faults.items()
        if ids
    )
    if len(faults["missing"]) > len(wanted) / 2 and faults["unknown"]:
        return f"{found}. Is it for another contract, or another --split?"
    return f"{found}. Give one row for each record_id."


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
