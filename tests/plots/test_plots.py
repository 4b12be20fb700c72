import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.image import imread

import spectrove


def titles(figure):
    return [axis.get_title() for axis in figure.axes if axis.get_title()]


def labels(figure):
    return [(axis.get_xlabel(), axis.get_ylabel()) for axis in figure.axes]


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("name", "panels"),
    [
        ("ch4-t1-val-v1", ["vi-da-easy-01", "vi-da-hard-03", "vi-da-medium-02"]),
        ("ch4-t4-val-v1", ["vi-wms-easy-04", "vi-wms-hard-06", "vi-wms-medium-05"]),
        ("ch4-t5-train-v1", ["first scan", "each scan minus the mean", "truth"]),
        ("ch4-t5-test-v1", ["first scan", "each scan minus the mean"]),
    ],
)
def test_gas_datasets_are_drawn_without_a_build(name, panels, tmp_path):
    assert titles(spectrove.plot(name)) == panels
    assert not (tmp_path / "data").exists()


def test_a_table_shows_its_six_functions():
    figure = spectrove.plot("rtm-b-train-500")
    names = [axis.get_ylabel().split()[0] for axis in figure.axes]
    assert names == ["Lp0", "Edir0", "Edif0", "S", "tdir", "tdif"]


def test_a_report_shows_its_scores_by_concentration(built, cli):
    root = built("ch4-t1-val-v1")
    val = spectrove.load("ch4-t1-v1", "val", root)
    guesses = pd.Series(1.1 * val["concentration_ppm"], val.ids, name="concentration_ppm")
    report = spectrove.score("ch4-t1-v1", guesses, "val", root).replace(model=r"$\oops$")
    axis = spectrove.plot(report).axes[1]
    decades = report.breakdowns["concentration_ppm"].values()
    np.testing.assert_array_equal(axis.lines[0].get_ydata(), [d.scores["mae_ppm"] for d in decades])
    report.write("report.json")
    assert cli("plot", "report.json", "--out", "report.png").status == 0
    assert imread("report.png").std() > 0.05
    assert "Did you mean 'png'" in cli("plot", "report.json", "--out", "report.pgn").err


def test_a_forecast_shows_its_split_and_its_skill_by_lead(cli):
    cli("contract", "new", "--task", "forecast", "--out", "mine.yaml")
    assert "contract check" in cli("plot", "mine.yaml", "--out", "mine.png").err
    cli("contract", "check", "mine.yaml")
    cli("baseline", "climatology", "mine.yaml", "--out", "mine.nc")
    assert titles(spectrove.plot("mine.yaml")) == ["at the first test time", "times"]
    report = spectrove.score("mine.yaml", "mine.nc")
    assert ("lead_time", "skill in rmse") in labels(spectrove.plot(report))
    test = spectrove.BenchmarkContract.from_yaml("mine.yaml").test.dataset
    assert ("longitude", "latitude") in labels(spectrove.plot(test))


def raman():
    shift = np.linspace(200, 1800, 400)
    peaks = np.random.default_rng(0).uniform(600, 1400, 50)
    spectra = np.exp(-(((shift - peaks[:, None]) / 20) ** 2))
    variables = {
        "peak": ("record", peaks, {"units": "cm-1"}),
        "counts": (("record", "pixel"), spectra, {"long_name": "Raman spectrum"}),
        "mineral": ("record", ["quartz"] * 50),
        "photo": (("record", "y", "x"), spectra.reshape(50, 20, 20)),
    }
    return xr.Dataset(variables, {"shift": ("pixel", shift, {"units": "cm-1"})}, {"id": "raman"})


def test_any_records_are_drawn_as_images_curves_and_histograms():
    figure = spectrove.plot(raman())
    drawn = [("x", "y"), ("shift (cm-1)", "counts"), ("peak (cm-1)", "records, of 50")]
    assert labels(figure)[:3] == drawn
    np.testing.assert_array_equal(figure.axes[1].lines[1].get_xdata(), raman()["shift"])
    np.testing.assert_array_equal(figure.axes[1].lines[1].get_ydata(), raman().counts[1])


def test_a_generator_draws_its_opened_dataset_unless_its_variables_are_gone():
    table = spectrove.open("rtm-b-train-500").isel(record=slice(4))
    assert len(spectrove.plot(table).axes) == 6
    assert labels(spectrove.plot(table[["VIS"]])) == [("VIS", "records, of 4")]


def test_data_with_no_records_is_drawn_as_maps_or_else_as_it_comes():
    values = np.arange(24.0).reshape(2, 3, 4)
    grid = xr.Dataset({"t": (("time", "lon", "lat"), values)}, {"lon": range(3), "lat": range(4)})
    np.testing.assert_array_equal(
        spectrove.plot(grid).axes[0].collections[0].get_array(), values[0].T
    )
    places = {"lon": ("site", [0, 1, 2]), "lat": ("site", [5, 6, 7])}
    stations = xr.Dataset({"t": (("site", "time"), values[0])}, places)
    assert spectrove.plot(stations).axes[0].collections[0].get_array().tolist() == [0, 4, 8]
    assert labels(spectrove.plot(stations.drop_vars(places))) == [("time", "t")]
