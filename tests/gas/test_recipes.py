"""Reading recipes and instruments, and refusing bad ones."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import yaml
from gas_records import choice, normal, small_recipe, uniform
from msgspec.structs import replace

import spectrove
from spectrove import shipped
from spectrove.building.recipes import source
from spectrove.errors import SpectroveError
from spectrove.gas.simulation.ndir import clean_ratio
from spectrove.io.roots import root_at

LASER = {"center_wavenumber_cm1": 6047, "scan_range_cm1": 2}


@pytest.fixture
def read(tmp_path):
    def read(instrument=None, **changes):
        if instrument:
            heading = {"instrument_config_id": "mine", "technique": "TDLAS-DA", "laser": LASER}
            (tmp_path / "device.yaml").write_text(yaml.dump(heading | instrument, sort_keys=False))
            changes["instrument_config"] = "device.yaml"
        (tmp_path / "mine.yaml").write_text(yaml.dump(small_recipe(**changes)))
        return source(tmp_path / "mine.yaml")

    return read


def test_nitric_oxide_needs_no_quotes(tmp_path):
    gas = {"molecule": "NO", "lines": [[6047, 1e-22, 0.06, 0.07, 0.7, 0, 100]]}
    (tmp_path / "no.yaml").write_text(yaml.dump(small_recipe(gas=gas)).replace("'NO'", "NO"))
    assert source(tmp_path / "no.yaml").description.attrs["molecule"] == "NO"


def test_a_recipe_with_no_gas_has_the_default_one(read, tmp_path):
    expected = read().description
    assert read(gas=None).description == expected
    (tmp_path / "empty.yaml").write_text(yaml.dump(small_recipe(gas=None)) + "gas:\n")
    assert source(tmp_path / "empty.yaml").description == expected


DEVICE = yaml.dump({"instrument_config_id": "far", "technique": "TDLAS-DA", "laser": LASER})


@pytest.mark.parametrize(
    ("entry", "key"),
    [
        ("my laser.yaml", "a/recipes/my laser.yaml"),
        ("../devices/laser.yaml", "a/devices/laser.yaml"),
        ("devices/laser.yaml", "a/devices/laser.yaml"),
    ],
)
def test_a_recipe_at_a_signed_url_finds_its_instrument(web, entry, key):
    folder = root_at(web.folder)
    folder.write("a/recipes/mine.yaml", yaml.dump(small_recipe(instrument_config=entry)).encode())
    url = f"{web.url}/a/recipes/mine.yaml?sig=se/cret"
    with pytest.raises(SpectroveError, match="there is no file") as refusal:
        source(url)
    assert "cret" not in str(refusal.value)
    folder.write(key, DEVICE.encode())
    assert source(url).definition.pools[0].instrument.name == "far"
    assert all("?sig=se/cret" in str(request) for request in web.requests)


def test_storage_options_reach_the_instrument_beside_a_recipe(bucket, tmp_path, monkeypatch):
    folder = root_at(bucket)
    folder.write("mine.yaml", yaml.dump(small_recipe(instrument_config="laser.yaml")).encode())
    folder.write("laser.yaml", DEVICE.encode())
    options = {"endpoint_url": os.environ["AWS_ENDPOINT_URL"]}
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    assert spectrove.open(f"{bucket}/mine.yaml", tmp_path, options).sizes["record"] == 12


def test_a_roots_storage_options_do_not_go_to_a_recipe_elsewhere(web, bucket):
    (web.folder / "mine.yaml").write_text(yaml.dump(small_recipe()))
    assert spectrove.open(f"{web.url}/mine.yaml", bucket, {"anon": False}).sizes["record"] == 12


def line(position):
    return [position, 1e-21, 0.06, 0.07, 0.7, 0, 100]


def tuned(instrument, centre):
    key = "filters.active_center_cm1" if "ndir" in instrument else "laser.center_wavenumber_cm1"
    return {"instrument_config": instrument, "instrument_overrides": {key: centre}}


WATER = {"molecule": "H2O", "concentration_ppm": 100}


@pytest.mark.parametrize(
    "changes",
    [
        tuned("vi-da-easy-01", 1653.7),
        tuned("vi-da-easy-01", 1.6537),
        tuned("vi-da-easy-01", choice(6047, 1653.7)),
        tuned("vi-wms-easy-04", normal(1653.7, 0.1)),
        tuned("vi-ndir-medium-14", uniform(1653, 1654)),
        tuned("vi-da-easy-01", 3175) | {"gas": {"lines": [line(3149.6)]}},
        tuned("vi-da-easy-01", 7186) | {"gas": {"interferents": [WATER]}, "seeding": "keyed"},
        tuned("vi-da-easy-01", 7186) | {"seeding": "keyed", "gas": {"interferents": [WATER]}},
        tuned("vi-da-easy-01", 1653.7)
        | {"line_source": "hitran", "wavenumber_range_cm1": [6045, 6049], "lines_sha256": "a" * 64},
        {"gas": {"molecule": "H2O"}},
        {"gas": {"lines": [line(1653.7)]}},
        {"gas": {"interferents": [WATER | {"lines": [line(1653.7)]}]}},
    ],
)
def test_a_scan_far_from_the_lines_of_a_gas_is_refused(read, changes):
    with pytest.raises(SpectroveError, match=r"far from every line.*not in nm.*off_line: true"):
        read(**changes)


@pytest.mark.parametrize(
    "changes",
    [
        tuned("vi-da-easy-01", 6100),
        tuned("vi-da-easy-01", 7000) | {"gas": {"off_line": True}},
        tuned("vi-da-easy-01", 7000) | {"gas": {"concentration_ppm": 0}},
        {"gas": {"interferents": [WATER]}, "seeding": "keyed"},
        {"gas": {"interferents": [WATER | {"lines": [line(7186)], "off_line": True}]}},
    ],
)
def test_a_scan_that_is_meant_to_miss_the_lines_is_built(read, changes):
    assert np.isfinite(read(**changes).rows("record", 0, 2)["raw_scan"]).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dataset_id": 2024}, "dataset_id: .*Put it in quotes"),
        ({"n_record": 5}, "n_record: unknown key. Did you mean 'n_records'"),
        ({"n_records": -5}, "n_records: .*>= 1"),
        ({"n_records": 10**12}, "n_records: .*<= 100000000"),
        ({"n_records": None}, "n_records: this key is missing"),
        ({"n_points": 10**9}, "n_points: .*<= 100000"),
        ({"n_series": 3}, "n_series: this kind of dataset takes"),
        ({"master_seed": -1}, "master_seed: out of range"),
        ({"dataset_id": "../up"}, "dataset_id: .*not a valid name"),
        (
            {"gas": {"concentration_ppm": {"low": 9, "high": 2}}},
            "gas.concentration_ppm: low .*Swap",
        ),
        ({"gas": {"concentration_ppm": {"low": 0, "high": 2}}}, "no logarithm"),
        ({"gas": {"molecule": "ch4"}}, "Did you mean 'CH4'"),
        ({"gas": {"lines": [line(0.5)]}}, r"gas.lines\[0\]\[0\]: .*>= 1.0. Change the value 0.5"),
        ({"gas": {"lines": [[6047, -1, 0, 0, 0, 0, 0]]}}, r"gas.lines\[0\]\[1\]: .*>= 0"),
        ({"gas": {"lines": [[6047, 1, 0, 0, 0, 0, float("nan")]]}}, r"gas.lines\[0\]\[6\]"),
        ({"gas": {"molecule": "CO2"}}, "no demo lines of CO2"),
        ({"gas": {"path_length_m": float("nan")}}, "gas.path_length_m"),
        ({"instrument_config": "vi-da-esay-01"}, "instrument_config: .*'vi-da-easy-01'"),
        ({"instrument_config": ["vi-da-easy-01", "vi-wms-easy-04"]}, "a dataset for each kind"),
        ({"line_source": "hitran"}, "wavenumber_range_cm1"),
        ({"wavenumber_range_cm1": [6045, 6049]}, "needs `line_source: hitran`"),
        (
            {"line_source": "hitran", "wavenumber_range_cm1": [6045, 6049]}
            | {"gas": {"lines": [line(6047)]}},
            "every gas has `lines`",
        ),
        ({"instrument_overrides": {"etalons": []}}, "etalons: this overrides no parameter"),
        ({"filter_points": 900}, "only NDIR has filters"),
        ({"labels": ["concentration"]}, "labels: .*Did you mean 'concentration_ppm'"),
        (
            {"mode": "time_series", "n_records": None, "scan_interval_s": 1}
            | {"n_series": 10**6, "n_scans_per_series": 10**6},
            "n_series and n_scans_per_series: .*at most",
        ),
    ],
)
def test_a_bad_recipe_is_refused_with_file_key_and_remedy(read, changes, message):
    with pytest.raises(SpectroveError, match=f"mine.yaml: .*{message}"):
        read(**changes)


@pytest.mark.parametrize(
    ("instrument", "message"),
    [
        ({"detector": {"white_nose_rel": 1}}, "Did you mean 'detector.white_noise_rel'"),
        ({"detector": {"white_noise_rel": uniform(2, 1)}}, "white_noise_rel: low .*Swap them"),
        (
            {"detector": {"white_noise_rel": {"low": 1, "high": 2}}},
            "white_noise_rel: dist: .*missing",
        ),
        ({"detector": {"white_noise_rel": {"dist": "normal", "low": 1}}}, "just mean and sigma"),
        ({"detector": {"white_noise_rel": normal(1, -1)}}, "white_noise_rel: sigma: .*>= 0"),
        ({"detector": {"white_noise_rel": None}}, "white_noise_rel: Expected"),
        ({"detector": {"white_noise_rel": -1}}, "white_noise_rel: -1 is out of range"),
        ({"detector": {"adc_bits": [12, 14]}}, "no list"),
        ({"optics": {"baseline_poly_rel": 0.1}}, "is a list"),
        ({"optics": {"baseline_poly_rel": [0] * 99}}, "up to 16"),
        ({"optics": {"beam_wander_sigma_rel": 0.1}}, "doesn't model beam wander"),
        ({"laser": LASER | {"tuning_model": "thermal_chirp"}}, "doesn't model thermal tuning"),
        ({"laser": LASER | {"ram_amplitude_rel": 0.1}}, "doesn't model this for TDLAS-DA"),
        ({"laser": LASER | {"scan_range_cm1": 0}}, "no wider than"),
        ({"laser": {"scan_range_cm1": 2}}, "laser.center_wavenumber_cm1: this key is missing"),
        ({"etalons": [{"amplitude_rel": 0.1}]}, r"etalons\[0\].free_spectral_range_cm1: .*missing"),
        ({"etalons": [{}, {"amplitude_rel": 0.1}]}, r"etalons\[0\].* missing"),
        ({"laser.scan_range_cm1": 3}, "laser.scan_range_cm1: this parameter is given twice"),
        ({"technique": "CRDS"}, "technique: 'CRDS' is unknown"),
        (
            {"technique": "TDLAS-WMS", "laser": LASER | {"scan_rate_Hz": 0.001}}
            | {"modulation": {"frequency_Hz": 1e6, "depth_cm1": 0.1}},
            "the samples in a scan",
        ),
    ],
)
def test_a_bad_instrument_is_refused_with_file_key_and_remedy(read, instrument, message):
    with pytest.raises(SpectroveError, match=f"device.yaml: .*{message}"):
        read(instrument)


@pytest.mark.parametrize("width", [10, 60, 170])
def test_wide_filters_absorb_as_much_as_the_lines_are_strong(read, width):
    filters = {"active_center_cm1": 6047, "active_fwhm_cm1": width, "shape": "gaussian"}
    filters |= {"reference_center_cm1": 6047 - 3 * width, "reference_fwhm_cm1": width}
    device = {"instrument_config_id": "wide", "technique": "NDIR", "filters": filters}
    device |= {"source": {"temperature_K": 3000}}
    gas = {"concentration_ppm": 1, "path_length_m": 1, "lines": [line(6047)]}
    split = read(instrument_config=device, gas=gas)
    rows = split.rows("record", 0, 1)
    clear = clean_ratio(rows, points=split.description.attrs["filter_points"])
    # A weak line takes its strength times the column, out of the filter's area.
    column = 1e-6 * 2.479e19 * 100
    expected = 1e-21 * column / (width * np.sqrt(np.pi / np.log(16)))
    assert 1 - rows["ratio_clean"] / clear == pytest.approx([expected], rel=0.02)
    coarse = read(instrument_config=device, gas=gas, filter_points=500)
    assert "filter_points" not in coarse.description.recipe


def test_a_draw_that_cannot_be_modelled_is_refused(read):
    split = read({"environment": {"pressure_atm": normal(0.1, 5)}})
    with pytest.raises(SpectroveError, match=r"environment.pressure_atm: -.* is out of range"):
        split.rows("record", 0, 12)


def test_numbers_that_yaml_reads_as_text_are_numbers(read):
    assert (
        read({"detector": {"white_noise_rel": "1e-5"}}).description
        == read({"detector": {"white_noise_rel": 0.00001}}).description
    )


def test_the_order_of_an_instruments_keys_is_part_of_the_recipe(read):
    noise, bits = {"white_noise_rel": uniform(0, 1)}, {"adc_bits": uniform(9, 12)}
    one, other = read({"detector": noise | bits}), read({"detector": bits | noise})
    assert json.dumps(one.description.recipe, sort_keys=True) != json.dumps(
        other.description.recipe, sort_keys=True
    )


def test_spektrans_spelling_of_a_shipped_recipe_is_that_dataset(tmp_path):
    name = "ch4-t3-test-heldout-v0"
    device = (shipped.CONFIGS / "instruments" / "vi-da-heldout-07.yaml").read_text()
    (tmp_path / "pyproject.toml").touch()
    (tmp_path / "configs" / "datasets").mkdir(parents=True)
    (tmp_path / "configs" / "device.yaml").write_text(device + "held_out: true\n")
    path = tmp_path / "configs" / "datasets" / "any.yaml"
    recipe = small_recipe(dataset_id=name, instrument_config=["configs/device.yaml"])
    recipe |= {"n_records": 1000, "n_points": 2000, "master_seed": 103001}
    path.write_text(yaml.dump(recipe))
    assert source(path).description == source(name).description
    path.write_text(yaml.dump(recipe | {"title": "Mine"}))
    assert source(path).description == replace(source(name).description, title="Mine")
    path.write_text(yaml.dump(recipe | {"master_seed": 1}))
    assert source(path).description.tasks == ()


def test_the_largest_recipe_gives_its_last_rows_without_the_others(read):
    rows = read(n_records=100_000_000).rows("record", 99_999_990, 100_000_000)
    assert len(set(rows["record_id"])) == 10


def test_describing_imports_no_numba():
    code = (
        "import sys; from spectrove.building.recipes import source;"
        "source('ch4-t4-test-v0-hitran').description; sys.exit('numba' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
