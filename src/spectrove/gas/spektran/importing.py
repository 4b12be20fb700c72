"""A SPEKTRAN dataset file as a source of rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import msgspec
import numpy as np
from msgspec.structs import replace

from spectrove import documents
from spectrove.datasets.roles import role_in_name
from spectrove.datasets.schema import Columns, Description, Role, Variable
from spectrove.errors import InputError, first_few
from spectrove.gas import variable_names
from spectrove.gas.spektran.labels import Labels
from spectrove.gas.spektran.meta import Meta
from spectrove.io.files import LocalFile, readable
from spectrove.io.hdf5 import Hdf5Array, Hdf5File, open_hdf5
from spectrove.io.hdf5_rows import Rows
from spectrove.progress import progress

RECORDS = "records"
OUR_ATTRIBUTE = "spectrove"

_PARAMETERS = "instrument_parameters"


class Exported(msgspec.Struct):
    """What our own export adds to a file, so that importing it gives the same dataset."""

    role: Role
    variables: dict[str, Variable]
    attrs: dict[str, Any]

    def applied_to(self, found: dict[str, Variable]) -> dict[str, Variable]:
        """Those of the variables that were exported, as inputs, labels or oracles as they were."""
        return {
            name: replace(found[name], kind=each.kind, attrs=each.attrs)
            for name, each in self.variables.items()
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
        found = {name: each[start:stop] for name, each in self.columns.items()}
        with open_hdf5(self.file) as file:
            records, ids = file.group(RECORDS), self.columns["record_id"]

            def opened(name: str, row: int) -> Hdf5Array:
                return file.array(name, file.group(ids[row], records))

            for name, signal in self.signals.items():
                values = signal.read(range(start, stop), partial(opened, name))
                with np.errstate(over="ignore"):  # `check_values` refuses the infinity.
                    values = values.astype(self.description.variables[name].dtype)
                found[name] = values.reshape(-1, *self.description.shape(name)[1:])
        return found


def spektran_source(local: LocalFile, name: str, role: Role | None = None) -> SpektranSource:
    """The dataset in a file. Its role is in the file or its name, if it is not given."""
    with open_hdf5(local) as file, readable(local.origin, "a SPEKTRAN dataset"):
        ids = _record_ids(file)
        labels, signals = _survey(file, ids)
        stated = file.attribute(OUR_ATTRIBUTE)
        exported = msgspec.json.decode(str(stated), type=Exported) if stated else None
    columns = labels.columns() | {"record_id": np.array(ids, dtype=object)}
    variables = _variables(signals, columns, labels, local.origin)
    if exported:
        variables = exported.applied_to(variables)
    sizes = {"record": len(ids)} | _samples(signals, local.origin)
    if _PARAMETERS in variables:
        columns[_PARAMETERS] = labels.table(variables[_PARAMETERS].attrs["parameters"])
        sizes["parameter"] = columns[_PARAMETERS].shape[1]
    if role is None:
        role = exported.role if exported else role_in_name(f"{Path(local.origin).stem} {name}")
    has_truth = any(each.kind in ("label", "oracle") for each in variables.values())
    description = Description(
        name=name,
        role=role,
        sizes=sizes,
        variables=variables,
        recipe={"importer": "spektran", "sha256": local.sha256()},
        title="Gas spectra imported from a file in SPEKTRAN's layout",
        truth_access="gated" if role == "test" and has_truth else "open",
        attrs=exported.attrs if exported else labels.attrs,
    )
    return SpektranSource(
        documents.convert(msgspec.to_builtins(description), Description, local.origin),
        local,
        {key: each for key, each in columns.items() if key in variables},
        {key: each for key, each in signals.items() if key in variables},
    )


def _survey(file: Hdf5File, ids: list[str]) -> tuple[Labels, dict[str, Rows]]:
    """Every record's labels, and where its signals are."""
    records, interval = file.group(RECORDS), file.attribute("scan_interval_s")
    labels = Labels(file.origin, len(ids), None if interval is None else float(str(interval)))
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
    if odd_ids := [each for each in ids if not each[0].isalnum() or each != each.strip()]:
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


def _meta(file: Hdf5File, record: h5py.Group) -> Meta:
    try:
        return msgspec.json.decode(str(file.attribute("meta", record) or ""), type=Meta)
    except msgspec.DecodeError as error:
        raise InputError(
            f"{file.origin}: the attribute meta of {record.name} is missing or wrong: {error}."
        ) from error


def _variables(
    signals: Mapping[str, Rows], columns: Columns, labels: Labels, origin: str
) -> dict[str, Variable]:
    known = variable_names.VARIABLES
    for signal, rows in signals.items():
        if signal not in known or (len(known[signal].dims) == 2) != (rows.length > 1):
            raise InputError(
                f"{origin}: its records hold {signal}, of length {rows.length}, which is not "
                "one of SPEKTRAN's signals. Remove it, or rename it."
            )
    variables = {name: each for name, each in known.items() if name in signals or name in columns}
    for molecule in labels.molecules:
        for name in ("concentration_ppm", variable_names.concentration_name(molecule)):
            if name in columns:
                variables.setdefault(name, variable_names.concentration(molecule))
    if labels.parameters:
        variables[_PARAMETERS] = variable_names.instrument_parameters(sorted(labels.parameters))
    return variables


def _samples(signals: Mapping[str, Rows], origin: str) -> dict[str, int]:
    lengths = {each.length for each in signals.values()} - {1}
    if len(lengths) > 1:
        raise InputError(f"{origin}: a record's signals differ in length: {sorted(lengths)}.")
    return {"sample": lengths.pop()} if lengths else {}
