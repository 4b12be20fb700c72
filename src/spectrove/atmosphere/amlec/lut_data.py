"""The challenge's `LUTdata`, whichever way round it was written."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from spectrove.atmosphere.variable_names import FUNCTIONS
from spectrove.errors import InputError
from spectrove.io.hdf5 import Hdf5Array, Hdf5File

LUT_DATA = "LUTdata"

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
    return [name for each in text.split(",") if (name := each.strip(" \0"))]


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
class Spectra:
    """An array that holds one or more spectra for each record."""

    array: Hdf5Array
    names: Sequence[str]
    axes: tuple[int, ...]
    """The array's axes of record and of long vector, or of record, function and wavelength."""

    @staticmethod
    def fitting(
        array: Hdf5Array, names: Sequence[str], wavelengths: int, records: int | None
    ) -> list["Spectra"]:
        """Each way to read `array` as this many records, or as any number of them."""
        rank = len(array.shape)
        rest = {2: [len(names) * wavelengths], 3: [len(names), wavelengths]}.get(rank)
        return [
            Spectra(array, names, axes)
            for axes in (itertools.permutations(range(rank)) if rest else ())
            if [array.shape[axis] for axis in axes[1:]] == rest
            and records in (None, array.shape[axes[0]])
        ]

    @staticmethod
    def only(readings: Sequence["Spectra"], origin: str) -> "Spectra":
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


def write_spectra(
    file: h5py.File,
    names: Sequence[str],
    records: int,
    wavelengths: NDArray[np.float64],
    blocks: Iterable[Mapping[str, NDArray[Any]]],
) -> None:
    """Write `wvl`, and `LUTdata` as one long vector for each record."""
    file["wvl"] = wavelengths[np.newaxis]
    file.attrs["outnames"] = np.bytes_(",".join(names))
    data = file.create_dataset(LUT_DATA, (records, len(names) * len(wavelengths)), np.float32)
    start = 0
    for block in blocks:
        vectors = np.concatenate([block[name] for name in names], axis=1, dtype=np.float32)
        data[start : start + len(vectors)] = vectors
        start += len(vectors)
