import fcntl
import itertools

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from prediction_samples import (
    GRID,
    IDS,
    SCALARS,
    SPECTRA,
    TABLES,
    WAVELENGTHS,
    assert_holds,
    read_all,
    values_for,
)
from servers import bucket, s3, web  # noqa: F401

from spectrove.errors import InputError, MissingError
from spectrove.geo.calendars import seconds
from spectrove.io.roots import root_at
from spectrove.scoring.predictions.datatypes import Expected, VariableSpec
from spectrove.scoring.predictions.writing import extensions, write_predictions, write_template

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")
KINDS = {"scalars": SCALARS, "spectra": SPECTRA, "tables": TABLES, "grid": GRID}
EVERY_FORMAT = [(kind, each) for kind in KINDS for each in extensions(KINDS[kind])]


def in_blocks(values):
    return [
        {name: each[at : at + 4] for name, each in values.items()}
        for at in range(0, len(next(iter(values.values()))), 4)
    ]


def dataset_of(expected, values):
    arrays = {name: (expected.variables[name].dims, each) for name, each in values.items()}
    return xr.Dataset(arrays, {"record_id": ("record", IDS)})


@pytest.mark.parametrize(("kind", "extension"), EVERY_FORMAT)
def test_what_is_written_is_read_back(tmp_path, kind, extension):
    expected, path = KINDS[kind], tmp_path / f"model{extension}"
    values = values_for(expected)
    write_predictions(path, expected, in_blocks(values), runtime=1.5)
    found = assert_holds(path, expected, values)
    assert found.runtime == (1.5 if extension in (".h5", ".nc", ".zarr") else None)
    assert [each.name for each in tmp_path.iterdir()] == [path.name]


@pytest.mark.parametrize("extension", [".nc", ".zarr"])
def test_a_template_opens_in_xarray_with_its_coordinates(tmp_path, extension):
    write_template(tmp_path / f"grid{extension}", GRID)
    write_template(tmp_path / f"scalars{extension}", SCALARS)
    with xr.open_dataset(tmp_path / f"grid{extension}") as grid:
        assert grid.sst.isnull().all()
        assert grid.sst.units == "K"
        assert grid.time[1] == np.datetime64("1970-01-02")
    with xr.open_dataset(tmp_path / f"scalars{extension}") as scalars:
        assert list(scalars.ch4_ppm.record_id.values) == list(IDS)


def test_nothing_is_overwritten_unasked_or_left_half_written(tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text("precious")
    with pytest.raises(InputError, match="exists"):
        write_template(path, SCALARS)
    with pytest.raises(InputError, match="for 4 rows"):
        write_predictions(path, SCALARS, in_blocks(values_for(SCALARS))[:1], replace=True)
    assert path.read_text() == "precious"
    (tmp_path / "notes.zarr").mkdir()
    (tmp_path / "notes.zarr/note").write_text("precious")
    with pytest.raises(InputError, match="folder of other files"):
        write_predictions(tmp_path / "notes.zarr", SCALARS, [values_for(SCALARS)], replace=True)
    with pytest.raises(InputError, match=r"one of \.h5, \.parquet, \.nc, \.zarr"):
        write_template(tmp_path / "spectra.csv", SPECTRA)


@pytest.mark.parametrize("extension", [".csv", ".zarr", ".nc"])
def test_predictions_at_a_url(bucket, web, extension):  # noqa: F811
    values = values_for(SCALARS)
    write_predictions(f"{bucket}/p{extension}", SCALARS, [values])
    assert_holds(f"{bucket}/p{extension}", SCALARS, values)
    write_predictions(web.folder / f"p{extension}", SCALARS, [values])
    assert_holds(f"{web.url}/p{extension}", SCALARS, values)
    with pytest.raises(MissingError):
        read_all(f"{web.url}/absent{extension}", SCALARS)


@pytest.mark.parametrize("place", ["disk", "bucket"])
@pytest.mark.parametrize("step", ["remove_files", "remove", "copy"])
def test_a_zarr_store_is_whole_in_place_or_beside_it(request, monkeypatch, tmp_path, place, step):
    url = tmp_path if place == "disk" else request.getfixturevalue("bucket")
    folder, old = root_at(url), values_for(SCALARS)
    new = {name: values + 1 for name, values in old.items()}
    write_predictions(f"{url}/p.zarr", SCALARS, [old])
    original = getattr(type(folder), step)

    def stopping(*arguments):
        original(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(type(folder), step, stopping)
        with pytest.raises(KeyboardInterrupt):
            write_predictions(f"{url}/p.zarr", SCALARS, [new], replace=True)
    with pytest.raises(MissingError):
        read_all(f"{url}/p.zarr", SCALARS)
    assert_holds(f"{url}/{folder.children()[-1]}", SCALARS, new)
    write_predictions(f"{url}/p.zarr", SCALARS, [new], replace=True)
    assert_holds(f"{url}/p.zarr", SCALARS, new)
    assert folder.children() == ["p.zarr"]


def test_pandas_objects():
    values = values_for(SCALARS)
    frame = pd.DataFrame({"Record ID": IDS, **values, "note": "x"})
    assert_holds(frame, SCALARS, values)
    assert_holds(frame.set_index("Record ID"), SCALARS, values)
    assert_holds(pd.DataFrame(values, index=IDS), SCALARS, values)
    one = Expected({"ch4_ppm": VariableSpec(("record",))}, {"record": 23})
    assert_holds(pd.Series(values["ch4_ppm"], IDS), one, {"ch4_ppm": values["ch4_ppm"]})
    spectra = values_for(SPECTRA)
    assert_holds(pd.DataFrame(spectra["absorbance_clean"], IDS), SPECTRA, spectra)
    assert_holds(pd.Series(list(spectra["absorbance_clean"]), IDS), SPECTRA, spectra)
    with pytest.raises(InputError, match="no column record_id"):
        read_all(pd.DataFrame(values), SCALARS)
    with pytest.raises(InputError, match="ndarray"):
        read_all(values["ch4_ppm"], one)


def test_ids_may_be_an_unnamed_index_but_row_numbers_are_none(tmp_path):
    values = {name: np.arange(23) / 4 for name in SCALARS.variables}
    frame = pd.DataFrame(values, index=IDS)
    frame.to_parquet(tmp_path / "p.parquet")
    frame.to_csv(tmp_path / "p.csv")
    for source in (
        tmp_path / "p.parquet",
        tmp_path / "p.csv",
        pd.read_csv(tmp_path / "p.csv"),
        frame.set_axis([each.encode() for each in IDS]),
        frame.set_axis(pd.CategoricalIndex(IDS)),
    ):
        assert_holds(source, SCALARS, values)
    pd.DataFrame(values).to_csv(tmp_path / "p.csv")
    with pytest.raises(InputError, match="no column record_id"):
        read_all(tmp_path / "p.csv", SCALARS)


@pytest.mark.parametrize("header", ["Latitude;lon;time;platform_id", "lat;Long;Date;Station"])
def test_a_table_of_points_brings_their_places(tmp_path, header):
    (tmp_path / "p.csv").write_text(f"{header};SST\n1,5;2;2024-01-31;buoy;290,5\n")
    found, values = read_all(
        tmp_path / "p.csv", Expected({"sst": VariableSpec(("obs",))}, {"obs": 1})
    )
    assert (values["sst"], found.coordinates["lat"].values) == (290.5, 1.5)
    assert found.coordinates["time"].values == np.datetime64("2024-01-31")
    assert list(found.coordinates) == ["lat", "lon", "time", "platform_id"]


def test_xarray_objects_in_any_order_and_under_other_names():
    values = values_for(SPECTRA)
    dataset = dataset_of(SPECTRA, values)
    assert_holds(dataset.transpose().chunk(record=5), SPECTRA, values)
    assert_holds(dataset.absorbance_clean.rename("guess"), SPECTRA, values)
    assert_holds(dataset.swap_dims(record="record_id").rename(sample="x"), SPECTRA, values)
    assert_holds(
        xr.DataArray(values["absorbance_clean"], {"record": IDS}, ["record", "n"]), SPECTRA, values
    )
    assert_holds(dataset.assign_coords(record=IDS[::-1]), SPECTRA, values)
    truth = dataset.set_coords("absorbance_clean").absorbance_clean
    assert_holds(2 * truth, SPECTRA, {"absorbance_clean": 2 * values["absorbance_clean"]})
    with pytest.raises(InputError, match="no record_id"):
        read_all(dataset.drop_vars("record_id"), SPECTRA)
    with pytest.raises(InputError, match="wrong shape"):
        read_all(dataset.isel(sample=slice(39)), SPECTRA)
    with pytest.raises(InputError, match="no variable absorbance_clean, but raw_scan"):
        read_all(dataset.rename(absorbance_clean="raw_scan"), SPECTRA)


def test_a_tables_own_order_is_never_passed_over():
    values = values_for(TABLES)
    dataset, backwards = dataset_of(TABLES, values), {"record": slice(None, None, -1)}
    assert_holds(dataset.rename(record_id="id").isel(backwards), TABLES, values)
    numbered = dataset.drop_vars("record_id").assign_coords(record=range(23))
    assert_holds(numbered, TABLES, values)
    with pytest.raises(InputError, match="not in order"):
        read_all(numbered.isel(backwards), TABLES)
    bands = dataset.rename(wavelength="band").assign_coords(wavelength=("band", WAVELENGTHS[::-1]))
    assert read_all(bands, TABLES)[0].coordinates["wavelength"].values[0] == 2500


@pytest.mark.parametrize("oddity", ["none", "stamped at the end", "cut short"])
def test_a_netcdf_field_reads_as_xarray_opens_it(tmp_path, oddity):
    edges = pd.date_range("2000", periods=6, freq="MS")
    coords = {"time": edges[1:], "lat": np.arange(3.0), "lon": np.arange(4.0)}
    dataset = xr.Dataset({"sst": (list(coords), values_for(GRID)["sst"])}, coords)
    if oddity == "stamped at the end":
        dataset["edges"] = ("time", "side"), np.column_stack([edges[:-1], edges[1:]])
        dataset.time.encoding.update(bounds="edges", units="days since 2000-01-01")
    dataset.to_netcdf(path := tmp_path / "p.nc", engine="h5netcdf", unlimited_dims=["time"])
    if oddity == "cut short":
        with h5py.File(path, "a") as file:
            file["sst"].resize(4, axis=0)
    with xr.open_dataset(path, engine="h5netcdf") as opened:
        (ours, read), (theirs, wanted) = (read_all(each, GRID) for each in (path, opened))
    np.testing.assert_array_equal(read["sst"], wanted["sst"])
    np.testing.assert_array_equal(*(seconds(x.coordinates["time"].values) for x in (ours, theirs)))


def test_a_grid_gets_our_names_and_keeps_its_members():
    coords = {
        "latitude": [2.0, 1, 0],
        "longitude": np.arange(4.0),
        "time": pd.date_range("2000", periods=5),
    }
    field = xr.DataArray(
        np.ones((2, 3, 4, 5)), coords, ["member", *coords], attrs={"units": "degC"}
    )
    for source in (field, field.to_series()):
        found, _ = read_all(source, GRID)
        assert set(found.variables["sst"].dims) == {"member", "lat", "lon", "time"}
    assert read_all(field, GRID)[0].variables["sst"] == VariableSpec(
        ("member", "lat", "lon", "time"), "degC"
    )


SAVED_BY_XARRAY = {
    "netcdf3": lambda data, path: data.to_netcdf(path, engine="scipy"),
    "netcdf4": lambda data, path: data.to_netcdf(path, engine="h5netcdf"),
    "deflated": lambda data, path: data.to_netcdf(
        path, engine="h5netcdf", encoding={"absorbance_clean": {"zlib": True, "fletcher32": True}}
    ),
    "zarr2": lambda data, path: data.to_zarr(path, zarr_format=2),
    "zarr3": lambda data, path: data.to_zarr(path, consolidated=False),
    "shards": lambda data, path: data.to_zarr(
        path, encoding={"absorbance_clean": {"chunks": (2, 40), "shards": (8, 40)}}
    ),
}


@pytest.mark.parametrize("way", SAVED_BY_XARRAY)
def test_files_that_xarray_saves(tmp_path, way):
    values = values_for(SPECTRA)
    SAVED_BY_XARRAY[way](dataset_of(SPECTRA, values), tmp_path / "no-extension")
    assert_holds(tmp_path / "no-extension", SPECTRA, values)


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_spektran_spectra_stored_in_mixed_ways(tmp_path, libver):
    values = values_for(SPECTRA)
    ways = itertools.cycle(
        [
            {"dtype": "f8"},
            {"dtype": "f4"},
            {"dtype": ">f8"},
            {"dtype": "f8"},
            {"compression": "gzip"},
            {"compression": "lzf"},
        ]
    )
    with h5py.File(tmp_path / "p.h5", "w", libver=libver) as file:
        for record, spectrum, way in zip(IDS, values["absorbance_clean"], ways, strict=False):
            file.create_dataset(f"predictions/{record}", data=spectrum, **way)
    assert_holds(tmp_path / "p.h5", SPECTRA, values)
    with h5py.File(tmp_path / "p.h5", "a") as file:
        file["predictions/short"] = np.zeros(39)
    with pytest.raises(InputError, match=r"short has the shape \(39,\)"):
        read_all(tmp_path / "p.h5", SPECTRA)


def test_a_file_that_its_writer_has_not_closed_is_refused(tmp_path):
    with h5py.File(path := tmp_path / "p.h5", "w"), pytest.raises(InputError, match="still open"):
        read_all(path, SPECTRA)
    with path.open("rb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)  # As HDF5 does in another process.
        with pytest.raises(InputError, match="still open"):
            read_all(path, SPECTRA)


def save_lut(path, data, attrs=(), wvl=None, **options):
    with h5py.File(path, "w", userblock_size=options.pop("userblock_size", 0)) as file:
        file.create_dataset("LUTdata", data=data, **options)
        file.attrs.update(dict(attrs))
        if wvl is not None:
            file["wvl"] = wvl
    return path


@given(
    axes=st.sampled_from([(0, 1), (1, 0), *itertools.permutations(range(3))]),
    chunk=st.none() | st.integers(1, 6),
    filters=st.sampled_from(
        [
            {},
            {"compression": "gzip"},
            {"compression": "gzip", "shuffle": True},
            {"compression": "lzf"},
            {"compression": "gzip", "fletcher32": True},
        ]
    ),
    dtype=st.sampled_from(["<f4", ">f4", "<f8"]),
    step=st.integers(1, 30),
)
def test_challenge_files_in_every_layout(tmp_path_factory, axes, chunk, filters, dtype, step):
    values = values_for(TABLES)
    blocks = np.stack(list(values.values()), axis=1)
    data = (blocks if len(axes) == 3 else blocks.reshape(23, -1)).transpose(axes)
    storage = {"chunks": (chunk,) * len(axes), **filters} if chunk else {}
    path = tmp_path_factory.mktemp("lut") / "m_A1.h5"
    save_lut(path, data, {"runtime": [2]}, dtype=dtype, **storage)
    assert assert_holds(path, TABLES, values, step=step).runtime == 2


def test_outnames_gives_the_order_of_blocks_and_six_arrays_will_do(tmp_path):
    values = values_for(TABLES)
    names = sorted(values)
    data = np.hstack([values[name] for name in names])
    save_lut(tmp_path / "a.h5", data, {"outnames": np.bytes_(",".join(names))}, userblock_size=512)
    with (tmp_path / "a.h5").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    assert_holds(tmp_path / "a.h5", TABLES, values)
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file.update({name: each.T for name, each in values.items()})
    assert_holds(tmp_path / "b.h5", TABLES, values)


@pytest.mark.parametrize(
    ("shape", "extra", "message"),
    [
        ((22, 66), {}, "22 records, and the split has 23"),
        ((23, 72), {}, "another wavelength grid, of 12 points"),
        ((23, 72), {"wvl": np.linspace(400, 2500, 12)}, "another wavelength grid"),
        ((23, 11), {}, "not the six functions"),
        ((23, 6 * 2381), {}, "is for scenario B"),
        ((23, 66), {"wvl": np.linspace(2000, 2100, 11)}, "is for scenario B"),
        ((7,), {}, "wrong shape"),
        ((23, 66), {"attrs": {"runtime": "fast"}}, "runtime as 'fast'"),
        ((23, 66), {"attrs": {"runtime": -1}, "wvl": WAVELENGTHS}, "runtime as '-1'"),
        ((23, 66), {"attrs": {"outnames": "Lp0,S"}}, "outnames"),
    ],
)
def test_a_wrong_challenge_file_is_told_what_is_wrong(tmp_path, shape, extra, message):
    with pytest.raises(InputError, match=message):
        read_all(save_lut(tmp_path / "p.h5", np.ones(shape, "f4"), **extra), TABLES)


def test_axes_of_one_length_are_not_guessed(tmp_path):
    square = Expected(TABLES.variables, {"record": 66, "wavelength": 11})
    with pytest.raises(InputError, match="can't be told apart"):
        read_all(save_lut(tmp_path / "p.h5", np.ones((66, 66))), square)


@pytest.mark.parametrize("kind", ["csv", "parquet", "frame"])
@pytest.mark.parametrize("repeated", ["note", "ch4_ppm"])
def test_a_repeated_column_matters_only_if_it_is_needed(tmp_path, kind, repeated):
    import pyarrow as pa
    import pyarrow.parquet as pq

    values, source = values_for(SCALARS), tmp_path / f"p.{kind}"
    names = [repeated, "record_id", repeated, *values]
    table = pa.table([IDS, IDS, np.ones(23), *(x.astype(float) for x in values.values())], names)
    if kind == "parquet":
        pq.write_table(table, source)
    elif kind == "csv":
        table.to_pandas().to_csv(source)
    else:
        source = table.to_pandas()
    if repeated == "note":
        assert_holds(source, SCALARS, values)
    else:
        with pytest.raises(InputError, match="3 columns named ch4_ppm"):
            read_all(source, SCALARS)


def test_a_long_frame_may_repeat_a_column_that_nobody_needs():
    axes = {"time": pd.date_range("1970", periods=5), "lat": np.arange(3.0), "lon": np.arange(4.0)}
    field = xr.DataArray(values_for(GRID)["sst"], axes, name="sst")
    frame = field.to_dataframe().assign(a=1, b=2).set_axis(["sst", "note", "note"], axis=1)
    np.testing.assert_array_equal(read_all(frame, GRID)[1]["sst"], field)


def test_numbered_columns_of_a_spectrum_must_be_in_order():
    values = values_for(SPECTRA)
    frame = pd.DataFrame(values["absorbance_clean"], IDS).add_prefix("p")
    assert_holds(frame, SPECTRA, values)
    with pytest.raises(InputError, match=r"out of order \(p0, p1, p10"):
        read_all(frame.sort_index(axis=1), SPECTRA)
