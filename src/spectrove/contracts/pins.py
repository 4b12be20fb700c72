"""A contract's pins: the digests of the variables that it uses, and checking data against them."""

import math
from collections.abc import Callable, Iterable
from typing import Protocol

from msgspec.structs import replace

from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.metric_uses import metric_uses, needed_variables
from spectrove.contracts.terms import LEAD
from spectrove.datasets.context import Context
from spectrove.datasets.manifest import store_key
from spectrove.datasets.metadata import read_manifest
from spectrove.datasets.reader import StoredDataset
from spectrove.datasets.schema import RECORD_ID, Description
from spectrove.errors import InputError, IntegrityError, first_few, suggest
from spectrove.metrics import RSquared

_MAX_R2_VALUES = 50_000_000


class Pinnable(Protocol):
    """A dataset, stored or only computed."""

    @property
    def description(self) -> Description: ...

    def pin(self, variables: Iterable[str]) -> str: ...


def coordinates(description: Description) -> list[str]:
    return [name for name, held in description.variables.items() if held.kind == "coordinate"]


def input_variables(contract: BenchmarkContract, description: Description) -> list[str]:
    """The contract's inputs that a dataset has: they may differ between training and test."""
    held = description.variables
    return [name for name in contract.features if name in held and held[name].kind == "input"]


def _inputs_pin(contract: BenchmarkContract, data: Pinnable) -> str:
    return data.pin(coordinates(data.description) + input_variables(contract, data.description))


def _truth_pin(contract: BenchmarkContract, split: str, dataset: Pinnable) -> str:
    used = list(contract.targets)
    if split != "train":
        used += sorted(needed_variables(metric_uses(contract, split)))
        used += [breakdown.variable for breakdown in contract.breakdowns]
        used += filter(None, [contract.resampling.by, contract.weights])
    held = dataset.description.variables
    return dataset.pin(coordinates(dataset.description) + [name for name in used if name in held])


def pinned(contract: BenchmarkContract, datasets: Callable[[str], Pinnable]) -> BenchmarkContract:
    """`contract` with the digests of the datasets that `datasets` gives for each name.

    For those in a root: `pinned(contract, context.dataset)`.
    """
    parts = {}
    for split, part in contract.parts.items():
        source = datasets(part.source)
        if contract.by_record and not input_variables(contract, source.description):
            raise InputError(
                f"{part.source} has none of the inputs of {contract.name}: "
                f"{first_few(contract.features)}. Choose a dataset of the same kind."
            )
        truth = _truth_pin(contract, split, datasets(part.dataset))
        references = {
            track: replace(labels, truth=_truth_pin(contract, split, datasets(labels.dataset)))
            for track, labels in part.references.items()
        }
        inputs = _inputs_pin(contract, source)
        parts[split] = replace(part, inputs=inputs, truth=truth, references=references)
    return contract.with_parts(parts)


def open_inputs(contract: BenchmarkContract, split: str, context: Context) -> StoredDataset:
    """The dataset with a split's inputs, if they are the contract's. It needs no truth."""
    part = contract.part(split)
    dataset = context.dataset(part.source)
    _compare(contract, dataset, "inputs", part.inputs, _inputs_pin(contract, dataset))
    return dataset


def open_truth(
    contract: BenchmarkContract, split: str, context: Context, track: str | None = None
) -> StoredDataset:
    """The dataset with a split's labels, or a track's, if they are the contract's."""
    part = contract.part(split)
    held = part.references.get(track or "", part)
    dataset = context.dataset(held.dataset)
    _compare(contract, dataset, "labels", held.truth, _truth_pin(contract, split, dataset))
    return dataset


def gated_datasets(contract: BenchmarkContract, split: str, context: Context) -> list[str]:
    """The datasets of a split whose labels were put in a private root."""
    names = [] if split in ("train", "val") else contract.datasets(split)
    if contract.data and split == "test":
        return names if contract.data.gated else []
    manifests = filter(None, (read_manifest(context.root, store_key(name)) for name in names))
    descriptions = (manifest.description for manifest in manifests)
    return [dataset.name for dataset in descriptions if dataset.truth_access == "gated"]


def hidden_datasets(contract: BenchmarkContract, split: str, context: Context) -> list[str]:
    """The `gated_datasets` whose labels have not been published in `root` since."""
    names = gated_datasets(contract, split, context)
    return [name for name in names if not read_manifest(context.root, store_key(name, truth=True))]


def check_role(contract: BenchmarkContract, split: str, description: Description) -> None:
    """Refuse a dataset that shows the labels of a test split, or hides those to learn from."""
    is_test, name = split not in ("train", "val"), description.name
    if is_test != (description.role == "test"):
        role, labels = ("test", "public") if is_test else (split, "hidden")
        raise InputError(
            f"{name} has the role {description.role}, so its labels are {labels}, and it can't be "
            f"the {split} split of {contract.name}. Build it with 'role: {role}' in its recipe, "
            f"or import it with --role {role}."
        )
    public = description.held(truth=False)
    for target in contract.targets:
        if is_test and target in public:
            raise InputError(
                f"{target} is public in {name}, so an entry could copy it. Predict a label."
            )
        if not is_test and target in description.variables and target not in public:
            raise InputError(
                f"{target} is hidden in {name}, so no model could learn from it. List it under "
                "'labels' in the recipe."
            )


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


def check_fit(contract: BenchmarkContract, split: str, description: Description) -> None:
    """Refuse a split's dataset that lacks what the contract says of it."""
    held, uses = description.variables, metric_uses(contract, split)
    needed: list[str] = []
    if contract.by_record:
        needed += [RECORD_ID, *(n for use in uses if not use.metric.is_joint for n in use.needs)]
    if split != "train" and contract.by_record:
        needed += filter(None, [contract.resampling.by, contract.weights])
        for use in uses:
            for needs in use.needs.values():
                needed += [needs[key] for key in needs if key not in use.metric.may_lack]
    elif split != "train":
        is_forecast = any(LEAD in field.dims for field in contract.targets.values())
        needed += ["time", "lat", "lon", *(["valid_time"] if is_forecast else [])]
    if lacking := sorted(set(needed) - set(held)):
        raise InputError(
            f"{description.name} has no {first_few(lacking)}, which {contract.name} needs. "
            f"Choose another dataset for {split}."
        )
    for name, field in contract.targets.items() if contract.by_record else ():
        if name in held and held[name].dims != field.dims:
            raise InputError(
                f"{description.name} has {name}{held[name].dims}, and {contract.name} gives it the "
                f"dimensions {field.dims}. Correct the contract's outputs."
            )
        is_text = any(isinstance(label, str) for label in field.classes)
        if name in held and is_text != (held[name].dtype == "str"):
            raise InputError(
                f"{description.name} holds {name} as {'numbers' if is_text else 'text'}. List its "
                f"labels, as such, under 'classes' in the outputs of {contract.name}."
            )
    for use in uses if contract.by_record and split != "train" else ():
        values = sum(
            math.prod(description.sizes[dim] for dim in held[name].dims)
            for name in use.needs
            if isinstance(use.metric, RSquared)
        )
        if values > _MAX_R2_VALUES:
            raise InputError(
                f"{use.key} keeps each value in memory, and {description.name} has {values:,}, "
                f"over the limit of {_MAX_R2_VALUES:,}. Use rmse, or fewer records."
            )


def _compare(
    contract: BenchmarkContract, dataset: StoredDataset, what: str, pin: str, found: str
) -> None:
    # A report on a contract without pins says so, and such a contract can't be registered.
    if pin and pin != found:
        raise IntegrityError(
            f"The {what} of {dataset.name} in {dataset.root} have the digest {found[:12]}, and "
            f"{contract.name} pins {pin[:12]}. Scores on other data are not comparable: build it "
            "again with --replace, or make a contract of your own with `spectrove contract new`. "
            "If you changed the variables that the contract uses, delete its digests and run: "
            "spectrove contract check FILE"
        )
