"""What the rules let a model see of a split, and what it must hand back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectrove.contracts import pins
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.metric_uses import label_variables, metric_uses
from spectrove.datasets.array import Array
from spectrove.datasets.context import Context
from spectrove.datasets.reader import StoredDataset
from spectrove.datasets.schema import RECORD_ID
from spectrove.errors import InputError, suggest
from spectrove.geo import calendars
from spectrove.metrics.forms import NORMAL, Form
from spectrove.scoring.predictions.datatypes import Coordinate, Expected, VariableSpec

MAX_MEMBERS = 1000
_SURPLUS = 4
SECONDS = {"second": 1, "minute": 60, "hour": calendars.HOUR, "day": calendars.DAY}
SECONDS |= {"s": 1, "sec": 1, "min": 60, "h": calendars.HOUR, "hr": calendars.HOUR}
SECONDS |= {"d": calendars.DAY, "week": 7 * calendars.DAY}


class Examples(dict[str, NDArray[Any]]):
    """A split in memory, as a dict of all its arrays by name.

    Attributes:
        inputs: The arrays that a model reads.
        targets: Those that it predicts. A test split has none.
        coordinates: Times among these are seconds since 1970.
        ids: The `record_id` of each row, or None for a field.
    """

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.inputs, self.targets, self.coordinates = (
            {name: array.read() for name, array in arrays.items() if array.variable.kind == kind}
            for kind in ("input", "label", "coordinate")
        )
        self.ids = self.coordinates.get(RECORD_ID)
        super().__init__(self.coordinates | self.inputs | self.targets)

    def __repr__(self) -> str:
        parts = ("inputs", "targets", "coordinates")
        shapes = {part: {name: self[name].shape for name in vars(self)[part]} for part in parts}
        return f"Examples({', '.join(f'{part}={shapes[part]}' for part in parts)})"


def allowed(contract: BenchmarkContract, split: str, context: Context) -> dict[str, StoredDataset]:
    """Each variable that a model may read, with its dataset, checked against the pins."""
    source = pins.open_inputs(contract, split, context)
    names = pins.coordinates(source.description)
    found = dict.fromkeys(names + pins.input_variables(contract, source.description), source)
    if split in ("train", "val"):
        labelled = pins.open_truth(contract, split, context)
        labels = label_variables(contract)
        found |= {name: labelled for name in labels if name in labelled.public.arrays}
    return found


def load(contract: BenchmarkContract, split: str, context: Context) -> Examples:
    """Read all that is `allowed`."""
    return Examples({name: held[name] for name, held in allowed(contract, split, context).items()})


def expected(
    contract: BenchmarkContract,
    dataset: StoredDataset,
    members: int | None = None,
    *,
    with_ids: bool = True,
) -> Expected:
    """The predictions that are due for a split's dataset. It needs no truth.

    With `members`, an ensemble's dimension comes last, as a writer needs it. Ids can be left
    out, since millions of them take much memory.
    """
    target = contract.data.read.get("target") if contract.data else None
    holds_anomalies = bool(target and target.anomalies)  # Format 1 says it only here.
    variables = {
        name: VariableSpec(
            field.dims,
            field.units,
            True if field.quantity == "difference" or holds_anomalies else None,
            field.classes,
        )
        for name, field in contract.predicted.items()
    }
    sizes = dict(dataset.description.sizes)
    for carrier in contract.outputs:
        sizes |= carrier.sizes
    dims = dict.fromkeys(dim for variable in variables.values() for dim in variable.dims)
    if absent := [dim for dim in dims if dim not in sizes]:
        raise InputError(
            f"{contract.name} predicts along {absent[0]!r}, and {dataset.name} has no such "
            "dimension. Correct the contract's outputs."
        )
    coordinates = {}
    for name in pins.coordinates(dataset.description):
        stored = dataset[name].variable
        if set(stored.dims) <= set(dims) and (with_ids or name != RECORD_ID):
            attrs = stored.attrs | ({"units": stored.units} if stored.units else {})
            coordinates[name] = Coordinate(stored.dims, dataset[name].read(), attrs)
    probabilistic = tuple(contract.targets) if contract.variant == "probabilistic" else ()
    surplus = MAX_MEMBERS if probabilistic else _SURPLUS
    due = Expected(
        variables, {dim: sizes[dim] for dim in dims}, coordinates, surplus, probabilistic
    )
    return due.in_form(Form(members or 0))


def template(contract: BenchmarkContract, dataset: StoredDataset, form: str | None) -> Expected:
    """What is `expected`, in a form: by default `normal` for records, and `members` for fields."""
    due = expected(contract, dataset)
    if not due.probabilistic:
        if form is not None:
            raise InputError(f"{contract.name} is deterministic. Leave out the form.")
        return due
    needed = (level for use in metric_uses(contract) for level in use.metric.quantile_levels())
    quantiles = Form.of_quantiles(sorted({0.05, 0.5, 0.95, *needed}), contract.name)
    forms = {"normal": NORMAL, "quantiles": quantiles, "members": Form(2)}
    if (form := form or ("normal" if contract.by_record else "members")) not in forms:
        raise InputError(f"There is no form {form!r}. {suggest(str(form), forms)}")
    return due.in_form(forms[form])


def history_times(dataset: StoredDataset | Any) -> calendars.Seconds:
    """(init_time, history): the time of each state that a forecast is given."""
    starts = dataset["init_time"].read()[:, None]
    if "history" not in dataset:
        return np.asarray(starts)
    history, units = dataset["history"].read(), dataset["history"].variable.units
    if units != "months":
        return np.asarray(starts + history * SECONDS.get(units.removesuffix("s"), 1))
    calendar = dataset["init_time"].variable.attrs["calendar"]
    return calendars.month_starts(calendars.months(starts, calendar) + history, calendar)


def labels_among_inputs(contract: BenchmarkContract, dataset: StoredDataset) -> float:
    """The share of a forecast's scored times whose gridded state is also an input; else 0."""
    has_states = any(
        {"init_time", "lat"} <= set(field.dims) for field in contract.features.values()
    )
    if not has_states or not all(name in dataset for name in ("init_time", "valid_time", "time")):
        return 0.0
    scored = np.intersect1d(dataset["time"].read(), dataset["valid_time"].read())
    return float(np.isin(scored, history_times(dataset)).mean()) if len(scored) else 0.0
