"""`planck-bridge`: one line from mean absorbance to concentration, for both lasers and NDIR."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from spectrove.baselines.interface import Baseline, SplitView, Training
from spectrove.baselines.ridge import Floats, Moments
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import Positive
from spectrove.gas.baselines import tasks
from spectrove.gas.baselines.wings import absorbance
from spectrove.scoring.predictions.interface import Block

_WING, _CORE = 0.15, (0.3, 0.7)


def _scan_features(scans: Floats) -> Floats:
    count = scans.shape[1]
    places = np.arange(count) / (count - 1)
    start, stop = (round(share * count) for share in _CORE)
    wings = (places < _WING) | (places > 1 - _WING)
    features: Floats = absorbance(scans, wings)[:, start:stop].mean(1)
    return features


def _ndir_features(block: Block, split: SplitView) -> Floats:
    from spectrove.gas.simulation.ndir import clean_ratio

    clear = clean_ratio(block, points=split.description.attrs.get("filter_points"))
    features: Floats = -np.log(block[tasks.RATIO] / clear)
    return features


@dataclass(frozen=True)
class _Line:
    slope: float
    intercept: float

    def predict(self, split: SplitView) -> Iterator[Block]:
        is_ndir = tasks.RATIO in split
        for block in split.blocks(*tasks.NDIR if is_ndir else [tasks.SCAN]):
            features = (
                _ndir_features(block, split) if is_ndir else _scan_features(block[tasks.SCAN])
            )
            yield {tasks.CONCENTRATION: np.expm1(self.slope * features + self.intercept).clip(0)}


class PlanckBridge(Baseline, frozen=True, kw_only=True):
    """Ridge regression, not standardised, of ln(1 + ppm) on a scan's mean absorbance."""

    alpha: Positive = 1.0

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        return tasks.is_cross_modal(contract)

    def fit(self, training: Training) -> _Line:
        moments = Moments.of(
            np.column_stack(
                [_scan_features(block[tasks.SCAN]), np.log1p(block[tasks.CONCENTRATION])]
            )
            for block in training.train.blocks(tasks.SCAN, tasks.CONCENTRATION)
        )
        slope = moments.scatter[0, 1] / (moments.scatter[0, 0] + self.alpha)
        return _Line(slope, moments.mean[1] - slope * moments.mean[0])
