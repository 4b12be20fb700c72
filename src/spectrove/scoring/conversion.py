"""Bringing predictions into the contract's units. A difference takes no offset."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from spectrove.contracts.contract import BenchmarkContract
from spectrove.datasets.context import Context
from spectrove.datasets.schema import RECORD
from spectrove.errors import InputError, MissingError
from spectrove.geo.units import conversion
from spectrove.scoring.predictions import Block, Expected, Predictions

T = TypeVar("T")

_SAMPLED_ROWS = 12
_FAR_NEARER = 4


def in_expected_units(
    predictions: Predictions, expected: Expected, typical: Callable[[str], float] | None = None
) -> tuple[Predictions, list[str]]:
    """Predictions converted from any other units that they declare, with a note for each.

    `typical` gives a variable's usual true value, by which a senseless offset is told.
    """
    changes, notes = {}, []
    for name, wanted in expected.variables.items():
        if (change := _change(predictions, expected, name, typical)) != (1, 0):
            changes[name], units = change, predictions.variables[name].units
            notes.append(f"{name} was converted from {units} to {wanted.units}.")

    def converting(read: Callable[[T], Block]) -> Callable[[T], Block]:
        def converted(part: T) -> Block:
            block = dict(read(part))
            for name, (scale, offset) in changes.items():
                block[name] = block[name].astype(float) * scale + offset
            return block

        return converted

    if not changes:
        return predictions, notes
    take = converting(predictions.take) if predictions.take else None
    return replace(predictions, read=converting(predictions.read), take=take), notes


def _change(
    predictions: Predictions, expected: Expected, name: str, typical: Callable[[str], float] | None
) -> tuple[float, float]:
    """The scale and the offset for one variable."""
    given, wanted = predictions.variables[name], expected.variables[name]
    if not given.units or not wanted.units:
        return 1, 0
    if expected.dim == RECORD and given.units == "1" != wanted.units:
        raise InputError(
            f"{predictions.origin} gives {name} the units '1', which xarray may have copied "
            f"from an input. Give it in {wanted.units}, with that as its 'units' attribute."
        )
    mismatch = (
        f"{predictions.origin} gives {name} in {given.units!r}, and the contract asks for "
        f"{wanted.units!r}."
    )
    try:
        scale, offset = conversion(given.units, wanted.units)
    except InputError as error:
        raise InputError(
            f"{mismatch} Predict that quantity, or correct the 'units' attribute."
        ) from error
    if offset and wanted.is_difference and given.is_difference is False:
        raise InputError(
            f"{mismatch} The contract's is a difference, and the file's 'units_metadata' says "
            "that its values are on the scale. Predict the difference, or correct the attribute."
        )
    if wanted.is_difference or given.is_difference:
        return scale, 0
    if offset and given.is_difference is None and typical:
        dim = given.dims[0]
        rows = _spread_over(predictions.sizes[dim])
        parts = [predictions.read({dim: slice(row, row + 1)})[name] for row in rows]
        apart = _mean(np.concatenate(parts)) * scale - typical(name)
        if _FAR_NEARER * abs(apart) < abs(apart + offset):
            raise InputError(
                f"{mismatch} Its values fit the labels only without the offset of {offset:g}. If "
                "they are anomalies or differences, give the variable the attribute units_metadata"
                " = 'temperature: difference'. If not, correct its 'units', or say 'temperature: "
                "on_scale' there."
            )
    return scale, offset


def typical_label(contract: BenchmarkContract, split: str, context: Context, name: str) -> float:
    """The rough mean of a split's labels, or else of the training labels; NaN with neither.

    Gated labels are never used, as a refusal would tell something of them.
    """
    parts = [contract.parts[key] for key in (split, "train") if key in contract.parts]
    for dataset_name in (name for part in parts for name in part.datasets):
        with suppress(MissingError):
            dataset = context.dataset(dataset_name)
            if name in dataset and dataset.description.truth_access != "gated":
                return _mean(dataset[name].take(_spread_over(len(dataset[name]))))
    return np.nan


def _spread_over(rows: int) -> list[int]:
    return sorted({row * rows // _SAMPLED_ROWS for row in range(_SAMPLED_ROWS)})


def _mean(values: NDArray[Any]) -> float:
    finite = values[np.isfinite(values)]
    return float(finite.mean(dtype=float)) if finite.size else np.nan
