"""From a look-up table's recipe to its dataset. Numba is imported only when values are computed."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from spectrove.atmosphere import variable_names as names
from spectrove.atmosphere.amlec import OUR_MODEL
from spectrove.atmosphere.model.scenarios import SCENARIOS, LineLists, read_line_lists
from spectrove.atmosphere.sampling import TableDefinition, TableRecipe, latin_hypercube, reflectance
from spectrove.building.generator import Generator, Recipe, Writer
from spectrove.datasets.context import Context
from spectrove.datasets.schema import Columns, Description, check_name, role_in_name
from spectrove.documents import convert
from spectrove.errors import InputError

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure


class AtmosphereGenerator(Generator):
    """Look-up tables of the six transfer functions, from our radiative-transfer model."""

    def source(self, recipe: Recipe, context: Context) -> "TableSource":
        document = {"role": role_in_name(str(recipe.keys.get("dataset_id")))} | recipe.keys
        keys = msgspec.structs.asdict(convert(document, TableRecipe, recipe.origin))
        definition = TableDefinition(
            **{key: keys.pop(key) for key in TableDefinition.__struct_fields__}
        )
        scenario = SCENARIOS[definition.scenario]
        lines = context.side_files.get("lines", ()) if definition.scenario == "B" else ()
        lists = read_line_lists(lines, context.options_for(*lines))
        pin = {"lines_sha256": lists.sha256} if lists.sha256 else {}
        variables = {"record_id": names.RECORD_ID, "wavelength": names.WAVELENGTH}
        variables |= {
            name: names.PARAMETERS[name] for name in scenario.parameters
        } | names.FUNCTIONS
        if definition.surface:
            variables |= {"radiance": names.RADIANCE, "reflectance": names.REFLECTANCE}
        defined = msgspec.json.decode(msgspec.json.encode(definition))
        description = Description(
            name=check_name("-".join(filter(None, [definition.dataset_id, lists.sha256[:8]]))),
            role=definition.role,
            sizes={"record": definition.n_records, "wavelength": len(scenario.wavenumbers)},
            variables=variables,
            recipe={"generator": "atmosphere", **defined, **pin},
            attrs={"scenario": definition.scenario, "solar_zenith": names.SOLAR_ZENITH} | pin,
            **keys,
        )
        return TableSource(description, definition, lists)

    def side_files_used(self, description: Description) -> list[str]:
        return ["lines"] if "lines_sha256" in description.attrs else []

    def recognises(self, description: Description) -> bool:
        return "scenario" in description.attrs and "RTMname" in description.attrs

    def reveals_labels(self, description: Description) -> bool:
        is_ours = description.attrs.get("RTMname") == OUR_MODEL
        return is_ours or description.recipe.get("generator") == "atmosphere"

    def export(self, description: Description, arrays: Mapping[str, Any]) -> dict[str, Writer]:
        from spectrove.atmosphere.amlec.exporting import TableExport  # It imports h5py.

        return TableExport(description, arrays).files()

    def plot(self, dataset: "xr.Dataset") -> "Figure | None":
        from spectrove.plots.datasets import records_figure  # It imports matplotlib.

        has_functions = names.FUNCTIONS.keys() <= set(dataset)
        return records_figure(dataset[list(names.FUNCTIONS)]) if has_functions else None


@dataclass(frozen=True)
class TableSource:
    """The rows of one look-up table, computed on request."""

    description: Description
    definition: TableDefinition
    lines: LineLists

    def constants(self) -> Columns:
        wavelength = SCENARIOS[self.definition.scenario].wavelengths
        if not self.definition.surface:
            return {"wavelength": wavelength}
        surface = reflectance(self.definition.surface, wavelength)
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

        parameters = {name: values[start:stop] for name, values in self._samples.items()}
        ids = [f"{self.definition.dataset_id}-{row:05d}" for row in range(start, stop)]
        columns: Columns = {"record_id": np.array(ids, str), **parameters}
        columns |= model(self.definition.scenario, self.lines).functions(parameters)
        if self.definition.surface:
            columns["radiance"] = _radiance(columns, self.constants()["reflectance"])
        return columns


def _radiance(columns: Columns, surface: NDArray[np.float64]) -> NDArray[np.float32]:
    """From the functions as they are stored, so that the truth itself scores zero."""
    from spectrove.numerics.elementary import cos_turns_each  # It imports Numba.

    radiance = np.empty_like(columns["Lp0"])
    for row, sun in enumerate(cos_turns_each(columns[names.SOLAR_ZENITH] / 360)):
        path, beam, sky, albedo, direct, diffuse = (
            columns[name][row].astype(np.float64) for name in names.FUNCTIONS
        )
        reflected = (beam * sun + sky) * (direct + diffuse) * surface
        radiance[row] = path + reflected / (math.pi * (1 - albedo * surface))
    return radiance
