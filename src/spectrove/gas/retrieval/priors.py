"""The model and the prior of a fit: from the instruments' settings, then from training records."""

import math
from collections.abc import Mapping

import numpy as np

from spectrove.array_types import Floats
from spectrove.baselines.interface import UnsuitedError
from spectrove.gas.retrieval import forward_model
from spectrove.gas.retrieval.fitting import Fitter, Prior
from spectrove.gas.retrieval.forward_model import AMOUNTS, TARGET, TEMPERATURE, Absorber, Shape
from spectrove.gas.simulation.definition import GasDefinition
from spectrove.numerics.voigt import GAMMA, SIGMA

_BINS_A_HALF_WIDTH = 4.0
_BIN_LIMITS = 48, 1024
_FIRST_FRINGE = 1e-3
_FIRST_PPM = 100.0
_PRIOR_ROUNDS = 3
_PRIOR_RECORDS = 256
_LATITUDE = 1.5
"""A learned spread is widened, as another instrument may differ from those in training."""
_LEAST_RELATIVE_SPREAD = 1e-9


def middles(definition: GasDefinition, name: str) -> Floats:
    """For each instrument, the middle of a setting's range."""
    return np.array([np.mean(pool.instrument.bounds(name)) for pool in definition.pools])


def shape_and_broad_prior(
    definition: GasDefinition, lines: dict[str, Floats], samples: int
) -> tuple[Shape, Prior]:
    """The model of a signal of so many samples, and a broad prior about the nominal settings."""

    def nominal(name: str) -> tuple[float, float]:
        """The middle of a setting's range over all instruments, and half that range."""
        values = [value for pool in definition.pools for value in pool.instrument.bounds(name)]
        return (max(values) + min(values)) / 2, (max(values) - min(values)) / 2

    centre, centre_reach = nominal("laser.center_wavenumber_cm1")
    span, span_reach = nominal("laser.scan_range_cm1")
    temperature, temperature_reach = nominal("environment.temperature_K")
    pressure, pressure_reach = nominal("environment.pressure_atm")
    mean = np.array([centre, span, 0, 0, temperature, pressure, *[_FIRST_PPM] * len(lines)])
    reaches = [centre_reach, span_reach, 0, 0, temperature_reach, pressure_reach]
    least = [0.02 * abs(span), 0.05 * abs(span), 0.03, 0.03, 0.02 * temperature, 0.03 * pressure]
    spread = np.append(np.maximum(reaches, least), 100 * mean[AMOUNTS])
    extremes = np.stack([mean, mean])
    extremes[:, TEMPERATURE] += [-temperature_reach, temperature_reach]
    reach = abs(span) / 2 + span_reach + centre_reach
    absorber = Absorber(lines, definition.path_length_m).near(centre, reach, extremes)
    strongest = absorber.profiles(mean[None])[0][0, 0]
    width = float(np.hypot(strongest[GAMMA], strongest[SIGMA]))
    bins = max(_BINS_A_HALF_WIDTH * abs(span) / width, _BIN_LIMITS[0])
    binning = max(round(samples / bins), 1)
    if not _BIN_LIMITS[0] / 2 <= samples // binning <= _BIN_LIMITS[1] or abs(span) <= span_reach:
        raise UnsuitedError(
            f"The scan has {samples} samples over {abs(span) / width:.0f} half-widths of its line, "
            f"and the fit takes {_BIN_LIMITS[0] // 2} samples or more, over up to "
            f"{_BIN_LIMITS[1] / _BINS_A_HALF_WIDTH:.0f} half-widths, in one direction."
        )
    prior = Prior(mean, spread, _FIRST_FRINGE)
    if definition.technique == "TDLAS-DA":
        return forward_model.Direct(absorber, samples, binning), prior
    depth, depth_reach = nominal("modulation.depth_cm1")
    if depth == 0:
        raise UnsuitedError("modulation.depth_cm1 is 0, so there is no harmonic to fit.")
    mean[forward_model.LOG_DEPTH] = math.log(depth)
    spread[[forward_model.LOG_DEPTH, forward_model.RAM]] = max(depth_reach / depth, 0.1), 0.3
    cutoffs = middles(definition, "modulation.lowpass_cutoff_Hz")
    cycles = tuple(np.unique(cutoffs / middles(definition, "laser.scan_rate_Hz")))
    nodes = math.ceil(4 + 2 * (depth + depth_reach) / width)
    return forward_model.Modulated(absorber, samples, binning, nodes, cycles), prior


def learned_prior(
    fitter: Fitter, observed: Floats, prior: Prior, labels: Mapping[int, Floats]
) -> Prior:
    """Narrow a broad prior to the parameters' scatter among training records (empirical Bayes).

    `labels` holds the known parameters, by column.
    """
    rows = slice(0, None, -(-len(observed) // _PRIOR_RECORDS))
    observed = observed[rows]
    for _ in range(_PRIOR_ROUNDS):
        start = fitter.guess(observed, prior)
        mean, spread = (np.tile(row, (len(observed), 1)) for row in (prior.mean, prior.spread))
        for column, values in labels.items():
            start[:, column] = mean[:, column] = values[rows]
            spread[:, column] = 0
        fit = fitter.fit(observed, Prior(mean, spread, prior.fringe), start)
        # Weak lines tell little but their amounts, and would only echo the prior.
        strength = fit.parameters[:, TARGET] / fit.noise
        weights = np.tile((strength >= np.quantile(strength, 0.5))[:, None], len(prior.mean))
        weights[:, AMOUNTS] = True
        mean = np.average(fit.parameters, 0, weights)
        spread = np.sqrt(np.average((fit.parameters - mean) ** 2 + fit.errors**2, 0, weights))
        for column, values in labels.items():
            mean[column], spread[column] = values.mean(), values.std()
        mean[AMOUNTS] = np.maximum(mean[AMOUNTS], _LEAST_RELATIVE_SPREAD)
        spread = np.maximum(spread, _LEAST_RELATIVE_SPREAD * np.abs(mean))
        found = fit.amplitudes[fit.amplitudes > 0]
        prior = Prior(mean, spread, float(np.median(found)) if found.size else prior.fringe)
    return Prior(prior.mean, _LATITUDE * prior.spread, prior.fringe)
