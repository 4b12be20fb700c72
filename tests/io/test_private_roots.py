"""Gated truth goes only where it is known that others can't read it."""

import importlib
import ntpath
import os
import stat
from pathlib import PureWindowsPath
from types import SimpleNamespace

import fsspec
import pytest
import s3fs
from fsspec.implementations.memory import MemoryFileSystem
from samples import Ramps
from servers import _policy

import spectrove
from spectrove.building.builder import build_source
from spectrove.errors import GatedError
from spectrove.io import base, retries
from spectrove.io.local import LocalRoot
from spectrove.io.roots import root_at

GATED = Ramps(role="test", records=4, samples=4, truth_access="gated")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("before", [0o755, 0o750, 0o777, 0o711, 0o2775])
def test_an_open_folder_is_closed_by_a_build_and_by_a_mirror(before, tmp_path):
    first, second = tmp_path / "data.private", tmp_path / "vault"
    for folder in (first, second):
        folder.mkdir()
        folder.chmod(before)
    build_source(GATED, root_at(tmp_path / "data"))
    spectrove.mirror(
        tmp_path / "data", tmp_path / "copy", ["truth/ramps"], destination_private_root=second
    )
    assert mode(first) == mode(second) == 0o700


def test_a_folder_that_is_set_up_for_a_group_stays_so(tmp_path):
    tmp_path.chmod(0o2770)
    root_at(tmp_path).make_private(root_at("elsewhere"))
    assert mode(tmp_path) == 0o2770


@pytest.mark.parametrize("kind", ["ignores chmod", "sticky", "holds the public root"])
def test_a_folder_that_cannot_be_closed_is_refused(kind, tmp_path, monkeypatch):
    tmp_path.chmod(before := 0o1777 if kind == "sticky" else 0o755)
    monkeypatch.setattr(type(tmp_path), "parents", ())  # pytest's own folders are closed.
    if kind == "ignores chmod":
        monkeypatch.setattr(type(tmp_path), "chmod", lambda *_: None)
    public = root_at(tmp_path / "data" if kind == "holds the public root" else "elsewhere")
    with pytest.raises(GatedError, match="Other users can read"):
        root_at(tmp_path).make_private(public)
    assert mode(tmp_path) == before


@pytest.mark.parametrize(
    ("inner", "outer", "expected"),
    [
        ("s3a://bucket/a/b", "s3://bucket/a/", True),
        ("s3://bucket//a/./b//", "s3://bucket/a", True),
        ("s3://bucket/c/../a/b", "s3://bucket/a", True),
        ("s3://bucket/a/b", "simplecache::s3://bucket", True),
        ("s3://bucket/ab", "s3://bucket/a", False),
        ("{0}/link/b", "file://{0}/a", True),
        ("{0}/a/b", "dir::file://{0}/link", True),
        ("{0}/a.private", "{0}/a", False),
    ],
)
def test_one_place_is_known_in_any_spelling(inner, outer, expected, tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "link").symlink_to("a")
    assert root_at(inner.format(tmp_path)).is_within(root_at(outer.format(tmp_path))) == expected


def test_windows_paths_are_compared_as_windows_does(monkeypatch):
    monkeypatch.setattr(base, "os", SimpleNamespace(**vars(os) | {"path": ntpath}))
    inner, outer = (LocalRoot(PureWindowsPath(x)) for x in (r"c:\Data\truth", "C:/data/"))
    assert inner.is_within(outer)


@pytest.mark.parametrize("scheme", ["gs", "az"])
def test_a_store_whose_readers_are_unknown_is_refused(scheme, tmp_path, monkeypatch):
    kind = type("Cloud", (MemoryFileSystem,), {"protocol": scheme, "store": {}})
    registered = importlib.import_module("fsspec.registry")._registry
    monkeypatch.setitem(registered, scheme, kind)
    with pytest.raises(GatedError, match="no way to tell"):
        build_source(GATED, root_at(tmp_path, private=f"{scheme}://bucket/truth"))
    assert not fsspec.filesystem(scheme).store


@pytest.mark.parametrize("status", [400, 404, 500, 503])
def test_only_a_denial_shows_a_bucket_to_be_private(status, s3, s3_proxy, tmp_path, monkeypatch):
    monkeypatch.setattr(retries, "PAUSES", ())
    root = root_at(s3.bucket(), s3_proxy.options)
    root.make_private(root_at(tmp_path))
    s3_proxy.fault = lambda request: None if "Authorization" in request.headers else status
    with pytest.raises(GatedError, match="Can't tell"):
        root.make_private(root_at(tmp_path))
    assert root.keys() == []


@pytest.mark.parametrize("opened", ["*", "truth/*"])
def test_a_bucket_that_gives_out_the_truth_is_refused(opened, s3, tmp_path):
    if not s3.is_minio:
        pytest.skip("needs MinIO, as moto does not apply policies to folders")
    name = s3.bucket().removeprefix("s3://")
    grant = {"Effect": "Allow", "Principal": {"AWS": ["*"]}, "Action": ["s3:GetObject"]}
    policy = _policy([grant | {"Resource": [f"arn:aws:s3:::{name}/{opened}"]}])
    s3fs.S3FileSystem(**s3.options).call_s3("put_bucket_policy", Bucket=name, Policy=policy)
    with pytest.raises(GatedError, match="Anyone can read"):
        root_at(f"s3://{name}", s3.options).make_private(root_at(tmp_path))


def test_one_hub_repository_is_not_both_public_and_private(hub):
    hub.repository("me/data")
    with pytest.raises(GatedError, match="lies in"):
        root_at("hf://datasets/me/data@other/truth").make_private(
            root_at("hf://datasets/me/data/public")
        )


def test_a_check_closes_a_folder_that_holds_gated_truth_already(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("contract", "new", "--task", "gap-filling", "--out", "own.yaml").status == 0
    file = tmp_path / "own.yaml"
    file.write_text(file.read_text().replace("\ndata:\n", "\ndata:\n  gated: true\n"))
    check = ("contract", "check", file, "--root", tmp_path / "data")
    assert cli(*check).status == 0
    (tmp_path / "data.private").chmod(0o755)
    assert cli(*check).status == 0
    assert mode(tmp_path / "data.private") == 0o700


def test_a_mirror_to_a_web_server_is_refused_before_any_request(web, tmp_path):
    build_source(Ramps(records=4), root_at(tmp_path / "data"))
    with pytest.raises(OSError, match="read-only"):
        spectrove.mirror(tmp_path / "data", web.url)
    assert web.requests == []
