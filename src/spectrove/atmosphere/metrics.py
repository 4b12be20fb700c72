"""The errors of the radiative-transfer emulation challenge (Vicent et al., 2025).

From the predicted functions, E = Edir0·cos(solar zenith) + Edif0 and T = tdir + tdif. L is the
true radiance and ρ the true reflectance. A relative error in percent is averaged over samples,
which gives a spectrum, and then over the scored wavelengths.
"""

import math
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from spectrove.array_types import Floats, Mask
from spectrove.atmosphere.variable_names import FUNCTIONS
from spectrove.datasets.schema import VariableName
from spectrove.metrics.bootstrap import Resamples, RowSums
from spectrove.metrics.metric import (
    WEIGHT,
    Metric,
    MetricUse,
    NamedArrays,
    Pair,
    ReportDetails,
    json_numbers,
)


class _MeanRelativeError(Metric, frozen=True, kw_only=True):
    solar_zenith: VariableName | None = None
    """The input that holds the sun's zenith angle, in degrees."""
    left_out: tuple[tuple[float, float | None], ...] = ()
    """Open intervals of wavelength that are not scored."""

    is_joint = True
    only_for = "records"
    takes_weights = False
    score_units = "%"
    outputs = tuple(FUNCTIONS)
    spectra: ClassVar[tuple[str, str]]
    """The true spectrum that is estimated, and the one that is given."""

    def needs(self) -> Mapping[str, str | None]:
        stored = {name: name for name in (*self.spectra, "wavelength")}
        return stored | {"solar_zenith": self.solar_zenith}

    def due(self, needed: NamedArrays) -> Mask:
        """The wavelengths outside the left-out intervals."""
        wavelength = needed["wavelength"]
        scored = np.ones(wavelength.shape, bool)
        for low, high in self.left_out:
            scored &= (wavelength <= low) | (wavelength >= (math.inf if high is None else high))
        return scored

    def ratio(self, values: NamedArrays, reaching: Floats) -> Floats:
        """Estimate over truth. `reaching` is E·T, and may be overwritten."""
        raise NotImplementedError

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        """In the predictions' own precision: the stored radiance has no more than float32's."""
        cosine = np.cos(np.radians(needed["solar_zenith"][..., :1], dtype=float))
        reaching = needed["Edir0"] * cosine.astype(needed["Edir0"].dtype)
        reaching += needed["Edif0"]
        reaching *= needed["tdir"] + needed["tdif"]
        errors = np.atleast_2d(self.ratio(needed, reaching))
        errors -= 1
        np.abs(errors, out=errors)
        left_out, (true, given) = ~self.due(needed), (needed[name] for name in self.spectra)
        # Also where the truth gives no finite error. While there is none, one row serves for all.
        for usable in (np.isfinite(true) & (true != 0), np.isfinite(given)):
            left_out = left_out if usable.all() else left_out | ~usable
        np.copyto(errors, 0, where=left_out)
        counted, repeats = np.atleast_2d(~left_out), len(errors) if left_out.ndim == 1 else 1
        spectrum = 100 * errors.sum(axis=0).astype(float), repeats * counted.sum(axis=0)
        return {
            "percent": 100 * errors.sum(axis=1).astype(float),
            WEIGHT: counted.sum(axis=1).repeat(repeats),
            "spectrum": np.array(spectrum),
        }

    def scores(self, sums: RowSums, resamples: Resamples, use: MetricUse) -> Floats:
        pooled = super().scores(sums, resamples, use)
        if not resamples.rows.all() or not 0 < pooled[0] < math.inf:
            return pooled
        # The two differ only where some samples are left out at a wavelength.
        errors, counts = sums["spectrum"]
        return np.asarray(pooled * (np.mean(errors[counts > 0] / counts[counts > 0]) / pooled[0]))

    def details(
        self, sums: RowSums, resamples: Resamples, use: MetricUse, constants: NamedArrays
    ) -> ReportDetails:
        errors, counts = sums["spectrum"]
        at, values = constants["wavelength"].tolist(), json_numbers(errors / counts)
        return ReportDetails(
            curves={use.key: {"over": "wavelength", "units": "nm", "at": at, "values": values}},
            left_out=int(self.due(constants).sum() * len(sums[WEIGHT]) - counts.sum()),
        )

    def why_undefined(self, use: MetricUse) -> str:
        return "the predicted functions make its formula divide by zero"


class ReflectanceError(_MeanRelativeError, frozen=True):
    """Scenario A: the mean of 100 |ρ̂/ρ − 1|, with ρ̂ = π(L − Lp0) / (E·T + π(L − Lp0)·S).

    >>> clear = {"Lp0": 0, "Edir0": np.pi, "Edif0": 0, "S": 0, "tdir": 1, "tdif": 0}
    >>> round(ReflectanceError()(clear, [0.5], radiance=[0.55], wavelength=[550], solar_zenith=0))
    10
    """

    spectra = ("reflectance", "radiance")

    def ratio(self, values: NamedArrays, reaching: Floats) -> Floats:
        surface, from_ground = values["reflectance"], values["radiance"] - values["Lp0"]
        reaching *= (surface / np.pi).astype(reaching.dtype)
        reflected = from_ground * surface.astype(reaching.dtype)
        reflected *= values["S"]
        reaching += reflected
        return np.asarray(np.divide(from_ground, reaching, out=reaching))


class RadianceError(_MeanRelativeError, frozen=True):
    """Scenario B: the mean of 100 |L̂/L − 1|, with L̂ = Lp0 + E·T·ρ / (π(1 − S·ρ)).

    >>> clear = {"Lp0": 0, "Edir0": np.pi, "Edif0": 0, "S": 0, "tdir": 1, "tdif": 0}
    >>> round(RadianceError()(clear, [0.5], reflectance=[0.55], wavelength=[550], solar_zenith=0))
    10
    """

    spectra = ("radiance", "reflectance")

    def ratio(self, values: NamedArrays, reaching: Floats) -> Floats:
        surface = values["reflectance"]
        reaching *= (surface / np.pi).astype(reaching.dtype)
        reaching /= 1 - values["S"] * surface.astype(reaching.dtype)
        reaching += values["Lp0"]
        reaching /= values["radiance"]
        return reaching
