import numpy as np
import pytest
import xarray as xr
from geo_contracts import Benchmark, benchmark, causal
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from spectrove.baselines.interface import SplitView
from spectrove.baselines.running import fit
from spectrove.baselines.selection import default_baselines
from spectrove.errors import InputError
from spectrove.geo.sphere import cartesian
from spectrove.tasks.samples import sample_files

SEA, BUOYS = (
    sample_files()[name].sel(time=slice("2001", "2004")) for name in ("analysis.nc", "buoys.nc")
)
CAUSAL = causal(2002, 2003)


@pytest.mark.parametrize(
    ("task", "data", "splitter"),
    [
        ("forecast", {"leads": [1], "history": 2}, CAUSAL),
        ("representation", {"latent_size": 3}, {"method": "blocks", "temporal_block_days": 200}),
        ("gap-filling", {"end": "2001-06"}, {"method": "blocks", "spatial_block_km": 900}),
    ],
)
@settings(max_examples=2)
@given(seed=st.integers(0, 1000))
def test_no_test_value_changes_a_fit(task, data, splitter, tmp_path_factory, seed):
    variant = ["deterministic", "probabilistic"][seed % 2]

    def case(target) -> Benchmark:
        folder = tmp_path_factory.mktemp("fit")
        keys = {"variant": variant, "correlation_km": 300}
        return benchmark(
            folder, task, {"target": target}, data, splitter | {"buffer": False}, **keys
        )

    one = case(SEA)
    hidden = one.open("test", truth=True).sst.notnull().reindex_like(SEA, fill_value=False)
    noise = np.random.default_rng(seed).normal(1, 5, hidden.shape)
    other = case(SEA.copy(data={"sst": SEA.sst.values + hidden.values * noise}))
    assert one.contract.test.truth != other.contract.test.truth

    inputs = SplitView(one.contract, "test", one.context)
    for name in default_baselines(one.contract):
        models = [fit(name, each.contract, each.context).model for each in (one, other)]
        xr.testing.assert_identical(*(model.predict(inputs) for model in models))


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """Each value is its day of the year, plus 1000 for each year after 2002. Two days are empty."""
    time = xr.DataArray(xr.date_range("2003-01-01", "2008-03-05"), dims="time")
    values = (time.dt.dayofyear + 1000.0 * (time.dt.year - 2003)).assign_coords(time=time)
    values.loc["2008-01-10":"2008-01-11"] = np.nan
    target = values.expand_dims(lat=[0.0], lon=[0.0]).to_dataset(name="sst")
    data = {"leads": [1, 2], "history": 3}
    return benchmark(
        tmp_path_factory.mktemp("days"), "forecast", {"target": target}, data, causal(2004, 2007)
    )


@pytest.mark.parametrize(
    ("name", "chosen", "start", "expected"),
    [
        ("climatology", {}, "01-05", [516, 516]),
        ("climatology", {"frequency": "weekly"}, "01-06", [504, 511]),
        ("climatology", {"frequency": "annual", "years": [2003, 2003]}, "01-05", [183, 183]),
        ("climatology", {"frequency": "daily", "years": 1}, "01-05", [1006, 1007]),
        ("climatology", {"frequency": "daily"}, "02-28", [(59 + 1059 + 1060) / 3, 560.5]),
        ("climatology", {"frequency": "daily", "leap_day": "own"}, "02-27", [559, 1060]),
        ("climatology", {"frequency": "daily", "leap_day": "drop"}, "02-27", [559, 559]),
        ("persistence", {"lead_time": 2}, "01-05", [5004, 5005]),
        ("persistence", {"anomalies": True, "frequency": "daily"}, "01-05", [5006, 5007]),
        ("persistence", {}, "01-11", [516, 516]),
        ("persistence", {"gaps": "nan"}, "01-11", [np.nan, np.nan]),
        ("persistence", {"gaps": "carry"}, "01-11", [5009, 5009]),
        ("persistence", {"source": "last-available", "gaps": "nan"}, "01-11", [5009, 5009]),
        ("linear-trend", {}, "01-10", [5011, 5012]),
        ("linear-trend", {}, "01-11", [5009, 5009]),
        ("linear-trend", {"last": 2}, "01-11", [516, 516]),
    ],
)
def test_settings(days, name, chosen, start, expected):
    found = days.predictions(name, **chosen).sst.sel(init_time=f"2008-{start}")
    np.testing.assert_allclose(found.values.ravel(), expected)


@pytest.mark.parametrize(
    ("name", "chosen", "message"),
    [
        ("climatology", {"years": [1990, 1991]}, "training runs from 2003 to 2004"),
        ("climatology", {"frequncy": "daily"}, "frequncy"),
        ("climatology", {"max_members": 9}, "max_members has no effect"),
        ("climatology", {"leap_day": "own"}, "leap_day has no effect"),
        ("persistence", {"gaps": "nan", "years": 1}, "years has no effect"),
        ("linear-trend", {"last": 4}, "Raise data.history"),
        ("persistence", {"lead_time": 4}, "Raise data.history to 4"),
    ],
)
def test_settings_that_the_data_rules_out(days, name, chosen, message):
    with pytest.raises(InputError, match=message):
        days.predictions(name, **chosen)


@pytest.mark.parametrize(
    ("task", "data", "used"),
    [
        ("analysis", {}, slice(0, 2)),
        ("reanalysis", {"window": 3}, slice(0, 3)),
        ("gap-filling", {}, slice(0, 4)),
    ],
)
def test_optimal_interpolation_is_a_gaussian_process_on_what_the_task_allows(
    task, data, used, tmp_path
):
    files = {"target": SEA, "observed": BUOYS}
    case = benchmark(tmp_path, task, files, data | {"end": "2004-04"}, CAUSAL)
    chosen = {"length_km": 500, "time_days": 40, "noise": 0.2, "background": "zero"}

    def scaled(rows):
        return np.c_[
            cartesian(rows.lat, rows.lon), (rows.time - np.datetime64("2004-01-01")).dt.days
        ]

    seen = BUOYS.sel(time="2004").isel(time=used).to_dataframe().reset_index()
    process = GaussianProcessRegressor(RBF([500, 500, 500, 40]), alpha=0.2, optimizer=None)
    process.fit(scaled(seen), seen.sst)
    found = case.predictions("optimal-interpolation", **chosen).sst[1, 2:]
    np.testing.assert_allclose(
        found.values.ravel(), process.predict(scaled(found.to_dataframe().reset_index())), atol=1e-8
    )

    chosen["background"] = "climatology"
    whole, local = (
        case.predictions("optimal-interpolation", neighbours=n, **chosen).sst for n in (999, 50)
    )
    assert 0 < abs(whole - local).mean() < 0.05


def test_interpolation_starts_from_the_climatology_where_tested_places_have_one(tmp_path):
    splitter = {"method": "blocks", "spatial_block_km": 1500, "temporal_block_days": 180}
    case = benchmark(tmp_path, "gap-filling", {"target": SEA}, {}, splitter, correlation_km=500)
    usual = case.run("optimal-interpolation", neighbours=20).value
    assert usual < case.run("optimal-interpolation", neighbours=20, background="mean").value


def test_principal_components(tmp_path):
    sea = SEA.isel(lat=[5, 6])  # One degree to either side of the equator, so weights are equal.
    case = benchmark(tmp_path, "representation", {"target": sea}, {"latent_size": 4}, CAUSAL)
    states = sea.sst.values.reshape(48, -1)
    pca = PCA(4).fit(states[:24])
    found = case.predictions("principal-components")
    assert found.latent.shape == (12, 4)
    expected = pca.inverse_transform(pca.transform(states[36:]))
    np.testing.assert_allclose(found.sst.values.reshape(12, -1), expected)
