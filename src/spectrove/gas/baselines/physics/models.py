"""From fitted parameters to what each task asks for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spectrove.baselines.interface import SplitView, UnsuitedError
from spectrove.errors import first_few
from spectrove.gas.baselines import tasks
from spectrove.gas.baselines.physics.fitting import Fit
from spectrove.gas.baselines.physics.laser import Retrieval, Sample
from spectrove.gas.baselines.physics.learning import Correction, Scaling, check_explained
from spectrove.gas.baselines.physics.shapes import LASER, Direct
from spectrove.numerics.compiling import Floats
from spectrove.scoring.predictions.interface import Block

_NEIGHBOURS = 5
_FRINGE_BANDS = np.geomspace(1.5, 48, 11)
"""In cycles a scan."""


@dataclass(frozen=True)
class Amounts:
    """Concentrations or temperature."""

    retrieval: Retrieval
    corrections: dict[str, Correction]

    @classmethod
    def learned(
        cls, retrieval: Retrieval, sample: Sample, train: SplitView, targets: Sequence[str]
    ) -> "Amounts":
        if unknown := [name for name in targets if name not in retrieval.columns]:
            raise UnsuitedError(f"A line's shape gives no {first_few(unknown)}.")
        fit, columns = retrieval.fit(sample.observed), retrieval.columns
        truths = {name: train[name].take(sample.rows) for name in targets}
        corrections = {
            name: Correction.learned(fit, columns[name], truths[name]) for name in targets
        }
        check_explained(train, ((corrections[name](fit), truths[name]) for name in targets))
        return cls(retrieval, corrections)

    def predict(self, split: SplitView) -> Iterator[Block]:
        for fit in self.retrieval.fits(split):
            yield {name: corrected(fit) for name, corrected in self.corrections.items()}


@dataclass(frozen=True)
class Spectra:
    """The absorbance of the fitted gas along the fitted tuning curve."""

    retrieval: Retrieval
    shape: Direct
    correction: Correction

    @classmethod
    def learned(cls, retrieval: Retrieval, sample: Sample, train: SplitView) -> "Spectra":
        shape, column = retrieval.fitter.shape, retrieval.columns[tasks.CONCENTRATION]
        assert isinstance(shape, Direct)
        fit = retrieval.fit(sample.observed)
        # The label to learn is the amount at which the fitted shape comes closest to the truth.
        truth = Sample.read(train[tasks.ABSORBANCE], sample.rows, shape.binned)
        fitted, slopes = shape.linearised(fit.parameters)
        unit = slopes[:, column]
        best = fit.parameters[:, column] + ((truth - fitted) * unit).sum(1) / (unit**2).sum(1)
        correction = Correction.learned(fit, column, best)
        check_explained(train, [(correction(fit), best)])
        return cls(retrieval, shape, correction)

    def predict(self, split: SplitView) -> Iterator[Block]:
        for fit in self.retrieval.fits(split):
            parameters = fit.parameters.copy()
            parameters[:, self.correction.column] = self.correction(fit)
            yield {tasks.ABSORBANCE: self.shape.absorbance(parameters).astype(np.float32)}


@dataclass(frozen=True)
class Novelty:
    """How far a record's nuisance terms lie from those of the nearest training records."""

    retrieval: Retrieval
    target: str
    scaling: Scaling
    known: Floats

    @classmethod
    def learned(cls, retrieval: Retrieval, sample: Sample, target: str) -> "Novelty":
        traits = _traits(retrieval.fit(sample.observed))
        scaling = Scaling.of(traits)
        return cls(retrieval, target, scaling, scaling(traits))

    def predict(self, split: SplitView) -> Iterator[Block]:
        for fit in self.retrieval.fits(split):
            traits = self.scaling.unheld(_traits(fit))
            squares = (
                (traits**2).sum(1)[:, None] + (self.known**2).sum(1) - 2 * traits @ self.known.T
            )
            yield {self.target: np.sort(squares, 1)[:, :_NEIGHBOURS].mean(1)}


def _traits(fit: Fit) -> Floats:
    """What tells instruments apart: tuning, background, noise, and the spectrum of fringes."""
    octaves = np.log2(np.maximum(np.abs(fit.cycles), 0.1)[..., None] / _FRINGE_BANDS)
    fringes = (np.sqrt(fit.amplitudes)[..., None] * np.exp(-8 * octaves**2)).sum(1)
    return np.column_stack(
        [fit.parameters[:, LASER][:, 1:], fit.background, np.log(fit.noise), fringes]
    )
