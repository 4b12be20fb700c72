"""A splitter for a draft, with correlation scales from the training data that it leaves."""

import itertools
import math
import warnings
from collections.abc import Iterator
from functools import cache

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spectrove.array_types import Floats, Integers, Mask
from spectrove.contracts import terms
from spectrove.errors import InputError
from spectrove.geo.calendars import DAY, period
from spectrove.geo.sphere import cartesian
from spectrove.splits.overlap import find_twins
from spectrove.splits.partition import DROPPED, TEST, TRAIN, VAL
from spectrove.splits.scales import Scales, estimate_scales, sample_of_places, scales_of_series
from spectrove.splits.splitter import splitter_from
from spectrove.tasks.fields import Grid, Points, circular
from spectrove.tasks.prepared_data import as_dataset

_TEST_SHARE, _VAL_SHARE = 0.2, 0.1
_LEAST_SHARES = {TRAIN: 0.2, VAL: 0.01, TEST: 0.05}
_FEWEST_PLATFORMS = 3
_BLOCKS_ACROSS = (16, 10, 6, 4, 3)
_BLOCKS_IN_TIME = (10, None)
_BUFFER_SHARES = (1, 0.7, 0.5, 0.35, 0.25, 0.15, 0.1, 0.05, 0)

Proposal = tuple[terms.SplitterSettings, Scales]
UNKNOWN_BLOCKS: Proposal = terms.BlockSettings(spatial_block_km=500), Scales(None, None)
"""For the user to complete, where the data gives no estimate."""


def in_time(target: Grid | Points, calendar: str, splitter: terms.CausalSettings) -> Proposal:
    """A causal split. Nothing after the training period is read."""
    times = np.unique(target.times)
    training = target[target.times <= period(splitter.train_end, calendar)[1]]
    if not len(training.times):
        return splitter, Scales(None, None)
    sample = _TargetSample(training, calendar)
    km, days = sample.scales(np.isfinite(sample.values))
    if days is None and len(times) > 1:  # Too few times for an estimate: keep neighbours apart.
        days = _rounded(np.diff(times).min() / DAY)
    return splitter, Scales(km, days)


def in_space(target: Grid | Points, calendar: str) -> Proposal:
    """Platforms if there are several, and else blocks: the first choice whose buffers fit.

    Where the domain is too small for any, `buffer_km` narrows the buffers. The scales stay as they
    were estimated, so that the audit measures what this lets through.
    """
    sample, proposal = _TargetSample(target, calendar), UNKNOWN_BLOCKS
    choices = [*sample.platforms()] or [*sample.blocks()]
    scales_under, is_value = cache(sample.scales_under), np.isfinite(sample.values)
    for share, choice in itertools.product(_BUFFER_SHARES, choices):
        if scales := scales_under(choice):
            km = scales.correlation_km
            buffer_km = _rounded(share * km) if km and share < 1 else None
            proposal = msgspec.structs.replace(choice, buffer_km=buffer_km), scales
            counts = np.bincount(sample.roles(*proposal)[is_value], minlength=DROPPED)
            if all(counts[code] >= least * counts.sum() for code, least in _LEAST_SHARES.items()):
                break
    return proposal


class _TargetSample:
    """The target's points, or its series at a few cells, read once for all the splits tried."""

    def __init__(self, target: Grid | Points, calendar: str) -> None:
        self._target, self._calendar, self._dataset = target, calendar, as_dataset(target, calendar)
        self.values: Floats
        self._places: Integers | slice
        if isinstance(target, Grid):
            self.values, self._places = sample_of_places(block for _, block in target.blocks())
            self._positions = cartesian(target.lat[:, None], target.lon).reshape(-1, 3)
        else:
            self.values, self._places = target.values[None], slice(None)
            self._positions = cartesian(target.lat, target.lon)
        self._extent_km = float(np.linalg.norm(np.ptp(self._positions, axis=0)))

    def roles(self, chosen: terms.SplitterSettings, scales: Scales) -> NDArray[np.int8]:
        """The role of each value. All are dropped if the splitter refuses."""
        splitter = splitter_from(chosen, *scales)
        try:
            with warnings.catch_warnings(action="ignore"):  # Twins, which the draft lists together.
                partition = splitter.partition(self._dataset)
        except InputError:
            return np.full(self.values.shape, DROPPED, np.int8)
        roles = partition.maps[:, self._places][partition.map_of_time[: len(self.values)]]
        roles[np.isnan(self.values)] = DROPPED
        return roles

    def scales_under(self, splitter: terms.SplitterSettings) -> Scales | None:
        """The scales of what a splitter leaves for training, if it leaves any."""
        unbuffered = msgspec.structs.replace(splitter, buffer=False)
        is_training = self.roles(unbuffered, Scales(0, 0)) == TRAIN
        if not is_training.any():
            return None
        km, days = self.scales(is_training)
        # One training place gives no estimate, so the whole domain counts as correlated.
        return Scales(_rounded(self._extent_km) if km is None else km, days)

    def scales(self, is_training: Mask) -> Scales:
        values, turn = np.where(is_training, self.values, np.nan), self._target.turn
        if turn:  # Directions wrap opposite their mean, where the fewest are.
            values = (values - np.nan_to_num(circular(np.nanmean, values, turn)) + turn / 2) % turn
        if isinstance(self._target, Grid):
            times, positions = self._target.times[: len(values)], self._positions[self._places]
            found = scales_of_series(values, positions, times, self._calendar)
        else:
            found = estimate_scales(self._dataset.assign(values=("obs", values[0])), "values")
        return Scales(*(scale and _rounded(scale) for scale in found))

    def blocks(self) -> Iterator[terms.SplitterSettings]:
        """Ever larger blocks."""
        span = np.ptp(self._target.times) / DAY
        for across, periods in itertools.product(_BLOCKS_ACROSS, _BLOCKS_IN_TIME):
            km = _rounded(self._extent_km / across) or None
            days = (periods and _rounded(span / periods)) or None
            if km or days:
                yield terms.BlockSettings(spatial_block_km=km, temporal_block_days=days)

    def platforms(self) -> Iterator[terms.SplitterSettings]:
        """Platforms drawn at random; then those at the network's two ends, which buffer less."""
        if isinstance(self._target, Grid) or not self._target.platforms.all():
            return
        places = pd.DataFrame(self._positions).groupby(self._target.platforms).mean()
        twins = {names[0]: names for names in find_twins(self._dataset)}
        places = places.drop([name for names in twins.values() for name in names[1:]])
        if len(places) < _FEWEST_PLATFORMS:
            return
        centred = (places - places.mean()).to_numpy()
        axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
        along = np.argsort(centred @ axis * np.sign(axis.sum()), kind="stable")
        tested, validated = (math.ceil(share * len(places)) for share in (_TEST_SHARE, _VAL_SHARE))
        for order in (np.random.RandomState(0).permutation(len(places)), along):
            test, val = (
                tuple(sorted(name for first in firsts for name in twins.get(first, [first])))
                for firsts in (places.index[order[:tested]], places.index[order[-validated:]])
            )
            yield terms.PlatformSettings(test=test, val=val)


def _rounded(size: float) -> float:
    return float(f"{size:.2g}")
