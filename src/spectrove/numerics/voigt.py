"""The Voigt profiles of spectral lines, and their sums to 1e-10 of a line's peak or better.

Away from a line's centre, Gauss-Hermite quadrature of the convolution needs only a few terms. The
core uses 32 terms of Weideman's series (SIAM J. Numer. Anal. 31, 1497, 1994).
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from spectrove.array_types import Floats
from spectrove.numerics.compiling import inlined, kernel
from spectrove.numerics.elementary import exp, log
from spectrove.numerics.molecules import (
    ATOMIC_MASS,
    BOLTZMANN,
    LIGHT_SPEED,
    SECOND_RADIATION,
    TABLE_STEP_K,
    molecules,
)

CENTRE, AREA, SIGMA, GAMMA = range(4)
"""The columns of a profile: centre, area, Gaussian standard deviation and Lorentz half-width."""

_REFERENCE_K = 296.0
_BLOCK = 64
_SQRT_PI = math.sqrt(math.pi)
_WEIDEMAN_SCALE = math.sqrt(32 / math.sqrt(2))
# fmt: off
_WEIDEMAN = np.array([
    -1.3033481245090926e-12, 3.741034357970915e-12, 8.030394123342998e-12,
    -2.154362353454026e-11, -5.544247434751948e-11, 1.165823850551327e-10,
    4.153742283768118e-10, -5.231022115795881e-10, -3.208015220602109e-09,
    8.12488917405019e-10, 2.3797556704926332e-08, 2.2930439030891307e-08,
    -1.481307891793793e-07, -4.184076371185529e-07, 4.255833137355632e-07,
    4.401531731530374e-06, 6.821031944000645e-06, -2.1409619201818262e-05,
    -0.00013075449254609854, -0.0002453298027001812, 0.0003925913607007896,
    0.004519541105349286, 0.019006155784845477, 0.05730440352983719,
    0.14060716226893785, 0.2954445107150873, 0.5460139720639342,
    0.9019254893648, 1.3455441692345451, 1.8256696296324813,
    2.2635372999002676, 2.572253408124569,
])
# The squares of the positive Gauss-Hermite nodes of order 4, 8 and 12, and their weights.
_HERMITE = np.array([
    (0.275255128608411, 0.8049140900055127), (2.7247448713915894, 0.08131283544724519),
    (0.14530352150331707, 0.6611470125582415), (1.3390972881263614, 0.20780232581489183),
    (3.9269635013582875, 0.017077983007413467), (8.588635689012035, 0.00019960407221136783),
    (0.0987470140684812, 0.5701352362624795), (0.8983028345696178, 0.2604923102641611),
    (2.5525898026681713, 0.05160798561588398), (5.196152530054465, 0.00390539058462906),
    (9.124248037531178, 8.573687043587868e-05), (15.129959781108084, 2.6585516843563044e-07),
])
# fmt: on


def line_profiles(
    molecule: str,
    lines: Floats,
    temperature: ArrayLike,
    pressure: ArrayLike,
    fraction: ArrayLike,
    column: ArrayLike,
) -> Floats:
    """The Voigt profiles of optical depth, shaped (state, line, 4), for `add_profiles`.

    `lines` has the columns of `hitran.COLUMNS`. Each state of the gas has a temperature
    in K, a pressure in atm, a mole fraction, and a column in molecules per cm².
    """
    known = molecules()[molecule]
    states = np.column_stack(np.broadcast_arrays(temperature, pressure, fraction, column))
    profiles = np.empty((len(states), len(lines), 4))
    lines, states = (np.array(table, np.float64, order="C") for table in (lines, states))
    sums = np.array(known.partition_sums)
    _fill_profiles(profiles, lines, states, sums, known.mass_u * ATOMIC_MASS)
    return profiles


@inlined
def partition_sum(table: Floats, temperature: float) -> float:
    """The cubic through the two nodes on each side of `temperature`."""
    place = temperature / TABLE_STEP_K - 1.0
    node = min(max(int(place), 1), table.size - 3)
    t = place - node
    outer = (t + 1.0) * table[node + 2] - (t - 2.0) * table[node - 1]
    inner = (t - 1.0) * table[node] - t * table[node + 1]
    return float(t * (t - 1.0) * outer / 6.0 + (t + 1.0) * (t - 2.0) * inner / 2.0)


@kernel
def _fill_profiles(
    profiles: Floats, lines: Floats, states: Floats, sums: Floats, mass: float
) -> None:
    for state in range(len(states)):
        temperature, pressure = states[state, 0], states[state, 1]
        fraction, column = states[state, 2], states[state, 3]
        amount = column * partition_sum(sums, _REFERENCE_K) / partition_sum(sums, temperature)
        cooling = log(_REFERENCE_K / temperature)
        here, there = -SECOND_RADIATION / temperature, -SECOND_RADIATION / _REFERENCE_K
        doppler = math.sqrt(BOLTZMANN * temperature / mass) / LIGHT_SPEED
        for line in range(len(lines)):
            position, strength = lines[line, 0], lines[line, 1]
            width = lines[line, 2] * (1.0 - fraction) + lines[line, 3] * fraction
            exponent, shift, energy = lines[line, 4], lines[line, 5], lines[line, 6]
            emission = (1.0 - exp(here * position)) / (1.0 - exp(there * position))
            population = exp(energy * (here - there))
            centre = position + shift * pressure
            profiles[state, line, CENTRE] = centre
            profiles[state, line, AREA] = amount * strength * population * emission
            profiles[state, line, SIGMA] = centre * doppler
            profiles[state, line, GAMMA] = exp(exponent * cooling) * pressure * width


@kernel
def add_profiles(total: Floats, wavenumbers: Floats, profiles: Floats, cutoff: float) -> None:
    """Add each row of `profiles` to `total`, at `wavenumbers`, which is quickest when sorted.

    A profile is left out of each block of 64 points that lies wholly beyond `cutoff` of its centre.
    """
    for start in range(0, wavenumbers.size, _BLOCK):
        # Unsigned indices can't count from the end, so the loops over them vectorise.
        block = np.uint64(start), np.uint64(min(start + _BLOCK, wavenumbers.size))
        low = high = wavenumbers[start]
        for i in range(*block):
            low = wavenumbers[i] if wavenumbers[i] < low else low
            high = wavenumbers[i] if wavenumbers[i] > high else high
        for line in range(len(profiles)):
            centre = profiles[line, CENTRE]
            distance = max(low - centre, centre - high, 0.0)
            if distance > cutoff:
                continue
            scale = math.sqrt(0.5) / profiles[line, SIGMA]
            height = profiles[line, AREA] * scale * (1 / _SQRT_PI)
            y = profiles[line, GAMMA] * scale
            nearest = (distance * scale) * (distance * scale) + y * y
            if nearest < 27.0:
                _add_core(
                    total[start:], wavenumbers[start : start + _BLOCK], centre, scale, y, height
                )
                continue
            first, last = (0, 2) if nearest > 900.0 else (2, 6) if nearest > 58.0 else (6, 12)
            height *= y * (2 / math.pi)
            for node in range(first, last, 2):
                one = _HERMITE[node, 0], _HERMITE[node, 1] * height
                other = _HERMITE[node + 1, 0], _HERMITE[node + 1, 1] * height
                for i in range(*block):
                    total[i] += _four_nodes((wavenumbers[i] - centre) * scale, y, one, other)


@inlined
def _four_nodes(x: float, y: float, one: tuple[float, float], other: tuple[float, float]) -> float:
    """The Lorentzians at two pairs of nodes ±t, each given as (t², weight), with one division."""
    x2 = x * x
    a, b = x2 + (y * y + one[0]), x2 + (y * y + other[0])
    under_a, under_b = a * a - (4.0 * one[0]) * x2, b * b - (4.0 * other[0]) * x2
    return (one[1] * a * under_b + other[1] * b * under_a) / (under_a * under_b)


@kernel
def _add_core(
    total: Floats, wavenumbers: Floats, centre: float, scale: float, y: float, height: float
) -> None:
    """Add `height` times the real part of the Faddeeva function w(x + iy)."""
    size = wavenumbers.size
    trace, square, a, b = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    for i in range(size):
        _, _, z_re, z_im = _mapped((wavenumbers[i] - centre) * scale, y)
        trace[i], square[i] = 2.0 * z_re, z_re * z_re + z_im * z_im
        a[i], b[i] = _WEIDEMAN[0], _WEIDEMAN[1]
    # A real polynomial at a complex point, by division by that point's real quadratic.
    for k in range(2, _WEIDEMAN.size, 3):
        first, second, third = _WEIDEMAN[k], _WEIDEMAN[k + 1], _WEIDEMAN[k + 2]
        for i in range(size):
            p, q = b[i] + trace[i] * a[i], first - square[i] * a[i]
            p, q = q + trace[i] * p, second - square[i] * p
            a[i], b[i] = q + trace[i] * p, third - square[i] * p
    for i in range(size):
        inverse_re, inverse_im, z_re, z_im = _mapped((wavenumbers[i] - centre) * scale, y)
        p_re, p_im = a[i] * z_re + b[i], a[i] * z_im
        q_re = 2.0 * (p_re * inverse_re - p_im * inverse_im) + 1 / _SQRT_PI
        q_im = 2.0 * (p_re * inverse_im + p_im * inverse_re)
        total[i] += height * (q_re * inverse_re - q_im * inverse_im)


@inlined
def _mapped(x: float, y: float) -> tuple[float, float, float, float]:
    """The parts of 1/(L − iz) and of (L + iz)/(L − iz), for z = x + iy and Weideman's scale L."""
    norm = 1.0 / ((_WEIDEMAN_SCALE + y) * (_WEIDEMAN_SCALE + y) + x * x)
    re, im = (_WEIDEMAN_SCALE + y) * norm, x * norm
    return re, im, 2 * _WEIDEMAN_SCALE * re - 1.0, 2 * _WEIDEMAN_SCALE * im
