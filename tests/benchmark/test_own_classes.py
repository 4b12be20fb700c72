"""Generators and metrics as a script or a notebook defines them, with the usual mistakes."""

import pickle
import subprocess
import sys
from collections import defaultdict
from types import SimpleNamespace

import cloudpickle
import msgspec
import numpy as np
import pytest

import spectrove
from spectrove import SpectroveError, Variable, plugins
from spectrove.challenge.screening import Limits, in_child
from spectrove.datasets.context import Context
from spectrove.datasets.schema import Description

PAIR = Variable(dims=("record", "side"), dtype="float64", kind="label")


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plugins, "_added", defaultdict(dict))


def recipe(record, name="pair", variable=PAIR, **members):
    members |= {"variables": {name: variable}, "record": lambda _, *given: {name: record(*given)}}
    generator = type("Own", (spectrove.RecordGenerator,), members)()
    return {"generator": generator, "dataset_id": "own", "role": "test", "n_records": 9}


def built(keys):
    spectrove.build(keys, "root")
    return spectrove.open("own", "root", truth=True).pair.values


def test_a_generator_may_fill_one_array_again_and_again():
    buffer = np.zeros(2)
    fresh = spectrove.open(recipe(lambda _, rng: rng.random(2)), truth=True).pair.values
    np.testing.assert_array_equal(built(recipe(lambda _, rng: rng.random(out=buffer))), fresh)


def test_masked_values_are_stored_as_gaps():
    values = built(recipe(lambda *_: np.ma.masked_equal([1, -999], -999)))
    np.testing.assert_array_equal(values, [[1, np.nan]] * 9)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"variable": msgspec.structs.replace(PAIR, kind="target")}, "pair: kind"),
        ({"variable": msgspec.structs.replace(PAIR, dtype=np.float32)}, "pair: dtype"),
        ({"name": "stream"}, "has stream already"),
        ({"__init__": lambda self, gain=1: None}, "Own takes arguments"),
    ],
)
def test_a_faulty_generator_is_refused_before_anything_is_written(changes, message, tmp_path):
    with pytest.raises(SpectroveError, match=message):
        built(recipe(lambda *_: [1, 2], **changes))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("changes", [{"role": "Test"}, {"truth_access": "private"}])
def test_a_misspelt_role_or_access_publishes_no_labels(changes, tmp_path):
    class Careless(spectrove.Generator):
        def source(self, recipe, context):
            keys = {"name": "own", "role": "test", "sizes": {"record": 1, "side": 2}} | changes
            return SimpleNamespace(description=Description(variables={"pair": PAIR}, **keys))

    with pytest.raises(SpectroveError, match=f"the recipe: {min(changes)}"):
        built({"generator": Careless()})
    assert list(tmp_path.iterdir()) == []


def test_records_of_several_shapes_are_refused():
    with pytest.raises(SpectroveError, match="Pad them"):
        built(recipe(lambda _, rng: np.ones(rng.integers(1, 9))))


def test_a_recipe_class_reaches_a_worker_with_its_fields():
    class Loud(spectrove.RecordRecipe, frozen=True):
        gain: float = 2.0

    keys = recipe(lambda own, _: [own.gain, own.n_records], recipe_class=Loud) | {"gain": 5}
    source = keys.pop("generator").source(SimpleNamespace(keys=keys, origin=""), Context.at())
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).rows('record', 0, 1)['pair'])"
    sent = cloudpickle.dumps(source)
    assert b"[[5. 9.]]" in subprocess.check_output([sys.executable, "-c", script], input=sent)
    assert pickle.loads(sent).description == source.description


def test_a_metric_reaches_a_challenges_child_process_with_its_settings():
    class Scaled(spectrove.Metric):
        factor: float = 2.0
        offsets: list[float] = []

        def __post_init__(self):
            msgspec.structs.force_setattr(self, "factor", abs(self.factor))

        def statistics(self, prediction, truth):
            return {"error": self.factor * abs(prediction - truth) + sum(self.offsets)}

        def value(self, means):
            return super().value(means) + 100

    def work(given=Scaled(3.0, [0.5])):  # noqa: B008
        return [metric([2], [1]) for metric in (given, Scaled(), Scaled(factor=-4))]

    assert in_child(work, Limits.for_size(0)) == work() == [103.5, 102, 104]


def test_a_metric_cannot_change_the_arrays_that_others_share():
    class InPlace(spectrove.Metric):
        def statistics(self, prediction, truth):
            truth -= prediction
            return {"error": truth}

    with pytest.raises(ValueError, match="read-only"):
        InPlace()(np.ones(2), truth := np.zeros(2))
    assert not truth.any()

    class OnPrediction(spectrove.Metric):
        def statistics(self, prediction, truth):
            prediction -= truth
            return {"error": prediction}

    with pytest.raises(ValueError, match="read-only"):
        OnPrediction()(np.ones(2), np.ones(2))


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"statistics": lambda _, prediction, truth: prediction - truth}, "Give a dict"),
        ({"value": lambda _, means: means["error"].max()}, "one for each resample"),
    ],
)
def test_a_metric_that_returns_the_wrong_form_is_told_so(members, message):
    usual = {"statistics": lambda _, prediction, truth: {"error": prediction - truth}}
    with pytest.raises(SpectroveError, match=message):
        type("Own", (spectrove.Metric,), usual | members)()([1], [2])
