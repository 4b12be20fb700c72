"""An `xarray.Dataset` of labelled records, as the source of a dataset."""

import bisect
import itertools
import math
from collections.abc import Hashable, Mapping
from typing import Any

import dask.array
import numpy as np
import pandas as pd
import xarray as xr
from dask.base import compute, persist
from dask.utils import SerializableLock
from numpy.typing import NDArray

from spectrove.building import describing
from spectrove.building.describing import CATEGORICAL, Fingerprint, Purpose
from spectrove.building.together import check_finite
from spectrove.datasets.schema import MAX_ROWS, RECORD, RECORD_ID, Columns, Description
from spectrove.errors import InputError, first_few
from spectrove.geo import calendars
from spectrove.progress import progress

_BLOCK_BYTES = 128 << 20
_PACKING = {"_FillValue", "missing_value", "scale_factor", "add_offset"}
_NUMBERS = ("integer", "floating", "mixed-integer-float", "integer-na", "boolean", "decimal")


class LabelledSource:
    """The records of a Dataset, which stays lazy if it is.

    Making one reads all values once, to refuse bad ones before anything is written, and to hash
    them: a root keeps or resumes a dataset only if that hash is the same.
    """

    threads = 3

    def __init__(self, dataset: xr.Dataset, purpose: Purpose) -> None:
        purpose.check([str(name) for name in dataset.variables])
        variables, attrs = _by_record(dataset, purpose)
        described = {
            name: purpose.variable(name, _record_first(variable), variable.dtype, variable.attrs)
            for name, variable in variables.items()
        }
        sizes = {
            str(dim): n for variable in variables.values() for dim, n in variable.sizes.items()
        }
        if not all(0 < size <= MAX_ROWS for size in sizes.values()):
            raise InputError(
                f"{purpose.name} has the sizes {sizes}. Each must be 1 to {MAX_ROWS:,}."
            )
        self.description = Description(
            name=purpose.name,
            role=purpose.role,
            sizes=sizes,
            variables=described,
            title=str(attrs.pop("title", "")),
            licence=str(attrs.pop("license", "")),
            credit=str(attrs.pop("credit", "")),
            truth_access=purpose.access,
            attrs=attrs,
        )
        self._constants = {n: v.values for n, v in variables.items() if RECORD not in v.dims}
        self._variables = {n: v for n, v in variables.items() if RECORD in v.dims}
        self._lazy = _LazyRows({n: v for n, v in self._variables.items() if v.chunks})
        step = describing.rows_at_a_time(self.description)
        self.shard_rows = step if sizes[RECORD] > 8 * step else None
        self.description = self._read_through(step).described()

    def constants(self) -> Columns:
        return self._constants

    def rows(self, dim: str, start: int, stop: int) -> Columns:
        return self._lazy.read(start, stop) | {
            name: variable.isel({RECORD: slice(start, stop)}).transpose(RECORD, ...).values
            for name, variable in self._variables.items()
            if not variable.chunks
        }

    def _read_through(self, step: int) -> Fingerprint:
        description, fingerprint = self.description, Fingerprint(self.description)
        labels = [name for name, held in description.variables.items() if held.kind == "label"]
        fingerprint.add(self._constants)
        with progress(f"check {description.name}", description.records) as advance:
            for start in range(0, description.records, step):
                columns = self.rows(RECORD, start, min(start + step, description.records))
                check_finite(
                    {n: columns[n] for n in (RECORD_ID, *labels)}, description, description.name
                )
                fingerprint.add(columns)
                advance(len(columns[RECORD_ID]))
        return fingerprint


class _LazyRows:
    """Rows of dask-backed variables. One block is in memory at a time.

    Blocks follow the chunks of the largest variable, so that a chunk is not computed again for
    each of the shards that it fills.
    """

    def __init__(self, variables: Mapping[str, xr.Variable]) -> None:
        self._arrays = {name: held.transpose(RECORD, ...).data for name, held in variables.items()}
        self._edges, self._lock = [0], SerializableLock()
        self._block: dict[int, Columns] = {}
        if arrays := self._arrays.values():
            chunks = max(arrays, key=lambda array: array.nbytes).chunks[0]
            row_bytes = sum(array.nbytes for array in arrays) / sum(chunks)
            for stop in itertools.accumulate(chunks):
                size = (stop - self._edges[-1]) * row_bytes
                if size >= describing.SHARD_BYTES or stop == sum(chunks):
                    edges = np.linspace(self._edges[-1], stop, math.ceil(size / _BLOCK_BYTES) + 1)
                    self._edges += np.unique(edges.astype(int))[1:].tolist()

    def read(self, start: int, stop: int) -> Columns:
        edges = self._edges[bisect.bisect(self._edges, start) - 1 :]
        pieces: list[Columns] = []
        with self._lock:
            for first, last in itertools.pairwise(edges):
                if first >= stop:
                    break
                if first not in self._block:
                    self._block.clear()
                    # Unlike `compute`, this makes no second copy.
                    parts = {name: array[first:last] for name, array in self._arrays.items()}
                    (self._block[first],) = persist(parts)
                rows = slice(max(start - first, 0), stop - first)
                pieces += compute({name: part[rows] for name, part in self._block[first].items()})
        return {name: np.concatenate([piece[name] for piece in pieces]) for name in self._arrays}


def _record_first(variable: xr.Variable) -> tuple[Any, ...]:
    return tuple(sorted(variable.dims, key=lambda dim: dim != RECORD))


def _by_record(
    dataset: xr.Dataset, purpose: Purpose
) -> tuple[dict[str, xr.Variable], dict[str, Any]]:
    """The variables to store, ids first, and the attributes, which take in any single values."""
    named = [*purpose.labels, *purpose.inputs]
    dim = _record_dim(dataset, named)
    stacked = [d for d in dataset.dims if isinstance(dataset.indexes.get(d), pd.MultiIndex)]
    variables: dict[Any, xr.Variable] = {}
    attrs = dict(dataset.attrs)
    for name, variable in dataset.reset_index(stacked).variables.items():
        if not variable.dims:
            attrs[name] = variable.values.astype(str if variable.dtype.kind in "Mm" else object)
            continue
        variables[name] = _storable(str(name), variable.to_base_variable())
        variables[name].dims = tuple(RECORD if other == dim else other for other in variable.dims)
        if (
            name in purpose.labels
            and variables[name].dtype.kind in "OUT"
            and (variables[name] == "").any()
        ):
            raise InputError(f"Some records have no {name}. Give them one, or remove them.")
    if RECORD_ID in variables:
        ids = _ids(dataset[RECORD_ID], dim)
        del variables[RECORD_ID]
    elif dim in variables and dim not in named and _names_records(dataset[dim]):
        ids = _ids(dataset[dim], dim)
        variables.pop(RECORD, None)
    else:
        ids = describing.made_ids(purpose.name, 0, dataset.sizes[dim])
    if RECORD_ID in named:
        raise InputError(f"{RECORD_ID} names the records. Leave it out of the inputs and labels.")
    public = describing.as_json(attrs, without=["id", "spectrove_manifest"])
    return {RECORD_ID: xr.Variable(RECORD, ids), **variables}, public


def _record_dim(dataset: xr.Dataset, named: list[str]) -> Hashable:
    """The dimension that counts records. A variable with no other settles it, wherever it lies."""
    dims = {name: dataset[name].dims for name in named}
    simplest = min(dims.values(), key=len)
    dim = simplest[0] if simplest else None
    if any(dim not in (own if len(simplest) == 1 else own[:1]) for own in dims.values()):
        raise InputError(
            f"The inputs and labels have the dimensions {dims}. Give each of them the one that "
            "counts the records, as its first."
        )
    if dim != RECORD and RECORD in dataset.dims:
        raise InputError(f"Records are counted by {dim!r}. Put 'record' first, or rename it.")
    return dim


def _names_records(coordinate: xr.DataArray) -> bool:
    """Ids are public, so a measured value is none. Row numbers would repeat in every split."""
    is_row_number = np.array_equal(coordinate, np.arange(len(coordinate)))
    return coordinate.dtype.kind != "f" and not is_row_number


def _ids(given: xr.DataArray, dim: object) -> NDArray[Any]:
    remedy = (
        f"Give each record an id of its own in {RECORD_ID}, or drop {given.name} to have ids made."
    )
    if given.dims != (dim,) or given.isnull().any():
        raise InputError(f"{given.name} does not hold one id for each record. {remedy}")
    ids = pd.Index(given.values).astype(str)
    if len(faulty := ids[ids.duplicated() | (ids == "")].unique()):
        raise InputError(
            f"{given.name} has repeated or empty ids: {first_few(map(repr, faulty))}. {remedy}"
        )
    return np.asarray(ids, object)


def _storable(name: str, variable: xr.Variable) -> xr.Variable:
    """A variable as numbers or text. Only arrays of numbers stay lazy."""
    if _PACKING & variable.attrs.keys():
        packed = xr.Dataset({"packed": variable})
        variable = xr.decode_cf(packed, decode_times=False, decode_timedelta=False)[
            "packed"
        ].variable
    if variable.chunks and np.ma.isMaskedArray(dask.array.utils.meta_from_array(variable.data)):
        variable = variable.copy(data=dask.array.ma.filled(variable.data * 1.0, np.nan))
    is_numpy = isinstance(variable.dtype, np.dtype)
    if (
        is_numpy
        and variable.dtype.kind in "biufc"
        and variable.dtype != "uint64"
        and variable.ndim > 1
    ):
        return variable.copy(deep=False)
    given = variable.values if is_numpy else variable.data
    values, attrs = np.asarray(given).ravel(), dict(variable.attrs)
    if isinstance(variable.dtype, pd.CategoricalDtype):
        attrs[CATEGORICAL] = 1
    if values.dtype.kind in "OS":
        values = _from_objects(name, values)
    if values.dtype.kind == "m":
        values, attrs["units"] = values / np.timedelta64(1, "s"), "s"
    elif values.dtype.kind == "M" and (values > values.astype("M8[s]")).any():
        values, attrs["units"] = values.astype("M8[ns]").view(np.int64), f"nano{calendars.UNITS}"
    elif values.dtype.kind == "M":
        attrs |= {"units": calendars.UNITS, "calendar": calendars.GREGORIAN}
        values = values.astype("M8[s]").view(np.int64)
    elif values.dtype == "uint64" and values.max(initial=0) >= 2**63:
        raise InputError(f"{name} holds {values.max()}, which is too large. Convert it to text.")
    return xr.Variable(variable.dims, values.reshape(variable.shape), attrs)


def _from_objects(name: str, values: NDArray[Any]) -> NDArray[Any]:
    """Python objects as text, numbers or dates. A missing one becomes "", NaN or NaT."""
    missing = pd.isna(values)
    kind = pd.api.types.infer_dtype(values[~missing])
    if kind in ("string", "empty"):
        return np.where(missing, "", values)
    if kind == "bytes":
        return np.char.decode(np.where(missing, b"", values).astype(bytes), errors="replace")
    if kind in ("date", "datetime", "datetime64"):
        return np.asarray(pd.to_datetime(values, utc=True).tz_localize(None))
    if kind in _NUMBERS:
        is_whole = kind in ("integer", "boolean") and not missing.any()
        return np.array(np.where(missing, np.nan, values).tolist(), None if is_whole else float)
    types = sorted({type(value).__name__ for value in values[~missing]})
    raise InputError(
        f"{name} holds objects of the types {first_few(types)}. Convert them all to numbers, text "
        "or NumPy's dates."
    )
