"""Deriving a contract from another: the same rules on other datasets, without pins."""

from collections.abc import Mapping

from msgspec.structs import replace

from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.groups import groupings
from spectrove.contracts.pins import inputs_given
from spectrove.contracts.terms import SplitDatasets
from spectrove.datasets.context import Context


def like(contract: BenchmarkContract, name: str, datasets: Mapping[str, str]) -> BenchmarkContract:
    """A contract with the same inputs, outputs and metrics, on `datasets` (by split).

    It drops the original's title and baseline scores, and the metrics that divide by a score.
    """
    metrics = [metric for metric in contract.metrics if not (metric.frozen or metric.against)]
    bare = contract.replace(
        name=name,
        version="1.0.0",
        title="",
        aliases=(),
        known_faults="",
        metrics=tuple(metrics),
        submission=replace(contract.submission, same_model_as=None),
        train=None,
        val=None,
        held_out={},
        baseline_scores={},
        frozen_baselines={},
    )
    return bare.with_parts({split: SplitDatasets(dataset=datasets[split]) for split in datasets})


def narrowed(contract: BenchmarkContract, context: Context) -> BenchmarkContract:
    """`contract` without the inputs and breakdowns that its datasets do not allow."""
    given = inputs_given(contract, context)
    groups = groupings(contract, context.dataset(contract.part("test").dataset))
    inputs = tuple(
        replace(carrier, variables=held)
        for carrier in contract.inputs
        if (held := {name: field for name, field in carrier.variables.items() if name in given})
    )
    return contract.replace(
        inputs=inputs or contract.inputs,
        breakdowns=tuple(by for by in contract.breakdowns if by.variable in groups),
    )


def with_other_side_files(
    contract: BenchmarkContract, names: Mapping[str, str]
) -> BenchmarkContract:
    """The contract for other side files, whose hash ends the datasets' new `names` and its own."""
    suffix = max(new.removeprefix(old) for old, new in names.items())
    datasets = {
        split: names.get(part.dataset, part.dataset) for split, part in contract.parts.items()
    }
    other = contract.submission.same_model_as
    return like(contract, contract.name + suffix, datasets).replace(
        title=contract.title,
        known_faults=contract.known_faults,
        metrics=tuple(
            replace(metric, against=metric.against and metric.against + suffix)
            for metric in contract.metrics
            if not metric.frozen
        ),
        submission=replace(contract.submission, same_model_as=other and other + suffix),
    )
