"""What lies between a source and its detector: the gas, and the fringes of etalons."""

import math

import numpy as np
from numpy.typing import ArrayLike

from spectrove.gas.simulation.parameters import Parameters
from spectrove.numerics.compiling import Floats, kernel
from spectrove.numerics.elementary import cos_turns
from spectrove.numerics.lines import line_profiles
from spectrove.numerics.molecules import ATMOSPHERE, BOLTZMANN

PERIOD, AMPLITUDE, PHASE = range(3)
"""The columns of an etalon: its free spectral range in cm⁻¹, amplitude, and phase in turns."""


def gas_profiles(
    molecule: str,
    lines: Floats,
    ppm: ArrayLike,
    temperature: ArrayLike,
    pressure: ArrayLike,
    path_m: float,
) -> Floats:
    """The Voigt profiles of absorbance, shaped (record, line, 4). Units are K and atm."""
    fraction = np.multiply(ppm, 1e-6)
    density = np.multiply(pressure, ATMOSPHERE) / np.multiply(temperature, BOLTZMANN)
    column = fraction * density * (100 * path_m)
    return line_profiles(molecule, lines, temperature, pressure, fraction, column)


def etalons(parameters: Parameters, time: Floats) -> Floats:
    """Each record's etalons at its time, shaped (record, etalon, 3)."""
    period, amplitude, phase, drift = (
        parameters.listed(f"etalons[].{key}")
        for key in (
            "free_spectral_range_cm1",
            "amplitude_rel",
            "phase_rad",
            "phase_drift_rad_per_s",
        )
    )
    return np.stack([period, amplitude, (phase + drift * time[:, None]) / math.tau], axis=2)


@kernel
def apply_fringes(signal: Floats, wavenumbers: Floats, etalons: Floats) -> None:
    for k in range(len(etalons)):
        frequency = 1.0 / etalons[k, PERIOD]
        amplitude, phase = etalons[k, AMPLITUDE], etalons[k, PHASE]
        for i in range(signal.size):
            signal[i] *= 1.0 + amplitude * cos_turns(wavenumbers[i] * frequency + phase)
