"""Baselines of a user's own: passed as objects, or installed as plug-ins."""

import subprocess
import sys

import numpy as np
import pytest
from own_instruments import own_benchmark

import spectrove
from spectrove.baselines.interface import UnsuitedError
from spectrove.baselines.selection import default_baselines
from spectrove.contracts.terms import BaselineSpec, Carrier
from spectrove.errors import InputError, PluginError

TARGET, RECORDS = "concentration_ppm", 32


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    return spectrove.Benchmark(*own_benchmark(folder, records=(64, RECORDS), n_points=64))


class Returning(spectrove.Baseline):
    output: object

    def fit(self, training):
        return self

    def predict(self, split):
        return self.output


def test_one_dict_blocks_and_a_dataset_give_the_same_report(bench):
    import xarray as xr

    values = np.arange(RECORDS)
    outputs = [
        {TARGET: values.tolist()},
        iter([{TARGET: values[:5]}, {TARGET: values[5:].astype("float32")}]),
        xr.Dataset({TARGET: ("record", values)}, {"record_id": ("record", bench.load("test").ids)}),
    ]
    scores = [bench.run(Returning(output))["returning"].scores for output in outputs]
    assert scores[0] == scores[1] == scores[2] == bench.score(outputs[2]).scores


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (None, "type NoneType. Give a dict of arrays"),
        (np.zeros(RECORDS), "type ndarray. Give a dict of arrays"),
        ({"ppm": np.zeros(RECORDS)}, r"variables \['ppm'\]. Give concentration_ppm\(record: 32"),
        ({TARGET: np.zeros((RECORDS, 1))}, r"shape \(32, 1\)"),
        ({TARGET: 1.0}, r"shape \(\)"),
        ({TARGET: ["a"] * RECORDS}, "Give real numbers"),
        ({TARGET: np.zeros(RECORDS - 1)}, "only 31 records"),
        ([{TARGET: np.zeros(RECORDS)}] * 2, "more than 32 records"),
    ],
)
def test_a_wrong_output_is_refused(bench, output, message):
    with pytest.raises(InputError, match=f"The output of returning .*{message}"):
        bench.run(Returning(output))


def test_an_object_is_checked(bench):
    class Fussy(spectrove.Baseline):
        @classmethod
        def suits(cls, contract):
            return False

    class Forgetful(spectrove.Baseline):
        def fit(self, training):
            pass

    with pytest.raises(UnsuitedError, match="'Fussy' does not suit mine"):
        bench.run(Fussy())
    with pytest.raises(InputError, match="Give a model with a method predict"):
        bench.run(Forgetful())
    for wrong in (7, Returning):
        with pytest.raises(InputError, match="Give a name, or an instance"):
            bench.run([wrong])


def test_an_object_is_not_run_again_unasked(bench):
    class Eager(Returning):
        @classmethod
        def suits(cls, contract):
            return True

    bench.run(Eager({TARGET: np.zeros(RECORDS)}))
    assert default_baselines(bench.contract) == ["ridge", "pls", "physics"]


def test_predictions_are_scored_without_the_contracts_baseline(bench, tmp_path):
    contract = bench.contract.replace(baselines=(BaselineSpec(name="peak-area"),))
    lacking = spectrove.Benchmark(contract, bench.context)
    with pytest.raises(PluginError, match=r"provides 'peak-area' under spectrove\.baselines"):
        lacking.run()
    bench.write_baseline("ridge", tmp_path / "ridge.csv")
    assert lacking.score(tmp_path / "ridge.csv").scores == bench.run("ridge")["ridge"].scores


_INSTALLED = """
import spectrove
class Quiet(spectrove.Baseline):
    pass
class Willing(spectrove.Baseline):
    suits = classmethod(lambda cls, contract: True)
class Raising(spectrove.Baseline):
    suits = classmethod(lambda cls, contract: 1 / 0)
"""
_LISTING = """
import sys
from spectrove.baselines.selection import default_baselines
from spectrove.contracts.lookup import find_contract
print(*default_baselines(find_contract("ch4-t1-v1")))
print(*sorted({"xarray", "scipy", "numba", "pandas"} & sys.modules.keys()))
"""


def test_installed_baselines_are_listed_quickly_and_broken_ones_left_out(tmp_path):
    (tmp_path / "theirs.py").write_text(_INSTALLED)
    (tmp_path / "damaged.py").write_text("def (")
    (info := tmp_path / "theirs-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[spectrove.baselines]\ndamaged = damaged:Any\nraising = theirs:Raising\n"
        "alien = os:getcwd\nquiet = theirs:Quiet\nwilling = theirs:Willing\n"
    )
    done = subprocess.run(
        [sys.executable, "-c", _LISTING], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert done.stdout.splitlines() == ["ridge pls physics willing", ""]
    for name in ("damaged", "raising", "alien"):
        assert f"The baseline {name!r} is left out" in done.stderr


def test_ridge_fits_inputs_of_one_number_a_record(tmp_path):
    own = {"task": "ch4-ndir-v1", "instrument_config": "vi-ndir-easy-13"}
    contract, root = own_benchmark(tmp_path, **own)
    ratio = Carrier(kind="records", variables={"ratio": contract.features["ratio"]})
    ridge = BaselineSpec(name="ridge", settings={"alphas": [1e-9]})
    bench = spectrove.Benchmark(contract.replace(inputs=(ratio,), baselines=(ridge,)), root)
    train, test = bench.load("train"), bench.load("test")
    line = np.polynomial.Polynomial.fit(train["ratio"], train[TARGET], 1)
    reference = bench.run(Returning({TARGET: line(test["ratio"])}))["returning"]
    assert bench.run("ridge")["ridge"].scores == pytest.approx(reference.scores, rel=1e-6)
