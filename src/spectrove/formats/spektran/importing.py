"""A SPEKTRAN dataset file as a source of rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import h5py
import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from spectrove import documents
from spectrove.errors import InputError, first_few
from spectrove.formats import gas_records
from spectrove.formats.files import LocalFile, readable
from spectrove.formats.hdf5 import Hdf5File, open_hdf5
from spectrove.formats.spektran.meta import Meta, Scalar
from spectrove.progress import progress
from spectrove.store.schema import Columns, Description, Role, Variable

RECORDS = "records"
OUR_ATTRIBUTE = "spectrove"
MAX_PARAMETERS = 1000

_PARAMETERS = "instrument_parameters"
_ROLES: dict[str, Role] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "validation": "val",
    "test": "test",
    "heldout": "test",
}


class Exported(msgspec.Struct):
    """What our own export adds to a file, so that importing it gives the same dataset."""

    role: Role
    variables: dict[str, Variable]
    attrs: dict[str, Any]


@dataclass(frozen=True)
class SpektranSource:
    """Labels are in memory, at about 400 bytes a record. Signals are read as they are asked for."""

    description: Description
    file: LocalFile
    columns: Columns

    def constants(self) -> Columns:
        return {}

    def rows(self, dim: str, start: int, stop: int) -> Columns:
        found = {name: each[start:stop] for name, each in self.columns.items()}
        signals = {
            name: np.empty((stop - start, *self.description.shape(name)[1:]), variable.dtype)
            for name, variable in self.description.variables.items()
            if name not in found
        }
        with open_hdf5(self.file) as file:
            records = file.group(RECORDS)
            for row, record_id in enumerate(found["record_id"]):
                record = file.group(record_id, records)
                for name, values in signals.items():
                    array = file.array(name, record)
                    if np.prod(array.shape) != values[row].size:
                        raise InputError(
                            f"{file.origin}: {array.name} has the shape {array.shape}, and the "
                            f"first record's has {values[row].shape}. Give all the same length."
                        )
                    values[row] = array.read().reshape(values.shape[1:])
        return found | signals


def spektran_source(local: LocalFile, name: str, role: Role | None = None) -> SpektranSource:
    """The dataset in a file. Its role is in the file or its name, if it is not given."""
    with open_hdf5(local) as file, readable(local.origin, "a SPEKTRAN dataset"):
        records = file.group(RECORDS)
        ids = _record_ids(file, records)
        labels = _Labels(file.origin, len(ids))
        with progress("read labels", len(ids)) as advance:
            for row, record_id in enumerate(ids):
                labels.add(row, record_id, _meta(file, file.group(record_id, records)))
                advance(1)
        first = file.group(ids[0], records)
        shapes = {signal: file.array(signal, first).shape for signal in first}
        interval = file.attribute("scan_interval_s")
        stated = file.attribute(OUR_ATTRIBUTE)
        exported = msgspec.json.decode(str(stated), type=Exported) if stated else None
        columns = labels.columns(None if interval is None else float(str(interval)))
    columns["record_id"] = np.array(ids, dtype=object)
    variables = _variables(shapes, columns, labels, local.origin)
    attrs = labels.attrs | ({} if interval is None else {"scan_interval_s": float(str(interval))})
    if exported:
        attrs, role = exported.attrs, role or exported.role
        kinds = {key: each.kind for key, each in exported.variables.items()}
        variables = {
            key: replace(variables[key], kind=kinds[key]) for key in kinds if key in variables
        }
        if _PARAMETERS in variables:
            listed = exported.variables[_PARAMETERS].attrs.get("parameters", [])
            variables[_PARAMETERS] = replace(variables[_PARAMETERS], attrs={"parameters": listed})
    role = role or _role_in(name) or _role_in(local.origin.rpartition("/")[2]) or "train"
    sizes = {"record": len(ids)} | _samples(shapes, local.origin)
    if _PARAMETERS in variables:
        columns[_PARAMETERS] = labels.table(variables[_PARAMETERS].attrs["parameters"])
        sizes["parameter"] = columns[_PARAMETERS].shape[1]
    description = Description(
        name=name,
        role=role,
        sizes=sizes,
        variables=variables,
        recipe={"importer": "spektran", "sha256": local.sha256()},
        title="Gas spectra imported from a file in SPEKTRAN's layout",
        truth_access="gated" if role == "test" else "open",
        attrs=attrs,
    )
    checked = documents.convert(msgspec.to_builtins(description), Description, local.origin)
    return SpektranSource(checked, local, {key: columns[key] for key in columns.keys() & variables})


def _role_in(name: str) -> Role | None:
    roles = [_ROLES[word] for word in re.findall("[a-z]+", name.lower()) if word in _ROLES]
    return roles[-1] if roles else None


def _record_ids(file: Hdf5File, records: h5py.Group) -> list[str]:
    """In the order of time for a series, and otherwise of the ids, which is a random one."""
    ids = sorted(records)
    declared = file.attribute("n_records")
    if not ids or declared not in (None, len(ids)):
        raise InputError(
            f"{file.origin} has {len(ids)} records, and says that it has {declared}. Generate it "
            "again."
        )
    if (order := file.attribute("record_order")) is None:
        return ids
    ordered = msgspec.json.decode(str(order), type=list[str])
    if sorted(ordered) != ids:
        odd = first_few(sorted(set(ordered) ^ set(ids))) or "one is listed twice"
        raise InputError(f"{file.origin}: record_order differs from the records: {odd}.")
    return ordered


def _meta(file: Hdf5File, record: h5py.Group) -> Meta:
    try:
        return msgspec.json.decode(str(file.attribute("meta", record) or ""), type=Meta)
    except msgspec.DecodeError as error:
        raise InputError(
            f"{file.origin}: the attribute meta of {record.name} is missing or wrong: {error}."
        ) from error


class _Labels:
    """The records' `meta`, gathered into columns."""

    def __init__(self, origin: str, count: int) -> None:
        self._origin, self._count = origin, count
        self._scalars: dict[str, list[Scalar]] = {}
        self._seeds: list[int | None] = []
        self.parameters: dict[str, NDArray[np.float64]] = {}
        self.molecules: list[str] = []
        self.attrs: dict[str, object] = {}

    def add(self, row: int, record_id: str, meta: Meta) -> None:
        parameters, molecules = meta.parameters(), [gas.molecule for gas in meta.gases]
        scalars = meta.scalars(parameters)
        attrs = {
            "technique": meta.technique,
            "molecule": next(iter(molecules), None),
            "path_length_m": meta.conditions.path_length_m,
        }
        stated: dict[str, object] = {key: each for key, each in attrs.items() if each is not None}
        if row == 0:
            self._scalars = {name: [] for name in scalars}
            self.molecules, self.attrs = molecules, stated
        if odd := (scalars.keys() ^ self._scalars.keys()) or dict(
            stated.items() ^ self.attrs.items()
        ):
            raise InputError(
                f"{self._origin}: the record {record_id} differs from the first in "
                f"{first_few(sorted(odd))}. Put records of one kind in a file."
            )
        for name, value in scalars.items():
            self._scalars[name].append(value)
        for name, value in parameters.items():
            if name not in self.parameters:
                if len(self.parameters) == MAX_PARAMETERS:
                    raise InputError(f"{self._origin} has over {MAX_PARAMETERS} parameters.")
                self.parameters[name] = np.full(self._count, np.nan)
            self.parameters[name][row] = value
        self._seeds.append(meta.provenance.random_seed)

    def columns(self, interval: float | None) -> Columns:
        found = {
            name: np.array(values, object if isinstance(values[0], str) else None)
            for name, values in self._scalars.items()
        }
        if interval is not None and "series" not in found:
            seeds = np.array(self._seeds, object)
            is_start = np.r_[True, seeds[1:] != seeds[:-1]]
            found["series"] = np.cumsum(is_start) - 1
            steps = np.arange(self._count) - np.flatnonzero(is_start)[found["series"]]
            found["time"] = steps * interval
        return found

    def table(self, names: Sequence[str]) -> NDArray[np.float64]:
        absent = np.full(self._count, np.nan)
        return np.column_stack([self.parameters.get(name, absent) for name in names])


def _variables(
    shapes: Mapping[str, tuple[int, ...]], columns: Columns, labels: _Labels, origin: str
) -> dict[str, Variable]:
    known = gas_records.VARIABLES
    for signal, shape in shapes.items():
        if signal not in known or (len(known[signal].dims) == 2) != (np.prod(shape) > 1):
            raise InputError(
                f"{origin}: its records hold {signal}, of shape {shape}, which is not one of "
                "SPEKTRAN's signals. Remove it, or rename it."
            )
    variables = {name: each for name, each in known.items() if name in shapes or name in columns}
    for molecule in labels.molecules:
        for name in ("concentration_ppm", gas_records.concentration_name(molecule)):
            if name in columns:
                variables.setdefault(name, gas_records.concentration(molecule))
    if labels.parameters:
        variables[_PARAMETERS] = gas_records.instrument_parameters(sorted(labels.parameters))
    return variables


def _samples(shapes: Mapping[str, tuple[int, ...]], origin: str) -> dict[str, int]:
    lengths = {int(np.prod(shape)) for shape in shapes.values()} - {1}
    if len(lengths) > 1:
        raise InputError(f"{origin}: a record's signals differ in length: {dict(shapes)}.")
    return {"sample": lengths.pop()} if lengths else {}
