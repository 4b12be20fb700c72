"""Tries, models, deadlines and replays, and rounds that are cut short."""

import os
import shutil
from datetime import timedelta
from functools import partialmethod
from pathlib import Path

import pytest
import xarray as xr
from challenges import EMAIL, host, unscreened, workshop  # noqa: F401

from spectrove.challenge import evaluating, rules
from spectrove.challenge.inbox import team_id
from spectrove.challenge.ledger import Ledger
from spectrove.errors import StorageError
from spectrove.io.local import LocalRoot
from spectrove.io.roots import root_at

# ruff: noqa: F811
pytestmark = pytest.mark.usefixtures("unscreened")


def test_a_slip_is_caught_before_anything_is_sent(host):
    host.create("--require-code", "--require-model-hash")
    table, model = host.table(1), ("--model-file", __file__)
    (short := host.folder / "short.csv").write_text("\n".join(table.read_text().split("\n")[:-3]))
    (signed := host.folder / "signed.csv").write_text(f"By {EMAIL}\n{table.read_text()}")
    code = {"url": "https://example.org/code"}
    for done, cause in (
        (host.submit("owls", short, *model, **code), "2 "),
        (host.submit("owls", signed, *model, **code), "your e-mail address"),
        (host.submit("owls", table, *model), "link to code"),
        (host.submit("owls", table, **code), "--model-file"),
        (host.submit("owls", table, *model, **code, email="nobody"), "email is no address"),
        (host.submit("owls", table, *model, **code, contract="smal"), "Did you mean 'small'"),
        (host.submit("owls", table, *model, "--track", f"x={table}", **code), "no track 'x'"),
    ):
        assert cause in done.json["error"]
    assert not list(Path(host.inbox, "entries").iterdir())


def test_the_same_files_again_cost_no_try_and_bring_new_metadata(host):
    host.create("--tries", 2)
    best, worse = host.table(1), host.table(50)
    for table, name in ((best, "one"), (worse, "two"), (best, "three")):
        host.submit("owls", table, name=name)
    assert [each["status"] for each in host.evaluate().values()] == ["scored", "scored", "repeated"]
    (row,) = (row for row in host.board()["tables"][0]["rows"] if row["team"])
    assert (row["model"]["name"], row["value"] < 2) == ("three", True)


def test_replayed_entries_count_for_nothing(host):
    host.create("--tries", 5, teams=("owls", "larks"))
    receipt = host.submit("owls", host.table(1)).json["receipt"]
    host.evaluate()
    own, other = (Path(host.inbox, "entries", team_id(team)) for team in ("owls", "larks"))
    shutil.copytree(own, other)
    shutil.copytree(own / receipt, own / ("f" * 32))
    shutil.copy(own / f"{receipt}.seal", own / f"{'f' * 32}.seal")
    (own / f"{receipt}.seal").touch()
    files = {"test.csv": host.table(1).read_bytes()}
    host.send("owls", files, challenge="0" * 64)
    host.send("larks", files, team=team_id("owls"))
    assert [each["status"] for each in host.ok("evaluate")["entries"]] == ["refused"] * 4
    assert sorted(team["tries_left"]["cup-small"] for team in host.ok("status")["teams"]) == [4, 5]


def test_a_file_swapped_after_its_verdict_changes_nothing(host):
    host.create()
    receipt = host.submit("owls", host.table(50)).json["receipt"]
    host.evaluate()
    shutil.copy(host.table(0), Path(host.inbox, "entries", team_id("owls"), receipt, "test.csv"))
    (row,) = (row for row in host.ok("close", "--early")["tables"][0]["rows"] if row["team"])
    assert row["value"] > 30
    assert "closed" in host.submit("owls", host.table(0)).json["error"]


def test_a_new_token_ends_the_old_one(host):
    host.create()
    table = host.table(1)
    receipt = host.submit("owls", table).json["receipt"]
    assert "invited already" in host.run("invite", " OWLS ").json["error"]
    assert "Did you mean 'owls'" in host.run("invite", "owl", "--replace").json["error"]
    host.ok("invite", "owls", "--replace", "--token-file", file := host.folder / "token")
    assert file.stat().st_mode & 0o077 == 0
    assert "no token" in host.submit("owls", table).json["error"]
    assert "not signed" in host.evaluate()[receipt]["reason"]
    file.write_bytes(f"{file.read_text()}\r\n".encode("utf-16"))
    assert host.visit("status", "--token-file", file).json["teams"][0]["tries_left"] == {
        "cup-small": 1
    }


def test_named_models_share_the_tries_and_keep_one_hash(host):
    options = ("--models", 2, "--tries", 3, "--require-model-hash")
    weights = ("--weight", "small=3", "--weight", "shifted=1")
    host.create(*options, *weights, contracts=("small", "shifted"))

    def enter(name, contract, weights, error=0.1):
        (file := host.folder / "weights").write_text(weights)
        table = host.table(error, contract)
        return host.submit("owls", table, "--model-file", file, contract=contract, name=name).json

    assert "Enter cup-small first" in enter("a", "shifted", "1")["error"]
    enter("a", "small", "1")
    assert "Enter cup-small first" in enter("a", "shifted", "2")["error"]
    kept = enter("A", "shifted", "1", 0.2)["receipt"]
    enter("b", "small", "3", 100)
    enter("b", "shifted", "3", 100)
    assert {each["status"] for each in host.evaluate().values()} == {"scored"}
    assert "its 2 models" in enter("c", "small", "4")["error"]
    enter("b", "small", "5", 200)  # Its entry for `shifted` is now of another model.
    host.evaluate()
    assert "no try left" in enter("a", "small", "1")["error"]

    overall, small, shifted = host.ok("close", "--early")["tables"]
    assert [row["model"]["name"] for row in shifted["rows"]] == ["A", "ridge"]
    assert [(row["model"]["name"], row["value"]) for row in overall["rows"]] == [
        ("A", 1),
        ("ridge", 2),
        ("b", 3),
    ]
    row = shifted["rows"][0]
    assert row["receipts"] == [kept]
    assert row["scores"]["degradation"] == pytest.approx(row["value"] / small["rows"][0]["value"])
    assert host.visit("verify").json["faults"] == []


def test_deadline_and_corrections_go_by_the_stores_clock(host, monkeypatch):
    host.create("--tries", 3, "--corrections", "2d", teams=("owls", "larks"))
    start, times = rules.now(), {}

    def sent_on(day, team, content=None):
        receipt = host.send(team, {"test.csv": content or host.table(1).read_bytes()})
        times[receipt] = (start + timedelta(day)).timestamp()
        return receipt

    def evaluated_on(day):
        monkeypatch.setattr(evaluating, "now", lambda: start + timedelta(day))
        return {receipt: each["reason"][:15] for receipt, each in host.evaluate().items()}

    monkeypatch.setattr(LocalRoot, "modified", lambda _, key: times[Path(key).stem])
    broken, corrected = sent_on(0.5, "owls", b"record_id\n"), sent_on(1.5, "owls")
    newcomer = sent_on(1.5, "larks")
    verdicts = evaluated_on(2)
    assert verdicts.pop(broken)
    assert verdicts == {corrected: "", newcomer: "It is too late:"}
    # Some stores let a client set a file's time. A round has seen that it was not there.
    backdated = sent_on(0.5, "larks")
    assert evaluated_on(2.5) == {backdated: "It is too late:"}
    in_time, late = sent_on(2.9, "owls"), sent_on(3.1, "owls")
    assert evaluated_on(9) == {in_time: "", late: "It is too late:"}


def test_a_folders_clock_cant_be_set_back(tmp_path):
    (tmp_path / "seal").touch()
    os.utime(tmp_path / "seal", (0, 0))
    assert root_at(tmp_path).modified("seal") > rules.now().timestamp() - 600


class Killed(BaseException):
    pass


def test_stopping_at_each_write_in_turn_loses_and_repeats_nothing(host, monkeypatch):
    host.create()
    receipts = [host.submit("owls", host.table(error)).json["receipt"] for error in (1, 2)]
    written = set()

    def dying(root, write, key, *data):
        # Each run gets one write further than the last.
        if root.url.startswith(str(host.folder)) and (root.url, key) not in written:
            written.add((root.url, key))
            if not key.startswith(("truth/", "_")):
                raise Killed
        return write(root, key, *data)

    def until_done(*command):
        try:
            host.ok(*command)
        except Killed:
            return 1 + until_done(*command)
        return 0

    for method in ("writing", "create"):
        monkeypatch.setattr(LocalRoot, method, partialmethod(dying, getattr(LocalRoot, method)))
    assert until_done("evaluate") >= 9
    assert until_done("close", "--early") >= 9
    monkeypatch.undo()
    told = host.visit("status", "--token", host.tokens["owls"]).json["teams"][0]["entries"]
    assert [(e["receipt"], e["status"]) for e in told] == [
        (receipts[0], "scored"),
        (receipts[1], "refused"),
    ]
    assert len(Ledger(root_at(host.private)).records) == 4
    assert host.visit("verify", receipts[0]).json["faults"] == []


def test_a_round_that_loses_a_race_decides_again(host, monkeypatch):
    host.create()
    slow = host.submit("owls", host.table(1)).json["receipt"]
    seal = Path(host.inbox, "entries", team_id("owls"), f"{slow}.seal")
    taken, quick = evaluating._score_and_keep, []

    def overtaken(*given):
        # While this round scores one entry, another round sees only a second, and counts it.
        monkeypatch.setattr(evaluating, "_score_and_keep", taken)
        seal.rename(host.folder / "seal")
        quick.append(host.send("owls", {"test.csv": host.table(2).read_bytes()}))
        evaluating.evaluate(host.storage)
        return taken(*given)

    monkeypatch.setattr(evaluating, "_score_and_keep", overtaken)
    assert "no try left" in host.evaluate()[slow]["reason"]
    (row,) = (row for row in host.board()["tables"][0]["rows"] if row["team"])
    assert row["receipts"] == quick


def test_an_entry_that_storage_fails_on_waits(host, monkeypatch):
    host.create(teams=("owls", "larks"))
    stuck, fine = (host.submit(team, host.table(1)).json["receipt"] for team in host.tokens)
    read = LocalRoot.read

    def failing(root, key, *span):
        if key.endswith(f"{stuck}/test.csv"):
            raise StorageError("The disk is away.")
        return read(root, key, *span)

    with monkeypatch.context() as patch:
        patch.setattr(LocalRoot, "read", failing)
        done = host.run("evaluate")
        assert (done.status, done.json["undecided"]) == (1, {stuck: "The disk is away."})
        assert [each["receipt"] for each in done.json["entries"]] == [fine]
        assert "no verdict yet" in host.run("close", "--early").json["error"]
    assert host.evaluate()[stuck]["status"] == "scored"


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("2031-03-01", "2031-03-01 23:59:59 UTC"),
        ("2031-03-01 12:00", "2031-03-01 12:00:00 UTC"),
        ("2031-03-01T12:00-05:00", "2031-03-01 17:00:00 UTC"),
    ],
)
def test_times(text, meaning):
    assert rules.format_time(rules.parse_time(text, rules.now())) == meaning


def test_a_folder_that_cant_be_listed_holds_up_no_other_team_and_is_not_late(host, monkeypatch):
    host.create(teams=("owls", "larks"))
    stuck, fine = (host.submit(team, host.table(1)).json["receipt"] for team in host.tokens)
    children, folder = LocalRoot.children, f"entries/{team_id('owls')}"

    def denying(root, prefix=""):
        if prefix == folder:
            raise PermissionError("Denied.")
        return children(root, prefix)

    monkeypatch.setattr(evaluating, "now", lambda: rules.now() + timedelta(2))
    with monkeypatch.context() as patch:
        patch.setattr(LocalRoot, "children", denying)
        done = host.run("evaluate").json
        assert done["undecided"] == {folder: "Denied."}
        assert [each["receipt"] for each in done["entries"]] == [fine]
    assert host.evaluate()[stuck]["status"] == "scored"


def test_an_entry_that_crosses_the_close_does_not_wait_for_ever(host):
    host.create().ok("close", "--early")
    host.send("owls", {"test.csv": host.table(1).read_bytes()})
    (entry,) = host.visit("status", "--token", host.tokens["owls"]).json["teams"][0]["entries"]
    assert (entry["status"], entry["reason"]) == ("refused", "It came after the close.")


def test_stated_runtimes_cant_overflow_the_leaderboard(host):
    host.create(contracts=("small", "shifted"))
    for contract in ("small", "shifted"):
        ids, truth = host.truth(contract)
        values = {"concentration_ppm": ("record", truth), "record_id": ("record", ids)}
        path = host.folder / f"{contract}.nc"
        xr.Dataset(values, attrs={"runtime": 1e308}).to_netcdf(path, engine="h5netcdf")
        host.submit("owls", path, contract=contract)
    host.evaluate()
    assert host.board()["tables"][0]["rows"][0]["runtime_s"] == 1e308


def test_no_receipt_is_given_on_a_machine_without_the_inbox(host):
    host.create()
    shutil.rmtree(host.inbox)
    assert "this machine does not have" in host.submit("owls", host.table(1)).json["error"]
    assert not Path(host.inbox).exists()
