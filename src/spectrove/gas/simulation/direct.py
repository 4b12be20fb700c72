"""Direct absorption: a laser sweeps across the lines, and a detector records what is left."""

import math

import numpy as np

from spectrove.array_types import Floats, Integers
from spectrove.datasets.schema import Columns
from spectrove.gas.simulation.effects import Effects, apply_fringes, draw_noise
from spectrove.gas.simulation.parameters import Parameters
from spectrove.numerics.compiling import inlined, kernel
from spectrove.numerics.elementary import exp, nearest_whole
from spectrove.numerics.molecules import LIGHT_SPEED
from spectrove.numerics.voigt import add_profiles

_FULL_SCALE = 1.5


def write_scans(parameters: Parameters, effects: Effects, columns: Columns, rows: Integers) -> None:
    """Fill these `rows` of `raw_scan` and `absorbance_clean`."""
    settings = parameters.table(
        "laser.center_wavenumber_cm1",
        "laser.scan_range_cm1",
        "laser.linewidth_MHz",
        "optics.intensity_ramp_slope_rel",
        "optics.intensity_ramp_curvature_rel",
        "detector.gain_nonlinearity_rel",
        "detector.adc_bits",
    )
    window = np.maximum(1 - parameters["optics.transmittance_drift_rel_per_s"] * parameters.time, 0)
    tuning = parameters.table("laser.scan_nonlinearity_poly_cm1[]")
    instruments = settings, window, tuning, parameters.table("optics.baseline_poly_rel[]")
    _scan(instruments, effects, rows, columns["raw_scan"], columns["absorbance_clean"])


@kernel
def _scan(
    instruments: tuple[Floats, ...], effects: Effects, rows: Integers, scans: Floats, clean: Floats
) -> None:
    settings, window, tuning, baselines = instruments
    points = scans.shape[1]
    sweep, wavenumbers = np.empty(points), np.empty(points)
    signal, blurred = np.empty(points), np.empty(points)
    padded = np.zeros(3 * points)
    absorbance = padded[points : 2 * points]
    for i in range(points):
        sweep[i] = i / points - 0.5
    for record, row in enumerate(rows):
        centre, span, linewidth, slope, curvature, gain, bits = settings[record]
        _polynomial(wavenumbers, tuning[record], sweep)
        for i in range(points):
            wavenumbers[i] = (centre + span * sweep[i]) + wavenumbers[i] * (sweep[i] * sweep[i])
            absorbance[i] = 0.0
        add_profiles(absorbance, wavenumbers, effects.profiles[record], math.inf)
        for i in range(points):
            clean[row, i] = absorbance[i]

        _blur(blurred, padded, 0.5 * linewidth * 1e6 / LIGHT_SPEED, abs(span) / points)
        _polynomial(signal, baselines[record], sweep)
        for i in range(points):
            ramp = 1.0 + sweep[i] * (slope + curvature * sweep[i])
            signal[i] = ramp * (1.0 + signal[i] * sweep[i]) * window[record] * exp(-blurred[i])
        apply_fringes(signal, wavenumbers, effects.etalons[record])
        detector_noise = draw_noise(effects.noise, record, points)
        _detect(scans[row], signal, detector_noise, gain, int(nearest_whole(bits)))


@inlined
def _polynomial(values: Floats, coefficients: Floats, x: Floats) -> None:
    values[:] = 0.0
    for k in range(coefficients.size - 1, -1, -1):
        coefficient = coefficients[k]
        for i in range(x.size):
            values[i] = values[i] * x[i] + coefficient


@inlined
def _blur(blurred: Floats, padded: Floats, half_width: float, step: float) -> None:
    """Convolve the middle third of `padded` with the laser's Lorentzian line."""
    points = blurred.size
    reach = math.ceil(max(50 * half_width, 5 * step) / step) if half_width > 0 else 0
    square, total = half_width * half_width, 1.0
    for k in range(1, reach + 1):
        total += 2.0 * square / ((k * step) * (k * step) + square)
    middle = padded[points:]
    for i in range(points):
        blurred[i] = middle[i] * (1.0 / total)
    for k in range(1, min(reach, points) + 1):
        weight = square / ((k * step) * (k * step) + square) / total
        before, after = padded[points - k :], padded[points + k :]
        for i in range(points):
            blurred[i] += weight * (before[i] + after[i])


@inlined
def _detect(scan: Floats, signal: Floats, noise: Floats, gain: float, bits: int) -> None:
    """Add the noise, bend the gain, and round as an ADC of so many bits does, if there is one."""
    counts = (1 << bits) - 1
    for i in range(signal.size):
        value = signal[i] + noise[i]
        value += gain * value * value
        if bits:
            value = 0.0 if value < 0.0 else _FULL_SCALE if value > _FULL_SCALE else value
            value = nearest_whole(value * (counts / _FULL_SCALE)) * (_FULL_SCALE / counts)
        scan[i] = value
