"""A splitter for a draft, with correlation scales from the training data that it leaves."""

import itertools
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import cast

import msgspec
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from spectrove.errors import InputError
from spectrove.formats.calendars import DAY, period
from spectrove.scoring.plan import Blocks, Causal, Platforms, Splitter
from spectrove.splits.partition import DROPPED, TEST, TRAIN, VAL
from spectrove.splits.scales import Scales, estimate_scales, sample_of_places, scales_of_series
from spectrove.splits.sphere import cartesian
from spectrove.splits.twins import find_twins
from spectrove.tasks.directions import circular
from spectrove.tasks.fields import Grid, Indices, Points, Values
from spectrove.tasks.material import as_dataset, splitter_for

_TEST_SHARE, _VAL_SHARE = 0.2, 0.1
_LEAST_SHARES = {TRAIN: 0.2, VAL: 0.01, TEST: 0.05}
_FEWEST_PLATFORMS = 3
_BLOCKS_ACROSS = (16, 11, 8, 5.5, 4, 3)
_BLOCKS_IN_TIME = (32, 10, None)
_LOWERINGS, _LOWERED = 12, 0.7


@dataclass(frozen=True)
class Proposal:
    splitter: Splitter
    scales: Scales
    estimated_km: float | None = None
    """The estimate, where the scale was lowered from it to leave training data."""


UNKNOWN_BLOCKS = Proposal(Blocks(spatial_block_km=500), Scales(None, None))
"""For the user to complete, where the data gives no estimate."""


def in_time(target: Grid | Points, calendar: str, splitter: Causal) -> Proposal:
    """A causal split. Nothing after the training period is read."""
    times = np.unique(target.times)
    training = target.during(times[times <= period(splitter.train_end, calendar)[1]])
    if not len(training.times):
        return Proposal(splitter, Scales(None, None))
    sample = _Sample(training, calendar)
    km, days = sample.scales(np.isfinite(sample.values))
    if days is None and len(times) > 1:  # Too few times for an estimate: keep neighbours apart.
        days = _rounded(np.diff(times).min() / DAY)
    return Proposal(splitter, Scales(km, days))


def in_space(target: Grid | Points, calendar: str) -> Proposal:
    """Platforms if there are several, and else blocks: the first choice whose buffers fit.

    Where none does, the domain is small beside the correlation scale, which is then lowered.
    """
    sample, last, most_km = _Sample(target, calendar), UNKNOWN_BLOCKS, math.inf
    is_named = isinstance(target, Points) and target.platforms.all()
    platforms = list(_platforms(cast(Points, target), calendar)) if is_named else []

    @cache
    def estimate(splitter: Splitter) -> Scales | None:
        roles = sample.roles(splitter, Scales(0, 0), buffer=False)
        if roles is None:
            return None
        km, days = sample.scales(roles == TRAIN)
        # One training place gives no estimate, so the whole domain counts as correlated.
        return Scales(_rounded(sample.extent_km) if km is None else km, days)

    for _ in range(_LOWERINGS):
        for splitter in platforms or sample.blocks(most_km):
            if found := estimate(splitter):
                last, km = Proposal(splitter, found), found.correlation_km
                scales = found._replace(correlation_km=km and min(km, most_km))
                if sample.fits(splitter, scales):
                    return Proposal(splitter, scales, None if scales == found else km)
        most_km = _rounded(_LOWERED * min(most_km, last.scales.correlation_km or 0))
    return last


def _platforms(points: Points, calendar: str) -> Iterator[Platforms]:
    """Platforms drawn at random; then those at the two ends of the network, which buffer less."""
    places = pd.DataFrame(cartesian(points.lat, points.lon)).groupby(points.platforms).mean()
    twins = {names[0]: names for names in find_twins(as_dataset(points, calendar))}
    places = places.drop([name for names in twins.values() for name in names[1:]])
    if len(places) < _FEWEST_PLATFORMS:
        return
    centred = (places - places.mean()).to_numpy()
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    along = np.argsort(centred @ axis * np.sign(axis.sum()), kind="stable")
    tested, validated = (math.ceil(share * len(places)) for share in (_TEST_SHARE, _VAL_SHARE))
    for order in (np.random.RandomState(0).permutation(len(places)), along):
        test, val = (
            tuple(
                sorted(name for first in places.index[rows] for name in twins.get(first, [first]))
            )
            for rows in (order[:tested], order[-validated:])
        )
        yield Platforms(test=test, val=val)


class _Sample:
    """The target's points, or its series at a few cells, read once for all the splits tried."""

    def __init__(self, target: Grid | Points, calendar: str) -> None:
        self._target, self._calendar = target, calendar
        self._latest = Scales(0, 0)
        self.values: Values
        self._places: Indices | slice
        if isinstance(target, Grid):
            self.values, self._places = sample_of_places(block for _, block in target.blocks())
            self._positions = cartesian(target.lat[:, None], target.lon).reshape(-1, 3)
        else:
            self.values, self._places = target.values[None], slice(None)
            self._positions = cartesian(target.lat, target.lon)
        self.extent_km = float(np.linalg.norm(np.ptp(self._positions, axis=0)))

    @cached_property
    def _dataset(self) -> xr.Dataset:
        return as_dataset(self._target, self._calendar)

    def roles(
        self, chosen: Splitter, scales: Scales, *, buffer: bool = True
    ) -> NDArray[np.int8] | None:
        """The role of each value, or None if the splitter refuses or leaves no training data."""
        splitter = splitter_for(msgspec.structs.replace(chosen, buffer=buffer), *scales)
        try:
            with warnings.catch_warnings(action="ignore"):  # Twins, which the draft lists together.
                partition = splitter.partition(splitter.layout(self._dataset))
        except InputError:
            return None
        roles = partition.maps[:, self._places][partition.map_of_time[: len(self.values)]]
        roles[np.isnan(self.values)] = DROPPED
        return roles if TRAIN in roles else None

    def fits(self, splitter: Splitter, scales: Scales) -> bool:
        """Whether the buffers leave each split a useful share of the values."""
        roles, count = self.roles(splitter, scales), np.isfinite(self.values).sum()
        return roles is not None and all(
            (roles == code).sum() >= share * count for code, share in _LEAST_SHARES.items()
        )

    def scales(self, is_training: NDArray[np.bool_]) -> Scales:
        values, turn = np.where(is_training, self.values, np.nan), self._target.turn
        if turn:  # Directions wrap opposite their mean, where the fewest are.
            values = (values - np.nan_to_num(circular(np.nanmean, values, turn)) + turn / 2) % turn
        if isinstance(self._target, Grid):
            times, positions = self._target.times[: len(values)], self._positions[self._places]
            found = scales_of_series(values, positions, times, self._calendar)
        else:
            found = estimate_scales(self._dataset.assign(values=("obs", values[0])), "values")
        self._latest = Scales(*(None if scale is None else _rounded(scale) for scale in found))
        return self._latest

    def blocks(self, most_km: float) -> Iterator[Blocks]:
        """Ever larger blocks, less those that the latest estimate of the scales rules out."""
        span = np.ptp(self._target.times) / DAY
        for across, periods in itertools.product(_BLOCKS_ACROSS, _BLOCKS_IN_TIME):
            km, days = _rounded(self.extent_km / across), periods and _rounded(span / periods)
            is_short = days and days < 2 * (self._latest.correlation_days or 0)
            least_km = min(self._latest.correlation_km or 0, most_km)
            is_small = across > _BLOCKS_ACROSS[-1] and km < 2 * least_km
            if (km or days) and not (is_short or is_small):
                yield Blocks(spatial_block_km=km or None, temporal_block_days=days or None)


def _rounded(size: float) -> float:
    return float(f"{size:.2g}")
