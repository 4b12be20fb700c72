"""The values that each record has one of, and matching a labels table's rows to the records."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from spectrove.building.spectra.layout import Layout, variable_name
from spectrove.datasets.schema import Columns
from spectrove.errors import InputError, first_few
from spectrove.io import cells
from spectrove.io.tables import Table, name_key

_STARTS_AS_NUMBER = re.compile(r"\W{0,3}\d")
_CODE = re.compile(r"0\d+|\d{16,}")  # As numbers, these would lose digits.


@dataclass
class Records:
    """The variables of some records, and their ids if they have any."""

    origin: str
    count: int
    columns: Columns
    ids: list[str] | None = None

    def __post_init__(self) -> None:
        if twice := [name for name, count in Counter(self.ids).items() if count > 1]:
            raise InputError(f"{self.origin} has {first_few(twice)} more than once. Keep one.")


def add_variable(variables: dict[str, Any], name: str, values: object) -> None:
    if variables.setdefault(name, values) is not values:
        raise InputError(f"Two columns would both be stored as {name}. Rename or remove one.")


def records_of(table: Table, layout: Layout) -> Records:
    """Every column that has a name. One that the user named is called as they wrote it."""
    named = {name_key(column): column for column in [*layout.per_record, layout.id] if column}
    columns: Columns = {}
    ids = None
    for own in filter(name_key, table.names):
        column = named.get(name_key(own), own)
        if column == layout.id:
            ids = _filled_text(table, own).tolist()
        else:
            add_variable(columns, variable_name(column), _values(table, column, layout))
    return Records(table.origin, len(table), columns, ids)


def _gap(table: Table, row: int, column: str) -> InputError:
    return InputError(
        f"{table.place(row, column)}: the value is missing or infinite. Fill it in, or remove "
        "that record."
    )


def _filled_text(table: Table, column: str) -> NDArray[Any]:
    stored, texts = table.column(table.index(column)), table.text(column)
    if isinstance(stored, np.ndarray) and stored.dtype.kind == "f":  # MATLAB's whole numbers.
        texts = ["" if text == "nan" else text.removesuffix(".0") for text in texts]
    if "" in texts:
        raise _gap(table, texts.index(""), column)
    return np.array(texts, object)


def _values(table: Table, column: str, layout: Layout) -> NDArray[Any]:
    """A column as numbers or as text. A mistyped number never makes a label a class."""
    stored = table.column(table.index(column))
    is_scored = column in layout.labels or column in layout.inputs
    if isinstance(stored, np.ndarray) and stored.ndim > 1:
        return table.numbers(column) if stored.dtype.kind in "fiub" else stored
    if column in layout.classes:
        return _filled_text(table, column)
    texts = table.text(column)
    if is_scored and any(map(_STARTS_AS_NUMBER.match, texts)):
        try:
            values = table.numbers(column)
        except InputError as error:
            hint = f" If {column} holds classes, give it as --class." * (column in layout.labels)
            raise InputError(f"{error}{hint}") from None
        for row in np.flatnonzero(~np.isfinite(values))[:1]:
            raise _gap(table, row, column)
        return values
    if is_scored or column == layout.split_by:
        spellings: dict[str, str] = {}
        for row, text in enumerate(texts):
            key = "".join(normalize("NFKC", text).casefold().split()).rstrip(".")
            if (other := spellings.setdefault(key, text)) != text:
                raise InputError(
                    f"{table.place(row, column)}: {other!r} and {text!r} may be one. Spell them "
                    "alike or, if they are two classes, give the column as --class."
                )
            if cells.is_missing(text) and text.lower() != "none":  # A class, or no treatment.
                raise _gap(table, row, column)
    is_time = isinstance(stored, np.ndarray) and stored.dtype.kind in "Mm"
    if not (is_scored or is_time or any(map(_CODE.fullmatch, texts))):
        with suppress(InputError):
            values = table.numbers(column)
            is_whole = ((values == values.round()) & (abs(values) < 2**53)).all()
            return values.astype(np.int64) if is_whole else values
    return np.array(texts, object)


def joined(
    records: Records, table: Records, matches: Callable[[str], Iterable[int]] | None = None
) -> Records:
    """Records with a table's columns too: matched by id if both have ids, and else by order.

    `matches` gives the records that an id in the table may mean, if not just that of the same id.
    """
    order: Any = slice(None)
    if records.ids is not None and table.ids is not None:
        same = {name: [at] for at, name in enumerate(records.ids)}
        meant = [sorted(matches(name) if matches else same.get(name, ())) for name in table.ids]
        order = _table_rows(records, table, records.ids, dict(zip(table.ids, meant, strict=True)))
    elif records.ids is not None:
        raise InputError(f"Name the column of {table.origin} that names each spectrum, with --id.")
    elif records.count != table.count:
        raise InputError(
            f"{records.origin} has {records.count:,} spectra, and {table.origin} has "
            f"{table.count:,} rows. Give a row for each. If spectra are columns, add --transposed."
        )
    for name, values in table.columns.items():
        add_variable(records.columns, name, values[order])
    return replace(records, ids=records.ids or table.ids)


def _table_rows(
    records: Records, table: Records, ids: Sequence[str], meant: dict[str, list[int]]
) -> list[int]:
    """The one row of each record, from the records that are `meant` by each row's id."""
    rows, names = defaultdict(list), list(meant)
    for row, (name, found) in enumerate(meant.items()):
        if len(found) > 1:
            raise InputError(
                f"{table.origin}: {name} could be {first_few(ids[at] for at in found)}. Write it "
                "with its folder."
            )
        for at in found:
            rows[at].append(row)
    faults = {
        "no row for": [name for at, name in enumerate(ids) if at not in rows],
        "a row, but no spectrum, for": [name for name, found in meant.items() if not found],
        "several rows for": [
            f"{ids[at]} ({' and '.join(names[row] for row in found)})"
            for at, found in rows.items()
            if len(found) > 1
        ],
    }
    if listed := [f"{fault} {first_few(found)}" for fault, found in faults.items() if found]:
        raise InputError(
            f"{table.origin} has {'; and '.join(listed)}. Give one row for each spectrum in "
            f"{records.origin}. To leave out other files, use a pattern such as 'scans/*.csv'."
        )
    return [rows[at][0] for at in range(len(ids))]
