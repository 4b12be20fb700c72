"""One of the challenge's HDF5 files, and a table as a source of rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import h5py
import numpy as np
from numpy.typing import NDArray

from spectrove.atmosphere import variable_names
from spectrove.atmosphere.amlec.lut_data import (
    LUT_DATA,
    Spectra,
    function_order,
    listed_names,
    wavelengths_of,
)
from spectrove.datasets.schema import MAX_ROWS, Columns, Description
from spectrove.errors import InputError
from spectrove.io.files import LocalFile
from spectrove.io.hdf5 import Hdf5Array, Hdf5File, open_hdf5

Floats = NDArray[np.float64]

RADIANCE = "radiance"
HEADERS = ("LUTheader", "LUTHeader")
_TAKEN = {*variable_names.FUNCTIONS, RADIANCE, "reflectance", "record", "record_id", "wavelength"}


@dataclass(frozen=True)
class Grid:
    """What a scenario's files have in common."""

    wavelengths: Floats
    parameters: tuple[str, ...]
    model: str


@dataclass(frozen=True)
class TableFile:
    """All of a file but its spectra."""

    file: LocalFile
    grid: Grid
    records: int
    header: Floats | None
    """A row for each record, and a column for each parameter."""
    ids: list[str] | None
    names: Sequence[str]
    """The six functions in the order of their blocks, or just the radiance."""
    axes: tuple[int, ...]

    def spectra(self, start: int, stop: int) -> Columns:
        with open_hdf5(self.file) as file:
            return Spectra(file.array(LUT_DATA), self.names, self.axes).read(start, stop)


def read_table_file(local: LocalFile, *, is_truth: bool, known: Grid | None = None) -> TableFile:
    """A truth file may leave its grid to the training table's, which is `known`."""
    with open_hdf5(local) as file:
        data = file.array(LUT_DATA)
        wavelengths = known.wavelengths if known and not file.find("wvl") else wavelengths_of(file)
        if not (np.diff(wavelengths) > 0).all() or not np.isfinite(wavelengths).all():
            raise InputError(f"{file.origin}: wvl does not ascend. Sort it, and {LUT_DATA} too.")
        header, parameters = None, known.parameters if known else ()
        if stored := file.find(*HEADERS):
            header, parameters = _header(file, file.array(stored), parameters)
        elif not is_truth:
            raise InputError(
                f"{file.origin} has no LUTheader, so it is no training table. If it holds "
                "predictions, use `spectrove score`."
            )
        records = None if header is None else len(header)
        names = [RADIANCE] if is_truth else function_order(file)
        readings = Spectra.fitting(data, names, len(wavelengths), records)
        if not readings:
            raise InputError(
                f"{file.origin}: {LUT_DATA} has the wrong shape, {data.shape}. For its parameters "
                f"and wavelengths it must be ({records or 'n'}, {len(names) * len(wavelengths)})."
            )
        spectra = Spectra.only(readings, file.origin)
        grid = Grid(
            wavelengths,
            parameters,
            str(file.attribute("RTMname") or (known.model if known else "")),
        )
        ids = _ids(file, spectra.records)
        return TableFile(local, grid, spectra.records, header, ids, names, spectra.axes)


def _header(
    file: Hdf5File, array: Hdf5Array, known: tuple[str, ...]
) -> tuple[Floats, tuple[str, ...]]:
    names = tuple(listed_names(file.attribute("varnames", array.dataset))) or known
    place = f"{file.origin}: {array.name[1:]}"
    if not names:
        raise InputError(f"{place} has no varnames. Add that attribute, such as 'O3STR,H2OSTR'.")
    for name in names:
        if names.count(name) > 1 or name in _TAKEN or not re.fullmatch(r"[^\W_]\w{0,99}", name):
            raise InputError(f"{place} has the parameter {name!r:.60}. Give it a name of its own.")
    if (
        len(array.shape) != 2
        or len(names) not in array.shape
        or not 0 < np.prod(array.shape) <= MAX_ROWS
    ):
        raise InputError(f"{place} has the shape {array.shape}, and {len(names)} varnames.")
    if array.shape[0] == array.shape[1] > 1:
        raise InputError(
            f"{place} is square, so its records can't be told apart from its parameters. Add or "
            "remove a record."
        )
    values = array.read().astype(np.float64)
    return values if array.shape[1] == len(names) else values.T, names


def _ids(file: Hdf5File, records: int) -> list[str] | None:
    """The ids that our own export adds."""
    found = file.member("record_id") if file.find("record_id") else None
    if not isinstance(found, h5py.Dataset) or found.shape != (records,) or found.dtype.kind != "S":
        return None
    ids = [each.decode(errors="replace") for each in Hdf5Array(file, found).read().tolist()]
    if len(set(ids)) < records:
        raise InputError(f"{file.origin} has a record_id twice. Remove that array, or correct it.")
    return ids


@dataclass(frozen=True)
class TableSource:
    description: Description
    whole: Columns
    """The variables over wavelength alone."""
    columns: Columns
    """Those with one value a record."""
    table: TableFile | None
    origin: str
    """The file that holds its spectra, or else its inputs."""

    def constants(self) -> Columns:
        return self.whole

    def rows(self, dim: str, start: int, stop: int) -> Columns:
        spectra = self.table.spectra(start, stop) if self.table else {}
        return {name: each[start:stop] for name, each in self.columns.items()} | spectra
