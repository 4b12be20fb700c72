"""Comparing a contract's baselines and metrics with a constant guess, which reads no input."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spectrove.audit.findings import Finding
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.metric_uses import metric_class
from spectrove.contracts.terms import MetricSpec
from spectrove.datasets.array import Array
from spectrove.datasets.context import Context
from spectrove.datasets.reader import StoredDataset
from spectrove.scoring import examples
from spectrove.scoring.predictions import Block, Predictions, rows_per_block
from spectrove.scoring.report import Report
from spectrove.scoring.scorer import evaluate

if TYPE_CHECKING:
    import xarray as xr

_LEAST_SKILL = 0.1
_SAMPLED_BYTES = 64 << 20
# These describe a prediction's errors, and rank no entries.
_DIAGNOSTICS = {"bias", "spread", "spread-skill"}


def constant_report(contract: BenchmarkContract, context: Context) -> Report:
    """The scores of the training median."""
    train = context.dataset(contract.part("train").dataset)
    test = context.dataset(contract.part("test").dataset)
    medians = {
        name: _median(train[name], by_point=contract.by_record) if name in train else np.zeros(())
        for name in contract.predicted
    }
    guess = (_records if contract.by_record else _fields)(contract, test, medians)
    return evaluate(contract, guess, "test", context).report


def _median(array: Array, *, by_point: bool) -> NDArray[Any]:
    row_bytes = array.dtype.itemsize * int(np.prod(array.shape[1:]))
    count = min(len(array), max(_SAMPLED_BYTES // row_bytes, 1))
    if by_point:  # Records are stored shuffled, and times in order.
        return np.asarray(np.median(array.read(0, count), axis=0), float)
    return np.asarray(np.nanmedian(array.take(np.linspace(0, len(array) - 1, count))), float)


def _records(
    contract: BenchmarkContract, test: StoredDataset, medians: Mapping[str, NDArray[Any]]
) -> Predictions:
    expected = examples.expected(contract, test)

    def read(part: Mapping[str, slice]) -> Block:
        rows = part.get(expected.dim, slice(None))
        return {n: np.broadcast_to(medians[n], expected.shape(n))[rows] for n in medians}

    step = rows_per_block(expected.row_bytes)
    return Predictions("A constant", expected.variables, expected.sizes, read, step)


def _fields(
    contract: BenchmarkContract, test: StoredDataset, medians: Mapping[str, NDArray[Any]]
) -> "xr.Dataset":
    import xarray as xr

    members = 2 if contract.variant == "probabilistic" else None
    expected = examples.expected(contract, test, members)
    variables = {
        name: (quantity.dims, np.broadcast_to(medians[name], expected.shape(name)))
        for name, quantity in expected.variables.items()
    }
    axes = {name: (c.dims, c.values, dict(c.attrs)) for name, c in expected.coordinates.items()}
    return xr.decode_cf(xr.Dataset(variables, axes), decode_timedelta=False)


def compare_with_constant(
    contract: BenchmarkContract, constant: Report, baselines: Sequence[Report]
) -> Iterator[Finding]:
    """Find metrics that the constant wins, and baselines that barely beat it."""
    for metric in contract.metrics:
        if metric.kind in _DIAGNOSTICS or metric.against:
            continue
        constant_loss = _loss(metric, constant)
        best = min(baselines, key=lambda report: _loss(metric, report), default=None)
        best_loss = _loss(metric, best) if best else np.inf
        if constant_loss == -np.inf or abs(constant_loss) <= 1e-9 * (abs(best_loss) if best else 1):
            message = f"A constant guess gets the best possible {metric.key}."
            yield Finding("constant-wins", _score(metric, constant), metric.key, message)
        elif best and metric.kind == contract.primary.kind:
            skill = (constant_loss - best_loss) / abs(constant_loss)
            if skill < _LEAST_SKILL:
                message = (
                    f"The best baseline, {best.model}, has {metric.key} {_score(metric, best):.4g} "
                    f"where a constant guess has {_score(metric, constant):.4g}: a gain of "
                    f"{skill:.1%}."
                )
                yield Finding("weak-baseline", skill, "gain over a constant", message)


def _loss(metric: MetricSpec, report: Report) -> float:
    """Less is better. A score with no upper bound has no value when it is perfect."""
    formula, score = metric_class(metric), report.scores.get(metric.key)
    if not isinstance(score, float | int):
        return -np.inf if np.isinf(formula.ideal) else np.inf
    return float(formula.loss(np.array(score)))


def _score(metric: MetricSpec, report: Report) -> float:
    score = report.scores.get(metric.key)
    return score if isinstance(score, float | int) else np.inf
