"""A folder as the inbox, between real accounts that share one group. None of them is root."""

import errno
import multiprocessing
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from challenges import EMAIL, Host, host, unscreened, workshop  # noqa: F401

from spectrove.challenge.inbox import team_id

# ruff: noqa: F811
pytestmark = [
    pytest.mark.usefixtures("unscreened"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning"),
]
GROUP, ORGANISER, OWL, LARK, OTHER_LARK = range(60_100, 60_105)


def run_as(account, work, umask=0o022):
    """The result of `work` in a process of that account, or its error."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)

    def child():
        os.setgroups([])
        os.setgid(GROUP)
        os.setuid(account)
        os.umask(umask)
        try:
            theirs.send(work())
        except Exception as error:
            theirs.send(error)

    (process := context.Process(target=child)).start()
    theirs.close()
    result = ours.recv()
    process.join()
    if isinstance(result, Exception):
        raise result
    return result


@pytest.fixture
def shared_disk(host):
    if os.geteuid():
        pytest.skip("needs root, to act as other accounts")
    # Other accounts may be unable to read this Python, so a rehearsal imports all that is needed.
    host.create().submit("owls", host.table(1))
    host.ok("close", "--early")
    with tempfile.TemporaryDirectory() as name:
        (top := Path(name)).chmod(0o1777)
        own = shutil.copytree(host.workshop, top / "own")
        disk = Host(host.cli, top, own, *(str(top / n) for n in ("public", "inbox", "vault")))
        disk.tokens = run_as(ORGANISER, lambda: disk.create(teams=("owls", "larks")).tokens)
        disk.predictions = disk.table(1)
        yield disk


def submit(disk, account, team, umask=0o022):
    (disk.folder / "metadata.json").unlink(missing_ok=True)
    return run_as(account, lambda: disk.submit(team, disk.predictions).json, umask)


def verdicts(disk, account, team):
    status = run_as(account, lambda: disk.visit("status", "--token", disk.tokens[team]).json)
    return status.get("error") or [entry["status"] for entry in status["teams"][0]["entries"]]


def test_teams_reach_their_own_entries_and_verdicts_alone(shared_disk):
    disk = shared_disk
    submit(disk, OWL, "owls", umask=0o000)
    submit(disk, LARK, "larks", umask=0o077)
    assert verdicts(disk, OWL, "owls") == ["waiting"]
    assert len(run_as(ORGANISER, disk.evaluate)) == 2
    assert verdicts(disk, OWL, "owls") == verdicts(disk, LARK, "larks") == ["scored"]
    overview = run_as(ORGANISER, lambda: disk.ok("status"))
    assert [team["emails"] for team in overview["teams"]] == [[EMAIL]] * 2

    inbox = Path(disk.inbox)
    own_replies = inbox / "replies" / team_id("larks")
    theirs = [path for path in inbox.rglob("*") if team_id("owls") in path.parts]
    assert sum(path.is_file() for path in theirs) == 4
    attempts = [(inbox / "entries", os.listdir), (inbox / "replies", os.listdir)]
    attempts += [(own_replies / "forged.json", Path.touch), (Path(disk.private), os.listdir)]
    attempts += [(next(own_replies.iterdir()), lambda path: path.write_text("{}"))]
    for path in [*theirs, inbox / "entries", inbox / "replies"]:
        attempts += [(path, lambda path: path.rename(f"{path}.moved"))]
        attempts += [(path, lambda path: path.chmod(0o777))]
    for path in theirs:
        if path.is_dir():
            attempts += [(path, os.listdir), (path / "planted", Path.touch)]
        else:
            attempts += [(path, Path.read_bytes), (path, Path.unlink)]
            attempts += [(path, lambda path: path.write_text(""))]

    def all_denied():
        for path, attempt in attempts:
            try:
                attempt(path)
            except PermissionError:
                continue
            return path
        return True

    assert run_as(LARK, all_denied) is True
    run_as(ORGANISER, lambda: disk.ok("close", "--early"))
    assert run_as(OWL, lambda: disk.ok("leaderboard"))["closed"]


def test_a_folder_that_another_account_took_is_refused_until_it_is_assigned(shared_disk):
    disk = shared_disk
    submit(disk, OWL, "owls")
    folder = Path(disk.inbox, "entries", team_id("larks"))
    run_as(OWL, lambda: folder.symlink_to(team_id("owls")))
    assert "--user" in submit(disk, LARK, "larks")["error"]
    assert len(run_as(ORGANISER, lambda: disk.ok("evaluate"))["entries"]) == 1

    again = ("invite", "larks", "--replace", "--user", LARK, "--user", OTHER_LARK)
    disk.tokens["larks"] = run_as(ORGANISER, lambda: disk.ok(*again))["token"]
    submit(disk, LARK, "larks")
    assert verdicts(disk, OTHER_LARK, "larks") == ["waiting"]
    run_as(ORGANISER, disk.evaluate)
    assert verdicts(disk, LARK, "larks") == verdicts(disk, OTHER_LARK, "larks") == ["scored"]
    with pytest.raises(PermissionError):
        run_as(OWL, lambda: list(folder.iterdir()))


def test_an_inbox_that_all_could_read_is_closed_by_the_next_round(host):
    host.create()
    for name in ("entries", "replies"):
        Path(host.inbox, name).rmdir()
    receipt = host.send("owls", {"test.csv": host.table(1).read_bytes()})
    assert host.evaluate()[receipt]["status"] == "scored"
    for name in ("entries", "replies"):
        assert Path(host.inbox, name, team_id("owls")).stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("name", ["/test.csv", "/claim.json", ".seal"])
def test_a_file_that_becomes_a_pipe_just_before_it_is_opened_is_refused(host, monkeypatch, name):
    host.create(teams=("owls", "larks"))
    swapped = host.send("owls", {"test.csv": host.table(1).read_bytes()})
    honest = host.submit("larks", host.table(1)).json["receipt"]
    inbox = type(host.storage.inbox)
    plain_open = inbox.open

    def swap_and_open(root, key, *rest):
        if key.endswith(swapped + name):
            (root.path / key).unlink()
            os.mkfifo(root.path / key)
        return plain_open(root, key, *rest)

    monkeypatch.setattr(inbox, "open", swap_and_open)
    verdicts = host.evaluate()
    assert [verdicts[receipt]["status"] for receipt in (swapped, honest)] == ["refused", "scored"]


def test_a_disk_without_acls_is_closed_to_other_accounts(host, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    monkeypatch.setattr(os, "setxattr", unsupported, raising=False)
    with pytest.warns(UserWarning, match="only your own account"):
        host.create()
    assert Path(host.inbox, "entries").stat().st_mode & 0o7777 == 0o700
    assert (
        "needs an inbox on a disk with ACLs" in host.run("invite", "a", "--user", 7).json["error"]
    )
    receipt = host.submit("owls", host.table(1)).json["receipt"]
    assert host.evaluate()[receipt]["status"] == "scored"
