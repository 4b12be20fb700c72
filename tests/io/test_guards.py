"""Prediction files that are oversized, cut short, expand hugely or point at other files."""

import functools
import gzip
import json
import os
import tracemalloc
import zlib
from pathlib import Path

import h5py
import numcodecs
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr
from prediction_samples import IDS, SCALARS, SPECTRA, TABLES, read_all, values_for
from servers import web  # noqa: F401

from spectrove.challenge import screening
from spectrove.errors import InputError
from spectrove.io.foreign_zarr import open_zarr
from spectrove.io.roots import root_at
from spectrove.scoring.predictions.writing import extensions, write_predictions

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")
ZEROS = bytes(48 << 20)
BOMB_BYTES = 400 << 20
CHILD_LIMITS = screening.Limits(300_000_000, 120)
OVER_MEMORY = "needs over 300 MB of memory"


def assert_refused(source, expected, message):
    """Refused, and with far less memory than the file would expand to."""
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            read_all(source, expected)
        assert tracemalloc.get_traced_memory()[1] < len(ZEROS) / 2
    finally:
        tracemalloc.stop()


@pytest.fixture
def read_in_child(monkeypatch):
    """Read a file as a challenge reads an entry."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    script = "import prediction_samples; prediction_samples.read_all(source, expected)"

    def read(source, expected):
        work = functools.partial(exec, script, {"source": source, "expected": expected})
        screening.in_child(work, CHILD_LIMITS)

    return read


@functools.cache
def zlib_bomb():
    return zlib.compress(bytes(BOMB_BYTES), 1)


@pytest.mark.parametrize("extension", [".nc", ".zarr", ".parquet"])
def test_an_honest_file_is_within_the_childs_limits(tmp_path, read_in_child, extension):
    write_predictions(tmp_path / f"p{extension}", SCALARS, [values_for(SCALARS)])
    assert read_in_child(tmp_path / f"p{extension}", SCALARS) is None


@pytest.fixture(scope="module", autouse=True)
def _imports_done_before_memory_is_traced(tmp_path_factory):
    folder = tmp_path_factory.mktemp("warm")
    for extension in extensions(SCALARS):
        write_predictions(folder / f"p{extension}", SCALARS, [values_for(SCALARS)])
        read_all(folder / f"p{extension}", SCALARS)


def test_an_oversized_file_is_not_read(web):  # noqa: F811
    with (web.folder / "p.csv").open("wb") as file:
        file.truncate(SCALARS.max_bytes + 1)
    assert_refused(web.folder / "p.csv", SCALARS, "too large")
    with pytest.raises(InputError, match="too large"):
        read_all(f"{web.url}/p.csv", SCALARS)
    assert {request.method for request in web.requests} == {"HEAD"}


@pytest.mark.parametrize("extension", [".csv.gz", ".parquet", ".nc", ".h5"])
def test_a_truncated_file(tmp_path, extension):
    expected, path = TABLES if extension == ".h5" else SCALARS, tmp_path / f"p{extension}"
    write_predictions(path, expected, [values_for(expected)])
    path.write_bytes(path.read_bytes()[:-40])
    assert_refused(path, expected, "truncated")


def test_a_damaged_hdf5_index(tmp_path):
    path = tmp_path / "p.h5"
    write_predictions(path, TABLES, [values_for(TABLES)])
    path.write_bytes(path.read_bytes().replace(b"SNOD", b"LOST"))
    assert_refused(path, TABLES, "damaged")


def test_a_truncated_zarr_chunk(tmp_path):
    write_predictions(tmp_path / "p.zarr", SCALARS, [values_for(SCALARS)])
    chunk = tmp_path / "p.zarr/ch4_ppm/c/0"
    chunk.write_bytes(chunk.read_bytes()[:-9])
    assert_refused(tmp_path / "p.zarr", SCALARS, "truncated")


def test_tables_that_expand(tmp_path):
    (tmp_path / "p.csv.gz").write_bytes(gzip.compress(ZEROS, 1))
    assert_refused(tmp_path / "p.csv.gz", SCALARS, "expands")
    columns = {"record_id": "a", "ch4_ppm": np.zeros(1_000_000), "h2o_ppm": 0.0}
    pd.DataFrame(columns).to_parquet(tmp_path / "rows.parquet")
    assert_refused(tmp_path / "rows.parquet", SCALARS, "expands")
    ids = pa.DictionaryArray.from_arrays(np.zeros(1000, "i4"), ["x" * 100_000])
    table = pa.table({"record_id": ids, "ch4_ppm": np.zeros(1000), "h2o_ppm": np.zeros(1000)})
    pq.write_table(table, tmp_path / "text.parquet", store_schema=False)
    assert_refused(tmp_path / "text.parquet", SCALARS, "over 1024 characters")


# Where an array stands in each kind of HDF5 file, and its shape there.
PLACES = {
    "challenge": (TABLES, "LUTdata", (23, 66)),
    "spektran": (SPECTRA, "predictions/id-00", (40,)),
    "netcdf": (SCALARS, "ch4_ppm", (23,)),
}


def external_link(file, name, shape, secret):
    file[name] = h5py.ExternalLink(secret, "truth")


def soft_link(file, name, shape, secret):
    file["other"] = h5py.ExternalLink(secret, "/")
    file[name] = h5py.SoftLink("/other/truth")


def external_storage(file, name, shape, secret):
    file.create_dataset(name, shape, "u1", external=[(secret, 0, int(np.prod(shape)))])


def virtual(file, name, shape, secret):
    layout = h5py.VirtualLayout(shape, "f8")
    layout[...] = h5py.VirtualSource(secret, "truth", shape)
    file.create_virtual_dataset(name, layout)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("trick", [external_link, soft_link, external_storage, virtual])
def test_hdf5_that_points_at_other_files(tmp_path, place, trick):
    expected, name, shape = PLACES[place]
    with h5py.File(tmp_path / "secret.h5", "w") as file:
        file["truth"] = np.ones(shape)
    with h5py.File(tmp_path / "p.h5", "w") as file:
        if place == "spektran":
            file["predictions/honest"] = np.ones(shape)
        trick(file, name, shape, str(tmp_path / "secret.h5"))
    assert_refused(tmp_path / "p.h5", expected, "could read other files")


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("checksum", [False, True])
def test_an_hdf5_chunk_that_expands(tmp_path, read_in_child, place, checksum):
    expected, name, shape = PLACES[place]
    with h5py.File(tmp_path / "p.h5", "w") as file:
        data = file.create_dataset(
            name, shape, "f4", chunks=shape, compression="gzip", fletcher32=checksum
        )
        data.id.write_direct_chunk((0,) * len(shape), zlib_bomb())
        if place == "netcdf":
            file["h2o_ppm"], file["record_id"] = np.zeros(23), IDS.astype("S")
    if not checksum and place != "netcdf":
        assert_refused(tmp_path / "p.h5", expected, "expands beyond")
        return
    with pytest.raises(InputError, match="damaged" if checksum else OVER_MEMORY):
        read_in_child(tmp_path / "p.h5", expected)


@pytest.mark.parametrize("place", PLACES)
def test_hdf5_that_declares_more_than_it_stores(tmp_path, place):
    expected, name, shape = PLACES[place]
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset(name, (10**6, 10**6), "f4", chunks=(100, 100))
    assert_refused(tmp_path / "huge.h5", expected, "never written|too large")
    with h5py.File(tmp_path / "chunk.h5", "w") as file:
        chunks = (*shape[:-1], 10**7)
        file.create_dataset(name, shape, "f4", chunks=chunks, maxshape=[None] * len(shape))
    assert_refused(tmp_path / "chunk.h5", expected, "chunks far larger")


def test_hdf5_whose_writer_stopped_early(tmp_path):
    with h5py.File(tmp_path / "p.h5", "w") as file:
        file.create_dataset("LUTdata", (23, 66), "f4", chunks=(4, 66))[:8] = 1
    assert_refused(tmp_path / "p.h5", TABLES, "never written")


def test_netcdf_with_wide_texts(tmp_path):
    with h5py.File(tmp_path / "p.nc", "w") as file:
        file["record_id"] = np.array([b"x" * 2000] * 23)
    assert_refused(tmp_path / "p.nc", SCALARS, "neither numbers nor short texts")


def test_netcdf_whose_texts_all_point_at_one_long_text(tmp_path, read_in_child):
    with h5py.File(tmp_path / "p.nc", "w") as file:
        file["record_id"] = np.array(["x" * 10**6] + [""] * 999, dtype=h5py.string_dtype())
        file["ch4_ppm"] = file["h2o_ppm"] = np.zeros(1000)
        offset = file["record_id"].id.get_offset()
    with (tmp_path / "p.nc").open("r+b") as file:
        file.seek(offset)
        file.write(file.read(16) * 999)
    with pytest.raises(InputError, match=OVER_MEMORY):
        read_in_child(tmp_path / "p.nc", SCALARS)


def save_zarr(path, encoding=None, **options):
    arrays = {name: ("record", values) for name, values in values_for(SCALARS).items()}
    xr.Dataset(arrays, {"record_id": ("record", IDS)}).to_zarr(
        path, encoding={"ch4_ppm": encoding or {}}, **options
    )
    return path


def edit_json(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def test_a_lost_zarr_chunk_is_not_read_as_zeros(tmp_path):
    store = save_zarr(tmp_path / "p.zarr", {"chunks": (12,), "fill_value": 0.0})
    (store / "ch4_ppm/c/1").unlink()
    assert_refused(store, SCALARS, "would read as zeros")


def test_zarr_with_links_or_paths_that_lead_out(tmp_path):
    secret, store = save_zarr(tmp_path / "secret.zarr"), save_zarr(tmp_path / "link.zarr")
    (store / "ch4_ppm/c/0").unlink()
    (store / "ch4_ppm/c/0").symlink_to(secret / "ch4_ppm/c/0")
    assert_refused(store, SCALARS, "could read other files")

    def lead_out(document):
        arrays = document["consolidated_metadata"]["metadata"]
        arrays[".."] = arrays["ch4_ppm"]

    edit_json(save_zarr(tmp_path / "path.zarr") / "zarr.json", lead_out)
    with pytest.raises(InputError, match=r"path|'\.\.'"):
        read_all(tmp_path / "path.zarr", SCALARS)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"compressor": {"id": "pickle"}}, "pickle"),
        ({"filters": [{"id": "base64"}]}, "codecs base64"),
        ({"filters": [{"id": "zlib"}]}, "just one"),
        ({"shape": [10**10]}, "too large"),
        ({"chunks": [10**10]}, "chunks far larger"),
        ({"dtype": "|S100000", "fill_value": None}, "neither numbers"),
    ],
)
def test_zarr_with_harmful_metadata(tmp_path, change, message):
    store = save_zarr(tmp_path / "p.zarr", zarr_format=2, consolidated=False)
    edit_json(store / "ch4_ppm/.zarray", lambda document: document.update(change))
    assert_refused(store, SCALARS, message)


@pytest.mark.parametrize("codec", [numcodecs.Zstd(), numcodecs.Blosc("zstd"), numcodecs.GZip()])
def test_a_zarr_chunk_that_expands(tmp_path, read_in_child, codec):
    store = save_zarr(
        tmp_path / "p.zarr", {"compressors": codec, "chunks": (10**6,)}, zarr_format=2
    )
    (store / "ch4_ppm/0").write_bytes(codec.encode(bytes(BOMB_BYTES)))
    with pytest.raises(InputError, match=OVER_MEMORY):
        read_in_child(store, SCALARS)


def test_a_zarr_chunk_that_declares_a_terabyte(tmp_path, read_in_child):
    store = save_zarr(tmp_path / "p.zarr", {"compressors": numcodecs.Zstd()}, zarr_format=2)
    header = b"\x28\xb5\x2f\xfd\xc0\x00" + (1 << 40).to_bytes(8, "little")
    (store / "ch4_ppm/0").write_bytes(header + b"\x09\x00\x00x")
    with pytest.raises(InputError, match=f"{OVER_MEMORY}|damaged"):
        read_in_child(store, SCALARS)


@pytest.mark.parametrize("is_own", [False, True])
def test_a_blosc_chunk_that_is_cut_short(tmp_path, is_own):
    store = save_zarr(tmp_path / "p.zarr", {"compressors": numcodecs.Blosc()}, zarr_format=2)
    (store / "ch4_ppm/0").write_bytes((store / "ch4_ppm/0").read_bytes()[:-9])
    with pytest.raises(InputError, match="ch4_ppm/0 is empty or truncated"):
        open_zarr(root_at(store)).load() if is_own else read_all(store, SCALARS)


def test_a_chunk_that_expands_inside_a_shard(tmp_path, read_in_child):
    import google_crc32c

    store = save_zarr(tmp_path / "p.zarr", {"chunks": (12,), "shards": (24,)})
    bomb = numcodecs.Zstd().encode(bytes(BOMB_BYTES))
    index = np.array([[0, len(bomb)]] * 2, "<u8").tobytes()
    checksum = google_crc32c.value(index).to_bytes(4, "little")
    (store / "ch4_ppm/c/0").write_bytes(bomb + index + checksum)
    with pytest.raises(InputError, match=OVER_MEMORY):
        read_in_child(store, SCALARS)


def test_zarr_text_that_declares_a_billion_items(tmp_path, read_in_child):
    store = save_zarr(tmp_path / "p.zarr")
    (store / "record_id/c/0").write_bytes(numcodecs.Zstd().encode((10**9).to_bytes(4, "little")))
    with pytest.raises(InputError, match=OVER_MEMORY):
        read_in_child(store, SCALARS)


def varint(number, length):
    """In Thrift's zigzag form, padded to a length."""
    digits = [2 * number >> 7 * place & 0x7F for place in range(length)]
    return bytes([digit | 0x80 for digit in digits[:-1]] + digits[-1:])


def test_parquet_whose_footer_understates_its_pages(tmp_path, read_in_child):
    path, ids = tmp_path / "p.parquet", ["x" * BOMB_BYTES, *IDS[1:]]
    table = pa.table({"record_id": ids, **values_for(SCALARS)})
    pq.write_table(table, path, compression="zstd", write_statistics=False)
    assert_refused(path, SCALARS, "expands to")
    size = pq.read_metadata(path).row_group(0).column(0).total_uncompressed_size
    path.write_bytes(path.read_bytes().replace(varint(size, 5), varint(1000, 5)))
    assert pq.read_metadata(path).row_group(0).column(0).total_uncompressed_size == 1000
    with pytest.raises(InputError, match=OVER_MEMORY):
        read_in_child(path, SCALARS)


def test_parquet_whose_footer_claims_a_million_entries(tmp_path):
    footer = b"\x15\x02\x19\xfc" + varint(499_999, 3) + bytes(100)
    (tmp_path / "p.parquet").write_bytes(
        b"PAR1" + footer + len(footer).to_bytes(4, "little") + b"PAR1"
    )
    assert_refused(tmp_path / "p.parquet", SCALARS, "Exceeded size limit")
