"""A splitter from another package: on its own, in a contract, and where it is not installed."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import spectrove
from spectrove.errors import InputError, PluginError
from spectrove.splits import CausalTemporalSplit, SpatioTemporalBlockSplit, measure_separation


class EastOf(spectrove.Splitter):
    longitude: float
    width: float = 4

    def roles(self, locations):
        east = locations.lon - self.longitude
        return np.select([east > self.width, east > 0], ["test", "val"], "train")


class Giving(spectrove.Splitter):
    rule: object

    def roles(self, locations):
        return self.rule(locations)


def grid(calendar="standard"):
    axes = {
        "time": xr.date_range("2000", periods=48, freq="MS", calendar=calendar),
        "lat": np.arange(40.0, 52, 2),
        "lon": np.arange(0.0, 24, 2),
    }
    values = np.random.default_rng(0).normal(size=[len(axis) for axis in axes.values()])
    return xr.Dataset({"sst": (list(axes), values, {"units": "K"})}, axes)


def draft(splitter, **keys):
    return {
        "name": "own",
        "version": "1.0.0",
        "task": "representation",
        "metrics": ["rmse"],
        "files": {"target": "sea.nc"},
        "data": {"variable": "sst", "latent_size": 2},
        "splitter": splitter,
    } | keys


def test_one_method_gives_masks_a_buffer_and_a_fold():
    sea, splitter = grid(), EastOf(longitude=12, correlation_km=200)
    masks = splitter.split(sea)
    held = {
        role: sea.lon[mask.any(["time", "lat"])].values.tolist() for role, mask in masks.items()
    }
    assert held == {"train": [0, 2, 4, 6, 8, 10], "val": [14], "test": [18, 20, 22]}
    assert measure_separation(sea.where(masks["train"]), sea.where(masks["test"]), 200).leaking == 0
    ((train, test),) = splitter.folds(sea)
    assert (len(train), len(test), splitter.get_n_splits()) == (48 * 6 * 8, 48 * 6 * 3, 1)


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_a_rule_in_space_and_time_is_the_same_on_a_grid_and_on_its_points(calendar):
    sea = grid(calendar)
    splitter = Giving(
        lambda at: {"test": (at.year == 2002) & (at.month > 6) & (at.lat > 47)},
        correlation_km=250,
        correlation_days=40,
    )
    masks, of_points = splitter.split(sea), splitter.split(sea.to_dataframe().reset_index())
    assert int(masks["test"].sum()) == 6 * 2 * 12
    assert int(masks["train"].sum()) == (48 * 6 - 8 * 3) * 12
    for role, mask in masks.items():
        np.testing.assert_array_equal(mask.values.ravel(), of_points[role])


def test_a_value_with_no_name_is_left_out():
    points = pd.DataFrame({"lat": [0, 1, 2], "lon": 0, "platform_id": ["test", "x", "train"]})
    masks = Giving(lambda at: np.char.strip(at.platform, "x"), buffer=False).split(points)
    assert (masks["test"].tolist(), masks["train"].tolist()) == ([1, 0, 0], [0, 0, 1])


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda at: np.where(at.lat > 45, "tests", "train"), "'tests'. Did you mean 'test'"),
        (lambda at: at.lat > 45, "the role 'False'"),
        (lambda at: None, "the role 'None'"),
        (lambda at: {"test": at.lat}, "as float64"),
        (lambda at: {"test": at.lat[1:] > 45}, r"shaped \(71,\).*\(48, 72\)"),
        (lambda at: {"test": at.lat > 45, "val": at.year > 2001}, "overlaps"),
        (lambda at: {"test": at.lat > 90}, "nothing for test"),
        (lambda at: {"test": at.lat > 0}, "covers all"),
    ],
)
def test_wrong_roles_are_refused(rule, message):
    with pytest.raises(InputError, match=message):
        Giving(rule, buffer=False).split(grid())


def test_a_buffer_needs_a_scale():
    with pytest.raises(InputError, match="EastOf needs the data's correlation scale"):
        EastOf(longitude=12).split(grid())


@pytest.mark.parametrize(
    ("splitter", "keys"),
    [
        (EastOf(12, buffer_km=9), {"method": "east-of", "longitude": 12, "buffer_km": 9}),
        (CausalTemporalSplit(2001, 2002), {"method": "causal", "train_end": 2001, "val_end": 2002}),
        (SpatioTemporalBlockSplit(900), {"method": "blocks", "spatial_block_km": 900}),
    ],
)
def test_an_object_and_its_keys_are_one_contract(splitter, keys):
    contract = spectrove.BenchmarkContract.from_dict(draft(splitter))
    assert contract.to_dict()["splitter"] == keys
    for same in (contract.from_dict(draft(keys)), contract.parse(contract.to_yaml())):
        assert same.content_hash() == contract.content_hash()


@pytest.mark.parametrize(
    ("splitter", "message"),
    [
        (EastOf(12, correlation_km=5), "differ in correlation_km"),
        ({"method": "east-of", "correlation_km": 5}, "splitter.correlation_km: move"),
        (Giving(len), "only numbers, text"),
    ],
)
def test_settings_that_a_contract_cannot_hold_are_refused(splitter, message):
    with pytest.raises(InputError, match=message):
        spectrove.BenchmarkContract.from_dict(draft(splitter, correlation_km=7))


PLUGIN = """
import spectrove
class LastYears(spectrove.Splitter):
    first: int
    def roles(self, locations):
        return {"val": locations.year == self.first - 1, "test": locations.year >= self.first}
"""


def test_a_contract_is_cut_by_a_plug_in_and_scores_without_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    info = tmp_path / "site" / "years-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: years\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[spectrove.splitters]\nyears = years:LastYears\n")
    (info.parent / "years.py").write_text(PLUGIN)
    grid().to_netcdf("sea.nc", engine="h5netcdf")
    keys = draft({"method": "years", "first": 2003}, correlation_days=40)
    spectrove.BenchmarkContract.from_dict(keys).to_yaml("own.yaml")

    with pytest.raises(PluginError, match=r"'years' under spectrove\.splitters"):
        spectrove.Benchmark("own.yaml", "data").build()
    path = os.pathsep.join([str(info.parent), *sys.path])
    check = [sys.executable, "-m", "spectrove", "contract", "check", "own.yaml", "--root", "data"]
    subprocess.run(check, env=os.environ | {"PYTHONPATH": path}, check=True)

    bench = spectrove.Benchmark("own.yaml", "data")
    assert bench.contract.is_pinned
    times = {
        split: spectrove.open(part.dataset, "data").time.dt.strftime("%Y-%m").values[[0, -1]]
        for split, part in bench.contract.parts.items()
    }
    assert {split: " ".join(ends) for split, ends in times.items()} == {
        "train": "2000-01 2001-11",
        "val": "2002-01 2002-11",
        "test": "2003-01 2003-12",
    }
    truth = grid().sel(time="2003")
    latent = (("time", "component"), np.zeros((12, 2)))
    assert bench.score((truth + 1).assign(latent=latent)).value == pytest.approx(1)


def test_an_object_cuts_a_contract_and_its_settings_are_checked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    grid().to_netcdf("sea.nc", engine="h5netcdf")
    contract = spectrove.Benchmark(draft(EastOf(12, correlation_km=200)), "data").build().contract
    train = spectrove.open(contract.train.dataset, "data").sst
    assert train.lon[train.notnull().any(["time", "lat"]).values].max() == 10
    with pytest.raises(InputError, match=r"splitter: widht: unknown key\. Did you mean 'width'"):
        spectrove.Benchmark(draft({"method": "east-of", "longitude": 1, "widht": 2}), "b").build()


def test_reading_a_contract_imports_no_splitter():
    script = f"""
import sys, spectrove
spectrove.BenchmarkContract.from_dict({draft({"method": "absent", "first": 1})}).content_hash()
sys.exit("spectrove.splits" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
