"""Predictions that are matched by time and place, against xarray and SciPy on the same arrays."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import interpn
from scipy.stats import norm
from scored_samples import pin, store

import spectrove
from spectrove.datasets.context import Context
from spectrove.errors import InputError
from spectrove.geo.regridding import ToGrid, ToPoints
from spectrove.scoring import field_matching
from spectrove.scoring.report import Report
from spectrove.scoring.scorer import check_predictions

LAT, LON = np.arange(20.5, 60), np.arange(170.5, 200)
TIME = pd.date_range("2001-01-03", periods=24).to_numpy()
GRID = ("time", "lat", "lon")
CONTRACT = """
name: sea
version: 1.0.0
task: forecast
correlation_days: 1
track: analysis
inputs: [{kind: dense-grid, variables: {state: {dims: [init_time, lat, lon]}}}]
outputs: [{kind: trajectory, variables: {t: {dims: [init_time, lead_time, lat, lon], units: K}}}]
"""


def field(rng, lat=LAT, lon=LON):
    values = rng.normal(280, 3, (len(TIME), len(lat), len(lon)))
    return xr.DataArray(values, {"time": TIME, "lat": lat, "lon": lon}, GRID)


class Sea:
    def __init__(self, root):
        rng, self.root = np.random.default_rng(5), root
        land = (xr.DataArray(LAT, {"lat": LAT}) > 50) & (xr.DataArray(LON, {"lon": LON}) > 193)
        self.truth, self.normal = field(rng).where(~land), field(rng)
        init = pd.date_range("2001-01-01", periods=25).to_numpy()
        lead = xr.Variable("lead_time", [1, 2], {"units": "days"})
        valid = init[:, None] + lead.values.astype("m8[D]")
        self.guess = xr.DataArray(
            rng.normal(281, 3, (25, 2, len(LAT), len(LON))),
            {"init_time": init, "lead_time": lead, "lat": LAT, "lon": LON},
            name="t",
        )
        self.valid = xr.DataArray(valid, self.guess[:, :, 0, 0].drop_vars(["lat", "lon"]).coords)
        own = xr.Dataset(
            {"t": self.truth, "t_climatology": self.normal, "state": self.guess[:, 0].variable},
            {"valid_time": self.valid, "domain": (~land).astype("int8")},
        )
        store(root, "sea-test", own, ["state"])
        self.coarse = field(rng, np.arange(17.5, 60, 5), np.arange(-177.5, -160, 5))
        store(root, "sea-coarse", xr.Dataset({"t": self.coarse}))
        places = {"time": rng.choice(TIME, 500), "lat": rng.uniform(19, 61, 500)}
        places["lon"] = rng.uniform(170, 201, 500)
        self.points = xr.DataArray(
            rng.normal(280, 3, 500), {name: ("obs", each) for name, each in places.items()}, "obs"
        )
        store(root, "sea-points", xr.Dataset({"t": self.points}))
        self.land = land

    def contract(self, metrics="[rmse, mae, bias]", more="test: {dataset: sea-test}"):
        return pin(self.root, f"{CONTRACT}metrics: {metrics}\n{more}")

    def score(self, guess, **terms):
        return spectrove.score(self.contract(**terms), guess, root=self.root)

    def at_leads(self, series):
        """NaN where a forecast's valid time is not among the test times."""
        return series.reindex(time=np.unique(self.valid)).sel(time=self.valid)


@pytest.fixture(scope="module")
def sea(tmp_path_factory):
    return Sea(tmp_path_factory.mktemp("sea"))


def mean(values):
    return float(values.weighted(np.cos(np.radians(values.lat))).mean())


def test_scores_are_area_weighted_and_given_by_lead(sea):
    report = sea.score(sea.guess, metrics="[rmse, mae, bias, acc]")
    truth, normal = sea.at_leads(sea.truth), sea.at_leads(sea.normal)
    for scores, lead in [(report.scores, [1, 2]), (report.breakdowns["lead_time"]["2"].scores, 2)]:
        error, true = (x.sel(lead_time=lead) for x in (sea.guess - truth, truth - normal))
        acc = mean((true + error) * true) / np.sqrt(mean((true + error) ** 2) * mean(true**2))
        assert [scores[name] for name in ("rmse", "mae", "bias", "acc")] == pytest.approx(
            [np.sqrt(mean(error**2)), mean(abs(error)), mean(error), acc], rel=1e-12
        )
    assert report.scores["n_values"] == truth.count()
    assert report.single_track
    assert report.tracks["observations"].status == "unavailable"


THREE = """test:
  dataset: sea-test
  references: {reanalysis: {dataset: sea-coarse}, observations: {dataset: sea-points}}"""


def test_one_prediction_is_scored_on_every_track(sea):
    report, wet = sea.score(sea.guess, more=THREE), sea.guess.where(~sea.land)
    boxes = wet.coarsen(lat=5, lon=5).reduce(np.mean)
    coarse = sea.at_leads(sea.coarse.assign_coords(lon=sea.coarse.lon % 360))
    assert report.tracks["reanalysis"].scores["bias"] == pytest.approx(mean(boxes - coarse))
    errors = [
        interpn(
            (LAT, LON),
            wet.sel(init_time=point.time - np.timedelta64(lead, "D"), lead_time=lead).to_numpy(),
            (point.lat, point.lon),
            bounds_error=False,
        )[0]
        - point.t
        for point in sea.points.to_dataframe("t").itertuples()
        for lead in (1, 2)
    ]
    observed = report.tracks["observations"]
    assert observed.scores["mae"] == pytest.approx(np.nanmean(np.abs(errors)))
    assert (observed.count, observed.left_out) == (
        np.isfinite(errors).sum(),
        np.isnan(errors).sum(),
    )
    assert not report.single_track
    assert Report.parse(report.to_json()) == report
    assert sea.score(wet, more=THREE).tracks == report.tracks


@pytest.mark.parametrize("members", [5, 33])
def test_crps_and_spread_follow_their_definitions(sea, members):
    noise = np.random.default_rng(6).normal(0, 2, (members, *sea.guess.shape))
    ensemble = xr.DataArray(noise, dims=("number", *sea.guess.dims)) + sea.guess
    scores = sea.score(
        ensemble,
        metrics="[crps, crps-fair, spread, spread-skill, rmse]",
        more=f"variant: probabilistic\n{THREE}",
    ).scores
    errors = ensemble - sea.at_leads(sea.truth)
    pairs = mean(sum(abs(errors - member) for member in errors)) / members
    spread = np.sqrt(mean(errors.var("number", ddof=1, skipna=False)))
    rmse = np.sqrt(mean(errors.mean("number") ** 2))
    distance = mean(abs(errors))
    assert list(scores.values())[:5] == pytest.approx(
        [
            distance - pairs / 2,
            distance - pairs * members / (members - 1) / 2,
            spread,
            np.sqrt(1 + 1 / members) * spread / rmse,
            rmse,
        ],
        rel=1e-12,
    )


SAME = {
    "transposed": lambda x: x.transpose("lon", "lead_time", "lat", "init_time"),
    "descending": lambda x: x.sortby("lat", ascending=False).rename(lat="latitude"),
    "from -180": lambda x: x.assign_coords(lon=(x.lon + 180) % 360 - 180).sortby("lon"),
    "shuffled": lambda x: x.isel(init_time=np.random.default_rng(0).permutation(25)),
    "durations": lambda x: x.assign_coords(lead_time=pd.to_timedelta([24, 48], "h")),
    "further leads": lambda x: x.reindex(lead_time=[0, 1, 2, 3]),
    "long table": lambda x: x.to_dataframe(),
}


@pytest.mark.parametrize("spelling", SAME)
def test_the_same_forecast_in_another_layout_gives_the_same_report(sea, spelling):
    assert sea.score(SAME[spelling](sea.guess)) == sea.score(sea.guess)


@pytest.mark.parametrize(
    "encoding",
    [{}, {"zlib": True, "chunksizes": (3, 1, 16, 16)}, {"_FillValue": -9.0}, {"add_offset": 256}],
)
def test_a_netcdf_file_gives_the_same_report_however_it_is_stored(sea, tmp_path, encoding):
    guess, path = (
        sea.guess.sortby("lat", ascending=False).assign_attrs(units="K"),
        tmp_path / "f.nc",
    )
    days = {"units": "days since 1999-12-31 12:00", "calendar": "noleap", "dtype": "float64"}
    noleap = guess.convert_calendar("noleap", dim="init_time")
    noleap.to_netcdf(path, engine="h5netcdf", encoding={"t": encoding, "init_time": days})
    assert sea.score(path) == sea.score(sea.guess)
    guess.where(guess < 288).to_netcdf(path, engine="h5netcdf", encoding={"t": encoding})
    with pytest.raises(InputError, match="hard cell"):
        sea.score(path)


@pytest.mark.parametrize("most_bytes", [1, 30_000])
def test_the_size_of_blocks_changes_nothing(sea, monkeypatch, most_bytes):
    whole, shuffled = sea.score(sea.guess, more=THREE), SAME["shuffled"](sea.guess)
    monkeypatch.setattr(field_matching, "MAX_BLOCK_BYTES", most_bytes)
    monkeypatch.setattr(field_matching, "BLOCK_BYTES", most_bytes)
    cut = sea.score(shuffled, more=THREE)
    assert cut.predictions_hash == whole.predictions_hash
    assert cut.figures() == whole.figures()
    assert cut.intervals["rmse"] == pytest.approx(whole.intervals["rmse"], rel=1e-12)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: x.isel(lead_time=0), "wrong dimensions"),
        (lambda x: x.expand_dims(depth=2), "wrong dimensions"),
        (lambda x: x.isel(lat=slice(None, None, 2)), "another grid"),
        (lambda x: x.assign_coords(lon=x.lon + 0.5), "another grid"),
        (lambda x: x.isel(init_time=slice(3, None)), r"lacks 3 .* init_time \(2001-01-01"),
        (lambda x: x.isel(lead_time=[0, 1, 1]), "repeats 1"),
        (lambda x: x.assign_coords(lead_time=x.lead_time.assign_attrs(units="hours")), "lacks 2"),
        (lambda x: x.drop_vars("lat"), "no values for its dimension lat"),
        (lambda x: x.assign_attrs(units="m s-1"), "asks for 'K'"),
        (lambda x: x.expand_dims(member=3), "ensemble of 3, and sea is deterministic"),
        (lambda x: x.where(x < 288), "a hard cell can't be left out"),
    ],
)
def test_faults_are_refused_with_or_without_the_truth(sea, spoil, message):
    with pytest.raises(InputError, match=message):
        sea.score(spoil(sea.guess))
    with pytest.raises(InputError, match=message):
        check_predictions(sea.contract(), spoil(sea.guess), "test", Context.at(sea.root))


def test_quantiles_and_deviations_are_scored_on_every_track(sea):
    terms = {"metrics": "[rmse, interval-width, r2]", "more": f"variant: probabilistic\n{THREE}"}
    wet, levels = sea.guess.where(~sea.land), [0.05, 0.5, 0.95]
    quantiles = wet + xr.DataArray(2 * norm.ppf(levels), {"quantile": levels})
    plain = sea.score(wet, metrics="[rmse, r2]", more=THREE)
    for guess in (quantiles.rename("t"), xr.Dataset({"t": wet, "t_std": 2 + 0 * wet})):
        for name, track in sea.score(guess, **terms).tracks.items():
            expected = plain.tracks[name].scores | {"interval_width": 4 * norm.ppf(0.95)}
            assert track.scores == pytest.approx(expected)


def test_a_probabilistic_contract_needs_an_ensemble(sea):
    with pytest.raises(InputError, match="single prediction, and sea is probabilistic"):
        sea.score(sea.guess, metrics="[crps]", more=f"variant: probabilistic\n{THREE}")


def test_the_interval_knows_that_errors_are_shared_within_a_block(sea):
    daily = xr.DataArray(np.random.default_rng(7).normal(size=12).repeat(2), {"time": TIME})
    low, high = sea.score(sea.at_leads(sea.truth + daily), metrics="[bias]").intervals["bias"]
    assert high - low == pytest.approx(3.92 * float(daily.std()) / np.sqrt(12), rel=0.15)


def test_with_few_blocks_of_time_space_is_cut_too(sea):
    terms = "resampling: {block_days: 1000, block_km: 1000}\n" + THREE
    report = sea.score(sea.guess, more=terms)
    assert report.figures() == sea.score(sea.guess, more=THREE).figures()
    for track in report.tracks.values():
        assert track.intervals["rmse"][0] < track.scores["rmse"] < track.intervals["rmse"][1]


def test_skill_is_against_the_frozen_figures_of_each_track_and_lead(sea):
    contract, truth = sea.contract(), sea.at_leads(sea.truth)
    frozen = spectrove.score(contract, sea.guess, root=sea.root).figures()
    contract = contract.replace(baseline_scores={"test": {"noise": frozen}})
    report = spectrove.score(contract, truth + (sea.guess - truth) / 4, root=sea.root)
    assert report.skill == {"noise": {"rmse": 0.75, "mae": 0.75}}
    assert report.breakdowns["lead_time"]["1"].skill == report.skill
    assert "+0.750" in str(report)


def test_uneven_cells_count_by_their_area(tmp_path):
    lat, lon = np.array([0.0, 10, 30]), np.array([0.0, 1, 2, 6])
    truth = field(np.random.default_rng(0), lat, lon).astype("float32")
    store(tmp_path, "uneven", xr.Dataset({"t": truth}))
    outputs = "outputs: [{kind: dense-grid, variables: {t: {dims: [time, lat, lon]}}}]"
    text = CONTRACT.partition("inputs")[0] + outputs
    text += "\nmetrics: [bias, rmse]\ntest: {dataset: uneven}"
    report = spectrove.score(pin(tmp_path, text), truth + (truth.lon == 6), root=tmp_path)
    share = 4 / (1 + 1 + 2.5 + 4)
    assert (report.value, report.scores["rmse"] ** 2) == pytest.approx((share, share), rel=1e-5)


@given(west=st.sampled_from([0, -180, 20.5]), seed=st.integers(0, 99))
def test_interpolation_goes_round_the_globe(west, seed):
    rng, lat, lon = (
        np.random.default_rng(seed),
        np.arange(-90, 91, 30),
        west + np.arange(0, 360, 30),
    )
    values, at = rng.normal(size=(7, 12)), rng.uniform([-90, -360], [90, 360], (40, 2))
    closed = (lat, np.append(lon, west + 360)), np.hstack([values, values[:, :1]])
    theirs = interpn(*closed, np.column_stack([at[:, 0], (at[:, 1] - west) % 360 + west]))
    assert ToPoints(lat, lon, *at.T)(values) == pytest.approx(theirs, abs=1e-4)
    boxes = ToGrid(lat, lon, lat, np.arange(0, 360, 90))(values)
    assert boxes.mean(axis=1) == pytest.approx(values.mean(axis=1))
