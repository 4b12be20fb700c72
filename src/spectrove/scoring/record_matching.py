"""Matching predictions to their truth by record id."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectrove.contracts import groups
from spectrove.contracts.metric_uses import needed_variables
from spectrove.datasets.array import Array
from spectrove.datasets.manifest import power_of_two_below
from spectrove.datasets.schema import RECORD, RECORD_ID
from spectrove.errors import InputError
from spectrove.io.cells import PIECE_ROWS, Texts
from spectrove.metrics.metric import NamedArrays
from spectrove.scoring.matching import (
    MAX_BLOCK_BYTES,
    TILE_VALUES,
    Hasher,
    Matcher,
    count_members,
    joint_hash,
    map_blocks,
)
from spectrove.scoring.predictions import BLOCK_BYTES, Predictions
from spectrove.scoring.record_order import in_order, some_ids
from spectrove.scoring.summary import MetricSums, TrackSums, concatenated

# With shorter runs of spectra, threads spend their time waiting for the GIL.
_RUN_VALUES = 2 * TILE_VALUES


class RecordMatcher(Matcher):
    """Each record is one row of sums."""

    count_key = "n_records"

    def match(self, predictions: Predictions, hasher: Hasher) -> tuple[dict[str, TrackSums], str]:
        expected, members = self.expected, count_members(predictions, self.contract)
        stored_ids = self.dataset[RECORD_ID]
        ids = Texts(len(stored_ids), lambda row: stored_ids.read(row, row + PIECE_ROWS).tolist())
        constants, columns, spectra = self._truth()
        masks = [mask for use in self.uses if (mask := use.metric.due(constants)) is not None]
        due = np.any(masks, axis=0) if len(masks) == len(self.uses) else True
        run, block = self._run_and_block_rows(predictions, max(members, 1), spectra)

        def match_block(start: int) -> tuple[MetricSums, list[bytes], list[int]]:
            """Its sums, its runs' hashes, and its records with a value that is not finite."""
            stop = min(start + block, expected.rows)
            predicted = read(start, stop)
            stored = {name: array.read(start, stop) for name, array in spectra.items()}
            stored |= {name: column[start:stop] for name, column in columns.items()}
            sums, hashes, unfit = [], [], []
            for first in range(0, stop - start, run):
                rows = slice(first, first + run)
                tile = {name: _flat(predicted[name][rows]) for name in sorted(expected.variables)}
                hashes += [hasher(values) for values in tile.values()]
                if members:  # From the last axis to the first.
                    tile = {
                        name: values.reshape(len(values), -1, members).transpose(2, 0, 1)
                        for name, values in tile.items()
                    }
                if not all(np.isfinite(values).all() for values in tile.values()):
                    # The records are the last axis but one.
                    wrong = [np.nonzero(~np.isfinite(values) & due)[-2] for values in tile.values()]
                    unfit += (start + first + np.unique(np.concatenate(wrong))).tolist()
                if self.references:
                    true = {name: _flat(values[rows]) for name, values in stored.items()}
                    sums.append(self._tile_sums(tile, constants | true))
            return concatenated(sums or [{}]), hashes, unfit

        with in_order(predictions, expected, self.dataset.name, ids) as read:
            sums, hashes, unfit = zip(
                *map_blocks(match_block, range(0, expected.rows, block)), strict=True
            )
        if wrong := [row for rows in unfit for row in rows]:
            raise InputError(
                f"{predictions.origin} has empty, NaN or infinite values in {len(wrong):,} of "
                f"{expected.rows:,} records ({some_ids(ids, np.array(wrong), str)}). Predict a "
                "finite number for each: a hard one can't be left out."
            )
        tracks = {track: self._track(concatenated(sums), constants) for track in self.references}
        return tracks, joint_hash(digest for digests in hashes for digest in digests)

    def _truth(self) -> tuple[dict[str, NDArray[Any]], NamedArrays, dict[str, Array]]:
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
        return run, unit * max(1, min(rows, MAX_BLOCK_BYTES // row_bytes) // unit)

    def _tile_sums(self, predicted: NamedArrays, stored: dict[str, NDArray[Any]]) -> MetricSums:
        for name in predicted.keys() & stored.keys():
            stored[name] = stored[name].astype(float, copy=False)
        pairs = {name: self.pair(name, values, stored) for name, values in predicted.items()}
        return self.row_sums(pairs, stored)

    def _track(self, sums: MetricSums, constants: NamedArrays) -> TrackSums:
        if (units := groups.units_by(self.contract, self.dataset)) is None:
            units = np.arange(self.expected.rows)
        groupings = groups.groupings(self.contract, self.dataset)
        return TrackSums(sums, units, np.ones(len(units), np.int8), groupings, constants=constants)


def _flat(values: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(values).reshape(len(values), -1)
