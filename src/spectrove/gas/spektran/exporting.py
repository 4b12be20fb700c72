"""Writing a gas dataset as the file that SPEKTRAN's evaluator reads."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import IO

import h5py
import msgspec
import numpy as np
from h5py import h5a, h5g, h5s, h5t

from spectrove.datasets.array import Array
from spectrove.datasets.schema import Description
from spectrove.gas.spektran import RECORDS
from spectrove.gas.spektran.importing import OUR_ATTRIBUTE, ExportNotes
from spectrove.gas.spektran.meta import meta_of
from spectrove.io.hdf5_rows import write_row
from spectrove.progress import progress

_LAYOUT_VERSION = "0.5.0"
_TEXT = h5py.string_dtype()
_SINGLE_SIGNALS = {"ratio", "ratio_clean", "active_channel", "reference_channel"}


def write_dataset(stream: IO[bytes], description: Description, arrays: Mapping[str, Array]) -> None:
    """Write `arrays`, which are some or all of the dataset's variables."""
    variables = {name: array.variable for name, array in arrays.items()}
    signals = [
        name for name in arrays if "sample" in variables[name].dims or name in _SINGLE_SIGNALS
    ]
    sampled = arrays.get("instrument_parameters")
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
                parameters = zip(
                    parameter_names, scalars.get("instrument_parameters", ()), strict=True
                )
                meta = meta_of(scalars, dict(parameters), description.attrs)
                record = h5g.create(records.id, record_id.encode())
                text = np.array(msgspec.json.encode(meta), _TEXT)
                h5a.create(record, b"meta", text_type, single).write(text)
                for name in signals:
                    write_row(record, name, values[name][row])
                advance(1)
        ours = ExportNotes(description.role, variables, description.attrs)
        file.attrs.update(
            created_utc=datetime.now(UTC).isoformat(),
            n_records=description.records,
            spektran_version=_LAYOUT_VERSION,
            record_order=msgspec.json.encode(arrays["record_id"].read().tolist()).decode(),
        )
        file.attrs[OUR_ATTRIBUTE] = msgspec.json.encode(ours).decode()
        if "scan_interval_s" in description.attrs:
            file.attrs["scan_interval_s"] = description.attrs["scan_interval_s"]
