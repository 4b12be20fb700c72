"""Challenges on data that brings its own truth: look-up tables, and a user's own fields."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from amlec_files import folder, save, table  # noqa: F401
from challenges import host, unscreened, workshop  # noqa: F401
from geo_contracts import benchmark, causal

from spectrove.api.exchange import import_datasets
from spectrove.baselines.running import fit
from spectrove.datasets.context import Context
from spectrove.errors import InputError
from spectrove.io.roots import root_at

# ruff: noqa: F811
pytestmark = pytest.mark.usefixtures("unscreened")
TRACKS = ("a1", "a2", "b1", "b2")


def refusal(host, contract):
    places = ("--inbox", host.inbox, "--from", host.workshop, "--deadline", "1d")
    error = host.run("create", "cup", contract, *places).json["error"]
    assert not Path(host.public).exists()
    return error


def test_four_table_tracks_make_one_ranking(host, folder):
    files = Path(shutil.copytree(folder, host.folder / "files"))
    for scenario in "AB":
        save(files / f"scenario{scenario}/train/train500.h5", *table(scenario, 80), scenario)
    host.workshop = host.folder / "imported"
    import_datasets(files, root_at(host.workshop))
    host.create(contracts=[f"amlec-{each}" for each in TRACKS], teams=("all", "one"))
    assert not Path(host.public, "truth").exists()
    for team, tracks in (("all", TRACKS), ("one", TRACKS[:1])):
        for track in map(str.upper, tracks):
            file = files / f"scenario{track[0]}/predictions/truth_{track}.h5"
            host.submit(team, file, contract=f"amlec-{track.lower()}")
    overall = host.ok("close", "--early")["tables"][0]["rows"]
    assert [(row["team"], row["value"]) for row in overall] == [
        ("all", pytest.approx(0.325 * 1.5 + 0.675 * 1)),
        ("", pytest.approx(0.325 * 3 + 0.675 * 2)),
        ("one", pytest.approx(0.325 * 1.5 + 0.675 * 3)),
    ]
    assert host.visit("verify").json["faults"] == []


def test_our_own_tables_are_refused_after_an_export_too(host, folder):
    files = Path(shutil.copytree(folder, host.folder / "files"))
    for path in files.rglob("*.h5"):
        with h5py.File(path, "r+") as file:
            file.attrs["RTMname"] = np.bytes_("spectrove")
    host.workshop = host.folder / "imported"
    import_datasets(files, root_at(host.workshop))
    assert "anyone can compute the truth" in refusal(host, "amlec-b1")


def fields(host, task, **data):
    axes = {"time": pd.date_range("2001", periods=120, freq="MS")}
    axes |= {"lat": [0.0, 1, 2], "lon": [10.0, 11, 12]}
    values = np.random.default_rng(0).normal(290, 1, (120, 3, 3))
    target = xr.Dataset({"sst": (tuple(axes), values, {"units": "K"})}, axes)
    name = "-".join([task, *map(str, data.values())]).translate(str.maketrans("", "", "[], "))
    made = benchmark(
        host.folder / name,
        task,
        {"target": target},
        data,
        causal("2005-12", "2006-12"),
        baselines=["persistence"] * (task == "forecast"),
    )
    host.workshop = made.root.url
    return made


def test_fields_that_cant_be_blind(host):
    for task, data, cause in (
        ("forecast", {"leads": [1], "every": 2}, "is open. Set 'gated: true'"),
        ("representation", {"latent_size": 2}, "inputs are its targets"),
    ):
        assert cause in refusal(host, fields(host, task, **data).path)
    with pytest.raises(InputError, match="which are its inputs"):
        fields(host, "representation", latent_size=2, gated=True)
    for data in ({"leads": [1, 2]}, {"leads": [1], "every": 3, "history": 3}):
        with pytest.raises(InputError, match="later forecasts show"):
            fields(host, "forecast", **data, gated=True)


def test_forecasts_that_start_far_enough_apart(host):
    made = fields(host, "forecast", leads=[1], every=3, history=2, gated=True)
    host.create(contracts=[made.path])
    assert str(host.folder).encode() not in Path(host.public, "contracts/case.yaml").read_bytes()
    visitor = Context.at(host.public)
    fit("climatology", made.contract, visitor).write(file := host.folder / "forecast.nc")
    assert host.submit("owls", file, contract="case").status == 0
    rows = host.ok("close", "--early")["tables"][0]["rows"]
    assert [row["model"]["name"] for row in rows] == ["net", "persistence"]
    assert rows[0]["value"] == pytest.approx(made.score(file).value)
    assert host.visit("verify").json["faults"] == []
