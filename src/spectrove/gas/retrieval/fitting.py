"""The most probable parameters of many records at once, by Gauss-Newton steps.

The background is projected out, the noise is whitened, and fringes are added one at a time
where the residual's periodogram calls for them.
"""

from typing import NamedTuple

import numpy as np

from spectrove.array_types import Floats
from spectrove.gas.retrieval import forward_model
from spectrove.gas.retrieval.forward_model import AMOUNTS, LASER, PRESSURE, TARGET, TEMPERATURE
from spectrove.numerics.molecules import molecules

FRINGES = 3
_COSINE, _SINE, _CYCLES = range(3)
_STAGES = ((4, 5.0), (2, 4.0), (2, 2.0), (3, 1.0))
"""Before the first fringe is added and after each: the steps, and a factor on the noise.

Fringes that are yet to be found mislead a fit more than white noise of the same size would.
"""
_GUESSES, _GUESS_CAUTION = 256, 2.0
_BATCH_VALUES = 16_000
_LEAST_FRINGE_GAIN = 14.0
"""The fall in χ² that noise alone seldom gives at any frequency."""
_CYCLES_STEP = 0.25
_WIDEST_DEVIATION = 8.0
_LEAST_NOISE = 1e-9
_LEAST_PRESSURE = 1e-5


class Prior(NamedTuple):
    """Independent normal priors of the parameters, for all records or for each."""

    mean: Floats
    spread: Floats
    """Zero holds a parameter at its mean."""
    fringe: float
    """The typical amplitude of a fringe."""


class Fit(NamedTuple):
    """Each array has a row for each record."""

    parameters: Floats
    errors: Floats
    """The parameters' posterior standard deviations."""
    background: Floats
    """The amount of each of the shape's background curves."""
    noise: Floats
    amplitudes: Floats
    """Of each fringe, in the order found; zero where there was none."""
    cycles: Floats


class Fitter:
    """Fits one model of a signal to binned records."""

    def __init__(self, shape: forward_model.Shape) -> None:
        self.shape = shape
        # The maps from bins to white noise that is free of background, and to the background.
        whitening = np.linalg.inv(np.linalg.cholesky(shape.noise())).T
        curves = shape.background() @ whitening
        self._to_white = whitening @ np.linalg.svd(curves)[2][len(curves) :].T
        self._to_background = whitening @ np.linalg.pinv(curves)
        # The fringes' trial frequencies, and for each the whitened cosine and sine.
        self._cycles = np.arange(1.0, len(shape.places) / 2, _CYCLES_STEP)
        angles = 2 * np.pi * np.outer(self._cycles, shape.places)
        self._waves = self._whitened(np.stack([np.cos(angles), np.sin(angles)], 1))

    def _whitened(self, values: Floats) -> Floats:
        flat: Floats = values.reshape(-1, values.shape[-1]) @ self._to_white
        return flat.reshape(*values.shape[:-1], -1)

    def fit_all(self, observed: Floats, prior: Prior) -> Fit:
        """`fit`, in batches that stay in a core's cache."""
        batches = np.array_split(observed, -(-observed.size // _BATCH_VALUES))
        fits = [self.fit(batch, prior) for batch in batches]
        return Fit(*map(np.concatenate, zip(*fits, strict=True)))

    def fit(self, observed: Floats, prior: Prior, start: Floats | None = None) -> Fit:
        """`start` is each record's first guess, where one is known."""
        count, base = len(observed), prior.mean.shape[-1]  # The fringes' columns follow the base.
        mean, spread = np.zeros((2, count, base + 3 * FRINGES))
        mean[:, :base], spread[:, :base] = prior.mean, prior.spread
        values = mean.copy()
        values[:, :base] = self.guess(observed, prior) if start is None else start
        for fringes, (steps, caution) in enumerate(_STAGES):
            used = slice(base + 3 * fringes)
            for _ in range(steps):
                # A fringe's frequency is free, but moves only a little at each step.
                mean[:, base + _CYCLES :: 3] = values[:, base + _CYCLES :: 3]
                with_fringes = Prior(mean[:, used], spread[:, used], prior.fringe)
                values[:, used], residual, curvature = self._step(
                    observed, values[:, used], with_fringes, base, caution
                )
            if fringes < FRINGES:
                added = slice(used.stop, used.stop + 3)
                values[:, added], spread[:, added] = self._next_fringe(residual, prior.fringe)
        variances = np.linalg.inv(curvature).diagonal(axis1=1, axis2=2)
        waves = values[:, base:].reshape(count, FRINGES, 3)
        return Fit(
            parameters=values[:, :base],
            errors=(spread * np.sqrt(variances))[:, :base],
            background=residual @ self._to_background,
            noise=_noise(self._whitened(residual)),
            amplitudes=np.hypot(waves[..., _COSINE], waves[..., _SINE]),
            cycles=waves[..., _CYCLES],
        )

    def guess(self, observed: Floats, prior: Prior) -> Floats:
        """For each record, the most probable of a fixed set of draws, with its amounts scaled."""
        draws = np.random.default_rng(0).standard_normal((_GUESSES, len(prior.mean)))
        draws[0] = draws[:, AMOUNTS] = 0.0
        guesses = self._possible(prior.mean + prior.spread * draws)
        curves = self._whitened(self.shape.linearised(guesses)[0])
        data = self._whitened(observed)
        overlap, energy = data @ curves.T, (curves**2).sum(1) + _LEAST_NOISE**2
        total = (data**2).sum(1, keepdims=True)
        least = (total - overlap**2 / energy).min(1, keepdims=True)
        variance = np.maximum(_GUESS_CAUTION**2 * least / data.shape[1], _LEAST_NOISE**2)
        latitude = (prior.spread[TARGET] / prior.mean[TARGET]) ** 2
        scales = (latitude * overlap + variance) / (latitude * energy + variance)
        cost = (scales**2 * energy - 2 * scales * overlap) / variance
        best = (cost + (scales - 1) ** 2 / latitude + (draws**2).sum(1)).argmin(1)
        chosen: Floats = guesses[best]
        chosen[:, TARGET] *= scales[np.arange(len(best)), best]
        return chosen

    def _step(
        self, observed: Floats, values: Floats, prior: Prior, base: int, caution: float
    ) -> tuple[Floats, Floats, Floats]:
        """Better values, the residual that they should leave, and the posterior's curvature."""
        mean, spread, _ = prior
        signal, slopes = self.shape.linearised(values[:, :base])
        tuning = self.shape.tuning(values[:, :base], self.shape.places)
        fringes, fringe_slopes, by_tuning = _fringes(values[:, base:], tuning)
        slopes[:, LASER] += by_tuning[:, None] * self.shape.bends(self.shape.places)
        residual = observed - signal - fringes
        slopes = np.concatenate([slopes, fringe_slopes], 1) * spread[..., None]
        # Misfit counts as noise, so the prior damps the first steps.
        white = self._whitened(residual)
        noise = caution * _noise(white)[:, None, None]
        scaled = self._whitened(slopes) / noise
        curvature = scaled @ scaled.swapaxes(1, 2) + np.eye(values.shape[1])
        deviation = np.divide(values - mean, spread, out=np.zeros_like(mean), where=spread > 0)
        gradient = scaled @ (white[..., None] / noise) - deviation[..., None]
        step = np.linalg.solve(curvature, gradient)[..., 0]
        step = np.clip(step, -_WIDEST_DEVIATION / 2, _WIDEST_DEVIATION / 2)
        values = mean + spread * (deviation + step)
        values[:, :base] = self._possible(values[:, :base])
        return values, residual - (step[:, None] @ slopes)[:, 0], curvature

    def _possible(self, parameters: Floats) -> Floats:
        for gas in self.shape.absorber.lines:
            limits = molecules()[gas].temperature_range
            parameters[:, TEMPERATURE] = parameters[:, TEMPERATURE].clip(*limits)
        parameters[:, PRESSURE] = parameters[:, PRESSURE].clip(_LEAST_PRESSURE)
        return parameters

    def _next_fringe(self, residual: Floats, amplitude: float) -> tuple[Floats, Floats]:
        """The values and spreads of the fringe that explains most, or zeros if it is noise."""
        waves, white = self._waves, self._whitened(residual)
        variance = _noise(white)[:, None] ** 2
        along = (white @ waves.reshape(-1, white.shape[1]).T).reshape(len(white), -1, 2)
        # Over a scan that is symmetric about its middle, cosines and sines are orthogonal.
        amounts = along / ((waves**2).sum(2) + variance[..., None] / amplitude**2)
        gains = (amounts * along).sum(2) / variance
        rows, best = np.arange(len(white)), gains.argmax(1)
        found = gains[rows, best, None] > _LEAST_FRINGE_GAIN
        values = np.column_stack([amounts[rows, best], self._cycles[best]])
        return found * values, found * np.array([amplitude, amplitude, _CYCLES_STEP])


def _noise(white: Floats) -> Floats:
    noise: Floats = np.maximum(np.sqrt((white**2).mean(1)), _LEAST_NOISE)
    return noise


def _fringes(values: Floats, tuning: Floats) -> tuple[Floats, Floats, Floats]:
    """The sum of each record's fringes, and its derivatives by their values and the tuning."""
    waves = values.reshape(len(values), -1, 3, 1)
    phase = 2 * np.pi * tuning[:, None]
    # Single precision is ample for a fringe, and its sines are several times faster.
    angles = (waves[:, :, _CYCLES] * phase).astype(np.float32)
    cosine, sine = np.cos(angles), np.sin(angles)
    a, b = waves[:, :, _COSINE], waves[:, :, _SINE]
    by_angle = b * cosine - a * sine
    slopes = np.stack([cosine, sine, by_angle * phase], 2).reshape(len(values), -1, tuning.shape[1])
    by_tuning = (2 * np.pi * waves[:, :, _CYCLES] * by_angle).sum(1)
    return (a * cosine + b * sine).sum(1), slopes, by_tuning
