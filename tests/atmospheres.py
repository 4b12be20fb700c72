"""Seeded atmospheres, and the monochromatic optical depths that the model sees in them."""

import numpy as np

from spectrove.atmosphere.model.gases import Gases, LinearAbsorber
from spectrove.atmosphere.model.profile import rayleigh_depth, scatterers_above
from spectrove.atmosphere.model.scenarios import SCENARIOS, LineLists
from spectrove.atmosphere.model.transfer import amounts, model, scene_of
from spectrove.building.recipes import source

# PythonicDISORT interpolates radiance between its streams, so the sensor looks along one of them.
_VIEWS = np.degrees(np.arccos((1 + np.polynomial.legendre.leggauss(16)[0][-3:]) / 2))


def atmospheres(scenario, count, seed):
    """Parameters in the extrapolation box. Every other set is one of its corners."""
    random = np.random.default_rng(seed)
    box = source(f"rtm-{scenario.lower()}-extrap").definition.sampled
    for index in range(count):
        draw = random.choice if index % 2 else lambda ends: random.uniform(*ends)
        values = SCENARIOS[scenario].fixed | {name: draw(ends) for name, ends in box.items()}
        yield values | {"OBSZEN": random.choice(_VIEWS)}


def by_point(blocks, count):
    return np.concatenate(blocks, axis=-1)[..., :count]


def monochromatic(scenario, values):
    """The scene, each layer's depths of aerosol, air and gas, and the diffuse functions.

    Each band becomes a plain absorber of its own profile and vertical depth.
    """
    built = model(scenario, LineLists())
    count, gases = len(built.bins), built.gases.scaled(amounts(values))
    above = np.tensordot(gases.factors, by_point(gases.depths, count), 1)
    whole = gases.amounts[:, -1:] + 1e-300
    profiles = gases.amounts * whole ** (gases.exponents[:, None] - 1)
    above += profiles.T @ by_point(gases.strengths, count)

    scene = scene_of(values)
    rows, _ = built.spectrum.rows(scene, Gases([LinearAbsorber("", above)]).standard)
    wavelength = built.scenario.wavelengths[built.bins]
    haze = scene.aerosol_depth * (wavelength / 550) ** -scene.angstrom
    shares = np.diff(scatterers_above())[:, :, None]
    depths = [shares[0] * haze, shares[1] * rayleigh_depth(wavelength), np.diff(above, axis=0)]
    return scene, np.array(depths), by_point(rows, count)[:4]
