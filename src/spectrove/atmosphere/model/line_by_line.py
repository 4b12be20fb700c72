"""Absorption by resolved lines, gathered into a few terms for each bin of the spectrum."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spectrove.atmosphere.model.gases import Absorber
from spectrove.atmosphere.model.profile import STANDARD_HPA, Slabs
from spectrove.atmosphere.model.scenarios import WING_CM1, Scenario
from spectrove.numerics.compiling import Floats
from spectrove.numerics.elementary import log_each
from spectrove.numerics.voigt import add_profiles, line_profiles

# 0.0025 cm⁻¹ apart in scenario B, where the narrowest line is 0.008 cm⁻¹ wide.
_POINTS_PER_BIN = 40
# Points of a bin form a group where log(1 + depth) agrees to this for each gas.
_GROUP_STEP = 0.2
# Water may be some times its standard amount, so its groups are finer.
_WATER_RANGE = 3.0
# No light passes deeper gas; and a group whose depths spread by less needs just one term.
_OPAQUE, _UNIFORM = 40.0, 0.005


class Terms(NamedTuple):
    """Monochromatic points that stand for the bins of a spectrum."""

    bins: NDArray[np.intp]
    weights: Floats
    absorbers: list[Absorber]


def terms(scenario: Scenario, slabs: Slabs, lists: Mapping[str, Floats]) -> Terms:
    """Each group of like points gives two terms, with the group's mean and variance of depth."""
    offsets = ((np.arange(_POINTS_PER_BIN) + 0.5) / _POINTS_PER_BIN - 0.5) * scenario.step_cm1
    wavenumbers = (scenario.wavenumbers[:, None] - offsets).ravel()
    depths = {gas: _depths(gas, lines, wavenumbers, slabs) for gas, lines in lists.items()}
    total = np.cumsum([each[-1] for each in depths.values()], axis=0)[-1]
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
    return Terms(
        bins=bins[np.unique(halves, return_index=True)[1]],
        weights=np.bincount(halves) / _POINTS_PER_BIN,
        absorbers=[
            Absorber(gas, np.array([_means(halves, scale * level) for level in depth]))
            for gas, depth in depths.items()
        ],
    )


def _depths(gas: str, lines: Floats, wavenumbers: Floats, slabs: Slabs) -> Floats:
    """The optical depth above each level."""
    pressure = slabs.pressure_hpa / STANDARD_HPA
    states = slabs.temperature, pressure, slabs.fractions[gas], slabs.column(gas)
    depths = np.zeros((len(pressure), len(wavenumbers)))
    for depth, profiles in zip(depths, line_profiles(gas, lines, *states), strict=True):
        add_profiles(depth, wavenumbers, profiles, WING_CM1)
    return slabs.above(depths)


def _split(groups: NDArray[np.intp], by: NDArray[np.intp]) -> NDArray[np.intp]:
    return np.unique(groups * (by.max() + 1) + by, return_inverse=True)[1]


def _means(groups: NDArray[np.intp], values: Floats) -> Floats:
    return np.asarray(np.bincount(groups, values) / np.bincount(groups))
