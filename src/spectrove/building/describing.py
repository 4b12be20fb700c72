"""Describing a user's own arrays as a dataset: their types, and who may see each of them."""

import re
from collections.abc import Collection, Mapping
from typing import Any, Literal, NamedTuple, get_args

import msgspec
import numpy as np
from blake3 import blake3
from numpy.typing import NDArray

from spectrove.datasets import schema
from spectrove.datasets.manifest import power_of_two_below
from spectrove.datasets.schema import RECORD, RECORD_ID, Access, Description, Role, Variable
from spectrove.documents import content_hash
from spectrove.errors import InputError, first_few, suggest

CATEGORICAL = "categorical"
"""The attribute that marks whole numbers as classes."""
SPLIT_BY = "split_by"
"""The attribute of a dataset that names the variable by whose values its splits were made."""
SHARD_BYTES = 8 << 20

_WIDER = {"bool": "int8", "uint8": "int16", "uint16": "int32", "float16": "float32"}
_WIDER |= {"uint32": "int64", "uint64": "int64"}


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

    def kind_of(
        self, name: str, dims: tuple[str, ...]
    ) -> Literal["coordinate", "input", "label", "oracle"]:
        """A test split hides every other value of a record, since it could give a label away."""
        if name in self.inputs or name in self.labels:
            return "input" if name in self.inputs else "label"
        is_shown = name == RECORD_ID or (dims == (RECORD,) and self.role != "test")
        return "coordinate" if is_shown or RECORD not in dims else "oracle"

    def variable(
        self, name: str, dims: tuple[str, ...], dtype: np.dtype[Any], attrs: Mapping[Any, Any]
    ) -> Variable:
        """A variable, in the narrowest stored type that holds every value of `dtype`."""
        for word in (name, *dims):
            if not (isinstance(word, str) and re.match(schema.VARIABLE_NAME, word)):
                raise InputError(
                    f"{word!r} can't name a variable or dimension. Rename it, with letters, "
                    "digits, '_', '+' and '-' alone, and a letter or digit first."
                )
        stored: Any = "str" if dtype.kind in "UOT" else _WIDER.get(dtype.name, dtype.name)
        if stored not in get_args(schema.Dtype):
            raise InputError(
                f"{name} holds values of the type {dtype}. Give real numbers of up to 64 bits, or "
                "text. Split complex numbers into two variables."
            )
        # The description is public, and `actual_range` would show two of the hidden values.
        kept = as_json(attrs, without=["actual_range", "coordinates"])
        return Variable(
            dims=dims,
            dtype=stored,
            kind=self.kind_of(name, dims),
            units=str(kept.pop("units", "")),
            long_name=str(kept.pop("long_name", "")),
            attrs=kept | ({CATEGORICAL: 1} if dtype.kind == "b" else {}),
        )


def as_json(attrs: Mapping[Any, Any], without: Collection[str]) -> dict[str, Any]:
    """Attributes as JSON values. NumPy's become numbers and lists, and other objects text."""
    text = msgspec.json.encode(
        {str(key): value for key, value in attrs.items() if key not in without},
        enc_hook=lambda value: value.tolist() if hasattr(value, "tolist") else str(value),
    )
    return dict(msgspec.json.decode(text))


def rows_at_a_time(description: Description) -> int:
    """The records that make a few megabytes, as a power of two."""
    names = [name for name, held in description.variables.items() if held.dims[0] == RECORD]
    return power_of_two_below(SHARD_BYTES // sum(map(description.row_bytes, names)))


def made_ids(name: str, start: int, stop: int) -> NDArray[np.str_]:
    """The ids of these rows of a dataset whose records bring none."""
    return np.array([f"{name}-{row:06d}" for row in range(start, stop)])


class Fingerprint:
    """A hash of a description and of values, however these are cut into runs of rows."""

    def __init__(self, description: Description) -> None:
        self._description = description
        self._hashers = {name: blake3() for name in description.variables}

    def add(self, columns: Mapping[str, NDArray[Any]]) -> None:
        """Take in the next rows of some variables."""
        for name, values in columns.items():
            if (dtype := self._description.variables[name].dtype) == "str":
                self._hashers[name].update(
                    msgspec.json.Encoder().encode_lines(values.ravel().tolist())
                )
            else:
                flat = np.ascontiguousarray(values, dtype).reshape(-1)
                self._hashers[name].update(flat.view(np.uint8).data)

    def described(self, **recipe: object) -> Description:
        """The description with the hash in its recipe, by which a root tells it from others."""
        hashes = {name: hasher.hexdigest() for name, hasher in self._hashers.items()}
        recipe["values"] = content_hash(
            [hashes, self._description.variables, self._description.attrs]
        )
        return msgspec.structs.replace(self._description, recipe=recipe)
