"""How the aerosol and the air send light from one direction to another."""

import math
from typing import NamedTuple

import numpy as np

from spectrove.numerics.compiling import Floats, inlined, kernel
from spectrove.numerics.elementary import cos_turns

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


class Conditions(NamedTuple):
    """The aerosol, and the directions of the sun and the sensor."""

    asymmetry: float
    albedo: float
    sun: float
    sensor: float
    """The cosines of the two zenith angles."""
    azimuth: float
    """In turns, where 0 is forward scattering."""


@inlined
def forward_peak(conditions: Conditions) -> float:
    """The share of the aerosol's extinction that delta-M scaling leaves in the direct beam."""
    peak = conditions.albedo
    for _ in range(_MOMENTS):
        peak *= conditions.asymmetry
    return peak


@inlined
def phase_functions(conditions: Conditions) -> tuple[float, float]:
    """What the aerosol and the air send from the sun to the sensor, per sr and optical depth."""
    sines = math.sqrt(
        (1 - conditions.sun * conditions.sun) * (1 - conditions.sensor * conditions.sensor)
    )
    cosine, g = (
        sines * cos_turns(conditions.azimuth) - conditions.sun * conditions.sensor,
        conditions.asymmetry,
    )
    distance = 1 + g * g - 2 * g * cosine
    aerosol = conditions.albedo * (1 - g * g) / (distance * math.sqrt(distance))
    air = 1 + _RAYLEIGH_SHAPE * (1.5 * cosine * cosine - 0.5)
    return aerosol / (4 * math.pi), air / (4 * math.pi)


@inlined
def direction_cosine(conditions: Conditions, direction: int) -> float:
    """The streams come first, then the sensor and the sun."""
    if direction < STREAMS:
        return float(COSINES[direction])
    return conditions.sensor if direction == STREAMS else conditions.sun


@kernel
def phase_matrices(conditions: Conditions) -> Floats:
    """Shaped (mode, scatterer, parity, out, in), with the weight of each column.

    The even part plus the odd one keeps to a hemisphere, and their difference turns back.
    """
    phases, peak = np.zeros((MODES, 2, 2, SIDE, SIDE)), forward_peak(conditions)
    legendre = np.empty((SIDE + 1, _MOMENTS))
    for mode in range(MODES):
        for direction in range(SIDE + 1):
            x, value, before = direction_cosine(conditions, direction), 1.0, 0.0
            for m in range(1, mode + 1):
                value *= math.sqrt((1 - x * x) * (2 * m - 1) / (2 * m))
            for n in range(mode, _MOMENTS):
                legendre[direction, n] = value
                step = (2 * n + 1) * x * value - math.sqrt(n * n - mode * mode) * before
                value, before = step / math.sqrt((n + 1) * (n + 1) - mode * mode), value
        moment = conditions.albedo
        for n in range(_MOMENTS):
            aerosol = (2 * n + 1) * (moment - peak) * _TAPER[n]
            air = 1.0 if n == 0 else _RAYLEIGH_SHAPE if n == 2 else 0.0
            moment *= conditions.asymmetry
            for i in range(SIDE if n >= mode else 0):
                for j in range(SIDE):
                    weight = WEIGHTS[j] if j < STREAMS else 1 / (2 * math.pi)
                    term = weight * legendre[i, n] * legendre[j + j // STREAMS, n]
                    phases[mode, 0, (n + mode) % 2, i, j] += aerosol * term
                    phases[mode, 1, (n + mode) % 2, i, j] += air * term
    return phases
