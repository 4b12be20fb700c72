"""What a contract's hash holds, the registry, and verifying a report."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from scored_samples import record_contract, records, store

from spectrove import BenchmarkContract, plugins
from spectrove.contracts.metric_uses import check_keys
from spectrove.contracts.registry import Registry
from spectrove.errors import InputError, IntegrityError
from spectrove.io.roots import root_at
from spectrove.shipped import contract_files

TEXT = """
name: sea
version: 1.0.0
task: forecast
files: {target: sst.nc}
data: {variable: sst, leads: [1, 3]}
splitter: {method: blocks, spatial_block_km: 1000}
correlation_km: 500
metrics: [rmse, mae]
baselines: [{name: persistence, settings: {window: 2}}]
"""
HASH = BenchmarkContract.parse(TEXT).content_hash()


def test_the_hash_of_a_stored_contract_never_changes():
    assert HASH == "fea8876ef83f499094480b331dcfc0ed7cbaca044a51bd6312fba0ecf71dd916"


@given(order=st.permutations(TEXT.strip().splitlines()))
def test_key_order_and_comments_change_no_hash(order):
    assert BenchmarkContract.parse("  # a remark\n".join(order)).content_hash() == HASH


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("500", "500.0"),
        ("500", "5e2"),
        ("window: 2", "window: 2.0"),
        ("sst.nc", "s3://elsewhere/sst.nc"),
        ("[rmse,", "[{kind: rmse, name: rmse},"),
        ("1000}", "1000, test_fraction: 0.2, buffer: true}"),
        ("task:", "variant: deterministic\nresampling: {resamples: 1000}\nformat: 1\ntask:"),
    ],
)
def test_other_spellings_and_addresses_change_no_hash(old, new):
    assert BenchmarkContract.parse(TEXT.replace(old, new)).content_hash() == HASH


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("500", "501"),
        ("1.0.0", "1.0.1"),
        ("rmse, mae", "mae, rmse"),
        ("window: 2", "window: 3"),
        ("[1, 3]", "[1]"),
        ("1000}", "1000, buffer: false}"),
        ("task:", "max_test_evaluations: 2\ntask:"),
        ("task:", "variant: probabilistic\ntask:"),
    ],
)
def test_every_change_of_meaning_changes_the_hash(old, new):
    assert BenchmarkContract.parse(TEXT.replace(old, new)).content_hash() != HASH


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("metrics:", "metrcs:", "Did you mean 'metrics'"),
        ("rmse", "rsme", "Did you mean 'rmse'"),
        ("forecast", "forcast", "Did you mean 'forecast'"),
        ("1.0.0", "1.0", r"version.*1\.0\.0"),
        ("rmse", "crps", "Set 'variant: probabilistic'"),
        ("rmse", "mae", "'mae' is taken"),
        ("rmse", "{kind: auroc, label: x}", "auroc scores records"),
        ("task:", "format: 2\ntask:", "Upgrade spectrove"),
    ],
)
def test_a_bad_contract_is_refused_with_the_remedy(old, new, message):
    with pytest.raises(InputError, match=message):
        check_keys(BenchmarkContract.parse(TEXT.replace(old, new)))


def test_contracts_fit_the_shipped_schema_and_survive_yaml_and_json(monkeypatch):
    monkeypatch.setattr(plugins, "names", plugins.built_in)  # Other tests add metrics.
    stored = Path(__file__).parents[2] / "configs" / "contract.schema.json"
    assert json.loads(stored.read_text()) == BenchmarkContract.json_schema(), (
        "Run: spectrove contract schema"
    )
    validator = jsonschema.Draft202012Validator(BenchmarkContract.json_schema())
    assert not validator.is_valid(yaml.safe_load(TEXT.replace("rmse", "rsme")))
    for text in [TEXT, *(path.read_text() for path in contract_files().values())]:
        validator.validate(yaml.load(text, yaml.CSafeLoader))
        contract = BenchmarkContract.parse(text)
        assert BenchmarkContract.parse(contract.to_yaml()) == contract
        assert BenchmarkContract.parse(json.dumps(contract.to_dict())) == contract


@pytest.fixture
def own(tmp_path, monkeypatch):
    """A contract's file and predictions in the working folder, and its data in the default root."""
    monkeypatch.chdir(tmp_path)
    truth = records(20, y=("record", np.arange(20.0)))
    contract = record_contract("data", truth, "[mae, rmse]")
    contract.to_yaml("own.yaml")
    (truth.y * 1.1).to_dataframe().to_csv("guess.csv")
    return contract


def test_a_name_and_version_are_registered_once(own, cli):
    def status():
        return cli("score", "own.yaml", "guess.csv", "--json").json["status"]

    assert status() == "exploratory"
    for _ in range(2):
        assert cli("contract", "register", "own.yaml").status == 0
    assert status() == "pre-registered"
    for name in ("own", "own@1.0.0", own.content_hash()[:12]):
        assert cli("contract", "hash", name).out.strip() == own.content_hash()
    assert cli("contract", "show", "own", "--json").json["status"] == "pre-registered"

    own.replace(max_test_evaluations=9).to_yaml("own.yaml")
    assert status() == "exploratory"
    assert "Raise the version" in cli("contract", "register", "own.yaml").err
    changes = cli("contract", "diff", "own@1.0.0", "own.yaml", "--json").json["differences"]
    assert changes == [{"key": "max_test_evaluations", "a": None, "b": 9}]


@pytest.mark.parametrize("url", ["registry", "memory://registry-race"])
def test_of_rivals_for_one_version_just_one_is_registered(own, url):
    registry = Registry(root_at(url))

    def register(limit):
        try:
            return registry.register(own.replace(max_test_evaluations=limit))
        except InputError:
            return None

    (winner,) = filter(None, ThreadPoolExecutor(6).map(register, range(1, 7)))
    assert registry.find("own").content_hash() == winner
    registry.root.write(f"contracts/{winner}.yaml", own.replace(title="edited").to_yaml().encode())
    with pytest.raises(IntegrityError, match="edited after it was registered"):
        registry.find("own")


def test_verify_finds_an_altered_report_predictions_or_model(own, cli):
    cli("contract", "register", "own.yaml")
    Path("model.bin").write_bytes(b"weights")
    cli("score", "own.yaml", "guess.csv", "--model", "model.bin", "--out", "report.json")
    verify = ("contract", "verify", "report.json", "guess.csv", "--model", "model.bin")
    assert cli(*verify).status == 0
    for name, old, new, message in [
        ("report.json", '"mae": 0.9', '"mae": 0.1', "scores.mae is reported as 0.1"),
        ("guess.csv", "1.1\n", "1.2\n", "predictions_hash"),
        ("model.bin", "weights", "others", "model_hash"),
    ]:
        content = Path(name).read_text()
        Path(name).write_text(content.replace(old, new))
        finished = cli(*verify)
        assert (finished.status, message in finished.out) == (1, True)
        Path(name).write_text(content)


def test_a_report_overwrites_only_a_report(own, cli):
    assert "not a report" in cli("score", "own.yaml", "guess.csv", "--out", "guess.csv").err
    assert cli("score", "own.yaml", "guess.csv").status == 0


def test_a_report_gives_its_command_without_credentials(own, cli, web):
    (web.folder / "guess.csv").write_bytes(Path("guess.csv").read_bytes())
    url = web.url.replace("://", "://me:secret@")
    finished = cli("score", "own.yaml", f"{url}/guess.csv?token=secret", "--json")
    assert finished.json["command"] == f"spectrove score --json own.yaml {web.url}/guess.csv"
    assert "secret" not in finished.out


def test_a_contract_without_pins_says_so_until_it_is_checked(own, cli):
    text = "# Mine.\n" + own.to_yaml().replace(own.test.inputs, "''").replace(own.test.truth, "''")
    Path("own.yaml").write_text(text)
    assert "pins no digests" in cli("score", "own.yaml", "guess.csv").out
    assert cli("contract", "check", "own.yaml").status == 0
    assert BenchmarkContract.from_yaml("own.yaml") == own
    assert Path("own.yaml").read_text().startswith("# Mine.")


def test_a_contract_like_another_scores_a_users_own_splits(own, cli):
    for role, count in [("train", 9), ("test", 20)]:
        dataset = records(count, y=("record", np.ones(count)))
        dataset["record_id"] = dataset.record_id.str.replace("id", "id" if count == 20 else role)
        store("data", f"my-{role}", dataset, ["x"], role)
    store("data", "unlabelled", records(4), ["x"])
    like = ("contract", "new", "--like", "own.yaml", "--train", "my-train", "--test")
    assert "unlabelled has no y" in cli(*like, "unlabelled").err
    assert "labels are hidden" in cli(*like[:4], "--train", "own-test").err
    made = cli(*like, "my-test", "--json").json
    assert cli("score", made["contract"], "guess.csv", "--json").json["scores"]["n_records"] == 20
