"""Weights, breakdowns, resampling and ensembles on records, points and a grid, against pandas."""

import numpy as np
import pytest
import scipy.stats
from ensemble_samples import KINDS, in_rows, sample
from scored_samples import store

import spectrove
from spectrove.errors import InputError


class HitRate(spectrove.Metric):
    tolerance: float = 1.0
    ideal = 1

    def statistics(self, prediction, truth):
        return {"hit": abs(prediction - truth) <= self.tolerance}


def scored(root, kind, truth, guess):
    truth = in_rows(truth, kind)
    store(root, "own-test", truth)
    keys = {
        "name": "own",
        "version": "1.0.0",
        "task": "regression" if kind == "records" else "gap-filling",
        "variant": "probabilistic",
        "metrics": ["bias", "rmse", "crps", HitRate(tolerance=0.5)],
        "outputs": [{"kind": kind, "variables": {"t": {"dims": truth.t.dims}}}],
        "test": {"dataset": "own-test"},
        "weights": "w",
        "breakdowns": [{"variable": "ship"}],
        "resampling": {"by": "cruise", "resamples": 4000},
    } | ({} if kind == "records" else {"cut_format": 2})
    return spectrove.score(keys, in_rows(guess.rename("t"), kind), root=root)


@pytest.mark.parametrize("kind", KINDS)
def test_all_four_work_together(tmp_path, kind):
    truth, guess = sample()
    report = scored(tmp_path, kind, truth, guess)
    apart = abs(guess - guess.rename(member="other")).mean(["member", "other"])
    table = truth.assign(
        error=guess.mean("member") - truth.t,
        crps=abs(guess - truth.t).mean("member") - apart / 2,
        w=truth.w * (np.cos(np.radians(truth.lat)) if kind == "dense-grid" else 1),
    ).to_dataframe()

    groups = [(report.breakdowns["ship"][ship], rows) for ship, rows in table.groupby("ship")]
    for figures, rows in [(report.tracks["test"], table), *groups]:
        statistics = [rows.error, rows.error**2, rows.crps, abs(rows.error) <= 0.5]
        bias, squared, crps, hits = np.average(statistics, axis=1, weights=rows.w)
        expected = {"bias": bias, "rmse": np.sqrt(squared), "crps": crps, "hit_rate": hits}
        assert figures.scores == pytest.approx(expected, rel=1e-10)
        assert figures.count == len(rows)

    cruises = table.assign(error=table.error * table.w).groupby("cruise")[["error", "w"]].sum()
    theirs = scipy.stats.bootstrap(
        (cruises.error, cruises.w),
        lambda error, weight, axis: error.sum(axis) / weight.sum(axis),
        paired=True,
        method="percentile",
        random_state=np.random.default_rng(0),
    )
    tolerance = 0.2 * theirs.standard_error
    assert report.intervals["bias"] == pytest.approx(theirs.confidence_interval, abs=tolerance)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weight", [-1, np.nan])
def test_bad_weights_are_refused(tmp_path, kind, weight):
    truth, guess = sample()
    truth.w[3, 0, 0] = weight
    with pytest.raises(InputError, match="must hold finite numbers, 0 or more"):
        scored(tmp_path, kind, truth, guess)
