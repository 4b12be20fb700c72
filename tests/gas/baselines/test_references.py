"""The gas baselines against published scores, and the figures that contracts freeze."""

import functools

import numpy as np
import pandas as pd
import pytest

from spectrove.baselines.interface import SplitView
from spectrove.baselines.ridge import Ridge
from spectrove.baselines.running import fit
from spectrove.contracts.lookup import find_contract
from spectrove.datasets.context import Context
from spectrove.gas.baselines import MovingAverage


@pytest.fixture(scope="module")
def fitted(built):
    @functools.cache
    def fitted(baseline, task):
        contract = find_contract(f"ch4-{task}")
        needed = [contract, find_contract(contract.submission.same_model_as or contract)]
        root = built(*(name for each in needed for name in each.datasets()))
        return fit(baseline, contract, Context.at(root))

    return fitted


@pytest.fixture(scope="module")
def scored(fitted):
    return functools.cache(lambda baseline, task, split="test": fitted(baseline, task).score(split))


@pytest.mark.parametrize(
    ("baseline", "task", "score", "reference"),
    [
        ("ridge", "t1-v0", "mae_ppm", "2.8444"),
        ("wing-poly", "t2-v0", "spectral_rmse", "0.0063124"),
        ("ridge", "t3-v0", "mae_ppm", "3.7232"),
        ("ridge", "t3-v0", "degradation", "1.309"),
        ("ridge", "t4-v0", "mae_ppm", "16.596"),
        ("moving-average", "t5-v0", "mae_ppm", "0.2701"),
        ("moving-average", "t5-v0", "allan_improvement", "39.22"),
        ("mahalanobis", "t6-v0", "auroc", "0.6716"),
        ("planck-bridge", "t7-v0", "mae_ppm", "130.68"),
        ("ridge", "t8-v0", "mae_ch4_ppm", "0.8867"),
        ("ridge", "t8-v0", "mae_h2o_ppm", "3937.3"),
        ("ridge", "t9-v0", "mae_K", "9.516"),
    ],
)
def test_reference_scores(scored, baseline, task, score, reference):
    rounding = 0.5 * 10.0 ** -len(reference.partition(".")[2])
    # Signals are stored as float32, which moves a score by up to 3e-5 of its value.
    margin = rounding + 3e-5 * float(reference)
    assert scored(baseline, task).scores[score] == pytest.approx(float(reference), abs=margin)


@pytest.mark.parametrize(
    ("baseline", "task"),
    [("ridge", "t1"), ("moving-average", "t5"), ("mahalanobis", "t6"), ("planck-bridge", "t7")],
)
def test_each_prediction_is_spektrans(fitted, shared, tmp_path, baseline, task):
    fitted(baseline, f"{task}-v0").write(tmp_path / "ours.csv")
    ours = pd.read_csv(tmp_path / "ours.csv", index_col="record_id")
    theirs = pd.read_csv(shared / "gas" / "predictions" / f"{task}.csv", index_col="record_id")
    np.testing.assert_allclose(ours, theirs.loc[ours.index, ours.columns], rtol=1e-4, atol=5e-3)


def test_hitran_twins(cli, shared, tmp_path):
    lines = shared / "lines" / "ch4_6042-6052_76.data"
    options = "--baseline", "ridge", "--lines", lines, "--root", tmp_path, "--json"
    ridge = cli("run", "ch4-t3-v0-hitran", *options).json["baselines"]["ridge"]
    assert ridge["scores"]["mae_ppm"] == pytest.approx(3.2399, abs=2e-4)
    assert ridge["against"]["value"] == pytest.approx(2.7729, abs=2e-4)


@pytest.mark.parametrize(
    ("task", "bound"), [("t2", 1e-4), ("t3", 1.75), ("t4", 7.5), ("t7", 10), ("t9", 4.7)]
)
def test_physics_halves_the_published_records(scored, task, bound):
    report = scored("physics", f"{task}-v0")
    assert report.value < bound
    if task == "t3":
        assert report.against.contract == "ch4-t1-v0"
        assert report.against.value < 1.13


@pytest.mark.parametrize("edition", ["v0", "v1"])
def test_frozen_figures_are_the_ridges(fitted, scored, edition):
    (degradation,) = (each for each in find_contract(f"ch4-t7-{edition}").metrics if each.frozen)
    assert degradation.frozen.keys() == {"val", "test"}
    for split, (figure,) in degradation.frozen.items():
        assert scored("ridge", f"t1-{edition}", split).value == pytest.approx(figure, rel=1e-6)

    unsmoothed = fitted(Ridge(alphas=(10.0,)), f"t5-{edition}")
    (allan,) = (each for each in unsmoothed.contract.metrics if each.frozen)
    assert allan.frozen.keys() == unsmoothed.contract.parts.keys() - {"train"}
    for split, figures in allan.frozen.items():
        assert unsmoothed.score(split).curves["adev"].values == pytest.approx(figures, rel=1e-6)


def test_smoothing_has_a_cost_in_v1(fitted, scored):
    assert scored("moving-average", "t5-v1").value > 2
    assert scored(MovingAverage(windows=(100,)), "t5-v1").value < 1


@pytest.mark.parametrize("task", ["t7-v1", "ndir-v1"])
def test_physics_is_far_better_than_a_constant(fitted, scored, task):
    model = fitted("physics", task)
    for track, figures in scored("physics", task).tracks.items():
        truth = model.context.dataset(model.contract.part(track).dataset)[
            "concentration_ppm"
        ].read()
        assert figures.scores["mae_ppm"] < np.abs(truth - np.median(truth)).mean() / 10


def test_both_detectors_beat_a_constant_in_v1(scored):
    assert scored("mahalanobis", "t6-v1").intervals["auroc"][0] > 0.55
    assert scored("physics", "t6-v1").intervals["auroc"][0] > 0.8


def test_t3_is_entered_with_the_t1_model(fitted):
    first, second = (fitted("ridge", task) for task in ("t1-v1", "t3-v1"))
    scans = SplitView(second.contract, "test", second.context)
    np.testing.assert_equal(list(first.model.predict(scans)), list(second.model.predict(scans)))
