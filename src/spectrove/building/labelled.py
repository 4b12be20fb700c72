"""An `xarray.Dataset` of labelled records, as the source of a dataset."""

from collections.abc import Hashable
from typing import Any

import dask.array
import numpy as np
import pandas as pd
import xarray as xr
from dask.utils import SerializableLock
from numpy.typing import NDArray

from spectrove.building import describing
from spectrove.building.describing import CATEGORICAL, Fingerprint, Purpose
from spectrove.datasets.schema import RECORD, RECORD_ID, Columns
from spectrove.errors import InputError, first_few
from spectrove.geo import calendars
from spectrove.progress import progress

_BLOCK_BYTES = 128 << 20
_PACKING = {"_FillValue", "missing_value", "scale_factor", "add_offset"}


class LabelledSource:
    """The records of a Dataset, which stays lazy if it is.

    Making one reads all values once, to refuse bad ones before anything is written, and to hash
    them: a root keeps or resumes a dataset only if that hash is the same.
    """

    threads = 3

    def __init__(self, dataset: xr.Dataset, purpose: Purpose) -> None:
        purpose.check([str(name) for name in dataset.variables if name != RECORD_ID])
        dim = _record_dim(dataset, named := [*purpose.labels, *purpose.inputs])
        variables = {RECORD_ID: xr.Variable(RECORD, _ids(dataset, dim, purpose))}
        attrs = dict(dataset.attrs)
        for name, given in dataset.drop_vars(RECORD_ID, errors="ignore").variables.items():
            if not given.dims:
                attrs[name] = given.values.astype(str if given.dtype.kind in "Mm" else object)
            elif not name == dim == RECORD or name in named or given.dtype.kind == "f":
                variables[str(name)] = variable = _storable(name, given.to_base_variable())
                variable.dims = tuple(RECORD if own == dim else own for own in given.dims)
        self._constants = {n: v.values for n, v in variables.items() if RECORD not in v.dims}
        self._records = xr.Dataset({n: v for n, v in variables.items() if RECORD in v.dims})
        description = purpose.description(variables, attrs)
        step = describing.rows_at_a_time(description)
        self.shard_rows = step if description.records > 8 * step else None
        # One block is in memory at a time. It is whole chunks, so that none is computed again for
        # each of the shards that it fills.
        largest = max(self._records.variables.values(), key=lambda variable: variable.nbytes)
        chunk = max(largest.chunksizes.get(RECORD, [step]))
        most = max(_BLOCK_BYTES * description.records // largest.nbytes, 1)
        self._block_rows = min(chunk * -(-step // chunk), most)
        self._block: dict[int, xr.Dataset] = {}
        self._lock = SerializableLock()
        fingerprint = Fingerprint(description, self._constants)
        with progress(f"check {purpose.name}", description.records) as advance:
            for start in range(0, description.records, step):
                columns = self.rows(RECORD, start, min(start + step, description.records))
                describing.check_labels(columns, description)
                fingerprint.add(columns)
                advance(len(columns[RECORD_ID]))
        self.description = fingerprint.described()

    def constants(self) -> Columns:
        return self._constants

    def rows(self, dim: str, start: int, stop: int) -> Columns:
        size, pieces = self._block_rows, []
        with self._lock:
            for first in range(start - start % size, stop, size):
                if first not in self._block:
                    self._block.clear()
                    block = self._records.isel(record=slice(first, first + size))
                    self._block[first] = block.persist()  # `compute` would make a second copy.
                within = slice(max(start - first, 0), stop - first)
                piece = self._block[first].isel(record=within).compute()
                pieces.append(piece.transpose(RECORD, ...).variables)
        return {str(n): np.concatenate([piece[n].values for piece in pieces]) for n in pieces[0]}


def _record_dim(dataset: xr.Dataset, named: list[str]) -> Hashable:
    """The dimension that counts records. A variable with no other settles it, wherever it lies."""
    dims = {name: dataset[name].dims for name in named}
    simplest = min(dims.values(), key=len)
    dim = RECORD if RECORD in dataset.dims or not simplest else simplest[0]
    if any(dim not in (own if len(simplest) == 1 else own[:1]) for own in dims.values()):
        raise InputError(
            f"The inputs and labels have the dimensions {dims}. Give each of them the one that "
            f"counts the records, such as {dim!r}, as its first."
        )
    return dim


def _ids(dataset: xr.Dataset, dim: Hashable, purpose: Purpose) -> NDArray[Any]:
    given = dataset[RECORD_ID if RECORD_ID in dataset else dim]
    # Ids are public, so a measured value is none. Row numbers would repeat in every split.
    is_value = given.dtype.kind == "f" or dim in (*purpose.inputs, *purpose.labels)
    if given.name != RECORD_ID and (is_value or np.array_equal(given, range(len(given)))):
        return describing.made_ids(purpose.name, 0, len(given))
    ids = pd.Index(given.values.ravel()).astype(str)
    faulty = ids[ids.duplicated() | (ids == "") | given.isnull().values.ravel()].unique()
    if len(faulty) or given.dims != (dim,):
        raise InputError(
            f"{given.name} has repeated or empty ids: {first_few(map(repr, faulty))}. Give each "
            f"record one id of its own in {RECORD_ID}, or drop {given.name} to have ids made."
        )
    return np.asarray(ids, object)


def _storable(name: Hashable, variable: xr.Variable) -> xr.Variable:
    """A variable as numbers or text. Only arrays of numbers stay lazy."""
    if _PACKING & variable.attrs.keys():
        variable = xr.decode_cf(xr.Dataset({"x": variable}), decode_times=False).variables["x"]
    if variable.chunks and np.ma.isMaskedArray(dask.array.utils.meta_from_array(variable.data)):
        variable = variable.copy(data=dask.array.ma.filled(variable.data * 1.0, np.nan))
    if variable.ndim > 1 and variable.dtype.kind in "biufc":
        return variable.copy(deep=False)
    attrs, values = dict(variable.attrs), np.asarray(variable.data).ravel()
    if isinstance(variable.dtype, pd.CategoricalDtype):
        attrs[CATEGORICAL] = 1
    if values.dtype.kind == "S":
        values = np.char.decode(values, errors="replace")
    elif values.dtype.kind == "O":
        if (kind := pd.api.types.infer_dtype(values)) not in ("string", "empty"):
            raise InputError(
                f"{name} holds Python objects ({kind}). Convert them to numbers, text or NumPy's "
                "dates, or call `reset_index` if they are stacked dimensions."
            )
        values = np.where(pd.isna(values), "", values)
    elif values.dtype.kind == "M" and (values > values.astype("M8[s]")).any():
        values, attrs["units"] = values.astype("M8[ns]").view(np.int64), f"nano{calendars.UNITS}"
    elif values.dtype.kind == "M":
        attrs |= {"units": calendars.UNITS, "calendar": calendars.GREGORIAN}
        values = values.astype("M8[s]").view(np.int64)
    return xr.Variable(variable.dims, values.reshape(variable.shape), attrs)
