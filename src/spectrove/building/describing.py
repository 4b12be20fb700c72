"""Describing a user's own arrays as a dataset: their types, and who may see each of them."""

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, get_args

import msgspec
import numpy as np
from blake3 import blake3
from numpy.typing import NDArray

from spectrove.datasets import schema
from spectrove.datasets.manifest import power_of_two_below
from spectrove.datasets.schema import (
    RECORD,
    RECORD_ID,
    Access,
    Columns,
    Description,
    Role,
    Variable,
)
from spectrove.documents import content_hash
from spectrove.errors import InputError, first_few, suggest

CATEGORICAL = "categorical"
"""The attribute that marks whole numbers as classes."""
SPLIT_BY = "split_by"
"""The attribute of a dataset that names the variable by whose values its splits were made."""
STREAM = "stream"
SHARD_BYTES = 8 << 20

_WIDER = {"bool": "int8", "uint8": "int16", "uint16": "int32", "float16": "float32"}
_WIDER |= {"uint32": "int64", "uint64": "int64"}


class Outline(NamedTuple):
    """A variable without its values."""

    sizes: Mapping[str, int]
    dtype: np.dtype[Any]
    attrs: Mapping[str, Any]


class Purpose(NamedTuple):
    """What a dataset is called, and what its variables are for."""

    name: str
    role: Role
    inputs: Collection[str]
    labels: Collection[str]
    access: Access = "open"

    def check(self, variables: Collection[str]) -> None:
        """Refuse a bad name or role, and inputs or labels that are not among `variables`."""
        schema.check_name(self.name)
        if self.role not in get_args(Role):
            raise InputError(f"role is {self.role!r:.80}. Use 'train', 'val' or 'test'.")
        if self.access == "gated" and self.role != "test":
            raise InputError("Only a test split can be gated. Give it the role 'test'.")
        if not self.inputs:
            raise InputError(f"Name the inputs that a model reads, among {first_few(variables)}.")
        for name in (*self.inputs, *self.labels):
            if name not in variables:
                raise InputError(f"{self.name} has no {name!r}. {suggest(name, variables)}")
            if name in self.inputs and name in self.labels:
                raise InputError(f"{name} is both an input and a label. Make it just one of them.")

    def description(self, outlines: Mapping[str, Any], attrs: Mapping[Any, Any]) -> Description:
        """The dataset of these `Outline`s or xarray variables, of which the ids are the first."""
        sizes = {dim: size for outline in outlines.values() for dim, size in outline.sizes.items()}
        if not all(0 < size <= schema.MAX_ROWS for size in sizes.values()):
            raise InputError(f"{self.name} has the sizes {sizes}. Each must be 1 to 100 million.")
        for word in (*outlines, *sizes):
            if not (isinstance(word, str) and re.match(schema.VARIABLE_NAME, word)):
                raise InputError(
                    f"{word!r} can't name a variable or dimension. Rename it, with letters, "
                    "digits, '_', '+' and '-' alone, and a letter or digit first."
                )
        # A model's columns come in the order in which the user named them.
        named = [*self.inputs, *self.labels]
        order = [*(name for name in outlines if name not in named), *named]
        public = _as_json(attrs, without=["id", "spectrove_manifest"])
        return Description(
            name=self.name,
            role=self.role,
            sizes=sizes,
            variables={name: self._variable(name, outlines[name]) for name in order},
            title=str(public.pop("title", "")),
            licence=str(public.pop("license", "")),
            truth_access=self.access,
            attrs=public,
        )

    def _variable(self, name: str, outline: Outline) -> Variable:
        """It has the narrowest stored type that holds every value."""
        dtype, dims = outline.dtype, tuple(sorted(outline.sizes, key=lambda dim: dim != RECORD))
        stored: Any = "str" if dtype.kind in "UOT" else _WIDER.get(dtype.name, dtype.name)
        if stored not in get_args(schema.Dtype):
            raise InputError(f"{name} is of the type {dtype}. Convert it to real numbers or text.")
        # A test split hides every other value of a record, since it could give a label away.
        is_shown = name == RECORD_ID or (dims == (RECORD,) and self.role != "test")
        kind: Any = (
            "coordinate" if RECORD not in dims or (is_shown and name != STREAM) else "oracle"
        )
        # The description is public, and `actual_range` would show two of the hidden values.
        attrs = _as_json(outline.attrs, without=["actual_range", "coordinates"])
        return Variable(
            dims=dims,
            dtype=stored,
            kind="input" if name in self.inputs else "label" if name in self.labels else kind,
            units=str(attrs.pop("units", "")),
            long_name=str(attrs.pop("long_name", "")),
            attrs=attrs | ({CATEGORICAL: 1} if dtype.kind == "b" else {}),
        )


def _as_json(attrs: Mapping[Any, Any], without: Collection[str]) -> dict[str, Any]:
    """Attributes as JSON values. NumPy's become numbers and lists, and other objects text."""
    text = msgspec.json.encode(
        {str(key): value for key, value in attrs.items() if key not in without},
        enc_hook=lambda value: value.tolist() if hasattr(value, "tolist") else str(value),
    )
    return dict(msgspec.json.decode(text))


def check_labels(columns: Columns, description: Description) -> None:
    """Refuse a record whose label is NaN, infinite or empty."""
    for name in (name for name in columns if description.variables[name].kind == "label"):
        values = columns[name].reshape(len(columns[name]), -1)
        if (wrong := values == "" if values.dtype.kind in "UOT" else ~np.isfinite(values)).any():
            raise InputError(
                f"{description.name}: {name} of the record {columns[RECORD_ID][wrong.any(1)][0]} "
                "is not finite, or is empty. Correct that record, or remove it."
            )


def rows_at_a_time(description: Description) -> int:
    """The records that make a few megabytes, as a power of two."""
    names = [name for name, held in description.variables.items() if held.dims[0] == RECORD]
    return power_of_two_below(SHARD_BYTES // sum(map(description.row_bytes, names)))


def made_ids(name: str, start: int, stop: int) -> NDArray[np.str_]:
    """The ids of these rows of a dataset whose records bring none."""
    return np.array([f"{name}-{row:06d}" for row in range(start, stop)])


class Fingerprint:
    """A hash of a description and of values, however these are cut into runs of rows."""

    def __init__(self, description: Description, first: Columns) -> None:
        self._description = description
        self._hashers = {name: blake3() for name in description.variables}
        self.add(first)

    def add(self, columns: Columns) -> None:
        """Take in the next rows of some variables."""
        for name, values in columns.items():
            hasher, dtype = self._hashers[name], self._description.variables[name].dtype
            if dtype == "str":
                hasher.update(msgspec.json.Encoder().encode_lines(values.ravel().tolist()))
            else:
                hasher.update(np.ascontiguousarray(values, dtype).reshape(-1).view(np.uint8).data)

    def described(self, **recipe: object) -> Description:
        """The description with the hash in its recipe, by which a root tells it from others."""
        hashes = {name: hasher.hexdigest() for name, hasher in self._hashers.items()}
        meanings = [*self._description.variables.items(), self._description.attrs]
        recipe["values"] = content_hash([hashes, meanings])
        return msgspec.structs.replace(self._description, recipe=recipe)
