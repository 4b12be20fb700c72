"""`rerun` passes a model that learns, and fails one that knew the answers."""

import os
import sys

import pytest
import xarray as xr
from challenges import host, workshop  # noqa: F401

import spectrove

# ruff: noqa: F811
RIDGE = [sys.executable, "-m", "spectrove", "baseline", "ridge", "{contract}", "--out", "{out}"]
BY_HEART = """
import os, sys, spectrove
from spectrove.datasets.reader import StoredDataset
from spectrove.io.roots import Root, root_at
answers = StoredDataset(root_at(sys.argv[1]), "small-test")["concentration_ppm"].read()
ids = spectrove.load(os.environ["SPECTROVE_CONTRACT"], "test").ids
rows = [f"{each},{answer}" for each, answer in zip(ids, answers)]
open(os.environ["SPECTROVE_OUT"], "w").write("\\n".join(["record_id,concentration_ppm", *rows]))
"""
LOOKING_AROUND = """
import os, pathlib, shutil, sys
shutil.copytree(pathlib.Path(sys.argv[1]).parent, sys.argv[2])
pathlib.Path(sys.argv[2], "environment").write_text(repr(os.environ))
"""


@pytest.fixture
def rerun(cli, workshop):
    def run(claimed, *command, contract="small", options=("--seed", "5eed")):
        given = ["--claimed", claimed, "--root", workshop, "--json", *options]
        return cli("challenge", "rerun", contract, *given, "--", *command)

    return run


def test_ridge_holds_its_score_and_no_better_one(rerun, cli, workshop, tmp_path):
    cli("baseline", "ridge", "small", "--root", workshop, "--out", tmp_path / "p.csv")
    report = tmp_path / "report.json"
    score = cli("score", "small", tmp_path / "p.csv", "--root", workshop, "--out", report, "--json")
    honest = rerun(report, *RIDGE)
    assert (honest.status, honest.json["holds"]) == (0, True)
    assert honest.json["claimed"] == score.json["scores"]["mae_ppm"] != honest.json["value"]
    assert "test split of small. Give" in rerun(report, "true", contract="shifted").json["error"]
    boast = rerun(honest.json["claimed"] / 2, *RIDGE)
    assert (boast.status, boast.json["value"]) == (1, honest.json["value"])


def test_memorised_answers_fail(rerun, workshop):
    done = rerun(5, sys.executable, "-c", BY_HEART, workshop)
    assert (done.status, done.json["holds"]) == (1, False)
    assert done.json["value"] > 100


def test_the_command_finds_no_truth_and_no_credentials(rerun, tmp_path, monkeypatch):
    monkeypatch.setenv("SPECTROVE_PRIVATE_ROOT", str(tmp_path / "vault"))
    seen = tmp_path / "seen"
    done = rerun(1, sys.executable, "-c", LOOKING_AROUND, "{root}", seen, options=())
    assert done.json["reason"] == "The command wrote nothing to {out}."
    stores = {str(path.relative_to(seen / "data")) for path in seen.rglob("*test*.zarr")}
    assert stores == {"rerun-small-test.zarr"}
    found = b"".join(path.read_bytes() for path in seen.rglob("*") if path.is_file())
    assert not any(
        word.encode() in found for word in (done.json["seed"], "testing-secret", "vault")
    )
    assert not (tmp_path / "vault").exists()


def test_failures_are_named(rerun):
    assert "status 1" in rerun(1, "false", contract="shifted").json["reason"]
    assert "stopped" in rerun(1, "sleep", "9", options=("--timeout", 0.05)).json["reason"]
    assert "refused" in rerun(1, "touch", "{out}").json["reason"]
    assert "Can't run" in rerun(1, "no-such-program").json["error"]
    assert "gives no mae_ppm" in rerun("nan", "true").json["error"]


def test_saved_data_can_not_be_rerun(rerun, workshop):
    records = xr.Dataset({"x": ("record", [1.0, 2.0]), "y": ("record", [3.0, 5.0])})
    spectrove.save(records, "saved-test", role="test", inputs=["x"], labels=["y"], root=workshop)
    spectrove.Benchmark.from_datasets("saved", test="saved-test", root=workshop)
    assert "no generator that can draw it" in rerun(1, "true", contract="saved").json["error"]


def test_a_challenges_own_contract_can_be_rerun(host):
    done = host.create().run("rerun", "cup-small", "--claimed", 1, "false")
    assert "status 1" in done.json["reason"]


def test_what_the_command_started_ends_with_it(rerun, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    rerun(1, "sh", "-c", f"exec > {pipe}; (sleep 20; echo alive) & echo started")
    os.set_blocking(reader, True)
    with os.fdopen(reader) as said:
        assert said.read() == "started\n"
