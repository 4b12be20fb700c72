"""Writing a look-up table as the challenge's files."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import IO

import h5py
import numpy as np

from spectrove.atmosphere.amlec import layout
from spectrove.atmosphere.amlec.lut_data import write_spectra
from spectrove.atmosphere.amlec.table_files import HEADERS, RADIANCE, Floats
from spectrove.atmosphere.variable_names import FUNCTIONS
from spectrove.datasets.array import Array
from spectrove.datasets.schema import Columns, Description
from spectrove.progress import progress

Writer = Callable[[IO[bytes]], object]


@dataclass(frozen=True)
class TableExport:
    description: Description
    arrays: Mapping[str, Array]
    """The variables to be written."""

    def files(self) -> dict[str, Writer]:
        """What writes each of the dataset's files, by its key in a challenge folder."""
        scenario = self.description.attrs["scenario"]
        if self.description.role != "test":
            return {layout.training_key(scenario, self.description.records): self._write_table}
        track = "extrap" if "extrap" in self.description.name else "interp"
        files: dict[str, Writer] = {
            layout.reference_key(scenario, track, ".csv"): self._write_inputs
        }
        if RADIANCE in self.arrays:
            files[layout.reference_key(scenario, track, ".h5")] = self._write_table
            files[layout.surface_key(scenario)] = self._write_surface
        return files

    @property
    def _parameters(self) -> list[str]:
        return [name for name, each in self.arrays.items() if each.variable.kind == "input"]

    def _header(self) -> Floats:
        return np.column_stack([self.arrays[name].read() for name in self._parameters])

    def _write_inputs(self, stream: IO[bytes]) -> None:
        _write_matrix(stream, self._header().T)

    def _write_surface(self, stream: IO[bytes]) -> None:
        # The challenge's file has a third column, which nothing reads.
        names = ("wavelength", "reflectance", "reflectance")
        _write_matrix(stream, np.column_stack([self.arrays[name].read() for name in names]))

    def _write_table(self, stream: IO[bytes]) -> None:
        names = [RADIANCE] if self.description.role == "test" else list(FUNCTIONS)
        wavelengths = self.arrays["wavelength"].read()
        with h5py.File(stream, "w") as file:
            write_spectra(file, names, self.description.records, wavelengths, self._blocks(names))
            header = file.create_dataset(HEADERS[0], data=self._header())
            header.attrs["varnames"] = np.bytes_(",".join(self._parameters).encode())
            file["record_id"] = np.array(
                [each.encode() for each in self.arrays["record_id"].read()]
            )
            model = self.description.attrs.get("RTMname", layout.OUR_MODEL)
            file.attrs.update(RTMname=np.bytes_(model.encode()), sensor=h5py.Empty("S1"))

    def _blocks(self, names: list[str]) -> Iterator[Columns]:
        step = self.arrays[names[0]].shard_rows
        with progress("export", self.description.records) as advance:
            for start in range(0, self.description.records, step):
                yield {name: self.arrays[name].read(start, start + step) for name in names}
                advance(min(step, self.description.records - start))


def _write_matrix(stream: IO[bytes], matrix: Floats) -> None:
    for row in matrix.tolist():
        stream.write(f"{','.join(map(repr, row))}\n".encode())
