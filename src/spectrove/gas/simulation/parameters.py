"""The parameters that each technique models: their limits, settings, and values in records."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from msgspec import Meta

from spectrove.array_types import Floats
from spectrove.documents import Document
from spectrove.errors import InputError

Technique = Literal["TDLAS-DA", "TDLAS-WMS", "NDIR"]

SAMPLES_A_CYCLE = 50
MAX_TIME_SAMPLES = 2_000_000
_MHZ_A_WAVENUMBER = 29979.2458


class Allowed(NamedTuple):
    low: float
    high: float
    default: float | None = 0.0
    """What an instrument without the key has. `None` makes the key required."""


_SIGNED, _RELATIVE = Allowed(-1e6, 1e6), Allowed(0, 100)
_WAVENUMBER = Allowed(1, 1e5, None)
_SHARED = {
    "detector.white_noise_rel": _RELATIVE,
    "environment.temperature_K": Allowed(20, 2000, 296),
    "environment.pressure_atm": Allowed(1e-9, 1000, 1),
    "environment.temperature_jitter_K": Allowed(0, 1000),
    "environment.pressure_jitter_atm": Allowed(0, 1000),
}
_LASER = _SHARED | {
    "laser.center_wavenumber_cm1": _WAVENUMBER,
    "laser.scan_range_cm1": Allowed(-1e4, 1e4, None),
    "laser.scan_rate_Hz": Allowed(0, 1e9),
    "laser.linewidth_MHz": Allowed(0, 1e6),
    "etalons[].free_spectral_range_cm1": Allowed(1e-6, 1e6, None),
    "etalons[].amplitude_rel": Allowed(-1, 1, None),
    "etalons[].phase_rad": _SIGNED,
    "etalons[].phase_drift_rad_per_s": _SIGNED,
    "detector.one_over_f_sigma_rel": _RELATIVE,
    "detector.one_over_f_slope": Allowed(-10, 10, 1),
}
MODELLED: dict[Technique, dict[str, Allowed]] = {
    "TDLAS-DA": _LASER
    | {
        "laser.scan_nonlinearity_poly_cm1[]": _SIGNED,
        "optics.transmittance_drift_rel_per_s": _SIGNED,
        "optics.intensity_ramp_slope_rel": _SIGNED,
        "optics.intensity_ramp_curvature_rel": _SIGNED,
        "optics.baseline_poly_rel[]": _SIGNED,
        "detector.gain_nonlinearity_rel": _SIGNED,
        "detector.adc_bits": Allowed(0, 32),
    },
    "TDLAS-WMS": _LASER
    | {
        "laser.scan_rate_Hz": Allowed(1e-6, 1e9, None),
        "laser.ram_amplitude_rel": Allowed(-10, 10),
        "modulation.frequency_Hz": Allowed(1e-3, 1e12, None),
        "modulation.depth_cm1": Allowed(0, 1e4, None),
        "modulation.lockin_phase_error_rad": _SIGNED,
        "modulation.lowpass_cutoff_Hz": Allowed(1e-6, 1e14),
    },
    "NDIR": _SHARED
    | {
        "source.temperature_K": Allowed(250, 1e5, None),
        "source.temperature_drift_K_per_s": _SIGNED,
        "source.intensity_fluctuation_rel": _RELATIVE,
        "filters.active_center_cm1": _WAVENUMBER,
        "filters.active_fwhm_cm1": Allowed(1e-3, 1e4, None),
        "filters.reference_center_cm1": _WAVENUMBER,
        "filters.reference_fwhm_cm1": Allowed(1e-3, 1e4, None),
        "filters.shape": Allowed(0, 1),
    },
}
_DISTRIBUTION_KEYS = {
    "uniform": ("low", "high"),
    "loguniform": ("low", "high"),
    "normal": ("mean", "sigma"),
    "choice": ("values",),
}


class Distribution(Document, frozen=True, kw_only=True):
    dist: Literal["uniform", "loguniform", "normal", "choice"]
    low: float | None = None
    high: float | None = None
    mean: float | None = None
    sigma: Annotated[float, Meta(ge=0)] | None = None
    values: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        wanted = _DISTRIBUTION_KEYS[self.dist]
        given = [key for key in self.__struct_fields__[1:] if getattr(self, key) not in (None, ())]
        if tuple(given) != wanted:
            raise ValueError(
                f"a {self.dist} distribution has {' and '.join(given) or 'no numbers'}. "
                f"Give it just {' and '.join(wanted)}."
            )
        if not all(map(math.isfinite, self.arguments)):
            raise ValueError(f"{self.arguments} is not finite. Give ordinary numbers.")
        first, last = self.arguments[0], self.arguments[-1]
        if self.low is not None and first > last:
            raise ValueError(f"low ({first:g}) is above high ({last:g}). Swap them.")
        if self.dist == "loguniform" and first < 1e-300:
            raise ValueError(f"low is {first:g}, which has no logarithm. Make it positive.")

    @property
    def arguments(self) -> tuple[float, ...]:
        """Low and high, mean and sigma, or the values."""
        return self.values or tuple(getattr(self, key) for key in _DISTRIBUTION_KEYS[self.dist])


Setting = float | Distribution
"""How a parameter is set: to a plain number, or to a distribution that each record draws from."""


def bounding_values(setting: Setting) -> tuple[float, ...]:
    """The values that a setting is sure to take or approach. Of a normal one, that is the mean."""
    if not isinstance(setting, Distribution):
        return (setting,)
    return setting.arguments[:1] if setting.dist == "normal" else setting.arguments


def unindexed(name: str) -> str:
    """A parameter's name as `MODELLED` lists it.

    >>> unindexed("etalons[1].phase_rad")
    'etalons[].phase_rad'
    """
    return re.sub(r"\[\d+\]", "[]", name)


def indexed(name: str, given: Collection[str]) -> list[str]:
    """A name of `MODELLED`, with each index that its list has among the `given` parameters."""
    start = name[: name.find("[") + 1]
    entries = {key.partition("]")[0] for key in given if key.startswith(start)} if start else ()
    return [name.replace("[]", f"[{k}]") for k in range(len(entries))] if start else [name]


def check_range(values: Floats, low: float, high: float, place: str) -> None:
    """Refuse values outside `low` to `high`. `place` names the file or instrument, and the key."""
    outside = ~((low <= values) & (values <= high))
    if outside.any():
        raise InputError(
            f"{place}: {values[outside][0]:g} is out of range. Keep it from {low:g} to {high:g}."
        )


@dataclass(frozen=True)
class Parameters:
    """One instrument's parameters in some records. One that it lacks has its default."""

    technique: Technique
    values: Mapping[str, Floats]
    time: Floats
    """Each record's seconds since the start of its series, over which parameters drift."""

    def __getitem__(self, name: str) -> Floats:
        if name in self.values:
            return self.values[name]
        return np.full_like(self.time, MODELLED[self.technique][unindexed(name)].default)

    def take(self, rows: slice) -> Self:
        values = {name: column[rows] for name, column in self.values.items()}
        return type(self)(self.technique, values, self.time[rows])

    def table(self, *names: str) -> Floats:
        """The parameters as the columns of one array. A name with `[]` gives a whole list."""
        columns = [self[entry] for name in names for entry in indexed(name, self.values)]
        return np.reshape(columns, (len(columns), len(self.time))).T.copy()

    @property
    def time_samples(self) -> Floats:
        """How many samples a WMS scan has before it is demodulated and thinned."""
        rate = SAMPLES_A_CYCLE * self["modulation.frequency_Hz"]
        return np.rint(rate / self["laser.scan_rate_Hz"])

    @property
    def relative_cutoff(self) -> Floats:
        """The lock-in's cut-off over the modulation frequency: a tenth, unless it is given."""
        given = self["modulation.lowpass_cutoff_Hz"]
        return np.where(given > 0, given / self["modulation.frequency_Hz"], 0.1)

    def check(self, origin: str, points: int) -> None:
        """Refuse values that can't be modelled, alone or together, in a scan of `points`."""
        for name, values in self.values.items():
            low, high, _ = MODELLED[self.technique][unindexed(name)]
            check_range(values, low, high, f"{origin}: {name}")
        if self.technique == "TDLAS-DA":
            span = np.abs(self["laser.scan_range_cm1"]) * _MHZ_A_WAVENUMBER
            if (span <= self["laser.linewidth_MHz"]).any():
                raise InputError(
                    f"{origin}: laser.scan_range_cm1: the scan is no wider than the laser's line. "
                    "Widen it, or lower laser.linewidth_MHz."
                )
        if self.technique == "TDLAS-WMS":
            place = "the samples in a scan, 50 × modulation.frequency_Hz / laser.scan_rate_Hz"
            check_range(self.time_samples, points, MAX_TIME_SAMPLES, f"{origin}: {place}")
            place = f"{origin}: modulation.lowpass_cutoff_Hz / modulation.frequency_Hz"
            check_range(self.relative_cutoff, 1e-4, 24, place)
