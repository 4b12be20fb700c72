"""Reading a SPEKTRAN dataset file as a source of rows, and writing one for its evaluator."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import h5py
import msgspec
import numpy as np
from h5py import h5a, h5g, h5s, h5t
from msgspec.structs import replace

from spectrove import documents
from spectrove.building.recipes import shipped_name
from spectrove.building.together import check_finite
from spectrove.datasets.array import Array
from spectrove.datasets.schema import Columns, Description, Role, Variable, role_in_name
from spectrove.errors import InputError, first_few
from spectrove.gas import variable_names
from spectrove.gas.spektran import RECORDS
from spectrove.gas.spektran.meta import RecordMeta, meta_of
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


def spektran_source(given: InputFile, name: str | None, role: Role | None) -> SpektranSource:
    """The dataset in a file, which gives it a name and a role unless the user does."""
    file, stem = given.hdf5, Path(given.origin).stem
    if name is None:
        name = re.sub(r"[^A-Za-z0-9._+-]+", "-", stem).strip("._+-") or "imported"
        name = f"imported-{name}" if shipped_name(name) else name
    with readable(file.origin, "a SPEKTRAN dataset"):
        ids = _record_ids(file)
        seconds = file.attribute("scan_interval_s")  # Between the scans of a time series.
        interval = None if seconds is None else float(str(seconds))
        first, columns, parameters, signals = _read_records(file, ids, interval)
        stated = file.attribute(_OUR_ATTRIBUTE)
        exported = msgspec.json.decode(str(stated), type=_ExportNotes) if stated else None
    variables = _variables(signals, columns, first, file.origin)
    if parameters:
        variables[_PARAMETERS] = variable_names.instrument_parameters(sorted(parameters))
    if exported:  # Only what was exported, as inputs, labels or oracles as they were.
        variables = {
            key: replace(variables[key], kind=variable.kind, attrs=variable.attrs)
            for key, variable in exported.variables.items()
            if key in variables
        }
    if len(lengths := {rows.length for rows in signals.values()} - {1}) > 1:
        raise InputError(f"{file.origin}: a record's signals differ in length: {sorted(lengths)}.")
    sizes = {"record": len(ids)} | ({"sample": lengths.pop()} if lengths else {})
    if _PARAMETERS in variables:
        keys = variables[_PARAMETERS].attrs["parameters"]
        columns[_PARAMETERS] = np.column_stack([parameters[key] for key in keys])
        sizes["parameter"] = len(keys)
    role = role or (exported.role if exported else role_in_name(f"{stem} {name}"))
    has_truth = any(variable.kind in ("label", "oracle") for variable in variables.values())
    description = Description(
        name=name,
        role=role,
        sizes=sizes,
        variables=variables,
        recipe={"importer": "spektran", "sha256": file_hash(file.path)},
        title="Gas spectra imported from a file in SPEKTRAN's layout",
        truth_access="gated" if role == "test" and has_truth else "open",
        attrs=exported.attrs if exported else first.dataset_attrs(interval),
    )
    return SpektranSource(
        documents.convert(msgspec.to_builtins(description), Description, file.origin),
        given.local,
        {key: columns[key] for key in columns if key in variables},
        {key: signals[key] for key in signals if key in variables},
    )


def _read_records(
    file: Hdf5File, ids: list[str], interval: float | None
) -> tuple[RecordMeta, Columns, Columns, dict[str, Rows]]:
    """The first `meta`, and of all records their labels, parameters and where their signals are."""
    records, seeds = file.group(RECORDS), []
    first = _meta(file, group := file.group(ids[0], records))
    attrs = first.dataset_attrs(interval)
    labels: dict[str, list[Any]] = {name: [] for name in first.scalars(first.parameters())}
    parameters: Columns = defaultdict(lambda: np.full(len(ids), np.nan))
    headers: dict[str, list[int]] = {signal: [] for signal in group}
    with progress("read labels", len(ids)) as advance:
        for row, record_id in enumerate(ids):
            meta = _meta(file, record := file.group(record_id, records))
            scalars = meta.scalars(sampled := meta.parameters())
            unlike = meta.dataset_attrs(interval).items() ^ attrs.items()
            if odd := (scalars.keys() ^ labels.keys()) or dict(unlike):
                raise InputError(
                    f"{file.origin}: the record {record_id} differs from the first in "
                    f"{first_few(sorted(odd))}. Put records of one kind in a file."
                )
            for name, value in scalars.items():
                labels[name].append(value)
            for name, value in sampled.items():
                parameters[name][row] = value
                if len(parameters) > _MAX_PARAMETERS:
                    raise InputError(f"{file.origin} has over {_MAX_PARAMETERS} parameters.")
            for signal, addresses in headers.items():
                addresses.append(file.address(signal, record))
            seeds.append(meta.provenance.random_seed)
            advance(1)
    columns = {
        name: np.array(values, object if isinstance(values[0], str) else None)
        for name, values in (labels | {"record_id": ids}).items()
    }
    if interval is not None and "series" not in columns:  # Each series has a seed of its own.
        is_start = np.array([True, *(one != other for one, other in pairwise(seeds))])
        columns["series"] = series = np.cumsum(is_start) - 1
        columns["time"] = (np.arange(len(ids)) - np.flatnonzero(is_start)[series]) * interval
    signals = {name: Rows.of(file, file.array(name, group), headers[name]) for name in headers}
    return first, columns, parameters, signals


def _record_ids(file: Hdf5File) -> list[str]:
    """In the order of time for a series, and otherwise of the ids, which is a random one."""
    ids = sorted(file.group(RECORDS))
    declared = file.attribute("n_records")
    if not ids or declared not in (None, len(ids)):
        raise InputError(
            f"{file.origin} has {len(ids)} records, and says that it has {declared}. Make it again."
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
    signals: Mapping[str, Rows], columns: Columns, first: RecordMeta, origin: str
) -> dict[str, Variable]:
    known = variable_names.VARIABLES
    for signal, rows in signals.items():
        if signal not in known or (len(known[signal].dims) == 2) != (rows.length > 1):
            raise InputError(
                f"{origin}: its records hold {signal}, of length {rows.length}, which is not "
                "one of SPEKTRAN's signals. Remove it, or rename it."
            )
    variables = {name: known[name] for name in known if name in signals or name in columns}
    for molecule in (gas.molecule for gas in first.gases):
        for name in ("concentration_ppm", variable_names.concentration_name(molecule)):
            if name in columns:
                variables.setdefault(name, variable_names.concentration(molecule))
    return variables


def write_dataset(stream: IO[bytes], description: Description, arrays: Mapping[str, Array]) -> None:
    """Write `arrays`, which are some or all of the dataset's variables."""
    variables = {name: array.variable for name, array in arrays.items()}
    signals = [key for key in arrays if "sample" in variables[key].dims or key in _SINGLE_SIGNALS]
    parameter_names = variables[_PARAMETERS].attrs["parameters"] if _PARAMETERS in arrays else []
    step = arrays["record_id"].shard_rows
    with h5py.File(stream, "w") as file, progress("export", description.records) as advance:
        records = file.create_group(RECORDS)
        text_type, single = h5t.py_create(_TEXT, logical=True), h5s.create(h5s.SCALAR)
        for start in range(0, description.records, step):
            block = {name: array.read(start, start + step) for name, array in arrays.items()}
            columns = {name: block[name].tolist() for name in block if name not in signals}
            for row, record_id in enumerate(columns["record_id"]):
                scalars = {name: column[row] for name, column in columns.items()}
                parameters = zip(parameter_names, scalars.get(_PARAMETERS, ()), strict=True)
                meta = meta_of(scalars, dict(parameters), description.attrs)
                record = h5g.create(records.id, record_id.encode())
                text = np.array(msgspec.json.encode(meta), _TEXT)
                h5a.create(record, b"meta", text_type, single).write(text)
                for name in signals:
                    write_row(record, name, block[name][row])
                advance(1)
        file.attrs.update(
            created_utc=datetime.now(UTC).isoformat(),
            n_records=description.records,
            spektran_version=_LAYOUT_VERSION,
            record_order=msgspec.json.encode(arrays["record_id"].read().tolist()).decode(),
        )
        ours = _ExportNotes(description.role, variables, description.attrs)
        file.attrs[_OUR_ATTRIBUTE] = msgspec.json.encode(ours).decode()
        if "scan_interval_s" in description.attrs:
            file.attrs["scan_interval_s"] = description.attrs["scan_interval_s"]
