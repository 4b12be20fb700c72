"""The reproducible numerics, against NumPy, SciPy and published values."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import voigt_profile

from spectrove.numerics import elementary, fourier
from spectrove.numerics.molecules import molecules
from spectrove.numerics.streams import Streams, permuted
from spectrove.numerics.voigt import add_profiles, partition_sum


def test_exp_and_log_agree_with_numpy():
    x = np.concatenate([np.linspace(-700, 700, 20001), np.linspace(-1, 1, 20001)])
    np.testing.assert_allclose(elementary.exp_each(x), np.exp(x), rtol=5e-16)
    np.testing.assert_allclose(elementary.log_each(np.exp(x)), np.log(np.exp(x)), rtol=5e-16)
    assert elementary.exp_each([-1e300, -800, 0]).tolist() == [0, 0, 1]
    assert elementary.power(2.5, -1.7) == pytest.approx(2.5**-1.7, rel=1e-15)


def test_sine_and_cosine_agree_with_numpy():
    turns = np.linspace(-1, 1, 4001)
    angles = 2 * np.pi * turns
    np.testing.assert_allclose(elementary.sin_turns_each(turns), np.sin(angles), atol=2e-15)
    np.testing.assert_allclose(elementary.cos_turns_each(turns), np.cos(angles), atol=2e-15)
    np.testing.assert_allclose([elementary.cos_turns(x) for x in turns], np.cos(angles), atol=2e-15)


@pytest.mark.parametrize("gamma", [1e-5, 1e-3, 0.01, 0.03, 0.06, 0.08, 0.1, 0.5])
def test_voigt_agrees_with_scipy(gamma):
    grid = np.linspace(-2, 2, 40001)
    total = np.zeros_like(grid)
    add_profiles(total, grid, np.array([[0.1, 3.0, 0.008, gamma]]), np.inf)
    expected = 3 * voigt_profile(grid - 0.1, 0.008, gamma)
    np.testing.assert_allclose(total, expected, rtol=1e-10, atol=1e-11 * expected.max())
    np.testing.assert_allclose(total, expected, rtol=1e-7)


@pytest.mark.parametrize(
    ("molecule", "kelvin", "published"),
    [
        ("CH4", 250.0, 456.6272),
        ("CH4", 296.0, 590.5283008),
        ("CH4", 555.5, 1741.600076),
        ("H2O", 296.0, 174.5812888),
    ],
)
def test_partition_sums_are_tips_2021(molecule, kelvin, published):
    table = np.array(molecules()[molecule].partition_sums)
    assert partition_sum(table, kelvin) == pytest.approx(published, rel=1e-9)


@given(st.integers(0, 2**128 - 1), st.integers(0, 10**8), st.integers(1, 2**32))
def test_streams_draw_what_numpy_draws(seed, key, bound):
    ours = Streams.spawned([seed], np.array([key]))
    theirs = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(key,)))
    assert ours.uniform()[0] == theirs.random()
    assert ours.integers(bound)[0, 0] == theirs.integers(bound)
    np.testing.assert_allclose(ours.normals(20000)[0], theirs.standard_normal(20000), rtol=1e-15)
    assert ours.octets(16).tobytes() == theirs.bytes(16)
    assert ours.integers(3)[0, 0] == theirs.integers(3)
    assert Streams.spawned([seed]).uniform()[0] == np.random.default_rng(seed).random()


@given(st.integers(1, 3000), st.binary(max_size=8))
def test_a_permutation_holds_each_row_once_however_it_is_cut(count, key):
    whole = permuted(np.arange(count), count, key)
    assert sorted(whole) == list(range(count))
    assert (permuted(np.arange(count // 2, count), count, key) == whole[count // 2 :]).all()


def test_any_run_of_permuted_rows_is_a_fair_sample():
    places = permuted(np.arange(3000), 50_000, b"seed")
    assert np.abs(np.bincount(places // 5000) - 300).max() < 70


@pytest.mark.parametrize("length", [16, 17, 24, 40, 250, 777, 1024, 2000, 20011])
def test_the_inverse_transform_agrees_with_numpy(length):
    spectrum = np.random.default_rng(length).standard_normal((2, length // 2 + 1))
    expected = length * np.fft.irfft(spectrum[0] + 1j * spectrum[1], length)
    ours = fourier.inverse_real(spectrum, length, fourier.plan(length))
    np.testing.assert_allclose(ours, expected, atol=1e-14 * np.abs(expected).max())


def test_skipping_ahead_equals_drawing():
    counts = np.array([5, 0, 1999, 5])
    ours = Streams.spawned([77]).skipping(counts).uniform()
    assert ours.tolist() == np.random.default_rng(77).random(2000)[counts].tolist()
