"""SPEKTRAN's dataset files."""

import json
import subprocess

import h5py
import numpy as np
import pytest
import xarray as xr
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from peer import needs_spektran, program

import spectrove
from spectrove import export, import_datasets, shipped

# A shipped recipe of each kind, and what makes it small.
KINDS = {
    "ch4-t1-test-v0": {"n_records": 7, "n_points": 200},
    "ch4-t4-val-v0": {"n_records": 3},
    "ch4-t5-test-v1": {"n_series": 3, "n_scans_per_series": 4, "n_points": 200},
    "ch4-t6-test-v0": {"n_records_in_dist": 3, "n_records_ood": 2, "n_points": 200},
    "ch4-ndir-train-v0": {"n_records": 6},
    "ch4-h2o-t8-train-v0": {"n_records": 4, "n_points": 200},
    "ch4-t9-test-v0": {"n_records": 4, "n_points": 200},
}


def small_recipe(folder, like, **changes):
    recipe = yaml.safe_load((shipped.RECIPES / f"gas/{like}.yaml").read_text())
    recipe |= KINDS[like] | {"dataset_id": f"my-{like}"} | changes
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe, sort_keys=False))
    return folder / "recipe.yaml"


@pytest.mark.parametrize("like", KINDS)
@settings(max_examples=2)
@given(seed=st.integers(0, 2**31))
def test_import_after_export_changes_no_value(tmp_path_factory, like, seed):
    folder = tmp_path_factory.mktemp("exchange")
    root, name = folder / "root", f"my-{like}"
    built = spectrove.build(small_recipe(folder, like, master_seed=seed), root=root)
    export([name], folder / "out.h5", root)
    (imported,) = import_datasets(folder / "out.h5", root, name="again").manifests
    assert imported.digest == built.digest
    truths = (spectrove.open(each, root=root, truth=True) for each in (name, "again"))
    xr.testing.assert_equal(*truths)


def write_file(path, records=3, **attrs):
    """As SPEKTRAN lays a file out, with record k at k + 1 ppm and a scan that is k throughout."""
    with h5py.File(path, "w") as file:
        for k in range(records):
            group = file.create_group(f"records/id-{k}")
            group.create_dataset(
                "raw_scan", data=np.full(8, k, "f8"), compression="gzip" if k == 1 else None
            )
            sampled = {
                "etalons": [{"phase_rad": 0.5}] * k,
                "detector": {"adc_bits": 14, "type": "x"},
            }
            meta = {
                "technique": "TDLAS-DA",
                "labels": {"species": [{"molecule": "CH4", "concentration_ppm": k + 1}]},
                "provenance": {"random_seed": min(k, 1), "noise_config": {"sampled": sampled}},
            }
            group.attrs["meta"] = json.dumps(meta)
        file.attrs.update({"n_records": records} | attrs)
    return path


def test_a_time_series_keeps_its_order(tmp_path):
    order = json.dumps(["id-2", "id-1", "id-0"])
    file = write_file(tmp_path / "my drift (train).h5", record_order=order, scan_interval_s=0.5)
    import_datasets(file, tmp_path / "root")
    dataset = spectrove.open("my-drift-train", root=tmp_path / "root")
    assert dataset.raw_scan[:, 0].values.tolist() == [2, 1, 0]
    assert dataset.concentration_ppm.values.tolist() == [3, 2, 1]
    assert dataset.series.values.tolist() == [0, 0, 1]
    assert dataset.time.values.tolist() == [0, 0.5, 0]
    sampled = spectrove.open(
        "my-drift-train", root=tmp_path / "root", truth=True
    ).instrument_parameters
    assert sampled.parameters == [
        "detector.adc_bits",
        "etalons[0].phase_rad",
        "etalons[1].phase_rad",
    ]
    np.testing.assert_array_equal(sampled[1], [14, 0.5, np.nan])


def test_test_truth_is_gated_and_exported_only_by_name(tmp_path, cli):
    root = ["--root", tmp_path / "root"]
    done = cli("import", write_file(tmp_path / "ch4-t1-test-v0.h5"), *root, "--json")
    name = "imported-ch4-t1-test-v0"
    assert [(each["name"], each["truth_access"]) for each in done.json["datasets"]] == [
        (name, "gated")
    ]
    assert "concentration_ppm" not in spectrove.open(name, root=tmp_path / "root")
    assert "left out" in cli("export", name, "--out", tmp_path / "public.h5", *root).out
    cli("export", f"truth/{name}", "--out", tmp_path / "whole.h5", *root)
    for file, has_truth in (("public.h5", False), ("whole.h5", True)):
        for secret in (b"concentration_ppm", b"adc_bits"):
            assert (secret in (tmp_path / file).read_bytes()) == has_truth
    assert cli("import", tmp_path / "public.h5", *root).status == 0
    assert "shipped" in cli("import", tmp_path / "whole.h5", "--name", "ch4-t1-test-v0", *root).err


def test_the_same_name_with_other_content_needs_replace(tmp_path, cli):
    arguments = ["import", tmp_path / "mine.h5", "--root", tmp_path / "root"]
    write_file(tmp_path / "mine.h5")
    assert cli(*arguments).status == 0
    write_file(tmp_path / "mine.h5", created_utc="later")
    assert "--replace" in cli(*arguments).err
    assert cli(*arguments, "--replace").status == 0


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("s-train", "train"),
        ("my-training", "train"),
        ("latest_val", "val"),
        ("a-test-1", "test"),
        ("train-rig-test", "test"),
        ("test-rig-train", "train"),
        ("t3-heldout", "test"),
        ("t3-val-heldout", "val"),
        ("my-holdout", "test"),
        ("held_out", "test"),
        ("train-heldout", "test"),
        ("holdout-rig-train", "train"),
        ("contest", "train"),
        ("private-dev-testbed", "train"),
        ("threshold-outliers", "train"),
    ],
)
def test_build_and_import_give_a_name_one_role(tmp_path, cli, name, role):
    recipe = small_recipe(tmp_path, "ch4-t1-test-v0", dataset_id=name)
    file = write_file(tmp_path / f"{name}.h5")
    for command, path in [("build", recipe), ("import", file)]:
        assert cli(command, path, "--root", tmp_path / command).out.split()[:2] == [name, role]
        public = spectrove.open(name, root=tmp_path / command)
        assert ("concentration_ppm" in public) == (role != "test")


def test_a_stated_role_wins_and_the_gas_is_public(tmp_path, cli):
    recipe = small_recipe(tmp_path, "ch4-t1-test-v0", dataset_id="my-holdout", role="test")
    file, root = write_file(tmp_path / "train-val.h5"), tmp_path / "root"
    for arguments in (["build", recipe], ["import", file, "--role", "test"]):
        (dataset,) = cli(*arguments, "--root", root, "--json").json["datasets"]
        public = spectrove.open(dataset["name"], root=root)
        assert (dataset["role"], public.molecule) == ("test", "CH4")
        assert "concentration_ppm" not in public


def test_a_split_without_predictions_is_refused(tmp_path, cli):
    done = cli("export", "ch4-t1-val-v0", "--split", "val", "--out", tmp_path / "a.h5")
    assert "--split goes with --predictions" in done.err


def with_label(text):
    def spoil(file):
        attrs = file["records/id-1"].attrs
        attrs["meta"] = attrs["meta"].replace(
            '"concentration_ppm": 2', f'"concentration_ppm": {text}'
        )

    return spoil


def replacing(key, value):
    def spoil(file):
        file.pop(key, None)
        if value is not None:
            file[key] = value

    return spoil


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (replacing("records/id-2", None), "has 2 records, and says that it has 3"),
        (replacing("records/id-2/raw_scan", None), "no raw_scan in /records/id-2"),
        (replacing("records/id-2/raw_scan", np.zeros(9)), "shape (9,)"),
        (replacing("records/id-2/raw_scan", h5py.ExternalLink("a.h5", "b")), "other files"),
        (replacing("records/id-2/raw_scan", np.r_[np.zeros(7), np.nan]), "id-2 is not finite"),
        (replacing("records/id-0/raw_scan", np.full(8, 1e300)), "id-0 is not finite"),
        (lambda file: file.attrs.update(scan_interval_s=np.nan), "time of the record id-0"),
        (with_label("NaN"), "meta of /records/id-1"),
        (with_label("1e999"), "meta of /records/id-1"),
        (lambda file: file["records/id-1"].attrs.pop("meta"), "meta of /records/id-1"),
        (lambda file: file["records/id-1"].attrs.update(meta="{}"), "differs from the first"),
        (lambda file: file.attrs.update(record_order='["id-0"]'), "record_order differs"),
        (lambda file: file.move("records/id-0", "records/=1+1"), "has the id '=1+1'"),
        (lambda file: file.move("records", "other"), "or a SPEKTRAN dataset (HDF5 with /records)"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, cli, spoil, message):
    with h5py.File(write_file(tmp_path / "mine.h5"), "a") as file:
        spoil(file)
    assert message in cli("import", tmp_path / "mine.h5", "--root", tmp_path / "root").err
    assert not (tmp_path / "root").exists()


def run_spektran(*arguments):
    command = [program("python"), "-m", "spektran.benchmark.evaluate", *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["scores"]


@needs_spektran
@pytest.mark.parametrize(
    ("task", "baseline"),
    [
        ("T1-concentration", "ridge"),
        ("T2-denoising", "wing-poly"),
        ("T3-generalization", "ridge"),
        ("T4-wms-concentration", "ridge"),
        ("T5-drift-compensation", "moving-average"),
        ("T6-ood-instrument", "mahalanobis"),
        ("T7-cross-modality", "planck-bridge"),
        ("T8-multispecies", "ridge"),
        ("T9-temperature", "ridge"),
    ],
)
def test_spektrans_evaluator_agrees_with_our_report(built, cli, tmp_path, task, baseline):
    contract = spectrove.BenchmarkContract.from_yaml(
        shipped.CONTRACTS / f"ch4-{task[:2].lower()}-v0.yaml"
    )
    root = ["--root", built(*contract.datasets())]
    out = tmp_path / ("p.h5" if task == "T2-denoising" else "p.csv")
    assert cli("baseline", baseline, task, "--out", out, *root).status == 0
    assert cli("export", contract.test.dataset, "--out", tmp_path / "t.h5", *root).status == 0
    ours = cli("score", task, out, *root, "--json").json["scores"]
    theirs = run_spektran("--task", task, "--truth", tmp_path / "t.h5", "--predictions", out)
    common = ours.keys() & theirs.keys() - {"adev_curve"}
    assert contract.primary.key in common
    for key in common:
        # SPEKTRAN leaves out the last term of the Allan deviation's estimator.
        tolerance = 5e-3 if key.startswith("adev") else 1e-6
        assert ours[key] == pytest.approx(theirs[key], rel=tolerance), key
