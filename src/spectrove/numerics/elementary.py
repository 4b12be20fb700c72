"""Exponential, logarithm, sine and cosine, to a few units in the last place.

The scalar functions have no branches, so loops that call them vectorise. The `_each` functions
take arrays, for callers outside kernels.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from spectrove.array_types import Floats
from spectrove.numerics.compiling import inlined, kernel
from spectrove.numerics.machine import bits_of, from_bits

# Adding this rounds to a whole number, which then stands in the lowest bits.
_ROUNDER = float(3 << 51)
# ln 2 in two parts. The first has so few bits that its whole multiples are exact.
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_SQRT_HALF_BITS = np.uint64(0x3FE6A09E667F3BCD)
_ONE_BITS = np.uint64(0x3FF0000000000000)
_MANTISSA_BITS = np.uint64(52)

_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(2, 14))
_ATANH_SERIES = tuple(2 / k for k in range(3, 27, 2))
_SINE_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(12))


@inlined
def _series(c: tuple[float, ...], x: float) -> float:
    """Twelve terms of a power series, grouped so that few steps wait on each other."""
    x2 = x * x
    x4 = x2 * x2
    low = (c[0] + c[1] * x) + x2 * (c[2] + c[3] * x)
    middle = (c[4] + c[5] * x) + x2 * (c[6] + c[7] * x)
    high = (c[8] + c[9] * x) + x2 * (c[10] + c[11] * x)
    return low + x4 * (middle + x4 * high)


@inlined
def nearest_whole(x: float) -> float:
    """`x` rounded, halves to even. `|x|` must be under 2⁵¹."""
    return (x + _ROUNDER) - _ROUNDER


@inlined
def exp(x: float) -> float:
    """eˣ. It is 0 below x = −708, and stops growing at x = 709."""
    bounded = 709.0 if x > 709.0 else x
    shifted = bounded * (1 / (_LN2_HIGH + _LN2_LOW)) + _ROUNDER
    twos = shifted - _ROUNDER
    rest = (bounded - twos * _LN2_HIGH) - twos * _LN2_LOW
    scale: float = from_bits((bits_of(shifted) << _MANTISSA_BITS) + _ONE_BITS)
    value = (1.0 + (rest + rest * rest * _series(_EXP_SERIES, rest))) * scale
    return 0.0 if x < -708.0 else value


@inlined
def log(x: float) -> float:
    """The natural logarithm of a positive, finite `x` above 1e-307."""
    exponent = (bits_of(x) + (_ONE_BITS - _SQRT_HALF_BITS)) >> _MANTISSA_BITS
    excess: float = from_bits(bits_of(x) - (exponent << _MANTISSA_BITS) + _ONE_BITS) - 1.0
    twos: float = from_bits(bits_of(_ROUNDER) + exponent) - (_ROUNDER + 1023.0)
    s = excess / (2.0 + excess)
    tail = s * (s * s * _series(_ATANH_SERIES, s * s) - excess)
    return twos * _LN2_HIGH + (excess + (tail + twos * _LN2_LOW))


@inlined
def power(base: float, exponent: float) -> float:
    """`base ** exponent`, for a positive base."""
    return exp(exponent * log(base))


@inlined
def cos_turns(turns: float) -> float:
    """cos(2π·turns)."""
    angle = math.tau * (0.25 - abs(turns - nearest_whole(turns)))
    return angle * _series(_SINE_SERIES, angle * angle)


@inlined
def sin_turns(turns: float) -> float:
    """sin(2π·turns)."""
    part = turns - nearest_whole(turns)
    angle = math.tau * (part if abs(part) < 0.25 else math.copysign(0.5, part) - part)
    return angle * _series(_SINE_SERIES, angle * angle)


def _elementwise(function: Callable[[float], float]) -> Callable[[ArrayLike], Floats]:
    """`function` for arrays. Unlike `numba.vectorize`, it uses the cache of `kernel`."""

    def in_place(values: Floats) -> None:
        for i in range(values.size):
            values[i] = function(values[i])

    in_place.__qualname__ = f"{function.__name__}_each"  # The cache tells kernels apart by this.
    compiled = kernel(in_place)

    def each(values: ArrayLike) -> Floats:
        result = np.array(values, np.float64, order="C")
        compiled(result.reshape(-1))
        return result

    return each


exp_each, log_each, sin_turns_each = map(_elementwise, (exp, log, sin_turns))


def cos_turns_each(turns: ArrayLike) -> Floats:
    return sin_turns_each(np.add(turns, 0.25))
