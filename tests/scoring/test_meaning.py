"""Points that can't be told apart, differences, directions, and the bits of a NaN."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from blake3 import blake3
from scipy.stats import circmean
from scored_samples import pin, record_contract, records, store

import spectrove
from spectrove.contracts.terms import DataPlan, FileSettings
from spectrove.datasets.context import Context
from spectrove.errors import InputError
from spectrove.scoring.scorer import ModelEntry, check_predictions, evaluate

TIME = pd.date_range("2001-01-01", periods=6).to_numpy()
AXES = {"time": TIME, "lat": np.array([-1.0, 1]), "lon": np.array([0.0, 2, 4])}


def contract_for(root, truth, field="units: K", more="", metrics="[rmse]", part=""):
    store(root, "own-test", truth.to_dataset(name="t"))
    kind, dims = "points" if truth.ndim == 1 else "dense-grid", ", ".join(truth.dims)
    return pin(
        root,
        f"""
name: own
version: 1.0.0
task: gap-filling
track: analysis
metrics: {metrics}
outputs: [{{kind: {kind}, variables: {{t: {{dims: [{dims}], {field}}}}}}}]
test: {{dataset: own-test, {part}}}
{more}
""",
    )


def grid(mean, spread=1.0):
    return xr.DataArray(np.random.default_rng(0).normal(mean, spread, (6, 2, 3)), AXES, name="t")


def points(table):
    places = {name: ("obs", table[name].to_numpy()) for name in table if name != "t"}
    return xr.DataArray(table.t.to_numpy(), places, "obs")


@pytest.fixture(scope="module")
def stations(tmp_path_factory):
    root, table = tmp_path_factory.mktemp("stations"), grid(280).to_dataframe().reset_index()
    table["platform_id"] = np.tile(list("abcdef"), 6).astype(object)
    return root, contract_for(root, points(table)), table


@pytest.mark.parametrize(
    "columns", ["time lat lon", "time platform_id", "time lat lon platform_id"]
)
def test_points_are_matched_by_any_coordinates_that_tell_them_apart(stations, columns):
    root, contract, table = stations
    shuffled = table.sample(frac=1, random_state=0)[[*columns.split(), "t"]]
    assert spectrove.score(contract, shuffled, root=root).value == 0


def test_a_reference_at_other_points_than_the_predictions_is_refused(tmp_path):
    table = grid(280).to_dataframe().reset_index()
    store(tmp_path, "same", points(table.assign(t=table.t + 1)).to_dataset(name="t"))
    store(tmp_path, "reversed", points(table[::-1]).to_dataset(name="t"))
    same, other = (
        contract_for(
            tmp_path, points(table), part=f"references: {{observations: {{dataset: {name}}}}}"
        )
        for name in ("same", "reversed")
    )
    tracks = spectrove.score(same, table, root=tmp_path).tracks
    assert tracks["observations"].scores["rmse"] == pytest.approx(1)
    with pytest.raises(InputError, match="reference reversed has others"):
        spectrove.score(other, table, root=tmp_path)


@pytest.mark.parametrize("columns", ["", "time", "lat lon", "time lat", "platform_id"])
@pytest.mark.parametrize("order", ["time", "t"])
def test_points_that_their_coordinates_do_not_tell_apart_are_refused(stations, columns, order):
    root, contract, table = stations
    given = table.sort_values(order, kind="stable")[[*columns.split(), "t"]]
    for source in (given, points(given).rename("t")):
        with pytest.raises(InputError, match="doesn't say which point each value is for"):
            spectrove.score(contract, source, root=root)
    constant = spectrove.score(contract, given.assign(t=280), root=root)
    assert constant.value == pytest.approx(np.sqrt(np.mean((table.t - 280) ** 2)))


def test_repeated_measurements_must_keep_their_order(tmp_path):
    table = pd.DataFrame({"time": TIME[[0, 0, 1]], "lat": 1.0, "lon": 2.0, "t": [1.0, 2, 3]})
    contract = contract_for(tmp_path, points(table))
    assert spectrove.score(contract, table, root=tmp_path).value == 0
    with pytest.raises(InputError, match="only their order tells apart"):
        spectrove.score(contract, table[::-1], root=tmp_path)


def test_a_single_time_is_checked_also_as_a_scalar(tmp_path):
    contract = contract_for(tmp_path, grid(280)[:1])
    assert spectrove.score(contract, grid(280)[0], root=tmp_path).value == 0
    with pytest.raises(InputError, match=r"lacks 1 .* time"):
        spectrove.score(contract, grid(280)[1], root=tmp_path)


def test_named_points_of_a_spectrum_must_be_in_the_datasets_order(tmp_path):
    truth = records(3, y=(("record", "band"), np.arange(6.0).reshape(3, 2)))
    truth = truth.assign_coords(band=[4, 7])
    contract = record_contract(tmp_path, truth, "[mae]", "[record, band]")
    assert spectrove.score(contract, truth.y, root=tmp_path).value == 0
    with pytest.raises(InputError, match="another band grid"):
        spectrove.score(contract, truth.y[:, ::-1], root=tmp_path)


DIFFERENCE, ON_SCALE = ({"units_metadata": f"temperature: {x}"} for x in ("difference", "on_scale"))


@pytest.mark.parametrize(("field", "attrs"), [("quantity: difference", {}), ("", DIFFERENCE)])
@pytest.mark.parametrize(("units", "scale"), [("degC", 1), ("degF", 1.8)])
def test_a_difference_is_converted_with_no_offset(tmp_path, field, attrs, units, scale):
    contract = contract_for(tmp_path, grid(0), f"units: K, {field}")
    guess = (grid(0) * scale).assign_attrs(units=units, **attrs)
    guess.to_netcdf(tmp_path / "p.nc", engine="h5netcdf")
    for source in (guess, tmp_path / "p.nc"):
        assert spectrove.score(contract, source, root=tmp_path).value < 1e-9


@pytest.mark.parametrize(("ours", "theirs", "scale"), [("K", "degC", 1), ("degC", "degF", 1.8)])
def test_an_offset_that_gives_nonsense_is_refused(tmp_path, ours, theirs, scale):
    contract = contract_for(tmp_path, grid(0), f"units: {ours}")
    guess = (grid(0) * scale).assign_attrs(units=theirs)
    with pytest.raises(InputError, match="only without the offset"):
        check_predictions(contract, guess, "test", Context.at(tmp_path))
    assert spectrove.score(contract, guess.assign_attrs(ON_SCALE), root=tmp_path).value > 17


def test_temperatures_near_freezing_keep_their_offset(tmp_path):
    contract, guess = contract_for(tmp_path, grid(273.15)), grid(0).assign_attrs(units="degC")
    assert spectrove.score(contract, guess, root=tmp_path).value < 1e-9


@pytest.mark.parametrize(("units", "turn"), [("degree", 360), ("rad", 2 * np.pi)])
def test_directions_differ_the_short_way_round(tmp_path, units, turn):
    truth = grid(0, turn / 30) % turn
    field = f"units: {units}, quantity: direction"
    contract = contract_for(tmp_path, truth, field, metrics="[rmse, mae, bias]")
    scores = spectrove.score(contract, (truth - turn / 18) % turn, root=tmp_path).scores
    assert list(scores.values())[:3] == pytest.approx([turn / 18, turn / 18, -turn / 18])


def test_an_ensemble_of_directions(tmp_path):
    truth, offsets = grid(0, 10) % 360, np.array([150.0, 170, 200])
    contract = contract_for(
        tmp_path,
        truth,
        "units: degree, quantity: direction",
        "variant: probabilistic",
        "[crps, spread, bias]",
    )
    ensemble = (truth + xr.DataArray(offsets, dims="member")) % 360
    scores, mean = spectrove.score(contract, ensemble, root=tmp_path).scores, circmean(offsets, 360)
    crps = (150 + 170 + 160) / 3 - (20 + 50 + 30) / 9
    spread = np.sqrt(((offsets - mean) ** 2).sum() / 2)
    assert list(scores.values())[:3] == pytest.approx([crps, spread, mean])


def test_directions_are_interpolated_across_north(tmp_path):
    guess = xr.zeros_like(grid(0)) + xr.DataArray([350, 10, 10], dims="lon")
    between = pd.DataFrame({"time": TIME, "lat": 0.0, "lon": 1.0, "t": 0.0})
    store(tmp_path, "buoy", points(between).to_dataset(name="t"))
    finer = xr.DataArray([[[0.0, 10]]], {"time": TIME[:1], "lat": [0.0], "lon": [1.0, 3]})
    store(tmp_path, "finer", finer.to_dataset(name="t"))
    part = "references: {observations: {dataset: buoy}, reanalysis: {dataset: finer}}"
    contract = contract_for(tmp_path, guess, "units: degree, quantity: direction", part=part)
    tracks = spectrove.score(contract, guess.rename("t"), root=tmp_path).tracks
    assert [track.scores["rmse"] for track in tracks.values()] == pytest.approx([0] * 3, abs=1e-9)


@pytest.mark.parametrize("metric", ["acc", "mape"])
def test_metrics_that_mean_nothing_on_a_circle_are_refused(tmp_path, metric):
    with pytest.raises(InputError, match=f"{metric} has no meaning"):
        contract_for(tmp_path, grid(0), "units: degree, quantity: direction", metrics=f"[{metric}]")


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_bits_of_a_nan_do_not_change_the_hash_and_a_stored_one_is_confirmed(tmp_path, dtype):
    truth = grid(280).astype(dtype).where(grid(280).lon < 4)
    contract = contract_for(
        tmp_path, truth.assign_coords(domain=truth[0].notnull().astype("i1").variable)
    )

    def hashed(guess, stored=""):
        entry = ModelEntry(guess, stored_hash=stored)
        return evaluate(contract, entry, "test", Context.at(tmp_path)).report.predictions_hash

    odd = truth.copy()
    odd.values[..., -1] = -np.nan
    odd.values.view(dtype.replace("f", "u"))[0, 0, -1] += 1 << 20
    usual, by_bits = (
        blake3(b"".join(blake3(state.tobytes()).digest() for state in guess.values)).hexdigest()
        for guess in (truth, odd)
    )
    assert hashed(truth) == hashed(odd) == hashed(odd, "another") == usual != by_bits
    assert hashed(odd, by_bits) == by_bits


@pytest.mark.parametrize("kind", ["h5netcdf", "scipy", "zarr"])
@pytest.mark.parametrize(
    ("mark", "attrs"), [(9.969209968386869e36, {}), (-99, {"valid_range": [200, 330]})]
)
@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_what_cf_calls_missing_in_a_file_is_no_prediction(tmp_path, kind, mark, attrs):
    contract, path = contract_for(tmp_path, grid(280)), tmp_path / "guess"
    guess = grid(280).where(grid(280).lon < 4, mark).assign_attrs(attrs).to_dataset()
    if kind == "zarr":
        guess.to_zarr(path)
    else:
        guess.to_netcdf(path, engine=kind, encoding={"t": {"_FillValue": None}})
    with pytest.raises(InputError, match=r"empty, NaN or infinite at 12 "):
        spectrove.score(contract, path, root=tmp_path)


def test_a_contract_of_format_1_says_under_data_that_it_holds_anomalies(tmp_path):
    contract = contract_for(tmp_path, grid(0))
    contract = contract.replace(
        data=DataPlan(variable="t", read={"target": FileSettings(anomalies=True)})
    )
    contract = contract.replace(draft_hash=contract.plan_hash())
    guess = grid(0).assign_attrs(units="degC")
    assert evaluate(contract, guess, "test", Context.at(tmp_path)).report.value == 0


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF4_CLASSIC", "NETCDF3_64BIT_DATA"])
def test_files_of_the_netcdf_library_are_read_whole_or_refused(tmp_path, kind):
    contract, path = contract_for(tmp_path, grid(280)), tmp_path / "guess.nc"
    (grid(280) + 2).to_netcdf(path, format=kind, engine="netcdf4")
    assert spectrove.score(contract, path, root=tmp_path).value == pytest.approx(2)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="truncated"):
        spectrove.score(contract, path, root=tmp_path)
