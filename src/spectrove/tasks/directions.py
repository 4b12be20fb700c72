"""Means of directions, with the same bits on every CPU."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Angles = NDArray[np.floating[Any]]

_SHORTEST_MEAN = 1e-9
_ITERATIONS = 5


def circular(mean: Callable[[Angles], Angles], values: Angles, turn: float) -> Angles:
    """`mean(values)`, or for directions the direction of their unit vectors' mean.

    `turn` is a full circle in the units of `values`, and 0 if they are not directions.

    >>> circular(np.mean, np.array([350.0, 20.0]), 360).item()
    5.0
    """
    if not turn:
        return mean(values)
    cosines, sines = components(values, turn)
    return direction_of(mean(cosines), mean(sines), turn)


def components(directions: Angles, turn: float) -> tuple[Angles, Angles]:
    """The cosine and the sine of each direction, and NaN for NaN."""
    from spectrove.numerics.elementary import cos_turns_each, sin_turns_each

    turns = np.asarray(directions, np.float64) / turn
    is_gap, turns = np.isnan(turns), np.nan_to_num(turns)
    cosines, sines = cos_turns_each(turns), sin_turns_each(turns)
    return np.where(is_gap, np.nan, cosines), np.where(is_gap, np.nan, sines)


def direction_of(cosines: Angles, sines: Angles, turn: float) -> Angles:
    """The direction of each vector, from 0 to `turn`. It is NaN where directions have cancelled."""
    length = np.sqrt(cosines * cosines + sines * sines)
    length = np.where(length > _SHORTEST_MEAN, length, np.nan)
    # `arctan2` differs between CPUs. Each step here takes an error e to e − sin e.
    turns = np.where(cosines < 0, 0.5, 0.0)
    for _ in range(_ITERATIONS):
        cosine, sine = components(turns, 1)
        turns = turns + (sines * cosine - cosines * sine) / (2 * np.pi * length)
    directions = np.round(turns % 1 * turn, 9)
    return np.where(np.isnan(length), np.nan, np.where(directions < turn, directions, 0.0))
