"""Files that only a client of a team's own would send. Each is refused, and costs nobody else."""

import gzip
import io
import os
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from challenges import host, unscreened, workshop  # noqa: F401

from spectrove.challenge import evaluating, screening
from spectrove.challenge.inbox import team_id

# ruff: noqa: F811


def hdf5(ids, add_values):
    with h5py.File(buffer := io.BytesIO(), "w") as file:
        file["record_id"] = ids.astype("S")
        add_values(file, "concentration_ppm")
    return {"test.h5": buffer.getvalue()}


def test_bad_files_are_refused_and_the_other_entries_are_scored(host):
    host.create(teams=("owls", "larks"))
    ids, truth = host.truth()
    table = host.table(1)
    (raw := host.folder / "truth.bin").write_bytes(truth.tobytes())
    with h5py.File(linked := host.folder / "truth.h5", "w") as file:
        file["values"] = truth
    frame = pd.read_csv(table)
    frame.rename_axis("record").to_xarray().to_zarr(store := host.folder / "p.zarr", zarr_format=2)

    def link(file, name):
        file[name] = h5py.ExternalLink(str(linked), "values")

    def external(file, name):
        file.create_dataset(name, truth.shape, "f8", external=[(str(raw), 0, truth.nbytes)])

    def after_sealing(receipt, change):
        path = Path(host.inbox, "entries", team_id("owls"), receipt, "test.csv")
        content = path.read_bytes()
        path.unlink()
        change(path, content)
        return receipt

    def table_of(error):
        return host.send("owls", {"test.csv": host.table(error).read_bytes()})

    huge = {"files": {"test.csv": {"size": 10**12, "sha256": "0" * 64}}}
    bomb = gzip.compress(table.read_bytes()) + gzip.compress(b"\n" * 10**7) * 100
    causes = {
        host.send(
            "owls", {"test.csv": b"x"}, **{"predictions": {"test": "test.csv"}} | huge
        ): "large",
        host.send("owls", {"test.csv.gz": bomb}): "too large",
        host.send("owls", {"test.parquet": frame.to_parquet()[:-200]}): "truncated",
        host.send("owls", hdf5(ids, link)): "link",
        host.send("owls", hdf5(ids, external)): "other file",
        host.send("owls", {"test.zarr/../../seed": b"x"}): "not a plain one",
        host.send("owls", {"test.csv": b"x"}, predictions={"test": str(raw)}): "not a plain one",
        host.send("owls", {"test.csv": b"y"}, model={"name": "a@example.org"}): "e-mail",
        host.send("owls", {"test.csv": b"z"}, model={"name": "m", "code": "javascript:1"}): "code",
        after_sealing(table_of(2), lambda path, text: path.write_bytes(text[:-9])): "truncated",
        after_sealing(table_of(3), lambda path, text: path.write_bytes(text[::-1])): "changed",
        after_sealing(table_of(4), lambda path, _: path.symlink_to(raw)): "changed",
        after_sealing(table_of(5), lambda path, _: os.mkfifo(path)): "changed",
    }
    os.mkfifo(Path(host.inbox, "entries", team_id("owls"), f"{'a' * 32}.seal"))
    causes["a" * 32] = "missing"
    honest = [
        host.submit("owls", store).json["receipt"],
        host.submit("larks", table).json["receipt"],
    ]

    verdicts = host.evaluate()
    for receipt, cause in causes.items():
        assert verdicts[receipt]["status"] == "refused"
        assert cause in verdicts[receipt]["reason"]
        assert "spectrove-" not in verdicts[receipt]["reason"], "no path of the organiser's"
    assert verdicts[honest[0]]["mark"]["scores"] == verdicts[honest[1]]["mark"]["scores"]


def test_a_reading_that_stalls_costs_only_its_own_entry(host, monkeypatch):
    host.create()
    receipt = host.submit("owls", host.table(1)).json["receipt"]
    monkeypatch.setattr(screening, "SECONDS", 1e-4)
    monkeypatch.setattr(screening, "BYTES_A_SECOND", 1e12)
    assert "took over" in host.evaluate()[receipt]["reason"]
    assert host.ok("status")["teams"][0]["tries_left"] == {"cup-small": 1}


@pytest.mark.usefixtures("unscreened")
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_extreme_values_leave_the_records_readable(host):
    host.create("--tries", 3, "--models", 3)
    for value in (np.finfo(float).max, 1e305, -1e160):
        host.submit("owls", host.table(np.full(200, value)), name=str(value))
    assert len(host.evaluate()) == 3
    assert host.ok("close", "--early")["tables"][0]["rows"][0]["baseline"]
    assert host.visit("verify").json["faults"] == []


def test_a_flood_is_left_unread(host, monkeypatch):
    host.create()
    monkeypatch.setattr(evaluating, "MAX_FREE", 3)
    (folder := Path(host.inbox, "entries", team_id("owls"))).mkdir(parents=True)
    for number in range(10):
        (folder / f"{number:032x}.seal").write_bytes(b"[" * 5000)
    assert [len(host.evaluate()) for _ in range(2)] == [3, 0]
