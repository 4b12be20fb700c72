"""`ridge`: linear regression on a record's samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from spectrove.baselines.interface import Baseline, SplitView, Training
from spectrove.baselines.moments import Floats, Moments
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import Positive
from spectrove.gas.baselines import tasks
from spectrove.scoring.predictions.interface import Block

Alphas = Annotated[tuple[Positive, ...], msgspec.Meta(min_length=1, max_length=100)]


def matrices(split: SplitView, variables: Sequence[str]) -> Iterator[Floats]:
    """Runs of records, with the variables side by side."""
    for block in split.blocks(*variables):
        columns = [values.reshape(len(values), -1) for values in block.values()]
        yield np.concatenate(columns, axis=1, dtype=np.float64)


@dataclass(frozen=True)
class Linear:
    features: list[str]
    targets: list[str]
    weights: Floats
    intercepts: Floats

    def predict(self, split: SplitView) -> Iterator[Block]:
        for rows in matrices(split, self.features):
            yield dict(zip(self.targets, (rows @ self.weights + self.intercepts).T, strict=True))


class Ridge(Baseline, frozen=True, kw_only=True):
    """Ridge regression with an intercept, on features standardised by the training split."""

    alphas: Alphas = (0.1, 1.0, 10.0, 100.0, 1000.0)
    """Each target takes the penalty with the least MAE on val; with no val, the middle one."""

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        return (
            tasks.is_regression(contract)
            and bool(tasks.signals(contract))
            and not tasks.is_cross_modal(contract)
        )

    def fit(self, training: Training) -> Linear:
        features, targets = tasks.signals(training.contract), [*training.contract.targets]
        val = training.val if len(self.alphas) > 1 else None
        alphas = [self.alphas[len(self.alphas) // 2]] if val is None else self.alphas
        moments = Moments.of(matrices(training.train, features + targets))
        width = len(moments.mean) - len(targets)
        weights = np.stack([_solve(moments, width, alpha) for alpha in alphas])
        intercepts = moments.mean[width:] - moments.mean[:width] @ weights
        errors = np.zeros_like(intercepts)
        for rows in () if val is None else matrices(val, features + targets):
            errors += np.abs(rows[:, :width] @ weights + intercepts[:, None] - rows[:, width:]).sum(
                1
            )
        best, each = errors.argmin(0), np.arange(len(targets))
        return Linear(features, targets, weights[best, :, each].T, intercepts[best, each])


def _solve(moments: Moments, width: int, alpha: float) -> Floats:
    """The weights of the first `width` columns, as they are, for each of the others."""
    from scipy.linalg import cho_factor, cho_solve

    # Standardising a feature is the same as scaling its penalty by its variance.
    variances = moments.scatter.diagonal()[:width] / moments.count
    system = moments.scatter[:width, :width].copy(order="F")
    system[np.diag_indices(width)] += alpha * np.where(variances > 0, variances, 1.0)
    factor = cho_factor(system, overwrite_a=True, check_finite=False)
    weights: Floats = cho_solve(factor, moments.scatter[:width, width:], check_finite=False)
    return weights
