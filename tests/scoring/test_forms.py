"""Quantiles and normal distributions through the scorer, for records, points and a grid."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from ensemble_samples import KINDS, in_rows, sample
from scipy import stats
from scored_samples import record_contract, records, store
from sklearn.metrics import r2_score

import spectrove
from spectrove import metrics
from spectrove.datasets.context import Context
from spectrove.errors import InputError
from spectrove.scoring.scorer import check_predictions

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")
LEVELS = [0.95, 0.05, 0.4, 0.7]
TRUTH, MEMBERS = sample()
FORMS = {
    "members": MEMBERS.to_dataset(name="t"),
    "quantiles": MEMBERS.quantile(LEVELS, "member").to_dataset(name="t"),
    "normal": xr.Dataset({"t": MEMBERS.mean("member"), "t_std": MEMBERS.std("member")}),
}
SCORES = {
    "crps": metrics.Crps(),
    "pinball": metrics.Pinball(),
    "coverage": metrics.Coverage(),
    "interval_width": metrics.IntervalWidth(),
}


class Highest(spectrove.Metric):
    is_ensemble = True

    def statistics(self, prediction, truth):
        return {"highest": prediction.max(axis=0)}


class Case:
    def __init__(self, root, kind):
        self.root, self.kind, truth = root, kind, in_rows(TRUTH, kind)
        store(root, "own-test", truth)
        self.keys = {
            "name": "own",
            "version": "1.0.0",
            "task": "regression" if kind == "records" else "gap-filling",
            "variant": "probabilistic",
            "metrics": [*SCORES.values(), "r2"],
            "outputs": [{"kind": kind, "variables": {"t": {"dims": truth.t.dims, "units": "K"}}}],
            "test": {"dataset": "own-test"},
            "weights": "w",
            "breakdowns": [{"variable": "ship"}],
            "resampling": {"resamples": 100},
        } | ({} if kind == "records" else {"cut_format": 2})

    def given(self, form):
        return in_rows(FORMS[form], self.kind)

    def score(self, predictions, **keys):
        return spectrove.score(self.keys | keys, predictions, root=self.root)


@pytest.fixture(scope="module", params=KINDS)
def case(request, tmp_path_factory):
    return Case(tmp_path_factory.mktemp("root"), request.param)


@pytest.mark.parametrize("form", FORMS)
def test_scores_are_those_of_the_arrays_in_any_format(case, form, tmp_path):
    given = case.given(form)
    report = case.score(given)
    areas = np.cos(np.radians(TRUTH.lat)) if case.kind == "dense-grid" else 1
    for figures, times in [
        (report, slice(None)),
        (report.breakdowns["ship"]["a"], TRUTH.ship == "a"),
    ]:
        part, truth = FORMS[form].isel(time=times), TRUTH.isel(time=times)
        values, weights = part.t.transpose(..., *truth.t.dims).values, (truth.w * areas).values
        if form == "quantiles":
            keyword, centre = {"quantiles": LEVELS}, values[2] + (values[3] - values[2]) / 3
        else:
            keyword = {"std": part.t_std} if form == "normal" else {}
            centre = MEMBERS.isel(time=times).mean("member").values
        expected = {
            key: score(values, truth.t, weights, **keyword) for key, score in SCORES.items()
        }
        expected["r2"] = r2_score(
            truth.t.values.ravel(), centre.ravel(), sample_weight=weights.ravel()
        )
        for key, value in expected.items():
            assert figures.scores[key] == pytest.approx(value, rel=1e-10)
            assert figures.intervals[key][0] < value < figures.intervals[key][1]

    frame = given.to_dataframe().reset_index().sample(frac=1, random_state=0)
    given.to_netcdf(tmp_path / "p.nc")
    sources = [frame, tmp_path / "p.nc", given.assign(t=given.t.T)]
    if case.kind != "dense-grid":
        frame.to_csv(tmp_path / "p.csv", sep=";", decimal=",")
        frame.to_parquet(tmp_path / "p.parquet")
        sources += [tmp_path / "p.csv", tmp_path / "p.parquet"]
    assert {case.score(source).predictions_hash for source in sources} == {report.predictions_hash}


def test_the_order_name_and_precision_of_levels_change_nothing(case):
    given = case.given("quantiles")
    other = given.assign_coords(quantile=np.float32(LEVELS)).sortby("quantile")
    other = other.rename(quantile="Quantile")
    assert case.score(other) == case.score(given)


def test_the_same_numbers_in_another_form_are_another_entry(case):
    low = case.given("normal").t_std
    members = xr.concat([low, low + 1], "member").rename("t")
    entries = [
        members,
        xr.Dataset({"t": low, "t_std": low + 1}),
        members.rename(member="quantile").assign_coords(quantile=[0.05, 0.95]),
        members.rename(member="quantile").assign_coords(quantile=[0.01, 0.99]),
    ]
    assert len({case.score(entry).predictions_hash for entry in entries}) == 4


@pytest.mark.parametrize(("units", "factor"), [("", 1), ("degC", 1), ("degF", 1.8)])
def test_a_deviation_changes_units_with_no_offset(case, units, factor):
    given = case.given("normal")
    mean = (given.t - 273.15).assign_attrs(units="degC")
    other = given.assign(t=mean, t_std=(given.t_std * factor).assign_attrs(units=units))
    assert case.score(other).scores == pytest.approx(case.score(given).scores)


def test_a_deviation_without_units_has_those_of_its_mean(case):
    given = case.given("normal")
    other = 1000 * given
    other.t.attrs["units"] = "mK"
    assert case.score(other).scores == pytest.approx(case.score(given).scores)


def test_a_deviation_is_ignored_where_it_has_no_place(case):
    given, plain = case.given("normal"), {"variant": "deterministic", "metrics": ["mae"]}
    assert case.score(given.assign(t_std=-given.t_std), **plain) == case.score(given.t, **plain)
    members = case.given("members")
    assert case.score(members.assign(t_std=-given.t_std)) == case.score(members)


@pytest.mark.parametrize(
    ("form", "spoil", "keys", "message"),
    [
        ("normal", lambda x: x.t, {}, "single prediction.* t_std.*'member'.*'quantile'"),
        ("normal", lambda x: x.assign(t_std=x.t_std - 0.3), {}, "negative standard deviation"),
        ("normal", lambda x: x.assign(t_std=1.0), {}, "shape, t_std|t_std the dimensions"),
        ("normal", lambda x: x.assign(t_std=x.t_std.where(x.t > 0)), {"metrics": ["mae"]}, "NaN"),
        ("normal", lambda x: x, {"metrics": [Highest()]}, "highest scores members"),
        ("quantiles", lambda x: x.assign(t=-x.t), {}, "quantiles that cross"),
        ("quantiles", lambda x: x.where(x.t < 5), {"metrics": ["mae"]}, "NaN"),
        (
            "members",
            lambda x: x.where(x.t < 6),
            {"metrics": [metrics.Pinball(levels=(0.1,))]},
            "NaN",
        ),
        ("quantiles", lambda x: x.drop_vars("quantile"), {}, "between 0 and 1"),
        ("quantiles", lambda x: x.isel(quantile=[1, 2, 3]), {}, "pinball needs the level 0.95"),
        ("quantiles", lambda x: x.isel(quantile=[1, 2]), {"metrics": ["mae"]}, "the level 0.5"),
        (
            "quantiles",
            lambda x: x,
            {"variant": "deterministic", "metrics": ["mae"]},
            "quantiles from",
        ),
    ],
)
def test_faults_are_refused_with_or_without_the_truth(case, form, spoil, keys, message):
    given = spoil(case.given(form))
    with pytest.raises(InputError, match=message):
        case.score(given, **keys)
    contract = spectrove.BenchmarkContract.from_dict(case.keys | keys)
    with pytest.raises(InputError, match=message):
        check_predictions(contract, given, "test", Context.at(case.root))


def test_a_direction_needs_members(case):
    (output,) = case.keys["outputs"]
    field = output["variables"]["t"] | {"units": "degree", "quantity": "direction"}
    with pytest.raises(InputError, match="can't describe a direction"):
        case.score(
            case.given("normal"), metrics=["crps"], outputs=[output | {"variables": {"t": field}}]
        )


@pytest.mark.parametrize("form", ["quantiles", "normal"])
@pytest.mark.parametrize("extension", [".parquet", ".nc", ".zarr"])
def test_spectra_survive_export(tmp_path, form, extension):
    truth = records(30, y=(("record", "band"), np.random.default_rng(0).normal(size=(30, 5))))
    contract = record_contract(
        tmp_path, truth, "[crps]", "[record, band]", "variant: probabilistic"
    )
    given = xr.Dataset({"y": truth.y / 2, "y_std": abs(truth.y)})
    if form == "quantiles":
        given = given.y + given.y_std * xr.DataArray(stats.norm.ppf(LEVELS), {"quantile": LEVELS})
    out = tmp_path / f"p{extension}"
    spectrove.export_predictions(contract, given, out, root=tmp_path)
    assert spectrove.score(contract, out, root=tmp_path) == spectrove.score(
        contract, given, root=tmp_path
    )


@pytest.mark.parametrize("form", FORMS)
def test_a_template_that_is_filled_in_is_scored(case, form, tmp_path):
    path = tmp_path / ("t.csv" if case.kind == "records" else "t.nc")
    spectrove.Benchmark(case.keys, case.root).write_template(path, form=form)
    empty = pd.read_csv(path) if case.kind == "records" else xr.load_dataset(path)
    assert ("t_std" in empty, "quantile" in empty) == (form == "normal", form == "quantiles")
    width = case.score(empty.fillna(1.0)).scores["interval_width"]
    assert width == pytest.approx(2 * stats.norm.ppf(0.95) if form == "normal" else 0)


def test_r2_of_a_field_with_a_large_mean(tmp_path):
    truth, guess = TRUTH.assign(t=TRUTH.t + 1e9), MEMBERS.mean("member") + 1e9
    case = Case(tmp_path, "points")
    store(tmp_path, "own-test", in_rows(truth, "points"))
    report = case.score(
        in_rows(guess.rename("t"), "points"), variant="deterministic", metrics=["r2"]
    )
    true, predicted, weights = (x.values.ravel() for x in (truth.t, guess, truth.w))
    assert report.value == pytest.approx(
        r2_score(true, predicted, sample_weight=weights), rel=1e-10
    )


def test_a_missing_level_is_refused(tmp_path):
    case = Case(tmp_path, "records")
    frame = pd.DataFrame(case.given("quantiles").to_dataframe().iloc[1:])
    with pytest.raises(InputError, match="lacks or repeats a quantile of the record id-0"):
        case.score(frame)
