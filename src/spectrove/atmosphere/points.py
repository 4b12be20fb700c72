"""The atmosphere model at a user's own points."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import xarray as xr
from dask.system import CPU_COUNT
from numpy.typing import NDArray

from spectrove.atmosphere import variable_names as names
from spectrove.atmosphere.model.scenarios import LIMITS, SCENARIOS, read_line_lists
from spectrove.atmosphere.model.transfer import model
from spectrove.datasets.context import Context
from spectrove.datasets.schema import Variable
from spectrove.errors import InputError, suggest, wrong_type
from spectrove.io.addresses import Location
from spectrove.io.tables import Table, frame_table, name_key
from spectrove.progress import progress

MAX_RECORDS = 200_000
_BATCH = 16
# Any azimuth is equivalent to one in the range that tables are sampled from.
_LIMITS = LIMITS | {"PARM1": (-360.0, 360.0)}


def transfer_functions(
    scenario: str, parameters: pd.DataFrame, lines: Sequence[Location] | Location = ()
) -> xr.Dataset:
    """The six transfer functions of scenario "A" or "B", for each row of `parameters`.

    Args:
        scenario: "A" spans 400 to 2500 nm, and "B" resolves the CO₂ bands near 2 µm.
        parameters: Just the scenario's parameters, as columns. Its index labels the records.
        lines: HITRAN files, which replace scenario B's own absorption by the gases in them.

    Returns:
        The parameters by `record`, and the functions by `record` and `wavelength`.

    >>> clear = {"CO2MX": 420, "H2OSTR": 1, "VIS": 0.1, "ASTMX": 1.3}
    >>> angles = {"PARM2": [0, 60], "OBSZEN": 0, "PARM1": 0}
    >>> transfer_functions("B", pd.DataFrame(clear | angles)).Edir0.shape
    (2, 2381)
    """
    if not isinstance(scenario, str):
        raise wrong_type("scenario", scenario, '"A" or "B"')
    name = scenario.strip().upper()
    if name not in SCENARIOS:
        raise InputError(f"There is no scenario {scenario!r}. {suggest(name, SCENARIOS)}")
    if not isinstance(parameters, pd.DataFrame):
        columns = ", ".join(SCENARIOS[name].parameters)
        raise wrong_type("parameters", parameters, f"a pandas.DataFrame with the columns {columns}")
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
    functions = {key: np.empty(shape, np.float32) for key in names.FUNCTIONS}

    def fill(start: int) -> int:
        rows = slice(start, start + _BATCH)
        computed = atmosphere.functions({key: column[rows] for key, column in values.items()})
        for key, block in computed.items():
            functions[key][rows] = block
        return len(block)

    with progress(f"scenario {name}", shape[0]) as done, ThreadPoolExecutor(CPU_COUNT) as pool:
        for count in pool.map(fill, range(0, shape[0], _BATCH)):
            done(count)
    variables = names.PARAMETERS | names.FUNCTIONS
    return xr.Dataset(
        {key: _labelled(variables[key], array) for key, array in (values | functions).items()},
        {
            "record": parameters.index.to_numpy(),
            "wavelength": _labelled(names.WAVELENGTH, wavelengths),
        },
        {"scenario": name, "solar_zenith": names.SOLAR_ZENITH}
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
        (least, most), variable = _LIMITS[key], names.PARAMETERS[key]
        if (wrong := np.flatnonzero(~((least <= column) & (column <= most)))).size:
            units = "" if variable.units == "1" else f" {variable.units}"
            raise InputError(
                f"{table.place(int(wrong[0]))}: {key} is {column[wrong[0]]:g}. Give the "
                f"{variable.long_name}, from {least:g} to {most:g}{units}."
            )
    return values
