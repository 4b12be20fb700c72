"""What a user says of their files: which column is which."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from spectrove.array_types import Floats
from spectrove.datasets.schema import RECORD_ID
from spectrove.errors import InputError, as_names
from spectrove.io.tables import Table


def column_names(argument: str, given: Any) -> list[str]:
    """An argument that is no column, one or several, with positions written in digits."""
    listed = [] if given is None else given if isinstance(given, list | tuple) else [given]
    return as_names(argument, [str(at) if isinstance(at, Integral) else at for at in listed])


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
    """The arguments of `import_spectra` that say how to read. A column not given is empty."""

    spectrum: str
    axis: str
    id: str
    split_by: str
    labels: list[str]
    classes: list[str]
    inputs: list[str]
    keep: list[str]
    axis_values: Floats | None
    transposed: bool
    skip_lines: int | None

    def __post_init__(self) -> None:
        named = [self.spectrum, self.axis, self.id, *self.labels, *self.classes, *self.inputs]
        if twice := next((name for name in named if name and named.count(name) > 1), None):
            raise InputError(f"The column {twice} is named twice. Give each column one use.")

    @property
    def per_record(self) -> list[str]:
        """The columns with one value a record that are named, apart from the ids."""
        named = [*self.labels, *self.classes, *self.inputs, *self.keep, self.split_by]
        return [name for name in dict.fromkeys(named) if name not in ("", self.id, RECORD_ID)]

    def refuse(self, source: str, *options: str) -> None:
        """Refuse options that would have no effect on this kind of source."""
        for option in options:
            if (value := getattr(self, option)) is not None and str(value) not in ("", "False"):
                flag = option.replace("_", "-")
                raise InputError(f"--{flag} has no effect on {source}. Leave it out.")
