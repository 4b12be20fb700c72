"""What a draft proposes: starts, scales and held-out places."""

import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from geo_contracts import benchmark, causal, checked, drafted, weather

from spectrove import BenchmarkContract
from spectrove.contracts.terms import FileSettings
from spectrove.errors import InputError
from spectrove.splits import measure_separation
from spectrove.tasks.drafting import Draft
from spectrove.tasks.leaks import shown_labels
from spectrove.tasks.samples import sample_files

SAMPLES = sample_files()
SEA, BUOYS = (SAMPLES[name].isel(time=slice(48)) for name in ("analysis.nc", "buoys.nc"))


def without_baselines(text):
    return text.partition("baselines:")[0]


@pytest.mark.parametrize(("steps", "step"), [(20, "D"), (50, "MS"), (400, "D"), (1500, "h")])
def test_no_drafted_start_shows_a_label(steps, step, tmp_path):
    target = weather(pd.date_range("2001-01-01", periods=steps, freq=step))
    case = checked(tmp_path, without_baselines(drafted(tmp_path, "forecast", target)))
    train, test = case.open("train"), case.open("test")
    labels = case.open("test", truth=True).sst.values.reshape(-1, 48)

    given = test.state.values.reshape(-1, 48)
    assert not (given[:, None] == labels).all(axis=2).any()
    assert test.sizes["init_time"] >= 2
    assert test.valid_time.isin(test.time).any("init_time").all()
    assert train.sizes["init_time"] == train.sizes["time"] - train.sizes["history"]
    if step == "h":
        assert len(set(test.init_time.dt.hour.values)) == min(24, test.sizes["init_time"])


def test_the_audit_measures_dense_starts(tmp_path):
    text = drafted(tmp_path, "forecast", weather(pd.date_range("2001-01-01", periods=100)))
    case = checked(tmp_path, without_baselines(re.sub(r"every: \d+", "every: 1", text)))
    [finding] = case.audit().findings
    assert (finding.check, finding.size) == ("labels-in-inputs", 19 / 20)


@pytest.mark.parametrize(("noise", "shares"), [(0, [11 / 12]), (0.1, [])])
def test_the_audit_finds_a_prior_that_is_the_previous_label(noise, shares, tmp_path):
    prior = SEA.shift(time=1)
    prior.sst.values += np.random.default_rng(0).normal(0, noise, SEA.sst.shape)
    files = {"target": SEA, "observed": BUOYS, "prior": prior}
    case = benchmark(tmp_path, "analysis", files, {}, causal(2002, 2003))
    assert [finding.size for finding in shown_labels(case.contract, case.context)] == shares


def test_scales_come_from_the_training_period_alone(tmp_path):
    times = pd.date_range("2001-01-01", periods=300)
    one, other = weather(times), weather(times, memory=0.95)
    other.sst[:180] = one.sst[:180]
    first, second = (
        BenchmarkContract.parse(drafted(tmp_path / name, "forecast", target))
        for name, target in (("one", one), ("other", other))
    )
    assert first.content_hash() == second.content_hash()
    assert first.correlation_days == pytest.approx(-1 / np.log(0.5), rel=0.15)


def test_a_fair_share_of_stations_is_held_out_and_buffered(tmp_path):
    table = BUOYS.to_dataframe().reset_index()
    twin = table[table.station == "buoy-7"].assign(station="twin")
    table = pd.concat([table, twin])
    text = drafted(tmp_path, "gap-filling", table)
    with pytest.warns(UserWarning, match="buoy-7 and twin"):
        case = checked(tmp_path, without_baselines(text))
    splitter, km = case.contract.splitter, case.contract.correlation_km
    assert [len(set(names) - {"twin"}) for names in (splitter.test, splitter.val)] == [8, 4]
    for names in (splitter.test, splitter.val):
        assert ("twin" in names) == ("buoy-7" in names)

    train, val, test = (case.open(name, name == "test")[["sst"]] for name in case.contract.parts)
    assert set(test.platform_id.values) == set(splitter.test)
    for known, tested in ((train, val), (train, test), (val, test)):
        assert measure_separation(known, tested).km > km

    is_held_out = table.station.isin([*splitter.test, *splitter.val])
    changed = table.assign(sst=table.sst + is_held_out * table.time.dt.year)
    assert BenchmarkContract.parse(drafted(tmp_path / "b", "gap-filling", changed)) == (
        BenchmarkContract.parse(text).replace(files={"target": str(tmp_path / "b/target.csv")})
    )


@pytest.mark.parametrize(("method", "min_count"), [("mean", 20), ("sum", 1)])
def test_only_a_monthly_mean_may_lack_days(method, min_count, tmp_path):
    files = {}
    for part, step in (("target", "MS"), ("reanalysis", "D")):
        data = weather(pd.date_range("2001-01-01", "2002-12-31", freq=step))
        data.sst.attrs["cell_methods"] = f"time: {method}"
        files[part] = str(tmp_path / f"{part}.nc")
        data.to_netcdf(files[part])
    plan = BenchmarkContract.parse(Draft(files, name="case", task="forecast").text(files)).data
    assert plan.read.get("reanalysis", FileSettings()).min_count == min_count


def test_three_stations_make_a_benchmark(tmp_path):
    text = drafted(tmp_path, "gap-filling", BUOYS.isel(station=slice(3)))
    assert list(checked(tmp_path, text).contract.parts) == ["train", "val", "test"]


def test_a_constant_platform_changes_no_draft(tmp_path):
    table = BUOYS.to_dataframe().reset_index().drop(columns="station")
    plain, named = (
        BenchmarkContract.parse(drafted(tmp_path / name, "gap-filling", rows))
        for name, rows in (("plain", table), ("named", table[::-1].assign(platform="ship")))
    )
    assert plain.content_hash() == named.content_hash()


def test_a_small_domain_narrows_the_buffer_and_the_audit_says_so(tmp_path):
    target = weather(pd.date_range("2001-01-01", periods=60))
    target.sst.values += 5 * target.sst.values[:, :1, :1]
    text = drafted(tmp_path, "gap-filling", target)
    case = checked(tmp_path, without_baselines(text))
    buffer_km, days = case.contract.splitter.buffer_km, case.contract.correlation_days
    # All cells are correlated, and the farthest are 1,560 km apart.
    assert 0 < buffer_km < 1000 < case.contract.correlation_km
    assert "too small for buffers" in text

    train, val, test = (case.open(name, name == "test")[["sst"]] for name in case.contract.parts)
    for known, tested in ((train, val), (train, test), (val, test)):
        assert measure_separation(known, tested, buffer_km, days).leaking == 0
    findings = case.audit().findings
    assert max(finding.size for finding in findings if finding.check == "too-close") > 0.9


@pytest.mark.parametrize(
    ("task", "file", "variable"),
    [
        ("gap-filling", "met_eireann_daily_2019-03.csv", "tmax"),
        ("discretization", "met_eireann_daily_2019-03.csv", "tmax"),
        ("gap-filling", "files/altimetry_NorthSea_20171027.csv", "wind_speed"),
        ("discretization", "files/altimetry_NorthSea_20171027.csv", "wind_speed"),
        ("forecast", "files/ERA5_DutchCoast.nc", "swh"),
    ],
)
@pytest.mark.filterwarnings("ignore:These platform ids")
def test_drafts_of_real_files_pass_as_written(task, file, variable, shared, tmp_path):
    path = shared / "geo" / file
    target = pd.read_csv(path) if path.suffix == ".csv" else xr.load_dataset(path)
    case = checked(tmp_path, drafted(tmp_path, task, target, variable=variable))
    assert set(case.contract.parts) == {"train", "val", "test"}
    found = {finding.check for finding in case.audit().findings}
    is_narrowed = getattr(case.contract.splitter, "buffer_km", None) is not None
    assert found - {"weak-baseline"} == ({"too-close"} if is_narrowed else set())


@pytest.mark.parametrize(
    ("attrs", "quantity"),
    [
        ({"units": "degrees"}, "direction"),
        ({"units": "degC", "long_name": "SST anomaly"}, "difference"),
    ],
)
def test_a_draft_writes_the_quantity_that_it_took_the_target_for(attrs, quantity, tmp_path):
    target = weather(pd.date_range("2020", periods=60))
    target["sst"] = target.sst * 20 % 360 if quantity == "direction" else target.sst
    target.sst.attrs = attrs
    contract = checked(tmp_path, drafted(tmp_path, "forecast", target)).contract
    assert contract.data.read["target"].quantity == quantity


def test_a_draft_is_written_for_a_table_with_text_marks(tmp_path):
    table = weather(pd.date_range("2020", periods=20)).to_dataframe().reset_index()
    table["sst"] = table.sst.astype(object).mask(table.index % 9 == 0, "M")
    text = drafted(tmp_path, "gap-filling", table, variable="sst", units="m")
    with pytest.raises(InputError, match="'missing'"):
        checked(tmp_path, text)
    checked(tmp_path, text.replace("{units: m}", "{units: m, missing: M}"))


def test_the_audit_takes_no_drafted_blocks_for_copies(tmp_path):
    target = weather(pd.date_range("2020", periods=270), seed=2)
    target["sst"] = (285 + target.sst).assign_attrs(units="K")
    case = checked(tmp_path, drafted(tmp_path, "gap-filling", target))
    assert case.contract.splitter.temporal_block_days
    assert {found.check for found in case.audit().findings} <= {"weak-baseline"}


@pytest.mark.parametrize(("mean", "is_rebased"), [(20, True), (0.5, False)])
def test_a_target_of_anomalies_rebases_only_an_absolute_reference(mean, is_rebased, tmp_path):
    target = weather(pd.date_range("2000", periods=60, freq="MS"))
    target.sst.attrs = {"units": "degC", "long_name": "SST anomaly"}
    reference = target.assign(sst=(target.sst + mean).drop_attrs().assign_attrs(units="degC"))
    files = {"target": str(tmp_path / "a.nc"), "reanalysis": str(tmp_path / "b.nc")}
    target.to_netcdf(files["target"]), reference.to_netcdf(files["reanalysis"])
    text = without_baselines(Draft(files, name="case", task="forecast").text(files))
    case = checked(tmp_path, text)
    assert bool(case.contract.data.read["target"].anomalies) == is_rebased
    perfect = target.sst.sel(time=case.open("test").valid_time, method="nearest")
    scores = case.score(perfect.reset_coords(drop=True)).tracks["reanalysis"].scores
    assert scores["bias"] == pytest.approx(0 if is_rebased else -mean, abs=1e-5)
