"""The challenge's files, one at a time: tables, test inputs and the surface's reflectance."""

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from spectrove.array_types import Floats
from spectrove.atmosphere.amlec import LUT_DATA, RADIANCE
from spectrove.atmosphere.variable_names import FUNCTIONS
from spectrove.datasets.schema import MAX_ROWS, Columns
from spectrove.errors import InputError
from spectrove.io.files import LocalFile
from spectrove.io.tables import read_matrix
from spectrove.scoring.predictions.datatypes import PlacedBlocks

if TYPE_CHECKING:
    from spectrove.io.hdf5 import Hdf5Array, Hdf5File

_TAKEN = {*FUNCTIONS, RADIANCE, "reflectance", "record", "record_id", "wavelength"}
_MAX_WAVELENGTHS = 1_000_000


def scenario_of(wavelengths: Floats) -> str | None:
    """Scenario A spans 400 to 2500 nm, and B 2000 to 2100 nm."""
    if wavelengths.min() > 1900 and wavelengths.max() < 2200:
        return "B"
    return "A" if wavelengths.min() < 1900 else None


def listed_names(value: object) -> list[str]:
    """The names in an attribute, which is comma-separated text or a list."""
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value or "")
    return [name for item in text.split(",") if (name := item.strip(" \0"))]


def function_order(file: "Hdf5File") -> list[str]:
    """The six functions in the order of the file's blocks."""
    ours = {name.lower(): name for name in FUNCTIONS}
    theirs = listed_names(file.attribute("outnames")) or list(FUNCTIONS)
    if sorted(name.lower() for name in theirs) != sorted(ours):
        raise InputError(
            f"{file.origin} says in outnames that it holds {','.join(theirs):.200}. It must hold "
            f"{','.join(FUNCTIONS)}."
        )
    return [ours[name.lower()] for name in theirs]


def wavelengths_of(file: "Hdf5File") -> Floats:
    array = file.array("wvl")
    if sum(size > 1 for size in array.shape) != 1 or max(array.shape) > _MAX_WAVELENGTHS:
        raise InputError(f"{file.origin}: wvl has the shape {array.shape}. It must be one row.")
    return array.read().ravel().astype(np.float64)


@dataclass(frozen=True)
class LutLayout:
    """How `LUTdata` holds one or more named spectra for each record."""

    names: Sequence[str]
    axes: tuple[int, ...]
    """The array's axes of record and of long vector, or of record, function and wavelength."""
    records: int

    @classmethod
    def of(cls, file: "Hdf5File", names: Sequence[str], points: int, records: int | None) -> Self:
        """The only layout with spectra of this many points, and with this many records if known."""
        shape, count = file.array(LUT_DATA).shape, len(names)
        rest = {2: [count * points], 3: [count, points]}.get(len(shape))
        orders = itertools.permutations(range(len(shape))) if rest else ()
        near = [axes for axes in orders if [shape[axis] for axis in axes[1:]] == rest]
        fitting = [axes for axes in near if records in (None, shape[axes[0]])]
        if len(fitting) == 1:
            return cls(names, fitting[0], shape[fitting[0][0]])
        per_record = math.prod(shape) // records if records and records in shape else 0
        if fitting:
            fault = "two of its axes have one length, and can't be told apart"
        elif near:
            fault = f"it has {shape[near[0][0]]} records, and the split has {records}"
        elif per_record == points:
            fault = "it has one spectrum for each record, and not the six functions"
        elif per_record and per_record % count == 0:
            fault = f"it is on another wavelength grid, of {per_record // count} points"
        else:
            fault = "it fits neither the records nor the wavelengths"
        raise InputError(
            f"{file.origin}: {LUT_DATA} has the wrong shape, {shape}: {fault}. Give "
            f"({records or 'n'}, {count * points}) or ({records or 'n'}, {count}, {points})."
        )

    def read(self, array: "Hdf5Array", start: int, stop: int) -> Columns:
        stored = array.read(self.axes[0], start, stop).transpose(self.axes)
        spectra = stored.swapaxes(0, 1) if stored.ndim == 3 else np.hsplit(stored, len(self.names))
        return dict(zip(self.names, spectra, strict=True))


def write_lut_data(
    file: Any, names: Sequence[str], records: int, wavelengths: Floats, blocks: PlacedBlocks
) -> None:
    """Write `wvl`, and `LUTdata` as one long vector for each record."""
    file["wvl"] = wavelengths[np.newaxis]
    file.attrs["outnames"] = np.bytes_(",".join(names))
    data = file.create_dataset(LUT_DATA, (records, len(names) * len(wavelengths)), np.float32)
    for rows, block in blocks:
        data[rows] = np.concatenate([block[name] for name in names], axis=1, dtype=np.float32)


@dataclass(frozen=True)
class TableFile:
    """All of a table but its spectra."""

    file: LocalFile
    wavelengths: Floats
    parameters: list[str]
    model: str
    header: Floats | None
    """A row for each record, and a column for each parameter."""
    ids: list[str] | None
    layout: LutLayout | None
    """None for test inputs that come without their truth."""
    reflectance: Floats | None = None


def read_table(local: LocalFile, *, is_truth: bool, train: TableFile | None = None) -> TableFile:
    """A truth file may leave its wavelengths and its parameters' names to the training table."""
    from spectrove.io.hdf5 import open_hdf5

    with open_hdf5(local) as file:
        grid = train.wavelengths if train and not file.find("wvl") else wavelengths_of(file)
        if not (np.diff(grid) > 0).all() or not np.isfinite(grid).all():
            raise InputError(f"{file.origin}: wvl does not ascend. Sort it, and {LUT_DATA} too.")
        header, parameters = None, train.parameters if train else []
        if stored := file.find("LUTheader", "LUTHeader"):
            header, parameters = _header(file, file.array(stored), parameters)
        elif not is_truth:
            raise InputError(
                f"{file.origin} has no LUTheader, so it is no training table. If it holds "
                "predictions, use `spectrove score`."
            )
        if train and not (
            (parameters, len(grid)) == (train.parameters, len(train.wavelengths))
            and np.allclose(grid, train.wavelengths, rtol=1e-6)
        ):
            raise InputError(
                f"{file.origin} has another wavelength grid, or other parameters, than the "
                "training table of its scenario. Is it for the other scenario?"
            )
        names = [RADIANCE] if is_truth else function_order(file)
        layout = LutLayout.of(file, names, len(grid), None if header is None else len(header))
        model = str(file.attribute("RTMname") or (train.model if train else ""))
        return TableFile(local, grid, parameters, model, header, _ids(file, layout.records), layout)


def _header(file: "Hdf5File", array: "Hdf5Array", known: list[str]) -> tuple[Floats, list[str]]:
    names = listed_names(file.attribute("varnames", array.dataset)) or known
    place, shape = f"{file.origin}: {array.name[1:]}", array.shape
    if not names:
        raise InputError(f"{place} has no varnames. Add that attribute, such as 'O3STR,H2OSTR'.")
    for name in names:
        if names.count(name) > 1 or name in _TAKEN or not re.fullmatch(r"[^\W_]\w{0,99}", name):
            raise InputError(f"{place} has the parameter {name!r:.60}. Give it a name of its own.")
    if len(shape) != 2 or len(names) not in shape or not 0 < np.prod(shape) <= MAX_ROWS:
        raise InputError(f"{place} has the shape {shape}, and {len(names)} varnames.")
    if shape[0] == shape[1] > 1:
        raise InputError(
            f"{place} is square, so its records can't be told apart from its parameters. Add or "
            "remove a record."
        )
    values = array.read().astype(np.float64)
    return values if shape[1] == len(names) else values.T, names


def _ids(file: "Hdf5File", records: int) -> list[str] | None:
    """The ids that our own export adds."""
    from spectrove.io.hdf5 import Hdf5Array

    found: Any = file.find("record_id") and file.member("record_id")
    if getattr(found, "shape", None) != (records,) or found.dtype.kind != "S":
        return None
    ids = [text.decode(errors="replace") for text in Hdf5Array(file, found).read().tolist()]
    if len(set(ids)) < records:
        raise InputError(f"{file.origin} has a record_id twice. Remove that array, or correct it.")
    return ids


def with_inputs(table: TableFile, file: LocalFile) -> TableFile:
    """A test set with the inputs in a CSV file, unless it has the same ones unrounded."""
    matrix, parameters = read_matrix(file), table.parameters
    if len(parameters) not in matrix.shape:
        raise InputError(
            f"{file.origin} has {len(matrix)} rows of {matrix.shape[1]} numbers. It must have a "
            f"row for each of {', '.join(parameters)}, and no header."
        )
    listed = matrix.T if len(matrix) == len(parameters) else matrix
    header = listed if table.header is None else table.header
    is_as_long = table.layout is None or table.layout.records == len(listed)
    if not is_as_long or not np.allclose(listed, header, rtol=1e-3, atol=1e-4, equal_nan=True):
        raise InputError(
            f"{file.origin} has other records than {table.file.origin}. Use the two files of one "
            "release."
        )
    return replace(table, header=header)


def with_reflectance(table: TableFile, file: LocalFile) -> TableFile:
    """A test set with the surface's reflectance at its wavelengths, by a cubic spline."""
    from scipy.interpolate import CubicSpline

    matrix, grid = read_matrix(file), table.wavelengths
    if min(matrix.shape) < 2 or not np.isfinite(matrix[:, :2]).all():
        raise InputError(f"{file.origin} needs nm and reflectance in its first two columns.")
    nodes, first = np.unique(matrix[:, 0], return_index=True)
    if grid[0] < 0.9 * nodes[0] or grid[-1] > 1.1 * nodes[-1]:
        raise InputError(
            f"{file.origin} spans {nodes[0]:g} to {nodes[-1]:g}, and the table {grid[0]:g} "
            f"to {grid[-1]:g} nm. Give the reflectance over all of that, by nm."
        )
    values = matrix[first, 1]
    # A spline would change the last bit of values that are on the grid already.
    on_grid = values if np.array_equal(nodes, grid) else CubicSpline(nodes, values)(grid)
    return replace(table, reflectance=on_grid)
