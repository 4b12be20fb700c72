"""Sources that are damaged, or lie on a server."""

import functools
import hashlib
import http.server
import subprocess
import sys
import threading

import h5netcdf
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from servers import bucket, s3, web  # noqa: F401

from spectrove.contracts.terms import FileSettings
from spectrove.documents import content_hash
from spectrove.errors import InputError, SpectroveError
from spectrove.geo.calendars import GREGORIAN
from spectrove.io.file_hash import file_hash
from spectrove.tasks.reading import FileVariable

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")

VALUES = np.random.default_rng(0).integers(1, 50, (12, 20, 30)).astype(float)
DATA = xr.Dataset(
    {"x": (("time", "lat", "lon"), VALUES)},
    {"time": pd.date_range("2001", periods=12), "lat": np.arange(20.0), "lon": np.arange(30.0)},
)
CHUNKS = {"chunks": (4, 20, 30)}


def read(url, **keys):
    field = FileVariable(str(url), "target", FileSettings(**keys), "x").field("", GREGORIAN, None)
    return field.values if hasattr(field, "values") else field.at(field.times)


def test_a_lost_chunk_of_packed_zarr_is_no_data(tmp_path):
    packing = {"dtype": "int16", "scale_factor": 0.5, "_FillValue": -32767}
    DATA.to_zarr(tmp_path / "a.zarr", encoding={"x": CHUNKS | packing})
    (tmp_path / "a.zarr/x/c/1/0/0").unlink()
    with pytest.raises(InputError, match=r"x/c/1/0/0 is missing.*target\.sparse"):
        read(tmp_path / "a.zarr")
    assert not read(tmp_path / "a.zarr", sparse=True)[4:8].any()


def test_a_chunk_that_is_all_gaps_may_be_absent(tmp_path):
    data = DATA.where(DATA.time.dt.day > 4)
    data.to_zarr(tmp_path / "a.zarr", encoding={"x": CHUNKS})
    assert not (tmp_path / "a.zarr/x/c/0/0/0").exists()
    np.testing.assert_array_equal(read(tmp_path / "a.zarr"), data.x)


@pytest.mark.parametrize("unwritten", ["x", "lat"])
def test_an_unwritten_part_of_a_column_is_no_data(unwritten, tmp_path):
    with h5netcdf.File(tmp_path / "a.nc", "w") as file:
        file.dimensions["obs"] = 40
        for name in ("time", "lat", "lon", "x"):
            stop = 30 if name == unwritten else 40
            file.create_variable(name, ("obs",), float, chunks=(10,))[:stop] = np.arange(stop)
        file["time"].attrs["units"] = "days since 2001-01-01"
    with pytest.raises(InputError, match=f"{unwritten} was never written"):
        read(tmp_path / "a.nc")


def test_damage_that_shows_late_is_refused(tmp_path):
    DATA.to_zarr(tmp_path / "a.zarr", encoding={"x": CHUNKS})
    (tmp_path / "a.zarr/x/c/1/0/0").write_bytes(b"no chunk")
    with pytest.raises(InputError, match=r"a\.zarr can't be read"):
        read(tmp_path / "a.zarr")


@pytest.mark.parametrize("rows", [1, 20])
def test_cdf5_is_read_unless_it_is_truncated(rows, tmp_path):
    data = DATA.isel(lat=slice(rows), lon=slice(rows))
    data.to_netcdf(tmp_path / "a.nc", format="NETCDF3_64BIT_DATA", engine="netcdf4")
    np.testing.assert_array_equal(read(tmp_path / "a.nc"), data.x)
    (tmp_path / "cut.nc").write_bytes((tmp_path / "a.nc").read_bytes()[:-8])
    with pytest.raises(InputError, match="truncated"):
        read(tmp_path / "cut.nc")


@pytest.mark.parametrize(
    ("version", "layout"),
    [(2, CHUNKS), (3, CHUNKS), (3, {"chunks": (2, 20, 30), "shards": (4, 20, 30)})],
)
def test_a_store_has_one_hash_wherever_it_lies(version, layout, web):  # noqa: F811
    path, data = web.folder / "a.zarr", DATA.where(DATA.time.dt.day > 4).assign_coords(level=2)
    data.to_zarr(path, zarr_format=version, encoding={"x": layout})
    files = [file for file in path.rglob("*") if file.is_file()]
    expected = content_hash(
        {
            str(file.relative_to(path)): hashlib.sha256(file.read_bytes()).hexdigest()
            for file in files
        }
    )
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=web.folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as listing:
        threading.Thread(target=listing.serve_forever, args=(0.02,), daemon=True).start()
        for folder in (web.folder, web.url, f"http://127.0.0.1:{listing.server_port}"):
            assert file_hash(f"{folder}/a.zarr") == expected
            np.testing.assert_array_equal(read(f"{folder}/a.zarr"), data.x)
        listing.shutdown()


def test_a_store_whose_files_cannot_be_found_has_no_hash(web):  # noqa: F811
    DATA.to_zarr(web.folder / "a.zarr", consolidated=False)
    with pytest.raises(SpectroveError, match="consolidate"):
        file_hash(f"{web.url}/a.zarr")


@pytest.mark.parametrize("name", ["a.zarr", "a.nc"])
def test_a_server_may_fail_once(name, web):  # noqa: F811
    DATA.to_zarr(web.folder / "a.zarr")
    DATA.to_netcdf(web.folder / "a.nc", engine="h5netcdf")
    web.fail_once_each(503)
    np.testing.assert_array_equal(read(f"{web.url}/{name}"), VALUES)


READ = """
import sys
from spectrove.contracts.terms import FileSettings
from spectrove.io.file_hash import file_hash
from spectrove.tasks.reading import FileVariable
files = [FileVariable(url, "target", FileSettings(), "x") for url in sys.argv[1:]]
for file in files:
    field = file.field("", file.calendar, None)
    print(file_hash(file.url), field.at(field.times).sum())
"""


def test_a_stranger_reads_a_public_bucket_and_exits(s3, bucket, tmp_path, monkeypatch):  # noqa: F811
    import s3fs

    DATA.to_zarr(tmp_path / "a.zarr", encoding={"x": CHUNKS})
    DATA.to_netcdf(tmp_path / "a.nc", engine="h5netcdf")
    s3fs.S3FileSystem().put(f"{tmp_path}/", f"{bucket}/", recursive=True)
    s3.make_public(bucket, listing=False)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    names = ["a.zarr", "a.nc"]
    command = [sys.executable, "-c", READ, *(f"{bucket}/{name}" for name in names)]
    expected = [f"{file_hash(str(tmp_path / name))} {VALUES.sum()}" for name in names]
    assert subprocess.check_output(command, text=True).splitlines() == expected
