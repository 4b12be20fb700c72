"""From a gas recipe to its dataset. Numba is imported only when rows are computed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from spectrove import shipped
from spectrove.building.generator import Generator, Recipe, Writer
from spectrove.datasets.context import Context
from spectrove.datasets.roles import role_in_name
from spectrove.datasets.schema import Access, Columns, Description, Source, check_name
from spectrove.documents import convert, parse
from spectrove.errors import InputError
from spectrove.gas.simulation.definition import SEED_LIMIT, Definition, Gas, Hitran, Pool, Series
from spectrove.gas.simulation.instrument import Instrument, read_instrument
from spectrove.gas.simulation.instrument_files import read_instrument_file
from spectrove.gas.simulation.line_lists import (
    DEMO_LINES,
    defined_lists,
    hitran_lists,
    with_own_lines,
)
from spectrove.gas.simulation.reach import check_lines_in_reach, filter_points
from spectrove.gas.simulation.recipe_file import Instruments, RecipeFile
from spectrove.gas.simulation.variables import variables
from spectrove.io.roots import Location, StorageOptions, public_url, read_document
from spectrove.numerics.hitran import Lines, lines_hash

if TYPE_CHECKING:
    from spectrove.datasets.array import Array

_ABOUT = ("title", "tasks", "tier", "licence", "credit")
_UNSAID = ("", (), "standard")


@dataclass(frozen=True)
class GasSource:
    description: Description
    definition: Definition
    _lists: dict[str, Lines] = field(default_factory=dict, compare=False)

    def line_lists(self) -> dict[str, Lines]:
        """Each gas's lines. Pinned HITRAN lines that no file gave are fetched on first use."""
        if not self._lists:
            self._lists.update(defined_lists(self.definition, ()))
        return self._lists

    def constants(self) -> Columns:
        self.line_lists()  # Here, so that workers are sent the lines and never fetch them.
        return {}

    def rows(self, dim: str, start: int, stop: int) -> Columns:
        from spectrove.gas.simulation.records import rows

        return rows(self.definition, self.description, self.line_lists(), start, stop)


class GasGenerator(Generator):
    def source(self, recipe: Recipe, context: Context) -> GasSource:
        return _source(recipe.keys, recipe.url or "recipe.yaml", context)

    def side_files_used(self, description: Description) -> list[str]:
        return ["lines"] if "lines_sha256" in description.attrs else []

    def can_reseed(self, description: Description) -> bool:
        return description.recipe.get("generator") == "gas"

    def reseed(
        self, recipe: Mapping[str, Any], seed: int, name: str, access: Access, context: Context
    ) -> GasSource:
        return reseeded(recipe, seed, name, context.side_files.get("lines", ()), access)

    def recognises(self, description: Description) -> bool:
        return "technique" in description.attrs

    def export(self, description: Description, arrays: Mapping[str, "Array"]) -> dict[str, Writer]:
        from spectrove.gas.spektran.exporting import write_dataset  # It imports h5py.

        return {f"{description.name}.h5": lambda out: write_dataset(out, description, arrays)}


def _source(document: dict[str, Any], url: Location, context: Context) -> GasSource:
    lines = context.side_files.get("lines", ())
    storage_options, line_options = context.options_for(url), context.options_for(*lines)
    origin = public_url(url)
    # A `gas:` with every key commented out is the default gas too.
    document = {key: value for key, value in document.items() if (key, value) != ("gas", None)}
    recipe = convert(document, RecipeFile, origin)
    pools = _pools(recipe, url, storage_options)
    recipe = _as_shipped(recipe, pools, url)
    definition, name = _defined(recipe, pools, origin), recipe.dataset_id
    lists: dict[str, Lines] = {}
    if (pin := definition.hitran) and (lines or not pin.sha256):
        found = hitran_lists(definition.gases, pin.range_cm1, lines, line_options)
        sha256 = lines_hash(*found.values())
        if pin.sha256 not in ("", sha256):
            name = check_name(f"{name}-{sha256[:8]}")
        definition = replace(definition, hitran=replace(pin, sha256=sha256))
        lists = with_own_lines(definition.gases, found)
    check_lines_in_reach(recipe, definition, lists, origin)
    about = {key: getattr(recipe, key) for key in _ABOUT}
    return GasSource(_described(definition, origin, name=name, **about), definition, lists)


def reseeded(
    source_or_recipe: Source | Mapping[str, Any],
    seed: int,
    name: str,
    lines: Sequence[str] = (),
    truth_access: Access = "open",
) -> GasSource:
    """Fresh records like those of a dataset, or of the `recipe` in a stored description.

    They are always drawn with keyed seeding, so nothing public tells of `seed`. The name is part
    of the key: one seed gives independent records under different names.
    """
    if not 0 <= seed < SEED_LIMIT:
        raise InputError("The seed is out of range. Give a whole number from 0 to 2¹²⁸ − 1.")
    definition = replace(
        _stored(source_or_recipe), name=check_name(name), seed=str(seed), seeding="keyed"
    )
    description = _described(definition, name, name=name, truth_access=truth_access)
    return GasSource(description, definition, line_lists(source_or_recipe, lines))


def line_lists(
    source_or_recipe: Source | Mapping[str, Any], lines: Sequence[str] = ()
) -> dict[str, Lines]:
    """Each gas's lines, by formula, for a dataset or the `recipe` in a stored description."""
    if isinstance(source_or_recipe, GasSource) and not lines:
        return source_or_recipe.line_lists()
    return defined_lists(_stored(source_or_recipe), lines)


def _stored(given: Source | Mapping[str, Any]) -> Definition:
    recipe = given if isinstance(given, Mapping) else given.description.recipe
    if recipe.get("generator") != "gas":
        raise InputError("This dataset has no gas recipe. Use one that `spectrove build` made.")
    return convert(recipe, Definition, "The stored recipe")


def _described(definition: Definition, origin: str, **about: Any) -> Description:
    sizes = {"record": definition.records, "sample": definition.points}
    sizes["parameter"] = len(definition.parameter_names)
    attrs = {
        "technique": definition.technique,
        "molecule": definition.gases[0].molecule,
        "path_length_m": definition.path_length_m,
        "scan_interval_s": definition.series and definition.series.interval_s,
        "filter_points": definition.filter_points,
        "lines_sha256": definition.hitran and definition.hitran.sha256,
    }
    return Description(
        role=definition.role,
        sizes={dim: size for dim, size in sizes.items() if size},
        variables=variables(definition, origin),
        recipe=msgspec.json.decode(msgspec.json.encode(definition)),
        attrs={key: value for key, value in attrs.items() if value is not None},
        **about,
    )


def _as_shipped(recipe: RecipeFile, pools: tuple[Pool, ...], url: Location) -> RecipeFile:
    """A file that defines a shipped dataset's records under its name is that dataset.

    SPEKTRAN's files say nothing of tasks, inputs or pins, so those are the shipped recipe's.
    """
    twin_path = shipped.RECIPES / "gas" / f"{recipe.dataset_id}.yaml"
    if twin_path == url or not twin_path.is_file():
        return recipe
    origin = str(twin_path)
    twin = convert(parse(read_document(twin_path), origin), RecipeFile, origin)
    if recipe.line_source != twin.line_source:
        return recipe
    keys = ("role", "inputs", "labels", "lines_sha256")
    unsaid = {key: getattr(twin, key) for key in keys if getattr(recipe, key) is None}
    unsaid |= {key: getattr(twin, key) for key in _ABOUT if getattr(recipe, key) in _UNSAID}
    completed = replace(recipe, **unsaid)
    twin_definition = _defined(twin, _pools(twin, twin_path, None), origin)
    return completed if _defined(completed, pools, public_url(url)) == twin_definition else recipe


def _defined(recipe: RecipeFile, pools: tuple[Pool, ...], origin: str) -> Definition:
    kinds = {(pool.instrument.technique, pool.instrument.harmonics) for pool in pools}
    technique = pools[0].instrument.technique
    if len(kinds) > 1 or recipe.technique not in (None, technique):
        raise InputError(
            f"{origin}: instrument_config: the instruments differ from each other or from "
            "`technique`, in technique or in harmonics. Make a dataset for each kind."
        )
    series = hitran = None
    if recipe.n_scans_per_series and recipe.scan_interval_s:
        series = Series(
            scans=recipe.n_scans_per_series,
            interval_s=recipe.scan_interval_s,
            oscillations=recipe.gas.oscillations,
        )
    if recipe.line_source == "hitran" and recipe.wavenumber_range_cm1:
        hitran = Hitran(range_cm1=recipe.wavenumber_range_cm1, sha256=recipe.lines_sha256 or "")
    return Definition(
        generator="gas",
        name=recipe.dataset_id,
        role=recipe.role or role_in_name(recipe.dataset_id),
        seed=str(recipe.master_seed),
        seeding=recipe.seeding,
        pools=pools,
        gases=_gases(recipe, origin),
        path_length_m=recipe.gas.path_length_m,
        points=0 if technique == "NDIR" else recipe.n_points,
        filter_points=filter_points(recipe, pools, origin),
        series=series,
        hitran=hitran,
        inputs=recipe.inputs,
        labels=recipe.labels,
    )


def _gases(recipe: RecipeFile, origin: str) -> tuple[Gas, ...]:
    gases = []
    for each in (recipe.gas, *recipe.gas.interferents):
        lines = each.lines
        if not lines and recipe.line_source == "demo":
            if each.molecule not in DEMO_LINES:
                raise InputError(
                    f"{origin}: gas: there are no demo lines of {each.molecule}. Use `line_source: "
                    "hitran`, or give it `lines`."
                )
            lines = DEMO_LINES[each.molecule]
        gases.append(Gas(molecule=each.molecule, concentration_ppm=each.figure(), lines=lines))
    return tuple(gases)


def _pools(recipe: RecipeFile, url: Location, storage_options: StorageOptions) -> tuple[Pool, ...]:
    scans = (recipe.n_series or 0) * (recipe.n_scans_per_series or 0)
    groups = {
        "instrument_config": recipe.n_records or scans,
        "instrument_config_in_dist": recipe.n_records_in_dist,
        "instrument_config_ood": recipe.n_records_ood,
    }
    pools = []
    for key, records in groups.items():
        if not records:
            continue
        given: Instruments = getattr(recipe, key)
        entries = given if isinstance(given, list) else [given]
        share, extra = divmod(records, len(entries))
        for index, entry in enumerate(entries):
            instrument = _instrument(entry, recipe, key, url, storage_options)
            ood = key == "instrument_config_ood"
            pools.append(Pool(instrument=instrument, records=share + (index < extra), ood=ood))
    return tuple(pools)


def _instrument(
    entry: str | dict[str, Any],
    recipe: RecipeFile,
    key: str,
    url: Location,
    storage_options: StorageOptions,
) -> Instrument:
    origin = f"{public_url(url)}: {key}"
    if isinstance(entry, str):
        entry, origin = read_instrument_file(entry, url, origin, storage_options)
    if recipe.instrument_overrides:
        origin = f"{origin}, with the instrument_overrides of {public_url(url)}"
    return read_instrument(entry, origin, recipe.n_points, recipe.instrument_overrides)
