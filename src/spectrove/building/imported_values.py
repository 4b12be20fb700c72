"""Reading an import through once, so that a bad value is refused before anything is written."""

import numpy as np

from spectrove.datasets.schema import Source
from spectrove.errors import InputError
from spectrove.progress import progress

_BLOCK_BYTES = 64 << 20


def check_values(source: Source, origin: str) -> None:
    """Refuse NaN, infinity, and numbers that are too large for their variable's type."""
    description = source.description
    row_bytes = sum(map(description.row_bytes, description.variables))
    step = max(_BLOCK_BYTES // row_bytes, 1)
    with progress(f"check {description.name}", description.records) as advance:
        for start in range(0, description.records, step):
            columns = source.rows("record", start, min(start + step, description.records))
            for name, values in columns.items():
                dtype = description.variables[name].dtype
                # A sampled parameter is NaN in the records of an instrument that lacks it.
                if not dtype.startswith("float") or name == "instrument_parameters":
                    continue
                with np.errstate(over="ignore"):
                    rows = values.astype(dtype, copy=False).reshape(len(values), -1)
                wrong = ~np.isfinite(rows)
                if name == "radiance":  # The challenge's scores leave out, and count, its gaps.
                    wrong = np.isinf(rows) | wrong.all(axis=1, keepdims=True)
                if wrong.any():
                    row, column = np.unravel_index(wrong.argmax(), wrong.shape)
                    raise InputError(
                        f"{origin}: {name} of the record {columns['record_id'][row]} is not "
                        f"finite: it holds {str(rows[row, column]).replace('nan', 'NaN')}. "
                        "Correct that record, or remove it."
                    )
            advance(len(columns["record_id"]))
