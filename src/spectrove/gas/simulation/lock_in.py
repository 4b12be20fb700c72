"""A lock-in amplifier whose low-pass is a fourth-order Butterworth, run forwards and backwards."""

import math
from typing import Any

import numpy as np

from spectrove.gas.simulation.parameters import SAMPLES_A_CYCLE, Parameters
from spectrove.numerics.compiling import Floats, inlined, kernel
from spectrove.numerics.elementary import cos_turns_each, sin_turns_each
from spectrove.numerics.machine import LANES, load, spread, store

EDGE = 15
_DAMPINGS = np.array([math.sqrt(2 + math.sqrt(2)), math.sqrt(2 - math.sqrt(2))])

# The last two inputs, outputs of the first section, and outputs of the second, all as lanes.
_History = tuple[Any, Any, Any, Any, Any, Any]


def references(parameters: Parameters, harmonics: tuple[int, ...]) -> Floats:
    """A cycle of the references, by record and pair of harmonics: X, Y, X and Y for each sample."""
    pairs = np.resize(harmonics, ((len(harmonics) + 1) // 2, 1, 2)).repeat(2, axis=2)
    cycle = np.arange(SAMPLES_A_CYCLE)[:, None] / SAMPLES_A_CYCLE
    # −sin is the cosine a quarter turn later.
    turns = (cycle * pairs + [0, 0.25, 0, 0.25]).reshape(len(pairs), -1)
    phase = parameters["modulation.lockin_phase_error_rad"] / math.tau
    return 2 * cos_turns_each(turns + phase[:, None, None])


def butterworth(parameters: Parameters) -> Floats:
    """The gain, a₁ and a₂ of both second-order sections, for each record."""
    cutoff = parameters.relative_cutoff / SAMPLES_A_CYCLE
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
def demodulate(track: Floats, signal: Floats, reference: Floats, s: Floats) -> None:
    """Fill `track` with four outputs a sample. It needs room for `EDGE` more samples."""
    samples, last = signal.size, signal.size - 1
    c = spread(s[0]), spread(s[1]), spread(s[2]), spread(s[3]), spread(s[4]), spread(s[5])

    # Each end is extended by odd reflection, and each pass starts in a steady state.
    edge = _mixed(signal, reference, 0)
    x = edge + edge - _mixed(signal, reference, EDGE)
    past = x, x, x, x, x, x
    for i in range(EDGE, 0, -1):
        past = _filtered(edge + edge - _mixed(signal, reference, i), past, c)
    for start in range(0, samples, SAMPLES_A_CYCLE):
        for k in range(min(SAMPLES_A_CYCLE, samples - start)):
            x = spread(signal[np.uint64(start + k)]) * load(reference, LANES * k)
            past = _filtered(x, past, c)
            store(track, LANES * (start + k), past[4])
    edge = _mixed(signal, reference, last)
    for i in range(1, EDGE + 1):
        past = _filtered(edge + edge - _mixed(signal, reference, last - i), past, c)
        store(track, LANES * (last + i), past[4])

    x = past[4]
    past = x, x, x, x, x, x
    for i in range(last + EDGE, -1, -1):
        past = _filtered(load(track, LANES * i), past, c)
        store(track, LANES * i, past[4])
