"""Scattering in a layered atmosphere over a black surface, by doubling and adding.

Fourteen streams with delta-M scaling, and single scattering with the whole phase function (Nakajima
and Tanaka, JQSRT 40, 51, 1988). The scheme conserves energy and is reciprocal to rounding.

A layer's reflection and transmission matrices have a row and a column for each stream of a
hemisphere. One more row looks at the sensor and one more column comes from the sun. They have no
weight, so sums leave them out. All matrices lie in one array, `work`, and are named by where they
start. Each entry holds four cases, which are computed at once.
"""

import math
from typing import NamedTuple

import numpy as np

from spectrove.array_types import Floats
from spectrove.numerics.compiling import inlined, kernel
from spectrove.numerics.elementary import cos_turns, exp
from spectrove.numerics.machine import LANES, load, spread, store

STREAMS = 7
"""Directions in each hemisphere."""
SIDE = STREAMS + 1
"""The size of a matrix: the streams, and the direction of the sun or the sensor."""
MODES = 4
"""Fourier modes in azimuth."""

# Gauss-Legendre quadrature over a hemisphere.
_ABSCISSAE = np.array([0.9491079123427585, 0.7415311855993945, 0.4058451513773972])
_OUTER_WEIGHTS = np.array([0.1294849661688697, 0.2797053914892766, 0.3818300505051189])
COSINES = np.concatenate([1 - _ABSCISSAE, [1.0], 1 + _ABSCISSAE[::-1]]) / 2
WEIGHTS = np.concatenate([_OUTER_WEIGHTS, [512 / 1225], _OUTER_WEIGHTS[::-1]]) / 2

_MOMENTS = 2 * STREAMS
# A series that stops short rings, so the last moments fade out.
_TAPER = np.array([1 - n**8 / _MOMENTS**8 for n in range(_MOMENTS)])
# The second Legendre coefficient of air's phase function, for a depolarisation of 0.0279.
_RAYLEIGH_SHAPE = (1 - 0.0279) / (2 + 0.0279)

PATH, DOWNWARD, UPWARD, SPHERICAL = range(4)
"""Path radiance for a unit beam, diffuse transmittance from the sun and to the sensor, albedo."""

ROW = SIDE * LANES
MATRIX = SIDE * ROW
CORNER = MATRIX - LANES

# The parts of a layer: diffuse reflection and transmission, the direct transmittance of each row
# and column, and the share of the corner of the reflection that was scattered just once.
REFLECTED, TRANSMITTED = 0, MATRIX
DIRECT_OUT, DIRECT_IN, ONCE = 2 * MATRIX, 2 * MATRIX + ROW, 2 * MATRIX + 2 * ROW
LAYER = ONCE + LANES

# `work` starts with three matrices of scratch space.
ECHO, DOWN, UP, FIRST_LAYER = 0, MATRIX, 2 * MATRIX, 3 * MATRIX

# For each Fourier mode in azimuth. The higher ones only add a little to path radiance.
_DOUBLINGS = np.array([4, 1, 0, 0])


class Scene(NamedTuple):
    """The aerosol, and the directions of the sun and the sensor."""

    asymmetry: float
    albedo: float
    sun: float
    sensor: float
    """The cosines of the two zenith angles."""
    azimuth: float
    """In turns, where 0 is forward scattering."""
    aerosol_depth: float = 0.0
    angstrom: float = 0.0
    """The optical depth at 550 nm, and the exponent by which it falls with wavelength."""


@inlined
def forward_peak(scene: Scene) -> float:
    """The share of the aerosol's extinction that delta-M scaling leaves in the direct beam."""
    peak = scene.albedo
    for _ in range(_MOMENTS):
        peak *= scene.asymmetry
    return peak


@inlined
def phase_functions(scene: Scene) -> tuple[float, float]:
    """What the aerosol and the air send from the sun to the sensor, per sr and optical depth."""
    sun, sensor, g = scene.sun, scene.sensor, scene.asymmetry
    sines = math.sqrt((1 - sun * sun) * (1 - sensor * sensor))
    cosine = sines * cos_turns(scene.azimuth) - sun * sensor
    distance = 1 + g * g - 2 * g * cosine
    aerosol = scene.albedo * (1 - g * g) / (distance * math.sqrt(distance))
    air = 1 + _RAYLEIGH_SHAPE * (1.5 * cosine * cosine - 0.5)
    return aerosol / (4 * math.pi), air / (4 * math.pi)


@inlined
def _cosine(scene: Scene, direction: int) -> float:
    """The streams come first, then the sensor and the sun."""
    if direction < STREAMS:
        return float(COSINES[direction])
    return scene.sensor if direction == STREAMS else scene.sun


@kernel
def phase_matrices(scene: Scene) -> Floats:
    """Shaped (mode, scatterer, parity, out, in), with the weight of each column.

    The even part plus the odd one keeps to a hemisphere, and their difference turns back.
    """
    phases, peak = np.zeros((MODES, 2, 2, SIDE, SIDE)), forward_peak(scene)
    legendre = np.empty((SIDE + 1, _MOMENTS))
    for mode in range(MODES):
        for direction in range(SIDE + 1):
            x, value, before = _cosine(scene, direction), 1.0, 0.0
            for m in range(1, mode + 1):
                value *= math.sqrt((1 - x * x) * (2 * m - 1) / (2 * m))
            for n in range(mode, _MOMENTS):
                legendre[direction, n] = value
                step = (2 * n + 1) * x * value - math.sqrt(n * n - mode * mode) * before
                value, before = step / math.sqrt((n + 1) * (n + 1) - mode * mode), value
        moment = scene.albedo
        for n in range(_MOMENTS):
            aerosol = (2 * n + 1) * (moment - peak) * _TAPER[n]
            air = 1.0 if n == 0 else _RAYLEIGH_SHAPE if n == 2 else 0.0
            moment *= scene.asymmetry
            for i in range(SIDE if n >= mode else 0):
                for j in range(SIDE):
                    weight = WEIGHTS[j] if j < STREAMS else 1 / (2 * math.pi)
                    term = weight * legendre[i, n] * legendre[j + j // STREAMS, n]
                    phases[mode, 0, (n + mode) % 2, i, j] += aerosol * term
                    phases[mode, 1, (n + mode) % 2, i, j] += air * term
    return phases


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


# What `_thin_slice` needs of a thin slice: optical depths, then for each row and column the direct
# transmittance and its mean inside the slice, then how much of a stream's light scatters again.
_AEROSOL, _AIR, _DIRECT, _MEAN, _AGAIN = 0, LANES, ROW, 3 * ROW, 5 * ROW


@kernel
def _thin_slice(work: Floats, layer: int, phases: Floats, thin: Floats, secants: Floats) -> None:
    """A slice so thin that the light scattered in it is the same at every height."""
    for parity in range(2):
        part = layer + parity * MATRIX
        for i in range(SIDE):
            for j in range(SIDE):
                entry = i * ROW + j * LANES
                scattered = spread(phases[0, parity, i, j]) * load(thin, _AEROSOL)
                scattered = scattered + spread(phases[1, parity, i, j]) * load(thin, _AIR)
                store(work, part + entry, scattered * load(thin, _MEAN + ROW + j * LANES))
                store(work, ECHO + entry, scattered * load(thin, _AGAIN + j * LANES))
        if parity == 0:
            store(work, layer + ONCE, load(work, part + CORNER))
        else:
            store(work, layer + ONCE, load(work, layer + ONCE) - load(work, part + CORNER))
        _reflect_repeatedly(work, part)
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
            secants[k * LANES + lane] = 1 / _cosine(scene, k % SIDE + k // (2 * SIDE - 1))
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
                _thin_slice(work, here, phase, thin, secants)
                for _ in range(_DOUBLINGS[mode]):
                    _add_layer(work, here, here)

            _copy_layer(work, stack - LAYER, stack)
            for layer in range(layers - 2, -1, -1):
                _add_layer(work, FIRST_LAYER + layer * LAYER, stack)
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
            _copy_layer(work, FIRST_LAYER, stack)
            for layer in range(1, layers):
                _add_layer(work, FIRST_LAYER + layer * LAYER, stack)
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
        for function, cosine in ((DOWNWARD, scene.sun), (UPWARD, scene.sensor)):
            functions[function, case] += exp(-total / cosine) * (1 - exp(-forward / cosine))


@inlined
def _dot(work: Floats, row: int, column: int) -> float:
    total = load(work, row) * load(work, column)
    for k in range(1, STREAMS):
        total = total + load(work, row + k * LANES) * load(work, column + k * ROW)
    return total  # type: ignore[no-any-return]


@kernel
def _reflect_repeatedly(work: Floats, light: int) -> None:
    """Replace `light` by (1 − ECHO)⁻¹·light, by Gauss-Jordan elimination. It uses up ECHO."""
    for k in range(STREAMS):
        pivot = ECHO + k * (ROW + LANES)
        for lane in range(LANES):
            work[pivot + lane] = 1.0 / (1.0 - work[pivot + lane])
        gain, source = load(work, pivot), light + k * ROW
        for j in range(0, ROW, LANES):
            store(work, source + j, gain * load(work, source + j))
        for j in range(LANES, (STREAMS - k) * LANES, LANES):
            store(work, pivot + j, gain * load(work, pivot + j))
        for i in range(SIDE):
            if i != k:
                echo, target = ECHO + i * ROW + k * LANES, light + i * ROW
                share = load(work, echo)
                for j in range(0, ROW, LANES):
                    store(work, target + j, load(work, target + j) + share * load(work, source + j))
                for j in range(LANES, (STREAMS - k) * LANES, LANES):
                    store(work, echo + j, load(work, echo + j) + share * load(work, pivot + j))


@kernel
def _add_layer(work: Floats, top: int, stack: int) -> None:
    """Lay the uniform layer `top` on `stack`, in place. A layer laid on itself is doubled."""
    for i in range(0, MATRIX, ROW):
        for j in range(0, ROW, LANES):
            echo = _dot(work, top + REFLECTED + i, stack + REFLECTED + j)
            store(work, ECHO + i + j, echo)
            direct = load(work, top + DIRECT_IN + j)
            store(work, DOWN + i + j, load(work, top + TRANSMITTED + i + j) + echo * direct)
    _reflect_repeatedly(work, DOWN)
    for i in range(0, MATRIX, ROW):
        for j in range(0, ROW, LANES):
            direct = load(work, stack + REFLECTED + i + j) * load(work, top + DIRECT_IN + j)
            store(work, UP + i + j, direct + _dot(work, stack + REFLECTED + i, DOWN + j))
    for row in range(SIDE):
        i = row * ROW
        through_top = load(work, top + DIRECT_OUT + row * LANES)
        through_stack = load(work, stack + DIRECT_OUT + row * LANES)
        for j in range(0, ROW, LANES):
            up = through_top * load(work, UP + i + j) + _dot(work, top + TRANSMITTED + i, UP + j)
            store(work, stack + REFLECTED + i + j, load(work, top + REFLECTED + i + j) + up)
            direct = load(work, stack + TRANSMITTED + i + j) * load(work, top + DIRECT_IN + j)
            down = through_stack * load(work, DOWN + i + j) + direct
            store(work, ECHO + j, down + _dot(work, stack + TRANSMITTED + i, DOWN + j))
        for j in range(0, ROW, LANES):
            store(work, stack + TRANSMITTED + i + j, load(work, ECHO + j))
    last = STREAMS * LANES
    both_ways = load(work, top + DIRECT_OUT + last) * load(work, top + DIRECT_IN + last)
    store(work, stack + ONCE, load(work, top + ONCE) + both_ways * load(work, stack + ONCE))
    for j in range(DIRECT_OUT, ONCE, LANES):
        store(work, stack + j, load(work, stack + j) * load(work, top + j))


@inlined
def _copy_layer(work: Floats, layer: int, target: int) -> None:
    for j in range(0, LAYER, LANES):
        store(work, target + j, load(work, layer + j))
