"""`spectrove.simulate`: its draws, its streams, and what it resumes from."""

from functools import partial

import numpy as np
import pytest
from scipy import stats
from servers import LOOPBACK

import spectrove

RANGES = {"height": (1, 2), "width": (0.1, 0.5)}
AXIS = np.linspace(0, 1, 12)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def line(height, width, rng):
    return {"spectrum": height * np.exp(-AXIS / width), "noise": rng.normal(size=3)}


def simulate(function=line, parameters=RANGES, **options):
    return spectrove.simulate(function, parameters, **{"name": "a", "records": 20} | options)


def kinds(manifest, kind):
    return [name for name, held in manifest.description.variables.items() if held.kind == kind]


def test_each_record_holds_the_results_of_its_parameters():
    simulate(axes={"spectrum": {"delay": AXIS}}, units={"delay": "s", "height": "V"})
    found = spectrove.open("a")
    np.testing.assert_allclose(found.spectrum, found.height * np.exp(-found.delay / found.width).T)
    assert (found.delay.units, found.height.units) == ("s", "V")


@pytest.mark.parametrize(
    ("options", "inputs", "labels"),
    [
        ({}, ["spectrum", "noise"], ["height", "width"]),
        ({"labels": "height"}, ["spectrum", "noise"], ["height"]),
        ({"inputs": [*RANGES]}, ["height", "width"], ["spectrum", "noise"]),
        ({"labels": ["spectrum", "noise"]}, ["height", "width"], ["spectrum", "noise"]),
        ({"labels": "spectrum"}, ["noise"], ["spectrum"]),
        ({"inputs": ["spectrum", "width"]}, ["spectrum", "width"], ["height"]),
    ],
)
def test_inputs_and_labels_default_to_each_others_counterpart(options, inputs, labels):
    made = simulate(records=2, role="test", **options)
    assert (kinds(made, "input"), kinds(made, "label")) == (inputs, labels)
    assert set(spectrove.open("a").data_vars) == set(inputs)


@pytest.mark.parametrize("sampling", ["random", "latin-hypercube"])
def test_parameters_follow_their_distributions(sampling):
    laws = {"a": stats.uniform(2, 3), "b": stats.loguniform(1, 100), "c": stats.norm(5, 2)}
    parameters = laws | {"a": (2, 5), "n": stats.randint(1, 4)}
    simulate(lambda n, **_: {"y": len(range(n))}, parameters, records=300, sampling=sampling)
    found = spectrove.open("a").compute()
    levels = np.array([law.cdf(found[name]) for name, law in laws.items()])
    assert all(stats.kstest(row, "uniform").pvalue > 0.001 for row in levels)
    assert np.abs(np.corrcoef(levels) - np.eye(3)).max() < 0.2
    is_stratified = (np.sort(np.floor(levels * 300)) == np.arange(300)).all()
    assert is_stratified == (sampling == "latin-hypercube")
    assert set(found.y.values) == {1, 2, 3}


def test_splits_and_seeds_share_no_random_numbers():
    simulate(), simulate(name="b", role="val"), simulate(root="other", seed=1)
    found = [spectrove.open("a"), spectrove.open("b"), spectrove.open("a", "other")]
    for name in ("height", "noise"):
        values = np.concatenate([dataset[name].values.ravel() for dataset in found])
        assert len(np.unique(values)) == len(values)


def test_threads_and_a_cluster_give_one_digest_for_a_closure():
    from distributed import Client, get_task_stream

    offset = np.arange(3)

    def shifted(height, width, rng):
        if height > 5:
            raise ZeroDivisionError("too high")
        return {"y": offset + height * width + rng.random()}

    digests = {simulate(shifted, root=f"on-{n}", workers=n).digest for n in (1, 4)}
    with Client(n_workers=1, host=LOOPBACK, dashboard_address=f"{LOOPBACK}:0") as client:
        with get_task_stream(client) as stream:
            assert digests == {simulate(shifted, root="cluster").digest}
        assert len(stream.data) >= 20
        with pytest.raises(spectrove.SpectroveError, match=r"height=5\.\d+.*too high"):
            simulate(shifted, RANGES | {"height": (0, 5.5)}, name="b", records=60)
        held = spectrove.open("a", "cluster").persist()
        spectrove.save(held, "copy", inputs="y", labels="height")
    np.testing.assert_array_equal(spectrove.open("copy").y, spectrove.open("a", "cluster").y)


class Flaky:
    """Its results and failures depend on what no hash of its code shows."""

    def __init__(self, calls_left=np.inf, limit=np.inf):
        self.calls, self.calls_left, self.limit = 0, calls_left, limit

    def __call__(self, height, width, rng):
        self.calls += 1
        if self.calls > self.calls_left:
            raise OSError("no licence")
        return line(min(height, self.limit), width, rng)


def test_a_failure_names_its_record_and_the_next_run_resumes():
    with pytest.raises(
        spectrove.SpectroveError, match=r"record \d+ of a, with height=1.*no licence"
    ):
        simulate(Flaky(calls_left=100), records=128, workers=1)
    with pytest.raises(spectrove.SpectroveError, match=r"unfinished a .*replace=True"):
        simulate(Flaky(), records=128, seed=1)
    resumed = simulate(again := Flaky(), records=128, workers=1)
    assert again.calls < 45
    assert resumed.digest == simulate(records=128, root="whole").digest


def test_a_changed_function_is_neither_kept_nor_resumed():
    first = simulate(Flaky(), records=64)
    assert simulate(same := Flaky(), records=64).digest == first.digest
    assert same.calls <= 5
    heights = spectrove.open("a").height.values
    limit = np.sort(heights)[-2]  # It changes one record.
    for changed in (Flaky(limit=limit), Flaky(limit=0), lambda rng, **p: line(**p, rng=rng)):
        with pytest.raises(spectrove.SpectroveError, match="replace=True"):
            simulate(changed, records=64)
    assert simulate(Flaky(limit=limit), records=64, replace=True).digest != first.digest

    with pytest.raises(spectrove.SpectroveError, match="no licence"):
        simulate(Flaky(calls_left=500), records=512, root="cut", workers=1)
    with pytest.raises(spectrove.SpectroveError, match="held other values"):
        simulate(Flaky(limit=max(heights[0], 1.8)), records=512, root="cut")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"function": 3}, "Give a function"),
        ({"function": lambda height: {}}, "unexpected keyword argument 'width'"),
        ({"function": lambda **_: AXIS}, "Return a dict"),
        ({"function": lambda **_: {"y": None}}, "Return numbers or text"),
        ({"function": lambda **_: {"height": 1}}, "would name two variables"),
        ({"function": lambda height, **_: {"y": AXIS[: int(height * 5)]}}, "one type and shape"),
        ({"function": lambda **_: {"y": np.nan}, "labels": "y"}, "y of the record .* not finite"),
        ({"parameters": [1, 2]}, "Give a dict"),
        ({"parameters": {}}, "one or more parameters"),
        ({"parameters": {"height": (2, 1)}}, "finite and rising"),
        ({"parameters": {"height": (1, 2, 3)}}, r"Give \(low, high\)"),
        ({"parameters": {"height": 2}}, r"Give \(low, high\)"),
        ({"parameters": {"height": stats.norm(0, -1)}}, "a distribution of one number"),
        ({"sampling": "latin"}, "latin-hypercube"),
        ({"records": 0}, "1 or more"),
        ({"records": 10**9}, "over the limit"),
        ({"units": {"hieght": "V"}}, "Did you mean 'height'"),
        ({"axes": {"spectrum": {"delay": [1, 2]}}}, "fits none"),
        ({"axes": {"spectrum": AXIS}}, "fits none"),
        ({"role": "test", "gated": True}, "guesses the seed"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(spectrove.SpectroveError, match=message):
        simulate(**options)


def test_a_changed_default_or_bound_argument_is_a_changed_function():
    def scaled(height, width, unused=1):
        return {"y": height * width}

    simulate(scaled), simulate(partial(scaled, unused=1), name="b")
    with pytest.raises(spectrove.SpectroveError, match="replace=True"):
        simulate(partial(scaled, unused=2), name="b")
    scaled.__defaults__ = (2,)
    with pytest.raises(spectrove.SpectroveError, match="replace=True"):
        simulate(scaled)
