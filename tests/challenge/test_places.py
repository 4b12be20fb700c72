"""Stores that lack a feature, archives of a challenge, and addresses in what is published."""

import bz2
import gzip
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import s3fs
from challenges import EMAIL, host, unscreened, workshop  # noqa: F401

import spectrove
from spectrove.io.roots import root_at

# ruff: noqa: F811
pytestmark = pytest.mark.usefixtures("unscreened")


def connect(monkeypatch, s3, options):
    for name, value in s3.environment(options).items():
        monkeypatch.setenv(name, value)
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.mark.parametrize(("place", "writes"), [("private", "ignored"), ("inbox", "refused")])
def test_a_store_without_exclusive_writes_is_refused(
    host, s3, bucket, s3_proxy, monkeypatch, place, writes
):
    s3_proxy.conditional_writes = writes
    connect(monkeypatch, s3, s3_proxy.options)
    setattr(host, place, bucket)
    places = ("--inbox", host.inbox, "--from", host.workshop, "--deadline", "1d")
    assert "no exclusive writes" in host.run("create", "cup", "small", *places).json["error"]
    assert root_at(bucket).keys() == root_at(host.public).keys() == []


def test_a_team_needs_only_get_object_on_the_public_root(host, s3, bucket, s3_proxy, monkeypatch):
    host.public, host.inbox = bucket, s3.bucket()
    host.create()
    table = host.table(1)
    s3.make_public(bucket, listing=False)
    statements = host.ok("policy", "owls")["Statement"]
    team = s3.user([s for s in statements if bucket.removeprefix("s3://") not in s["Resource"][0]])
    s3_proxy.hides_missing_keys = True
    team["endpoint_url"] = s3_proxy.url

    connect(monkeypatch, s3, team)
    assert host.visit("status").json["phase"] == "open"
    assert len(spectrove.load("cup-small", "test", root=bucket).ids) == 200
    receipt = host.submit("owls", table).json["receipt"]
    assert "from the close" in host.visit("verify").json["error"]
    connect(monkeypatch, s3, s3.options)
    host.ok("close", "--early")
    connect(monkeypatch, s3, team)
    (own,) = host.visit("status", "--token", host.tokens["owls"]).json["teams"]
    assert own["entries"][0]["status"] == "scored"
    assert host.board()["closed"]
    assert host.visit("verify", receipt).json["faults"] == []


def test_a_mirror_of_a_closed_challenge_verifies(host):
    host.create()
    receipt = host.submit("owls", host.table(1)).json["receipt"]
    archive = host.folder / "archive"
    notes = spectrove.mirror(host.public, archive, private_root=host.private).notes
    assert "The challenge cup is left out until it is closed." in notes
    assert not (archive / "truth/cup-small-test.zarr").exists()
    host.ok("close", "--early")
    spectrove.mirror(host.public, archive)
    host.public = archive
    assert host.visit("verify", receipt).json["faults"] == []


def test_an_address_is_found_in_compressed_predictions(host):
    host.create("--tries", 9)
    frame, folder = pd.read_csv(host.table(1)), host.folder

    def written(text):
        noted = frame.assign(note=f"{text} " * 3)
        (folder / "p.csv.gz").write_bytes(gzip.compress(noted.to_csv(index=False).encode()))
        (folder / "p.bz2").write_bytes(bz2.compress(noted.to_csv(index=False).encode()))
        noted.to_csv(folder / "wide.txt", index=False, encoding="utf-16")
        noted.to_parquet(folder / "p.parquet", compression="zstd", write_statistics=False)
        dataset = noted.rename_axis("record").to_xarray()
        dataset.to_zarr(folder / "p.zarr", mode="w", zarr_format=2)
        dataset.drop_vars("note").to_netcdf(folder / "p.nc", engine="h5netcdf")
        with h5py.File(folder / "p.nc", "r+") as file:
            file.create_dataset("note", data=np.array(noted.note, "S"), compression="gzip")
            file["note"].dims[0].attach_scale(file["record"])
        names = ("p.csv.gz", "p.bz2", "wide.txt", "p.parquet", "p.zarr", "p.nc")
        return [folder / name for name in names]

    for path in written(EMAIL.upper()):
        assert "your e-mail address" in host.submit("owls", path).json["error"], path
    assert not list(Path(host.inbox, "entries").iterdir())
    for path in written("By the owls."):
        assert host.submit("owls", path).json.get("error") is None, path
