"""Recipes, and the model as users call it."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_cpu import PLAIN_CPU

import spectrove
from spectrove import shipped
from spectrove.atmosphere.generator import latin_hypercube
from spectrove.atmosphere.model.scenarios import SCENARIOS, LineLists
from spectrove.atmosphere.model.transfer import model
from spectrove.atmosphere.variable_names import FUNCTIONS, LIMITS
from spectrove.building import recipes
from spectrove.datasets.context import Context
from spectrove.documents import parse
from spectrove.errors import InputError

POINT = {"CO2MX": 420, "H2OSTR": 2, "VIS": 0.2, "ASTMX": 1, "PARM2": 30, "OBSZEN": 5, "PARM1": 90}


def changed(name, lines=(), **changes):
    document = parse((shipped.RECIPES / "rtm" / f"{name}.yaml").read_bytes(), name)
    return recipes.source(document | changes, Context.at(lines=lines))


@pytest.mark.parametrize("name", [path.stem for path in (shipped.RECIPES / "rtm").iterdir()])
def test_shipped_tables_are_latin_hypercubes(name):
    definition = recipes.source(name).definition
    samples, count = latin_hypercube(definition), definition.n_records
    outside = np.zeros(count, bool)
    for key, (low, high) in definition.sampled.items():
        steps = ((samples[key] - low) / (high - low) * count).astype(int)
        assert sorted(steps) == list(range(count))
        least, most = definition.parameters[key]
        outside |= (samples[key] < least) | (samples[key] > most)
    assert (outside == name.endswith("extrap")).all()
    assert np.abs(np.corrcoef(list(samples.values())) - np.eye(len(samples))).max() < 0.15


@given(count=st.integers(1, 40), seed=st.integers(0, 1 << 40))
def test_any_extrapolation_sample_lies_outside_the_box(count, seed):
    definition = changed("rtm-b-extrap", n_records=count, master_seed=seed).definition
    samples = latin_hypercube(definition)
    box = definition.parameters.items()
    assert np.any([(samples[k] < low) | (samples[k] > high) for k, (low, high) in box], 0).all()


def test_the_grids_and_the_widened_box_are_the_challenges():
    assert SCENARIOS["A"].wavelengths == pytest.approx(1e7 / np.arange(25010, 3989, -5))
    assert SCENARIOS["B"].wavelengths == pytest.approx(1e7 / np.linspace(5000, 4762, 2381))
    box = recipes.source("rtm-a-extrap").definition.sampled
    assert box["H2OSTR"] == pytest.approx((0, 4.2))
    assert (box["PARM2"], box["PARM1"]) == ((0, 72.5), (0, 180))


def test_a_table_holds_the_model_and_the_radiance_of_its_surface():
    table = changed("rtm-b-interp", n_records=5)
    rows, surface = table.rows("record", 0, 5), table.constants()["reflectance"]
    assert all((table.rows("record", 2, 4)[key] == rows[key][2:4]).all() for key in rows)
    frame = pd.DataFrame({key: rows[key] for key in POINT}, rows["record_id"])
    own = spectrove.transfer_functions("B", frame)
    assert all((own[key] == rows[key]).all() for key in FUNCTIONS)
    assert list(own.record) == list(rows["record_id"])
    lit = (own.Edir0 * np.cos(np.radians(own.PARM2)) + own.Edif0) * (own.tdir + own.tdif)
    expected = own.Lp0 + lit * surface / (np.pi * (1 - own.S * surface))
    np.testing.assert_allclose(rows["radiance"], expected, rtol=1e-6, atol=1e-37)


def test_lines_join_the_name_of_scenario_b_alone(shared):
    lines = [str(shared / "lines/co2_4700-5050.par.gz")]
    described = changed("rtm-b-interp", lines).description
    assert described.name == f"rtm-b-interp-{described.recipe['lines_sha256'][:8]}"
    assert changed("rtm-a-interp", lines).description == changed("rtm-a-interp").description
    with pytest.raises(InputError, match="no lines of H2O, CO2"):
        changed("rtm-b-interp", [str(shared / "lines/ch4_6042-6079.par")])


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_values_are_physical_at_the_corners_of_all_that_is_accepted(scenario):
    random = np.random.default_rng(1)
    frame = pd.DataFrame({k: random.choice(LIMITS[k], 100) for k in SCENARIOS[scenario].parameters})
    own = spectrove.transfer_functions(scenario, frame)
    assert all(np.isfinite(own[key]).all() and (own[key] >= 0).all() for key in FUNCTIONS)
    arriving = own.Edir0 + own.Edif0 / np.cos(np.radians(own.PARM2))
    assert (arriving <= model(scenario, LineLists()).sun).all()
    assert (own.S < 1).all()
    assert (own.tdir + own.tdif <= 1).all()


def roughness(scenario, seed):
    """How far the logarithms stray from a polynomial along a line through the training box."""
    box = recipes.source(f"rtm-{scenario.lower()}-interp").definition.sampled
    random, along = np.random.default_rng(seed), (np.polynomial.chebyshev.chebpts2(70) + 1) / 2
    line = {key: np.interp(along, [0, 1], random.permutation(ends)) for key, ends in box.items()}
    own = spectrove.transfer_functions(scenario, pd.DataFrame(line))
    values = np.hstack([own[key] for key in FUNCTIONS]).astype(float)
    logs = np.log(values[:, values.min(axis=0) > 1e-4 * np.median(values, axis=0).clip(1e-2)])
    basis = np.linalg.qr(np.polynomial.chebyshev.chebvander(2 * along - 1, 35)).Q
    return np.abs(logs - basis @ (basis.T @ logs)).max()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_tables_are_smooth_along_lines_through_the_box(scenario, seed):
    assert roughness(scenario, seed) < 1e-6


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"scenario": "C"}, "scenario: 'C' is unknown"),
        ({"n_records": 0}, "n_records"),
        ({"parameters": {"VISS": [0, 1]}}, "Did you mean 'VIS'"),
        ({"parameters": {"VIS": [0.5, 0.1]}}, r"parameters.VIS is \[0.5, 0.1\]"),
        ({"parameters": {"VIS": [0.1, 0.5]}}, "add .* for CO2MX, H2OSTR"),
        ({"role": "train"}, "surface"),
    ],
)
def test_a_bad_recipe_is_refused(changes, message):
    with pytest.raises(InputError, match=f"the recipe: .*{message}"):
        changed("rtm-b-interp", **changes)


def test_the_role_follows_the_rule_of_all_datasets():
    assert changed("rtm-b-train-500", dataset_id="my-val").description.role == "val"
    with pytest.raises(InputError, match="a test split needs one, and `role` is test"):
        changed("rtm-b-train-500", dataset_id="my-test")


def test_a_surface_that_reflects_nothing_is_refused():
    with pytest.raises(InputError, match="stay above 0"):
        changed("rtm-b-interp", surface={"base": 0}).constants()


@pytest.mark.parametrize(
    ("scenario", "parameters", "message"),
    [
        ("C", pd.DataFrame([POINT]), "no scenario 'C'"),
        (1, pd.DataFrame([POINT]), "scenario can't be of the type int"),
        ("B", POINT, "pandas.DataFrame"),
        ("A", pd.DataFrame([POINT]), "O3STR"),
        ("B", pd.DataFrame([POINT, POINT | {"VIS": 23}]), "row 2: VIS is 23. Give the aerosol opt"),
        ("B", pd.DataFrame([POINT | {"PARM2": None}]), "PARM2 is nan"),
        ("B", pd.DataFrame([POINT | {"VIS": "hazy"}]), "hazy"),
        ("B", pd.DataFrame([POINT | {"SSA": 0.8}]), "keeps SSA at 0.9"),
        ("B", pd.DataFrame([POINT | {"ssa_550": 0.8}]), "no parameter 'ssa_550'"),
    ],
)
def test_bad_parameters_are_refused(scenario, parameters, message):
    with pytest.raises(InputError, match=message):
        spectrove.transfer_functions(scenario, parameters)


def test_no_rows_give_an_empty_table():
    assert spectrove.transfer_functions("b", pd.DataFrame([POINT])[:0]).S.shape == (0, 2381)


# The spectrum is hashed in float64 too, as rounding to float32 would hide most differences.
HASH = """
import hashlib
from spectrove.building.recipes import source
from spectrove.atmosphere.model.transfer import Scene, model
for name in ("rtm-a-extrap", "rtm-b-extrap"):
    table = source(name)
    built = model(table.definition.scenario, table.lines)
    scene = Scene(0.7, 0.9, 0.6, 0.9, 0.1, 0.3, 1.1)
    rows = built.spectrum.rows(scene, built.gases.standard)
    arrays = [*rows, *table.constants().values(), *table.rows("record", 0, 8).values()]
    print(hashlib.sha256(b"".join(each.tobytes() for each in arrays)).hexdigest())
"""


def test_vector_features_change_no_bit():
    def hashes(changes):
        command = [sys.executable, "-c", HASH]
        return subprocess.check_output(command, env=os.environ | changes, text=True).split()

    native = hashes({})
    assert len(set(native)) == 2
    assert hashes(PLAIN_CPU) == native
