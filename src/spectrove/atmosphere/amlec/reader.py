"""The challenge's files as a plug-in. h5py is imported only for a file that needs it."""

import re
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from spectrove.atmosphere import amlec
from spectrove.atmosphere.variable_names import FUNCTIONS
from spectrove.catalogs.index import store_names
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.lookup import find_contract
from spectrove.contracts.terms import MEMBER, Carrier, Field, SplitDatasets
from spectrove.datasets.context import Context
from spectrove.datasets.schema import Description, Role, Source
from spectrove.errors import InputError
from spectrove.scoring.predictions import Expected, Predictions
from spectrove.scoring.predictions.reader import InputFile, Reader
from spectrove.scoring.predictions.writing import OutputFile

_BASELINE_TRAINING_SIZE = 2000


class AmlecReader(Reader):
    """Tables and predictions as `LUTdata`, and folders of tables, test inputs and truth."""

    imports = f"a folder of the AMLEC challenge or one of its tables (HDF5 with {amlec.LUT_DATA})"

    def can_open(self, file: InputFile) -> bool:
        return file.is_hdf5_with(amlec.LUT_DATA)

    def open(self, file: InputFile, expected: Expected) -> Predictions:
        from spectrove.atmosphere.amlec.predictions import read_predictions

        if not self.fixes_order(expected):
            raise InputError(
                f"{file.origin} holds an emulator's {amlec.LUT_DATA}, and this contract asks for "
                f"{expected}."
            )
        return read_predictions(file.hdf5, expected)

    def fixes_order(self, expected: Expected) -> bool:
        """Look-up tables follow the order in which their test inputs are published."""
        return set(expected.variables) == set(FUNCTIONS)

    def extensions(self, expected: Expected) -> Sequence[str]:
        return [".h5"] if self.fixes_order(expected) and MEMBER not in expected.sizes else []

    def write(self, file: OutputFile) -> None:
        from spectrove.atmosphere.amlec.predictions import write_functions

        write_functions(file)

    def datasets(self, file: InputFile, name: str | None, role: Role | None) -> Sequence[Source]:
        from spectrove.atmosphere.amlec.importing import amlec_sources

        if (sources := amlec_sources(file)) and (name or role):
            raise InputError("The challenge's tables have fixed names and roles. Leave those out.")
        return sources

    def contracts(
        self, imported: Mapping[str, Description], context: Context
    ) -> Sequence[BenchmarkContract]:
        """Those of each scenario that is being imported, for the tracks that have truth."""
        contracts = []
        for scenario in sorted({table.attrs["scenario"] for table in imported.values()}):
            train = _training_part(scenario, [*imported, *store_names(context.root)])
            for track, number in amlec.TRACKS.items():
                name = amlec.dataset_name(scenario, track)
                if name in imported or context.has(name):
                    test = imported.get(name) or context.dataset(name).description
                    if amlec.RADIANCE in test.variables:
                        contracts.append(_contract(f"{scenario.lower()}{number}", train, test))
        return contracts


def _contract(track: str, train: SplitDatasets | None, test: Description) -> BenchmarkContract:
    """The shipped contract of a track, on imported tables."""
    if not (sun := test.attrs.get("solar_zenith")):
        raise InputError(
            f"{test.name} has no solar zenith angle, which scores need. Call it PARM2."
        )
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
            replace(metric, settings=metric.settings | {"solar_zenith": sun})
            for metric in shipped.metrics
        ),
        train=train,
        test=SplitDatasets(dataset=test.name),
        baseline_scores={},
    )


def _training_part(scenario: str, names: Iterable[str]) -> SplitDatasets | None:
    """The table whose size is nearest to that on which the challenge fitted its baseline."""
    pattern = amlec.dataset_name(scenario, r"train-(\d+)")
    sizes = [int(match[1]) for name in sorted(names) if (match := re.fullmatch(pattern, name))]
    if not sizes:
        return None
    nearest = min(sizes, key=lambda size: abs(size - _BASELINE_TRAINING_SIZE))
    return SplitDatasets(dataset=amlec.dataset_name(scenario, f"train-{nearest}"))
