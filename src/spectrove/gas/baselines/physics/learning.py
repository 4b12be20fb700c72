"""What `physics` learns from the training split: its prior, and a correction to each estimate."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from spectrove.baselines.interface import SplitView, UnsuitedError
from spectrove.gas.baselines.physics.absorber import AMOUNTS
from spectrove.gas.baselines.physics.fitting import Fit, Fitter, Prior
from spectrove.gas.baselines.physics.shapes import GAS
from spectrove.numerics.compiling import Floats

_PRIOR_ROUNDS = 3
_PRIOR_RECORDS = 256
_LATITUDE = 1.5
"""A learned spread is widened, as another instrument may differ from those in training."""
_LEAST_RELATIVE_SPREAD = 1e-9
_REWEIGHTINGS = 12
_PENALTY = 1e-3
_RELATIVE_ROOM = 0.01
_KNOTS = (0.0, 1.0, 3.0)


def learned_prior(
    fitter: Fitter, observed: Floats, prior: Prior, labels: Mapping[int, Floats]
) -> Prior:
    """Narrow a broad prior to the parameters' scatter among training records (empirical Bayes).

    `labels` holds the known parameters, by column.
    """
    rows = slice(0, None, -(-len(observed) // _PRIOR_RECORDS))
    observed = observed[rows]
    amounts = np.arange(len(prior.mean))[GAS][AMOUNTS]
    for _ in range(_PRIOR_ROUNDS):
        start = fitter.guess(observed, prior)
        mean, spread = (np.tile(each, (len(observed), 1)) for each in (prior.mean, prior.spread))
        for column, values in labels.items():
            start[:, column] = mean[:, column] = values[rows]
            spread[:, column] = 0
        fit = fitter.fit(observed, Prior(mean, spread, prior.fringe), start)
        # Weak lines tell little but their amounts, and would only echo the prior.
        strength = fit.parameters[:, amounts[0]] / fit.noise
        weights = np.tile((strength >= np.quantile(strength, 0.5))[:, None], len(prior.mean))
        weights[:, amounts] = True
        mean = np.average(fit.parameters, 0, weights)
        spread = np.sqrt(np.average((fit.parameters - mean) ** 2 + fit.errors**2, 0, weights))
        for column, values in labels.items():
            mean[column], spread[column] = values.mean(), values.std()
        mean[amounts] = np.maximum(mean[amounts], _LEAST_RELATIVE_SPREAD)
        spread = np.maximum(spread, _LEAST_RELATIVE_SPREAD * np.abs(mean))
        found = fit.amplitudes[fit.amplitudes > 0]
        prior = Prior(mean, spread, float(np.median(found)) if found.size else prior.fringe)
    return Prior(prior.mean, _LATITUDE * prior.spread, prior.fringe)


def check_explained(train: SplitView, pairs: Iterable[tuple[Floats, Floats]]) -> None:
    """Decline, unless some target's estimates have half the error of a constant on its truth."""
    for estimates, truth in pairs:
        if np.abs(estimates - truth).mean() <= np.abs(truth - np.median(truth)).mean() / 2:
            return
    raise UnsuitedError(
        f"The lines of {train.description.name} don't explain its signals: the fit is hardly "
        "better than a constant. Do they lie inside the scan or filter, above the noise?"
    )


@dataclass(frozen=True)
class Scaling:
    """Standardises features, and holds them to the range seen in training."""

    low: Floats
    high: Floats
    mean: Floats
    spread: Floats

    @classmethod
    def of(cls, features: Floats) -> "Scaling":
        low, high = np.quantile(features, [0.002, 0.998], axis=0)
        held = features.clip(low, high)
        return cls(low, high, held.mean(0), np.where(high > low, held.std(0), 1.0))

    def __call__(self, features: Floats) -> Floats:
        return self.unheld(features.clip(self.low, self.high))

    def unheld(self, features: Floats) -> Floats:
        return (features - self.mean) / self.spread


@dataclass(frozen=True)
class Correction:
    """Moves an estimate by what the nuisance terms reveal, such as the detector's gain.

    It is a regression of least absolute error, so it also draws a noisy estimate to the median.
    """

    column: int
    scaling: Scaling
    weights: Floats
    limits: Floats
    """The changes that training called for, in units of `_room`. It makes none beyond them."""

    @classmethod
    def learned(cls, fit: Fit, column: int, truth: Floats) -> "Correction":
        scaling = Scaling.of(_nuisances(fit, column))
        terms = _terms(fit, column, scaling)
        needed = truth - fit.parameters[:, column]
        misses = np.abs(needed)
        least = 0.05 * np.median(misses) + np.finfo(float).tiny ** 0.25
        weights = np.zeros(terms.shape[1])
        for _ in range(_REWEIGHTINGS):
            weighted = terms.T / np.maximum(misses, least)
            system = weighted @ terms
            # The penalty grows with the terms a record, so that a small split can't be overfitted.
            penalty = _PENALTY + (terms.shape[1] / len(terms)) ** 2
            system[np.diag_indices_from(system)] *= 1 + penalty
            weights = np.linalg.lstsq(system, weighted @ needed, rcond=1e-14)[0]
            misses = np.abs(needed - terms @ weights)
        return cls(column, scaling, weights, np.quantile(needed / _room(fit, column), [0.01, 0.99]))

    def __call__(self, fit: Fit) -> Floats:
        change = _terms(fit, self.column, self.scaling) @ self.weights
        change = change.clip(*np.outer(self.limits, _room(fit, self.column)))
        corrected: Floats = np.maximum(fit.parameters[:, self.column] + change, 0)
        return corrected


def _room(fit: Fit, column: int) -> Floats:
    return fit.errors[:, column] + _RELATIVE_ROOM * np.abs(fit.parameters[:, column])


def _nuisances(fit: Fit, column: int) -> Floats:
    amounts = np.arange(fit.parameters.shape[1])[GAS][AMOUNTS]
    others = np.delete(fit.parameters, [column, *amounts], 1)
    return np.column_stack([others, fit.background, np.log(fit.noise)])


def _terms(fit: Fit, column: int, scaling: Scaling) -> Floats:
    estimate, error = fit.parameters[:, column, None], fit.errors[:, column, None]
    factors = scaling(_nuisances(fit, column))
    shortfalls = np.maximum(error * _KNOTS - estimate, 0)
    return np.hstack([np.ones_like(error), error, shortfalls, estimate, estimate * factors])
