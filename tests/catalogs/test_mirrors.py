"""Mirrors between all kinds of root, and what stock readers make of them."""

import itertools
import json
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from samples import Ramps
from servers import wait_until
from troubles import Stalling, in_new_process

import spectrove
from spectrove.building.builder import build_source
from spectrove.catalogs.index import listed
from spectrove.catalogs.verification import verify
from spectrove.contracts.lookup import find_contract, keep_contract
from spectrove.datasets.reader import StoredDataset
from spectrove.errors import GatedError, InputError, IntegrityError
from spectrove.io.roots import root_at

SOURCES = (
    Ramps("train"),
    Ramps("test", "test", records=40),
    Ramps("secret", "test", records=40, seed=5803417296, truth_access="gated"),
)
SHARD = "train.zarr/signal/c.1.0"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source") / "root"
    for each in SOURCES:
        build_source(each, root_at(folder), shard_rows=128)
    return folder


def contents(url):
    root = root_at(url)
    return {key: root.read(key) for key in root.keys()}


def is_sound(url):
    return all(verdict.ok for verdict in verify(root_at(url)))


def test_a_root_comes_through_http_s3_memory_and_the_hub_unchanged(
    source, web, bucket, hub, tmp_path
):
    web.folder = source
    stops = [web.url, f"{bucket}/a b", "memory://mirror", "hf://datasets/me/all", tmp_path / "end"]
    for origin, destination in itertools.pairwise(stops):
        assert spectrove.mirror(origin, destination).copied_shards
        again = spectrove.mirror(origin, destination)
        assert (again.copied_shards, any(each.copied for each in again.datasets)) == (0, False)
    assert contents(tmp_path / "end") == contents(source)
    assert len(hub.repositories["me/all"].commits) == 2


def test_the_catalog_is_last_and_a_second_run_writes_nothing(source, s3, s3_proxy):
    bucket = s3.bucket()
    spectrove.mirror(source, bucket, destination_options=s3_proxy.options)
    written = [each.path.split("/", 2)[2] for each in s3_proxy.requests if each.method == "PUT"]
    assert written[-1] == "catalog.yaml"
    assert [key for key in written if key.startswith("train.zarr")][-1] == "train.zarr/zarr.json"
    s3_proxy.requests.clear()
    spectrove.mirror(source, bucket, destination_options=s3_proxy.options)
    assert {each.method for each in s3_proxy.requests} <= {"GET", "HEAD"}
    assert not [each for each in s3_proxy.requests if "/c." in each.path]


STOCK = """
import json, sys
sys.modules["spectrove"] = None
import intake, xarray

for root, options in json.loads(sys.argv[1]):
    catalog = intake.from_yaml_file(f"{root}/catalog.yaml", **options)
    direct = xarray.open_zarr(f"{root}/train.zarr", storage_options=options or None)
    listed, truth = catalog["train"].read(), catalog["truth/test"].read()
    assert listed.signal.chunks and listed.equals(direct)
    print(json.dumps([listed.signal[200].values.tolist(), truth.slope.values.tolist()]))
"""


def test_stock_intake_and_xarray_read_all_four_kinds_of_root(source, web, s3, hub):
    bucket, repository = s3.bucket(), "hf://datasets/me/stock"
    spectrove.mirror(source, bucket, destination_options=s3.options)
    spectrove.mirror(source, repository)
    spectrove.mirror(source, web.folder)
    roots = [(str(web.folder), {}), (web.url, {}), (bucket, s3.options), (repository, {})]
    printed = subprocess.check_output([sys.executable, "-c", STOCK, json.dumps(roots)])
    signal = SOURCES[0].rows("record", 200, 201)["signal"][0].tolist()
    slopes = SOURCES[1].rows("record", 0, 40)["slope"].tolist()
    assert list(map(json.loads, printed.splitlines())) == [[signal, slopes]] * 4


def test_a_contract_travels_and_scores_the_same_without_reading_signals(built, web, tmp_path, cli):
    shipped = find_contract("ch4-t1-v1")
    own, origin = shipped.replace(name="own", train=None, val=None), root_at(tmp_path / "origin")
    spectrove.mirror(built(shipped.test.dataset), origin, shipped.test.dataset)
    keep_contract(own, origin)
    spectrove.mirror(origin, web.folder, "own")
    assert cli("mirror", web.url, tmp_path / "copy", "--json").json["contracts"] == ["own"]
    truth = spectrove.open(shipped.test.dataset, origin, truth=True)
    predictions = (truth[["concentration_ppm"]] * 1.1).to_dataframe()
    web.requests.clear()
    reports = [spectrove.score("own", predictions, root=at) for at in (origin, web.url)]
    assert {each.contract_hash for each in reports} == {own.content_hash()}
    assert reports[0].scores == reports[1].scores
    assert not [each for each in web.requests if "raw_scan" in each.path or "absorb" in each.path]


def test_named_datasets_join_those_that_are_there_even_at_once(source, bucket):
    with ThreadPoolExecutor(4) as pool:
        names = ("train", "test", "secret", "train")
        list(pool.map(lambda name: spectrove.mirror(source, bucket, name), names))
    assert listed(root_at(bucket)) == listed(root_at(source))
    assert is_sound(bucket)


def test_a_wrong_name_or_source_is_explained(source, tmp_path, cli):
    assert "Did you mean 'train'" in cli("mirror", source, tmp_path, "trian").err
    assert "no datasets" in cli("mirror", tmp_path / "nothing", tmp_path).err
    assert not list(tmp_path.iterdir())


def test_gated_truth_is_left_out_unless_named_and_given_a_private_place(source, tmp_path, cli):
    copy, private = tmp_path / "copy", tmp_path / "private"
    assert "truth/secret is gated" in cli("mirror", source, copy).out
    assert "--destination-private-root" in cli("mirror", source, copy, "truth/secret").err
    assert [each.name for each in tmp_path.iterdir()] == ["copy"]
    cli("mirror", source, copy, "truth/secret", "--destination-private-root", private)
    assert len(StoredDataset(root_at(copy, private=private), "secret")["slope"].read()) == 40
    assert not any(b"5803417296" in each for each in contents(copy).values())
    assert not (copy / "truth/secret.zarr").exists()


@pytest.mark.parametrize("kind", ["s3", "hf"])
def test_gated_truth_never_goes_where_anyone_can_read(source, kind, s3, bucket, hub, tmp_path):
    if kind == "s3":
        public, private = bucket, s3.bucket()
        s3.make_public(public)
    else:
        public, private = "hf://datasets/me/public", "hf://datasets/me/private"
        hub.repository("me/public")
    with pytest.raises(GatedError, match="Anyone can read"):
        spectrove.mirror(source, tmp_path / "copy", "truth/secret", destination_private_root=public)
    assert set(contents(public)) <= {".gitattributes"}
    spectrove.mirror(source, public, "truth/secret", destination_private_root=private)
    assert not root_at(public).keys("truth")
    assert verify(root_at(public, private=private))[0].truth_checked


def test_other_data_of_the_same_name_needs_replace(source, bucket):
    build_source(Ramps("secret", "test", records=40), root_at(bucket))
    before = contents(bucket)
    with pytest.raises(InputError, match=r"holds other data.*--replace"):
        spectrove.mirror(source, bucket)
    assert contents(bucket) == before
    spectrove.mirror(source, bucket, replace=True)
    assert contents(bucket) == contents(source)


def test_the_same_values_in_another_layout_are_left_alone(source, tmp_path):
    build_source(SOURCES[0], root_at(tmp_path), shard_rows=256)
    before = contents(tmp_path)
    assert not spectrove.mirror(source, tmp_path, "train").copied_shards
    assert contents(tmp_path) == before


def test_a_name_that_a_build_has_claimed_is_refused(source, tmp_path):
    stalling = Stalling("train", stall_at=0, log=tmp_path / "log", until=tmp_path / "go")
    with ThreadPoolExecutor() as pool:
        pool.submit(build_source, stalling, root_at(tmp_path / "root"))
        wait_until(stalling.has_stalled)
        try:
            with pytest.raises(InputError, match="unfinished build or mirror of train"):
                spectrove.mirror(source, tmp_path / "root", "train")
        finally:
            stalling.until.touch()
    assert is_sound(tmp_path / "root")


DAMAGES = {
    "missing": lambda root: root.remove(SHARD),
    "empty": lambda root: root.write(SHARD, b""),
    "swapped": lambda root: root.write(SHARD, root.read(SHARD.replace("c.1", "c.0"))),
    "flipped": lambda root: root.write(SHARD, flipped(root.read(SHARD))),
}


def flipped(content):
    return content[:-99] + bytes([content[-99] ^ 1]) + content[-98:]


@pytest.mark.parametrize("damage", DAMAGES)
def test_damage_is_never_read_or_copied_and_a_mirror_mends_it(
    source, damage, bucket, web, tmp_path
):
    shutil.copytree(source, web.folder, dirs_exist_ok=True)
    spectrove.mirror(source, bucket, "train")
    for writable, url in ((web.folder, web.url), (bucket, bucket)):
        DAMAGES[damage](root_at(writable))
        for read in (
            lambda at: list(spectrove.batches("train", 50, root=at)),
            lambda at: StoredDataset(root_at(at), "train")["signal"].take([255]),
            lambda at: StoredDataset(root_at(at, cache=tmp_path / "cache"), "train")[
                "signal"
            ].read(),
            lambda at: spectrove.mirror(at, tmp_path / "copy", "train"),
        ):
            with pytest.raises(IntegrityError, match=f"{SHARD} is damaged"):
                read(url)
        assert not (tmp_path / "copy/train.zarr/zarr.json").exists()
        unseen = writable == bucket and damage in ("swapped", "flipped")
        assert spectrove.mirror(source, writable, "train", verify=unseen).copied_shards == 1
        assert is_sound(url)


def test_a_killed_mirror_resumes(source, web, tmp_path):
    web.folder, copy, released = source, tmp_path / "copy", threading.Event()
    web.fault = lambda request: 500 if SHARD in request.path and released.wait(60) else None
    with in_new_process(spectrove.mirror, web.url, copy, "train") as process:
        wait_until((copy / "train.zarr/signal/c.0.0").exists)
        process.send_signal(signal.SIGKILL)
    web.fault = lambda request: None
    released.set()
    assert not (copy / "train.zarr/zarr.json").exists()
    assert not (copy / "catalog.yaml").exists()
    web.requests.clear()
    spectrove.mirror(web.url, copy, "train")
    assert not [each for each in web.requests if each.path.endswith("signal/c.0.0")]
    assert is_sound(copy)
    assert not root_at(copy).keys("_unfinished")


def test_a_zarr_2_store_of_the_same_name_is_left_alone(source, tmp_path):
    root_at(tmp_path).write("train.zarr/.zgroup", b"{}")
    with pytest.raises(IntegrityError, match="no store of spectrove's"):
        spectrove.mirror(source, tmp_path, "train")
    assert contents(tmp_path) == {"train.zarr/.zgroup": b"{}"}


def test_a_source_that_cant_mend_a_store_leaves_it_open(source, tmp_path):
    spectrove.mirror(source, tmp_path, "train")
    DAMAGES["flipped"](root_at(tmp_path))
    with pytest.raises(IntegrityError, match=f"{SHARD} is damaged"):
        spectrove.mirror(tmp_path, tmp_path)
    assert len(StoredDataset(root_at(tmp_path), "train")["signal"].read(0, 128)) == 128
