"""A contract in one step, from saved and simulated splits."""

import secrets
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import spectrove
from spectrove import Benchmark

SPLITS = {"train": "train", "test": "test"}
AXIS = 6046 + np.arange(12) / 1000


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scans(seed, count=24):
    rng = np.random.default_rng(seed)
    ppm = rng.permutation(np.linspace(1, 9, count))
    scan = ppm[:, None] * np.hanning(12) + rng.normal(0, 0.05, (count, 12))
    variables = {
        "scan": (("n", "wavenumber"), scan, {"units": "V"}),
        "ppm": ("n", ppm, {"units": "ppm"}),
        "grade": ("n", np.where(ppm > 5, "rich", "lean")),
        "step": ("n", (ppm // 4).astype(int)),
        "day": ("n", np.datetime64("2024-01-01", "s") + 86400 * (10 * seed + np.arange(count) % 6)),
    }
    return xr.Dataset(variables, {"wavenumber": AXIS, "n": range(count)})


def save(labels="ppm", edit=lambda dataset: dataset):
    for seed, role in enumerate(SPLITS):
        spectrove.save(edit(scans(seed)), role, role=role, inputs="scan", labels=labels)


def test_matrices_have_their_columns_in_the_order_that_was_named():
    for seed, role in enumerate(SPLITS):
        dataset = scans(seed).assign(twice=lambda held: 2 * held.ppm)
        spectrove.save(dataset, role, role=role, inputs=["step", "scan"], labels=["twice", "ppm"])
    bench = Benchmark.from_datasets("cells", **SPLITS, baselines=[])
    assert list(bench.contract.features) == ["step", "scan"]
    report = bench.score(np.c_[dataset.twice, dataset.ppm] + [1, 4])
    assert [report.scores[key] for key in ("mae", "mae_twice", "mae_ppm")] == pytest.approx(
        [2, 1, 4]
    )
    assert report.units["mae_ppm"] == "ppm"


@pytest.mark.parametrize(("by", "other"), [("value", "2.5"), ("decade", "1 to 10")])
def test_records_that_lack_a_breakdowns_value_are_one_group(by, other):
    save(edit=lambda held: held.assign(age=held.ppm.where(held.n % 4 == 0) * 0 + 2.5))
    breakdowns = [{"variable": "age", "by": by}]
    bench = Benchmark.from_datasets("cells", **SPLITS, baselines=[], breakdowns=breakdowns)
    groups = bench.score(scans(1).ppm.values).breakdowns["age"]
    assert {label: group.count for label, group in groups.items()} == {other: 6, "missing": 18}


def test_the_contract_is_pinned_kept_and_scored_with_skill_and_breakdowns():
    save(edit=lambda dataset: dataset.assign_attrs(split_by="day").rename(n="record"))
    made = Benchmark.from_datasets("cells", **SPLITS).contract
    bench = Benchmark("cells")
    assert bench.contract == made == Benchmark.from_datasets("cells", **SPLITS).contract
    assert (made.is_pinned, made.targets["ppm"].units, made.resampling.by) == (True, "ppm", "day")
    assert [baseline.name for baseline in made.baselines] == ["ridge", "pls"]
    assert set(bench.load("test")) == {"record_id", "wavenumber", "scan"}
    assert set(bench.load("train").inputs) == {"scan"}
    report = bench.score(pd.Series(scans(1).ppm.values + 0.5, bench.load("test").ids))
    assert report.scores["mae"] == pytest.approx(0.5)
    assert "2024-01-11" in str(report.breakdowns["day"])
    assert "ridge" in report.skill
    assert not bench.audit().findings
    with pytest.raises(spectrove.SpectroveError, match="replace=True"):
        Benchmark.from_datasets("cells", **SPLITS, metrics="rmse")
    Benchmark.from_datasets("cells", **SPLITS, metrics="rmse", replace=True)
    assert Benchmark("cells").contract.primary.key == "rmse"


@pytest.mark.parametrize(
    ("labels", "options", "classes", "primary"),
    [
        (["grade"], {}, ("lean", "rich"), "accuracy"),
        (["ppm", "grade"], {}, ("lean", "rich"), "mae"),
        (["step"], {}, (), "mae"),
        (["step"], {"metrics": ["macro-f1"]}, (0, 1, 2), "macro_f1"),
        (["ppm"], {"variant": "probabilistic"}, (), "crps"),
    ],
)
def test_classes_metrics_and_baselines_suit_the_labels(labels, options, classes, primary):
    save(labels)
    bench = Benchmark.from_datasets("cells", **SPLITS, **options)
    assert bench.contract.targets[labels[-1]].classes == classes
    assert bench.contract.primary.key == primary
    assert np.isfinite(bench.run("ridge")["ridge"].scores[primary])
    bench.audit()


def test_a_baseline_that_cannot_be_fitted_is_left_out(capsys):
    save(edit=lambda dataset: dataset.assign(scan=dataset.scan.where(dataset.scan < 8)))
    assert not Benchmark.from_datasets("cells", **SPLITS).contract.baselines
    assert "can't be fitted" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("edit", "options", "message"),
    [
        (lambda d: d.assign_coords(wavenumber=AXIS + 0.001), {}, "another wavenumber axis"),
        (lambda d: d.isel(wavenumber=slice(5)), {}, r"of the shape \(5,\)"),
        (lambda d: d.assign(ppm=d.ppm.assign_attrs(units="ppb")), {}, "the same units"),
        (
            lambda d: d.assign(record_id=("n", spectrove.open("train").record_id.values)),
            {},
            "share",
        ),
        (lambda d: d, {"role": "val"}, "labels are public"),
        (lambda d: d, {"labels": "step"}, "labels that every split has"),
    ],
)
def test_a_track_that_does_not_match_is_refused(edit, options, message):
    save()
    spectrove.save(
        edit(scans(2)), "lab", **{"role": "test", "inputs": "scan", "labels": "ppm"} | options
    )
    with pytest.raises(spectrove.SpectroveError, match=message):
        Benchmark.from_datasets("cells", **SPLITS, held_out={"lab": "lab"})
    assert not Path("data/contracts").exists()


def test_wrong_arguments_are_named():
    save()
    for options, message in [
        ({"test": None}, "Give a dataset's name"),
        ({"train": scans(0)}, "Give a dataset's name"),
        ({"held_out": {"val": "test"}}, "'val' is taken"),
        ({"metrics": ["mea"]}, "Did you mean 'mae'"),
        ({"inputs": "day"}, "inputs that every split has"),
        ({"breakdowns": ["dya"]}, "Did you mean 'day'"),
        ({"metric": "mae"}, "metric= is no argument"),
    ]:
        with pytest.raises(spectrove.SpectroveError, match=message):
            Benchmark.from_datasets("cells", **SPLITS | options)


def absorb(ppm, rng):
    return {"scan": ppm * np.hanning(12) + rng.normal(0, 0.05, 12)}


def test_measurements_are_a_track_of_a_simulated_benchmark(cli):
    for role in SPLITS:
        spectrove.simulate(absorb, {"ppm": (1, 9)}, name=role, records=30, role=role)
    spectrove.save(scans(2), "lab", role="test", inputs="scan", labels="ppm")
    new = ("contract", "new", "--name", "mixed", "--train", "train", "--test", "test")
    assert "Leave out the options" in cli(*new, "--units", "ppm").err
    assert cli(*new, "--held-out", "lab=lab", "--metric", "rmse").status == 0
    assert Benchmark("mixed.yaml").contract == Benchmark("mixed").contract
    assert Benchmark("mixed").contract.targets["ppm"].units == "ppm"
    assert Benchmark("mixed").run("ridge")["ridge"].tracks["lab"].scores["rmse"] < 0.2


def test_a_simulated_benchmark_is_blind_only_with_gated_labels():
    def challenge(name, **places):
        terms = {"inbox": f"{name}-inbox", "deadline": "30d"}
        return spectrove.Challenge.create(name, "cup", root="data", **terms, **places)

    def simulate(name, role, **options):
        return spectrove.simulate(
            absorb, {"ppm": (1, 9)}, name=name, records=30, role=role, **options
        )

    seed = secrets.randbits(128) | 1 << 127
    train = simulate("train", "train", seed=seed)
    Benchmark.from_datasets("open", train=train, test=simulate("test", "test"))
    with pytest.raises(spectrove.SpectroveError, match="gated=True"):
        challenge("open", private_root="private")
    test = simulate("secret", "test", seed=seed, gated=True, private_root="private")
    Benchmark.from_datasets("blind", train=train, test=test, private_root="private")
    challenge("blind", private_root="private")
    assert not Path("data/truth/secret.zarr").exists()
    public = (path.read_bytes() for path in Path("data").rglob("*") if path.is_file())
    assert not any(str(seed).encode() in content for content in public)


def test_labels_keep_the_order_in_which_they_were_named():
    save(["step", "ppm"])
    assert list(Benchmark.from_datasets("cells", **SPLITS).contract.targets) == ["step", "ppm"]


def test_a_square_input_that_one_split_transposes_is_refused():
    for role, dims in {"train": ("n", "a", "b"), "test": ("n", "b", "a")}.items():
        maps = scans(0).assign(map=(dims, np.ones((24, 3, 3))))
        spectrove.save(maps, role, role=role, inputs="map", labels="ppm")
    with pytest.raises(spectrove.SpectroveError, match="Transpose it"):
        Benchmark.from_datasets("cells", **SPLITS)


def test_a_clear_difference_in_a_score_with_no_better_direction_is_no_tie():
    save()
    bench = Benchmark.from_datasets("cells", **SPLITS, baselines=[], variant="probabilistic")
    narrow, wide = ((scans(1).ppm.values, np.full(24, std)) for std in (1, 2))
    rows = {line.split()[0]: line for line in str(bench.compare(narrow, wide)).splitlines() if line}
    assert rows["crps"].endswith("A is better")
    assert rows["interval_width"].endswith("they differ")
    assert rows["coverage"].endswith("a tie")
