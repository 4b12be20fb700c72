"""What the shipped splits hold, what edition v1 repairs, and fresh seeds."""

import json

import numpy as np
import pytest

from spectrove import shipped
from spectrove.building.recipes import source
from spectrove.datasets.context import Context
from spectrove.gas.generator import GasGenerator
from spectrove.gas.simulation.ndir import clean_ratio
from spectrove.gas.simulation.records import draw_records
from spectrove.gas.variable_names import DATA_SHEET

NAMES = sorted(path.stem for path in (shipped.RECIPES / "gas").glob("*.yaml"))


def whole(name):
    split = source(name)
    return split.rows("record", 0, split.description.records)


def first_streams(name):
    definition = source(name).definition
    pools = range(len(definition.pools))
    return [draw_records(definition, k, np.arange(50)).noise.fingerprints() for k in pools]


@pytest.mark.parametrize("name", [name for name in NAMES if "-test-" in name])
def test_a_test_store_holds_only_ids_and_inputs(name):
    allowed = {"raw_scan"}
    if "t4" in name:
        allowed = {"demod_2f"}
    elif "t5" in name:
        allowed = {"raw_scan", "series", "time"}
    elif "ndir" in name or "cross" in name:
        allowed = {"ratio", "filter_shape", *DATA_SHEET}
    assert set(source(name).description.held(truth=False)) == {"record_id", *allowed}


def test_v1_shares_no_stream_where_v0_does():
    old = np.concatenate(first_streams("ch4-t1-train-v0") + first_streams("ch4-t1-test-v0"))
    assert len(set(old)) == len(old) - 50
    new = np.concatenate([each for name in NAMES if "v1" in name for each in first_streams(name)])
    assert len(set(new)) == len(new)


def test_v1_series_have_new_instruments_and_a_moving_concentration():
    val = whole("ch4-t5-val-v1")
    assert (val["time"].reshape(10, 200) == np.arange(200)).all()
    assert (np.ptp(val["series"].reshape(10, 200), axis=1) == 0).all()
    assert (np.ptp(val["instrument_parameters"].reshape(10, 200, -1), axis=1) == 0).all()
    ppm = val["concentration_ppm"].reshape(10, 200)
    assert (np.ptp(ppm, axis=1) > 0.01 * ppm.mean(axis=1)).all()
    devices = [
        draw_records(source(f"ch4-t5-{role}-v1").definition, 0, np.arange(10) * 200).parameters
        for role in ("train", "val", "test")
    ]
    assert len({span for each in devices for span in each["laser.scan_range_cm1"]}) == 30


@pytest.mark.parametrize("role", ["val", "test"])
def test_v1_unseen_instruments_have_the_adc_of_the_others(role):
    rows = whole(f"ch4-t6-{role}-v1")
    steps = [np.diff(np.unique(scan)).min() for scan in rows["raw_scan"]]
    np.testing.assert_allclose(steps, 1.5 / (2**14 - 1), rtol=2e-3)
    assert rows["ood_label"].mean() == 0.5
    assert abs(rows["ood_label"][:250].mean() - 0.5) < 0.1


@pytest.mark.parametrize("task", ["t3-{}-heldout", "t6-{}", "cross-modality-{}"])
def test_v1_validation_shows_no_held_out_instrument(task):
    def instruments(name):
        return {pool.instrument.name for pool in source(name).definition.pools}

    unseen = instruments(f"ch4-{task.format('test')}-v1") - instruments("ch4-t1-train-v1")
    assert unseen
    assert not unseen & instruments(f"ch4-{task.format('val')}-v1")


def test_v1_water_absorbs_inside_the_scan():
    def water_lines(name):
        return source(name).line_lists()["H2O"][:, 0]

    assert (np.abs(water_lines("ch4-h2o-t8-test-v1") - 6047) < 0.9).all()
    assert (np.abs(water_lines("ch4-h2o-t8-test-v0") - 6047) > 1000).all()


def reseeded(recipe, seed, name):
    return GasGenerator().reseed(recipe, seed, name, "open", Context.at())


def test_a_stored_recipe_takes_a_fresh_secret_seed():
    original, seed = source("ch4-t6-test-v0"), 2**128 - 159
    fresh = reseeded(json.loads(json.dumps(original.description.recipe)), seed, "blind")
    assert fresh.description.variables == original.description.variables
    assert fresh.definition.seeding == "keyed"
    assert str(seed) not in str(fresh.description.attrs) + fresh.description.title

    def ids(split):
        return set(split.rows("record", 0, 20)["record_id"])

    assert ids(reseeded(fresh.description.recipe, seed, "blind")) == ids(fresh)
    recipe = original.description.recipe
    for other in (original, reseeded(recipe, seed + 1, "blind"), reseeded(recipe, seed, "b")):
        assert not ids(other) & ids(fresh)


def test_the_data_sheet_gives_the_ratio_without_gas():
    rows = whole("ch4-ndir-test-heldout-v1")
    absorbed = 1 - rows["ratio_clean"] / clean_ratio(rows)
    assert (absorbed / rows["concentration_ppm"]).min() > 5e-6
    assert (absorbed / rows["concentration_ppm"]).max() < 5e-5
