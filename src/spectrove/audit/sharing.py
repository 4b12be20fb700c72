"""Ids, random streams and instruments that two splits have in common."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from spectrove.audit.findings import Check, Finding
from spectrove.datasets.array import Array
from spectrove.datasets.reader import StoredDataset

# The variable that shows each kind of sharing, and what its values are called.
_WITNESSES: dict[Check, tuple[str, str]] = {
    "shared-ids": ("record_id", "id"),
    "shared-seeds": ("stream", "random stream"),
    "shared-instruments": ("instrument_parameters", "exact instrument parameters"),
}


def shared(
    earlier: StoredDataset, later: StoredDataset, checks: Sequence[Check] = ()
) -> Iterator[Finding]:
    """The findings of the given checks, or of all three."""
    for check in checks or _WITNESSES:
        variable, noun = _WITNESSES[check]
        if variable in earlier and variable in later:
            known = set(_rows(earlier[variable]))
            count = sum(row in known for row in _rows(later[variable]))
            if count:
                message = (
                    f"{count:,} of the {len(later[variable]):,} records of {later.name} share "
                    f"their {noun} with a record of {earlier.name}."
                )
                yield Finding(check, count, "records", message)


def _rows(array: Array) -> Iterator[Hashable]:
    for start in range(0, len(array), array.shard_rows):
        values = array.read(start, start + array.shard_rows)
        if values.ndim == 1:
            yield from values.tolist()
        else:
            # Splits differ in their columns, and a parameter that an instrument lacks is NaN.
            yield from (hash(np.sort(row[~np.isnan(row)]).tobytes()) for row in values)
