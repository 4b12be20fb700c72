"""A lock-in amplifier whose low-pass is a fourth-order Butterworth, run forwards and backwards."""

import math
from typing import Any

import numpy as np

from spectrove.generators.gas.parameters import SAMPLES_A_CYCLE, Parameters
from spectrove.generators.numerics.compiling import Floats, inlined, kernel
from spectrove.generators.numerics.elementary import cos_turns_each, sin_turns_each
from spectrove.generators.numerics.machine import LANES, load, spread, store

_EDGE = 15
_DAMPINGS = np.array([math.sqrt(2 + math.sqrt(2)), math.sqrt(2 - math.sqrt(2))])

# The last two inputs, outputs of the first section, and outputs of the second, all as lanes.
_History = tuple[Any, Any, Any, Any, Any, Any]


def demodulate(
    detected: Floats, parameters: Parameters, harmonics: tuple[int, ...], points: int
) -> dict[int, tuple[Floats, Floats]]:
    """X and Y of each harmonic, thinned to `points`."""
    cutoff = parameters["modulation.lowpass_cutoff_Hz"] / parameters["modulation.frequency_Hz"]
    sections = _butterworth(cutoff / SAMPLES_A_CYCLE)
    phase = parameters["modulation.lockin_phase_error_rad"][:, None, None] / math.tau
    cycle = np.arange(SAMPLES_A_CYCLE)[:, None] / SAMPLES_A_CYCLE
    outputs = {}
    for start in range(0, len(harmonics), 2):
        # The lanes are X and Y of two harmonics. −sin is the cosine a quarter turn later.
        one, other = harmonics[start], harmonics[start : start + 2][-1]
        turns = cycle * [one, one, other, other] + [0, 0.25, 0, 0.25] + phase
        references = 2 * cos_turns_each(turns).reshape(len(detected), -1)
        lanes = np.empty((len(detected), LANES, points))
        _mix_and_filter(detected, references, sections, lanes)
        outputs[one], outputs[other] = (lanes[:, 0], lanes[:, 1]), (lanes[:, 2], lanes[:, 3])
    return outputs


def _butterworth(cutoff: Floats) -> Floats:
    """(gain, a₁, a₂) of both second-order sections, for cut-offs in cycles a sample."""
    k = (sin_turns_each(cutoff / 2) / cos_turns_each(cutoff / 2))[:, None]
    norm = 1 + _DAMPINGS * k + k * k
    first, second = 2 * (k * k - 1) / norm, (1 - _DAMPINGS * k + k * k) / norm
    return np.stack([(1 + first + second) / 4, first, second], axis=2).reshape(-1, 6)


@inlined
def _filtered(x: Any, past: _History, c: _History) -> _History:
    """The history after one more sample. Its fifth item is the filter's output."""
    x1, x2, u1, u2, y1, y2 = past
    u = (c[0] * ((x + x1) + (x1 + x2)) - c[2] * u2) - c[1] * u1
    y = (c[3] * ((u + u1) + (u1 + u2)) - c[5] * y2) - c[4] * y1
    return x, x1, u, u1, y, y1


@inlined
def _mixed(signal: Floats, references: Floats, i: int) -> Any:
    return spread(signal[i]) * load(references, LANES * (i % SAMPLES_A_CYCLE))


@kernel
def _mix_and_filter(detected: Floats, references: Floats, sections: Floats, lanes: Floats) -> None:
    samples, points = detected.shape[1], lanes.shape[2]
    last, stride = samples - 1, samples // points
    track = np.empty(LANES * (samples + _EDGE))
    for record in range(len(detected)):
        signal, reference, s = detected[record], references[record], sections[record]
        c = spread(s[0]), spread(s[1]), spread(s[2]), spread(s[3]), spread(s[4]), spread(s[5])

        # Each end is extended by odd reflection, and each pass starts in a steady state.
        edge = _mixed(signal, reference, 0)
        x = edge + edge - _mixed(signal, reference, _EDGE)
        past = x, x, x, x, x, x
        for i in range(_EDGE, 0, -1):
            past = _filtered(edge + edge - _mixed(signal, reference, i), past, c)
        for start in range(0, samples, SAMPLES_A_CYCLE):
            for k in range(min(SAMPLES_A_CYCLE, samples - start)):
                x = spread(signal[np.uint64(start + k)]) * load(reference, LANES * k)
                past = _filtered(x, past, c)
                store(track, LANES * (start + k), past[4])
        edge = _mixed(signal, reference, last)
        for i in range(1, _EDGE + 1):
            past = _filtered(edge + edge - _mixed(signal, reference, last - i), past, c)
            store(track, LANES * (last + i), past[4])

        x = past[4]
        past = x, x, x, x, x, x
        for i in range(last + _EDGE, -1, -1):
            past = _filtered(load(track, LANES * i), past, c)
            store(track, LANES * i, past[4])
        for point in range(points):
            for lane in range(LANES):
                lanes[record, lane, point] = track[np.uint64(LANES * stride * point + lane)]
