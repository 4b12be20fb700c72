"""Local files across power cuts and races, on mounts that lack features, and as users left them."""

import errno
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import numpy as np
import pytest
from samples import Ramps

import spectrove
from spectrove.building.builder import build_source
from spectrove.errors import InputError, MissingError
from spectrove.io import local
from spectrove.io.roots import open_file, root_at


@pytest.fixture
def no_links(monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)


class Flushes:
    """What a power cut would leave: only the contents and the names that were flushed."""

    def __init__(self, monkeypatch):
        self.sizes, self.names, self.unflushed_when_named = {}, {}, []
        monkeypatch.setattr(os, "fsync", self._record)
        for name in ("replace", "rename", "link"):
            monkeypatch.setattr(os, name, self._watching(getattr(os, name)))

    def _record(self, descriptor):
        status = os.fstat(descriptor)
        if stat.S_ISDIR(status.st_mode):
            self.names[status.st_ino] = {x.name: x.inode() for x in os.scandir(descriptor)}
        else:
            self.sizes[status.st_ino] = status.st_size

    def _watching(self, function):
        def watched(source, target):
            status = Path(source).stat()
            if stat.S_ISREG(status.st_mode) and self.sizes.get(status.st_ino) != status.st_size:
                self.unflushed_when_named.append(target)
            function(source, target)

        return watched

    def survives(self, path, top):
        steps = [step for step in (path, *path.parents) if top in step.parents]
        return self.sizes.get(path.stat().st_ino) == path.stat().st_size and all(
            self.names.get(step.parent.stat().st_ino, {}).get(step.name) == step.stat().st_ino
            for step in steps
        )


@pytest.mark.parametrize("links", [True, False])
def test_a_finished_write_outlasts_a_power_cut(links, tmp_path, monkeypatch, request):
    if not links:
        request.getfixturevalue("no_links")
    flushes, root = Flushes(monkeypatch), root_at(tmp_path / "new/root")
    for key, write in {
        "a/b/written": lambda key: root.write(key, b"one"),
        "c/d/created": lambda key: root.create(key, b"two"),
        "e/f/copied": lambda key: root.copy({"a/b/written": key}),
        "g/h/moved": lambda key: root.move("c/d/created", key),
    }.items():
        write(key)
        assert flushes.survives(root.path / key, tmp_path), key
    assert not flushes.unflushed_when_named
    assert not list(tmp_path.rglob("*.draft"))


def test_without_hard_links_just_one_racing_writer_creates_a_whole_file(no_links, tmp_path):
    root, start = root_at(tmp_path), Barrier(6)

    def create(key, number):
        start.wait()
        return root.create(key, b"%d" % number * 1000), root.read(key)

    with ThreadPoolExecutor(6) as pool:
        for key in map(str, range(40)):
            won, seen = zip(*pool.map(create, [key] * 6, range(6)), strict=True)
            assert sum(won) == 1
            assert set(seen) == {b"%d" % won.index(True) * 1000}
    assert len(list(tmp_path.iterdir())) == 40


def test_without_hard_links_a_killed_writer_blocks_nobody(no_links, tmp_path, monkeypatch):
    root = root_at(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(local, "_finish_turn", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            root.create("key", b"first")
    assert (root.keys(), root.children()) == ([], [])
    assert (root.create("key", b"second"), root.read("key")) == (False, b"first")


def test_without_hard_links_a_store_is_built_and_replaced(no_links, tmp_path):
    root = root_at(tmp_path)
    build_source(Ramps(records=4), root)
    build_source(Ramps(records=8), root, replace=True)
    assert spectrove.open("ramps", root).load().sizes["record"] == 8
    with pytest.raises(MissingError):
        root.copy({"absent": "other"})


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o444, 0o775])
def test_a_rewritten_file_keeps_its_mode_and_its_link(mode, tmp_path):
    file, link = tmp_path / "file", tmp_path / "link"
    file.write_text("old")
    file.chmod(mode)
    link.symlink_to("file")
    with open_file(link, "wb") as stream:
        stream.write(b"new")
        assert [stat.S_IMODE(x.stat().st_mode) for x in tmp_path.glob(".*")] == [mode]
    assert link.is_symlink()
    assert (file.read_text(), stat.S_IMODE(file.stat().st_mode)) == ("new", mode)


def test_a_link_in_a_root_is_not_written_through(tmp_path):
    (tmp_path / "mine").write_text("mine")
    (tmp_path / "planted").symlink_to("mine")
    root = root_at(tmp_path)
    assert not root.create("planted", b"new")
    root.write("planted", b"new")
    assert (root.read("mine"), root.read("planted")) == (b"mine", b"new")


def test_a_pipe_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="folder or a device"):
        open_file(tmp_path / "pipe", "wb")


def test_reading_goes_on_when_the_cache_cannot_be_written(web, tmp_path, caplog, monkeypatch):
    source = Ramps(records=64)
    build_source(source, root_at(web.folder), chunk_rows=16, shard_rows=16)
    (tmp_path / "file").touch()
    monkeypatch.setattr(os, "fsync", lambda _: pytest.fail("A cache needs no flushing."))
    for cache in (tmp_path / "file/cache", tmp_path / "cache"):
        signal = spectrove.open("ramps", root_at(web.url, cache=cache)).signal
        assert np.array_equal(signal, source.rows("record", 0, 64)["signal"])
    assert caplog.text.count("Nothing more is cached") == 1
