"""Spectra gathered in temporary files, so that all are checked before a root is touched."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from spectrove.array_types import Floats
from spectrove.building.spectra import axes
from spectrove.errors import InputError
from spectrove.io.array_files import BLOCK_VALUES
from spectrove.io.spool import Spool


@dataclass
class RowFile(BackendArray):
    """A file of nothing but spectra, for xarray. Unlike a `Spool`, it can be sent to a worker."""

    path: Path
    dtype: np.dtype[Any]
    shape: tuple[int, int]

    def append(self, rows: NDArray[Any]) -> None:
        with self.path.open("ab") as file:
            file.write(np.ascontiguousarray(rows, self.dtype).data)
        self.shape = (self.shape[0] + len(rows), self.shape[1])

    def __getitem__(self, key: Any) -> Any:
        support = indexing.IndexingSupport.OUTER_1VECTOR
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        positions = np.arange(len(self))[key[0]] if isinstance(key[0], slice) else np.array(key[0])
        rows = np.empty((positions.size, self.shape[1]), self.dtype)
        with self.path.open("rb", buffering=0) as file:
            for position, row in zip(positions.ravel().tolist(), rows, strict=True):
                file.seek(position * row.nbytes)
                file.readinto(row.data)
        return rows.reshape(*positions.shape, -1)[..., key[1]]


@dataclass
class Gathered:
    """The spectra that have been read so far, on one axis."""

    folder: Path
    resample: Floats | None
    files: dict[str, RowFile] = field(default_factory=dict)
    """By the name of their variable."""
    axis: Floats = field(default_factory=lambda: np.empty(0))
    axis_name: str = "axis"
    units: dict[str, str] = field(default_factory=dict)
    """Those that the source declares."""
    _first_origin: str = ""

    def add(self, name: str, axis: Floats | None, rows: NDArray[Any], origin: str) -> None:
        """Append the spectra in `rows`. With no `axis`, their points are numbered from 0."""
        if rows.dtype.kind not in "fiub":
            raise InputError(f"{origin} holds {rows.dtype} values. Name real numbers as spectra.")
        if not np.isfinite(rows).all():
            row, point = np.argwhere(~np.isfinite(rows))[0] + 1
            raise InputError(
                f"{origin}: point {point} of spectrum {len(self.files.get(name, ())) + row} is "
                "missing or infinite. Fill it in, or remove that spectrum."
            )
        if axis is None and self.resample is not None:
            raise InputError(
                f"{origin} has no axis to resample from. Give --axis or --axis-values."
            )
        dtype = np.dtype("f4" if np.can_cast(rows.dtype, "f4") else "f8")
        axis = np.arange(rows.shape[1], dtype=float) if axis is None else axis
        axis, rows = axes.ascending(axis, rows, origin)
        if not self.files:
            self.axis, self._first_origin = axis if self.resample is None else self.resample, origin
        if name not in self.files:
            self.files[name] = RowFile(
                self.folder / str(len(self.files)), dtype, (0, len(self.axis))
            )
        if self.resample is None:
            axes.check_same(axis, origin, self.axis, self._first_origin)
            self.files[name].append(rows)
            return
        step = BLOCK_VALUES // len(self.axis) + 1  # Resampling may multiply the points.
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            self.files[name].append(axes.resampled(axis, part, self.axis, origin))

    @property
    def records(self) -> int:
        if len(counts := {len(file) for file in self.files.values()}) > 1:
            raise InputError(f"The arrays hold {sorted(counts)} spectra. Name equally long ones.")
        return counts.pop()


def transposed(blocks: Iterable[NDArray[Any]]) -> Iterator[NDArray[Any]]:
    """Blocks of the columns of a matrix of any size, from blocks of its rows."""
    spool, tiles = None, []
    for block in blocks:
        spool, columns = spool or Spool(block.dtype), block.shape[1]
        tiles.append((spool.append(block.T.ravel()).start, len(block)))
    if spool:
        step = BLOCK_VALUES * columns // len(spool) + 1
        for start in range(0, columns, step):
            stop = min(start + step, columns)
            parts = (spool[at + start * n : at + stop * n].reshape(-1, n) for at, n in tiles)
            yield np.hstack(list(parts))
