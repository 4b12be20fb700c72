"""Importing and exporting the AMLEC challenge's files."""

import shutil

import h5py
import numpy as np
import pytest
import xarray as xr
import yaml
from amlec_files import FUNCTIONS, GRIDS, NAMES, save, table
from amlec_files import folder as folder
from hypothesis import given, settings
from hypothesis import strategies as st
from servers import web  # noqa: F401

import spectrove
from spectrove import export, import_datasets, shipped
from spectrove.catalogs.index import list_contents
from spectrove.errors import InputError, StorageError
from spectrove.io.local import LocalRoot
from spectrove.io.roots import root_at


@pytest.fixture(scope="module")
def root(folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("imported") / "root"
    import_datasets(folder, path)
    return path


def digests(imported):
    return {each.description.name: each.digest for each in imported.manifests}


def assert_same_values(name, root, other_name, other_root, truth):
    one = spectrove.open(name, root=root, truth=truth)
    # The challenge's truth has no place for the functions behind the radiance.
    one = one.drop_vars(FUNCTIONS if truth else [], errors="ignore")
    xr.testing.assert_equal(one, spectrove.open(other_name, root=other_root, truth=truth))


@pytest.mark.parametrize("track", ["A1", "A2", "B1", "B2"])
def test_the_truth_scores_zero_under_the_imported_contracts(folder, root, track):
    file = folder / f"scenario{track[0]}/predictions/truth_{track}.h5"
    assert spectrove.score(f"amlec-{track.lower()}", file, root=root).scores["mre_pct"] < 1e-3


def test_a_folder_is_ranked_as_it_stands(folder, root, cli, tmp_path):
    shutil.copytree(folder, tmp_path / "entries")
    save(tmp_path / "entries/scenarioA/predictions/guess_A1.h5", table("A", 12, 9)[0])
    standings = cli("rank", tmp_path / "entries", "--root", root, "--json").json["standings"]
    assert [(each["model"], each["rank"]) for each in standings] == [("truth", 1), ("guess", 2)]


def test_truth_is_gated_and_no_address_is_kept(folder, root):
    assert "radiance" not in spectrove.open("amlec-a-interp", root=root)
    assert not (root / "truth").exists()
    files = [path for base in (root, root.with_suffix(".private")) for path in base.rglob("*")]
    assert not any(folder.name.encode() in path.read_bytes() for path in files if path.is_file())


@settings(max_examples=8)
@given(
    flip=st.booleans(),
    spelling=st.sampled_from(["LUTheader", "LUTHeader"]),
    records=st.integers(10, 40),
)
def test_a_training_file_either_way_round(tmp_path_factory, flip, spelling, records):
    base, (data, header) = tmp_path_factory.mktemp("train"), table("A", records)
    file = save(base / "table.h5", data, header, flip=flip, spelling=spelling)
    import_datasets(file, base / "root")
    dataset = spectrove.open(f"amlec-a-train-{records}", root=base / "root")
    np.testing.assert_array_equal(np.hstack([dataset[name] for name in FUNCTIONS]), data)
    np.testing.assert_array_equal(dataset[NAMES["A"].split(",")].to_array().T, header)
    np.testing.assert_array_equal(dataset.wavelength, GRIDS["A"])


def test_from_a_web_server_and_file_by_file(folder, root, web, tmp_path):  # noqa: F811
    local = import_datasets(folder, root)  # A second import changes nothing.
    shutil.copytree(folder, web.folder / "amlec")
    assert digests(import_datasets(f"{web.url}/amlec", tmp_path / "web")) == digests(local)
    single = import_datasets(folder / "scenarioB/reference/refExtrap.h5", tmp_path / "one")
    assert [each.name for each in single.contracts] == ["amlec-b2"]
    assert_same_values("amlec-b-extrap", root, "amlec-b-extrap", tmp_path / "one", truth=True)


def test_a_training_table_may_follow_the_truth(folder, tmp_path):
    root = root_at(tmp_path / "root")
    import_datasets(folder / "scenarioA/reference/refInterp.h5", root)
    import_datasets(folder / "scenarioA/train/train500.h5", root)
    assert len(spectrove.load("amlec-a1", "train", root).ids) == 20


def test_a_participant_has_inputs_and_no_contracts(folder, cli, tmp_path):
    shutil.copytree(folder, tmp_path / "public", ignore=shutil.ignore_patterns("ref*p.h5"))
    done = cli("import", tmp_path / "public/scenarioA", "--root", tmp_path / "root", "--json")
    assert [each["records"] for each in done.json["datasets"]] == [20, 12, 12]
    assert done.json["contracts"] == []
    inputs = spectrove.open("amlec-a-interp", root=tmp_path / "root")
    np.testing.assert_allclose(inputs.O3STR, table("A", 12, 1)[1][:, 0], rtol=1e-5)


def test_export_leaves_gated_truth_out_unless_it_is_named(root, cli, tmp_path):
    names = ["amlec-a-train-500", "amlec-a-interp", "amlec-a-extrap"]
    done = cli("export", *names, "--out", tmp_path / "public", "--root", root, "--json")
    assert done.json["left_out"] == ["truth/amlec-a-interp", "truth/amlec-a-extrap"]
    written = {path.name for path in (tmp_path / "public").rglob("*.*")}
    assert written == {"train20.h5", "refInterp.csv", "refExtrap.csv"}
    inputs = np.loadtxt(tmp_path / "public/scenarioA/reference/refInterp.csv", delimiter=",")
    np.testing.assert_array_equal(inputs, table("A", 12, 1)[1].T)
    assert "exists" in cli("export", names[0], "--out", tmp_path / "public", "--root", root).err
    assert "truth/" in cli("export", names[1], "--out", tmp_path / "x.h5", "--root", root).err
    for name in names[1:]:
        assert not cli("export", f"truth/{name}", "--out", tmp_path / "all", "--root", root).status
    import_datasets(tmp_path / "all", tmp_path / "again")
    for name in names[1:]:
        assert_same_values(name, root, name, tmp_path / "again", truth=True)


def test_import_after_export_changes_no_value_of_our_tables(tmp_path):
    ranges = {"CO2MX": [380, 480], "H2OSTR": [1, 3], "VIS": [0.1, 0.5], "ASTMX": [0.5, 1.7]}
    ranges |= {"PARM2": [10, 60], "OBSZEN": [0, 15], "PARM1": [0, 180]}
    recipe = {"generator": "atmosphere", "scenario": "B", "n_records": 3, "master_seed": 1}
    test = {"dataset_id": "my-interp", "role": "test", "surface": {"base": 0.2}}
    for own in ({"dataset_id": "my-train"}, test):
        text = yaml.safe_dump(recipe | own | {"parameters": ranges}, sort_keys=False)
        (tmp_path / "recipe.yaml").write_text(text)
        spectrove.build(tmp_path / "recipe.yaml", root=tmp_path / "root")
    export(["my-train", "my-interp"], tmp_path / "out", tmp_path / "root")
    with h5py.File(tmp_path / "out/scenarioB/train/train3.h5") as file:
        assert (file["LUTdata"].shape, file["wvl"].shape) == ((3, 6 * 2381), (1, 2381))
        assert file["LUTheader"].attrs["varnames"].decode().split(",") == list(ranges)
    import_datasets(tmp_path / "out", tmp_path / "again")
    for ours, theirs, truth in [
        ("my-train", "amlec-b-train-3", False),
        ("my-interp", "amlec-b-interp", False),
        ("my-interp", "amlec-b-interp", True),
    ]:
        assert_same_values(ours, tmp_path / "root", theirs, tmp_path / "again", truth)


@pytest.mark.parametrize(
    ("name", "extrapolate", "file"),
    [("wide", True, "refExtrap.csv"), ("no-extrapolation", False, "refInterp.csv")],
)
def test_the_recipe_and_not_the_name_gives_the_exported_track(tmp_path, name, extrapolate, file):
    recipe = yaml.safe_load(shipped.recipe_files()["rtm-a-extrap"].read_text())
    spectrove.build(
        recipe | {"dataset_id": name, "n_records": 4, "extrapolate": extrapolate}, tmp_path
    )
    export(name, tmp_path / "out", tmp_path)
    assert [path.name for path in tmp_path.glob("out/**/*.csv")] == [file]


def test_shuffled_predictions_are_exported_in_the_order_of_the_test_inputs(root, cli, tmp_path):
    data, ids = table("A", 12, 1)[0], spectrove.open("amlec-a-interp", root=root).record_id
    blocks = dict(zip(FUNCTIONS, np.split(data, 6, axis=1), strict=True))
    arrays = {name: (("record", "wavelength"), each) for name, each in blocks.items()}
    dataset = xr.Dataset(arrays, {"record_id": ("record", ids.values)}, {"runtime": 2.5})
    dataset.isel(record=slice(None, None, -1)).to_netcdf(tmp_path / "p.nc")
    out = tmp_path / "model_A1.h5"
    cli("export", "amlec-a1", "--predictions", tmp_path / "p.nc", "--out", out, "--root", root)
    with h5py.File(out) as file:
        np.testing.assert_array_equal(file["LUTdata"], data)
        assert file.attrs["runtime"] == 2.5


def truncated(base):
    path = base / "scenarioA/train/train500.h5"
    path.write_bytes(path.read_bytes()[:-100])


def saving(key, data, header, scenario="A"):
    return lambda base: save(base / key, data, header, scenario)


def setting(key, name, index, value):
    def spoil(base):
        with h5py.File(base / key, "a") as file:
            file[name][index] = value

    return spoil


def without_a_sun(base):
    for path in base.glob("scenarioA/[tr]*/*.h5"):
        with h5py.File(path, "a") as file:
            file["LUTheader"].attrs["varnames"] = NAMES["A"].replace("PARM2", "SUN")


LAST = "scenarioB/reference/refExtrap.h5"
DATA, HEADER = table("A", 20)
TRAIN = "scenarioA/train/train500.h5"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (truncated, "truncated"),
        (setting("scenarioB/train/train500.h5", "LUTdata", (19, 77), np.nan), "tdif of the record"),
        (setting(LAST, "LUTdata", (3, 3), np.inf), "refExtrap.h5: radiance of the record"),
        (setting(LAST, "LUTdata", 3, np.nan), "it holds NaN"),
        (without_a_sun, "no solar zenith"),
        (saving(TRAIN, DATA[:, :-1], HEADER), "wrong shape, (20, 185)"),
        (saving(TRAIN, DATA[:9], HEADER[:9]), "is square"),
        (saving(TRAIN, *table("A", 186)), "can't be told apart"),
        (saving(TRAIN, DATA, None), "no LUTheader"),
        (saving(TRAIN, *table("B", 20), "B"), "other scenario"),
        (saving("scenarioA/reference/refInterp.h5", DATA[:, :31], HEADER), "other records"),
        (lambda base: (base / "scenarioA/reference/refldb.txt").unlink(), "refldb.txt"),
        (
            lambda base: (base / "scenarioA/reference/refInterp.csv").write_text("1,2\n3,4"),
            "a row for each",
        ),
        (
            lambda base: [shutil.rmtree(each) for each in base.iterdir()],
            "Name a folder of the AMLEC",
        ),
    ],
)
def test_a_faulty_folder_is_refused_before_anything_is_written(
    folder, cli, tmp_path, spoil, message
):
    spoil(shutil.copytree(folder, tmp_path / "faulty"))
    done = cli("import", tmp_path / "faulty", "--root", tmp_path / "root")
    assert done.status == 1
    assert message in done.err
    assert not (tmp_path / "root").exists()


def test_a_gap_in_the_true_radiance_is_left_out_of_the_score(folder, tmp_path):
    setting(LAST, "LUTdata", (3, 3), np.nan)(shutil.copytree(folder, tmp_path / "gap"))
    import_datasets(tmp_path / "gap" / LAST, root := root_at(tmp_path / "root"))
    report = spectrove.score("amlec-b2", folder / "scenarioB/predictions/truth_B2.h5", root=root)
    assert report.scores["mre_pct"] < 1e-3


def contents(base):
    return {path: path.is_file() and path.read_bytes() for path in base.rglob("*")}


@pytest.mark.parametrize("spoil", [setting(LAST, "LUTdata", 3, np.inf), without_a_sun])
def test_a_refused_import_replaces_nothing(folder, cli, tmp_path, spoil):
    arguments = ["--root", tmp_path / "roots/data", "--replace"]
    assert cli("import", folder, *arguments).status == 0
    before = contents(tmp_path / "roots")
    changed = shutil.copytree(folder, tmp_path / "changed")
    setting(TRAIN, "LUTdata", (0, 0), 0.5)(changed)
    spoil(changed)
    assert cli("import", changed, *arguments).status == 1
    assert contents(tmp_path / "roots") == before


def test_a_refused_contract_or_dataset_takes_back_what_was_added(folder, root, cli, tmp_path):
    base = tmp_path / "roots"
    save(tmp_path / "scenarioB/train/train500.h5", *table("B", 21), "B")
    import_datasets(tmp_path / "scenarioB", base / "data")
    (base / "data/contracts").mkdir()
    shutil.copy(root / "contracts/amlec-a2.yaml", base / "data/contracts")
    list_contents(root_at(base / "data"))
    before = contents(base)
    for part, message in [("scenarioA", "another contract"), ("", "another recipe")]:
        assert message in cli("import", folder / part, "--root", base / "data").err
        assert contents(base) == before


def test_a_full_disk_leaves_no_truth_without_its_dataset(folder, cli, tmp_path, monkeypatch):
    create = LocalRoot.create

    def failing(self, key, data):
        if key == "amlec-a-extrap.zarr/zarr.json":
            raise StorageError("No space left on device")
        return create(self, key, data)

    monkeypatch.setattr(LocalRoot, "create", failing)
    assert "No space" in cli("import", folder, "--root", tmp_path / "data").err
    assert not contents(tmp_path)


@pytest.mark.parametrize("step", ["move", "copy"])
def test_a_replacement_that_fails_leaves_one_whole_version(
    folder, cli, tmp_path, monkeypatch, step
):
    arguments = ["import", folder / LAST, "--root", tmp_path / "data", "--replace"]
    assert cli(*arguments).status == 0
    before, works = contents(tmp_path), getattr(LocalRoot, step)

    def failing_once(*_):
        monkeypatch.setattr(LocalRoot, step, works)
        raise StorageError("No space left on device")

    monkeypatch.setattr(LocalRoot, step, failing_once)
    assert "No space" in cli(*arguments).err
    assert contents(tmp_path) == before


def test_a_failed_import_leaves_a_bucket_as_it_was(folder, root, bucket, tmp_path):
    remote = root_at(bucket, private=tmp_path / "private")
    remote.write("contracts/amlec-a2.yaml", (root / "contracts/amlec-a2.yaml").read_bytes())
    with pytest.raises(InputError, match="another contract"):
        import_datasets(folder / "scenarioA/reference/refExtrap.h5", remote)
    assert remote.keys() == ["contracts/amlec-a2.yaml"]
    assert not contents(tmp_path)


def test_a_bad_value_late_in_a_large_file_leaves_nothing(tmp_path):
    data, header = table("A", 20_000)
    data[15_000, 0] = np.nan
    with pytest.raises(InputError, match="Lp0 of the record amlec-a-train-20000-015000"):
        import_datasets(save(tmp_path / "table.h5", data, header), tmp_path / "root")
    assert not (tmp_path / "root").exists()


def test_a_refused_file_leaves_the_dataset_that_it_would_replace(tmp_path):
    import_datasets(save(tmp_path / "table.h5", DATA, HEADER), tmp_path / "root")
    before = contents(tmp_path / "root")
    save(tmp_path / "table.h5", DATA * np.inf, HEADER)
    with pytest.raises(InputError, match="is not finite"):
        import_datasets(tmp_path / "table.h5", tmp_path / "root", replace=True)
    assert contents(tmp_path / "root") == before
