"""The six transfer functions of a scenario, at any parameters."""

import functools
import math
import threading
from collections.abc import Mapping

import numpy as np

from spectrove.array_types import Floats, Integers
from spectrove.atmosphere.model import profile
from spectrove.atmosphere.model.gases import BLOCK, Gases, LinearAbsorber, bands, continua
from spectrove.atmosphere.model.line_by_line import carbon_dioxide_lines, spectral_terms
from spectrove.atmosphere.model.scenarios import SCENARIOS, LineLists
from spectrove.atmosphere.model.solver import DOWNWARD, PATH, SPHERICAL, UPWARD, Scene
from spectrove.atmosphere.model.spectrum import SUN_DEPTH, VIEW_DEPTH, Spectrum
from spectrove.numerics.compiling import kernel
from spectrove.numerics.elementary import cos_turns_each, exp

_SOLVED_WAVELENGTHS = {"A": 6, "B": 2}
_LP0, _EDIR0, _EDIF0, _S, _TDIR, _TDIF = range(6)
_preparing = threading.Lock()


class AtmosphereModel:
    """What all of a scenario's atmospheres share.

    The spectrum is computed at points, each of which makes up a share, `weights`, of one of the
    scenario's `bins`. `sun` is the irradiance in each bin, in mW/m²/nm.
    """

    def __init__(self, name: str, lines: LineLists) -> None:
        self.scenario = scenario = SCENARIOS[name]
        slabs, sun = profile.standard_slabs(), profile.table("sun")
        self.bins = np.arange(len(scenario.wavenumbers))
        self.weights: Floats = np.ones(len(self.bins))
        absorbers, lists = list[LinearAbsorber](), {}
        if name == "B":
            lists = {"CO2": carbon_dioxide_lines()} | lines.by_gas
            self.bins, self.weights, absorbers = spectral_terms(scenario, slabs, lists)
        wavenumbers = scenario.wavenumbers[self.bins]
        absorbers += [part for part in continua(wavenumbers, slabs) if part.depth.any()]
        self.gases = Gases(absorbers, bands(wavenumbers, slabs, without=lists))
        self.spectrum = Spectrum(1e7 / wavenumbers, _SOLVED_WAVELENGTHS[name])
        tabulated = sun["wavelength_nm"], sun["extraterrestrial"]
        self.sun = 1000 * profile.interpolated(scenario.wavelengths, *tabulated)

    def functions(self, record: Floats) -> Floats:
        """Shaped (function, wavelength), for the scenario's parameters in their order."""
        given = zip(self.scenario.parameters, record.tolist(), strict=True)
        scene = scene_of(values := self.scenario.fixed | dict(given))
        rows, scattering = self.spectrum.rows(scene, self.gases.scaled(amounts(values)))
        return _binned(scene, rows, scattering, self.bins, self.weights, self.sun)


def scene_of(values: Mapping[str, float]) -> Scene:
    """The aerosol and the directions that the parameters give."""
    cosines = cos_turns_each([values["PARM2"] / 360, values["OBSZEN"] / 360])
    sun, view = np.minimum(cosines, 1.0).tolist()
    g, albedo, depth, angstrom = (float(values[name]) for name in ("G", "SSA", "VIS", "ASTMX"))
    return Scene(g, albedo, sun, view, values["PARM1"] / 360, depth, angstrom)


def amounts(values: Mapping[str, float]) -> dict[str, float]:
    """Each variable gas, as a multiple of what the standard atmosphere holds."""
    column = profile.standard_slabs().column
    return {
        "H2O": values["H2OSTR"] * profile.WATER_MOLECULES_PER_GRAM / math.fsum(column("H2O")),
        "O3": values["O3STR"] * profile.MOLECULES_PER_ATM_CM / math.fsum(column("O3")),
        "CO2": values["CO2MX"] / profile.STANDARD_CO2_PPM,
    }


_prepared = functools.lru_cache(maxsize=4)(AtmosphereModel)


def model(scenario: str, lines: LineLists) -> AtmosphereModel:
    """A scenario's model, which a process prepares only once."""
    with _preparing:
        return _prepared(scenario, lines)


@kernel
def _binned(
    scene: Scene, rows: Floats, scattering: Floats, bins: Integers, weights: Floats, sun: Floats
) -> Floats:
    """Means over each bin. On the way up, a point counts by the sunlight that reaches the ground.

    So irradiance times transmittance is the mean of that product, as radiance needs.
    """
    sums, lit = np.zeros((6, len(sun))), np.zeros(len(sun))
    down, up = np.empty(BLOCK), np.empty(BLOCK)
    for block in range(len(rows)):
        for p in range(BLOCK):
            down[p] = exp(-rows[block, SUN_DEPTH, p] - scattering[block, p] / scene.sun)
            up[p] = exp(-rows[block, VIEW_DEPTH, p] - scattering[block, p] / scene.sensor)
        for p in range(min(BLOCK, len(bins) - block * BLOCK)):
            at, weight = bins[block * BLOCK + p], weights[block * BLOCK + p]
            sums[_LP0, at] += weight * rows[block, PATH, p]
            sums[_EDIR0, at] += weight * down[p]
            sums[_EDIF0, at] += weight * rows[block, DOWNWARD, p]
            sums[_S, at] += weight * rows[block, SPHERICAL, p]
            # In a bin that no light reaches, all points count alike.
            weight *= down[p] + rows[block, DOWNWARD, p] + 1e-100
            sums[_TDIR, at] += weight * up[p]
            sums[_TDIF, at] += weight * rows[block, UPWARD, p]
            lit[at] += weight
    for at in range(len(sun)):
        sums[_LP0, at] *= sun[at]
        sums[_EDIR0, at] *= sun[at]
        sums[_EDIF0, at] *= sun[at] * scene.sun
        sums[_TDIR, at] /= lit[at]
        sums[_TDIF, at] /= lit[at]
    return sums
