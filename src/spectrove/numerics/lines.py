"""The strength, centre and widths of spectral lines in a gas at some temperature and pressure."""

import math

import numpy as np
from numpy.typing import ArrayLike

from spectrove.numerics.compiling import Floats, inlined, kernel
from spectrove.numerics.elementary import exp, log
from spectrove.numerics.molecules import (
    ATOMIC_MASS,
    BOLTZMANN,
    LIGHT_SPEED,
    SECOND_RADIATION,
    TABLE_STEP_K,
    molecules,
)
from spectrove.numerics.voigt import AREA, CENTRE, GAMMA, SIGMA

_REFERENCE_K = 296.0


def line_profiles(
    molecule: str,
    lines: Floats,
    temperature: ArrayLike,
    pressure: ArrayLike,
    fraction: ArrayLike,
    column: ArrayLike,
) -> Floats:
    """The Voigt profiles of optical depth, shaped (state, line, 4), for `voigt.add_profiles`.

    `lines` has the columns of `formats.hitran.COLUMNS`. Each state of the gas has a temperature
    in K, a pressure in atm, a mole fraction, and a column in molecules per cm².
    """
    known = molecules()[molecule]
    states = np.column_stack(np.broadcast_arrays(temperature, pressure, fraction, column))
    profiles = np.empty((len(states), len(lines), 4))
    _fill_profiles(
        profiles,
        np.array(lines, np.float64, order="C"),
        np.array(states, np.float64, order="C"),
        np.array(known.partition_sums),
        known.mass_u * ATOMIC_MASS,
    )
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
