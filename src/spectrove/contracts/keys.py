"""Refusing the keys of a contract that would have no effect.

Parsing accepts them, since a contract that was stored with one must still open.
`groups` checks `breakdowns`, `resampling` and `weights`, which need the data.
"""

from collections.abc import Iterator

from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.metric_uses import idle_settings, metric_class, metric_uses
from spectrove.contracts.terms import MetricSpec, built_in_settings
from spectrove.datasets.context import Context
from spectrove.errors import InputError, suggest


def check_keys(contract: BenchmarkContract) -> None:
    """Refuse metrics that don't suit the contract, and keys that can have no effect on any data."""
    metric_uses(contract)
    for key, reason in _unused(contract):
        raise InputError(f"{contract.name}: {key} has no effect, as {reason}. Remove it.")


def _unused(contract: BenchmarkContract) -> Iterator[tuple[str, str]]:
    for metric in contract.metrics:
        for key, reason in _unused_settings(metric, contract):
            yield f"{key} in the metric {metric.key}", reason
    if contract.data is None:
        if contract.files:
            yield "files", "there is no 'data' to say what is cut from them"
        for split in contract.baseline_scores.keys() - contract.parts.keys():
            yield f"baseline_scores.{split}", "there is no such split"
    if contract.by_record:
        for key in ("splitter", "correlation_km", "correlation_days", "track", "cut_format"):
            if key in contract.to_dict():
                yield key, "it is for fields, and this contract scores records"
        for split, part in contract.parts.items():
            if part.references:
                yield f"{split}.references", "records are scored against their own labels alone"


def _unused_settings(metric: MetricSpec, contract: BenchmarkContract) -> Iterator[tuple[str, str]]:
    for key in idle_settings(metric):
        yield key, f"it is a setting of {' and '.join(built_in_settings()[key])}"
    kind = metric_class(metric)
    if kind.outputs and metric.variables:
        yield "variables", f"{metric.kind} scores {', '.join(kind.outputs)} together"
    if kind.is_joint and metric.mean == "geometric":
        yield "mean", f"{metric.kind} gives one score for all of the variables"
    if kind.is_joint and len(metric.variables) > 1:
        yield "all but one of the variables", f"{metric.kind} scores only one"
    if metric.against and metric.frozen:
        yield "against", "'frozen' gives the denominator"
    for split in metric.frozen.keys() - contract.parts.keys():
        yield f"frozen.{split}", "there is no such split"


def check_inputs(contract: BenchmarkContract, context: Context) -> None:
    """Refuse an input that no split gives a model."""
    given = inputs_given(contract, context)
    for name in contract.features.keys() - given:
        remedy = suggest(name, given)
        raise InputError(f"{contract.name}: inputs: no split has the input {name!r}. {remedy}")


def inputs_given(contract: BenchmarkContract, context: Context) -> set[str]:
    """The variables that a model could read in one split or another."""
    return {
        name
        for part in contract.parts.values()
        for name, variable in context.dataset(part.source).description.variables.items()
        if variable.kind in ("input", "coordinate")
    }
