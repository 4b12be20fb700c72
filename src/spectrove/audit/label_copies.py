"""Whether a store that anyone can read holds labels of a hidden one."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectrove.audit.shared_data import STREAM
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.metric_uses import label_variables
from spectrove.datasets.reader import Store
from spectrove.datasets.schema import RECORD, RECORD_ID

_AXES = ("time", "lat", "lon")
_COMPARED_RECORDS = 64
_COMPARED_TIMES = 8
_FEWEST_VALUES = 3
# Copies correlate this well whatever their units, and two products of one quantity don't.
_COPY_CORRELATION = 1 - 1e-7


def shows_labels(store: Store, hidden: Iterable[Store], contract: BenchmarkContract) -> bool:
    """Whether `store` gives away what the contract scores in any of the `hidden` truth stores."""
    if contract.by_record:
        return any(_shows_records(store, truth, contract) for truth in hidden)
    return set(_AXES) <= store.arrays.keys() and any(
        _is_from_same_source(store, truth, target) or _has_same_values(store, truth, target)
        for truth in hidden
        for target in contract.targets.keys() & truth.arrays.keys()
    )


def source_hash(store: Store) -> str | None:
    """The hash of the file from which a store's labels were cut or imported."""
    return _source(store)[0] if _is_cut(store) else store.manifest.description.recipe.get("sha256")


def _shows_records(store: Store, truth: Store, contract: BenchmarkContract) -> bool:
    streams = [side.arrays[STREAM] for side in (store, truth) if STREAM in side.arrays]
    if len(streams) == 2 and np.intersect1d(streams[0].read(), streams[1].read()).size:
        return True
    needed = set(label_variables(contract))
    return any(
        _has_same_labels(store, truth, name)
        for name, array in truth.arrays.items()
        if name in store.arrays
        and array.variable.dims[0] == RECORD
        and array.variable.kind != "coordinate"
        and (name in needed or (array.variable.kind == "label" and len(array.shape) > 1))
    )


def _has_same_labels(store: Store, truth: Store, name: str) -> bool:
    """Whether it has the same measured values, or the same labels under the same ids."""
    shown, hidden = store.arrays[name], truth.arrays[name]
    digests = {side.manifest.variable_digests()[name] for side in (store, truth)}
    if hidden.dtype.kind == "f" and len(digests) == 1:
        return True
    if RECORD_ID not in store.arrays or shown.shape[1:] != hidden.shape[1:]:
        return False
    ids = [side.arrays[RECORD_ID].read().astype(str) for side in (store, truth)]
    _, theirs, ours = np.intersect1d(ids[0], ids[1], return_indices=True)
    step = max(1, len(ours) // _COMPARED_RECORDS)
    return bool(len(ours)) and np.allclose(
        shown.take(theirs[::step]), hidden.take(ours[::step]), rtol=1e-6, atol=0, equal_nan=True
    )


def _is_from_same_source(store: Store, truth: Store, target: str) -> bool:
    """Whether it has the test period and region of the same data, on any grid or time step."""
    if not (_is_cut(store) and _is_cut(truth) and target in store.arrays):
        return False
    theirs, ours = store.manifest.description, truth.manifest.description
    if theirs.role != "test":
        # A split in space shares its period and region with the test split, and no values. So
        # this is left to the values, unless those can't be compared and the split is another.
        plans = [side.recipe["data"] | {"gated": True} for side in (theirs, ours)]
        if plans[0] == plans[1] or theirs.recipe.get("splitter") == ours.recipe.get("splitter"):
            return False
    # The same title marks an earlier edition of the split, whose file may have grown since.
    if _source(store) != _source(truth) and theirs.title != ours.title:
        return False
    axes = ((store.arrays[axis].read(), truth.arrays[axis].read()) for axis in _AXES)
    return all(shown.min() <= kept.max() and kept.min() <= shown.max() for shown, kept in axes)


def _is_cut(store: Store) -> bool:
    return store.manifest.description.recipe.get("importer") == "fields"


def _source(store: Store) -> list[Any]:
    """The hash of the file that gave a cut its labels, then what was selected, such as a depth."""
    recipe = store.manifest.description.recipe
    track = recipe["part"].partition("-")[2]
    file = track if track in recipe["files"] else "target"
    reading = recipe["data"].get("read", {}).get(file, {})
    return [recipe["files"][file], *map(reading.get, ("variable", "where", "within"))]


def _has_same_values(store: Store, truth: Store, target: str) -> bool:
    """Whether its labels or inputs copy the hidden values."""
    # Observations from a file of their own are meant to be seen, however close to the labels.
    has_observations = "observed" in truth.manifest.description.recipe.get("files", {})
    inputs = ("state",) if has_observations else ("state", "observed")
    return any(
        _correlation(_FieldSeries(truth, target), _FieldSeries(store, name)) > _COPY_CORRELATION
        for name, array in store.arrays.items()
        if name in inputs or (array.variable.kind == "label" and not name.endswith("_climatology"))
    )


class _FieldSeries:
    """A variable of a store, on a grid or at points."""

    def __init__(self, store: Store, name: str) -> None:
        self._values = store.arrays[name]
        # Input points have coordinates of their own.
        time, self._lat, self._lon = (
            store.arrays.get(f"{name}_{axis}", store.arrays[axis]) for axis in _AXES
        )
        is_initial = "init_time" in self._values.variable.dims
        self.times = (store.arrays["init_time"] if is_initial else time).read()

    def at(self, time: object) -> tuple[NDArray[Any], NDArray[Any]]:
        """The places of the finite values at a time, as complex numbers, and those values."""
        rows = np.flatnonzero(self.times == time)
        values = self._values.take(rows)
        if values.ndim == 1:
            lat, lon = self._lat.take(rows), self._lon.take(rows)
        else:
            lat, lon = self._lat.read()[:, None], self._lon.read()
            values = values.reshape(-1, len(lat), len(lon))[-1]  # The last of a forecast's history.
        places, is_known = np.round(lat + 1j * (lon % 360), 4), np.isfinite(values)
        return places[is_known], values[is_known]


def _correlation(hidden: _FieldSeries, shown: _FieldSeries) -> float:
    """Over the places that both have, at a few of their common times."""
    common, pairs = np.intersect1d(hidden.times, shown.times), [np.empty((2, 0))]
    for time in common[:: max(1, len(common) // _COMPARED_TIMES)]:
        (places, values), (other_places, other_values) = hidden.at(time), shown.at(time)
        _, first, second = np.intersect1d(places, other_places, return_indices=True)
        pairs.append(np.array([values[first], other_values[second]]))
    both = np.concatenate(pairs, axis=1)
    with np.errstate(all="ignore"):
        return float(np.corrcoef(both).min()) if both.shape[1] >= _FEWEST_VALUES else 0
