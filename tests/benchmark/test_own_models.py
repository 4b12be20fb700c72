"""`evaluate`, and `score` on plain arrays, against the same work done by hand."""

import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from geo_contracts import benchmark as field_benchmark
from geo_contracts import causal, weather
from hypothesis import given
from hypothesis import strategies as st
from own_records import benchmark, build, keys, matrix, records
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import BayesianRidge, LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import spectrove
from spectrove import Benchmark, SpectroveError

TRAIN, TEST = records("train"), records("test")
PROBABILISTIC = {"variant": "probabilistic", "metrics": ["crps"]}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return build(tmp_path_factory.mktemp("models") / "root")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def by_hand(model, y, split="test"):
    return model.fit(matrix("train"), y).predict(matrix(split))


@pytest.mark.parametrize(
    "make", [Ridge, lambda: PLSRegression(3), lambda: make_pipeline(StandardScaler(), Ridge())]
)
def test_an_estimator_scores_as_it_does_by_hand_on_every_track(root, make):
    bench = benchmark(root, held_out={"far": {"dataset": "lab-far"}})
    report = bench.evaluate(model := make())
    for split in ("test", "far"):
        errors = by_hand(make(), TRAIN.y.values, split).ravel() - records(split).y.values
        assert report.tracks[split].scores["mae"] == pytest.approx(abs(errors).mean())
    assert report.model == type(model).__name__
    made = {split: model.predict(matrix(split)) for split in ("test", "far")}
    assert bench.verify(report, made["test"], tracks={"far": made["far"]}) == []


def test_several_targets_and_arrays_are_side_by_side(root):
    metrics = [{"kind": "mae", "name": n, "variables": [n]} for n in ("z", "curve", "y")]
    report = benchmark(root, "z", "curve", "y", metrics=[*metrics, "rmse"]).evaluate(Ridge())
    for name in ("z", "curve", "y"):
        errors = by_hand(Ridge(), TRAIN[name].values) - TEST[name].values
        assert report.scores[name] == pytest.approx(abs(errors).mean())
    assert report.units == {"z": "K", "curve": "W", "y": "ppm", "rmse": ""}


@pytest.mark.parametrize("label", ["kind", "grade"])
def test_a_classifier_learns_and_gives_the_labels_themselves(root, label):
    bench, model = benchmark(root, label, metrics=["accuracy"]), LogisticRegression()
    accuracy = bench.evaluate(model).value
    assert accuracy == pytest.approx(model.score(matrix("test"), TEST[label].values))
    assert model.classes_.tolist() == np.unique(TRAIN[label]).tolist()
    assert bench.evaluate(model.predict_proba).value == accuracy
    assert bench.score(TEST[label].values.tolist()).value == 1


def test_a_probabilistic_contract_asks_for_the_standard_deviation(root):
    from scipy.stats import norm

    bench = benchmark(root, **PROBABILISTIC)
    report = bench.evaluate(model := make_pipeline(StandardScaler(), BayesianRidge()))
    mean, std = model.predict(matrix("test"), return_std=True)
    z = (TEST.y.values - mean) / std
    crps = std * (z * (2 * norm.cdf(z) - 1) + 2 * norm.pdf(z) - np.pi**-0.5)
    assert report.value == pytest.approx(crps.mean())
    assert bench.score((mean, std)).value == bench.score({"y": mean, "y_std": std}).value
    with pytest.raises(SpectroveError, match="probabilistic"):
        bench.evaluate(Ridge())


def test_members_and_quantiles_are_on_the_last_axis(root):
    bench, y = benchmark(root, **PROBABILISTIC), TEST.y.values[:, None]
    assert bench.score(y + np.array([-1, 0, 1])).value == pytest.approx(2 / 3 - 4 / 9)
    assert bench.score({"y": y + np.array([-1, 1])}).value == pytest.approx(0.5)
    levels, ids = [0.25, 0.5, 0.75], ("record", TEST.record_id.values)
    named = xr.DataArray(
        y + np.array([-1, 0, 2]), {"record_id": ids, "quantile": levels}, ["record", "quantile"]
    )
    plain = bench.score({"y": named.values, "quantile": levels})
    assert plain.predictions_hash == bench.score(named).predictions_hash
    for members in (2, len(y)):
        with pytest.raises(SpectroveError, match="ambiguous"):
            bench.score(y + np.arange(members))


def test_a_model_sees_only_the_inputs_and_the_training_labels(root):
    class Spy:
        def fit(self, x, y):
            self.given = x, y
            time.sleep(0.05)

        def predict(self, x):
            self.asked = x
            return np.zeros(len(x))

    bench = benchmark(root, inputs=["gain", "signal"])
    report = bench.evaluate(spy := Spy(), "val", name="spy")
    np.testing.assert_array_equal(spy.given[0], np.column_stack([TRAIN.gain, TRAIN.signal]))
    np.testing.assert_array_equal(spy.given[1], TRAIN.y)
    np.testing.assert_array_equal(spy.asked[:, 0], records("val").gain)
    assert (report.model, report.split, report.runtime_s) == ("spy", "val", report.predict_s)
    assert report.fit_s >= 0.05
    assert "s to fit" in str(report)


@given(st.permutations(["signal", "gain"]))
def test_a_function_gets_the_chosen_inputs_in_their_order(root, inputs):
    seen = []

    def first(x):
        seen.append(x)
        return x[:, 0]

    report = benchmark(root).evaluate(first, inputs=inputs)
    whole = np.column_stack([TEST[name] for name in inputs])
    np.testing.assert_array_equal(seen, [whole])
    assert report.value == pytest.approx(abs(whole[:, 0] - TEST.y.values).mean())
    assert report.fit_s is None


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
def test_a_module_runs_for_inference_and_keeps_its_modes(root, torch, dtype, monkeypatch):
    monkeypatch.setattr("spectrove.baselines.own_models._MODULE_BATCH", 16)
    torch.manual_seed(0)
    nn, kind, seen = torch.nn, getattr(torch, dtype), []
    net = nn.Sequential(nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 1)).to(kind)
    net[0].eval()
    net.register_forward_hook(lambda _, x, y: seen.append((len(y), y.requires_grad)))
    bench = benchmark(root)
    report = bench.evaluate(net)
    assert seen == [(16, False), (16, False), (8, False)]
    assert [part.training for part in net.modules()] == [True, False, True, True]
    output = net.eval()(torch.tensor(matrix("test"), dtype=kind))
    assert report.value == pytest.approx(bench.score(output).value, rel=1e-3)


def test_a_squeezed_batch_of_one_row_is_taken(root, torch, monkeypatch):
    net = torch.nn.Linear(8, 1)
    wanted = benchmark(root).evaluate(net).value
    monkeypatch.setattr("spectrove.baselines.own_models._MODULE_BATCH", 13)
    net.register_forward_hook(lambda _, x, y: y.squeeze())
    assert benchmark(root).evaluate(net).value == pytest.approx(wanted)


def test_a_models_table_is_read_by_its_column_names(root):
    table = pd.DataFrame({"y_std": 0.0, "y": TEST.y.values})
    assert benchmark(root, **PROBABILISTIC).evaluate(lambda _: table).value == 0
    odds = pd.DataFrame(np.ones((40, 3)), columns=["wax", "oil", "gum"])
    with pytest.raises(SpectroveError, match="has the variables"):
        benchmark(root, "kind", metrics=["accuracy"]).evaluate(lambda _: odds)


def test_no_optional_library_is_imported(root):
    code = (
        f"import spectrove, sys; bench = spectrove.Benchmark({keys()!r}, {str(root)!r})\n"
        "bench.evaluate(lambda x: x[:, 0]); bench.score([0] * 40)\n"
        "assert not {'torch', 'sklearn', 'xarray', 'pandas'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_baseline_is_taken_by_name_or_as_an_object(root):
    from spectrove.baselines.ridge import Ridge as Shipped

    bench = benchmark(root, inputs=["signal"])
    assert bench.evaluate("ridge").value == bench.evaluate(Shipped()).value
    assert bench.evaluate("ridge").value == bench.run("ridge")["ridge"].value


def test_the_one_model_is_scored_on_the_contract_that_it_is_compared_with(root):
    benchmark(root, name="near").check()
    metrics = ["mae", {"kind": "degradation", "against": "near"}]
    rules = {"test": {"dataset": "lab-far"}, "submission": {"same_model_as": "near"}}
    report = benchmark(root, metrics=metrics, **rules).evaluate(Ridge())
    near = Benchmark("near", root).evaluate(Ridge())
    assert report.scores["degradation"] == pytest.approx(report.value / near.value)


def test_an_outlier_detector_gives_high_scores_to_outliers(built):
    bench = Benchmark("ch4-t6-v1", built(*Benchmark("ch4-t6-v1").contract.datasets()))
    report = bench.evaluate(model := IsolationForest(n_estimators=5, random_state=0), "val")
    val = bench.load("val")
    normality = model.score_samples(val["raw_scan"])
    assert report.value == pytest.approx(roc_auc_score(val["ood_label"], -normality))
    assert list(report.skill) == ["mahalanobis"]


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (Ridge, {}, "such as Ridge"),
        (7, {}, "fit and predict"),
        (Ridge(), {"inputs": ["y"]}, "no input 'y'"),
        (Ridge(), {"split": "tset"}, "Did you mean 'test'"),
        (Ridge(), {"inputs": []}, "no input"),
        ("ridge", {"inputs": "gain"}, "its own inputs"),
        (lambda x: x, {}, r"shape \(40, 8\)"),
        (lambda x: x[1:, 0], {}, "39"),
        (lambda x: None, {}, "The output of lambda"),
        (lambda x: np.full(len(x), np.nan), {}, "NaN"),
    ],
)
def test_a_wrong_model_or_option_is_refused(root, model, options, message):
    with pytest.raises(SpectroveError, match=message):
        benchmark(root).evaluate(model, **options)


def test_plain_arrays_give_the_report_of_a_table_with_ids(root):
    bench, values = benchmark(root), TEST.y.values + np.arange(40)
    wanted = bench.score(pd.Series(values, TEST.record_id.values)[::-1])
    for plain in (values, values[:, None], list(values), tuple(values), {"y": values}):
        assert bench.score(plain) == wanted
    assert bench.compare(TEST.y.values, values).differences["mae"].better == "a"
    assert spectrove.score(keys(), np.ma.array(values), root=root) == wanted


@pytest.mark.parametrize(
    ("targets", "given", "message"),
    [
        (["y"], np.zeros((1, 40)), "shape"),
        (["y"], np.zeros((40, 2)), "shape"),
        (["y"], np.zeros(30), "only 30 records"),
        (["y"], np.array(1.0), "shape"),
        (["y"], [], "only 0 records"),
        (["y"], [[1.0], [1.0, 2.0]], "not one array"),
        (["y"], ["a"] * 40, "numbers"),
        (["y"], np.ma.masked_equal(np.arange(40), 3), "NaN"),
        (["y"], {"z": np.zeros(40)}, "variables"),
        (["y"], {"y": pd.Series(np.zeros(40))}, "DataFrame"),
        (["curve"], np.zeros((3, 40)), "shape"),
        (["y", "z"], [np.zeros(40), np.zeros(40)], "Give a dict"),
    ],
)
def test_a_wrong_array_is_refused(root, targets, given, message):
    with pytest.raises(SpectroveError, match=message):
        benchmark(root, *targets).score(given)


def test_a_forecast_takes_functions_and_arrays(tmp_path, torch, monkeypatch):
    files = {"target": weather(pd.date_range("2000-01-01", periods=120, freq="MS"))}
    data, splitter = {"leads": [1, 2], "every": 3}, causal(2005, 2007)
    case = field_benchmark(tmp_path, "forecast", files, data, splitter, baselines=["persistence"])
    bench = Benchmark(case.contract, case.root)

    def persist(state):
        return np.repeat(state[:, -1:], 2, axis=1)

    monkeypatch.setattr("spectrove.baselines.own_models._MODULE_BATCH", 3)
    module = torch.nn.Upsample(scale_factor=(2, 1, 1))
    module.register_forward_pre_hook(lambda _, x: x[0][:, None])
    module.register_forward_hook(lambda _, x, y: y[:, 0])
    for report in (
        bench.evaluate(persist),
        bench.evaluate(module),
        bench.score(persist(bench.load("test")["state"])),
    ):
        assert report.skill["persistence"]["rmse"] == pytest.approx(0, abs=1e-5)
        assert report.units["rmse"] == "K"
    with pytest.raises(SpectroveError, match="scores fields"):
        bench.evaluate(LinearRegression())
