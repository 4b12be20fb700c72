"""What format 1 stored must open in every later release. Never make `format_1` again.

Its top holds a root of gas records. `fields` has two contracts that were cut from `air.nc`,
`import` a gated import, and `challenge` an open challenge with one entry, and its closed form.
"""

import shutil
from pathlib import Path

import pytest

import spectrove
from spectrove.scoring.report import Report

STORED = Path(__file__).with_name("format_1")


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """`enter(folder)` makes a copy of a stored folder the working directory."""
    return lambda folder: monkeypatch.chdir(shutil.copytree(STORED / folder, tmp_path / "copy"))


def succeeds(done):
    assert done.status == 0, done.out + done.err
    return done


def test_its_stores_and_catalog_are_whole(enter, cli):
    enter(".")
    succeeds(cli("verify", "--root", "root"))
    assert spectrove.catalog("root")["old-test"].read().raw_scan.shape == (4, 32)


def test_its_recipe_still_gives_its_digest(enter):
    enter(".")
    stored = spectrove.catalog("root")["old-test"].metadata["digest"]
    assert spectrove.build("old-test.yaml", "again").digest == stored


@pytest.mark.parametrize(
    ("folder", "contract", "predictions", "report"),
    [
        (".", "old", "guess.csv", "report.json"),
        ("import", "lab", "ridge.csv", "report.json"),
        ("fields", "forecast.yaml", "forecast.nc", "forecast.json"),
        ("fields", "filling.yaml", "filling.nc", "filling.json"),
    ],
)
def test_its_contracts_keep_their_hashes_and_their_reports_hold(
    enter, cli, folder, contract, predictions, report
):
    enter(folder)
    succeeds(cli("verify", "--root", "root"))
    old, new = Report.from_json(report), spectrove.score(contract, predictions, root="root")
    assert (new.contract_hash, new.status) == (old.contract_hash, old.status)
    assert new.predictions_hash == old.predictions_hash
    succeeds(cli("contract", "verify", report, predictions, "--root", "root"))


@pytest.mark.parametrize("root", ["root", "empty"])
@pytest.mark.parametrize("name", ["forecast", "filling"])
def test_its_field_contracts_are_cut_from_their_file_as_they_were_pinned(enter, cli, name, root):
    enter("fields")
    checked = succeeds(cli("contract", "check", f"{name}.yaml", "--root", root, "--json"))
    assert checked.json["contract_hash"] == Report.from_json(f"{name}.json").contract_hash
    assert Path(f"{name}.yaml").read_bytes() == (STORED / "fields" / f"{name}.yaml").read_bytes()
    succeeds(cli("run", f"{name}.yaml", "--root", root))


def test_its_gated_truth_opens_from_the_private_root_alone(enter):
    enter("import")
    assert spectrove.open("lab-test", "root", truth=True).concentration_ppm.shape == (24,)
    shutil.rmtree("root.private")
    with pytest.raises(spectrove.SpectroveError, match="gated"):
        spectrove.open("lab-test", "root", truth=True)


def test_its_open_challenge_takes_entries_and_closes(enter, cli, bucket):
    import s3fs

    enter("challenge")
    s3fs.S3FileSystem().mkdir("format-1-inbox")
    s3fs.S3FileSystem().put("inbox/", "format-1-inbox/", recursive=True)
    at, token = ("--root", "cup"), ("--token-file", "owls.token")
    assert "5.386" in succeeds(cli("challenge", "status", *at, *token)).out
    succeeds(cli("baseline", "climatology", "hidden", *at, "--out", "owls.nc"))
    succeeds(cli("challenge", "submit", "hidden", "owls.nc", *at, *token))
    entries = succeeds(cli("challenge", "evaluate", *at, "--json")).json["entries"]
    assert [entry["status"] for entry in entries] == ["scored"]
    assert "6.8338" in succeeds(cli("challenge", "close", *at, "--early")).out
    succeeds(cli("challenge", "verify", *at))


def test_its_closed_challenge_verifies(enter, cli):
    enter("challenge")
    succeeds(cli("challenge", "verify", "--root", "closed"))
