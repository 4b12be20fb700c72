"""What every kind of root promises, and how it stands up to a faulty server."""

import itertools
import pickle
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from samples import Ramps
from servers import Reply

import spectrove
from spectrove.building.builder import build_source
from spectrove.catalogs.verification import verify
from spectrove.datasets.reader import StoredDataset
from spectrove.errors import InputError, MissingError, SpectroveError, StorageError
from spectrove.io import retries
from spectrove.io.addresses import public_url
from spectrove.io.roots import open_file, root_at

SOURCE = Ramps(records=512)
SIGNAL = SOURCE.rows("record", 0, 512)["signal"]
SECRET = "s3cr3t"


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(retries, "PAUSES", (0.001,) * 3)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    build_source(SOURCE, root_at(folder), shard_rows=256)
    return folder


@pytest.fixture
def place(request, tmp_path, source):
    """A root of the kind that the test's parameter names, and the server in front of it."""
    if request.param == "s3":
        proxy = request.getfixturevalue("s3_proxy")
        return root_at(request.getfixturevalue("s3").bucket() + "/in", proxy.options), proxy
    if request.param == "hf":
        hub = request.getfixturevalue("hub")
        hub.repository("me/data")
        return root_at("hf://datasets/me/data/in"), hub
    if request.param == "http":
        web = request.getfixturevalue("web")
        web.folder = source
        return root_at(web.url), web
    urls = {"disk": tmp_path, "memory": f"memory://{tmp_path}", "chain": f"dir::file://{tmp_path}"}
    return root_at(urls[request.param]), None


def on(*kinds):
    return pytest.mark.parametrize("place", kinds, indirect=True)


@on("disk", "memory", "chain", "s3", "hf")
def test_files_behave_alike(place):
    root = pickle.loads(pickle.dumps(place[0]))
    assert (root.keys(), root.children("a"), root.exists("a/b")) == ([], [], False)
    root.write("a/b", b"0123456789")
    root.write("ab/é #1", b"x")
    with root.writing("a/c/d") as file:
        file.write(b"")
    assert (root.read("a/b"), root.read("a/b", 2, 4)) == (b"0123456789", b"23")
    assert (root.read("a/b", 8, 99), root.read("a/b", 20, 30), root.read("a/c/d")) == (
        b"89",
        b"",
        b"",
    )
    with root.open("a/b") as file:
        assert (file.seek(-3, 2), file.read()) == (7, b"789")
    assert root.sizes("a") == {"a/b": 10, "a/c/d": 0}
    assert (root.children(), root.children("a")) == (["a", "ab"], ["b", "c"])
    assert (root.exists("a/c/d"), root.exists("a/c")) == (True, False)
    root.remove("a")
    root.remove("a")
    assert (root.keys(), root.read("ab/é #1")) == (["ab/é #1"], b"x")
    with pytest.raises(MissingError):
        root.read("a/b")
    with pytest.raises(InputError, match="leads out"):
        root.read("../a")


@on("disk", "memory", "s3", "hf")
def test_just_one_of_racing_writers_creates_a_file(place):
    root = place[0]
    with ThreadPoolExecutor(4) as pool:
        won = list(pool.map(lambda n: root.create("key", b"%d" % n), range(4)))
    assert sum(won) == 1
    assert root.read("key") == b"%d" % won.index(True)


@on("disk", "memory", "s3")
def test_the_probe_for_exclusive_writes_leaves_nothing(place):
    place[0].check_exclusive_writes()
    assert place[0].keys() == []


@on("s3")
@pytest.mark.parametrize("conditional_writes", ["ignored", "refused"])
def test_a_store_without_conditional_writes_takes_a_mirror_but_fails_the_probe(
    place, conditional_writes, source
):
    root, server = place
    server.conditional_writes = conditional_writes
    with pytest.raises(StorageError, match="no exclusive writes"):
        root.check_exclusive_writes()
    assert root.keys() == []
    assert (root.create("key", b"first"), root.create("key", b"second")) == (True, False)
    assert root.read("key") == b"first"
    spectrove.mirror(source, root)
    assert verify(root)[0].ok


def test_a_huge_document_is_refused(tmp_path):
    with (tmp_path / "catalog.yaml").open("wb") as file:
        file.truncate(1 << 40)
    with pytest.raises(SpectroveError, match=r"catalog\.yaml is too large.*64 MB"):
        spectrove.catalog(tmp_path)


@on("s3", "hf")
def test_a_create_whose_reply_was_lost_still_counts(place):
    root, server = place
    server.fail_once_each("lost", lambda each: each.method == "PUT" or "/commit/" in each.path)
    assert root.create("key", b"first")
    server.fail_once_each("lost", lambda each: each.method == "PUT")
    assert not root.create("key", b"second")


@on("memory", "chain", "s3")
def test_a_build_and_its_replacement_work_anywhere(place):
    build_source(Ramps(seed=1, records=20), place[0])
    build_source(SOURCE, place[0], replace=True, shard_rows=256)
    assert np.array_equal(spectrove.open("ramps", place[0]).signal, SIGNAL)
    assert [verdict.faults for verdict in verify(place[0])] == [[]]


@pytest.mark.parametrize(
    ("place", "fault"),
    # S3 signs the Range header, so no server before it can drop that.
    [
        *itertools.product(("http", "s3", "hf"), (500, 429, "cut")),
        ("http", "whole"),
        ("hf", "whole"),
    ],
    indirect=["place"],
)
def test_a_faulty_server_gives_the_right_values(place, fault, source):
    root, server = place
    if root.url.startswith(("s3", "hf")):
        spectrove.mirror(source, root)
    server.fail_once_each(fault)
    if fault == "whole":
        server.fault = lambda request: fault
    signal = StoredDataset(root, "ramps")["signal"]
    assert np.array_equal(signal.take([300, 5]), SIGNAL[[300, 5]])
    assert np.array_equal(signal.read(), SIGNAL)
    with root.open("ramps.zarr/signal/c.0.0") as file:
        file.seek(100)
        assert file.read(50) == (source / "ramps.zarr/signal/c.0.0").read_bytes()[100:150]


@on("s3")
@pytest.mark.parametrize("fault", [500, 429, "lost"])
def test_a_build_through_a_faulty_server_gives_the_right_digest(place, fault, source):
    root, server = place
    server.fail_once_each(fault)
    assert (
        build_source(SOURCE, root, shard_rows=256)
        == StoredDataset(root_at(source), "ramps").public.manifest
    )
    assert verify(root)[0].ok


@on("hf")
@pytest.mark.parametrize("fault", [500, 429, "lost"])
def test_commits_to_a_faulty_hub_are_made_again(place, fault, source):
    root, server = place
    server.fail_once_each(fault, lambda each: "/commit/" in each.path)
    spectrove.mirror(source, root)
    assert verify(root)[0].ok


@on("http", "s3", "hf")
def test_a_server_that_keeps_failing_is_not_taken_for_an_empty_root(place):
    root, server = place
    server.fault = lambda request: 503
    for call in (root.exists, root.read_if_present):
        with pytest.raises(StorageError, match="keeps failing"):
            call("catalog.yaml")


@on("http")
def test_retry_after_is_honoured(place, monkeypatch):
    root, server = place
    replies, usual, pauses = [Reply(429, headers={"Retry-After": "7"})], server.reply, []
    server.reply = lambda request: replies.pop() if replies else usual(request)
    monkeypatch.setattr(retries, "time", type("Clock", (), {"sleep": pauses.append}))
    assert root.read("catalog.yaml")
    assert pauses == [7]


@on("s3")
def test_s3_tells_when_a_file_was_written(place):
    place[0].write("page.html", b"x")
    assert abs(place[0].modified("page.html") - time.time()) < 60


def test_a_password_and_a_signature_go_with_each_request_and_nowhere_else(
    source, web, tmp_path, cli
):
    web.folder, query = source, f"sig={SECRET}%2F%3D&v=1"
    url = web.url.replace("://", f"://me:{SECRET}@") + f"/?{query}"
    done = cli("mirror", url, tmp_path / "copy", "--json")
    with open_file(url.replace("/?", "/catalog.yaml?")) as file:
        assert file.read() == (source / "catalog.yaml").read_bytes()
    assert done.status == 0
    assert all(each.target.endswith(query) for each in web.requests)
    assert all(each.headers["Authorization"].startswith("Basic") for each in web.requests)
    shown = [done.out, done.err]
    for status in (401, 404, 418, 500):
        web.fault = lambda request, status=status: status
        with pytest.raises(SpectroveError) as caught:
            spectrove.open("ramps", url)
        shown += traceback.format_exception(caught.value)
    assert SECRET not in "".join(shown)
    assert not any(SECRET.encode() in f.read_bytes() for f in tmp_path.rglob("*.*") if f.is_file())


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://key:se/cr+et@bucket/a", "s3://bucket/a"),
        ("https://me:p@ss@host:8080/a?b=c", "https://host:8080/a"),
        ("https://host:8080/@me/a", "https://host:8080/@me/a"),
        ("hf://datasets/me/data@v1", "hf://datasets/me/data@v1"),
    ],
)
def test_addresses_are_shown_without_credentials(url, shown):
    assert public_url(url) == shown


def test_wrong_credentials_and_a_missing_bucket_are_named(s3, source):
    with pytest.raises(StorageError, match="The bucket of s3://absent/"):
        spectrove.open("ramps", "s3://absent", s3.options)
    with pytest.raises(StorageError, match="The bucket of s3://absent/"):
        build_source(SOURCE, root_at("s3://absent/in", s3.options))
    if not s3.is_minio:
        pytest.skip("needs MinIO, as moto accepts any credentials")
    with pytest.raises(StorageError, match="Check your credentials") as caught:
        spectrove.mirror(source, s3.bucket(), destination_options=s3.options | {"secret": SECRET})
    assert SECRET not in str(caught.value)


def test_a_public_bucket_needs_no_credentials(s3, bucket, source, monkeypatch, tmp_path):
    spectrove.mirror(source, bucket)
    s3.make_public(bucket)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    root = root_at(bucket, {"endpoint_url": s3.endpoint})
    assert np.array_equal(StoredDataset(root, "ramps")["signal"].read(), SIGNAL)


@on("http")
def test_http_is_read_only(place, source):
    with pytest.raises(StorageError, match="read-only"):
        build_source(Ramps("other"), place[0])


def test_an_unknown_protocol_is_explained():
    with pytest.raises(InputError, match="Can't use s4://bucket"):
        root_at("s4://bucket")
