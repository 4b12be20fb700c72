"""Absorption by resolved lines, gathered into a few terms for each bin of the spectrum.

The built-in lines of ¹²C¹⁶O₂ near 2 µm follow from a few constants for each band, which are fitted
to HITRAN2020 (Gordon et al., JQSRT 277, 107949, 2022). The hot bands' weak Q branches are left out.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from spectrove.array_types import Floats, Integers
from spectrove.atmosphere.model.gases import LinearAbsorber
from spectrove.atmosphere.model.profile import STANDARD_HPA, Slabs, interpolated
from spectrove.atmosphere.model.scenarios import WING_CM1, Scenario
from spectrove.numerics.elementary import exp_each, log_each
from spectrove.numerics.molecules import SECOND_RADIATION
from spectrove.numerics.voigt import add_profiles, line_profiles

# 0.0025 cm⁻¹ apart in scenario B, where the narrowest line is 0.008 cm⁻¹ wide.
_POINTS_PER_BIN = 40
# Points of a bin form a group where log(1 + depth) agrees to this for each gas.
_GROUP_STEP = 0.2
# Water may be some times its standard amount, so its groups are finer.
_WATER_RANGE = 3.0
# No light passes deeper gas; and a group whose depths spread by less needs just one term.
_OPAQUE, _UNIFORM = 40.0, 0.005


def spectral_terms(
    scenario: Scenario, slabs: Slabs, lists: Mapping[str, Floats]
) -> tuple[Integers, Floats, list[LinearAbsorber]]:
    """Monochromatic points that stand for a spectrum: their bins, shares of those, and absorbers.

    Each group of similar points in a bin gives two, with the group's mean and variance of depth.
    """
    offsets = ((np.arange(_POINTS_PER_BIN) + 0.5) / _POINTS_PER_BIN - 0.5) * scenario.step_cm1
    wavenumbers = (scenario.wavenumbers[:, None] - offsets).ravel()
    depths = {gas: _depths(gas, lines, wavenumbers, slabs) for gas, lines in lists.items()}
    total = np.cumsum([depth[-1] for depth in depths.values()], axis=0)[-1]
    bins = np.arange(len(wavenumbers)) // _POINTS_PER_BIN

    groups = bins
    for gas, depth in depths.items():
        column = np.minimum(depth[-1] * (_WATER_RANGE if gas == "H2O" else 1.0), _OPAQUE)
        groups = _split(groups, (log_each(1 + column) / _GROUP_STEP).astype(np.intp))
    mean = _means(groups, total)[groups]
    spread = np.sqrt(_means(groups, np.square(total - mean)))[groups]
    upper = (total > mean) & (spread > _UNIFORM)
    halves = _split(groups, upper.astype(np.intp))

    # The halves' means lie too close together, so each half is scaled to move them apart.
    offset = _means(halves, total)[halves] - mean
    between = np.sqrt(_means(groups, np.square(offset)))[groups]
    stretch = np.where(spread > _UNIFORM, spread / (between + math.ulp(1.0)), 1.0)
    scale = np.clip((mean + stretch * offset) / (mean + offset + 1e-300), 0.5, 2)
    absorbers = [
        LinearAbsorber(gas, np.array([_means(halves, scale * level) for level in depth]))
        for gas, depth in depths.items()
    ]
    _, first, counts = np.unique(halves, return_index=True, return_counts=True)
    return bins[first], counts / _POINTS_PER_BIN, absorbers


def _depths(gas: str, lines: Floats, wavenumbers: Floats, slabs: Slabs) -> Floats:
    """The optical depth above each level."""
    pressure = slabs.pressure_hpa / STANDARD_HPA
    states = slabs.temperature, pressure, slabs.fractions[gas], slabs.column(gas)
    depths = np.zeros((len(pressure), len(wavenumbers)))
    for depth, profiles in zip(depths, line_profiles(gas, lines, *states), strict=True):
        add_profiles(depth, wavenumbers, profiles, WING_CM1)
    return slabs.above(depths)


def _split(groups: Integers, by: Integers) -> Integers:
    return np.unique(groups * (by.max() + 1) + by, return_inverse=True)[1]


def _means(groups: Integers, values: Floats) -> Floats:
    return np.asarray(np.bincount(groups, values) / np.bincount(groups))


class _State(NamedTuple):
    """A vibrational state, in cm⁻¹."""

    energy: float
    rotation: float
    distortion: float

    def at(self, j: Floats) -> Floats:
        square = j * (j + 1)
        return self.energy + square * (self.rotation - self.distortion * square)


class _VibrationalBand(NamedTuple):
    lower: _State
    upper: _State
    intensity: float
    """At 296 K, in cm⁻¹/(molecule cm⁻²)."""
    bend: int = 0
    """The angular momentum of the bending vibration."""
    first_j: int = 0
    """Every other J of the lower state is missing, as the two oxygen nuclei are alike."""


_GROUND = _State(0.0, 0.3902188, 1.333e-7)
_01101E, _01101F = _State(667.38, 0.3906389, 1.352e-7), _State(667.38, 0.3912545, 1.36e-7)
_02201 = _State(1335.131, 0.391669, 1.39e-7)
_10002, _10001 = _State(1285.409, 0.3904799, 1.557e-7), _State(1388.185, 0.3901869, 1.137e-7)
_BANDS = (
    _VibrationalBand(_GROUND, _State(4977.837, 0.3865238, 1.305e-7), 3.401e-20),  # 20012
    _VibrationalBand(_GROUND, _State(4853.624, 0.3881917, 1.780e-7), 7.179e-21),  # 20013
    _VibrationalBand(_01101E, _State(5632.764, 0.3870152, 1.324e-7), 1.174e-21, 1, 1),  # 21112
    _VibrationalBand(_01101F, _State(5632.764, 0.3881171, 1.348e-7), 1.174e-21, 1, 2),
    _VibrationalBand(_01101E, _State(5475.020, 0.3880517, 1.463e-7), 3.095e-22, 1, 1),  # 21113
    _VibrationalBand(_01101F, _State(5475.075, 0.3894340, 1.743e-7), 3.342e-22, 1, 2),
    _VibrationalBand(_02201, _State(6288.491, 0.3884829, 1.476e-7), 4.297e-23, 2, 2),  # 22212
    _VibrationalBand(_02201, _State(6288.495, 0.3884678, 1.389e-7), 4.298e-23, 2, 3),
    _VibrationalBand(_10002, _State(6227.919, 0.3866995, 1.646e-7), 1.285e-22),  # 30013
    _VibrationalBand(_10001, _State(6347.853, 0.3864485, 0.943e-7), 8.029e-23),  # 30012
    _VibrationalBand(_10002, _State(6075.984, 0.3888902, 2.029e-7), 3.440e-23),  # 30014
)
_LAST_J = 80
_HERMAN_WALLIS = 4e-4
# By |m|: air width, self width, temperature exponent and pressure shift.
_SHAPE_NODES = np.array([1.0, 7, 13, 25, 43, 85])
_SHAPES = np.array(
    [
        [0.0949, 0.0822, 0.0766, 0.0705, 0.0668, 0.0550],
        [0.127, 0.112, 0.104, 0.093, 0.078, 0.064],
        [0.69, 0.68, 0.68, 0.72, 0.75, 0.64],
        [-0.0024, -0.0032, -0.0041, -0.0052, -0.0064, -0.0082],
    ]
)


def carbon_dioxide_lines() -> Floats:
    """With the columns of `hitran.COLUMNS`."""
    found = []
    for band in _BANDS:
        j = np.arange(band.first_j, _LAST_J, 2.0)
        falling = j[j > band.bend]
        lower, upper = np.concatenate([falling, j]), np.concatenate([falling - 1, j + 1])
        m, energy = np.concatenate([-falling, j + 1]), band.lower.at(lower)
        position = band.upper.at(upper) - energy
        population = exp_each(SECOND_RADIATION / 296 * (band.lower.energy - energy))
        population *= 2 * band.lower.rotation * SECOND_RADIATION / 296
        honl_london = (m * m - band.bend**2) / abs(m)
        intensity = band.intensity * population * honl_london * (1 + _HERMAN_WALLIS * m)
        intensity *= position / (band.upper.energy - band.lower.energy)
        shapes = (interpolated(abs(m), _SHAPE_NODES, row) for row in _SHAPES)
        found.append(np.column_stack([position, intensity, *shapes, energy]))
    return np.concatenate(found)
