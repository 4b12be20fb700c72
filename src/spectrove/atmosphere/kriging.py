"""Gaussian-process regression of several outputs that share one Matérn 5/2 kernel."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from spectrove.array_types import Floats

# The kernel's lengths are tuned on this many rows, and the process is fitted to at most the second
# number. Its cost grows with their cube.
_TUNING_ROWS, MAX_ROWS = 300, 4000
_NUGGET = 1e-11
_LOG_LENGTHS = (np.log(0.5), np.log(3000.0))


class Process:
    """A process fitted to standardised inputs `x`, and outputs `y` about zero.

    `lengths` is each input's length scale, at the maximum of the likelihood.
    """

    def __init__(self, x: Floats, y: Floats) -> None:
        found = minimize(
            _misfit,
            np.full(x.shape[1], np.log(10.0)),
            (x[:_TUNING_ROWS], y[:_TUNING_ROWS]),
            "L-BFGS-B",
            jac=True,
            bounds=[_LOG_LENGTHS] * x.shape[1],
            options={"maxfun": 30, "ftol": 1e-4},
        )
        self.lengths = np.exp(found.x)
        self._points = points = x[:MAX_ROWS] / self.lengths
        self._weights: Floats = cho_solve(_factor(cdist(points, points)), y[:MAX_ROWS])

    def mean(self, x: Floats) -> Floats:
        return _matern(cdist(x / self.lengths, self._points)) @ self._weights


def _matern(distance: Floats) -> Floats:
    return np.asarray((1 + distance * (1 + distance / 3)) * np.exp(-distance))


def _factor(distance: Floats) -> tuple[Floats, bool]:
    covariance = _matern(distance)
    covariance.flat[:: len(covariance) + 1] += _NUGGET
    factor: tuple[Floats, bool] = cho_factor(covariance.T, overwrite_a=True, check_finite=False)
    return factor


def _misfit(log_lengths: Floats, x: Floats, y: Floats) -> tuple[float, Floats]:
    """Minus the log likelihood for each row, at the best common variance; and its gradient."""
    points = x / np.exp(log_lengths)
    distance = cdist(points, points)
    factor = _factor(distance)
    inverse = cho_solve(factor, np.eye(len(x)))
    weights = inverse @ y
    variance = np.vdot(weights, y) + 1e-300
    slope = inverse / len(x) - weights @ weights.T / variance
    slope *= (1 + distance) * np.exp(-distance) / 3
    gradient = slope.sum(axis=0) @ points**2 - np.sum(points * (slope @ points), axis=0)
    return float(np.log(variance) / 2 + np.log(np.diag(factor[0])).mean()), gradient
