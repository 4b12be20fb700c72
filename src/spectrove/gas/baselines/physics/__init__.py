"""`physics`: a fit of the line shape. Its modules import Numba, so they are loaded by `fit`."""

from typing import Annotated

from msgspec import Meta

from spectrove.baselines.interface import Baseline, Model, Training
from spectrove.baselines.ridge import predicts_numbers
from spectrove.contracts.contract import BenchmarkContract
from spectrove.gas import variable_names as names
from spectrove.gas.baselines.simple import Windows, maps, smoothed


class Physics(Baseline, frozen=True, kw_only=True):
    """A fit of the line shape, with tuning, baseline and fringes as nuisance terms."""

    records: Annotated[int, Meta(ge=32, le=20_000)] = 1500
    """About how many training records the prior and the correction are learned from."""
    windows: Windows = (1, 3, 5, 9, 15, 25, 51, 101, 201, 401)
    """The candidates for a moving average over a time series, in scans."""

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        if maps(contract, names.NDIR_INPUTS, names.CONCENTRATION):
            return True
        if maps(contract, [names.SCAN], names.ABSORBANCE):
            return True
        has_signal = not contract.features.keys().isdisjoint([names.SCAN, names.SECOND_HARMONIC])
        is_detection = contract.task == "detection" and len(contract.targets) == 1
        is_regression = contract.task == "regression"
        return has_signal and predicts_numbers(contract) and (is_regression or is_detection)

    def fit(self, training: Training) -> Model:
        from spectrove.gas.baselines.physics import models, retrieval

        contract, train, setup = training.contract, training.train, retrieval.KnownSetup(training)
        if maps(contract, names.NDIR_INPUTS, names.CONCENTRATION):
            return models.ndir_model(setup, train)
        signal = names.SCAN if names.SCAN in contract.features else names.SECOND_HARMONIC
        learned, targets = (
            retrieval.Retrieval(setup, train, signal, self.records),
            [*contract.targets],
        )
        if maps(contract, [names.SCAN], names.ABSORBANCE):
            return models.absorbance_model(learned, train)
        if contract.task == "detection":
            return models.novelty_model(learned, targets[0])
        model = models.amounts_model(learned, train, targets)
        return smoothed(model, self.windows, training) if names.SERIES in train else model
