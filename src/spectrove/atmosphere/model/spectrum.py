"""The diffuse functions at thousands of points, from a few dozen runs of the solver.

First, `_guess` follows light that is scattered once, at any height, along a few directions. Gases
absorb along each whole path, so it suits bands, whose optical depth doesn't add up over layers.

The ratio of the solver's result to that guess changes slowly with wavelength, with the depth of
the gas and with how low it lies. So it is found on a small grid of those three, and its logarithm
is interpolated by one polynomial, which has no kinks for an emulator to stumble on.
"""

import math

import numpy as np

from spectrove.array_types import Floats
from spectrove.atmosphere.model import solver
from spectrove.atmosphere.model.gases import BLOCK, Absorption, Gases, LinearAbsorber, in_blocks
from spectrove.atmosphere.model.profile import LAYERS, rayleigh_depth, scatterers_above, share_above
from spectrove.atmosphere.model.solver import DOWNWARD, PATH, SPHERICAL, STREAMS, UPWARD, Scene
from spectrove.numerics.compiling import inlined, kernel
from spectrove.numerics.elementary import cos_turns_each, exp, exp_each, log, log_each, power
from spectrove.numerics.machine import LANES, load, spread, store

SUN_DEPTH, VIEW_DEPTH, MOMENT, SECOND_MOMENT = range(4, 8)
"""The rows after the four functions: gas optical depth along the sun's beam, what the way up to
the sensor adds to that, and two sums of the layers' depths with weights that favour low ones."""

# Light that turns back has crossed the gas along two streams. These air masses stand for all pairs.
_BACK = np.array([2.25, 3.7, 8.5, 41.0])
_FAMILIES = 1 + 2 * STREAMS + len(_BACK)
# A family of paths has an air mass above and below the scatterer, a weight for each scatterer, and
# the air mass that the light has crossed before, which counts in a band.
_ABOVE, _BELOW, _AEROSOL, _AIR, _BEFORE, _FUNCTION = range(6)

_DEPTHS, _SHAPES = 5, 3
# No gas at all, then each depth in each shape.
_CASES = 1 + _DEPTHS * _SHAPES
# The depth's coordinate is log(1 + moment/_THIN), and stops growing near a moment of _THICK.
_THIN, _THICK = 0.1, 2.6
_LOWNESS_SCALE_KM = 4.0
# The grid's gas is a blend of two that thin out with these scale heights.
_HIGH_KM, _LOW_KM = 10.0, 1.5
_REFERENCE_NM = 550.0


class Spectrum:
    """All that is the same for every atmosphere, at a set of wavelengths.

    `solved` is the number of wavelengths in the solver's grid.
    """

    def __init__(self, wavelength_nm: Floats, solved: int) -> None:
        logs = log_each(wavelength_nm)
        chebyshev = (1 - cos_turns_each((np.arange(solved) + 0.5) / (2 * solved))) / 2
        nodes = logs.min() + (logs.max() - logs.min()) * chebyshev
        weights = np.ones((solved, len(logs)))
        for i, j in np.argwhere(~np.eye(solved, dtype=bool)):
            weights[i] *= (logs - nodes[j]) / (nodes[i] - nodes[j])
        self._node_weights = in_blocks(weights)
        self._points = _Points(wavelength_nm)
        self._grid = _Points(np.repeat(exp_each(nodes), _CASES))

        # A layer's "lowness" is its weight in the moments, which is largest near the ground.
        above = share_above(_LOWNESS_SCALE_KM)
        lowness = (above[1:] + above[:-1]) / 2
        self._layers = np.vstack([np.diff(scatterers_above()), lowness])
        high, low = (share_above(scale) for scale in (_HIGH_KM, _LOW_KM))
        high, low = (gas / math.fsum(np.diff(gas) * lowness) for gas in (high, low))
        shapes = [high + part * (low - high) for part in np.linspace(0, 1, _SHAPES)]
        self._shape_nodes = np.array([math.fsum(np.diff(s) * lowness * lowness) for s in shapes])
        steps = (1 - cos_turns_each(np.arange(_DEPTHS + 1) / (2 * _DEPTHS + 1))) / 2
        self._depth_nodes = steps * log_each(1 + _THICK / _THIN)
        moments = _THIN * (exp_each(self._depth_nodes[1:]) - 1)
        cases = [0 * high, *(moment * shape for moment in moments for shape in shapes)]
        gas = np.tile(np.transpose(cases), solved)
        self._grid_gas = np.diff(gas, axis=0)
        self._grid_absorption = Gases([LinearAbsorber("", gas)]).standard

    def rows(self, scene: Scene, gases: Absorption) -> tuple[Floats, Floats]:
        """The rows of `_guess` with the functions corrected; and the depth that scatters."""
        cases, on_grid = self._grid_gas.shape[1], self._grid.scatterers(scene)
        aerosol, air = self._layers[:2, :, None] * on_grid.reshape(2, 1, -1)[:, :, :cases]
        solved = solver.solve(scene, aerosol, air, self._grid_gas)
        families = _path_families(scene, solver.phase_matrices(scene)[0])
        rough = _guess(scene, families, self._grid_absorption, on_grid, self._layers)
        ratios = log_each(solved / np.concatenate(rough[:, :4], axis=1)[:, :cases])

        scatterers = self._points.scatterers(scene)
        rows = _guess(scene, families, gases, scatterers, self._layers)
        _correct(rows, ratios, self._node_weights, self._depth_nodes, self._shape_nodes)
        return rows, scatterers[0] + scatterers[1]


class _Points:
    """Wavelengths, in blocks."""

    def __init__(self, wavelength_nm: Floats) -> None:
        blocks = in_blocks(wavelength_nm)
        self._logs, self._air = log_each(blocks / _REFERENCE_NM), rayleigh_depth(blocks)

    def scatterers(self, scene: Scene) -> Floats:
        """The optical depths of the aerosol and the air, shaped (2, block, point)."""
        return np.array([scene.aerosol_depth * exp_each(-scene.angstrom * self._logs), self._air])


@kernel
def _path_families(scene: Scene, phases: Floats) -> Floats:
    """The families, weighted as the solver's streams are by the phase matrices of mode 0."""
    families = np.zeros((_FAMILIES, 6))
    aerosol, air = solver.phase_functions(scene)
    families[0, _ABOVE], families[0, _FUNCTION] = 1 / scene.sun + 1 / scene.sensor, PATH
    families[0, _AEROSOL], families[0, _AIR] = aerosol / scene.sensor, air / scene.sensor
    back = families[1 + 2 * STREAMS :]
    for f in range(len(_BACK)):
        back[f, _BELOW], back[f, _FUNCTION] = _BACK[f], SPHERICAL
    for i in range(STREAMS):
        share = solver.WEIGHTS[i]
        down, up = families[1 + i], families[1 + STREAMS + i]
        down[_FUNCTION], up[_FUNCTION] = DOWNWARD, UPWARD
        down[_ABOVE] = up[_BEFORE] = 1 / scene.sun
        up[_ABOVE] = 1 / scene.sensor
        down[_BELOW] = up[_BELOW] = 1 / solver.COSINES[i]
        for kind in range(2):
            even, odd, weight = phases[kind, 0], phases[kind, 1], _AEROSOL + kind
            down[weight] = math.pi * share * (even[i, STREAMS] + odd[i, STREAMS]) / scene.sun
            up[weight] = (even[STREAMS, i] + odd[STREAMS, i]) / (2 * scene.sensor)
            for j in range(STREAMS):
                air_mass, f = 1 / solver.COSINES[i] + 1 / solver.COSINES[j], 0
                while f < len(_BACK) - 2 and _BACK[f + 1] < air_mass:
                    f += 1
                # Split between two families so as to be right in deep gas, as 1/air mass.
                part = (1 / _BACK[f] - 1 / air_mass) / (1 / _BACK[f] - 1 / _BACK[f + 1])
                back[f, weight] += share * (even[i, j] - odd[i, j]) * (1 - part)
                back[f + 1, weight] += share * (even[i, j] - odd[i, j]) * part
    return families


@inlined
def _raised(amount: float, exponent: float) -> float:
    return power(amount, exponent) if amount > 1e-300 else 0.0


@kernel
def _band_paths(scene: Scene, families: Floats, gases: Absorption, lowness: Floats) -> Floats:
    """What multiplies a band's strength, by family and level; then for the four last rows."""
    paths = np.zeros((len(gases.exponents), _FAMILIES + 1, LAYERS + 1))
    both = 1 / scene.sun + 1 / scene.sensor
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
        rows[0] = _raised(whole / scene.sun, exponent)
        rows[1] = _raised(whole * both, exponent) - rows[0]
        # Further scattering meets the band as it absorbs at the end of the direct path.
        slope = exponent * (rows[0] + rows[1]) / (whole * both + 1e-300)
        for layer in range(LAYERS):
            depth = slope * (gases.amounts[band, layer + 1] - gases.amounts[band, layer])
            rows[2] += depth * lowness[layer]
            rows[3] += depth * lowness[layer] * lowness[layer]
    return paths


@kernel
def _guess(
    scene: Scene, families: Floats, gases: Absorption, scatterers: Floats, layers: Floats
) -> Floats:
    """The eight rows, shaped (block, row, point).

    `scatterers` are the optical depths of the aerosol and the air, each shaped (block, point).
    `layers` are each layer's parts of those two, and then its weight in the moments.
    """
    aerosol, air, lowness = scatterers[0], scatterers[1], layers[2]
    paths = _band_paths(scene, families, gases, lowness)
    rows = np.zeros((len(air), 8, BLOCK))
    above = np.empty((LAYERS + 1, BLOCK))
    depth, passed = np.empty((LAYERS + 1, BLOCK)), np.empty((LAYERS + 1, BLOCK))
    all_depths, all_passed = depth.reshape(-1), passed.reshape(-1)
    forward = solver.forward_peak(scene)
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
            out[SUN_DEPTH, p] = above[LAYERS, p] / scene.sun
            out[VIEW_DEPTH, p] = above[LAYERS, p] / scene.sensor
        _add_bands(out[SUN_DEPTH:], gases, block, paths, _FAMILIES)
        for p in range(BLOCK):
            peak = forward * aerosol[block, p]
            out[DOWNWARD, p] = peak * exp(-out[SUN_DEPTH, p]) / scene.sun
            out[UPWARD, p] = peak * exp(-out[VIEW_DEPTH, p]) / scene.sensor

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
                of_aerosol = families[f, _AEROSOL] * layers[0, layer]
                of_air = families[f, _AIR] * layers[1, layer]
                for p in range(BLOCK):
                    step = depth[layer + 1, p] - depth[layer, p]
                    mean = solver.mean_between(passed[layer, p], passed[layer + 1, p], step)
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


@inlined
def _fill_lagrange(weights: Floats, nodes: Floats, at: Floats) -> None:
    for i in range(len(nodes)):
        for p in range(BLOCK):
            weights[i, p] = 1.0
        for j in range(len(nodes)):
            if j != i:
                node, scale = nodes[j], 1 / (nodes[i] - nodes[j])
                for p in range(BLOCK):
                    weights[i, p] *= (at[p] - node) * scale


@kernel
def _correct(
    rows: Floats, ratios: Floats, node_weights: Floats, depth_nodes: Floats, shape_nodes: Floats
) -> None:
    depth, shape, total = np.empty(BLOCK), np.empty(BLOCK), np.empty(BLOCK)
    of_depth, of_shape = np.empty((_DEPTHS + 1, BLOCK)), np.empty((_SHAPES, BLOCK))
    weights = np.empty(_CASES * BLOCK)
    for block in range(len(rows)):
        for p in range(BLOCK):
            moment = rows[block, MOMENT, p]
            excess = (moment / _THICK) * (moment / _THICK)
            excess *= excess
            bounded = moment / math.sqrt(math.sqrt(math.sqrt(1 + excess * excess)))
            depth[p] = log(1 + bounded / _THIN)
            shape[p] = rows[block, SECOND_MOMENT, p] / (moment + 1e-300)
        _fill_lagrange(of_depth, depth_nodes, depth)
        _fill_lagrange(of_shape, shape_nodes, shape)
        for p in range(BLOCK):
            weights[p] = of_depth[0, p]
        for i in range(_DEPTHS):
            for j in range(_SHAPES):
                for p in range(BLOCK):
                    weights[(1 + i * _SHAPES + j) * BLOCK + p] = of_depth[i + 1, p] * of_shape[j, p]
        of_node = node_weights[block].reshape(-1)
        for function in range(len(ratios)):
            for p in range(0, BLOCK, LANES):
                ratio = spread(0.0)
                for node in range(node_weights.shape[1]):
                    part = spread(0.0)
                    for case in range(_CASES):
                        known = spread(ratios[function, node * _CASES + case])
                        part = part + known * load(weights, case * BLOCK + p)
                    ratio = ratio + part * load(of_node, node * BLOCK + p)
                store(total, p, ratio)
            for p in range(BLOCK):
                rows[block, function, p] *= exp(total[p])
