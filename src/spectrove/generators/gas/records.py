"""The rows of a gas dataset: which record stands in each, and all of its variables."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from spectrove.generators.gas import direct, modulation, ndir
from spectrove.generators.gas.absorption import gas_profiles
from spectrove.generators.gas.definition import Definition
from spectrove.generators.gas.drawing import Numbers, Records, draw_records, secret_key
from spectrove.generators.gas.noise import draw_normals
from spectrove.generators.gas.parameters import Floats
from spectrove.generators.gas.variables import concentration_name
from spectrove.generators.numerics.permutation import permuted
from spectrove.store.schema import Columns, Description

# Records are computed in batches of about this many floats an array, which stay in the CPU's cache.
_BATCH_VALUES = 200_000


def rows(
    definition: Definition,
    description: Description,
    lines: Mapping[str, Floats],
    start: int,
    stop: int,
) -> Columns:
    """Rows `start` to `stop`, in the stored order."""
    columns: Columns = {
        name: np.empty(
            (stop - start, *description.shape(name)[1:]),
            object if each.dtype == "str" else each.dtype,
        )
        for name, each in description.variables.items()
    }
    numbers = _record_numbers(definition, np.arange(start, stop))
    for index, pool in enumerate(definition.pools):
        places = np.flatnonzero((numbers >= 0) & (numbers < pool.records))
        if places.size:
            for part, values in pool_values(definition, lines, index, numbers[places]):
                for name in values.keys() & columns.keys():
                    columns[name][places[part]] = values[name]
        numbers = numbers - pool.records
    return columns


def _record_numbers(definition: Definition, rows: Numbers) -> Numbers:
    """The record in each row, counted through the pools. A series moves as a whole."""
    scans = definition.series.scans if definition.series else 1
    key = secret_key(definition, "order")
    return permuted(rows // scans, definition.records // scans, key) * scans + rows % scans


def pool_values(
    definition: Definition, lines: Mapping[str, Floats], pool: int, numbers: Numbers
) -> Iterator[tuple[slice, Columns]]:
    """Some variables of some of the records with these `numbers`, until all have been given."""
    records = draw_records(definition, pool, numbers)
    yield slice(None), _labels(definition, pool, numbers, records)
    batches = list(_batches(definition, records, sum(map(len, lines.values()))))
    # In SPEKTRAN's one stream, the id follows a scan's noise. WMS draws that and doesn't use it.
    id_first = definition.technique == "TDLAS-WMS"
    if id_first:
        for part in batches if definition.seeding == "spektran" else ():
            draw_normals(records.parameters.take(part), records.noise[part], definition.points)
        yield slice(None), {"record_id": records.draw_ids()}
    for part in batches:
        yield part, _signals(definition, lines, records[part])
    if not id_first:
        yield slice(None), {"record_id": records.draw_ids()}


def _labels(definition: Definition, pool: int, numbers: Numbers, records: Records) -> Columns:
    absent, count = np.full(len(records), np.nan), len(records)
    parameters = [records.parameters.values.get(key, absent) for key in definition.parameter_names]
    gases = zip(definition.gases, records.ppm.T, strict=True)
    return {concentration_name(gas.molecule): ppm for gas, ppm in gases} | {
        "concentration_ppm": records.ppm[:, 0],
        "temperature_K": records.temperature,
        "pressure_atm": records.pressure,
        "ood_label": np.full(count, definition.pools[pool].ood),
        "instrument": np.full(count, definition.pools[pool].instrument.name, object),
        "instrument_parameters": np.column_stack(parameters),
        "stream": records.noise.fingerprints(),
        "series": numbers // (definition.series.scans if definition.series else 1),
        "time": records.time,
    }


def _batches(definition: Definition, records: Records, lines: int) -> Iterator[slice]:
    """Runs of records whose signals have one length."""
    lengths = np.full(len(records), definition.points or ndir.GRID_POINTS)
    if definition.technique == "TDLAS-WMS":
        lengths = records.parameters.time_samples.astype(int)
    bounds = [0, *(np.flatnonzero(np.diff(lengths)) + 1), len(records)]
    for first, end in itertools.pairwise(bounds):
        size = max(_BATCH_VALUES // (lengths[first] + 4 * lines), 1)
        for start in range(first, end, size):
            yield slice(start, min(start + size, end))


def _signals(definition: Definition, lines: Mapping[str, Floats], records: Records) -> Columns:
    state = records.temperature, records.pressure, definition.path_length_m
    profiles = np.concatenate(
        [
            gas_profiles(gas.molecule, lines[gas.molecule], ppm, *state)
            for gas, ppm in zip(definition.gases, records.ppm.T, strict=True)
        ],
        axis=1,
    )
    if definition.technique == "TDLAS-DA":
        return direct.signals(records, profiles, definition.points)
    if definition.technique == "NDIR":
        return ndir.signals(records, profiles)
    return modulation.signals(records, profiles, definition.points, definition.harmonics)
