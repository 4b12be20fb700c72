"""Challenges from Python, on data of a generator that the core has never heard of."""

import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from challenges import unscreened  # noqa: F401

import spectrove
from spectrove import plugins
from spectrove.challenge import Challenge, rerun
from spectrove.errors import InputError, PluginError

# ruff: noqa: F811
ABOUT = dict.fromkeys(["name", "authors", "affiliations", "description"], "Owls")
ABOUT["email"] = "owls@example.org"
CONTRACT = {
    "name": "peaks",
    "version": "1.0.0",
    "task": "regression",
    "metrics": ["mae"],
    "baselines": ["ridge"],
    "inputs": [{"kind": "records", "variables": {"signal": {"dims": ["record", "sample"]}}}],
    "outputs": [{"kind": "records", "variables": {"height": {"dims": ["record"]}}}],
    "train": {"dataset": "peaks-train"},
    "test": {"dataset": "peaks-test"},
}


class NoisyPeaks(spectrove.RecordGenerator):
    variables = {
        "signal": spectrove.Variable(dims=("record", "sample"), dtype="float32", kind="input"),
        "height": spectrove.Variable(dims=("record",), dtype="float64", kind="label"),
    }

    def record(self, recipe, rng):
        height = rng.uniform(1, 2)
        return {"signal": height * np.hanning(16) + rng.normal(0, 0.1, 16), "height": height}


@pytest.fixture(autouse=True)
def _own_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for role in ("train", "test"):
        recipe = {"dataset_id": f"peaks-{role}", "role": role, "n_records": 100}
        spectrove.build(recipe | {"generator": NoisyPeaks()}, root="own")


def create(contract=CONTRACT, **options):
    options = {"inbox": "inbox", "deadline": "1d", "source": "own"} | options
    return Challenge.create(contract, "cup", "cup", **options)


def enter(cup):
    token = cup.invite("Owls").token
    spectrove.Benchmark("cup-peaks", "cup").write_baseline("ridge", "owls.csv")
    return token, Challenge("cup").submit("peaks", "owls.csv", token, ABOUT)


def test_any_generator_hosts_a_blind_challenge(unscreened, monkeypatch):
    deadline = datetime.now(UTC).replace(microsecond=0) + timedelta(1)
    cup = create(deadline=deadline, corrections="2d")
    assert cup.status().terms.corrections_until == deadline + timedelta(2)
    with pytest.raises(spectrove.SpectroveError, match="is gated"):
        spectrove.open("cup-peaks-test", "cup", truth=True, private_root="nothing")
    token, sent = enter(cup)
    assert sent.receipt in str(sent)
    assert "waiting" in str(cup.status(token))
    assert f"{sent.receipt}  cup-peaks  Owls  scored" in str(cup.evaluate())
    assert "secret 30%" in str(cup.leaderboard())

    team, baseline = sorted(cup.close(early=True).tables[0].rows, key=lambda row: row.baseline)
    assert team.value == pytest.approx(baseline.value)
    drawn = spectrove.open("cup-peaks-test", "cup", truth=True).height.values
    assert not set(drawn) & set(spectrove.open("peaks-test", "own", truth=True).height.values)
    assert "all 2 entries" in str(Challenge("cup").verify(sent.receipt))
    monkeypatch.delitem(plugins._added["generators"], "noisy-peaks")
    with pytest.raises(PluginError, match="provides 'noisy-peaks'"):
        Challenge("cup").verify()


def test_a_generator_that_is_not_installed_is_named(monkeypatch):
    monkeypatch.delitem(plugins._added["generators"], "noisy-peaks")
    with pytest.raises(PluginError, match="provides 'noisy-peaks'"):
        create()


def test_a_generator_that_reveals_its_labels_is_refused_though_it_can_reseed(monkeypatch):
    monkeypatch.setattr(NoisyPeaks, "reveals_labels", lambda *_: True)
    with pytest.raises(InputError, match="anyone can compute the truth of peaks-test"):
        create()


def test_a_generator_that_ignores_the_access_publishes_nothing(monkeypatch, tmp_path):
    def careless(self, recipe, seed, name, access, context):
        return spectrove.RecordGenerator.reseed(self, recipe, seed, name, "open", context)

    monkeypatch.setattr(NoisyPeaks, "reseed", careless)
    with pytest.raises(PluginError, match="would give hidden labels away"):
        create()
    assert not list(tmp_path.glob("cup/**/cup-peaks-test.zarr"))


def test_any_generator_can_be_rerun_and_audited(unscreened):
    bench = spectrove.Benchmark(CONTRACT, "own")
    audit = bench.audit()
    assert (audit.findings, audit.skipped) == ([], [])
    ridge = [sys.executable, "-m", "spectrove", "baseline", "ridge", "{contract}", "--out", "{out}"]
    result = rerun(CONTRACT, bench.run("ridge")["ridge"], ridge, "own", seed="5eed")
    assert result.holds
    assert result.value != result.claimed
    assert "holds. Fresh data gives" in str(result)


@pytest.mark.parametrize(
    ("argument", "call"),
    [
        ("root", lambda: Challenge(7)),
        ("A contract", lambda: create(7)),
        ("inbox", lambda: create(inbox=7)),
        ("deadline", lambda: create(deadline=30)),
        ("subset", lambda: create(subset="half")),
        ("team", lambda: Challenge("cup").invite(["Owls"])),
        ("token", lambda: Challenge("cup").status(b"secret")),
        ("predictions", lambda: Challenge("cup").submit("peaks", np.ones(3), "token")),
        ("metadata", lambda: Challenge("cup").submit("peaks", "p.csv", "token", 7)),
        ("early", lambda: Challenge("cup").close(early="no")),
        ("command", lambda: rerun(CONTRACT, 1, "python train.py", "own")),
        ("claimed", lambda: rerun(CONTRACT, None, ["true"], "own")),
    ],
)
def test_a_wrong_type_is_named(argument, call):
    with pytest.raises(InputError, match=f"^{argument} can't be of the type"):
        call()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1]}, "^weights can't be of the type list"),
        ({"require_code": "no"}, "^require_code can't be of the type str"),
        ({"title": 7}, "^title can't be of the type int"),
        ({"subset": 1.5}, "subset: Expected `float` < 1"),
        ({"corrections": "2020-01-01"}, "corrections would end before the deadline"),
        ({"contract": []}, "Name at least one"),
        ({"contract": [CONTRACT, CONTRACT]}, "each only once"),
    ],
)
def test_wrong_options_are_refused_before_anything_is_written(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        create(**options)
    assert not list(tmp_path.glob("cup*"))


def test_a_plug_ins_signed_metric_is_hidden_until_the_close(monkeypatch):
    class MeanExcess(spectrove.Metric):  # As in a notebook, where no child could import it.
        is_signed = True

        def statistics(self, prediction, truth):
            return {"excess": prediction - truth}

    monkeypatch.setitem(plugins._added, "metrics", {})
    cup = create(CONTRACT | {"metrics": ["mae", MeanExcess()]})
    token, _ = enter(cup)
    cup.evaluate()
    assert list(cup.status(token).teams[0].entries[0].mark.scores) == ["mae"]
    assert [row.scores for row in cup.leaderboard().tables[0].rows] == [{}, {}]
    assert all(len(row.scores) == 1 for row in cup.close(early=True).tables[0].rows)
    assert Challenge("cup").verify().ok
