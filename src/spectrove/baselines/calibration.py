"""Records that a model has not learned from, and intervals that are calibrated on its errors there.

A prediction becomes a normal distribution. Its standard deviation is the model's own guess, if it
has one, times a factor that is learned by quantile regression. A last factor makes the central
interval cover the right share of the held-out truth, as in split conformal prediction.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from statistics import NormalDist

import numpy as np

from spectrove.array_types import Floats, Integers, Mask
from spectrove.baselines.interface import FunctionModel, SplitView, Training, UnsuitedError
from spectrove.contracts.contract import BenchmarkContract
from spectrove.progress import progress
from spectrove.scoring.predictions.datatypes import Block

CLUES = "_clues"
"""In a model's block, columns that may tell how large each record's errors are."""
LEAST_RECORDS = 100
"""A smaller val split is too little to calibrate on alone."""
Trial = tuple[Block, Block]
"""The predictions of some held-out records, and their truth."""

_FOLDS = 5
_ENOUGH_RECORDS = 2000
_ENOUGH_VALUES = 8_000_000
_REWEIGHTINGS = 40
_FEW_RECORDS = 300


def folds(training: Training, rows: Integers | slice = slice(None)) -> list[Mask]:
    """Five random parts of the training split or its `rows`. Each keeps its groups whole.

    A group is the records that share a value of the contract's `resampling.by`.
    """
    contract = training.contract
    dataset, by = training.context.dataset(contract.part("train").dataset), contract.resampling.by
    groups = np.arange(len(training.train))[rows]
    if len(groups) < 3:
        raise UnsuitedError(f"{dataset.name} has too few records to cross-validate. Give it more.")
    if by and by in dataset and len(set(labels := dataset[by].read()[rows])) > 1:
        groups = labels
    names, codes = np.unique(groups, return_inverse=True)
    numbers = np.random.default_rng(0).permutation(len(names))[codes] % _FOLDS
    return [numbers == fold for fold in range(min(_FOLDS, len(names)))]


def held_out(training: Training, least: int) -> Iterator[tuple[SplitView, Mask | None]]:
    """The val split; then, unless that has over `least` records, folds of the training split."""
    if val := training.val:
        yield val, None
    if not val or len(val) <= least:
        parts = folds(training)
        if not training.contract.resampling.by:
            parts = parts[: math.ceil(_ENOUGH_RECORDS / parts[0].sum())]
        with progress("cross-validation", len(parts), "fold") as advance:
            for rows in parts:
                yield training.train, rows
                advance(1)


def trials_on(split: SplitView, model: FunctionModel, training: Training) -> Iterator[Trial]:
    """A model's predictions of a labelled split."""
    stop, targets = 0, training.contract.targets
    for block in model.predict(split):
        start, stop = stop, stop + len(next(iter(block.values())))
        yield block, {name: split[name].read(start, stop) for name in targets}


def with_intervals(
    model: FunctionModel, training: Training, trials: Iterable[Trial] | None = None
) -> FunctionModel:
    """The model, with a calibrated `y_std` beside each target `y` if the contract is probabilistic.

    Its own blocks may hold a first guess as `y_std`, and `CLUES`. The `trials` are read only if
    they are needed. By default they are on val, or on train for a model too simple to overfit.
    """
    contract, spreads = training.contract, {}
    if contract.variant == "probabilistic":
        seen: dict[str, list[tuple[Floats, Floats]]] = {name: [] for name in contract.targets}
        for block, truth in trials or trials_on(training.val or training.train, model, training):
            for name, values in truth.items():
                if sum(errors.size for errors, _ in seen[name]) < _ENOUGH_VALUES:
                    errors = np.abs(block[name] - values) / block.get(f"{name}_std", 1)
                    seen[name].append((errors.reshape(len(errors), -1), _clues(block, name)))
        for name in contract.targets:
            errors, clues = map(np.concatenate, zip(*seen.pop(name), strict=True))
            spreads[name] = _spread(errors, clues, _level(contract))

    def predict(split: SplitView) -> Iterator[Block]:
        for block in model.predict(split):
            made = {name: block[name] for name in contract.targets}
            for name, spread in spreads.items():
                factors = spread(_clues(block, name)).reshape(block[name].shape)
                deviations = factors * block.get(f"{name}_std", 1)
                made[f"{name}_std"] = deviations.astype(block[name].dtype)
            yield made

    return FunctionModel(predict)


def _level(contract: BenchmarkContract) -> float:
    """That of the first interval that the contract scores."""
    specs = (spec for spec in contract.metrics if spec.kind in ("coverage", "interval-width"))
    return float(next((spec.settings.get("level", 0.9) for spec in specs), 0.9))


def _clues(block: Block, name: str) -> Floats:
    """The model's own clues, and the mean of a record's first guess, or else of its prediction."""
    values = block.get(f"{name}_std", block[name])
    means = values.reshape(len(values), -1).mean(1)
    return np.column_stack([means, *np.transpose(block.get(CLUES, []))])


def _spread(errors: Floats, clues: Floats, level: float) -> Callable[[Floats], Floats]:
    """From records' clues to the standard deviations of their values, learned from some errors."""
    if not np.isfinite(errors).all():
        raise UnsuitedError("Some held-out labels or predictions are NaN. Remove those records.")
    if len(errors) < 3:
        raise UnsuitedError(f"{len(errors)} records are too few to calibrate intervals. Give more.")
    known = np.sort(clues, axis=0)

    def terms(clues: Floats) -> Floats:
        # Ranks keep a record that is unlike any of these within the range of their errors.
        ranks = np.column_stack(list(map(np.searchsorted, known.T, clues.T))) * 2 / len(known) - 1
        return np.column_stack([np.ones(len(clues)), ranks, ranks**2])

    columns = np.maximum(errors.mean(0), np.finfo(errors.dtype).tiny)
    errors = errors / columns
    sizes = np.log(np.maximum(np.quantile(errors, level, axis=1), 1e-6))
    weights = _quantile_regression(terms(clues), sizes, level)
    errors /= np.exp(terms(clues) @ weights)[:, None]
    # New records fall outside a little more often than those that the weights were fitted to.
    margin = level / len(errors) + (level - 0.5) * len(weights) / (len(errors) + _FEW_RECORDS)
    reach = np.quantile(errors, np.clip(level + margin, 0, 1))
    columns *= reach / NormalDist().inv_cdf((1 + level) / 2)
    return lambda clues: np.outer(np.exp(terms(clues) @ weights), columns)


def _quantile_regression(terms: Floats, values: Floats, level: float) -> Floats:
    """By reweighted least squares. All weights but the first are held near 0 if records are few."""
    penalties = np.diag(np.r_[0, np.full(terms.shape[1] - 1, 1 + 3 * _FEW_RECORDS / len(terms))])
    misses = values - np.quantile(values, level)
    for _ in range(_REWEIGHTINGS):
        weighted = terms.T * np.where(misses > 0, level, 1 - level) / np.maximum(abs(misses), 0.02)
        weights: Floats = np.linalg.solve(weighted @ terms + penalties, weighted @ values)
        misses = values - terms @ weights
    return weights
