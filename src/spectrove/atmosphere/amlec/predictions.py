"""Predictions in the emulation challenge's HDF5: `LUTdata`, with rows in the test set's order."""

import math
import re
from collections.abc import Iterable, Mapping

import h5py
import numpy as np
from numpy.typing import NDArray

from spectrove.atmosphere.amlec import LUT_DATA, lut_data
from spectrove.atmosphere.amlec.lut_data import LutData, scenario_of
from spectrove.atmosphere.variable_names import FUNCTIONS
from spectrove.datasets.schema import RECORD
from spectrove.errors import InputError
from spectrove.io.hdf5 import Hdf5File
from spectrove.scoring.predictions import (
    Block,
    Coordinate,
    Expected,
    Predictions,
    Quantity,
    as_floats,
    declared_runtime,
    in_whole_runs,
    rows_per_block,
)
from spectrove.scoring.predictions.writing import OutputFile

_WAVELENGTH = "wavelength"
_USUAL_WAVELENGTHS = {"A": 4205, "B": 2381}


def read_predictions(file: Hdf5File, expected: Expected) -> Predictions:
    array, names = file.array(LUT_DATA), lut_data.function_order(file)
    wavelengths = lut_data.wavelengths_of(file) if file.find("wvl") else None
    _check_scenario(file, array.shape, wavelengths, expected)
    count = expected.sizes[_WAVELENGTH]
    readings = LutData.fitting(array, names, count, expected.rows)
    if not readings:
        raise InputError(
            f"{file.origin}: {LUT_DATA} has the wrong shape, {array.shape}: "
            f"{_misfit(LutData.fitting(array, names, count, None), array.shape, expected)} "
            f"Give ({expected.rows}, {len(names) * count}) or ({expected.rows}, 6, {count})."
        )
    spectra = LutData.only(readings, file.origin)

    def read(part: Mapping[str, slice]) -> Block:
        start, stop, _ = part.get(RECORD, slice(None)).indices(expected.rows)
        return {name: as_floats(values) for name, values in spectra.read(start, stop).items()}

    block_rows = rows_per_block(6 * count * array.dtype.itemsize, spectra.chunk_rows)
    is_mapped = array.offset is not None and spectra.axes[0] == 0
    grid = {} if wavelengths is None else {_WAVELENGTH: Coordinate((_WAVELENGTH,), wavelengths)}
    return Predictions(
        origin=file.origin,
        variables={name: Quantity(wanted.dims) for name, wanted in expected.variables.items()},
        sizes=expected.sizes,
        read=read if is_mapped else in_whole_runs(read, block_rows, expected.rows),
        block_rows=block_rows,
        coordinates=grid,
        runtime=declared_runtime(file.attribute("runtime"), file.origin),
    )


def _check_scenario(
    file: Hdf5File,
    shape: tuple[int, ...],
    wavelengths: NDArray[np.float64] | None,
    expected: Expected,
) -> None:
    count, grid = expected.sizes[_WAVELENGTH], expected.coordinates.get(_WAVELENGTH)
    ours = scenario_of(grid.values) if grid else _scenario_by_shape([count])
    if wavelengths is not None:
        theirs = scenario_of(wavelengths)
    elif {count, 6 * count}.isdisjoint(shape):
        named = re.search(r"_([AB])[12]\.\w+$", file.origin)
        theirs = _scenario_by_shape(shape) or (named[1] if named else None)
    else:
        theirs = ours
    if ours and theirs and theirs != ours:
        raise InputError(
            f"{file.origin} is for scenario {theirs}, and this contract is of scenario {ours}. "
            "Name the other file, or the other contract."
        )
    if wavelengths is not None and len(wavelengths) != count:
        raise InputError(
            f"{file.origin} is on another wavelength grid: its wvl has {len(wavelengths)} points "
            f"from {wavelengths[0]:g} to {wavelengths[-1]:g} nm. Predict at the dataset's {count}."
        )


def _scenario_by_shape(shape: Iterable[int]) -> str | None:
    fits = (name for name, n in _USUAL_WAVELENGTHS.items() if not {n, 6 * n}.isdisjoint(shape))
    return next(fits, None)


def _misfit(other_counts: list[LutData], shape: tuple[int, ...], expected: Expected) -> str:
    if other_counts:
        return f"it has {other_counts[0].records} records, and the split has {expected.rows}."
    per_record = math.prod(shape) // expected.rows
    if expected.rows in shape and per_record == expected.sizes[_WAVELENGTH]:
        return "it has one spectrum for each record, and not the six functions."
    if expected.rows in shape and per_record % 6 == 0:
        return f"it is on another wavelength grid, of {per_record // 6} points."
    return "it fits neither the records nor the wavelengths."


def write_functions(file: OutputFile) -> None:
    wavelengths = file.expected.coordinates[_WAVELENGTH].values
    with file.open() as stream, h5py.File(stream, "w") as hdf5:
        lut_data.write_lut_data(hdf5, list(FUNCTIONS), file.expected.rows, wavelengths, file.blocks)
        if file.runtime is not None:
            hdf5.attrs["runtime"] = file.runtime
