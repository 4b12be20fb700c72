"""The shipped gas contracts, on their real datasets."""

import json

import pandas as pd
import pytest

import spectrove
from spectrove import Benchmark
from spectrove.contracts.derived import like
from spectrove.contracts.lookup import find_contract
from spectrove.errors import InputError
from spectrove.scoring.report import Report


@pytest.fixture
def root_of(built):
    return lambda contract, *splits: built(*find_contract(contract).datasets(*splits or ["test"]))


@pytest.mark.parametrize("task", [1, 3, 4, 5, 6, 7, 8, 9])
def test_spektrans_predictions_get_spektrans_scores(shared, root_of, task):
    folder, contract = shared / "gas/predictions", f"ch4-t{task}-v0"
    report = spectrove.score(contract, folder / f"t{task}.csv", root=root_of(contract))
    for name, value in json.loads((folder / "scores.json").read_text())[f"T{task}"].items():
        # SPEKTRAN leaves the last term out of its Allan deviations.
        assert report.scores[name] == pytest.approx(value, rel=3e-3 if "adev" in name else 1e-9)
    assert report.notes[0].startswith("Known faults: ")
    assert set(report.intervals) == {
        each.key for each in find_contract(contract).metrics if report.scores[each.key] is not None
    }
    if task == 5:
        assert report.scores["allan_improvement"] == pytest.approx(39.22, abs=0.005)
    if task == 7:
        assert report.scores["degradation"] == pytest.approx(130.68 / 2.8444, rel=1e-4)


def off_by(error, dataset, root):
    truth = spectrove.open(dataset, root, truth=True)
    return pd.Series(truth.concentration_ppm.to_numpy() + error, truth.record_id.to_numpy())


def test_t3_degrades_against_the_same_models_t1(root_of, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    root_of("ch4-t1-v0")
    monkeypatch.setenv("SPECTROVE_ROOT", str(root := root_of("ch4-t3-v0")))
    for name, error, dataset in [("t1", 2, "ch4-t1-test-v0"), ("t3", 3, "ch4-t3-test-heldout-v0")]:
        off_by(error, dataset, root).rename("concentration_ppm").rename_axis("record_id").to_csv(
            f"{name}.csv"
        )
    alone = cli("score", "T3-generalization", "t3.csv", "--json").json
    assert (alone["contract"], alone["scores"]["degradation"]) == ("ch4-t3-v0", None)
    assert "needs the same model's ch4-t1-v0 predictions" in " ".join(alone["notes"])

    cli("score", "ch4-t1-v0", "t1.csv", "--out", "t1.json", "--model", "t1.csv")
    for against in ("t1.csv", "t1.json"):
        report = cli(
            "score", "ch4-t3-v0", "t3.csv", "--against", against, "--out", "t3.json", "--json"
        )
        assert report.json["scores"]["degradation"] == pytest.approx(1.5)
        assert cli("contract", "verify", "t3.json", "t3.csv").status == 0
    assert (
        "another model"
        in cli("score", "ch4-t3-v0", "t3.csv", "--against", "t1.json", "--model", "t3.csv").err
    )
    assert "is on ch4-t3-v0" in cli("score", "ch4-t3-v0", "t3.csv", "--against", "t3.json").err
    Report.from_json("t1.json").replace(split="val").write("val.json")
    assert (
        "is on ch4-t1-v0 (val)" in cli("score", "ch4-t3-v0", "t3.csv", "--against", "val.json").err
    )


def test_units_that_xarray_copied_from_the_scan_are_not_taken_for_a_mole_fraction(root_of):
    root = root_of("ch4-t1-v0")
    guess = 30 * spectrove.open("ch4-t1-test-v0", root).raw_scan.mean("sample", keep_attrs=True)
    with pytest.raises(InputError, match="units '1', which xarray may have copied"):
        spectrove.score("ch4-t1-v0", guess, root=root)


def test_a_contract_is_no_dataset_to_export(cli, tmp_path):
    refused = cli("export", "ch4-t1-v0", "--out", tmp_path / "x.h5", "--root", tmp_path)
    assert "is a contract" in refused.err


def test_the_held_out_ndir_instrument_is_a_track_of_its_own(root_of):
    root = root_of("ch4-ndir-v0", "test", "heldout")
    known, unseen = off_by(1, "ch4-ndir-test-v0", root), off_by(4, "ch4-ndir-test-heldout-v0", root)
    alone = spectrove.score("ch4-ndir-v0", known, root=root)
    assert alone.tracks["heldout"].status == "not submitted"
    both = spectrove.score("ch4-ndir-v0", known, root=root, tracks={"heldout": unseen})
    assert [each.scores["mae_ppm"] for each in both.tracks.values()] == pytest.approx([1, 4])
    assert spectrove.score("ch4-ndir-v0", unseen, "heldout", root).value == pytest.approx(4)
    with pytest.raises(InputError, match="Did you mean 'heldout'"):
        spectrove.score("ch4-ndir-v0", known, root=root, tracks={"held-out": unseen})


def test_load_gives_just_what_the_rules_allow(root_of):
    root = root_of("ch4-t1-v0", "val", "test")
    val, test = (spectrove.load("ch4-t1-v0", split, root) for split in ("val", "test"))
    assert (list(val.inputs), list(val.targets)) == (["raw_scan"], ["concentration_ppm"])
    assert (list(test.inputs), test.targets, len(test.ids)) == (["raw_scan"], {}, 1000)
    assert list(spectrove.load("ch4-t2-v0", "val", root).targets) == ["absorbance_clean"]
    exact = pd.Series(val["concentration_ppm"], val.ids)
    assert spectrove.score("ch4-t1-v0", exact, "val", root).value == 0


def test_info_describes_a_contract_and_writes_its_template(root_of, cli, tmp_path):
    described = cli("info", "ch4-t8-v0", "--root", tmp_path, "--json").json
    assert list(described["predictions"]) == ["ch4_ppm", "h2o_ppm"]
    assert [each["records"] for each in described["datasets"]] == [5000, 1000]
    root, template = root_of("ch4-t1-v0"), tmp_path / "template.csv"
    assert (
        "raw_scan(record, sample)"
        in cli("info", "ch4-t1-v0", "--root", root, "--template", template).out
    )
    assert "empty" in cli("score", "ch4-t1-v0", template, "--root", root).err
    assert spectrove.score("ch4-t1-v0", pd.read_csv(template).fillna(1), root=root).value > 100


def test_other_lines_give_a_contract_of_another_name(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small = like(find_contract("ch4-t3-v0-hitran"), "small", {"test": "ch4-t1-val-v0-hitran"})
    twin = Benchmark(small, lines=[shared / "lines/ch4_6042-6079.par"]).prepared()
    suffix = twin.test.dataset.removeprefix("ch4-t1-val-v0-hitran")
    assert (len(suffix), twin.name, twin.is_pinned) == (9, f"small{suffix}", True)
    assert find_contract(twin.name) == twin
    same = Benchmark(small, lines=[shared / "lines/ch4_6042-6052_76.data"]).prepared()
    assert same == small
