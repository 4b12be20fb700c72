"""The diffuse functions at thousands of points, from a few dozen runs of the solver.

The ratio of the solver's result to the guess in `paths` changes slowly with wavelength, with the
depth of the gas and with how low it lies. So it is found on a small grid of those three, and its
logarithm is interpolated by one polynomial, which has no kinks for an emulator to stumble on.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from spectrove.atmosphere.model.gases import BLOCK, Absorption, Gases, LinearAbsorber, in_blocks
from spectrove.atmosphere.model.paths import MOMENT, SECOND_MOMENT, guess, path_families
from spectrove.atmosphere.model.phases import Conditions, phase_matrices
from spectrove.atmosphere.model.profile import rayleigh_depth, scatterers_above, share_above
from spectrove.atmosphere.model.solver import solve
from spectrove.numerics.compiling import Floats, inlined, kernel
from spectrove.numerics.elementary import cos_turns_each, exp, exp_each, log, log_each
from spectrove.numerics.machine import LANES, load, spread, store

_DEPTHS, _SHAPES = 5, 3
# No gas at all, then each depth in each shape.
_CASES = 1 + _DEPTHS * _SHAPES
# The depth's coordinate is log(1 + moment/_THIN), and stops growing near a moment of _THICK.
_THIN, _THICK = 0.1, 2.6
_LOWNESS_SCALE_KM = 4.0
# The grid's gas is a blend of two that thin out with these scale heights.
_HIGH_KM, _LOW_KM = 10.0, 1.5
_REFERENCE_NM = 550.0


class Aerosol(NamedTuple):
    depth: float
    """At 550 nm."""
    angstrom: float


class _Points(NamedTuple):
    """Spectral points, shaped (block, point)."""

    log_wavelength: Floats
    air: Floats

    @classmethod
    def at(cls, wavelength_nm: Floats) -> Self:
        blocks = in_blocks(wavelength_nm)
        return cls(log_each(blocks / _REFERENCE_NM), rayleigh_depth(blocks))

    def aerosol(self, aerosol: Aerosol) -> Floats:
        return aerosol.depth * exp_each(-aerosol.angstrom * self.log_wavelength)


@dataclass(frozen=True)
class Spectrum:
    """All that is the same for every atmosphere, at a set of wavelengths."""

    points: _Points
    grid: _Points
    grid_gas: Floats
    """The optical depth of each layer in each of the grid's cases."""
    grid_absorption: Absorption
    node_weights: Floats
    """The weight of each of the grid's wavelengths, shaped (block, wavelength, point)."""
    depth_nodes: Floats
    shape_nodes: Floats
    shares: Floats
    """Each layer's part of the aerosol and of the air."""
    lowness: Floats
    """A weight for each layer, which is largest near the ground."""

    @classmethod
    def at(cls, wavelength_nm: Floats, solved: int) -> Self:
        """`solved` is the number of wavelengths to solve at."""
        logs = log_each(wavelength_nm)
        nodes = logs.min() + (logs.max() - logs.min()) * _chebyshev(solved)
        weights = np.ones((solved, len(logs)))
        for i, j in np.argwhere(~np.eye(solved, dtype=bool)):
            weights[i] *= (logs - nodes[j]) / (nodes[i] - nodes[j])

        above = share_above(_LOWNESS_SCALE_KM)
        lowness = (above[1:] + above[:-1]) / 2
        high, low = (share_above(scale) for scale in (_HIGH_KM, _LOW_KM))
        high, low = (gas / math.fsum(np.diff(gas) * lowness) for gas in (high, low))
        shapes = [high + part * (low - high) for part in np.linspace(0, 1, _SHAPES)]
        steps = (1 - cos_turns_each(np.arange(_DEPTHS + 1) / (2 * _DEPTHS + 1))) / 2
        depth_nodes = steps * log_each(1 + _THICK / _THIN)
        moments = _THIN * (exp_each(depth_nodes[1:]) - 1)
        cases = [0 * high, *(moment * shape for moment in moments for shape in shapes)]
        gas = np.tile(np.transpose(cases), solved)
        return cls(
            points=_Points.at(wavelength_nm),
            grid=_Points.at(np.repeat(exp_each(nodes), _CASES)),
            grid_gas=np.diff(gas, axis=0),
            grid_absorption=Gases.of([LinearAbsorber("", gas)]).standard,
            node_weights=in_blocks(weights),
            depth_nodes=depth_nodes,
            shape_nodes=np.array([math.fsum(np.diff(s) * lowness * lowness) for s in shapes]),
            shares=np.diff(scatterers_above()),
            lowness=lowness,
        )

    def rows(
        self, conditions: Conditions, aerosol: Aerosol, gases: Absorption
    ) -> tuple[Floats, Floats]:
        """The rows of `paths.guess` with the functions corrected; and the depth that scatters."""
        cases = self.grid_gas.shape[1]
        haze = self.grid.aerosol(aerosol)
        solved = solve(
            conditions,
            self.shares[0, :, None] * haze.reshape(-1)[:cases],
            self.shares[1, :, None] * self.grid.air.reshape(-1)[:cases],
            self.grid_gas,
        )
        families = path_families(conditions, phase_matrices(conditions)[0])
        rough = guess(
            conditions,
            families,
            self.grid_absorption,
            haze,
            self.grid.air,
            self.shares,
            self.lowness,
        )
        ratios = log_each(solved / np.concatenate(rough[:, :4], axis=1)[:, :cases])

        haze = self.points.aerosol(aerosol)
        rows = guess(conditions, families, gases, haze, self.points.air, self.shares, self.lowness)
        _correct(rows, ratios, self.node_weights, self.depth_nodes, self.shape_nodes)
        return rows, haze + self.points.air


def _chebyshev(count: int) -> Floats:
    """Nodes from 0 to 1 at which a polynomial interpolates well."""
    return (1 - cos_turns_each((np.arange(count) + 0.5) / (2 * count))) / 2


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
