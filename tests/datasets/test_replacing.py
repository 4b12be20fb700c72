"""`--replace` under kills and races: one whole version at every moment, and one rerun to finish."""

import multiprocessing
import os
import random
import secrets
import signal
import subprocess
import threading
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import pytest
import xarray as xr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from samples import Ramps

import spectrove
from spectrove.building.builder import build_source
from spectrove.catalogs.mirroring import MirrorOptions, mirror
from spectrove.catalogs.verification import verify
from spectrove.datasets.metadata import redirected_to
from spectrove.datasets.reader import StoredDataset
from spectrove.datasets.staging import DatasetPlace, WriteLock
from spectrove.documents import content_hash
from spectrove.errors import GatedError, InputError, SpectroveError
from spectrove.io.local import LocalRoot
from spectrove.io.roots import root_at

OLD = Ramps(role="test", records=40, samples=4, seed=1)
NEW = replace(OLD, records=24, seed=2)
OTHER = replace(OLD, records=32, seed=3)
SHARD_ROWS = 16


def gated(source):
    return replace(source, truth_access="gated")


@pytest.fixture(autouse=True)
def _without_flushing(monkeypatch):
    """Flushing is slow, and makes a difference only to a power cut."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


class Killed(BaseException):
    """Nothing catches it, and the process that it stands for makes no further request."""


class Writer(threading.Thread):
    """A command that changes storage only when it is given a turn."""

    def __init__(self, command, url):
        super().__init__(daemon=True)
        self.command, self.error, self.is_killed = command, None, False
        self._state, self._turns, self._waiting = threading.Condition(), 0, 0
        self.has_ended = False
        self.root = self._in_turns(roots_at(url))
        self._in_turns(self.root.private)
        self.start()
        self.advance(0)

    def _in_turns(self, root):
        wait, plain = self._wait_for_turn, type(root)

        def in_turn(name):
            def change(self, *arguments):
                wait()
                return getattr(plain, name)(self, *arguments)

            return change

        def file_by_file(self, targets):
            for source, target in targets.items():
                in_turn("copy")(self, {source: target})

        changes = ("write", "create", "move", "remove", "remove_files")
        members = {name: in_turn(name) for name in changes} | {"copy": file_by_file, "threads": 1}
        root.__class__ = type("InTurns", (plain,), members)
        return root

    def _wait_for_turn(self):
        with self._state:
            self._waiting += 1
            self._state.notify_all()
            is_awake = self._state.wait_for(lambda: self._turns or self.is_killed, 60)
            self._waiting -= 1
            if self.is_killed or not is_awake:
                raise Killed
            self._turns -= 1

    def run(self):
        try:
            self.command(self.root)
        except BaseException as error:
            self.error = error
        with self._state:
            self.has_ended = True
            self._state.notify_all()

    def advance(self, turns):
        with self._state:
            self._turns = turns
            self._state.notify_all()
            assert self._state.wait_for(
                lambda: self.has_ended or (self._waiting and not self._turns), 60
            )

    def kill(self):
        with self._state:
            self.is_killed = True
            self._state.notify_all()
        self.join()


def roots_at(url):
    return root_at(f"{url}/public", private=f"{url}/private")


def version_in(root, sources):
    """The source whose inputs and labels the root gives, all of them and no others."""
    split = StoredDataset(root, "ramps")
    stored = {name: split[name].read() for name in ("signal", "slope", "clean")}
    (source,) = [source for source in sources if source.records == split.description.records]
    expected = source.rows("record", 0, source.records)
    assert all(np.array_equal(values, expected[name]) for name, values in stored.items())
    return source


def assert_finished(root, source):
    assert version_in(root, [source]) == source
    assert [(verdict.faults, verdict.unfinished) for verdict in verify(root)] == [([], False)]
    assert not root.keys("_unfinished") + root.private.keys("_unfinished")
    assert len(root.keys("ramps.zarr/signal")) == 1 + -(-source.records // SHARD_ROWS)
    assert bool(root.keys("truth")) == (source.truth_access == "open")


@dataclass(frozen=True)
class Building:
    source: Ramps

    def __call__(self, root, replace=True):
        build_source(self.source, root, replace=replace, workers=1, shard_rows=SHARD_ROWS)


class Origin(LocalRoot):
    threads = 1
    """A writer that takes turns must copy one shard at a time."""


@dataclass(frozen=True)
class Mirroring:
    origin: Path

    def __call__(self, root, replace=True):
        origin = Origin(self.origin)
        origin.private_root = Origin(root_at(self.origin).private.path)
        mirror(origin, root, ["truth/ramps"], MirrorOptions(root.private, replace))


@pytest.fixture(scope="module")
def replacing(tmp_path_factory):
    """`replacing(way, source)` is the command that puts a source in place of what a root has."""
    folder = tmp_path_factory.mktemp("origins")

    def command(way, source):
        origin = folder / content_hash(source.description)
        build_source(source, root_at(origin), shard_rows=SHARD_ROWS)
        return Building(source) if way == "build" else Mirroring(origin)

    return command


@pytest.fixture(params=["disk", "s3"])
def storage(request, tmp_path):
    return request.getfixturevalue("bucket") if request.param == "s3" else str(tmp_path)


def with_old_version(storage, source):
    url = f"{storage}/{secrets.token_hex(4)}"
    build_source(source, roots_at(url), shard_rows=SHARD_ROWS)
    return url


ACCESS = st.sampled_from([lambda source: source, gated])
WAYS = st.sampled_from(["build", "mirror"])


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    before=ACCESS,
    after=ACCESS,
    way=WAYS,
    sources=st.sampled_from([[NEW, NEW, NEW], [NEW, NEW], [NEW, OTHER], [NEW, NEW, OTHER]]),
    luck=st.randoms(use_true_random=True),
    deaths=st.sampled_from([0.0, 0.08]),
)
def test_racing_and_killed_writers_always_leave_one_whole_version(
    storage, replacing, before, after, way, sources, luck, deaths
):
    url, sources = with_old_version(storage, before(OLD)), list(map(after, sources))
    root, versions = roots_at(url), {before(OLD), *sources}
    writers = [Writer(replacing(way, source), url) for source in sources]
    while running := [writer for writer in writers if not writer.has_ended]:
        writer = luck.choice(running)
        writer.advance(luck.choice([1, 2, 3, 5, 8, 21]))
        if luck.random() < deaths:
            writer.kill()
        version_in(root, versions)
    errors = [writer.error for writer in writers if writer.error and not writer.is_killed]
    assert all(isinstance(error, SpectroveError) for error in errors)
    if len(set(sources)) == 1 and not deaths:
        assert not errors
    else:
        replacing(way, sources[0])(root)
    assert_finished(root, sources[0])


def after_each_step(command, url):
    """The roots as a kill would leave them, before each change that a command makes on disk."""
    writer = Writer(command, url)
    while not writer.has_ended:
        copy = f"{url}-{secrets.token_hex(4)}"
        subprocess.run(["cp", "-a", url, copy], check=True)  # It keeps hard links.
        yield roots_at(copy)
        writer.advance(1)
    assert writer.error is None


@pytest.mark.parametrize("way", ["build", "mirror"])
@pytest.mark.parametrize(("old", "new"), [(OLD, NEW), (OLD, gated(NEW))], ids=["open", "gated"])
def test_a_kill_after_any_step_is_mended_by_one_rerun(tmp_path, replacing, way, old, new):
    command, seen = replacing(way, new), []
    for root in after_each_step(command, with_old_version(tmp_path, old)):
        seen.append(version_in(root, [old, new]))
        assert [verdict.faults for verdict in verify(root)] == [[]]
        if redirected_to(root, "ramps.zarr"):
            with pytest.raises((AssertionError, ValueError)):
                xr.open_zarr(root.path / "ramps.zarr")
        else:
            stock = xr.open_zarr(root.path / "ramps.zarr", chunks=None).signal
            assert np.array_equal(stock, StoredDataset(root, "ramps")["signal"].read())
        command(root)
        assert_finished(root, new)
    assert seen == sorted(seen, key=lambda source: source.seed)
    assert set(seen) == {old, new}


def _run(command, url, together):
    together.wait()
    command(roots_at(url))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("way", ["build", "mirror"])
def test_real_processes_race_and_are_killed(storage, replacing, way):
    command, processes, luck = (
        replacing(way, NEW),
        multiprocessing.get_context("fork"),
        random.Random(0),
    )
    seconds = None
    for _ in range(4):
        url, together = with_old_version(storage, OLD), processes.Barrier(4)
        writers = [processes.Process(target=_run, args=(command, url, together)) for _ in range(3)]
        for writer in writers:
            writer.start()
        together.wait()
        started = time.monotonic()
        if seconds:
            time.sleep(luck.uniform(0.3, 0.9) * seconds)
            for writer in writers:
                os.kill(writer.pid, signal.SIGKILL)
        for writer in writers:
            writer.join()
        if seconds:
            version_in(roots_at(url), [OLD, NEW])
            command(roots_at(url))
        else:  # The first round is left to end, which tells when to kill the others.
            seconds = time.monotonic() - started
            assert [writer.exitcode for writer in writers] == [0, 0, 0]
        assert_finished(roots_at(url), NEW)


def cut_short(url, source):
    """Kill a replacement just after readers have begun to get the new version."""
    writer, root = Writer(Building(source), url), roots_at(url)
    while StoredDataset(root, "ramps").description.records != source.records:
        writer.advance(1)
    writer.kill()


def test_a_replacement_that_was_cut_short_is_read_over_http_and_finished_by_any_build(web):
    url = with_old_version(web.folder, OLD)
    cut_short(url, NEW)
    served = f"{web.url}/{url.rpartition('/')[2]}/public"
    assert spectrove.open("ramps", served, truth=True).slope.load().shape == (NEW.records,)
    build_source(NEW, roots_at(url))
    assert xr.open_zarr(f"{url}/public/truth/ramps.zarr").slope.shape == (NEW.records,)


def test_a_gated_replacement_is_not_finished_without_its_private_root(tmp_path):
    url = with_old_version(tmp_path, gated(OLD))
    cut_short(url, gated(NEW))
    with pytest.raises(GatedError, match="same private root"):
        Building(OTHER)(root_at(f"{url}/public"))
    assert version_in(roots_at(url), [gated(NEW)])


def test_a_mirror_that_finds_its_version_in_place_still_ends_anothers_replacement(
    tmp_path, replacing
):
    url = with_old_version(tmp_path, NEW)
    writer = Writer(Building(OTHER), url)
    writer.advance(6)
    writer.kill()
    assert verify(roots_at(url))[0].unfinished
    replacing("mirror", NEW)(roots_at(url))
    assert_finished(roots_at(url), NEW)


def test_gated_truth_that_is_built_again_keeps_its_digest(tmp_path):
    root = roots_at(tmp_path)
    first = build_source(gated(OLD), root)
    assert build_source(gated(OLD), root, replace=True) == first
    salt = StoredDataset(root, "ramps").truth.manifest.salt
    build_source(gated(NEW), root, replace=True)
    assert StoredDataset(root, "ramps").truth.manifest.salt != salt


def test_a_mirror_does_not_take_another_mirrors_replacement_for_damage(
    tmp_path, replacing, monkeypatch
):
    url, command = with_old_version(tmp_path, OLD), replacing("mirror", NEW)
    first, finish = Writer(command, url), DatasetPlace.finish_replacement

    def then_the_first_begins(place):
        finish(place)
        monkeypatch.setattr(DatasetPlace, "finish_replacement", finish)
        while not redirected_to(roots_at(url), "ramps.zarr"):
            first.advance(1)
        first.kill()

    monkeypatch.setattr(DatasetPlace, "finish_replacement", then_the_first_begins)
    for root in after_each_step(command, url):
        assert version_in(root, [NEW])
    assert_finished(roots_at(url), NEW)


def test_a_writer_whose_folder_was_tidied_away_makes_another(tmp_path):
    url = with_old_version(tmp_path, OLD)
    writer, root = Writer(Building(NEW), url), roots_at(url)
    writer.advance(1)
    WriteLock.take(DatasetPlace("ramps", root, root), "other work", replace=False).release()
    writer.advance(1000)
    assert writer.error is None
    assert_finished(root, NEW)


@pytest.mark.parametrize("way", ["build", "mirror"])
@pytest.mark.parametrize(
    ("old", "new"), [(OLD, gated(OLD)), (replace(OLD, role="train"), OLD)], ids=["gated", "test"]
)
def test_an_unfinished_version_leaves_no_labels_that_the_next_one_hides(
    tmp_path, replacing, way, old, new
):
    root = roots_at(with_old_version(tmp_path, old))
    root.remove("ramps.zarr/zarr.json")
    root.remove("truth/ramps.zarr/zarr.json")
    command = replacing(way, new)
    with pytest.raises(InputError, match=r"labels .* --replace"):
        command(root, replace=False)
    command(root)
    assert_finished(root, new)
    assert not root.keys("ramps.zarr/slope")


@dataclass(frozen=True)
class Licensed(Ramps):
    @property
    def description(self):
        return msgspec.structs.replace(super().description, licence="CC-BY-4.0")


@pytest.mark.parametrize("way", ["build", "mirror"])
def test_a_kill_while_a_licence_is_added_is_mended_by_one_rerun(tmp_path, replacing, way):
    licensed = Licensed(**vars(OLD))
    command = partial(replacing(way, licensed), replace=False)
    for root in after_each_step(command, with_old_version(tmp_path, OLD)):
        command(root)
        assert_finished(root, licensed)
        assert StoredDataset(root, "ramps").truth.manifest.description.licence == "CC-BY-4.0"


def test_two_builds_may_add_a_licence_at_once(tmp_path):
    url = with_old_version(tmp_path, OLD)
    command = partial(Building(Licensed(**vars(OLD))), replace=False)
    slow = Writer(command, url)
    slow.advance(2)
    command(roots_at(url))
    slow.advance(1000)
    assert slow.error is None
