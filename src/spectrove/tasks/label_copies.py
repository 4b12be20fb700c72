"""Whether a dataset that anyone can read holds the hidden labels of a contract of fields."""

from typing import Any

import numpy as np

from spectrove.contracts.contract import BenchmarkContract
from spectrove.datasets.reader import Store
from spectrove.tasks.fields import GRID_DIMS, Grid, Points, stored_field

_COMPARED_TIMES = 8
_FEWEST_VALUES = 3
# Copies correlate this well whatever their units, and two products of one quantity don't.
_COPY_CORRELATION = 1 - 1e-7


def shows_labels(store: Store, truth: Store, contract: BenchmarkContract) -> bool:
    """Whether `store` gives away a target that the contract scores in `truth`."""
    return set(GRID_DIMS) <= store.arrays.keys() and any(
        _is_from_same_source(store, truth, target) or _has_same_values(store, truth, target)
        for target in contract.targets.keys() & truth.arrays.keys()
    )


def source(store: Store) -> list[Any]:
    """The hash of the file that a store's labels were cut from, if any, and what was selected."""
    recipe = store.manifest.description.recipe
    if recipe.get("importer") != "fields":
        return [None]
    track = recipe["part"].partition("-")[2]
    file = track if track in recipe["files"] else "target"
    reading = recipe["data"].get("read", {}).get(file, {})
    return [recipe["files"][file], *map(reading.get, ("variable", "where", "within"))]


def _is_from_same_source(store: Store, truth: Store, target: str) -> bool:
    """Whether it has the test period and region of the same data, on any grid or time step."""
    if not (source(store)[0] and source(truth)[0] and target in store.arrays):
        return False
    theirs, ours = store.manifest.description, truth.manifest.description
    if theirs.role != "test":
        # A split in space shares its period and region with the test split, and no values. So
        # this is left to the values, unless those can't be compared and the split is another.
        plans = [side.recipe["data"] | {"gated": True} for side in (theirs, ours)]
        if plans[0] == plans[1] or theirs.recipe.get("splitter") == ours.recipe.get("splitter"):
            return False
    # The same title marks an earlier edition of the split, whose file may have grown since.
    if source(store) != source(truth) and theirs.title != ours.title:
        return False
    axes = ((store.arrays[axis].read(), truth.arrays[axis].read()) for axis in GRID_DIMS)
    return all(shown.min() <= kept.max() and kept.min() <= shown.max() for shown, kept in axes)


def _has_same_values(store: Store, truth: Store, target: str) -> bool:
    """Whether its labels or inputs copy the hidden values."""
    # Observations from a file of their own are meant to be seen, however close to the labels.
    has_observations = "observed" in truth.manifest.description.recipe.get("files", {})
    inputs = ("state",) if has_observations else ("state", "observed")
    hidden = stored_field(truth.arrays, target)
    return any(
        _correlation(hidden, stored_field(store.arrays, name)) > _COPY_CORRELATION
        for name, array in store.arrays.items()
        if name in inputs or (array.variable.kind == "label" and not name.endswith("_climatology"))
    )


def _correlation(hidden: Grid | Points, shown: Grid | Points) -> float:
    """Over the places that both have, at a few of their common times."""
    common, pairs = np.intersect1d(hidden.times, shown.times), [np.empty((2, 0))]
    for time in common[:: max(1, len(common) // _COMPARED_TIMES)]:
        ours, theirs = (_finite_values(field.during(time)) for field in (hidden, shown))
        places = [np.round(side.lat + 1j * (side.lon % 360), 4) for side in (ours, theirs)]
        _, first, second = np.intersect1d(places[0], places[1], return_indices=True)
        pairs.append(np.array([ours.values[first], theirs.values[second]]))
    both = np.concatenate(pairs, axis=1)
    with np.errstate(all="ignore"):
        return float(np.corrcoef(both).min()) if both.shape[1] >= _FEWEST_VALUES else 0


def _finite_values(field: Grid | Points) -> Points:
    if isinstance(field, Points):
        return field.with_values(field.values)
    return field.points(field.times, field.at(field.times))
