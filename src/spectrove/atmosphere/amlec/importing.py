"""A challenge folder, or one of its files, as sources of datasets."""

import os
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spectrove.atmosphere import amlec, variable_names
from spectrove.atmosphere.amlec import RADIANCE, lut_data
from spectrove.atmosphere.amlec.lut_data import ScenarioGrid, TableFile, read_table_file
from spectrove.building.together import check_finite
from spectrove.datasets.schema import Columns, Description
from spectrove.errors import InputError, MissingError
from spectrove.io.addresses import local_path
from spectrove.io.file_hash import file_hash
from spectrove.io.files import LocalFile
from spectrove.io.roots import Root
from spectrove.io.tables import read_matrix
from spectrove.scoring.predictions.reader import InputFile

_CREDIT = "In the layout of the AMLEC emulation challenge (Vicent et al., 2025)."
_SOLAR_ZENITH_NAMES = (variable_names.SOLAR_ZENITH, "SZA")
_SOLAR_ZENITH_OF_B = 4
_ROUNDING_IN_CSV = 1e-3
_USUAL_TRAINING_SIZES = {500, 2000, 10000}


@dataclass(frozen=True)
class AmlecSource:
    """A table whose parameters are in memory. Its spectra are read as they are asked for."""

    description: Description
    by_wavelength: Columns
    by_record: Columns
    table: TableFile | None

    def constants(self) -> Columns:
        return self.by_wavelength

    def rows(self, dim: str, start: int, stop: int) -> Columns:
        found = {name: values[start:stop] for name, values in self.by_record.items()}
        if self.table:
            found |= self.table.spectra(start, stop)
            # The challenge's scores leave out, and count, the gaps of the true radiance.
            check_finite(found, self.description, self.table.file.origin, with_gaps=[RADIANCE])
        return found


class _ChallengeFolder:
    """A folder whose files stay readable for as long as the one that the user named."""

    def __init__(self, url: str, named: InputFile) -> None:
        self._url, self._named, self.root = url, named, Root.at(url, named.storage_options)

    def file(self, *keys: str) -> LocalFile | None:
        """The first of these files that is there."""
        key, named = next(filter(self.root.exists, keys), None), self._named
        url = f"{self._url}/{key}"
        return InputFile(url, named.storage_options, named.stack).local if key else None


def amlec_sources(given: InputFile) -> list[AmlecSource]:
    """Every table of a challenge folder, of a scenario's, or of one file."""
    path = local_path(given.url)
    address = os.path.normpath(path) if path else os.fspath(given.url).rstrip("/")
    if path.is_file() if path else given.suffix in (".h5", ".hdf5"):
        return [_file_source(given, address)] if given.is_hdf5_with(amlec.LUT_DATA) else []
    scenarios = amlec.SCENARIOS
    if within := re.fullmatch(r"(.*)/scenario([AB])", address):
        address, scenarios = within[1], (within[2],)
    folder, sources = _ChallengeFolder(address, given), []
    for scenario in scenarios:
        tables = _training_tables(folder, scenario)
        sources += [_training_source(table, scenario) for table in tables]
        for track in amlec.TRACKS:
            inputs = folder.file(amlec.reference_key(scenario, track, ".csv"))
            truth = folder.file(amlec.reference_key(scenario, track, ".h5"))
            surface = truth and folder.file(amlec.surface_key(scenario), amlec.surface_key("A"))
            if inputs or truth:
                known = tables[0].grid if tables else None
                sources.append(_test_source(scenario, track, inputs, truth, surface, known))
    return sources


def _file_source(given: InputFile, address: str) -> AmlecSource:
    """A training table, or a truth file with the files that stand beside it."""
    file = given.local
    within = re.fullmatch(r"(.*)/scenario([AB])/\w+/[^/]+", address)
    scenario = within[2] if within else None
    track = re.search("ref(interp|extrap)", file.origin.rpartition("/")[2].lower())
    if track is None:
        return _training_source(read_table_file(file, is_truth=False), scenario)
    beside, known = _ChallengeFolder(address.rpartition("/")[0], given), None
    inputs, surface = beside.file(f"ref{track[1].title()}.csv"), beside.file("refldb.txt")
    if within:
        folder = _ChallengeFolder(within[1], given)
        surface = surface or folder.file(amlec.surface_key("A"))
        known = next((table.grid for table in _training_tables(folder, within[2], 1)), None)
    return _test_source(scenario, track[1], inputs, file, surface, known)


def _training_tables(
    folder: _ChallengeFolder, scenario: str, limit: int | None = None
) -> list[TableFile]:
    # A web server may list nothing, so the usual names are tried too.
    listed = folder.root.children(f"scenario{scenario}/train")
    sizes = {int(found[1]) for name in listed if (found := re.fullmatch(r"train(\d+)\.h5", name))}
    keys = [amlec.training_key(scenario, size) for size in sorted(sizes | _USUAL_TRAINING_SIZES)]
    files = map(folder.file, list(filter(folder.root.exists, keys))[:limit])
    return [read_table_file(file, is_truth=False) for file in files if file]


def _training_source(table: TableFile, scenario: str | None) -> AmlecSource:
    assert table.header is not None
    named = re.search(r"train(\d+)\.h5$", table.file.origin)
    part = f"train-{named[1] if named else table.records}"
    return _source(scenario, part, table.grid, table.header, table, None, [table.file])


def _test_source(
    scenario: str | None,
    track: str,
    inputs: LocalFile | None,
    truth: LocalFile | None,
    surface: LocalFile | None,
    known: ScenarioGrid | None,
) -> AmlecSource:
    files = [file for file in (inputs, truth, surface) if file]
    table = read_table_file(truth, is_truth=True, known=known) if truth else None
    grid = table.grid if table else known
    header = table.header if table else None
    if grid is None or not grid.parameters or (header is None and inputs is None):
        raise InputError(
            f"{files[0].origin} alone gives no parameters by name. Import the whole challenge "
            f"folder, with a training table and ref{track.title()}.csv in it."
        )
    if known and not _same_grid(grid, known):
        raise InputError(
            f"{files[0].origin} has another wavelength grid, or other parameters, than the "
            "training table of its scenario. Is it for the other scenario?"
        )
    if inputs:
        listed = _test_inputs(inputs, grid)
        if table and (
            len(listed) != table.records
            or (header is not None and not np.allclose(listed, header, _ROUNDING_IN_CSV, 1e-4))
        ):
            raise InputError(
                f"{inputs.origin} has other records than {table.file.origin}. Use the two files "
                "of one release."
            )
        header = listed if header is None else header
    if truth and surface is None:
        raise MissingError(
            f"{truth.origin} can't be scored without the surface's reflectance. Add "
            f"{amlec.surface_key('A')}."
        )
    assert header is not None
    reflectance = _reflectance(surface, grid.wavelengths) if surface else None
    return _source(scenario, track, grid, header, table, reflectance, files)


def _same_grid(grid: ScenarioGrid, other: ScenarioGrid) -> bool:
    return (
        grid.parameters == other.parameters
        and grid.wavelengths.shape == other.wavelengths.shape
        and np.allclose(grid.wavelengths, other.wavelengths, rtol=1e-6)
    )


def _test_inputs(file: LocalFile, grid: ScenarioGrid) -> NDArray[np.float64]:
    """A row for each record. The file has a row for each parameter, or is the other way round."""
    matrix, count = read_matrix(file), len(grid.parameters)
    if count not in matrix.shape:
        raise InputError(
            f"{file.origin} has {len(matrix)} rows of {matrix.shape[1]} numbers. It must have a "
            f"row for each of {', '.join(grid.parameters)}, and no header."
        )
    return matrix.T if len(matrix) == count else matrix


def _reflectance(file: LocalFile, wavelengths: NDArray[np.float64]) -> NDArray[np.float64]:
    from scipy.interpolate import CubicSpline

    matrix = read_matrix(file)
    if min(matrix.shape) < 2 or not np.isfinite(matrix[:, :2]).all():
        raise InputError(f"{file.origin} needs nm and reflectance in its first two columns.")
    nodes, first = np.unique(matrix[:, 0], return_index=True)
    if wavelengths[0] < 0.9 * nodes[0] or wavelengths[-1] > 1.1 * nodes[-1]:
        raise InputError(
            f"{file.origin} spans {nodes[0]:g} to {nodes[-1]:g}, and the table {wavelengths[0]:g} "
            f"to {wavelengths[-1]:g} nm. Give the reflectance over all of that, by nm."
        )
    values: NDArray[np.float64] = matrix[first, 1]
    # A spline would change the last bit of values that are on the grid already.
    return values if np.array_equal(nodes, wavelengths) else CubicSpline(nodes, values)(wavelengths)


def _solar_zenith(grid: ScenarioGrid, scenario: str) -> dict[str, str]:
    named = [name for name in grid.parameters if name.upper() in _SOLAR_ZENITH_NAMES]
    fifth = grid.parameters[_SOLAR_ZENITH_OF_B:][:1] if scenario == "B" else ()
    return {"solar_zenith": [*named, *fifth][0]} if named or fifth else {}


def _source(
    scenario: str | None,
    part: str,
    grid: ScenarioGrid,
    header: NDArray[np.float64],
    table: TableFile | None,
    reflectance: NDArray[np.float64] | None,
    files: list[LocalFile],
) -> AmlecSource:
    origin, by_grid = files[0].origin, lut_data.scenario_of(grid.wavelengths)
    scenario = scenario or by_grid
    if scenario is None or (scenario, by_grid) == ("A", "B"):
        raise InputError(
            f"{origin} spans {grid.wavelengths[0]:g} to {grid.wavelengths[-1]:g} nm. Scenario A "
            "spans 400 to 2500 nm, and B 2000 to 2100 nm: is it for the other scenario?"
        )
    if not np.isfinite(header).all():
        row, column = np.argwhere(~np.isfinite(header))[0]
        raise InputError(f"{origin}: record {row + 1} has no {grid.parameters[column]}. Add it.")
    name, is_test = amlec.dataset_name(scenario, part), part in amlec.TRACKS
    ids = (table and table.ids) or [f"{name}-{row:06}" for row in range(len(header))]
    variables = {"record_id": variable_names.RECORD_ID, "wavelength": variable_names.WAVELENGTH}
    variables |= {key: variable_names.parameter(key) for key in grid.parameters}
    by_wavelength = {"wavelength": grid.wavelengths}
    if not is_test:
        variables |= variable_names.FUNCTIONS
    elif reflectance is not None:
        variables |= {RADIANCE: variable_names.RADIANCE, "reflectance": variable_names.REFLECTANCE}
        by_wavelength["reflectance"] = reflectance
    description = Description(
        name=name,
        role="test" if is_test else "train",
        sizes={"record": len(header), "wavelength": len(grid.wavelengths)},
        variables=variables,
        recipe={"importer": "amlec", "sha256": [file_hash(file.path) for file in files]},
        title=f"Imported look-up table of scenario {scenario}: {part}",
        credit=_CREDIT,
        truth_access="gated" if reflectance is not None else "open",
        attrs={"scenario": scenario, "RTMname": grid.model} | _solar_zenith(grid, scenario),
    )
    columns = dict(zip(grid.parameters, header.T, strict=True))
    columns = {"record_id": np.array(ids, object), **columns}
    return AmlecSource(description, by_wavelength, columns, table)
