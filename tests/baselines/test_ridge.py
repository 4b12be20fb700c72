"""`ridge` against scikit-learn, its memory, and the contracts that it suits."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from own_instruments import own_benchmark

import spectrove
from spectrove.baselines.matrices import moments_of
from spectrove.baselines.ridge import Ridge
from spectrove.baselines.running import fit
from spectrove.contracts.lookup import find_contract
from spectrove.contracts.terms import Carrier, Field


@given(st.lists(st.integers(1, 9), min_size=2, max_size=5), st.integers(0, 99))
def test_moments_do_not_depend_on_the_blocks(sizes, seed):
    rows = 1e6 + np.random.default_rng(seed).normal(size=(sum(sizes), 5))
    count, mean, scatter, cross, squares = moments_of(np.split(rows, np.cumsum(sizes)[:-1]), 2)
    np.testing.assert_allclose(mean, rows.mean(0))
    expected = np.triu(np.cov(rows.T) * (count - 1))
    np.testing.assert_allclose(scatter, expected[:3, :3], atol=1e-7)
    np.testing.assert_allclose(cross, expected[:3, 3:], atol=1e-7)
    np.testing.assert_allclose(squares, expected.diagonal()[3:], atol=1e-7)


def test_ridge_is_scikit_learns(tmp_path):
    from sklearn.linear_model import Ridge as TheirRidge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    # The bright end of the scan saturates the ADC, so some features are constant.
    contract, root = own_benchmark(tmp_path, {"optics.intensity_ramp_slope_rel": 1.4}, n_points=64)
    train, test = (spectrove.load(contract, split, root) for split in ("train", "test"))
    assert np.ptp(train["raw_scan"][:, -1]) == 0
    theirs = make_pipeline(StandardScaler(), TheirRidge(10))
    theirs.fit(train["raw_scan"].astype(float), train["concentration_ppm"])
    ours = fit("ridge", contract, root).predict().read({"record": slice(None)})["concentration_ppm"]
    np.testing.assert_allclose(ours, theirs.predict(test["raw_scan"].astype(float)), atol=1e-6)


@pytest.mark.parametrize("name", ["ridge", "pls"])
def test_memory_does_not_grow_with_the_training_split(tmp_path, monkeypatch, name):
    monkeypatch.setattr("spectrove.scoring.predictions.datatypes.BLOCK_BYTES", 1 << 20)
    peaks = []
    for records in (2000, 2000, 20_000):
        (folder := tmp_path / str(records)).mkdir(exist_ok=True)
        contract, root = own_benchmark(folder, records=(records, 2), n_points=400)
        tracemalloc.start()
        fit(name, contract, root)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]  # The first run also imports.


@pytest.mark.parametrize(
    ("inputs", "suits"),
    [
        ({"spectrum": Field(dims=("record", "shift"))}, True),
        ({"image": Field(dims=("record", "y", "x")), "site": Field(dims=("record",))}, True),
        ({"mass": Field(dims=("record",), units="kg")}, True),
        ({"albedo": Field(dims=("record",))}, True),
        ({"shift": Field(dims=("shift",), units="cm-1")}, False),
    ],
)
def test_ridge_suits_any_numeric_inputs(inputs, suits):
    contract = find_contract("ch4-t1-v1")
    assert (
        Ridge.suits(contract.replace(inputs=(Carrier(kind="records", variables=inputs),))) == suits
    )
