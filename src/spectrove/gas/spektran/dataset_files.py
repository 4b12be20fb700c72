"""Reading a SPEKTRAN dataset file as a source of rows, and writing one for its evaluator."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import IO, Any

import h5py
import msgspec
import numpy as np
from h5py import h5a, h5g, h5s, h5t
from msgspec.structs import replace
from numpy.typing import NDArray

from spectrove import documents
from spectrove.building.recipes import shipped_name
from spectrove.building.together import check_finite
from spectrove.datasets.array import Array
from spectrove.datasets.schema import Columns, Description, Role, Variable, check_name, role_in_name
from spectrove.errors import InputError, first_few
from spectrove.gas import variable_names
from spectrove.gas.spektran import RECORDS
from spectrove.gas.spektran.meta import RecordMeta, Scalar, meta_of
from spectrove.io.file_hash import file_hash
from spectrove.io.files import LocalFile, readable
from spectrove.io.hdf5 import Hdf5Array, Hdf5File, open_hdf5
from spectrove.io.hdf5_rows import Rows, write_row
from spectrove.progress import progress
from spectrove.scoring.predictions.reader import InputFile

_OUR_ATTRIBUTE = "spectrove"
_LAYOUT_VERSION = "0.5.0"
_TEXT = h5py.string_dtype()
_SINGLE_SIGNALS = {"ratio", "ratio_clean", "active_channel", "reference_channel"}
_PARAMETERS = "instrument_parameters"
_MAX_PARAMETERS = 1000


class _ExportNotes(msgspec.Struct):
    """What our own export adds to a file, so that importing it gives the same dataset."""

    role: Role
    variables: dict[str, Variable]
    attrs: dict[str, Any]

    def applied_to(self, found: dict[str, Variable]) -> dict[str, Variable]:
        """Those of the variables that were exported, as inputs, labels or oracles as they were."""
        return {
            name: replace(found[name], kind=stated.kind, attrs=stated.attrs)
            for name, stated in self.variables.items()
            if name in found
        }


@dataclass(frozen=True)
class SpektranSource:
    """Labels are in memory, at about 1 kB a record. Signals are read as they are asked for."""

    description: Description
    file: LocalFile
    columns: Columns
    signals: dict[str, Rows]

    def constants(self) -> Columns:
        return {}

    def rows(self, dim: str, start: int, stop: int) -> Columns:
        found = {name: values[start:stop] for name, values in self.columns.items()}
        with open_hdf5(self.file) as file:
            records, ids = file.group(RECORDS), self.columns["record_id"]

            def opened(name: str, row: int) -> Hdf5Array:
                return file.array(name, file.group(ids[row], records))

            for name, signal in self.signals.items():
                values = signal.read(range(start, stop), partial(opened, name))
                with np.errstate(over="ignore"):  # `check_finite` refuses the infinity.
                    values = values.astype(self.description.variables[name].dtype)
                found[name] = values.reshape(-1, *self.description.shape(name)[1:])
        # A sampled parameter is NaN in the records of an instrument that lacks it.
        complete = {name: values for name, values in found.items() if name != _PARAMETERS}
        check_finite(complete, self.description, self.file.origin)
        return found


class _MetaColumns:
    """The `meta` of a file's records, gathered into columns."""

    def __init__(self, origin: str, count: int, interval: float | None) -> None:
        """`interval` is the seconds between scans, for a time series."""
        self._origin, self._count, self._interval = origin, count, interval
        self._scalars: dict[str, list[Scalar]] = {}
        self._seeds: list[int | None] = []
        self.parameters: dict[str, NDArray[np.float64]] = {}
        self.molecules: list[str] = []
        self.attrs: dict[str, object] = {}

    def add(self, row: int, record_id: str, meta: RecordMeta) -> None:
        parameters, molecules = meta.parameters(), [gas.molecule for gas in meta.gases]
        scalars = meta.scalars(parameters)
        attrs = {
            "technique": meta.technique,
            "molecule": next(iter(molecules), None),
            "path_length_m": meta.conditions.path_length_m,
            "scan_interval_s": self._interval,
        }
        stated: dict[str, object] = {key: attrs[key] for key in attrs if attrs[key] is not None}
        if row == 0:
            self._scalars = {name: [] for name in scalars}
            self.molecules, self.attrs = molecules, stated
        odd = (scalars.keys() ^ self._scalars.keys()) or dict(stated.items() ^ self.attrs.items())
        if odd:
            raise InputError(
                f"{self._origin}: the record {record_id} differs from the first in "
                f"{first_few(sorted(odd))}. Put records of one kind in a file."
            )
        for name, value in scalars.items():
            self._scalars[name].append(value)
        for name, value in parameters.items():
            if name not in self.parameters:
                if len(self.parameters) == _MAX_PARAMETERS:
                    raise InputError(f"{self._origin} has over {_MAX_PARAMETERS} parameters.")
                self.parameters[name] = np.full(self._count, np.nan)
            self.parameters[name][row] = value
        self._seeds.append(meta.provenance.random_seed)

    def columns(self) -> Columns:
        found = {
            name: np.array(values, object if isinstance(values[0], str) else None)
            for name, values in self._scalars.items()
        }
        if self._interval is not None and "series" not in found:
            seeds = np.array(self._seeds, object)
            is_start = np.r_[True, seeds[1:] != seeds[:-1]]
            found["series"] = np.cumsum(is_start) - 1
            steps = np.arange(self._count) - np.flatnonzero(is_start)[found["series"]]
            found["time"] = steps * self._interval
        return found

    def table(self, names: Sequence[str]) -> NDArray[np.float64]:
        absent = np.full(self._count, np.nan)
        return np.column_stack([self.parameters.get(name, absent) for name in names])


def spektran_source(given: InputFile, name: str | None, role: Role | None) -> SpektranSource:
    """The dataset in a file, which gives it a name and a role unless the user does."""
    file, local = given.hdf5, given.local
    if name is None:
        stem = re.sub(r"[^A-Za-z0-9._+-]+", "-", Path(file.origin).stem).strip("._+-")
        name = f"imported-{stem}" if shipped_name(stem) else stem or "imported"
    with readable(file.origin, "a SPEKTRAN dataset"):
        ids = _record_ids(file)
        labels, signals = _survey(file, ids)
        stated = file.attribute(_OUR_ATTRIBUTE)
        exported = msgspec.json.decode(str(stated), type=_ExportNotes) if stated else None
    columns = labels.columns() | {"record_id": np.array(ids, dtype=object)}
    variables = _variables(signals, columns, labels, local.origin)
    if exported:
        variables = exported.applied_to(variables)
    if len(lengths := {rows.length for rows in signals.values()} - {1}) > 1:
        raise InputError(f"{file.origin}: a record's signals differ in length: {sorted(lengths)}.")
    sizes = {"record": len(ids)} | ({"sample": lengths.pop()} if lengths else {})
    if _PARAMETERS in variables:
        columns[_PARAMETERS] = labels.table(variables[_PARAMETERS].attrs["parameters"])
        sizes["parameter"] = columns[_PARAMETERS].shape[1]
    if role is None:
        role = exported.role if exported else role_in_name(f"{Path(local.origin).stem} {name}")
    has_truth = any(variable.kind in ("label", "oracle") for variable in variables.values())
    description = Description(
        name=check_name(name),
        role=role,
        sizes=sizes,
        variables=variables,
        recipe={"importer": "spektran", "sha256": file_hash(local.path)},
        title="Gas spectra imported from a file in SPEKTRAN's layout",
        truth_access="gated" if role == "test" and has_truth else "open",
        attrs=exported.attrs if exported else labels.attrs,
    )
    return SpektranSource(
        documents.convert(msgspec.to_builtins(description), Description, local.origin),
        local,
        {key: columns[key] for key in columns if key in variables},
        {key: signals[key] for key in signals if key in variables},
    )


def _survey(file: Hdf5File, ids: list[str]) -> tuple[_MetaColumns, dict[str, Rows]]:
    """Every record's labels, and where its signals are."""
    records, interval = file.group(RECORDS), file.attribute("scan_interval_s")
    labels = _MetaColumns(file.origin, len(ids), None if interval is None else float(str(interval)))
    first = file.group(ids[0], records)
    headers: dict[str, list[int]] = {signal: [] for signal in first}
    with progress("read labels", len(ids)) as advance:
        for row, record_id in enumerate(ids):
            record = file.group(record_id, records)
            labels.add(row, record_id, _meta(file, record))
            for signal, addresses in headers.items():
                addresses.append(file.address(signal, record))
            advance(1)
    return labels, {
        signal: Rows.of(file, file.array(signal, first), addresses)
        for signal, addresses in headers.items()
    }


def _record_ids(file: Hdf5File) -> list[str]:
    """In the order of time for a series, and otherwise of the ids, which is a random one."""
    ids = sorted(file.group(RECORDS))
    declared = file.attribute("n_records")
    if not ids or declared not in (None, len(ids)):
        raise InputError(
            f"{file.origin} has {len(ids)} records, and says that it has {declared}. Generate it "
            "again."
        )
    # Ids go into CSV templates, where a spreadsheet would run one that starts like a formula.
    if odd_ids := [text for text in ids if not text[0].isalnum() or text != text.strip()]:
        raise InputError(
            f"{file.origin} has the id {odd_ids[0]!r:.60}. Start each with a letter or a digit."
        )
    if (order := file.attribute("record_order")) is None:
        return ids
    ordered = msgspec.json.decode(str(order), type=list[str])
    if sorted(ordered) != ids:
        odd = first_few(sorted(set(ordered) ^ set(ids))) or "one is listed twice"
        raise InputError(f"{file.origin}: record_order differs from the records: {odd}.")
    return ordered


def _meta(file: Hdf5File, record: h5py.Group) -> RecordMeta:
    try:
        return msgspec.json.decode(str(file.attribute("meta", record) or ""), type=RecordMeta)
    except msgspec.DecodeError as error:
        raise InputError(
            f"{file.origin}: the attribute meta of {record.name} is missing or wrong: {error}."
        ) from error


def _variables(
    signals: Mapping[str, Rows], columns: Columns, labels: _MetaColumns, origin: str
) -> dict[str, Variable]:
    known = variable_names.VARIABLES
    for signal, rows in signals.items():
        if signal not in known or (len(known[signal].dims) == 2) != (rows.length > 1):
            raise InputError(
                f"{origin}: its records hold {signal}, of length {rows.length}, which is not "
                "one of SPEKTRAN's signals. Remove it, or rename it."
            )
    variables = {name: known[name] for name in known if name in signals or name in columns}
    for molecule in labels.molecules:
        for name in ("concentration_ppm", variable_names.concentration_name(molecule)):
            if name in columns:
                variables.setdefault(name, variable_names.concentration(molecule))
    if labels.parameters:
        variables[_PARAMETERS] = variable_names.instrument_parameters(sorted(labels.parameters))
    return variables


def write_dataset(stream: IO[bytes], description: Description, arrays: Mapping[str, Array]) -> None:
    """Write `arrays`, which are some or all of the dataset's variables."""
    variables = {name: array.variable for name, array in arrays.items()}
    signals = [
        name for name in arrays if "sample" in variables[name].dims or name in _SINGLE_SIGNALS
    ]
    sampled = arrays.get(_PARAMETERS)
    parameter_names = sampled.variable.attrs["parameters"] if sampled else []
    step = arrays["record_id"].shard_rows
    with h5py.File(stream, "w") as file, progress("export", description.records) as advance:
        records = file.create_group(RECORDS)
        text_type, single = h5t.py_create(_TEXT, logical=True), h5s.create(h5s.SCALAR)
        for start in range(0, description.records, step):
            block = {name: array.read(start, start + step) for name, array in arrays.items()}
            values = {name: block.pop(name) for name in signals}
            columns = {name: column.tolist() for name, column in block.items()}
            for row, record_id in enumerate(columns["record_id"]):
                scalars = {name: column[row] for name, column in columns.items()}
                parameters = zip(parameter_names, scalars.get(_PARAMETERS, ()), strict=True)
                meta = meta_of(scalars, dict(parameters), description.attrs)
                record = h5g.create(records.id, record_id.encode())
                text = np.array(msgspec.json.encode(meta), _TEXT)
                h5a.create(record, b"meta", text_type, single).write(text)
                for name in signals:
                    write_row(record, name, values[name][row])
                advance(1)
        ours = _ExportNotes(description.role, variables, description.attrs)
        file.attrs.update(
            created_utc=datetime.now(UTC).isoformat(),
            n_records=description.records,
            spektran_version=_LAYOUT_VERSION,
            record_order=msgspec.json.encode(arrays["record_id"].read().tolist()).decode(),
        )
        file.attrs[_OUR_ATTRIBUTE] = msgspec.json.encode(ours).decode()
        if "scan_interval_s" in description.attrs:
            file.attrs["scan_interval_s"] = description.attrs["scan_interval_s"]
