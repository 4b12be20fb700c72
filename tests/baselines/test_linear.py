"""`pls` against scikit-learn, and both linear baselines on the contracts that users make."""

import numpy as np
import pytest
from array_benchmarks import arrays_benchmark, mixtures, predictions
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import Ridge as TheirRidge
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from spectrove.baselines.calibration import folds
from spectrove.baselines.interface import Training, UnsuitedError
from spectrove.baselines.pls import PartialLeastSquares
from spectrove.baselines.selection import default_baselines
from spectrove.contracts.lookup import find_contract


def their_pls(x, y, components, scale=True):
    return PLSRegression(components, scale=scale, tol=1e-26, max_iter=5000).fit(x, y)


@pytest.mark.parametrize(("records", "channels"), [(90, 30), (25, 400)])
@pytest.mark.parametrize("targets", [1, 3])
def test_pls_and_ridge_are_scikit_learns(tmp_path, records, channels, targets):
    x, y = mixtures(records + 10, channels)
    x[:, 0], y = 0.1, y[:, :targets] * [1, 50, 1e-3][:targets]
    bench = arrays_benchmark(tmp_path, {"x": x}, {"y": y}, {"train": records, "test": 10})
    known, new = (x[:records], y[:records]), x[records:]
    for components in (1, 4, 8):
        ours = predictions(PartialLeastSquares(components=components), bench)["y"]
        theirs = their_pls(*known, components).predict(new)
        np.testing.assert_allclose(ours, theirs, rtol=1e-7)
    theirs = make_pipeline(StandardScaler(), TheirRidge(10)).fit(*known).predict(new)
    np.testing.assert_allclose(predictions("ridge", bench)["y"].ravel(), theirs.ravel(), rtol=1e-9)


def test_each_target_takes_the_components_that_are_best_on_val(tmp_path):
    x, y = mixtures(70, 12, noise=0.1)
    labels = {"a": y[:, 0], "b": y[:, 2]}
    bench = arrays_benchmark(tmp_path, {"x": x}, labels, {"train": 30, "val": 30, "test": 10})
    ours = predictions("pls", bench)
    fits = [
        their_pls(x[:30], y[:30, ::2], k, scale) for k in range(1, 13) for scale in (True, False)
    ]
    tried = np.array([model.predict(x[30:]) for model in fits])
    best = ((tried[:, :30] - y[30:60, ::2]) ** 2).sum(1).argmin(0)
    for column, name in enumerate(labels):
        np.testing.assert_allclose(ours[name], tried[best[column], 30:, column], rtol=1e-6)


def test_components_past_the_rank_add_nothing_and_past_the_records_are_refused(tmp_path):
    x, y = mixtures(30, 60, noise=0)
    bench = arrays_benchmark(tmp_path, {"x": x}, {"y": y[:, 0]}, {"train": 20, "test": 10})
    ours = predictions(PartialLeastSquares(components=19), bench)["y"]
    np.testing.assert_allclose(ours, y[20:, 0], atol=1e-6)
    with pytest.raises(UnsuitedError, match="components is 20, and the training split allows 19"):
        predictions(PartialLeastSquares(components=20), bench)


def test_a_few_long_scans_are_fitted(tmp_path):
    x, y = mixtures(60, 20_000)
    bench = arrays_benchmark(tmp_path, {"x": x}, {"y": y[:, 1]}, {"train": 40, "test": 20})
    reports = bench.run()
    assert reports["ridge"].value < np.abs(y[40:, 1] - y[:40, 1].mean()).mean() / 2
    assert reports["pls"].value < 0.01


def test_folds_keep_groups_whole(tmp_path):
    x, y = mixtures(80, 5)
    day = np.array([f"day {row % 7}" for row in range(80)])
    sizes, keys = {"train": 70, "test": 10}, {"others": {"day": day}, "resampling": {"by": "day"}}
    bench = arrays_benchmark(tmp_path, {"x": x}, {"y": y[:, 0]}, sizes, **keys)
    parts = folds(Training(bench.contract, bench.context))
    assert len(parts) == 5
    assert (np.sum(parts, axis=0) == 1).all()
    assert all(set(day[:70][rows]).isdisjoint(day[:70][~rows]) for rows in parts)


@pytest.mark.parametrize("names", [["oak", "ash", "elm"], [7, -1, 30]])
def test_classes_are_predicted_beside_numbers(tmp_path, names):
    x, y = mixtures(160, 50)
    labels = {"wood": np.array(names)[y.argmax(1)], "amount": y[:, 0]}
    keys = {"classes": ["wood"], "metrics": ["accuracy", "mae"]}
    bench = arrays_benchmark(tmp_path, {"x": x}, labels, {"train": 120, "test": 40}, **keys)
    reports = bench.run()
    assert list(reports) == ["ridge", "pls"]
    assert reports["pls"].value > 0.85
    assert all(report.scores["mae"] < 0.06 for report in reports.values())
    classifier = make_pipeline(StandardScaler(), RidgeClassifier(10))
    theirs = classifier.fit(x[:120], labels["wood"][:120]).predict(x[120:])
    assert predictions("ridge", bench)["wood"].tolist() == theirs.tolist()
    columns = np.column_stack([labels["wood"][:, None] == np.sort(names), y[:, 0]])
    theirs = their_pls(x[:120], columns[:120], 3).predict(x[120:])[:, :3].argmax(1)
    ours = predictions(PartialLeastSquares(components=3), bench)["wood"]
    assert ours.tolist() == np.sort(names)[theirs].tolist()


@pytest.mark.parametrize(("row", "split"), [(3, "train"), (23, "val"), (33, "test")])
@pytest.mark.parametrize("baseline", ["ridge", "pls"])
def test_nan_is_refused_with_its_place(tmp_path, baseline, row, split):
    x, y = mixtures(40, 8)
    x[row, 5] = np.nan
    sizes = {"train": 20, "val": 10, "test": 10}
    bench = arrays_benchmark(tmp_path, {"x": x}, {"y": y[:, 0]}, sizes)
    with pytest.raises(UnsuitedError, match=f"x is NaN or infinite in row 3 of {split}"):
        predictions(baseline, bench)


def test_too_many_weights_are_refused(tmp_path):
    x, _ = mixtures(8, 6000)
    bench = arrays_benchmark(tmp_path, {"x": x}, {"y": x}, {"train": 5, "test": 3})
    with pytest.raises(UnsuitedError, match="6,000 inputs and 6,000 outputs are too many"):
        predictions("pls", bench)


@pytest.mark.parametrize(
    ("contract", "baselines"),
    [
        ("ch4-t1-v1", ["ridge", "pls", "physics"]),
        ("ch4-t2-v1", ["wing-poly", "physics"]),
        ("ch4-t7-v1", ["physics", "planck-bridge"]),
        ("ch4-ndir-v1", ["physics"]),
        ("rtm-a1", ["polynomial", "gaussian-process"]),
        ("rtm-a1-probabilistic", ["gaussian-process"]),
    ],
)
def test_general_baselines_run_unasked_only_where_they_are_of_use(contract, baselines):
    assert default_baselines(find_contract(contract)) == baselines
