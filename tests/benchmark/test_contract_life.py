"""A contract of fields from its draft to a mirror: what is written, kept and published when."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import s3fs
import xarray as xr
import yaml

import spectrove
from spectrove import BenchmarkContract
from spectrove.scoring.report import Report
from spectrove.tasks.cutting import CutDataset

STORED = Path(__file__).parents[1] / "format_1"
DRAFT = """
name: air
version: 1.0.0
task: forecast
files: {target: air.nc}
splitter: {method: causal, train_end: 2020-02-10, val_end: 2020-02-20}
correlation_km: 0
correlation_days: 0
metrics: [rmse, bias]
baselines: [climatology]
data:
  variable: t
  leads: [1]
  every: 2
"""


def save_air(shift=0):
    values = np.random.default_rng(0).normal(285 + shift + 5 * np.arange(4), 1, (70, 3, 4))
    axes = {"time": pd.date_range("2020", periods=70), "lat": [0.0, 2, 4], "lon": [0.0, 2, 4, 6]}
    xr.Dataset({"t": (tuple(axes), values, {"units": "K"})}, axes).to_netcdf("air.nc")


def edit(old, new, file="air.yaml"):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new, 1))


def gate(file="air.yaml"):
    edit("\ndata:\n", "\ndata:\n  gated: true\n", file)


def snapshot(*left_out):
    """The time of every change below the working folder, and every file's contents."""
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in Path().rglob("*")
        if path.parts[0] not in left_out
    }


@pytest.fixture
def ok(cli):
    def run(*arguments):
        done = cli(*arguments)
        assert done.status == 0, done.out + done.err
        return done

    return run


@pytest.fixture
def draft(tmp_path, monkeypatch):
    (tmp_path / "work/out").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "work")
    save_air()
    Path("air.yaml").write_text(DRAFT)


@pytest.fixture
def pinned(draft, ok):
    ok("contract", "check", "air.yaml")
    return BenchmarkContract.from_yaml("air.yaml")


@pytest.fixture
def stored(tmp_path, monkeypatch):
    return lambda name: monkeypatch.chdir(shutil.copytree(STORED / name, tmp_path / "stored"))


def test_only_check_edits_a_draft(draft, ok):
    before = snapshot("out")
    ok("audit", "air.yaml")
    ok("baseline", "climatology", "air.yaml", "--out", "out/p.nc")
    assert snapshot("out") == before
    digest = ok("run", "air.yaml", "--json").json["contract_hash"]
    assert ok("contract", "register", "air.yaml", "--json").json["contract_hash"] == digest
    assert spectrove.score("air.yaml", "out/p.nc").status == "pre-registered"
    assert Path("air.yaml").read_text() == DRAFT
    assert digest[:12] in ok("contract", "check", "air.yaml").err
    assert BenchmarkContract.from_yaml("air.yaml").content_hash() == digest


@pytest.mark.parametrize("is_gated", [False, True])
def test_a_draft_that_was_run_is_scored_until_its_file_changes(draft, ok, cli, is_gated):
    if is_gated:
        gate()
    ok("baseline", "climatology", "air.yaml", "--out", "p.nc")
    assert "spectrove contract check" in cli("score", "air.yaml", "p.nc").err
    ran = ok("run", "air.yaml", "--json").json["baselines"]["climatology"]
    before, scored = snapshot(), ok("score", "air.yaml", "p.nc", "--json").json
    assert snapshot() == before
    assert scored["contract_hash"] == ran["contract_hash"]
    assert scored["scores"] == pytest.approx(ran["scores"])
    save_air(shift=1)
    assert "spectrove contract check" in cli("score", "air.yaml", "p.nc").err


def test_check_writes_through_a_link_and_keeps_the_files_mode(draft, ok):
    Path("air.yaml").chmod(0o600)
    Path("link.yaml").symlink_to("air.yaml")
    ok("contract", "check", "link.yaml")
    assert BenchmarkContract.from_yaml("air.yaml").is_pinned
    assert (Path("link.yaml").is_symlink(), Path("air.yaml").stat().st_mode & 0o777) == (
        True,
        0o600,
    )


def test_a_changed_source_is_pinned_by_check_alone_which_says_so(pinned, ok, cli):
    save_air(shift=1)
    before = snapshot()
    for command in ("audit", "run"):
        done = ok(command, "air.yaml", "--json")
        assert done.json["contract_hash"] == pinned.content_hash()
        assert "air.nc changed" in done.err
    assert "air.nc changed" in cli("run", "air.yaml", "--root", "empty").err
    assert "air.nc changed" in cli("contract", "register", "air.yaml").err
    assert snapshot() == before
    assert "air.nc changed" in ok("contract", "check", "air.yaml").err
    assert BenchmarkContract.from_yaml("air.yaml").test.truth != pinned.test.truth


@pytest.mark.parametrize(
    ("change", "message"),
    [(lambda: save_air(shift=1), "air.nc changed"), (lambda: edit("[1]", "[2]"), "was edited")],
)
def test_a_registered_version_is_never_pinned_again(pinned, ok, cli, change, message):
    ok("contract", "register", "air.yaml")
    change()
    before, done = snapshot(), cli("contract", "check", "air.yaml")
    assert (done.status, message in done.err, "the version" in done.err) == (1, True, True)
    assert snapshot() == before
    edit("1.0.0", "1.1.0")
    digest = ok("contract", "check", "air.yaml", "--json").json["contract_hash"]
    assert ok("contract", "hash", "air").out.strip() == digest
    assert ok("contract", "hash", "air@1.0.0").out.strip() == pinned.content_hash()


def test_a_reader_that_gives_other_values_leaves_none_under_the_pinned_names(
    pinned, ok, cli, monkeypatch
):
    rows = CutDataset.rows
    monkeypatch.setattr(
        CutDataset, "rows", lambda *part: {k: v + 1 for k, v in rows(*part).items()}
    )
    assert "as other values" in cli("run", "air.yaml", "--root", "empty").err
    assert not list(Path("empty").rglob("*.zarr"))
    assert "as other values" in ok("contract", "check", "air.yaml", "--root", "empty").err
    assert BenchmarkContract.from_yaml("air.yaml").test.truth != pinned.test.truth


def test_a_gated_contract_freezes_no_score_of_its_test_labels(draft, ok):
    gate()
    ok("contract", "check", "air.yaml")
    assert list(BenchmarkContract.from_yaml("air.yaml").baseline_scores) == ["val"]
    ok("baseline", "climatology", "air.yaml", "--out", "p.nc")
    report = ok("score", "air.yaml", "p.nc", "--out", "report.json", "--json").json
    bias = f"{report['scores']['bias']:.7g}"
    assert not [path for path in Path().rglob("*.yaml") if bias in path.read_text()]
    assert report["skill"]["climatology"]["rmse"] == pytest.approx(0, abs=1e-6)
    assert report["contract_hash"] == ok("contract", "hash", "air").out.strip()
    shutil.rmtree("data.private/baseline-scores")
    ok("contract", "verify", "report.json", "p.nc")


def test_a_chain_of_gated_contracts_freezes_no_test_score_either(draft, ok):
    sites = xr.load_dataset("air.nc").isel(lat=[0, 2], lon=[0, 3]) * 1.001
    sites.to_dataframe().to_csv("sites.csv")
    for name, task in [("cells", "discretization"), ("fill", "gap-filling")]:
        data = {"variable": "t", "gated": True, "gridded_inputs": name == "fill"}
        data["read"] = {"observed": {"units": "K"}}
        files = {"target": "air.nc", "observed": "sites.csv"}
        changes = {"name": name, "task": task, "data": data, "files": files}
        Path(f"{name}.yaml").write_text(yaml.safe_dump(yaml.safe_load(DRAFT) | changes))
    ok("contract", "chain", "cells.yaml", "fill.yaml", "--out", "both.yaml")
    assert list(BenchmarkContract.from_yaml("both.yaml").baseline_scores) == ["val"]
    assert "draft_hash" not in Path("fill.yaml").read_text()


def test_a_stored_contract_with_scores_of_hidden_labels_is_not_spread(stored, ok, cli):
    stored("challenge")
    shutil.copy("cup/contracts/hidden.yaml", "hidden.yaml")
    remedy, at = "Delete 'test' under 'baseline_scores'", ("--root", "cup", "--registry", "new")
    assert remedy in cli("contract", "register", "hidden.yaml", *at).err
    assert remedy in cli("mirror", "cup", "copy", "hidden").err
    assert not Path("copy").exists()
    Path("cup/challenge.json").unlink()
    assert remedy in ok("mirror", "cup", "copy").out
    assert not [path for path in Path("copy").rglob("*.yaml") if "/bias" in path.read_text()]
    assert "hidden" in spectrove.mirror("closed", "published", "hidden").contracts

    contract = yaml.safe_load(Path("hidden.yaml").read_text())
    del contract["baseline_scores"]["test"]
    Path("hidden.yaml").write_text(yaml.safe_dump(contract))
    assert "hidden@1.0.0" in cli("contract", "register", "hidden.yaml", *at).err
    ok("contract", "check", "hidden.yaml", *at, "--remove-open-cuts")
    ok("contract", "register", "hidden.yaml", *at)


@pytest.mark.parametrize(
    "edits",
    [
        [],
        [("name: air", "name: blind"), ("variable: t", "variable: t\n  units: degC")],
        [("variable: t", "variable: t\n  area_mean: true")],
    ],
)
def test_gating_a_contract_is_refused_while_its_open_cut_is_there(pinned, ok, cli, edits):
    ok("contract", "register", "air.yaml")
    gate()
    for old, new in [("1.0.0", "2.0.0"), *edits]:
        edit(old, new)
    for command in ("check", "register"):
        done = cli("contract", command, "air.yaml")
        assert (done.status, pinned.test.dataset in done.err) == (1, True)
        assert "air@1.0.0" in done.err
    assert spectrove.open(pinned.test.dataset, truth=True).t.size
    assert "air@1.0.0" in ok("contract", "check", "air.yaml", "--remove-open-cuts").err
    assert not list(Path("data/truth").glob("*"))
    ok("mirror", "data", "copy")
    for path in [*Path("copy").rglob("*.yaml"), *Path("data").rglob("*.yaml")]:
        assert pinned.test.dataset not in path.read_text()
    ok("verify")
    withdrawn = ok("contract", "hash", "air@1.0.0", "--registry", "data.private/registry")
    assert withdrawn.out.strip() == pinned.content_hash()
    Path("again.yaml").write_text(DRAFT.replace("rmse, bias", "mae"))
    assert "Raise the version" in cli("contract", "register", "again.yaml").err


def test_scores_on_an_open_cut_that_was_deleted_by_hand_are_refused(pinned, ok, cli):
    ok("contract", "register", "air.yaml")
    for store in list(Path("data").rglob("*.zarr")):
        shutil.rmtree(store)
    gate()
    edit("1.0.0", "2.0.0")
    for command in (["contract", "check"], ["run"]):
        assert "in the registered air@1.0.0" in cli(*command, "air.yaml").err
    Path("data/challenge.json").touch()
    assert "needs its datasets" in cli("contract", "check", "air.yaml", "--remove-open-cuts").err
    Path("data/challenge.json").unlink()
    ok("contract", "check", "air.yaml", "--remove-open-cuts")
    ok("challenge", "create", "cup", "air", "--inbox", "inbox", "--deadline", "1d")


@pytest.mark.parametrize(
    ("ours", "theirs", "is_cut"),
    [
        ("lat: [0, 2]", "lat: [3, 5]", False),
        ("read: {target: {where: {depth: 0}}}", "read: {target: {where: {depth: 9}}}", False),
        ("area_mean: false", "area_mean: true", True),
    ],
)
def test_another_benchmark_on_the_same_file_is_a_cut_only_of_the_same_data(
    draft, ok, cli, ours, theirs, is_cut
):
    if "depth" in ours:
        air = xr.load_dataset("air.nc")
        deep = air.roll(time=7)
        xr.concat([air, deep], pd.Index([0, 9], name="depth")).to_netcdf("air.nc")
    Path("open.yaml").write_text(f"{DRAFT.replace('name: air', 'name: open')}  {theirs}\n")
    ok("contract", "check", "open.yaml")
    Path("air.yaml").write_text(f"{DRAFT}  {ours}\n  gated: true\n")
    done = cli("contract", "check", "air.yaml")
    assert (done.status, "contracts/open.yaml" in done.err) == (int(is_cut), is_cut), done.err


def test_an_earlier_training_split_that_holds_the_gated_labels_is_an_open_cut(draft, ok, cli):
    gate()
    ok("contract", "check", "air.yaml")
    ok("mirror", "data", "copy")
    train = BenchmarkContract.from_yaml("air.yaml").train.dataset
    edit("2020-02-10, val_end: 2020-02-20", "2020-01-20, val_end: 2020-01-30")
    assert train in cli("contract", "check", "air.yaml").err
    ok("contract", "check", "air.yaml", "--remove-open-cuts")
    refusal = cli("mirror", "data", "copy", "--replace").err
    assert ("copy shows them" in refusal, train in refusal) == (True, True)


def test_inputs_that_hold_the_gated_stations_are_an_open_cut(draft, ok):
    table = xr.load_dataset("air.nc").to_dataframe().reset_index()
    table.assign(platform_id=table.groupby(["lat", "lon"]).ngroup()).to_csv("air.csv", index=False)
    contract = yaml.safe_load(DRAFT) | {"task": "gap-filling", "baselines": []}
    contract["files"] = {"target": "air.csv"}
    contract["data"] = {"variable": "t", "gated": True, "read": {"target": {"units": "K"}}}
    for station in (1, 2):
        contract["splitter"] = {"method": "platform", "test": [station], "val": [0]}
        Path("air.yaml").write_text(yaml.safe_dump(contract))
        ok("contract", "check", "air.yaml", "--remove-open-cuts")
    left = {path.stem for path in Path("data").glob("*.zarr")}
    assert left == set(BenchmarkContract.from_yaml("air.yaml").datasets())


def test_other_data_at_the_same_times_and_places_is_no_open_cut(pinned, ok):
    other = xr.load_dataset("air.nc")
    other["t"] += np.random.default_rng(1).normal(0, 0.1, other.t.shape)
    other.to_netcdf("sea.nc")
    Path("sea.yaml").write_text(DRAFT.replace("air", "sea"))
    gate("sea.yaml")
    ok("contract", "check", "sea.yaml")


def test_a_mirror_takes_the_checked_contract_and_no_draft_unless_it_is_named(pinned, ok):
    edit("rmse, bias", "mae")
    digest = ok("contract", "check", "air.yaml", "--json").json["contract_hash"]
    Path("data/contracts/plan.yaml").write_text(DRAFT.replace("name: air", "name: plan"))
    done = spectrove.mirror("data", "copy")
    assert (done.contracts, "plan is not pinned" in done.notes[0]) == (["air"], True)
    assert ok("contract", "hash", "air", "--root", "copy").out.strip() == digest
    done = spectrove.mirror("data", "plans", "plan")
    assert (done.contracts, done.datasets) == (["plan"], [])


def test_an_edited_file_stops_the_roots_older_copy_until_it_is_checked(pinned, ok, cli):
    edit("metrics:", "# A remark changes nothing.\nmetrics:")
    assert ok("contract", "hash", "air").out.strip() == pinned.content_hash()
    edit("rmse, bias", "mae")
    for command in (["contract", "hash", "air"], ["run", "air"], ["mirror", "data", "copy"]):
        assert "air.yaml was edited" in cli(*command).err
    assert not Path("copy").exists()
    digest = ok("contract", "check", "air.yaml", "--json").json["contract_hash"]
    assert ok("contract", "hash", "air").out.strip() == digest != pinned.content_hash()
    assert not [path for path in Path("data").rglob("*.yaml") if "air.yaml" in path.read_text()]


def test_check_leaves_the_contract_of_a_challenge_as_it_is(pinned, ok):
    Path("data/challenge.json").write_text("{}")
    edit("rmse, bias", "mae")
    assert "does not find this contract" in ok("contract", "check", "air.yaml").err
    assert ok("contract", "hash", "air").out.strip() == pinned.content_hash()


@pytest.fixture
def on_web(web):
    return lambda root: spectrove.mirror(root, web.folder) and web.url


@pytest.fixture
def on_hub(hub):
    return lambda root: spectrove.mirror(root, "hf://datasets/me/air").destination


@pytest.fixture
def on_bucket(s3, s3_proxy, monkeypatch):
    """A bucket that grants GetObject alone, as a stranger sees it."""
    if not s3.is_minio:
        pytest.skip("needs MinIO, as moto accepts any credentials")

    def publish(root):
        bucket = s3.bucket()
        spectrove.mirror(root, bucket, destination_options=s3.options)
        s3.make_public(bucket, listing=False)
        s3_proxy.hides_missing_keys = True
        stranger = {"key": "stranger", "secret": "strangers-secret", "endpoint_url": s3_proxy.url}
        for name, value in s3.environment(stranger).items():
            monkeypatch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()
        return bucket

    yield publish
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.mark.parametrize("service", ["web", "bucket", "hub"])
def test_the_registry_travels_with_its_dates_also_where_nothing_is_listed(
    pinned, ok, cli, request, service
):
    ok("contract", "register", "air.yaml")
    ok("baseline", "climatology", "air.yaml", "--out", "p.nc")
    assert spectrove.score("air", "p.nc").registered[:10] == f"{datetime.now(UTC):%Y-%m-%d}"
    Path("data/registry/dates", pinned.content_hash()).write_text("2020-05-06T07:08:09Z\n")
    assert "on 2020-05-06" in ok("score", "air", "p.nc", "--out", "report.json").out
    edit("1.0.0", "1.1.0")
    ok("contract", "check", "air.yaml")

    url = request.getfixturevalue(f"on_{service}")("data")
    ok("mirror", url, "copy")
    for root in (url, "copy"):
        ok("contract", "verify", "report.json", "p.nc", "--root", root)
        report = spectrove.score(pinned.content_hash()[:8], "p.nc", root=root)
        assert (report.status, report.registered) == ("pre-registered", "2020-05-06T07:08:09Z")
    edit("2020-05-06", "2019-05-06", "report.json")
    assert "registered is reported as 2019" in cli("contract", "verify", "report.json", "p.nc").out


def test_a_mirror_never_overwrites_a_registered_version(pinned, ok, cli):
    ok("contract", "register", "air.yaml")
    Path("rival.yaml").write_text(DRAFT.replace("rmse, bias", "mae"))
    ok("contract", "register", "rival.yaml", "--root", "copy")
    before = snapshot()
    assert "Raise the version" in cli("mirror", "data", "copy", "--replace").err
    assert snapshot() == before


def test_a_registry_without_dates_or_an_index_travels_and_is_given_no_date(stored, ok, web):
    stored(".")
    shutil.copytree("root", web.folder, dirs_exist_ok=True)
    ok("mirror", web.url, "copy")
    ok("contract", "register", "old", "--root", "copy")
    ok("contract", "verify", "report.json", "guess.csv", "--root", "copy")
    assert "no date was recorded" in ok("score", "old", "guess.csv", "--root", "copy").out


def test_the_entry_of_a_shipped_contract_travels(built, draft, ok):
    ok("mirror", built("ch4-t1-test-v1"), "data", "ch4-t1-test-v1")
    ok("contract", "register", "ch4-t1-v1")
    ok("mirror", "data", "copy", "ch4-t1-test-v1")
    shown = ok("contract", "show", "ch4-t1-v1", "--root", "copy", "--json").json
    assert shown["status"] == "pre-registered"


def reading_commands(contract, predictions, report, dataset):
    return [
        "list",
        "verify",
        f"info {contract}",
        f"info {dataset}",
        f"score {contract} {predictions} --out out/report.json",
        f"compare {contract} {predictions} {predictions}",
        f"rank {report}",
        f"plot {report} --out out/report.png",
        f"plot {contract} --out out/contract.png",
        f"contract hash {contract}",
        f"contract show {contract}",
        f"contract diff {contract} ch4-t1-v1",
        f"contract verify {report} {predictions}",
    ]


@pytest.mark.parametrize(
    ("folder", "root", "commands"),
    [
        (
            "import",
            "root",
            [
                *reading_commands("lab", "ridge.csv", "report.json", "lab-test"),
                "audit lab",
                "baseline ridge lab --out out/p.csv",
                "export truth/lab-test --out out/lab.h5",
                "info lab --template out/template.csv",
            ],
        ),
        (
            "fields",
            "root",
            [
                *reading_commands(
                    "forecast.yaml", "forecast.nc", "forecast.json", "forecast-eaadb64238-val"
                ),
                "audit forecast.yaml",
                "baseline climatology forecast.yaml --out out/p.nc",
            ],
        ),
        ("challenge", "closed", ["challenge status", "challenge leaderboard", "challenge verify"]),
    ],
)
def test_commands_that_only_read_write_nothing(stored, cli, monkeypatch, folder, root, commands):
    stored(folder)
    monkeypatch.setenv("SPECTROVE_ROOT", root)
    Path("out").mkdir()
    if folder == "fields":
        xr.load_dataset("air.nc").assign_attrs(history="touched").to_netcdf("air.nc")
    before = snapshot("out")
    for command in ["contract schema", *commands]:
        done = cli(*command.split())
        assert "Error" not in done.err, command
        assert snapshot("out") == before, command
    if Path("out/report.json").exists():
        assert Report.from_json("out/report.json").value is not None


def test_looking_at_an_open_challenge_writes_nothing(draft, ok):
    gate()
    ok("contract", "check", "air.yaml")
    places = ("--from", "data", "--root", "cup", "--inbox", "inbox")
    ok("challenge", "create", "cup", "air", *places, "--deadline", "1d")
    token = ok("challenge", "invite", "owls", "--root", "cup", "--json").json["token"]
    before = snapshot()
    for command in (["status"], ["status", "--token", token], ["leaderboard"]):
        ok("challenge", *command, "--root", "cup")
    assert snapshot() == before


def test_a_roots_storage_options_reach_no_other_server(pinned, ok, web, monkeypatch):
    ok("baseline", "climatology", "air.yaml", "--out", web.folder / "p.nc")
    ok("contract", "register", "air.yaml", "--registry", web.folder / "registry")
    ok("mirror", "data", "memory://options-root")
    shutil.copy("air.yaml", web.folder)
    report = spectrove.score(
        f"{web.url}/air.yaml",
        f"{web.url}/p.nc",
        root="memory://options-root",
        storage_options={"headers": {"Authorization": "Bearer for-the-root"}},
        model=f"{web.url}/p.nc",
        registry=f"{web.url}/registry",
    )
    assert report.status == "pre-registered"
    assert not [request for request in web.requests if "for-the-root" in str(request.headers)]


@pytest.mark.parametrize("function", [spectrove.score, spectrove.load, spectrove.compare])
def test_lines_may_be_one_file_as_a_string(function, tmp_path):
    arguments = {"score": ["a.csv"], "load": ["val"], "compare": ["a.csv", "b.csv"]}
    with pytest.raises(spectrove.SpectroveError, match=r"absent\.par"):
        function(
            "ch4-t1-v0-hitran", *arguments[function.__name__], root=tmp_path, lines="absent.par"
        )
