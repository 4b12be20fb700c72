"""Leaks that the checks were not written around, in data that is no gas."""

import functools
from dataclasses import dataclass

import numpy as np
import pytest

from spectrove import BenchmarkContract, Context
from spectrove.audit.auditor import audit
from spectrove.building.builder import build_source
from spectrove.contracts.pins import pinned
from spectrove.datasets.reader import StoredDataset
from spectrove.datasets.schema import Description, Variable
from spectrove.io.roots import root_at

CONTRACT = """
name: bumps
version: 1.0.0
task: regression
metrics: [mae]
inputs: [{kind: records, variables: {signal: {dims: [record, sample]}}}]
outputs: [{kind: records, variables: {height: {dims: [record]}}}]
train: {dataset: train}
test: {dataset: test}
"""


@dataclass
class InMemory:
    role: str
    columns: dict

    @property
    def description(self):
        kinds = {"record_id": "coordinate", "height": "label"}
        return Description(
            name=self.role,
            role=self.role,
            sizes=dict(zip(("record", "sample"), self.columns["signal"].shape, strict=True)),
            variables={
                name: Variable(
                    dims=("record", "sample")[: values.ndim],
                    dtype="str" if values.dtype.kind == "U" else "float64",
                    kind=kinds.get(name, "input"),
                )
                for name, values in self.columns.items()
            },
        )

    def constants(self):
        return self.columns


def bumps(rng, count):
    height, place, width = rng.uniform((1, 0.3, 0.05), (2, 0.7, 0.2), (count, 3)).T[..., None]
    signal = height * np.exp(-(((np.linspace(0, 1, 200) - place) / width) ** 2))
    return {
        "record_id": np.array([rng.bytes(8).hex() for _ in range(count)]),
        "signal": signal + rng.normal(0, 1e-3, signal.shape),
        "height": height[:, 0],
    }


def copies(train, test, rng):
    test["signal"][:30] = train["signal"][:30] + rng.normal(0, 1e-5, (30, 200))


def sorted_rows(train, test, rng):
    order = np.argsort(test["height"])
    test.update({name: values[order] for name, values in test.items()})


def telling_ids(train, test, rng):
    test["record_id"] = np.array([f"{height:.12f}" for height in test["height"]])


def telling_metadata(train, test, rng):
    test["operator"] = np.where(test["height"] > 1.5, "day", "night")


def telling_rounding(train, test, rng):
    step = np.where(test["height"] > 1.5, 1e-3, 1e-4)[:, None]
    test["signal"] = np.round(test["signal"] / step) * step


def findings(tmp_path, seed, plant=None):
    rng, root = np.random.default_rng(seed), root_at(tmp_path)
    train, test = bumps(rng, 1000), bumps(rng, 300)
    if plant:
        plant(train, test, rng)
    build_source(InMemory("train", train), root)
    build_source(InMemory("test", test), root)
    contract = pinned(BenchmarkContract.parse(CONTRACT), functools.partial(StoredDataset, root))
    return audit(contract, Context(root)).findings


@pytest.mark.parametrize("seed", range(8))
def test_honest_data_has_no_findings(tmp_path, seed):
    assert findings(tmp_path, seed) == []


def test_a_baseline_that_cannot_be_fitted_leaves_the_other_checks(tmp_path):
    one, root = bumps(np.random.default_rng(0), 1), root_at(tmp_path)
    for role in ("train", "test"):
        build_source(InMemory(role, one), root)
    contract = BenchmarkContract.parse(f"{CONTRACT}baselines: [ridge]")
    result = audit(pinned(contract, functools.partial(StoredDataset, root)), Context(root))
    assert "shared-ids" in [finding.check for finding in result.findings]
    assert "the baseline ridge" in result.skipped[-1]


def test_near_copies_are_counted(tmp_path):
    assert [(f.check, f.size) for f in findings(tmp_path, 0, copies)] == [("near-duplicates", 30)]


@pytest.mark.parametrize(
    ("plant", "words"),
    [
        (sorted_rows, "row position"),
        (telling_ids, "order of the ids"),
        (telling_metadata, "public variable operator"),
        (telling_rounding, "quantisation step"),
    ],
)
def test_a_giveaway_is_named(tmp_path, plant, words):
    (finding,) = findings(tmp_path, 0, plant)
    assert words in finding.message
    assert finding.size > 0.7


def test_a_geophysical_split_without_its_buffer_is_too_close(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("contract", "new", "--task", "forecast", "--out", "honest.yaml")
    text = (tmp_path / "honest.yaml").read_text()
    leaky = text.replace("method: causal", "method: causal\n  buffer: false")
    (tmp_path / "leaky.yaml").write_text(leaky.replace("name: honest", "name: leaky"))
    for name in ("honest.yaml", "leaky.yaml"):
        assert cli("contract", "check", name).status == 0
    assert cli("audit", "honest.yaml", "--json").json["findings"] == []
    found = cli("audit", "leaky.yaml", "--json").json["findings"]
    assert [(finding["check"], finding["measure"]) for finding in found] == [
        ("too-close", "share of val values"),
        ("too-close", "share of test values"),
    ]
    assert all(0 < finding["size"] < 0.2 for finding in found)


@pytest.mark.parametrize(
    ("keys", "classes"),
    [("metrics: [accuracy]", ["low", "middle", "tall"]), ("metrics: [crps, coverage]", None)],
)
def test_classes_and_distributions_are_compared_with_a_constant(tmp_path, keys, classes):
    rng, root = np.random.default_rng(0), root_at(tmp_path)
    for role in ("train", "test"):
        columns = bumps(rng, 300)
        rng.shuffle(columns["height"])  # No baseline can beat the constant.
        if classes:
            columns["height"] = np.array(classes)[np.digitize(columns["height"], [1.1, 1.2])]
        build_source(InMemory(role, columns), root)
    text = CONTRACT.replace("metrics: [mae]", keys) + "baselines: [ridge]\n"
    if classes:
        text = text.replace("[record]}", f"[record], classes: {classes}}}")
    else:
        text += "variant: probabilistic\n"
    contract = pinned(BenchmarkContract.parse(text), functools.partial(StoredDataset, root))
    result = audit(contract, Context(root))
    assert not [check for check in result.skipped if "a constant" in check]
    assert {finding.check for finding in result.findings} <= {"weak-baseline"}
