"""Wavelength modulation: a fast sine rides on the sweep, and a lock-in picks out its harmonics.

The lock-in's low-pass is a fourth-order Butterworth filter, run forwards and backwards.
"""

import math

import numpy as np

from spectrove.array_types import Floats
from spectrove.datasets.schema import Columns
from spectrove.gas.simulation.effects import AMPLITUDE, PERIOD, Effects, apply_fringes, draw_noise
from spectrove.gas.simulation.parameters import SAMPLES_A_CYCLE, Parameters
from spectrove.numerics.compiling import inlined, kernel
from spectrove.numerics.elementary import cos_turns, cos_turns_each, exp, power, sin_turns_each
from spectrove.numerics.machine import LANES, load, spread, store
from spectrove.numerics.voigt import CENTRE, GAMMA, SIGMA, add_profiles

_NODES = 6
_EDGE = 15
"""The samples that are added at each end of a signal before it is filtered."""
_DAMPINGS = np.array([math.sqrt(2 + math.sqrt(2)), math.sqrt(2 - math.sqrt(2))])


def signals(
    parameters: Parameters, effects: Effects, harmonics: tuple[int, ...], points: int
) -> Columns:
    """The lock-in signals of records that have the same number of time samples."""
    settings = parameters.table(
        "laser.center_wavenumber_cm1",
        "laser.scan_range_cm1",
        "laser.scan_rate_Hz",
        "laser.ram_amplitude_rel",
        "modulation.frequency_Hz",
        "modulation.depth_cm1",
    )
    lock_in = _references(parameters, harmonics), _butterworth(parameters)
    outputs = np.empty((len(settings), (len(harmonics) + 1) // 2, 3, points))
    _measure(settings, effects, lock_in, int(parameters.time_samples[0]), outputs)
    in_phase = {f"demod_{h}f": outputs[:, k // 2, k % 2] for k, h in enumerate(harmonics)}
    return in_phase | {"ratio_2f1f": outputs[:, 0, 2]}


@kernel
def _measure(
    settings: Floats, effects: Effects, lock_in: tuple[Floats, ...], samples: int, outputs: Floats
) -> None:
    """Fill `outputs` for each pair of harmonics: the X of each, and their ratio of magnitudes."""
    references, sections = lock_in
    track = np.empty(LANES * (samples + 2 * _EDGE))
    carrier, wavenumbers, light = np.empty(samples), np.empty(samples), np.empty(samples)
    for i in range(samples):
        carrier[i] = cos_turns(i % SAMPLES_A_CYCLE / SAMPLES_A_CYCLE)
    for record in range(len(settings)):
        centre, span, scan_rate, ram, frequency, depth = settings[record]
        profiles, etalons = effects.profiles[record], effects.etalons[record]
        pace = scan_rate / (SAMPLES_A_CYCLE * frequency)
        for i in range(samples):
            wavenumbers[i] = centre + depth * carrier[i] + span * (np.int32(i) * pace - 0.5)
        reach = depth + 0.5 * abs(span)
        step = _fine_step(centre, reach, profiles, etalons)
        # The laser passes each wavenumber many times, so a table is usually much less work.
        if 4 * reach < step * samples:
            first, nodes = centre - reach - 3 * step, int(2 * reach / step) + _NODES + 2
            table = np.empty((_NODES, nodes))
            for j in range(nodes):
                table[1, j] = first + j * step
            _transmit(table[0], table[1], profiles, etalons)
            _interpolate(light, wavenumbers, table, first, step)
        else:
            _transmit(light, wavenumbers, profiles, etalons)
        detected = draw_noise(effects.noise, record, samples)
        for i in range(samples):
            detected[i] += (1.0 + ram * carrier[i]) * light[i]
        for pair in range(references.shape[1]):
            _demodulate(track, detected, references[record, pair], sections[record])
            thinned, stride = outputs[record, pair], samples // outputs.shape[3]
            for i in range(outputs.shape[3]):
                at = LANES * (_EDGE + stride * i)
                x1, y1, x2, y2 = track[at], track[at + 1], track[at + 2], track[at + 3]
                thinned[0, i], thinned[1, i] = x1, x2
                thinned[2, i] = math.sqrt((x2 * x2 + y2 * y2) / max(x1 * x1 + y1 * y1, 1e-20))


@inlined
def _fine_step(centre: float, reach: float, profiles: Floats, etalons: Floats) -> float:
    """A spacing at which interpolation errs by about 1e-11, within `reach` of `centre`."""
    step = 0.125
    for line in range(len(profiles)):
        outside = abs(profiles[line, CENTRE] - centre) - reach
        step = min(step, 0.015 * max(profiles[line, GAMMA], profiles[line, SIGMA], outside))
    for k in range(len(etalons)):
        radians = power(2e-9 / max(abs(etalons[k, AMPLITUDE]), 2e-9), 1 / _NODES)
        step = min(step, radians * etalons[k, PERIOD] / math.tau)
    # Whole multiples of 2⁻³⁰ keep the nodes evenly spaced after rounding.
    return math.floor(step * (1 << 30)) / (1 << 30)


@kernel
def _transmit(light: Floats, wavenumbers: Floats, profiles: Floats, etalons: Floats) -> None:
    light[:] = 0.0
    add_profiles(light, wavenumbers, profiles, math.inf)
    for i in range(light.size):
        light[i] = exp(-light[i])
    apply_fringes(light, wavenumbers, etalons)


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


def _references(parameters: Parameters, harmonics: tuple[int, ...]) -> Floats:
    """A cycle of the references, by record and pair of harmonics: X, Y, X and Y for each sample."""
    pairs = np.resize(harmonics, ((len(harmonics) + 1) // 2, 1, 2)).repeat(2, axis=2)
    cycle = np.arange(SAMPLES_A_CYCLE)[:, None] / SAMPLES_A_CYCLE
    # −sin is the cosine a quarter turn later.
    turns = (cycle * pairs + [0, 0.25, 0, 0.25]).reshape(len(pairs), -1)
    phase = parameters["modulation.lockin_phase_error_rad"] / math.tau
    return 2 * cos_turns_each(turns + phase[:, None, None])


def _butterworth(parameters: Parameters) -> Floats:
    """The gain, a₁ and a₂ of both second-order sections, for each record."""
    cutoff = parameters.relative_cutoff / SAMPLES_A_CYCLE
    k = (sin_turns_each(cutoff / 2) / cos_turns_each(cutoff / 2))[:, None]
    norm = 1 + _DAMPINGS * k + k * k
    first, second = 2 * (k * k - 1) / norm, (1 - _DAMPINGS * k + k * k) / norm
    return np.stack([(1 + first + second) / 4, first, second], axis=2).reshape(-1, 6)


@kernel
def _demodulate(track: Floats, signal: Floats, reference: Floats, s: Floats) -> None:
    """Fill `track` with four lock-in outputs a sample, filtered by the sections `s`."""
    for start in range(0, signal.size, SAMPLES_A_CYCLE):
        for k in range(min(SAMPLES_A_CYCLE, signal.size - start)):
            mixed = spread(signal[np.uint64(start + k)]) * load(reference, LANES * k)
            store(track, LANES * (_EDGE + start + k), mixed)
    # Each end is extended by odd reflection, and each pass starts in a steady state.
    last = signal.size + 2 * _EDGE - 1
    for end, outwards in ((_EDGE, -1), (last - _EDGE, 1)):
        edge = load(track, LANES * end)
        for i in range(outwards, outwards * (_EDGE + 1), outwards):
            store(track, LANES * (end + i), edge + edge - load(track, LANES * (end - i)))
    c = spread(s[0]), spread(s[1]), spread(s[2]), spread(s[3]), spread(s[4]), spread(s[5])
    for first, stop, step in ((0, last + 1, 1), (last, -1, -1)):
        x1 = x2 = u1 = u2 = y1 = y2 = load(track, LANES * first)
        for i in range(first, stop, step):
            x = load(track, LANES * i)
            u = (c[0] * ((x + x1) + (x1 + x2)) - c[2] * u2) - c[1] * u1
            y = (c[3] * ((u + u1) + (u1 + u2)) - c[5] * y2) - c[4] * y1
            store(track, LANES * i, y)
            x1, x2, u1, u2, y1, y2 = x, x1, u, u1, y, y1
