"""Datasets as lazy, dask-backed xarray."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, Protocol

import dask.array as da
import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray
from xarray.coders import CFDatetimeCoder

from spectrove.store.reader import Split
from spectrove.store.schema import Description


class Rows(Protocol):
    """A variable that can be read, or computed, by row."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    shard_rows: int

    def read(self, start: int = 0, stop: int | None = None) -> NDArray[Any]: ...

    def take(self, rows: ArrayLike) -> NDArray[Any]: ...


class _Selection:
    """Some of a variable's rows, which dask reads by integers and slices."""

    def __init__(self, source: Rows, rows: range | NDArray[np.intp]) -> None:
        self.source, self.rows = source, rows
        self.shape = (len(rows), *source.shape[1:])
        self.dtype, self.ndim = source.dtype, len(source.shape)

    def __getitem__(self, key: tuple[int | slice, ...]) -> NDArray[Any]:
        first, *rest = key
        if not isinstance(first, slice):
            return self[(slice(first, first + 1), *rest)][0, ...]
        rows = self.rows[first]
        if isinstance(rows, range) and rows.step == 1:
            return self.source.read(rows.start, rows.stop)[(slice(None), *rest)]
        return self.source.take(rows)[(slice(None), *rest)]

    def chunks(self) -> tuple[int, ...]:
        """Lengths that follow the shards, where the rows are a plain run."""
        step = self.source.shard_rows
        offset = self.rows.start % step if isinstance(self.rows, range) else 0
        edges = [0, *range(step - offset, len(self.rows), step), len(self.rows)]
        return tuple(np.diff(edges).tolist())


class _RowArray(da.Array):
    """Selecting rows narrows what is read. A plain dask array would read their whole shards."""

    _selection: _Selection
    _pristine: str

    @classmethod
    def of(cls, selection: _Selection) -> "_RowArray":
        meta = np.empty((0,) * selection.ndim, selection.dtype)
        chunks = (selection.chunks(), *selection.shape[1:])
        plain = da.from_array(selection, chunks, name=False, fancy=False, meta=meta)
        array = cls(plain.dask, plain.name, plain.chunks, meta=meta)
        array._selection, array._pristine = selection, plain.name
        return array

    def __getitem__(self, index: Any) -> Any:
        first, *rest = index if isinstance(index, tuple) and index else (index,)
        rows = self._selection.rows
        # Assigning to a dask array changes its name, and its values are then not the source's.
        if self.name != self._pristine or not all(isinstance(i, Integral | slice) for i in rest):
            return super().__getitem__(index)
        kept: int | slice = slice(None)
        if isinstance(first, slice):
            rows = rows[first]
        elif isinstance(first, Integral):
            rows, kept = np.array([rows[int(first)]]), 0
        elif isinstance(first, np.ndarray) and first.ndim == 1 and first.dtype.kind == "i":
            rows = (
                np.arange(rows.start, rows.stop, rows.step) if isinstance(rows, range) else rows
            )[first]
        else:
            return super().__getitem__(index)
        narrowed = self.of(_Selection(self._selection.source, rows))
        return da.Array.__getitem__(narrowed, (kept, *rest))


def lazy_dataset(description: Description, arrays: Mapping[str, Rows]) -> xr.Dataset:
    described = description.variables
    variables = {
        name: xr.Variable(
            described[name].dims,
            _RowArray.of(_Selection(source, range(source.shape[0]))),
            described[name].cf_attributes,
        )
        for name, source in arrays.items()
    }
    variables = {name: CFDatetimeCoder().decode(each, name) for name, each in variables.items()}
    coordinates = {n: variables.pop(n) for n in arrays if described[n].kind == "coordinate"}
    return xr.Dataset(variables, coordinates, description.cf_attributes)


def as_dataset(split: Split, variables: Iterable[str] | None = None) -> xr.Dataset:
    """The given variables of either store, with their coordinates; by default the public store."""
    described = split.description.variables
    arrays = {name: split[name] for name in variables or split.public.arrays}
    dims = {dim for array in arrays.values() for dim in array.variable.dims}
    coordinates = {
        name: split[name]
        for name, variable in described.items()
        if variable.kind == "coordinate" and set(variable.dims) <= dims
    }
    return lazy_dataset(split.description, coordinates | arrays)
