"""Bringing predictions into the contract's units. A difference takes no offset."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from spectrove.array_types import Floats
from spectrove.datasets.array import Array
from spectrove.datasets.schema import RECORD
from spectrove.errors import InputError
from spectrove.geo.units import conversion
from spectrove.scoring.predictions import Block, Expected, Predictions

_Labels = Callable[[str], Array | None]

_SAMPLED_ROWS = 12
_FAR_NEARER = 4


def in_expected_units(
    predictions: Predictions, expected: Expected, labels: _Labels = lambda variable: None
) -> tuple[Predictions, list[str]]:
    """Predictions converted from any other units that they declare, with a note for each.

    `labels` gives a variable's true values, which show when an offset makes no sense.
    """
    changes, notes = {}, []
    for name, wanted in expected.variables.items():
        if (change := _scale_and_offset(predictions, expected, name, labels)) != (1, 0):
            changes[name], units = change, predictions.variables[name].units
            notes.append(f"{name} was converted from {units} to {wanted.units}.")

    def converted(block: Block) -> Block:
        changed = dict(block)
        for name, (scale, offset) in changes.items():
            changed[name] = block[name].astype(float) * scale + offset
        return changed

    read, take = predictions.read, predictions.take
    converted_take = (lambda rows: converted(take(rows))) if take else None
    return replace(predictions, read=lambda part: converted(read(part)), take=converted_take), notes


def _scale_and_offset(
    predictions: Predictions, expected: Expected, name: str, labels: _Labels
) -> tuple[float, float]:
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
    if offset and given.is_difference is None and (true := labels(name)) is not None:
        dim = given.dims[0]
        rows = _spread_over(predictions.sizes[dim])
        parts = [predictions.read({dim: slice(row, row + 1)})[name] for row in rows]
        apart = _mean(np.concatenate(parts)) * scale - _mean(true.take(_spread_over(len(true))))
        if _FAR_NEARER * abs(apart) < abs(apart + offset):
            raise InputError(
                f"{mismatch} Its values fit the labels only without the offset of {offset:g}. If "
                "they are anomalies or differences, give the variable the attribute units_metadata"
                " = 'temperature: difference'. If not, correct its 'units', or say 'temperature: "
                "on_scale' there."
            )
    return scale, offset


def _spread_over(rows: int) -> list[int]:
    return sorted({row * rows // _SAMPLED_ROWS for row in range(_SAMPLED_ROWS)})


def _mean(values: Floats) -> float:
    finite = values[np.isfinite(values)]
    return float(finite.mean(dtype=float)) if finite.size else np.nan
