"""Rows of one split that are copies, or nearly, of rows of another."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from spectrove.audit.findings import Finding
from spectrove.datasets.array import Array
from spectrove.datasets.reader import StoredDataset
from spectrove.scoring.predictions.interface import rows_per_block

Floats = NDArray[np.float64]

MOST_EARLIER, MOST_LATER = 100_000, 10_000
_SKETCH = 64
_NEAR, _FAR = 5, 25
_FALSE_ALARMS = 1e-3
_DISTANCES_AT_ONCE = 1 << 22


def near_duplicates(
    earlier: StoredDataset, later: StoredDataset, variables: Sequence[str]
) -> Iterator[Finding]:
    """Find rows far closer to one row of `earlier` than chance allows.

    Where points fill m dimensions, the nearest of k neighbours lies within r times the kth's
    distance with a chance of about k·r^m. The farther neighbours give m (Levina and Bickel, 2004).
    """
    known = np.hstack([_sketch(earlier[name], MOST_EARLIER) for name in variables])
    asked = np.hstack([_sketch(later[name], MOST_LATER) for name in variables])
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
        gaps = np.maximum(
            (logs[:, _NEAR:] - logs[:, _NEAR - 1 : -1]) @ np.arange(_NEAR, _FAR), 1e-9
        )
        local = (_FAR - _NEAR) / gaps
        dimensions = np.minimum(local, np.median(local))
        chance = _NEAR * np.exp(dimensions * (logs[:, 0] - logs[:, _NEAR - 1]))
        copied |= chance < _FALSE_ALARMS / len(asked)
    if count := int(copied.sum()):
        message = (
            f"{count:,} of {len(asked):,} rows of {later.name} repeat, or nearly repeat, the "
            f"{', '.join(variables)} of a row of {earlier.name}."
        )
        yield Finding("near-duplicates", count, "rows", message)


def _sketch(array: Array, most: int) -> Floats:
    """The first rows, each projected at random onto a few numbers, which keeps distances."""
    width, stop = math.prod(array.shape[1:]), min(len(array), most)
    signs = np.random.default_rng(0).integers(0, 2, (width, _SKETCH), np.int8) * 2 - 1
    projection = signs.astype(np.float32) if width > _SKETCH else np.eye(width, dtype=np.float32)
    step = rows_per_block(8 * width, array.chunk_rows)
    blocks = (array.read(start, min(start + step, stop)) for start in range(0, stop, step))
    flat = (np.nan_to_num(block.reshape(len(block), width).astype(float)) for block in blocks)
    return np.vstack([np.empty((0, projection.shape[1])), *(rows @ projection for rows in flat)])


def _nearest(known: Floats, asked: Floats) -> Floats:
    """Each asked row's distances to its nearest known rows, in rising order."""
    count, norms = min(_FAR, len(known)), np.square(known).sum(axis=1)
    found = []
    for rows in np.array_split(asked, 1 + len(asked) * len(known) // _DISTANCES_AT_ONCE):
        nearest = np.argpartition(norms - 2 * rows @ known.T, count - 1, axis=1)[:, :count]
        found.append(np.sort(np.linalg.norm(known[nearest] - rows[:, None], axis=2), axis=1))
    return np.vstack(found)
