"""Writing a look-up table as the challenge's files."""

from collections.abc import Mapping
from typing import IO

import h5py
import numpy as np

from spectrove.api.exchange import SharedFile
from spectrove.array_types import Floats
from spectrove.atmosphere import amlec
from spectrove.atmosphere.amlec.lut_data import write_lut_data
from spectrove.atmosphere.variable_names import FUNCTIONS
from spectrove.building.generator import Writer
from spectrove.datasets.array import Array
from spectrove.datasets.schema import Description
from spectrove.scoring.predictions.writing import with_rows


class TableExport:
    """The files for `arrays`, which are some or all of a dataset's variables."""

    def __init__(self, description: Description, arrays: Mapping[str, Array]) -> None:
        self.description, self.arrays = description, arrays
        self._parameters = [name for name in arrays if arrays[name].variable.kind == "input"]

    def files(self) -> dict[str, Writer]:
        """What writes each of the dataset's files, by its key in a challenge folder."""
        scenario = self.description.attrs["scenario"]
        if self.description.role != "test":
            return {amlec.training_key(scenario, self.description.records): self._write_table}
        is_imported_as_such = self.description.name == amlec.dataset_name(scenario, "extrap")
        extrapolates = self.description.recipe.get("extrapolate", is_imported_as_such)
        track = "Extrap" if extrapolates else "Interp"
        folder = amlec.reference_folder(scenario)
        inputs = _csv_file(self._columns(self._parameters).T)
        files: dict[str, Writer] = {f"{folder}/ref{track}.csv": inputs}
        if amlec.RADIANCE in self.arrays:
            # The challenge's file has a third column, which nothing reads.
            surface = self._columns(["wavelength", "reflectance", "reflectance"])
            files[f"{folder}/ref{track}.h5"] = self._write_table
            files[f"{folder}/{amlec.SURFACE}"] = _csv_file(surface)
        return files

    def _columns(self, names: list[str]) -> Floats:
        return np.column_stack([self.arrays[name].read() for name in names])

    def _write_table(self, stream: IO[bytes]) -> None:
        names = [amlec.RADIANCE] if self.description.role == "test" else list(FUNCTIONS)
        wavelengths, ids = self.arrays["wavelength"].read(), self.arrays["record_id"].read()
        starts = range(0, len(ids), step := self.arrays[names[0]].shard_rows)
        blocks = ({name: self.arrays[name].read(at, at + step) for name in names} for at in starts)
        with h5py.File(stream, "w") as file:
            write_lut_data(file, names, len(ids), wavelengths, with_rows(blocks, len(ids)))
            header = file.create_dataset("LUTheader", data=self._columns(self._parameters))
            header.attrs["varnames"] = np.bytes_(",".join(self._parameters).encode())
            file["record_id"] = np.array([text.encode() for text in ids])
            model = self.description.attrs.get("RTMname", amlec.OUR_MODEL)
            file.attrs.update(RTMname=np.bytes_(model.encode()), sensor=h5py.Empty("S1"))


def _csv_file(matrix: Floats) -> SharedFile:
    return SharedFile("".join(f"{','.join(map(repr, row))}\n" for row in matrix.tolist()).encode())
