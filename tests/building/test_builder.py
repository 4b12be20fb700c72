import errno
import multiprocessing
import threading
from dataclasses import dataclass, field

import dask
import msgspec
import numpy as np
import pytest
from samples import Ramps

import spectrove
from spectrove.building.builder import build_source
from spectrove.building.job import BuildPlan
from spectrove.catalogs.index import listed
from spectrove.catalogs.verification import verify
from spectrove.datasets.array import computed_arrays
from spectrove.datasets.lazy import lazy_dataset
from spectrove.errors import GatedError, InputError, IntegrityError, MissingError, StorageError
from spectrove.io.local import LocalRoot
from spectrove.io.roots import root_at


@dataclass(frozen=True)
class Watched(Ramps):
    """Notes the rows that it is asked for, and is interrupted at `stop_at`."""

    stop_at: int | None = None
    error: type[BaseException] = KeyboardInterrupt
    asked: list = field(default_factory=list)

    def rows(self, dim, start, stop):
        if start == self.stop_at:
            raise self.error
        self.asked.append((start, stop))
        return super().rows(dim, start, stop)


@pytest.fixture
def root(tmp_path):
    return root_at(tmp_path / "root")


def contents(root):
    return {key: root.read(key) for key in root.keys() if not key.startswith("_unfinished")}


def test_threads_and_processes_give_one_digest(tmp_path):
    digests = {build_source(Ramps(), root_at(tmp_path / str(n)), workers=n).digest for n in (1, 2)}
    with dask.config.set(scheduler="processes"):
        digests.add(build_source(Ramps(), root_at(tmp_path / "processes"), workers=2).digest)
    assert len(digests) == 1


def test_building_again_does_nothing(root):
    first, again = build_source(Ramps(), root), Watched()
    assert build_source(again, root) == first
    assert again.asked == []


def test_another_recipe_needs_replace(root):
    first = build_source(Ramps(), root)
    with pytest.raises(InputError, match=r"another recipe\. Pass --replace"):
        build_source(Ramps(seed=1), root)
    assert build_source(Ramps(seed=1, records=40), root, replace=True).digest != first.digest
    assert [verdict.ok for verdict in verify(root)] == [True]
    assert "ramps.zarr/signal/c.1.0" not in root.keys()


@dataclass(frozen=True)
class Licensed(Watched):
    @property
    def description(self):
        return msgspec.structs.replace(super().description, licence="CC-BY-4.0", credit="A lab")


@pytest.mark.parametrize("access", ["open", "gated"])
def test_a_licence_that_is_added_later_is_stored_listed_and_mirrored(root, tmp_path, access):
    first = build_source(Ramps(role="test", truth_access=access), root)
    spectrove.mirror(root, tmp_path / "copy")
    again = build_source(licensed := Licensed(role="test", truth_access=access), root)
    assert licensed.asked == []
    assert (again.digest, again.truth_digest) == (first.digest, first.truth_digest)
    assert spectrove.open("ramps", root, truth=True).attrs["credit"] == "A lab"
    assert not spectrove.mirror(root, tmp_path / "copy").copied_shards
    for holder in (root, root_at(tmp_path / "copy")):
        assert spectrove.open("ramps", holder).attrs["license"] == "CC-BY-4.0"
        assert listed(holder)["ramps"].licence == "CC-BY-4.0"
        assert verify(holder)[0].ok


def test_a_build_reads_no_other_datasets_manifest(root):
    for number in range(4):
        build_source(Ramps(f"other-{number}", records=8), root)
    opened = []

    class Watching(LocalRoot):
        def open(self, key):
            opened.append(key)
            return super().open(key)

    for replace in (False, False, True):
        build_source(Ramps(records=8), Watching(root.path), replace=replace)
    assert "catalog.yaml" in opened
    assert not [key for key in opened if "other" in key]
    catalog = root.read("catalog.yaml")
    root.remove("catalog.yaml")
    build_source(Ramps(records=8), root)
    assert root.read("catalog.yaml") == catalog


def test_a_slow_writer_of_the_catalog_does_not_undo_a_replacement(root):
    build_source(Ramps("replaced", records=8), root)
    with pytest.raises(KeyboardInterrupt):
        build_source(Watched("replaced", records=8, seed=1, stop_at=0), root, replace=True)
    meanwhile = [lambda: build_source(Ramps("replaced", records=8, seed=1), root, replace=True)]

    class Slow(LocalRoot):
        def write(self, key, data):
            if key == "catalog.yaml" and meanwhile:
                meanwhile.pop()()
            super().write(key, data)

    build_source(Ramps(records=8), Slow(root.path))
    assert not meanwhile
    assert [verdict.faults for verdict in verify(root)] == [[], []]


def test_replacing_open_truth_by_gated_truth_removes_it(root):
    build_source(Ramps(role="test"), root)
    build_source(Ramps(role="test", truth_access="gated"), root, replace=True)
    assert root.keys("truth") == []
    assert verify(root)[0].truth_checked


def test_gated_truth_is_kept_from_other_users_and_out_of_the_root(root):
    source = Ramps(role="test", truth_access="gated")
    build_source(source, root)
    assert root.private.path.stat().st_mode & 0o077 == 0
    with pytest.raises(GatedError, match="Keep them apart"):
        build_source(source, root_at(root.path / "other", private=root.path / "other/secret"))


def test_an_interrupted_build_does_not_open_and_resumes(root, tmp_path):
    with pytest.raises(KeyboardInterrupt), dask.config.set(scheduler="synchronous"):
        build_source(first := Watched(stop_at=128), root, shard_rows=64)
    with pytest.raises(MissingError):
        spectrove.open("ramps", root)
    assert not root.exists("ramps.zarr/zarr.json")
    with pytest.raises(InputError, match="unfinished build"):
        build_source(Ramps(seed=1), root, shard_rows=64)
    spoilt, *sound = first.asked
    assert sound
    root.write(f"ramps.zarr/signal/c.{spoilt[0] // 64}.0", b"")
    manifest = build_source(second := Watched(), root, shard_rows=64)
    assert spoilt in second.asked
    assert not set(sound) & set(second.asked)
    assert manifest.digest == build_source(Ramps(), root_at(tmp_path / "whole")).digest
    assert verify(root)[0].ok
    assert root.keys("_unfinished") == []


def test_a_recipe_that_is_refused_midway_does_not_block_its_correction(root):
    with pytest.raises(InputError), dask.config.set(scheduler="synchronous"):
        build_source(Watched(stop_at=128, error=InputError), root, shard_rows=64)
    assert root.keys() == []
    build_source(Ramps(seed=1), root)
    assert verify(root)[0].ok


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_reads_and_builds_after_its_parent_has(root):
    build_source(Ramps(), root)
    signal = spectrove.open("ramps", root).signal
    expected = signal.values

    def work():
        np.testing.assert_array_equal(signal.values, expected)
        build_source(Ramps("other"), root)

    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_an_interrupted_replacement_harms_nothing(root):
    build_source(Ramps(), root)
    before = contents(root)
    with pytest.raises(KeyboardInterrupt):
        build_source(Watched(seed=1, stop_at=128), root, replace=True, shard_rows=64)
    assert contents(root) == before


@pytest.mark.parametrize("room", [0, 3, 20, 25])
def test_a_full_disk_leaves_no_store_that_opens(root, room):
    build_source(Ramps("old"), root)
    before, writes = contents(root), iter(range(room))

    class Filling(LocalRoot):
        def write(self, key, data):
            with self.writing(key) as file:
                file.write(data[:5])
                if next(writes, None) is None:
                    raise OSError(errno.ENOSPC, "No space left on device")
                file.write(data[5:])

    with pytest.raises(StorageError, match=r"No space left on device\. Make room"):
        build_source(Ramps(), Filling(root.path), workers=1, shard_rows=64)
    assert not root.exists("ramps.zarr/zarr.json")
    assert contents(root).items() >= before.items()
    build_source(Ramps(), root, shard_rows=64)
    assert all(verdict.ok for verdict in verify(root))


def test_lost_truth_is_built_again_beside_the_public_store(root):
    build_source(Ramps(), root)
    before = contents(root)
    root.remove("truth")
    build_source(Ramps(), root)
    assert contents(root) == before


def test_builds_at_once_all_reach_the_catalog(root):
    sources = [Ramps(f"ramps-{n % 3}", truth_access="gated", role="test") for n in range(6)]
    digests = []
    threads = [
        threading.Thread(target=lambda s=source: digests.append(build_source(s, root).truth_digest))
        for source in sources
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (len(digests), len(set(digests))) == (6, 3)
    assert [verdict.ok for verdict in verify(root)] == [True] * 3


@pytest.mark.parametrize("key", ["catalog.yaml", "ramps.zarr/zarr.json", "ramps.zarr/.zgroup"])
def test_a_users_own_file_is_never_overwritten(root, key):
    root.write(key, b'{"sources": {}}')
    with pytest.raises(IntegrityError, match="Move it away"):
        build_source(Ramps(), root)
    assert root.read(key) == b'{"sources": {}}'


def test_on_demand_computes_only_the_rows_asked_for():
    source = Watched(records=10_000_000)
    dataset = lazy_dataset(source.description, computed_arrays(source, truth=False))
    assert source.asked == []
    with dask.config.set(scheduler="synchronous"):
        chosen = dataset.isel(record=slice(7, 9)).load()
        dataset.isel(record=9_000_001).load()
    assert source.asked == [(7, 9), (9_000_001, 9_000_002)]
    np.testing.assert_array_equal(chosen.signal, Ramps().rows("record", 7, 9)["signal"])


def test_ten_million_records_make_few_and_small_tasks():
    tasks = list(
        BuildPlan.of(Ramps(records=10_000_000, samples=2000).description, ["sample"]).tasks()
    )
    assert len(tasks) < 5000
    assert max(task.stop - task.start for task in tasks) == 2048
