"""From fitted parameters to what each task asks for."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from spectrove.baselines.interface import SplitView, UnsuitedError
from spectrove.errors import first_few
from spectrove.gas.baselines.physics.fitting import Fit
from spectrove.gas.baselines.physics.forward_model import AMOUNTS, GAS, LASER, Direct
from spectrove.gas.baselines.physics.retrieval import KnownSetup, Retrieval
from spectrove.gas.baselines.simple import FunctionModel
from spectrove.gas.simulation.effects import gas_profiles
from spectrove.gas.simulation.ndir import clean_ratio
from spectrove.gas.variable_names import ABSORBANCE, CONCENTRATION, NDIR_INPUTS, RATIO
from spectrove.numerics.compiling import Floats
from spectrove.scoring.predictions import Block

_NEIGHBOURS = 5
_FRINGE_BANDS = np.geomspace(1.5, 48, 11)
"""In cycles a scan."""
_NEWTON_STEPS = 5
_CHECKED_RECORDS = 512
_REWEIGHTINGS = 12
_PENALTY = 1e-3
_RELATIVE_ROOM = 0.01
_KNOTS = (0.0, 1.0, 3.0)


def amounts_model(retrieval: Retrieval, train: SplitView, targets: Sequence[str]) -> FunctionModel:
    """Predicts concentrations or the temperature."""
    if unknown := [name for name in targets if name not in retrieval.columns]:
        raise UnsuitedError(f"A line's shape gives no {first_few(unknown)}.")
    sample, columns = retrieval.sample_fit, retrieval.columns
    truths = {name: retrieval.sample(train[name]) for name in targets}
    corrected = {name: _correction(sample, columns[name], truths[name]) for name in targets}
    _check_explained(train, ((corrected[name](sample), truths[name]) for name in targets))

    def predict(split: SplitView) -> Iterator[Block]:
        for fit in retrieval.fits(split):
            yield {name: corrected[name](fit) for name in targets}

    return FunctionModel(predict)


def absorbance_model(retrieval: Retrieval, train: SplitView) -> FunctionModel:
    """Predicts the absorbance of the fitted gas along the fitted tuning curve."""
    shape, sample, column = retrieval.shape, retrieval.sample_fit, retrieval.columns[CONCENTRATION]
    assert isinstance(shape, Direct)
    # The label to learn is the amount at which the fitted shape comes closest to the truth.
    truth = retrieval.sample(train[ABSORBANCE], shape.binned)
    fitted, slopes = shape.linearised(sample.parameters)
    unit = slopes[:, column]
    best = sample.parameters[:, column] + ((truth - fitted) * unit).sum(1) / (unit**2).sum(1)
    corrected = _correction(sample, column, best)
    _check_explained(train, [(corrected(sample), best)])

    def predict(split: SplitView) -> Iterator[Block]:
        for fit in retrieval.fits(split):
            parameters = fit.parameters.copy()
            parameters[:, column] = corrected(fit)
            yield {ABSORBANCE: shape.absorbance(parameters).astype(np.float32)}

    return FunctionModel(predict)


def novelty_model(retrieval: Retrieval, target: str) -> FunctionModel:
    """Predicts how far a record's nuisance terms lie from those of the nearest training records."""
    sample = _traits(retrieval.sample_fit)
    low, high, mean, spread = _robust_scale(sample)
    known = (sample.clip(low, high) - mean) / spread

    def predict(split: SplitView) -> Iterator[Block]:
        for fit in retrieval.fits(split):
            traits = (_traits(fit) - mean) / spread
            squares = (traits**2).sum(1)[:, None] + (known**2).sum(1) - 2 * traits @ known.T
            yield {target: np.sort(squares, 1)[:, :_NEIGHBOURS].mean(1)}

    return FunctionModel(predict)


def ndir_model(setup: KnownSetup, train: SplitView) -> FunctionModel:
    """Predicts the concentration at which an NDIR sensor's data sheet gives its measured ratio."""
    amounts = train[CONCENTRATION].read()
    lowest, nudge = amounts.min(), 1e-6 * amounts.max()
    molecule, lines = next(iter(setup.lines.items()))
    temperature = setup.typical("environment.temperature_K")
    pressure = setup.typical("environment.pressure_atm")

    def solved(block: Block, split: SplitView) -> Floats:
        path_m = split.description.attrs.get("path_length_m", setup.definition.path_length_m)
        points = split.description.attrs.get("filter_points")
        clear = clean_ratio(block, None, points)

        def loss(ppm: Floats) -> Floats:
            profiles = gas_profiles(molecule, lines, ppm, temperature, pressure, path_m)
            return clear - clean_ratio(block, profiles, points)

        # Newton's steps on a concave curve of growth rise to the root without overshooting.
        measured, ppm = clear - block[RATIO], np.full(len(clear), max(lowest, nudge))
        for _ in range(_NEWTON_STEPS):
            lost = loss(ppm)
            slope = (loss(ppm + nudge) - lost) / nudge
            step = np.divide(measured - lost, slope, out=np.zeros_like(ppm), where=slope != 0)
            ppm = (ppm + step).clip(lowest, 1e6 - nudge)
        return ppm

    def predict(split: SplitView) -> Iterator[Block]:
        for block in split.blocks(*NDIR_INPUTS):
            yield {CONCENTRATION: solved(block, split)}

    if RATIO in train:
        estimates = solved(next(train.blocks(*NDIR_INPUTS, stop=_CHECKED_RECORDS)), train)
        _check_explained(train, [(estimates, amounts[: len(estimates)])])
    return FunctionModel(predict)


def _check_explained(train: SplitView, pairs: Iterable[tuple[Floats, Floats]]) -> None:
    """Decline, unless some target's estimates have half the error of a constant on its truth."""
    for estimates, truth in pairs:
        if np.abs(estimates - truth).mean() <= np.abs(truth - np.median(truth)).mean() / 2:
            return
    raise UnsuitedError(
        f"The lines of {train.description.name} don't explain its signals: the fit is hardly "
        "better than a constant. Do they lie inside the scan or filter, above the noise?"
    )


def _correction(sample: Fit, column: int, truth: Floats) -> Callable[[Fit], Floats]:
    """Learn to move an estimate by what the nuisance terms reveal, such as the detector's gain.

    It is a regression of least absolute error, so it also draws a noisy estimate to the median.
    """
    low, high, mean, spread = _robust_scale(_nuisances(sample, column))

    def regressors(fit: Fit) -> Floats:
        estimate, error = fit.parameters[:, column, None], fit.errors[:, column, None]
        factors = (_nuisances(fit, column).clip(low, high) - mean) / spread
        shortfalls = np.maximum(error * _KNOTS - estimate, 0)
        return np.hstack([np.ones_like(error), error, shortfalls, estimate, estimate * factors])

    def room(fit: Fit) -> Floats:
        return fit.errors[:, column] + _RELATIVE_ROOM * np.abs(fit.parameters[:, column])

    needed = truth - sample.parameters[:, column]
    weights = _least_absolute_error(regressors(sample), needed)
    limits = np.quantile(needed / room(sample), [0.01, 0.99])

    def corrected(fit: Fit) -> Floats:
        # No change goes beyond those that training called for.
        change = (regressors(fit) @ weights).clip(*np.outer(limits, room(fit)))
        estimates: Floats = np.maximum(fit.parameters[:, column] + change, 0)
        return estimates

    return corrected


def _least_absolute_error(terms: Floats, values: Floats) -> Floats:
    """The weights of the columns of `terms`, by iteratively reweighted least squares."""
    misses = np.abs(values)
    least = 0.05 * np.median(misses) + np.finfo(float).tiny ** 0.25
    # The penalty grows with the terms a record, so that a small split can't be overfitted.
    penalty = _PENALTY + (terms.shape[1] / len(terms)) ** 2
    for _ in range(_REWEIGHTINGS):
        weighted = terms.T / np.maximum(misses, least)
        system = weighted @ terms
        system[np.diag_indices_from(system)] *= 1 + penalty
        weights: Floats = np.linalg.lstsq(system, weighted @ values, rcond=1e-14)[0]
        misses = np.abs(values - terms @ weights)
    return weights


def _robust_scale(features: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Each feature's range without outliers, and its mean and spread when clipped to that."""
    low, high = np.quantile(features, [0.002, 0.998], axis=0)
    clipped = features.clip(low, high)
    return low, high, clipped.mean(0), np.where(high > low, clipped.std(0), 1.0)


def _nuisances(fit: Fit, column: int) -> Floats:
    amounts = np.arange(fit.parameters.shape[1])[GAS][AMOUNTS]
    others = np.delete(fit.parameters, [column, *amounts], 1)
    return np.column_stack([others, fit.background, np.log(fit.noise)])


def _traits(fit: Fit) -> Floats:
    """What tells instruments apart: tuning, background, noise, and the spectrum of fringes."""
    octaves = np.log2(np.maximum(np.abs(fit.cycles), 0.1)[..., None] / _FRINGE_BANDS)
    fringes = (np.sqrt(fit.amplitudes)[..., None] * np.exp(-8 * octaves**2)).sum(1)
    return np.column_stack(
        [fit.parameters[:, LASER][:, 1:], fit.background, np.log(fit.noise), fringes]
    )
