"""What the rules let a model see of a split, and what it must hand back."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from spectrove.contracts import pins
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import MEMBER
from spectrove.datasets.context import Context
from spectrove.datasets.reader import StoredDataset
from spectrove.errors import InputError
from spectrove.scoring.predictions.interface import RECORD_ID, Coordinate, Expected, Quantity

MAX_MEMBERS = 1000
_SURPLUS = 4


@dataclass(frozen=True, eq=False, repr=False)
class Examples(Mapping[str, NDArray[Any]]):
    """A split in memory. `examples[name]` gives any of its arrays."""

    inputs: dict[str, NDArray[Any]]
    targets: dict[str, NDArray[Any]]
    """Empty for a test split."""
    coordinates: dict[str, NDArray[Any]]
    """Times are seconds since 1970."""

    @property
    def ids(self) -> NDArray[Any] | None:
        """The `record_id` of each row, where the data has records."""
        return self.coordinates.get(RECORD_ID)

    def __getitem__(self, name: str) -> NDArray[Any]:
        return (self.coordinates | self.inputs | self.targets)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.coordinates | self.inputs | self.targets)

    def __len__(self) -> int:
        return len(self.coordinates | self.inputs | self.targets)

    def __repr__(self) -> str:
        shapes = {
            part: {name: array.shape for name, array in arrays.items()}
            for part, arrays in vars(self).items()
        }
        return f"Examples({', '.join(f'{part}={each}' for part, each in shapes.items())})"


def allowed(contract: BenchmarkContract, split: str, context: Context) -> dict[str, StoredDataset]:
    """Each variable that a model may read, with its dataset, checked against the pins."""
    source = pins.open_inputs(contract, split, context)
    names = pins.coordinates(source.description)
    found = dict.fromkeys(names + pins.input_variables(contract, source.description), source)
    if split in ("train", "val"):
        labelled = pins.open_truth(contract, split, context)
        labels = [*contract.targets, *(each.label for each in contract.metrics if each.label)]
        found |= {name: labelled for name in labels if name in labelled.public.arrays}
    return found


def load(contract: BenchmarkContract, split: str, context: Context) -> Examples:
    arrays = {name: dataset[name] for name, dataset in allowed(contract, split, context).items()}
    inputs, targets, coordinates = (
        {name: array.read() for name, array in arrays.items() if array.variable.kind == kind}
        for kind in ("input", "label", "coordinate")
    )
    return Examples(inputs, targets, coordinates)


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
    ensemble = (MEMBER,) if members else ()
    target = contract.data.read.get("target") if contract.data else None
    holds_anomalies = bool(target and target.anomalies)  # Format 1 says it only here.
    variables = {
        name: Quantity(
            field.dims + ensemble * (name in contract.targets),
            field.units,
            True if field.quantity == "difference" or holds_anomalies else None,
        )
        for name, field in contract.predicted.items()
    }
    sizes = dict(dataset.description.sizes) | {MEMBER: members or 1}
    for carrier in contract.outputs:
        sizes |= carrier.sizes
    dims = dict.fromkeys(dim for each in variables.values() for dim in each.dims)
    if absent := [dim for dim in dims if dim not in sizes]:
        raise InputError(
            f"{contract.name} predicts along {absent[0]!r}, and {dataset.name} has no such "
            "dimension. Correct the contract's outputs."
        )
    arrays = (dataset[name] for name in pins.coordinates(dataset.description))
    return Expected(
        variables=variables,
        sizes={dim: sizes[dim] for dim in dims},
        coordinates={
            array.name: Coordinate(
                array.variable.dims,
                array.read(),
                array.variable.attrs
                | ({"units": units} if (units := array.variable.units) else {}),
            )
            for array in arrays
            if set(array.variable.dims) <= set(dims) and (with_ids or array.name != RECORD_ID)
        },
        surplus=MAX_MEMBERS if contract.variant == "probabilistic" and not members else _SURPLUS,
    )
