"""R², the spectral angle, accuracy and macro F1 on two arrays, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as theirs
from sklearn.metrics.pairwise import paired_cosine_distances

from spectrove import metrics
from spectrove.errors import InputError


@pytest.mark.parametrize("shape", [(50,), (50, 1), (30, 300)])
@pytest.mark.parametrize("mean", [0, 1e9])
def test_r2_whatever_the_mean(shape, mean):
    rng = np.random.default_rng(0)
    truth = rng.normal(mean * rng.uniform(size=shape[1:]), rng.uniform(1, 9, shape[1:]), shape)
    guess, weights = truth + rng.normal(size=shape), rng.uniform(size=len(truth))
    assert metrics.RSquared()(guess, truth) == pytest.approx(theirs.r2_score(truth, guess), 1e-11)
    ours = metrics.RSquared()(guess, truth, weights)
    assert ours == pytest.approx(theirs.r2_score(truth, guess, sample_weight=weights), 1e-11)


def test_r2_of_constant_points_and_of_gaps():
    truth = np.array([[1, 0, 5], [2, 0, 5], [4, 0, 5.0]])
    guess = truth + np.array([0.5, 0, 1])
    expected = pytest.approx(theirs.r2_score(truth, guess))
    assert metrics.RSquared()(guess, truth) == expected
    with_gaps = np.pad(truth, (0, 1), constant_values=np.nan)
    assert metrics.RSquared()(np.pad(guess, (0, 1)), with_gaps) == expected
    with pytest.raises(InputError, match="the truth does not vary"):
        metrics.RSquared()(np.arange(7), [0.1] * 7)


def test_the_spectral_angle():
    rng = np.random.default_rng(0)
    (guess, truth), weights = rng.normal(1, 1, (2, 20, 50)), rng.uniform(size=20)
    expected = np.average(np.arccos(1 - paired_cosine_distances(guess, truth)), weights=weights)
    angle = metrics.SpectralAngle()
    assert angle(7 * guess, truth, weights) == pytest.approx(expected, rel=1e-11)
    assert angle([1, 1e-10], [1, 0]) == pytest.approx(1e-10, rel=1e-9, abs=0)
    assert angle([0, 0], [1, 2]) == pytest.approx(np.pi / 2)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("classes", [list("abcdefgh"), [-1, 0, 3, 10, 11, 12, 40, 99]])
def test_accuracy_and_macro_f1(seed, classes):
    rng = np.random.default_rng(seed)
    truth, other = rng.choice(classes[:6], 25), rng.choice(classes[2:], 25)
    guess, weights = np.where(rng.random(25) < 0.5, truth, other), rng.uniform(size=25)
    expected = theirs.accuracy_score(truth, guess, sample_weight=weights)
    assert metrics.Accuracy()(guess, truth, weights) == pytest.approx(expected, rel=1e-11)
    expected = theirs.f1_score(truth, guess, average="macro", sample_weight=weights)
    ours = metrics.MacroF1()(pd.Series(guess, dtype="category"), truth.tolist(), weights)
    assert ours == pytest.approx(expected, rel=1e-11)


def test_records_with_no_true_class_are_left_out():
    assert metrics.MacroF1()(["a", "b", "c"], ["a", "b", None]) == 1
    assert metrics.Accuracy()([True, False, True], [1.0, 1.0, np.nan]) == 0.5


@pytest.mark.parametrize(
    ("guess", "message"),
    [
        (["0", "1"], "text in both"),
        ([0.2, 0.9], "whole numbers in both"),
        ([0, None], "NaN"),
        ([[0, 1], [1]], "one label for each record"),
        ([[0, 1], [1, 0]], "Give the same"),
    ],
)
def test_what_are_no_labels_is_refused(guess, message):
    with pytest.raises(InputError, match=message):
        metrics.Accuracy()(guess, [0, 1])
