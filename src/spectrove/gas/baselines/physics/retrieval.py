"""Setting up the fit of a laser spectrometer's signals from the training split."""

import math
import statistics
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from spectrove.baselines.interface import SplitView, Training, UnsuitedError
from spectrove.datasets.array import Array
from spectrove.errors import SpectroveError
from spectrove.gas.baselines.physics import forward_model
from spectrove.gas.baselines.physics.fitting import Fit, Fitter, Prior
from spectrove.gas.baselines.physics.forward_model import AMOUNTS, GAS, TEMPERATURE, Absorber, Shape
from spectrove.gas.generator import stored_definition
from spectrove.gas.simulation.line_lists import pinned_line_lists
from spectrove.gas.variable_names import CONCENTRATION, SCAN, concentration_name
from spectrove.numerics.compiling import Floats
from spectrove.progress import progress

_BINS_A_HALF_WIDTH = 4.0
_BIN_LIMITS = 48, 1024
_FIRST_FRINGE = 1e-3
_FIRST_PPM = 100.0
_PRIOR_ROUNDS = 3
_PRIOR_RECORDS = 256
_LATITUDE = 1.5
"""A learned spread is widened, as another instrument may differ from those in training."""
_LEAST_RELATIVE_SPREAD = 1e-9


class KnownSetup:
    """What is taken as known of the training instruments: their lines and nominal settings."""

    def __init__(self, training: Training) -> None:
        description = training.train.description
        try:
            self.definition = stored_definition(description.recipe)
            self.lines = pinned_line_lists(self.definition, training.context)
        except SpectroveError as error:
            raise UnsuitedError(f"The lines of {description.name} are needed. {error}") from error

    def bounds(self, name: str) -> list[tuple[float, ...]]:
        """For each instrument, the value of a setting, or the ends of its range."""
        return [pool.instrument.bounds(name) for pool in self.definition.pools]

    def typical(self, name: str) -> float:
        """A setting's value in the median instrument."""
        return statistics.median(map(statistics.mean, self.bounds(name)))

    def nominal(self, name: str) -> tuple[float, float]:
        """The middle of a setting's range over all instruments, and half that range."""
        values = [value for bounds in self.bounds(name) for value in bounds]
        return (max(values) + min(values)) / 2, (max(values) - min(values)) / 2


class Retrieval:
    """Fits a signal, with a prior that is learned from about `count` training records."""

    def __init__(self, setup: KnownSetup, train: SplitView, signal: str, count: int) -> None:
        self.shape, prior = _shape_and_broad_prior(setup, signal, train[signal].shape[1])
        self._signal, self._fitter = signal, Fitter(self.shape)
        states = np.arange(len(prior.mean))[GAS]
        self.columns = dict(zip(map(concentration_name, setup.lines), states[AMOUNTS], strict=True))
        """The parameter behind each label that there could be."""
        self.columns |= {CONCENTRATION: states[AMOUNTS][0], "temperature_K": states[TEMPERATURE]}

        step = train[signal].chunk_rows
        starts = np.arange(0, len(train), step)
        taken = np.unique(np.linspace(0, len(starts) - 1, math.ceil(count / step)).astype(int))
        self._chunks = [np.arange(start, min(start + step, len(train))) for start in starts[taken]]
        observed = self.sample(train[signal], self.shape.observed)
        labels = {
            at: self.sample(train[name]) for name, at in self.columns.items() if name in train
        }
        self._prior = _learned_prior(self._fitter, observed, prior, labels)
        self.sample_fit = self._fitter.fit_all(observed, self._prior)

    def sample(self, array: Array, reduced: Callable[[Floats], Floats] | None = None) -> Floats:
        """A variable in the sampled training records, `reduced` a chunk at a time."""
        if reduced is None:
            return array.take(np.concatenate(self._chunks))
        return np.concatenate([reduced(array.take(rows)) for rows in self._chunks])

    def fits(self, split: SplitView) -> Iterator[Fit]:
        with progress("physics", len(split)) as advance:
            for block in split.blocks(self._signal):
                yield self._fitter.fit_all(self.shape.observed(block[self._signal]), self._prior)
                advance(len(block[self._signal]))


def _shape_and_broad_prior(setup: KnownSetup, signal: str, samples: int) -> tuple[Shape, Prior]:
    """The model of the signal, and a broad prior about the nominal settings."""
    centre, centre_reach = setup.nominal("laser.center_wavenumber_cm1")
    span, span_reach = setup.nominal("laser.scan_range_cm1")
    temperature, temperature_reach = setup.nominal("environment.temperature_K")
    pressure, pressure_reach = setup.nominal("environment.pressure_atm")
    state = np.array([temperature, pressure, *[_FIRST_PPM] * len(setup.lines)])
    state_spread = [
        max(temperature_reach, 0.02 * temperature),
        max(pressure_reach, 0.03 * pressure),
        *[100 * _FIRST_PPM] * len(setup.lines),
    ]
    extremes = np.stack([state, state])
    extremes[:, TEMPERATURE] += [-temperature_reach, temperature_reach]
    absorber = Absorber(setup.lines, setup.definition.path_length_m).near(
        centre, abs(span) / 2 + span_reach + centre_reach, extremes
    )
    width = absorber.half_width(state)
    bins = max(_BINS_A_HALF_WIDTH * abs(span) / width, _BIN_LIMITS[0])
    binning = max(round(samples / bins), 1)
    if not _BIN_LIMITS[0] / 2 <= samples // binning <= _BIN_LIMITS[1] or abs(span) <= span_reach:
        raise UnsuitedError(
            f"The scan has {samples} samples over {abs(span) / width:.0f} half-widths of its line, "
            f"and the fit takes {_BIN_LIMITS[0] // 2} samples or more, over up to "
            f"{_BIN_LIMITS[1] / _BINS_A_HALF_WIDTH:.0f} half-widths, in one direction."
        )
    shape: Shape
    if signal == SCAN:
        shape = forward_model.Direct(absorber, samples, binning)
        own, own_spread = [0.0, 0.0], [0.03, 0.03]
    else:
        depth, depth_reach = setup.nominal("modulation.depth_cm1")
        if depth == 0:
            raise UnsuitedError("modulation.depth_cm1 is 0, so there is no harmonic to fit.")
        cutoffs, rates = map(setup.bounds, ("modulation.lowpass_cutoff_Hz", "laser.scan_rate_Hz"))
        pairs = zip(cutoffs, rates, strict=True)
        cycles = {float(np.mean(cutoff) / np.mean(rate)) for cutoff, rate in pairs}
        nodes = math.ceil(4 + 2 * (depth + depth_reach) / width)
        shape = forward_model.Modulated(absorber, samples, binning, nodes, tuple(sorted(cycles)))
        own, own_spread = [math.log(depth), 0.0], [max(depth_reach / depth, 0.1), 0.3]
    laser_spread = max(centre_reach, 0.02 * abs(span)), max(span_reach, 0.05 * abs(span))
    mean = np.array([centre, span, *own, *state])
    return shape, Prior(mean, np.array([*laser_spread, *own_spread, *state_spread]), _FIRST_FRINGE)


def _learned_prior(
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
        mean, spread = (np.tile(row, (len(observed), 1)) for row in (prior.mean, prior.spread))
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
