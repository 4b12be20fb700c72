"""A rough guess of the diffuse functions at every point, which takes the gases in full.

The guess follows light that is scattered once, at any height, along a few directions. Gases absorb
along each whole path, so it suits bands, whose optical depth doesn't add up from layer to layer.
"""

import math

import numpy as np

from spectrove.atmosphere.model.gases import BLOCK, Absorption
from spectrove.atmosphere.model.phases import (
    COSINES,
    STREAMS,
    WEIGHTS,
    Conditions,
    forward_peak,
    phase_functions,
)
from spectrove.atmosphere.model.profile import LAYERS
from spectrove.atmosphere.model.solver import DOWNWARD, PATH, SPHERICAL, UPWARD, mean_between
from spectrove.numerics.compiling import Floats, inlined, kernel
from spectrove.numerics.elementary import exp, power

SUN_DEPTH, VIEW_DEPTH, MOMENT, SECOND_MOMENT = range(4, 8)
"""The rows after the four functions: gas optical depth along the sun's beam, what the way up to
the sensor adds to that, and two sums of the layers' depths with weights that favour low ones."""

# Light that turns back has crossed the gas along two streams. These air masses stand for all pairs.
_BACK = np.array([2.25, 3.7, 8.5, 41.0])
_FAMILIES = 1 + 2 * STREAMS + len(_BACK)
# A family of paths has an air mass above and below the scatterer, a weight for each scatterer, and
# the air mass that the light has crossed before, which counts in a band.
_ABOVE, _BELOW, _AEROSOL, _AIR, _BEFORE, _FUNCTION = range(6)


@kernel
def path_families(conditions: Conditions, phases: Floats) -> Floats:
    """The families, weighted as the solver's streams are by the phase matrices of mode 0."""
    families = np.zeros((_FAMILIES, 6))
    aerosol, air = phase_functions(conditions)
    families[0, _ABOVE], families[0, _FUNCTION] = 1 / conditions.sun + 1 / conditions.sensor, PATH
    families[0, _AEROSOL], families[0, _AIR] = aerosol / conditions.sensor, air / conditions.sensor
    back = families[1 + 2 * STREAMS :]
    for f in range(len(_BACK)):
        back[f, _BELOW], back[f, _FUNCTION] = _BACK[f], SPHERICAL
    for i in range(STREAMS):
        down, up = families[1 + i], families[1 + STREAMS + i]
        down[_FUNCTION], up[_FUNCTION] = DOWNWARD, UPWARD
        down[_ABOVE], up[_ABOVE], up[_BEFORE] = (
            1 / conditions.sun,
            1 / conditions.sensor,
            1 / conditions.sun,
        )
        down[_BELOW] = up[_BELOW] = 1 / COSINES[i]
        for kind in range(2):
            even, odd, weight = phases[kind, 0], phases[kind, 1], _AEROSOL + kind
            down[weight] = (
                math.pi * WEIGHTS[i] * (even[i, STREAMS] + odd[i, STREAMS]) / conditions.sun
            )
            up[weight] = (even[STREAMS, i] + odd[STREAMS, i]) / (2 * conditions.sensor)
            for j in range(STREAMS):
                air_mass, f = 1 / COSINES[i] + 1 / COSINES[j], 0
                while f < len(_BACK) - 2 and _BACK[f + 1] < air_mass:
                    f += 1
                # Split between two families so as to be right in deep gas, as 1/air mass.
                part = (1 / _BACK[f] - 1 / air_mass) / (1 / _BACK[f] - 1 / _BACK[f + 1])
                back[f, weight] += WEIGHTS[i] * (even[i, j] - odd[i, j]) * (1 - part)
                back[f + 1, weight] += WEIGHTS[i] * (even[i, j] - odd[i, j]) * part
    return families


@inlined
def _raised(amount: float, exponent: float) -> float:
    return power(amount, exponent) if amount > 1e-300 else 0.0


@kernel
def _band_paths(
    conditions: Conditions, families: Floats, gases: Absorption, lowness: Floats
) -> Floats:
    """What multiplies a band's strength, by family and level; then for the four last rows."""
    paths = np.zeros((len(gases.exponents), _FAMILIES + 1, LAYERS + 1))
    both = 1 / conditions.sun + 1 / conditions.sensor
    for band in range(len(paths)):
        exponent, whole = gases.exponents[band], gases.amounts[band, LAYERS]
        for f in range(_FAMILIES):
            before = families[f, _BEFORE] * whole
            start = _raised(before, exponent)
            for level in range(LAYERS + 1):
                above = gases.amounts[band, level]
                path = families[f, _ABOVE] * above + families[f, _BELOW] * (whole - above)
                paths[band, f, level] = _raised(before + path, exponent) - start
            if families[f, _FUNCTION] == SPHERICAL:
                # Depth rises steeply from the ground. This line has its mean in the lowest layer.
                slant = (1 - exponent) / (1 + exponent)
                paths[band, f, LAYERS] = slant * paths[band, f, LAYERS - 1]
        rows = paths[band, _FAMILIES]
        rows[0] = _raised(whole / conditions.sun, exponent)
        rows[1] = _raised(whole * both, exponent) - rows[0]
        # Further scattering meets the band as it absorbs at the end of the direct path.
        slope = exponent * (rows[0] + rows[1]) / (whole * both + 1e-300)
        for layer in range(LAYERS):
            depth = slope * (gases.amounts[band, layer + 1] - gases.amounts[band, layer])
            rows[2] += depth * lowness[layer]
            rows[3] += depth * lowness[layer] * lowness[layer]
    return paths


@kernel
def guess(
    conditions: Conditions,
    families: Floats,
    gases: Absorption,
    aerosol: Floats,
    air: Floats,
    shares: Floats,
    lowness: Floats,
) -> Floats:
    """The eight rows, shaped (block, row, point), for optical depths shaped (block, point).

    `shares` are each layer's parts of the aerosol and the air, and `lowness` its weight.
    """
    paths = _band_paths(conditions, families, gases, lowness)
    rows = np.zeros((len(air), 8, BLOCK))
    above = np.empty((LAYERS + 1, BLOCK))
    depth, passed = np.empty((LAYERS + 1, BLOCK)), np.empty((LAYERS + 1, BLOCK))
    all_depths, all_passed = depth.reshape(-1), passed.reshape(-1)
    forward = forward_peak(conditions)
    for block in range(len(rows)):
        out = rows[block]
        for level in range(LAYERS + 1):
            for p in range(BLOCK):
                above[level, p] = 0.0
            for absorber in range(len(gases.factors)):
                factor = gases.factors[absorber]
                for p in range(BLOCK):
                    above[level, p] += factor * gases.depths[block, absorber, level, p]
        for layer in range(LAYERS):
            low = lowness[layer]
            for p in range(BLOCK):
                weighted = (above[layer + 1, p] - above[layer, p]) * low
                out[MOMENT, p] += weighted
                out[SECOND_MOMENT, p] += weighted * low
        for p in range(BLOCK):
            out[SUN_DEPTH, p] = above[LAYERS, p] / conditions.sun
            out[VIEW_DEPTH, p] = above[LAYERS, p] / conditions.sensor
        _add_bands(out[SUN_DEPTH:], gases, block, paths, _FAMILIES)
        for p in range(BLOCK):
            out[DOWNWARD, p] = (
                forward * aerosol[block, p] * exp(-out[SUN_DEPTH, p]) / conditions.sun
            )
            out[UPWARD, p] = (
                forward * aerosol[block, p] * exp(-out[VIEW_DEPTH, p]) / conditions.sensor
            )

        for f in range(_FAMILIES):
            below, function = families[f, _BELOW], int(families[f, _FUNCTION])
            excess = families[f, _ABOVE] - below
            for level in range(LAYERS + 1):
                for p in range(BLOCK):
                    depth[level, p] = excess * above[level, p] + below * above[LAYERS, p]
            _add_bands(depth, gases, block, paths, f)
            for k in range(all_depths.size):
                all_passed[k] = exp(-all_depths[k])
            for layer in range(LAYERS):
                of_aerosol = families[f, _AEROSOL] * shares[0, layer]
                of_air = families[f, _AIR] * shares[1, layer]
                for p in range(BLOCK):
                    step = depth[layer + 1, p] - depth[layer, p]
                    mean = mean_between(passed[layer, p], passed[layer + 1, p], step)
                    scattered = of_aerosol * aerosol[block, p] + of_air * air[block, p]
                    out[function, p] += scattered * mean
    return rows


@kernel
def _add_bands(depth: Floats, gases: Absorption, block: int, paths: Floats, family: int) -> None:
    for band in range(len(paths)):
        if gases.present[block, band]:
            for row in range(len(depth)):
                path = paths[band, family, row]
                for p in range(BLOCK):
                    depth[row, p] += path * gases.strengths[block, band, p]
