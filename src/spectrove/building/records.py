"""A base class for generators that simulate one record at a time."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from spectrove import plugins
from spectrove.building.generator import Generator, Recipe
from spectrove.datasets.context import Context
from spectrove.datasets.schema import (
    MAX_ROWS,
    RECORD,
    RECORD_ID,
    Access,
    Columns,
    Description,
    Name,
    Role,
    Source,
    Variable,
)
from spectrove.documents import Document, convert
from spectrove.errors import InputError, first_few

_OWN_VARIABLES = {
    RECORD_ID: Variable(dims=(RECORD,), dtype="str", kind="coordinate"),
    # By this fingerprint, the audit tells whether two splits share a random stream.
    "stream": Variable(dims=(RECORD,), dtype="int64", kind="oracle"),
}


class RecordRecipe(Document, frozen=True, kw_only=True):
    """The keys that every `RecordGenerator` takes. A subclass adds a generator's own."""

    dataset_id: Name
    role: Role
    n_records: Annotated[int, msgspec.Meta(ge=1, le=MAX_ROWS)]
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0
    title: str = ""
    licence: str = ""


class RecordGenerator(Generator):
    """A generator whose author writes just the variables, and how to simulate one record.

    Each record gets a random stream of its own, from the seed, the dataset's name and its row. So
    the values are the same for any number of workers, splits never share a stream, and a blind
    challenge can draw new test data.

    >>> import spectrove
    >>> class Noise(RecordGenerator):
    ...     variables = {
    ...         "signal": Variable(dims=("record", "sample"), dtype="float32", kind="input"),
    ...         "level": Variable(dims=("record",), dtype="float32", kind="label"),
    ...     }
    ...     def record(self, recipe, rng):
    ...         level = rng.uniform(1, 2)
    ...         return {"signal": rng.normal(0, level, 16), "level": level}
    >>> recipe = {"generator": Noise(), "dataset_id": "noise", "role": "train", "n_records": 9}
    >>> spectrove.build(recipe, root="noise").description.sizes
    {'record': 9, 'sample': 16}
    """

    recipe_class: ClassVar[type[RecordRecipe]] = RecordRecipe
    """The keys of its recipes, with their types and defaults."""
    variables: ClassVar[Mapping[str, Variable]]
    """What a dataset holds, beside `record_id` and `stream`."""

    def record(self, recipe: Any, rng: np.random.Generator) -> Mapping[str, ArrayLike]:
        """One record's value of each variable that runs along `record`. Draw only from `rng`."""
        raise NotImplementedError

    def constants(self, recipe: Any) -> Mapping[str, ArrayLike]:
        """The variables that don't run along `record`, such as the spectral axis."""
        return {}

    def source(self, recipe: Recipe, context: Context) -> Source:
        keys = convert(recipe.keys, self.recipe_class, recipe.origin)
        return _RecordSource.of(self, keys, "open")

    def can_reseed(self, description: Description) -> bool:
        return True

    def reseed(
        self, recipe: Mapping[str, Any], seed: int, name: str, access: Access, context: Context
    ) -> Source:
        stored = {key: value for key, value in recipe.items() if key != "generator"}
        keys = convert(stored | {"dataset_id": name, "seed": 0}, self.recipe_class, name)
        return _RecordSource.of(self, msgspec.structs.replace(keys, seed=seed), access)


@dataclass(frozen=True)
class _RecordSource:
    generator: RecordGenerator
    recipe: RecordRecipe
    description: Description

    @classmethod
    def of(
        cls, generator: RecordGenerator, recipe: RecordRecipe, access: Access
    ) -> "_RecordSource":
        """The lengths of the dimensions are taken from the constants and the first record."""
        shapes = {name: np.shape(values) for name, values in generator.constants(recipe).items()}
        for name, value in _record(generator, recipe, 0).items():
            shapes[name] = (recipe.n_records, *np.shape(value))
        if shapes.keys() != generator.variables.keys():
            odd = first_few(shapes.keys() ^ generator.variables.keys())
            raise InputError(f"{type(generator).__name__} must both declare and compute {odd}.")
        sizes = {RECORD: recipe.n_records}
        for name, shape in shapes.items():
            dims = generator.variables[name].dims
            if len(dims) != len(shape):
                raise InputError(f"{name} has the dimensions {dims}, and the shape {shape}.")
            sizes.update(zip(dims, shape, strict=True))
        # Defaults are stored too, since a later version of the generator may have others.
        stored = msgspec.structs.asdict(recipe) | {"seed": str(recipe.seed)}
        description = Description(
            name=recipe.dataset_id,
            role=recipe.role,
            sizes=sizes,
            variables={**_OWN_VARIABLES, **generator.variables},
            title=stored.pop("title"),
            licence=stored.pop("licence"),
            recipe={"generator": plugins.add("generators", type(generator))}
            | msgspec.json.decode(msgspec.json.encode(stored)),
            truth_access=access,
        )
        return cls(generator, recipe, description)

    def constants(self) -> Columns:
        return {
            n: np.asarray(values) for n, values in self.generator.constants(self.recipe).items()
        }

    def rows(self, dim: str, start: int, stop: int) -> Columns:
        records = [_record(self.generator, self.recipe, row) for row in range(start, stop)]
        columns = {name: np.array([record[name] for record in records]) for name in records[0]}
        ids = [f"{self.recipe.dataset_id}-{row:06d}" for row in range(start, stop)]
        streams = [_stream_seed(self.recipe, row) % 2**63 for row in range(start, stop)]
        return columns | {RECORD_ID: np.array(ids), "stream": np.array(streams)}


def _stream_seed(recipe: RecordRecipe, row: int) -> int:
    """A hash, so that the public records tell nothing of a secret seed."""
    key = f"{recipe.seed} {recipe.dataset_id} {row}"
    return int.from_bytes(hashlib.sha256(key.encode()).digest())


def _record(generator: RecordGenerator, recipe: RecordRecipe, row: int) -> Mapping[str, ArrayLike]:
    values = generator.record(recipe, np.random.default_rng(_stream_seed(recipe, row)))
    wanted = {name for name, variable in generator.variables.items() if variable.dims[0] == RECORD}
    if not isinstance(values, Mapping) or values.keys() != wanted:
        raise InputError(
            f"{type(generator).__name__}.record must return a dict of {first_few(sorted(wanted))}."
        )
    return values
