"""Test labels of a field that the test inputs hold."""

from collections.abc import Iterator

from spectrove.audit.findings import Finding
from spectrove.contracts import pins
from spectrove.contracts.contract import BenchmarkContract
from spectrove.datasets.context import Context
from spectrove.datasets.reader import StoredDataset
from spectrove.scoring.overlap import labels_among_inputs
from spectrove.tasks.fields import Grid
from spectrove.tasks.repeats import repeated_share

_MEASURE = "share of test states"


def shown_labels(contract: BenchmarkContract, context: Context) -> Iterator[Finding]:
    inputs = pins.open_inputs(contract, "test", context)
    if share := labels_among_inputs(contract, inputs):
        message = (
            f"{share:.1%} of the states to predict in {inputs.name} are also initial states of "
            "its later forecasts."
        )
        if plan := contract.data:
            message += f" Set data.every to {max(plan.leads) + plan.history} or more."
        yield Finding("labels-in-inputs", share, _MEASURE, message)
    truth = pins.open_truth(contract, "test", context, contract.track)
    for target in contract.targets:
        for name in ("prior", "observed"):
            labels, given = _series(truth, target), _series(inputs, name)
            if (
                labels
                and given
                and given.is_on(labels)
                and (share := repeated_share(labels, given))
            ):
                message = f"In {inputs.name}, {name} holds {share:.0%} of the states to predict."
                yield Finding("labels-in-inputs", share, _MEASURE, message)


def _series(dataset: StoredDataset, name: str) -> Grid | None:
    if name not in dataset or dataset[name].variable.dims[1:] != ("lat", "lon"):
        return None
    times, lat, lon = (dataset[dim].read() for dim in dataset[name].variable.dims)
    return Grid(times, lat, lon, dataset[name].take)
