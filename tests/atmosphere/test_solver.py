"""The solver, and the interpolation that stands on it, against independent physics."""

import numpy as np
import pytest
from atmospheres import atmospheres, monochromatic
from discrete_ordinates import diffuse_functions
from hypothesis import given
from hypothesis import strategies as st

from spectrove.atmosphere.model.gases import Band, Gases, LinearAbsorber
from spectrove.atmosphere.model.profile import rayleigh_depth, scatterers_above, share_above
from spectrove.atmosphere.model.solver import (
    COSINES,
    DOWNWARD,
    PATH,
    SPHERICAL,
    UPWARD,
    WEIGHTS,
    Scene,
    solve,
)
from spectrove.atmosphere.model.spectrum import Spectrum
from spectrove.atmosphere.model.transfer import scene_of

SHARES = np.diff(scatterers_above())[:, :, None]
cosines, depths = st.floats(0.2, 1), st.floats(1e-3, 2)


def errors_against_disort(scenario, count, seed):
    """Percent, shaped (atmosphere, function), at a point drawn with a leaning to deep gas."""
    random, errors = np.random.default_rng(seed), []
    for values in atmospheres(scenario, count, seed):
        scene, layers, ours = monochromatic(scenario, values)
        gas = layers[2].sum(axis=0)
        chance = (gas + 0.1) * (gas < 3)
        point = random.choice(len(gas), p=chance / chance.sum())
        errors.append(ours[:, point] / diffuse_functions(scene, *layers[:, :, point]) - 1)
    return 100 * np.abs(errors)


@pytest.mark.parametrize("scenario", ["A", "B"])
def test_the_model_agrees_with_disort_at_32_streams(scenario):
    errors = errors_against_disort(scenario, 60, seed=7)
    assert (np.percentile(errors, 99, axis=0) < [1, 1, 1, 2]).all()


@pytest.mark.parametrize("azimuth", [0, 0.5])
def test_a_low_sun_through_thick_and_peaked_haze_agrees_with_disort(azimuth):
    """The corner that needs the most streams: twelve miss its path radiance by over 1%."""
    scene = Scene(0.85, 0.975, 0.3, (1 + np.polynomial.legendre.leggauss(16)[0][-3]) / 2, azimuth)
    layers = np.array([SHARES[0] * 0.5, SHARES[1] * 0.005, SHARES[1] * 0])
    expected = diffuse_functions(scene, *layers[:, :, 0])
    assert solve(scene, *layers)[:, 0] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("scenario", ["A", "B"])
def test_interpolation_agrees_with_solving_at_each_point(scenario):
    random, errors = np.random.default_rng(3), []
    for values in atmospheres(scenario, 20, seed=3):
        scene, layers, ours = monochromatic(scenario, values)
        points = random.choice(np.flatnonzero(layers[2].sum(axis=0) < 3), 100)
        errors.append(ours[:, points] / solve(scene, *layers[:, :, points]) - 1)
    assert (np.percentile(np.abs(np.hstack(errors)), 99, axis=1) < [0.007] * 3 + [0.01]).all()


@given(asymmetry=st.floats(0, 0.9), aerosol=depths, air=depths)
def test_energy_is_conserved_without_absorption(asymmetry, aerosol, air):
    """What leaves the ground evenly is sent back or gets through."""
    layers = SHARES[0] * aerosol, SHARES[1] * air, SHARES[1] * 0
    through = 0
    for cosine, weight in zip(COSINES, WEIGHTS, strict=True):
        functions = solve(Scene(asymmetry, 1.0, 1.0, cosine, 0.0), *layers)[:, 0]
        through += 2 * weight * cosine * (functions[UPWARD] + np.exp(-(aerosol + air) / cosine))
    assert through + functions[SPHERICAL] == pytest.approx(1, abs=1e-7)


@given(one=cosines, other=cosines, azimuth=st.floats(0, 0.5), aerosol=depths, gas=depths)
def test_the_sun_and_the_sensor_can_change_places(one, other, azimuth, aerosol, gas):
    layers = SHARES[0] * aerosol, SHARES[1] * 0.1, SHARES[1] * gas
    there = solve(Scene(0.75, 0.9, one, other, azimuth), *layers)[:, 0]
    back = solve(Scene(0.75, 0.9, other, one, azimuth), *layers)[:, 0]
    assert there[PATH] / one == pytest.approx(back[PATH] / other, rel=1e-8)
    assert there[DOWNWARD] == pytest.approx(back[UPWARD], rel=1e-8)


def errors_of_a_band(values, depth, exponent=0.56, wavelength=940.0):
    """Percent, against the solver averaged over the k-distribution that the band model implies.

    exp(−uᵃ) is the Laplace transform of a stable law, drawn here by Kanter's formula.
    """
    nodes, weights = np.polynomial.legendre.leggauss(12)
    angle, log_draw = np.pi * (nodes[:, None] + 1) / 2, np.arange(-14, 3, 0.4)
    shape = np.sin(exponent * angle) / np.sin(angle) ** (1 / exponent)
    k = shape * (np.sin((1 - exponent) * angle) / np.exp(log_draw)) ** (1 / exponent - 1)
    k, chance = k.ravel(), np.outer(weights / 2, 0.4 * np.exp(log_draw - np.exp(log_draw))).ravel()

    scene = scene_of(values)
    above, column = share_above(1.8), np.minimum(k * depth ** (1 / exponent), 1e4)
    haze = scene.aerosol_depth * (wavelength / 550) ** -scene.angstrom
    scattering = SHARES[0] * haze, SHARES[1] * rayleigh_depth(wavelength)
    layers = np.array(np.broadcast_arrays(*scattering, np.diff(above)[:, None] * column))
    # The solver needs thin layers near the ground where the gas is very deep.
    parts = -np.diff([*0.5 ** np.arange(10), 0])[:, None]
    each = solve(scene, *np.concatenate([layers[:, :-1], layers[:, -1:] * parts], axis=1))
    exact, sunlit = each @ chance, chance * np.exp(-column / scene.sun)
    exact[UPWARD] = each[UPWARD] @ sunlit / sunlit.sum()

    band = Band("H2O", np.full(2, depth), above, exponent)
    gases = Gases([LinearAbsorber("", np.zeros((len(above), 2)))], [band]).standard
    rows, _ = Spectrum(wavelength + np.arange(2), 2).rows(scene, gases)
    return 100 * np.abs(rows[0, :4, 0] / exact - 1)


@pytest.mark.parametrize(("depth", "percent"), [(0.1, [1, 1, 1, 12]), (1.0, [5, 3, 1, 6])])
def test_a_band_is_near_its_k_distribution(depth, percent):
    for values in atmospheres("A", 4, seed=5):
        assert (errors_of_a_band(values, depth) < percent).all()
