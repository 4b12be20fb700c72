"""Someone else's catalog or manifest can't make us import code, or leave their root."""

import json
import sys
from contextlib import suppress

import msgspec
import pytest
from samples import Ramps

import spectrove
from spectrove.building.builder import build_source
from spectrove.datasets.manifest import Manifest, StoredArray
from spectrove.errors import SpectroveError
from spectrove.io.roots import root_at

USES = (
    lambda url, copy: spectrove.open("ramps", url).load(),
    lambda url, copy: list(spectrove.batches("ramps", 8, root=url, cache=copy)),
    lambda url, copy: spectrove.catalog(url)["ramps"].read().load(),
    lambda url, copy: spectrove.mirror(url, copy),
)


@pytest.fixture
def theirs(web):
    build_source(Ramps(records=20), root_at(web.folder / "theirs"))
    build_source(Ramps("outside", records=20), root_at(web.folder))
    return web.folder / "theirs"


def use_in_every_way(web, tmp_path):
    """How many uses were refused. None may leave the root, or write beside the copy."""
    refused = len(USES)
    for use in USES:
        with suppress(SpectroveError):
            use(f"{web.url}/theirs", tmp_path / "deep/er/copy")
            refused -= 1
    assert all(each.path.startswith("/theirs") and ".." not in each.path for each in web.requests)
    written = {each for each in tmp_path.rglob("*") if each.is_file()}
    assert all({web.folder, tmp_path / "deep/er/copy"} & set(each.parents) for each in written)
    return refused


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_readers_and_addresses_in_a_catalog_are_ignored(theirs, web, tmp_path, monkeypatch):
    (web.folder / "planted.py").write_text("class Reader: pass")
    monkeypatch.syspath_prepend(web.folder)
    catalog = theirs / "catalog.yaml"
    replace_in(catalog, "intake.readers.readers:XArrayDatasetReader", "planted:Reader")
    replace_in(catalog, "intake.readers.datatypes:Zarr", "planted:Reader")
    replace_in(catalog, "{CATALOG_DIR}/ramps", f"{web.url}/outside")
    replace_in(catalog, '"title": ""', '"title": "{func(planted:Reader)}"')
    assert use_in_every_way(web, tmp_path) == 0
    assert "planted" not in sys.modules
    assert "XArrayDatasetReader" in (tmp_path / "deep/er/copy/catalog.yaml").read_text()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"dataset": "ramps"', '"dataset": "../outside"'),
        ('"spectrove_format": 1', '"spectrove_format": 1, "contracts": ["../../outside"]'),
        ('{"version": 2', '{"version": !!python/name:planted.Reader ""'),
    ],
)
def test_a_catalog_that_points_elsewhere_is_refused(theirs, web, tmp_path, old, new):
    replace_in(theirs / "catalog.yaml", old, new)
    assert use_in_every_way(web, tmp_path) == 2


@pytest.mark.parametrize("name", ["../../outside.zarr/signal", "/signal", "a?b", "%2e%2e", "a::b"])
@pytest.mark.parametrize("old", ['"signal"', '"ramps"'])
def test_a_manifest_that_points_elsewhere_is_refused(theirs, web, tmp_path, old, name):
    path = theirs / "ramps.zarr/zarr.json"
    group = json.loads(path.read_text())
    text = group["attributes"]["spectrove_manifest"]
    group["attributes"]["spectrove_manifest"] = text.replace(old, json.dumps(name))
    path.write_text(json.dumps(group))
    assert use_in_every_way(web, tmp_path) == len(USES)


def test_codecs_in_the_metadata_are_ignored_and_not_passed_on(theirs, web, tmp_path):
    for key in ("zarr.json", "signal/zarr.json"):
        replace_in(theirs / "ramps.zarr" / key, '"blosc"', '"numcodecs.pickle"')
    assert use_in_every_way(web, tmp_path) == 0
    assert "pickle" not in (tmp_path / "deep/er/copy/ramps.zarr/zarr.json").read_text()


def test_a_manifest_that_asks_for_terabytes_is_refused():
    description = Ramps(records=20, samples=100_000_000).description
    layout = StoredArray(chunk_rows=1 << 20, shard_rows=1 << 20, shards=("0" * 64,))
    small = msgspec.structs.replace(layout, shards=("0" * 64,) * 96)
    arrays = {"record_id": layout, "signal": layout, "slope": layout, "sample": small}
    with pytest.raises(ValueError, match="chunk of signal"):
        Manifest.of(description, arrays)
