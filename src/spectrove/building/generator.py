"""The base class of generators, which turn a recipe into the rows of a dataset."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any

import msgspec

from spectrove import plugins
from spectrove.datasets.context import Context
from spectrove.datasets.schema import Access, Description, Source, Variable, VariableName
from spectrove.documents import convert
from spectrove.errors import InputError, check_types
from spectrove.io.addresses import Location, public_url

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

    from spectrove.contracts.contract import BenchmarkContract
    from spectrove.datasets.array import Array

Writer = Callable[[IO[bytes]], None]


@dataclass(frozen=True)
class Recipe:
    """A recipe as its author wrote it."""

    keys: dict[str, Any]
    """All of its keys but `generator`."""
    url: Location | None = None
    """Its file, beside which any files that it names lie. `None` if it was given as a dict."""

    @property
    def origin(self) -> str:
        """What messages call it."""
        return public_url(self.url) if self.url else "the recipe"


class Generator:
    """Turns a recipe into a dataset. A subclass needs only `source`.

    To simulate one record at a time, subclass `RecordGenerator`, which is less work. Subclass this
    to compute many rows at once, or to store data that you already have.

    `source` returns an object with three members. Its `description` gives the dataset's name, sizes
    and variables. `constants()` returns the small variables whole, such as a wavelength axis.
    `rows(dim, start, stop)` returns those rows of the others. Dask calls `rows` in any order and
    on any worker, so the object must be picklable, and give the same values every time.

    A recipe names its generator under the key `generator`: by an entry point in the group
    `spectrove.generators` or, in a dict, as the object itself. Settings belong in the recipe,
    which is stored, and not in the object: that is made anew, with no arguments, when it is needed.

    >>> import numpy as np, spectrove
    >>> class Squares:
    ...     def __init__(self, count):
    ...         square = spectrove.Variable(dims=("record",), dtype="int64", kind="input")
    ...         self.description = Description(
    ...             name="squares", role="train", sizes={"record": count}, variables={"n2": square}
    ...         )
    ...     def constants(self):
    ...         return {}
    ...     def rows(self, dim, start, stop):
    ...         return {"n2": np.arange(start, stop) ** 2}
    >>> class SquaresGenerator(Generator):
    ...     def source(self, recipe, context):
    ...         return Squares(recipe.keys["count"])
    >>> spectrove.open({"generator": SquaresGenerator(), "count": 4}).n2.values
    array([0, 1, 4, 9])
    """

    seeding_advice = "Give every record an id of its own, and draw the splits with different seeds."
    """The remedy for splits that share random streams or ids."""

    def source(self, recipe: Recipe, context: Context) -> Source:
        """The dataset that `recipe.keys` define. `context.side_files` has any files to read."""
        raise InputError(f"{type(self).__name__} has no method `source`. Write one.")

    def side_files_used(self, description: Description) -> Collection[str]:
        """The kinds of side file that one of its datasets is computed from."""
        return ()

    def can_reseed(self, description: Description) -> bool:
        """Whether `reseed` can draw new records like those of this dataset."""
        return False

    def reseed(
        self, recipe: Mapping[str, Any], seed: int, name: str, access: Access, context: Context
    ) -> Source:
        """New records by the `recipe` of a stored description, as a blind challenge needs.

        The description must have this `name`, `access` as its `truth_access`, and the generator's
        name in its `recipe`. Nothing public may give away `seed`, a number of up to 128 bits, and
        one seed must give independent records under different names.
        """
        raise NotImplementedError

    def check_splits(self, contract: "BenchmarkContract", splits: Sequence[Description]) -> None:
        """Raise `InputError` if these datasets can't be the splits of one contract."""

    def recognises(self, description: Description) -> bool:
        """Whether it can export and plot a dataset that it did not generate, such as an import."""
        return False

    def reveals_labels(self, description: Description) -> bool:
        """Whether anyone can compute a dataset's labels from its inputs, with this generator."""
        return False

    def export(self, description: Description, arrays: Mapping[str, "Array"]) -> dict[str, Writer]:
        """By file name, the functions that write a dataset in the layout usual in its field."""
        return {}

    def plot(self, dataset: "xr.Dataset") -> "Figure | None":
        """A picture of a few records, or `None` to leave it to the general one."""
        return None


def check_variables(variables: Mapping[str, Variable], origin: str) -> None:
    """Refuse what a constructor lets pass. A label of a misspelt `kind` would be made public."""
    check_types(Variable, "a spectrove.Variable", **variables)
    for name, variable in variables.items():
        convert(name, VariableName, f"{origin}: {name}")
        convert(msgspec.structs.asdict(variable), Variable, f"{origin}: {name}")


def generator_of(description: Description) -> Generator | None:
    """The installed generator that made a dataset, or else one that recognises it."""
    names = plugins.names("generators")
    if (own := description.recipe.get("generator")) in names:
        return generator_named(own)
    return next((g for g in map(generator_named, names) if g.recognises(description)), None)


def generator_named(name: str) -> Generator:
    generator: Generator = plugins.load("generators", name)()
    return generator
