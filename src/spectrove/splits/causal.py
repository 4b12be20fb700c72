"""The past for training, and the future for testing."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from spectrove.errors import InputError
from spectrove.geo.calendars import period, spelled
from spectrove.splits.layout import Data, Layout
from spectrove.splits.partition import TEST, TRAIN, VAL, Buffer, Partition
from spectrove.splits.splitter import Splitter


@dataclass(frozen=True)
class CausalTemporalSplit(Splitter):
    """Training up to `train_end`, validation up to `val_end`, and test after it.

    Each end includes all of what it names: "2001" runs to the last second of that year. The buffers
    come out of the validation period, and out of training only where that is too short for them.
    Cross-validation has this one fold.
    """

    train_end: object
    val_end: object

    def get_n_splits(self, X: object = None, y: object = None, groups: Data | None = None) -> int:
        return 1

    def _reach(self, layout: Layout) -> tuple[float, float]:
        return math.inf, self._scale("correlation_days", layout)

    def _with_val_buffer(self, partition: Partition, buffer: Buffer) -> Partition:
        shortened = buffer.around(partition, TRAIN, VAL)
        return shortened if shortened.has(VAL) else super()._with_val_buffer(partition, buffer)

    def _roles(self, layout: Layout) -> Partition:
        times, calendar = layout.times, layout.calendar
        ends = [period(end, calendar)[1] for end in (self.train_end, self.val_end)]
        roles = np.searchsorted(ends, times)
        if ends[0] > ends[1] or TRAIN not in roles or TEST not in roles:
            raise InputError(
                f"train_end is {self.train_end} and val_end {self.val_end}, but the data runs from "
                f"{spelled(times.min(), calendar)} to {spelled(times.max(), calendar)}. Give two "
                "dates in order, with data before the first and after the second."
            )
        if not layout.has_time_axis:
            return Partition(roles.astype(np.int8)[None], np.zeros(1, np.intp))
        held, map_of_time = np.unique(roles, return_inverse=True)
        return Partition(np.repeat(held.astype(np.int8)[:, None], layout.places, 1), map_of_time)

    def _folds(self, layout: Layout) -> Iterator[Partition]:
        yield self._roles(layout)
