"""A straight line through the last states, extended."""

from collections.abc import Iterator
from typing import Annotated

import msgspec
import numpy as np

from spectrove.baselines.interface import Model, Training, UnsuitedError
from spectrove.contracts.contract import BenchmarkContract
from spectrove.tasks.baselines.climatology import Seasonal
from spectrove.tasks.baselines.scene import Scene, SceneModel, is_linear, training_scene
from spectrove.tasks.baselines.states import histories
from spectrove.tasks.fields import Values
from spectrove.tasks.seasons import SeasonalMeans


class LinearTrend(Seasonal, frozen=True, kw_only=True):
    """Least squares in each cell. One value gives a flat line, and none the climatology."""

    last: Annotated[int, msgspec.Meta(ge=2)] | None = None
    """How many states the line goes through; by default all that a forecast is given."""

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        return contract.task == "forecast" and is_linear(contract)

    def fit(self, training: Training) -> Model:
        given, needed = training.train.description.sizes["history"], self.last or 2
        if given < needed:
            raise UnsuitedError(
                f"A linear trend needs {needed} states, and a forecast is given {given}. Raise "
                "data.history."
            )
        means = self.means(training_scene(training))
        return SceneModel(training.contract, lambda at: at.predictions(self._rows(means, at)))

    def _rows(self, means: SeasonalMeans, scene: Scene) -> Iterator[Values]:
        used = slice(-self.last if self.last else 0, None)
        past = scene.view["history"].read()[used, None, None]
        leads = scene.view["lead_time"].read()[:, None, None]
        for valid, (_, states) in zip(scene.valid_times, histories(scene), strict=True):
            held = np.isfinite(states[used])
            count = np.where(held.any(axis=0), held.sum(axis=0), np.nan)
            values = np.nan_to_num(states[used]).astype(np.float64)
            centre = (past * held).sum(axis=0) / count
            offsets = (past - centre) * held
            squares = (offsets**2).sum(axis=0)
            slope = (offsets * values).sum(axis=0) / np.where(squares > 0, squares, 1)
            yield means.filled(valid, values.sum(axis=0) / count + slope * (leads - centre))
