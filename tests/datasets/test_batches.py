"""Epochs of batches: every record once, in a seeded order, for any ranks and workers."""

import gc
import itertools
import multiprocessing
import pickle
import subprocess
import sys
import threading
import time
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import Ramps

import spectrove
from spectrove.building.builder import build_source
from spectrove.datasets.array import Array
from spectrove.errors import InputError
from spectrove.io.roots import root_at

RECORDS = 1003
SOURCE = Ramps(records=RECORDS, samples=40)
EVERY_ROW = list(range(RECORDS))


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("batches")
    build_source(SOURCE, root_at(folder), shard_rows=64)
    return folder


def rows_of(batches):
    return [[int(each[1:]) for each in batch["record_id"]] for batch in batches]


def flat(batches):
    return list(itertools.chain.from_iterable(rows_of(batches)))


def ids(root, batch_size=50, **options):
    options = {"variables": "record_id", "buffer_rows": 256} | options
    return spectrove.batches("ramps", batch_size, root=root, **options)


@given(st.integers(1, 1100), st.integers(1, 1100), st.booleans())
def test_each_record_comes_once_with_its_own_values(root, batch_size, buffer_rows, shuffle):
    made = spectrove.batches("ramps", batch_size, shuffle, root=root, buffer_rows=buffer_rows)
    epoch = list(made)
    order = flat(epoch)
    assert sorted(order) == EVERY_ROW
    assert (order == EVERY_ROW) != shuffle
    assert len(epoch) == len(made)
    assert all(len(batch["slope"]) == batch_size for batch in epoch[:-1])
    assert set(epoch[0]) == {"record_id", "signal", "slope"}
    expected = SOURCE.rows("record", 0, RECORDS)
    for name in ("signal", "slope"):
        assert np.array_equal(np.concatenate([b[name] for b in epoch]), expected[name][order])


def test_the_order_follows_from_seed_and_epoch_alone(root):
    made = ids(root)
    first, second = flat(made), flat(made)
    assert first != second
    assert first == flat(ids(root, variables=None))
    assert second == flat(ids(root, epoch=1))
    assert flat(ids(root, seed=1)) not in (first, second)
    made.set_epoch(0)
    assert flat(made) == first


def test_batches_mix_shards_and_any_record_can_come_anywhere(root):
    made = ids(root)
    epochs = [flat(made) for _ in range(40)]
    places = np.argsort(epochs, axis=1)
    assert abs(np.corrcoef(places.mean(axis=0), EVERY_ROW)[0, 1]) < 0.6
    assert (np.ptp(places, axis=0) > RECORDS / 2).all()
    assert np.mean(np.abs(np.diff(epochs)) == 1) < 0.03
    assert np.median([len({row // 64 for row in batch}) for batch in rows_of(made)]) >= 4


@given(st.integers(1, 7), st.integers(1, 3), st.integers(2, 600), st.booleans())
def test_ranks_and_workers_get_disjoint_and_balanced_parts(root, ranks, workers, size, drop_last):
    shared = {"world_size": ranks, "num_workers": workers, "drop_last": drop_last}
    parts = [
        [rows_of(ids(root, size, rank=rank, worker=w, **shared)) for w in range(workers)]
        for rank in range(ranks)
    ]
    by_rank = [[batch for part in each for batch in part] for each in parts]
    rows = sorted(row for each in by_rank for batch in each for row in batch)
    assert len({len(each) for each in by_rank}) == 1
    assert np.ptp([len(part) for each in parts for part in each]) <= 1
    assert np.ptp([sum(map(len, each)) for each in by_rank]) <= 1
    if drop_last:
        assert len(set(rows)) == len(rows) == RECORDS // ranks // size * size * ranks
    else:
        assert rows == EVERY_ROW


def test_a_rank_that_is_one_record_short_has_as_many_batches(root):
    sizes = [list(map(len, rows_of(ids(root, 501, rank=n, world_size=2)))) for n in (0, 1)]
    assert sizes == [[501, 1], [500, 1]]


@given(st.integers(0, 11), st.integers(0, 1))
def test_resuming_gives_the_rest_of_the_epoch_and_then_the_next(root, taken, rank):
    options = {"rank": rank, "world_size": 2}
    whole = ids(root, **options, epoch=3)
    expected = rows_of(whole) + rows_of(whole)
    first = ids(root, **options, epoch=3)
    seen = rows_of(itertools.islice(first, taken))
    resumed = ids(root, **options, **first.position)
    for epoch in range(first.position["epoch"], 5):
        resumed.set_epoch(epoch)
        seen += rows_of(resumed)
    assert seen == expected


def test_next_and_pickle_work(root):
    made = ids(root)
    assert rows_of([next(made), next(made)]) == rows_of(ids(root))[:2]
    assert flat(pickle.loads(pickle.dumps(made))) == flat(ids(root, epoch=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch_size is 0"),
        ({"batch_size": 2.5}, "batch_size is 2.5"),
        ({"rank": 1}, "rank is 1 and world_size is 1"),
        ({"start": 99}, "has no batch 99"),
        ({"variables": ["signals"]}, "Did you mean 'signal'"),
        ({"variables": ["signal", "sample"]}, "share their first dimension"),
        ({"variables": []}, "no variables"),
    ],
)
def test_wrong_arguments_are_explained(root, options, message):
    with pytest.raises(InputError, match=message):
        ids(root, **options)


def test_a_contract_gives_just_what_its_rules_allow(built):
    root = built("ch4-t1-val-v1", "ch4-t1-test-v1")
    val, test = (spectrove.batches("ch4-t1-v1", 9, root=root, split=s) for s in ("val", "test"))
    assert set(next(val)) == {"record_id", "raw_scan", "concentration_ppm"}
    assert set(next(test)) == {"record_id", "raw_scan"}
    with pytest.raises(InputError, match="no 'concentration_ppm' to read"):
        spectrove.batches("ch4-t1-v1", 9, variables="concentration_ppm", root=root, split="test")
    with pytest.raises(InputError, match="split="):
        spectrove.batches("ch4-t1-v1", 9, root=root)


def test_the_first_batch_takes_a_request_a_variable(root, web):
    web.folder = root
    assert len(next(ids(web.url, 32, variables=None))["signal"]) == 32
    assert len(web.requests) == 1 + 3


def test_skipped_batches_are_not_fetched(root, web):
    web.folder = root
    assert rows_of(ids(web.url, start=19)) == rows_of(ids(root))[19:]
    assert len(web.requests) <= 1 + 8


def test_with_a_cache_the_second_epoch_is_local_and_damage_is_mended(root, web, tmp_path):
    web.folder = root
    made = ids(web.url, variables=None, cache=tmp_path / "cache")
    list(made)
    web.requests.clear()
    assert sorted(flat(made)) == EVERY_ROW
    assert not web.requests
    next((tmp_path / "cache").iterdir()).write_bytes(b"damaged")
    assert sorted(flat(made)) == EVERY_ROW
    assert len(web.requests) == 1


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("kind", ["http", "s3", "hf"])
def test_it_survives_a_fork_in_mid_epoch(root, kind, request):
    if kind == "http":
        web = request.getfixturevalue("web")
        web.folder, url = root, web.url
    else:
        server = request.getfixturevalue("bucket" if kind == "s3" else "hub")
        url = server if kind == "s3" else "hf://datasets/me/ramps"
        spectrove.mirror(root, url)
    expected, made = rows_of(ids(root)), ids(url)
    epoch = iter(made)
    seen = rows_of(itertools.islice(epoch, 3))

    def child():
        assert seen + rows_of(epoch) == expected
        gc.collect()
        assert flat(made) == flat(ids(root, epoch=1))

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0
    assert seen + rows_of(epoch) == expected
    assert flat(made) == flat(ids(root, epoch=1))


LOADER = """
import sys
import spectrove

def make(**options):
    return spectrove.batches("ramps", 50, root=sys.argv[1], buffer_rows=256, **options)

def rows(loader):
    return [int(each[1:]) for batch in loader for each in batch["record_id"]]

early = make()
assert "torch" not in sys.modules
import torch
from torch.utils.data import DataLoader

loader = DataLoader(early, batch_size=None, num_workers=3)
first, second = rows(loader), rows(loader)
assert sorted(first) == sorted(second) == list(range(1003)) and first != second
assert len(loader) == 21 and isinstance(next(iter(loader))["signal"], torch.Tensor)
assert rows(DataLoader(make(start=7), batch_size=None, num_workers=3)) == first[7 * 50 :]
kept = DataLoader(make(), batch_size=None, num_workers=3, persistent_workers=True)
assert [rows(kept), rows(kept)] == [first, second]
kept.dataset.set_epoch(0)
assert rows(kept) == first
for start in (0, 7):
    ordered = DataLoader(make(shuffle=False, start=start), batch_size=None, num_workers=3)
    assert rows(ordered) == list(range(start * 50, 1003)) and rows(ordered) == list(range(1003))
ranks = [DataLoader(make(rank=n, world_size=2), batch_size=None, num_workers=2) for n in (0, 1)]
assert sorted(rows(ranks[0]) + rows(ranks[1])) == sorted(first)
spawned = DataLoader(make(), batch_size=None, num_workers=1, multiprocessing_context="spawn")
assert rows(spawned) == rows(make()) and rows(spawned.dataset) == rows(make(epoch=1))
"""


@pytest.mark.skipif(not find_spec("torch"), reason="needs PyTorch")
def test_a_data_loader_with_workers_streams_from_s3(root, bucket):
    spectrove.mirror(root, bucket)
    subprocess.run([sys.executable, "-c", LOADER, bucket], check=True, timeout=300)


@given(st.integers(2, 4), st.integers(5, 300), st.integers(0, 2), st.booleans(), st.data())
def test_unshuffled_a_loader_gives_the_stored_order(root, workers, size, rank, drop_last, data):
    options = {"shuffle": False, "rank": rank, "world_size": 3, "drop_last": drop_last}
    expected = rows_of(ids(root, size, **options))
    start = data.draw(st.integers(0, len(expected)))
    made, parts = ids(root, size, start=start, **options), []
    with pytest.MonkeyPatch.context() as patch:
        for worker in range(workers):
            info = SimpleNamespace(id=worker, num_workers=workers, seed=100 + worker)
            torch = SimpleNamespace(get_worker_info=lambda info=info: info)
            patch.setitem(sys.modules, "torch.utils.data", torch)
            parts.append(rows_of(made))
    # A DataLoader asks each worker in turn.
    turns = itertools.chain.from_iterable(itertools.zip_longest(*parts))
    assert list(filter(None, turns)) == expected[start:]


def test_unshuffled_a_worker_fetches_only_the_shards_of_its_batches(root, web):
    web.folder = root
    part = ids(web.url, 64, shuffle=False, worker=1, num_workers=4)
    assert [rows[0] for rows in rows_of(part)] == [64, 320, 576, 832]
    assert len(web.requests) == 1 + 4


def test_a_worker_that_missed_a_loop_joins_the_others_epoch(root, monkeypatch):
    made, torch = ids(root), SimpleNamespace()
    monkeypatch.setitem(sys.modules, "torch.utils.data", torch)

    def loop(seed, workers):
        rows = []
        for each in workers:
            info = SimpleNamespace(id=each, num_workers=3, seed=seed + each)
            torch.get_worker_info = lambda info=info: info
            rows += flat(made)
        return rows

    loop(100, [0])
    # A loader whose generator is seeded anew gives two loops one seed.
    epochs = [loop(200, [2, 0, 1]), loop(200, [2, 0, 1])]
    assert [sorted(each) for each in epochs] == [EVERY_ROW] * 2
    assert epochs[0] != epochs[1]


def test_a_slow_read_that_a_resumed_epoch_does_not_need_overwrites_nothing(root, monkeypatch):
    order, read_into = flat(ids(root, 1, buffer_rows=128)), Array.read_into
    # A buffer of two shards, whose last two rows are both from the first.
    start, unneeded = next(
        (stop - 2, window.runs[1].start)
        for window in list(ids(root, 1, buffer_rows=128)._order.windows(0, 0, RECORDS))[1:-3]
        for stop in [window.position + window.rows]
        if set(order[stop - 2 : stop]) <= set(window.runs[0])
    )
    late = threading.Event()

    def slowly(array, out, first):
        if first == unneeded:
            time.sleep(0.3)
        read_into(array, out, first)
        if first == unneeded:
            late.set()

    monkeypatch.setattr(Array, "read_into", slowly)
    resumed = ids(root, 1, buffer_rows=128, start=start)
    rows = flat([next(resumed) for _ in range(3)])
    late.wait(5)
    assert rows + flat([next(resumed) for _ in order[start + 3 :]]) == order[start:]
