"""What a laser spectrometer records of a gas, and the derivatives of that by every parameter."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spectrove.array_types import Floats
from spectrove.gas.simulation.effects import gas_profiles
from spectrove.numerics.compiling import kernel
from spectrove.numerics.voigt import AREA, CENTRE, GAMMA, SIGMA, add_profiles

LASER_CENTRE, SPAN, QUADRATIC, CUBIC, TEMPERATURE, PRESSURE, TARGET = range(7)
"""The columns of a record's parameters. The ppm of any other gases follow that of the target."""
LOG_DEPTH, RAM = QUADRATIC, CUBIC
"""What these two columns hold in wavelength modulation."""
LASER, AMOUNTS = slice(TEMPERATURE), slice(TARGET, None)

_STEP = 1e-5
_NEGLIGIBLE = 1e-4
_LEAST_PPM, _MOST_PPM = 1e-6, 1e6
_LEAST_INTENSITY = 1e-6
_BASELINE_DEGREE = 5
_PINK_CORNER = 25.0
"""In cycles a scan, where 1/f noise is taken to equal white noise."""


@dataclass(frozen=True)
class Absorber:
    """The gas in the light's path. Its methods take a row of `parameters` for each record."""

    lines: dict[str, Floats]
    """By molecule, the target first."""
    path_m: float

    def profiles(self, parameters: Floats) -> list[Floats]:
        """Each gas's line profiles for one ppm, broadened as at the record's own amount."""
        ppm = parameters[:, AMOUNTS].clip(_LEAST_PPM, _MOST_PPM)
        states = np.hstack([parameters[:, TEMPERATURE:TARGET], ppm])
        by_gas = gas_profiles(self.lines, states, self.path_m)
        for profiles, amounts in zip(by_gas, ppm.T, strict=True):
            profiles[..., AREA] /= amounts[:, None]
        return by_gas

    def near(self, centre: float, reach: float, parameters: Floats) -> "Absorber":
        """With just the lines that matter within `reach` of `centre`, the strongest first."""
        kept = {}
        for gas, profiles in zip(self.lines, self.profiles(parameters), strict=True):
            width = np.hypot(profiles[..., GAMMA], profiles[..., SIGMA])
            distance = np.maximum(np.abs(profiles[..., CENTRE] - centre) - reach, 0)
            heights = profiles[..., AREA] * width / (width**2 + distance**2)
            shares = (heights / heights.sum(1, keepdims=True)).max(0)
            order = shares.argsort()
            kept[gas] = self.lines[gas][order[shares[order].cumsum() > _NEGLIGIBLE][::-1]]
        return Absorber(kept, self.path_m)

    def absorbance(
        self, parameters: Floats, wavenumbers: Floats, blur: Floats | float = 0.0
    ) -> tuple[Floats, Floats]:
        """The total, and that of one ppm of each gas, averaged over `blur` cm⁻¹ at each point."""
        by_gas = np.zeros((len(self.lines), *wavenumbers.shape))
        for total, profiles in zip(by_gas, self.profiles(parameters), strict=True):
            box_variance = np.reshape(blur, (-1, 1)) ** 2 / 12
            profiles[..., SIGMA] = np.sqrt(profiles[..., SIGMA] ** 2 + box_variance)
            _add_by_record(total, np.ascontiguousarray(wavenumbers), profiles)
        per_ppm = by_gas.swapaxes(0, 1)
        return (parameters[:, None, AMOUNTS] @ per_ppm)[:, 0], per_ppm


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

    def binned(self, values: Floats) -> Floats:
        bins = self.samples // self.binning
        runs = values[..., : bins * self.binning].reshape(*values.shape[:-1], bins, self.binning)
        means: Floats = runs.mean(-1, np.float64)
        return means

    def observed(self, signals: Floats) -> Floats:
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

    def _absorption(self, parameters: Floats, wavenumbers: Floats) -> tuple[Floats, Floats, Floats]:
        """Absorbance in bins, its derivative by wavenumber, and those by the gas's parameters."""
        absorbance = self.absorber.absorbance
        blur = parameters[:, SPAN] * self.binning / self.samples
        value, per_ppm = absorbance(parameters, wavenumbers, blur)
        by_state = []
        for column in (TEMPERATURE, PRESSURE):
            moved = parameters.copy()
            moved[:, column] *= 1 + _STEP
            change = absorbance(moved, wavenumbers, blur)[0] - value
            by_state.append((change / (_STEP * parameters[:, column, None]))[:, None])
        slope = (absorbance(parameters, wavenumbers + _STEP, blur)[0] - value) / _STEP
        return value, slope, np.concatenate([*by_state, per_ppm], 1)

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

    def observed(self, signals: Floats) -> Floats:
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
        value, slope, by_gas = self._absorption(
            parameters, self.wavenumbers(parameters, self.places)
        )
        by_laser = (slope * parameters[:, SPAN, None])[:, None] * self.bends(self.places)
        by_laser[:, LASER_CENTRE] = slope
        by_laser[:, SPAN] = slope * self.tuning(parameters, self.places)
        return value, np.concatenate([by_laser, by_gas], 1)

    def absorbance(self, parameters: Floats) -> Floats:
        """At every sample."""
        places = np.arange(self.samples) / self.samples - 0.5
        return self.absorber.absorbance(parameters, self.wavenumbers(parameters, places))[0]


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
        absorbance, slope, by_state = self._absorption(parameters, swept.reshape(len(swept), -1))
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
