"""The emulators, on small tables of scenario B."""

import numpy as np
import pytest
from array_benchmarks import arrays_benchmark
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import spectrove
from spectrove import shipped
from spectrove.atmosphere import kriging
from spectrove.baselines.interface import SplitView
from spectrove.baselines.running import fit
from spectrove.contracts.lookup import find_contract
from spectrove.contracts.pins import pinned
from spectrove.datasets.context import Context


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """The contract rtm-b1 on 300 and 20 samples, and its root."""
    folder = tmp_path_factory.mktemp("tables")
    root = Context.at(folder / "data")
    for name, count in (("rtm-b-train-2000", 300), ("rtm-b-interp", 20)):
        recipe = (shipped.RECIPES / "rtm" / f"{name}.yaml").read_text()
        (folder / "small.yaml").write_text(recipe.replace("n_records: 2000", f"n_records: {count}"))
        spectrove.build(folder / "small.yaml", root=root)
    return pinned(find_contract("rtm-b1", root), root.dataset), root


def test_the_polynomial_is_scikit_learns(small):
    contract, root = small
    train, test = (
        SplitView(contract, split, root, labelled=split == "train") for split in ("train", "test")
    )
    x, new = (
        np.transpose([each[key].read() for key in contract.features]) for each in (train, test)
    )
    reference = make_pipeline(StandardScaler(), PolynomialFeatures(2), LinearRegression())
    blocks = list(fit("polynomial", contract, root).model.predict(test))
    for name in contract.predicted:
        expected = reference.fit(x, train[name].read().astype(float)).predict(new)
        ours = np.concatenate([block[name] for block in blocks])
        np.testing.assert_allclose(ours, expected, rtol=1e-5, atol=1e-8 * expected.max())


def test_the_gaussian_process_is_far_better(small):
    errors = [fit(name, *small).score().value for name in ("polynomial", "gaussian-process")]
    assert 0 < errors[1] < errors[0] / 4


def test_kriging_is_scikit_learns_and_finds_the_idle_input():
    x, new = np.random.default_rng(0).normal(size=(2, 60, 3))
    y = np.column_stack([np.sin(2 * x[:, 0]) * x[:, 1], np.cos(x[:, 1])])
    process = kriging.Process(x, y)
    assert process.lengths[2] > 20 * process.lengths[0]
    kernel = Matern(process.lengths * np.sqrt(5), nu=2.5)
    reference = GaussianProcessRegressor(kernel, alpha=1e-11, optimizer=None).fit(x, y)
    np.testing.assert_allclose(process.mean(new), reference.predict(new), atol=1e-4)
    slope = approx_fprime(np.zeros(3), lambda at: kriging._misfit(at, x, y)[0], 1e-6)
    np.testing.assert_allclose(kriging._misfit(np.zeros(3), x, y)[1], slope, atol=1e-4)


def test_noise_deviations_and_left_out_errors_are_scikit_learns():
    rng = np.random.default_rng(0)
    x, new = rng.normal(size=(2, 150, 2))
    y = np.sin(2 * x[:, :1]) + rng.normal(0, 0.1, (150, 1))
    process = kriging.Process(x, y, may_be_noisy=True)
    kernel = Matern(process.lengths * np.sqrt(5), nu=2.5) + WhiteKernel(process.noise)
    reference = GaussianProcessRegressor(kernel, alpha=0, optimizer=None)
    deviations = reference.fit(x, y).predict(new, return_std=True)[1]
    np.testing.assert_allclose(process.deviation(new), deviations, rtol=1e-6)
    mean, deviation = reference.fit(x[1:], y[1:]).predict(x[:1], return_std=True)
    errors, deviations = process.left_out()
    np.testing.assert_allclose([errors[0], deviations[:1]], [mean - y[0], deviation], rtol=1e-6)
    assert errors.std() == pytest.approx(0.1, rel=0.2)
    slope = approx_fprime(np.zeros(3), lambda at: kriging._misfit(at, x, y)[0], 1e-6)
    np.testing.assert_allclose(kriging._misfit(np.zeros(3), x, y)[1], slope, atol=1e-4)


def test_the_intervals_of_a_table_are_calibrated(small):
    contract, root = small
    metrics = find_contract("rtm-a1-probabilistic").metrics[:2]
    contract = pinned(contract.replace(variant="probabilistic", metrics=metrics), root.dataset)
    assert 0.8 < fit("gaussian-process", contract, root).score().scores["coverage_90"] < 0.97


@pytest.mark.parametrize("noise", [0, 0.02])
def test_a_users_simulator_is_emulated(tmp_path, noise):
    rng, axis = np.random.default_rng(0), np.linspace(-1, 1, 80)
    centre, width = rng.uniform([-0.3, 0.1], [0.3, 0.4], (900, 2)).T
    centre[:500].sort()  # As in a sweep.
    line = np.exp(-(((axis - centre[:, None]) / width[:, None]) ** 2)) - 0.5
    labels = {"line": line + rng.normal(0, noise, line.shape), "place": 6047 + 1e-3 * centre**2}
    inputs = {"centre": centre, "width": width, "note": np.full(900, "text")}
    metrics = [{"kind": "mae", "variables": ["line"]}, "coverage"]
    metrics += [{"kind": "mae", "name": "place", "variables": ["place"]}]
    keys = {"task": "emulation", "variant": "probabilistic", "metrics": metrics}
    reports = arrays_benchmark(tmp_path, inputs, labels, {"train": 500, "test": 400}, **keys).run()
    assert reports.keys() == {"ridge", "pls", "gaussian-process"}
    assert reports["gaussian-process"].value < 1e-3 + 0.9 * noise < reports["pls"].value / 2
    assert reports["gaussian-process"].scores["place"] < 1e-7
    assert all(0.85 < report.scores["coverage"] < 0.95 for report in reports.values())


@pytest.mark.parametrize("unit", [1, 1e-35])
def test_intervals_hold_where_the_inputs_tell_nothing(tmp_path, unit):
    labels = {"y": unit * np.random.default_rng(0).normal(size=1500)}
    keys = {"variant": "probabilistic", "metrics": ["crps", "coverage"]}
    sizes = {"train": 500, "test": 1000}
    reports = arrays_benchmark(tmp_path, {"x": np.ones(1500)}, labels, sizes, **keys).run()
    assert all(0.86 < report.scores["coverage"] < 0.94 for report in reports.values())
