"""Climatologies that know the hour, and an anomaly correlation that rewards no cycle or map."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from geo_contracts import benchmark, causal, checked, drafted, weather

import spectrove
from spectrove.errors import InputError

BLOCKS = {"method": "blocks", "spatial_block_km": 400}
ACC = {"metrics": ["rmse", "acc"]}


def cycles(data):
    """A map, a seasonal cycle and a daily one, each far larger than the weather."""
    day = (data.time - np.datetime64("2001-01-01")) / np.timedelta64(1, "D")
    seasonal, daily = 10 * np.cos(2 * np.pi * day / 365.25), 4 * np.cos(2 * np.pi * day)
    return 285 + data.lat / 2 + data.lon + seasonal + daily


def climate(days):
    data = weather(pd.date_range("2001-01-01", periods=4 * days, freq="6h"))
    data.sst.values += cycles(data).transpose(*data.sst.dims).values
    return data


def as_prediction(values, like):
    return values.broadcast_like(like).rename("sst").assign_attrs(units="K").to_dataset()


@pytest.mark.parametrize(
    ("days", "splitter"),
    [(1100, causal(2002, "2003-02")), (400, causal("2001-08", "2001-10")), (365, BLOCKS)],
)
def test_a_prediction_with_no_skill_in_time_gets_no_correlation(days, splitter, tmp_path):
    target = climate(days)
    # The other references have an offset and a daily cycle of their own.
    other = target.sst + 3 + 2 * np.sin(np.pi * target.time.dt.hour / 12)
    other = other.assign_attrs(units="K").to_dataset(name="sst")
    stations = other.stack(station=["lat", "lon"]).reset_index("station")
    files = {"target": target, "reanalysis": other, "observations": stations}
    case = benchmark(tmp_path, "representation", files, {"latent_size": 1}, splitter, **ACC)
    form = case.predictions("climatology")

    def correlations(values):
        tracks = case.score(form.assign(as_prediction(values, form.sst))).tracks
        return [track.scores["acc"] for track in tracks.values()]

    known = cycles(form)
    for guess in (known, known.mean("time"), known + (other.sst - target.sst)):
        assert correlations(guess) == pytest.approx([0, 0, 0], abs=0.25)
    assert correlations(target.sst.sel(time=form.time))[1] == pytest.approx(1)


def test_held_out_stations_have_a_climatology_of_their_own(tmp_path):
    stations = climate(60).stack(station=["lat", "lon"]).reset_index("station")
    stations = stations.assign_coords(station=[f"s{number}" for number in range(48)])
    splitter = {"method": "platform", "test": ["s0", "s20", "s47"], "val": ["s9"]}
    case = benchmark(tmp_path, "gap-filling", {"target": stations}, {}, splitter, **ACC)
    form, truth = case.predictions("climatology"), case.open("test", truth=True)
    static = truth.sst.groupby("platform_id").mean().sel(platform_id=truth.platform_id)
    for guess, expected in ((static, 0), (cycles(truth), 0), (truth.sst, 1)):
        report = case.score(form.assign(sst=("obs", guess.values)))
        assert report.scores["acc"] == pytest.approx(expected, abs=0.25)


def test_no_test_label_reaches_a_public_store_through_the_climatology(tmp_path):
    target = climate(40)
    one = benchmark(tmp_path / "a", "analysis", {"target": target}, {}, BLOCKS, **ACC)
    target.sst.values += 9 * one.open("test", truth=True).sst.notnull().values
    other = benchmark(tmp_path / "b", "analysis", {"target": target}, {}, BLOCKS, **ACC)
    assert one.contract.test.truth != other.contract.test.truth
    assert "sst_climatology" in one.open("val")
    for split in ("train", "val", "test"):
        xr.testing.assert_equal(one.open(split), other.open(split))


@pytest.mark.parametrize("form", ["grid", "stations"])
def test_gated_labels_never_enter_the_climatology(form, tmp_path):
    target, splitter = climate(40), causal("2001-01-15", "2001-01-20")
    usual = target.sst.sel(time=slice("2001-01-15")).groupby("time.hour").mean()
    other = target if form == "grid" else target.stack(site=["lat", "lon"]).reset_index("site")
    files = {"target": target, "observations": other}
    data = {"leads": [1], "every": 3, "gated": True}
    case = benchmark(tmp_path, "forecast", files, data, splitter, **ACC)

    normal = case.open("test", truth=True).sst_climatology
    january = normal.sel(time="2001-01")
    np.testing.assert_allclose(january, usual.sel(hour=january.time.dt.hour))
    assert normal.sel(time="2001-02").isnull().all()
    name = case.contract.test.references["observations"].dataset
    reference = spectrove.open(name, root=case.root, truth=True).sst_climatology.load()
    assert (reference.notnull() == (reference.time.dt.month == 1)).all()


def test_baselines_and_the_prior_know_the_hour(tmp_path):
    target, splitter = climate(31), causal("2001-01-20", "2001-01-24")
    usual = target.sst.sel(time=slice("2001-01-20")).groupby("time.hour").mean()
    files = {"target": target}
    case = benchmark(tmp_path / "a", "forecast", files, {"leads": [1]}, splitter)
    test = case.open("test")
    normal = usual.sel(hour=test.valid_time.dt.hour)
    np.testing.assert_allclose(case.predictions("climatology").sst, normal)
    anomaly = test.state.sel(history=0) - usual.sel(hour=test.init_time.dt.hour)
    np.testing.assert_allclose(
        case.predictions("persistence", anomalies=True).sst, normal + anomaly
    )

    keys = {"variant": "probabilistic"}
    case = benchmark(tmp_path / "b", "forecast", files, {"leads": [1]}, splitter, **keys)
    np.testing.assert_allclose(case.predictions("climatology").sst.mean("member"), normal)

    files["observed"] = target.roll(lon=1)
    prior = benchmark(tmp_path / "c", "analysis", files, {}, splitter).open("test").prior
    np.testing.assert_allclose(prior, usual.sel(hour=prior.time.dt.hour))


def off_north(degrees):
    return abs((degrees + 180) % 360 - 180)


def test_directions_are_averaged_on_the_circle(tmp_path):
    target = weather(pd.date_range("2001-01-01", periods=90))
    target["sst"] = (10 * target.sst % 360).assign_attrs(
        units="degree", standard_name="wind_from_direction"
    )
    case = checked(tmp_path, drafted(tmp_path, "forecast", target))
    assert [metric.kind for metric in case.contract.metrics] == ["rmse", "mae", "bias"]
    assert off_north(case.predictions("climatology").sst).max() < 15
    persisted = case.predictions("anomaly-persistence").sst
    assert persisted.min() >= 0
    assert persisted.max() <= 360
    assert case.run("climatology").value == pytest.approx(10, rel=0.15)
    with pytest.raises(InputError, match="does not suit"):
        case.run("linear-trend")

    coarse = target.isel(lat=[0, 2, 5], lon=[0, 3, 7]).roll(time=40)
    files = {"target": target, "observed": target.roll(time=20), "prior": coarse}
    case = benchmark(tmp_path / "b", "analysis", files, {}, causal("2001-01", "2001-02"))
    assert off_north(case.open("test").prior).max() < 50
