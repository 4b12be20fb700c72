"""Servers that drip, compress, ignore Range or never end, and errors that may pass."""

import gzip
import io
import time
import tracemalloc

import pytest
from samples import Ramps
from servers import Reply, file_reply, free_port, s3_error

import spectrove
from spectrove.building.builder import build_source
from spectrove.errors import InputError, IntegrityError, MissingError, StorageError
from spectrove.io import remote, retries
from spectrove.io.files import check_free, is_zarr, local_file
from spectrove.io.roots import in_parallel, read_document, root_at

CONTENT = bytes(range(256)) * 4096


class Trickle(io.RawIOBase):
    """A body without end, which comes `size` bytes at a time."""

    def __init__(self, size, pause=0):
        self.size, self.pause = size, pause

    def read(self, most):
        time.sleep(self.pause)
        return b"x" * min(self.size, most)


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(retries, "PAUSES", (0.001,) * 3)


@pytest.mark.parametrize("scheme", ["http", "s3"])
def test_a_drip_is_given_up_but_a_long_download_is_not(scheme, web, monkeypatch):
    root = root_at(web.url) if scheme == "http" else root_at("s3://b", {"endpoint_url": web.url})
    root.read_if_present("warm-up")
    monkeypatch.setattr(retries, "DEADLINE_SECONDS", 0.5)
    web.fault = lambda request: Reply(200, Trickle(1, 0.01), length=1 << 20)
    with pytest.raises(StorageError, match="too slowly"):
        root.read("file")
    web.fault = lambda request: Reply(200, Trickle(1 << 16, 0.02), length=50 << 16)
    assert len(root.read("file")) == 50 << 16


def test_waiting_for_a_connection_does_not_count_against_the_deadline(web, monkeypatch):
    (web.folder / "b").mkdir()
    (web.folder / "b/file").write_bytes(b"content")
    monkeypatch.setattr(remote, "MOST_CONNECTIONS", 1)
    options = {"endpoint_url": web.url, "config_kwargs": {"max_pool_connections": 1}}
    root = root_at("s3://b", options)
    root.read("file")
    monkeypatch.setattr(retries, "DEADLINE_SECONDS", 0.5)
    web.latency = 0.1
    assert in_parallel(root.read, ["file"] * 12, root) == [b"content"] * 12
    assert len(web.requests) == 13


@pytest.mark.parametrize("always", [False, True])
def test_a_range_is_of_the_plain_bytes(always, web):
    (web.folder / "file").write_bytes(CONTENT)
    (web.folder / "file.gz").write_bytes(gzip.compress(CONTENT))

    def compressed(request):
        if always or "gzip" in request.headers["Accept-Encoding"]:
            return file_reply(web.folder / "file.gz", request, {"Content-Encoding": "gzip"})
        return None

    web.fault = compressed
    assert root_at(web.url).read("file", 300, 400) == CONTENT[300:400]
    assert len(web.requests) == 1 + always
    with root_at(web.url).open("file") as file:
        assert file.read() == CONTENT


def test_a_server_that_ignores_range_costs_no_more_memory_than_the_range(web):
    web.fault = lambda request: Reply(200, Trickle(1 << 20), length=1 << 40)
    root = root_at(web.url)
    assert root.read("file", 0, 4) == b"xxxx"
    tracemalloc.start()
    try:
        assert root.read("file", 100 << 20, (100 << 20) + 4) == b"xxxx"
        assert tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()
    assert len(read_document(f"{web.url}/file")) == (16 << 20) + 1


def test_without_range_a_short_file_and_a_long_one_read_right(web):
    (web.folder / "short").write_bytes(b"0123456789")
    (web.folder / "long").write_bytes(CONTENT * 40)
    web.fault = lambda request: "whole"
    assert root_at(web.url).read("short", 8, 99) == b"89"
    with root_at(web.url).open("long") as file:
        assert all(file.read(len(CONTENT)) == CONTENT for _ in range(40))
    assert len(web.requests) <= 5


@pytest.mark.parametrize("told", [1 << 40, 0])
def test_a_file_past_its_limit_is_refused_whether_or_not_its_size_is_told(told, web):
    web.fault = lambda request: Reply(
        200, Trickle(1 << 20), length=told if request.method == "HEAD" else 1 << 40
    )
    with pytest.raises(InputError, match="too large"), local_file(f"{web.url}/a", max_bytes=1000):
        pass


def test_a_huge_shard_is_damage(tmp_path):
    build_source(Ramps(records=4), root_at(tmp_path))
    with (tmp_path / "ramps.zarr/signal/c.0.0").open("r+b") as file:
        file.truncate(1 << 40)
    with pytest.raises(IntegrityError, match="far larger"):
        spectrove.open("ramps", tmp_path).load()


def test_a_request_timeout_of_s3_is_tried_again(s3, s3_proxy):
    root = root_at(s3.bucket(), s3_proxy.options)
    s3_proxy.fail_once_each(s3_error(400, "RequestTimeout"))
    root.write("key", b"content")
    assert root.read("key") == b"content"
    assert root.exists("key")
    assert root.keys() == ["key"]


@pytest.mark.parametrize("ask", ["exists", "children"])
def test_s3_has_a_deadline_for_questions_too(ask, web, monkeypatch):
    root = root_at("s3://b", {"endpoint_url": web.url})
    root.read_if_present("warm-up")
    monkeypatch.setattr(retries, "DEADLINE_SECONDS", 0.2)
    web.latency = 1
    with pytest.raises(StorageError, match="too slowly"):
        getattr(root, ask)("file")


def test_an_index_page_gives_its_own_entries_and_has_a_limit(web):
    links = ["../", "?C=N;O=D", "a%20b.h5", "sub/", "./x&amp;y", "/top/c", "sub/deep", "/other/d"]
    page = "".join(f'<a href="{link}">' for link in [*links, f"{web.url}/top/e", "//[broken"])
    web.fault = lambda request: Reply(200, page.encode())
    assert root_at(web.url).children("top") == ["a b.h5", "c", "e", "sub", "x&y"]
    web.fault = lambda request: Reply(200, Trickle(1 << 20), length=1 << 40)
    with pytest.raises(IntegrityError, match="too large"):
        root_at(web.url).children("top")


def test_a_zarr_store_of_any_name_is_told_from_its_index_page(web):
    (web.folder / "store").mkdir()
    for name in ("store/zarr.json", "file"):
        (web.folder / name).write_text("{}")
    web.fault = lambda request: {
        "/store": Reply(301, headers={"Location": "/store/"}),
        "/store/": Reply(200, b"<html>", {"Content-Type": "text/html; charset=utf-8"}),
    }.get(request.path)
    assert (is_zarr(f"{web.url}/store"), is_zarr(f"{web.url}/file")) == (True, False)


def test_an_unreachable_server_is_named_as_such_and_is_not_written_to():
    url = f"http://127.0.0.1:{free_port()}/a.csv"
    with pytest.raises(StorageError, match="Cannot connect"), local_file(url):
        pass
    with pytest.raises(StorageError, match="read-only"):
        check_free(url, None, replace=False)


class HttpError(Exception):
    """As gcsfs raises it."""

    def __init__(self, code):
        self.code = code


@pytest.mark.parametrize(
    ("error", "raised", "message"),
    [
        (HttpError(503), StorageError, "keeps failing"),
        (HttpError(401), StorageError, "Check your credentials"),
        (HttpError(400), StorageError, "can't be used"),
        (HttpError(404), MissingError, "does not exist"),
        (HttpError(412), FileExistsError, "gs://a"),
        (OSError("Forbidden: b/a"), StorageError, "Check your credentials"),
    ],
)
def test_the_errors_of_gcsfs_are_understood(error, raised, message):
    def fail():
        raise error

    with pytest.raises(raised, match=message):
        retries.retry(fail, "gs://a", ())
