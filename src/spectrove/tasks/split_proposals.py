"""A splitter for a draft, with correlation scales from the training data that it leaves."""

import itertools
import math
import warnings
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

import msgspec
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from spectrove.contracts.splitters import (
    BlockSettings,
    CausalSettings,
    PlatformSettings,
    SplitterSettings,
)
from spectrove.errors import InputError
from spectrove.geo.calendars import DAY, period
from spectrove.geo.sphere import cartesian
from spectrove.splits.overlap import find_twins
from spectrove.splits.partition import DROPPED, TEST, TRAIN, VAL
from spectrove.splits.scales import Scales, estimate_scales, sample_of_places, scales_of_series
from spectrove.splits.splitter import splitter_from
from spectrove.tasks.fields import Grid, Points, Values, circular
from spectrove.tasks.splitting import as_dataset

_TEST_SHARE, _VAL_SHARE = 0.2, 0.1
_LEAST_SHARES = {TRAIN: 0.2, VAL: 0.01, TEST: 0.05}
_FEWEST_PLATFORMS = 3
_BLOCKS_ACROSS = (16, 10, 6, 4, 3)
_BLOCKS_IN_TIME = (10, None)
_BUFFER_SHARES = (1, 0.7, 0.5, 0.35, 0.25, 0.15, 0.1, 0.05, 0)


class Proposal(NamedTuple):
    splitter: SplitterSettings
    scales: Scales


UNKNOWN_BLOCKS = Proposal(BlockSettings(spatial_block_km=500), Scales(None, None))
"""For the user to complete, where the data gives no estimate."""


def in_time(target: Grid | Points, calendar: str, splitter: CausalSettings) -> Proposal:
    """A causal split. Nothing after the training period is read."""
    times = np.unique(target.times)
    training = target[target.times <= period(splitter.train_end, calendar)[1]]
    if not len(training.times):
        return Proposal(splitter, Scales(None, None))
    sample = _TargetSample(training, calendar)
    km, days = sample.scales(np.isfinite(sample.values))
    if days is None and len(times) > 1:  # Too few times for an estimate: keep neighbours apart.
        days = _rounded(np.diff(times).min() / DAY)
    return Proposal(splitter, Scales(km, days))


def in_space(target: Grid | Points, calendar: str) -> Proposal:
    """Platforms if there are several, and else blocks: the first choice whose buffers fit.

    Where the domain is too small for any, `buffer_km` narrows the buffers. The scales stay as they
    were estimated, so that the audit measures what this lets through.
    """
    sample, proposal = _TargetSample(target, calendar), UNKNOWN_BLOCKS
    choices: list[PlatformSettings | BlockSettings] = [*_platforms(target, calendar)]
    choices = choices or [*sample.blocks()]
    scales_under = cache(sample.scales_under)
    for share, choice in itertools.product(_BUFFER_SHARES, choices):
        if scales := scales_under(choice):
            km = scales.correlation_km
            buffer_km = _rounded(share * km) if km and share < 1 else None
            proposal = Proposal(msgspec.structs.replace(choice, buffer_km=buffer_km), scales)
            if sample.fits(proposal):
                break
    return proposal


def _platforms(points: Grid | Points, calendar: str) -> Iterator[PlatformSettings]:
    """Platforms drawn at random; then those at the two ends of the network, which buffer less."""
    if isinstance(points, Grid) or not points.platforms.all():
        return
    places = pd.DataFrame(cartesian(points.lat, points.lon)).groupby(points.platforms).mean()
    twins = {names[0]: names for names in find_twins(as_dataset(points, calendar))}
    places = places.drop([name for names in twins.values() for name in names[1:]])
    if len(places) < _FEWEST_PLATFORMS:
        return
    centred = (places - places.mean()).to_numpy()
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    along = np.argsort(centred @ axis * np.sign(axis.sum()), kind="stable")
    tested, validated = (math.ceil(share * len(places)) for share in (_TEST_SHARE, _VAL_SHARE))

    def with_twins(rows: NDArray[np.intp]) -> tuple[str, ...]:
        names = (name for first in places.index[rows] for name in twins.get(first, [first]))
        return tuple(sorted(names))

    for order in (np.random.RandomState(0).permutation(len(places)), along):
        yield PlatformSettings(test=with_twins(order[:tested]), val=with_twins(order[-validated:]))


class _TargetSample:
    """The target's points, or its series at a few cells, read once for all the splits tried."""

    def __init__(self, target: Grid | Points, calendar: str) -> None:
        self._target, self._calendar = target, calendar
        self.values: Values
        self._places: NDArray[np.intp] | slice
        if isinstance(target, Grid):
            self.values, self._places = sample_of_places(block for _, block in target.blocks())
            self._positions = cartesian(target.lat[:, None], target.lon).reshape(-1, 3)
        else:
            self.values, self._places = target.values[None], slice(None)
            self._positions = cartesian(target.lat, target.lon)
        self._extent_km = float(np.linalg.norm(np.ptp(self._positions, axis=0)))

    @cached_property
    def _dataset(self) -> xr.Dataset:
        return as_dataset(self._target, self._calendar)

    def _roles(self, chosen: SplitterSettings, scales: Scales) -> NDArray[np.int8]:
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

    def fits(self, proposal: Proposal) -> bool:
        """Whether the buffers leave each split a useful share of the values."""
        roles, count = self._roles(*proposal), np.isfinite(self.values).sum()
        return all((roles == code).sum() >= share * count for code, share in _LEAST_SHARES.items())

    def scales_under(self, splitter: SplitterSettings) -> Scales | None:
        """The scales of what a splitter leaves for training, if it leaves any."""
        unbuffered = msgspec.structs.replace(splitter, buffer=False)
        is_training = self._roles(unbuffered, Scales(0, 0)) == TRAIN
        if not is_training.any():
            return None
        km, days = self.scales(is_training)
        # One training place gives no estimate, so the whole domain counts as correlated.
        return Scales(_rounded(self._extent_km) if km is None else km, days)

    def scales(self, is_training: NDArray[np.bool_]) -> Scales:
        values, turn = np.where(is_training, self.values, np.nan), self._target.turn
        if turn:  # Directions wrap opposite their mean, where the fewest are.
            values = (values - np.nan_to_num(circular(np.nanmean, values, turn)) + turn / 2) % turn
        if isinstance(self._target, Grid):
            times, positions = self._target.times[: len(values)], self._positions[self._places]
            found = scales_of_series(values, positions, times, self._calendar)
        else:
            found = estimate_scales(self._dataset.assign(values=("obs", values[0])), "values")
        return Scales(*(scale and _rounded(scale) for scale in found))

    def blocks(self) -> Iterator[BlockSettings]:
        """Ever larger blocks."""
        span = np.ptp(self._target.times) / DAY
        for across, periods in itertools.product(_BLOCKS_ACROSS, _BLOCKS_IN_TIME):
            km, days = _rounded(self._extent_km / across), periods and _rounded(span / periods)
            if km or days:
                yield BlockSettings(spatial_block_km=km or None, temporal_block_days=days or None)


def _rounded(size: float) -> float:
    return float(f"{size:.2g}")
