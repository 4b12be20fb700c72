"""The inverse Fourier transform of real signals, of any length."""

import functools
import math
from typing import Any

import numpy as np

from spectrove.array_types import Floats, Integers
from spectrove.numerics.compiling import inlined, kernel
from spectrove.numerics.elementary import cos_turns_each, sin_turns_each
from spectrove.numerics.machine import LANES, load, spread, store

# Four complex numbers, as the lanes of their real parts and of their imaginary parts.
_Four = tuple[Any, Any]

_COS_FIFTH, _COS_TWO_FIFTHS = (math.sqrt(5) - 1) / 4, -(math.sqrt(5) + 1) / 4
_SIN_FIFTH, _SIN_TWO_FIFTHS = math.sqrt((5 + math.sqrt(5)) / 8), math.sqrt((5 - math.sqrt(5)) / 8)

Plan = tuple[Floats, Floats, Floats]
"""Points on the unit circle for the complex transform, then for folding a real signal into it or
for its chirp, and last the chirp's spectrum, which is empty where the signal is folded."""


@functools.lru_cache(maxsize=4)
def plan(length: int) -> Plan:
    # Only products of twos and fives divide a power of ten.
    if length % (2 * LANES) == 0 and pow(10, length.bit_length(), length) == 0:
        half = np.arange(length // 2)
        return _circle(half, len(half)), _circle(half, length), np.empty((0, 2))
    bins = length // 2 + 1
    size = 1 << (length + bins + LANES).bit_length()
    circle = _circle(np.arange(size), size)
    chirp = _circle(np.arange(length) ** 2 % (2 * length), 2 * length)
    response, lags = np.zeros((2, size)), np.arange(1 - bins, length)
    response[:, lags] = chirp[:, np.abs(lags)] * [[1 / size], [-1 / size]]
    return circle, chirp, _transform(response, circle)


def _circle(steps: Integers, count: int) -> Floats:
    return np.stack([cos_turns_each(steps / count), sin_turns_each(steps / count)])


@kernel
def inverse_real(spectrum: Floats, length: int, plan: Plan) -> Floats:
    """`length * irfft(re + 1j * im, length)`, for a spectrum shaped (2, length // 2 + 1)."""
    circle, turns, response = plan
    if response.size:
        return _by_chirp(spectrum, circle, turns, response)
    # The even and the odd samples are the two parts of a complex signal half as long.
    re, im, half = spectrum[0], spectrum[1], length // 2
    folded = np.empty((2, half))
    for k in range(half):
        mirror = np.uint64(half - k)
        odd_re, odd_im = re[k] - re[mirror], im[k] + im[mirror]
        folded[0, k] = (re[k] + re[mirror]) - (odd_re * turns[1, k] + odd_im * turns[0, k])
        folded[1, k] = (im[k] - im[mirror]) + (odd_re * turns[0, k] - odd_im * turns[1, k])
    folded[0, 0], folded[1, 0] = re[0] + re[half], re[0] - re[half]
    return _transform(folded, circle).reshape(length)


@inlined
def _by_chirp(spectrum: Floats, circle: Floats, chirp: Floats, response: Floats) -> Floats:
    """Bluestein's method: a convolution, done with transforms whose size is a power of two."""
    length, size = chirp.shape[1], len(response)
    values = np.zeros((2, size))
    for k in range(spectrum.shape[1]):
        weight = 2.0 if 0 < 2 * k < length else 1.0
        re, im = weight * spectrum[0, k], weight * spectrum[1, k]
        values[0, k] = re * chirp[0, k] - im * chirp[1, k]
        values[1, k] = re * chirp[1, k] + im * chirp[0, k]
    z = _transform(values, circle)
    # Conjugating before and after turns the transform into its inverse.
    values = np.empty((2, size))
    for k in range(size):
        values[0, k] = z[k, 0] * response[k, 0] - z[k, 1] * response[k, 1]
        values[1, k] = -(z[k, 0] * response[k, 1] + z[k, 1] * response[k, 0])
    z, signal = _transform(values, circle), np.empty(length)
    for j in range(length):
        signal[j] = z[j, 0] * chirp[0, j] + z[j, 1] * chirp[1, j]
    return signal


@kernel
def _transform(values: Floats, circle: Floats) -> Floats:
    """Σₖ zₖ·exp(2πi·jk/size), shaped (j, part), in the memory of `values`, shaped (part, k).

    Each lane takes every fourth point through Stockham's passes, and a last pass joins the lanes.
    """
    re, im, size = values[0], values[1], values.shape[1]
    points, stride = size // LANES, 1
    source, target = np.empty(2 * size), np.empty(2 * size)
    for i in range(points):
        _put(source, i, (load(re, LANES * i), load(im, LANES * i)))
    while stride < points:
        if points // stride % 5 == 0:
            _pass_of_five(source, target, circle, points // 5, stride)
            stride *= 5
        else:
            _pass_of_two(source, target, circle, points // 2, stride)
            stride *= 2
        source, target = target, source
    _join_lanes(source, circle, values.reshape(LANES, points, 2))
    return values.reshape(size, 2)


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
