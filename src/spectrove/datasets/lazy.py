"""Datasets as lazy, dask-backed xarray."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import dask.array as da
import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray
from xarray.coders import CFDatetimeCoder

from spectrove.datasets.forking import renew_pools_after_fork
from spectrove.datasets.reader import StoredDataset
from spectrove.datasets.schema import Description


class Rows(Protocol):
    """A variable that can be read, or computed, by row."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    task_rows: int
    """How many rows make a good dask chunk."""

    def read(self, start: int = 0, stop: int | None = None) -> NDArray[Any]: ...

    def take(self, rows: ArrayLike) -> NDArray[Any]: ...


class _Indexable:
    """What dask reads. It hands slices down, so that one record costs one chunk."""

    def __init__(self, source: Rows) -> None:
        self._source = source
        self.shape, self.dtype, self.ndim = source.shape, source.dtype, len(source.shape)

    def __getitem__(self, key: tuple[Any, ...]) -> NDArray[Any]:
        first, *rest = key
        if isinstance(first, slice) and first.step in (None, 1):
            return self._source.read(first.start or 0, first.stop)[(slice(None), *rest)]
        if isinstance(first, slice):
            first = np.arange(*first.indices(self.shape[0]))
        values = self._source.take(np.atleast_1d(first))[(slice(None), *rest)]
        return values if np.ndim(first) else values[0, ...]


def _chunked(source: Rows) -> Any:
    meta = np.empty((0,) * len(source.shape), source.dtype)
    chunks = (source.task_rows, *source.shape[1:])
    return da.from_array(_Indexable(source), chunks, name=False, meta=meta)


def _with_dates(variable: xr.Variable) -> xr.Variable:
    """Where NumPy can't hold the dates, xarray warns on each read unless cftime is asked for."""
    with warnings.catch_warnings(action="ignore", category=xr.SerializationWarning):
        dated = CFDatetimeCoder().decode(variable)
    return CFDatetimeCoder(use_cftime=True).decode(variable) if dated.dtype == object else dated


def lazy_dataset(description: Description, arrays: Mapping[str, Rows]) -> xr.Dataset:
    renew_pools_after_fork()
    described = description.variables
    variables = {
        name: xr.Variable(described[name].dims, _chunked(source), described[name].cf_attributes)
        for name, source in arrays.items()
    }
    variables = {name: _with_dates(variable) for name, variable in variables.items()}
    coordinates = {n: variables.pop(n) for n in arrays if described[n].kind == "coordinate"}
    return xr.Dataset(variables, coordinates, description.cf_attributes)


def as_dataset(split: StoredDataset, variables: Iterable[str] | None = None) -> xr.Dataset:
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
