"""`spectrove.save`: what comes back, what is hidden, and what is refused."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import spectrove
from spectrove.building import describing, labelled


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scans(count=4, **others):
    rng = np.random.default_rng(0)
    variables = {
        "scan": (("cell", "nm"), rng.random((count, 5)), {"units": "V"}),
        "ppm": ("cell", rng.random(count), {"units": "ppm", "actual_range": [0.125, 0.875]}),
    }
    axis = ("nm", np.arange(5.0), {"units": "nm"})
    others = {name: ("cell", values) for name, values in others.items()}
    return xr.Dataset(variables | others, {"nm": axis}, {"title": "Cells", "gain": np.int8(3)})


def save(dataset, name="a", **options):
    return spectrove.save(dataset, name, **{"inputs": "scan", "labels": "ppm"} | options)


def test_values_axes_and_units_come_back_with_stock_xarray_too():
    given = scans(day=[1, 1, 2, 2]).assign(pressure=2.5, begun=DAYS[0])
    save(given)
    for found in (spectrove.open("a"), xr.open_zarr("data/a.zarr")):
        for name in ("scan", "ppm", "nm", "day"):
            np.testing.assert_array_equal(found[name], given[name])
        assert (found.scan.dims, found.scan.units, found.nm.units) == (("record", "nm"), "V", "nm")
        assert (found.title, found.gain, found.pressure) == ("Cells", 3, 2.5)
    assert found.begun.startswith("2024-01-01")
    assert all(dataset.ok for dataset in spectrove.verify())


def test_a_test_split_shows_only_inputs_axes_and_ids(tmp_path):
    given = scans(dilution=[1, 2, 3, 4])
    given = given.assign(clean=given.scan * 2).assign_coords(nominal=given.ppm.round(1))
    save(given, role="test")
    assert set(spectrove.open("a").variables) == {"record_id", "scan", "nm"}
    assert {"ppm", "dilution", "clean", "nominal"} <= set(spectrove.open("a", truth=True))
    assert "0.875" not in (tmp_path / "data/a.zarr/zarr.json").read_text()


DAYS = np.array(["2024-01-01", "NaT", "2024-03-01T06", "1960-01-01"], "M8[ns]")
FINE = DAYS + np.timedelta64(1, "ms")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.array([True, False, True, True]), [1, 0, 1, 1]),
        *((np.array([0, 1, 2, np.iinfo(t).max], t), None) for t in ("u1", "u2", "u4", "i1", ">i4")),
        (np.array([0, 1, 2, 2**63 - 1], "u8"), None),
        (np.array([0.1, 1, 2, 6e4], "f2"), None),
        (DAYS, None),
        (FINE, None),
        (pd.Categorical(["b", "a", None, "b"]), ["b", "a", "", "b"]),
        (pd.Categorical([5, 7, 5, 5]), [5, 7, 5, 5]),
        (pd.array([1, None, 3, 4], "Int64"), [1, np.nan, 3, 4]),
        (pd.array(["µ", None, "007", "NA"], "string"), ["µ", "", "007", "NA"]),
        (np.array(["µ".encode(), b"a", b"", b"c"]), ["µ", "a", "", "c"]),
        (np.ma.masked_equal([1, 9, 3, 4], 9), [1, np.nan, 3, 4]),
        (da.ma.masked_equal(da.from_array(np.array([1, 9, 3, 4]), 2), 9), [1, np.nan, 3, 4]),
    ],
)
def test_every_usual_type_keeps_its_values(values, expected):
    save(scans(other=values))
    found = spectrove.open("a").other.values
    np.testing.assert_array_equal(found, values if expected is None else expected)


def test_packed_values_are_unpacked():
    given = scans()
    attrs = {"scale_factor": 0.5, "_FillValue": -1}
    given["scan"] = (("cell", "nm"), np.tile(np.int16([2, -1, 4, 6, 8]), (4, 1)), attrs)
    save(given)
    np.testing.assert_array_equal(spectrove.open("a").scan[0], [1, np.nan, 2, 3, 4])


@pytest.mark.parametrize(
    ("given", "options", "ids"),
    [
        (scans(), {}, [f"a-00000{n}" for n in range(4)]),
        (scans(cell=[7, 5, 3, 1]), {}, list("7531")),
        (scans(cell=range(4)).rename(cell="record"), {}, [f"a-00000{n}" for n in range(4)]),
        (scans(cell=[0.5, 0.5, 2, 4]), {}, [f"a-00000{n}" for n in range(4)]),
        (scans(cell=[7, 5, 3, 1]).rename(cell="record"), {}, list("7531")),
        (scans(cell=[1, 1, 1, 1], record_id=list("wxyz")), {}, list("wxyz")),
        (scans(cell=[7, 5, 3, 1]), {"labels": "cell"}, [f"a-00000{n}" for n in range(4)]),
    ],
)
def test_ids_are_given_or_made_and_are_never_a_label(given, options, ids):
    save(given, role="test", **options)
    assert spectrove.open("a").record_id.values.tolist() == ids


def test_stacked_and_transposed_records_are_stored_by_record():
    cube = xr.DataArray(np.arange(24.0).reshape(2, 3, 4), {"x": [1, 2]}, ("x", "y", "nm"))
    save(xr.Dataset({"scan": cube, "ppm": cube.sum("nm")}).stack(n=["x", "y"]).reset_index("n"))
    found = spectrove.open("a")
    np.testing.assert_array_equal(found.scan, cube.values.reshape(6, 4))
    assert found.x.values.tolist() == [1, 1, 1, 2, 2, 2]


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (np.zeros(3), {}, "Give an xarray.Dataset"),
        (scans(), {"inputs": "scna"}, "Did you mean 'scan'"),
        (scans(), {"inputs": ()}, "Name the inputs"),
        (scans(), {"inputs": ["scan", "ppm"]}, "both an input and a label"),
        (scans(), {"inputs": "nm"}, "the one that counts the records"),
        (scans().assign(ppm=scans().scan.T), {}, "the one that counts the records"),
        (scans(), {"role": "testing"}, "Use 'train', 'val' or 'test'"),
        (scans(), {"gated": True}, "Only a test split"),
        (scans(), {"replace": "no"}, "True or False"),
        (scans(0), {}, "Each must be 1 to"),
        (scans(record_id=list("abca")), {}, "repeated or empty ids: 'a'"),
        (scans(ppm=[1, 2, np.nan, 4]), {}, "ppm of the record a-000002 is not finite"),
        (scans(ppm=np.array(["a", None, "b", "a"])), {}, "ppm of the record a-000001"),
        (scans(z=np.ones(4, complex)), {}, "complex128. Convert it"),
        (scans(z=np.array([1, "a", 2, 3], object)), {}, "Python objects"),
        (scans(**{"T (K)": [1, 2, 3, 4]}), {}, "Rename it"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(given, options, message, tmp_path):
    with pytest.raises(spectrove.SpectroveError, match=message):
        save(given, **options)
    assert not list(tmp_path.iterdir())


def test_a_name_is_kept_only_for_the_same_values_and_meanings():
    given = scans(day=[1, 1, 2, 2])
    first = save(given)
    assert save(given.chunk(cell=3)).digest == first.digest
    changed = given.copy(deep=True)
    changed.scan[3, 4] += 1e-12
    in_ppb = given.assign(ppm=given.ppm.assign_attrs(units="ppb"))
    for other, options in (changed, {}), (in_ppb, {}), (given, {"labels": "day"}):
        with pytest.raises(spectrove.SpectroveError, match="replace=True"):
            save(other, **options)
    assert save(changed, replace=True).digest != first.digest
    np.testing.assert_array_equal(spectrove.open("a").scan, changed.scan)


def test_a_lazy_chunk_is_not_computed_for_each_of_its_shards(monkeypatch):
    monkeypatch.setattr(describing, "SHARD_BYTES", 4096)
    computed = []
    given = scans(2048).chunk(cell=512)
    counted = given.scan.data.map_blocks(
        lambda x: computed.append(len(x)) or x, meta=np.ones((0, 0))
    )
    manifest = save(given.assign(scan=given.scan.copy(data=counted)))
    assert len(manifest.arrays["scan"].shards) == 32
    assert set(computed) == {512}
    assert len(computed) <= 10
    np.testing.assert_array_equal(spectrove.open("a").scan, given.scan)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 9), min_size=1, max_size=4), st.data())
def test_any_rows_of_any_chunks_are_those_of_the_array(chunks, data):
    whole, purpose = scans(count := sum(chunks)), describing.Purpose("a", "val", ["scan"], ["ppm"])
    start = data.draw(st.integers(0, count - 1))
    stop = data.draw(st.integers(start + 1, count))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(describing, "SHARD_BYTES", 500)
        source = labelled.LabelledSource(whole.transpose().chunk(cell=tuple(chunks), nm=3), purpose)
    rows = pickle.loads(pickle.dumps(source)).rows("record", start, stop)
    np.testing.assert_array_equal(rows["scan"], whole.scan[start:stop])
    assert source.description == labelled.LabelledSource(whole, purpose).description


def test_a_whole_number_that_is_too_large_is_refused():
    with pytest.raises(spectrove.SpectroveError, match="int64 can't hold"):
        save(scans(z=np.full(4, 2**63, "u8")))
