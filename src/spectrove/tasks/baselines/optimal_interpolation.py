"""Optimal interpolation: a background, corrected by the observations' departures from it."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Literal

import msgspec
import numpy as np

from spectrove.array_types import Floats
from spectrove.baselines.interface import Model, Training, UnsuitedError
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import Positive
from spectrove.geo.calendars import DAY, Seconds
from spectrove.geo.regridding import ToPoints
from spectrove.geo.sphere import cartesian
from spectrove.tasks.baselines.base import FieldSplit, SeasonalBaseline, is_linear
from spectrove.tasks.fields import Grid, Points
from spectrove.tasks.seasonal_means import SeasonalMeans

_REACH = 3
_TILE = 4096
_INSTANT_SECONDS = 0.1


class OptimalInterpolation(SeasonalBaseline, frozen=True, kw_only=True):
    """The covariance is exp(-d²/2L² - t²/2T²), with d the chord between two places."""

    length_km: Positive | None = None
    """L; by default that at which the covariance is 1/e at the contract's `correlation_km`."""
    time_days: Annotated[float, msgspec.Meta(ge=0)] | None = None
    """T, likewise. With 0, only the observations of the same time count."""
    noise: Annotated[float, msgspec.Meta(ge=1e-8)] = 0.1
    """The observations' error variance, over the background's."""
    background: Literal["prior", "climatology", "mean", "zero"] | None = None
    """By default the task's prior; else the climatology under a split in time; else `mean`, the
    climatology averaged over all places, since held-out places have none of their own."""
    neighbours: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 300
    """Beyond this many observations, each patch of the output uses its nearest ones."""

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        return "observed" in contract.features and is_linear(contract)

    def fit(self, training: Training) -> Model:
        contract, has_prior = training.contract, "prior" in training.contract.features
        if self.background == "zero":
            self.refuse_unused(contract, "with a background of zero")
        if not (self.length_km or contract.correlation_km):
            raise UnsuitedError("Optimal interpolation needs length_km or correlation_km. Set one.")
        if self.background == "prior" and not has_prior:
            raise UnsuitedError(f"The task {contract.task} has no prior. Set another background.")
        keys = ("train_end", "temporal_block_days")
        cuts_time = any(getattr(contract.splitter, key, None) is not None for key in keys)
        usual = "prior" if has_prior else "climatology" if cuts_time else "mean"
        days = (contract.correlation_days or 0) / math.sqrt(2)
        complete = msgspec.structs.replace(
            self,
            length_km=self.length_km or (contract.correlation_km or 0) / math.sqrt(2),
            time_days=days if self.time_days is None else self.time_days,
            background=self.background or usual,
        )
        return SeasonalBaseline.fit(complete, training)

    def _background(self, means: SeasonalMeans, split: FieldSplit, times: Seconds) -> Floats:
        """(times, lat, lon), with a single cell where it is the same everywhere."""
        if self.background == "zero":
            return np.zeros((len(times), 1, 1))
        if self.background == "mean":
            return np.asarray(means.at(times).mean(axis=(1, 2), keepdims=True))
        if self.background == "climatology":
            return means.at(times)
        prior = split.series("prior")
        starts = prior.times[np.searchsorted(prior.times, times, "right") - 1]
        return means.at(times) + np.nan_to_num(prior.at(starts) - means.at(starts))

    def blocks(self, means: SeasonalMeans, split: FieldSplit) -> Iterator[Floats]:
        background, observed = partial(self._background, means, split), split.observed
        if isinstance(observed, Points) and not split.is_gridded:
            departures = observed.with_values(observed.values - background(observed.times)[:, 0, 0])
            targets = self._scaled(split.lat, split.lon, split.times - split.times[0])
            found = self._estimate(departures, split.times[0], targets)
            yield background(split.times)[:, 0, 0] + found
            return
        rows, columns = np.nonzero(split.domain)
        targets = self._scaled(split.lat[rows], split.lon[columns], np.zeros(len(rows)))
        known: dict[int, Points] = {}
        for time in split.times:
            usable = self._usable_times(split, time).tolist()
            for new in set(usable) - known.keys():
                known[new] = _departures(split, new, background(np.array([new]))[0])
            known = {kept: known[kept] for kept in usable}
            state = split.everywhere(background(np.array([time]))).copy()
            state[0, rows, columns] += self._estimate(Points.joined(known.values()), time, targets)
            yield state

    def _usable_times(self, split: FieldSplit, time: int) -> Seconds:
        """An analysis sees no later observation, and a reanalysis only those of its window."""
        reach = _REACH * (self.time_days or 0) * DAY
        times: Seconds = split.times.compress(abs(split.times - time) <= reach)
        if "window" in split.view:
            window = partial(np.searchsorted, split.view["window"].read(), side="right")
            return times.compress(window(times) == window(time))
        return times.compress(times <= time) if split.contract.task == "analysis" else times

    def _scaled(self, lat: Floats, lon: Floats, seconds: Seconds | Floats) -> Floats:
        """Positions and times in units of L and T."""
        period = max((self.time_days or 0) * DAY, _INSTANT_SECONDS)
        return np.column_stack([cartesian(lat, lon) / (self.length_km or 1), seconds / period])

    def _estimate(self, departures: Points, time: int, targets: Floats) -> Floats:
        """The departures interpolated to `targets`, a patch of them at a time."""
        from scipy.linalg import cho_factor, cho_solve
        from scipy.spatial import KDTree
        from scipy.spatial.distance import cdist

        found = np.zeros(len(targets))
        if not len(departures):
            return found
        places = self._scaled(departures.lat, departures.lon, departures.times - time)
        tree, count = KDTree(places), min(self.neighbours, len(places))
        patches = [np.arange(len(targets))]
        while patches:
            patch = patches.pop()
            centre = targets[patch].mean(axis=0)
            distances, near = map(np.atleast_1d, tree.query(centre, count))
            radius = np.linalg.norm(targets[patch] - centre, axis=1).max()
            is_covered = count == len(places) or 2 * radius <= distances[-1]
            if len(patch) > _TILE or (len(patch) > 1 and not is_covered):
                along = targets[patch, np.ptp(targets[patch], axis=0).argmax()]
                patches += np.array_split(patch[np.argsort(along, kind="stable")], 2)
                continue
            among = np.exp(-cdist(places[near], places[near], "sqeuclidean") / 2)
            among[np.diag_indices(count)] += self.noise
            weights = cho_solve(cho_factor(among), departures.values[near])
            found[patch] = np.exp(-cdist(targets[patch], places[near], "sqeuclidean") / 2) @ weights
        return found


def _departures(split: FieldSplit, time: int, state: Floats) -> Points:
    """The observations of one time less the background `state`, where that can be interpolated."""
    times, observed = np.array([time]), split.observed
    if isinstance(observed, Grid):
        return observed.points(times, observed.at(times) - state)
    points = observed.at(time)
    if state.size > 1:
        sample = ToPoints(split.lat, split.lon, points.lat, points.lon)
        state = sample(np.where(split.domain, state, np.nan))
    return points.with_values(points.values - state.ravel())
