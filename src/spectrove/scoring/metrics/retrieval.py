"""The errors of the radiative-transfer emulation challenge (Vicent et al., 2025).

From the predicted functions, E = Edir0·cos(solar zenith) + Edif0 and T = tdir + tdif. L is the
true radiance and ρ the true reflectance. A relative error in percent is averaged over samples,
which gives a spectrum, and then over the scored wavelengths.
"""

import math

import numpy as np

from spectrove.scoring.metrics.formula import Formula, Pair, Statistics, numbers
from spectrove.scoring.report import Curve
from spectrove.scoring.resampling import Floats, Mask, Sample


class MeanRelativeError(Formula):
    is_joint = True

    def needs(self) -> list[str]:
        return ["radiance", "reflectance", "wavelength", self.metric.solar_zenith or ""]

    @property
    def scored(self) -> Mask:
        """The wavelengths outside the left-out intervals."""
        wavelength = self.constants["wavelength"]
        scored = np.ones(len(wavelength), bool)
        for low, high in self.metric.left_out:
            scored &= (wavelength <= low) | (wavelength >= (math.inf if high is None else high))
        return scored

    def ratio(self, pair: Pair, reaching: Floats) -> Floats:
        """Estimate over truth. `reaching` is E·T/π, and may be overwritten."""
        raise NotImplementedError

    def undefined(self, pair: Pair) -> Mask:
        """Where the truth gives no finite error, whatever is predicted."""
        raise NotImplementedError

    def statistics(self, pair: Pair) -> Statistics:
        values = pair.others
        cosine = np.cos(np.radians(values[self.metric.solar_zenith or ""], dtype=float))
        reaching = values["Edir0"].astype(float)
        reaching *= cosine[:, None]
        reaching += values["Edif0"]
        reaching *= values["tdir"] + values["tdif"]
        reaching *= 1 / np.pi
        errors = self.ratio(pair, reaching)
        errors -= 1
        np.abs(errors, out=errors)
        left_out = self.undefined(pair) | ~self.scored
        np.copyto(errors, 0, where=left_out)
        counted = np.broadcast_to(~left_out, errors.shape)
        profile = np.array([100 * errors.sum(axis=0), counted.sum(axis=0)])
        return Statistics.of(100 * errors.sum(axis=1), counted.sum(axis=1), profile=profile)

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

    def ratio(self, pair: Pair, reaching: Floats) -> Floats:
        from_ground = pair.others["radiance"] - pair.others["Lp0"]
        reaching += from_ground * pair.others["S"]
        reaching *= self.constants["reflectance"]
        return np.asarray(np.divide(from_ground, reaching, out=reaching))

    def undefined(self, pair: Pair) -> Mask:
        by_surface = ~np.isfinite(1 / self.constants["reflectance"])
        finite = np.isfinite(pair.others["radiance"])
        return np.asarray(by_surface if finite.all() else by_surface | ~finite)


class RadianceError(MeanRelativeError):
    """Scenario B: |L̂/L − 1|, with L̂ = Lp0 + E·T·ρ / (π(1 − S·ρ))."""

    def ratio(self, pair: Pair, reaching: Floats) -> Floats:
        reaching /= 1 / self.constants["reflectance"] - pair.others["S"]
        reaching += pair.others["Lp0"]
        reaching /= pair.others["radiance"]
        return reaching

    def undefined(self, pair: Pair) -> Mask:
        by_surface, radiance = ~np.isfinite(self.constants["reflectance"]), pair.others["radiance"]
        usable = np.isfinite(radiance) & (radiance != 0)
        return np.asarray(by_surface if usable.all() else by_surface | ~usable)
