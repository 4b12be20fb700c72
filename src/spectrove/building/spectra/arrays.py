"""Spectra and labels in the arrays of one file."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from spectrove.building.spectra.gathering import Gathered, transposed
from spectrove.building.spectra.labels import Records, records_of
from spectrove.building.spectra.layout import Layout, variable_name
from spectrove.errors import InputError, first_few
from spectrove.geo.decoding import decoded, masked
from spectrove.io.array_files import UNNAMED, ArrayFile, FileArray
from spectrove.io.files import readable
from spectrove.io.tables import Table
from spectrove.progress import progress


def _decoded(values: NDArray[Any], array: FileArray) -> NDArray[Any]:
    """Stored values unpacked as CF says. Only a netCDF variable has a default fill value."""
    if values.dtype.kind == "S" and values.ndim == 2 and values.itemsize == 1:  # netCDF 3's text.
        return np.array([b"".join(row) for row in values])
    if values.dtype.kind not in "fiu" or not (array.attrs or array.dims):
        return values
    dims = [f"dim{axis}" for axis in range(values.ndim)]
    with readable(array.origin, "CF"):
        variable = decoded(xr.Dataset({"values": (dims, values, array.attrs)})).variables["values"]
        return (masked(variable) if array.dims else variable).to_numpy()


def _note_units(into: Gathered, name: str, array: FileArray) -> None:
    if (units := str(array.attrs.get("units", ""))) and " since " not in units:
        into.units[name] = units


def array_records(file: ArrayFile, layout: Layout, named: list[str], into: Gathered) -> Records:
    """The `named` arrays as the variables of records. An NPY file's columns take those names."""
    if UNNAMED in file.openers:
        values = file[UNNAMED].read()
        columns = [values] if len(named) == 1 else list(values.reshape(len(values), -1).T)
    else:
        columns = [_decoded(file[name].read(), file[name]) for name in named]
        for name in named:
            _note_units(into, variable_name(name), file[name])
    if len(columns) != len(named) or len({len(column) for column in columns}) != 1:
        raise InputError(
            f"{file.origin} has arrays of the shapes {first_few(c.shape for c in columns)} for "
            f"{first_few(named) or 'no label'}. Name each, and give them one row a spectrum."
        )
    return records_of(Table(file.origin, named, len(columns[0]), columns.__getitem__), layout)


def read_arrays(file: ArrayFile, layout: Layout, into: Gathered) -> None:
    layout.refuse("arrays", "skip_lines")
    if not layout.spectrum and UNNAMED not in file.openers:
        raise InputError(f"Name the spectra with --spectrum: one of {first_few(file.openers, 20)}.")
    array, axis = file[layout.spectrum or UNNAMED], layout.axis_values
    if len(array.shape) != 2:
        raise InputError(
            f"{array.origin} has the shape {array.shape}. Name a matrix of spectra, or store "
            "records of another shape with spectrove.save."
        )
    is_by_column = array.is_reversed != layout.transposed
    along = array.dims[0 if is_by_column else 1] if len(array.dims) == 2 else ""
    if axis is not None:
        layout.refuse("an import with --axis-values", "axis")
    elif key := layout.axis or (along if along in file.openers else ""):
        axis = _decoded((stored := file[key]).read(), stored)
        if axis.dtype.kind not in "fiu" or (along and stored.dims not in ((), (along,))):
            raise InputError(
                f"{stored.origin} is no axis of numbers for these spectra. Name another with "
                "--axis, or add --transposed if each spectrum is a column."
            )
        axis, into.axis_name = axis.astype(np.float64), variable_name(key)
        _note_units(into, into.axis_name, stored)
    _note_units(into, variable_name(layout.spectrum, "spectrum"), array)
    blocks = (_decoded(block, array) for block in array.blocks())
    with progress("reading", array.shape[is_by_column]) as advance:
        for block in transposed(blocks) if is_by_column else blocks:
            into.add(axis, block, array.origin)
            advance(len(block))
