"""Spectra gathered in a temporary file, so that all are checked before a root is touched."""

from collections.abc import Iterable, Iterator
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


class Gathered(BackendArray):
    """Spectra on one axis, for xarray to read. Unlike a `Spool`, it can be sent to a worker."""

    def __init__(self, path: Path, resample: Floats | None) -> None:
        self._path, self._resample, self._first_origin = path, resample, ""
        self.shape, self.axis_name = (0, 0), "axis"
        self.units: dict[str, str] = {}
        """By variable, those that the source declares."""

    def add(self, axis: Floats | None, rows: NDArray[Any], origin: str) -> None:
        """Append the spectra in `rows`. With no `axis`, their points are numbered from 0."""
        if rows.dtype.kind not in "fiub":
            raise InputError(f"{origin} holds {rows.dtype} values. Name real numbers as spectra.")
        if not np.isfinite(rows).all():
            row, point = np.argwhere(~np.isfinite(rows))[0] + 1
            raise InputError(
                f"{origin}: point {point} of spectrum {len(self) + row} is missing or infinite. "
                "Fill it in, or remove that spectrum."
            )
        if axis is None and self._resample is not None:
            raise InputError(f"{origin} has no axis to resample. Give --axis or --axis-values.")
        axis = np.arange(rows.shape[1], dtype=float) if axis is None else axis
        axis, rows = axes.ascending(axis, rows, origin)
        if not len(self):
            self.dtype = np.dtype("f4" if np.can_cast(rows.dtype, "f4") else "f8")
            self.axis = axis if self._resample is None else self._resample
            self._first_origin, self.points_read = origin, len(axis)
        with self._path.open("ab") as file:
            if self._resample is None:
                axes.check_same(axis, origin, self.axis, self._first_origin)
                file.write(np.ascontiguousarray(rows, self.dtype).data)
            else:
                for row in axes.resampled(axis, rows, self.axis, origin):
                    file.write(row.astype(self.dtype).data)
        self.shape = (len(self) + len(rows), len(self.axis))

    def __getitem__(self, key: Any) -> Any:
        support = indexing.IndexingSupport.OUTER_1VECTOR
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        positions = np.asarray(range(len(self))[key[0]] if isinstance(key[0], slice) else key[0])
        rows = np.empty((positions.size, self.shape[1]), self.dtype)
        with self._path.open("rb", buffering=0) as file:
            for position, row in zip(positions.ravel().tolist(), rows, strict=True):
                file.seek(position * row.nbytes)
                file.readinto(row.data)
        return rows.reshape(*positions.shape, -1)[..., key[1]]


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
