import json
import subprocess
import sys

import intake
import pytest
import xarray as xr
from samples import Ramps

import spectrove
from spectrove import shipped
from spectrove.building.builder import build_source
from spectrove.errors import GatedError, InputError, MissingError
from spectrove.io.roots import root_at

NAME = "ch4-t1-val-v0"


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "opener",
    [lambda: intake.cat.spectrove, lambda: intake.open_catalog(shipped.CATALOG), spectrove.catalog],
)
def test_shipped_entries_read_as_open_does_with_nothing_built(opener, built, tmp_path):
    rows = {"record": slice(5, 8)}
    stored = spectrove.open(NAME, built(NAME)).isel(rows)
    xr.testing.assert_identical(opener()[NAME].read().isel(rows).load(), stored.load())
    assert "concentration_ppm" in opener()["truth/ch4-t1-test-v0"].to_dask()
    assert list(tmp_path.iterdir()) == []


def test_entries_are_found_by_their_metadata():
    found = intake.cat.spectrove.search(task="t1", tier="large", role=["val", "test"], truth=False)
    assert sorted(found) == [
        f"ch4-t1-{s}-v{v}-{n}" for s, n in (("test", "10k"), ("val", "5k")) for v in (0, 1)
    ]
    assert found["ch4-t1-val-v0-5k"].metadata["records"] == 5000
    assert "ch4-t1-val-v0-5k" in found._repr_html_()
    stock = intake.open_catalog(shipped.CATALOG).search("task=T4")
    assert set(stock) == set(intake.cat.spectrove.search(task="T4"))
    with pytest.raises(InputError, match="Did you mean 'tier'"):
        found.search(teir="large")


def test_gated_truth_is_listed_and_says_how_to_submit(tmp_path):
    root = root_at("public", private="private")
    build_source(Ramps(role="test", truth_access="gated"), root)
    gated = spectrove.catalog("public").search(access="gated")
    assert gated["truth/ramps"].metadata["variables"]["slope"]["units"] == "m"
    with pytest.raises(GatedError, match="challenge submit"):
        gated["truth/ramps"].read()
    with pytest.raises(FileNotFoundError, match="challenge submit"):
        intake.open_catalog("public/catalog.yaml")["truth/ramps"].read()


def test_only_the_default_root_computes_what_is_missing(monkeypatch):
    monkeypatch.setenv("SPECTROVE_ROOT", "data")
    with pytest.raises(MissingError, match=f"spectrove build {NAME}"):
        spectrove.open(NAME)


def test_a_deleted_store_is_not_listed_as_built(cli):
    build_source(Ramps(role="test"), root := root_at())
    assert cli("verify", "truth/ramps").status == 0
    assert cli("info", "ramps", "--json").json["datasets"][0]["built"]
    root.remove("ramps.zarr")
    assert not cli("info", "ramps", "--json").json["datasets"][0]["built"]


def test_list_info_and_build_agree_on_the_digest(cli, built):
    (listed,) = [each for each in cli("list", "--json").json["datasets"] if each["name"] == NAME]
    (described,) = cli("info", NAME, "--json").json["datasets"]
    (made,) = cli("build", NAME, "--root", built(), "--json").json["datasets"]
    assert listed == described
    assert (listed["built"], listed["records"], listed["digest"]) == (False, 500, made["digest"])
    assert "raw_scan" in cli("info", NAME).out
    assert cli("list").out.index("-v1") < cli("list").out.index("-v0")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["info", "ch4-t1-trian-v0"], "ch4-t1-train-v0"),
        (["build", "ch4-t1-trian-v0"], "Did you mean 'ch4-t1-train-v0'"),
        (["build", "absent.yaml"], "absent.yaml does not exist"),
        (["build", NAME, "--chunk-rows", "48"], "power of two"),
        (["build", NAME, "--root", "nowhere://x"], "nowhere"),
        (["build", NAME, "--lines", "ch4.par"], f"would go unused by {NAME}"),
        (["build", "ch4-t1-v0"], "is a contract"),
        (["build", "data/mine.zarr/"], "the name 'mine', and the root 'data'"),
        (["build", "~draft.yaml"], "~draft.yaml does not exist"),
        (["build", "./"], "Is a directory. Name a file"),
        (["verify"], "has no datasets"),
        (["list", "--root", "elsewhere"], "has no catalog.yaml"),
        (["list", "--rol", "test"], "--role"),
    ],
)
def test_a_refusal_is_one_json_document(cli, arguments, words):
    done = cli(*arguments, "--json")
    assert done.status != 0
    assert words in done.json["error"]


@pytest.mark.parametrize("arguments", [["--help"], ["list"], ["info", NAME]])
def test_looking_around_loads_nothing_heavy(arguments):
    program = (
        "import json, sys; from spectrove.cli.main import main; assert not main(sys.argv[1:]);"
        "print(json.dumps(list(sys.modules)))"
    )
    output = subprocess.check_output([sys.executable, "-c", program, *arguments], text=True)
    heavy = {"numpy", "dask", "xarray", "intake", "numba", "fsspec", "zarr", "pandas"}
    assert not heavy & set(json.loads(output.splitlines()[-1]))
