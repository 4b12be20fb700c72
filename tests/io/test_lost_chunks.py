"""Chunks that are lost or were never written are not read as data, and whole files are read."""

import functools
import http.server
import subprocess
import sys
import threading

import h5netcdf
import numpy as np
import pytest
import xarray as xr
import zarr
from prediction_samples import GRID, IDS, SCALARS, read_all
from servers import web  # noqa: F401
from zarr.codecs import BloscCodec, BytesCodec, ShardingCodec, ZstdCodec

from spectrove.errors import InputError
from spectrove.io.files import readable
from spectrove.io.foreign_zarr import open_zarr
from spectrove.io.roots import root_at

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata", "ignore:saving variable")
PACKED = {"dtype": "int16", "scale_factor": 0.5, "add_offset": 200.0}


def grid():
    axes = {"time": np.arange(5), "lat": np.arange(3.0), "lon": np.arange(4.0)}
    return xr.Dataset({"sst": (tuple(axes), 271 + np.arange(60.0).reshape(5, 3, 4))}, axes)


def own(store):
    return xr.decode_cf(open_zarr(root_at(store))).sst.to_numpy()


def as_prediction(store):
    return read_all(store, GRID)[1]["sst"]


@pytest.mark.parametrize("read", [own, as_prediction])
@pytest.mark.parametrize(
    ("zarr_format", "encoding", "is_missing"),
    [
        (3, PACKED | {"_FillValue": -32768}, False),
        (3, PACKED | {"_FillValue": -32768, "fill_value": -32768}, True),
        (3, {"dtype": "int32"}, False),
        (3, {"_FillValue": -999.0, "fill_value": -999.0}, True),
        (3, {"fill_value": -999.0}, False),
        (3, {"fill_value": np.nan}, True),
        (2, PACKED, False),
        (2, PACKED | {"_FillValue": -32768}, True),
    ],
)
@pytest.mark.parametrize("loss", ["chunk", "inner chunk"])
def test_a_lost_zarr_chunk_is_missing_or_refused(
    tmp_path, read, zarr_format, encoding, is_missing, loss
):
    store, encoding = tmp_path / "a.zarr", encoding | {"chunks": (1, 3, 4)}
    if zarr_format == 3 and loss == "inner chunk":
        encoding["shards"] = (3, 3, 4)  # The last one overhangs.
    grid().to_zarr(store, zarr_format=zarr_format, encoding={"sst": encoding})
    np.testing.assert_array_equal(read(store), grid().sst)
    array = zarr.open_array(store / "sst")
    array[4] = array.fill_value or 0  # Zarr deletes such a chunk.
    if is_missing:
        assert np.isnan(read(store)).all(axis=(1, 2)).tolist() == [False] * 4 + [True]
    else:
        with pytest.raises(InputError, match=r"sst/\S+ is missing.*write_empty_chunks"):
            read(store)


@pytest.mark.parametrize("read", [own, as_prediction])
def test_zeros_that_zarr_leaves_out_of_coordinates_are_read(tmp_path, read):
    mask = (("lat", "lon"), np.zeros((3, 4), "i1"))
    whole = grid().assign_coords(number=0, level=[0], unused=mask)
    whole.to_zarr(tmp_path / "a.zarr", encoding={"time": {"chunks": (1,)}})
    assert not (tmp_path / "a.zarr/time/c/0").exists()
    np.testing.assert_array_equal(read(tmp_path / "a.zarr"), whole.sst)


@pytest.mark.parametrize("lost", [0, 2])
def test_a_lost_time_is_not_read_as_the_epoch(tmp_path, lost):
    later = grid().assign_coords(time=40_000 + np.arange(5))
    later.to_zarr(tmp_path / "a.zarr", encoding={"time": {"chunks": (1,)}})
    (tmp_path / f"a.zarr/time/c/{lost}").unlink()
    with pytest.raises(InputError, match=f"time/c/{lost} is missing"):
        own(tmp_path / "a.zarr")


def test_zarr_on_a_web_server_that_lists_no_folders(web):  # noqa: F811
    grid().to_zarr(web.folder / "a.zarr")
    np.testing.assert_array_equal(own(f"{web.url}/a.zarr"), grid().sst)
    grid().to_zarr(web.folder / "b.zarr", consolidated=False)
    with pytest.raises(InputError, match="consolidate_metadata"):
        own(f"{web.url}/b.zarr")


@pytest.mark.parametrize("unlimited", [False, True])
@pytest.mark.parametrize("fill", [None, -999.0])
def test_unwritten_values_of_one_dimension_are_missing_or_refused(tmp_path, unlimited, fill):
    path = tmp_path / "p.nc"
    whole = xr.Dataset({"h2o_ppm": ("record", np.ones(23))}, {"record_id": ("record", IDS)})
    whole.to_netcdf(path, engine="h5netcdf", unlimited_dims=["record"] * unlimited)
    with h5netcdf.File(path, "r+") as file:
        file.create_variable("unused_flag", ("record",), "i1")
        file.create_variable("ch4_ppm", ("record",), "f8", chunks=(12,), fillvalue=fill)[:12] = 1
        if unlimited:
            file._h5file["ch4_ppm"].resize((12,))
    if fill:
        assert np.isnan(read_all(path, SCALARS)[1]["ch4_ppm"]).sum() == 11
    else:
        with pytest.raises(InputError, match="ch4_ppm was never written in full"):
            read_all(path, SCALARS)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_zarr_on_a_web_server_whose_listings_are_pages(tmp_path, zarr_format):
    grid().to_zarr(tmp_path / "a.zarr", consolidated=False, zarr_format=zarr_format)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            values = own(f"http://127.0.0.1:{server.server_port}/a.zarr")
        finally:
            server.shutdown()
    np.testing.assert_array_equal(values, grid().sst)


def test_nothing_is_printed_at_exit_after_a_refused_chunk(tmp_path):
    counts = xr.Dataset({"n": ("x", np.arange(1, 401))})
    counts.to_zarr(tmp_path / "a.zarr", encoding={"n": {"chunks": (1,)}})
    (tmp_path / "a.zarr/n/c/0").unlink()
    script = (
        "from spectrove.io.foreign_zarr import open_zarr\n"
        "from spectrove.io.roots import root_at\n"
        "from spectrove.io.array_checks import UnwrittenError\n"
        "try: open_zarr(root_at('a.zarr')).load()\n"
        "except UnwrittenError: print('refused')"
    )
    ran = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (ran.stdout.strip(), ran.stderr) == (b"refused", b"")


@pytest.mark.parametrize("read", [own, as_prediction])
@pytest.mark.parametrize("location", ["start", "end"])
@pytest.mark.parametrize("compressor", [[], [BloscCodec(clevel=0)], [ZstdCodec()]])
@pytest.mark.parametrize("lost", [9, 96 + 16])
def test_a_truncated_shard_is_refused(tmp_path, read, location, compressor, lost):
    store, inner = tmp_path / "a.zarr", [BytesCodec(), *compressor]
    shards = ShardingCodec(chunk_shape=(1, 3, 4), codecs=inner, index_location=location)
    encoding = {"chunks": (3, 3, 4), "serializer": shards, "compressors": None}
    grid().to_zarr(store, encoding={"sst": encoding})
    np.testing.assert_array_equal(read(store), grid().sst)
    (shard := store / "sst/c/0/0/0").write_bytes(shard.read_bytes()[:-lost])
    with pytest.raises(InputError, match="truncated"), readable("a.zarr", "Zarr"):
        read(store)


def test_a_chunk_of_the_users_own_store_may_be_large(tmp_path):
    data = xr.Dataset({"sst": ("x", np.ones(70_000_000, "i1"))})
    data.to_zarr(
        tmp_path / "a.zarr", encoding={"sst": {"chunks": (70_000_000,), "compressors": None}}
    )
    assert own(tmp_path / "a.zarr").all()
