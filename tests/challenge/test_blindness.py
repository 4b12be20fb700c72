"""What is public before the close tells nothing, and what is public after it can be checked."""

import hashlib
import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import zarr
from challenges import EMAIL, host, unscreened, workshop  # noqa: F401

import spectrove
from spectrove.datasets.reader import StoredDataset
from spectrove.errors import GatedError
from spectrove.io.roots import root_at
from spectrove.metrics.bootstrap import Subset

# ruff: noqa: F811
pytestmark = pytest.mark.usefixtures("unscreened")


def everything(folder):
    """All names and bytes below a folder, with every array decoded too."""
    paths = sorted(Path(folder).rglob("*"))
    parts = [str(path).encode() + (path.read_bytes() if path.is_file() else b"") for path in paths]
    for store in (path for path in paths if path.suffix == ".zarr"):
        for _, array in zarr.open_group(store, mode="r").arrays():
            values = array[:]
            parts.append(
                values.tobytes() if values.dtype.kind in "fi" else str(list(values)).encode()
            )
    return b"".join(parts)


def spellings(secret):
    number = int.from_bytes(secret)
    return [secret, secret[::-1], secret.hex().encode(), str(number).encode()]


def test_no_public_byte_holds_a_secret_until_the_close(host):
    host.create()
    host.submit("owls", host.table(5))
    host.evaluate()
    storage, (_, truth) = host.storage, host.truth()
    hidden = StoredDataset(storage.public, "cup-small-test").truth.manifest
    secrets = [bytes.fromhex(storage.seed.digits), bytes.fromhex(hidden.salt)]
    secrets += [storage.seed.key("subset"), int(hidden.description.recipe["seed"]).to_bytes(16)]
    answers = [each.tobytes() for each in truth] + [repr(float(x)).encode() for x in truth]
    # Against an unsalted hash, anyone could test a guess.
    labels = [name for name in hidden.arrays if name != "record_id"]
    hashes = [hidden.variable_digests()[name] for name in labels]
    hashes += [shard for name in labels for shard in hidden.arrays[name].shards]
    hashes.append(hashlib.sha256(truth.tobytes()).hexdigest())
    token = host.tokens["owls"][-32:].encode()
    key = json.loads(next(Path(host.private, "challenge/teams").iterdir()).read_text())["key"]
    never = [EMAIL.encode(), token, key.encode()]
    wanted = [x for each in [*secrets, *map(bytes.fromhex, hashes)] for x in spellings(each)]

    public, inbox = everything(host.public), everything(host.inbox)
    assert [each for each in [*wanted, *answers, *never] if each in public] == []
    assert [each for each in [*wanted, token, key.encode()] if each in inbox] == []
    assert token not in everything(host.private)

    host.ok("close", "--early")
    public = everything(host.public)
    assert all(each in public for each in [storage.seed.digits.encode(), *answers[: len(truth)]])
    assert [each for each in never if each in public] == []


def test_the_catalog_lists_the_gated_truth_and_says_how_to_submit(host):
    host.create()
    catalog = json.loads(Path(host.public, "catalog.yaml").read_text())
    entry = catalog["entries"]["truth/cup-small-test"]["metadata"]
    assert (entry["access"], entry["records"], len(entry["digest"])) == ("gated", 200, 64)
    assert entry["variables"]["concentration_ppm"]["units"] == "ppm"
    assert entry["sizes"]["record"] == 200
    with pytest.raises(GatedError, match="challenge submit"):
        spectrove.open("cup-small-test", root=host.public, truth=True)
    shown = host.cli("contract", "show", "cup-small@1.0.0", "--root", host.public)
    assert shown.status == 0, "it is registered"
    open_ids = StoredDataset(root_at(host.workshop), "small-test")["record_id"].read()
    assert not set(open_ids) & set(host.truth()[0])


def test_open_scores_come_from_one_secret_subset_and_are_rounded(host):
    host.create("--tries", 2)
    _, truth = host.truth()
    chosen = Subset(0.3, host.storage.seed.key("subset")).chosen(len(truth))
    assert chosen.sum() == 60
    errors = np.random.default_rng(0).uniform(1, 2, len(truth))
    for elsewhere in (0, 1000):
        host.submit("owls", host.table(truth + np.where(chosen, errors, elsewhere)))
    first, second = (each["mark"] for each in host.evaluate().values())
    assert first == second
    assert first["scores"]["mae_ppm"] == round(errors[chosen].mean(), 3)
    assert set(first) <= {"scores", "intervals"}
    assert set(first["scores"]) == {"mae_ppm", "mape_pct", "rmse_ppm"}


@contextmanager
def edited(path, old, new):
    content = path.read_bytes()
    assert old.encode() in content
    path.write_bytes(content.replace(old.encode(), new.encode()))
    yield
    path.write_bytes(content)


def test_anyone_notices_a_change_after_the_close(host, web):
    host.public = str(web.folder)
    host.create()
    receipt = host.submit("owls", host.table(5)).json["receipt"]
    board = host.ok("close", "--early")
    shutil.rmtree(host.private)
    shutil.rmtree(host.inbox)
    assert host.cli("challenge", "verify", receipt, "--root", web.url, "--json").json["ok"]
    assert "No published entry" in host.visit("verify", "0" * 32).json["faults"][0]
    entry = f"challenge/entries/{receipt}"
    report = spectrove.score("cup-small", f"{host.public}/{entry}/test.csv", root=host.public)
    (row,) = (row for row in board["tables"][0]["rows"] if row["team"])
    assert (report.value, report.status) == (row["value"], "pre-registered")
    for key, old, new, finding in (
        ("leaderboard.json", repr(row["value"]), "0.5", "leaderboard.json: tables[0]"),
        ("leaderboard.html", "owls", "larks", "does not show"),
        (f"{entry}/test.csv", "1", "2", "not the file that was signed"),
        (f"{entry}/claim.json", "Aviary", "Nest", "this receipt"),
        ("challenge/results.json", board["seed"], "0" * 32, "not the one that the challenge"),
        ("challenge.json", '"tries": 1', '"tries": 2', "not the one under which"),
        ("contracts/cup-small.yaml", "kind: mae", "kind: bias", "was edited"),
    ):
        with edited(Path(host.public, key), old, new):
            assert finding in host.visit("verify").json["faults"][0]


def test_rules_edited_in_public_stop_both_sides(host):
    host.create()
    table = host.table(1)
    with edited(Path(host.public, "challenge.json"), '"tries": 1', '"tries": 9'):
        assert "edited after your invitation" in host.submit("owls", table).json["error"]
        assert "was edited" in host.run("evaluate").json["error"]


def test_what_create_refuses(host):
    def refusal(*arguments, inbox=host.inbox, deadline="1d"):
        places = ("--inbox", inbox, "--from", host.workshop, "--deadline", deadline)
        return host.run("create", "cup", *arguments, *places).json["error"]

    assert "anyone can compute the truth" in refusal("rtm-a1")
    assert "inbox lies in the public root" in refusal("small", inbox=f"{host.public}/in")
    assert "has passed" in refusal("small", deadline="2020-01-01")
    assert "is no time" in refusal("small", deadline="01/02/2031")
    assert "subset" in refusal("small", "--subset", "nan")
    assert "--tries 2" in refusal("small", "--models", 2)
    assert "has no weight" in refusal("small", "shifted", "--weight", "small=1")
    assert not Path(host.public).exists()
    host.create()
    assert "holds a challenge already" in refusal("small")
    host.public += "-2"
    assert "belongs to the challenge cup" in refusal("small")
    assert "holds no challenge" in host.visit("status").json["error"]


def test_a_start_that_was_cut_short_is_redone(host, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("spectrove.challenge.creating.Ledger.append", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            host.create()
    assert not Path(host.public, "challenge.json").exists()
    assert [row["model"]["name"] for row in host.create().board()["tables"][0]["rows"]] == ["ridge"]


def test_a_private_folder_is_closed_to_others_who_then_learn_how_to_submit(host, monkeypatch):
    host.private = f"{host.public}.private"
    Path(host.private).mkdir()
    Path(host.private).chmod(0o755)
    host.create()
    assert Path(host.private).stat().st_mode & 0o777 == 0o700
    # As another user finds it. Permissions themselves would not bind a test that runs as root.
    monkeypatch.setattr("os.access", lambda path, mode: not mode or str(path) != host.private)
    assert host.cli("challenge", "status", "--root", host.public, "--json").json["teams"] == []
    with pytest.raises(GatedError, match="challenge submit"):
        spectrove.open("cup-small-test", root=host.public, truth=True)


def test_an_inbox_serves_one_challenge(host):
    host.create()
    shutil.rmtree(host.public)
    shutil.rmtree(host.private)
    places = ("--inbox", host.inbox, "--from", host.workshop, "--deadline", "1d")
    assert "another challenge's inbox" in host.run("create", "cup", "small", *places).json["error"]
