"""Datasets as lazy, dask-backed xarray."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray
from xarray.backends import BackendArray, BackendEntrypoint
from xarray.core import indexing

from spectrove.store.reader import Split
from spectrove.store.schema import Description


class Rows(Protocol):
    """A variable that can be read, or computed, by row."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    shard_rows: int

    def read(self, start: int = 0, stop: int | None = None) -> NDArray[Any]: ...

    def take(self, rows: ArrayLike) -> NDArray[Any]: ...


class _Indexable(BackendArray):
    def __init__(self, rows: Rows) -> None:
        self._rows, self.shape, self.dtype = rows, rows.shape, rows.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        support = indexing.IndexingSupport.OUTER_1VECTOR
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._select)

    def _select(self, key: tuple[Any, ...]) -> NDArray[Any]:
        first, *rest = key
        if not isinstance(first, slice):
            values = self._rows.take(np.atleast_1d(first))
        elif first.step in (None, 1):
            values = self._rows.read(first.start or 0, first.stop)
        else:
            values = self._rows.take(np.arange(*first.indices(self.shape[0])))
        for axis, index in reversed(list(enumerate(rest, 1))):
            values = values[(slice(None),) * axis + (index,)]
        return values[0, ...] if np.ndim(first) == 0 and not isinstance(first, slice) else values


class _Contents:
    def __init__(self, description: Description, arrays: Mapping[str, Rows]) -> None:
        self.description, self.arrays = description, arrays
        self._token = np.random.default_rng().bytes(16)

    def __dask_tokenize__(self) -> bytes:
        return self._token


class _Backend(BackendEntrypoint):
    def open_dataset(self, filename_or_obj: Any, *, drop_variables: Any = None) -> xr.Dataset:
        contents: _Contents = filename_or_obj
        described = contents.description.variables
        variables = {
            name: xr.Variable(
                described[name].dims,
                indexing.LazilyIndexedArray(_Indexable(rows)),
                described[name].cf_attributes,
                {"preferred_chunks": {described[name].dims[0]: rows.shard_rows}},
            )
            for name, rows in contents.arrays.items()
        }
        dataset = xr.Dataset(variables, attrs=contents.description.cf_attributes)
        coordinates = [name for name in variables if described[name].kind == "coordinate"]
        return xr.decode_cf(dataset.set_coords(coordinates), decode_timedelta=False)


def lazy_dataset(description: Description, arrays: Mapping[str, Rows]) -> xr.Dataset:
    return xr.open_dataset(_Contents(description, arrays), engine=_Backend, chunks={})  # type: ignore[arg-type]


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
