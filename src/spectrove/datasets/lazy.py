"""Datasets as lazy, dask-backed xarray."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.coders import CFDatetimeCoder

from spectrove.datasets.array import RowArray
from spectrove.datasets.reader import StoredDataset
from spectrove.datasets.schema import Description


class _Indexable:
    """What dask reads. It hands slices down, so that one record costs one chunk."""

    def __init__(self, source: RowArray) -> None:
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


def _with_dates(variable: xr.Variable) -> xr.Variable:
    """Where NumPy can't hold the dates, xarray warns on each read unless cftime is asked for."""
    with warnings.catch_warnings(action="ignore", category=xr.SerializationWarning):
        dated = CFDatetimeCoder().decode(variable)
    return CFDatetimeCoder(use_cftime=True).decode(variable) if dated.dtype == object else dated


def lazy_dataset(description: Description, arrays: Mapping[str, RowArray]) -> xr.Dataset:
    """A dataset of these variables, which reads no values until they are needed."""
    described, variables = description.variables, {}
    for name, source in arrays.items():
        meta = np.empty((0,) * len(source.shape), source.dtype)
        chunks = (source.task_rows, *source.shape[1:])
        values = da.from_array(_Indexable(source), chunks, name=False, meta=meta)
        variable = xr.Variable(described[name].dims, values, described[name].cf_attributes)
        variables[name] = _with_dates(variable)
    coordinates = {n: variables.pop(n) for n in arrays if described[n].kind == "coordinate"}
    dataset = xr.Dataset(variables, coordinates, description.cf_attributes)
    dataset.encoding["description"] = description  # Unlike attrs, it is never written to a file.
    return dataset


def as_dataset(dataset: StoredDataset, variables: Iterable[str] | None = None) -> xr.Dataset:
    """The given variables of either store, with their coordinates; by default the public store."""
    described = dataset.description.variables
    arrays = {name: dataset[name] for name in variables or dataset.public.arrays}
    dims = {dim for array in arrays.values() for dim in array.variable.dims}
    coordinates = {
        name: dataset[name]
        for name, variable in described.items()
        if variable.kind == "coordinate" and set(variable.dims) <= dims
    }
    return lazy_dataset(dataset.description, coordinates | arrays)
