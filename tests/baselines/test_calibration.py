"""The intervals of baselines on probabilistic contracts."""

import numpy as np
import pytest
from array_benchmarks import arrays_benchmark, mixtures, predictions
from own_instruments import NDIR, own_benchmark
from scipy.stats import norm

import spectrove
from spectrove.contracts.lookup import find_contract

PROBABILISTIC = {"variant": "probabilistic", "metrics": ["crps", "coverage"]}


@pytest.mark.parametrize("sizes", [{}, {"val": 10}, {"val": 1500}])
@pytest.mark.parametrize("baseline", ["ridge", "pls"])
def test_intervals_follow_noise_that_grows_with_the_target(tmp_path, baseline, sizes):
    sizes = {"train": 1500, **sizes, "test": 3000}
    x, amounts = mixtures(sum(sizes.values()), 40, noise=0.002)
    noise = 0.02 * np.exp(2 * amounts[:, 0])
    y = amounts[:, 0] + np.random.default_rng(1).normal(0, noise)
    bench = arrays_benchmark(tmp_path, {"x": x}, {"y": y}, sizes, **PROBABILISTIC)
    made = predictions(baseline, bench)
    true = np.hypot(noise[-3000:], np.std(made["y"] - amounts[-3000:, 0]))  # With the fit's error.
    for part in np.array_split(np.argsort(true), 3):
        assert np.median((made["y_std"] / true)[part]) == pytest.approx(1, abs=0.15)
    assert 0.87 < np.mean(abs(made["y"] - y[-3000:]) < norm.ppf(0.95) * made["y_std"]) < 0.93
    plain = bench.contract.replace(
        variant="deterministic", metrics=find_contract("ch4-t1-v1").metrics
    )
    centres = predictions(baseline, spectrove.Benchmark(plain, bench.context))
    np.testing.assert_equal(centres, {"y": made["y"]})


def test_heavy_tails_are_calibrated_at_the_contracts_level(tmp_path):
    x, amounts = mixtures(4000, 10)
    y = amounts[:, 0] + np.random.default_rng(1).standard_t(2, 4000)
    keys = PROBABILISTIC | {"metrics": ["crps", {"kind": "coverage", "level": 0.5}]}
    bench = arrays_benchmark(tmp_path, {"x": x}, {"y": y}, {"train": 2000, "test": 2000}, **keys)
    assert bench.run("ridge")["ridge"].scores["coverage"] == pytest.approx(0.5, abs=0.04)


def test_the_errors_of_new_groups_are_counted(tmp_path):
    # Each day's spectra carry a mark, by which a model can learn that day's error of the label.
    rng, day = np.random.default_rng(0), np.arange(1500) // 5
    x, amounts = mixtures(1500, 600)
    x += rng.normal(0, 0.1, (300, 600))[day]
    y = amounts[:, 0] + rng.normal(0, 0.2, 300)[day]
    keys = PROBABILISTIC | {"others": {"day": day}, "resampling": {"by": "day"}}
    bench = arrays_benchmark(tmp_path, {"x": x}, {"y": y}, {"train": 500, "test": 1000}, **keys)
    assert 0.82 < bench.run("pls")["pls"].scores["coverage"] < 0.97


def test_the_shipped_intervals_of_physics_are_calibrated_and_sharp(built):
    name = "ch4-t1-v1-probabilistic"
    reports = spectrove.Benchmark(name, built(*find_contract(name).datasets())).run()
    assert all(0.87 <= report.scores["coverage_90"] <= 0.93 for report in reports.values())
    assert reports["physics"].scores["width_90_ppm"] < reports["ridge"].scores["width_90_ppm"] / 3
    assert reports["physics"].scores["mae_ppm"] == pytest.approx(0.56, abs=0.005)


@pytest.mark.parametrize("keys", [NDIR, {"task": "ch4-t2-v1", "n_points": 256}])
def test_physics_gives_intervals_on_other_tasks(tmp_path, keys):
    contract, root = own_benchmark(tmp_path, records=(300, 300), **keys)
    keys = contract.to_dict() | PROBABILISTIC | {"baselines": ["physics"]}
    bench = spectrove.Benchmark(spectrove.BenchmarkContract.from_dict(keys), root)
    assert 0.82 < bench.run("physics")["physics"].scores["coverage"] < 0.96
