"""Predictions from arrays, lists and tensors, whose rows are in the dataset's order."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from spectrove.contracts.terms import QUANTILE, STD
from spectrove.datasets.schema import RECORD
from spectrove.errors import InputError, wrong_type
from spectrove.io.spool import spool_blocks
from spectrove.metrics.forms import NORMAL, Form
from spectrove.scoring.predictions.datatypes import Block, Expected, Predictions

if TYPE_CHECKING:
    import xarray as xr


def is_plain(source: object) -> bool:
    """Whether it is an array, a list, a tensor or a dict of those, and so has no ids."""
    return isinstance(source, np.ndarray | list | tuple | dict) or hasattr(source, "__dlpack__")


def from_arrays(source: object, expected: Expected) -> "Predictions | xr.Dataset":
    """What `is_plain`, as the scorer takes it."""
    origin = f"The {type(source).__name__}"
    for name, values in source.items() if isinstance(source, dict) else ():
        if not is_plain(values):  # The ids of a Series, for one, would be ignored.
            raise wrong_type(f"{name} in the dict", values, "an array, or a DataFrame of them all")
    return from_blocks([by_variable(source, expected, expected.rows, origin)], expected, origin)


def by_variable(output: Any, expected: Expected, rows: int, origin: str) -> Block:
    """A model's output for some rows, as an array for each variable.

    One array for several variables has their values side by side, in the contract's order.
    """
    names, columns = list(expected.variables), list(getattr(output, "columns", ()))
    if isinstance(output, Mapping) or columns != list(range(len(columns))):
        arrays = {
            name: _as_array(output[name], rows if name != QUANTILE else 0, origin)
            for name in output
        }
    elif isinstance(output, tuple) and len(output) == 2 and expected.probabilistic:
        mean, std = (
            _columns(_as_array(part, rows, origin), expected, rows, origin) for part in output
        )
        arrays = mean | {name + STD: std[name] for name in std}
    elif len(names) > 1:
        arrays = _columns(_as_array(output, rows, origin), expected, rows, origin)
    else:
        arrays = {names[0]: (values := _as_array(output, rows, origin))}
        has_members = expected.probabilistic and values.ndim > len(expected.shape(names[0]))
        if has_members and values.shape[-1] in (2, expected.rows):
            raise InputError(
                f"{origin} has the shape {values.shape}, which is ambiguous. Give a tuple (mean, "
                f"std), or {{{names[0]!r}: members}} with the members on the last axis."
            )
    for name in arrays.keys() & expected.variables.keys():
        shape, classes = (rows, *expected.shape(name)[1:]), expected.variables[name].classes
        for key in arrays.keys() & {name, name + STD}:
            if arrays[key].shape == (rows, math.prod(shape[1:])):
                arrays[key] = arrays[key].reshape(shape)
        values = arrays[name]
        if classes and values.shape == (rows, len(classes)) and values.dtype.kind == "f":
            if np.isnan(values).any():
                raise InputError(f"{origin} has NaN among the scores of classes. Give numbers.")
            arrays[name] = np.array(classes)[values.argmax(axis=1)]
    return arrays


def _as_array(values: Any, rows: int, origin: str) -> NDArray[Any]:
    if hasattr(values, "detach"):  # A PyTorch tensor. NumPy has no bfloat16.
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() and values.itemsize < 4 else values
    if np.ma.is_masked(values):
        return np.where(values.mask, np.nan, values.data)
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{origin} is not one array: {error}") from error
    return array[None] if rows == 1 and array.shape[:1] != (1,) else array  # It was squeezed.


def _columns(matrix: NDArray[Any], expected: Expected, rows: int, origin: str) -> dict[str, Any]:
    """Each variable's own columns of a matrix."""
    widths = [math.prod(expected.shape(name)[1:]) for name in expected.variables]
    if len(widths) > 1 and matrix.shape != (rows, sum(widths)):
        raise InputError(
            f"{origin} has the shape {matrix.shape}. Give a dict of {expected}, or those side by "
            f"side in the shape {(rows, sum(widths))}."
        )
    parts = np.split(matrix, np.cumsum(widths[:-1]), axis=1) if len(widths) > 1 else [matrix]
    return dict(zip(expected.variables, parts, strict=True))


def from_blocks(
    blocks: Iterable[object], expected: Expected, origin: str
) -> "Predictions | xr.Dataset":
    """Dicts of arrays for consecutive rows. A stream of records waits on disk, not in memory."""
    stream = iter(blocks)
    first = next(stream, {})
    expected = expected.in_form(_form(first, expected, origin))
    checked = _checked(itertools.chain([first], stream), expected, origin)
    if expected.dim == RECORD:
        is_whole = isinstance(blocks, list) and len(blocks) == 1
        held: Mapping[str, Any] = list(checked).pop() if is_whole else spool_blocks(checked)
        return Predictions.of_rows(
            origin, expected, expected.rows, lambda rows: {name: held[name][rows] for name in held}
        )
    import xarray as xr  # Records need not wait for it.

    axes = {name: (c.dims, c.values, dict(c.attrs)) for name, c in expected.coordinates.items()}
    parts = [xr.Dataset({n: (expected.variables[n].dims, x[n]) for n in x}) for x in checked]
    whole = xr.concat(parts, expected.dim) if parts[1:] else parts[0]
    return xr.decode_cf(whole.assign_coords(axes), decode_timedelta=False)


def _form(block: Any, expected: Expected, origin: str) -> Form:
    """How a block describes its uncertainty."""
    for name in expected.probabilistic[:1] if isinstance(block, Mapping) else ():
        if QUANTILE in block:
            return Form.of_quantiles(np.asarray(block[QUANTILE]), origin)
        if name + STD in block:
            return NORMAL
        if np.ndim(block.get(name, 0)) > len(expected.shape(name)):
            return Form(np.shape(block[name])[-1])
    return Form()


def _checked(blocks: Iterable[object], expected: Expected, origin: str) -> Iterator[Block]:
    """The blocks, refused unless together they are what the contract asks for."""
    remedy, records = f"Give {expected}.", 0
    for block in blocks:
        if not isinstance(block, Mapping):
            raise wrong_type(origin, block, f"a dict of arrays: {expected}")
        if block.keys() - (expected.sizes.keys() & {QUANTILE}) != expected.variables.keys():
            raise InputError(f"{origin} has the variables {list(block)}. {remedy}")
        arrays = {name: np.asarray(block[name]) for name in expected.variables}
        rows = next(iter(arrays.values())).shape[:1]
        for name, values in arrays.items():
            if not rows or values.shape != rows + expected.shape(name)[1:]:
                raise InputError(f"{origin} has {name} of the shape {values.shape}. {remedy}")
        records += rows[0]
        if records > expected.rows:
            raise InputError(f"{origin} has more than {expected.rows:,} records. {remedy}")
        specs = expected.variables
        yield {name: specs[name].checked(arrays[name], f"{origin} ({name})") for name in arrays}
    if records < expected.rows:
        raise InputError(f"{origin} has only {records:,} records. {remedy}")
