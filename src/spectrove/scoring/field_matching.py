"""Matching predicted fields to the reference of each track, by time and place."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from itertools import chain, product

import numpy as np

from spectrove.array_types import Mask
from spectrove.contracts.groups import holds_out_places
from spectrove.contracts.terms import LEAD, TRACKS
from spectrove.datasets.array import Array
from spectrove.errors import InputError
from spectrove.geo.calendars import Seconds
from spectrove.metrics import RSquared
from spectrove.scoring.alignment import AlignedPredictions, rough_mean
from spectrove.scoring.blocks import BootstrapBlocks
from spectrove.scoring.examples import labels_among_inputs
from spectrove.scoring.matching import MAX_BLOCK_BYTES, Matcher, Sums, map_blocks
from spectrove.scoring.predictions.datatypes import BLOCK_BYTES, Predictions
from spectrove.scoring.references import BlockSums, FieldSteps, GridReference, PointReference

_VALUE_BYTES = 4

_References = Mapping[str, GridReference | PointReference]
_Matched = tuple[dict[str, BlockSums], list[bytes], int]
"""A part's sums by track, its hashes, and the missing values that are found with no reference."""


class FieldMatcher(Matcher):
    """One prediction is scored on every track, each with a grid or points of its own."""

    count_key = "n_values"
    listed_tracks = TRACKS

    @cached_property
    def _scored_times(self) -> Seconds:
        return self.dataset["time"].read()

    @cached_property
    def _blocks(self) -> BootstrapBlocks:
        lat, lon = (self.expected.coordinates[name].values for name in ("lat", "lon"))
        return BootstrapBlocks.of(self.contract, self._scored_times, lat, lon)

    @property
    def _valid_times(self) -> Seconds:
        """(row, lead)."""
        axes = self.expected.coordinates
        return axes["valid_time" if LEAD in axes else "time"].values.reshape(self.expected.rows, -1)

    @property
    def _is_sparse(self) -> bool:
        return any(carrier.kind == "sparse-grid" for carrier in self.contract.outputs)

    def caveats(self) -> Iterator[str]:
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
            "ignores resampling.block_km": settings.block_km and self._blocks.degrees is None,
            "gives intervals that may be far too narrow, as it resamples times although places "
            "are held out": holds_out_places(contract),
        }
        if contract.cut_format == 1 and (found := list(filter(faults.get, faults))):
            remedy = "run: spectrove contract check FILE" if contract.data else "set cut_format: 2"
            yield (
                f"A contract of cut format 1 {', and '.join(found)}. Give it a new version, and "
                f"{remedy}"
            )

    def sums(self, predictions: Predictions, members: int) -> Sums:
        aligned = AlignedPredictions(predictions, self.expected, self.contract, members)
        references = {
            track: (GridReference if "lat" in dataset.description.sizes else PointReference)(
                self, dataset, self._blocks
            )
            for track, dataset in self.references.items()
        }
        if references and any(isinstance(use.metric, RSquared) for use in self.uses):
            labels = next(iter(references.values())).arrays
            self.offsets = {name: _typical(labels[name]) for name in self.contract.targets}
        if self.expected.is_flat:
            matched = map_blocks(partial(self._match_points, aligned), [references])
        else:
            parts = self._parts(predictions.block_rows, members)
            matched = map_blocks(partial(self._match_grids, aligned, references), parts)
        sums, hashes, missing = zip(*matched, strict=True)
        totals = {track: BlockSums.merged(part[track] for part in sums) for track in sums[0]}
        empties = {"that are due": sum(missing)}
        empties |= {f"of the {track} track": total.empty for track, total in totals.items()}
        for which, count in empties.items():
            if count:
                raise InputError(
                    f"{predictions.origin} is empty, NaN or infinite at {count:,} of the values "
                    f"{which}. Predict all of the dataset's domain: a hard cell can't be left out. "
                    "Values outside a file's own valid_range count as empty."
                )
        scored = [track for track in totals if len(totals[track].keys)]
        return {name: references[name].track(totals[name]) for name in scored}, chain(*hashes)

    def _parts(self, block_rows: int, members: int) -> list[dict[str, slice]]:
        """The parts to read at once: runs of times, or runs of leads if one time is too large."""
        rows, leads = self._valid_times.shape
        step_bytes = _VALUE_BYTES * max(members, 1) * self.expected.values // (rows * leads)
        rows_at_once = min(block_rows, MAX_BLOCK_BYTES // (step_bytes * leads))
        leads_at_once = leads if rows_at_once else math.ceil(BLOCK_BYTES / step_bytes)
        rows_at_once = max(rows_at_once, 1)
        return [
            {self.expected.dim: slice(row, row + rows_at_once), LEAD: slice(at, at + leads_at_once)}
            for row, at in product(range(0, rows, rows_at_once), range(0, leads, leads_at_once))
        ]

    def _match_points(self, aligned: AlignedPredictions, references: _References) -> _Matched:
        for track, dataset in self.references.items():
            if dataset is not self.dataset and not all(
                np.array_equal(dataset[axis].read(), self.dataset[axis].read())
                for axis in ("time", "lat", "lon")
            ):
                raise InputError(
                    f"{self.contract.name} is predicted at the points of {self.dataset.name}, and "
                    f"its {track} reference {dataset.name} has others. Give it its own contract."
                )
        block = aligned.read({self.expected.dim: slice(None)})
        members_first = {name: values.T for name, values in block.items()}
        by_track = {
            track: reference.sums_at(np.arange(self.expected.rows), members_first)
            for track, reference in references.items()
            if isinstance(reference, PointReference)
        }
        empty = 0 if by_track else sum(int((~np.isfinite(block[name])).sum()) for name in block)
        return by_track, [self.hash_of(block[name]) for name in sorted(block)], empty

    def _match_grids(
        self, aligned: AlignedPredictions, references: _References, part: Mapping[str, slice]
    ) -> _Matched:
        valid = self._valid_times[part[self.expected.dim], part[LEAD]]
        leads = np.tile(np.arange(self._valid_times.shape[1])[part[LEAD]], len(valid))
        block = dict(sorted(aligned.read(part).items()))
        for name, values in block.items() if LEAD in self.expected.sizes else ():
            block[name] = values.reshape(valid.size, *values.shape[2:])
        hashes = [self.hash_of(block[name][step]) for step in range(valid.size) for name in block]
        fields = {name: block.pop(name) for name in self.contract.targets}
        empty = sum(int((~np.isfinite(latent)).sum()) for latent in block.values())
        due = self._due(valid.ravel(), next(iter(fields.values())).shape[-2:], references)
        steps = FieldSteps(fields, valid.ravel(), leads, due)
        if not references and not self._is_sparse:
            scored = np.isin(steps.times, self._scored_times)
            for values in fields.values():
                members = values[scored].reshape(-1, values[0].size // due.size, *due.shape[1:])
                empty += int((due & ~np.isfinite(members).all(axis=1)).sum())
        by_track = {
            track: BlockSums.merged(ref.sums_of(steps)) for track, ref in references.items()
        }
        return by_track, hashes, empty

    def _due(self, times: Seconds, shape: tuple[int, ...], references: _References) -> Mask:
        """The cells that need a prediction: the domain, or those of a sparse grid with labels."""
        main, domain = references.get(self.contract.track), self.expected.coordinates.get("domain")
        if self._is_sparse and isinstance(main, GridReference):
            return np.isfinite(main.states(times)[0][main.targets[0]])
        return np.ones((1, *shape), bool) if domain is None else domain.values[None] != 0


def _typical(labels: Array) -> float:
    return float(np.nan_to_num(rough_mean(lambda row: labels.read(row, row + 1), len(labels))))
