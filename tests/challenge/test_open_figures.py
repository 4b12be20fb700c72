"""`create` publishes no hidden label, and no open figure is signed or comes from all of them."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from challenges import Host, host, unscreened, workshop  # noqa: F401
from geo_contracts import benchmark, causal

import spectrove
from spectrove.building.builder import build_source
from spectrove.challenge.blinding import full_description, reseeded
from spectrove.challenge.rules import SecretSeed
from spectrove.contracts.lookup import find_contract
from spectrove.contracts.terms import MetricSpec, Resampling, SplitDatasets
from spectrove.io.roots import root_at

# ruff: noqa: F811
pytestmark = pytest.mark.usefixtures("unscreened")
STORED = Path(__file__).parents[1] / "format_1" / "challenge"


def refusal(host, *contracts):
    """Why `create` refuses, which it must do before it writes anything."""
    before = root_at(host.public).sizes()
    places = ("--inbox", host.inbox, "--from", host.workshop, "--deadline", "1d")
    error = host.run("create", "cup", *contracts, *places).json["error"]
    assert root_at(host.public).sizes() == before
    assert not Path(host.inbox).exists()
    return error


def variant(host, **changes):
    """A file with the contract `small`, changed."""
    find_contract("small", host.workshop).replace(**changes).to_yaml(path := host.folder / "c.yaml")
    return path


def texts(*folders):
    files = (path for folder in folders for path in Path(folder).rglob("*"))
    endings = (".yaml", ".json", ".md", ".html")
    return "\n".join(path.read_text() for path in files if path.suffix in endings)


@pytest.fixture
def gated(host):
    """A contract on gated gas records, in a copy of the workshop."""
    host.workshop = str(shutil.copytree(host.workshop, host.folder / "own"))
    origin = spectrove.Context.at(host.workshop)
    recipe = full_description("small-test", origin).recipe

    def build(access, root):
        build_source(
            reseeded(recipe, SecretSeed("0" * 32), "secret", access, origin), root_at(root)
        )

    build("gated", host.workshop)
    return build


@pytest.mark.parametrize(
    "changes",
    [
        {"val": None, "test": SplitDatasets(dataset="small-val")},
        {"val": None, "held_out": {"other": SplitDatasets(dataset="small-val")}},
    ],
)
def test_a_blind_split_with_public_labels_is_refused(host, changes):
    contract = variant(host, **changes)
    assert "has the role val" in refusal(host, contract)
    again = ("rerun", contract, "--claimed", 1, "--root", host.workshop, "--json", "--", "true")
    assert "has the role val" in host.cli("challenge", *again).json["error"]


def test_shared_streams_are_refused_and_no_known_fault_excuses_them_in_hidden_data(host):
    host.workshop = host.folder / "own"
    recipe = {"instrument_config": ["vi-da-easy-01"], "n_records": 20, "n_points": 128}
    recipe |= {"master_seed": 1, "gas": {"molecule": "CH4"}}
    for role in ("train", "test"):
        (path := host.folder / "r.yaml").write_text(
            json.dumps(recipe | {"dataset_id": f"a-{role}"})
        )
        spectrove.build(path, root=host.workshop)
    host.cli("export", "a-test", "--out", host.folder / "test.h5", "--root", host.workshop)
    imported = ("import", host.folder / "test.h5", "--name", "b-test", "--role", "test")
    assert host.cli(*imported, "--root", host.workshop).status == 0
    parts = {"name": "own", "aliases": (), "train": SplitDatasets(dataset="a-train"), "val": None}
    contract, path = find_contract("ch4-t1-v1").replace(**parts), host.folder / "c.yaml"
    contract.replace(test=SplitDatasets(dataset="a-test")).to_yaml(path)
    assert "share their" in refusal(host, path)
    declared = "The splits share random streams and ids."
    contract.replace(test=SplitDatasets(dataset="b-test"), known_faults=declared).to_yaml(path)
    assert "would publish its test labels in a-train" in refusal(host, path)


@pytest.mark.parametrize("folder", ["", "archive/2030"])
def test_an_open_copy_of_hidden_records_is_named(host, gated, folder):
    contract = variant(host, name="own", test=SplitDatasets(dataset="secret"))
    gated("open", host.folder / "elsewhere")
    copy = Path(host.public, folder, "truth/secret.zarr")
    shutil.copytree(host.folder / "elsewhere/truth/secret.zarr", copy)
    assert f"open in {copy}." in refusal(host, contract)
    copy = copy.rename(Path(host.public, folder, "other.zarr"))
    assert f"{copy} was renamed" in refusal(host, contract)
    shutil.rmtree(copy)
    spectrove.mirror(host.workshop, host.public, ["small-test"])
    host.create(contracts=[contract])


def test_frozen_figures_of_hidden_labels_are_refused(host, gated):
    def scaled(test):
        metric = MetricSpec(kind="degradation", frozen={"val": (2.0,), "test": (test,)})
        return variant(host, name="own", test=SplitDatasets(dataset="secret"), metrics=(metric,))

    assert "figures of the hidden test split" in refusal(host, scaled(3.0))
    host.create(contracts=[scaled(2.0)])


def cut(host, name, splitter=None, **data):
    axes = {"time": pd.date_range("2001", periods=120, freq="MS")}
    axes |= {"lat": [0.0, 1, 2], "lon": [10.0, 11, 12]}
    values = np.random.default_rng(0).normal(290, 1, (120, 3, 3))
    target = xr.Dataset({"sst": (tuple(axes), values, {"units": "K"})}, axes)
    plan, splitter = {"leads": [1], "every": 3} | data, splitter or causal("2005-12", "2006-12")
    files = {"target": target}
    return benchmark(host.folder / name, "forecast", files, plan, splitter, name=name, baselines=[])


def test_earlier_cuts_and_the_source_file_are_named(host):
    hidden = cut(host, "hidden", gated=True)
    host.workshop, public = hidden.root.url, Path(host.public)
    earlier = cut(host, "earlier")
    later = cut(host, "later", causal("2008-12", "2009-06"), gated=True)
    for source, place, culprit in (
        (earlier.root.url, public, f"truth/{earlier.contract.test.dataset}.zarr"),
        (earlier.root.url, public / "old", f"old/truth/{earlier.contract.test.dataset}.zarr"),
        (later.root.url, public, f"{later.contract.train.dataset}.zarr"),
    ):
        shutil.copytree(source, place)
        assert f"{public}/{culprit}" in refusal(host, hidden.path)
        shutil.rmtree(public)
    public.mkdir()
    shutil.copy(hidden.path.parent / hidden.contract.files["target"], public / "data.nc")
    assert "data.nc" in refusal(host, hidden.path)
    (public / "data.nc").unlink()

    spectrove.mirror(later.root, hidden.root, later.contract.datasets())
    shutil.copytree(later.root.private.url, hidden.root.private.url, dirs_exist_ok=True)
    assert f"in {later.contract.train.dataset}" in refusal(host, hidden.path, later.path)
    # Another gated cut of the same split shows nothing.
    shutil.copytree(cut(host, "twin", gated=True).root.url, public, dirs_exist_ok=True)
    host.create(contracts=[hidden.path])


@pytest.fixture
def released(host, tmp_path):
    """The host of a contract that was pinned with its baselines' scores on the hidden split."""
    old = Path(shutil.copytree(STORED, tmp_path / "old"))
    host.workshop = old / "cup"
    assert find_contract("hidden", host.workshop).baseline_scores["test"]
    return host


def test_a_contracts_scores_on_the_hidden_split_are_left_out(released):
    host, old = released, find_contract("hidden", released.workshop)
    registry = ("--registry", f"{host.workshop}/registry")
    assert f"contracts/{old.content_hash()}.yaml" in refusal(host, "hidden", *registry)
    earlier = old.replace(
        version="0.1.0", test=SplitDatasets(dataset="an-open-cut-that-was-deleted")
    )
    root_at(host.public).write("contracts/earlier.yaml", earlier.to_yaml().encode())
    assert "contracts/earlier.yaml" in refusal(host, "hidden")
    shutil.rmtree(host.public)
    host.create(contracts=["hidden"])
    published = host.storage.contracts["hidden"]
    assert (published.version, published.test) == ("1.0.0+blind", old.test)
    assert published.baseline_scores == {"val": old.baseline_scores["val"]}
    figures = [x for scores in old.baseline_scores["test"].values() for x in scores.values()]
    assert [x for x in figures if repr(abs(x)) in texts(host.public)] == []
    host.ok("close", "--early")
    assert host.visit("verify").json["faults"] == []


def test_a_stored_open_challenge_drops_its_signed_scores(cli, tmp_path, bucket):
    import s3fs

    public = Path(shutil.copytree(STORED, tmp_path / "old"), "cup")
    s3fs.S3FileSystem().makedirs("format-1-inbox", exist_ok=True)
    assert "bias" in (public / "leaderboard.md").read_text()
    try:
        assert cli("challenge", "evaluate", "--root", public).status == 0
    finally:
        s3fs.S3FileSystem().rm("format-1-inbox", recursive=True)
    for board in public.glob("leaderboard.*"):
        assert not re.search(r"bias|0\.9472", board.read_text())
        assert "1.584" in board.read_text()


@pytest.mark.parametrize("kinds", [("mae", "bias"), ("bias", "mae")])
def test_errors_of_opposite_sign_get_the_same_open_figures(host, kinds):
    metrics = tuple(MetricSpec(kind=kind, name=kind.replace("bias", "offset")) for kind in kinds)
    host.create(contracts=[variant(host, metrics=metrics)], teams=("high", "low"))
    _, truth = host.truth()
    errors = np.random.default_rng(0).normal(3, 1, len(truth))
    for team, sign in (("high", 1), ("low", -1)):
        host.submit(team, host.table(truth + sign * errors))
    host.evaluate()
    high, low = (
        host.visit("status", "--token", token).json["teams"][0]["entries"][0]["mark"]
        for token in host.tokens.values()
    )
    assert high == low
    assert list(high["scores"]) == (["abs_offset", "mae"] if kinds[0] == "bias" else ["mae"])
    rows = [row for row in host.board()["tables"][0]["rows"] if row["team"]]
    shown = [[row[key] for key in ("place", "value", "interval", "scores")] for row in rows]
    assert shown[0] == shown[1]
    assert rows[0]["interval"][0] < rows[0]["value"] < rows[0]["interval"][1]

    rows = {row["team"]: row for row in host.ok("close", "--early")["tables"][0]["rows"]}
    assert rows["low"]["scores"].get("offset", rows["low"]["value"]) == pytest.approx(
        -errors.mean()
    )
    assert host.visit("verify").json["faults"] == []


def test_a_subset_that_is_the_whole_test_set_gives_no_open_score(host):
    with pytest.warns(UserWarning, match="stay hidden until the close"):
        host.create(contracts=[variant(host, resampling=Resampling(by="instrument"))])
    receipt = host.submit("owls", host.table(1)).json["receipt"]
    assert set(host.evaluate()[receipt]["mark"]["scores"].values()) == {None}
    assert [row["value"] for row in host.board()["tables"][0]["rows"]] == [None, None]
    assert host.ok("close", "--early")["tables"][0]["rows"][0]["value"] < 1
    assert host.visit("verify").json["faults"] == []
