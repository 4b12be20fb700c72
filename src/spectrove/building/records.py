"""A base class for generators that simulate one record at a time."""

import hashlib
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from spectrove import plugins
from spectrove.building import pickling
from spectrove.building.describing import made_ids
from spectrove.building.generator import Generator, Recipe, check_variables
from spectrove.datasets import schema
from spectrove.datasets.context import Context
from spectrove.datasets.schema import RECORD, RECORD_ID, Access, Columns, Description, Variable
from spectrove.documents import Document, convert
from spectrove.errors import InputError, first_few

OWN_VARIABLES = {
    RECORD_ID: Variable(dims=(RECORD,), dtype="str", kind="coordinate"),
    # By this fingerprint, the audit tells whether two splits share a random stream.
    "stream": Variable(dims=(RECORD,), dtype="int64", kind="oracle"),
}


class RecordRecipe(Document, frozen=True, kw_only=True):
    """The keys that every `RecordGenerator` takes. A subclass adds a generator's own."""

    dataset_id: schema.Name
    role: schema.Role
    n_records: Annotated[int, msgspec.Meta(ge=1, le=schema.MAX_ROWS)]
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0
    title: str = ""
    licence: str = ""


class RecordGenerator(Generator):
    """A generator that simulates one record at a time.

    Declare the `variables`, and write `record`. Each variable's `kind` says who may see it: a model
    reads an `input` and predicts a `label`, which a test split hides. A `coordinate`, such as a
    spectral axis, is returned by `constants`. For settings of your own, set `recipe_class` to a
    subclass of `RecordRecipe`. The lengths of the dimensions follow from the first record.

    Each record gets a random stream of its own, from the seed, the dataset's name and its row. So
    the values are the same for any number of workers, splits never share a stream, and a blind
    challenge can draw new test data.

    >>> import spectrove
    >>> class NoiseRecipe(RecordRecipe, frozen=True):
    ...     loudest: float = 2.0
    >>> class Noise(RecordGenerator):
    ...     recipe_class = NoiseRecipe
    ...     variables = {
    ...         "signal": Variable(dims=("record", "sample"), dtype="float32", kind="input"),
    ...         "level": Variable(dims=("record",), dtype="float32", kind="label"),
    ...     }
    ...     def record(self, recipe, rng):
    ...         level = rng.uniform(1, recipe.loudest)
    ...         return {"signal": rng.normal(0, level, 16), "level": level}
    >>> recipe = {"generator": Noise(), "dataset_id": "noise", "role": "train", "n_records": 9}
    >>> spectrove.build(recipe, root="noise").description.sizes
    {'record': 9, 'sample': 16}
    """

    recipe_class: ClassVar[type[RecordRecipe]] = RecordRecipe
    """The keys of its recipes, with their types and defaults."""
    variables: ClassVar[Mapping[str, Variable]] = {}
    """What a dataset holds, beside `record_id` and `stream`."""

    def record(self, recipe: Any, rng: np.random.Generator) -> Mapping[str, ArrayLike]:
        """One record's value of each variable that runs along `record`. Draw only from `rng`."""
        raise InputError(f"{type(self).__name__} has no method `record`. Write one.")

    def constants(self, recipe: Any) -> Mapping[str, ArrayLike]:
        """The variables that don't run along `record`, such as the spectral axis."""
        return {}

    def source(self, recipe: Recipe, context: Context) -> schema.Source:
        return _RecordSource(self, convert(recipe.keys, self.recipe_class, recipe.origin), "open")

    def can_reseed(self, description: Description) -> bool:
        return True

    def reseed(
        self, recipe: Mapping[str, Any], seed: int, name: str, access: Access, context: Context
    ) -> schema.Source:
        stored = {key: value for key, value in recipe.items() if key != "generator"}
        keys = convert(stored | {"dataset_id": name, "seed": 0}, self.recipe_class, name)
        return _RecordSource(self, msgspec.structs.replace(keys, seed=seed), access)


class _RecordSource(pickling.SentWhole):
    def __init__(self, generator: RecordGenerator, recipe: RecordRecipe, access: Access) -> None:
        self._generator, self._recipe = generator, recipe
        if taken := first_few(sorted(OWN_VARIABLES.keys() & generator.variables.keys())):
            raise InputError(f"Every dataset has {taken} already. Give yours another name.")
        check_variables(generator.variables, type(generator).__name__)
        shapes = {name: values.shape for name, values in self.constants().items()}
        shapes |= {n: (recipe.n_records, *np.shape(value)) for n, value in self._record(0).items()}
        if odd := first_few(shapes.keys() ^ generator.variables.keys()):
            raise InputError(f"{type(generator).__name__} must both declare and compute {odd}.")
        sizes = {RECORD: recipe.n_records}
        for name, shape in shapes.items():
            if len(dims := generator.variables[name].dims) != len(shape):
                raise InputError(f"{name} has the dimensions {dims}, and the shape {shape}.")
            sizes.update(zip(dims, shape, strict=True))
        # Defaults are stored too, since a later version of the generator may have others.
        stored = msgspec.structs.asdict(recipe) | {"seed": str(recipe.seed)}
        self.description = Description(
            name=recipe.dataset_id,
            role=recipe.role,
            sizes=sizes,
            variables={**OWN_VARIABLES, **generator.variables},
            title=stored.pop("title"),
            licence=stored.pop("licence"),
            recipe={"generator": plugins.add("generators", type(generator))}
            | msgspec.json.decode(msgspec.json.encode(stored)),
            truth_access=access,
        )

    def constants(self) -> Columns:
        return {n: copied(axis) for n, axis in self._generator.constants(self._recipe).items()}

    def rows(self, dim: str, start: int, stop: int) -> Columns:
        records = [self._record(row) for row in range(start, stop)]
        for name in records[0]:
            if len(shapes := {record[name].shape for record in records}) > 1:
                raise InputError(f"{name} has the shapes {first_few(shapes)}. Pad them to one.")
        columns = {name: np.array([record[name] for record in records]) for name in records[0]}
        return columns | own_columns(self._recipe.seed, self._recipe.dataset_id, start, stop)

    def _record(self, row: int) -> Columns:
        generator, recipe = self._generator, self._recipe
        rng = np.random.default_rng(stream_seed(recipe.seed, recipe.dataset_id, row))
        values = generator.record(recipe, rng)
        wanted = [name for name, about in generator.variables.items() if about.dims[0] == RECORD]
        if not isinstance(values, Mapping) or values.keys() != set(wanted):
            name = type(generator).__name__
            raise InputError(f"{name}.record must return a dict of {first_few(sorted(wanted))}.")
        return {name: copied(value) for name, value in values.items()}


def stream_seed(seed: int, dataset: str, row: int | str) -> int:
    """A hash, so that the public records tell nothing of a secret seed."""
    return int.from_bytes(hashlib.sha256(f"{seed} {dataset} {row}".encode()).digest())


def own_columns(seed: int, dataset: str, start: int, stop: int) -> Columns:
    """Rows of the `OWN_VARIABLES`."""
    streams = [stream_seed(seed, dataset, row) % 2**63 for row in range(start, stop)]
    return {RECORD_ID: made_ids(dataset, start, stop), "stream": np.array(streams)}


def copied(values: ArrayLike) -> NDArray[Any]:
    """A copy, since a generator may fill the same array again. Masked values become NaN."""
    if np.ma.is_masked(values):
        values = np.ma.filled(np.ma.asarray(values, float), np.nan)
    return np.array(values)
