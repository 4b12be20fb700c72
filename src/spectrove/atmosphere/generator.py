"""From a look-up table's recipe to its dataset. Numba is imported only when values are computed."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta

from spectrove.array_types import Floats
from spectrove.atmosphere import variable_names as names
from spectrove.atmosphere.amlec import OUR_MODEL
from spectrove.atmosphere.model.scenarios import SCENARIOS, LineLists, read_line_lists
from spectrove.building.generator import Generator, Recipe, Writer
from spectrove.datasets import schema
from spectrove.datasets.context import Context
from spectrove.datasets.schema import Access, Columns, Description, Name, Role
from spectrove.documents import Document, convert
from spectrove.errors import InputError, first_few, suggest

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

MAX_RECORDS = 2_000_000
_MARGIN = 0.25
# These keys describe a dataset in a catalog. The others determine its values.
_CATALOG_KEYS = ("title", "tasks", "tier", "licence", "credit")


class SurfaceFeature(Document, frozen=True, kw_only=True):
    """An `edge` is a logistic step in reflectance, and a `peak` a Gaussian."""

    shape: Literal["edge", "peak"]
    centre_nm: Annotated[float, Meta(gt=0, le=1e5)]
    width_nm: Annotated[float, Meta(gt=0, le=1e5)]
    height: Annotated[float, Meta(ge=-1, le=1)]


class Surface(Document, frozen=True, kw_only=True):
    base: Annotated[float, Meta(ge=0, le=1)]
    features: Annotated[tuple[SurfaceFeature, ...], Meta(max_length=1000)] = ()


class TableRecipe(Document, frozen=True, kw_only=True):
    """The recipe of a look-up table."""

    dataset_id: Name
    scenario: Literal["A", "B"]
    role: Role = "train"
    n_records: Annotated[int, Meta(ge=1, le=MAX_RECORDS)]
    master_seed: Annotated[int, Meta(ge=0)]
    parameters: dict[str, tuple[float, float]]
    """The training box: each parameter's lowest and highest value."""
    extrapolate: bool = False
    """Whether samples lie outside the box, in one that is a quarter wider at each end."""
    surface: Surface | None = None
    title: str = ""
    tasks: tuple[str, ...] = ()
    tier: str = "standard"
    licence: str = ""
    credit: str = ""

    def __post_init__(self) -> None:
        needed = SCENARIOS[self.scenario].parameters
        for name, (low, high) in self.parameters.items():
            if name not in needed:
                raise ValueError(
                    f"parameters: scenario {self.scenario} has no {name!r}. {suggest(name, needed)}"
                )
            least, most = names.LIMITS[name]
            if not least <= low <= high <= most:
                raise ValueError(
                    f"parameters.{name} is [{low:g}, {high:g}]. Give [low, high], in that order, "
                    f"from {least:g} to {most:g}."
                )
        if absent := [name for name in needed if name not in self.parameters]:
            raise ValueError(f"parameters: add [low, high] for {first_few(absent, len(needed))}.")
        if (self.role == "test") != (self.surface is not None):
            raise ValueError(f"surface: only a test split needs one, and `role` is {self.role}.")
        if self.extrapolate and self.sampled == self.parameters:
            raise ValueError("extrapolate: no range can be widened. Give one that can.")

    @property
    def sampled(self) -> dict[str, tuple[float, float]]:
        """The box that samples are drawn from, in the scenario's order."""
        box = {}
        for name in SCENARIOS[self.scenario].parameters:
            (low, high), (least, most) = self.parameters[name], names.LIMITS[name]
            margin = _MARGIN * (high - low) if self.extrapolate else 0.0
            box[name] = max(low - margin, least), min(high + margin, most)
        return box


class AtmosphereGenerator(Generator):
    """Look-up tables of the six transfer functions, from our radiative-transfer model."""

    def source(self, recipe: Recipe, context: Context) -> "TableSource":
        document = {"role": schema.role_in_name(str(recipe.keys.get("dataset_id")))} | recipe.keys
        definition = convert(document, TableRecipe, recipe.origin)
        scenario = SCENARIOS[definition.scenario]
        lines = context.side_files.get("lines", ()) if definition.scenario == "B" else ()
        lists = read_line_lists(lines, context.options_for(*lines))
        pin = {"lines_sha256": lists.sha256} if lists.sha256 else {}
        variables = {"record_id": names.RECORD_ID, "wavelength": names.WAVELENGTH}
        variables |= {name: names.parameter(name) for name in scenario.parameters} | names.FUNCTIONS
        if definition.surface:
            variables |= {"radiance": names.RADIANCE, "reflectance": names.REFLECTANCE}
        stated = msgspec.json.decode(msgspec.json.encode(definition))
        defined = {key: value for key, value in stated.items() if key not in _CATALOG_KEYS}
        name = "-".join(filter(None, [definition.dataset_id, lists.sha256[:8]]))
        description = Description(
            name=schema.check_name(name),
            role=definition.role,
            sizes={"record": definition.n_records, "wavelength": len(scenario.wavenumbers)},
            variables=variables,
            recipe={"generator": "atmosphere", **defined, **pin},
            attrs={"scenario": definition.scenario, "solar_zenith": names.SOLAR_ZENITH} | pin,
            **{key: getattr(definition, key) for key in _CATALOG_KEYS},
        )
        return TableSource(description, definition, lists)

    def side_files_used(self, description: Description) -> list[str]:
        return ["lines"] if "lines_sha256" in description.attrs else []

    def can_reseed(self, description: Description) -> bool:
        return description.recipe.get("generator") == "atmosphere"

    def reseed(
        self, recipe: Mapping[str, Any], seed: int, name: str, access: Access, context: Context
    ) -> "TableSource":
        keys = {key: recipe[key] for key in recipe.keys() - {"generator", "lines_sha256"}}
        made = self.source(Recipe(keys | {"dataset_id": name, "master_seed": seed}), context)
        if made.lines.sha256 != recipe.get("lines_sha256", ""):
            raise InputError(f"{keys['dataset_id']} is made from other lines. Give its own lines.")
        description = msgspec.structs.replace(made.description, name=name, truth_access=access)
        return replace(made, description=description)

    def recognises(self, description: Description) -> bool:
        return "scenario" in description.attrs and "RTMname" in description.attrs

    def reveals_labels(self, description: Description) -> bool:
        is_ours = description.attrs.get("RTMname") == OUR_MODEL
        return is_ours or description.recipe.get("generator") == "atmosphere"

    def export(self, description: Description, arrays: Mapping[str, Any]) -> dict[str, Writer]:
        from spectrove.atmosphere.amlec.exporting import TableExport  # It imports h5py.

        return TableExport(description, arrays).files()

    def plot(self, dataset: "xr.Dataset") -> "Figure | None":
        from spectrove.plots.datasets import variables_figure  # It imports matplotlib.

        has_functions = names.FUNCTIONS.keys() <= set(dataset)
        return variables_figure(dataset[list(names.FUNCTIONS)]) if has_functions else None


@dataclass(frozen=True)
class TableSource:
    """The rows of one look-up table, computed on request."""

    description: Description
    definition: TableRecipe
    lines: LineLists

    def constants(self) -> Columns:
        wavelength = SCENARIOS[self.definition.scenario].wavelengths
        if not self.definition.surface:
            return {"wavelength": wavelength}
        from spectrove.numerics.elementary import exp_each  # It imports Numba.

        surface = np.full(len(wavelength), self.definition.surface.base)
        for feature in self.definition.surface.features:
            x = (wavelength - feature.centre_nm) / feature.width_nm
            shape = 1 / (1 + exp_each(-x)) if feature.shape == "edge" else exp_each(-x * x / 2)
            surface += feature.height * shape
        if not 0 < surface.min() <= surface.max() <= 1:
            raise InputError(
                f"{self.description.name}: surface: its reflectance runs from {surface.min():.3g} "
                f"to {surface.max():.3g}. Change it to stay above 0, and at most 1."
            )
        return {"wavelength": wavelength, "reflectance": surface}

    @functools.cached_property
    def _samples(self) -> Columns:
        return latin_hypercube(self.definition)

    def rows(self, dim: str, start: int, stop: int) -> Columns:
        from spectrove.atmosphere.model.transfer import model  # It imports Numba.
        from spectrove.numerics.elementary import cos_turns_each

        atmosphere = model(self.definition.scenario, self.lines)
        parameters = {name: values[start:stop] for name, values in self._samples.items()}
        functions = np.empty((len(names.FUNCTIONS), stop - start, len(atmosphere.sun)), np.float32)
        for row, record in enumerate(np.column_stack(list(parameters.values()))):
            functions[:, row] = atmosphere.functions(record)
        ids = [f"{self.definition.dataset_id}-{row:05d}" for row in range(start, stop)]
        columns: Columns = {"record_id": np.array(ids, str), **parameters}
        columns.update(zip(names.FUNCTIONS, functions, strict=True))
        if self.definition.surface:
            surface = self.constants()["reflectance"]
            columns["radiance"] = np.empty_like(functions[0])
            for row, sun in enumerate(cos_turns_each(parameters[names.SOLAR_ZENITH] / 360)):
                # From the functions as they are stored, so that the truth itself scores zero.
                path, beam, sky, albedo, direct, diffuse = functions[:, row].astype(np.float64)
                reflected = (beam * sun + sky) * (direct + diffuse) * surface
                columns["radiance"][row] = path + reflected / (math.pi * (1 - albedo * surface))
        return columns


def latin_hypercube(recipe: TableRecipe) -> dict[str, Floats]:
    """Each parameter has one sample in each of as many equal steps as there are records."""
    from spectrove.numerics.streams import Streams, permuted  # It imports Numba.

    box, count = recipe.sampled, recipe.n_records
    key, rows = f"{recipe.dataset_id}/{recipe.master_seed}/".encode(), np.arange(count)
    steps = np.array([permuted(rows, count, key + name.encode()) for name in box])
    jitter = Streams.keyed(key, rows).uniforms(len(box)).T
    low, high = np.transpose(list(box.values()))[:, :, None]
    values = low + (high - low) * ((steps + jitter) / count)
    if recipe.extrapolate:
        least, most = np.transpose([recipe.parameters[name] for name in box])[:, :, None]
        _move_outside(values, least, most)
        # A very small table may have had too few values to trade. Those left go to a far corner.
        inside = ((least <= values) & (values <= most)).all(axis=0)
        values[:, inside] = np.where(high > most, high, low)
    return dict(zip(box, values, strict=True))


def _move_outside(values: Floats, least: Floats, most: Floats) -> None:
    """Samples inside the box trade a value with samples that are outside it in two ways."""
    for parameter, row in enumerate(values):
        outside = (values < least) | (values > most)
        ways = outside.sum(axis=0)
        takers, givers = np.flatnonzero(ways == 0), np.flatnonzero(outside[parameter] & (ways > 1))
        # The parameters share the work, so that none stands out among the samples that moved.
        trades = min(-(-2 * len(takers) // (len(values) - parameter)), len(takers), len(givers))
        takers, givers = takers[:trades], givers[:trades]
        row[takers], row[givers] = row[givers], row[takers]
