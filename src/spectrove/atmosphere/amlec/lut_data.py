"""The challenge's HDF5 files: `LUTdata`, whichever way round it was written, and its header."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from spectrove.atmosphere.amlec import LUT_DATA, RADIANCE
from spectrove.atmosphere.variable_names import FUNCTIONS
from spectrove.datasets.schema import MAX_ROWS, Columns
from spectrove.errors import InputError
from spectrove.io.files import LocalFile
from spectrove.io.hdf5 import Hdf5Array, Hdf5File, open_hdf5

HEADERS = ("LUTheader", "LUTHeader")

_TAKEN = {*FUNCTIONS, RADIANCE, "reflectance", "record", "record_id", "wavelength"}
_MAX_WAVELENGTHS = 1_000_000
# Where records don't come first, each run of them takes a pass over the file. A power of two would
# put a whole spectrum in one set of the CPU's cache.
_RECORDS_A_PASS = 496


def scenario_of(wavelengths: NDArray[np.float64]) -> str | None:
    """Scenario A spans 400 to 2500 nm, and B 2000 to 2100 nm."""
    if wavelengths.min() > 1900 and wavelengths.max() < 2200:
        return "B"
    return "A" if wavelengths.min() < 1900 else None


def listed_names(value: object) -> list[str]:
    """The names in an attribute, which is comma-separated text or a list."""
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value or "")
    return [name for item in text.split(",") if (name := item.strip(" \0"))]


def function_order(file: Hdf5File) -> list[str]:
    """The six functions in the order of the file's blocks."""
    ours = {name.lower(): name for name in FUNCTIONS}
    theirs = listed_names(file.attribute("outnames")) or list(FUNCTIONS)
    if sorted(name.lower() for name in theirs) != sorted(ours):
        raise InputError(
            f"{file.origin} says in outnames that it holds {','.join(theirs):.200}. It must hold "
            f"{','.join(FUNCTIONS)}."
        )
    return [ours[name.lower()] for name in theirs]


def wavelengths_of(file: Hdf5File) -> NDArray[np.float64]:
    array = file.array("wvl")
    if sum(size > 1 for size in array.shape) != 1 or max(array.shape) > _MAX_WAVELENGTHS:
        raise InputError(f"{file.origin}: wvl has the shape {array.shape}. It must be one row.")
    return array.read().ravel().astype(np.float64)


@dataclass(frozen=True)
class LutData:
    """An array with one or more spectra for each record, and the meaning of its axes."""

    array: Hdf5Array
    names: Sequence[str]
    axes: tuple[int, ...]
    """The array's axes of record and of long vector, or of record, function and wavelength."""

    @staticmethod
    def fitting(
        array: Hdf5Array, names: Sequence[str], wavelengths: int, records: int | None
    ) -> list["LutData"]:
        """Each way to read `array` as this many records, or as any number of them."""
        rank = len(array.shape)
        rest = {2: [len(names) * wavelengths], 3: [len(names), wavelengths]}.get(rank)
        return [
            LutData(array, names, axes)
            for axes in (itertools.permutations(range(rank)) if rest else ())
            if [array.shape[axis] for axis in axes[1:]] == rest
            and records in (None, array.shape[axes[0]])
        ]

    @staticmethod
    def only(readings: Sequence["LutData"], origin: str) -> "LutData":
        if len(readings) > 1:
            raise InputError(
                f"{origin}: the axes of {LUT_DATA}, of shape {readings[0].array.shape}, can't be "
                "told apart, as two have one length. Write it in another shape."
            )
        return readings[0]

    @property
    def records(self) -> int:
        return self.array.shape[self.axes[0]]

    @property
    def chunk_rows(self) -> int:
        """Runs of this many records are read with no waste."""
        if self.array.chunks:
            return self.array.chunks[self.axes[0]]
        return 1 if self.axes[0] == 0 else _RECORDS_A_PASS

    def read(self, start: int, stop: int) -> dict[str, NDArray[Any]]:
        stored = self.array.read(self.axes[0], start, stop).transpose(self.axes)
        if stored.ndim == 3:
            return {name: stored[:, at] for at, name in enumerate(self.names)}
        return dict(zip(self.names, np.split(stored, len(self.names), axis=1), strict=True))


def write_lut_data(
    file: h5py.File,
    names: Sequence[str],
    records: int,
    wavelengths: NDArray[np.float64],
    blocks: Iterable[tuple[slice, Mapping[str, NDArray[Any]]]],
) -> None:
    """Write `wvl`, and `LUTdata` as one long vector for each record."""
    file["wvl"] = wavelengths[np.newaxis]
    file.attrs["outnames"] = np.bytes_(",".join(names))
    data = file.create_dataset(LUT_DATA, (records, len(names) * len(wavelengths)), np.float32)
    for rows, block in blocks:
        data[rows] = np.concatenate([block[name] for name in names], axis=1, dtype=np.float32)


@dataclass(frozen=True)
class ScenarioGrid:
    """What a scenario's files have in common."""

    wavelengths: NDArray[np.float64]
    parameters: tuple[str, ...]
    model: str


@dataclass(frozen=True)
class TableFile:
    """All of a file but its spectra."""

    file: LocalFile
    grid: ScenarioGrid
    records: int
    header: NDArray[np.float64] | None
    """A row for each record, and a column for each parameter."""
    ids: list[str] | None
    names: Sequence[str]
    """The six functions in the order of their blocks, or just the radiance."""
    axes: tuple[int, ...]

    def spectra(self, start: int, stop: int) -> Columns:
        with open_hdf5(self.file) as file:
            return LutData(file.array(LUT_DATA), self.names, self.axes).read(start, stop)


def read_table_file(
    local: LocalFile, *, is_truth: bool, known: ScenarioGrid | None = None
) -> TableFile:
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
        readings = LutData.fitting(data, names, len(wavelengths), records)
        if not readings:
            raise InputError(
                f"{file.origin}: {LUT_DATA} has the wrong shape, {data.shape}. For its parameters "
                f"and wavelengths it must be ({records or 'n'}, {len(names) * len(wavelengths)})."
            )
        spectra = LutData.only(readings, file.origin)
        model = str(file.attribute("RTMname") or (known.model if known else ""))
        grid = ScenarioGrid(wavelengths, parameters, model)
        ids = _ids(file, spectra.records)
        return TableFile(local, grid, spectra.records, header, ids, names, spectra.axes)


def _header(
    file: Hdf5File, array: Hdf5Array, known: tuple[str, ...]
) -> tuple[NDArray[np.float64], tuple[str, ...]]:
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
    ids = [text.decode(errors="replace") for text in Hdf5Array(file, found).read().tolist()]
    if len(set(ids)) < records:
        raise InputError(f"{file.origin} has a record_id twice. Remove that array, or correct it.")
    return ids
