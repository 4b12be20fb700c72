"""Comparing a contract's baselines and metrics with a constant guess, which reads no input."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from spectrove.audit.findings import Finding
from spectrove.baselines.interface import UnsuitedError
from spectrove.baselines.running import fit
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.metric_uses import metric_class
from spectrove.contracts.terms import MetricSpec
from spectrove.datasets.array import Array
from spectrove.datasets.context import Context
from spectrove.errors import InputError
from spectrove.scoring import examples
from spectrove.scoring.report import Report
from spectrove.scoring.scorer import evaluate

_LEAST_SKILL = 0.1
_SAMPLED_BYTES = 64 << 20


def compare_with_constant(
    contract: BenchmarkContract, context: Context, skipped: list[str]
) -> Iterator[Finding]:
    """Find metrics that the constant wins, and baselines that barely beat it.

    What can't be checked is added to `skipped`.
    """
    try:
        constant = evaluate(contract, _training_median(contract, context), "test", context).report
    except InputError as error:
        skipped.append(f"baselines and metrics, as a constant can't be scored: {error}")
        return
    reports = []
    for baseline in contract.baselines:
        try:
            reports.append(fit(baseline.name, contract, context).score())
        except UnsuitedError as error:
            skipped.append(f"the baseline {baseline.name}, which can't be fitted: {error}")
    if not contract.baselines:
        skipped.append("baselines, as the contract names none.")
    for metric in contract.metrics:
        if metric_class(metric).is_diagnostic or metric.against:
            continue
        score, loss = _score_and_loss(metric, constant)
        best = min(reports, key=lambda report: _score_and_loss(metric, report)[1], default=None)
        best_score, best_loss = _score_and_loss(metric, best) if best else (1, 1)
        if loss == -np.inf or abs(loss) <= 1e-9 * abs(best_loss):
            message = f"A constant guess gets the best possible {metric.key}."
            yield Finding("constant-wins", score, metric.key, message)
        elif best and metric.kind == contract.primary.kind:
            skill = (loss - best_loss) / abs(loss)
            if skill < _LEAST_SKILL:
                message = (
                    f"The best baseline, {best.model}, has {metric.key} {best_score:.4g} where a "
                    f"constant guess has {score:.4g}: a gain of {skill:.1%}."
                )
                yield Finding("weak-baseline", skill, "gain over a constant", message)


def _training_median(contract: BenchmarkContract, context: Context) -> xr.Dataset:
    """The constant guess, as predictions for the test split."""
    train, test = (context.dataset(contract.part(split).dataset) for split in ("train", "test"))
    members = 2 if contract.variant == "probabilistic" and not contract.by_record else None
    expected = examples.expected(contract, test, members)
    variables = {}
    for name, quantity in expected.variables.items():
        median = _median(train[name], by_point=contract.by_record) if name in train else 0.0
        variables[name] = quantity.dims, np.broadcast_to(median, expected.shape(name))
    axes = {name: (c.dims, c.values, dict(c.attrs)) for name, c in expected.coordinates.items()}
    return xr.decode_cf(xr.Dataset(variables, axes), decode_timedelta=False)


def _median(array: Array, *, by_point: bool) -> NDArray[Any]:
    count = min(len(array), max(_SAMPLED_BYTES // array.row_bytes, 1))
    if by_point:  # Records are stored shuffled, and times in order.
        return np.asarray(np.median(array.read(0, count), axis=0), float)
    return np.asarray(np.nanmedian(array.take(np.linspace(0, len(array) - 1, count))), float)


def _score_and_loss(metric: MetricSpec, report: Report) -> tuple[float, float]:
    """A lower loss is better. A score with no upper bound has no value when it is perfect."""
    formula, score = metric_class(metric), report.scores.get(metric.key)
    if not isinstance(score, float | int):
        return np.inf, -np.inf if np.isinf(formula.ideal) else np.inf
    return score, float(formula.loss(np.array(score)))
