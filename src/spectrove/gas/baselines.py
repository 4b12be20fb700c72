"""The baselines of the gas tasks. All but `physics` follow those of the SPEKTRAN benchmark."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta

from spectrove.array_types import Floats, Mask
from spectrove.baselines.calibration import with_intervals
from spectrove.baselines.interface import Baseline, FunctionModel, SplitView, Training
from spectrove.baselines.linear import predicts_numbers
from spectrove.baselines.matrices import array_inputs, matrices, moments_of
from spectrove.baselines.ridge import Ridge
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import Positive
from spectrove.gas.variable_names import ABSORBANCE, CONCENTRATION, NDIR_INPUTS, RATIO, SCAN, SERIES
from spectrove.io.spool import spool_blocks
from spectrove.scoring.predictions.datatypes import Block

_Windows = Annotated[tuple[Annotated[int, Meta(ge=1)], ...], Meta(min_length=1, max_length=100)]

_LASER_SIGNALS = (SCAN, "demod_2f")
_LEAST_TRANSMITTANCE = 1e-9
_BRIDGE_WING, _BRIDGE_CORE = 0.15, (0.3, 0.7)


def _maps(contract: BenchmarkContract, inputs: Iterable[str], target: str) -> bool:
    """Whether a contract gives these inputs for each record, and asks for just that target."""
    has_inputs = contract.features.keys() >= set(inputs)
    return contract.by_record and has_inputs and [*contract.targets] == [target]


def _is_detection(contract: BenchmarkContract) -> bool:
    is_one_score = len(contract.targets) == 1 and contract.variant == "deterministic"
    return contract.task == "detection" and is_one_score


class WingPolynomial(Baseline, frozen=True, kw_only=True):
    """`wing-poly`: absorbance against a polynomial through the two ends of a scan."""

    wing: Annotated[float, Meta(gt=0, le=0.5)] = 0.2
    """The share of the scan, at each end, that is taken to hold no absorption."""
    degree: Annotated[int, Meta(ge=0, le=20)] = 3

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        return _maps(contract, [SCAN], ABSORBANCE) and contract.variant == "deterministic"

    def fit(self, training: Training) -> "WingPolynomial":
        return self  # It learns nothing.

    def predict(self, split: SplitView) -> Iterator[Block]:
        count = split[SCAN].shape[1]
        from_end = np.minimum(np.arange(count), np.arange(count)[::-1])
        wings = from_end < max(int(self.wing * count), 1)
        for block in split.blocks(SCAN):
            yield {ABSORBANCE: _absorbance(block[SCAN], wings, self.degree)}


def _absorbance(scans: Floats, wings: Mask, degree: int = 3) -> Floats:
    """−ln(scan / polynomial), with the polynomial fitted to the samples where `wings` is true."""
    basis = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(wings)), degree)
    baselines = (scans[:, wings] @ np.linalg.pinv(basis[wings]).T) @ basis.T
    ratios = np.divide(scans, baselines, out=np.ones_like(baselines), where=baselines > 0)
    return -np.log(np.maximum(ratios, _LEAST_TRANSMITTANCE))


class PlanckBridge(Baseline, frozen=True, kw_only=True):
    """`planck-bridge`: one line from mean absorbance to ln(1 + ppm), for both lasers and NDIR."""

    alpha: Positive = 1.0
    """The ridge penalty on the slope, which is not standardised."""

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        is_deterministic = contract.variant == "deterministic"
        return is_deterministic and _maps(contract, [SCAN, *NDIR_INPUTS], CONCENTRATION)

    def fit(self, training: Training) -> FunctionModel:
        _, mean, scatter, *_ = moments_of(
            np.column_stack([_mean_absorbance(block), np.log1p(block[CONCENTRATION])])
            for block in training.train.blocks(SCAN, CONCENTRATION)
        )
        slope = scatter[0, 1] / (scatter[0, 0] + self.alpha)
        intercept = mean[1] - slope * mean[0]

        def predict(split: SplitView) -> Iterator[Block]:
            for block in split.blocks(*NDIR_INPUTS if RATIO in split else [SCAN]):
                absorbance = _mean_absorbance(block, split.description.attrs.get("filter_points"))
                yield {CONCENTRATION: np.expm1(slope * absorbance + intercept).clip(0)}

        return FunctionModel(predict)


def _mean_absorbance(block: Block, filter_points: int | None = None) -> Floats:
    """Over an NDIR sensor's filter, or over the middle of a scan."""
    if RATIO in block:
        from spectrove.gas.simulation.ndir import clean_ratio  # It imports Numba.

        return -np.log(np.divide(block[RATIO], clean_ratio(block, points=filter_points)))
    count = block[SCAN].shape[1]
    places = np.arange(count) / (count - 1)
    start, stop = (round(share * count) for share in _BRIDGE_CORE)
    wings = (places < _BRIDGE_WING) | (places > 1 - _BRIDGE_WING)
    means: Floats = _absorbance(block[SCAN], wings)[:, start:stop].mean(1)
    return means


class Mahalanobis(Baseline, frozen=True, kw_only=True):
    """`mahalanobis`: the distance from the training scans, in their principal components."""

    components: Annotated[int, Meta(ge=1)] = 50
    floor: Positive = 1e-6
    """Added to each component's variance."""

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        return (
            contract.by_record and _is_detection(contract) and bool(array_inputs(contract.features))
        )

    def fit(self, training: Training) -> FunctionModel:
        from scipy.linalg import eigh

        features, (target,) = array_inputs(training.contract.features), training.contract.targets
        count, mean, scatter, *_ = moments_of(matrices(training.train, features))
        leading = max(len(mean) - self.components, 0), len(mean) - 1
        sums, axes = eigh(scatter, lower=False, subset_by_index=leading, overwrite_a=True)
        whitening = axes / np.sqrt(sums / (count - 1) + self.floor)

        def predict(split: SplitView) -> Iterator[Block]:
            for rows in matrices(split, features):
                yield {target: np.linalg.norm((rows - mean) @ whitening, axis=1)}

        return FunctionModel(predict)


class MovingAverage(Baseline, frozen=True, kw_only=True):
    """`moving-average`: ridge regression on each scan, then a mean over neighbouring scans."""

    alpha: Positive = 10.0
    windows: _Windows = (100,)
    """The candidates, in scans."""

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        return Ridge.suits(contract) and predicts_numbers(contract) and SERIES in contract.features

    def fit(self, training: Training) -> FunctionModel:
        return _smoothed(Ridge(alphas=(self.alpha,)).fit(training), self.windows, training)


class Physics(Baseline, frozen=True, kw_only=True):
    """`physics`: a fit of the line shape, with tuning, baseline and fringes as nuisance terms."""

    records: Annotated[int, Meta(ge=32, le=20_000)] = 1500
    """About how many training records the prior and the correction are learned from."""
    windows: _Windows = (1, 3, 5, 9, 15, 25, 51, 101, 201, 401)
    """The candidates for a moving average over a time series, in scans."""

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        if _maps(contract, NDIR_INPUTS, CONCENTRATION) or _maps(contract, [SCAN], ABSORBANCE):
            return True
        has_signal = not contract.features.keys().isdisjoint(_LASER_SIGNALS)
        has_task = contract.task == "regression" or _is_detection(contract)
        return has_signal and predicts_numbers(contract) and has_task

    def fit(self, training: Training) -> FunctionModel:
        from spectrove.gas.retrieval import models  # It imports Numba.

        contract, targets = training.contract, [*training.contract.targets]
        if _maps(contract, NDIR_INPUTS, CONCENTRATION):
            return with_intervals(models.ndir_model(training), training)
        signal = next(name for name in _LASER_SIGNALS if name in contract.features)
        retrieval = models.Retrieval(training, signal, self.records)
        if _maps(contract, [SCAN], ABSORBANCE):
            return with_intervals(retrieval.absorbance_model(), training)
        if contract.task == "detection":
            return retrieval.novelty_model(targets[0])
        model = retrieval.amounts_model(targets)
        if SERIES in retrieval.train:
            return _smoothed(model, self.windows, training)
        return with_intervals(model, training, retrieval.trials(model, training))


def _smoothed(model: FunctionModel, windows: Sequence[int], training: Training) -> FunctionModel:
    """The model, with its predictions averaged within each time series.

    Each target takes the window of least squared error on val, or with no val on train.
    """
    chosen = dict.fromkeys(training.contract.targets, windows[0])
    if len(windows) > 1:
        split = training.val or training.train
        series, raw = split[SERIES].read(), spool_blocks(model.predict(split))
        for name in chosen:
            truth = split[name].read()
            errors = [moving_average(raw[name][:], series, window) - truth for window in windows]
            chosen[name] = windows[np.linalg.norm(errors, axis=1).argmin()]

    def predict(split: SplitView) -> Iterator[Block]:
        series, raw = split[SERIES].read(), spool_blocks(model.predict(split))
        yield {name: moving_average(raw[name][:], series, chosen[name]) for name in chosen}

    return with_intervals(FunctionModel(predict), training)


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
