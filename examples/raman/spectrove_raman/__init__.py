"""A toy model of the Raman spectra of spirits, with a metric and a baseline for their strength."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike, NDArray

import spectrove
from spectrove import Variable

Floats = NDArray[Any]

SHIFT = np.linspace(700, 1900, 601)
# Each band's centre and half width in cm-1, and its height in the pure liquid.
ETHANOL = [(880, 8, 1.0), (1048, 9, 0.3), (1088, 10, 0.3), (1278, 12, 0.12), (1455, 13, 0.5)]
METHANOL = [(1020, 10, 1.2), (1112, 14, 0.15), (1465, 16, 0.5)]
WATER = [(1640, 45, 0.12)]


def lorentzians(bands: list[tuple[int, int, float]]) -> Floats:
    centre, half_width, height = np.array(bands).T[:, :, None]
    spectrum: Floats = (height / (1 + ((SHIFT - centre) / half_width) ** 2)).sum(axis=0)
    return spectrum


class RamanRecipe(spectrove.RecordRecipe, frozen=True):
    counts: float = 20_000
    """The height of pure ethanol's strongest band, which sets the shot noise."""


class RamanGenerator(spectrove.RecordGenerator):
    """Ethanol in water with a little methanol, under fluorescence and a laser of unknown power."""

    recipe_class = RamanRecipe
    variables = {
        "shift": Variable(dims=("shift",), dtype="float64", kind="coordinate", units="cm-1"),
        "spectrum": Variable(dims=("record", "shift"), dtype="float32", kind="input"),
        "ethanol": Variable(dims=("record",), dtype="float64", kind="label", units="%"),
    }

    def constants(self, recipe: RamanRecipe) -> Mapping[str, ArrayLike]:
        return {"shift": SHIFT}

    def record(self, recipe: RamanRecipe, rng: np.random.Generator) -> Mapping[str, ArrayLike]:
        ethanol, methanol = rng.uniform(0.1, 0.6), rng.uniform(0, 0.02)
        raman = ethanol * lorentzians(ETHANOL) + methanol * lorentzians(METHANOL)
        raman += (1 - ethanol - methanol) * lorentzians(WATER)
        fluorescence = np.linspace(rng.uniform(0, 0.5), rng.uniform(0, 0.5), SHIFT.size)
        expected = recipe.counts * rng.uniform(0.5, 1.5) * (raman + fluorescence)
        return {"spectrum": rng.poisson(expected), "ethanol": 100 * ethanol}


class WithinTolerance(spectrove.Metric, frozen=True):
    """The percentage of predictions that are within `tolerance` of the truth."""

    tolerance: float = 0.5
    ideal = 100

    def statistics(self, prediction: Floats, truth: Floats) -> Mapping[str, Floats]:
        return {"within": abs(prediction - truth) <= self.tolerance}

    def value(self, means: Mapping[str, Floats]) -> Floats:
        return 100 * means["within"]


def ethanol_share(split: spectrove.SplitView) -> Floats:
    """Ethanol's band over its sum with water's, in which the laser's power cancels."""
    spectra = split["spectrum"].read()

    def band(centre: float, reach: float) -> Floats:
        distance = abs(SHIFT - centre) / reach
        peak, sides = spectra[:, distance < 0.3], spectra[:, (distance > 0.7) & (distance < 1)]
        height: Floats = peak.mean(axis=1) - sides.mean(axis=1)
        return height

    ethanol, water = band(880, 50), band(1640, 130)
    share: Floats = ethanol / (ethanol + water)
    return share


@dataclass
class Calibration:
    curve: Polynomial

    def predict(self, split: spectrove.SplitView) -> dict[str, Floats]:
        return {"ethanol": self.curve(ethanol_share(split))}


class BandRatio(spectrove.Baseline, frozen=True):
    """A calibration curve from the ratio of two bands, with water as the internal standard."""

    degree: int = 4

    @classmethod
    def suits(cls, contract: spectrove.BenchmarkContract) -> bool:
        return "spectrum" in contract.features and list(contract.predicted) == ["ethanol"]

    def fit(self, training: spectrove.Training) -> Calibration:
        share, ethanol = ethanol_share(training.train), training.train["ethanol"].read()
        return Calibration(Polynomial.fit(share, ethanol, self.degree))
