"""Nothing changes: the latest state, or its anomaly, holds."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Literal

import msgspec
import numpy as np
import xarray as xr

from spectrove.baselines.geo.climatology import Seasonal
from spectrove.baselines.geo.scene import Scene, SceneModel, training_scene
from spectrove.baselines.geo.states import histories, on_grid
from spectrove.baselines.interface import Model, Training, UnsuitedError
from spectrove.formats.calendars import Seconds
from spectrove.scoring.contract import BenchmarkContract
from spectrove.tasks.fields import Values
from spectrove.tasks.seasons import SeasonalMeans

Start = tuple[Seconds, Values]
"""States to choose from, oldest first, and their times."""


class Persistence(Seasonal, frozen=True, kw_only=True):
    source: Literal["latest-analysis", "last-available"] = "latest-analysis"
    """The initial or prior state as it is; or each cell's last value, however old.

    Where a task gives no such state, the observations' cell means stand in for it.
    """
    lead_time: Annotated[int, msgspec.Meta(ge=0)] = 0
    """How many steps the state is older than the latest one that the task gives."""
    gaps: Literal["climatology", "carry", "nan"] = "climatology"
    """`carry` repeats the cell's previous prediction, or else takes the climatology."""
    anomalies: bool = False

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        return contract.task != "representation" and contract.outputs[0].kind != "points"

    def fit(self, training: Training) -> Model:
        plan = training.contract.data
        if plan and plan.leads and self.lead_time >= plan.history:
            raise UnsuitedError(
                f"Persistence has lead_time {self.lead_time}, but a forecast is given "
                f"{plan.history} states. Raise data.history to {self.lead_time + 1}."
            )
        means = self.means(training_scene(training))
        return SceneModel(training.contract, partial(self._predict, means))

    def _predict(self, means: SeasonalMeans, scene: Scene) -> xr.Dataset:
        return scene.predictions(self._rows(means, scene))

    def _rows(self, means: SeasonalMeans, scene: Scene) -> Iterator[Values]:
        seen = previous = np.full(scene.domain.shape, np.nan)
        for valid, (times, states) in zip(scene.valid_times, self._starts(scene), strict=True):
            if self.anomalies:
                states = states - means.at(times)
            if self.source == "last-available":
                for each in states:
                    seen = np.where(np.isnan(each), seen, each)
            state = seen if self.source == "last-available" else states[-1]
            if self.gaps == "carry":
                state = previous = np.where(np.isnan(state), previous, state)
            row = state + means.at(valid) if self.anomalies else state
            has_gaps = self.gaps != "nan" and np.isnan(state[scene.domain]).any()
            yield means.filled(valid, row) if has_gaps else row

    def _starts(self, scene: Scene) -> Iterator[Start]:
        if "state" in scene.view:
            for times, states in histories(scene):
                given = len(times) - self.lead_time
                yield times[:given], states[:given]
            return
        from_prior = "prior" in scene.view and self.source == "latest-analysis"
        series = scene.series("prior") if from_prior else on_grid(scene)
        for row in np.searchsorted(series.times, scene.times, "right") - 1 - self.lead_time:
            times = series.times[[max(row, 0)]]
            yield times, series.at(times) * (1 if row >= 0 else np.nan)
