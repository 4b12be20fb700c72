"""One challenge from start to end on MinIO, each party under the policy that the command prints."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import s3fs
from challenges import Host, workshop  # noqa: F401

from spectrove.challenge.inbox import team_id
from spectrove.challenge.ledger import Ledger
from spectrove.errors import StorageError
from spectrove.io.roots import root_at

KILLED_AFTER_ONE_RECORD = """
import os, signal, sys
from spectrove.challenge.ledger import Ledger
from spectrove.cli.main import main
append = Ledger.append
Ledger.append = lambda *given: append(*given) and os.kill(os.getpid(), signal.SIGKILL)
main(sys.argv[1:])
"""


def test_a_whole_challenge(cli, tmp_path, workshop, s3, monkeypatch):  # noqa: F811
    host = Host(cli, tmp_path, workshop, s3.bucket(), f"{s3.bucket()}/cup", f"{s3.bucket()}/cup")
    users = {}

    def become(who):
        for name, value in s3.environment(users[who]).items():
            monkeypatch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()

    def evaluation(*start):
        roots = ["--root", host.public, "--private-root", host.private, "--json"]
        command = [sys.executable, *start, "challenge", "evaluate", *roots]
        return subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ)

    users["organiser"] = s3.user(host.ok("policy", "--inbox", host.inbox)["Statement"])
    become("organiser")
    host.create("--tries", 2, teams=("owls", "larks"))
    users |= {team: s3.user(host.ok("policy", team)["Statement"]) for team in host.tokens}
    good, fair, poor, extra = (host.table(error) for error in (1, 30, 60, 0.1))
    _, truth = host.truth()

    become("owls")
    first = host.submit("owls", poor).json["receipt"]
    assert "no token" in host.submit(host.tokens["owls"][:-4] + "0000", good).json["error"]
    assert "refused" in host.submit("larks", good).json["error"], "a token alone opens no folder"
    assert [e["status"] for e in entries_of(host, "owls")] == ["waiting"]

    become("larks")
    honest = host.submit("larks", fair).json["receipt"]
    forged = host.send("larks", {"test.csv": extra.read_bytes()}, signer="owls")
    inbox, theirs = root_at(host.inbox), f"entries/{team_id('owls')}"
    for attempt in (
        lambda: inbox.read(f"{theirs}/{first}/test.csv"),
        lambda: inbox.write(f"{theirs}/{first}/test.csv", b"spoilt"),
        lambda: inbox.children(theirs),
        lambda: inbox.children(f"replies/{team_id('owls')}"),
        lambda: inbox.write(f"replies/{team_id('larks')}/0000-{honest}.json", b"{}"),
        lambda: root_at(host.private).read("challenge/seed"),
        lambda: root_at(host.public).write("leaderboard.json", b"{}"),
    ):
        with pytest.raises(StorageError, match="refused"):
            attempt()

    # An edited contract stops both sides, and the waiting entries are not lost.
    become("organiser")
    public = root_at(host.public)
    contract = public.read("contracts/cup-small.yaml")
    public.write("contracts/cup-small.yaml", contract.replace(b"kind: mae", b"kind: bias"))
    assert "was edited" in host.run("evaluate").json["error"]
    assert "was edited" in host.submit("owls", good).json["error"]
    public.write("contracts/cup-small.yaml", contract)

    with evaluation("-c", KILLED_AFTER_ONE_RECORD) as killed:
        assert killed.wait() == -signal.SIGKILL
    assert len([v for v in Ledger(root_at(host.private)).verdicts if v.team]) == 1

    # Two entries for the one try that is left, and two evaluations at once.
    become("owls")
    second, third = (host.submit("owls", each).json for each in (good, extra))
    assert "will be refused" in third["warning"]
    become("organiser")
    with evaluation("-m", "spectrove") as one, evaluation("-m", "spectrove") as other:
        rounds = [json.loads(each.communicate()[0]) for each in (one, other)]
    assert sum(len(each["entries"]) for each in rounds) == 4
    verdicts = [(v.receipt, v.status) for v in Ledger(root_at(host.private)).verdicts if v.team]
    expected = dict.fromkeys([first, second["receipt"], honest], "scored")
    expected |= dict.fromkeys([third["receipt"], forged], "refused")
    assert sorted(verdicts) == sorted(expected.items())

    become("owls")
    assert [e["status"] for e in entries_of(host, "owls")] == ["scored", "scored", "refused"]
    assert "no try left" in host.submit("owls", extra).json["error"]
    become("larks")
    assert any("not signed" in each["reason"] for each in entries_of(host, "larks"))

    become("organiser")
    assert "--early" in host.run("close").json["error"]
    rows = {row["team"]: row for row in host.ok("close", "--early")["tables"][0]["rows"]}
    predicted = np.loadtxt(good, delimiter=",", skiprows=1, usecols=1)
    assert rows["owls"]["value"] == pytest.approx(np.abs(predicted - truth).mean())
    assert rows["owls"]["place"] < rows["larks"]["place"]
    page = s3fs.S3FileSystem().info(f"{host.public}/leaderboard.html")
    assert page["ContentType"].startswith("text/html")

    become("larks")
    assert host.visit("verify", honest).json["faults"] == []
    become("organiser")
    report = json.loads(public.read(key := f"challenge/reports/{honest}.json"))
    report["scores"]["mae_ppm"] /= 2
    public.write(key, json.dumps(report).encode())
    become("owls")
    checked = host.visit("verify")
    assert checked.status == 1
    assert [fault.split(" is ")[0] for fault in checked.json["faults"]] == [
        f"{key}: scores.mae_ppm"
    ]
    s3fs.S3FileSystem.clear_instance_cache()


def entries_of(host, team):
    return host.visit("status", "--token", host.tokens[team]).json["teams"][0]["entries"]


def test_the_manual_gives_the_printed_policy(cli):
    manual = (Path(__file__).parents[2] / "docs" / "challenges.md").read_text()
    blocks = [json.loads(each) for each in re.findall(r"```json\n(.*?)```", manual, re.DOTALL)]
    places = ("--root", "s3://cup-public", "--inbox", "s3://cup-inbox")
    assert cli("challenge", "policy", "Night Owls", *places).json in blocks


def test_a_private_root_that_anyone_can_read_is_refused(cli, tmp_path, workshop, s3, bucket):  # noqa: F811
    s3.make_public(bucket)
    host = Host(cli, tmp_path, workshop, str(tmp_path / "p"), str(tmp_path / "i"), bucket)
    done = host.run("create", "cup", "ch4-t1-v1", "--inbox", host.inbox, "--deadline", "1d")
    assert "Anyone can read the private root" in done.json["error"]
    assert root_at(bucket).keys() == []
