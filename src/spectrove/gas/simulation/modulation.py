"""Wavelength modulation: a fast sine rides on the sweep, and a lock-in picks out its harmonics."""

import math

import numpy as np

from spectrove.datasets.schema import Columns
from spectrove.gas.simulation.absorption import AMPLITUDE, PERIOD, apply_fringes, etalons
from spectrove.gas.simulation.drawing import Numbers, Records
from spectrove.gas.simulation.lock_in import EDGE, butterworth, demodulate, references
from spectrove.gas.simulation.noise import NoiseModel, draw_noise, noise_model
from spectrove.gas.simulation.parameters import SAMPLES_A_CYCLE
from spectrove.numerics.compiling import Floats, inlined, kernel
from spectrove.numerics.elementary import cos_turns, exp, power
from spectrove.numerics.machine import LANES
from spectrove.numerics.voigt import CENTRE, GAMMA, SIGMA, add_profiles

_NODES = 6


def write_signals(
    records: Records, profiles: Floats, harmonics: tuple[int, ...], columns: Columns, rows: Numbers
) -> None:
    """Write the lock-in signals of records that have the same number of time samples."""
    parameters = records.parameters
    samples, points = int(parameters.time_samples[0]), columns[f"demod_{harmonics[0]}f"].shape[1]
    figures = parameters.table(
        "laser.center_wavenumber_cm1",
        "laser.scan_range_cm1",
        "laser.scan_rate_Hz",
        "laser.ram_amplitude_rel",
        "modulation.frequency_Hz",
        "modulation.depth_cm1",
    )
    outputs = np.empty((len(records), len(harmonics) + 1, points))
    _measure(
        figures,
        etalons(parameters, records.time),
        profiles,
        noise_model(parameters, records.noise, samples),
        references(parameters, harmonics),
        butterworth(parameters),
        samples,
        outputs,
    )
    for index, harmonic in enumerate(harmonics):
        columns[f"demod_{harmonic}f"][rows] = outputs[:, index]
    if "ratio_2f1f" in columns:
        columns["ratio_2f1f"][rows] = outputs[:, -1]


@kernel
def _measure(
    figures: Floats,
    fringes: Floats,
    profiles: Floats,
    noise: NoiseModel,
    references: Floats,
    sections: Floats,
    samples: int,
    outputs: Floats,
) -> None:
    """Fill `outputs` with X of each harmonic, and last the second's magnitude over the first's."""
    track = np.empty(LANES * (samples + EDGE))
    carrier, wavenumbers, light = np.empty(samples), np.empty(samples), np.empty(samples)
    for i in range(samples):
        periodic = i >= SAMPLES_A_CYCLE
        carrier[i] = carrier[i - SAMPLES_A_CYCLE] if periodic else cos_turns(i / SAMPLES_A_CYCLE)
    for record in range(len(figures)):
        centre, span, scan_rate, ram, frequency, depth = figures[record]
        pace = scan_rate / (SAMPLES_A_CYCLE * frequency)
        for i in range(samples):
            wavenumbers[i] = centre + depth * carrier[i] + span * (np.int32(i) * pace - 0.5)
        reach = depth + 0.5 * abs(span)
        step = _fine_step(centre, reach, profiles[record], fringes[record])
        # The laser passes each wavenumber many times, so a table is usually much less work.
        if 4 * reach < step * samples:
            first, nodes = centre - reach - 3 * step, int(2 * reach / step) + _NODES + 2
            table = np.empty((_NODES, nodes))
            for j in range(nodes):
                table[1, j] = first + j * step
            _transmit(table[0], table[1], profiles[record], fringes[record])
            _interpolate(light, wavenumbers, table, first, step)
        else:
            _transmit(light, wavenumbers, profiles[record], fringes[record])
        detected = draw_noise(noise, record, samples)
        for i in range(samples):
            detected[i] += (1.0 + ram * carrier[i]) * light[i]
        for pair in range(references.shape[1]):
            demodulate(track, detected, references[record, pair], sections[record])
            _thin(outputs[record], track, pair, samples // outputs.shape[2])


@inlined
def _thin(outputs: Floats, track: Floats, pair: int, stride: int) -> None:
    last = len(outputs) - 1
    for point in range(outputs.shape[1]):
        at = LANES * stride * point
        x1, y1, x2, y2 = track[at], track[at + 1], track[at + 2], track[at + 3]
        outputs[2 * pair, point] = x1
        if 2 * pair + 1 < last:
            outputs[2 * pair + 1, point] = x2
        if pair == 0:
            outputs[last, point] = math.sqrt((x2 * x2 + y2 * y2) / max(x1 * x1 + y1 * y1, 1e-20))


@inlined
def _fine_step(centre: float, reach: float, profiles: Floats, fringes: Floats) -> float:
    """A spacing at which interpolation errs by about 1e-11, within `reach` of `centre`."""
    step = 0.125
    for line in range(len(profiles)):
        outside = abs(profiles[line, CENTRE] - centre) - reach
        step = min(step, 0.015 * max(profiles[line, GAMMA], profiles[line, SIGMA], outside))
    for k in range(len(fringes)):
        radians = power(2e-9 / max(abs(fringes[k, AMPLITUDE]), 2e-9), 1 / _NODES)
        step = min(step, radians * fringes[k, PERIOD] / math.tau)
    # Whole multiples of 2⁻³⁰ keep the nodes evenly spaced after rounding.
    return math.floor(step * (1 << 30)) / (1 << 30)


@kernel
def _transmit(light: Floats, wavenumbers: Floats, profiles: Floats, fringes: Floats) -> None:
    for i in range(light.size):
        light[i] = 0.0
    add_profiles(light, wavenumbers, profiles, math.inf)
    for i in range(light.size):
        light[i] = exp(-light[i])
    apply_fringes(light, wavenumbers, fringes)


@inlined
def _interpolate(values: Floats, x: Floats, table: Floats, first: float, step: float) -> None:
    """Newton's polynomial through the six nearest values of `table[0]`, which starts at `first`."""
    for order in range(1, _NODES):
        lower, higher, share = table[order - 1], table[order], 1.0 / order
        for j in range(lower.size - order):
            higher[j] = (lower[j + 1] - lower[j]) * share
    density = 1.0 / step
    for i in range(values.size):
        place = (x[i] - first) * density
        node = np.uint32(np.int32(place - 2.0))
        t = place - node
        value = table[_NODES - 1, node]
        for order in range(_NODES - 2, -1, -1):
            value = table[order, node] + (t - order) * value
        values[i] = value
