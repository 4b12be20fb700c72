"""What a user says of their files: which column is which."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

from spectrove.array_types import Floats
from spectrove.datasets.schema import RECORD_ID
from spectrove.errors import InputError, as_names
from spectrove.io.tables import Table

Column: TypeAlias = str | int
"""The name of a column or array, or the position of a column, counted from 1."""
ColumnList: TypeAlias = Column | Sequence[Column]


def column_names(argument: str, given: Any) -> list[str]:
    """An argument that is no column, one or several, with positions written in digits."""
    listed = [] if given is None else given if isinstance(given, list | tuple) else [given]
    return as_names(
        argument, [str(item) if isinstance(item, Integral) else item for item in listed]
    )


def variable_name(column: str, default: str = "") -> str:
    """What a dataset calls a column.

    >>> variable_name("Pressure (Torr)"), variable_name("3"), variable_name("2", "spectrum")
    ('Pressure_Torr', 'column_3', 'spectrum')
    """
    if column.isdecimal() or not column:
        return default or f"column_{column}"
    return re.sub(r"[^\w+-]+", "_", column).strip("_+-") or "column"


def position(names: Sequence[str], column: str, origin: str) -> int:
    """The index of a column that is given by its name or its position."""
    if not column.isdecimal():
        return Table(origin, names, 0, lambda _: ()).index(column)
    if not 1 <= int(column) <= len(names):
        raise InputError(f"{origin} has no column {column}. Count from 1 to {len(names)}.")
    return int(column) - 1


@dataclass(frozen=True)
class Layout:
    """The arguments of `import_spectra` that say how to read. One that is not given is empty."""

    spectrum: list[str]
    axis: str
    axis_values: Floats | None
    id: str
    labels: list[str]
    classes: list[str]
    inputs: list[str]
    keep: list[str]
    split_by: str
    transposed: bool
    no_header: bool
    skip_lines: int | None

    def __post_init__(self) -> None:
        named = [*self.spectrum, self.axis, self.id, *self.labels, *self.classes, *self.inputs]
        if twice := next((name for name in named if name and named.count(name) > 1), None):
            raise InputError(f"The column {twice} is named twice. Give each column one use.")
        if self.axis and self.axis_values is not None:
            raise InputError("--axis and --axis-values both give the axis. Leave one out.")

    @property
    def per_record(self) -> list[str]:
        """The columns with one value a record that are named, apart from the ids."""
        group = [] if self.group in ("", RECORD_ID) else [self.split_by]
        return list(dict.fromkeys([*self.labels, *self.classes, *self.inputs, *self.keep, *group]))

    @property
    def group(self) -> str:
        """The variable to split by, if any."""
        if self.split_by and self.split_by == self.id:
            return RECORD_ID
        return self.split_by and variable_name(self.split_by)

    @property
    def spectrum_names(self) -> list[str]:
        default = "spectrum" if len(self.spectrum) < 2 else ""
        return [variable_name(column, default) for column in self.spectrum or [""]]

    def refuse(self, source: str, *options: str) -> None:
        """Refuse options that would have no effect on this kind of source."""
        for option in options:
            value = getattr(self, option)
            if bool(value) if isinstance(value, bool | str | list) else value is not None:
                flag = option.replace("_", "-")
                raise InputError(f"--{flag} has no effect on {source}. Leave it out.")


def check_unused(taken: Mapping[str, object], name: str) -> None:
    if name in taken:
        raise InputError(f"Two columns would both be stored as {name}. Rename or remove one.")
