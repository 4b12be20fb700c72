"""Predictions, whatever their format: what a contract expects, and what a reader hands over."""

import math
import threading
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spectrove.contracts.terms import MEMBER, QUANTILE, STD
from spectrove.datasets.schema import RECORD
from spectrove.errors import InputError, suggest
from spectrove.metrics.forms import NORMAL, Form

BLOCK_BYTES = 8 << 20
"""About how much of a prediction file is decoded at a time."""

_SPARE_VALUES = 100_000
_SPARE_COLUMNS = 64
_SPARE_BYTES = 4 << 20
_BYTES_PER_VALUE = 32
_BYTES_PER_RECORD = 2048
_BYTES_PER_MEMBER_ROW = 128

Block = Mapping[str, NDArray[Any]]
"""Some rows of each variable."""
PlacedBlocks = Iterable[tuple[slice, Block]]
"""Successive runs of rows, each with their values."""
ReadBlock = Callable[[Mapping[str, slice]], Block]


@dataclass(frozen=True)
class VariableSpec:
    """The dimensions and units of a predicted variable."""

    dims: tuple[str, ...]
    units: str = ""
    is_difference: bool | None = None
    """Whether it changes units with no offset, as an anomaly does. None where nothing says."""
    classes: tuple[str | int, ...] = ()

    @classmethod
    def declared(cls, dims: tuple[str, ...], attribute: Callable[[str], object]) -> Self:
        """From a variable's CF attributes."""
        scale = str(attribute("units_metadata") or "").replace(" ", "").lower()
        kinds = {"temperature:difference": True, "temperature:on_scale": False}
        return cls(dims, str(attribute("units") or ""), kinds.get(scale))

    @property
    def is_text(self) -> bool:
        return any(isinstance(label, str) for label in self.classes)

    def checked(self, values: Any, origin: str) -> NDArray[Any]:
        """Numbers as floats, or labels as `classes` spells them. Anything else is refused."""
        if self.classes:
            return np.array(self.classes)[self.codes(values, origin).astype(np.intp)]
        if (numbers := np.asarray(values)).dtype.kind not in "fiub":
            raise InputError(f"{origin} is of the type {numbers.dtype}. Give real numbers.")
        return as_floats(numbers)

    def codes(self, labels: Any, origin: str) -> NDArray[np.float64]:
        """The place of each label in `classes`, by which it is hashed and scored."""
        known = {_spelled(label): code for code, label in enumerate(self.classes)}
        given = np.ravel(labels).tolist()
        try:
            codes = {label: known[_spelled(label)] for label in dict.fromkeys(given)}
        except KeyError as error:
            remedy = suggest(label := error.args[0], known)
            raise InputError(f"{origin} has {label!r:.60}, which is no class. {remedy}") from None
        except TypeError:
            raise InputError(f"{origin} has lists. Give one class for each record.") from None
        return np.fromiter(map(codes.get, given), float).reshape(np.shape(labels))


def _spelled(label: object) -> str:
    """A class as a table's cell would spell it, so that 2, 2.0 and " 2" are the same."""
    if isinstance(label, int | float) and label % 1 == 0:
        label = int(label)
    text = label.decode(errors="replace") if isinstance(label, bytes) else str(label)
    return unicodedata.normalize("NFC", text.replace("\N{NO-BREAK SPACE}", " ")).strip()


@dataclass(frozen=True)
class Coordinate:
    """The values along some dimensions, with their CF attributes."""

    dims: tuple[str, ...]
    values: NDArray[Any]
    attrs: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Expected:
    """What a contract asks for. All variables have the same first dimension."""

    variables: Mapping[str, VariableSpec]
    sizes: Mapping[str, int]
    coordinates: Mapping[str, Coordinate] = field(default_factory=dict)
    """Times may be numbers with CF attributes. `record_id` is sure to be here only for writing."""
    surplus: int = 4
    """How many times the expected values a file may hold: further members, times or places."""
    probabilistic: tuple[str, ...] = ()
    """The variables for which the contract asks for a distribution."""
    form: Form = field(default_factory=Form)
    """The form that `in_form` gave it."""

    def __str__(self) -> str:
        return ", ".join(
            f"{name}({', '.join(f'{dim}: {self.sizes[dim]}' for dim in spec.dims)})"
            for name, spec in self.variables.items()
        )

    @property
    def dim(self) -> str:
        """The dimension along which predictions are read and written."""
        return next(iter(self.variables.values())).dims[0]

    @property
    def rows(self) -> int:
        return self.sizes[self.dim]

    @property
    def is_flat(self) -> bool:
        """Whether each variable has one number for a row and member, as a table's column has."""
        further = {QUANTILE if self.form.levels else MEMBER}
        return all(set(spec.dims[1:]) <= further for spec in self.variables.values())

    def shape(self, variable: str) -> tuple[int, ...]:
        return tuple(self.sizes[dim] for dim in self.variables[variable].dims)

    @property
    def values(self) -> int:
        return sum(math.prod(self.shape(name)) for name in self.variables)

    @property
    def row_bytes(self) -> int:
        return 8 * self.values // max(1, self.rows)

    @property
    def max_rows(self) -> int:
        return self.surplus * self.rows + _SPARE_VALUES

    @property
    def max_values(self) -> int:
        return self.surplus * self.values + _SPARE_COLUMNS * self.rows + _SPARE_VALUES

    @property
    def max_bytes(self) -> int:
        """The most that a file may take, stored or decompressed."""
        per_value = max(_BYTES_PER_VALUE, 8 * self.surplus)
        member_rows = self.surplus if self.dim == RECORD else 1
        per_row = max(_BYTES_PER_RECORD, _BYTES_PER_MEMBER_ROW * member_rows)
        return per_value * self.values + per_row * self.rows + _SPARE_BYTES

    def check_values(self, count: int, origin: str) -> None:
        """Refuse a file that declares far more values than are asked for."""
        if count > self.max_values:
            raise InputError(
                f"{origin} holds {count:,} values, over the limit of {self.max_values:,} where "
                f"{self.values:,} are expected. Is it for another contract or split?"
            )

    def in_form(self, form: Form) -> Self:
        """The same with a last dimension of members or quantiles, or a `y_std` for each `y`."""
        variables, sizes, axes = dict(self.variables), dict(self.sizes), dict(self.coordinates)
        dim = QUANTILE if form.levels else MEMBER
        for name in (self.probabilistic or self.variables) if form.size else ():
            spec = variables[name]
            if form.is_normal:
                variables[name + STD] = replace(spec, is_difference=True)
            else:
                variables[name], sizes[dim] = replace(spec, dims=(*spec.dims, dim)), form.size
        if form.levels:
            axes[dim] = Coordinate((dim,), np.array(form.levels))
        return replace(self, variables=variables, sizes=sizes, coordinates=axes, form=form)

    def has_deviations(self, holds: Callable[[str], object]) -> bool:
        """Whether a file, which `holds` some names, has a `y_std` wherever one may stand."""
        names = [name + STD for name in self.probabilistic]
        return bool(names) and all(name not in self.variables and holds(name) for name in names)


@dataclass(frozen=True)
class Predictions:
    """Predictions in the file's own order. No values are checked against the truth yet.

    Every expected variable is present, under its expected name, perhaps with its `_std`. Over
    `record`, dimensions have their expected names, order and (but for `record` itself) sizes, and
    any `member` or `quantile` comes after them. On a grid they are as the file has them.
    """

    origin: str
    """Names the file in messages, with no credentials."""
    variables: Mapping[str, VariableSpec]
    sizes: Mapping[str, int]
    read: ReadBlock
    """`read({"record": slice(0, 64)})` gives that part of each variable, as float32 or float64.

    Classes are their labels. It may be called from several threads. The arrays may be strided,
    read-only views.
    """
    block_rows: int
    """Runs of this many rows, from row 0, read fastest."""
    ids: Sequence[str] | None = None
    """Each row's `record_id`, stripped of spaces, or None if rows are in the dataset's order."""
    coordinates: Mapping[str, Coordinate] = field(default_factory=dict)
    """The file's other coordinates. Times are decoded, as xarray does it."""
    runtime: float | None = None
    """The seconds that the file says its model took."""
    take: Callable[[NDArray[np.intp]], Block] | None = None
    """Gives any records in any order, where the format makes that cheap."""

    @classmethod
    def of_rows(
        cls, origin: str, expected: Expected, count: int, take: Callable[[Any], Block], **rest: Any
    ) -> Self:
        """Rows of the expected shape and with no units. `take` gets a slice, or row numbers."""
        if expected.form.levels:
            levels = {QUANTILE: expected.coordinates[QUANTILE]}
            rest["coordinates"] = rest.get("coordinates", {}) | levels
        return cls(
            origin,
            {name: VariableSpec(spec.dims) for name, spec in expected.variables.items()},
            {**expected.sizes, expected.dim: count},
            lambda part: take(part[expected.dim]),
            rows_per_block(expected.row_bytes),
            take=take,
            **rest,
        )

    def form(self, expected: Expected) -> Form:
        """Whether they are single values, members, quantiles or normal distributions."""
        names = expected.probabilistic or expected.variables
        dims = {dim for name in names for dim in self.variables[name].dims}
        if MEMBER in dims:
            return Form(self.sizes[MEMBER])
        if QUANTILE in dims - expected.sizes.keys():
            axis = self.coordinates.get(QUANTILE)
            return Form.of_quantiles(axis.values if axis else "none", self.origin)
        return NORMAL if expected.has_deviations(self.variables.get) else Form()

    def mapped(self, change: Callable[[Block], Block]) -> Self:
        """The same, with a change to each block that is read."""
        read, take = self.read, self.take
        changed_take = (lambda rows: change(take(rows))) if take else None
        return replace(self, read=lambda part: change(read(part)), take=changed_take)


def rows_per_block(row_bytes: int, chunk_rows: int = 1) -> int:
    """A whole number of stored chunks that comes near `BLOCK_BYTES`."""
    return chunk_rows * max(1, BLOCK_BYTES // max(1, row_bytes * chunk_rows))


def as_floats(values: NDArray[Any]) -> NDArray[Any]:
    """Native float32 or float64 as it is, and any other numbers as float64."""
    return values if values.dtype in (np.float32, np.float64) else values.astype(np.float64)


def declared_runtime(value: object, origin: str) -> float | None:
    """The seconds in a `runtime` attribute, if there is one."""
    if value is None:
        return None
    with suppress(TypeError, ValueError):
        if 0 <= (seconds := float(np.asarray(value).item())) < math.inf:
            return seconds
    raise InputError(
        f"{origin} gives its runtime as {str(value)[:60]!r}. Give a number of seconds."
    )


def in_whole_runs(read: ReadBlock, run_rows: int, records: int) -> ReadBlock:
    """Decode each compressed run of records once, and keep it until all of its rows are read."""
    kept: dict[int, tuple[Block, int]] = {}
    locks: dict[int, threading.Lock] = {}

    def piece(first: int, start: int, stop: int) -> Block:
        last = min(first + run_rows, records)
        rows = slice(max(start, first) - first, min(stop, last) - first)
        with locks.setdefault(first, threading.Lock()):
            if first not in kept:
                kept[first] = read({RECORD: slice(first, last)}), last - first
            run, unread = kept.pop(first)
            if unread > rows.stop - rows.start:
                kept[first] = run, unread - (rows.stop - rows.start)
        return {name: values[rows] for name, values in run.items()}

    def read_any(part: Mapping[str, slice]) -> Block:
        start, stop, _ = part[RECORD].indices(records)
        if start >= stop:
            return read(part)
        # Last first: the thread with the rows before these is decoding the first run.
        firsts = reversed(range(start - start % run_rows, stop, run_rows))
        pieces = [piece(first, start, stop) for first in firsts][::-1]
        if len(pieces) == 1:
            return pieces[0]
        return {name: np.concatenate([block[name] for block in pieces]) for name in pieces[0]}

    return read_any
