"""The six transfer functions of a scenario, at any parameters."""

import functools
import math
import threading
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spectrove.atmosphere.model.gases import BLOCK, Gases, bands, continua
from spectrove.atmosphere.model.line_by_line import (
    SpectralTerms,
    carbon_dioxide_lines,
    spectral_terms,
)
from spectrove.atmosphere.model.paths import SUN_DEPTH, VIEW_DEPTH
from spectrove.atmosphere.model.phases import Conditions
from spectrove.atmosphere.model.profile import (
    MOLECULES_PER_ATM_CM,
    STANDARD_CO2_PPM,
    WATER_MOLECULES_PER_GRAM,
    interpolated,
    standard_slabs,
    table,
)
from spectrove.atmosphere.model.scenarios import SCENARIOS, LineLists, Scenario
from spectrove.atmosphere.model.solver import DOWNWARD, PATH, SPHERICAL, UPWARD
from spectrove.atmosphere.model.spectrum import Aerosol, Spectrum
from spectrove.atmosphere.variable_names import FUNCTIONS
from spectrove.numerics.compiling import Floats, kernel
from spectrove.numerics.elementary import cos_turns_each, exp

_SOLVED_WAVELENGTHS = {"A": 6, "B": 2}
_LP0, _EDIR0, _EDIF0, _S, _TDIR, _TDIF = range(6)
_preparing = threading.Lock()


@dataclass(frozen=True)
class AtmosphereModel:
    """What all of a scenario's atmospheres share."""

    scenario: Scenario
    gases: Gases
    spectrum: Spectrum
    bins: NDArray[np.intp]
    weights: Floats
    """The bin of each of the spectrum's points, and its share of that bin."""
    sun: Floats
    """In mW/m²/nm, for each bin."""

    def functions(self, parameters: Mapping[str, Floats]) -> dict[str, NDArray[np.float32]]:
        """Shaped (record, wavelength), for a value of each parameter for each record."""
        records = np.column_stack([parameters[name] for name in self.scenario.parameters])
        result = np.empty((len(FUNCTIONS), len(records), len(self.sun)), np.float32)
        for record, row in enumerate(records.tolist()):
            values = self.scenario.fixed | dict(zip(self.scenario.parameters, row, strict=True))
            conditions, aerosol = conditions_of(values), Aerosol(values["VIS"], values["ASTMX"])
            rows, scattering = self.spectrum.rows(
                conditions, aerosol, self.gases.scaled(amounts(values))
            )
            result[:, record] = _binned(
                conditions, rows, scattering, self.bins, self.weights, self.sun
            )
        return dict(zip(FUNCTIONS, result, strict=True))


def conditions_of(values: Mapping[str, float]) -> Conditions:
    cosines = cos_turns_each([values["PARM2"] / 360, values["OBSZEN"] / 360])
    sun, view = np.minimum(cosines, 1.0).tolist()
    return Conditions(float(values["G"]), float(values["SSA"]), sun, view, values["PARM1"] / 360)


def amounts(values: Mapping[str, float]) -> dict[str, float]:
    """Each variable gas, as a multiple of what the standard atmosphere holds."""
    slabs = standard_slabs()
    return {
        "H2O": values["H2OSTR"] * WATER_MOLECULES_PER_GRAM / math.fsum(slabs.column("H2O")),
        "O3": values["O3STR"] * MOLECULES_PER_ATM_CM / math.fsum(slabs.column("O3")),
        "CO2": values["CO2MX"] / STANDARD_CO2_PPM,
    }


def model(scenario: str, lines: LineLists) -> AtmosphereModel:
    """A scenario's model, which a process prepares only once."""
    with _preparing:
        return _prepared(scenario, lines)


@functools.lru_cache(maxsize=4)
def _prepared(name: str, lines: LineLists) -> AtmosphereModel:
    scenario, slabs, sun = SCENARIOS[name], standard_slabs(), table("sun")
    count = len(scenario.wavenumbers)
    lists = {"CO2": carbon_dioxide_lines()} | lines.by_gas if name == "B" else {}
    bins, weights, absorbers = (
        spectral_terms(scenario, slabs, lists)
        if lists
        else SpectralTerms(np.arange(count), np.ones(count), [])
    )
    wavenumbers = scenario.wavenumbers[bins]
    absorbers += [part for part in continua(wavenumbers, slabs) if part.depth.any()]
    irradiance = interpolated(scenario.wavelengths, sun["wavelength_nm"], sun["extraterrestrial"])
    return AtmosphereModel(
        scenario=scenario,
        gases=Gases.of(absorbers, bands(wavenumbers, slabs, without=lists)),
        spectrum=Spectrum.at(1e7 / wavenumbers, _SOLVED_WAVELENGTHS[name]),
        bins=bins,
        weights=weights,
        sun=1000 * irradiance,
    )


@kernel
def _binned(
    conditions: Conditions,
    rows: Floats,
    scattering: Floats,
    bins: NDArray[np.intp],
    weights: Floats,
    sun: Floats,
) -> Floats:
    """Means over each bin. On the way up, a point counts by the sunlight that reaches the ground.

    So irradiance times transmittance is the mean of that product, as radiance needs.
    """
    sums, lit = np.zeros((6, len(sun))), np.zeros(len(sun))
    down, up = np.empty(BLOCK), np.empty(BLOCK)
    for block in range(len(rows)):
        for p in range(BLOCK):
            down[p] = exp(-rows[block, SUN_DEPTH, p] - scattering[block, p] / conditions.sun)
            up[p] = exp(-rows[block, VIEW_DEPTH, p] - scattering[block, p] / conditions.sensor)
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
        sums[_EDIF0, at] *= sun[at] * conditions.sun
        sums[_TDIR, at] /= lit[at]
        sums[_TDIF, at] /= lit[at]
    return sums
