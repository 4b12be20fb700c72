"""`Benchmark` and the top-level functions, with recipes and contracts given as dicts."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import spectrove
from spectrove import Benchmark, SpectroveError, Variable
from spectrove.io.roots import root_at


class Slopes(spectrove.RecordGenerator):
    """A noisy straight line, whose slope is the label."""

    variables = {
        "position": Variable(dims=("position",), dtype="float64", kind="coordinate"),
        "signal": Variable(dims=("record", "position"), dtype="float32", kind="input"),
        "slope": Variable(dims=("record",), dtype="float64", kind="label"),
    }

    def constants(self, recipe):
        return {"position": np.linspace(0, 1, 12)}

    def record(self, recipe, rng):
        slope = rng.uniform(1, 3)
        return {"signal": slope * np.linspace(0, 1, 12) + rng.normal(0, 0.05, 12), "slope": slope}


def recipe(role, **changes):
    keys = {"generator": Slopes(), "dataset_id": f"slopes-{role}", "role": role, "n_records": 120}
    return keys | changes


CONTRACT = {
    "name": "slopes",
    "version": "1.0.0",
    "task": "regression",
    "metrics": ["mae", "bias"],
    "baselines": ["ridge"],
    "inputs": [{"kind": "records", "variables": {"signal": {"dims": ["record", "position"]}}}],
    "outputs": [{"kind": "records", "variables": {"slope": {"dims": ["record"]}}}],
    **{role: {"dataset": f"slopes-{role}"} for role in ("train", "val", "test")},
}


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spectrove.build([recipe(role) for role in ("train", "val", "test")], "root")
    return Benchmark(CONTRACT, "root")


def off_by(error, bench, split="val"):
    examples = bench.load(split)
    return pd.Series(examples.targets["slope"] + error, index=examples.ids)


def test_a_benchmark_of_dicts_goes_from_check_to_a_verified_report(bench):
    pinned = bench.check()
    assert pinned.is_pinned
    assert Benchmark("slopes", "root").contract == pinned
    assert bench.standing.status == "exploratory"
    assert bench.register() == pinned

    report = bench.score(off_by(0.25, bench), "val", name="high")
    assert report.scores["mae"] == pytest.approx(0.25)
    assert (report.status, report.contract_hash) == ("pre-registered", pinned.content_hash())
    assert spectrove.verify_report(report, off_by(0.25, bench), "root") == []
    assert "mae" in " ".join(spectrove.verify_report(report, off_by(0.5, bench), "root"))

    comparison = bench.compare(off_by(0.25, bench), off_by(1, bench), "val")
    assert comparison.differences["mae"].difference == pytest.approx(-0.75)
    assert bench.run()["ridge"].scores["mae"] < 0.05
    assert bench.audit().findings == []
    assert sum(len(batch["slope"]) for batch in bench.batches("train", 50)) == 120
    assert bench.load("test").targets == {}


def test_the_top_level_functions_give_what_the_methods_do(bench):
    guess = off_by(1, bench)
    assert spectrove.score(CONTRACT, guess, "val", "root") == bench.score(guess, "val")
    loaded = spectrove.load(CONTRACT, "train", "root")
    np.testing.assert_array_equal(loaded["signal"], bench.load("train")["signal"])
    np.testing.assert_array_equal(loaded["signal"], spectrove.open(recipe("train")).signal)
    assert [verdict.ok for verdict in spectrove.verify(root="root")] == [True] * 3
    listed = spectrove.contents("root", role="val").datasets
    assert [(info.entry.name, info.state) for info in listed] == [("slopes-val", "built")]


@pytest.mark.parametrize("contract", ["ch4-t1-v1", "T1-concentration", CONTRACT])
def test_finding_a_contract_writes_nothing(contract, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Benchmark(contract).standing.status == "exploratory"
    assert list(tmp_path.iterdir()) == []


def test_each_manifest_is_read_once_over_several_calls(bench, monkeypatch):
    guess, reads, kind = off_by(1, bench), Counter(), type(root_at("root"))
    read = kind.read
    monkeypatch.setattr(
        kind, "read", lambda root, key, *at: reads.update([key]) or read(root, key, *at)
    )
    again = Benchmark(CONTRACT, "root")
    again.score(guess, "val")
    again.compare(guess, guess, "val")
    again.load("val")
    manifests = {key: count for key, count in reads.items() if key.endswith("zarr.json")}
    assert manifests["slopes-val.zarr/zarr.json"] == 1
    assert set(manifests.values()) == {1}


def test_a_benchmark_follows_a_dataset_that_is_replaced(bench):
    before = bench.load("val").targets["slope"]
    spectrove.build(recipe("val", seed=1), "root", replace=True)
    after = bench.load("val").targets["slope"]
    assert not np.array_equal(before, after)
    np.testing.assert_array_equal(after, spectrove.open("slopes-val", "root").slope)


def test_check_reads_the_file_as_it_is_now(bench):
    bench.contract.to_yaml("slopes.yaml")
    from_file = Benchmark(Path("slopes.yaml"), "root")
    Path("slopes.yaml").write_text(Path("slopes.yaml").read_text().replace("1.0.0", "1.1.0"))
    assert from_file.check().version == "1.1.0"
    changes = spectrove.diff_contracts(bench.check(), "slopes.yaml")
    assert changes == [("version", "1.0.0", "1.1.0")]


def test_records_depend_on_neither_workers_nor_chunks(tmp_path):
    one = spectrove.build(recipe("train"), tmp_path / "a", workers=1)
    other = spectrove.build(recipe("train"), tmp_path / "b", workers=3, chunk_rows=8, shard_rows=16)
    assert one.digest == other.digest


@pytest.mark.parametrize(
    ("call", "accepted"),
    [
        (lambda bench: Benchmark(7), "a name, a file, a dict"),
        (lambda bench: Benchmark(None), "a name, a file, a dict"),
        (lambda bench: Benchmark(CONTRACT, 7), "a path or a URL"),
        (lambda bench: Benchmark(CONTRACT, "root", "anon"), "a dict of fsspec's options"),
        (lambda bench: Benchmark(CONTRACT, registy="r"), "Did you mean 'registry'"),
        (lambda bench: Benchmark(CONTRACT, lines=7), "a file's path or URL"),
        (lambda bench: bench.load(0), "a split's name"),
        (lambda bench: bench.score(7), "DataFrame"),
        (lambda bench: bench.score("a.csv", tracks=["b.csv"]), "a dict of predictions"),
        (lambda bench: bench.score("a.csv", model=object()), "the model's file or folder"),
        (lambda bench: bench.run(7), "Baseline"),
        (lambda bench: bench.run("ridge", ["val"]), "split .* Give text"),
        (lambda bench: bench.score("a.csv", name=7), "name .* Give text"),
        (lambda bench: bench.verify("report.json", "a.csv"), "a Report"),
        (lambda bench: bench.check(remove_open_cuts="no"), "True or False"),
        (lambda bench: bench.write_baseline("ridge", "a.csv", replace="no"), "True or False"),
        (lambda bench: bench.batches("train", 8, shuffle="no"), "True or False"),
        (lambda bench: bench.batches("train", np.arange(3)), "a whole number"),
        (lambda bench: spectrove.build(recipe("val"), replace="no"), "True or False"),
        (lambda bench: spectrove.build(recipe("val"), scheduler=8786), "Give text"),
        (lambda bench: spectrove.build(recipe("val", generator=Slopes)), "an instance of"),
        (lambda bench: spectrove.open("slopes-test", "root", truth="no"), "True or False"),
        (lambda bench: spectrove.new_contract(name=7, task="forecast"), "Give text"),
        (lambda bench: bench.build(workers="two"), "a whole number"),
        (lambda bench: bench.batches("train", "8"), "a whole number"),
        (lambda bench: bench.batches("train", 8, variables=7), "a list of names"),
        (lambda bench: bench.batches("train", 8, shufle=False), "Did you mean 'shuffle'"),
        (lambda bench: bench.write_template(7), "a path or a URL"),
        (lambda bench: bench.write_baseline("ridge", 7), "a path or a URL"),
        (lambda bench: spectrove.build(7), "a recipe file or a dict"),
        (lambda bench: spectrove.build(recipe("val"), workers="2"), "a whole number"),
        (lambda bench: spectrove.open(7), "a recipe file or a dict"),
        (lambda bench: spectrove.batches(7, 8), "Name a dataset"),
        (lambda bench: spectrove.verify(7), "a list of names"),
        (lambda bench: spectrove.info(7), "the name of a dataset or contract"),
        (lambda bench: spectrove.plot(7), "a Dataset, a Report"),
        (lambda bench: spectrove.plot("slopes-val", "root", out=7), "a path or a URL"),
        (lambda bench: spectrove.verify_report(7, "a.csv"), "a Report, or its JSON file"),
        (lambda bench: spectrove.new_contract(7, task="forecast"), "a path or a URL"),
        (lambda bench: spectrove.new_contract(task="forcast"), "Did you mean 'forecast'"),
    ],
)
def test_a_wrong_argument_is_refused_with_what_is_accepted(bench, call, accepted):
    with pytest.raises(SpectroveError, match=accepted):
        call(bench)


def test_a_breakdown_may_be_a_bare_name():
    forms = ["slope"], [{"variable": "slope"}]
    bare, full = (Benchmark(CONTRACT | {"breakdowns": form}).contract for form in forms)
    assert bare == full
    assert "{variable: slope}" in bare.to_yaml()
