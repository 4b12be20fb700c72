"""The gas baselines against independent references, and on users' own instruments."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from own_instruments import NDIR, WMS, own_benchmark, uniform

import spectrove
from spectrove.baselines.interface import UnsuitedError
from spectrove.baselines.running import fit
from spectrove.gas.baselines import moving_average
from spectrove.gas.retrieval.forward_model import Absorber, Direct, Modulated
from spectrove.gas.simulation.line_lists import DEMO_LINES


@given(st.lists(st.integers(1, 12), min_size=1, max_size=4), st.integers(1, 30))
def test_moving_average_is_pandas_within_each_series(lengths, window):
    series = np.repeat(np.arange(len(lengths))[::-1], lengths)
    values = pd.Series(np.random.default_rng(0).normal(size=len(series)))
    expected = values.groupby(series).transform(
        lambda run: run.rolling(window, center=True, min_periods=1).mean()
    )
    np.testing.assert_allclose(moving_average(values.to_numpy(), series, window), expected)


@pytest.mark.parametrize("modulated", [False, True])
def test_derivatives_are_those_of_the_signal(modulated):
    absorber = Absorber({"CH4": np.array(DEMO_LINES["CH4"])}, 10)
    shape = Modulated(absorber, 200, 1, 8, (40,)) if modulated else Direct(absorber, 200, 1)
    point = np.array([6047.02, 1.5, *((-2.8, 0.2) if modulated else (0.02, -0.03)), 310, 0.9, 500])
    steps = np.diag([1e-5, 1e-5, 1e-5, 1e-5, 1e-2, 1e-5, 1e-2])
    above, below = (shape.linearised(point + sign * steps)[0] for sign in (1, -1))
    expected = (above - below) / (2 * steps.diagonal()[:, None])
    error = np.abs(shape.linearised(point[None])[1][0] - expected).max(1)
    assert (error < 0.01 * np.abs(expected).max(1)).all()


def test_physics_recovers_noiseless_scans(tmp_path):
    silent = ["detector.white_noise_rel", "detector.one_over_f_sigma_rel", "detector.adc_bits"]
    overrides = dict.fromkeys([*silent, "environment.temperature_jitter_K"], 0)
    assert fit("physics", *own_benchmark(tmp_path, overrides)).score().value < 0.05


@pytest.mark.parametrize(
    ("overrides", "keys"),
    [
        ({"laser.scan_range_cm1": uniform(-2.3, -1.7)}, {}),
        ({"laser.center_wavenumber_cm1": uniform(6046.6, 6047.3)}, {}),
        ({"environment.pressure_atm": uniform(0.3, 1.5)}, {}),
        ({"etalons[0].amplitude_rel": 0.01, "etalons[1].amplitude_rel": 0.005}, {}),
        ({}, {"gas": {"concentration_ppm": {"low": 100, "high": 20_000, "log_uniform": True}}}),
        ({}, {"records": (20, 100)}),
        ({"modulation.lowpass_cutoff_Hz": 3000}, WMS),
    ],
    ids=["falling", "off-centre", "any-pressure", "fringed", "opaque", "few", "wms"],
)
def test_physics_halves_ridges_error_on_other_instruments(tmp_path, overrides, keys):
    contract, root = own_benchmark(tmp_path, overrides, **keys)
    ridge, physics = (fit(name, contract, root).score().value for name in ("ridge", "physics"))
    assert physics < ridge / 2


def test_physics_takes_hitran_lines_and_declines_without_them(shared, tmp_path):
    lines = [str(shared / "lines" / "ch4_6042-6079.par")]
    keys = {"line_source": "hitran", "wavenumber_range_cm1": [6045, 6049]}
    contract, root = own_benchmark(tmp_path, lines=lines, **keys)
    assert fit("physics", contract, spectrove.Context.at(root.root, lines=lines)).score().value < 1
    with pytest.raises(UnsuitedError, match="--lines"):
        fit("physics", contract, root)


def test_physics_tells_two_gases_apart(tmp_path):
    water = {
        "molecule": "H2O",
        "concentration_ppm": {"low": 100, "high": 20_000, "log_uniform": True},
        "lines": [[6047.25, 1e-23, 0.09, 0.41, 0.73, -0.007, 224.8]],
    }
    contract, root = own_benchmark(tmp_path, task="ch4-t8-v1", gas={"interferents": [water]})
    scores = fit("physics", contract, root).score().scores
    assert scores["mae_ch4_ppm"] < 1
    assert scores["mae_h2o_ppm"] < 150


@pytest.mark.parametrize(
    ("overrides", "keys", "reason"),
    [
        ({"laser.center_wavenumber_cm1": 6100}, {}, "inside the scan"),
        ({"laser.scan_range_cm1": uniform(-2, 2)}, {}, "one direction"),
        ({"filters.active_center_cm1": 6200, "filters.reference_center_cm1": 6190}, NDIR, "filter"),
    ],
)
def test_physics_declines_what_it_cannot_fit(tmp_path, overrides, keys, reason):
    with pytest.raises(UnsuitedError, match=reason):
        fit("physics", *own_benchmark(tmp_path, overrides, **keys))
