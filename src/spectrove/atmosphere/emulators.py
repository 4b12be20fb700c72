"""Emulators of look-up tables: the challenge's polynomial, and a Gaussian process."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from spectrove.atmosphere.variable_names import FUNCTIONS, SOLAR_ZENITH
from spectrove.baselines.interface import Baseline, SplitView, Training, UnsuitedError
from spectrove.contracts.contract import BenchmarkContract
from spectrove.progress import progress
from spectrove.scoring.predictions.interface import Block, rows_per_block

if TYPE_CHECKING:
    from spectrove.atmosphere import kriging

Floats = NDArray[np.float64]
Spectra = NDArray[np.float32]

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


def _parameters(training: Training, split: SplitView) -> dict[str, Floats]:
    features = training.contract.features
    return {name: split[name].read() for name in features if features[name].dims == ("record",)}


def _runs(split: SplitView, width: int) -> Iterator[slice]:
    step = rows_per_block(4 * width * len(FUNCTIONS), 1)
    return (slice(start, start + step) for start in range(0, len(split), step))


def _projected(
    train: SplitView, name: str, part: Callable[[slice, Spectra], Floats]
) -> Iterator[Floats]:
    """`part` of each run of a function's training spectra, which are never all in memory."""
    start = 0
    for block in train.blocks(name):
        if not np.isfinite(block[name]).all():
            raise UnsuitedError(f"{name} has non-finite training values. Remove those samples.")
        yield part(slice(start, start + len(block[name])), block[name])
        start += len(block[name])


@dataclass(frozen=True)
class _Scaling:
    """Each column to a mean of zero and a deviation of one."""

    mean: Floats
    deviation: Floats

    @classmethod
    def of(cls, columns: Floats) -> Self:
        varies = np.ptp(columns, axis=0) > 0
        return cls(columns.mean(axis=0), np.where(varies, columns.std(axis=0), np.inf))

    def __call__(self, columns: Floats) -> Floats:
        return (columns - self.mean) / self.deviation


class Polynomial(_TableMethod, frozen=True, kw_only=True):
    """A second-order polynomial in the parameters for each value, by least squares."""

    def fit(self, training: Training) -> "_Quadratic":
        train = training.train
        columns = np.column_stack(list(_parameters(training, train).values()))
        scaling = _Scaling.of(columns)
        inverse = np.linalg.pinv(_quadratic_terms(scaling(columns)))
        coefficients = {
            name: np.asarray(sum(_projected(train, name, lambda rows, y: inverse[:, rows] @ y)))
            for name in FUNCTIONS
        }
        return _Quadratic(training, scaling, coefficients)


def _quadratic_terms(x: Floats) -> Floats:
    x = np.column_stack([np.ones(len(x)), x])
    first, second = np.triu_indices(x.shape[1])
    return x[:, first] * x[:, second]


@dataclass(frozen=True)
class _Quadratic:
    training: Training
    scaling: _Scaling
    coefficients: dict[str, Floats]

    def predict(self, split: SplitView) -> Iterator[Block]:
        columns = np.column_stack(list(_parameters(self.training, split).values()))
        terms = _quadratic_terms(self.scaling(columns))
        for rows in _runs(split, self.coefficients["S"].shape[1]):
            yield {
                name: (terms[rows] @ each).astype(np.float32)
                for name, each in self.coefficients.items()
            }


class GaussianProcess(_TableMethod, frozen=True, kw_only=True):
    """A Gaussian process for each function, on the principal components of its logarithm."""

    def fit(self, training: Training) -> "_Emulator":
        train = training.train
        columns = _physical(_parameters(training, train))
        scaling, parts = _Scaling.of(columns), {}
        with progress("gaussian-process", len(FUNCTIONS), "function") as done:
            for name in FUNCTIONS:
                parts[name] = _fit_function(train, name, scaling(columns))
                done(1)
        return _Emulator(training, scaling, parts)


def _physical(parameters: dict[str, Floats]) -> Floats:
    """The parameters in the forms that the logarithms of the functions follow most simply."""
    columns = dict(parameters)
    if _WATER in columns:
        columns[_WATER] = np.sqrt(np.abs(columns[_WATER]))
    if {SOLAR_ZENITH, _VIEW_ZENITH, _AZIMUTH} <= set(columns):
        sun, view, azimuth = (
            np.radians(columns[k]) for k in (SOLAR_ZENITH, _VIEW_ZENITH, _AZIMUTH)
        )
        columns[SOLAR_ZENITH] = -np.log(np.abs(np.cos(sun)))
        columns[_VIEW_ZENITH] = np.sin(view) ** 2
        columns[_AZIMUTH] = np.sin(sun) * np.sin(view) * np.cos(azimuth)
    return np.column_stack(list(columns.values()))


@dataclass(frozen=True)
class _Components:
    floor: Spectra
    mean: Spectra
    basis: Spectra
    """Shaped (component, wavelength)."""

    @classmethod
    def of(cls, spectra: Spectra) -> Self:
        floor = _FLOOR * np.abs(spectra).mean(axis=0) + np.float32(1e-30)
        logs = np.log(np.maximum(spectra, 0) + floor).astype(np.float64)
        mean = logs.mean(axis=0)
        logs -= mean
        leading = np.linalg.eigh(logs @ logs.T).eigenvectors[:, ::-1][:, :_COMPONENTS]
        basis = np.linalg.qr(logs.T @ leading).Q.T
        return cls(floor, mean.astype(np.float32), basis.astype(np.float32))

    def scores(self, spectra: Spectra) -> Floats:
        logs = np.log(np.maximum(spectra, 0) + self.floor) - self.mean
        return np.asarray(logs @ self.basis.T, np.float64)

    def spectra(self, scores: Floats) -> Spectra:
        logs = scores.astype(np.float32) @ self.basis + self.mean
        return np.asarray(np.exp(np.clip(logs, -70, 70)) - self.floor)


def _fit_function(train: SplitView, name: str, x: Floats) -> tuple[_Components, "kriging.Process"]:
    from spectrove.atmosphere import kriging  # It imports SciPy.

    first = train[name].read(0, min(_COMPONENT_ROWS, len(train)))
    components = _Components.of(np.nan_to_num(first))
    scores = np.concatenate(list(_projected(train, name, lambda _, y: components.scores(y))))
    return components, kriging.fit(x, scores)


@dataclass(frozen=True)
class _Emulator:
    training: Training
    scaling: _Scaling
    parts: dict[str, tuple[_Components, "kriging.Process"]]

    def predict(self, split: SplitView) -> Iterator[Block]:
        x = self.scaling(_physical(_parameters(self.training, split)))
        for rows in _runs(split, len(self.parts["S"][0].mean)):
            yield {
                name: components.spectra(process.mean(x[rows]))
                for name, (components, process) in self.parts.items()
            }
