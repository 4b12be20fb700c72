"""Making a contract of records from what its datasets say of themselves."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from spectrove.benchmark.checking import checked
from spectrove.benchmark.skill import KnownScores
from spectrove.building.describing import CATEGORICAL, SPLIT_BY
from spectrove.building.recipes import ensure
from spectrove.contracts import lookup
from spectrove.contracts.contract import DERIVED, SPLITS, BenchmarkContract
from spectrove.contracts.metric_uses import check_keys, metric_class
from spectrove.datasets.context import Context
from spectrove.datasets.manifest import Manifest
from spectrove.datasets.reader import StoredDataset
from spectrove.datasets.schema import RECORD, Variable
from spectrove.errors import InputError, as_names, first_few, wrong_type
from spectrove.progress import tell

DatasetLike = str | Manifest
"""A dataset's name, or what `save`, `simulate` or `build` returned."""
_Splits = Mapping[str, StoredDataset]

KEYS = {*BenchmarkContract.__struct_fields__} - DERIVED - {"data"} | {"inputs", "labels"}
"""What a user may state. The rest of a contract follows from its datasets."""
_MOST_GROUPS = 20
_AXIS_TOLERANCE = 0.01
"""As a share of the smallest step."""


def contract_from(
    datasets: Mapping[str, DatasetLike | None],
    held_out: Mapping[str, DatasetLike],
    keys: Mapping[str, Any],
    context: Context,
    *,
    replace: bool,
) -> BenchmarkContract:
    """A checked and pinned contract, which the root keeps with its baselines' scores.

    `datasets` are by split, and `held_out` by track. `keys` are among `KEYS`, and have the name.
    """
    if taken := held_out.keys() & SPLITS:
        raise InputError(f"held_out: {min(taken)!r} is taken. Give the track another name.")
    names = {}
    for split, given in {**datasets, **held_out}.items():
        if isinstance(given, DatasetLike):
            names[split] = given if isinstance(given, str) else given.description.name
        elif given is not None or split not in ("train", "val"):
            raise wrong_type(split, given, "a dataset's name. `spectrove.save` makes a dataset")
    context.forget()
    ensure(names.values(), context)
    splits = {split: context.dataset(name) for split, name in names.items()}
    contract = _drafted(splits, {key: value for key, value in keys.items() if value is not None})
    check_keys(contract)
    contract = checked(contract, context)
    if keys.get("baselines") is None:
        contract = _without_unfit_baselines(contract, context)
    if not replace and lookup.kept_contract(contract.name, context.root) not in (None, contract):
        raise InputError(
            f"{context.root} keeps another contract called {contract.name}. Choose another name, "
            "or overwrite it with replace=True, or --replace."
        )
    lookup.keep_contract(contract, context.root, replace=replace)
    KnownScores(contract, context).record()
    return contract


def _without_unfit_baselines(contract: BenchmarkContract, context: Context) -> BenchmarkContract:
    scored = KnownScores(contract, context).on("test", compute=True)
    if unfit := [baseline.name for baseline in contract.baselines if baseline.name not in scored]:
        tell(f"Left out, as they can't be fitted: {first_few(unfit)}. `spectrove run` says why.")
    return contract.replace(baselines=tuple(b for b in contract.baselines if b.name in scored))


def _drafted(splits: _Splits, keys: dict[str, Any]) -> BenchmarkContract:
    """The contract without pins. Defaults stand in for whatever `keys` leave out."""
    inputs = _common(splits, "input", keys.pop("inputs", None))
    labels = _common(splits, "label", keys.pop("labels", None))
    for key in keys.keys() & {"metrics", "baselines", "breakdowns"}:
        keys[key] = keys[key] if isinstance(keys[key], list | tuple) else [keys[key]]
    are_arrays = [any(v.dims[1:] for v in held.values()) for held in (inputs, labels)]
    document: dict[str, Any] = {
        "version": "1.0.0",
        "task": "emulation" if are_arrays == [False, True] else "regression",
        "metrics": ["mae"],
        "baselines": ["ridge", "pls"] if "train" in splits else [],
        "inputs": _carrier(inputs, {}),
        "outputs": _carrier(labels, {}),
        "held_out": {},
        **_groups(splits),
        **keys,
    }
    for split, dataset in splits.items():
        (document if split in SPLITS else document["held_out"])[split] = {"dataset": dataset.name}
    plain = BenchmarkContract.from_dict(document, keys["name"])
    classes = {
        name: sorted({value for split in splits.values() for value in split[name].read().tolist()})
        for name, label in labels.items()
        if _is_class(name, label, plain)
    }
    document["outputs"] = _carrier(labels, classes)
    if "metrics" not in keys:
        document["metrics"] = _metrics(
            [name for name in labels if name not in classes], plain.variant
        )
        document["metrics"] += ["accuracy", "macro-f1"] if classes else []
    return BenchmarkContract.from_dict(document, plain.name)


def _common(splits: _Splits, kind: str, chosen: str | Sequence[str] | None) -> dict[str, Variable]:
    """The inputs or labels that every split has, or the `chosen` ones among them."""
    held = {
        dataset.name: {n: v for n, v in dataset.description.variables.items() if v.kind == kind}
        for dataset in splits.values()
    }
    first = next(iter(held.values()))
    common = [name for name in first if all(name in own for own in held.values())]
    names = common if chosen is None else as_names(f"{kind}s", chosen)
    if not names or not {*names} <= {*common}:
        found = "; ".join(f"{name} has {first_few(own) or 'none'}" for name, own in held.items())
        raise InputError(f"Name or store {kind}s that every split has. Of {kind}s, {found}.")
    if chosen is None and (others := {name for own in held.values() for name in own} - {*names}):
        tell(f"Left out, as not every split has these {kind}s: {first_few(sorted(others))}.")
    for name, (one, other) in itertools.product(names, itertools.combinations(splits.values(), 2)):
        _check_axes(name, one, other)
    units = {name: max(own[name].units for own in held.values()) for name in names}  # Any stated.
    return {name: msgspec.structs.replace(first[name], units=units[name]) for name in names}


def _check_axes(name: str, one: StoredDataset, other: StoredDataset) -> None:
    """Refuse a variable whose values would mean something else in another split."""
    ours, theirs = one[name], other[name]
    if ours.shape[1:] != theirs.shape[1:] or ours.is_text != theirs.is_text:
        raise InputError(
            f"A record's {name} is {ours.variable.dtype} of the shape {ours.shape[1:]} in "
            f"{one.name}, and {theirs.variable.dtype} of the shape {theirs.shape[1:]} in "
            f"{other.name}. Bring the splits to one type and axis."
        )
    for dim, other_dim in zip(ours.variable.dims[1:], theirs.variable.dims[1:], strict=True):
        if dim != other_dim and dim in theirs.variable.dims:
            raise InputError(f"{name} has {dim} elsewhere in {other.name}. Transpose it.")
        if dim in one and other_dim in other:
            a, b = one[dim].read(), other[other_dim].read()
            if "O" in (a.dtype.kind, b.dtype.kind):
                is_same = np.array_equal(a, b)
            else:
                rounding = np.finfo(np.float32).eps if np.float32 in (a.dtype, b.dtype) else 0
                step = min(np.abs(np.diff(a)), default=0)
                is_same = np.allclose(a, b, rounding, _AXIS_TOLERANCE * step)
            if not is_same:
                raise InputError(
                    f"{name} is on another {dim} axis in {other.name} ({first_few(b, 3)}) than in "
                    f"{one.name} ({first_few(a, 3)}). Resample it to one axis."
                )


def _carrier(variables: Mapping[str, Variable], classes: Mapping[str, Any]) -> list[dict[str, Any]]:
    fields = {
        name: {"dims": held.dims, "units": held.units}
        | ({"classes": classes[name]} if name in classes else {})
        for name, held in variables.items()
    }
    return [{"kind": "records", "variables": fields}]


def _is_class(name: str, label: Variable, contract: BenchmarkContract) -> bool:
    """Text is a class. So is a whole number that is marked as one, or scored as one."""
    is_scored_as_one = any(
        metric_class(metric).for_classes and name in (metric.variables or [name])
        for metric in contract.metrics
    )
    is_marked = label.dtype == "str" or CATEGORICAL in label.attrs
    return (
        label.dims == (RECORD,) and "float" not in label.dtype and (is_marked or is_scored_as_one)
    )


def _metrics(labels: list[str], variant: str) -> list[object]:
    """The default metrics for numbers. Of several labels each counts alike, whatever its units."""
    mean = {"mean": "geometric"} if len(labels) > 1 else {}
    first = "crps" if variant == "probabilistic" else "mae"
    others = [{"kind": "rmse"} | mean, "r2"]
    if variant == "probabilistic":
        others = ["coverage", {"kind": "interval-width"} | mean]
    apart = labels if 1 < len(labels) <= _MOST_GROUPS else []
    own = [{"kind": first, "name": f"{first}_{label}", "variables": [label]} for label in apart]
    return [{"kind": first} | mean, *others, *own] if labels else []


def _groups(splits: _Splits) -> dict[str, Any]:
    """Resampling by the group that the splits were made by, and breakdowns by any small groups."""
    test, keys = splits["test"], {}
    by = test.description.attrs.get(SPLIT_BY)
    if by and all(by in dataset for split, dataset in splits.items() if split != "train"):
        keys["resampling"] = {"by": by}
    most = min(_MOST_GROUPS, test.description.records // 2)
    return keys | {
        "breakdowns": [
            {"variable": name}
            for name, held in test.description.variables.items()
            if held.kind == "oracle" and held.dims == (RECORD,) and "float" not in held.dtype
            if 1 < len(np.unique(test[name].read())) <= most
        ]
    }
