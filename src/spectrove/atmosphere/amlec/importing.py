"""The datasets and contracts in a challenge folder, or in one of its files."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from spectrove.atmosphere import amlec, variable_names
from spectrove.atmosphere.amlec import RADIANCE, lut_data
from spectrove.atmosphere.amlec.lut_data import TableFile, read_table
from spectrove.building.describing import made_ids
from spectrove.building.together import check_finite
from spectrove.catalogs.index import store_names
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.lookup import find_contract
from spectrove.contracts.terms import Carrier, Field, SplitDatasets
from spectrove.datasets.context import Context
from spectrove.datasets.schema import Columns, Description
from spectrove.errors import InputError, MissingError
from spectrove.io.addresses import local_path
from spectrove.io.file_hash import file_hash
from spectrove.io.files import LocalFile
from spectrove.io.hdf5 import open_hdf5
from spectrove.io.roots import root_at
from spectrove.scoring.predictions.reader import InputFile

_SOLAR_ZENITH_NAMES = (variable_names.SOLAR_ZENITH, "SZA")
_USUAL_TRAINING_SIZES = {500, 2000, 10000}
_BASELINE_TRAINING_SIZE = 2000


@dataclass(frozen=True)
class AmlecSource:
    """A table whose parameters are in memory. Its spectra are read as they are asked for."""

    description: Description
    by_wavelength: Columns
    by_record: Columns
    table: TableFile

    def constants(self) -> Columns:
        return self.by_wavelength

    def rows(self, dim: str, start: int, stop: int) -> Columns:
        found = {name: values[start:stop] for name, values in self.by_record.items()}
        if self.table.layout:
            with open_hdf5(self.table.file) as file:
                found |= self.table.layout.read(file.array(amlec.LUT_DATA), start, stop)
        # The challenge's scores leave out, and count, the gaps of the true radiance.
        check_finite(found, self.description, self.table.file.origin, with_gaps=[RADIANCE])
        return found


def amlec_sources(given: InputFile) -> list[AmlecSource]:
    """Every table of a challenge folder, of a scenario's, or of one file."""
    path = local_path(given.url)
    address = os.path.normpath(path.absolute()) if path else os.fspath(given.url).rstrip("/")
    if not (path.is_file() if path else given.suffix in (".h5", ".hdf5")):
        within = re.fullmatch(r"(.*)/scenario([AB])", address)
        top, letters = within.groups() if within else (address, "AB")
        return [source for letter in letters for source in _Scenario(given, top, letter).sources()]
    if not given.is_hdf5_with(amlec.LUT_DATA):
        return []
    within = re.fullmatch(r"(.*)/scenario([AB])/\w+/[^/]+", address)
    scenario = _Scenario(given, *(within.groups() if within else ()))
    if track := re.search("ref(interp|extrap)", given.origin.rpartition("/")[2].lower()):
        train = next(scenario.training_tables(), None) if within else None
        return scenario.test_sources(track[1], address.rpartition("/")[0], given.local, train)
    return [_source(read_table(given.local, is_truth=False), scenario.letter)]


@dataclass(frozen=True)
class _Scenario:
    given: InputFile
    top: str = ""
    """The challenge folder. It and the letter are empty for a file that lies outside one."""
    letter: str = ""

    def sources(self) -> Iterator[AmlecSource]:
        tables = list(self.training_tables())
        yield from (_source(table, self.letter) for table in tables)
        folder = f"{self.top}/{amlec.reference_folder(self.letter)}"
        for track in amlec.TRACKS:
            truth = self.given.beside(f"{folder}/ref{track.title()}.h5")
            yield from self.test_sources(track, folder, truth, next(iter(tables), None))

    def training_tables(self) -> Iterator[TableFile]:
        # A web server may list nothing, so the usual names are tried too.
        root = root_at(self.top, self.given.storage_options)
        names = root.children(f"scenario{self.letter}/train")
        sizes = {int(size[1]) for name in names if (size := re.fullmatch(r"train(\d+)\.h5", name))}
        for count in sorted(sizes | _USUAL_TRAINING_SIZES):
            if file := self.given.beside(f"{self.top}/{amlec.training_key(self.letter, count)}"):
                yield read_table(file, is_truth=False)

    def test_sources(
        self, track: str, folder: str, truth: LocalFile | None, train: TableFile | None
    ) -> list[AmlecSource]:
        """A track's test set, if it has truth or if `folder` has its inputs."""
        inputs = self.given.beside(f"{folder}/ref{track.title()}.csv")
        surface = truth and self._surface(folder, truth)
        if not (files := [file for file in (inputs, truth, surface) if file]):
            return []
        table = train and replace(train, file=files[0], header=None, ids=None, layout=None)
        table = read_table(truth, is_truth=True, train=train) if truth else table
        if table is None or not table.parameters or (table.header is None and inputs is None):
            raise InputError(
                f"{files[0].origin} alone gives no parameters by name. Import the whole challenge "
                f"folder, with a training table and ref{track.title()}.csv in it."
            )
        table = lut_data.with_inputs(table, inputs) if inputs else table
        table = lut_data.with_reflectance(table, surface) if surface else table
        return [_source(table, self.letter, track, files)]

    def _surface(self, folder: str, truth: LocalFile) -> LocalFile:
        """The reflectance beside the truth, or else that of scenario A."""
        usual = f"{amlec.reference_folder('A')}/{amlec.SURFACE}"
        file = self.given.beside(f"{folder}/{amlec.SURFACE}")
        if file or (self.top and (file := self.given.beside(f"{self.top}/{usual}"))):
            return file
        raise MissingError(f"{truth.origin} can't be scored without the reflectance. Add {usual}.")


def _source(
    table: TableFile, scenario: str | None, track: str = "", files: Sequence[LocalFile] = ()
) -> AmlecSource:
    """A training table or, with a `track`, a test set that was read from these `files`."""
    assert table.header is not None
    origin, grid, records = table.file.origin, table.wavelengths, len(table.header)
    by_grid = lut_data.scenario_of(grid)
    scenario = scenario or by_grid
    if scenario is None or (scenario, by_grid) == ("A", "B"):
        raise InputError(
            f"{origin} spans {grid[0]:g} to {grid[-1]:g} nm. Scenario A spans 400 to 2500 nm, and "
            "B 2000 to 2100 nm: is it for the other scenario?"
        )
    size = re.search(r"train(\d+)\.h5$", origin)
    part = track or f"train-{size[1] if size else records}"
    name, constants = amlec.dataset_name(scenario, part), {"wavelength": grid}
    variables = {"record_id": variable_names.RECORD_ID, "wavelength": variable_names.WAVELENGTH}
    variables |= {key: variable_names.parameter(key) for key in table.parameters}
    if table.reflectance is not None:
        variables |= {RADIANCE: variable_names.RADIANCE, "reflectance": variable_names.REFLECTANCE}
        constants["reflectance"] = table.reflectance
    suns = [key for key in table.parameters if key.upper() in _SOLAR_ZENITH_NAMES]
    suns += table.parameters[4:5] if scenario == "B" else []
    attrs = {"scenario": scenario, "RTMname": table.model}
    hashes = [file_hash(file.path) for file in files or [table.file]]
    description = Description(
        name=name,
        role="test" if track else "train",
        sizes={"record": records, "wavelength": len(grid)},
        variables=variables if track else variables | variable_names.FUNCTIONS,
        recipe={"importer": "amlec", "sha256": hashes},
        title=f"Imported look-up table of scenario {scenario}: {part}",
        credit="In the layout of the AMLEC emulation challenge (Vicent et al., 2025).",
        truth_access="gated" if RADIANCE in variables else "open",
        attrs=attrs | {"solar_zenith": suns[0]} if suns else attrs,
    )
    ids = np.array(table.ids or made_ids(name, 0, records).tolist(), object)
    columns = dict(zip(table.parameters, table.header.T, strict=True))
    return AmlecSource(description, constants, {"record_id": ids, **columns}, table)


def amlec_contracts(
    imported: Mapping[str, Description], context: Context
) -> Iterator[BenchmarkContract]:
    """The contracts of each scenario that is being imported, for the tracks that have truth.

    They train on the table whose size is nearest to that of the challenge's own baseline.
    """
    names = sorted([*imported, *store_names(context.root)])
    for scenario in sorted({table.attrs["scenario"] for table in imported.values()}):
        pattern = amlec.dataset_name(scenario, r"train-(\d+)")
        sizes = {name: int(found[1]) for name in names if (found := re.fullmatch(pattern, name))}
        train = min(sizes, key=lambda name: abs(sizes[name] - _BASELINE_TRAINING_SIZE), default="")
        for track, number in amlec.TRACKS.items():
            name = amlec.dataset_name(scenario, track)
            if name in imported or context.has(name):
                test = imported.get(name) or context.dataset(name).description
                if RADIANCE in test.variables:
                    yield _contract(f"{scenario.lower()}{number}", train, test)


def _contract(track: str, train: str, test: Description) -> BenchmarkContract:
    """The shipped contract of a track, on imported tables."""
    if not (sun := test.attrs.get("solar_zenith")):
        raise InputError(f"{test.name} has no solar zenith angle to score with. Call it PARM2.")
    shipped = find_contract(f"rtm-{track}")
    inputs = {
        name: Field(dims=variable.dims, units=variable.units)
        for name, variable in test.variables.items()
        if variable.kind == "input"
    }
    return shipped.replace(
        name=f"amlec-{track}",
        title=f"The AMLEC emulation challenge, track {track.upper()}",
        inputs=(Carrier(kind="records", variables=inputs),),
        metrics=tuple(
            structs.replace(metric, settings=metric.settings | {"solar_zenith": sun})
            for metric in shipped.metrics
        ),
        train=SplitDatasets(dataset=train) if train else None,
        test=SplitDatasets(dataset=test.name),
        baseline_scores={},
    )
