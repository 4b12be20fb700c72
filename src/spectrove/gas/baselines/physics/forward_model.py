"""What a laser spectrometer records of a gas, and the derivatives of that by every parameter."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectrove.gas.simulation.effects import gas_profiles
from spectrove.numerics.compiling import Floats, kernel
from spectrove.numerics.molecules import molecules
from spectrove.numerics.voigt import AREA, CENTRE, GAMMA, SIGMA, add_profiles

LASER_CENTRE, SPAN, QUADRATIC, CUBIC = range(4)
LOG_DEPTH, RAM = QUADRATIC, CUBIC
LASER, GAS = slice(4), slice(4, None)
"""A record's parameters are four of its laser, then the state of its gas."""
TEMPERATURE, PRESSURE, AMOUNTS = 0, 1, slice(2, None)
"""The columns of a state: K, atm, then each gas's ppm."""

_STEP = 1e-5
_NEGLIGIBLE = 1e-4
_LEAST_PPM, _MOST_PPM = 1e-6, 1e6
_LEAST_INTENSITY = 1e-6
_BASELINE_DEGREE = 5
_PINK_CORNER = 25.0
"""In cycles a scan, where 1/f noise is taken to equal white noise."""


@dataclass(frozen=True)
class Absorber:
    """The gas in the light's path. Its methods take a row of `states` for each record."""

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
        for (gas, lines), profiles in zip(self.lines.items(), self.profiles(states), strict=True):
            width = np.hypot(profiles[..., GAMMA], profiles[..., SIGMA])
            distance = np.maximum(np.abs(profiles[..., CENTRE] - centre) - reach, 0)
            heights = profiles[..., AREA] * width / (width**2 + distance**2)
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
            _add_by_record(total, np.ascontiguousarray(wavenumbers), profiles)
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
def _add_by_record(totals: Floats, wavenumbers: Floats, profiles: Floats) -> None:
    for record in range(len(totals)):
        add_profiles(totals[record], wavenumbers[record], profiles[record], np.inf)


@dataclass(frozen=True)
class Shape(ABC):
    """A model of a signal, averaged into bins, which lose nothing of a line and fit faster."""

    absorber: Absorber
    samples: int
    binning: int

    @cached_property
    def places(self) -> Floats:
        """Where each bin lies in the scan, from −0.5 to 0.5."""
        return self.binned(np.arange(self.samples) / self.samples - 0.5)

    def binned(self, values: NDArray[Any]) -> Floats:
        bins = self.samples // self.binning
        runs = values[..., : bins * self.binning].reshape(*values.shape[:-1], bins, self.binning)
        means: Floats = runs.mean(-1, np.float64)
        return means

    def observed(self, signals: NDArray[Any]) -> Floats:
        """Stored signals in the form that is fitted."""
        return self.binned(signals)

    def bends(self, places: Floats) -> Floats:
        """How each of the laser's parameters bends its tuning curve."""
        return np.zeros((LASER.stop, len(places)))

    def tuning(self, parameters: Floats, places: Floats) -> Floats:
        """The laser's offset from its centre, as a share of its span."""
        return places + parameters[:, LASER] @ self.bends(places)

    def wavenumbers(self, parameters: Floats, places: Floats) -> Floats:
        offsets = parameters[:, SPAN, None] * self.tuning(parameters, places)
        return parameters[:, LASER_CENTRE, None] + offsets

    def _blur(self, parameters: Floats) -> Floats:
        return parameters[:, SPAN] * self.binning / self.samples

    @abstractmethod
    def background(self) -> Floats:
        """Curves, one a row, of which a record may hold any amount."""

    def noise(self) -> Floats:
        """The covariance of the bins' noise, up to a factor."""
        return np.eye(len(self.places))

    @abstractmethod
    def linearised(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The signal by record and bin, and its derivatives by record, parameter and bin."""


@dataclass(frozen=True)
class Direct(Shape):
    """−ln(scan): absorbance along a cubic tuning curve, on a polynomial baseline."""

    def observed(self, signals: NDArray[Any]) -> Floats:
        return -self.binned(np.log(np.maximum(signals, _LEAST_INTENSITY)))

    def bends(self, places: Floats) -> Floats:
        bends = super().bends(places)
        bends[QUADRATIC], bends[CUBIC] = places**2, places**3
        return bends

    def background(self) -> Floats:
        return np.vander(self.places, _BASELINE_DEGREE + 1, increasing=True).T

    def noise(self) -> Floats:
        bins = np.arange(len(self.places))
        spectrum = 1 + _PINK_CORNER / np.maximum(bins[: len(bins) // 2 + 1], 1)
        covariance: Floats = np.fft.irfft(spectrum, len(bins))[bins - bins[:, None]]
        return covariance

    def linearised(self, parameters: Floats) -> tuple[Floats, Floats]:
        value, slope, by_state = self.absorber.linearised(
            parameters[:, GAS], self.wavenumbers(parameters, self.places), self._blur(parameters)
        )
        by_laser = (slope * parameters[:, SPAN, None])[:, None] * self.bends(self.places)
        by_laser[:, LASER_CENTRE] = slope
        by_laser[:, SPAN] = slope * self.tuning(parameters, self.places)
        return value, np.concatenate([by_laser, by_state], 1)

    def absorbance(self, parameters: Floats) -> Floats:
        """At every sample."""
        places = np.arange(self.samples) / self.samples - 0.5
        return self.absorber.absorbance(parameters[:, GAS], self.wavenumbers(parameters, places))


@dataclass(frozen=True)
class Modulated(Shape):
    """The 2f signal, by quadrature over half a modulation cycle, between two filter transients."""

    nodes: int
    cutoffs: tuple[float, ...]
    """The low-pass filters' corners, in cycles a scan."""

    def background(self) -> Floats:
        # A fourth-order Butterworth filter rings in these modes, from each end of the scan.
        poles = 2 * np.pi * np.outer(self.cutoffs, np.exp(1j * np.pi * np.array([5, 7]) / 8))
        elapsed = np.arange(self.samples) / self.samples
        modes = np.exp(np.outer(poles, elapsed))
        modes = np.concatenate([modes, modes[:, ::-1]])
        return self.binned(np.concatenate([modes.real, modes.imag]))

    def linearised(self, parameters: Floats) -> tuple[Floats, Floats]:
        angles = (np.arange(self.nodes) + 0.5) * np.pi / self.nodes
        swing = np.cos(angles)
        centres = self.wavenumbers(parameters, self.places)
        depths = np.exp(parameters[:, LOG_DEPTH, None])
        swept = centres[:, None] + (depths * swing)[..., None]
        absorbance, slope, by_state = self.absorber.linearised(
            parameters[:, GAS], swept.reshape(len(swept), -1), self._blur(parameters)
        )
        lock_in = 2 / self.nodes * np.cos(2 * angles)
        transmitted = np.exp(-absorbance).reshape(swept.shape)
        weighted = transmitted * (lock_in * (1 + parameters[:, RAM, None] * swing))[..., None]
        shifted = weighted * -slope.reshape(swept.shape)
        by_centre = shifted.sum(1)
        by_ram = (lock_in * swing) @ transmitted
        by_laser = [by_centre, by_centre * self.places, depths * (swing @ shifted), by_ram]
        by_state = by_state.reshape(len(swept), -1, *swept.shape[1:])
        by_gas = -np.einsum("rpnb,rnb->rpb", by_state, weighted)
        return weighted.sum(1), np.concatenate([np.stack(by_laser, 1), by_gas], 1)
