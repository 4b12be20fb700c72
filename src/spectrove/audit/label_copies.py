"""Whether a store that anyone can read holds labels of a hidden one.

Records are compared here. Fields are left to the family that cuts them, which knows their layout.
"""

from collections.abc import Iterable

import numpy as np

from spectrove import plugins
from spectrove.audit.shared_data import STREAM
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.metric_uses import label_variables
from spectrove.datasets.reader import Store
from spectrove.datasets.schema import RECORD, RECORD_ID

_COMPARED_RECORDS = 64
_FIELD_CHECKS = ("label_checks", "fields")


def shows_labels(store: Store, hidden: Iterable[Store], contract: BenchmarkContract) -> bool:
    """Whether `store` gives away what the contract scores in any of the `hidden` truth stores."""
    shows = _shows_records if contract.by_record else plugins.load(*_FIELD_CHECKS).shows_labels
    return any(shows(store, truth, contract) for truth in hidden)


def source_hash(store: Store) -> str | None:
    """The hash of the file from which a store's labels were cut or imported."""
    cut_from: str | None = plugins.load(*_FIELD_CHECKS).source(store)[0]
    return cut_from or store.manifest.description.recipe.get("sha256")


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
