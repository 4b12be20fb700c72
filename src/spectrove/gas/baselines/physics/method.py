"""`physics`: which model serves which task."""

from typing import Annotated

import msgspec

from spectrove.baselines.interface import Baseline, Model, Training
from spectrove.contracts.contract import BenchmarkContract
from spectrove.gas.baselines import tasks
from spectrove.gas.baselines.smoothing import Smoothed, Windows


def _signal(contract: BenchmarkContract) -> str | None:
    return next((name for name in (tasks.SCAN, tasks.HARMONIC) if name in contract.features), None)


class Physics(Baseline, frozen=True, kw_only=True):
    """A fit of the line shape, with tuning, baseline and fringes as nuisance terms."""

    records: Annotated[int, msgspec.Meta(ge=32, le=20_000)] = 1500
    """About how many training records the prior and the correction are learned from."""
    windows: Windows = (1, 3, 5, 9, 15, 25, 51, 101, 201, 401)
    """The candidates for a moving average over a time series, in scans."""

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        known = tasks.is_regression, tasks.is_denoising, tasks.is_detection
        return tasks.is_ndir(contract) or bool(
            _signal(contract) and any(f(contract) for f in known)
        )

    def fit(self, training: Training) -> Model:
        from spectrove.gas.baselines.physics import models
        from spectrove.gas.baselines.physics.cell import Cell
        from spectrove.gas.baselines.physics.laser import Retrieval
        from spectrove.gas.baselines.physics.ndir import Inversion

        contract, train, cell = training.contract, training.train, Cell.of(training)
        signal, targets = _signal(contract), [*contract.targets]
        if signal is None or tasks.is_ndir(contract):
            return Inversion.learned(cell, training)
        retrieval, sample = Retrieval.learned(cell, train, signal, self.records)
        if tasks.is_denoising(contract):
            return models.Spectra.learned(retrieval, sample, train)
        if tasks.is_detection(contract):
            return models.Novelty.learned(retrieval, sample, targets[0])
        amounts = models.Amounts.learned(retrieval, sample, train, targets)
        return Smoothed.tuned(amounts, self.windows, training) if tasks.SERIES in train else amounts
