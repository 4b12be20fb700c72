"""Gaussian-process regression of several outputs that share one Matérn 5/2 kernel."""

from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from spectrove.array_types import Floats

# The kernel's lengths are tuned on this many rows, and the process is fitted to at most the second
# number. Its cost grows with their cube.
_TUNING_ROWS, MAX_ROWS = 300, 4000
_NUGGET = 1e-11
_LOG_LENGTHS = (np.log(0.5), np.log(3000.0))
_ROUGH_LOG_LENGTHS = (np.log(0.02), np.log(3000.0))
_LOG_NOISES = (np.log(1e-9), np.log(10.0))


class Process:
    """A process fitted to standardised inputs `x`, and outputs `y` about zero.

    `lengths` is each input's length scale, at the maximum of the likelihood. If the outputs
    `may_be_noisy`, so is `noise`: the noise's variance as a share of the process's.
    """

    def __init__(self, x: Floats, y: Floats, *, may_be_noisy: bool = False) -> None:
        width = x.shape[1]
        found = minimize(
            _misfit,
            np.log([2.0] * width + [1e-3] if may_be_noisy else [10.0] * width),
            (x[:_TUNING_ROWS], y[:_TUNING_ROWS]),
            "L-BFGS-B",
            jac=True,
            bounds=[_ROUGH_LOG_LENGTHS] * width + [_LOG_NOISES]
            if may_be_noisy
            else [_LOG_LENGTHS] * width,
            options={"maxfun": 30, "ftol": 1e-4},
        )
        self.lengths, self.noise = _settings(found.x, width)
        self._points = x[:MAX_ROWS] / self.lengths
        self._weights: Floats = cho_solve(self._factored(), y[:MAX_ROWS])

    def _factored(self) -> tuple[Floats, bool]:
        return _factor(cdist(self._points, self._points), self.noise)

    @cached_property
    def _whitening(self) -> Floats:
        """The inverse of the Cholesky factor. It is large, and only deviations need it."""
        return np.asarray(solve_triangular(self._factored()[0], np.eye(len(self._points))))

    def mean(self, x: Floats) -> Floats:
        return _matern(cdist(x / self.lengths, self._points)) @ self._weights

    def deviation(self, x: Floats) -> Floats:
        """The standard deviation of new outputs, as a share of the process's."""
        white = _matern(cdist(x / self.lengths, self._points)) @ self._whitening
        return np.asarray(np.sqrt(np.maximum(1 - (white**2).sum(1), 0) + self.noise))

    def left_out(self) -> tuple[Floats, Floats]:
        """For each row, the error and the `deviation` of a process that was fitted without it."""
        variances = 1 / (self._whitening**2).sum(1)
        return -self._weights * variances[:, None], np.sqrt(variances)


def _settings(logs: Floats, width: int) -> tuple[Floats, float]:
    """The lengths and the noise, which is fixed unless it follows them."""
    return np.exp(logs[:width]), float(np.exp(logs[width])) if len(logs) > width else _NUGGET


def _matern(distance: Floats) -> Floats:
    return np.asarray((1 + distance * (1 + distance / 3)) * np.exp(-distance))


def _factor(distance: Floats, noise: float) -> tuple[Floats, bool]:
    covariance = _matern(distance)
    covariance.flat[:: len(covariance) + 1] += noise
    factor: tuple[Floats, bool] = cho_factor(covariance.T, overwrite_a=True, check_finite=False)
    return factor


def _misfit(logs: Floats, x: Floats, y: Floats) -> tuple[float, Floats]:
    """Minus the log likelihood for each row, at the best common variance; and its gradient."""
    lengths, noise = _settings(logs, x.shape[1])
    points = x / lengths
    distance = cdist(points, points)
    factor = _factor(distance, noise)
    inverse = cho_solve(factor, np.eye(len(x)))
    weights = inverse @ y
    variance = np.vdot(weights, y) + 1e-300
    slope = inverse / len(x) - weights @ weights.T / variance
    by_noise = noise * np.trace(slope) / 2
    slope *= (1 + distance) * np.exp(-distance) / 3
    gradient = slope.sum(axis=0) @ points**2 - np.sum(points * (slope @ points), axis=0)
    misfit = np.log(variance) / 2 + np.log(np.diag(factor[0])).mean()
    return float(misfit), np.append(gradient, by_noise)[: len(logs)]
