"""Real data through contracts, against values from scores, xskillscore and scikit-learn."""

import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from geo_contracts import benchmark, causal
from scipy.spatial import KDTree
from sklearn.model_selection import KFold

import spectrove
from spectrove.errors import InputError
from spectrove.geo.sphere import cartesian
from spectrove.splits import (
    LeaveOnePlatformOut,
    SpatioTemporalBlockSplit,
    estimate_scales,
    find_twins,
)

NINO = {"lat": [-5, 5], "lon": [190, 240]}
MOORINGS = {"min_count": 20}


def close(value):
    return pytest.approx(value, abs=1e-6)


@pytest.fixture(scope="module")
def files(shared):
    return {path.name.split("_")[0]: path for path in (shared / "geo").glob("*_*.*")}


@pytest.fixture(scope="module")
def sst(files):
    return xr.load_dataset(files["oisst"]).sst


def test_forecast_baselines(files, tmp_path):
    case = benchmark(
        tmp_path,
        "forecast",
        {"target": files["oisst"]},
        {"leads": [1, 3, 6], "history": 3},
        causal(2001, 2002),
        correlation_days=180,
    )

    def by_lead(name, **settings):
        leads = case.run(name, **settings).breakdowns["lead_time"]
        assert [each.count for each in leads.values()] == [378_336] * 3
        return [each.scores["rmse"] for each in leads.values()]

    assert by_lead("persistence") == close([0.592498, 1.377421, 1.867189])
    assert by_lead("persistence", anomalies=True) == close([0.364930, 0.617770, 0.824641])
    assert by_lead("climatology") == close([0.649053] * 3)
    assert by_lead("linear-trend", last=3)[0] == close(0.649295)


def ensemble_case(files, folder, **data):
    return benchmark(
        folder,
        "forecast",
        {"target": files["oisst"]},
        {"leads": [1], **NINO, **data},
        causal(2001, 2002),
        variant="probabilistic",
        metrics=["crps", "crps-fair"],
    )


def test_crps_of_the_climatological_ensemble(files, tmp_path):
    case = ensemble_case(files, tmp_path)
    members = case.predictions("climatology")
    scores = case.score(members).scores
    assert members.sizes["member"] == 20
    assert [scores["crps"], scores["crps_fair"]] == close([0.494091, 0.462942])


def test_crps_of_an_index(files, tmp_path):
    case = ensemble_case(files, tmp_path, area_mean=True)
    assert case.open("train").sst.sel(time="1997-12").item() == close(29.252389)
    noise = np.random.RandomState(0).standard_normal((96, 8))
    last = case.open("test").state.isel(history=0, drop=True)
    members = last + 0.4 * xr.DataArray(noise, dims=["init_time", "member"])
    scores = case.score(members.expand_dims(lead_time=[1]).rename("sst")).scores
    assert [scores["crps"], scores["crps_fair"]] == close([0.272917, 0.244525])


def test_one_forecast_on_three_tracks(files, sst, tmp_path):
    case = benchmark(
        tmp_path,
        "forecast",
        {"target": files["oisst"], "reanalysis": files["kaplan"], "observations": files["tao"]},
        {
            "leads": [1],
            "end": 1997,
            "read": {"observations": MOORINGS, "reanalysis": {"anomalies": True}},
        },
        causal(1992, 1993),
    )
    forecast = case.predictions("persistence", anomalies=True)
    tracks = case.score(forecast).tracks
    assert {name: (each.count, each.scores["rmse"]) for name, each in tracks.items()} == {
        "reanalysis": (5376, close(0.361441)),
        "analysis": (189_168, close(0.364754)),
        "observations": (2585, close(0.428768)),
    }
    assert tracks["observations"].scores["bias"] == close(-0.013634)
    assert tracks["observations"].left_out == 2751 - 2585

    forecast.sst[:, 0] = sst.sel(time=slice("1994", "1997")).values
    tracks = case.score(forecast).tracks
    assert tracks["reanalysis"].scores["rmse"] == close(0.276865)
    assert tracks["observations"].scores == close({"rmse": 0.175855, "bias": 0.014059})


def test_a_finer_reference(files, sst, tmp_path):
    case = benchmark(
        tmp_path,
        "representation",
        {"target": files["oisst"], "analysis": files["ostia"]},
        {"track": "reanalysis", "latent_size": 1, "start": 2004},
        causal(2005, 2005),
    )
    itself = case.predictions("climatology").assign(sst=sst)
    track = case.score(itself).tracks["analysis"]
    assert (track.count, track.scores["rmse"]) == (148_932, close(0.225069))


OI = {"length_km": 1500, "time_days": 0, "noise": 0.1}


@pytest.fixture(scope="module")
def analysis(files, tmp_path_factory):
    return benchmark(
        tmp_path_factory.mktemp("analysis"),
        "analysis",
        {"target": files["oisst"], "observed": files["tao"]},
        {"end": "1997-12", "read": {"observed": MOORINGS}},
        causal(1992, "1997-11"),
    )


def test_optimal_interpolation_onto_the_grid(analysis):
    prior = analysis.open("test").prior
    found = analysis.predictions("optimal-interpolation", **OI).sst - prior
    truth = analysis.open("test", truth=True).sst - prior
    assert found.sel(lat=0.5, lon=240.5).item() == close(3.775127)
    assert truth.sel(lat=0.5, lon=240.5).item() == close(4.628182)


def test_optimal_interpolation_at_each_withheld_mooring(analysis, tmp_path):
    given = analysis.open("test")
    normal = (
        given.prior[0]
        .drop_vars("time")
        .interp(lat=given.observed_lat, lon=given.observed_lon % 360)
    )
    sites = xr.Dataset(
        {"sst": ("obs", (given.observed - normal).values)},
        {n: ("obs", given[f"observed_{n}"].values) for n in ("time", "lat", "lon", "platform_id")},
    ).dropna("obs")
    sites.to_netcdf(tmp_path / "sites.nc", engine="h5netcdf")
    assert sites.sizes["obs"] == 58
    assert np.sqrt((sites.sst**2).mean()) == close(2.264018)

    errors = []
    for site in sites.platform_id.values.tolist():
        splitter = {"method": "platform", "test": [site], "val": [], "buffer": False}
        case = benchmark(tmp_path / site, "gap-filling", {"target": "../sites.nc"}, {}, splitter)
        errors.append(case.run("optimal-interpolation", background="zero", **OI).scores["rmse"])
    assert np.sqrt(np.mean(np.square(errors))) == close(0.688624)


def test_hourly_persistence(files, tmp_path):
    # Lead 24 needs a state from the first hour, which training therefore ends with.
    case = benchmark(
        tmp_path,
        "forecast",
        {"target": files["era5"]},
        {"variable": "t2m", "track": "reanalysis", "leads": [1, 6, 12, 24]},
        causal("2019-03-01", "2019-03-01"),
    )
    report = case.run("persistence")
    scores = [each.scores["rmse"] for each in report.breakdowns["lead_time"].values()]
    assert scores == close([0.473071, 1.983105, 2.633390, 1.875322])
    assert report.single_track
    assert report.tracks["observations"].status == "unavailable"


@pytest.mark.parametrize(
    ("statistic", "rmse", "bias"), [("max", 1.119435, -0.756126), ("min", 1.588360, 0.996413)]
)
def test_daily_extremes_against_stations(files, tmp_path, statistic, rmse, bias):
    # All 31 days are scored, so training gets a day before them.
    march = xr.load_dataset(files["era5"])
    before = march.isel(time=slice(24))
    before["time"] = before.time - np.timedelta64(1, "D")
    stations = {"units": "degC", "where": {"window_utc": "00to00"}}
    case = benchmark(
        tmp_path,
        "representation",
        {"target": xr.concat([before, march], "time"), "observations": files["met"]},
        {
            "variable": f"t{statistic}",
            "units": "degC",
            "step": "day",
            "track": "reanalysis",
            "latent_size": 1,
            "read": {
                "target": {"variable": "t2m", "statistic": statistic},
                "observations": stations,
            },
        },
        causal("2019-02", "2019-02"),
    )
    itself = case.predictions("climatology").assign({f"t{statistic}": case.open("test").state})
    tracks = case.score(itself).tracks
    assert tracks["observations"].count == 682
    assert tracks["observations"].scores == close({"rmse": rmse, "bias": bias})
    assert tracks["analysis"].status == "unavailable"


def test_random_splits_flatter_and_a_buffer_does_not(sst):
    december = sst.sel(time=sst.time.dt.month == 12)
    anomaly = december.sel(time="1997")[0] - december.sel(time=slice("1982", "2001")).mean("time")
    cells = anomaly.drop_vars("time").to_dataframe().dropna().reset_index()
    places, values = cartesian(cells.lat, cells.lon), cells.sst.to_numpy()

    def nearest_neighbour(cv):
        errors, distances = [], []
        for train, test in cv.split(cells):
            km, nearest = KDTree(places[train]).query(places[test])
            errors.append(values[train][nearest] - values[test])
            distances.append(km.min())
        return np.sqrt(np.mean(np.concatenate(errors) ** 2)), min(distances)

    shuffled, _ = nearest_neighbour(KFold(shuffle=True, random_state=0))
    blocks, _ = nearest_neighbour(SpatioTemporalBlockSplit(1112, correlation_km=500, buffer=False))
    buffered, km = nearest_neighbour(SpatioTemporalBlockSplit(1112, correlation_km=500))
    assert shuffled < blocks < buffered
    assert km > 499.8  # The chord of 500 km.


def test_the_valentia_twins_are_held_out_together(files):
    stations = pd.read_csv(files["met"])
    assert find_twins(stations) == [("IE2275", "IE2437")]
    assert find_twins(xr.load_dataset(files["tao"])) == []
    with pytest.warns(UserWarning, match="IE2275 and IE2437"):
        test = LeaveOnePlatformOut(test="IE2437", buffer=False).split(stations)["test"]
    assert set(stations.platform_id[test]) == {"IE2275", "IE2437"}


def test_a_twin_among_the_inputs_is_refused(files, tmp_path):
    column = {"variable": "tmax", "units": "degC"}
    read = {
        "observed": column | {"without": {"platform_id": "IE2275"}},
        "observations": column | {"where": {"platform_id": "IE2275"}},
    }
    with pytest.raises(InputError, match="one record, that of IE2275 and IE2437"):
        benchmark(
            tmp_path,
            "gap-filling",
            {"target": files["era5"], "observed": files["met"], "observations": files["met"]},
            {"variable": "t2m", "step": "day", "read": read},
            causal("2019-03-15", "2019-03-20"),
        )


def test_the_index_decorrelates_in_six_months(sst):
    index = sst.sel(lat=slice(*NINO["lat"]), lon=slice(*NINO["lon"])).mean(["lat", "lon"])
    assert estimate_scales(index).correlation_days == pytest.approx(6 * 30.44, rel=0.05)


def test_the_tutorial_on_the_pacific(files, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    new = ["--task", "forecast", "--data", files["oisst"], "--name", "pacific"]
    new += ["--reanalysis", files["kaplan"], "--observations", files["tao"]]
    assert cli("contract", "new", *new, "--train-end", 1992, "--val-end", 1993).status == 0
    path = tmp_path / "pacific.yaml"
    text = path.read_text().replace("leads: [1, 3, 6]", "leads: [1]\n  end: 1997")
    # The reference values are of every start, and of a buffer that fits in the validation year.
    text = re.sub(r"correlation_days: \d+", "correlation_days: 150", text)
    path.write_text(re.sub(r"every: \d+", "every: 1", text))
    assert cli("contract", "check", path).status == 0
    assert cli("contract", "register", path).status == 0
    assert cli("baseline", "anomaly-persistence", path, "--out", "forecast.nc").status == 0
    report = cli("score", path, "forecast.nc", "--json").json

    assert report["status"] == "pre-registered"
    assert report["contract_hash"] == spectrove.BenchmarkContract.from_yaml(path).content_hash()
    scores = [each["scores"]["rmse"] for each in report["tracks"].values()]
    assert scores == close([0.361441, 0.364754, 0.428768])
    assert report["skill"]["anomaly-persistence"]["rmse"] == close(0)
    assert report["skill"]["climatology"]["rmse"] > 0.5
