"""One CSV or Parquet table with a spectrum in each row or, transposed, in each column."""

from collections.abc import Iterator

import numpy as np

from spectrove.array_types import Floats
from spectrove.building.spectra.gathering import Gathered, transposed
from spectrove.building.spectra.labels import Records, records_of
from spectrove.building.spectra.layout import Layout, position, variable_name
from spectrove.errors import InputError
from spectrove.io import cells, tables
from spectrove.io.array_files import BLOCK_VALUES
from spectrove.io.files import LocalFile
from spectrove.io.number_rows import TextTable, is_number, may_be_number
from spectrove.io.tables import Table
from spectrove.progress import progress

_MAX_BYTES = 1 << 40


class _ParquetTable:
    """Like a `TextTable`, but its `blocks` are runs of columns, which need far less memory."""

    def __init__(self, file: LocalFile, max_bytes: int) -> None:
        self._table = tables.file_table(file, [], max_bytes)
        self.names = self._table.names
        if not len(self._table):
            raise InputError(f"{file.origin} has no rows. Write or copy it again.")

    def blocks(self, numeric: list[int], others: list[int]) -> Iterator[Floats]:
        step = BLOCK_VALUES // len(self._table) + 1
        with progress("reading", len(numeric), "column") as advance:
            for run in (numeric[start : start + step] for start in range(0, len(numeric), step)):
                yield np.array([self.table([at], ["spectrum"]).numbers("spectrum") for at in run])
                advance(len(run))

    def table(self, others: list[int], names: list[str]) -> Table:
        whole = self._table
        return Table(whole.origin, names, len(whole), lambda at: whole.column(others[at]))


def read_wide(file: LocalFile, layout: Layout, own: list[str], into: Gathered) -> Records:
    """`own` are the named columns that no labels table has."""
    layout.refuse("a wide table", "spectrum", "axis_values", "skip_lines")
    is_parquet, origin = file.kind == "parquet", file.origin
    wide = (_ParquetTable if is_parquet else TextTable)(file, _MAX_BYTES)
    names, named = wide.names, {}
    if layout.transposed:
        others = [position(names, layout.axis or "1", origin)]
        numeric, axis = [at for at in range(len(names)) if at not in others], None
    else:
        layout.refuse("a table whose headers are the axis", "axis")
        named = {position(names, name, origin): name for name in [*own, layout.id] if name}
        numeric = [at for at, name in enumerate(names) if is_number(name) and at not in named]
        others = sorted(set(range(len(names))) - set(numeric))
        headers = [names[at] for at in numeric]
        mark = tables.decimal_mark(headers, "\t")
        axis = cells.numbers(headers, lambda _: f"{origin}, header", mark)
    if not numeric:
        raise InputError(
            f"{origin} has no spectra. Its headers must be the axis, as bare numbers; or add "
            "--transposed if each spectrum is a column."
        )
    for at in () if layout.transposed else set(others) - named.keys():
        is_beside = at in (numeric[0] - 1, numeric[-1] + 1) and may_be_number(names[at])
        # pandas writes its index first, with no header.
        if (numeric[0] < at < numeric[-1] or is_beside) and (at or names[at]):
            raise InputError(
                f"{origin} has the header {names[at]!r} among those of the axis. Correct it, or "
                "give its position to --keep."
            )
    blocks = wide.blocks(numeric, others)
    for block in blocks if is_parquet == layout.transposed else transposed(blocks):
        axis = wide.table(others, ["axis"]).numbers("axis") if axis is None else axis
        into.add(axis, block, origin)
    if not layout.transposed:
        return records_of(wide.table(others, [named.get(at, names[at]) for at in others]), layout)
    into.axis_name = variable_name(layout.axis, "axis")
    ids = Table(origin, ["id"], len(numeric), lambda _: [names[at] for at in numeric])
    return Records(origin, len(numeric), {}, ids.text("id"))
