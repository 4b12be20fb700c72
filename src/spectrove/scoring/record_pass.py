"""One pass over predictions that are matched to their truth by record."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectrove.datasets.array import Array
from spectrove.datasets.hashing import power_of_two_below
from spectrove.datasets.reader import StoredDataset
from spectrove.errors import InputError
from spectrove.io.texts import PIECE_ROWS, Texts
from spectrove.metrics.formula import Columns, Formula, Pair, turns
from spectrove.scoring import groups
from spectrove.scoring.passes import (
    MOST_BLOCK_BYTES,
    TILE_VALUES,
    Hasher,
    each_block,
    joint_hash,
)
from spectrove.scoring.predictions.interface import (
    BLOCK_BYTES,
    RECORD,
    RECORD_ID,
    Block,
    Expected,
    Predictions,
)
from spectrove.scoring.records import Rows, in_order, some_ids
from spectrove.scoring.tally import Measured, Tally, joined, measure

# With shorter runs of spectra, threads spend their time waiting for the GIL.
_RUN_VALUES = 2 * TILE_VALUES


@dataclass(frozen=True)
class _Finding:
    """What some rows gave."""

    measured: Measured
    hashes: list[bytes]
    non_finite: list[int]


class RecordPass:
    """Checks and hashes predictions, and measures them too if it has the `truth`."""

    def __init__(
        self,
        formulae: Sequence[Formula],
        expected: Expected,
        dataset: StoredDataset,
        truth: StoredDataset | None,
        values_hash: Hasher,
    ) -> None:
        self.values_hash, self.turns = values_hash, turns(formulae[0].contract)
        self.expected, self.dataset, self.truth = expected, dataset.name, truth
        ids = dataset[RECORD_ID]
        self.ids = Texts(len(ids), lambda row: ids.read(row, row + PIECE_ROWS).tolist())
        needed = {name for each in formulae for name in each.needs() if truth and name in truth}
        needed |= {name for each in formulae if not each.is_joint for name in each.variables}
        stored = {name: truth[name] for name in needed} if truth else {}
        by_row = {name: each for name, each in stored.items() if each.variable.dims[0] == RECORD}
        constants = {name: each.values for name, each in expected.coordinates.items()}
        constants |= {name: stored[name].read() for name in stored.keys() - by_row.keys()}
        self.formulae = [replace(each, constants=constants) for each in formulae]
        self.columns = {name: each.read() for name, each in by_row.items() if len(each.shape) == 1}
        self.spectra: dict[str, Array] = {n: by_row[n] for n in by_row.keys() - self.columns.keys()}
        masks = [each.scored for each in self.formulae if each.scored is not None]
        self.due = np.any(masks, axis=0) if len(masks) == len(formulae) else True
        # The hash is of these runs of rows, so they follow from the shape alone.
        width = max(math.prod(expected.shape(name)[1:]) for name in expected.variables)
        self.run = expected.rows if expected.is_flat else power_of_two_below(_RUN_VALUES // width)

    def run_over(self, predictions: Predictions) -> tuple[Measured, str]:
        """The statistics of every record, and the predictions' hash."""
        step = self._block_rows(predictions)
        with in_order(predictions, self.expected, self.dataset, self.ids) as rows:
            blocks = each_block(
                lambda start: self._block(rows, start, min(start + step, self.expected.rows)),
                range(0, self.expected.rows, step),
            )
        if wrong := [row for block in blocks for row in block.non_finite]:
            ids = some_ids(self.ids, np.array(wrong), str)
            raise InputError(
                f"{predictions.origin} has empty, NaN or infinite values in {len(wrong):,} of "
                f"{self.expected.rows:,} records ({ids}). Predict a finite number "
                "for each: a hard one can't be left out."
            )
        hashes = (each for block in blocks for each in block.hashes)
        return joined([block.measured for block in blocks]), joint_hash(hashes)

    def _block_rows(self, predictions: Predictions) -> int:
        """Whole runs, and whole chunks of the truth, so that none is decoded twice."""
        unit = max([self.run, *(each.chunk_rows for each in self.spectra.values())])
        row_bytes = max(self.expected.row_bytes // 2, 1)
        rows = np.clip(predictions.block_rows, BLOCK_BYTES // row_bytes, None)
        return unit * max(1, int(min(rows, MOST_BLOCK_BYTES // row_bytes)) // unit)

    def _block(self, rows: Rows, start: int, stop: int) -> _Finding:
        predicted = rows(start, stop)
        true = {name: each.read(start, stop) for name, each in self.spectra.items()}
        true |= {name: each[start:stop] for name, each in self.columns.items()}
        hashes: list[bytes] = []
        measured, non_finite = [], []
        for first in range(0, stop - start, self.run):
            part = slice(first, first + self.run)
            tile = {name: _flat(predicted[name][part]) for name in sorted(self.expected.variables)}
            hashes += map(self.values_hash, tile.values())
            if not all(np.isfinite(each).all() for each in tile.values()):
                wrong = np.any([(~np.isfinite(v) & self.due).any(1) for v in tile.values()], axis=0)
                non_finite += (start + first + np.flatnonzero(wrong)).tolist()
            measured.append(self._measure(tile, {name: each[part] for name, each in true.items()}))
        return _Finding(joined(measured), hashes, non_finite)

    def _measure(self, predicted: Block, true: Columns) -> Measured:
        if self.truth is None:
            return {}
        others = {**true, **predicted}
        pairs = {
            name: Pair(
                x,
                _flat(true[name]).astype(float, copy=False) if name in true else x,
                others=others,
                turn=self.turns[name],
            )
            for name, x in predicted.items()
        }
        return measure(self.formulae, pairs)

    def tally(self, track: str, measured: Measured, truth: StoredDataset) -> Tally:
        contract = self.formulae[0].contract
        rows, groupings = self.expected.rows, groups.groupings(contract, truth)
        if (units := groups.units_by(contract, truth)) is None:
            units = np.arange(rows)
        return Tally(track, self.formulae, measured, units, np.ones(rows, np.int8), groupings)


def _flat(values: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(values).reshape(len(values), -1)
