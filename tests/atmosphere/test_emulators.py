"""The emulators, on small tables of scenario B."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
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
