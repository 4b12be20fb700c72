"""`spectrove run` and `spectrove baseline`, and what a baseline is shown."""

import shutil

import pytest
from own_instruments import own_benchmark

from spectrove.baselines.interface import SplitView, Training, UnsuitedError
from spectrove.baselines.running import fit
from spectrove.baselines.selection import baseline_for, default_baselines
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.lookup import find_contract
from spectrove.contracts.terms import BaselineSpec
from spectrove.datasets.context import Context
from spectrove.errors import InputError
from spectrove.shipped import contract_files


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A contract's file and its root."""
    folder = tmp_path_factory.mktemp("small")
    contract, root = own_benchmark(folder, records=(64, 32), n_points=256)
    contract.replace(known_faults="It is tiny.").to_yaml(folder / "mine.yaml")
    return folder / "mine.yaml", root.root.url


def test_run_builds_in_any_root_and_reports_each_track(cli, tmp_path):
    done = cli("run", "ch4-ndir-v0", "--root", tmp_path, "--workers", 1, "--json")
    report = done.json["baselines"]["physics"]
    assert report["contract_hash"] == find_contract("ch4-ndir-v0").content_hash()
    assert [each["status"] for each in report["tracks"].values()] == ["scored", "scored"]
    assert (tmp_path / "catalog.yaml").exists()


def test_run_prints_intervals_and_known_faults(cli, small):
    path, root = small
    reports = cli("run", path, "--root", root, "--json").json["baselines"]
    assert list(reports) == ["ridge", "pls", "physics"]
    text = cli("run", path, "--root", root).out
    for name, report in reports.items():
        row = next(line for line in text.splitlines() if line.startswith(name))
        figures = report["scores"]["mae_ppm"], *report["intervals"]["mae_ppm"]
        assert row.split()[1:6] == "{:.5g} ppm {:.5g} to {:.5g}".format(*figures).split()
    assert text.count("Known faults: It is tiny.") == 1


@pytest.mark.parametrize("extension", ["csv", "parquet", "zarr"])
def test_written_predictions_score_as_run_does(cli, small, tmp_path, extension):
    (path, root), out = small, tmp_path / f"ridge.{extension}"
    assert cli("baseline", "ridge", path, "--out", out, "--root", root).status == 0
    ran = cli("run", path, "--baseline", "ridge", "--root", root, "--json").json["baselines"]
    scored = cli("score", path, out, "--root", root, "--json").json
    assert (list(ran), scored["scores"]) == (["ridge"], ran["ridge"]["scores"])


def test_written_spectra_score_as_run_does(cli, tmp_path):
    contract, _ = own_benchmark(tmp_path, task="ch4-t2-v1", records=(64, 32), n_points=256)
    root = tmp_path / "data"
    contract.to_yaml(path := tmp_path / "mine.yaml")
    for name, ran in cli("run", path, "--root", root, "--json").json["baselines"].items():
        cli("baseline", name, path, "--out", tmp_path / f"{name}.h5", "--root", root)
        scored = cli("score", path, tmp_path / f"{name}.h5", "--root", root, "--json").json
        assert scored["scores"] == pytest.approx(ran["scores"])


def test_a_file_is_replaced_only_on_request(cli, small, tmp_path):
    (path, root), out = small, tmp_path / "mine.csv"
    out.write_text("precious")
    arguments = "baseline", "ridge", path, "--out", out, "--root", root
    assert "--replace" in cli(*arguments).err
    assert out.read_text() == "precious"
    assert cli(*arguments, "--replace").status == 0
    assert out.read_text().startswith("record_id,concentration_ppm")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["baseline", "rigde", "ch4-t1-v0", "--out", "a.csv"], "Did you mean 'ridge'"),
        (
            ["baseline", "wing-poly", "ch4-t1-v0", "--out", "a.csv"],
            "that does: ridge, pls, physics",
        ),
        (["run", "ch4-t1-v0", "--baseline", "rigde"], "Did you mean 'ridge'"),
        (["run", "ch4-t9-v0", "--split", "val"], "has no split 'val'"),
    ],
)
def test_mistakes_are_refused_before_anything_is_built(
    cli, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    done = cli(*arguments)
    assert done.status == 1
    assert message in done.err
    assert not list(tmp_path.iterdir())


def test_settings_and_labels_come_from_the_contract(cli, small, tmp_path):
    contract = BenchmarkContract.from_yaml(small[0])
    stiff = BaselineSpec(name="stiff", method="ridge", settings={"alphas": [1e9]})
    labelled = contract.replace(baselines=(stiff,))
    assert default_baselines(labelled) == ["stiff", "pls", "physics"]
    assert fit("stiff", labelled, Context.at(small[1])).score().value > 100

    misspelt = BaselineSpec(name="ridge", settings={"alpha": 1})
    contract.replace(baselines=(misspelt,)).to_yaml(tmp_path / "bad.yaml")
    assert "Did you mean 'alphas'" in cli("run", tmp_path / "bad.yaml", "--root", small[1]).err


def test_run_goes_on_without_an_optional_baseline_that_declines(cli, tmp_path):
    contract, _ = own_benchmark(tmp_path, records=(64, 32), n_points=16)
    root = tmp_path / "data"
    contract.to_yaml(tmp_path / "mine.yaml")
    done = cli("run", tmp_path / "mine.yaml", "--root", root, "--json")
    assert (list(done.json["baselines"]), list(done.json["declined"])) == (
        ["ridge", "pls"],
        ["physics"],
    )
    assert cli("run", tmp_path / "mine.yaml", "--root", root, "--baseline", "physics").status == 1


def test_splits_of_different_lengths_are_refused(small, tmp_path):
    contract, root = own_benchmark(tmp_path, records=(8, 8), n_points=100)
    shutil.rmtree(tmp_path / "data" / "my-train.zarr")
    shutil.copytree(f"{small[1]}/my-train.zarr", tmp_path / "data" / "my-train.zarr")
    with pytest.raises(InputError, match=r"shape \(256,\) in my-train, and \(100,\) in my-test"):
        fit("ridge", contract, root).score()


def test_baselines_see_no_oracle_and_no_answers(small, tmp_path):
    contract = BenchmarkContract.from_yaml(small[0])
    assert set(Training(contract, Context.at(small[1])).train.variables) == {
        "record_id",
        "raw_scan",
        "concentration_ppm",
    }
    for split in ("train", "test"):
        with pytest.raises(UnsuitedError, match="gives no 'concentration_ppm'"):
            SplitView(contract, split, Context.at(small[1]))["concentration_ppm"]


def test_predicting_needs_no_truth(cli, small, tmp_path):
    path, root = small
    shutil.copytree(root, tmp_path / "public", ignore=shutil.ignore_patterns("truth"))
    for name, each in {"with.csv": root, "without.csv": tmp_path / "public"}.items():
        cli("baseline", "physics", path, "--out", tmp_path / name, "--root", each)
    assert (tmp_path / "with.csv").read_text() == (tmp_path / "without.csv").read_text()


@pytest.mark.parametrize("name", contract_files())
def test_every_shipped_contract_has_a_baseline_that_suits_it(name):
    contract = find_contract(name)
    assert contract.baselines
    for each in default_baselines(contract):
        assert baseline_for(each, contract).suits(contract)
