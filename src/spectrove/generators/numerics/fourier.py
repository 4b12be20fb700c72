"""The inverse Fourier transform of real signals, of any length."""

import functools
import math
from typing import Any

import numpy as np

from spectrove.generators.numerics.compiling import Floats, inlined, kernel
from spectrove.generators.numerics.elementary import cos_turns_each, sin_turns_each
from spectrove.generators.numerics.machine import LANES, load, spread, store

# Four complex numbers, as the lanes of their real parts and of their imaginary parts.
_Four = tuple[Any, Any]

_COS_FIFTH, _COS_TWO_FIFTHS = (math.sqrt(5) - 1) / 4, -(math.sqrt(5) + 1) / 4
_SIN_FIFTH, _SIN_TWO_FIFTHS = math.sqrt((5 + math.sqrt(5)) / 8), math.sqrt((5 - math.sqrt(5)) / 8)


def inverse_real(spectra: Floats, length: int) -> Floats:
    """`length * irfft(re + 1j * im, length)`, for spectra shaped (row, 2, length // 2 + 1)."""
    # Only products of twos and fives divide a power of ten.
    if length % (2 * LANES) or pow(10, length.bit_length(), length):
        return _by_chirp(spectra, length)
    folded = np.empty((len(spectra), 2, length // 2))
    _fold(spectra, _circle(length), folded)
    _transform(folded, _circle(length // 2))
    return folded.reshape(-1, length)


@functools.lru_cache(maxsize=8)
def _circle(count: int) -> Floats:
    turns = np.arange(count) / count
    return np.stack([cos_turns_each(turns), sin_turns_each(turns)])


def _by_chirp(spectra: Floats, length: int) -> Floats:
    """Bluestein's method: a convolution, done with transforms whose size is a power of two."""
    bins = spectra.shape[2]
    size = 1 << (length + bins + LANES).bit_length()
    chirp = _circle(2 * length)[:, np.arange(length) ** 2 % (2 * length)]
    conjugate = np.array([[1.0], [-1.0]])

    def product(a: Floats, b: Floats) -> Floats:  # NumPy's complex product may fuse operations.
        a_re, a_im, b_re, b_im = a[..., 0, :], a[..., 1, :], b[..., 0, :], b[..., 1, :]
        return np.stack([a_re * b_re - a_im * b_im, a_re * b_im + a_im * b_re], axis=-2)

    def transformed(values: Floats) -> Floats:
        values = np.ascontiguousarray(values)
        _transform(values, _circle(size))
        return values.reshape(-1, size, 2).swapaxes(1, 2)

    signal, response = np.zeros((len(spectra), 2, size)), np.zeros((1, 2, size))
    signal[:, :, :bins] = product(spectra, chirp[:, :bins])
    signal[:, :, 1 : (length + 1) // 2] *= 2
    lags = np.arange(1 - bins, length)
    response[0][:, lags] = chirp[:, np.abs(lags)] * conjugate
    spectrum = product(transformed(signal), transformed(response))
    convolved = transformed(spectrum * conjugate)[:, :, :length] * conjugate
    return np.ascontiguousarray(product(convolved, chirp)[:, 0] / size)


@kernel
def _fold(spectra: Floats, circle: Floats, folded: Floats) -> None:
    """The spectrum of the complex signal whose parts are the even and the odd samples."""
    half = folded.shape[2]
    for row in range(len(spectra)):
        re, im = spectra[row, 0], spectra[row, 1]
        for k in range(half):
            mirror = np.uint64(half - k)
            odd_re, odd_im = re[k] - re[mirror], im[k] + im[mirror]
            cos, sin = circle[0, k], circle[1, k]
            folded[row, 0, k] = (re[k] + re[mirror]) - (odd_re * sin + odd_im * cos)
            folded[row, 1, k] = (im[k] - im[mirror]) + (odd_re * cos - odd_im * sin)
        folded[row, 0, 0], folded[row, 1, 0] = re[0] + re[half], re[0] - re[half]


@kernel
def _transform(values: Floats, circle: Floats) -> None:
    """Σₖ zₖ·exp(2πi·jk/size) in place, from (row, part, k) to (row, j, part).

    Each lane takes every fourth point through Stockham's passes, and a last pass joins the lanes.
    """
    size = values.shape[2]
    points = size // LANES
    source, target = np.empty(2 * size), np.empty(2 * size)
    for row in range(len(values)):
        re, im = values[row, 0], values[row, 1]
        for i in range(points):
            _put(source, i, (load(re, LANES * i), load(im, LANES * i)))
        stride = 1
        while stride < points:
            if points // stride % 5 == 0:
                _pass_of_five(source, target, circle, points // 5, stride)
                stride *= 5
            else:
                _pass_of_two(source, target, circle, points // 2, stride)
                stride *= 2
            source, target = target, source
        _join_lanes(source, circle, values[row].reshape(4, points, 2))


@inlined
def _get(row: Floats, point: int) -> _Four:
    return load(row, 2 * LANES * point), load(row, 2 * LANES * point + LANES)


@inlined
def _put(row: Floats, point: int, z: _Four) -> None:
    store(row, 2 * LANES * point, z[0])
    store(row, 2 * LANES * point + LANES, z[1])


@inlined
def _turned(z: _Four, circle: Floats, angle: int) -> _Four:
    cos, sin = spread(circle[0, np.uint64(angle)]), spread(circle[1, np.uint64(angle)])
    return z[0] * cos - z[1] * sin, z[0] * sin + z[1] * cos


@inlined
def _sum_and_difference(a: _Four, b: _Four) -> tuple[_Four, _Four]:
    return (a[0] + b[0], a[1] + b[1]), (a[0] - b[0], a[1] - b[1])


@inlined
def _blend(a: _Four, of_a: float, b: _Four, of_b: float) -> _Four:
    x, y = spread(of_a), spread(of_b)
    return a[0] * x + b[0] * y, a[1] * x + b[1] * y


@inlined
def _pass_of_two(source: Floats, target: Floats, circle: Floats, part: int, stride: int) -> None:
    for start in range(0, part, stride):
        for i in range(start, start + stride):
            even, odd = _sum_and_difference(_get(source, i), _get(source, i + part))
            _put(target, i + start, even)
            _put(target, i + start + stride, _turned(odd, circle, LANES * start))


@inlined
def _pass_of_five(source: Floats, target: Floats, circle: Floats, part: int, stride: int) -> None:
    for start in range(0, part, stride):
        for i in range(start, start + stride):
            z, place = _get(source, i), i + 4 * start
            a, c = _sum_and_difference(_get(source, i + part), _get(source, i + 4 * part))
            b, d = _sum_and_difference(_get(source, i + 2 * part), _get(source, i + 3 * part))
            _put(target, place, (z[0] + a[0] + b[0], z[1] + a[1] + b[1]))
            for k in range(1, 3):
                even = _blend(a, _COS_FIFTH, b, _COS_TWO_FIFTHS)
                odd = _blend(c, _SIN_FIFTH, d, _SIN_TWO_FIFTHS)
                if k == 2:
                    even = _blend(a, _COS_TWO_FIFTHS, b, _COS_FIFTH)
                    odd = _blend(c, _SIN_TWO_FIFTHS, d, -_SIN_FIFTH)
                re, im = z[0] + even[0], z[1] + even[1]
                ahead = _turned((re - odd[1], im + odd[0]), circle, LANES * start * k)
                behind = _turned((re + odd[1], im - odd[0]), circle, LANES * start * (5 - k))
                _put(target, place + k * stride, ahead)
                _put(target, place + (5 - k) * stride, behind)


@inlined
def _lane(source: Floats, circle: Floats, point: int, lane: int) -> tuple[float, float]:
    re, im = source[np.uint64(8 * point + lane)], source[np.uint64(8 * point + lane + 4)]
    cos, sin = circle[0, np.uint64(point * lane)], circle[1, np.uint64(point * lane)]
    return re * cos - im * sin, re * sin + im * cos


@inlined
def _join_lanes(source: Floats, circle: Floats, quarters: Floats) -> None:
    for k in range(quarters.shape[1]):
        a = source[8 * k], source[8 * k + 4]
        b, c = _lane(source, circle, k, 1), _lane(source, circle, k, 2)
        d = _lane(source, circle, k, 3)
        sum_re, sum_im, odd_re, odd_im = a[0] + c[0], a[1] + c[1], b[0] + d[0], b[1] + d[1]
        quarters[0, k, 0], quarters[0, k, 1] = sum_re + odd_re, sum_im + odd_im
        quarters[2, k, 0], quarters[2, k, 1] = sum_re - odd_re, sum_im - odd_im
        gap_re, gap_im, odd_re, odd_im = a[0] - c[0], a[1] - c[1], d[1] - b[1], b[0] - d[0]
        quarters[1, k, 0], quarters[1, k, 1] = gap_re + odd_re, gap_im + odd_im
        quarters[3, k, 0], quarters[3, k, 1] = gap_re - odd_re, gap_im - odd_im
