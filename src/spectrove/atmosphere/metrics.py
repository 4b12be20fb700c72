"""The errors of the radiative-transfer emulation challenge (Vicent et al., 2025).

From the predicted functions, E = Edir0·cos(solar zenith) + Edif0 and T = tdir + tdif. L is the
true radiance and ρ the true reflectance. A relative error in percent is averaged over samples,
which gives a spectrum, and then over the scored wavelengths.
"""

import math
from functools import cached_property

import numpy as np

from spectrove.metrics.formula import Columns, Formula, Pair, Statistics, numbers
from spectrove.scoring.report import Curve
from spectrove.scoring.resampling import Floats, Mask, Sample


class MeanRelativeError(Formula):
    is_joint = True

    def needs(self) -> list[str]:
        return ["radiance", "reflectance", "wavelength", self.metric.solar_zenith or ""]

    @cached_property
    def scored(self) -> Mask:
        """The wavelengths outside the left-out intervals."""
        wavelength = self.constants["wavelength"]
        scored = np.ones(len(wavelength), bool)
        for low, high in self.metric.left_out:
            scored &= (wavelength <= low) | (wavelength >= (math.inf if high is None else high))
        return scored

    def ratio(self, values: Columns, reaching: Floats) -> Floats:
        """Estimate over truth. `reaching` is E·T, and may be overwritten."""
        raise NotImplementedError

    def undefined(self, radiance: Floats) -> Mask:
        """Where the truth gives no finite error, whatever is predicted."""
        raise NotImplementedError

    def statistics(self, pair: Pair) -> Statistics:
        """In the predictions' own precision: the stored radiance has no more than float32's."""
        values = pair.others
        cosine = np.cos(np.radians(values[self.metric.solar_zenith or ""], dtype=float))
        reaching = values["Edir0"] * cosine[:, None].astype(values["Edir0"].dtype)
        reaching += values["Edif0"]
        reaching *= values["tdir"] + values["tdif"]
        errors = self.ratio(values, reaching)
        errors -= 1
        np.abs(errors, out=errors)
        left_out = self.undefined(values["radiance"]) | ~self.scored
        np.copyto(errors, 0, where=left_out)
        counted, repeats = np.atleast_2d(~left_out), len(errors) if left_out.ndim == 1 else 1
        by_point = 100 * errors.sum(axis=0).astype(float), repeats * counted.sum(axis=0)
        by_row = 100 * errors.sum(axis=1).astype(float), counted.sum(axis=1).repeat(repeats)
        return Statistics.of(*by_row, profile=np.array(by_point))

    def scores(self, statistics: Statistics, sample: Sample) -> Floats:
        pooled = super().scores(statistics, sample)
        if not sample.rows.all() or not 0 < pooled[0] < math.inf:
            return pooled
        # The two differ only where some samples are left out at a wavelength.
        errors, counts = np.asarray(statistics.profile)
        return np.asarray(pooled * (np.mean(errors[counts > 0] / counts[counts > 0]) / pooled[0]))

    def left_out(self, statistics: Statistics) -> int:
        return int(self.scored.sum() * statistics.rows.shape[1] - statistics.rows[1].sum())

    def curves(self, statistics: Statistics, sample: Sample) -> dict[str, Curve]:
        errors, counts = np.asarray(statistics.profile)
        at, values = self.constants["wavelength"].tolist(), numbers(errors / counts)
        return {self.metric.key: Curve(over="wavelength", units="nm", at=at, values=values)}

    def why_undefined(self) -> str:
        return "the predicted functions make its formula divide by zero"


class ReflectanceError(MeanRelativeError):
    """Scenario A: |ρ̂/ρ − 1|, with ρ̂ = π(L − Lp0) / (E·T + π(L − Lp0)·S)."""

    def ratio(self, values: Columns, reaching: Floats) -> Floats:
        surface, from_ground = self.constants["reflectance"], values["radiance"] - values["Lp0"]
        reaching *= (surface / np.pi).astype(reaching.dtype)
        reflected = from_ground * surface.astype(reaching.dtype)
        reflected *= values["S"]
        reaching += reflected
        return np.asarray(np.divide(from_ground, reaching, out=reaching))

    def undefined(self, radiance: Floats) -> Mask:
        surface, finite = self.constants["reflectance"], np.isfinite(radiance)
        by_surface = ~np.isfinite(surface) | (surface == 0)
        return np.asarray(by_surface if finite.all() else by_surface | ~finite)


class RadianceError(MeanRelativeError):
    """Scenario B: |L̂/L − 1|, with L̂ = Lp0 + E·T·ρ / (π(1 − S·ρ))."""

    def ratio(self, values: Columns, reaching: Floats) -> Floats:
        surface = self.constants["reflectance"]
        reaching *= (surface / np.pi).astype(reaching.dtype)
        reaching /= 1 - values["S"] * surface.astype(reaching.dtype)
        reaching += values["Lp0"]
        reaching /= values["radiance"]
        return reaching

    def undefined(self, radiance: Floats) -> Mask:
        by_surface = ~np.isfinite(self.constants["reflectance"])
        usable = np.isfinite(radiance) & (radiance != 0)
        return np.asarray(by_surface if usable.all() else by_surface | ~usable)
