"""From a gas recipe to its dataset. Numba is imported only when rows are computed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from spectrove import shipped
from spectrove.array_types import Floats
from spectrove.building.generator import Generator, Recipe, Writer
from spectrove.contracts.contract import BenchmarkContract
from spectrove.datasets.context import Context
from spectrove.datasets.schema import Access, Columns, Description, check_name
from spectrove.documents import convert, parse
from spectrove.errors import InputError
from spectrove.gas.simulation.definition import GasDefinition, describe
from spectrove.gas.simulation.line_lists import line_lists, missed_lines
from spectrove.gas.simulation.parameters import bounding_values
from spectrove.gas.simulation.recipe_file import RecipeFile
from spectrove.gas.variable_names import concentration_name

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

    from spectrove.datasets.array import Array

_CATALOG_KEYS = ("title", "tasks", "tier", "licence", "credit")


@dataclass(eq=False)
class GasSource:
    """A gas dataset whose rows are computed on request."""

    description: Description
    definition: GasDefinition
    _lists: dict[str, Floats]

    def line_lists(self) -> dict[str, Floats]:
        """Each gas's lines. Pinned HITRAN lines that no file gave are fetched on first use."""
        self._lists = self._lists or line_lists(self.definition, None)[0]
        return self._lists

    def constants(self) -> Columns:
        self.line_lists()  # Here, so that workers are sent the lines and never fetch them.
        return {}

    def rows(self, dim: str, start: int, stop: int) -> Columns:
        from spectrove.gas.simulation.records import Simulation

        return Simulation(self.definition, self.description, self.line_lists()).rows(start, stop)


class GasGenerator(Generator):
    """Simulates gas sensors, from recipes and instrument files with SPEKTRAN's keys."""

    seeding_advice = "Build the splits with 'seeding: keyed', or with seeds far apart."

    def __init__(self) -> None:
        # Endless batches reseed again and again, and a file of lines is slow to read.
        self._lists: dict[object, dict[str, Floats]] = {}

    def source(self, recipe: Recipe, context: Context) -> GasSource:
        # A `gas:` with every key commented out is the default gas too.
        keys = {key: value for key, value in recipe.keys.items() if (key, value) != ("gas", None)}
        written = convert(keys, RecipeFile, recipe.origin)
        written = _completed_from_shipped(written, recipe, context)
        definition, name = written.definition(recipe, context), written.dataset_id
        lists: dict[str, Floats] = {}
        if (pin := definition.hitran) and ("lines" in context.side_files or not pin.sha256):
            lists, sha256 = line_lists(definition, context, check_pin=False)
            if pin.sha256 not in ("", sha256):
                name = check_name(f"{name}-{sha256[:8]}")
            definition = replace(definition, hitran=replace(pin, sha256=sha256))
        _check_lines_in_reach(written, definition, lists, recipe.origin)
        about = {key: getattr(written, key) for key in _CATALOG_KEYS}
        return GasSource(describe(definition, recipe.origin, name=name, **about), definition, lists)

    def side_files_used(self, description: Description) -> list[str]:
        return ["lines"] if "lines_sha256" in description.attrs else []

    def can_reseed(self, description: Description) -> bool:
        return description.recipe.get("generator") == "gas"

    def reseed(
        self, recipe: Mapping[str, Any], seed: int, name: str, access: Access, context: Context
    ) -> GasSource:
        original = stored_definition(recipe)
        # Keyed streams give nothing of the seed away, and the name is part of their key.
        fresh = replace(original, name=check_name(name), seed=str(seed), seeding="keyed")
        description = describe(fresh, name, name=name, truth_access=access)
        if (key := (original.gases, original.hitran)) not in self._lists:
            self._lists[key] = line_lists(original, context)[0]
        return GasSource(description, fresh, self._lists[key])

    def recognises(self, description: Description) -> bool:
        return "technique" in description.attrs

    def check_splits(self, contract: BenchmarkContract, splits: Sequence[Description]) -> None:
        gases = [str(split.attrs.get("molecule", "")).upper() for split in splits]
        for split, gas in zip(splits, gases, strict=True):
            # Mixtures whose targets name their gases may list those in any order.
            are_named = contract.targets.keys() >= set(map(concentration_name, (gases[0], gas)))
            if gases[0] and gas and gas != gases[0] and not are_named:
                raise InputError(
                    f"{splits[0].name} holds {gases[0]}, and {split.name} holds {gas}. Give every "
                    f"split of {contract.name} the same gas."
                )

    def export(self, description: Description, arrays: Mapping[str, "Array"]) -> dict[str, Writer]:
        from spectrove.gas.spektran.dataset_files import write_dataset

        return {f"{description.name}.h5": lambda out: write_dataset(out, description, arrays)}

    def plot(self, dataset: "xr.Dataset") -> "Figure | None":
        from spectrove.gas.plots import scans_figure  # It imports matplotlib.

        return scans_figure(dataset)


def stored_definition(recipe: Mapping[str, Any]) -> GasDefinition:
    """The definition in the `recipe` of a stored description."""
    if recipe.get("generator") != "gas":
        raise InputError("This dataset has no gas recipe. Use one that `spectrove build` made.")
    return convert(recipe, GasDefinition, "The stored recipe")


def _completed_from_shipped(written: RecipeFile, recipe: Recipe, context: Context) -> RecipeFile:
    """A recipe that defines a shipped dataset's records under its name is that dataset.

    SPEKTRAN's files say nothing of tasks, inputs or pins, so those are the shipped recipe's.
    """
    path = shipped.RECIPES / "gas" / f"{written.dataset_id}.yaml"
    if path == recipe.url or not path.is_file():
        return written
    ours = Recipe(parse(path.read_bytes(), str(path)), path)
    twin = convert(ours.keys, RecipeFile, ours.origin)
    if written.line_source != twin.line_source:
        return written
    keys = ("role", "inputs", "labels", "lines_sha256")
    omitted = [key for key in keys if getattr(written, key) is None]
    omitted += [key for key in _CATALOG_KEYS if getattr(written, key) in ("", (), "standard")]
    completed = replace(written, **{key: getattr(twin, key) for key in omitted})
    is_twin = completed.definition(recipe, context) == twin.definition(ours, context)
    return completed if is_twin else written


def _check_lines_in_reach(
    written: RecipeFile, definition: GasDefinition, lists: dict[str, Floats], origin: str
) -> None:
    """Refuse a scan far from a gas's lines. `lists` has them if HITRAN's have been read."""
    is_spektrans = written.seeding == "spektran" and written.line_source == "demo"
    for pool in definition.pools:
        misses = [missed_lines(pool.instrument, gas, definition, lists) for gas in definition.gases]
        for species, gas, miss in zip(written.gas.species, definition.gases, misses, strict=True):
            # SPEKTRAN's recipes mix its demo gases, which lie 1100 cm⁻¹ apart, and scan either.
            is_demo = gas.lines and not species.lines
            is_mixed_in = species is not written.gas or (is_spektrans and not all(misses))
            is_absent = max(bounding_values(gas.concentration_ppm)) == 0
            if miss and not (species.off_line or is_absent or (is_demo and is_mixed_in)):
                raise InputError(f"{origin}: {miss}")
