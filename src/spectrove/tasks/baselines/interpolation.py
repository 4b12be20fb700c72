"""Optimal interpolation: a background, corrected by the observations' departures from it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

import msgspec
import numpy as np
import xarray as xr

from spectrove.baselines.interface import Model, Training, UnsuitedError
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.plan import Causal, Positive
from spectrove.geo.calendars import DAY, Seconds
from spectrove.geo.regridding import to_points
from spectrove.geo.sphere import Floats, cartesian
from spectrove.tasks.baselines.climatology import SEASONAL_SETTINGS, Seasonal
from spectrove.tasks.baselines.scene import Scene, SceneModel, is_linear, training_scene
from spectrove.tasks.fields import Grid, Points, Values
from spectrove.tasks.seasons import SeasonalMeans

Background = Callable[[Seconds], Values]

_REACH = 3
_TILE = 4096
_INSTANT_SECONDS = 0.1


class OptimalInterpolation(Seasonal, frozen=True, kw_only=True):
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
        contract = training.contract
        if self.background == "zero":
            self.refuse_unused(contract, "with a background of zero", *SEASONAL_SETTINGS)
        has_prior = "prior" in contract.features
        splitter = contract.splitter
        cuts_time = isinstance(splitter, Causal) or getattr(splitter, "temporal_block_days", None)
        usual = "climatology" if cuts_time else "mean"
        settled = msgspec.structs.replace(
            self,
            length_km=self.length_km or (contract.correlation_km or 0) / math.sqrt(2),
            time_days=(contract.correlation_days or 0) / math.sqrt(2)
            if self.time_days is None
            else self.time_days,
            background=self.background or ("prior" if has_prior else usual),
        )
        if not settled.length_km:
            raise UnsuitedError(
                "Optimal interpolation needs length_km, or correlation_km. Set one."
            )
        if settled.background == "prior" and not has_prior:
            raise UnsuitedError(
                f"The task {contract.task} has no prior. Choose another background."
            )
        return SceneModel(contract, partial(settled._predict, self.means(training_scene(training))))

    def _background(self, means: SeasonalMeans, scene: Scene, times: Seconds) -> Values:
        """(times, lat, lon), with a single cell where it is the same everywhere."""
        if self.background == "zero":
            return np.zeros((len(times), 1, 1))
        if self.background == "mean":
            return np.asarray(means.at(times).mean(axis=(1, 2), keepdims=True))
        if self.background == "climatology":
            return means.at(times)
        prior = scene.series("prior")
        starts = prior.times[np.searchsorted(prior.times, times, "right") - 1]
        return means.at(times) + np.nan_to_num(prior.at(starts) - means.at(starts))

    def _predict(self, means: SeasonalMeans, scene: Scene) -> xr.Dataset:
        background = partial(self._background, means, scene)
        if scene.is_gridded:
            return scene.predictions(self._states(background, scene))
        assert isinstance(scene.observed, Points)
        departures = scene.observed.values - background(scene.observed.times)[:, 0, 0]
        targets = self._scaled(scene.lat, scene.lon, scene.times - scene.times[0])
        found = self._estimate(replace(scene.observed, values=departures), scene.times[0], targets)
        return scene.predictions(background(scene.times)[:, 0, 0] + found)

    def _states(self, background: Background, scene: Scene) -> Iterator[Values]:
        rows, columns = np.nonzero(scene.domain)
        targets = self._scaled(scene.lat[rows], scene.lon[columns], np.zeros(len(rows)))
        known: dict[int, Points] = {}
        for time in scene.times:
            known = {
                each: known[each] if each in known else _departures(scene, background, each)
                for each in self._usable_times(scene, time).tolist()
            }
            state = scene.everywhere(background(np.array([time]))[0]).copy()
            state[rows, columns] += self._estimate(Points.joined(known.values()), time, targets)
            yield state

    def _usable_times(self, scene: Scene, time: int) -> Seconds:
        """An analysis sees no later observation, and a reanalysis only those of its window."""
        times: Seconds = scene.times.compress(
            abs(scene.times - time) <= _REACH * (self.time_days or 0) * DAY
        )
        if "window" in scene.view:
            window = partial(np.searchsorted, scene.view["window"].read(), side="right")
            return times.compress(window(times) == window(time))
        return times.compress(times <= time) if scene.contract.task == "analysis" else times

    def _scaled(self, lat: Floats, lon: Floats, seconds: Seconds | Floats) -> Floats:
        period = max((self.time_days or 0) * DAY, _INSTANT_SECONDS)
        return np.column_stack([cartesian(lat, lon) / (self.length_km or 1), seconds / period])

    def _estimate(self, departures: Points, time: int, targets: Floats) -> Floats:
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


def _departures(scene: Scene, background: Background, time: int) -> Points:
    """The observations of one time less the background, where that can be interpolated."""
    times, observed = np.array([time]), scene.observed
    [state] = background(times)
    if isinstance(observed, Grid):
        return observed.points(times, observed.at(times) - state)
    points = observed.between(time, time)
    if state.size > 1:
        sample = to_points(scene.lat, scene.lon, points.lat, points.lon)
        state = sample(np.where(scene.domain, state, np.nan))
    values = points.values - state.ravel()
    return replace(points, values=values)[np.isfinite(values)]
