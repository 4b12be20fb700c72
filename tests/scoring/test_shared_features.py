"""Weights, breakdowns, resampling and ensembles on records, points and a grid, against pandas."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import xarray as xr
from scored_samples import store

import spectrove
from spectrove.errors import InputError

DAYS, LAT, LON, MEMBERS = 60, np.array([0.0, 60]), np.array([0.0, 10, 20]), 4
KINDS = ["records", "points", "dense-grid"]


class HitRate(spectrove.Metric):
    tolerance: float = 1.0
    ideal = 1

    def statistics(self, prediction, truth):
        return {"hit": abs(prediction - truth) <= self.tolerance}


def sample():
    """A truth with weights, and an ensemble whose error is shared within each cruise."""
    rng, shape = np.random.default_rng(0), (DAYS, len(LAT), len(LON))
    axes = {"time": pd.date_range("2001", periods=DAYS), "lat": LAT, "lon": LON}
    data = xr.Dataset({name: (tuple(axes), rng.uniform(1, 3, shape)) for name in "tw"}, axes)
    data["cruise"] = "time", np.arange(DAYS) % 30
    data["ship"] = "time", rng.choice(["a", "b"], DAYS).astype(object)
    noise = xr.DataArray(rng.normal(size=(*shape, MEMBERS)), dims=(*axes, "member"))
    return data, data.t + noise + xr.DataArray(rng.normal(size=30)[data.cruise], dims="time")


def in_rows(data, kind):
    if kind == "dense-grid":
        return data
    dim = "record" if kind == "records" else "obs"
    rows = data.stack({dim: ("time", "lat", "lon")}).reset_index(dim).transpose(dim, ...)
    if kind == "points":
        return rows
    ids = [f"id-{row}" for row in range(rows.sizes[dim])]
    return rows.reset_coords(drop=True).assign_coords(record_id=(dim, ids))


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
