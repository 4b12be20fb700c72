"""A contract's metrics as `Metric` objects, checked against the rest of the contract."""

from collections.abc import Iterator

from spectrove import documents, plugins
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import MetricSpec, built_in_settings
from spectrove.errors import InputError, PluginError
from spectrove.geo.units import full_turn
from spectrove.metrics.metric import Metric, MetricUse

_RESERVED = {"kind", "name", "variables", "mean"}


def metric_class(spec: MetricSpec) -> type[Metric]:
    """The class behind a metric's `kind`. Raises `PluginError` if it is not installed."""
    found = plugins.load("metrics", spec.kind)
    if not (isinstance(found, type) and issubclass(found, Metric)):
        raise PluginError(f"The metric {spec.kind!r} is no subclass of spectrove.Metric.")
    if taken := _RESERVED.intersection(found.__struct_fields__):
        raise PluginError(
            f"The metric {spec.kind!r} has the setting {min(taken)!r}, which contracts use for "
            "every metric. Rename it."
        )
    return found


def idle_settings(spec: MetricSpec) -> list[str]:
    """The settings of a built-in metric that belong to another. A stored contract may hold some."""
    foreign = [key for key in spec.all_settings if key not in metric_class(spec).__struct_fields__]
    is_built_in = spec.kind in plugins.built_in("metrics")
    return [key for key in foreign if is_built_in and key in built_in_settings()]


def metric_uses(contract: BenchmarkContract, split: str = "test") -> list[MetricUse]:
    """The contract's metrics, ready to score a split. Refuses those that don't suit it."""
    uses: list[MetricUse] = []
    for spec in contract.metrics:
        idle = idle_settings(spec)
        settings = {key: value for key, value in spec.all_settings.items() if key not in idle}
        metric = documents.convert(settings, metric_class(spec), f"{contract.name}: {spec.kind}")
        variables = sorted(spec.variables or contract.targets)
        for fault in _faults(metric, contract, variables, is_primary=not uses):
            raise InputError(f"{contract.name}: metrics: {spec.kind} {fault}")
        needs = {
            variable: {
                keyword: str(name).format(variable=variable, series=contract.resampling.by)
                for keyword, name in metric.needs().items()
            }
            for variable in (variables[:1] if metric.is_joint else variables)
        }
        is_geometric, seed = spec.mean == "geometric", contract.resampling.seed
        uses.append(MetricUse(metric, spec.key, needs, is_geometric, split, seed))
    return uses


def _faults(
    metric: Metric, contract: BenchmarkContract, variables: list[str], *, is_primary: bool
) -> Iterator[str]:
    """Why a metric can't score a contract's variables, with the remedy."""
    scored = "records" if contract.by_record and not contract.data else "fields"
    if (meant_for := "records" if metric.is_joint else metric.only_for or scored) != scored:
        yield f"scores {meant_for}, not {scored}. Remove it."
    for keyword, name in metric.needs().items():
        if name is None:
            yield f"needs {keyword!r}. Name the variable that holds it."
        elif "{series}" in name and not contract.resampling.by:
            yield "needs series. Set 'by' under 'resampling'."
    if metric.is_ensemble and contract.variant != "probabilistic":
        yield "scores an ensemble. Set 'variant: probabilistic'."
    if metric.is_joint and contract.variant == "probabilistic":
        yield "can't score an ensemble. Remove it, or 'variant'."
    if is_primary and not metric.can_rank:
        yield "can't rank entries, as the first metric must. Put another first."
    if metric.needs_one_number and any(len(field.dims) > 1 for field in contract.targets.values()):
        yield "needs one number a record. Remove it."
    if lacking := set(metric.outputs) - contract.targets.keys():
        yield f"needs the output {min(lacking)}. Add it."
    if contract.weights and not metric.takes_weights:
        yield "can't weigh records. Remove it, or 'weights'."
    if not metric.suits_directions and any(map(turns(contract).get, variables)):
        yield "has no meaning for a direction, which the contract predicts. Remove it."


def needed_variables(uses: list[MetricUse]) -> set[str]:
    """The stored variables that some metrics read, where they exist, beside the targets."""
    return {name for use in uses for needs in use.needs.values() for name in needs.values()}


def label_variables(contract: BenchmarkContract) -> list[str]:
    """What a model may learn from: the targets, and labels such as the classes of a detection."""
    labels = (name for use in metric_uses(contract) for name in use.metric.labels())
    return [*contract.targets, *labels]


def turns(contract: BenchmarkContract) -> dict[str, float]:
    """A full circle in the units of each predicted direction, and 0 for the other variables."""
    circles = dict.fromkeys(contract.predicted, 0.0)
    for name, field in contract.predicted.items():
        if field.quantity == "direction":
            circles[name] = full_turn(field.units or "degree")
            if not circles[name]:
                raise InputError(
                    f"{name} is a direction, and {field.units!r} is no angle. Correct it."
                )
    return circles
