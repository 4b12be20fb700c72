"""`mahalanobis`: how far a scan lies from the training scans."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from spectrove.baselines.interface import Baseline, SplitView, Training
from spectrove.baselines.ridge import Floats, Moments, matrices
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import Positive
from spectrove.gas.baselines import tasks
from spectrove.scoring.predictions.interface import Block


@dataclass(frozen=True)
class _Distance:
    features: list[str]
    target: str
    mean: Floats
    whitening: Floats

    def predict(self, split: SplitView) -> Iterator[Block]:
        for rows in matrices(split, self.features):
            yield {self.target: np.linalg.norm((rows - self.mean) @ self.whitening, axis=1)}


class Mahalanobis(Baseline, frozen=True, kw_only=True):
    """The Mahalanobis distance in the leading principal components of the centred scans."""

    components: Annotated[int, msgspec.Meta(ge=1)] = 50
    floor: Positive = 1e-6
    """Added to each component's variance."""

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        return tasks.is_detection(contract)

    def fit(self, training: Training) -> _Distance:
        from scipy.linalg import eigh

        features, (target,) = tasks.signals(training.contract), training.contract.targets
        moments = Moments.of(matrices(training.train, features))
        width = len(moments.mean)
        leading = max(width - self.components, 0), width - 1
        sums, axes = eigh(moments.scatter, lower=False, subset_by_index=leading, overwrite_a=True)
        whitening = axes / np.sqrt(sums / (moments.count - 1) + self.floor)
        return _Distance(features, target, moments.mean, whitening)
