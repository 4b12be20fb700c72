"""Metrics called on two arrays, against scikit-learn and their definitions in NumPy."""

import numpy as np
import pytest
from sklearn import metrics as theirs

from spectrove import Metric, metrics, plugins
from spectrove.errors import InputError

RNG = np.random.default_rng(0)
TRUTH, WEIGHTS, NORMAL = RNG.uniform(1, 9, (3, 6, 40))
MEMBERS = TRUTH + RNG.normal(0.3, 1, (5, *TRUTH.shape))
GUESS = MEMBERS[0]
ERROR, A, B = GUESS - TRUTH, GUESS - NORMAL, TRUTH - NORMAL
PEAKS = np.quantile(TRUTH, 0.8, axis=1, keepdims=True) <= TRUTH


def mean(values, where=True):
    return np.average(values, weights=WEIGHTS * where)


def sklearn(score, truth=TRUTH):
    return score(truth.ravel(), GUESS.ravel(), sample_weight=WEIGHTS.ravel())


DISTANCE = mean(abs(MEMBERS - TRUTH).mean(0))
APART = mean(abs(MEMBERS[:, None] - MEMBERS).sum((0, 1))) / 2
SPREAD = np.sqrt(mean(MEMBERS.var(0, ddof=1)))
CASES = {
    "mae": ({}, sklearn(theirs.mean_absolute_error)),
    "rmse": ({}, sklearn(theirs.root_mean_squared_error)),
    "mape": ({}, 100 * sklearn(theirs.mean_absolute_percentage_error)),
    "bias": ({}, mean(ERROR)),
    "peak-rmse": ({"quantile": 0.8}, np.sqrt(mean(ERROR**2, PEAKS))),
    "degradation": ({"frozen": {"test": (2.0,)}}, mean(abs(ERROR)) / 2),
    "acc": ({}, mean(A * B) / np.sqrt(mean(A**2) * mean(B**2))),
    "crps": ({}, DISTANCE - APART / 25),
    "crps-fair": ({}, DISTANCE - APART / 20),
    "spread": ({}, SPREAD),
    "spread-skill": ({}, np.sqrt(6 / 5 / mean((MEMBERS.mean(0) - TRUTH) ** 2)) * SPREAD),
}
LOW, HIGH = np.quantile(MEMBERS, [0.1, 0.9], axis=0)
CASES |= {
    "coverage": ({"level": 0.8}, mean((LOW <= TRUTH) & (TRUTH <= HIGH))),
    "interval-width": ({"level": 0.8}, mean(HIGH - LOW)),
    "pinball": ({"levels": (0.1,)}, mean(np.maximum(0.1 * (TRUTH - LOW), 0.9 * (LOW - TRUTH)))),
}
ELSEWHERE = ["r2", "spectral-angle", "accuracy", "macro-f1"]
OTHERS = ["auroc", "allan-shortest", "allan-longest", "allan-improvement"]
EMULATION = ["reflectance-mre", "radiance-mre"]


def test_every_built_in_metric_is_called_here_or_in_test_spectra_and_classes():
    assert {*CASES, *ELSEWHERE, *OTHERS, *EMULATION} == set(plugins.built_in("metrics"))


@pytest.mark.parametrize("kind", CASES)
def test_a_weighted_score_follows_its_formula(kind):
    settings, expected = CASES[kind]
    metric = plugins.load("metrics", kind)(**settings)
    needed = {"climatology": NORMAL} if kind == "acc" else {}
    score = metric(MEMBERS if metric.is_ensemble else GUESS, TRUTH, WEIGHTS, **needed)
    assert score == pytest.approx(expected, rel=1e-12)


def test_a_weighted_auroc_is_that_of_scikit_learn():
    score = metrics.Auroc()(GUESS.ravel(), (TRUTH > 5).ravel(), WEIGHTS.ravel())
    assert score == pytest.approx(sklearn(theirs.roc_auc_score, TRUTH > 5), rel=1e-12)


def test_allan_deviations_of_a_steady_drift():
    """An error that grows by 1 a scan has the deviation m/√2, for means of m scans."""
    shortest, longest, gain = (plugins.load("metrics", kind) for kind in OTHERS[1:])
    drift, truth = np.arange(12.0), np.zeros(12)
    assert (shortest()(drift, truth), longest()(drift, truth)) == pytest.approx(
        np.array([1, 5]) / np.sqrt(2)
    )
    frozen = {"test": tuple((3 * np.arange(1, 6) / np.sqrt(2)).tolist())}
    assert gain(frozen=frozen)(drift, truth) == pytest.approx(9)


def test_emulation_errors_follow_their_formulae():
    names = ("Lp0", "Edir0", "Edif0", "S", "tdir", "tdif")
    f = dict(zip(names, RNG.uniform(0.1, 0.5, (6, *TRUTH.shape)), strict=True))
    surface, reaching = np.linspace(0.1, 0.6, 40), f["Edir0"] / 2 + f["Edif0"]
    reaching = reaching * (f["tdir"] + f["tdif"])
    given = {"wavelength": np.arange(400.0, 440), "solar_zenith": 60.0}
    retrieved, predicted = (plugins.load("metrics", kind)() for kind in EMULATION)

    above = np.pi * (TRUTH - f["Lp0"])
    expected = 100 * abs(above / (reaching + above * f["S"]) / surface - 1).mean()
    assert retrieved(f, surface, radiance=TRUTH, **given) == pytest.approx(expected)
    radiance = f["Lp0"] + reaching * surface / np.pi / (1 - f["S"] * surface)
    expected = 100 * abs(radiance / TRUTH - 1).mean()
    assert predicted(f, TRUTH, reflectance=surface, **given) == pytest.approx(expected)


def test_gaps_in_the_truth_are_left_out():
    expected = pytest.approx(abs(ERROR)[~PEAKS].mean())
    assert metrics.MeanAbsoluteError()(GUESS, np.where(PEAKS, np.nan, TRUTH)) == expected
    assert metrics.MeanAbsoluteError()(GUESS, np.ma.masked_array(TRUTH, PEAKS)) == expected


class Unshaped(Metric):
    def statistics(self, prediction, truth):
        return {"mean": prediction.mean()}


@pytest.mark.parametrize(
    ("metric", "arguments", "message"),
    [
        (metrics.Bias(), ([1, 2], [1]), "Give the same"),
        (metrics.Bias(), ([np.nan], [1]), "Give finite numbers"),
        (metrics.Bias(), ([1], [1], [-1]), "weights are negative"),
        (metrics.Bias(), (["a"], [1]), "an array of numbers"),
        (metrics.Crps(), ([1, 2], [1, 2]), "2 or more members"),
        (metrics.AnomalyCorrelation(), ([1], [1]), "by keyword are: climatology"),
        (metrics.PeakError(quantile=90), ([1], [1]), "quantile"),
        (metrics.MeanAbsolutePercentageError(), ([1], [0]), "a true value is zero"),
        (Unshaped(), ([1, 2], [1, 2]), "one value for each point"),
    ],
)
def test_a_wrong_call_is_refused_with_the_remedy(metric, arguments, message):
    with pytest.raises(InputError, match=message):
        metric(*arguments)
