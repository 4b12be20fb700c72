"""Skill and units in reports, where baselines' scores are kept, and frozen models."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from geo_contracts import benchmark as field_benchmark
from geo_contracts import causal, weather
from own_records import benchmark, build, keys, records
from sklearn.linear_model import Ridge

import spectrove
from spectrove import Benchmark, BenchmarkContract, Report, SpectroveError

GUESS = records("test").y.values + 0.5
RULES = {"baselines": ["ridge"], "metrics": ["mae", "mape", "bias"]}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return {
        access: build(tmp_path_factory.mktemp(access) / "root", access).parent
        for access in ("open", "gated")
    }


@pytest.fixture
def enter(stored, tmp_path, monkeypatch):
    """`enter(access)` moves to a folder with the datasets in `root`, and the contract lab.yaml."""

    def move(access="open"):
        monkeypatch.chdir(shutil.copytree(stored[access], tmp_path / "work"))
        Path("lab.yaml").write_text("# Mine.\n" + yaml.safe_dump(keys(**RULES), sort_keys=False))
        return Benchmark("lab.yaml", "root")

    return move


def edit(old, new, path="lab.yaml"):
    Path(path).write_text(Path(path).read_text().replace(old, new, 1))


def forbid_fitting(monkeypatch):
    monkeypatch.setattr("spectrove.benchmark.skill.fit", lambda *_: pytest.fail("It was fitted."))


@pytest.mark.parametrize("split", ["val", "test"])
def test_a_shipped_baseline_has_no_skill_against_its_recorded_scores(built, monkeypatch, split):
    bench = Benchmark("ch4-ndir-v1", built(*Benchmark("ch4-ndir-v1").contract.datasets()))
    forbid_fitting(monkeypatch)
    report = bench.run("physics", split)["physics"]
    groups = [*report.tracks.values(), *report.breakdowns["instrument"].values()]
    assert max(abs(group.skill["physics"]["mae_ppm"]) for group in groups) < 1e-4
    assert report.units == {"mae_ppm": "ppm", "mape_pct": "%", "rmse_ppm": "ppm"}


@pytest.mark.parametrize("step", ["check", "register", "run"])
def test_scores_are_kept_once_and_scoring_fits_nothing(enter, monkeypatch, step):
    bench = enter()
    before = bench.score(GUESS)
    assert not before.skill
    assert "spectrove run lab" in before.notes[-1]
    getattr(bench, step)()
    forbid_fitting(monkeypatch)
    report = Benchmark("lab.yaml", "root").score(GUESS)
    assert report.skill["ridge"]["mae"] == pytest.approx(1 - 0.5 / bench.run()["ridge"].value, 1e-5)
    assert "ridge" in bench.score(np.zeros(30), "val").skill
    assert "skill" not in " ".join(report.notes)


def test_kept_scores_are_not_used_for_other_data(enter):
    assert "ridge" in enter().evaluate(Ridge()).skill
    build("root", seed=1)
    assert not Benchmark("lab.yaml", "root").score(GUESS).skill


def test_units_are_beside_each_score(enter):
    bench = enter()
    report = bench.score(GUESS)
    assert json.loads(report.to_json())["units"] == {"mae": "ppm", "mape": "%", "bias": "ppm"}
    assert "<td>0.5 ppm</td>" in report._repr_html_()
    for printed in (report, bench.compare(GUESS, GUESS + 1)):
        assert " 0.5 ppm " in str(printed)
    assert " ppm " in str(bench.run())


def test_a_report_may_lack_skill_and_units_but_not_misstate_them(enter):
    bench = enter()
    bench.check()
    report = bench.score(GUESS)
    old = report.to_dict() | {"skill": {}}
    old["tracks"]["test"]["skill"] = {}
    del old["units"], old["fit_s"], old["predict_s"]
    assert bench.verify(Report.parse(json.dumps(old)), GUESS) == []
    shutil.rmtree("root/baseline-scores")
    assert bench.verify(report, GUESS) == []
    assert not Path("root/baseline-scores").exists()
    for wrong in ({"units": {"mae": "ppb"}}, {"skill": {"ridge": {"mae": 0.999}}}):
        assert len(bench.verify(report.replace(**wrong), GUESS)) == 1


def test_a_frozen_model_travels_in_the_contract(enter, stored, cli):
    bench = enter()
    own = bench.evaluate(Ridge(30)).value
    contract = bench.freeze(Ridge(30), "mine")
    assert contract == BenchmarkContract.from_yaml("lab.yaml") == Benchmark("lab", "root").contract
    assert Path("lab.yaml").read_text().startswith("# Mine.")
    assert set(bench.score(GUESS).skill) == {"ridge", "mine"}

    at = ("--root", shutil.copytree(stored["open"] / "root", "elsewhere"))
    report = Benchmark("lab.yaml", at[1]).score(GUESS)
    assert report.skill["mine"]["mae"] == pytest.approx(1 - 0.5 / own, abs=1e-6)
    assert f"{own:.5g} ppm" in cli("run", "lab.yaml", *at).out.split("mine (frozen)")[1]
    assert "not its code" in cli("run", "lab.yaml", "--baseline", "mine", *at).err
    assert cli("info", "lab.yaml", "--json", *at).json["baselines"] == ["ridge", "mine"]
    assert cli("contract", "register", "lab.yaml", *at).status == 0


def test_freezing_by_name_also_writes_the_file_and_a_dict_keeps_it(enter):
    enter().check()
    Benchmark("lab", "root").freeze(Ridge(), "mine")
    assert "mine" in BenchmarkContract.from_yaml("lab.yaml").frozen_baselines
    bench = benchmark("root", name="other")
    bench.freeze(Ridge(), "first")
    bench.freeze(lambda x: x[:, 0], "second")
    assert bench.register().baseline_names == ["first", "second"]


def test_a_contract_whose_hash_must_stay_is_refused(enter):
    bench = enter()
    with pytest.raises(SpectroveError, match="has a baseline called 'ridge'"):
        bench.freeze(Ridge(), "ridge")
    with pytest.raises(SpectroveError, match="another name"):
        Benchmark("ch4-t1-v1", "root").freeze(Ridge(), "mine")
    bench.register()
    with pytest.raises(SpectroveError, match="another version"):
        bench.freeze(Ridge(), "mine")
    edit("1.0.0", "1.1.0")
    assert bench.freeze(Ridge(), "mine").version == "1.1.0"


def test_frozen_scores_are_left_out_once_the_metrics_change(enter):
    enter().freeze(Ridge(), "mine")
    edit("- mae", "- {kind: rmse, name: mae}")
    bench = Benchmark("lab.yaml", "root")
    report = bench.score(GUESS)
    assert "mine" not in report.skill
    assert "Freeze it again" in report.notes[-1]
    bench.freeze(Ridge(), "mine")
    assert bench.evaluate(Ridge()).skill["mine"]["mae"] == pytest.approx(0, abs=1e-6)


def public_text():
    paths = [Path("lab.yaml"), *Path("root").rglob("*.json"), *Path("root").rglob("*.yaml")]
    return " ".join(path.read_text() for path in paths)


def test_scores_on_gated_labels_stay_in_the_private_root(enter):
    bench = enter("gated")
    assert list(bench.freeze(Ridge(), "mine").baseline_scores) == ["val"]
    for model in (Ridge(), "ridge"):
        assert str(bench.evaluate(model).figures()["test/bias"]) not in public_text()
    edit("1.0.0", "2.0.0")
    assert "mine" in Benchmark("lab.yaml", "root").score(GUESS).skill

    shutil.rmtree("root.private")
    entrant = Benchmark("lab.yaml", "root")
    assert set(entrant.evaluate(Ridge(), "val").skill) == {"ridge", "mine"}
    with pytest.raises(SpectroveError, match="gated"):
        entrant.evaluate(model := Ridge())
    assert not hasattr(model, "coef_")


def test_kept_scores_leave_the_root_when_their_labels_are_gated(enter):
    enter().check()
    bias = str(Benchmark("lab.yaml", "root").evaluate("ridge").figures()["test/bias"])
    assert bias in public_text()
    benchmark(build("root", "gated"), **RULES).check()
    assert bias not in public_text()


def test_a_field_contract_keeps_a_frozen_model_when_it_is_cut_again(tmp_path):
    files = {"target": weather(pd.date_range("2000-01-01", periods=120, freq="MS"))}
    data, splitter = {"leads": [1], "every": 2}, causal(2005, 2007)
    case = field_benchmark(tmp_path, "forecast", files, data, splitter, baselines=["climatology"])
    Benchmark(case.path, case.root).freeze(lambda state: state / 2, "damped")
    edit("1.0.0", "1.1.0", case.path)
    bench = Benchmark(case.path, case.root)
    bench.check()
    skill = bench.evaluate(lambda state: state / 2).skill
    assert skill["damped"]["rmse"] == pytest.approx(0, abs=1e-6)
    assert skill["climatology"]["rmse"] > 0


def test_a_mirror_takes_the_scores_along_and_a_derived_contract_does_not(enter):
    enter().freeze(Ridge(), "mine")
    spectrove.mirror("root", "copy")
    assert set(Benchmark("lab", "copy").score(GUESS).skill) == {"ridge", "mine"}
    other = spectrove.new_contract(
        "far.yaml", "root", like="lab", train="lab-train", test="lab-far"
    )
    assert other.contract.baseline_names == ["ridge"]
