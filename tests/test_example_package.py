"""A fourth family from a package of its own, through the command line, as its users would."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from example_package import EXAMPLE
from servers import LOOPBACK

import spectrove
from spectrove.errors import PluginError

CONTRACT = EXAMPLE / "spectrove_raman" / "contracts" / "spirits.yaml"
SPLITS = ["spirits-train", "spirits-val", "spirits-test"]
ON_A_CLUSTER = f"""
import distributed, spectrove
places = dict(host="{LOOPBACK}", dashboard_address="{LOOPBACK}:0")
with distributed.Client(n_workers=2, threads_per_worker=1, **places) as client:
    spectrove.build({SPLITS}, "cluster", shard_rows=128)
    assert client.cluster.scheduler.n_tasks > 16
"""


@pytest.fixture
def command(with_example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        line = [sys.executable, "-m", "spectrove", *arguments, "--json"]
        done = subprocess.run(line, env=os.environ | with_example, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    return run


def test_it_is_listed_and_builds_the_same_on_a_cluster(command, with_example):
    listed = command("list")
    assert set(SPLITS) <= {dataset["name"] for dataset in listed["datasets"]}
    assert "spirits" in listed["contracts"]
    on_threads = command("build", *SPLITS, "--root", "threads", "--workers", "1")
    subprocess.run([sys.executable, "-c", ON_A_CLUSTER], env=os.environ | with_example, check=True)
    built = command("build", *SPLITS, "--root", "cluster")  # Reports what is there.
    assert built["datasets"] == on_threads["datasets"]
    assert command("verify", "--root", "cluster")["ok"]


def test_it_scores_audits_and_plots(command, tmp_path):
    reports = command("run", "spirits")["baselines"]
    assert reports["band-ratio"]["scores"]["mae"] < 0.6 < reports["ridge"]["scores"]["mae"]
    command("baseline", "band-ratio", "spirits", "--out", "mine.csv")
    report = command("score", "spirits", "mine.csv", "--out", "report.json")
    # This process lacks the package, and reads its data all the same.
    truth = spectrove.open("spirits-test", truth=True).ethanol.values
    errors = abs(pd.read_csv("mine.csv").ethanol.to_numpy() - truth)
    low, high = report["intervals"]["within_tolerance"]
    assert low < report["scores"]["within_tolerance"] < high
    assert report["scores"]["within_tolerance"] == pytest.approx(100 * np.mean(errors <= 0.5))
    with pytest.raises(PluginError, match="provides 'within-tolerance'"):
        spectrove.score(CONTRACT, "mine.csv")

    audit = command("audit", "spirits")
    assert (audit["findings"], audit["skipped"]) == ([], [])
    for subject in ("spirits-test", "report.json"):
        command("plot", subject, "--out", f"{subject}.svg")
    assert "shift (cm-1)" in (tmp_path / "spirits-test.svg").read_text()


def test_it_hosts_a_blind_challenge(command, tmp_path):
    def challenge(*arguments):
        return command("challenge", *arguments, "--root", "cup")

    challenge("create", "cup", "spirits", "--inbox", "inbox", "--deadline", "1d")
    with pytest.raises(spectrove.SpectroveError, match="is gated"):
        spectrove.open("cup-spirits-test", "cup", truth=True, private_root="nothing")
    challenge("invite", "Owls", "--token-file", "token")
    command("baseline", "band-ratio", "cup-spirits", "--root", "cup", "--out", "owls.csv")
    about = dict.fromkeys(["name", "authors", "affiliations", "description"], "Owls")
    (tmp_path / "metadata.json").write_text(json.dumps(about | {"email": "owls@example.org"}))
    challenge("submit", "cup-spirits", "owls.csv", "--token-file", "token")
    challenge("evaluate")
    challenge("close", "--early")
    challenge("verify")
    (table,) = json.loads((tmp_path / "cup" / "leaderboard.json").read_text())["tables"]
    scores = {row["model"]["name"]: row["value"] for row in table["rows"]}
    assert scores["Owls"] == pytest.approx(scores["band-ratio"])
    assert scores["Owls"] < scores["ridge"]

    command("build", "spirits-test", "--root", "open")
    secret = spectrove.open("cup-spirits-test", "cup", truth=True).ethanol.values
    assert not set(secret) & set(spectrove.open("spirits-test", "open", truth=True).ethanol.values)


def test_it_is_short_and_the_manual_quotes_it_truly():
    files = [file for file in EXAMPLE.rglob("*") if file.suffix in (".py", ".toml", ".yaml")]
    source = "\n".join(file.read_text() for file in files)
    assert source.count("\n") < 200
    page = (EXAMPLE.parents[1] / "docs" / "extending.md").read_text()
    quotes = re.findall(r"^```(?:py|toml|yaml)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    assert quotes
    for quote in quotes:
        for piece in re.split(r"^ *\.\.\.\n+", quote, flags=re.MULTILINE):
            assert piece in source
