"""One CSV or Parquet table with a spectrum in each row or, transposed, in each column."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from spectrove.array_types import Floats
from spectrove.building.spectra.gathering import Gathered, transposed
from spectrove.building.spectra.labels import Records, records_of
from spectrove.building.spectra.layout import Layout, position, variable_name
from spectrove.errors import InputError
from spectrove.io import cells, tables
from spectrove.io.array_files import BLOCK_VALUES
from spectrove.io.files import LocalFile
from spectrove.io.number_rows import is_number, may_be_number, wide_rows
from spectrove.io.tables import Table
from spectrove.progress import progress

_MAX_BYTES = 1 << 40
_NUMBER_IN_NAME = re.compile(r"\D*?(-?\d+(?:[.,]\d+)?)(?:[^\d.,].*)?")


class _TextTable:
    """Its `blocks` are runs of rows. The `others` columns are known once all have been read."""

    gives_columns = False

    def __init__(self, file: LocalFile, layout: Layout) -> None:
        lines, self.origin = tables.text_lines(file, _MAX_BYTES), file.origin
        self._size = file.path.stat().st_size
        self._written, self._batches = wide_rows(
            lines, file.origin, layout.skip_lines, has_header=not layout.no_header
        )
        self.names = self._written.names
        self._lines: list[int] = []
        self._cells: dict[int, list[str]] = {}

    def blocks(self, numeric: list[int], others: list[int]) -> Iterator[Floats]:
        with progress("reading", self._size, "B") as advance:
            for rows in self._batches:
                text = "".join(line for _, line in rows)
                values, texts = self._written.read(text, rows, numeric, others)
                self._lines += [line for line, _ in rows]
                for index, column in zip(others, texts, strict=True):
                    self._cells.setdefault(index, []).extend(column)
                yield values
                advance(len(text))
        if not self._lines:
            raise InputError(f"{self.origin} has a header and no rows. Write or copy it again.")
        tables.check_last_row(self._written.parser, *rows[-1])

    def table(self, others: list[int], names: list[str]) -> Table:
        columns, mark = [self._cells[index] for index in others], self._written.decimal_mark
        return Table(self.origin, names, len(self._lines), columns.__getitem__, self._lines, mark)


class _ParquetTable:
    """Its `blocks` are runs of columns, since a run of rows needs a buffer for every column."""

    gives_columns = True

    def __init__(self, file: LocalFile, layout: Layout) -> None:
        from spectrove.io.parquet import ParquetColumns

        layout.refuse("Parquet", "skip_lines", "no_header")
        self._file, self.origin = ParquetColumns(file, _MAX_BYTES, tables.MAX_ROWS), file.origin
        self.names = self._file.names
        if not self._file.rows:
            raise InputError(f"{self.origin} has no rows. Write or copy it again.")

    def blocks(self, numeric: list[int], others: list[int]) -> Iterator[Floats]:
        step = BLOCK_VALUES // self._file.rows + 1
        with progress("reading", len(numeric), "column") as advance:
            for start in range(0, len(numeric), step):
                run = numeric[start : start + step]
                yield np.array([self.table([index], ["x"]).numbers("x") for index in run])
                advance(len(run))

    def table(self, others: list[int], names: list[str]) -> Table:
        return Table(self.origin, names, self._file.rows, lambda at: self._file.read(others[at]))


def read_wide(file: LocalFile, layout: Layout, table: Records | None, into: Gathered) -> Records:
    wide = (_ParquetTable if file.kind == "parquet" else _TextTable)(file, layout)
    names, origin = wide.names, file.origin
    if layout.transposed:
        return _read_transposed(wide, layout, table, into)
    layout.refuse("a table whose headers are the axis", "axis")
    in_table = table.columns if table else {}
    own = [name for name in layout.per_record if variable_name(name) not in in_table]
    if layout.id and not (table and layout.no_header):
        own.append(layout.id)
    named = {position(names, name, origin): name for name in own}
    if layout.spectrum:
        numeric = _column_range(names, layout.spectrum, origin)
    else:
        numeric = [at for at, name in enumerate(names) if is_number(name) or layout.no_header]
    if len(numeric := [at for at in numeric if at not in named]) < 2:
        raise InputError(
            f"{origin} has no numbers for headers. Name the spectrum's columns with --spectrum "
            "FIRST:LAST or, if each spectrum is a column, add --transposed."
        )
    rest = sorted(set(range(len(names))) - set(numeric))
    others = [at for at in rest if at in named or not is_number(names[at])]
    if not layout.spectrum:
        for at in others:
            is_beside = at in (numeric[0] - 1, numeric[-1] + 1) and may_be_number(names[at])
            is_index = at == 0 and not names[at]  # As pandas writes it.
            if (numeric[0] < at < numeric[-1] or is_beside) and not (at in named or is_index):
                raise InputError(
                    f"{origin} has the header {names[at]!r} among those of the axis. Correct it, "
                    "or give its position to --keep."
                )
    axis = layout.axis_values
    if axis is None and not layout.no_header:
        axis = _axis_of([names[at] for at in numeric], origin)
    blocks = wide.blocks(numeric, others)
    for block in transposed(blocks) if wide.gives_columns else blocks:
        into.add("spectrum", axis, block, origin)
    return records_of(wide.table(others, [named.get(at, names[at]) for at in others]), layout)


def _column_range(names: Sequence[str], spectrum: list[str], origin: str) -> list[int]:
    if len(spectrum) > 1 or len(ends := spectrum[0].split(":")) != 2:
        raise InputError(f"For the table {origin}, give --spectrum once, as FIRST:LAST.")
    first, last = (
        names.index(end) if end in names else position(names, end, origin) for end in ends
    )
    for end in ends:
        if end.isdecimal() and end in names and len(names) >= int(end) != names.index(end) + 1:
            raise InputError(
                f"In {origin}, {end} is a header and a position. Leave --spectrum out."
            )
    return list(range(first, last + 1))


def _axis_of(headers: list[str], origin: str) -> Floats:
    """The number in each header, such as 400, X400 or 400 nm."""
    found = [name if is_number(name) else _NUMBER_IN_NAME.sub(r"\1", name) for name in headers]
    if bare := [name for name in found if not is_number(name)]:
        raise InputError(f"{origin}: the header {bare[0]!r} has no number. Give --axis-values.")
    mark = tables.decimal_mark(found, "\t")
    return cells.numbers(found, lambda at: f"{origin}, header {headers[at]!r}", mark)


def _read_transposed(
    wide: _TextTable | _ParquetTable, layout: Layout, table: Records | None, into: Gathered
) -> Records:
    names, origin = wide.names, wide.origin
    if not table:
        layout.refuse("a transposed table with no --table", "id")
    has_axis = layout.axis_values is None
    others = [position(names, layout.axis or "1", origin)] if has_axis else []
    every = _column_range(names, layout.spectrum, origin) if layout.spectrum else range(len(names))
    if not (numeric := [at for at in every if at not in others]):
        raise InputError(f"{origin} has no column but its axis. Is it the right file?")
    blocks, axis = wide.blocks(numeric, others), layout.axis_values
    for block in blocks if wide.gives_columns else transposed(blocks):
        if axis is None:
            axis = wide.table(others, ["axis"]).numbers("axis")
        into.add("spectrum", axis, block, origin)
    into.axis_name = variable_name(layout.axis, "axis")
    headers = Table(origin, ["header"], len(numeric), lambda _: [names[at] for at in numeric])
    return Records(origin, len(numeric), {}, None if layout.no_header else headers.text("header"))
