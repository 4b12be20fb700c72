"""Endless batches: new records on streams of their own, the same however they are read."""

import itertools
import multiprocessing
import pickle
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from samples import Ramps
from scipy import stats

import spectrove
from spectrove import shipped
from spectrove.building.builder import build_source
from spectrove.errors import InputError, IntegrityError, MissingError
from spectrove.io.roots import root_at

EXAMPLE = Path(__file__).parents[2] / "examples" / "pytorch" / "train.py"
needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="needs PyTorch")


class Echoes(spectrove.RecordGenerator):
    variables = {
        "lag": spectrove.Variable(dims=("lag",), dtype="int8", kind="coordinate"),
        "echo": spectrove.Variable(dims=("record", "lag"), dtype="float32", kind="input"),
        "depth": spectrove.Variable(dims=("record",), dtype="float64", kind="label"),
        "twice": spectrove.Variable(dims=("record",), dtype="float64", kind="oracle"),
    }

    def constants(self, recipe):
        return {"lag": [1, 2, 3]}

    def record(self, recipe, rng):
        depth = rng.uniform()
        return {"echo": depth * np.arange(1, 4), "depth": depth, "twice": 2 * depth}


ECHOES = {"generator": Echoes(), "dataset_id": "echoes", "role": "train", "n_records": 7}


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def taken(batches, count, name="depth"):
    return np.concatenate([batch[name] for batch in itertools.islice(batches, count)]).tolist()


def depths(size, count, **options):
    return taken(spectrove.batches(ECHOES, size, **options), count)


def test_a_batch_holds_ids_inputs_and_labels_as_they_would_be_stored(tmp_path):
    batch = next(spectrove.batches(ECHOES, 30))
    types = {name: values.dtype for name, values in batch.items()}
    assert types == {"record_id": object, "echo": "float32", "depth": "float64"}
    assert np.allclose(batch["echo"], batch["depth"][:, None] * [1, 2, 3])
    assert len(set(batch["record_id"])) == len(set(batch["depth"])) == 30
    chosen = next(spectrove.batches(ECHOES, 30, variables="twice"))
    assert list(chosen) == ["twice"]
    assert np.array_equal(chosen["twice"], 2 * batch["depth"])
    assert not list(tmp_path.iterdir())


@given(st.integers(1, 40), st.integers(1, 4), st.integers(0, 9))
def test_batch_size_workers_and_start_leave_the_sequence_as_it_is(size, workers, start):
    expected = depths(size * 12, 1)
    assert depths(size, 12) == expected
    assert depths(size, 12 - start, start=start) == expected[start * size :]
    parts = [
        spectrove.batches(ECHOES, size, start=start, worker=worker, num_workers=workers)
        for worker in range(workers)
    ]
    turns = [next(parts[number % workers]) for number in range(start, 12)]
    assert taken(turns, 12) == expected[start * size :]


def test_no_record_comes_twice_or_is_in_the_recipes_own_dataset():
    made = spectrove.batches(ECHOES, 10)
    first, second = taken(made, 5), taken(made, 5)
    assert second == depths(10, 5, epoch=1)
    others = [depths(10, 5, seed=1), *(depths(10, 5, rank=n, world_size=3) for n in (1, 2))]
    others.append(taken(spectrove.batches(ECHOES | {"seed": 1}, 10), 5))
    stored = spectrove.open(ECHOES).depth.values.tolist()
    values = [*first, *second, *itertools.chain(*others), *stored]
    assert len(set(values)) == len(values)
    assert stats.kstest(values, "uniform").pvalue > 0.01


@given(st.integers(0, 30))
def test_the_position_resumes_exactly(count):
    made = spectrove.batches(ECHOES, 3, epoch=2)
    for _ in range(count):
        next(made)
    assert made.position == {"epoch": 2, "start": count}
    assert depths(3, 4, **made.position) == taken([next(made) for _ in range(4)], 4)


def test_they_have_no_length():
    made = spectrove.batches(ECHOES, 3)
    assert repr(made) == "<endless batches of 3 rows of record_id, echo, depth>"
    with pytest.raises(TypeError, match="islice"):
        len(made)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_they_can_be_pickled_and_survive_a_fork():
    made, expected = spectrove.batches(ECHOES, 5), depths(5, 40)
    assert taken(pickle.loads(pickle.dumps(made)), 40) == expected
    loop = iter(made)
    seen = taken(loop, 3)

    def child():
        assert seen + taken(loop, 37) == expected

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0
    assert seen + taken(loop, 37) == expected


@pytest.mark.parametrize("edition", ["v0", "v1"])
def test_gas_records_are_like_the_train_split_and_share_no_stream_with_any(edition, tmp_path):
    names = [f"ch4-t1-{split}-{edition}" for split in ("train", "val", "test")]
    variables = ["stream", "concentration_ppm", "instrument"]
    batch = next(spectrove.batches(names[0], 3000, variables=variables, endless=True))
    assert not list(tmp_path.iterdir())
    used = np.concatenate([spectrove.open(name, truth=True).stream.values for name in names])
    assert len(set(batch["stream"]) - set(used)) == 3000
    assert stats.kstest(np.log10(batch["concentration_ppm"]), "uniform", (0, 3)).pvalue > 0.01
    counts = np.unique(batch["instrument"], return_counts=True)[1]
    assert counts.tolist() == pytest.approx([1000] * 3, rel=0.1)


def test_a_file_a_dict_a_name_a_store_and_a_contract_give_the_same_records(built, tmp_path):
    name = "ch4-ndir-train-v1"
    file = shipped.recipe_files()[name]
    expected = next(spectrove.batches(name, 20, endless=True))
    for made in (
        spectrove.batches(file, 20),
        spectrove.batches(yaml.safe_load(file.read_text()), 20),
        spectrove.batches(name, 20, root=built(name), endless=True),
        spectrove.batches("ch4-ndir-v1", 20, split="train", endless=True),
        spectrove.Benchmark("ch4-ndir-v1", built(name)).batches("train", 20, endless=True),
    ):
        assert next(made)["ratio"].tolist() == expected["ratio"].tolist()
    assert not list(tmp_path.iterdir())


def test_a_contract_gives_just_what_its_rules_allow_and_only_for_training():
    bench = spectrove.Benchmark("ch4-t1-v1")
    batch = next(bench.batches("train", 2, endless=True))
    assert set(batch) == {"record_id", "raw_scan", "concentration_ppm"}
    with pytest.raises(InputError, match="no 'pressure_atm' to read"):
        bench.batches("train", 2, endless=True, variables="pressure_atm")
    for split in ("val", "test"):
        with pytest.raises(InputError, match="only a train split"):
            bench.batches(split, 2, endless=True)


def test_other_data_under_the_name_of_a_train_split_is_refused():
    recipe = yaml.safe_load(shipped.recipe_files()["ch4-ndir-train-v1"].read_text())
    spectrove.build(recipe | {"n_records": 9}, root="other")
    with pytest.raises(IntegrityError, match="pins"):
        spectrove.Benchmark("ch4-ndir-v1", "other").batches("train", 2, endless=True)


def test_time_series_come_whole_and_in_order():
    recipe = yaml.safe_load(shipped.recipe_files()["ch4-t5-train-v1"].read_text())
    made = spectrove.batches(recipe | {"n_series": 2, "n_scans_per_series": 4}, 12)
    for batch in itertools.islice(made, 2):
        assert (np.ptp(batch["series"].reshape(3, 4), axis=1) == 0).all()
        assert (np.diff(batch["time"].reshape(3, 4)) > 0).all()


def test_a_file_of_lines_is_read_once(shared, monkeypatch):
    from spectrove.numerics import hitran

    recipe = yaml.safe_load(shipped.recipe_files()["ch4-t1-train-v0-hitran"].read_text())
    lines = shared / "lines" / "ch4_6042-6079.par"
    made = spectrove.batches(recipe | {"n_records": 3}, 9, lines=lines)
    monkeypatch.delattr(hitran, "read_lines")
    assert len(set(taken(pickle.loads(pickle.dumps(made)), 2, "concentration_ppm"))) == 18
    monkeypatch.undo()
    with pytest.raises(InputError, match="would go unused"):
        spectrove.batches("ch4-t1-train-v1", 9, endless=True, lines=lines)


def test_a_look_up_table_gives_new_points_of_its_box_with_their_functions():
    import pandas as pd

    recipe = yaml.safe_load(shipped.recipe_files()["rtm-a-train-500"].read_text())
    batch = next(spectrove.batches(recipe | {"n_records": 2}, 3))
    points = pd.DataFrame({name: batch[name] for name in recipe["parameters"]})
    for name, (low, high) in recipe["parameters"].items():
        assert points[name].between(low, high).all()
        assert points[name].is_unique
    assert np.array_equal(batch["Edir0"], spectrove.transfer_functions("A", points).Edir0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shuffle": False}, "Leave out shuffle="),
        ({"drop_last": True}, "always full"),
        ({"buffer_rows": 8}, "buffer_rows="),
        ({"endless": False}, "build it"),
        ({"endless": "no"}, "True or False"),
        ({"variables": ["echos"]}, "Did you mean 'echo'"),
        ({"variables": ["lag"]}, "no 'lag' to read"),
        ({"variables": []}, "no variables"),
        ({"start": -1}, "start is -1"),
    ],
)
def test_wrong_arguments_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        spectrove.batches(ECHOES, 4, **options)


def test_what_no_generator_can_draw_again_is_refused():
    build_source(Ramps(), root_at("data"))
    with pytest.raises(InputError, match="ramps has no endless batches"):
        spectrove.batches("ramps", 4, endless=True)
    with pytest.raises(MissingError):
        spectrove.batches("absent", 4, endless=True)
    with pytest.raises(InputError, match="split="):
        spectrove.batches(shipped.contract_files()["ch4-t1-v1"], 4)


def test_a_generators_wrong_values_are_refused_as_in_a_build(monkeypatch):
    made = spectrove.batches(ECHOES, 4)
    wrong = {"echo": np.ones(3), "depth": "deep", "twice": 0}
    monkeypatch.setattr(Echoes, "record", lambda *_: wrong)
    with pytest.raises(InputError, match="depth has values of the type"):
        next(made)


LOADER = """
import itertools
import spectrove
from torch.utils.data import DataLoader

class Recipe(spectrove.RecordRecipe, frozen=True):
    most: float = 1.0

class Draws(spectrove.RecordGenerator):
    recipe_class = Recipe
    variables = {"x": spectrove.Variable(dims=("record",), dtype="float64", kind="input")}

    def record(self, recipe, rng):
        return {"x": rng.uniform(0, recipe.most)}

def make(**options):
    recipe = {"generator": Draws(), "dataset_id": "x", "role": "train", "n_records": 9, "most": 5}
    return spectrove.batches(recipe, 4, **options)

def loader(workers, start=0, **options):
    return DataLoader(make(start=start), batch_size=None, num_workers=workers, **options)

def values(batches, count=10):
    return [x for batch in itertools.islice(batches, count) for x in batch["x"].tolist()]

first, second = values(make()), values(make(epoch=1))
for made in (loader(0), loader(1), loader(3), loader(2, persistent_workers=True)):
    assert [values(made), values(made)] == [first, second]
assert values(loader(3, start=7), 3) == first[7 * 4 :]
assert values(loader(1, multiprocessing_context="spawn")) == first
"""


@needs_torch
def test_a_data_loader_gives_the_same_batches_with_any_number_of_workers():
    subprocess.run([sys.executable, "-c", LOADER], check=True, timeout=300)


@needs_torch
def test_the_example_trains_and_is_scored(built):
    root = built("ch4-t1-train-v1", "ch4-t1-val-v1", "ch4-t1-test-v1")
    command = [sys.executable, EXAMPLE, "--steps", "150", "--root", root, "--out", "report.json"]
    subprocess.run(command, check=True, timeout=300)
    report = spectrove.Report.from_json("report.json")
    assert (report.contract, report.split) == ("ch4-t1-v1", "test")
    assert report.scores["mae_ppm"] < 10  # A constant has 130.
