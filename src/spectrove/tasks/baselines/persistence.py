"""Nothing changes: the latest state, or its anomaly, holds."""

import itertools
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Annotated, Literal

import msgspec
import numpy as np
import xarray as xr

from spectrove.baselines.interface import Model, Training, UnsuitedError
from spectrove.contracts.contract import BenchmarkContract
from spectrove.tasks.baselines.climatology import SEASONAL_SETTINGS, Seasonal
from spectrove.tasks.baselines.scene import Scene, SceneModel, training_scene
from spectrove.tasks.baselines.states import histories, on_grid
from spectrove.tasks.fields import Values
from spectrove.tasks.seasons import SeasonalMeans


class Persistence(Seasonal, frozen=True, kw_only=True):
    source: Literal["latest-analysis", "last-available"] = "latest-analysis"
    """The initial or prior state as it is; or each cell's last value among those given.

    Where a task gives no such state, the observations' cell means stand in for it.
    """
    lead_time: Annotated[int, msgspec.Meta(ge=0)] = 0
    """The fewest steps from the state to the time that it predicts."""
    gaps: Literal["climatology", "carry", "nan"] = "climatology"
    """`carry` repeats the cell's previous prediction, or else takes the climatology."""
    anomalies: bool = False

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        return contract.task != "representation" and contract.outputs[0].kind != "points"

    def fit(self, training: Training) -> Model:
        plan = training.contract.data
        if plan and plan.leads and (older := self.lead_time - min(plan.leads)) >= plan.history:
            raise UnsuitedError(
                f"Persistence has lead_time {self.lead_time}, but a forecast is given "
                f"{plan.history} states. Raise data.history to {older + 1}."
            )
        if self.gaps == "nan" and not self.anomalies:
            self.refuse_unused(training.contract, "without a climatology", *SEASONAL_SETTINGS)
        means = self.means(training_scene(training))
        return SceneModel(training.contract, partial(self._predict, means))

    def _predict(self, means: SeasonalMeans, scene: Scene) -> xr.Dataset:
        return scene.predictions(self._rows(means, scene))

    def _rows(self, means: SeasonalMeans, scene: Scene) -> Iterator[Values]:
        previous = np.full(scene.domain.shape, np.nan)
        starts = (
            self._initial(means, scene) if "state" in scene.view else self._latest(means, scene)
        )
        for valid, state in zip(scene.valid_times, starts, strict=True):
            if self.gaps == "carry":
                state = previous = np.where(np.isnan(state), previous, state)
            row = state + means.at(valid) if self.anomalies else state
            row = row % scene.turn if scene.turn else row
            has_gaps = self.gaps != "nan" and (np.isnan(state) & scene.domain).any()
            yield means.filled(valid, row) if has_gaps else row

    def _initial(self, means: SeasonalMeans, scene: Scene) -> Iterator[Values]:
        """For each forecast, the state that each lead repeats."""
        assert scene.contract.data
        places = -1 - np.maximum(self.lead_time - np.unique(scene.contract.data.leads), 0)
        for times, states in histories(scene):
            states = states - means.at(times) if self.anomalies else states
            if self.source == "last-available":
                states = np.array(list(_carried(states)))
            yield states[places]

    def _latest(self, means: SeasonalMeans, scene: Scene) -> Iterator[Values]:
        from_prior = "prior" in scene.view and self.source == "latest-analysis"
        series = scene.series("prior") if from_prior else on_grid(scene)
        earlier = np.arange(len(scene.times)) - self.lead_time
        rows = np.searchsorted(series.times, scene.times[earlier.clip(0)], "right") - 1

        def states() -> Iterator[Values]:
            for exists, time in zip(earlier >= 0, series.times[rows], strict=True):
                state = series.at(time) - (means.at(time) if self.anomalies else 0)
                yield state if exists else state * np.nan

        return _carried(states()) if self.source == "last-available" else states()


def _carried(states: Iterable[Values]) -> Iterator[Values]:
    return itertools.accumulate(states, lambda last, state: np.where(np.isnan(state), last, state))
