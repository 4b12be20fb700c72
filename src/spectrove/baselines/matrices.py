"""Records as rows of numbers, and the sums of their products."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from spectrove.array_types import Floats, Mask
from spectrove.baselines.interface import SplitView, Training, UnsuitedError
from spectrove.contracts.terms import Field
from spectrove.datasets.schema import RECORD
from spectrove.errors import first_few

MAX_COLUMNS = 12_000


def array_inputs(inputs: Mapping[str, Field]) -> list[str]:
    """The inputs that hold more than one value a record."""
    return [name for name, field in inputs.items() if field.dims[0] == RECORD and field.dims[1:]]


def single_inputs(inputs: Mapping[str, Field]) -> list[str]:
    """The inputs that hold one value a record."""
    return [name for name, field in inputs.items() if field.dims == (RECORD,)]


def numeric(training: Training, inputs: Sequence[str]) -> list[str]:
    """The inputs without those that hold text, which a contract does not tell from numbers."""
    train = training.train
    if found := [name for name in inputs if train[name].variable.dtype != "str"]:
        return found
    raise UnsuitedError(f"{first_few(inputs)} holds text, and this baseline needs numbers.")


def matrices(
    split: SplitView,
    variables: Sequence[str],
    rows: Mask | None = None,
    classes: Mapping[str, Sequence[str | int]] = {},
) -> Iterator[Floats]:
    """Blocks of all records or of some `rows`, with the variables side by side.

    A variable that has `classes` takes a column of zeros and ones for each.
    """
    stop = 0
    for block in split.blocks(*variables):
        columns = []
        for name, values in block.items():
            if name in classes:
                values = values[:, None] == np.array(classes[name], object)
            elif split[name].variable.dtype == "str":
                raise UnsuitedError(f"{name} holds text. List its `classes` in the contract.")
            elif not np.isfinite(values).all():
                raise UnsuitedError(
                    f"{name} is NaN or infinite in row "
                    f"{stop + np.argwhere(~np.isfinite(values))[0, 0]:,} of "
                    f"{split.description.name}. Fill in or remove such records, or use another "
                    "baseline."
                )
            columns.append(values.reshape(len(values), -1))
        start, stop = stop, stop + len(columns[0])
        matrix = np.concatenate(columns, axis=1, dtype=np.float64)
        if len(matrix := matrix if rows is None else matrix[rows[start:stop]]):
            yield matrix


class Moments(NamedTuple):
    """Sums of products about the mean, of columns that are features and then targets."""

    records: int
    mean: Floats
    scatter: Floats
    """Features × features, in the upper triangle."""
    cross: Floats
    """Features × targets."""
    squares: Floats
    """Of each target."""


def moments_of(blocks: Iterable[Floats], targets: int = 0) -> Moments:
    """The moments of a stream of rows, whose last columns are so many targets.

    Blocks are merged about their own means, as in Chan, Golub and LeVeque (1979).
    """
    from scipy.linalg.blas import dgemm, dsyrk

    count = 0
    for block in blocks:
        rows, width = len(block), block.shape[1] - targets
        if width > MAX_COLUMNS:
            raise UnsuitedError(
                f"A record has {width:,} values, over this baseline's limit of {MAX_COLUMNS:,}. "
                "Use shorter records, or another baseline."
            )
        if not count:
            mean, squares = np.zeros(width + targets), np.zeros(targets)
            scatter, cross = (np.zeros((width, size), order="F") for size in (width, targets))
        centre, weight = block.mean(0), rows / (count + rows)
        if not np.isfinite(centre).all():
            raise UnsuitedError(
                "The training split holds NaN or infinite values, which this baseline can't fit. "
                "Fill them in, or use another baseline."
            )
        # Products about this point include the term for the distance between the two means.
        origin = centre - np.sqrt(1 - weight) * (centre - mean)
        x, y = block[:, :width] - origin[:width], block[:, width:] - origin[width:]
        scatter = dsyrk(1.0, x.T, 1.0, scatter, overwrite_c=True)
        if targets:
            cross = dgemm(1.0, x.T, y.T, 1.0, cross, trans_b=True, overwrite_c=True)
        count, mean, squares = (
            count + rows,
            mean + weight * (centre - mean),
            squares + (y**2).sum(0),
        )
    if count < 2:
        raise UnsuitedError(f"The training split has {count} records. Give it two or more.")
    return Moments(count, mean, scatter, cross, squares)
