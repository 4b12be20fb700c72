"""What the techniques share: absorption by the gas, the fringes of etalons, and detector noise."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from spectrove.array_types import Floats
from spectrove.gas.simulation.parameters import Parameters
from spectrove.numerics import fourier
from spectrove.numerics.compiling import inlined, kernel
from spectrove.numerics.elementary import cos_turns, exp, log_each
from spectrove.numerics.molecules import ATMOSPHERE, BOLTZMANN
from spectrove.numerics.streams import Streams, Words, fill_normals
from spectrove.numerics.voigt import line_profiles

PERIOD, AMPLITUDE, PHASE = range(3)
"""The columns of an etalon: its free spectral range in cm⁻¹, amplitude, and phase in turns."""

NoiseModel = tuple[Words, Floats, Floats, fourier.Plan]
"""The streams and noise settings of some records, and the tables for signals of one length."""


class Effects(NamedTuple):
    """What happens to a laser's light in each record, in the form that kernels take."""

    profiles: Floats
    """Shaped (record, line, 4)."""
    etalons: Floats
    """Shaped (record, etalon, 3)."""
    noise: NoiseModel


def laser_effects(parameters: Parameters, profiles: Floats, noise: Streams, length: int) -> Effects:
    """The effects on signals of `length` samples, with the etalons at each record's time."""
    keys = "free_spectral_range_cm1", "amplitude_rel", "phase_rad", "phase_drift_rad_per_s"
    period, amplitude, phase, drift = (parameters.table(f"etalons[].{key}") for key in keys)
    turns = (phase + drift * parameters.time[:, None]) / math.tau
    etalons = np.stack([period, amplitude, turns], axis=2)
    return Effects(profiles, etalons, noise_model(parameters, noise, length))


def gas_profiles(lines: Mapping[str, Floats], states: Floats, path_m: float) -> list[Floats]:
    """For each molecule in `lines`, the Voigt profiles of absorbance, shaped (record, line, 4).

    A record's row of `states` holds K, atm, and then each molecule's ppm.
    """
    temperature, pressure, *amounts = states.T
    density = pressure * ATMOSPHERE / (temperature * BOLTZMANN)
    return [
        line_profiles(gas, lines[gas], temperature, pressure, part, part * density * (100 * path_m))
        for gas, part in zip(lines, np.multiply(amounts, 1e-6), strict=True)
    ]


@kernel
def apply_fringes(signal: Floats, wavenumbers: Floats, etalons: Floats) -> None:
    for k in range(len(etalons)):
        frequency = 1.0 / etalons[k, PERIOD]
        amplitude, phase = etalons[k, AMPLITUDE], etalons[k, PHASE]
        for i in range(signal.size):
            signal[i] *= 1.0 + amplitude * cos_turns(wavenumbers[i] * frequency + phase)


def noise_model(parameters: Parameters, streams: Streams, length: int) -> NoiseModel:
    settings = parameters.table(
        "detector.white_noise_rel", "detector.one_over_f_sigma_rel", "detector.one_over_f_slope"
    )
    log_bins = log_each(np.arange(length // 2 + 1).clip(1))
    return streams.states, settings, log_bins, fourier.plan(length)


@kernel
def draw_noise(model: NoiseModel, record: int, length: int) -> Floats:
    """One record's noise. A kind of noise whose size is zero draws nothing."""
    states, settings, log_bins, plan = model
    stream, white, coloured = states[record : record + 1], settings[record, 0], settings[record, 1]
    noise = np.zeros(length)
    if white > 0:
        fill_normals(stream, noise.reshape(1, length))
        for i in range(length):
            noise[i] *= white
    if coloured > 0:
        spectrum, exponent = np.empty((2, log_bins.size)), -0.5 * settings[record, 2]
        fill_normals(stream, spectrum.reshape(1, spectrum.size))
        for k in range(log_bins.size):
            gain = exp(exponent * log_bins[k])
            spectrum[0, k] *= gain
            spectrum[1, k] *= gain
        spectrum[0, 0] = spectrum[1, 0] = 0.0
        pink = fourier.inverse_real(spectrum, length, plan)
        scale = coloured / _root_mean_square(pink)
        for i in range(length):
            noise[i] += scale * pink[i]
    return noise


@kernel
def skip_noise(model: NoiseModel, length: int) -> None:
    for record in range(len(model[0])):
        draw_noise(model, record, length)


@inlined
def _root_mean_square(x: Floats) -> float:
    # Four sums, in a fixed order, don't wait on each other.
    a = b = c = d = 0.0
    for k in range(x.size // 4):
        a, b = a + x[4 * k] * x[4 * k], b + x[4 * k + 1] * x[4 * k + 1]
        c, d = c + x[4 * k + 2] * x[4 * k + 2], d + x[4 * k + 3] * x[4 * k + 3]
    for i in range(x.size - x.size % 4, x.size):
        a += x[i] * x[i]
    return math.sqrt((a + b + c + d) / x.size)
