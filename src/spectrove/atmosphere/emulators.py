"""Emulators of look-up tables: the challenge's polynomial, and a Gaussian process."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from spectrove.array_types import Floats
from spectrove.atmosphere.variable_names import FUNCTIONS, SOLAR_ZENITH
from spectrove.baselines.interface import Baseline, SplitView, Training, UnsuitedError
from spectrove.contracts.contract import BenchmarkContract
from spectrove.progress import progress
from spectrove.scoring.predictions.datatypes import Block, rows_per_block

# Values below this share of a wavelength's mean are fitted as they are, and not by their logarithm.
_FLOOR = 1e-4
_COMPONENT_ROWS = 600
_COMPONENTS = 48
_AZIMUTH, _VIEW_ZENITH, _WATER = "PARM1", "OBSZEN", "H2OSTR"


class _TableMethod(Baseline, frozen=True, kw_only=True):
    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        is_emulation = contract.by_record and contract.task == "emulation"
        return is_emulation and set(contract.predicted) == set(FUNCTIONS)


class Polynomial(_TableMethod, frozen=True, kw_only=True):
    """A second-order polynomial in the parameters for each value, by least squares."""

    def fit(self, training: Training) -> "_Emulator":
        train = training.train
        scaled = _standardised(training, lambda columns: np.column_stack(list(columns.values())))

        def terms(split: SplitView) -> Floats:
            linear = np.column_stack([np.ones(len(split)), scaled(split)])
            first, second = np.triu_indices(linear.shape[1])
            return np.asarray(linear[:, first] * linear[:, second])

        def fit_function(name: str) -> Callable[[Floats], Floats]:
            coefficients = sum(inverse[:, rows] @ block for rows, block in _blocks(train, name))
            return lambda inputs: (inputs @ coefficients).astype(np.float32)

        inverse = np.linalg.pinv(terms(train))
        return _Emulator(terms, {name: fit_function(name) for name in FUNCTIONS}, train)


class GaussianProcess(_TableMethod, frozen=True, kw_only=True):
    """A Gaussian process for each function, on the principal components of its logarithm."""

    def fit(self, training: Training) -> "_Emulator":
        from spectrove.atmosphere import kriging  # It imports SciPy.

        train, scaled = training.train, _standardised(training, _physical)

        def fit_function(name: str) -> Callable[[Floats], Floats]:
            first = train[name].read(0, min(_COMPONENT_ROWS, len(train)))
            components = _Components(np.nan_to_num(first))
            scores = [components.scores(block) for _, block in _blocks(train, name)]
            process = kriging.Process(points, np.concatenate(scores))
            done(1)
            return lambda inputs: components.spectra(process.mean(inputs))

        points = scaled(train)
        with progress("gaussian-process", len(FUNCTIONS), "function") as done:
            return _Emulator(scaled, {name: fit_function(name) for name in FUNCTIONS}, train)


@dataclass(frozen=True)
class _Emulator:
    inputs: Callable[[SplitView], Floats]
    functions: dict[str, Callable[[Floats], Floats]]
    train: SplitView

    def predict(self, split: SplitView) -> Iterator[Block]:
        inputs = self.inputs(split)
        step = rows_per_block(4 * self.train["S"].shape[1] * len(FUNCTIONS), 1)
        for start in range(0, len(split), step):
            rows = inputs[start : start + step]
            yield {name: function(rows) for name, function in self.functions.items()}


def _standardised(
    training: Training, transform: Callable[[dict[str, Floats]], Floats]
) -> Callable[[SplitView], Floats]:
    """Gives a split's transformed parameters, scaled to mean 0 and deviation 1 in training."""
    features = training.contract.features
    names = [name for name in features if features[name].dims == ("record",)]

    def columns(split: SplitView) -> Floats:
        return transform({name: split[name].read() for name in names})

    known = columns(training.train)
    deviation = np.where(np.ptp(known, axis=0) > 0, known.std(axis=0), np.inf)
    return lambda split: (columns(split) - known.mean(axis=0)) / deviation


def _blocks(train: SplitView, name: str) -> Iterator[tuple[slice, Floats]]:
    """A function's training spectra with their rows, a block at a time to save memory."""
    start = 0
    for block in train.blocks(name):
        if not np.isfinite(block[name]).all():
            raise UnsuitedError(f"{name} has non-finite training values. Remove those samples.")
        yield slice(start, start + len(block[name])), block[name]
        start += len(block[name])


def _physical(parameters: dict[str, Floats]) -> Floats:
    """The parameters in the forms that the logarithms of the functions follow most simply."""
    columns = dict(parameters)
    if _WATER in columns:
        columns[_WATER] = np.sqrt(np.abs(columns[_WATER]))
    if {SOLAR_ZENITH, _VIEW_ZENITH, _AZIMUTH} <= set(columns):
        sun, view, azimuth = (
            np.radians(columns[name]) for name in (SOLAR_ZENITH, _VIEW_ZENITH, _AZIMUTH)
        )
        columns[SOLAR_ZENITH] = -np.log(np.abs(np.cos(sun)))
        columns[_VIEW_ZENITH] = np.sin(view) ** 2
        columns[_AZIMUTH] = np.sin(sun) * np.sin(view) * np.cos(azimuth)
    return np.column_stack(list(columns.values()))


class _Components:
    """The leading principal components of the logarithm of some float32 spectra."""

    def __init__(self, spectra: Floats) -> None:
        self._floor = _FLOOR * np.abs(spectra).mean(axis=0) + np.float32(1e-30)
        logs = np.log(np.maximum(spectra, 0) + self._floor).astype(np.float64)
        logs -= (mean := logs.mean(axis=0))
        leading = np.linalg.eigh(logs @ logs.T).eigenvectors[:, ::-1][:, :_COMPONENTS]
        self._mean = mean.astype(np.float32)
        self._basis = np.linalg.qr(logs.T @ leading).Q.T.astype(np.float32)

    def scores(self, spectra: Floats) -> Floats:
        logs = np.log(np.maximum(spectra, 0) + self._floor) - self._mean
        return np.asarray(logs @ self._basis.T, np.float64)

    def spectra(self, scores: Floats) -> Floats:
        logs = scores.astype(np.float32) @ self._basis + self._mean
        return np.asarray(np.exp(np.clip(logs, -70, 70)) - self._floor)
