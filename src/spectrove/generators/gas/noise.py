"""A detector's white and 1/f noise."""

import functools
import math

import numpy as np

from spectrove.generators.gas.parameters import Parameters
from spectrove.generators.numerics.compiling import Floats, kernel
from spectrove.generators.numerics.elementary import exp, log_each
from spectrove.generators.numerics.fourier import inverse_real
from spectrove.generators.numerics.streams import Streams


def draw_normals(
    parameters: Parameters, streams: Streams, length: int
) -> tuple[Floats, Floats | None]:
    """The normals behind each record's white noise, and behind its 1/f spectrum, if any has one."""
    white = streams.normals(length, where=parameters["detector.white_noise_rel"] > 0)
    coloured = parameters["detector.one_over_f_sigma_rel"] > 0
    if not coloured.any():
        return white, None
    bins = length // 2 + 1
    return white, streams.normals(2 * bins, where=coloured).reshape(-1, 2, bins)


def detector_noise(parameters: Parameters, streams: Streams, length: int) -> Floats:
    """`length` samples of noise for each record."""
    noise, spectra = draw_normals(parameters, streams, length)
    white = parameters["detector.white_noise_rel"]
    if spectra is None:
        noise *= white[:, None]
    else:
        _tilt(spectra, _log_bins(length), parameters["detector.one_over_f_slope"])
        pink = inverse_real(spectra, length)
        _mix(noise, white, pink, parameters["detector.one_over_f_sigma_rel"])
    return noise


@functools.lru_cache(maxsize=4)
def _log_bins(length: int) -> Floats:
    return log_each(np.arange(length // 2 + 1).clip(1))


@kernel
def _tilt(spectra: Floats, log_bins: Floats, slopes: Floats) -> None:
    for record in range(len(spectra)):
        re, im, exponent = spectra[record, 0], spectra[record, 1], -0.5 * slopes[record]
        for i in range(log_bins.size):
            gain = exp(exponent * log_bins[i])
            re[i] *= gain
            im[i] *= gain
        re[0] = im[0] = 0.0


@kernel
def _mix(noise: Floats, white_sigmas: Floats, pink: Floats, pink_sigmas: Floats) -> None:
    length = noise.shape[1]
    for record in range(len(noise)):
        # The mean is zero. Four sums, in a fixed order, don't wait on each other.
        row, a, b, c, d = pink[record], 0.0, 0.0, 0.0, 0.0
        for k in range(length // 4):
            a, b = a + row[4 * k] * row[4 * k], b + row[4 * k + 1] * row[4 * k + 1]
            c, d = c + row[4 * k + 2] * row[4 * k + 2], d + row[4 * k + 3] * row[4 * k + 3]
        for i in range(length - length % 4, length):
            a += row[i] * row[i]
        deviation = math.sqrt((a + b + c + d) / length)
        white, scale = white_sigmas[record], pink_sigmas[record] / deviation if deviation else 0.0
        for i in range(length):
            noise[record, i] = noise[record, i] * white + row[i] * scale
