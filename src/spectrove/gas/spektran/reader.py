"""SPEKTRAN's files as plug-ins. h5py is imported only for a file that needs it."""

from collections.abc import Sequence

from spectrove.datasets.schema import RECORD, Role, Source
from spectrove.errors import InputError
from spectrove.gas.spektran import PREDICTIONS, RECORDS
from spectrove.scoring.predictions import Expected, Predictions
from spectrove.scoring.predictions.reader import InputFile, Reader
from spectrove.scoring.predictions.writing import OutputFile
from spectrove.scoring.ranking import RankingRules


class SpektranReader(Reader):
    """Datasets with a group for each record, and predictions with an array for each."""

    imports = f"a SPEKTRAN dataset (HDF5 with /{RECORDS})"

    def can_open(self, file: InputFile) -> bool:
        return file.is_hdf5_with(PREDICTIONS, RECORDS)

    def open(self, file: InputFile, expected: Expected) -> Predictions:
        from spectrove.gas.spektran.predictions import read_predictions

        if not file.is_hdf5_with(PREDICTIONS):
            raise InputError(
                f"{file.origin} is a SPEKTRAN dataset, not predictions. Use `spectrove import`."
            )
        if not self.extensions(expected):
            raise InputError(
                f"{file.origin} holds a spectrum for each record, and this contract asks for "
                f"{expected}. Is it for another task?"
            )
        return read_predictions(file.hdf5, expected)

    def extensions(self, expected: Expected) -> Sequence[str]:
        ranks = [len(quantity.dims) for quantity in expected.variables.values()]
        return [".h5"] if expected.dim == RECORD and ranks == [2] and not expected.is_flat else []

    def write(self, file: OutputFile) -> None:
        from spectrove.gas.spektran.predictions import write_spectra

        write_spectra(file)

    def datasets(self, file: InputFile, name: str | None, role: Role | None) -> Sequence[Source]:
        from spectrove.gas.spektran.dataset_files import spektran_source

        return [spektran_source(file, name, role)] if file.is_hdf5_with(RECORDS) else []


class SpektranRanking(RankingRules):
    """A model's files end in their task, as `ridge-t3.csv` does."""

    track_pattern = r"t\d"
