"""Predictions that are matched by id: the metrics, their intervals, and what is refused."""

import allantools
import numpy as np
import pandas as pd
import pytest
import scipy.stats
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scored_samples import record_contract, records, store
from sklearn import metrics

import spectrove
from spectrove.api.shortcuts import compare
from spectrove.datasets.context import Context
from spectrove.errors import GatedError, InputError, IntegrityError
from spectrove.metrics.bootstrap import Subset
from spectrove.scoring.scorer import check_predictions, evaluate

COUNT = 3000
BREAKDOWNS = "breakdowns: [{variable: site}, {variable: y, by: decade}]"


@pytest.fixture(scope="module")
def numbers(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("numbers") / "data", np.random.default_rng(1)
    y = 10 ** rng.uniform(0, 3, COUNT)
    truth = records(COUNT, y=("record", y), site=("record", rng.choice(["a", "b"], COUNT)))
    contract = record_contract(
        root, truth, "[mae, rmse, mape, bias]", "[record]", BREAKDOWNS, "gated"
    )
    frame = pd.DataFrame({"record_id": truth.record_id, "y": y + rng.normal(0.5, 2, COUNT)})
    return root, contract, truth, frame


def test_errors_and_breakdowns_agree_with_scikit_learn(numbers):
    root, contract, truth, frame = numbers
    report = spectrove.score(contract, frame, root=root)
    y = truth.y.to_numpy()
    for scores, rows in [
        (report.scores, slice(None)),
        (report.breakdowns["site"]["b"].scores, truth.site.to_numpy() == "b"),
        (report.breakdowns["y"]["10 to 100"].scores, (y >= 10) & (y < 100)),
    ]:
        pair = y[rows], frame.y.to_numpy()[rows]
        assert [scores[name] for name in ("mae", "rmse", "mape", "bias")] == pytest.approx(
            [
                metrics.mean_absolute_error(*pair),
                metrics.root_mean_squared_error(*pair),
                100 * metrics.mean_absolute_percentage_error(*pair),
                np.mean(pair[1] - pair[0]),
            ],
            rel=1e-12,
        )


def test_the_interval_is_that_of_scipys_bootstrap(numbers):
    root, contract, truth, frame = numbers
    errors = abs(frame.y - truth.y).to_numpy()
    theirs = scipy.stats.bootstrap(
        [errors],
        np.mean,
        n_resamples=2000,
        method="percentile",
        random_state=np.random.default_rng(0),
    )
    ours = spectrove.score(contract, frame, root=root).intervals["mae"]
    assert ours == pytest.approx(theirs.confidence_interval, abs=0.35 * theirs.standard_error)


@given(seed=st.integers(0, 1000), shout=st.booleans())
def test_row_order_and_case_change_nothing(numbers, seed, shout):
    root, contract, _, frame = numbers
    other = frame.sample(frac=1, random_state=seed)
    other["record_id"] = other.record_id.str.upper() if shout else other.record_id
    assert spectrove.score(contract, other, root=root) == spectrove.score(
        contract, frame, root=root
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda frame: frame.iloc[7:], r"7 missing ids \('id-000000', .* and 4 more"),
        (lambda frame: pd.concat([frame, frame[:1]]), r"1 repeated id \('id-000000'\)"),
        (lambda frame: frame.replace("id-000002", "new"), r"1 missing .* 1 unknown id \('new'"),
        (lambda frame: frame.assign(record_id="x" + frame.record_id), "another --split"),
        (lambda frame: frame.assign(y=frame.y.mask(frame.index == 5)), r"1 of 3,000 .*id-000005"),
        (lambda frame: frame.assign(y=np.inf), "infinite values in 3,000"),
    ],
)
def test_faults_are_refused_with_or_without_the_truth(numbers, tmp_path, spoil, message):
    root, contract, _, frame = numbers
    with pytest.raises(InputError, match=message):
        spectrove.score(contract, spoil(frame), root=root)
    with pytest.raises(InputError, match=message):
        check_predictions(contract, spoil(frame), "test", Context.at(root, private_root=tmp_path))


def test_a_file_is_checked_and_hashed_where_its_truth_is_out_of_reach(numbers, tmp_path):
    root, contract, _, frame = numbers
    public = Context.at(root, private_root=tmp_path)
    with pytest.raises(GatedError):
        spectrove.score(contract, frame, root=public)
    digest = check_predictions(contract, frame, "test", public)
    assert digest == spectrove.score(contract, frame, root=root).predictions_hash
    assert digest != check_predictions(contract, frame.assign(y=frame.y + 1e-9), "test", public)


def test_a_secret_subset_scores_just_its_records_and_tells_no_more(numbers):
    root, contract, truth, frame = numbers

    def scored(errors, key):
        wrong = frame.assign(y=truth.y + errors)
        return evaluate(contract, wrong, "test", Context.at(root), subset=Subset(0.3, key)).report

    report = scored(np.ones(COUNT), b"key")
    assert report.scores["n_records"] == pytest.approx(0.3 * COUNT, rel=0.03)
    assert not report.breakdowns
    singles = {round(scored(np.eye(1, COUNT, row)[0], b"key").value, 12) for row in range(12)}
    assert singles == {0, round(1 / report.scores["n_records"], 12)}
    assert scored(np.arange(COUNT), b"key").value != scored(np.arange(COUNT), b"other").value


def test_pairing_tells_apart_what_separate_intervals_cannot(numbers):
    root, contract, truth, frame = numbers
    worse = frame.assign(y=frame.y + 0.01 * np.sign(frame.y - truth.y))
    mae = compare(contract, frame, worse, root=root).differences["mae"]
    assert (mae.better, mae.difference) == ("a", pytest.approx(-0.01))
    assert mae.interval == pytest.approx((-0.01, -0.01), rel=0.1)
    assert compare(contract, frame, frame, root=root).differences["mae"].better == "tie"


@pytest.mark.parametrize("changed", ["x", "y"])
def test_data_that_differs_from_the_pins_is_refused(tmp_path, changed):
    truth = records(5, y=("record", np.ones(5)))
    contract = record_contract(tmp_path, truth, "[mae]")
    store(tmp_path, "own-test", truth.assign(unused=truth.y), ["x"])
    assert spectrove.score(contract, truth[["y"]], root=tmp_path).value == 0
    store(tmp_path, "own-test", truth.assign({changed: truth[changed] + 1}), ["x"])
    with pytest.raises(IntegrityError, match="own pins"):
        spectrove.score(contract, truth[["y"]], root=tmp_path)


def test_a_contract_that_misdescribes_its_dataset_is_refused(tmp_path):
    truth = records(5, y=(("record", "sample"), np.ones((5, 3))))
    with pytest.raises(InputError, match="Correct the contract's outputs"):
        spectrove.score(record_contract(tmp_path, truth, "[mae]"), truth.y[:, 0], root=tmp_path)


def test_other_units_are_converted_or_refused(tmp_path):
    truth = records(5, y=("record", np.full(5, 280.0)))
    contract = record_contract(tmp_path, truth, "[mae]")
    report = spectrove.score(contract, (truth.y - 273.15).assign_attrs(units="degC"), root=tmp_path)
    assert report.value == pytest.approx(0, abs=1e-12)
    assert "y was converted from degC to K." in report.notes
    with pytest.raises(InputError, match="gives y in 'm'"):
        spectrove.score(contract, truth.y.assign_attrs(units="m"), root=tmp_path)


def test_auroc_agrees_with_scikit_learn_on_ties_and_groups(tmp_path):
    rng = np.random.default_rng(2)
    label, site = rng.integers(2, size=400).astype("int8"), rng.choice(["a", "b"], 400)
    truth = records(400, label=("record", label), site=("record", site))
    contract = record_contract(
        tmp_path, truth, "[{kind: auroc, label: label}]", more="breakdowns: [{variable: site}]"
    )
    guess = np.round(label + rng.normal(size=400))
    report = spectrove.score(contract, truth.assign(y=("record", guess)), root=tmp_path)
    assert report.value == pytest.approx(metrics.roc_auc_score(label, guess), rel=1e-12)
    assert report.breakdowns["site"]["a"].scores["auroc"] == pytest.approx(
        metrics.roc_auc_score(label[site == "a"], guess[site == "a"]), rel=1e-12
    )
    assert report.intervals["auroc"][0] < report.value < report.intervals["auroc"][1]
    assert report.ideal == 1


def test_allan_deviations_agree_with_allantools_at_any_interval(tmp_path):
    rng = np.random.default_rng(3)
    errors = rng.normal(size=(4, 40)).cumsum(axis=1)
    truth = records(
        160,
        y=("record", np.repeat([50.1, 60, 70, 80], 40)),
        series=("record", np.repeat(np.arange(4), 40)),
        time=("record", np.tile(2.5 * np.arange(40), 4)),
    )
    lengths = sorted({int(m) for m in np.geomspace(1, 20, 20)} - {20})
    taus = 2.5 * np.array(lengths)
    theirs = np.mean([allantools.oadev(e, 0.4, "freq", taus)[1] for e in errors], axis=0)
    frozen = f"{{kind: allan-improvement, frozen: {{test: {(3 * theirs).tolist()}}}}}"
    contract = record_contract(
        tmp_path,
        truth,
        f"[{frozen}, allan-shortest, allan-longest]",
        more="resampling: {by: series}",
    )
    scores = spectrove.score(contract, truth.y + errors.ravel(), root=tmp_path).scores
    assert scores["adev_taus_s"] == taus.tolist()
    assert scores["adev_curve"] == pytest.approx(theirs, rel=1e-9)
    assert (scores["allan_shortest"], scores["allan_longest"]) == pytest.approx(theirs[[0, -1]])
    assert (scores["allan_improvement"], scores["n_series"]) == (pytest.approx(9), 4)

    constant = spectrove.score(contract, xr.full_like(truth.y, 0.3), root=tmp_path)
    assert constant.value is None
    assert "constant in each series" in constant.notes[1]
    assert "only 4 independent records" in constant.notes[0]


@pytest.fixture(scope="module")
def spectra(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("spectra"), np.random.default_rng(4)
    y = rng.gamma(2, size=(1100, 2001)).round(1).astype("float32")
    truth = records(1100, y=(("record", "sample"), y))
    peak = "{kind: peak-rmse, quantile: 0.9}"
    contract = record_contract(root, truth, f"[rmse, {peak}]", "[record, sample]")
    guess = (truth.y * rng.uniform(0.5, 1.5, y.shape)).astype("float32")
    return root, contract, y, guess, spectrove.score(contract, guess, root=root)


def test_spectral_errors_pool_all_points(spectra):
    _, _, y, guess, report = spectra
    errors = guess.to_numpy().astype(float) - y
    peaks = y >= np.quantile(y, 0.9, axis=1, keepdims=True)
    assert report.scores["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-12)
    assert report.scores["peak_rmse"] == pytest.approx(np.sqrt(np.mean(errors[peaks] ** 2)))


@pytest.mark.parametrize(("rows", "dtype"), [(37, "float64"), (700, "float32")])
def test_chunks_order_and_type_of_spectra_change_nothing(spectra, tmp_path, rows, dtype):
    root, contract, _, guess, report = spectra
    shuffled = guess.isel(record=np.random.default_rng(rows).permutation(1100)).astype(dtype)
    shuffled.to_dataset(name="y").to_netcdf(
        tmp_path / "guess.nc", engine="h5netcdf", encoding={"y": {"chunksizes": (rows, 2001)}}
    )
    assert spectrove.score(contract, tmp_path / "guess.nc", root=root) == report
