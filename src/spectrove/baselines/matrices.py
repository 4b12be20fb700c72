"""Records as rows of numbers, and the sums of their products."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from spectrove.array_types import Floats, Mask
from spectrove.baselines.interface import SplitView, Training, UnsuitedError
from spectrove.contracts.terms import Field
from spectrove.datasets.schema import RECORD

MAX_COLUMNS = 12_000


def array_inputs(inputs: Mapping[str, Field]) -> list[str]:
    """The inputs that hold more than one value a record."""
    return [name for name, field in inputs.items() if field.dims[0] == RECORD and field.dims[1:]]


def features(training: Training, arrays: Sequence[str] = ()) -> list[str]:
    """Some `arrays`, or else the inputs with one value a record. Those of text are left out."""
    train, inputs = training.train, training.contract.features
    names = arrays or [name for name in inputs if inputs[name].dims == (RECORD,)]
    if found := [name for name in names if train[name].variable.dtype != "str"]:
        return found
    raise UnsuitedError(f"No input of {train.description.name} holds numbers for each record.")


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


def moments_of(
    blocks: Iterable[Floats], targets: int = 0
) -> tuple[int, Floats, Floats, Floats, Floats]:
    """The count, mean and centred sums of products of rows that end in so many targets.

    The sums are features × features (the upper triangle), features × targets, and targets squared.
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
    return count, mean, scatter, cross, squares
