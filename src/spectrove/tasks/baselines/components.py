"""Principal components, or empirical orthogonal functions, as a representation."""

from functools import partial

import numpy as np
import xarray as xr

from spectrove.baselines.interface import Baseline, Model, Training
from spectrove.contracts.contract import BenchmarkContract
from spectrove.tasks.baselines.scene import (
    Scene,
    SceneModel,
    is_linear,
    latent_size,
    training_scene,
)
from spectrove.tasks.fields import Values
from spectrove.tasks.seasons import SeasonalMeans

_FITTED_VALUES = 50_000_000
_FITTED_STATES = 2000


class PrincipalComponents(Baseline, frozen=True, kw_only=True):
    """The leading area-weighted patterns of training states, taken evenly from a long series."""

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        has_state = contract.task == "representation" and "state" in contract.features
        return has_state and is_linear(contract)

    def fit(self, training: Training) -> Model:
        train, size = training_scene(training), latent_size(training.contract)
        series = train.labels
        most = max(min(_FITTED_VALUES // series.cells, _FITTED_STATES), size + 1)
        series = series.during(series.times[:: -(-len(series.times) // most)])
        [mean] = SeasonalMeans(series, train.calendar, "annual").at(series.times[:1])
        weights = np.sqrt(np.cos(np.radians(series.lat)).clip(1e-6))[:, None]
        anomalies = np.nan_to_num((series.at(series.times) - mean) * weights)
        variances, vectors = np.linalg.eigh(np.tensordot(anomalies, anomalies, ((1, 2), (1, 2))))
        leading = np.flatnonzero(variances > 1e-12 * variances[-1])[::-1][:size]
        patterns = np.zeros((size, *series.shape))
        mixtures = vectors[:, leading] / np.sqrt(variances[leading])
        patterns[: len(leading)] = np.tensordot(mixtures, anomalies, (0, 0))
        encode, decode = patterns * weights, patterns / weights
        return SceneModel(training.contract, partial(_predict, mean, encode, decode))


def _predict(mean: Values, encode: Values, decode: Values, scene: Scene) -> xr.Dataset:
    latent = np.vstack(
        [
            np.tensordot(np.nan_to_num(states - mean), encode, ((1, 2), (1, 2)))
            for _, states in scene.series("state").blocks()
        ]
    )
    predicted = scene.predictions(mean + np.tensordot(code, decode, 1) for code in latent)
    return predicted.assign(latent=(("time", "component"), latent))
