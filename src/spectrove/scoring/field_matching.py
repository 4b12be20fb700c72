"""Matching predicted fields to the reference of each track, by time and place."""

import itertools
import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spectrove.array_types import Mask
from spectrove.contracts.groups import Grouping, holds_out_places
from spectrove.contracts.terms import LEAD, TRACKS
from spectrove.errors import InputError
from spectrove.geo.calendars import Seconds
from spectrove.scoring.alignment import AlignedPredictions
from spectrove.scoring.blocks import BootstrapBlocks
from spectrove.scoring.examples import labels_among_inputs
from spectrove.scoring.matching import MAX_BLOCK_BYTES, Hasher, Matcher, joint_hash, map_blocks
from spectrove.scoring.predictions import BLOCK_BYTES, Predictions
from spectrove.scoring.references import BlockSums, FieldSteps, GridReference, PointReference
from spectrove.scoring.summary import TrackSums

_VALUE_BYTES = 4

_References = Mapping[str, GridReference | PointReference]


class _MatchedPart(NamedTuple):
    by_track: dict[str, BlockSums]
    hashes: list[bytes]
    empty: int
    """The missing values that can be told with no reference."""


class FieldMatcher(Matcher):
    """One prediction is scored on every track, each with a grid or points of its own."""

    count_key = "n_values"

    def tracks(self) -> list[str]:
        return [*super().tracks(), *self.contract.part(self.split).references]

    def listed_tracks(self) -> list[str]:
        return [*TRACKS, *self.contract.part(self.split).references]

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

    def notes(self) -> Iterator[str]:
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

    def match(self, predictions: Predictions, hasher: Hasher) -> tuple[dict[str, TrackSums], str]:
        aligned = AlignedPredictions(predictions, self.expected, self.contract)
        references = {
            track: (GridReference if "lat" in dataset.description.sizes else PointReference)(
                self, dataset, self._blocks
            )
            for track, dataset in self.references.items()
        }
        match_part = self._match_points if self.expected.is_flat else self._match_grids
        matched = map_blocks(
            lambda part: match_part(aligned, part, references, hasher), self._parts(aligned)
        )
        by_track = {
            track: BlockSums.merged(sums)
            for track in references
            if (sums := [part.by_track[track] for part in matched if track in part.by_track])
        }
        empties = {"that are due": sum(part.empty for part in matched)}
        empties |= {f"of the {track} track": sums.empty for track, sums in by_track.items()}
        for which, count in empties.items():
            if count:
                raise InputError(
                    f"{predictions.origin} is empty, NaN or infinite at {count:,} of the values "
                    f"{which}. Predict all of the dataset's domain: a hard cell can't be left out. "
                    "Values outside a file's own valid_range count as empty."
                )
        tracks = {
            track: self._track(sums, references[track].groupings)
            for track, sums in by_track.items()
            if len(sums.units)
        }
        return tracks, joint_hash(digest for part in matched for digest in part.hashes)

    def _parts(self, aligned: AlignedPredictions) -> list[dict[str, slice]]:
        """All points; runs of times; or, where one time's leads are too much, runs of its leads."""
        if self.expected.is_flat:
            return [{self.expected.dim: slice(None)}]
        rows, leads = self._valid_times.shape
        step_bytes = _VALUE_BYTES * max(aligned.members, 1) * self.expected.values // (rows * leads)
        rows_at_once = min(aligned.predictions.block_rows, MAX_BLOCK_BYTES // (step_bytes * leads))
        leads_at_once = leads if rows_at_once else math.ceil(BLOCK_BYTES / step_bytes)
        rows_at_once = max(rows_at_once, 1)
        return [
            {self.expected.dim: slice(row, row + rows_at_once), LEAD: slice(at, at + leads_at_once)}
            for row, at in itertools.product(
                range(0, rows, rows_at_once), range(0, leads, leads_at_once)
            )
        ]

    def _match_points(
        self,
        aligned: AlignedPredictions,
        part: Mapping[str, slice],
        references: _References,
        hasher: Hasher,
    ) -> _MatchedPart:
        block, points = aligned.read(part), np.arange(self.expected.rows)
        members_first = {name: values.T for name, values in block.items()}
        leads, reached = np.zeros_like(points), np.ones(len(points), bool)
        by_track = {
            track: reference.sums_at(points, members_first, leads, reached)
            for track, reference in references.items()
            if isinstance(reference, PointReference)
        }
        empty = 0 if by_track else sum(int((~np.isfinite(block[name])).sum()) for name in block)
        return _MatchedPart(by_track, [hasher(block[name]) for name in sorted(block)], empty)

    def _match_grids(
        self,
        aligned: AlignedPredictions,
        part: Mapping[str, slice],
        references: _References,
        hasher: Hasher,
    ) -> _MatchedPart:
        valid = self._valid_times[part[self.expected.dim], part[LEAD]]
        leads = np.tile(np.arange(self._valid_times.shape[1])[part[LEAD]], len(valid))
        block = dict(sorted(aligned.read(part).items()))
        if LEAD in self.expected.sizes:
            block = {
                name: block[name].reshape(valid.size, *block[name].shape[2:]) for name in block
            }
        hashes = [hasher(values[step]) for step in range(valid.size) for values in block.values()]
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
            track: BlockSums.merged(sums)
            for track, reference in references.items()
            if (sums := list(reference.sums_of(steps)))
        }
        return _MatchedPart(by_track, hashes, empty)

    def _due(self, times: Seconds, shape: tuple[int, ...], references: _References) -> Mask:
        """The domain; of a sparse grid, the cells that the main reference has."""
        main, domain = references.get(self.contract.track), self.expected.coordinates.get("domain")
        if self._is_sparse and isinstance(main, GridReference):
            return np.isfinite(main.states(times)[0][main.targets[0]])
        return np.ones((1, *shape), bool) if domain is None else domain.values[None] != 0

    def _track(self, sums: BlockSums, by_class: Mapping[str, Grouping]) -> TrackSums:
        lead = self.expected.coordinates.get(LEAD)
        groupings = {LEAD: Grouping(list(map(str, lead.values)), sums.leads)} if lead else {}
        for name, (labels, codes) in by_class.items():
            groupings[name] = Grouping(labels, codes[sums.classes])
        independence = self._blocks.independence
        return TrackSums(sums.sums, sums.units, sums.counts, groupings, sums.left_out, independence)
