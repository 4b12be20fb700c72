"""Contracts whose scores would mean nothing, or whose keys would do nothing, are refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from scored_samples import records, store

import spectrove
from spectrove import BenchmarkContract
from spectrove.audit.split_checks import check_datasets, declares_sharing
from spectrove.baselines.selection import check_baselines
from spectrove.contracts import derived
from spectrove.contracts.lookup import find_contract
from spectrove.contracts.metric_uses import check_keys
from spectrove.contracts.registry import Registry
from spectrove.io.roots import root_at
from spectrove.shipped import contract_files

CONTRACT = {
    "name": "own",
    "version": "1.0.0",
    "task": "regression",
    "metrics": ["mae"],
    "inputs": [{"kind": "records", "variables": {"x": {"dims": ["record"]}}}],
    "outputs": [{"kind": "records", "variables": {"y": {"dims": ["record"], "units": "K"}}}],
    "train": {"dataset": "train"},
    "test": {"dataset": "test"},
}
SPLITS = {
    "train": ("train", "K"),
    "open": ("train", "K"),
    "test": ("test", "kelvin"),
    "hidden": ("test", "K"),
    "celsius": ("test", "degC"),
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write():
    """`write(key=value)` saves a changed contract, whose datasets are in the default root."""

    def save(**changes):
        Path("own.yaml").write_text(yaml.safe_dump(CONTRACT | changes))
        contract = BenchmarkContract.from_yaml("own.yaml")
        for name in contract.datasets():
            role, units = SPLITS[name]
            y, site = ("record", np.arange(6.0), {"units": units}), ("record", list("ababab"))
            dataset = records(6, y=y, site=site)
            dataset["record_id"] = ("record", [f"{name}-{row}" for row in range(6)])
            store("data", name, dataset, ["x"], role)
        ids = pd.Index([f"{contract.test.dataset}-{row}" for row in range(6)], name="record_id")
        pd.DataFrame({"y": 1.0, "x": 1.0}, ids)[list(contract.targets)].to_csv("guess.csv")

    return save


def metric(kind, **settings):
    return {"metrics": ["mae", {"kind": kind, **settings}]}


def carrier(*names):
    return [{"kind": "records", "variables": {name: {"dims": ["record"]} for name in names}}]


@pytest.mark.parametrize(
    ("changes", "message", "is_scored"),
    [
        ({"test": {"dataset": "open"}}, "'role: test'", False),
        ({"held_out": {"far": {"dataset": "open"}}}, "can't be the far split", True),
        ({"val": {"dataset": "hidden"}}, "'role: val'", True),
        ({"train": {"dataset": "hidden"}}, "'role: train'", True),
        ({"val": {"dataset": "train"}}, "would leak", True),
        ({"outputs": carrier("x")}, "x is public in test", False),
        ({"test": {"dataset": "celsius"}}, "in degC in celsius", True),
        ({"inputs": carrier("x", "xx")}, "no split has the input 'xx'", True),
        ({"inputs": carrier("x", "site")}, "no split has the input 'site'", True),
        ({"breakdowns": [{"variable": "stie"}]}, "Did you mean 'site'", False),
        ({"breakdowns": [{"variable": "site", "by": "decade"}]}, "no powers of ten", False),
        (
            {"breakdowns": [{"variable": "y"}, {"variable": "y", "by": "decade"}]},
            "named twice",
            False,
        ),
        ({"baselines": ["rigde"]}, "Did you mean 'ridge'", False),
        ({"baselines": [{"name": "mine", "method": "rigde"}]}, "Did you mean 'ridge'", False),
        ({"baselines": [{"name": "ridge", "settings": {"alpha": 1}}]}, "mean 'alphas'", False),
        ({"baselines": ["climatology"]}, "does not suit", True),
        (metric("rmse", quantile=0.9), "a setting of peak-rmse", False),
        (metric("rmse", label="y"), "a setting of auroc", False),
        (metric("bias", against="ch4-t1-v1"), "a setting of degradation", False),
        (metric("degradation", frozen={"tset": [1]}), "frozen.tset", False),
        (metric("degradation", against="nowhere"), "No contract is called 'nowhere'", True),
        ({"resampling": {"block_days": 3}}, "resampling.block_days has no effect", False),
        ({"resampling": {"by": "stie"}}, "stie", False),
        ({"correlation_km": 0}, "correlation_km has no effect", False),
        ({"files": {"target": "a.nc"}}, "files has no effect", False),
        ({"track": "analysis"}, "track has no effect", False),
    ],
)
def test_an_unsound_contract_is_refused(write, cli, changes, message, is_scored):
    write(**changes)
    before = Path("own.yaml").read_text()
    for command in ("check", "register"):
        assert message in cli("contract", command, "own.yaml").err
    assert Path("own.yaml").read_text() == before
    assert not Path("data/registry").exists()
    assert cli("contract", "show", "own.yaml").status == 0
    if not is_scored:  # Scoring opens only the split that it scores.
        assert message in cli("score", "own.yaml", "guess.csv").err


def test_a_sound_contract_passes_and_its_name_and_alias_then_find_it(write, cli):
    write(val={"dataset": "open"}, breakdowns=[{"variable": "site"}], aliases=["Mine"])
    digest = cli("contract", "check", "own.yaml", "--json").json["contract_hash"]
    for name in ("own", "mine"):
        assert cli("score", name, "guess.csv", "--json").json["contract_hash"] == digest


def test_register_pins_a_hand_written_contract_in_the_registry_alone(write, cli):
    write()
    before = Path("own.yaml").read_text()
    digest = cli("contract", "register", "own.yaml", "--json").json["contract_hash"]
    report = spectrove.score("own.yaml", "guess.csv")
    assert (report.contract_hash, report.status) == (digest, "pre-registered")
    assert Path("own.yaml").read_text() == before
    write(test={"dataset": "hidden"})
    assert spectrove.score("own.yaml", "guess.csv").status == "exploratory"
    assert "Raise the version" in cli("contract", "check", "own.yaml").err


def test_a_contract_that_was_registered_with_an_idle_key_still_scores_and_verifies(write, cli):
    write()
    cli("contract", "check", "own.yaml")
    old = BenchmarkContract.from_yaml("own.yaml").replace(correlation_km=5)
    registry = Registry(root_at("elsewhere"))
    registry.register(old)
    report = spectrove.score(old, "guess.csv", registry="elsewhere")
    report.replace(status="exploratory", registered=None).write("report.json")
    old.to_yaml("old.yaml")
    assert (
        cli("contract", "verify", "report.json", "guess.csv", "--contract", "old.yaml").status == 0
    )


def build(name, seed, **keys):
    recipe = {"dataset_id": name, "master_seed": seed, "n_records": 8, "n_points": 64}
    recipe |= {
        "instrument_config": ["vi-da-easy-01", "vi-da-medium-02"],
        "gas": {"molecule": "CH4"},
    }
    Path("recipe.yaml").write_text(yaml.safe_dump(recipe | keys))
    spectrove.build("recipe.yaml")


LIKE = ("contract", "new", "--like", "ch4-t1-v1", "--train", "a-train", "--test", "a-test")


@pytest.mark.filterwarnings("ignore:.*exact instrument parameters")
@pytest.mark.parametrize(("seed", "points", "count"), [(7, 64, 8), (8, 64, 4), (7, 80, 8)])
def test_splits_that_share_streams_are_refused_until_that_is_declared(cli, seed, points, count):
    build("a-train", 7)
    build("a-test", seed, n_points=points)
    for excuse in ((), ("--known-faults", "The baseline is weak.")):
        with pytest.warns(UserWarning, match=f"{count} of the 8 records of a-test share"):
            assert "Edit it" in cli(*LIKE, *excuse, "--replace").out
        assert not Path("data/contracts").exists()
        for command in (["contract", "check"], ["contract", "register"], ["run"]):
            assert f"{count} of the 8 records" in cli(*command, "my-contract.yaml").err
        with pytest.raises(spectrove.SpectroveError, match=f"{count} of the 8 records"):
            spectrove.score("my-contract.yaml", pd.Series([1.0]))
    assert cli(*LIKE, "--replace", "--known-faults", "The splits share their seeds.").status == 0
    assert cli("contract", "check", "my-contract.yaml").status == 0

    BenchmarkContract.from_yaml("my-contract.yaml").replace(known_faults="").to_yaml("silent.yaml")
    for command in (["contract", "check"], ["contract", "register"], ["run"]):
        assert "known_faults" in cli(*command, "silent.yaml").err
    silent = BenchmarkContract.from_yaml("silent.yaml").replace(baselines=())
    silent.to_yaml("silent.yaml")
    findings = cli("audit", "silent.yaml", "--json").json["findings"]
    assert [f["size"] for f in findings if f["check"] == "shared-seeds"] == [count]


@pytest.mark.parametrize(
    ("text", "declares"),
    [
        ("Train and test share random streams.", True),
        ("All splits were built from one seed", True),
        ("Small. Record ids overlap, so don't rely on them.", True),
        ("splits share seeds", True),
        ("Train and test use the same random streams", True),
        ("train and test overlap", True),
        ("known leak: shared ids", True),
        ("The splits are not independent: record_ids are reused.", True),
        ("The splits share no seeds.", False),
        ("Train and test don't overlap.", False),
        ("The splits use the same instrument, and the same noise level.", False),
        ("Water lines overlap in the test scans.", False),
        ("The baseline was fitted with one seed.", False),
        ("The seed is public. The bands overlap.", False),
        ("The grids overlap.", False),
    ],
)
def test_only_words_about_sharing_declare_it(text, declares):
    assert declares_sharing(text) == declares


def test_like_refuses_another_gas_and_copies_no_title(cli):
    water = {"molecule": "H2O", "lines": [[6047, 1e-23, 0.07, 0.3, 0.7, 0, 100]]}
    build("a-train", 1, seeding="keyed", gas=water)
    build("a-test", 1, seeding="keyed")
    assert "a-train holds H2O, and a-test holds CH4" in cli(*LIKE).err
    build("b-test", 1, seeding="keyed", gas=water)
    assert cli(*LIKE[:-1], "b-test").status == 0
    assert "ethane" not in Path("my-contract.yaml").read_text()


def test_like_refuses_a_target_that_training_hides(cli):
    build("a-train", 1, seeding="keyed", labels=["temperature_K"])
    build("a-test", 1, seeding="keyed")
    assert "concentration_ppm is hidden in a-train" in cli(*LIKE).err


def test_a_twin_with_other_side_files_keeps_the_title_that_is_in_its_hash():
    contract = find_contract("ch4-t1-v0-hitran")
    twin = derived.with_other_side_files(
        contract, {name: f"{name}-1" for name in contract.datasets()}
    )
    assert twin.title == contract.title != ""


def test_shipped_contracts_have_no_idle_keys():
    for name in contract_files():
        check_keys(find_contract(name))
        check_baselines(find_contract(name))


@pytest.mark.parametrize("name", ["ch4-t5-v0", "ch4-t7-v0", "ch4-ndir-v0"])
def test_the_overlapping_splits_of_v0_pass_as_they_are(built, name):
    contract = find_contract(name)
    context = spectrove.Context.at(built(*contract.datasets()))
    check_datasets(contract.replace(name="renamed"), context)
    with pytest.raises(spectrove.SpectroveError, match="share their"):
        check_datasets(contract.replace(known_faults="It is small."), context)


@pytest.mark.parametrize(
    "arguments",
    [
        "contract new --task forecast --variable sst --variable ssh",
        "score own.yaml guess.csv --split val --split=test",
        "score own.yaml guess.csv --track far=a.csv --track far=b.csv",
    ],
)
def test_an_option_that_is_given_twice_is_refused(cli, arguments):
    assert "Give it once" in cli(*arguments.split()).err
    assert not list(Path().iterdir())
