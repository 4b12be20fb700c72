import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import haversine_distances
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsRegressor

from spectrove.errors import InputError
from spectrove.splits import (
    CausalTemporalSplit,
    LeaveOnePlatformOut,
    LeaveOneRegionOut,
    SpatioTemporalBlockSplit,
    estimate_scales,
    find_twins,
    measure_separation,
)

START = np.datetime64("2000-01-01", "s")
SCALES = {"correlation_km": 200, "correlation_days": 10}
BOXES = {
    "date line": ((-20, 20), (160, 200)),
    "pole": ((70, 90), (0, 360)),
    "Greenwich": ((35, 65), (-25, 25)),
}


def points(box="date line", count=400, seed=0):
    random, (lat, lon) = np.random.default_rng(seed), BOXES[box]
    return pd.DataFrame(
        {
            "lat": random.uniform(*lat, count),
            "lon": (random.uniform(*lon, count) + 180) % 360 - 180,
            "time": START + random.integers(0, 200, count).astype("m8[D]"),
            "platform_id": random.integers(0, 8, count).astype(str),
            "value": random.normal(size=count),
        }
    )


def grid(box="date line"):
    lat, lon = BOXES[box]
    axes = {
        "time": START + np.arange(0, 200, 20).astype("m8[D]"),
        "lat": np.linspace(*lat, 9),
        "lon": np.linspace(*lon, 10, endpoint=False),
    }
    return xr.Dataset({"value": (list(axes), np.zeros((10, 9, 10)))}, axes)


def splitter_for(kind, box, seed=0, **scales):
    (south, north), (west, _) = BOXES[box]
    corner = [(west, south), (west + 20, south), (west + 20, north - 9), (west, north - 9)]
    return {
        "blocks": lambda: SpatioTemporalBlockSplit(900, 60, seed=seed, **scales),
        "causal": lambda: CausalTemporalSplit("2000-03", "2000-04", **scales),
        "platform": lambda: LeaveOnePlatformOut(**scales),
        "region": lambda: LeaveOneRegionOut([corner], **scales),
    }[kind]()


@pytest.mark.parametrize("kind", ["blocks", "causal", "platform", "region"])
@given(
    box=st.sampled_from(list(BOXES)),
    gridded=st.booleans(),
    seed=st.integers(0, 1000),
    km=st.floats(0, 450),
    days=st.integers(0, 30),
)
def test_just_what_lies_in_the_buffer_is_dropped(kind, box, gridded, seed, km, days):
    assume(not (gridded and kind == "platform"))
    data = grid(box) if gridded else points(box, seed=seed).to_xarray()
    masks = splitter_for(kind, box, seed, correlation_km=km, correlation_days=days).split(data)
    train, val, test = (masks[role].values.ravel() for role in ("train", "val", "test"))
    rows = data.to_dataframe().reset_index()

    radians = np.radians(rows[["lat", "lon"]].to_numpy())
    distance = 6371 * haversine_distances(radians) * (kind != "causal")
    day = (rows.time - START).dt.days.to_numpy()
    in_time = abs(day[:, None] - day) <= days

    def near(marked, slack=0.0):
        return ((distance <= km + slack) & in_time)[:, marked].any(axis=1)

    assert train.any()
    assert test.any()
    assert (train.astype(int) + val + test).max() == 1
    assert not (near(test) & (train | val)).any()
    assert not (near(val) & train).any()
    assert (train | val | near(test | val | (train & (kind == "causal")), 1e-3)).all()


@pytest.mark.parametrize(
    ("days", "last_of_train", "val"),
    [(5, "01-31", ["02-06", "02-24"]), (20, "01-11", ["02-01", "02-09"])],
)
def test_a_causal_buffer_spares_training_where_validation_is_long_enough(days, last_of_train, val):
    series = xr.Dataset(coords={"time": xr.date_range("2000-01-01", "2000-03-31")})
    splitter = CausalTemporalSplit("2000-01", "2000-02", correlation_days=days)
    masks, day = splitter.split(series), series.time.dt.strftime("%m-%d").values
    assert day[masks["train"]][-1] == last_of_train
    assert day[masks["val"]][[0, -1]].tolist() == val
    [(fitted, _)] = splitter.folds(series)
    assert day[fitted].tolist() == day[day <= val[1]].tolist()


def test_buffer_km_takes_the_place_of_the_correlation_scale():
    data = points()
    masks = SpatioTemporalBlockSplit(400, correlation_km=5000, buffer_km=100).split(data)
    expected = SpatioTemporalBlockSplit(400, correlation_km=100).split(data)
    for role in ("train", "val", "test"):
        np.testing.assert_array_equal(masks[role], expected[role])
    with pytest.raises(InputError, match="no buffer in space"):
        SpatioTemporalBlockSplit(400, buffer=False, buffer_km=100).split(data)["train"]


@pytest.mark.parametrize("kind", ["blocks", "region"])
def test_names_directions_and_longitudes_change_no_split(kind):
    splitter, data = splitter_for(kind, "date line", **SCALES), grid()
    other = data.assign_coords(lon=(data.lon + 180) % 360 - 180).sortby("lon")
    other = other.isel(lat=slice(None, None, -1)).rename(lat="latitude", lon="longitude")
    theirs = splitter.split(other)["train"].rename(latitude="lat", longitude="lon")
    theirs = theirs.assign_coords(lon=theirs.lon % 360).sortby(["lat", "lon"])
    xr.testing.assert_equal(theirs, splitter.split(data)["train"])


def test_fractions_are_met():
    masks = SpatioTemporalBlockSplit(500, 30, 0.3, 0.15, buffer=False, **SCALES).split(
        points(count=5000)
    )
    assert [masks["test"].mean(), masks["val"].mean()] == pytest.approx([0.3, 0.15], abs=0.01)


def test_scales_come_from_the_dataset_unless_given():
    data = grid().assign_attrs(correlation_km=500, correlation_days=10)
    with pytest.raises(InputError, match=r"900, less than twice correlation_km \(500\).*1000"):
        SpatioTemporalBlockSplit(900, 60).split(data)
    assert SpatioTemporalBlockSplit(900, 60, correlation_km=450).split(data)["test"].any()


@pytest.mark.parametrize(
    ("splitter", "message"),
    [
        (SpatioTemporalBlockSplit(900, 60), "needs the data's correlation scale"),
        (SpatioTemporalBlockSplit(900, 19, **SCALES), "less than twice correlation_days"),
        (SpatioTemporalBlockSplit(9000, 60, **SCALES), "9000, too large for the domain"),
        (SpatioTemporalBlockSplit(900, 400, **SCALES), "400, too large for the domain"),
        (SpatioTemporalBlockSplit(None, 150, **SCALES), "it holds 2, and the split needs 3"),
        (CausalTemporalSplit("2000-04", "2000-03", **SCALES), "two dates in order"),
        (CausalTemporalSplit("2000-03", "2001", **SCALES), "runs from 2000-01-01 to 2000-07-18"),
        (CausalTemporalSplit("2000-02-30", "2001", **SCALES), "not a date"),
        (CausalTemporalSplit("2000-02", "2000-03", correlation_days=99), "nothing to train on"),
        (LeaveOnePlatformOut("ship", **SCALES), "no coordinate or column 'ship'"),
        (LeaveOnePlatformOut(test="9", **SCALES), "nothing of '9'"),
        (LeaveOneRegionOut([[(0, 0), (1, 0), (1, 1)]], **SCALES), "hold no data"),
        (LeaveOneRegionOut([[(0, 0)]], **SCALES), "can't be read"),
    ],
)
def test_refusals(splitter, message):
    with pytest.raises(InputError, match=message):
        splitter.split(points().to_xarray())


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
def test_an_end_includes_all_that_it_names(calendar):
    times = xr.date_range("2000-01-01", "2002-12-30", freq="12h", calendar=calendar)
    masks = CausalTemporalSplit(2000, "2001-02", correlation_days=0).split(
        xr.Dataset(coords={"time": times})
    )
    assert (masks["train"] == (masks["train"].time.dt.year == 2000)).all()
    assert str(times[masks["test"].values][0]) == "2001-03-01 00:00:00"


def test_regions_from_geojson_across_the_date_line_and_round_a_pole(tmp_path):
    rings = {
        "across": [[170, -5], [-170, -5], [-170, 5], [170, 5], [170, -5]],
        "cap": [[0, 80], [120, 80], [-120, 80], [0, 80]],
        "band": [[-180, -70], [180, -70], [180, -60], [-180, -60], [-180, -70]],
    }
    features = [
        {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": {"type": "Polygon", "coordinates": [ring]},
        }
        for name, ring in rings.items()
    ]
    path = tmp_path / "regions.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    places = pd.DataFrame(
        {"lat": [0, 0, 0, 85, 85, -65, -65], "lon": [185, -175, 0, 60, -170, 0, 200]}
    )
    folds = LeaveOneRegionOut(path, correlation_km=0).split(places)
    assert [test.tolist() for _, test in folds] == [[0, 1], [3, 4], [5, 6]]
    assert LeaveOneRegionOut(path, test="cap", buffer=False).split(places)["test"].sum() == 2


@pytest.mark.parametrize(
    ("kind", "folds"), [("blocks", 5), ("causal", 1), ("platform", 8), ("region", 1)]
)
def test_as_cv_in_scikit_learn(kind, folds):
    data, cv = points(), splitter_for(kind, "date line", **SCALES)
    features, model = data[["lat", "lon"]].to_numpy(), KNeighborsRegressor()
    search = GridSearchCV(model, {"n_neighbors": [1]}, cv=cv).fit(features, data.value, groups=data)
    scores = cross_val_score(model, features, data.value, cv=cv.folds(data))
    assert search.n_splits_ == len(scores) == folds
    if folds > 1:
        assert sorted(np.concatenate([test for _, test in cv.split(data)])) == list(data.index)
    with pytest.raises(InputError, match="groups="):
        cross_val_score(model, features, data.value, cv=cv)


def test_twins_are_told_from_lookalikes():
    random = np.random.default_rng(0)
    values = random.normal(size=(6, 40)).round(1)
    values[1, 10:] = values[0, 10:]
    values[1, :10] = np.nan
    values[2, :6] = values[0, :6]
    values[3:5] = 0
    stations = xr.Dataset(
        {"rain": (("station", "time"), values)},
        {
            "station": list("abcdef"),
            "time": START + np.arange(40).astype("m8[D]"),
            "lat": ("station", [0, 1, 2, 3, 4, 0]),
            "lon": ("station", np.zeros(6)),
        },
    )
    assert find_twins(stations) == [("a", "b")]
    assert find_twins(stations.to_dataframe()) == [("a", "b")]


@pytest.mark.parametrize("form", ["grid", "stations", "loose"])
def test_known_scales_are_recovered(form):
    random, steps = np.random.default_rng(1), 900
    lat, lon = np.meshgrid(np.arange(-7.0, 8), np.arange(173.0, 188), indexing="ij")
    km = 6371 * haversine_distances(np.radians(np.c_[lat.ravel(), lon.ravel()]))
    values = random.normal(size=(steps, 225)) @ np.linalg.cholesky(np.exp(-km / 400)).T
    for step in range(1, steps):
        values[step] = (
            np.exp(-1 / 6) * values[step - 1] + np.sqrt(1 - np.exp(-2 / 6)) * values[step]
        )
    axes = {"time": START + np.arange(steps).astype("m8[D]"), "lat": lat[:, 0], "lon": lon[0]}
    data = xr.Dataset({"value": (list(axes), values.reshape(steps, 15, 15))}, axes)
    if form != "grid":
        data = data.to_dataframe().reset_index().sample(30_000, random_state=0)
    if form == "loose":
        data["lat"] += random.normal(0, 1e-3, len(data))
        data = data[data.time < START + np.timedelta64(150, "D")]
    assert estimate_scales(data) == pytest.approx((400, 6), rel=0.4 if form == "loose" else 0.15)


def stations(steps, seed=0):
    """Twelve stations whose anomalies decorrelate in two days, every six hours."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(steps, 12))
    for step in range(1, steps):
        values[step] = (
            np.exp(-1 / 8) * values[step - 1] + np.sqrt(1 - np.exp(-2 / 8)) * values[step]
        )
    step, station = np.indices(values.shape).reshape(2, -1)
    columns = {"time": START + (6 * step).astype("m8[h]"), "lat": station % 4, "lon": station // 4}
    return pd.DataFrame(columns | {"value": values.ravel()})


@pytest.mark.parametrize("form", ["stations", "tracks"])
def test_scales_ignore_further_columns_and_the_order_of_rows(form):
    table = stations(400)
    if form == "tracks":
        table["lon"] = table.lon + np.arange(len(table)) / 1000
    expected, random = estimate_scales(table), np.random.default_rng(0)
    for other in (
        table.assign(platform="one"),
        table.assign(platform=random.integers(0, 3, len(table))),
        table.assign(platform=None, height=2.0)[["height", "platform", *table]],
        table.sample(frac=1, random_state=0),
    ):
        assert estimate_scales(other) == expected


@pytest.mark.parametrize("change", ["minutes", "repeats", "moorings", "seasons"])
def test_the_time_scale_survives(change):
    table, random = stations(2000), np.random.default_rng(1)
    if change == "minutes":
        table["time"] += random.integers(-5000, 5000, len(table)).astype("m8[s]")
    elif change == "repeats":
        table = pd.concat([table, table[::5].assign(time=table.time + np.timedelta64(1, "m"))])
    elif change == "moorings":
        table["platform"] = table.lat * 10 + table.lon
        table["lat"] = table.lat + random.normal(0, 0.01, len(table))
    else:
        table["value"] += 10 * np.cos(table.time.dt.day_of_year * 2 * np.pi / 365.25)
    assert estimate_scales(table).correlation_days == pytest.approx(2, rel=0.2)


def test_separation_of_a_table_with_no_time():
    timed = points()
    table = timed.drop(columns="time")
    assert estimate_scales(table).correlation_days is None
    km = 6371 * haversine_distances(*np.split(np.radians(table[["lat", "lon"]].to_numpy()), [100]))
    for train, days in ((table, None), (timed, 5)):
        found = measure_separation(train[:100], table[100:], 200, days)
        assert found.km == pytest.approx(km.min())
        assert (found.days, found.leaking) == (0, np.mean(km.min(axis=0) <= 200))


def test_separation():
    data = points()
    for buffer in (True, False):
        masks = SpatioTemporalBlockSplit(
            900, 60, buffer=buffer, correlation_km=400, correlation_days=30
        ).split(data)
        found = measure_separation(data[masks["train"]], data[masks["test"]], 400, 30)
        assert (found.leaking == 0) is buffer
    apart = pd.DataFrame(
        {"lat": [0, 0], "lon": [179.5, -179.5], "time": ["2000-01-01", "2000-01-04"]}
    )
    found = measure_separation(apart[:1], apart[1:])
    assert (found.km, found.days) == pytest.approx((111.195, 3), abs=1e-3)


def test_blocks_taller_than_the_domain_keep_their_width():
    equator = pd.DataFrame({"lat": 0.0, "lon": np.arange(0.5, 270)})
    folds = SpatioTemporalBlockSplit(6000, correlation_km=0).split(equator)
    assert [len(test) for _, test in folds] == [54] * 5
