"""Datasets in a public root that show the labels which a contract of fields keeps gated."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectrove.building.missing import is_built
from spectrove.cataloging.index import complete_stores
from spectrove.errors import GatedError, InputError, MissingError
from spectrove.scoring.contract import BenchmarkContract
from spectrove.scoring.pins import hidden_datasets
from spectrove.scoring.registry import Registry
from spectrove.store.reader import Split
from spectrove.store.root import Root

_COMPARED_TIMES = 8
_FEWEST_VALUES = 3
# Copies correlate this well whatever their units, and two products of one quantity don't.
_COPY_CORRELATION = 1 - 1e-7


def refuse_open_cuts(contract: BenchmarkContract, root: Root, public: Root) -> None:
    """Refuse if `public` shows the gated labels of a contract whose datasets are in `root`."""
    if not (names := open_cuts(contract, root, public)):
        return
    entries = Registry.within(public).contracts()
    users = [f"{c.name}@{c.version}" for c in entries if set(c.datasets()) & set(names)]
    loss = f" The registered {', '.join(users)} can't be scored there without them." * bool(users)
    raise InputError(
        f"{contract.name} gates its test labels, but {public} shows them in {', '.join(names)}. "
        f"Use another root, or delete those datasets with `spectrove contract check FILE --root "
        f"{public} --remove-open-cuts`.{loss} Whoever has read them still knows the labels."
    )


def open_cuts(contract: BenchmarkContract, root: Root, public: Root) -> list[str]:
    """Their names. There are none to find where the gated labels are out of reach."""
    names = [] if contract.by_record else hidden_datasets(contract, "test", root)
    hidden = [Split(root, name) for name in names if is_built(name, root)]
    own_test = re.compile(rf"{re.escape(contract.name[:90])}-[0-9a-f]{{10}}-test(-\w+)?")
    found = []
    for manifest in complete_stores(public) if hidden else ():
        name = manifest.description.name
        if name in names or "lat" not in manifest.description.variables:
            continue
        other = Split(public, name)
        for variable, axis in _shown(other):
            # An earlier test split of this contract shows them even on another grid or time step.
            is_earlier = axis == "time" and bool(own_test.fullmatch(name))
            with suppress(GatedError):
                if any(
                    _repeats(labels, target, other, variable, axis, is_earlier)
                    for labels in hidden
                    for target in contract.targets
                    if target in labels
                ):
                    found.append(name)
                    break
    return found


def _shown(dataset: Split) -> Iterator[tuple[str, str]]:
    """The labels and initial states that its root shows to anyone, each with its time axis."""
    description = dataset.description
    for name, variable in description.variables.items():
        is_label = variable.kind == "label" and not name.endswith("_climatology")
        axis = "init_time" if "init_time" in variable.dims else "time"
        if (is_label or name == "state") and axis in dataset:
            with suppress(GatedError, MissingError):
                if name in dataset.public.arrays or dataset.truth.root is dataset.root:
                    yield name, axis


def _repeats(
    labels: Split, target: str, other: Split, variable: str, axis: str, is_earlier: bool
) -> bool:
    """Whether `other` has the labels' values at their times and places, at a few of the times."""
    ours, theirs = labels["time"].read(), other[axis].read()
    if is_earlier:
        return bool(theirs.min() <= ours.max() and ours.min() <= theirs.max())
    common = np.intersect1d(ours, theirs)
    pairs = [np.empty((2, 0))]
    for time in common[:: max(1, len(common) // _COMPARED_TIMES)]:
        places, values = _values_at(labels, target, np.flatnonzero(ours == time))
        other_places, other_values = _values_at(other, variable, np.flatnonzero(theirs == time))
        _, first, second = np.intersect1d(places, other_places, return_indices=True)
        pairs.append(np.array([values[first], other_values[second]]))
    both = np.concatenate(pairs, axis=1)
    if both.shape[1] < _FEWEST_VALUES:
        return False
    with np.errstate(all="ignore"):
        return bool(np.corrcoef(both).min() > _COPY_CORRELATION)


def _values_at(
    dataset: Split, variable: str, rows: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The finite values in some rows, and their places as complex numbers."""
    values = dataset[variable].take(rows)
    if values.ndim == 1:
        lat, lon = dataset["lat"].take(rows), dataset["lon"].take(rows)
    else:
        lat, lon = dataset["lat"].read()[:, None], dataset["lon"].read()
        values = values.reshape(-1, len(lat), len(lon))[-1]  # The last of a forecast's history.
    places, is_known = np.round(lat + 1j * (lon % 360), 4), np.isfinite(values)
    return places[is_known], values[is_known]
