"""The atmosphere model at a user's own points."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import xarray as xr
from dask.system import CPU_COUNT

from spectrove.array_types import Floats
from spectrove.atmosphere import variable_names as names
from spectrove.atmosphere.model.scenarios import SCENARIOS, read_line_lists
from spectrove.atmosphere.model.transfer import model
from spectrove.datasets.context import Context
from spectrove.errors import InputError, check_types, suggest
from spectrove.io.addresses import Location
from spectrove.io.tables import frame_table, name_key
from spectrove.progress import progress

MAX_RECORDS = 200_000
# Any azimuth is equivalent to one in the range that tables are sampled from.
_LIMITS = names.LIMITS | {"PARM1": (-360.0, 360.0)}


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
    check_types(str, '"A" or "B"', scenario=scenario)
    if (name := scenario.strip().upper()) not in SCENARIOS:
        raise InputError(f"There is no scenario {scenario!r}. {suggest(name, SCENARIOS)}")
    columns = _checked_columns(name, parameters)
    urls = Context.at(lines=lines).side_files.get("lines", ())
    if urls and name != "B":
        raise InputError(f"Scenario {name} uses a band model. Give `lines` with scenario B alone.")
    atmosphere = model(name, lists := read_line_lists(urls))

    records = np.column_stack(list(columns.values()))
    functions = np.empty((len(names.FUNCTIONS), len(records), len(atmosphere.sun)), np.float32)
    with progress(f"scenario {name}", len(records)) as done, ThreadPoolExecutor(CPU_COUNT) as pool:
        for row, computed in enumerate(pool.map(atmosphere.functions, records)):
            functions[:, row] = computed
            done(1)
    columns.update(zip(names.FUNCTIONS, functions, strict=True))
    columns["wavelength"] = SCENARIOS[name].wavelengths
    described = names.FUNCTIONS | {"wavelength": names.WAVELENGTH}
    pin = {"lines_sha256": lists.sha256} if urls else {}
    attrs = {"scenario": name, "solar_zenith": names.SOLAR_ZENITH} | pin
    table = xr.Dataset(coords={"record": parameters.index.to_numpy()}, attrs=attrs)
    for key, values in columns.items():
        variable = described.get(key) or names.parameter(key)
        table[key] = variable.dims, values, variable.cf_attributes
    return table


def _checked_columns(name: str, parameters: pd.DataFrame) -> dict[str, Floats]:
    """The values of each of a scenario's parameters, in the scenario's order."""
    scenario = SCENARIOS[name]
    accepted = f"a pandas.DataFrame with the columns {', '.join(scenario.parameters)}"
    check_types(pd.DataFrame, accepted, parameters=parameters)
    if len(parameters) > MAX_RECORDS:
        raise InputError(
            f"There are {len(parameters):,} rows of parameters, over the limit of {MAX_RECORDS:,} "
            "for a result in memory. Give them in parts, or build a recipe."
        )
    known = [*scenario.parameters, *scenario.fixed]
    for column in parameters.columns:
        if name_key(column) not in map(name_key, known):
            raise InputError(
                f"Scenario {name} has no parameter {column!r}, so that column would have no "
                f"effect. {suggest(str(column).upper(), known)} Labels of rows belong in the index."
            )
    table = frame_table(parameters, "The parameters")
    for key, fixed in scenario.fixed.items():
        if table.find(key) and (table.numbers(key) != fixed).any():
            raise InputError(f"Scenario {name} keeps {key} at {fixed:g}. Drop that column.")
    columns: dict[str, Floats] = {key: table.numbers(key) for key in scenario.parameters}
    for key, values in columns.items():
        (least, most), variable = _LIMITS[key], names.parameter(key)
        if (wrong := np.flatnonzero(~((least <= values) & (values <= most)))).size:
            units = "" if variable.units == "1" else f" {variable.units}"
            raise InputError(
                f"{table.place(int(wrong[0]))}: {key} is {values[wrong[0]]:g}. Give the "
                f"{variable.long_name}, from {least:g} to {most:g}{units}."
            )
    return columns
