"""The metrics of members, quantiles and normal distributions, against other libraries."""

import numpy as np
import pytest
import scores.continuous
import scores.probability
import xarray as xr
from scipy import integrate, stats
from sklearn.metrics import mean_pinball_loss

from spectrove import metrics
from spectrove.errors import InputError

LEVELS = np.array([0.02, 0.05, 0.3, 0.6, 0.95])


def sample(seed, size=40):
    rng = np.random.default_rng(seed)
    truth, mean = rng.normal(10, 2, (2, size))
    return rng, truth, mean, *rng.uniform(0.5, 3, (2, size))


def forms(seed):
    """For each form: the prediction, its keyword, and its quantile function."""
    rng, _, mean, std, _ = sample(seed)
    members = rng.normal(mean, std, (7, len(mean)))
    quantiles, order = np.sort(members[:5], axis=0), rng.permutation(5)

    def between(level):
        return np.array([np.interp(level, LEVELS, column) for column in quantiles.T])

    return {
        "members": (members, {}, lambda level: np.quantile(members, level, axis=0)),
        "quantiles": (quantiles[order], {"quantiles": LEVELS[order]}, between),
        "normal": (mean, {"std": std}, stats.norm(mean, std).ppf),
    }


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", ["members", "quantiles", "normal"])
def test_pinball_coverage_and_width(form, seed):
    (_, truth, *_, weights), (prediction, keyword, quantile) = sample(seed), forms(seed)[form]

    def ours(metric):
        return pytest.approx(metric(prediction, truth, weights, **keyword), rel=1e-11)

    losses = [
        mean_pinball_loss(truth, quantile(level), alpha=level, sample_weight=weights)
        for level in (0.05, 0.5, 0.95)
    ]
    assert np.mean(losses) == ours(metrics.Pinball())
    assert losses[1] == ours(metrics.Pinball(levels=np.array([0.5])))
    for level in np.array([0.9, 0.5]):
        low, high = quantile((1 - level) / 2), quantile((1 + level) / 2)
        inside = (low <= truth) & (truth <= high)
        assert np.average(inside, weights=weights) == ours(metrics.Coverage(level=level))
        arrays = map(xr.DataArray, (low, high, truth))
        theirs = scores.continuous.interval_score(*arrays, level, weights=xr.DataArray(weights))
        assert float(theirs.interval_width_penalty) == ours(metrics.IntervalWidth(level=level))


@pytest.mark.parametrize(("metric", "method"), [(metrics.Crps, "ecdf"), (metrics.FairCrps, "fair")])
def test_the_crps_of_members(metric, method):
    truth, members = sample(0)[1], forms(0)["members"][0]
    theirs = scores.probability.crps_for_ensemble(
        xr.DataArray(members, dims=("member", "dim_0")),
        xr.DataArray(truth),
        "member",
        method=method,
    )
    assert metric()(members, truth) == pytest.approx(float(theirs), rel=1e-11)


@pytest.mark.parametrize("truth", [-3.0, 1.0, 1.5, 2.0, 3.3, 9.0])
def test_the_crps_of_quantiles_and_of_a_normal_is_its_integral(truth):
    def integral(cdf, corners=()):
        def squared(x):
            return (cdf(x) - (x >= truth)) ** 2

        return integrate.quad(squared, -30, 30, points=[truth, *corners], epsabs=1e-12)[0]

    quantiles = [1.0, 2.0, 2.0, 3.0, 7.0]
    ours = metrics.Crps()(np.c_[quantiles], [truth], quantiles=LEVELS)
    theirs = integral(lambda x: np.interp(x, quantiles, LEVELS, 0, 1), quantiles)
    assert ours == pytest.approx(theirs, rel=1e-10)
    theirs = integral(stats.norm(2, 1.5).cdf)
    assert metrics.Crps()([2.0], [truth], std=1.5) == pytest.approx(theirs, rel=1e-10)


def test_the_spread_of_quantiles_and_of_a_normal():
    quantiles, (_, truth, mean, std, _) = [1.0, 2.0, 2.0, 3.0, 7.0], sample(0)
    drawn = np.interp((np.arange(100_000) + 0.5) / 100_000, LEVELS, quantiles)
    assert metrics.Spread()(np.c_[quantiles], [9], quantiles=LEVELS) == pytest.approx(drawn.std())
    ratio = np.sqrt((std**2).mean() / ((mean - truth) ** 2).mean())
    assert metrics.SpreadSkill()(mean, truth, std=std) == pytest.approx(ratio)


def test_a_certain_prediction_has_its_absolute_error_as_crps():
    guess, truth = np.array([1.0, 5.0]), [1.0, 2.0]
    assert metrics.Crps()(guess, truth, std=0) == 1.5
    assert metrics.Crps()([guess, guess], truth, quantiles=[0.001, 0.9]) == pytest.approx(1.5)
    assert metrics.Coverage()(guess, truth, std=0) == 0.5


@pytest.mark.parametrize("form", ["members", "quantiles", "normal"])
@pytest.mark.parametrize("metric", ["Crps", "Pinball", "Coverage", "IntervalWidth", "Spread"])
def test_a_gap_in_the_truth_counts_as_no_weight(form, metric):
    truth, (prediction, keyword, _) = sample(1)[1], forms(1)[form]
    score, known = getattr(metrics, metric)(), truth > 9
    prediction_with_gaps, truth_with_gaps = (
        np.where(known, x, np.nan) for x in (prediction, truth)
    )
    expected = pytest.approx(score(prediction, truth, known, **keyword))
    assert score(prediction_with_gaps, truth_with_gaps, **keyword) == expected


@pytest.mark.parametrize(
    ("prediction", "keywords", "message"),
    [
        ([1.0], {"std": -1}, "negative standard deviation, -1"),
        ([1.0], {"std": np.nan}, "Give finite numbers"),
        ([1.0], {"std": [1, 2]}, "std has the shape"),
        ([1.0], {"std": 1, "quantiles": LEVELS}, "Leave one out"),
        ([[2], [1]], {"quantiles": [0.05, 0.95]}, "cross: 2.0 at the level 0.05, and 1.0 at 0.95"),
        (
            [[1], [2]],
            {"quantiles": [0.1, 0.9]},
            "from 0.1 to 0.9, and Coverage needs the level 0.05",
        ),
        ([[1], [2]], {"quantiles": [5, 95]}, "between 0 and 1"),
        ([[1], [2]], {"quantiles": [0.5, 0.5]}, "2 or more different"),
        ([[1], [2]], {"quantiles": LEVELS}, "first axis"),
    ],
)
def test_a_wrong_distribution_is_refused(prediction, keywords, message):
    with pytest.raises(InputError, match=message):
        metrics.Coverage()(prediction, [1.0], **keywords)
