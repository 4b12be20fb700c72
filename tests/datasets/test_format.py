import json

import numpy as np
import pytest
import tensorstore
import xarray as xr
import zarr
from hypothesis import given
from hypothesis import strategies as st
from samples import Ramps

import spectrove
from spectrove.building.builder import build_source
from spectrove.datasets.reader import StoredDataset
from spectrove.errors import GatedError, IntegrityError
from spectrove.io.roots import root_at

EXPECTED = Ramps().rows("record", 0, 300)
powers = st.integers(0, 9).map(lambda exponent: 2**exponent)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = root_at(tmp_path_factory.mktemp("ramps"))
    build_source(Ramps(), root, chunk_rows=16, shard_rows=64)
    return root


def test_stock_readers_see_the_same_values(root):
    store = root.path / "ramps.zarr"
    stock = xr.open_zarr(store).load()
    xr.testing.assert_equal(stock, spectrove.open("ramps", root).load())
    assert "record_id" in stock.coords
    assert stock.slope.attrs == {"units": "m"}
    np.testing.assert_array_equal(zarr.open_array(store / "signal")[:], EXPECTED["signal"])
    spec = {"driver": "zarr3", "kvstore": {"driver": "file", "path": str(store / "signal")}}
    np.testing.assert_array_equal(
        tensorstore.open(spec).result().read().result(), EXPECTED["signal"]
    )


def test_the_digest_is_the_one_that_the_format_defines(root):
    """Computed here from the text of docs/store-format.md."""
    from hashlib import sha256

    def canonical(document):
        return sha256(json.dumps(document, sort_keys=True, separators=(",", ":")).encode())

    def top(nodes):
        if len(nodes) == 1:
            return nodes[0]
        half = 1 << ((len(nodes) - 1).bit_length() - 1)
        return sha256(b"\x01" + top(nodes[:half]) + top(nodes[half:])).digest()

    slope = EXPECTED["slope"]
    leaves = [sha256(b"\x00" + slope[row : row + 8].tobytes()).digest() for row in range(0, 300, 8)]
    about = {"dims": ["record"], "shape": [300], "dtype": "float64", "units": "m", "calendar": ""}
    digest = canonical(about | {"values": top(leaves).hex()}).hexdigest()
    joint = canonical({"salt": "", "variables": {"slope": digest}}).hexdigest()
    assert StoredDataset(root, "ramps").pin(["slope"]) == joint


@given(chunk_rows=powers, shard_rows=powers.filter(lambda rows: rows >= 32))
def test_no_layout_changes_the_digest(root, tmp_path_factory, chunk_rows, shard_rows):
    other = root_at(tmp_path_factory.mktemp("layout"))
    manifest = build_source(Ramps(), other, chunk_rows=chunk_rows, shard_rows=shard_rows)
    reference = StoredDataset(root, "ramps").public.manifest
    assert (manifest.digest, manifest.truth_digest) == (reference.digest, reference.truth_digest)
    np.testing.assert_array_equal(StoredDataset(other, "ramps")["clean"].read(), EXPECTED["clean"])


@given(st.slices(300) | st.integers(-300, 299) | st.lists(st.integers(-300, 299), min_size=1))
def test_any_selection_gives_the_right_rows(root, rows):
    selected = spectrove.open("ramps", root).isel(record=rows, sample=slice(3, 9)).load()
    np.testing.assert_array_equal(selected.signal, EXPECTED["signal"][rows, 3:9])
    np.testing.assert_array_equal(selected.record_id, EXPECTED["record_id"][rows])


def flip(content, place):
    changed = bytearray(content)
    changed[place] ^= 4
    return bytes(changed)


DAMAGE = {
    "missing": lambda shard, other: shard.unlink(),
    "empty": lambda shard, other: shard.write_bytes(b""),
    "swapped": lambda shard, other: shard.write_bytes(other.read_bytes()),
    "cut short": lambda shard, other: shard.write_bytes(shard.read_bytes()[:-9]),
    "index bit": lambda shard, other: shard.write_bytes(flip(shard.read_bytes(), 3)),
    "hash bit": lambda shard, other: shard.write_bytes(flip(shard.read_bytes(), 80)),
    "value bit": lambda shard, other: shard.write_bytes(flip(shard.read_bytes(), -99)),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_shard_raises_and_verify_names_it(tmp_path, cli, damage):
    build_source(Ramps(), root_at(tmp_path), chunk_rows=16, shard_rows=64)
    assert cli("verify", "--root", tmp_path).status == 0
    folder = tmp_path / "ramps.zarr/signal"
    DAMAGE[damage](folder / "c.1.0", folder / "c.2.0")
    signal = spectrove.open("ramps", tmp_path).signal
    for rows in (slice(None), 127):
        with pytest.raises(IntegrityError, match=r"c\.1\.0 is damaged"):
            signal[rows].load()
    np.testing.assert_array_equal(signal[:64], EXPECTED["signal"][:64])
    verified = cli("verify", "--root", tmp_path, "--json")
    assert verified.status == 1
    assert "signal/c.1.0" in verified.json["datasets"][0]["faults"][0]


def test_values_written_by_zarr_itself_are_noticed(tmp_path):
    build_source(Ramps(), root_at(tmp_path))
    zarr.open_array(tmp_path / "ramps.zarr/slope", mode="r+")[7] = 0
    with pytest.raises(IntegrityError, match="damaged"):
        spectrove.open("ramps", tmp_path).slope.load()


def test_verify_notices_changed_metadata(tmp_path, cli):
    build_source(Ramps(), root_at(tmp_path))
    path = tmp_path / "ramps.zarr/slope/zarr.json"
    path.write_text(path.read_text().replace('"m"', '"km"'))
    assert "slope/zarr.json is missing or was changed" in cli("verify", "--root", tmp_path).out


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (r"\"format\":1", r"\"format\":2", "Upgrade spectrove"),
        (r"\"units\":\"m\"", r"\"units\":\"km\"", "does not add up"),
        (r"\"slope\"", r"\"../slope\"", "can't be read"),
    ],
)
def test_an_altered_manifest_is_refused(tmp_path, old, new, message):
    build_source(Ramps(), root_at(tmp_path))
    path = tmp_path / "ramps.zarr/zarr.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(IntegrityError, match=message):
        spectrove.open("ramps", tmp_path)


def test_a_test_store_holds_no_answers(tmp_path):
    build_source(Ramps(role="test"), root_at(tmp_path))
    assert set(spectrove.open("ramps", tmp_path).data_vars) == {"signal"}
    assert set(spectrove.open("ramps", tmp_path, truth=True).data_vars) == {"slope", "clean"}


def test_gated_truth_leaves_no_trace_in_the_public_root(tmp_path):
    public = root_at(tmp_path / "public", private=tmp_path / "private")
    build_source(Ramps(role="test", seed=987654321, truth_access="gated"), public)
    truth = StoredDataset(public, "ramps").truth.manifest
    secrets = ["987654321", truth.salt, *truth.arrays["slope"].shards]
    secrets.append(truth.variable_digests()["slope"])
    everything = b"".join(public.read(key) for key in public.keys())
    assert not [secret for secret in secrets if secret.encode() in everything]
    with pytest.raises(GatedError, match="challenge submit"):
        spectrove.open("ramps", public.path, truth=True)
