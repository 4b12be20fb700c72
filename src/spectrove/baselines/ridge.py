"""`ridge`: linear regression on a record's inputs, in memory that does not grow with records."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated

import msgspec
import numpy as np

from spectrove.array_types import Floats
from spectrove.baselines.interface import (
    Baseline,
    FunctionModel,
    SplitView,
    Training,
    UnsuitedError,
)
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import Field, Positive
from spectrove.datasets.schema import RECORD
from spectrove.scoring.predictions.datatypes import Block

MAX_COLUMNS = 12_000
_Penalties = Annotated[tuple[Positive, ...], msgspec.Meta(min_length=1, max_length=100)]


class Ridge(Baseline, frozen=True, kw_only=True):
    """Ridge regression with an intercept, on features standardised by the training split.

    The features are the inputs that hold an array for each record, such as a spectrum. If there
    are none, they are the inputs with one number a record, which must all have units.
    """

    alphas: _Penalties = (0.1, 1.0, 10.0, 100.0, 1000.0)
    """Each target takes the penalty with the least MAE on val; with no val, the middle one."""

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        # A split may hold only one of several groups of inputs, so each must have features.
        groups = [contract.features, *(carrier.variables for carrier in contract.inputs)]
        has_labels = contract.task != "detection"  # Its outputs are scores.
        return predicts_numbers(contract) and has_labels and all(map(_features, groups))

    def fit(self, training: Training) -> FunctionModel:
        features, targets = _features(training.contract.features), [*training.contract.targets]
        val = training.val if len(self.alphas) > 1 else None
        alphas = [self.alphas[len(self.alphas) // 2]] if val is None else self.alphas
        count, mean, scatter = moments_of(matrices(training.train, features + targets))
        width = len(mean) - len(targets)
        weights = np.stack([_solve(scatter, count, width, alpha) for alpha in alphas])
        intercepts = mean[width:] - mean[:width] @ weights
        errors = np.zeros_like(intercepts)
        for rows in () if val is None else matrices(val, features + targets):
            predicted = rows[:, :width] @ weights + intercepts[:, None]
            errors += np.abs(predicted - rows[:, width:]).sum(1)
        best, target = errors.argmin(0), np.arange(len(targets))
        weights, intercepts = weights[best, :, target].T, intercepts[best, target]

        def predict(split: SplitView) -> Iterator[Block]:
            for rows in matrices(split, features):
                yield dict(zip(targets, (rows @ weights + intercepts).T, strict=True))

        return FunctionModel(predict)


def moments_of(blocks: Iterable[Floats]) -> tuple[int, Floats, Floats]:
    """The count, mean and upper triangle of the scatter matrix of a stream of rows.

    Blocks are merged about their own means, as in Chan, Golub and LeVeque (1979).
    """
    from scipy.linalg.blas import dsyr, dsyrk

    count, mean, scatter = 0, np.zeros(0), np.zeros((0, 0))
    for block in blocks:
        rows, columns = block.shape
        if columns > MAX_COLUMNS:
            raise UnsuitedError(
                f"A record has {columns:,} values, over this baseline's limit of {MAX_COLUMNS:,}. "
                "Use shorter records, or another baseline."
            )
        if not count:
            mean, scatter = np.zeros(columns), np.zeros((columns, columns), order="F")
        centre = block.mean(0)
        if not np.isfinite(centre).all():
            raise UnsuitedError(
                "The training split holds NaN or infinite values, which this baseline can't fit. "
                "Fill them in, or use another baseline."
            )
        scatter = dsyrk(1.0, (block - centre).T, 1.0, scatter, overwrite_c=True)
        weight = rows / (count + rows)
        scatter = dsyr(count * weight, centre - mean, a=scatter, overwrite_a=True)
        count, mean = count + rows, mean + weight * (centre - mean)
    if count < 2:
        raise UnsuitedError(f"The training split has {count} records. Give it two or more.")
    return count, mean, scatter


def predicts_numbers(contract: BenchmarkContract) -> bool:
    """Whether each target is one deterministic number a record."""
    are_single = all(len(field.dims) == 1 for field in contract.targets.values())
    return contract.by_record and contract.variant == "deterministic" and are_single


def array_inputs(inputs: Mapping[str, Field]) -> list[str]:
    """The inputs that hold more than one value a record."""
    return [name for name, field in inputs.items() if field.dims[0] == RECORD and field.dims[1:]]


def matrices(split: SplitView, variables: Sequence[str]) -> Iterator[Floats]:
    """Blocks of records, with the variables side by side."""
    for name in variables:
        if split[name].variable.dtype == "str":
            raise UnsuitedError(f"{name} holds text, and this baseline needs numbers. Use another.")
    for block in split.blocks(*variables):
        columns = [values.reshape(len(values), -1) for values in block.values()]
        yield np.concatenate(columns, axis=1, dtype=np.float64)


def _features(inputs: Mapping[str, Field]) -> list[str]:
    # A contract gives no types, and a single value without units may be text or an identifier.
    single = [name for name, field in inputs.items() if field.dims == (RECORD,)]
    return array_inputs(inputs) or (single if all(inputs[name].units for name in single) else [])


def _solve(scatter: Floats, count: int, width: int, alpha: float) -> Floats:
    """The weights of the first `width` columns, not standardised, for each of the others."""
    from scipy.linalg import cho_factor, cho_solve

    # Standardising a feature is the same as scaling its penalty by its variance.
    variances = scatter.diagonal()[:width] / count
    system = scatter[:width, :width].copy(order="F")
    system[np.diag_indices(width)] += alpha * np.where(variances > 0, variances, 1.0)
    factor = cho_factor(system, overwrite_a=True, check_finite=False)
    weights: Floats = cho_solve(factor, scatter[:width, width:], check_finite=False)
    return weights
