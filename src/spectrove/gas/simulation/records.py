"""The rows of a gas dataset: which record is in each, and all of its variables."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from spectrove.datasets.schema import Columns, Description
from spectrove.gas.simulation import direct, modulation, ndir
from spectrove.gas.simulation.definition import FILTER_POINTS, GasDefinition
from spectrove.gas.simulation.drawing import DrawnRecords, RecordNumbers, draw_records, secret_key
from spectrove.gas.simulation.effects import gas_profiles, noise_model, skip_noise
from spectrove.gas.simulation.parameters import Floats
from spectrove.gas.variable_names import concentration_name
from spectrove.numerics.streams import permuted

# Records are computed in batches, so that no array of intermediate floats is much larger than this.
_BATCH_VALUES = 400_000


def rows(
    definition: GasDefinition,
    description: Description,
    lines: Mapping[str, Floats],
    start: int,
    stop: int,
) -> Columns:
    """Rows `start` to `stop`, in the stored order."""
    columns = blank_columns(description, stop - start)
    numbers = _record_numbers(definition, np.arange(start, stop))
    for index, pool in enumerate(definition.pools):
        places = np.flatnonzero((numbers >= 0) & (numbers < pool.records))
        if places.size:
            write_records(definition, lines, index, numbers[places], columns, places)
        numbers = numbers - pool.records
    return columns


def blank_columns(description: Description, count: int) -> Columns:
    columns = {}
    for name, variable in description.variables.items():
        dtype = object if variable.dtype == "str" else variable.dtype
        columns[name] = np.empty((count, *description.shape(name)[1:]), dtype)
    return columns


def _record_numbers(definition: GasDefinition, rows: RecordNumbers) -> RecordNumbers:
    """The record in each row, counted through the pools. A series moves as a whole."""
    scans = definition.series.scans if definition.series else 1
    key = secret_key(definition, "order")
    return permuted(rows // scans, definition.records // scans, key) * scans + rows % scans


def write_records(
    definition: GasDefinition,
    lines: Mapping[str, Floats],
    pool: int,
    numbers: RecordNumbers,
    columns: Columns,
    rows: RecordNumbers,
) -> None:
    """Compute the records of one pool that have these `numbers`, into `rows` of `columns`."""
    records = draw_records(definition, pool, numbers)
    values = _labels(definition, pool, numbers, records)
    for name in values.keys() & columns.keys():
        columns[name][rows] = values[name]
    # In SPEKTRAN's one stream, the id follows a scan's noise. WMS draws that and doesn't use it.
    modulated = definition.technique == "TDLAS-WMS"
    if modulated:
        if definition.seeding == "spektran":
            points = definition.points
            skip_noise(noise_model(records.parameters, records.noise, points), points)
        columns["record_id"][rows] = records.draw_ids()
    for part in _batches(definition, records, sum(map(len, lines.values()))):
        _write_signals(definition, lines, records[part], columns, rows[part])
    if not modulated:
        columns["record_id"][rows] = records.draw_ids()


def _labels(
    definition: GasDefinition, pool: int, numbers: RecordNumbers, records: DrawnRecords
) -> Columns:
    absent = np.full(len(records), np.nan)
    parameters = [records.parameters.values.get(key, absent) for key in definition.parameter_names]
    gases = zip(definition.gases, records.ppm.T, strict=True)
    return {concentration_name(gas.molecule): ppm for gas, ppm in gases} | {
        "concentration_ppm": records.ppm[:, 0],
        "temperature_K": records.temperature,
        "pressure_atm": records.pressure,
        "ood_label": np.array([definition.pools[pool].ood]),
        "instrument": np.array([definition.pools[pool].instrument.name], object),
        "instrument_parameters": np.column_stack(parameters),
        "stream": records.noise.fingerprints(),
        "series": numbers // (definition.series.scans if definition.series else 1),
        "time": records.time,
    }


def _batches(definition: GasDefinition, records: DrawnRecords, lines: int) -> Iterator[slice]:
    """Runs of records whose signals have one length."""
    changes, values = [], 4 * lines
    if definition.technique == "TDLAS-WMS":
        changes = (np.flatnonzero(np.diff(records.parameters.time_samples)) + 1).tolist()
        values += (len(definition.harmonics) + 1) * definition.points
    size = max(_BATCH_VALUES // values, 1)
    for first, end in itertools.pairwise([0, *changes, len(records)]):
        for start in range(first, end, size):
            yield slice(start, min(start + size, end))


def _write_signals(
    definition: GasDefinition,
    lines: Mapping[str, Floats],
    records: DrawnRecords,
    columns: Columns,
    rows: RecordNumbers,
) -> None:
    state = records.temperature, records.pressure, definition.path_length_m
    profiles = np.concatenate(
        [
            gas_profiles(gas.molecule, lines[gas.molecule], ppm, *state)
            for gas, ppm in zip(definition.gases, records.ppm.T, strict=True)
        ],
        axis=1,
    )
    if definition.technique == "TDLAS-DA":
        direct.write_signals(records, profiles, columns, rows)
    elif definition.technique == "TDLAS-WMS":
        modulation.write_signals(records, profiles, definition.harmonics, columns, rows)
    else:
        points = definition.filter_points or FILTER_POINTS
        for name, values in ndir.signals(records, profiles, points).items():
            columns[name][rows] = values
