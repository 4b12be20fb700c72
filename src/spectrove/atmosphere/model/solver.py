"""Scattering in a layered atmosphere over a black surface, by doubling and adding.

Fourteen streams with delta-M scaling, and single scattering with the whole phase function (Nakajima
and Tanaka, JQSRT 40, 51, 1988). The scheme conserves energy and is reciprocal to rounding.
"""

import math

import numpy as np

from spectrove.atmosphere.model.adding import (
    CORNER,
    DIRECT_IN,
    DIRECT_OUT,
    ECHO,
    FIRST_LAYER,
    LAYER,
    MATRIX,
    ONCE,
    REFLECTED,
    ROW,
    SIDE,
    STREAMS,
    TRANSMITTED,
    add,
    copy,
    repeat_echoes,
    times,
)
from spectrove.atmosphere.model.phases import (
    COSINES,
    WEIGHTS,
    Scene,
    direction_cosine,
    forward_peak,
    phase_functions,
    phase_matrices,
)
from spectrove.numerics.compiling import Floats, inlined, kernel
from spectrove.numerics.elementary import cos_turns, exp
from spectrove.numerics.machine import LANES, load, spread, store

PATH, DOWNWARD, UPWARD, SPHERICAL = range(4)
"""Path radiance for a unit beam, diffuse transmittance from the sun and to the sensor, albedo."""

# For each Fourier mode in azimuth. The higher ones only add a little to path radiance.
_DOUBLINGS = np.array([4, 1, 0, 0])


def solve(scene: Scene, aerosol: Floats, air: Floats, gas: Floats) -> Floats:
    """The four diffuse functions, shaped (function, case), of optical depths (layer, case)."""
    cases = gas.shape[1]
    depths = np.stack([aerosol, air, gas]).take(np.arange(cases + -cases % LANES), 2, mode="clip")
    scaled = depths[0] * (1 - forward_peak(scene)) + depths[1] + depths[2]
    functions = np.zeros((4, scaled.shape[1]))
    _scatter_many_times(functions, scene, phase_matrices(scene), depths, scaled)
    _scatter_once(functions, scene, depths, scaled)
    return functions[:, :cases]


@inlined
def mean_between(start: float, end: float, depth: float) -> float:
    """The mean of an exponential that falls from `start` to `end` over `depth`."""
    return (start + end) / 2 if abs(depth) < 1e-4 else (start - end) / depth


# What `_begin` needs of a thin slice: optical depths, then for each row and column the direct
# transmittance and its mean inside the slice, then how much of a stream's light scatters again.
_AEROSOL, _AIR, _DIRECT, _MEAN, _AGAIN = 0, LANES, ROW, 3 * ROW, 5 * ROW


@kernel
def _begin(work: Floats, layer: int, phases: Floats, thin: Floats, secants: Floats) -> None:
    """A slice so thin that the light scattered in it is the same at every height."""
    for parity in range(2):
        part = layer + parity * MATRIX
        for i in range(SIDE):
            for j in range(SIDE):
                entry = i * ROW + j * LANES
                scattered = times(phases[0, parity, i, j], thin, _AEROSOL)
                scattered = scattered + times(phases[1, parity, i, j], thin, _AIR)
                store(work, part + entry, scattered * load(thin, _MEAN + ROW + j * LANES))
                store(work, ECHO + entry, scattered * load(thin, _AGAIN + j * LANES))
        if parity == 0:
            store(work, layer + ONCE, load(work, part + CORNER))
        else:
            store(work, layer + ONCE, load(work, layer + ONCE) - load(work, part + CORNER))
        repeat_echoes(work, part)
    for i in range(SIDE):
        escape = spread(0.5) * load(secants, i * LANES) * load(thin, _MEAN + i * LANES)
        for entry in range(layer + i * ROW, layer + (i + 1) * ROW, LANES):
            even, odd = load(work, entry), load(work, entry + MATRIX)
            store(work, entry + REFLECTED, escape * (even - odd))
            store(work, entry + TRANSMITTED, escape * (even + odd))
    store(work, layer + ONCE, escape * load(work, layer + ONCE))
    for j in range(0, DIRECT_IN + ROW - DIRECT_OUT, LANES):
        store(work, layer + DIRECT_OUT + j, load(thin, _DIRECT + j))


@kernel
def _scatter_many_times(
    functions: Floats, scene: Scene, phases: Floats, depths: Floats, scaled: Floats
) -> None:
    layers = len(scaled)
    stack = FIRST_LAYER + layers * LAYER
    work, thin = np.empty(stack + LAYER), np.empty(_AGAIN + 2 * ROW)
    secants, thickness = np.empty(2 * ROW), np.empty(2 * ROW)
    for k in range(2 * SIDE):
        for lane in range(LANES):
            secants[k * LANES + lane] = 1 / direction_cosine(scene, k % SIDE + k // (2 * SIDE - 1))
    for first in range(0, scaled.shape[1], LANES):
        for mode in range(len(phases)):
            share, phase = 1 / (1 << _DOUBLINGS[mode]), phases[mode]
            for layer in range(layers):
                for lane in range(LANES):
                    thin[_AEROSOL + lane] = share * depths[0, layer, first + lane]
                    thin[_AIR + lane] = share * depths[1, layer, first + lane]
                    for k in range(2 * SIDE):
                        thickness[k * LANES + lane] = share * scaled[layer, first + lane]
                for k in range(2 * ROW):
                    slant = thickness[k] * secants[k]
                    direct = exp(-slant)
                    mean = mean_between(1.0, direct, slant)
                    thin[_DIRECT + k], thin[_MEAN + k] = direct, mean
                    thin[_AGAIN + k] = (1 - mean) / thickness[k]
                here = FIRST_LAYER + layer * LAYER
                _begin(work, here, phase, thin, secants)
                for _ in range(_DOUBLINGS[mode]):
                    add(work, here, here)

            copy(work, stack - LAYER, stack)
            for layer in range(layers - 2, -1, -1):
                add(work, FIRST_LAYER + layer * LAYER, stack)
            harmonic = 2 * cos_turns(mode * scene.azimuth) if mode else 1.0
            for lane in range(LANES):
                many = work[stack + REFLECTED + CORNER + lane] - work[stack + ONCE + lane]
                functions[PATH, first + lane] += harmonic * many
            if mode:
                continue

            for i in range(STREAMS):
                flux = 2 * math.pi * WEIGHTS[i] * COSINES[i] / scene.sun
                for lane in range(LANES):
                    entry = stack + TRANSMITTED + i * ROW + STREAMS * LANES + lane
                    functions[DOWNWARD, first + lane] += flux * work[entry]
            # Upside down, for light that leaves the ground evenly.
            copy(work, FIRST_LAYER, stack)
            for layer in range(1, layers):
                add(work, FIRST_LAYER + layer * LAYER, stack)
            for j in range(STREAMS):
                for lane in range(LANES):
                    column = stack + j * LANES + lane
                    functions[UPWARD, first + lane] += work[column + TRANSMITTED + STREAMS * ROW]
                    for i in range(STREAMS):
                        flux = 2 * WEIGHTS[i] * COSINES[i]
                        functions[SPHERICAL, first + lane] += flux * work[column + i * ROW]


@kernel
def _scatter_once(functions: Floats, scene: Scene, depths: Floats, scaled: Floats) -> None:
    """Add single scattering to the sensor, and the forward peak that scaling counts as direct."""
    aerosol, air = phase_functions(scene)
    for case in range(scaled.shape[1]):
        total, forward, above = 0.0, 0.0, 1.0
        for layer in range(len(scaled)):
            slant = scaled[layer, case] * (1 / scene.sun + 1 / scene.sensor)
            below = above * exp(-slant)
            scattered = aerosol * depths[0, layer, case] + air * depths[1, layer, case]
            functions[PATH, case] += scattered * mean_between(above, below, slant) / scene.sensor
            total, above = total + scaled[layer, case], below
            forward += depths[0, layer, case] * forward_peak(scene)
        functions[DOWNWARD, case] += exp(-total / scene.sun) * (1 - exp(-forward / scene.sun))
        functions[UPWARD, case] += exp(-total / scene.sensor) * (1 - exp(-forward / scene.sensor))
