"""A contract's metrics as `Metric` objects, and the check that its keys suit one another.

Parsing accepts a key with no effect, since a contract that was stored with one must still open.
`groups` checks `breakdowns`, `resampling` and `weights`, which need the data.
"""

from collections.abc import Iterator

from spectrove import documents, plugins
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import MetricSpec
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


def _misplaced_settings(spec: MetricSpec) -> dict[str, list[str]]:
    """The settings of a built-in metric that belong to others, with the kinds of those."""
    kinds = plugins.built_in("metrics") if spec.kind in plugins.built_in("metrics") else ()
    return {
        key: owners
        for key in _settings(spec).keys() - metric_class(spec).__struct_fields__
        if (owners := [k for k in kinds if key in plugins.load("metrics", k).__struct_fields__])
    }


def _settings(spec: MetricSpec) -> dict[str, object]:
    shared = {"against": spec.against, "frozen": spec.frozen}
    return spec.settings | {key: value for key, value in shared.items() if value}


def metric_uses(contract: BenchmarkContract, split: str = "test") -> list[MetricUse]:
    """The contract's metrics, ready to score a split. Refuses those that don't suit it."""
    uses: list[MetricUse] = []
    classes = {name for name, field in contract.targets.items() if field.classes}
    for name in classes:
        has_one = contract.by_record and len(contract.targets[name].dims) == 1
        if not has_one or contract.variant == "probabilistic":
            raise InputError(
                f"{contract.name}: {name} has classes, which are scored only as one label for each "
                "record. Give it 'dims: [record]', in a deterministic contract."
            )
    for spec in contract.metrics:
        idle = _misplaced_settings(spec)
        settings = {key: value for key, value in _settings(spec).items() if key not in idle}
        metric = documents.convert(settings, metric_class(spec), f"{contract.name}: {spec.kind}")
        suited = [name for name in contract.targets if (name in classes) == metric.for_classes]
        variables = sorted(spec.variables or suited or contract.targets)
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
    scored = "records" if contract.by_record else "fields"
    if (meant_for := "records" if metric.is_joint else metric.only_for or scored) != scored:
        yield f"scores {meant_for}, not {scored}. Remove it."
    fields = {name: contract.targets[name] for name in variables if name in contract.targets}
    for variable, field in fields.items():
        if field.classes and not metric.for_classes:
            yield f"has no meaning for the classes of {variable}. Use accuracy or macro-f1."
        if metric.for_classes and not field.classes:
            yield f"scores classes, and {variable} has none. List them under its 'classes'."
        if metric.needs_one_number and len(field.dims) > 1:
            yield "needs one number a record. Remove it."
        if metric.needs_spectrum and len(field.dims) == 1:
            yield f"needs a spectrum, and {variable} is one number. Remove it, or set 'variables'."
    for keyword, name in metric.needs().items():
        if name is None:
            yield f"needs {keyword!r}. Name the variable that holds it."
        elif "{series}" in name and not contract.resampling.by:
            yield "needs series. Set 'by' under 'resampling'."
    if metric.is_ensemble and contract.variant != "probabilistic":
        yield "scores a distribution. Set 'variant: probabilistic'."
    if is_primary and not metric.can_rank:
        yield "can't rank entries, as the first metric must. Put another first."
    if lacking := set(metric.outputs) - contract.targets.keys():
        yield f"needs the output {min(lacking)}. Add it."
    if contract.weights and not metric.takes_weights:
        yield "can't weigh records. Remove it, or 'weights'."
    if not metric.suits_directions and any(map(turns(contract).get, variables)):
        yield "has no meaning for a direction, which the contract predicts. Remove it."


def check_keys(contract: BenchmarkContract) -> None:
    """Refuse metrics that don't suit the contract, and keys that can have no effect on any data."""
    metric_uses(contract)
    for key, reason in _unused_keys(contract):
        raise InputError(f"{contract.name}: {key} has no effect, as {reason}. Remove it.")


def _unused_keys(contract: BenchmarkContract) -> Iterator[tuple[str, str]]:
    for metric in contract.metrics:
        kind, place = metric_class(metric), f"in the metric {metric.key}"
        for key, owners in _misplaced_settings(metric).items():
            yield f"{key} {place}", f"it is a setting of {' and '.join(owners)}"
        if kind.outputs and metric.variables:
            yield f"variables {place}", f"{metric.kind} scores {', '.join(kind.outputs)} together"
        if kind.is_joint and metric.mean == "geometric":
            yield f"mean {place}", f"{metric.kind} gives one score for all of the variables"
        if kind.is_joint and len(metric.variables) > 1:
            yield f"all but one of the variables {place}", f"{metric.kind} scores only one"
        if metric.against and metric.frozen:
            yield f"against {place}", "'frozen' gives the denominator"
        for split in metric.frozen.keys() - contract.parts.keys():
            yield f"frozen.{split} {place}", "there is no such split"
    for name, field in contract.features.items():
        if field.classes:
            yield f"classes of {name}", "it is an input"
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


def needed_variables(uses: list[MetricUse]) -> set[str]:
    """The stored variables that some metrics read, where they exist, beside the targets."""
    return {name for use in uses for needs in use.needs.values() for name in needs.values()}


def label_variables(contract: BenchmarkContract) -> list[str]:
    """What a model may learn from: the targets, and labels such as the classes of a detection."""
    return [*contract.targets, *(n for use in metric_uses(contract) for n in use.metric.labels())]


def turns(contract: BenchmarkContract) -> dict[str, float]:
    """A full circle in the units of each predicted direction, and 0 for the other variables."""
    circles = dict.fromkeys(contract.predicted, 0.0)
    for name, field in contract.predicted.items():
        if field.quantity == "direction":
            circles[name] = full_turn(units := field.units or "degree")
            if not circles[name]:
                raise InputError(f"{name} is a direction, and {units!r} is no angle. Correct it.")
    return circles
