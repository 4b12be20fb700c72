"""What the bootstrap draws where places are held out, and breakdowns of fields."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from geo_contracts import benchmark, causal
from scored_samples import record_contract, records

from spectrove.contracts.groups import check_groups
from spectrove.contracts.registry import Standing
from spectrove.contracts.terms import Breakdown, Resampling
from spectrove.datasets.context import Context
from spectrove.errors import InputError
from spectrove.geo.sphere import block_numbers
from spectrove.scoring.scorer import evaluate

TIME = pd.date_range("2001-01-01", periods=40)
SCALES = {"correlation_km": 100, "correlation_days": 1}


def sea():
    axes = {"time": TIME, "lat": np.arange(30.0), "lon": np.arange(40.0)}
    values = np.random.default_rng(0).normal(280, 1, (40, 30, 40))
    return xr.Dataset({"sst": (tuple(axes), values, {"units": "K"})}, axes)


@pytest.fixture(scope="module")
def in_blocks(tmp_path_factory):
    splitter = {"method": "blocks", "spatial_block_km": 300, "test_fraction": 0.25}
    folder = tmp_path_factory.mktemp("blocks")
    return benchmark(folder, "gap-filling", {"target": sea()}, {}, splitter, **SCALES)


@pytest.fixture(scope="module")
def at_stations(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("stations"), np.random.default_rng(0)
    rows = [(t, s // 8 * 5, s % 8 * 5, f"s{s:02}", rng.normal()) for t in TIME for s in range(48)]
    table = pd.DataFrame(rows, columns=["time", "lat", "lon", "station", "sst"])
    table.to_csv(folder / "s.csv", index=False)
    splitter = {"method": "platform", "test": [f"s{s:02}" for s in range(30)]}
    data = {"read": {"target": {"units": "K"}}}
    return benchmark(folder, "gap-filling", {"target": folder / "s.csv"}, data, splitter, **SCALES)


@pytest.fixture(scope="module")
def forecast(tmp_path_factory):
    folder, splitter = tmp_path_factory.mktemp("forecast"), causal("2001-01-10", "2001-01-20")
    return benchmark(folder, "forecast", {"target": sea()}, {"leads": [1, 2]}, splitter)


def scored(bench, guess, strict=True, **changes):
    contract = bench.contract.replace(baseline_scores={}, **changes)
    contract = contract.replace(draft_hash=contract.plan_hash())
    standing = Standing("exploratory" if strict else "pre-registered")
    return evaluate(contract, guess, "test", Context.at(bench.root), standing=standing).report


def coverage(bench, truth, unit):
    """How often the interval of the bias holds 0, where each place has a lasting error."""
    rng, covered = np.random.default_rng(1), []
    for _ in range(100):
        errors = rng.normal(size=unit.max() + 1)[unit] + rng.normal(size=truth.shape)
        report = scored(bench, truth + errors, resampling=Resampling(resamples=100))
        covered.append(np.prod(report.intervals["bias"]) < 0)
    return np.mean(covered)


def test_intervals_cover_when_blocks_of_space_are_held_out(in_blocks):
    block = block_numbers(sea().lat.values[:, None], sea().lon.values, 300)
    block = np.unique(block, return_inverse=True)[1].reshape(30, 40)
    assert 0.87 <= coverage(in_blocks, sea().sst, block) <= 0.99


def test_platforms_that_all_lie_in_one_box_are_drawn_singly(at_stations):
    truth = at_stations.open("test", truth=True).sst
    guess = truth + np.sin(pd.factorize(truth.platform_id.values)[0])
    in_one_box, singly = (
        scored(at_stations, guess, correlation_km=km).intervals for km in (20_000, 0)
    )
    assert in_one_box["bias"] == singly["bias"] == pytest.approx((-0.25, 0.3), abs=0.06)


def test_intervals_cover_when_platforms_are_held_out(at_stations):
    truth = at_stations.open("test", truth=True).sst
    assert 0.87 <= coverage(at_stations, truth, pd.factorize(truth.platform_id.values)[0]) <= 0.99


def test_format_1_keeps_its_intervals_and_says_so_with_the_same_scores(in_blocks):
    guess = sea().sst + np.sin(sea().lat / 3) + np.cos(sea().lon)
    new, old = (scored(in_blocks, guess, cut_format=number) for number in (2, 1))
    assert new.scores == pytest.approx(old.scores, rel=1e-12)
    assert np.ptp(old.intervals["bias"]) < 1e-9 < 0.1 < np.ptp(new.intervals["bias"])
    assert "too narrow" in old.notes[0]
    assert not new.notes
    few = scored(in_blocks, guess, resampling=Resampling(block_km=2500))
    assert "rest on only 4 independent" in few.notes[0]


def test_points_are_broken_down_and_resampled_by_their_variables(at_stations):
    truth = at_stations.open("test", truth=True).sst
    guess = truth + (truth.platform_id == "s07") * (1 + (truth.time == TIME[0]))
    breakdowns = (Breakdown(variable="platform_id"), Breakdown(variable="time"))
    found = scored(at_stations, guess, breakdowns=breakdowns).breakdowns
    biases = {name: figures.scores["bias"] for name, figures in found["platform_id"].items()}
    assert biases == pytest.approx({f"s{s:02}": (s == 7) * 41 / 40 for s in range(30)})
    assert found["time"]["2001-01-01"].scores["bias"] == pytest.approx(2 / 30)
    by_place, by_time = (
        np.ptp(scored(at_stations, guess, resampling=Resampling(by=by)).intervals["bias"])
        for by in ("platform_id", "time")
    )
    assert by_place > 20 * by_time
    old = scored(at_stations, guess, breakdowns=breakdowns, cut_format=1)
    assert not old.breakdowns
    assert "format 1 ignores breakdowns" in old.notes[-1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"breakdowns": (Breakdown(variable="tim"),)}, "Did you mean 'time'"),
        ({"breakdowns": (Breakdown(variable="lead_time"),)}, "'lead_time' is no variable"),
        ({"resampling": Resampling(by="platform_id")}, "'platform_id' is no variable"),
        ({"resampling": Resampling(block_days=3)}, "block_days has no effect"),
        ({"resampling": Resampling(by="time", block_km=3)}, "block_km has no effect"),
    ],
)
def test_keys_with_no_effect_are_refused_or_noted(in_blocks, changes, message):
    with pytest.raises(InputError, match=message):
        scored(in_blocks, sea().sst, **changes)
    assert message in scored(in_blocks, sea().sst, strict=False, **changes).notes[-1]


@pytest.mark.parametrize(("name", "message"), [("sit", "Did you mean 'site'"), ("y", "over 100")])
def test_a_breakdown_of_records_that_cannot_be_made_is_refused(tmp_path, name, message):
    truth = records(101, y=("record", np.arange(101.0)), site=("record", np.ones(101)))
    contract = record_contract(tmp_path, truth, "[mae]", more=f"breakdowns: [{{variable: {name}}}]")
    with pytest.raises(InputError, match=message):
        check_groups(contract, Context.at(tmp_path))


@pytest.mark.parametrize(("every", "notes"), [(1, ["95% of the labelled times"]), (3, [])])
def test_a_report_says_when_labels_are_inputs_and_block_km_counts(tmp_path, every, notes):
    data, splitter = (
        {"leads": [1], "history": 2, "every": every},
        causal("2001-01-10", "2001-01-20"),
    )
    bench = benchmark(tmp_path, "forecast", {"target": sea()}, data, splitter)
    guess = bench.predictions("persistence")
    report = scored(bench, guess)
    assert [note[:25] for note in report.notes if "also inputs" in note] == notes
    in_space = scored(bench, guess, resampling=Resampling(block_km=500))
    assert in_space.scores == pytest.approx(report.scores)
    assert in_space.intervals["rmse"] != pytest.approx(report.intervals["rmse"], rel=1e-4)


def test_intervals_cover_when_a_region_is_held_out(tmp_path):
    from scipy.ndimage import gaussian_filter

    region = {"method": "region", "regions": {"a": [[5, 5], [25, 5], [25, 20], [5, 20]]}}
    truth, rng = sea().isel(time=slice(20)), np.random.default_rng(2)
    bench = benchmark(tmp_path, "gap-filling", {"target": truth}, {}, region, correlation_km=220)
    errors = (gaussian_filter(rng.normal(size=(30, 40)), 1, mode="wrap") for _ in range(60))
    reports = [scored(bench, truth.sst + error) for error in errors]
    assert np.mean([np.prod(report.intervals["bias"]) < 0 for report in reports]) >= 0.9


@pytest.mark.parametrize(
    ("start", "lead", "units"), [("time", "step", "hours"), ("S", "L", "hr"), ("run", "time", "h")]
)
def test_forecast_axes_are_known_by_their_standard_names(forecast, tmp_path, start, lead, units):
    guess = forecast.predictions("persistence")
    theirs = guess.reset_coords(drop=True).rename(init_time=start).rename(lead_time=lead)
    theirs[start].attrs = {"standard_name": "forecast_reference_time"}
    theirs[lead] = (lead, [24, 48], {"standard_name": "forecast_period", "units": units})
    theirs.to_netcdf(tmp_path / "p.nc", engine="netcdf4")
    assert forecast.score(tmp_path / "p.nc").scores == pytest.approx(forecast.score(guess).scores)
