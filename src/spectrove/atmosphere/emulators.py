"""Emulators: the challenge's polynomial, and a Gaussian process for any simulator."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from spectrove import shipped
from spectrove.array_types import Floats
from spectrove.atmosphere.variable_names import FUNCTIONS, SOLAR_ZENITH
from spectrove.baselines.calibration import Trial, with_intervals
from spectrove.baselines.interface import (
    Baseline,
    FunctionModel,
    SplitView,
    Training,
    UnsuitedError,
)
from spectrove.baselines.matrices import array_inputs, features, matrices
from spectrove.contracts.contract import BenchmarkContract
from spectrove.progress import progress
from spectrove.scoring.predictions.datatypes import Block, rows_per_block

# Values below this share of a wavelength's mean are fitted as they are, and not by their logarithm.
_FLOOR = 1e-4
_COMPONENT_ROWS = 600
_COMPONENTS = 48
_MOST_BLOCK_ROWS = 1024
_AZIMUTH, _VIEW_ZENITH, _WATER = "PARM1", "OBSZEN", "H2OSTR"
_Columns = dict[str, Floats]
_Function = Callable[[Floats], Block]


def _is_table(contract: BenchmarkContract) -> bool:
    is_emulation = contract.by_record and contract.task == "emulation"
    return is_emulation and set(contract.predicted) == set(FUNCTIONS)


class Polynomial(Baseline, frozen=True, kw_only=True):
    """A second-order polynomial in the parameters for each value, by least squares."""

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        return _is_table(contract) and contract.variant == "deterministic"

    def fit(self, training: Training) -> FunctionModel:
        train, scaled = training.train, _standardised(training, dict)

        def terms(split: SplitView) -> Floats:
            linear = np.column_stack([np.ones(len(split)), scaled(split)])
            first, second = np.triu_indices(linear.shape[1])
            return np.asarray(linear[:, first] * linear[:, second])

        def fit_function(name: str) -> _Function:
            coefficients = sum(inverse[:, rows] @ block for rows, block in _blocks(train, name))
            return lambda inputs: {name: (inputs @ coefficients).astype(np.float32)}

        inverse = np.linalg.pinv(terms(train))
        return _emulator(terms, [fit_function(name) for name in FUNCTIONS], training)


class GaussianProcess(Baseline, frozen=True, kw_only=True):
    """A Gaussian process for each target, on its principal components.

    A look-up table's functions are fitted by their logarithms, and as free of noise.
    """

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        has_parameters = contract.features and not array_inputs(contract.features)
        has_classes = any(field.classes for field in contract.targets.values())
        has_task = contract.by_record and contract.task in ("emulation", "regression")
        return _is_table(contract) or bool(has_task and has_parameters and not has_classes)

    @classmethod
    def runs_unasked(cls, contract: BenchmarkContract) -> bool:
        return _is_table(contract) or contract.name not in shipped.contract_files()

    def fit(self, training: Training) -> FunctionModel:
        from spectrove.atmosphere import kriging  # It imports SciPy.

        train, contract, is_table = training.train, training.contract, _is_table(training.contract)
        scaled = _standardised(training, _physical if is_table else dict)
        # Only the first rows are used, and a user's may be sorted, as those of a sweep are.
        rows = (
            np.arange(len(train)) if is_table else np.random.default_rng(0).permutation(len(train))
        )
        points, rows = scaled(train)[rows], rows[: kriging.MAX_ROWS]

        def fit_function(name: str) -> tuple[_Function, Iterator[Trial]]:
            first = np.nan_to_num(train[name].take(rows[:_COMPONENT_ROWS]))
            components = _Logarithms(first) if is_table else _Components(first)
            scores = np.concatenate([components.scores(part) for _, part in _blocks(train, name)])
            process = kriging.Process(points[: len(rows)], scores[rows], may_be_noisy=not is_table)
            done(1)

            def block(scores: Floats, deviations: Floats) -> Block:
                values = components.spectra(scores)
                return {name: values, f"{name}_std": components.guess(values, deviations)}

            def function(inputs: Floats) -> Block:
                if contract.variant == "probabilistic":
                    return block(process.mean(inputs), process.deviation(inputs))
                return {name: components.spectra(process.mean(inputs))}

            def trials() -> Iterator[Trial]:
                errors, deviations = process.left_out()
                yield block(scores[rows] + errors, deviations), {name: train[name].take(rows)}

            return function, trials()

        with progress("gaussian-process", len(contract.targets), "function") as done:
            functions, trials = zip(*map(fit_function, contract.targets), strict=True)
        return with_intervals(_emulator(scaled, functions, training), training, chain(*trials))


def _emulator(
    inputs_of: Callable[[SplitView], Floats], functions: Sequence[_Function], training: Training
) -> FunctionModel:
    step = rows_per_block(sum(training.train[name].row_bytes for name in training.contract.targets))
    step = min(step, _MOST_BLOCK_ROWS)

    def predict(split: SplitView) -> Iterator[Block]:
        inputs = inputs_of(split)
        for start in range(0, len(split), step):
            blocks = [function(inputs[start : start + step]) for function in functions]
            yield {name: block[name] for block in blocks for name in block}

    return FunctionModel(predict)


def _standardised(
    training: Training, transform: Callable[[_Columns], _Columns]
) -> Callable[[SplitView], Floats]:
    """Gives a split's transformed parameters, scaled to mean 0 and deviation 1 in training."""
    names = features(training)

    def columns(split: SplitView) -> Floats:
        parameters = dict(zip(names, np.concatenate([*matrices(split, names)]).T, strict=True))
        return np.column_stack(list(transform(parameters).values()))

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


def _physical(parameters: _Columns) -> _Columns:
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
    return columns


class _Components:
    """The leading principal components of some records' values."""

    def __init__(self, spectra: Floats, dtype: type[np.floating[Any]] = np.float64) -> None:
        self._shape, rows = spectra.shape[1:], spectra.reshape(len(spectra), -1).astype(np.float64)
        rows -= (mean := rows.mean(axis=0))
        leading = np.linalg.eigh(rows @ rows.T).eigenvectors[:, ::-1][:, :_COMPONENTS]
        self._mean = mean.astype(dtype)
        self._basis = np.linalg.qr(rows.T @ leading).Q.T.astype(dtype)

    def scores(self, spectra: Floats) -> Floats:
        centred = spectra.reshape(len(spectra), -1) - self._mean
        return np.asarray(centred @ self._basis.T, np.float64)

    def spectra(self, scores: Floats) -> Floats:
        rows = scores.astype(self._basis.dtype) @ self._basis + self._mean
        return np.reshape(rows, (-1, *self._shape))

    def guess(self, spectra: Floats, deviations: Floats) -> Floats:
        """The errors of spectra whose scores have these deviations, up to a factor a column."""
        return np.broadcast_to(deviations.astype(spectra.dtype), spectra.T.shape).T


class _Logarithms(_Components):
    """Those of the logarithm of some float32 spectra."""

    def __init__(self, spectra: Floats) -> None:
        self._floor = _FLOOR * np.abs(spectra).mean(axis=0) + np.float32(1e-30)
        super().__init__(np.log(np.maximum(spectra, 0) + self._floor), np.float32)

    def scores(self, spectra: Floats) -> Floats:
        return super().scores(np.log(np.maximum(spectra, 0) + self._floor))

    def spectra(self, scores: Floats) -> Floats:
        return np.asarray(np.exp(np.clip(super().spectra(scores), -70, 70)) - self._floor)

    def guess(self, spectra: Floats, deviations: Floats) -> Floats:
        return np.asarray(super().guess(spectra, deviations) * (spectra + self._floor))
