"""From fitted parameters to what each task asks for."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from spectrove.array_types import Floats, Mask
from spectrove.baselines import calibration
from spectrove.baselines.interface import FunctionModel, SplitView, Training, UnsuitedError
from spectrove.errors import SpectroveError, first_few
from spectrove.gas import variable_names as names
from spectrove.gas.generator import stored_definition
from spectrove.gas.retrieval import priors
from spectrove.gas.retrieval.fitting import Fit, Fitter
from spectrove.gas.retrieval.forward_model import SPAN, TARGET, TEMPERATURE, Direct
from spectrove.gas.simulation.definition import GasDefinition
from spectrove.gas.simulation.effects import gas_profiles
from spectrove.gas.simulation.line_lists import line_lists
from spectrove.gas.simulation.ndir import clean_ratio
from spectrove.progress import progress
from spectrove.scoring.predictions.datatypes import Block

_NEIGHBOURS = 5
_FRINGE_BANDS = np.geomspace(1.5, 48, 11)
"""In cycles a scan."""
_NEWTON_STEPS = 5
_CHECKED_RECORDS = 512
_REWEIGHTINGS = 12
_PENALTY = 1e-3
_RELATIVE_ROOM = 0.01
_KNOTS = (0.0, 1.0, 3.0)


class Retrieval:
    """Fits a laser's signal, with a prior that is learned from about `count` training records."""

    def __init__(self, training: Training, signal: str, count: int) -> None:
        self.train = train = training.train
        definition, lines = _definition_and_lines(training)
        shape, prior = priors.shape_and_broad_prior(definition, lines, train[signal].shape[1])
        self._signal, self._fitter = signal, Fitter(shape)
        # The parameter behind each label that there could be.
        self._columns = {names.concentration_name(gas): at for at, gas in enumerate(lines, TARGET)}
        self._columns |= {names.CONCENTRATION: TARGET, "temperature_K": TEMPERATURE}

        step = train[signal].chunk_rows
        starts = np.arange(0, len(train), step)
        taken = np.unique(np.linspace(0, len(starts) - 1, math.ceil(count / step)).astype(int))
        self._chunks = [np.arange(start, min(start + step, len(train))) for start in starts[taken]]
        observed = self._sampled(signal, shape.observed)
        labels = {at: self._sampled(name) for name, at in self._columns.items() if name in train}
        self._prior = priors.learned_prior(self._fitter, observed, prior, labels)
        self._sample = self._fitter.fit_all(observed, self._prior)

    def amounts_model(self, targets: Sequence[str]) -> FunctionModel:
        """Predicts concentrations or the temperature."""
        if unknown := [name for name in targets if name not in self._columns]:
            raise UnsuitedError(f"A line's shape gives no {first_few(unknown)}.")
        truths = {name: self._sampled(name) for name in targets}
        amounts = self._amounts(self._sample, truths)
        estimates = amounts(self._sample)
        _check_explained(self.train, ((estimates[name], truths[name]) for name in targets))
        return self._model(amounts)

    def trials(self, model: FunctionModel, training: Training) -> Iterator[calibration.Trial]:
        """The amounts' model on val, and on each fold of the sample as corrected by the others."""
        truths = {name: self._sampled(name) for name in training.contract.targets}

        def part(rows: Mask) -> tuple[Fit, Block]:
            fit = Fit(*(values[rows] for values in self._sample))
            return fit, {name: values[rows] for name, values in truths.items()}

        for rows in calibration.folds(training, np.concatenate(self._chunks)):
            fit, truth = part(rows)
            yield self._amounts(*part(~rows))(fit), truth
        if val := training.val:
            yield from calibration.trials_on(val, model, training)

    def _amounts(self, sample: Fit, truths: Block) -> Callable[[Fit], Block]:
        """From a fit to its corrected parameters, with what it tells of their errors."""
        columns = {name: self._columns[name] for name in truths}
        corrected = {name: _correction(sample, at, truths[name]) for name, at in columns.items()}

        def amounts(fit: Fit) -> Block:
            block = {name: corrected[name](fit) for name in columns}
            block[calibration.CLUES] = np.column_stack([*block.values(), fit.noise])
            return block | {f"{name}_std": fit.errors[:, at] for name, at in columns.items()}

        return amounts

    def absorbance_model(self) -> FunctionModel:
        """Predicts the absorbance of the fitted gas along the fitted tuning curve."""
        shape, sample = self._fitter.shape, self._sample
        assert isinstance(shape, Direct)
        # The label to learn is the amount at which the fitted shape comes closest to the truth.
        truth = self._sampled(names.ABSORBANCE, shape.binned)
        fitted, slopes = shape.linearised(sample.parameters)
        unit = slopes[:, TARGET]
        best = sample.parameters[:, TARGET] + ((truth - fitted) * unit).sum(1) / (unit**2).sum(1)
        corrected = _correction(sample, TARGET, best)
        _check_explained(self.train, [(corrected(sample), best)])

        def absorbance(fit: Fit) -> Block:
            fit.parameters[:, TARGET] = corrected(fit)
            return {names.ABSORBANCE: shape.absorbance(fit.parameters).astype(np.float32)}

        return self._model(absorbance)

    def novelty_model(self, target: str) -> FunctionModel:
        """Predicts how far a record's nuisance terms lie from the nearest training records'."""
        sample = _traits(self._sample)
        low, high, mean, spread = _robust_scale(sample)
        known = (sample.clip(low, high) - mean) / spread

        def novelty(fit: Fit) -> Block:
            traits = (_traits(fit) - mean) / spread
            squares = (traits**2).sum(1)[:, None] + (known**2).sum(1) - 2 * traits @ known.T
            return {target: np.sort(squares, 1)[:, :_NEIGHBOURS].mean(1)}

        return self._model(novelty)

    def _model(self, outputs: Callable[[Fit], Block]) -> FunctionModel:
        def predict(split: SplitView) -> Iterator[Block]:
            with progress("physics", len(split)) as advance:
                for block in split.blocks(self._signal):
                    observed = self._fitter.shape.observed(block[self._signal])
                    yield outputs(self._fitter.fit_all(observed, self._prior))
                    advance(len(observed))

        return FunctionModel(predict)

    def _sampled(self, name: str, reduced: Callable[[Floats], Floats] | None = None) -> Floats:
        """A variable in the sampled training records, `reduced` a chunk at a time."""
        if reduced is None:
            return self.train[name].take(np.concatenate(self._chunks))
        return np.concatenate([reduced(self.train[name].take(rows)) for rows in self._chunks])


def ndir_model(training: Training) -> FunctionModel:
    """Predicts the concentration at which an NDIR sensor's data sheet gives its measured ratio."""
    train, (definition, lines) = training.train, _definition_and_lines(training)
    amounts = train[names.CONCENTRATION].read()
    lowest, nudge = amounts.min(), 1e-6 * amounts.max()
    target_lines = dict(list(lines.items())[:1])
    temperature = np.median(priors.middles(definition, "environment.temperature_K"))
    pressure = np.median(priors.middles(definition, "environment.pressure_atm"))

    def solved(block: Block, split: SplitView) -> Floats:
        path_m = split.description.attrs.get("path_length_m", definition.path_length_m)
        points = split.description.attrs.get("filter_points")
        clear = clean_ratio(block, points=points)

        def loss(ppm: Floats) -> Floats:
            states = np.column_stack(np.broadcast_arrays(temperature, pressure, ppm))
            return clear - clean_ratio(block, gas_profiles(target_lines, states, path_m)[0], points)

        # Newton's steps on a concave curve of growth rise to the root without overshooting.
        measured, ppm = clear - block[names.RATIO], np.full(len(clear), max(lowest, nudge))
        for _ in range(_NEWTON_STEPS):
            lost = loss(ppm)
            slope = (loss(ppm + nudge) - lost) / nudge
            step = np.divide(measured - lost, slope, out=np.zeros_like(ppm), where=slope != 0)
            ppm = (ppm + step).clip(lowest, 1e6 - nudge)
        return ppm

    def predict(split: SplitView) -> Iterator[Block]:
        for block in split.blocks(*names.NDIR_INPUTS):
            clues = np.column_stack(list(block.values()))  # They tell the sensors apart.
            yield {names.CONCENTRATION: solved(block, split), calibration.CLUES: clues}

    if names.RATIO in train:
        estimates = solved(next(train.blocks(*names.NDIR_INPUTS, stop=_CHECKED_RECORDS)), train)
        _check_explained(train, [(estimates, amounts[: len(estimates)])])
    return FunctionModel(predict)


def _definition_and_lines(training: Training) -> tuple[GasDefinition, dict[str, Floats]]:
    """What is taken as known of the training instruments: their nominal settings, and the lines."""
    description = training.train.description
    try:
        definition = stored_definition(description.recipe)
        return definition, line_lists(definition, training.context)[0]
    except SpectroveError as error:
        raise UnsuitedError(f"The lines of {description.name} are needed. {error}") from error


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
    others = fit.parameters[:, [at for at in range(TARGET) if at != column]]
    return np.column_stack([others, fit.background, np.log(fit.noise)])


def _traits(fit: Fit) -> Floats:
    """What tells instruments apart: tuning, background, noise, and the spectrum of fringes."""
    octaves = np.log2(np.maximum(np.abs(fit.cycles), 0.1)[..., None] / _FRINGE_BANDS)
    fringes = (np.sqrt(fit.amplitudes)[..., None] * np.exp(-8 * octaves**2)).sum(1)
    tuning = fit.parameters[:, SPAN:TEMPERATURE]
    return np.column_stack([tuning, fit.background, np.log(fit.noise), fringes])
