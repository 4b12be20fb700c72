"""The emulation challenge's scores and ranking."""

import functools
import json

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scored_samples import records, store

import spectrove
from spectrove.api.rankings import rank
from spectrove.atmosphere.variable_names import FUNCTIONS
from spectrove.contracts.derived import like
from spectrove.contracts.lookup import find_contract, keep_contract
from spectrove.contracts.pins import pinned
from spectrove.datasets.reader import StoredDataset
from spectrove.errors import InputError
from spectrove.io.roots import root_at
from spectrove.scoring.report import Report

WAVELENGTH = np.arange(900.0, 2500, 5)
SPECTRUM = ("record", "wavelength")
RHO = 0.3 + 0.2 * np.sin(WAVELENGTH / 200)
SUN = np.linspace(10, 60, 300)
TRUE = np.random.default_rng(8).uniform(0.2, 0.5, (300, 6, len(WAVELENGTH)))
GUESS = (TRUE * np.random.default_rng(9).normal(1.001, 0.002, TRUE.shape)).astype("float32")


def parts(functions):
    path, direct, diffuse, albedo, up_direct, up_diffuse = functions.astype(float).swapaxes(0, 1)
    ground = direct * np.cos(np.radians(SUN))[:, None] + diffuse
    return path, ground * (up_direct + up_diffuse), albedo


def radiance(functions):
    path, reaching, albedo = parts(functions)
    return path + reaching * RHO / (np.pi * (1 - albedo * RHO))


RADIANCE = radiance(TRUE).astype("float32")
RADIANCE[:100, 3] = np.nan


def spectrum(scenario, functions):
    """The challenge's definition, term by term."""
    if scenario == "b":
        return 100 * np.nanmean(abs(radiance(functions) - RADIANCE) / RADIANCE, axis=0)
    path, reaching, albedo = parts(functions)
    retrieved = np.pi * (RADIANCE - path) / (reaching + np.pi * (RADIANCE - path) * albedo)
    errors = 100 * np.nanmean(abs(retrieved - RHO) / RHO, axis=0)
    for low, high in [(931, 945), (1100, 1160), (1300, 1500), (1750, 1980), (2420, 9999)]:
        errors[(low < WAVELENGTH) & (high > WAVELENGTH)] = np.nan
    return errors


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = root_at(tmp_path_factory.mktemp("tables"))
    truth = records(
        300, PARM2=("record", SUN), radiance=(SPECTRUM, RADIANCE), reflectance=("wavelength", RHO)
    )
    store(root, "table", truth.assign_coords(wavelength=WAVELENGTH), ["PARM2"])
    for track in ("a1", "b1"):
        contract = like(find_contract(f"rtm-{track}"), f"amlec-{track}", {"test": "table"})
        keep_contract(pinned(contract, functools.partial(StoredDataset, root)), root)
    return root


def write(path, functions, runtime=1.5):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file["LUTdata"], file.attrs["runtime"] = functions.reshape(300, -1), runtime
    return path


@pytest.mark.parametrize("scenario", ["a", "b"])
def test_the_error_and_its_spectrum_follow_the_challenges_definition(root, tmp_path, scenario):
    report = spectrove.score(f"amlec-{scenario}1", write(tmp_path / "p.h5", GUESS), root=root)
    expected = spectrum(scenario, GUESS)
    assert report.scores["mre_pct"] == pytest.approx(np.nanmean(expected), rel=1e-6)
    ours = np.array(report.curves["mre_pct"].values, float)
    assert ours == pytest.approx(expected, rel=1e-5, nan_ok=True)
    assert report.intervals["mre_pct"][0] < report.value < report.intervals["mre_pct"][1]
    assert (report.runtime_s, report.tracks["test"].left_out) == (1.5, 100)

    blocks = xr.Dataset({name: (SPECTRUM, GUESS[:, at]) for at, name in enumerate(FUNCTIONS)})
    assert spectrove.score(f"amlec-{scenario}1", blocks, root=root, runtime=1.5) == report


@pytest.mark.parametrize("scenario", ["a", "b"])
def test_the_truth_scores_zero_but_for_the_rounding_of_the_stored_radiance(
    root, tmp_path, scenario
):
    score = spectrove.score(f"amlec-{scenario}1", write(tmp_path / "p.h5", TRUE), root=root).value
    assert score == pytest.approx(np.nanmean(spectrum(scenario, TRUE)), rel=1e-4)
    assert score < 1e-4


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("function", range(6))
def test_a_value_that_is_no_number_cannot_improve_a_score(root, tmp_path, function, value):
    def scored(wavelength):
        spoilt = GUESS.copy()
        spoilt[7, function, wavelength == WAVELENGTH] = value
        return spectrove.score("amlec-a1", write(tmp_path / "p.h5", spoilt), root=root).value

    assert scored(1400) == scored(0)
    with pytest.raises(InputError, match=r"1 of 300 records \(id-000007\)"):
        scored(1300)


def test_a_distribution_has_the_error_of_its_centre(root):
    contract = find_contract("amlec-a1", spectrove.Context.at(root))
    means = xr.Dataset({name: (SPECTRUM, GUESS[:, at]) for at, name in enumerate(FUNCTIONS)})
    expected = spectrove.score(contract, means, root=root).value
    normal = means.assign({f"{name}_std": means[name] for name in FUNCTIONS})
    for given in (normal, means * xr.DataArray([0.5, 1, 3], {"quantile": [0.1, 0.5, 0.9]})):
        report = spectrove.score(contract.replace(variant="probabilistic"), given, root=root)
        assert report.value == pytest.approx(expected, rel=1e-5)


def test_a_file_of_the_other_track_is_refused(root, tmp_path):
    ours, other = (write(tmp_path / f"net_{track}.h5", GUESS) for track in ("A1", "A2"))
    with pytest.raises(InputError, match="named for track A2, and amlec-a1 is track A1"):
        spectrove.score("amlec-a1", other, root=root)
    with pytest.raises(InputError, match="named for track A2"):
        spectrove.compare("amlec-a1", ours, other, root=root)
    with pytest.raises(InputError, match="runtime as '-3'"):
        spectrove.score("amlec-a1", ours, root=root, runtime=-3)
    with pytest.raises(InputError, match="is not a report"):
        Report.from_json(ours)


@pytest.mark.parametrize("grid", [WAVELENGTH + 1, WAVELENGTH[::-1], WAVELENGTH.astype(str)])
def test_another_wavelength_grid_is_refused(root, grid):
    blocks = {name: (SPECTRUM, GUESS[:, at]) for at, name in enumerate(FUNCTIONS)}
    ids = StoredDataset(root, "table")["record_id"].read()
    with pytest.raises(InputError, match="another wavelength grid"):
        spectrove.score(
            "amlec-a1",
            xr.Dataset(blocks, {"wavelength": grid, "record_id": ("record", ids)}),
            root=root,
        )


def reports(table):
    return [
        Report(
            contract=f"amlec-{track}",
            contract_version="1.0.0",
            contract_hash=track,
            split="test",
            primary="mre_pct",
            scores={"mre_pct": float(value)},
            model=model,
        )
        for model, values in table.items()
        for track, value in zip(("a1", "a2", "b1", "b2"), values, strict=True)
        if not np.isnan(value)
    ]


def test_rank_reproduces_the_final_leaderboard(shared, tmp_path, cli):
    table = pd.read_csv(shared / "rtm/checks/amlec_final_leaderboard.csv", index_col="model")
    for number, each in enumerate(reports(table.filter(like="mre_").T.to_dict("list"))):
        each.replace(runtime_s=float(table.runtime_s[each.model])).write(
            tmp_path / f"{number}.json"
        )
    ours = pd.DataFrame(cli("rank", *tmp_path.iterdir(), "--json").json["standings"])
    columns = ["score", "runtime_s", "rank"]
    pd.testing.assert_frame_equal(ours.set_index("model")[columns], table[columns])


def test_rank_reproduces_the_earlier_table():
    table = {
        "first": (0.203, 4.579, 0.657, 3.965),
        "second": (0.545, 7.693, 0.816, 7.877),
        "third": (0.998, 12.604, 1.065, 7.072),
    }
    assert [each.score for each in rank(reports(table)).standings] == [1, 2.175, 2.825]


def test_ties_share_a_place_and_missing_entries_come_last():
    table = {"x": [1] * 4, "y": [1] * 4, "z": [2, 2, 2, np.nan], "w": [3, 3, 3, np.nan]}
    standings = [(each.rank, each.score) for each in rank(reports(table)).standings]
    assert standings == [(1, 1.5), (1, 1.5), (3, 3.175), (4, 4)]


def test_reports_under_different_rules_are_not_ranked_together():
    first, second = reports({"x": [1, *[np.nan] * 3], "y": [1, *[np.nan] * 3]})
    with pytest.raises(InputError, match="differ in their split or their contract's hash"):
        rank([first, second.replace(contract_hash="edited")])
    with pytest.raises(InputError, match="Two reports are of the model 'x'"):
        rank([first, second.replace(model="x")])


def test_models_are_named_after_their_files_less_the_track(root, tmp_path, cli):
    for model, functions in {"exact": TRUE, "near": GUESS}.items():
        for track in ("A1", "B1"):
            out, contract = tmp_path / f"{model}_{track}.json", f"amlec-{track.lower()}"
            cli(
                "score", contract, write(tmp_path / "p.h5", functions), "--root", root, "--out", out
            )
    ranked = cli("rank", *tmp_path.glob("*.json"), "--json").json["standings"]
    assert [(each["model"], each["score"]) for each in ranked] == [("exact", 1), ("near", 2)]


def test_a_folder_is_ranked_though_some_of_its_entries_are_faulty(root, tmp_path, cli):
    folder = tmp_path / "scenarioA" / "predictions"
    for model, functions in {"exact": TRUE, "near": GUESS, "holes": GUESS * np.nan}.items():
        write(folder / f"{model}_A1.h5", functions)
    write(folder / "nameless_A1.h5", TRUE)
    (folder / "nameless.json").write_text(json.dumps({"name": "x"}))
    ranked = cli("rank", tmp_path, "--root", root, "--json").json
    assert [(x["model"], x["rank"]) for x in ranked["standings"]] == [("exact", 1), ("near", 2)]
    assert ["NaN" in ranked["notes"][0], "authors" in ranked["notes"][1]] == [True, True]
    assert "exact" in cli("rank", tmp_path, "--root", root).out
