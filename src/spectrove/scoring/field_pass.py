"""One pass over predictions that are matched to their references by time and place."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from spectrove.datasets.reader import StoredDataset
from spectrove.errors import InputError
from spectrove.geo.calendars import Seconds
from spectrove.metrics.formula import Formula
from spectrove.scoring.alignment import LEAD, Aligned
from spectrove.scoring.blocks import Blocks
from spectrove.scoring.groups import holds_out_places
from spectrove.scoring.overlap import labels_among_inputs
from spectrove.scoring.passes import MOST_BLOCK_BYTES, Hasher, each_block, joint_hash
from spectrove.scoring.predictions.interface import BLOCK_BYTES, Expected, Predictions
from spectrove.scoring.references import Cells, GridReference, PointReference, Steps
from spectrove.scoring.resampling import Mask
from spectrove.scoring.tally import Grouping, Tally

_VALUE_BYTES = 4


@dataclass(frozen=True)
class _Finding:
    """What a block of predictions gave."""

    cells: dict[str, Cells]
    hashes: list[bytes]
    empty: int
    """The missing values that can be told with no reference."""


class FieldPass:
    """Checks and hashes predictions, and measures them against any `references`, by track."""

    def __init__(
        self,
        formulae: Sequence[Formula],
        expected: Expected,
        dataset: StoredDataset,
        references: Mapping[str, StoredDataset],
        values_hash: Hasher,
    ) -> None:
        self.dataset, self.values_hash = dataset, values_hash
        self.formulae, self.expected, self.contract = formulae, expected, formulae[0].contract
        given = {name: each.values for name, each in expected.coordinates.items()}
        valid = given["valid_time" if LEAD in given else "time"]
        self.valid: Seconds = valid.reshape(expected.rows, -1)
        self.scored_times = dataset["time"].read()
        lat, lon = given["lat"], given["lon"]
        self.domain = given["domain"] != 0 if "domain" in given else None
        self.is_sparse = any(each.kind == "sparse-grid" for each in self.contract.outputs)
        self.blocks = Blocks.of(self.contract, self.scored_times, lat, lon)
        self.references = {
            track: (GridReference if "lat" in each.description.sizes else PointReference)(
                formulae, each, self.blocks, lat, lon
            )
            for track, each in references.items()
        }

    def notes(self) -> Iterator[str]:
        """What a reader of these scores must know of the contract."""
        contract, settings = self.contract, self.contract.resampling
        if share := labels_among_inputs(contract, self.dataset):
            yield (
                f"{100 * share:.3g}% of the labelled times are also inputs, as the initial states "
                "of later forecasts. The scores hold only for a model that used each start's own."
            )
        buffer_km = getattr(contract.splitter, "buffer_km", None)
        if buffer_km is not None and buffer_km < (contract.correlation_km or 0):
            yield (
                f"The buffer of {buffer_km:g} km is under the correlation scale of "
                f"{contract.correlation_km:g} km, so the scores hold only for places as near to "
                "training data."
            )
        faults = {
            "ignores breakdowns": any(group.variable != LEAD for group in contract.breakdowns),
            "ignores resampling.by": settings.by,
            "ignores resampling.block_km": settings.block_km and self.blocks.degrees is None,
            "gives intervals that may be far too narrow, as it resamples times although places "
            "are held out": holds_out_places(contract),
        }
        if contract.cut_format == 1 and (found := list(filter(faults.get, faults))):
            remedy = "run: spectrove contract check FILE" if contract.data else "set cut_format: 2"
            yield (
                f"A contract of cut format 1 {', and '.join(found)}. Give it a new version, and "
                f"{remedy}"
            )

    def run_over(self, predictions: Predictions) -> tuple[list[Tally], str]:
        """The statistics of every track that has values, and the predictions' hash."""
        aligned = Aligned(predictions, self.expected, self.contract)
        if self.expected.is_flat:
            findings = [self._points(aligned)]
        else:
            findings = each_block(lambda part: self._block(aligned, part), self._parts(aligned))
        cells = {
            track: Cells.merged(parts)
            for track in self.references
            if (parts := [each.cells[track] for each in findings if track in each.cells])
        }
        empties = {"that are due": sum(each.empty for each in findings)}
        empties |= {f"of the {track} track": each.empty for track, each in cells.items()}
        for which, count in empties.items():
            if count:
                raise InputError(
                    f"{predictions.origin} is empty, NaN or infinite at {count:,} of the values "
                    f"{which}. Predict all of the dataset's domain: a hard cell can't be left out. "
                    "Values outside a file's own valid_range count as empty."
                )
        tallies = [self._tally(track, each) for track, each in cells.items() if len(each.units)]
        return tallies, joint_hash(one for each in findings for one in each.hashes)

    def _parts(self, aligned: Aligned) -> list[dict[str, slice]]:
        """Runs of times; or, where all the leads of one time are too much, runs of its leads."""
        rows, leads = self.valid.shape
        step_bytes = _VALUE_BYTES * max(aligned.members, 1) * self.expected.values // (rows * leads)
        rows_at_once = min(aligned.predictions.block_rows, MOST_BLOCK_BYTES // (step_bytes * leads))
        leads_at_once = leads if rows_at_once else math.ceil(BLOCK_BYTES / step_bytes)
        rows_at_once = max(rows_at_once, 1)
        return [
            {self.expected.dim: slice(row, row + rows_at_once), LEAD: slice(at, at + leads_at_once)}
            for row, at in itertools.product(
                range(0, rows, rows_at_once), range(0, leads, leads_at_once)
            )
        ]

    @np.errstate(all="ignore")
    def _points(self, aligned: Aligned) -> _Finding:
        block, points = aligned.read({self.expected.dim: slice(None)}), np.arange(len(self.valid))
        members_first = {name: each.T for name, each in block.items()}
        cells = {
            track: each.at(points, members_first, np.zeros_like(points), np.ones(len(points), bool))
            for track, each in self.references.items()
            if isinstance(each, PointReference)
        }
        empty = 0 if cells else sum(int((~np.isfinite(each)).sum()) for each in block.values())
        return _Finding(cells, [self.values_hash(block[name]) for name in sorted(block)], empty)

    def _block(self, aligned: Aligned, part: Mapping[str, slice]) -> _Finding:
        valid = self.valid[part[self.expected.dim], part[LEAD]]
        leads = np.tile(np.arange(self.valid.shape[1])[part[LEAD]], len(valid))
        block = {
            name: each.reshape(valid.size, *each.shape[2:]) if LEAD in self.expected.sizes else each
            for name, each in sorted(aligned.read(part).items())
        }
        hashes = [
            self.values_hash(each[step]) for step in range(valid.size) for each in block.values()
        ]
        fields = {name: block.pop(name) for name in self.contract.targets}
        empty = sum(int((~np.isfinite(latent)).sum()) for latent in block.values())
        due = self._due(valid.ravel(), next(iter(fields.values())).shape[-2:])
        steps = Steps(fields, valid.ravel(), leads, due)
        if not self.references and not self.is_sparse:
            scored = np.isin(steps.times, self.scored_times)
            for values in fields.values():
                members = values[scored].reshape(-1, values[0].size // due.size, *due.shape[1:])
                empty += int((due & ~np.isfinite(members).all(axis=1)).sum())
        cells = {
            track: Cells.merged(parts)
            for track, reference in self.references.items()
            if (parts := list(reference.measure(steps)))
        }
        return _Finding(cells, hashes, empty)

    def _due(self, times: Seconds, shape: tuple[int, ...]) -> Mask:
        """The domain; of a sparse grid, the cells that the main reference has."""
        own = self.references.get(self.contract.track)
        if self.is_sparse and isinstance(own, GridReference):
            return np.isfinite(own.states(times)[0][own.targets[0]])
        return np.ones((1, *shape), bool) if self.domain is None else self.domain[None]

    def _tally(self, track: str, cells: Cells) -> Tally:
        lead = self.expected.coordinates.get(LEAD)
        groupings = {LEAD: Grouping(list(map(str, lead.values)), cells.leads)} if lead else {}
        for name, grouping in self.references[track].groupings.items():
            groupings[name] = Grouping(grouping.labels, grouping.codes[cells.classes])
        return Tally(
            track,
            self.formulae,
            cells.measured,
            cells.units,
            cells.counts,
            groupings,
            cells.left_out,
            self.blocks.independence,
        )
