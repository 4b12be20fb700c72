import json
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
import xarray as xr
from geo_contracts import benchmark, causal, prepare

import spectrove
from spectrove.baselines.running import fit
from spectrove.contracts.lookup import resolved
from spectrove.errors import InputError
from spectrove.tasks.cutting import Cutter
from spectrove.tasks.recipe import RULES, CutRecipe
from spectrove.tasks.samples import sample_files

SAMPLES = {name.removesuffix(".nc"): each for name, each in sample_files().items()}
SEA = SAMPLES["analysis"].sel(time=slice("2001", "2004"))
BUOYS = SAMPLES["buoys"].sel(time=slice("2001", "2004"))
CAUSAL = causal(2002, 2003)
BLOCKS = {"method": "blocks", "spatial_block_km": 900}


@pytest.mark.parametrize("variant", ["deterministic", "probabilistic"])
@pytest.mark.parametrize("task", RULES)
def test_each_template_runs_as_written(task, variant, tmp_path, cli):
    path = tmp_path / "mine.yaml"
    assert cli("contract", "new", "--task", task, "--variant", variant, "--out", path).status == 0
    written = path.read_text()
    reports = cli("run", path, "--root", tmp_path / "data", "--json").json["baselines"]

    assert path.read_text().startswith(written)
    figures = [report["tracks"][report["track"]] for report in reports.values()]
    if task == "forecast":  # At six months, the sample has too little memory left for any skill.
        figures = [track["breakdowns"]["lead_time"]["1"] for track in figures]
    skill = max(found["skill"]["climatology"]["rmse"] for found in figures)
    assert skill > (0.15 if task == "forecast" else 0.3)
    scored = [each["status"] == "scored" for each in reports["climatology"]["tracks"].values()]
    assert sum(scored) == (1 if task == "discretization" else 3)


def test_new_overwrites_nothing(tmp_path, cli):
    (tmp_path / "sample").mkdir()
    for name in ("mine.yaml", "sample/analysis.nc"):
        (tmp_path / name).write_text("mine")
    for out in ("mine.yaml", "other.yaml"):
        assert "exists" in cli("contract", "new", "--task", "forecast", "--out", tmp_path / out).err
    assert (tmp_path / "mine.yaml").read_text() == (tmp_path / "sample/analysis.nc").read_text()


def test_stores_are_masked_disjoint_and_in_order(tmp_path):
    files = {"target": SEA, "observations": BUOYS}
    case = benchmark(tmp_path, "gap-filling", files, {}, BLOCKS, correlation_km=300)
    train, val, given = (case.open(split) for split in ("train", "val", "test"))
    test = case.open("test", truth=True)

    held = sum(each.sst.notnull().astype(int) for each in (train, val, test))
    assert held.max() == 1
    for each in (train, val, test):
        np.testing.assert_array_equal(each.sst, SEA.sst.where(each.sst.notnull().values))
    assert "sst" not in given
    np.testing.assert_array_equal(given.observed, train.sst)

    name = case.contract.test.references["observations"].dataset
    points = spectrove.open(name, root=case.root, truth=True).load()
    assert test.sst[0].sel(lat=points.lat, lon=points.lon, method="nearest").notnull().all()


def test_earlier_splits_show_no_test_value_and_spaced_forecasts_none_at_all(tmp_path):
    data = {"leads": [1, 2], "history": 2, "every": 4}
    splitter = {"method": "blocks", "temporal_block_days": 240}
    case = benchmark(tmp_path, "forecast", {"target": SEA}, data, splitter)
    hidden = case.open("test", truth=True).sst.fillna(0).values
    for split in ("train", "val", "test"):
        states = case.open(split).state.fillna(0).values.reshape(-1, *hidden.shape[1:])
        assert not (states[:, None] == hidden).all(axis=(2, 3)).any()


@pytest.mark.parametrize(
    ("task", "data", "kind"),
    [
        ("gap-filling", {}, "points"),
        ("gap-filling", {"resolution": 4}, "dense-grid"),
        ("gap-filling", {"resolution": 4, "gridded_inputs": True}, "dense-grid"),
        ("discretization", {"resolution": 4}, "sparse-grid"),
    ],
)
def test_points_alone_make_a_benchmark(task, data, kind, tmp_path):
    splitter = {"method": "platform", "test": [f"buoy-{n}" for n in range(1, 11)]}
    case = benchmark(tmp_path, task, {"target": BUOYS}, data, splitter, metrics=["rmse", "acc"])
    assert case.contract.outputs[0].kind == kind
    mapped = case.run("optimal-interpolation", length_km=600)
    assert mapped.value < 0.7 * case.run("climatology").value


def test_a_chain_scores_two_models_end_to_end(tmp_path, cli):
    files = {"target": SEA, "observed": BUOYS}
    cells = benchmark(tmp_path, "discretization", files, {}, CAUSAL, "cells")
    filling = benchmark(
        tmp_path,
        "gap-filling",
        files,
        {"gridded_inputs": True},
        CAUSAL,
        "filling",
        baselines=["climatology"],
    )
    out, root = tmp_path / "both.yaml", ["--root", cells.root]
    assert cli("contract", "chain", cells.path, filling.path, "--out", out, *root).status == 0
    both = spectrove.BenchmarkContract.from_yaml(out)
    assert both.chain == (cells.contract.content_hash(), filling.contract.content_hash())
    assert (both.inputs, both.outputs) == (cells.contract.inputs, filling.contract.outputs)
    assert cli("contract", "register", out, *root).status == 0
    assert cli("run", out, "--baseline", "persistence", *root).status == 0

    sparse = cells.predictions("persistence", gaps="nan").sst
    np.testing.assert_array_equal(sparse, filling.open("test").observed)
    dense = sparse.fillna(sparse.mean(["lat", "lon"]))
    report = spectrove.score(both, dense, root=cells.root)
    assert report.value == filling.score(dense).value
    assert "climatology" in report.skill

    backwards = cli(
        "contract", "chain", filling.path, cells.path, "--out", tmp_path / "x.yaml", *root
    )
    assert (
        "it gives dense-grid (time, lat, lon) in degC, and the other takes points" in backwards.err
    )
    other = benchmark(tmp_path, "discretization", files, {}, causal(2001, 2003), "other")
    leaky = cli("contract", "chain", other.path, filling.path, "--out", tmp_path / "x.yaml", *root)
    assert "splits differ" in leaky.err


def test_an_analysis_chains_with_a_representation(tmp_path, cli):
    files = {"target": SEA, "observed": BUOYS}
    first = benchmark(tmp_path, "analysis", files, {}, CAUSAL, "first")
    data, baselines = {"latent_size": 2}, ["principal-components", "climatology"]
    # This writes the target again, which the first contract must have closed.
    then = benchmark(tmp_path, "representation", {"target": SEA}, data, CAUSAL, baselines=baselines)
    out, root = tmp_path / "both.yaml", ["--root", first.root]
    assert cli("contract", "chain", first.path, then.path, "--out", out, *root).status == 0
    made = then.predictions("principal-components")
    report = spectrove.score(out, made, root=first.root)
    assert (report.value, list(report.skill)) == (then.score(made).value, ["climatology"])


def test_pins_follow_contents_and_not_addresses(tmp_path):
    case = benchmark(tmp_path / "a", "forecast", {"target": SEA}, {"leads": [1]}, CAUSAL)
    moved = {"target": (tmp_path / "a/target.nc").rename(tmp_path / "moved.nc")}
    assert prepare(case.path, case.root) == case.contract
    defaults = {"leads": [1.0], "history": 1, "track": "analysis"}
    other = benchmark(tmp_path / "b", "forecast", moved, defaults, CAUSAL | {"buffer": True})
    assert other.contract.content_hash() == case.contract.content_hash()
    assert not any(b"moved" in other.root.read(key) for key in other.root.keys())

    (SEA + 1).to_netcdf(tmp_path / "a/target.nc", engine="h5netcdf")
    case.path.write_text(case.path.read_text() + "title: Kept  # and so is this\n")
    again = prepare(case.path, case.root)
    assert again.test.truth != case.contract.test.truth
    assert (
        case.path.read_text().count("draft_hash") == case.path.read_text().count("so is this") == 1
    )

    document = other.contract.to_dict() | {"draft_hash": ""}
    (tmp_path / "c.json").write_text(json.dumps(document))
    assert prepare(tmp_path / "c.json", other.root) == other.contract
    assert json.loads((tmp_path / "c.json").read_text())["draft_hash"]

    _, cuts = Cutter(CutRecipe(other.contract, resolved(other.contract.files, other.path))).cut()
    sent = cloudpickle.loads(cloudpickle.dumps(cuts[0]))
    np.testing.assert_array_equal(sent.rows("time", 0, 2)["sst"], SEA.sst[:2])


@pytest.mark.parametrize(
    ("task", "files", "data", "message"),
    [
        ("forecast", {}, {}, "needs data.leads"),
        ("analysis", {}, {"leads": [1]}, "no use for data.leads"),
        ("forecast", {"prior": SEA}, {"leads": [1]}, "takes no file 'prior'"),
        ("forecast", {"analysis": SEA}, {"leads": [1]}, "is the analysis track already"),
        ("forecast", {"target": BUOYS}, {"leads": [1]}, "need a grid as the target"),
        ("forecast", {}, {"leads": [1], "variable": "ssh"}, "no variable 'ssh'"),
        ("forecast", {}, {"leads": [1], "units": "m"}, "can't be converted"),
        ("forecast", {}, {"leads": [1], "lon": [0, 20]}, "nothing in the period and region"),
        ("forecast", {"target": SEA.fillna(-999)}, {"leads": [1]}, "holds -999"),
        ("forecast", {"target": SEA.expand_dims(z=[0, 1])}, {"leads": [1]}, "several values of z"),
        ("forecast", {"reanalysis": SEA.drop_attrs()}, {"leads": [1]}, "gives no units"),
        ("forecast", {"observations": BUOYS.isel(time=[0])}, {"leads": [1]}, "has nothing at"),
        ("forecast", {"target": SEA.drop_attrs(), "reanalysis": SEA}, {"leads": [1]}, "no units"),
        ("forecast", {}, {"leads": [1], "lon": [200, 170]}, "both ends of a grid"),
        ("forecast", {}, {"leads": [1, 2], "gated": True}, "Set data.every to 3"),
        ("analysis", {"observed": BUOYS, "prior": SEA.isel(time=[0])}, {}, "no state at the test"),
        ("analysis", {"observed": BUOYS, "prior": SEA}, {"lat": [0, 9]}, "could read its answers"),
        ("forecast", {"target": SEA.isel(time=[])}, {"leads": [1]}, "is empty along time"),
        ("forecast", {}, {"leads": [40]}, "no state that a forecast reaches"),
        ("forecast", {}, {"leads": [1], "read": {"target": {"where": {"lat": 1}}}}, "only levels"),
        ("gap-filling", {}, {}, "no target with inputs"),
        ("gap-filling", {"target": BUOYS}, {"gridded_inputs": True}, "gridded_inputs needs a grid"),
        ("representation", {}, {"latent_size": 2, "gated": True}, "which are its inputs"),
        (
            "analysis",
            {"observed": BUOYS, "prior": SEA.shift(time=1)},
            {"gated": True},
            "files.prior holds them at other times",
        ),
        ("analysis", {"observed": BUOYS, "prior": SEA}, {}, "could read its answers"),
        ("analysis", {"observed": BUOYS, "observations": BUOYS}, {}, "could read its answers"),
    ],
)
def test_refusals(task, files, data, message, tmp_path):
    with pytest.raises(InputError, match=message):
        benchmark(tmp_path, task, {"target": SEA} | files, data, CAUSAL)


def test_a_derived_key_that_the_user_wrote_is_not_overwritten(tmp_path):
    with pytest.raises(InputError, match="has the key 'track'"):
        benchmark(tmp_path, "forecast", {"target": SEA}, {"leads": [1]}, CAUSAL, track="reanalysis")
    assert "track: reanalysis" in (tmp_path / "case.yaml").read_text()


def test_gated_labels_stay_out_of_the_root(tmp_path):
    files, data = {"target": SEA, "observations": BUOYS}, {"leads": [1], "every": 2, "gated": True}
    case = benchmark(tmp_path, "forecast", files, data, CAUSAL, baselines=["climatology"])
    assert not case.root.keys("truth")
    assert case.run("climatology").skill["climatology"]["rmse"] == pytest.approx(0, abs=1e-6)


def test_daily_values_are_not_matched_with_one_hour(tmp_path):
    hours = SEA.assign_coords(time=xr.date_range("2001-01-01", periods=48, freq="6h"))
    days = BUOYS.assign_coords(time=xr.date_range("2001-01-01", periods=48))
    files, splitter = {"target": hours, "observations": days}, causal("2001-01-04", "2001-01-06")
    with pytest.raises(InputError, match=r"steps of 6 hours. Set data\.step"):
        benchmark(tmp_path, "forecast", files, {"leads": [1]}, splitter)


ANOMALIES = {"read": {"reanalysis": {"anomalies": True}}}


@pytest.mark.parametrize(
    ("task", "data", "splitter", "start"),
    [("gap-filling", {}, BLOCKS, "2001"), ("forecast", {"leads": [1]}, CAUSAL, "2002")],
)
def test_the_targets_own_anomalies_are_a_perfect_reference(task, data, splitter, start, tmp_path):
    anomalies = (SEA - SEA.mean("time")).sel(time=slice(start, None))
    files = {
        "target": SEA,
        "reanalysis": anomalies.assign(sst=anomalies.sst.assign_attrs(units="K")),
    }
    case = benchmark(tmp_path, task, files, data | ANOMALIES, splitter)
    name = case.contract.test.references["reanalysis"].dataset
    reference = spectrove.open(name, root=case.root, truth=True).sst
    np.testing.assert_allclose(reference, case.open("test", truth=True).sst)


def test_anomalies_that_have_no_base_are_refused(tmp_path):
    files = {"target": SEA, "reanalysis": SEA}
    with pytest.raises(InputError, match="under three years"):
        benchmark(tmp_path, "gap-filling", files, ANOMALIES | {"end": 2001}, BLOCKS)
    ships = BUOYS.assign_coords(lon=BUOYS.lon + xr.DataArray(np.arange(48) / 8, dims="time"))
    files = {"target": SEA, "reanalysis": ships}
    with pytest.raises(InputError, match="its points move"):
        benchmark(tmp_path, "forecast", files, ANOMALIES | {"leads": [1]}, CAUSAL)


def test_the_order_of_named_regions_changes_nothing(tmp_path):
    boxes = {
        name: [[west, -12], [west + 10, -12], [west + 10, 12], [west, 12]]
        for name, west in (("a", 170), ("b", 190))
    }
    one, other = (
        benchmark(tmp_path / name, "gap-filling", {"target": SEA}, {}, splitter).contract
        for name, regions in (("ab", boxes), ("ba", dict(reversed(boxes.items()))))
        for splitter in [{"method": "region", "regions": regions}]
    )
    assert one.content_hash() == other.content_hash()


@pytest.mark.parametrize("variant", ["deterministic", "probabilistic"])
def test_a_large_baseline_waits_on_disk(variant, tmp_path, monkeypatch):
    case = benchmark(
        tmp_path, "forecast", {"target": SEA}, {"leads": [1, 2]}, CAUSAL, variant=variant
    )
    held = case.predictions("persistence")
    monkeypatch.setattr("spectrove.tasks.baselines.base._IN_MEMORY_BYTES", 0)
    spooled = case.predictions("persistence")
    assert spooled.sst.chunks
    xr.testing.assert_identical(spooled.assign_attrs(runtime=held.runtime), held)
    fit("persistence", case.contract, case.context).write(tmp_path / "out.nc")
    assert case.score(tmp_path / "out.nc").value == case.score(spooled).value


def test_a_contract_may_be_a_dict(tmp_path, monkeypatch):
    written = benchmark(tmp_path, "forecast", {"target": SEA}, {"leads": [1]}, CAUSAL)
    monkeypatch.chdir(tmp_path)
    keys = {"name": "case", "version": "1.0.0", "task": "forecast", "metrics": ["rmse", "bias"]}
    keys |= {"files": {"target": Path("target.nc")}, "data": {"variable": "sst", "leads": [1]}}
    keys |= {"splitter": CAUSAL, "correlation_km": 0, "correlation_days": 0}
    bench = spectrove.Benchmark(keys, root="other")

    assert bench.run("persistence")["persistence"].value == written.run("persistence").value
    assert bench.check().content_hash() == written.contract.content_hash()
    assert bench.audit().findings == written.audit().findings
    bench.register()
    report = spectrove.score(keys, written.predictions("persistence"), root="other")
    assert (report.status, report.contract_hash) == (
        "pre-registered",
        bench.contract.content_hash(),
    )
