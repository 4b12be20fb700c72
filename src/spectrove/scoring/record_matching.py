"""Matching predictions to their truth by record id."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectrove.array_types import Integers
from spectrove.contracts import groups
from spectrove.contracts.metric_uses import needed_variables
from spectrove.datasets.array import Array
from spectrove.datasets.manifest import power_of_two_below
from spectrove.datasets.schema import RECORD, RECORD_ID, Columns
from spectrove.errors import InputError, first_few
from spectrove.io.cells import PIECE_ROWS, Texts
from spectrove.io.spool import Spool
from spectrove.scoring import matching
from spectrove.scoring.matching import Matcher, MetricSums, TrackSums, concatenated, map_blocks
from spectrove.scoring.predictions.datatypes import BLOCK_BYTES, Block, Expected, Predictions

_ReadRows = Callable[[int, int], Block]
"""The predictions for the dataset's records from `start` to `stop`."""

_GRID_TOLERANCE = 1e-6
_IDS_SHOWN = 3
# With shorter runs of spectra, threads spend their time waiting for the GIL.
_RUN_VALUES = 2 * matching.TILE_VALUES


class RecordMatcher(Matcher):
    """Puts the predictions in the dataset's order, and sums each record's statistics apart."""

    count_key = "n_records"

    def sums(self, predictions: Predictions, members: int) -> matching.Sums:
        expected, stored_ids = self.expected, self.dataset[RECORD_ID]
        ids = Texts(len(stored_ids), lambda row: stored_ids.read(row, row + PIECE_ROWS).tolist())
        constants, columns, spectra = self._truth()
        classes = {name: spec for name, spec in expected.variables.items() if spec.classes}
        for name in classes.keys() & columns.keys():
            origin = f"The truth of {name} in {self.dataset.name}"
            columns[name] = classes[name].codes(columns[name], origin)
        masks = [mask for use in self.uses if (mask := use.metric.due(constants)) is not None]
        due = np.any(masks, axis=0) if len(masks) == len(self.uses) else True
        run, block = self._run_and_block_rows(predictions, max(members, 1), spectra)

        def match_block(start: int) -> tuple[MetricSums, list[bytes], list[int]]:
            """Its sums, its runs' hashes, and its records with a value that is not finite."""
            stop = min(start + block, expected.rows)
            predicted = dict(read(start, stop))
            for name, spec in classes.items():
                predicted[name] = spec.codes(predicted[name], f"{predictions.origin}: {name}")
            stored = {name: array.read(start, stop) for name, array in spectra.items()}
            stored |= {name: column[start:stop] for name, column in columns.items()}
            sums, hashes, unfit = [], [], []
            for first in range(0, stop - start, run):
                rows = slice(first, first + run)
                tile = {name: _flat(predicted[name][rows]) for name in sorted(expected.variables)}
                hashes += [self.hash_of(values) for values in tile.values()]
                for name, values in tile.items() if members else ():  # To (member, record, value).
                    tile[name] = values.reshape(len(values), -1, members).transpose(2, 0, 1)
                if not all(np.isfinite(values).all() for values in tile.values()):
                    # The records are the last axis but one.
                    wrong = [np.nonzero(~np.isfinite(values) & due)[-2] for values in tile.values()]
                    unfit += (start + first + np.unique(np.concatenate(wrong))).tolist()
                if self.references:
                    true = {name: _flat(values[rows]) for name, values in stored.items()}
                    true |= {n: true[n].astype(float, copy=False) for n in tile if n in true}
                    sums.append(self.row_sums(tile, constants | true, {}))
            return concatenated(sums), hashes, unfit

        with in_order(predictions, expected, self.dataset.name, ids) as read:
            matched = map_blocks(match_block, range(0, expected.rows, block))
        sums, hashes, unfit = zip(*matched, strict=True)
        if wrong := list(chain(*unfit)):
            raise InputError(
                f"{predictions.origin} has empty, NaN or infinite values in {len(wrong):,} of "
                f"{expected.rows:,} records ({_some_ids(ids, wrong, str)}). Predict a "
                "finite number for each: a hard one can't be left out."
            )
        tracks = {}
        for track in self.references:
            units = groups.units_by(self.contract, self.dataset)
            units = np.arange(expected.rows) if units is None else units
            counts, by = np.ones(len(units), np.int8), groups.groupings(self.contract, self.dataset)
            tracks[track] = TrackSums(concatenated(sums), units, counts, by, constants=constants)
        return tracks, chain(*hashes)

    def _truth(self) -> tuple[Columns, Columns, dict[str, Array]]:
        """What the metrics read: constants and columns in memory, and spectra still on disk."""
        constants = {name: axis.values for name, axis in self.expected.coordinates.items()}
        names = needed_variables(self.uses) | {self.contract.weights or ""}
        names |= {name for use in self.uses if not use.metric.is_joint for name in use.needs}
        columns, spectra = {}, {}
        for array in (self.dataset[n] for n in names if self.references and n in self.dataset):
            if array.variable.dims[0] != RECORD:
                constants[array.name] = array.read()
            elif len(array.shape) == 1:
                columns[array.name] = array.read()
            else:
                spectra[array.name] = array
        return constants, columns, spectra

    def _run_and_block_rows(
        self, predictions: Predictions, members: int, spectra: dict[str, Array]
    ) -> tuple[int, int]:
        """The rows that are computed on at a time, and those that are read at a time.

        The hash is of the runs, so they follow from the shape alone. A block is whole runs, and
        whole chunks of the truth, so that none is decoded twice.
        """
        expected = self.expected
        width = members * max(math.prod(expected.shape(name)[1:]) for name in expected.variables)
        run = expected.rows if expected.is_flat else power_of_two_below(_RUN_VALUES // width)
        unit = max([run, *(array.chunk_rows for array in spectra.values())])
        row_bytes = members * max(expected.row_bytes // 2, 1)
        rows = max(predictions.block_rows, BLOCK_BYTES // row_bytes)
        return run, unit * max(1, min(rows, matching.MAX_BLOCK_BYTES // row_bytes) // unit)


def _flat(values: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(values).reshape(len(values), -1)


@contextmanager
def in_order(
    predictions: Predictions, expected: Expected, dataset: str, ids: Sequence[str] | None = None
) -> Iterator[_ReadRows]:
    """Match rows by id, or refuse them. Give the dataset's `ids` if `expected` is without them."""
    _check_axes(predictions, expected)
    wanted = expected.coordinates[RECORD_ID].values.tolist() if ids is None else ids
    order = _order(predictions, dataset, wanted)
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
        theirs, ours = given.values, wanted.values
        if theirs.shape == ours.shape and {theirs.dtype.kind, ours.dtype.kind} <= set("fiu"):
            is_same = np.allclose(theirs, ours, rtol=_GRID_TOLERANCE, atol=0)
        else:
            is_text = ours.dtype.kind not in "fiu"
            is_same = is_text and np.array_equal(theirs.astype(str), ours.astype(str))
        if not is_same:
            raise InputError(
                f"{predictions.origin} is on another {name} grid ({first_few(theirs, 3)}) "
                f"than the contract's ({first_few(ours, 3)}). Predict on that one."
            )


def _order(predictions: Predictions, dataset: str, wanted: Sequence[str]) -> Integers | None:
    """The file's row for each of the dataset's records, or None if they are in order already."""
    if predictions.ids is None:
        if predictions.sizes[RECORD] != len(wanted):
            raise InputError(
                f"{predictions.origin} has {predictions.sizes[RECORD]:,} rows, and {dataset} has "
                f"{len(wanted):,} records. Is it for another track or split?"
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


def _hashes(ids: Iterable[str]) -> Integers:
    """Ids are matched by their 64-bit hashes, which take a tenth of the memory.

    With five million ids, two hashes collide in one run in a million, and the file is refused.
    """
    return np.fromiter(map(hash, ids), np.intp)


def _permutation(given: Integers, wanted: Integers) -> Integers | None:
    theirs, ours = given.argsort(), wanted.argsort()
    in_order = given[theirs]
    if not np.array_equal(in_order, wanted[ours]) or (in_order[1:] == in_order[:-1]).any():
        return None
    rows = np.empty_like(theirs)
    rows[ours] = theirs
    return rows


def _mismatch(given: Sequence[str], wanted: Sequence[str], theirs: Integers, ours: Integers) -> str:
    """What is wrong with the `given` ids, and the remedy. `theirs` and `ours` are the hashes."""
    _, firsts, counts = np.unique(theirs, return_index=True, return_counts=True)
    faults = {
        "missing": (wanted, np.flatnonzero(~np.isin(ours, theirs)).tolist()),
        "unknown": (given, np.sort(firsts[~np.isin(theirs[firsts], ours)]).tolist()),
        "repeated": (given, np.sort(firsts[counts > 1]).tolist()),
    }
    found = "; ".join(
        f"{len(rows):,} {fault} {'id' if len(rows) == 1 else 'ids'} ({_some_ids(ids, rows)})"
        for fault, (ids, rows) in faults.items()
        if rows
    )
    if len(faults["missing"][1]) > len(wanted) / 2 and faults["unknown"][1]:
        return f"{found}. Is it for another contract, or another --split?"
    return f"{found}. Give one row for each record_id."


def _some_ids(ids: Sequence[str], rows: list[int], spelled: Callable[[str], str] = repr) -> str:
    """The first few of these rows' ids, for a message. Only those are read."""
    shown = [spelled(ids[row])[:60] for row in rows[:_IDS_SHOWN]]
    return first_few(shown + rows[_IDS_SHOWN:], _IDS_SHOWN)


def _sorted_on_disk(predictions: Predictions, order: Integers) -> _ReadRows:
    """Compressed chunks would be decoded again for every row, so copy each row to its place."""
    first = predictions.read({RECORD: slice(0, 1)})
    spools = {name: Spool(values.dtype, values.shape[1:]) for name, values in first.items()}
    places, step = order.argsort(), predictions.block_rows

    def scatter(start: int) -> None:
        rows = slice(start, min(start + step, len(order)))
        for name, values in predictions.read({RECORD: rows}).items():
            spools[name].put(places[rows].tolist(), values)

    map_blocks(scatter, range(0, len(order), step))
    return lambda start, stop: {name: spool[start:stop] for name, spool in spools.items()}
