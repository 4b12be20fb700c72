"""A file as people really save it gives the same benchmark as a clean one."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from geo_contracts import benchmark, causal

from spectrove.contracts.terms import FileSettings
from spectrove.errors import InputError
from spectrove.geo import cf
from spectrove.geo.units import conversion
from spectrove.tasks.drafting import Draft
from spectrove.tasks.reading import FileVariable
from spectrove.tasks.samples import sample_files
from spectrove.tasks.time_steps import TimeStep

GREGORIAN = "proleptic_gregorian"
SEA, MOORINGS = (
    sample_files()[name].sel(time=slice("2001", "2004")) for name in ("analysis.nc", "moorings.nc")
)
TABLE = MOORINGS.to_dataframe().reset_index()


def with_attributes_alone(sea):
    sea = sea.rename(lat="y", lon="x")
    sea.y.attrs, sea.x.attrs = {"units": "degrees_north"}, {"standard_name": "longitude"}
    return sea


def packed(sea):
    sea = sea.copy()
    sea.sst.encoding = {
        "dtype": "int16",
        "scale_factor": 0.01,
        "add_offset": 20,
        "_FillValue": -32767,
    }
    return sea


def stamped_at_the_end(sea):
    edges = xr.date_range("2001-01", "2005-01", freq="MS", calendar="noleap").values
    sea = sea.assign_coords(time=("time", edges[1:], {"bounds": "edges"}))
    sea.time.encoding = {"units": "days since 2001-01-01"}
    return sea.assign(edges=(("time", "side"), np.c_[edges[:-1], edges[1:]]))


SPELLINGS = {
    "end of month": stamped_at_the_end,
    "long names": lambda sea: sea.rename(lat="Latitude", lon="longitude", time="valid_time"),
    "attributes alone": with_attributes_alone,
    "descending": lambda sea: sea.isel(lat=slice(None, None, -1), time=slice(None, None, -1)),
    "from -180": lambda sea: sea.assign_coords(lon=(sea.lon + 180) % 360 - 180).sortby("lon"),
    "transposed": lambda sea: sea.transpose("lon", "time", "lat").expand_dims("depth"),
    "packed": packed,
    "kelvin": lambda sea: sea.assign(sst=(sea.sst + 273.15).assign_attrs(units="Kelvin")),
    "no-leap": lambda sea: sea.convert_calendar("noleap"),
    "months since": lambda sea: sea.rename(time="T").assign_coords(
        T=("T", np.arange(48) + 492.5, {"units": "months since 1960-01-01", "calendar": "360"})
    ),
    "mid-month": lambda sea: sea.assign_coords(time=sea.time + np.timedelta64(350, "h")),
}


def scores(folder, target, observations, **reading):
    data = {"leads": [1, 2], "units": "degC", "read": {"observations": reading}}
    files = {"target": target, "observations": observations}
    report = benchmark(folder, "forecast", files, data, causal(2002, 2003)).run("persistence")
    return [report.tracks[track].scores["rmse"] for track in ("analysis", "observations")]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return pytest.approx(scores(tmp_path_factory.mktemp("clean"), SEA, MOORINGS), abs=1e-9)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_grids(spelling, clean, tmp_path):
    assert scores(tmp_path, SPELLINGS[spelling](SEA), MOORINGS) == clean


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_zarr_and_a_spreadsheet(clean, tmp_path):
    SEA.to_zarr(tmp_path / "sea.zarr")
    table = TABLE.rename(columns={"lat": "Latitude", "time": "Date", "sst": "SST"})
    text = table.sample(frac=1, random_state=0).to_csv(
        sep=";", decimal=",", date_format="%d/%m/%Y", index=False
    )
    (tmp_path / "moorings.csv").write_text(f"Moorings\n\n{text}", "utf-8-sig", newline="\r\n")
    with pytest.raises(InputError, match=r"date.format"):
        scores(tmp_path, "sea.zarr", "moorings.csv", units="°C")
    assert scores(tmp_path, "sea.zarr", "moorings.csv", units="°C", date_format="%d/%m/%Y") == clean


def test_sites_are_averaged_and_ships_are_not(tmp_path):
    days = pd.date_range("2001-01-01", periods=4)
    site = pd.DataFrame({"platform_id": "site", "lon": [179.9, -179.9] * 2, "time": days})
    ship = pd.DataFrame({"platform_id": "ship", "lon": [0, 5, 10, 15], "time": days})
    pd.concat([site, ship]).assign(lat=0, sst=range(8)).to_csv(tmp_path / "a.csv", index=False)
    file = FileVariable(str(tmp_path / "a.csv"), "observations", FileSettings(), "sst")
    points = file.field("", GREGORIAN, TimeStep.named("month", GREGORIAN))
    assert points.values.tolist() == [4, 5, 6, 7, 1.5]
    assert points.lon[-1] % 360 == pytest.approx(180)


@pytest.mark.parametrize(
    ("given", "ascending"),
    [
        ([-175, 175, -180], [175, 180, 185]),
        ([0, 5, 355], [-5, 0, 5]),
        ([0, 90, 180, 270, 360], [0, 90, 180, 270]),
        ([90, 0, -90, -180], [-180, -90, 0, 90]),
    ],
)
def test_longitudes_ascend_without_a_jump(given, ascending):
    data = xr.Dataset({"x": ("lon", np.mod(given, 360))}, {"lat": [0], "lon": given})
    found = cf.standardise(data)
    assert found.lon.values.tolist() == ascending
    assert (found.x == found.lon % 360).all()


@pytest.mark.parametrize(
    ("units", "wanted", "linear"),
    [
        ("degF", "deg C", (5 / 9, -160 / 9)),
        ("m s-1", "km/h", (3.6, 0)),
        ("mb", "Pa", (100, 0)),
        ("1e-3", "PSU", (1, 0)),
        ("PSS-78", "ppt", (1, 0)),
    ],
)
def test_units(units, wanted, linear):
    assert conversion(units, wanted) == pytest.approx(linear)


def test_absolute_salinity_is_not_practical_salinity():
    with pytest.raises(InputError, match="can't be converted"):
        conversion("g/kg", "psu")


def read(folder, data, step=None, calendar=GREGORIAN, **reading):
    data.to_netcdf(folder / "a.nc", engine="h5netcdf")
    file = FileVariable(str(folder / "a.nc"), "observations", FileSettings(**reading), "sst")
    return file.field("degC", calendar, step)


def stamped(data, start, frequency):
    return data.assign_coords(time=xr.date_range(start, periods=48, freq=frequency))


def test_a_month_stamped_on_its_last_day_is_in_every_calendar(tmp_path):
    field = read(
        tmp_path, stamped(SEA, "2001", "ME"), TimeStep.named("month", "360_day"), "360_day"
    )
    assert (np.diff(field.times) == 30 * 86400).all()
    np.testing.assert_array_equal(field.at(field.times), SEA.sst)


def test_an_instant_takes_the_nearest_reading_and_no_mean(tmp_path):
    step = TimeStep(GREGORIAN, 6 * 3600, instants=True)
    points = read(tmp_path, stamped(MOORINGS.isel(station=[0]), "2001", "h"), step)
    np.testing.assert_array_equal(points.values[:8], MOORINGS.sst[::6, 0])


@pytest.mark.parametrize(
    ("data", "start", "frequency", "step"),
    [
        (SEA, "2001-01-01T12", "D", "hour"),
        (MOORINGS, "2001-01-01T09", "D", "hour"),
        (SEA, "2001", "7D", "day"),
        (SEA, "1960", "YS", "month"),
    ],
)
def test_means_over_longer_periods_are_not_matched_with_a_step(
    data, start, frequency, step, tmp_path
):
    data, step = stamped(data, start, frequency), TimeStep.named(step, GREGORIAN)
    with pytest.raises(InputError, match="means over longer periods"):
        read(tmp_path, data, step)
    assert len(np.unique(read(tmp_path, data, step, statistic="instant").times)) == 48


@pytest.mark.parametrize("mark", [-99.9, 999.0, 9999.9, 1e35, -1e34])
def test_undeclared_marks_for_no_value(mark, tmp_path):
    with pytest.raises(InputError, match="looks like a mark"):
        read(tmp_path, MOORINGS.where(MOORINGS.sst < 29, mark))


def test_nanometres_are_no_anomalies(tmp_path):
    kelvin = (MOORINGS.sst + 273.15).assign_attrs(units="K", long_name="At 11000 nanometres")
    assert read(tmp_path, kelvin.to_dataset()).values.max() == pytest.approx(MOORINGS.sst.max())


@pytest.mark.parametrize("clock", ["15:30", "3:30 PM"])
def test_the_date_and_the_time_of_day_in_two_columns(clock, tmp_path):
    (tmp_path / "a.csv").write_text(f"Lat,Lon,Date,Time,sst\n0,0,13/02/2001,{clock},20\n")
    assert cf.open_dataset(tmp_path / "a.csv").time == np.datetime64("2001-02-13T15:30")


def test_a_draft_estimates_scales_on_a_single_level(tmp_path):
    SEA.expand_dims(depth=[0.0], axis=1).to_netcdf(tmp_path / "a.nc")
    files = {"target": str(tmp_path / "a.nc")}
    assert "null" not in Draft(files, name="a", task="forecast").text(files)


def test_a_truncated_file_is_named(tmp_path):
    (tmp_path / "cut.nc").write_bytes(bytes(SEA.to_netcdf(engine="h5netcdf"))[:3000])
    with pytest.raises(InputError, match=r"cut\.nc can't be read"):
        cf.open_dataset(tmp_path / "cut.nc")
