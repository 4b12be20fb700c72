"""What two splits have in common: ids, random streams, instruments, rows and neighbourhoods."""

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectrove.array_types import Floats
from spectrove.audit.findings import Finding
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import BlockSettings
from spectrove.datasets.array import Array
from spectrove.datasets.reader import StoredDataset
from spectrove.datasets.schema import RECORD_ID
from spectrove.scoring.predictions.datatypes import rows_per_block

STREAM = "stream"
"""The variable in which any generator may store a fingerprint of each record's random stream."""
INSTRUMENT = "instrument_parameters"
"""Likewise for the settings, as (record, parameter), of the instrument that made each record."""

# For each check, the variable that it compares, and what that variable's values are called.
_COMPARED = {
    "shared-ids": (RECORD_ID, "id"),
    "shared-seeds": (STREAM, "random stream"),
    "shared-instruments": (INSTRUMENT, "exact instrument parameters"),
}
_MAX_EARLIER_ROWS, _MAX_LATER_ROWS = 100_000, 10_000
_SMALLEST_FIELD = 8  # Fewer values than these agree by chance in rounded data.
_SKETCH = 64
_NEAR, _FAR = 5, 25
_FALSE_ALARMS = 1e-3
_DISTANCES_AT_ONCE = 1 << 22
_MAX_GRID_VALUES = 5_000_000


def overlaps(
    contract: BenchmarkContract, earlier: StoredDataset, later: StoredDataset, split: str
) -> Iterator[Finding]:
    """All that the `later` dataset, which is of this `split`, has in common with the `earlier`."""
    yield from shared_values(earlier, later)
    compared = [
        name
        for name in (contract.features if contract.by_record else contract.targets)
        if name in earlier
        and name in later
        and earlier[name].dtype.kind == "f"
        and earlier[name].shape[1:] == later[name].shape[1:]
        and earlier[name].variable.dims[0] in ("record", "time")
    ]
    signals = [name for name in compared if math.prod(earlier[name].shape[1:]) >= _SMALLEST_FIELD]
    # Under blocks of space, states differ by which cells they hold, whatever their values.
    is_patchy = isinstance(contract.splitter, BlockSettings) and contract.splitter.spatial_block_km
    variables = signals or (compared if contract.by_record else [])
    if variables and not is_patchy:
        yield from _near_duplicates(earlier, later, variables)
    scales = contract.correlation_km, contract.correlation_days
    if split in ("val", "test") and scales != (None, None):
        yield from _too_close(contract, earlier, later)


def shared_values(
    earlier: StoredDataset, later: StoredDataset, checks: Sequence[str] = ()
) -> Iterator[Finding]:
    """Find ids, random streams or instruments in both splits: by some `checks`, or all three."""
    for check in checks or _COMPARED:
        variable, noun = _COMPARED[check]
        if variable in earlier and variable in later:
            known = set(_hashable_rows(earlier[variable]))
            if count := sum(row in known for row in _hashable_rows(later[variable])):
                message = (
                    f"{count:,} of the {len(later[variable]):,} records of {later.name} share "
                    f"their {noun} with a record of {earlier.name}."
                )
                yield Finding(check, count, "records", message)


def blocks(array: Array, stop: int | None = None) -> Iterator[NDArray[Any]]:
    """An array's rows up to `stop`, each flattened, a few megabytes at a time."""
    width, stop = math.prod(array.shape[1:]), min(len(array), stop or len(array))
    step = rows_per_block(8 * width, array.chunk_rows)
    for start in range(0, stop, step):
        yield array.read(start, min(start + step, stop)).reshape(min(step, stop - start), width)


def _hashable_rows(array: Array) -> Iterator[Hashable]:
    for rows in blocks(array):
        if len(array.shape) == 1:
            yield from rows[:, 0].tolist()
        else:
            # Splits differ in their columns, and a parameter that an instrument lacks is NaN.
            yield from (hash(np.sort(row[~np.isnan(row)]).tobytes()) for row in rows)


def _near_duplicates(
    earlier: StoredDataset, later: StoredDataset, variables: Sequence[str]
) -> Iterator[Finding]:
    """Find rows far closer to one row of `earlier` than chance allows.

    Where points fill m dimensions, the nearest of k neighbours lies within r times the kth's
    distance with a chance of about k·r^m. The farther neighbours give m (Levina and Bickel, 2004).
    """
    known = np.hstack([_sketch(earlier[name], _MAX_EARLIER_ROWS) for name in variables])
    asked = np.hstack([_sketch(later[name], _MAX_LATER_ROWS) for name in variables])
    known, asked = (rows[np.any(rows != 0, axis=1)] for rows in (known, asked))
    if len(known) == 0 or len(asked) == 0:
        return
    widths = [min(_SKETCH, math.prod(earlier[name].shape[1:])) for name in variables]
    parts = np.split(known, np.cumsum(widths)[:-1], axis=1)
    scale = np.repeat([np.linalg.norm(part.std(axis=0)) or 1.0 for part in parts], widths)
    centre = known.mean(axis=0)
    distances = _nearest((known - centre) / scale, (asked - centre) / scale)
    copied = distances[:, 0] < 1e-6
    if distances.shape[1] == _FAR:
        logs = np.log(np.maximum(distances, 1e-12))
        gaps = np.diff(logs[:, _NEAR - 1 :]) @ np.arange(_NEAR, _FAR)
        local = (_FAR - _NEAR) / np.maximum(gaps, 1e-9)
        dimensions = np.minimum(local, np.median(local))
        chance = _NEAR * np.exp(dimensions * (logs[:, 0] - logs[:, _NEAR - 1]))
        copied |= chance < _FALSE_ALARMS / len(asked)
    if count := int(copied.sum()):
        message = (
            f"{count:,} of {len(asked):,} rows of {later.name} repeat, or nearly repeat, the "
            f"{', '.join(variables)} of a row of {earlier.name}."
        )
        yield Finding("near-duplicates", count, "rows", message)


def _sketch(array: Array, max_rows: int) -> Floats:
    """The first rows, each projected at random onto a few numbers, which keeps distances."""
    width = math.prod(array.shape[1:])
    signs = np.random.default_rng(0).integers(0, 2, (width, _SKETCH), np.int8) * 2 - 1
    projection = signs.astype(np.float32) if width > _SKETCH else np.eye(width, dtype=np.float32)
    flat = (np.nan_to_num(rows.astype(float)) for rows in blocks(array, max_rows))
    return np.vstack([np.empty((0, projection.shape[1])), *(rows @ projection for rows in flat)])


def _nearest(known: Floats, asked: Floats) -> Floats:
    """Each asked row's distances to its nearest known rows, in rising order."""
    count, norms = min(_FAR, len(known)), np.square(known).sum(axis=1)
    found = []
    for rows in np.array_split(asked, 1 + len(asked) * len(known) // _DISTANCES_AT_ONCE):
        nearest = np.argpartition(norms - 2 * rows @ known.T, count - 1, axis=1)[:, :count]
        found.append(np.sort(np.linalg.norm(known[nearest] - rows[:, None], axis=2), axis=1))
    return np.vstack(found)


def _too_close(
    contract: BenchmarkContract, earlier: StoredDataset, later: StoredDataset
) -> Iterator[Finding]:
    """Find values of `later` that lie within the declared correlation scales of `earlier`."""
    from spectrove.datasets.lazy import as_dataset  # These import xarray and SciPy.
    from spectrove.geo.sphere import KM_PER_DEGREE
    from spectrove.splits import measure_separation

    targets = [name for name in contract.targets if name in earlier and name in later]
    if not targets:
        return
    km, days = contract.correlation_km, contract.correlation_days
    # A cell's mean lies at its centre, which may be nearer to another split than its points are.
    cell_degrees = contract.data.resolution if contract.data else None
    slack_km = math.sqrt(2) * KM_PER_DEGREE * (cell_degrees or 0)
    grids = []
    for data in (as_dataset(split, targets)[targets] for split in (earlier, later)):
        # A large grid keeps every nth row and column, which can hide a leak but not invent one.
        step = math.ceil(math.sqrt(max(data[name].size for name in targets) / _MAX_GRID_VALUES))
        thinned = dict.fromkeys(("lat", "lon"), slice(None, None, step))
        grids.append(data.isel(thinned, missing_dims="ignore"))
    if share := measure_separation(grids[0], grids[1], km and max(km - slack_km, 0), days).leaking:
        declared = {"km": km, "days": days}
        scales = [f"{scale:g} {unit}" for unit, scale in declared.items() if scale is not None]
        message = (
            f"{share:.1%} of the values of {later.name} have one of {earlier.name} within "
            f"{' and '.join(scales)}, the declared correlation scale."
        )
        yield Finding("too-close", share, f"share of {later.description.role} values", message)
