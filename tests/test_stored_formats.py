"""What format 1 stored must open in every later release. Never make `format_1` again."""

import shutil
from pathlib import Path

import pytest

import spectrove
from spectrove.scoring.report import Report


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "copy"))


def test_its_stores_and_catalog_are_whole(cli):
    assert cli("verify", "--root", "root").status == 0
    assert spectrove.catalog("root")["old-test"].read().raw_scan.shape == (4, 32)


def test_its_recipe_still_gives_its_digest():
    stored = spectrove.catalog("root")["old-test"].metadata["digest"]
    assert spectrove.build("old-test.yaml", "again").digest == stored


def test_its_contract_keeps_its_hash_and_its_report_holds(cli):
    old, new = Report.from_json("report.json"), spectrove.score("old", "guess.csv", root="root")
    assert (new.contract_hash, new.status) == (old.contract_hash, "pre-registered")
    assert new.predictions_hash == old.predictions_hash
    assert cli("contract", "verify", "report.json", "guess.csv", "--root", "root").status == 0
