"""What the gases absorb at each spectral point, from the LOWTRAN 7 tables."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from spectrove.array_types import Floats, Mask
from spectrove.atmosphere.model import profile
from spectrove.atmosphere.model.profile import MOLECULES_PER_ATM_CM, STANDARD_HPA, Slabs, table
from spectrove.numerics.elementary import exp_each, log_each
from spectrove.numerics.molecules import SECOND_RADIATION

BLOCK = 64
"""Points are worked on in blocks of this many, which stay in the CPU's nearest cache."""

_LN_10 = 2.302585092994046


class LinearAbsorber(NamedTuple):
    """An absorber whose optical depth is proportional to the path."""

    gas: str
    depth: Floats
    """Above each level at each point, in the standard atmosphere."""
    order: int = 1
    """2 where it grows with the square of the gas's amount."""


class Band(NamedTuple):
    """A band of unresolved lines, whose optical depth is strength·(amount on the path)^exponent."""

    gas: str
    strength: Floats
    amount: Floats
    """Above each level in the standard atmosphere, scaled for pressure and temperature."""
    exponent: float


class Absorption(NamedTuple):
    """The gases of one atmosphere, as kernels take them."""

    depths: Floats
    """Shaped (block, absorber, level, point)."""
    factors: Floats
    strengths: Floats
    """Shaped (block, band, point)."""
    present: Mask
    """Shaped (block, band)."""
    amounts: Floats
    exponents: Floats


def in_blocks(values: Floats) -> Floats:
    """(..., point) as (block, ..., point), with the last point repeated to fill its block."""
    blocks = -(-values.shape[-1] // BLOCK)
    filled = values.take(np.arange(blocks * BLOCK).reshape(blocks, BLOCK), axis=-1, mode="clip")
    return np.ascontiguousarray(np.moveaxis(filled, -2, 0))


class Gases:
    """The absorption of the standard atmosphere, and the gas that each part belongs to."""

    def __init__(self, absorbers: Sequence[LinearAbsorber], bands: Sequence[Band] = ()) -> None:
        self._absorbers = [(absorber.gas, absorber.order) for absorber in absorbers]
        self._bands = [band.gas for band in bands]
        depths = np.stack([absorber.depth for absorber in absorbers])
        strengths = in_blocks(np.reshape([band.strength for band in bands], (-1, depths.shape[2])))
        self.standard = Absorption(
            depths=in_blocks(depths),
            factors=np.ones(len(absorbers)),
            strengths=strengths,
            present=np.asarray(strengths.any(axis=2)),
            amounts=np.reshape([band.amount for band in bands], (-1, depths.shape[1])),
            exponents=np.array([band.exponent for band in bands]),
        )

    def scaled(self, factors: Mapping[str, float]) -> Absorption:
        """With each gas that is named at that many times its standard amount."""
        linear = [math.prod([factors.get(gas, 1.0)] * order) for gas, order in self._absorbers]
        bands = np.array([factors.get(gas, 1.0) for gas in self._bands])
        amounts = self.standard.amounts * bands[:, None]
        return self.standard._replace(factors=np.array(linear), amounts=amounts)


def continua(wavenumbers: Floats, slabs: Slabs) -> list[LinearAbsorber]:
    """Ozone, and the water continuum from collisions with air and with other water."""
    tabulated = table("continua")

    def at(name: str) -> Floats:
        return profile.interpolated(wavenumbers, tabulated["nu"], tabulated[name])

    def above(amounts: Floats, spectrum: Floats) -> Floats:
        return slabs.above(amounts)[:, None] * spectrum

    boltzmann = exp_each(-SECOND_RADIATION / 296 * wavenumbers)
    radiation = wavenumbers * (1 - boltzmann) / (1 + boltzmann)
    warm, cold, foreign = (
        radiation * at(name) for name in ("h2o_self_296", "h2o_self_260", "h2o_foreign_296")
    )
    with_all = slabs.column("H2O") * (slabs.pressure_hpa / STANDARD_HPA) * (296 / slabs.temperature)
    with_water = with_all * slabs.fractions["H2O"]
    coldness = np.clip((296 - slabs.temperature) / (296 - 260), 0, 1)
    squared = above(with_water, warm - foreign) + above(with_water * coldness, cold - warm)
    return [
        LinearAbsorber("O3", above(slabs.column("O3") / MOLECULES_PER_ATM_CM, at("o3_per_atm_cm"))),
        LinearAbsorber("H2O", above(with_all, foreign)),
        LinearAbsorber("H2O", squared, order=2),
    ]


def bands(wavenumbers: Floats, slabs: Slabs, without: Collection[str] = ()) -> list[Band]:
    """The bands that absorb somewhere among `wavenumbers`."""
    tabulated, grid = table("bands"), table("continua")["nu"]
    kinds = tabulated[["gas", "a", "n", "m"]].tolist()
    pressure = log_each(slabs.pressure_hpa / STANDARD_HPA)
    cooling = log_each(273.15 / slabs.temperature)
    found = []
    for kind in dict.fromkeys(kinds):
        gas, exponent, of_pressure, of_cooling = kind
        rows = tabulated[[other == kind for other in kinds]]
        on_grid = np.zeros(len(grid))
        on_grid[np.searchsorted(grid, rows["nu"])] = exp_each(exponent * _LN_10 * rows["c_prime"])
        strength = profile.interpolated(wavenumbers, grid, on_grid)
        if gas not in without and strength.any():
            unit = profile.WATER_MOLECULES_PER_GRAM if gas == "H2O" else MOLECULES_PER_ATM_CM
            scaling = exp_each(of_pressure * pressure + of_cooling * cooling)
            amount = slabs.above(slabs.column(gas) / unit * scaling)
            found.append(Band(gas, strength, amount, exponent))
    return found
