"""The absorbance of a gas cell, and its derivatives."""

from dataclasses import dataclass, replace

import numpy as np

from spectrove.gas.simulation.absorption import gas_profiles
from spectrove.numerics.compiling import Floats, kernel
from spectrove.numerics.molecules import molecules
from spectrove.numerics.voigt import AREA, CENTRE, GAMMA, SIGMA, add_profiles

TEMPERATURE, PRESSURE, AMOUNTS = 0, 1, slice(2, None)
"""The columns of a state: K, atm, then each gas's ppm."""

_STEP = 1e-5
_NEGLIGIBLE = 1e-4
_LEAST_PPM, _MOST_PPM = 1e-6, 1e6


@dataclass(frozen=True)
class Absorber:
    lines: dict[str, Floats]
    """By molecule, the target first."""
    path_m: float

    @property
    def temperature_range(self) -> tuple[float, float]:
        lows, highs = zip(*(molecules()[gas].temperature_range for gas in self.lines), strict=True)
        return max(lows), min(highs)

    def profiles(self, states: Floats) -> list[Floats]:
        """Each gas's line profiles for one ppm, broadened as at the state's own amount."""
        made = []
        for (gas, lines), ppm in zip(self.lines.items(), states[:, AMOUNTS].T, strict=True):
            ppm = np.clip(ppm, _LEAST_PPM, _MOST_PPM)
            temperature, pressure = states[:, TEMPERATURE], states[:, PRESSURE]
            made.append(gas_profiles(gas, lines, ppm, temperature, pressure, self.path_m))
            made[-1][..., AREA] /= ppm[:, None]
        return made

    def near(self, centre: float, reach: float, states: Floats) -> "Absorber":
        """Without the lines that add next to nothing within `reach` of `centre`, in any state."""
        kept = {}
        for (gas, lines), each in zip(self.lines.items(), self.profiles(states), strict=True):
            width = np.hypot(each[..., GAMMA], each[..., SIGMA])
            distance = np.maximum(np.abs(each[..., CENTRE] - centre) - reach, 0)
            heights = each[..., AREA] * width / (width**2 + distance**2)
            shares = (heights / heights.sum(1, keepdims=True)).max(0)
            order = shares.argsort()
            kept[gas] = lines[order[shares[order].cumsum() > _NEGLIGIBLE][::-1]]
        return replace(self, lines=kept)

    def half_width(self, state: Floats) -> float:
        """That of the target's first line, which `near` makes the strongest, in cm⁻¹."""
        profile = self.profiles(state[None])[0][0, 0]
        return float(np.hypot(profile[GAMMA], profile[SIGMA]))

    def per_ppm(self, states: Floats, wavenumbers: Floats, blur: Floats | float = 0.0) -> Floats:
        """Absorbance by record, gas and point, averaged over `blur` cm⁻¹ about each point."""
        result = np.zeros((len(self.lines), *wavenumbers.shape))
        for total, profiles in zip(result, self.profiles(states), strict=True):
            box_variance = np.reshape(blur, (-1, 1)) ** 2 / 12
            profiles[..., SIGMA] = np.sqrt(profiles[..., SIGMA] ** 2 + box_variance)
            _add_each(total, np.ascontiguousarray(wavenumbers), profiles)
        return result.swapaxes(0, 1)

    def absorbance(self, states: Floats, wavenumbers: Floats, blur: Floats | float = 0.0) -> Floats:
        return _total(states, self.per_ppm(states, wavenumbers, blur))

    def linearised(
        self, states: Floats, wavenumbers: Floats, blur: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Absorbance, its derivative by wavenumber, and those by each column of the state."""
        per_ppm = self.per_ppm(states, wavenumbers, blur)
        value = _total(states, per_ppm)
        by_state = np.empty((len(states), states.shape[1], wavenumbers.shape[1]))
        by_state[:, AMOUNTS] = per_ppm
        for column in (TEMPERATURE, PRESSURE):
            moved = states.copy()
            moved[:, column] *= 1 + _STEP
            change = self.absorbance(moved, wavenumbers, blur) - value
            by_state[:, column] = change / (_STEP * states[:, column, None])
        slope = (self.absorbance(states, wavenumbers + _STEP, blur) - value) / _STEP
        return value, slope, by_state


def _total(states: Floats, per_ppm: Floats) -> Floats:
    total: Floats = (states[:, None, AMOUNTS] @ per_ppm)[:, 0]
    return total


@kernel
def _add_each(totals: Floats, wavenumbers: Floats, profiles: Floats) -> None:
    for record in range(len(totals)):
        add_profiles(totals[record], wavenumbers[record], profiles[record], np.inf)
