"""Computing a gas dataset's records: drawing each one's instrument and gas, then its signals."""

import hashlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spectrove.array_types import Floats, Integers
from spectrove.datasets.schema import Columns, Description
from spectrove.gas.simulation import direct, modulation, ndir
from spectrove.gas.simulation.definition import FILTER_POINTS, SEED_LIMIT, GasDefinition
from spectrove.gas.simulation.effects import gas_profiles, laser_effects, noise_model, skip_noise
from spectrove.gas.simulation.parameters import Distribution, Parameters, Setting, check_range
from spectrove.gas.variable_names import concentration_name
from spectrove.numerics.elementary import exp_each, log_each, sin_turns_each
from spectrove.numerics.molecules import molecules
from spectrove.numerics.streams import Streams, permuted

# Records are computed in batches, so that no array of intermediate floats is much larger than this.
_BATCH_VALUES = 400_000
_HEX_DIGITS = np.array(list("0123456789abcdef"))
_DIGIT_PLACES = [place for place in range(36) if place not in (8, 13, 18, 23)]


class DrawnRecords(NamedTuple):
    """Some records of one pool, with the streams from which their noise and ids will be drawn."""

    parameters: Parameters
    states: Floats
    """For each record, the gas's K and atm, and then each molecule's ppm."""
    noise: Streams
    naming: Streams


@dataclass(frozen=True)
class Simulation:
    """Computes the records of a definition, from the `lines` of each of its gases."""

    definition: GasDefinition
    description: Description
    lines: dict[str, Floats]

    def rows(self, start: int, stop: int) -> Columns:
        """Rows `start` to `stop`, in the stored order, which shuffles whole series."""
        definition, columns = self.definition, self.blank_columns(stop - start)
        places, scans = np.divmod(np.arange(start, stop), definition.scans)
        count, key = definition.records // definition.scans, _secret_key(definition, "order")
        numbers = permuted(places, count, key) * definition.scans + scans
        for index, pool in enumerate(definition.pools):
            if (rows := np.flatnonzero((numbers >= 0) & (numbers < pool.records))).size:
                self.write(index, numbers[rows], columns, rows)
            numbers = numbers - pool.records
        return columns

    def blank_columns(self, count: int) -> Columns:
        columns = {}
        for name, variable in self.description.variables.items():
            dtype = object if variable.dtype == "str" else variable.dtype
            columns[name] = np.empty((count, *self.description.shape(name)[1:]), dtype)
        return columns

    def write(self, pool: int, numbers: Integers, columns: Columns, rows: Integers) -> None:
        """Compute the records of one pool that have these `numbers`, into `rows` of `columns`."""
        definition, points = self.definition, self.definition.points
        records = draw_records(definition, pool, numbers)
        _fill(columns, rows, self._labels(pool, numbers, records))
        # In SPEKTRAN's one stream, the id follows a scan's noise. WMS draws that and discards it.
        if modulated := definition.technique == "TDLAS-WMS":
            if definition.seeding == "spektran":
                skip_noise(noise_model(records.parameters, records.noise, points), points)
            _fill(columns, rows, _draw_ids(records.naming))
        for part in self._batches(records):
            parameters, noise = records.parameters.take(part), records.noise[part]
            by_gas = gas_profiles(self.lines, records.states[part], definition.path_length_m)
            profiles = np.concatenate(by_gas, axis=1)
            if definition.technique == "NDIR":
                points = definition.filter_points or FILTER_POINTS
                _fill(columns, rows[part], ndir.signals(parameters, profiles, noise, points))
            elif modulated:
                samples = int(parameters.time_samples[0])
                effects = laser_effects(parameters, profiles, noise, samples)
                signals = modulation.signals(parameters, effects, definition.harmonics, points)
                _fill(columns, rows[part], signals)
            else:
                effects = laser_effects(parameters, profiles, noise, points)
                direct.write_scans(parameters, effects, columns, rows[part])
        if not modulated:
            _fill(columns, rows, _draw_ids(records.naming))

    def _labels(self, pool: int, numbers: Integers, records: DrawnRecords) -> Columns:
        definition, absent = self.definition, np.full(len(numbers), np.nan)
        drawn = [records.parameters.values.get(key, absent) for key in definition.parameter_names]
        states = ["temperature_K", "pressure_atm", *map(concentration_name, self.lines)]
        return dict(zip(states, records.states.T, strict=True)) | {
            "concentration_ppm": records.states[:, 2],
            "ood_label": np.array([definition.pools[pool].ood]),
            "instrument": np.array([definition.pools[pool].instrument.name], object),
            "instrument_parameters": np.column_stack(drawn),
            "stream": records.noise.fingerprints(),
            "series": numbers // definition.scans,
            "time": records.parameters.time,
        }

    def _batches(self, records: DrawnRecords) -> Iterator[slice]:
        """Runs of records whose signals have one length."""
        changes, values = [], 4 * sum(map(len, self.lines.values()))
        if self.definition.technique == "TDLAS-WMS":
            changes = (np.flatnonzero(np.diff(records.parameters.time_samples)) + 1).tolist()
            values += (len(self.definition.harmonics) + 1) * self.definition.points
        size = max(_BATCH_VALUES // values, 1)
        for first, end in itertools.pairwise([0, *changes, len(records.states)]):
            for start in range(first, end, size):
                yield slice(start, min(start + size, end))


def _fill(columns: Columns, rows: Integers, values: Columns) -> None:
    """Write those of the `values` that the dataset has."""
    for name in values.keys() & columns.keys():
        columns[name][rows] = values[name]


def draw_records(definition: GasDefinition, pool: int, numbers: Integers) -> DrawnRecords:
    """The records of one pool that have these `numbers`, counted from 0 within the pool."""
    instrument, series = definition.pools[pool].instrument, definition.series
    # Outside a time series, each record is a series of one scan.
    devices, scans = np.divmod(numbers, definition.scans)
    time = scans * float(series.interval_s if series else 0)

    def draw_instrument(streams: Streams) -> Parameters:
        values = {name: _draw(setting, streams) for name, setting in instrument.figures}
        return Parameters(instrument.technique, values, time)

    def keyed(purpose: str, of: Integers = numbers) -> Streams:
        return Streams.keyed(_secret_key(definition, f"{purpose} {pool}"), of)

    if definition.seeding == "keyed":
        # A stream for each purpose, so that what a record shows tells nothing of what it hides.
        gas, noise, naming = keyed("gas"), keyed("noise"), keyed("id")
        device, course = keyed("instrument", devices), keyed("series", devices) if series else gas
    elif series:
        # SPEKTRAN gives each series a seed, and spawns a stream for its instrument and each scan.
        seeds = [(int(definition.seed) + number + 1) % SEED_LIMIT for number in devices.tolist()]
        gas = noise = naming = Streams.spawned(seeds, scans + 1)
        device = Streams.spawned(seeds, np.zeros_like(scans))
        course = Streams.spawned([int(definition.seed)]).skipping(devices)
        # Each scan draws an instrument and a concentration, and then uses those of its series.
        draw_instrument(gas)
        gas.uniform()
    else:
        seeds = [(int(definition.seed) + pool) % SEED_LIMIT]
        device = course = gas = noise = naming = Streams.spawned(seeds, numbers)

    origin = f"A record of {definition.name} on {instrument.name}"
    parameters = draw_instrument(device)
    parameters.check(origin, definition.points)
    level = _draw(definition.gases[0].concentration_ppm, course)
    for sine in series.oscillations if series else ():
        amplitude, period = _draw(sine.amplitude_rel, course), _draw(sine.period_s, course)
        level = level * exp_each(amplitude * sin_turns_each(time / period + course.uniform()))
    temperature = _jittered(parameters, "temperature", "K", gas)
    pressure = _jittered(parameters, "pressure", "atm", gas)
    others = [_draw(species.concentration_ppm, gas) for species in definition.gases[1:]]
    for species in definition.gases:
        low, high = molecules()[species.molecule].temperature_range
        check_range(temperature, low, high, f"{origin}: environment.temperature_K with its jitter")
    check_range(pressure, 1e-9, 2000, f"{origin}: environment.pressure_atm with its jitter")
    check_range(level, 0, 1.000001e6, f"{origin}: gas.concentration_ppm")
    states = np.column_stack([temperature, pressure, level, *others])
    return DrawnRecords(parameters, states, noise, naming)


def _jittered(parameters: Parameters, quantity: str, unit: str, streams: Streams) -> Floats:
    nominal = parameters[f"environment.{quantity}_{unit}"]
    jitter = parameters[f"environment.{quantity}_jitter_{unit}"]
    return nominal + jitter * streams.normals(1, where=jitter > 0)[:, 0]


def _draw_ids(streams: Streams) -> Columns:
    """A version 4 UUID from each stream."""
    octets = streams.octets(16)
    octets[:, 6] = octets[:, 6] & 0x0F | 0x40
    octets[:, 8] = octets[:, 8] & 0x3F | 0x80
    text = np.full((len(streams), 36), "-")
    text[:, _DIGIT_PLACES] = _HEX_DIGITS[np.dstack([octets >> 4, octets & 15]).reshape(-1, 32)]
    return {"record_id": text.view("U36")[:, 0]}


def _secret_key(definition: GasDefinition, purpose: str) -> bytes:
    """A key for one purpose, from which neither the seed nor another purpose's key follows."""
    words = ("spectrove gas", purpose, definition.name, definition.seed)
    return hashlib.sha256("\n".join(words).encode()).digest()


def _draw(setting: Setting, streams: Streams) -> Floats:
    """One value from each stream. A plain number draws nothing."""
    if not isinstance(setting, Distribution):
        return np.full(len(streams), setting)
    if setting.dist == "choice":
        return np.array(setting.values)[streams.integers(len(setting.values))[:, 0]]
    first, second = setting.arguments
    if setting.dist == "normal":
        return first + second * streams.normal()
    if setting.dist == "uniform":
        return first + (second - first) * streams.uniform()
    first, second = log_each([first, second])
    return exp_each(first + (second - first) * streams.uniform())
