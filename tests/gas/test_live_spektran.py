"""SPEKTRAN itself, run on made-up seeds and instruments."""

import json
import subprocess

import h5py
import numpy as np
import peer
import pytest
import yaml
from gas_records import adc_bits, assert_signal_matches, choice, normal, pool_records, uniform

from spectrove.building.recipes import source

pytestmark = peer.needs_spektran

ETALON = {
    "phase_rad": uniform(0, 6),
    "amplitude_rel": {"dist": "loguniform", "low": 1e-4, "high": 3e-2},
    "free_spectral_range_cm1": uniform(0.05, 0.7),
    "phase_drift_rad_per_s": normal(0.1, 0.02),
}
# The sections stand in an unusual order, which is the order of the draws.
DIRECT = {
    "technique": "TDLAS-DA",
    "environment": {
        "pressure_atm": uniform(0.05, 2),
        "temperature_K": uniform(200, 1400),
        "temperature_jitter_K": choice(0, 3),
        "pressure_jitter_atm": 0.001,
    },
    "detector": {
        "adc_bits": uniform(10, 18),
        "white_noise_rel": choice(0, 3e-4, 1e-3),
        "one_over_f_sigma_rel": choice(2e-4, 0),
        "gain_nonlinearity_rel": normal(0, 0.05),
    },
    "laser": {
        "scan_range_cm1": choice(1.5, 3.0),
        "center_wavenumber_cm1": normal(6047, 0.1),
        "scan_rate_Hz": 50,
        "linewidth_MHz": choice(0, 40, 120),
        "scan_nonlinearity_poly_cm1": [normal(0, 0.1), 0.02, uniform(-0.1, 0.1)],
    },
    "etalons": [ETALON, ETALON],
    "optics": {
        "baseline_poly_rel": [0.1, normal(0, 0.1)],
        "intensity_ramp_slope_rel": uniform(-0.4, 1.4),
        "transmittance_drift_rel_per_s": uniform(0.001, 0.01),
    },
}
BARE = {
    "technique": "TDLAS-DA",
    "laser": {"center_wavenumber_cm1": 6047, "scan_range_cm1": 2, "scan_rate_Hz": 100},
    "detector": {"white_noise_rel": 1e-3},
}
MODULATED = {
    "technique": "TDLAS-WMS",
    "modulation": {
        "frequency_Hz": choice(3000, 4096, 3571),
        "depth_cm1": uniform(0.01, 0.2),
        "lockin_phase_error_rad": normal(0.3, 0.5),
        "lowpass_cutoff_Hz": uniform(200, 900),
        "harmonics": [1, 2, 3, 4],
    },
    "laser": {
        "center_wavenumber_cm1": 6046.9,
        "scan_range_cm1": uniform(0.5, 1.5),
        "scan_rate_Hz": 40,
        "ram_amplitude_rel": uniform(0.1, 0.4),
    },
    "etalons": [ETALON],
    "detector": {"white_noise_rel": 2e-4, "one_over_f_sigma_rel": 1e-4, "one_over_f_slope": 1.7},
    "environment": {"temperature_K": 350, "pressure_atm": choice(0.02, 0.6, 1.5)},
}
GAS = {
    "molecule": "CH4",
    "concentration_ppm": {"low": 3.0, "high": 30000.0},
    "path_length_m": 2.5,
    "matrix_gas": "air",
}
WATER = {"molecule": "H2O", "concentration_ppm": {"low": 10.0, "high": 9e4, "log_uniform": False}}
SERIES = {"mode": "time_series", "n_series": 3, "n_scans_per_series": 4, "scan_interval_s": 7.5}
OOD = {"ood_task": True, "n_records_in_dist": 7, "n_records_ood": 3}
CASES = {
    "direct": {"instrument_config": [DIRECT, BARE], "n_records": 41, "n_points": 777},
    "water": {
        "instrument_config": BARE | {"laser": BARE["laser"] | {"center_wavenumber_cm1": 7186}},
        "n_records": 4,
        "gas": GAS | {"interferents": [WATER]},
    },
    "series": SERIES | {"instrument_config": DIRECT, "n_points": 1024},
    "wet-series": SERIES | {"instrument_config": DIRECT, "gas": GAS | {"interferents": [WATER]}},
    "ood": OOD | {"instrument_config_in_dist": [BARE, DIRECT], "instrument_config_ood": [DIRECT]},
    "modulated": {"instrument_config": MODULATED, "n_records": 12, "n_points": 333},
    "modulated-series": SERIES | {"instrument_config": MODULATED, "n_points": 250},
}
GENERATE_EACH = """
import contextlib, runpy, sys
_, command, *recipes = sys.argv
for recipe in recipes:
    sys.argv = [command, "generate", recipe, "--out", "."]
    with contextlib.suppress(SystemExit):
        runpy.run_path(command, run_name="__main__")
"""


def write_recipe(folder, name, case):
    recipe = {"dataset_id": name, "master_seed": 2**70 + len(name), "gas": GAS, "n_points": 500}
    recipe |= {"line_source": "demo"} | case
    for key in [key for key in case if key.startswith("instrument_config")]:
        recipe[key] = []
        for index, each in enumerate(case[key] if isinstance(case[key], list) else [case[key]]):
            path = folder / f"{name}-{key}-{index}.yaml"
            heading = {"instrument_config_id": f"vi-{len(key)}-{index}", "schema_version": "0.1"}
            path.write_text(yaml.safe_dump(heading | each, sort_keys=False))
            recipe[key].append(str(path))
        if "mode" in case:
            recipe[key] = recipe[key][0]
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(recipe))
    return folder / f"{name}.yaml"


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    """Each case's recipe and SPEKTRAN's output, made in one process, as it starts slowly."""
    folder = tmp_path_factory.mktemp("spektran")
    recipes = [write_recipe(folder, name, case) for name, case in CASES.items()]
    python, spektran = peer.program("python"), peer.program("spektran")
    subprocess.run([python, "-c", GENERATE_EACH, spektran, *recipes], check=True, cwd=folder)
    return folder


@pytest.mark.parametrize("name", CASES)
def test_made_up_datasets_match(name, generated):
    ours = source(generated / f"{name}.yaml")
    with h5py.File(generated / f"{name}.h5") as file:
        assert len(file["records"]) == ours.description.records
        for pool, size in enumerate(each.records for each in ours.definition.pools):
            columns = pool_records(ours, pool, range(size))
            for row in range(size):
                check_record(ours, {key: each[row] for key, each in columns.items()}, file)


def check_record(source, ours, file):
    theirs = file["records"][ours["record_id"]]
    meta = json.loads(theirs.attrs["meta"])
    ppm = meta["labels"]["species"][0]["concentration_ppm"]
    np.testing.assert_allclose(ours["concentration_ppm"], ppm, rtol=1e-12)
    for key in ("temperature_K", "pressure_atm"):
        np.testing.assert_allclose(ours[key], meta["conditions"][key], rtol=1e-12)
    signals = {name for name, value in ours.items() if np.size(value) == source.definition.points}
    assert signals
    for name in signals:
        bits = adc_bits(source, ours["instrument_parameters"])
        assert_signal_matches(name, ours[name], theirs[name][:], bits)
