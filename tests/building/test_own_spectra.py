"""Importing spectra as labs keep them."""

import gzip

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import xarray as xr
import zarr
from hypothesis import given
from hypothesis import strategies as st

import spectrove
from spectrove.building.spectra import datasets, gathering, wide
from spectrove.errors import InputError, SpectroveError
from spectrove.io import array_files, number_rows

AXIS = np.array([400.125, 401.25, 402.5, 403.75, 405.125])
SPECTRA = np.random.default_rng(0).normal(size=(6, 5)).round(3)
IDS, PPM = list("abcdef"), [1.5, 2, 3, 4, 5, 6]
KINDS, DAYS = ["oil", "None", "oil", "süß", "oil", "wax"], ["01", "01", "02", "02", "03", "03"]
LABELS = pd.DataFrame({"file": IDS, "ppm": PPM, "kind": KINDS, "day": DAYS})
BY_TABLE = {"table": "labels.csv", "id": "file", "labels": ["ppm", "kind"]}
BY_ARRAYS = {"spectrum": "X", "axis": "x", "id": "name", "labels": ["ppm", "kind"]}


@pytest.fixture(autouse=True)
def lab(tmp_path, monkeypatch):
    """A working folder with scans and their table. Blocks are tiny, so that there are several."""
    monkeypatch.chdir(tmp_path)
    for module in (array_files, gathering, wide):
        monkeypatch.setattr(module, "BLOCK_VALUES", 7)
    monkeypatch.setattr(number_rows, "_BATCH_CHARACTERS", 50)
    LABELS[::-1].to_csv("labels.csv", index=False)
    (tmp_path / "scans").mkdir()
    for name, spectrum in zip(IDS, SPECTRA, strict=True):
        (tmp_path / f"scans/{name}.csv").write_text("x,y\n" + rows("{},{}\n", spectrum))
    return tmp_path


def rows(form, spectrum=SPECTRA[0], axis=AXIS):
    return "".join(form.format(x, y) for x, y in zip(axis, spectrum, strict=True))


def imported(source, **options):
    spectrove.import_spectra(source, "lab", **options)
    return spectrove.open("lab").load()


def check(dataset, spectrum="spectrum", axis="axis"):
    np.testing.assert_array_equal(dataset[spectrum], SPECTRA)
    np.testing.assert_array_equal(dataset[axis], AXIS)
    assert dataset.record_id.values.tolist() == IDS
    assert (dataset.ppm.values.tolist(), dataset.kind.values.tolist()) == (PPM, KINDS)


def refused(lab, match, source="scans", **options):
    with pytest.raises(SpectroveError, match=match):
        spectrove.import_spectra(source, "lab", **options)
    assert not (lab / "data").exists()


SCANS = {
    "no header": rows("{},{}\n"),
    "descending": rows("{},{}\n", SPECTRA[0, ::-1], AXIS[::-1]),
    "aligned": "# nm, counts\n" + rows("  {:9} \t{:12.4e}  \r\n"),
    "semicolons": "x;y\n" + rows("{};{};\n").replace(".", ","),
    "tabs and commas": rows("{}\t{}\n").replace(".", ","),
    "quoted commas": rows('"{}"|"{}"\n').replace(".", ",").replace("|", ","),
    "minus signs": rows("{}, {}\n\n").replace("-", "−"),
    "instrument": "Gain\t2\n2024-01-05 10:00\n5\n"
    + rows("{}\t{}\n")
    + "\nEnd\n"
    + "Slit\t1\n" * 99,
}


@pytest.mark.parametrize("form", SCANS)
def test_a_scan_reads_the_same_in_any_form(lab, form):
    (lab / "scans/a.csv").write_bytes(SCANS[form].encode("utf-16" if "tabs" in form else "utf-8"))
    check(dataset := imported("scans", **BY_TABLE))
    assert dataset.day.values.tolist() == DAYS


@given(
    st.lists(st.floats(-1e30, 1e30), min_size=2, max_size=30),
    st.sampled_from([",.", ";.", ";,", "\t.", " .", "|."]),
    st.lists(st.sampled_from(["", "Gain: 3", "x y", "# 1 2", "Date,2024-01-02", '"']), max_size=4),
)
def test_any_numbers_are_read_exactly_between_any_notes(values, marks, notes):
    body = [
        f"{at + 0.5}_{y!r}".translate(str.maketrans("_.", marks)) for at, y in enumerate(values)
    ]
    lines = [f"{line}\n" for line in [*notes, *body, *notes]]
    written, data = number_rows.find_scan(lines, "scan", [], None)
    body = lines[data.start : data.stop]
    read, _ = written.read("".join(body), written.parser.rows(body), [0, 1], [])
    assert read[:, 1].tolist() == values


@pytest.mark.parametrize(
    ("text", "match"),
    [
        (rows("{},{}\n").replace("402.5,", "402.5,x"), r"a\.csv, line 3, column 2"),
        (rows("{},{}\n").replace(f",{SPECTRA[0, 0]}", ","), "line 1, column 2: '' is no finite"),
        (rows("{},{}\n").replace("400.125", "#DIV/0!"), "line 1, column 1"),
        (rows("{},{}\n").replace("405.125", ""), "line 5, column 1"),
        (rows("{},{}\n") + "406", "line 6.*truncated"),
        (rows("{},{}\n") + "note\n" + rows("{},{}\n"), "line 6"),
        (rows("{},{}\n") * 2, "out of order"),
        ("12,1\n" + rows("{},{}\n"), "line 1: 12 lies far.*--skip-lines"),
        ("0,1\n" + rows("{},{}\n"), "--skip-lines"),
        (rows("{},{}\n").replace(".", ","), "4 columns"),
        (rows("{},{}\n", axis=AXIS + 1), r"b\.csv has another axis.*--resample"),
        ("", "no rows of two or more numbers"),
    ],
)
def test_a_damaged_scan_is_refused_and_leaves_nothing(lab, text, match):
    (lab / "scans/a.csv").write_text(text)
    refused(lab, match, **BY_TABLE)


def test_columns_go_by_name_or_position_and_constants_are_kept(lab):
    for name, spectrum in zip(IDS, SPECTRA, strict=True):
        text = "1,2,3\nP (Torr),y,x\nTorr,V,nm\n" + rows("0.1,{1},{0}\n", spectrum)
        (lab / f"scans/{name}.csv").write_text(text)
    named = {"axis": "X", "spectrum": "y", "inputs": "P (Torr)", "units": {"X": "nm", "ppm": "ppm"}}
    check(dataset := imported("scans", skip_lines=1, **named, **BY_TABLE), "y", "X")
    assert dataset.P_Torr.values.tolist() == [0.1] * 6
    assert (dataset.X.units, dataset.ppm.units) == ("nm", "ppm")
    check(imported("scans", axis=3, spectrum=2, skip_lines=3, replace=True, **BY_TABLE))


def test_files_are_matched_with_or_without_folder_and_extension(lab):
    names = ["a.csv", "scans/b", r"C:\lab\scans\c.csv", "./d.csv", "e", "f.csv.gz"]
    LABELS.assign(file=names).to_csv("scans/labels.csv", index=False, sep=";")
    (lab / "scans/f.csv.gz").write_bytes(gzip.compress((lab / "scans/f.csv").read_bytes()))
    (lab / "scans/f.csv").rename("scans/.DS_Store")
    check(imported("scans", **BY_TABLE | {"table": "scans/labels.csv"}))
    check(imported("sc*/[a-f].*", replace=True, **BY_TABLE).assign(record_id=("record", IDS)))


@pytest.mark.parametrize(
    ("changes", "match"),
    [
        ({"file": list("abcdeg")}, "no row for f; and a row, but no spectrum, for g"),
        ({"file": list("abcdee")}, "e more than once"),
        ({"file": [*"abcde", "e.csv"]}, r"several rows for e \(e and e.csv\)"),
        ({"ppm": [1, 2, 3, 4, 5, "n.d."]}, "line 7, column ppm.*--class"),
        ({"ppm": ["5 ppm"] * 6}, "not a number"),
        ({"ppm": [1, 2, None, 4, 5, 6]}, "line 4, column ppm: the value is missing"),
        ({"kind": [*KINDS[:5], ""]}, "line 7, column kind: the value is missing"),
        ({"day": ["Mon", "mon", "a", "b", "c", "d"]}, "'Mon' and 'mon' may be one"),
        ({"kind": [*KINDS[:5], "Oil."]}, "'oil' and 'Oil.' may be one"),
        ({"day": [1, 1, 1, 2, 2, 2]}, "3 splits need as many groups"),
    ],
)
def test_a_faulty_table_is_refused_by_name(lab, changes, match):
    LABELS.assign(**changes).to_csv("labels.csv", index=False)
    refused(lab, match, split_by="day", **BY_TABLE)


def test_a_name_that_fits_two_files_is_refused(lab):
    for folder in ("one", "two"):
        (lab / "scans" / folder).mkdir()
        (lab / "scans" / folder / "a.csv").write_text(rows("{},{}\n"))
    (lab / "scans/a.csv").unlink()
    refused(lab, "a could be one/a, two/a", **BY_TABLE)


@pytest.mark.parametrize(
    ("options", "match"),
    [
        ({"resample": "400:405:1"}, "Nothing is extrapolated"),
        ({"resample": "401:400:1"}, "START:STOP:STEP"),
        ({"resample": "0:1:1e-12"}, "Give 2 to"),
        ({"transposed": True}, "--transposed has no effect"),
        ({"seed": 1}, "need --split-by"),
        ({"split_by": "x", "shares": [60, 30, 30]}, "add up to"),
        ({"split_by": "x", "role": "test"}, "Leave --role out"),
        ({"units": {"spectra": "V"}}, "Did you mean 'spectrum'"),
        ({"labels": "ppm"}, "no column ppm"),
        ({"labels": 1.5}, "labels can't be of the type float"),
        ({"axis": 1, "spectrum": 3}, "no column 3"),
        ({"table": "labels.csv", "labels": "ppm"}, "with --id"),
        ({"gated": True}, "Only a test split"),
    ],
)
def test_wrong_options_are_refused(lab, options, match):
    refused(lab, match, **options)


def test_the_ring_down_spectra_import(shared, cli):
    folder = shared / "measured/ringdown"
    options = ["--axis", "Wavenumber", "--spectrum", "Alpha", "--label", "Pressure"]
    command = ["import", folder / "*torr.csv", "--name", "lab", *options, "--keep", "Temperature"]
    assert "--resample" in cli(*command).err
    assert cli(*command, "--resample", "6359:6360.9:0.005").status == 0
    dataset = spectrove.open("lab")
    assert dataset.Wavenumber.values[[0, 1, -1]].tolist() == [6359, 6359.005, 6360.9]
    for row, name in enumerate(dataset.record_id.values):
        scan = pd.read_csv(folder / f"{name}.csv")
        alpha = scan.groupby("Wavenumber").Alpha.mean()
        expected = np.interp(dataset.Wavenumber, alpha.index, alpha)
        np.testing.assert_allclose(dataset.Alpha[row], expected, 1e-12)
        for constant in ("Pressure", "Temperature"):
            np.testing.assert_allclose(dataset[constant][row], scan[constant].mean(), 1e-12)


WIDE = pd.concat([LABELS, pd.DataFrame(SPECTRA, columns=AXIS.astype(str))], axis=1)
TALL = pd.DataFrame(SPECTRA.T, pd.Index(AXIS, name="nm"), IDS)[::-1].reset_index()
TABLE_WRITERS = {
    "csv": lambda frame: frame.to_csv("table", index=False),
    "parquet": lambda frame: frame.to_parquet("table"),
    "german": lambda frame: frame.rename(columns=lambda name: name.replace(".", ",")).to_csv(
        "table", index=False, sep=";", decimal=",", encoding="cp1252"
    ),
}


@pytest.mark.parametrize("kind", TABLE_WRITERS)
def test_a_wide_table_either_way_round(kind):
    TABLE_WRITERS[kind](WIDE)
    check(imported("table", id="file", labels=["ppm", "kind"]))
    TABLE_WRITERS[kind](TALL)
    check(imported("table", transposed=True, replace=True, **BY_TABLE))


def test_a_wide_table_whose_headers_are_no_axis_is_refused(lab):
    WIDE.rename(columns=lambda name: name.replace("40", "X40")).to_csv("table", index=False)
    refused(lab, "as bare numbers", "table", labels="ppm")
    np.savetxt("bare", SPECTRA)
    refused(lab, "out of order", "bare")
    for header, typo in [("402.5", "402.5x"), ("400.125", "NA")]:
        WIDE.rename(columns={header: typo}).to_csv("typo", index=False)
        refused(lab, f"'{typo}' among those of the axis", "typo")


ARRAYS = {"X": SPECTRA, "x": AXIS, "name": np.array(IDS), "ppm": PPM, "kind": np.array(KINDS)}
LABELLED = xr.Dataset(
    {name: ("scan", ARRAYS[name]) for name in ("name", "ppm", "kind")}
    | {"X": (("scan", "x"), SPECTRA), "x": ("x", AXIS, {"units": "nm"})}
)


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("X", data=SPECTRA, compression="gzip")
        file.update({"x": AXIS, "name": IDS, "ppm": PPM, "kind": KINDS})


def write_mat73(path):
    """As MATLAB does: dimensions reversed, text as UTF-16, and cells as references."""

    def write(name, values, kind):
        file[name] = np.atleast_2d(values).T
        file[name].attrs["MATLAB_class"] = np.bytes_(kind)
        return file[name].ref

    with h5py.File(path, "w", userblock_size=512) as file:
        for name in ("X", "x", "ppm"):
            write(name, ARRAYS[name], "double")
        write("name", np.uint16([[ord(name)] for name in IDS]), "char")
        words = [np.uint16([*map(ord, kind)]) for kind in KINDS]
        cells = [write(f"#refs#/{at}", word, "char") for at, word in enumerate(words)]
        write("kind", np.array(cells, h5py.ref_dtype), "cell")
    with open(path, "r+b") as file:  # noqa: PTH123
        file.write(b"MATLAB 7.3 MAT-file")


ARRAY_WRITERS = {
    "a.npz": lambda path: np.savez(path, **ARRAYS),
    "fortran.npz": lambda path: np.savez_compressed(path, **ARRAYS | {"X": SPECTRA.T.copy().T}),
    "5.mat": lambda path: scipy.io.savemat(path, ARRAYS | {"kind": np.array(KINDS, object)}),
    "73.mat": write_mat73,
    "a.h5": write_hdf5,
    "4.nc": lambda path: LABELLED.to_netcdf(path, engine="h5netcdf"),
    "3.nc": lambda path: LABELLED.to_netcdf(path, engine="scipy"),
    "2.zarr": lambda path: LABELLED.to_zarr(path, zarr_format=2),
    "plain.zarr": lambda path: zarr.save(path, **{k: np.array(v) for k, v in ARRAYS.items()}),
}


@pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning")
@pytest.mark.parametrize("path", ARRAY_WRITERS)
def test_arrays_in_any_format(lab, path):
    ARRAY_WRITERS[path](path)
    refused(lab, "--transposed", path, transposed=True, **BY_ARRAYS)
    check(imported(path, **BY_ARRAYS), "X", "x")


def test_netcdf_gives_its_axis_and_units_and_is_unpacked(lab):
    packing = {"X": {"dtype": "int16", "scale_factor": 0.001, "_FillValue": -32000}}
    LABELLED.where(LABELLED.ppm != 3).X.to_netcdf("gap.nc", encoding=packing)
    refused(lab, "point 1 of spectrum 3 is missing", "gap.nc", spectrum="X")
    LABELLED.transpose().to_netcdf("a.nc", encoding=packing)
    dataset = imported("a.nc", spectrum="X", labels="ppm", transposed=True)
    np.testing.assert_allclose(dataset.X, SPECTRA, atol=1e-12)
    assert dataset.x.units == "nm"


def test_a_second_spectrum_is_refused_and_a_narrow_matrix_is_a_label(lab):
    np.savez("a.npz", X=SPECTRA, clean=SPECTRA, Y=SPECTRA[:, :2], x=AXIS[::-1])
    refused(lab, "clean has as many points", "a.npz", spectrum="X", axis="x", labels="clean")
    np.testing.assert_array_equal(imported("a.npz", spectrum="X", labels="Y").Y, SPECTRA[:, :2])


def test_a_square_matrix_is_not_taken_the_wrong_way_round(lab):
    LABELLED.isel(scan=slice(5)).transpose().to_netcdf("a.nc")
    refused(lab, "--transposed", "a.nc", spectrum="X", axis="x")


def test_headers_that_differ_are_noted(lab, capsys):
    (lab / "scans/c.csv").write_text("x,%T\n" + rows("{},{}\n"))
    imported("scans")
    assert "'x,%T' in" in capsys.readouterr().err


def test_npy_takes_its_labels_in_order(lab):
    np.save("X.npy", SPECTRA.astype("f4"))
    np.save("y.npy", np.column_stack([PPM, [1, 2] * 3]))
    np.save("pickled.npy", SPECTRA.astype(object))
    refused(lab, "pickled objects", "pickled.npy")
    refused(lab, "no axis to resample", "X.npy", resample="1:2:1")
    refused(lab, "5 spectra.*6 rows", "X.npy", table="labels.csv", labels="ppm", transposed=True)
    dataset = imported("X.npy", table="y.npy", labels="ppm", classes="grade", axis_values="9:1:-2")
    np.testing.assert_array_equal(dataset.spectrum, SPECTRA.astype("f4")[:, ::-1], strict=True)
    assert (dataset.ppm.values.tolist(), dataset.grade.values.tolist()) == (PPM, ["1", "2"] * 3)


@given(st.lists(st.integers(0, 12), min_size=3).filter(lambda x: len({*x}) > 2), st.integers(0))
def test_a_split_shares_no_group_whatever_the_order_of_rows(groups, seed):
    groups, shares = np.array(groups), datasets.checked_shares([70, 15, 15])
    ids = np.arange(len(groups)).astype(str)
    split = datasets.split_rows(groups, ids, shares, seed)
    assert sorted(np.concatenate(list(split.values()))) == list(range(len(groups)))
    assert all(map(len, split.values()))
    assert sum(len(set(groups[rows])) for rows in split.values()) == len(set(groups))
    reverse = datasets.split_rows(groups[::-1], ids[::-1], shares, seed)
    assert {*ids[split["test"]]} == {*ids[::-1][reverse["test"]]}


def test_shares_are_met_and_the_seed_matters():
    ids, shares = np.arange(1000).astype(str), datasets.checked_shares([0.8, 0, 0.2])
    first, second = (datasets.split_rows(np.arange(1000) // 10, ids, shares, s) for s in (0, 1))
    assert {role: len(rows) for role, rows in first.items()} == {"train": 800, "test": 200}
    assert set(first["test"]) != set(second["test"])


def test_a_split_import_keeps_records_whole_and_hides_test_labels(lab):
    made = spectrove.import_spectra("scans", "lab", split_by="day", gated=True, **BY_TABLE)
    assert [m.description.attrs["split_by"] for m in made.manifests] == ["day"] * 3
    assert [m.description.truth_access for m in made.manifests] == ["open", "open", "gated"]
    with pytest.raises(InputError, match="lab-val would be left"):
        imported("scans", split_by="day", shares=[50, 0, 50], replace=True, **BY_TABLE)
    for role in ("train", "val", "test"):
        dataset = spectrove.open(f"lab-{role}")
        at = [IDS.index(name) for name in dataset.record_id.values]
        np.testing.assert_array_equal(dataset.spectrum, SPECTRA[at])
        assert DAYS[at[0]] == DAYS[at[1]]
        assert "ppm" not in dataset if role == "test" else dataset.ppm[0] == PPM[at[0]]


def test_a_conflict_in_the_last_split_removes_the_others(lab):
    spectrove.import_spectra("scans", "lab-test")
    with pytest.raises(InputError, match="lab-test"):
        spectrove.import_spectra("scans", "lab", split_by="day", **BY_TABLE)
    assert not list((lab / "data").glob("lab-train*"))


def test_scans_and_their_table_in_a_bucket(lab, bucket):
    import fsspec

    for file in [*lab.glob("scans/*"), lab / "labels.csv"]:
        with fsspec.open(f"{bucket}/scans/{file.name}", "wb") as stream:
            stream.write(file.read_bytes())
    options = BY_TABLE | {"table": f"{bucket}/scans/labels.csv"}
    check(imported(f"{bucket}/scans", **options))
    check(imported(f"{bucket}/scans/*.csv", **options))


def test_a_table_on_a_web_server(web):
    WIDE.to_parquet(web.folder / "wide.parquet")
    check(imported(f"{web.url}/wide.parquet", id="file", labels=["ppm", "kind"]))
