"""`moving-average`, and the smoothing of any model's predictions within a time series."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Protocol

import msgspec
import numpy as np

from spectrove.baselines.interface import Baseline, SplitView, Training
from spectrove.baselines.ridge import Floats, Ridge
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import Positive
from spectrove.gas.baselines import tasks
from spectrove.scoring.predictions.interface import Block

Windows = Annotated[
    tuple[Annotated[int, msgspec.Meta(ge=1)], ...], msgspec.Meta(min_length=1, max_length=100)
]


class RecordModel(Protocol):
    def predict(self, split: SplitView) -> Iterable[Block]: ...


def moving_average(values: Floats, series: Floats, window: int) -> Floats:
    """Means over a window that is shortened at the ends of each run of equal `series`.

    >>> moving_average(np.array([0.0, 2, 4, 9]), np.array([0, 0, 0, 1]), 3).tolist()
    [1.0, 2.0, 3.0, 9.0]
    """
    rows = np.arange(len(values))
    edges = np.r_[0, np.flatnonzero(series[1:] != series[:-1]) + 1, len(values)]
    run = np.searchsorted(edges, rows, side="right")
    start = np.maximum(rows - window // 2, edges[run - 1])
    stop = np.minimum(rows - window // 2 + window, edges[run])
    sums = np.r_[0.0, np.cumsum(values)]
    means: Floats = (sums[stop] - sums[start]) / (stop - start)
    return means


def _whole(model: RecordModel, split: SplitView) -> dict[str, Floats]:
    blocks = list(model.predict(split))
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


@dataclass(frozen=True)
class Smoothed:
    model: RecordModel
    windows: dict[str, int]

    @classmethod
    def tuned(cls, model: RecordModel, windows: Sequence[int], training: Training) -> "Smoothed":
        """Each target takes the window of least squared error on val, or with no val on train."""
        chosen = dict.fromkeys(training.contract.targets, windows[0])
        if len(windows) > 1:
            split = training.val or training.train
            series = split[tasks.SERIES].read()
            for name, values in _whole(model, split).items():
                truth = split[name].read()
                errors = [moving_average(values, series, each) - truth for each in windows]
                chosen[name] = windows[np.linalg.norm(errors, axis=1).argmin()]
        return cls(model, chosen)

    def predict(self, split: SplitView) -> Iterator[Block]:
        series = split[tasks.SERIES].read()
        yield {
            name: moving_average(values, series, self.windows[name])
            for name, values in _whole(self.model, split).items()
        }


class MovingAverage(Baseline, frozen=True, kw_only=True):
    """Ridge regression on each scan, then a mean over its neighbours in the series."""

    alpha: Positive = 10.0
    windows: Windows = (100,)
    """The candidates, in scans."""

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        has_series = tasks.SERIES in contract.features and bool(tasks.signals(contract))
        return has_series and tasks.is_regression(contract) and Ridge.suits(contract)

    def fit(self, training: Training) -> Smoothed:
        return Smoothed.tuned(Ridge(alphas=(self.alpha,)).fit(training), self.windows, training)
