"""The atmosphere model at a user's own points."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import xarray as xr
from dask.system import CPU_COUNT
from numpy.typing import NDArray

from spectrove.atmosphere import variable_names as layout
from spectrove.atmosphere.model.scenarios import LIMITS, SCENARIOS, read_line_lists
from spectrove.atmosphere.model.transfer import model
from spectrove.datasets.context import Context
from spectrove.datasets.schema import Variable
from spectrove.errors import InputError, suggest
from spectrove.io.roots import Location
from spectrove.io.tables import Table, frame_table, name_key
from spectrove.progress import progress

MAX_RECORDS = 200_000
_BATCH = 16
# Any azimuth has a twin in the range that tables are sampled from.
_LIMITS = LIMITS | {"PARM1": (-360.0, 360.0)}


def transfer_functions(
    scenario: str, parameters: pd.DataFrame, lines: Sequence[Location] | Location = ()
) -> xr.Dataset:
    """The six transfer functions of scenario "A" or "B", for each row of `parameters`.

    Its columns are just the scenario's parameters, and its index becomes the `record` coordinate.
    `lines` are HITRAN files, which replace scenario B's own absorption by the gases in them.
    """
    name = str(scenario).strip().upper()
    if name not in SCENARIOS:
        raise InputError(f"There is no scenario {scenario!r}. {suggest(name, SCENARIOS)}")
    if not isinstance(parameters, pd.DataFrame):
        raise InputError(
            f"The parameters are a {type(parameters).__name__}. Give a pandas.DataFrame with the "
            f"columns {', '.join(SCENARIOS[name].parameters)}."
        )
    if len(parameters) > MAX_RECORDS:
        raise InputError(
            f"There are {len(parameters):,} rows of parameters, over the limit of {MAX_RECORDS:,} "
            "for a result in memory. Give them in parts, or build a recipe."
        )
    urls = Context.at(lines=lines).side_files.get("lines", ())
    known = [*SCENARIOS[name].parameters, *SCENARIOS[name].fixed]
    for column in parameters.columns:
        if name_key(column) not in map(name_key, known):
            raise InputError(
                f"Scenario {name} has no parameter {column!r}, so that column would have no "
                f"effect. {suggest(str(column).upper(), known)} Labels of rows belong in the index."
            )
    if urls and name != "B":
        raise InputError(f"Scenario {name} uses a band model. Give `lines` with scenario B alone.")
    values = _values(name, frame_table(parameters, "The parameters"))
    lists = read_line_lists(urls)
    atmosphere = model(name, lists)

    wavelengths = SCENARIOS[name].wavelengths
    shape = len(parameters), len(wavelengths)
    functions = {each: np.empty(shape, np.float32) for each in layout.FUNCTIONS}

    def fill(start: int) -> int:
        rows = slice(start, start + _BATCH)
        computed = atmosphere.functions({key: column[rows] for key, column in values.items()})
        for key, block in computed.items():
            functions[key][rows] = block
        return len(block)

    with progress(f"scenario {name}", shape[0]) as done, ThreadPoolExecutor(CPU_COUNT) as pool:
        for count in pool.map(fill, range(0, shape[0], _BATCH)):
            done(count)
    variables = layout.PARAMETERS | layout.FUNCTIONS
    return xr.Dataset(
        {key: _labelled(variables[key], array) for key, array in (values | functions).items()},
        {
            "record": parameters.index.to_numpy(),
            "wavelength": _labelled(layout.WAVELENGTH, wavelengths),
        },
        {"scenario": name, "solar_zenith": layout.SOLAR_ZENITH}
        | ({"lines_sha256": lists.sha256} if urls else {}),
    )


def _labelled(variable: Variable, values: NDArray[np.floating]) -> xr.Variable:
    attrs = {"units": variable.units, "long_name": variable.long_name}
    return xr.Variable(variable.dims, values, attrs)


def _values(name: str, table: Table) -> dict[str, NDArray[np.float64]]:
    scenario = SCENARIOS[name]
    for key, fixed in scenario.fixed.items():
        if table.find(key) and (table.numbers(key) != fixed).any():
            raise InputError(f"Scenario {name} keeps {key} at {fixed:g}. Drop that column.")
    values = {key: table.numbers(key) for key in scenario.parameters}
    for key, column in values.items():
        (least, most), variable = _LIMITS[key], layout.PARAMETERS[key]
        if (wrong := np.flatnonzero(~((least <= column) & (column <= most)))).size:
            units = "" if variable.units == "1" else f" {variable.units}"
            raise InputError(
                f"{table.place(int(wrong[0]))}: {key} is {column[wrong[0]]:g}. Give the "
                f"{variable.long_name}, from {least:g} to {most:g}{units}."
            )
    return values
