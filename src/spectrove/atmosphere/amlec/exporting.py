"""Writing a look-up table as the challenge's files."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import IO

import h5py
import numpy as np
from numpy.typing import NDArray

from spectrove.api.exchange import SharedFile
from spectrove.atmosphere import amlec
from spectrove.atmosphere.amlec.lut_data import HEADERS, write_lut_data
from spectrove.atmosphere.variable_names import FUNCTIONS
from spectrove.building.generator import Writer
from spectrove.datasets.array import Array
from spectrove.datasets.schema import Columns, Description
from spectrove.progress import progress


@dataclass(frozen=True)
class TableExport:
    description: Description
    arrays: Mapping[str, Array]
    """The variables to be written."""

    def files(self) -> dict[str, Writer]:
        """What writes each of the dataset's files, by its key in a challenge folder."""
        scenario = self.description.attrs["scenario"]
        if self.description.role != "test":
            return {amlec.training_key(scenario, self.description.records): self._write_table}
        track = "extrap" if "extrap" in self.description.name else "interp"
        inputs = amlec.reference_key(scenario, track, ".csv")
        files: dict[str, Writer] = {inputs: self._write_inputs}
        if amlec.RADIANCE in self.arrays:
            # The challenge's file has a third column, which nothing reads.
            surface = self._columns(["wavelength", "reflectance", "reflectance"])
            files[amlec.reference_key(scenario, track, ".h5")] = self._write_table
            files[amlec.surface_key(scenario)] = SharedFile(_as_csv(surface))
        return files

    @property
    def _parameters(self) -> list[str]:
        return [name for name, array in self.arrays.items() if array.variable.kind == "input"]

    def _columns(self, names: list[str]) -> NDArray[np.float64]:
        return np.column_stack([self.arrays[name].read() for name in names])

    def _write_inputs(self, stream: IO[bytes]) -> None:
        stream.write(_as_csv(self._columns(self._parameters).T))

    def _write_table(self, stream: IO[bytes]) -> None:
        names = [amlec.RADIANCE] if self.description.role == "test" else list(FUNCTIONS)
        wavelengths = self.arrays["wavelength"].read()
        with h5py.File(stream, "w") as file:
            write_lut_data(file, names, self.description.records, wavelengths, self._blocks(names))
            header = file.create_dataset(HEADERS[0], data=self._columns(self._parameters))
            header.attrs["varnames"] = np.bytes_(",".join(self._parameters).encode())
            file["record_id"] = np.array(
                [text.encode() for text in self.arrays["record_id"].read()]
            )
            model = self.description.attrs.get("RTMname", amlec.OUR_MODEL)
            file.attrs.update(RTMname=np.bytes_(model.encode()), sensor=h5py.Empty("S1"))

    def _blocks(self, names: list[str]) -> Iterator[tuple[slice, Columns]]:
        step, records = self.arrays[names[0]].shard_rows, self.description.records
        with progress("export", records) as advance:
            for start in range(0, records, step):
                stop = min(start + step, records)
                block = {name: self.arrays[name].read(start, stop) for name in names}
                yield slice(start, stop), block
                advance(stop - start)


def _as_csv(matrix: NDArray[np.float64]) -> bytes:
    return "".join(f"{','.join(map(repr, row))}\n" for row in matrix.tolist()).encode()
