"""What a file's numbers mean: gaps, differences, directions, totals, levels, places and times."""

import subprocess
import sys
from pathlib import Path

import cftime
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from geo_contracts import benchmark, causal
from hypothesis import given, settings
from hypothesis import strategies as st
from plain_cpu import PLAIN_CPU

from spectrove.contracts.terms import FileSettings
from spectrove.errors import InputError
from spectrove.geo import calendars, cf
from spectrove.geo.units import conversion
from spectrove.tasks.fields import circular
from spectrove.tasks.reading import FileVariable
from spectrove.tasks.screening import extremes
from spectrove.tasks.time_steps import TimeStep

GREGORIAN = calendars.GREGORIAN
DAY, MONTH = TimeStep.named("day", GREGORIAN), TimeStep.named("month", GREGORIAN)
NOISE = np.random.default_rng(0).normal(size=(72, 3, 4))
RAIN = np.round(np.exp(2 * NOISE) * (NOISE > 0), 1)
NORTH, EAST = {"units": "degrees_north"}, {"units": "degrees_east"}


def grid(values, frequency="D", **attrs):
    times = pd.date_range("2001", periods=len(values), freq=frequency)
    place = {"time": times, "lat": [0.0, 30, 60], "lon": [0.0, 1, 2, 3]}
    return xr.Dataset({"x": (("time", "lat", "lon"), values, attrs)}, place)


def rows(data):
    table = data.to_dataframe().reset_index()
    return table.assign(station=table.lat + table.lon)


@pytest.fixture
def saved(tmp_path):
    """`saved(data, **keys)` is the `FileVariable` of a dataset or a table, read with these keys."""

    def save(data, target=None, cut_format=2, **keys):
        path = tmp_path / str(len(list(tmp_path.iterdir())))
        if isinstance(data, pd.DataFrame):
            data.to_csv(path, index=False)
        else:
            data.to_netcdf(path, engine="h5netcdf")
        part = "observations" if target else "target"
        return FileVariable(
            str(path), part, FileSettings(**keys), "x", target=target, cut_format=cut_format
        )

    return save


def values_of(file, step=None, units=None):
    field = file.field(units or file.units, file.calendar, step)
    return field.values if hasattr(field, "values") else field.at(field.times)


def days_of(file, step=None):
    field = file.field(file.units, file.calendar, step)
    return [calendars.spelled(time, file.calendar) for time in field.times]


PACKED = {"scale_factor": np.float32(0.01), "add_offset": np.float32(273.15)}


@pytest.mark.parametrize(
    ("dtype", "attrs", "kept", "gap"),
    [
        ("i2", {"valid_range": np.int16([0, 100])}, 100, 101),
        ("f4", {"valid_max": 0.1}, 0.1, 0.11),
        ("f8", {"valid_min": 0}, 0, -0.5),
        ("i2", PACKED | {"valid_range": np.int16([-300, 45])}, -300, -301),
        ("i2", PACKED | {"valid_range": np.float32([270, 274])}, 85, 86),
        ("i2", {"scale_factor": -0.5, "valid_max": np.int16(20)}, 20, 21),
        ("i1", {"_Unsigned": "true", "valid_range": np.int8([0, -56])}, -56, -55),
        ("i2", PACKED, 3, -32767),
        ("i4", {}, 3, -2147483647),
        ("f4", {}, 3, 9.969209968386869e36),
    ],
)
def test_what_cf_calls_missing_is_a_gap(dtype, attrs, kept, gap, saved):
    stored = np.zeros(NOISE.shape, dtype)
    stored[0], stored[1] = kept, gap
    data = grid(stored, **attrs)
    expected = xr.decode_cf(data).x.values.astype(float)
    expected[1] = np.nan
    np.testing.assert_array_equal(values_of(saved(data)), expected)


@pytest.mark.parametrize(
    ("sound", "marks"),
    [
        (10 + NOISE, [-99]),
        (10 + 18 * NOISE, [-999999, -99, 9999]),
        (10 + 18 * NOISE, [-99]),
        (np.round(60 + NOISE), [251, 254]),
        (285 + NOISE, [0]),
        (RAIN, [-1]),
        (np.round(6 + 1.5 * NOISE, 1), [-1]),
        (np.round(np.exp(3 + NOISE), 1), [-9]),
        (np.round(-2500 + 1700 * NOISE), [-9999]),
        (abs(8 * NOISE), [99.9]),
    ],
)
def test_a_repeated_value_far_from_the_rest_must_be_settled(sound, marks, saved):
    table = rows(grid(sound))
    table.loc[::17, "x"] = np.resize(marks, len(table[::17]))
    units = "K" if sound.min() > 200 else "m"
    with pytest.raises(InputError, match=r"looks like a mark.*not_missing.*\.missing"):
        values_of(saved(table, units=units))
    dropped = values_of(saved(table, units=units, missing=tuple(marks)))
    np.testing.assert_allclose(np.sort(dropped), np.sort(table.x[~table.x.isin(marks)]))
    assert len(values_of(saved(table, units=units, not_missing=tuple(marks)))) == len(table)


@pytest.mark.parametrize(
    ("mean", "units", "mark"), [(1010, "hPa", 0), (410, "ppm", 0), (10, "degC", -555)]
)
def test_a_mark_may_be_zero_or_occur_just_twice(mean, units, mark, saved):
    values = mean + NOISE
    values[:2, 0, 0] = mark
    with pytest.raises(InputError, match=f"holds {mark} in x"):
        values_of(saved(grid(values, units=units)))


def test_a_contract_of_the_first_format_keeps_the_values_that_it_pinned(saved):
    values = np.where(NOISE < -1, -99, NOISE)
    file = saved(grid(values, valid_max=1), cut_format=1)
    np.testing.assert_array_equal(values_of(file), values)


@pytest.mark.parametrize(
    ("values", "units"),
    [
        (RAIN, "mm"),
        (np.where(NOISE < 0, 0, 0.9 + NOISE / 40), "1"),
        (np.where(NOISE > 1, 100, 10 + NOISE), "%"),
        (np.round(85 + 8 * NOISE).clip(max=99), "%"),
        (np.maximum(3 * NOISE, -1.8), "degC"),
        (np.round(3 * NOISE).clip(-1), "degC"),
        (np.digitize(NOISE, [-1, 0, 1]) ** 2, ""),
    ],
)
def test_zeros_and_saturated_values_are_data(values, units, saved):
    np.testing.assert_array_equal(values_of(saved(grid(values, units=units))), values)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.integers(-60, 60), min_size=1, max_size=300), st.integers(1, 9))
def test_extremes_do_not_depend_on_the_blocks(numbers, blocks):
    found = extremes(np.array_split(np.array([*numbers, np.nan]), blocks))
    values, counts = np.unique(numbers, return_counts=True)
    ends = np.delete(np.arange(len(values)), slice(16, -16))
    assert (found[0].tolist(), found[1].tolist()) == (
        values[ends].tolist(),
        counts[ends].tolist(),
    )


def test_a_name_re_bases_nothing(tmp_path):
    target = grid(285 + NOISE, "MS", units="K").rename(x="sst")
    warm = target.assign(sst=(target.sst + 5).assign_attrs(units="K", long_name="By a pyranometer"))
    files = {"target": target, "reanalysis": warm}
    case = benchmark(tmp_path, "forecast", files, {"leads": [1]}, causal(2003, 2004))
    tracks = case.run("persistence").tracks
    assert tracks["analysis"].scores["bias"] - tracks["reanalysis"].scores["bias"] == pytest.approx(
        5
    )


@pytest.mark.parametrize(
    ("attrs", "keys"),
    [
        ({"units_metadata": "temperature: difference"}, {}),
        ({"standard_name": "air_temperature_anomaly"}, {}),
        ({"standard_name": "dew_point_depression"}, {}),
        ({"standard_name": "air_temperature standard_error"}, {}),
        ({"cell_methods": "time: range"}, {}),
        ({}, {"quantity": "difference"}),
    ],
)
def test_a_difference_converts_with_no_offset(attrs, keys, saved):
    file = saved(grid(NOISE, units="degF", **attrs), **keys)
    assert file.quantity == "difference"
    np.testing.assert_allclose(values_of(file, units="K"), NOISE * 5 / 9)


def test_a_doubtful_difference_is_refused_and_a_draft_proposes_its_key(saved):
    absolute, difference = saved(grid(300 + NOISE, units="K")), saved(grid(NOISE, units="K"))
    assert (absolute.quantity, difference.quantity) == ("absolute", "difference")
    called_so = grid(NOISE, units="degC", long_name="SST anomaly")
    for data, target in [
        (called_so, None),
        (grid(NOISE, units="degC", long_name="Air-sea temperature difference"), None),
        (called_so, absolute),
        (grid(NOISE, units="degC"), absolute),
        (grid(NOISE, units="K"), absolute),
        (grid(NOISE, units="degC"), difference),
        (grid(300 + NOISE, units="K"), difference),
    ]:
        with pytest.raises(InputError, match=r"data\.read\.\w+\.quantity"):
            values_of(saved(data, target), units="K")
    assert saved(called_so, absolute).proposed_settings == {"anomalies": True}
    assert saved(called_so, difference).proposed_settings == {"quantity": "difference"}
    assert (
        saved(grid(27 + NOISE, units="degC", long_name="No anomaly"), absolute).proposed_settings
        == {}
    )


def test_a_draft_does_not_re_base_temperatures_near_freezing_for_their_name(saved):
    warm = grid(1 + NOISE, units="degC", long_name="Temperature, anomaly-corrected")
    assert "anomalies" not in saved(warm, saved(grid(273 + NOISE, units="K"))).proposed_settings


def test_directions_are_averaged_round_the_circle(saved):
    winds = np.resize([350.0, 20.0], (3, 4, 72)).transpose(2, 0, 1)
    data = grid(winds, "h", units="degree", standard_name="wind_from_direction")
    np.testing.assert_allclose(values_of(saved(data), DAY), np.full((3, 3, 4), 5))
    table = saved(rows(data), units="degrees", quantity="direction")
    np.testing.assert_allclose(values_of(table, DAY), np.full(36, 5))
    across = grid(np.resize([350.0, 20.0], NOISE.shape), units="Degree true")
    index = saved(across).field("degree", GREGORIAN, None).area_mean()
    np.testing.assert_allclose(index.at(index.times), 5)
    points = saved(rows(across), units="degrees_true").field("degree", GREGORIAN, None)
    np.testing.assert_allclose(points.binned(index).at(index.times), 5)
    with pytest.raises(InputError, match=r"wraps round.*quantity"):
        values_of(saved(rows(data), units="degrees"))
    assert saved(grid(abs(20 * NOISE), units="degree")).quantity == "absolute"


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.floats(-720, 720), st.lists(st.floats(-80, 80), min_size=1, max_size=9))
def test_a_mean_direction_is_that_of_the_unit_vectors(centre, offsets):
    angles = centre + np.array(offsets)
    expected = np.angle(np.exp(1j * np.radians(angles)).mean(), deg=True)
    assert (circular(np.mean, angles, 360) - expected + 180) % 360 == pytest.approx(180, abs=1e-8)


@pytest.mark.parametrize(
    ("method", "key"), [("sum", "sum"), ("maximum", "max"), ("minimum", "min")]
)
def test_totals_and_extremes_are_averaged_only_on_request(method, key, saved):
    data, days = grid(RAIN, "h", cell_methods=f"time: {method}"), RAIN.reshape(3, 24, 3, 4)
    for file in (saved(data), saved(rows(data), saved(data))):
        with pytest.raises(InputError, match=f"'{key}'.*'plain-mean'.*statistic"):
            values_of(file, DAY)
    np.testing.assert_allclose(values_of(saved(data, statistic=key), DAY), getattr(days, key)(1))
    for file in (saved(data, statistic="plain-mean"), saved(data, cut_format=1)):
        np.testing.assert_allclose(values_of(file, DAY), days.mean(1))
    with pytest.raises(InputError, match="moments 6 hours apart"):
        values_of(saved(data), TimeStep(GREGORIAN, 6 * 3600, instants=True))


def test_a_total_needs_all_of_its_step(saved, caplog):
    data = grid(np.ones(NOISE.shape)).isel(time=slice(1, None))
    data.x[40, 0, 0] = np.nan
    expected = np.full((1, 3, 4), 28.0)
    expected[0, 0, 0] = np.nan
    np.testing.assert_array_equal(values_of(saved(data, statistic="sum"), MONTH), expected)
    assert "covers only in part (2, from 2001-01-01)" in caplog.text
    assert values_of(saved(rows(data), statistic="sum"), MONTH).tolist() == [28] * 11
    assert values_of(saved(data, statistic="sum", min_count=30), MONTH).max() == 30


def with_bounds(data, edges, stamps):
    attrs = {"units": "days since 2001-01-01", "bounds": "edges"}
    data = data.assign_coords(time=("time", stamps, attrs))
    return data.assign(edges=(("time", "side"), np.c_[edges[:-1], edges[1:]]))


def test_the_hour_that_ends_at_midnight_counts_for_its_own_day(saved):
    edges = np.arange(73) / 24
    file = saved(with_bounds(grid(RAIN), edges, edges[1:]), statistic="sum")
    np.testing.assert_allclose(values_of(file, DAY), RAIN.reshape(3, 24, 3, 4).sum(1))


def test_the_ten_minutes_that_end_on_the_hour_count_for_their_own_hour(saved):
    edges = np.arange(73) / 144
    file = saved(with_bounds(grid(RAIN), edges, edges[1:]), statistic="sum")
    totals = values_of(file, TimeStep.named("hour", GREGORIAN))
    np.testing.assert_allclose(totals, RAIN.reshape(12, 6, 3, 4).sum(1))


@pytest.mark.parametrize("error", [-1 / 48, 1 / 24])
@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_a_first_bound_that_is_a_little_off_shifts_nothing(error, share, saved):
    edges = np.r_[error, 1:73]
    file = saved(with_bounds(grid(NOISE), edges, edges[:-1] + share * np.diff(edges)))
    assert file.own_step().length == (1, "days")
    assert days_of(file, file.own_step()) == days_of(saved(grid(NOISE)))


@pytest.mark.parametrize(
    ("days", "since"),
    [
        (np.float32(366 + np.arange(72) / 24), 2000),
        (np.float32(36890 + np.arange(72) / 24), 1900),
        (np.float32(36890 + np.arange(72) / 24).astype(float), 1900),
        (np.round(366 + np.arange(72) / 24, 4), 2000),
    ],
)
def test_times_that_are_a_little_off_keep_their_hours(days, since, saved):
    exact = grid(NOISE, "h")
    data = exact.assign_coords(time=("time", days, {"units": f"days since {since}-01-01"}))
    assert days_of(saved(data), saved(exact).own_step()) == days_of(saved(exact))
    sites = data.isel(lat=0, lon=[0]).swap_dims(lon="site")
    assert days_of(saved(sites), TimeStep.named("hour", GREGORIAN)) == days_of(saved(exact))


def test_a_grids_hours_may_be_days_with_two_decimals(saved):
    exact, days = grid(NOISE, "h"), np.round(np.arange(72) / 24, 2)
    data = exact.assign_coords(time=("time", days, {"units": "days since 2001-01-01"}))
    assert days_of(saved(data)) == days_of(saved(exact))


def test_a_day_that_is_stamped_half_an_hour_early_keeps_its_date(saved):
    exact = grid(NOISE)
    early = exact.assign_coords(time=exact.time - np.timedelta64(30, "m") * (np.arange(72) == 5))
    assert days_of(saved(early), DAY) == days_of(saved(exact))


def test_a_state_that_is_left_out_is_reported(saved, caplog):
    exact = grid(NOISE, "h")
    late = exact.assign_coords(time=exact.time + np.timedelta64(25, "m") * (np.arange(72) == 5))
    assert len(days_of(saved(late), saved(exact).own_step())) == 71
    assert "(1, from 2001-01-01T05:00:00)" in caplog.text


@pytest.mark.parametrize("year", [100, 1500, 1580, 2001])
@pytest.mark.filterwarnings("error::xarray.SerializationWarning")
def test_dates_of_the_standard_calendar_keep_their_names(year, tmp_path):
    dates = [cftime.DatetimeGregorian(year + n // 12, n % 12 + 1, 1) for n in range(72)]
    days = cftime.date2num(dates, units := "days since 0001-01-01")
    data = grid(NOISE).assign_coords(time=("time", days, {"units": units})).rename(x="sst")
    splitter = causal(f"{year + 2:04}", f"{year + 3:04}")
    case = benchmark(tmp_path, "forecast", {"target": data}, {"leads": [1]}, splitter)
    train = case.open("train")
    assert list(train.time.dt.strftime("%m-%d").values) == [d.strftime("%m-%d") for d in dates[:36]]
    assert train.time.dt.year[0] == year
    np.testing.assert_array_equal(train.sst, NOISE[:36])
    assert case.run("persistence").scores["rmse"] == pytest.approx(2**0.5, rel=0.2)


def curvilinear(names, listed, dims=("j", "i")):
    """The first pair of `names` holds the variable's positions, and the other lies south-west."""
    lat, lon = np.meshgrid([40.0, 41, 42], [5.0, 6, 7, 8], indexing="ij")
    places = {
        names[2]: (dims, lat - 1, NORTH),
        names[3]: (dims, lon - 1, EAST),
        names[0]: (("j", "i"), lat, NORTH),
        names[1]: (("j", "i"), lon, EAST),
    }
    data = xr.Dataset({"x": (("time", "j", "i"), NOISE)}, places | {"time": grid(NOISE).time})
    data.x.encoding["coordinates"] = listed
    return data


def without_units(data):
    for name in data.coords:
        data[name].attrs = {}
    return data


def nominal_axes():
    data = curvilinear(["geolat", "geolon", "a", "b"], "geolon geolat").drop_vars(["a", "b"])
    return data.assign_coords(j=("j", [1.0, 2, 3], NORTH), i=("i", [1.0, 2, 3, 4], EAST))


def staggered_axes():
    data = grid(NOISE).rename(lat="slat", lon="slon")
    own = {"slat": ("slat", [40.0, 41, 42], NORTH), "slon": ("slon", [5.0, 6, 7, 8], EAST)}
    return data.assign_coords(own | {"lat": ("lat", [1.0, 2], NORTH), "lon": ("lon", [1.0], EAST)})


@pytest.mark.parametrize(
    "data",
    [
        curvilinear(["ULAT", "ULON", "TLAT", "TLON"], "ULON ULAT"),
        curvilinear(["lat_u", "lon_u", "lat", "lon"], "lon_u lat_u"),
        curvilinear(["lat_u", "lon_u", "lat", "lon"], None, ("y", "z")),
        curvilinear(["lat_u", "lon_u", "lat", "lon"], "lon_u lat_u").pipe(without_units),
        nominal_axes(),
        nominal_axes().rename(j="lat", i="lon"),
        staggered_axes(),
        grid(NOISE).assign_coords(
            lat=[40, 41, 42], lon=[5, 6, 7, 8], lat_weight=("lat", [1, 1, 1])
        ),
        staggered_axes().rename(time="XTIME").swap_dims(XTIME="Time"),
    ],
)
def test_a_variable_has_its_own_positions(data, saved):
    field = saved(data).field("", GREGORIAN, None)
    assert (field.lat.min(), field.lon.min()) == (40, 5)


def test_positions_that_nothing_tells_apart_must_be_named(saved):
    data = curvilinear(["ULAT", "ULON", "lat", "lon"], None)
    with pytest.raises(InputError, match=r"ULAT.*target\.coordinates"):
        values_of(saved(data))
    assert saved(data, coordinates=("ULAT", "ULON")).field("", GREGORIAN, None).lat.min() == 40


@pytest.mark.parametrize(("hours", "first"), [(0, "2001-01-01"), (6, "2001-01-01T06:00:00")])
def test_standard_names_count_for_more_than_names(hours, first, saved):
    data = grid(NOISE).assign_coords(step=hours)
    data = data.assign_coords(valid_time=data.time + np.timedelta64(hours, "h"))
    roles = {"time": "forecast_reference_time", "step": "forecast_period", "valid_time": "time"}
    for name, role in roles.items():
        data[name].attrs["standard_name"] = role
    assert days_of(saved(data))[0] == first
    assert days_of(saved(data, cut_format=1))[0] == "2001-01-01"
    found = cf.find(data.expand_dims("step"))
    assert (found["init_time"], found["lead_time"]) == ("time", "step")


def profiles(name, seconds=0):
    surface = rows(grid(285 + NOISE))
    return pd.concat(
        surface.assign(
            **{name: depth},
            x=surface.x - depth / 25,
            time=surface.time + pd.Timedelta(seconds * depth, "s"),
        )
        for depth in (0, 100, 500)
    )


@pytest.mark.parametrize(
    ("name", "seconds"), [("depth", 0), ("p", 0), ("depth_m", 2), ("p_dbar", 2)]
)
def test_profiles_in_a_table_need_a_level(name, seconds, saved):
    table = profiles(name, seconds)
    with pytest.raises(InputError, match=f"differ in {name}.*where.*within.*average_over"):
        values_of(saved(table), DAY)
    for keys, colder in [
        ({"where": {name: 0}}, 0),
        ({"within": {name: (0, 100)}}, 2),
        ({"average_over": (name,)}, 8),
    ]:
        mean = values_of(saved(table, **keys), DAY).mean()
        assert mean == pytest.approx(285 + NOISE.mean() - colder)


def test_a_float_needs_a_level(shared):
    path = str(shared / "geo/files/2902696_prof.nc")
    with pytest.raises(InputError, match="differ in PRES"):
        values_of(FileVariable(path, "observations", FileSettings(), "TEMP"))
    with xr.open_dataset(path) as argo:
        for keys, expected in [
            ({"within": {"PRES": (0, 10)}}, argo.TEMP.where((argo.PRES <= 10) & (argo.PRES >= 0))),
            ({"where": {"N_LEVELS": 0}}, argo.TEMP[:, 0]),
        ]:
            found = values_of(FileVariable(path, "observations", FileSettings(**keys), "TEMP"))
            assert (len(found), found.mean()) == (expected.count(), pytest.approx(expected.mean()))


def test_a_sites_own_depth_and_a_repeated_column_are_no_obstacle(saved):
    table = rows(grid(NOISE)).assign(depth=lambda table: table.station, a=1, b=2)
    table = table.rename(columns={"a": "flag", "b": "flag"})
    assert len(values_of(saved(table))) == NOISE.size
    with pytest.raises(InputError, match="several columns named flag"):
        values_of(saved(table, where={"flag": 1}))


def test_a_statistic_needs_a_step(saved):
    with pytest.raises(InputError, match="no time step"):
        values_of(saved(rows(grid(NOISE)), statistic="max"))


@pytest.mark.parametrize(
    ("units", "wanted", "linear"),
    [
        ("ppb", "ppmv", (1e-3, 0)),
        ("1e-6", "nmol mol-1", (1e3, 0)),
        ("10^-9", "PPM", (1e-3, 0)),
        ("ppt", "ppb", (1e-3, 0)),
        ("(0 - 1)", "%", (100, 0)),
        ("1e-3 kg.m-2.s-1", "g/m2/h", (3600, 0)),
        ("W m-2 sr-1 (m-1)-1", "mW/(m² sr cm**-1)", (1e5, 0)),
        ("mb per day", "Pa h-1", (100 / 24, 0)),
        ("0.1 degC", "K", (0.1, 273.15)),
        ("K", "0.1 °C", (10, -2731.5)),
        ("degree_C m-1", "K km-1", (1000, 0)),
        ("DU", "mol m-2", (446.2e-6, 0)),
        ("nmile", "Meters", (1852, 0)),
        ("eV", "J", (1.602176634e-19, 0)),
    ],
)
def test_udunits(units, wanted, linear):
    assert conversion(units, wanted) == pytest.approx(linear, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("units", "wanted"),
    [("ppt", "g/kg"), ("kg kg-1", "ppmv"), ("m + m", "m"), ("9**9**9", "1"), ("0 m", "m")],
)
def test_units_that_could_be_misread_are_refused(units, wanted):
    with pytest.raises(InputError, match="can't be converted"):
        conversion(units, wanted)


def test_an_area_mean_weighs_uneven_cells(saved):
    index = (
        saved(grid(NOISE).assign_coords(lon=[0.0, 1, 2, 6])).field("", GREGORIAN, None).area_mean()
    )
    weights = np.outer(np.cos(np.radians([0, 30, 60])), [1, 1, 2.5, 4])
    expected = (NOISE * weights).sum((1, 2)) / weights.sum()
    np.testing.assert_allclose(index.at(index.times).ravel(), expected)


SAME_BITS = """
import hashlib, numpy as np
from spectrove.tasks.fields import Grid
states = np.random.default_rng(0).random((20, 721, 9)) * 360
for turn in (0, 360):
    axes = np.arange(20), np.linspace(-89.9, 89.9, 721), np.arange(9.0)
    index = Grid(*axes, states.__getitem__, turn).area_mean()
    print(hashlib.sha256(index.at(index.times).tobytes()).hexdigest())
"""


def test_area_means_have_the_same_bits_on_a_plain_cpu(monkeypatch, capsys):
    exec(SAME_BITS)
    for name, value in PLAIN_CPU.items():
        monkeypatch.setenv(name, value)
    assert (
        subprocess.check_output([sys.executable, "-c", SAME_BITS], text=True)
        == capsys.readouterr().out
    )


def test_no_guard_refuses_a_sound_real_file(shared):
    names = ["*.nc", "files/ERA5_D*", "files/daily_s*", "files/tas_Amon*", "files/altimetry*"]
    paths = [path for name in names for path in (shared / "geo").glob(name)]
    assert len(paths) > 10
    for path in paths:
        for name in FileVariable(str(path), "target", FileSettings()).candidates:
            file = FileVariable(str(path), "target", FileSettings(variable=name))
            found = values_of(file)
            assert np.isfinite(found).sum() == file.array.count(), (Path(path).name, name)


def test_a_repeated_frost_among_whole_degrees_is_data(saved):
    values = np.clip(np.round(8 + 4 * NOISE), 1, None)
    values[:2, 0, 0] = -1
    np.testing.assert_array_equal(values_of(saved(grid(values, units="degC"))), values)


def test_a_table_may_mark_gaps_with_text(saved):
    table = rows(grid(10 + NOISE))
    marked = table.astype({"x": object})
    marked.loc[::9, "x"], marked.loc[1::9, "x"] = "M", "*"
    with pytest.raises(InputError, match=r"'\*' is not a number.*'missing'"):
        values_of(saved(marked, units="m", missing="M"))
    kept = values_of(saved(marked, units="m", missing=("M", "*", -99)))
    np.testing.assert_allclose(np.sort(kept), np.sort(table.x[table.index % 9 > 1]))


def test_pressure_is_a_level_where_weather_cannot_explain_it(saved):
    table = rows(grid(10 + NOISE, "h"))
    cast = table.assign(pressure=5 + 100 * (table.time.dt.hour % 4))
    with pytest.raises(InputError, match="differ in pressure"):
        values_of(saved(cast, units="degC"), DAY)
    weather = np.where(table.time.dt.hour < 8, 9999, 1000 + 15 * NOISE.ravel())
    on_hills = table.assign(pressure=1000 - 5 * table.lat).drop(columns="station")
    for sound in (table.assign(pressure=weather), on_hills):
        means = values_of(saved(sound, units="degC"), DAY)
        np.testing.assert_allclose(means, 10 + NOISE.reshape(3, 24, 12).mean(axis=1).ravel())


def test_format_1_keeps_the_float32_times_that_it_was_pinned_with(saved):
    stored = np.float32(18_000 + np.arange(72) / 24)
    data = grid(NOISE, units="m").assign_coords(time=("time", stored, {"units": "days since 1970"}))
    assert set(np.diff(saved(data).distinct_times)) == {3600}
    pinned = saved(data, cut_format=1).distinct_times
    np.testing.assert_allclose(pinned, stored.astype(float) * 86_400, rtol=0, atol=1)


def test_a_table_of_positions_alone_is_refused(saved):
    with pytest.raises(InputError, match="no numbers over time and place"):
        values_of(saved(rows(grid(NOISE)).drop(columns="x")))
