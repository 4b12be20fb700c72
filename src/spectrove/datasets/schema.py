"""The description of a dataset and its variables, and the `Source` of their values."""

import math
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol

import msgspec

from spectrove.documents import Document
from spectrove.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import NDArray

Role = Literal["train", "val", "test"]
Access = Literal["open", "gated"]
Dtype = Literal["float32", "float64", "int8", "int16", "int32", "int64", "str"]
Columns = dict[str, "NDArray[Any]"]

# Names become parts of paths, so these patterns keep a foreign manifest inside its root.
_NAME = r"\A[A-Za-z0-9][A-Za-z0-9._+-]{0,127}\Z"
Name = Annotated[str, msgspec.Meta(pattern=_NAME)]
VARIABLE_NAME = r"\A[^\W_][\w+-]{0,127}\Z"
VariableName = Annotated[str, msgspec.Meta(pattern=VARIABLE_NAME)]

RECORD = "record"
"""The dimension that counts the records of a dataset."""
RECORD_ID = "record_id"
"""The variable that holds the identifier of each record."""

MAX_ROWS = 100_000_000
MAX_ROW_BYTES = 1 << 30
_STRING_BYTES = 64
_ROLE_WORDS: dict[str, Role] = {"train": "train", "val": "val", "validation": "val", "test": "test"}


def item_bytes(dtype: Dtype) -> int:
    """The width of a value; text is a stream of single bytes."""
    return 1 if dtype == "str" else int(dtype.removeprefix("float").removeprefix("int")) // 8


def is_name(name: str) -> bool:
    return bool(re.match(_NAME, name))


def check_name(name: str) -> str:
    """`name`, if it can name a dataset or a contract."""
    if not is_name(name):
        raise InputError(
            f"{name!r} is not a valid name. Use up to 128 letters, digits, '.', '_', '+' and '-', "
            "starting with a letter or digit."
        )
    return name


def role_in_name(name: str) -> Role:
    """The role of a dataset that states none: the last one in its name, else `train`.

    Held-out data is `test`, unless it is called `val`.

    >>> [role_in_name(name) for name in ("train-rig-test", "my-holdout", "val-heldout", "contest")]
    ['test', 'test', 'val', 'train']
    """
    role: Role = "train"
    for word in re.findall("h[eo]ld[-_.]?out|[a-z]+", name.lower()):
        if re.fullmatch("h[eo]ld.?out", word) and role != "val":
            role = "test"
        role = _ROLE_WORDS.get(word, role)
    return role


class Variable(Document, frozen=True, kw_only=True):
    """One array of a dataset. Its `kind` decides which of the two stores holds it.

    | kind       | train and val | test  |
    |------------|---------------|-------|
    | coordinate | both          | both  |
    | input      | public        | public|
    | label      | public        | truth |
    | oracle     | truth         | truth |
    """

    dims: Annotated[tuple[VariableName, ...], msgspec.Meta(min_length=1, max_length=8)]
    dtype: Dtype
    kind: Literal["coordinate", "input", "label", "oracle"]
    units: str = ""
    long_name: str = ""
    attrs: dict[str, Any] = {}
    shuffle: Literal["byte", "bit"] = "byte"
    """How values are regrouped before compression: `bit` suits noisy, quantised signals."""

    @property
    def cf_attributes(self) -> dict[str, Any]:
        named = {"units": self.units, "long_name": self.long_name}
        return {key: text for key, text in named.items() if text} | self.attrs


class Description(Document, frozen=True, kw_only=True):
    """A dataset's name, shape and origin."""

    name: Name
    role: Role
    sizes: dict[VariableName, Annotated[int, msgspec.Meta(ge=0, le=MAX_ROWS)]]
    """The length of each dimension. The first one counts the dataset's records."""
    variables: dict[VariableName, Variable]
    recipe: dict[str, Any] = {}
    """All that determines the values, as JSON, with no address. Its hash names the recipe."""
    title: str = ""
    tasks: tuple[str, ...] = ()
    tier: str = "standard"
    licence: str = ""
    credit: str = ""
    truth_access: Access = "open"
    attrs: dict[str, Any] = {}
    """Public facts, which become the attributes of the `xarray.Dataset`."""

    def __post_init__(self) -> None:
        for name, variable in self.variables.items():
            if unknown := set(variable.dims) - set(self.sizes):
                raise ValueError(f"{name} has the dimensions {sorted(unknown)}, of no known size.")
            if self.row_bytes(name) > MAX_ROW_BYTES:
                raise InputError(
                    f"One {variable.dims[0]} of {name} takes {self.row_bytes(name):,} bytes, over "
                    f"the limit of {MAX_ROW_BYTES:,}. Put its longest dimension first."
                )

    @property
    def records(self) -> int:
        return next(iter(self.sizes.values()), 0)

    @property
    def cf_attributes(self) -> dict[str, Any]:
        named = {
            "id": self.name,
            "title": self.title,
            "license": self.licence,
            "credit": self.credit,
        }
        return {key: text for key, text in named.items() if text} | self.attrs

    @property
    def is_gated(self) -> bool:
        return self.truth_access == "gated"

    def as_stored(self, *, truth: bool) -> "Description":
        """The copy in one of its two stores. Where truth is gated, the public one has no recipe."""
        return msgspec.structs.replace(self, recipe={}) if self.is_gated and not truth else self

    def shape(self, variable: str) -> tuple[int, ...]:
        return tuple(self.sizes[dim] for dim in self.variables[variable].dims)

    def row_bytes(self, variable: str) -> int:
        """The decoded size of one step along the first dimension; nominal for text."""
        dtype = self.variables[variable].dtype
        item = _STRING_BYTES if dtype == "str" else item_bytes(dtype)
        return item * math.prod(self.shape(variable)[1:])

    def held(self, *, truth: bool) -> list[str]:
        """The variables of the public store, or of the truth store if there is need of one."""
        hidden = {"oracle", "label"} if self.role == "test" else {"oracle"}
        if truth and hidden.isdisjoint(variable.kind for variable in self.variables.values()):
            return []
        return [
            name
            for name, variable in self.variables.items()
            if variable.kind == "coordinate" or (variable.kind in hidden) == truth
        ]


class Source(Protocol):
    """The values of a dataset, on request. It is picklable, thread-safe and deterministic.

    Text is returned as arrays of `str` (dtype `U` or `object`). A build also looks for three
    optional members. `shard_rows` replaces the usual size of a shard. `threads` keeps the build in
    this process, where the data is. `differs(stored, start, stop)` says whether the rows that an
    unfinished build left are out of date, where `stored(name)` opens a variable.
    """

    @property
    def description(self) -> Description: ...

    def constants(self) -> Mapping[str, "NDArray[Any]"]:
        """The small variables that are known whole, such as the wavelengths or the times."""

    def rows(self, dim: str, start: int, stop: int) -> Mapping[str, "NDArray[Any]"]:
        """Rows `start` to `stop` of every other variable whose first dimension is `dim`."""
