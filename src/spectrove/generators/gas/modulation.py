"""Wavelength modulation: a fast sine rides on the sweep, and a lock-in picks out its harmonics."""

import math

import numpy as np

from spectrove.generators.gas.absorption import AMPLITUDE, PERIOD, apply_fringes, etalons
from spectrove.generators.gas.drawing import Records
from spectrove.generators.gas.lock_in import demodulate
from spectrove.generators.gas.noise import detector_noise
from spectrove.generators.gas.parameters import SAMPLES_A_CYCLE
from spectrove.generators.numerics.compiling import Floats, inlined, kernel
from spectrove.generators.numerics.elementary import cos_turns, exp, power
from spectrove.generators.numerics.voigt import CENTRE, GAMMA, SIGMA, add_profiles
from spectrove.store.schema import Columns

_NODES = 6


def signals(records: Records, profiles: Floats, points: int, harmonics: tuple[int, ...]) -> Columns:
    """The lock-in signals of records that have the same number of time samples, in float64."""
    parameters = records.parameters
    detected = detector_noise(parameters, records.noise, int(parameters.time_samples[0]))
    figures = parameters.table(
        "laser.center_wavenumber_cm1",
        "laser.scan_range_cm1",
        "laser.scan_rate_Hz",
        "laser.ram_amplitude_rel",
        "modulation.frequency_Hz",
        "modulation.depth_cm1",
    )
    _add_light(detected, figures, etalons(parameters, records.time), profiles)
    outputs = demodulate(detected, parameters, harmonics, points)
    columns: Columns = {f"demod_{h}f": x for h, (x, _) in outputs.items()}
    if 1 in outputs and 2 in outputs:
        first, second = (np.sqrt(x * x + y * y) for x, y in (outputs[1], outputs[2]))
        columns["ratio_2f1f"] = second / np.maximum(first, 1e-10)
    return columns


@kernel
def _add_light(detected: Floats, figures: Floats, fringes: Floats, profiles: Floats) -> None:
    samples = detected.shape[1]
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
        for i in range(samples):
            detected[record, i] += (1.0 + ram * carrier[i]) * light[i]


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
