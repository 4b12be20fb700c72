"""The US standard atmosphere: thin slabs to add up gases in, and the layers that scatter."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectrove.array_types import Floats, Integers
from spectrove.numerics.elementary import exp_each, log_each
from spectrove.numerics.molecules import ATOMIC_MASS

LEVELS_KM = np.array([70, 25, 15, 10, 7, 5, 3.5, 2.5, 1.5, 1, 0.5, 0])
LAYERS = len(LEVELS_KM) - 1
STANDARD_HPA = 1013.25
STANDARD_CO2_PPM = 420.0
MOLECULES_PER_ATM_CM = 2.686780111e19
WATER_MOLECULES_PER_GRAM = 1 / (18.015 * ATOMIC_MASS)

_SLAB_EDGES_KM = np.union1d(LEVELS_KM, [45, 35, 30, 20, 17.5, 12.5, 8.5, 6, 4.25, 3, 2])[::-1]
_AEROSOL_SCALE_KM = 2.0
# The air above a cm² for each hPa: 1000 dyn/cm², over gravity and the mass of a molecule.
_MOLECULES_PER_HPA = 1000 / (980.665 * 28.9644 * ATOMIC_MASS)


@functools.cache
def table(name: str) -> NDArray[Any]:
    """One of the shipped tables, with its columns by name."""
    path = Path(__file__).with_name("tables") / f"{name}.csv.gz"
    return np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="ascii")


def interpolated(at: Floats, nodes: Floats, values: Floats) -> Floats:
    """Linear interpolation between ascending `nodes`. `np.interp` may fuse its operations."""
    left = np.clip(np.searchsorted(nodes, at) - 1, 0, len(nodes) - 2)
    part = (at - nodes[left]) / (nodes[left + 1] - nodes[left])
    return values[left] + part * (values[left + 1] - values[left])


@dataclass(frozen=True)
class Slabs:
    """Uniform slabs of air, from the top down."""

    pressure_hpa: Floats
    temperature: Floats
    air: Floats
    """Molecules per cm²."""
    fractions: dict[str, Floats]
    """Mole fractions, by formula."""
    levels: Integers
    """How many slabs lie above each level."""

    def column(self, gas: str) -> Floats:
        return self.air * self.fractions[gas]

    def above(self, amounts: Floats) -> Floats:
        """The sum of the slabs' `amounts` above each level."""
        return np.concatenate([np.zeros_like(amounts[:1]), np.cumsum(amounts, axis=0)])[self.levels]


@functools.cache
def standard_slabs() -> Slabs:
    standard = table("us_standard")

    def at(heights: Floats, name: str) -> Floats:
        return exp_each(interpolated(heights, standard["z_km"], log_each(standard[name])))

    edges = at(_SLAB_EDGES_KM, "p_hPa")
    middles = (_SLAB_EDGES_KM[1:] + _SLAB_EDGES_KM[:-1]) / 2
    fractions = {gas: at(middles, gas) / 1e6 for gas in ("H2O", "O3", "N2O", "CO", "CH4", "O2")}
    return Slabs(
        pressure_hpa=(edges[1:] + edges[:-1]) / 2,
        temperature=at(middles, "T_K"),
        air=np.diff(edges) * _MOLECULES_PER_HPA,
        fractions=fractions | {"CO2": np.full(len(middles), STANDARD_CO2_PPM / 1e6)},
        levels=np.flatnonzero(np.isin(_SLAB_EDGES_KM, LEVELS_KM)),
    )


def share_above(scale_km: float) -> Floats:
    """The share above each level of something that thins out with that scale height."""
    above = exp_each(-LEVELS_KM / scale_km)
    return np.asarray((above - above[0]) / (1 - above[0]))


def scatterers_above() -> Floats:
    """The shares of the aerosol, and of the air, above each level."""
    slabs = standard_slabs()
    air = slabs.above(slabs.air)
    return np.stack([share_above(_AEROSOL_SCALE_KM), air / air[-1]])


def rayleigh_depth(wavelength_nm: Floats) -> Floats:
    """Hansen and Travis (Space Sci. Rev. 16, 527, 1974), at sea level."""
    x = 1e6 / (wavelength_nm * wavelength_nm)
    return 0.008569 * x * x * (1 + x * (0.0113 + 0.00013 * x))
