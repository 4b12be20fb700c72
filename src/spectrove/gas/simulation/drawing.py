"""What a record draws before its signal is computed: instrument, gas, and their random streams."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from spectrove.gas.simulation.definition import SEED_LIMIT, GasDefinition
from spectrove.gas.simulation.instrument import Instrument
from spectrove.gas.simulation.parameters import Distribution, Parameters, Setting, check_range
from spectrove.numerics.compiling import Floats
from spectrove.numerics.elementary import exp_each, log_each, sin_turns_each
from spectrove.numerics.molecules import molecules
from spectrove.numerics.streams import Streams

RecordNumbers = NDArray[np.int64]

_HEX_DIGITS = np.array(list("0123456789abcdef"))
_DIGIT_PLACES = [place for place in range(36) if place not in (8, 13, 18, 23)]


@dataclass(frozen=True)
class DrawnRecords:
    """Some records of one pool, with the streams from which their noise and ids will be drawn."""

    parameters: Parameters
    ppm: Floats
    """A column for each gas."""
    temperature: Floats
    pressure: Floats
    time: Floats
    noise: Streams
    naming: Streams

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice) -> Self:
        gas = self.ppm[rows], self.temperature[rows], self.pressure[rows], self.time[rows]
        return type(self)(self.parameters.take(rows), *gas, self.noise[rows], self.naming[rows])

    def draw_ids(self) -> NDArray[np.str_]:
        """A version 4 UUID for each record."""
        octets = self.naming.octets(16)
        octets[:, 6] = octets[:, 6] & 0x0F | 0x40
        octets[:, 8] = octets[:, 8] & 0x3F | 0x80
        text = np.full((len(self), 36), "-")
        text[:, _DIGIT_PLACES] = _HEX_DIGITS[np.dstack([octets >> 4, octets & 15]).reshape(-1, 32)]
        return text.view("U36")[:, 0]


def secret_key(definition: GasDefinition, purpose: str) -> bytes:
    """A key for one purpose, from which neither the seed nor another purpose's key follows."""
    words = ("spectrove gas", purpose, definition.name, definition.seed)
    return hashlib.sha256("\n".join(words).encode()).digest()


def draw(setting: Setting, streams: Streams) -> Floats:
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


def draw_records(definition: GasDefinition, pool: int, numbers: RecordNumbers) -> DrawnRecords:
    """The records of one pool that have these `numbers`, counted from 0 within the pool."""
    instrument = definition.pools[pool].instrument
    time: Floats = np.zeros(len(numbers))
    if series := definition.series:
        time = (numbers % series.scans).astype(float) * series.interval_s
    if definition.seeding == "keyed":
        parameters, level, gas, noise, naming = _start_keyed(definition, pool, numbers, time)
    else:
        parameters, level, gas = _start_as_spektran(definition, pool, numbers)
        noise = naming = gas
    origin = f"A record of {definition.name} on {instrument.name}"
    parameters.check(origin, definition.points)

    temperature = _jittered(parameters, "temperature", "K", gas)
    pressure = _jittered(parameters, "pressure", "atm", gas)
    others = [draw(species.concentration_ppm, gas) for species in definition.gases[1:]]
    for species in definition.gases:
        low, high = molecules()[species.molecule].temperature_range
        check_range(temperature, low, high, f"{origin}: environment.temperature_K with its jitter")
    check_range(pressure, 1e-9, 2000, f"{origin}: environment.pressure_atm with its jitter")
    check_range(level, 0, 1.000001e6, f"{origin}: gas.concentration_ppm")
    ppm = np.column_stack([level, *others])
    return DrawnRecords(parameters, ppm, temperature, pressure, time, noise, naming)


def _draw_instrument(instrument: Instrument, streams: Streams) -> Parameters:
    values = {name: draw(setting, streams) for name, setting in instrument.figures}
    return Parameters(instrument.technique, len(streams), values)


def _jittered(parameters: Parameters, quantity: str, unit: str, streams: Streams) -> Floats:
    nominal = parameters[f"environment.{quantity}_{unit}"]
    jitter = parameters[f"environment.{quantity}_jitter_{unit}"]
    return nominal + jitter * streams.normals(1, where=jitter > 0)[:, 0]


def _start_keyed(
    definition: GasDefinition, pool: int, numbers: RecordNumbers, time: Floats
) -> tuple[Parameters, Floats, Streams, Streams, Streams]:
    """A stream for each purpose, so that what a record shows tells nothing of what it hides."""

    def streams(purpose: str, of: RecordNumbers) -> Streams:
        return Streams.keyed(secret_key(definition, f"{purpose} {pool}"), of)

    series, gas = definition.series, streams("gas", numbers)
    devices = numbers // series.scans if series else numbers
    instrument = definition.pools[pool].instrument
    parameters = _draw_instrument(instrument, streams("instrument", devices))
    course = streams("series", devices) if series else gas
    level = draw(definition.gases[0].concentration_ppm, course)
    for sine in series.oscillations if series else ():
        amplitude, period = draw(sine.amplitude_rel, course), draw(sine.period_s, course)
        level = level * exp_each(amplitude * sin_turns_each(time / period + course.uniform()))
    return parameters, level, gas, streams("noise", numbers), streams("id", numbers)


def _start_as_spektran(
    definition: GasDefinition, pool: int, numbers: RecordNumbers
) -> tuple[Parameters, Floats, Streams]:
    """One stream a record, spawned from consecutive seeds."""
    instrument, seed = definition.pools[pool].instrument, int(definition.seed)
    concentration = definition.gases[0].concentration_ppm
    if definition.series is None:
        streams = Streams.spawned([(seed + pool) % SEED_LIMIT], numbers)
        return _draw_instrument(instrument, streams), draw(concentration, streams), streams
    series, scans = np.divmod(numbers, definition.series.scans)
    seeds = [(seed + number + 1) % SEED_LIMIT for number in series.tolist()]
    streams = Streams.spawned(seeds, scans + 1)
    # Each scan draws an instrument and a concentration, and then uses those of its series.
    _draw_instrument(instrument, streams)
    streams.uniform()
    fixed = _draw_instrument(instrument, Streams.spawned(seeds, np.zeros_like(scans)))
    return fixed, draw(concentration, Streams.spawned([seed]).skipping(series)), streams
