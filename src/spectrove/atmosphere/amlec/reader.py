"""The challenge's files as a plug-in. h5py is imported only for a file that needs it."""

from collections.abc import Mapping, Sequence

from spectrove.atmosphere.amlec import LUT_DATA, lut_data
from spectrove.atmosphere.variable_names import FUNCTIONS
from spectrove.contracts.contract import BenchmarkContract
from spectrove.datasets.context import Context
from spectrove.datasets.schema import RECORD, Description, Role, Source
from spectrove.errors import InputError
from spectrove.scoring.predictions import datatypes
from spectrove.scoring.predictions.datatypes import Block, Coordinate, Expected, Predictions
from spectrove.scoring.predictions.reader import InputFile, OutputFile, Reader

_WAVELENGTH = "wavelength"
_USUAL_POINTS = {"A": 4205, "B": 2381}
# Where records don't come first, each run of them takes a pass over the file. A power of two would
# put a whole spectrum in one set of the CPU's cache.
_RECORDS_A_PASS = 496


class AmlecReader(Reader):
    """Predictions as `LUTdata` in the test set's order, and folders of tables, inputs and truth."""

    format_name = "HDF5"
    imports = f"a folder of the AMLEC challenge or one of its tables (HDF5 with {LUT_DATA})"

    def can_open(self, file: InputFile) -> bool:
        return file.is_hdf5_with(LUT_DATA)

    def open(self, file: InputFile, expected: Expected) -> Predictions:
        if not self.fixes_order(expected):
            raise InputError(
                f"{file.origin} holds an emulator's {LUT_DATA}, and this contract asks for "
                f"{expected}."
            )
        hdf5, points, grid = file.hdf5, expected.sizes[_WAVELENGTH], {}
        array = hdf5.array(LUT_DATA)
        if hdf5.find("wvl"):
            grid[_WAVELENGTH] = Coordinate((_WAVELENGTH,), lut_data.wavelengths_of(hdf5))
        ours, theirs = _scenario(expected.coordinates, [points]), _scenario(grid, array.shape)
        may_differ = grid or {points, 6 * points}.isdisjoint(array.shape)
        if may_differ and ours and theirs and theirs != ours:
            raise InputError(
                f"{file.origin} is for scenario {theirs}, and this contract is of scenario {ours}. "
                "Name the other file, or the other contract."
            )
        layout = lut_data.LutLayout.of(hdf5, lut_data.function_order(hdf5), points, expected.rows)

        def read(part: Mapping[str, slice]) -> Block:
            spectra = layout.read(array, part[RECORD].start, part[RECORD].stop)
            return {name: datatypes.as_floats(values) for name, values in spectra.items()}

        axis = layout.axes[0]
        run = array.chunks[axis] if array.chunks else _RECORDS_A_PASS if axis else 1
        rows = datatypes.rows_per_block(6 * points * array.dtype.itemsize, run)
        is_mapped = array.offset is not None and axis == 0
        return Predictions(
            origin=file.origin,
            variables=expected.variables,
            sizes=expected.sizes,
            read=read if is_mapped else datatypes.in_whole_runs(read, rows, expected.rows),
            block_rows=rows,
            coordinates=grid,
            runtime=datatypes.declared_runtime(hdf5.attribute("runtime"), file.origin),
        )

    def fixes_order(self, expected: Expected) -> bool:
        """Look-up tables follow the order in which their test inputs are published."""
        return set(expected.variables) == set(FUNCTIONS)

    def extensions(self, expected: Expected) -> Sequence[str]:
        return [".h5"] if self.fixes_order(expected) and not expected.form.size else []

    def write(self, file: OutputFile) -> None:
        wavelengths, rows = file.expected.coordinates[_WAVELENGTH].values, file.expected.rows
        with file.open_hdf5() as hdf5:
            lut_data.write_lut_data(hdf5, list(FUNCTIONS), rows, wavelengths, file.blocks)

    def datasets(self, file: InputFile, name: str | None, role: Role | None) -> Sequence[Source]:
        from spectrove.atmosphere.amlec.importing import amlec_sources

        if (sources := amlec_sources(file)) and (name or role):
            raise InputError("The challenge's tables have fixed names and roles. Leave those out.")
        return sources

    def contracts(
        self, imported: Mapping[str, Description], context: Context
    ) -> Sequence[BenchmarkContract]:
        from spectrove.atmosphere.amlec.importing import amlec_contracts

        return list(amlec_contracts(imported, context))


def _scenario(coordinates: Mapping[str, Coordinate], shape: Sequence[int]) -> str | None:
    """The scenario by the wavelengths or, with none, by the usual lengths of an array."""
    if _WAVELENGTH in coordinates:
        return lut_data.scenario_of(coordinates[_WAVELENGTH].values)
    return next((name for name, n in _USUAL_POINTS.items() if {n, 6 * n} & set(shape)), None)
