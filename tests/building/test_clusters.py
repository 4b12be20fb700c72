"""Builds on processes and on Slurm, and what they survive."""

import getpass
import os
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml
from samples import Ramps
from servers import LOOPBACK, free_port, running, wait_until
from troubles import Dying, Stalling, in_new_process

from spectrove import shipped
from spectrove.building import clusters, execution
from spectrove.building.builder import build_source
from spectrove.building.job import BuildPlan, Job
from spectrove.catalogs.index import listed
from spectrove.catalogs.verification import verify
from spectrove.errors import SpectroveError, StorageError
from spectrove.io.roots import root_at

RECIPE = {
    "dataset_id": "own-train",
    "instrument_config": ["vi-da-easy-01"],
    "n_records": 600,
    "n_points": 256,
    "master_seed": 1,
    "gas": {"molecule": "CH4", "concentration_ppm": {"low": 1, "high": 1000}, "path_length_m": 10},
}


@pytest.fixture(scope="module")
def digests(tmp_path_factory):
    return both(build_source(Ramps(), root_at(tmp_path_factory.mktemp("threads"))))


def both(manifest):
    return manifest.digest, manifest.truth_digest


def is_sound(root):
    return all(verdict.ok for verdict in verify(root)) and not root.keys("_unfinished")


@pytest.fixture(scope="module")
def cluster():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host=LOOPBACK, dashboard_address=f"{LOOPBACK}:0"
    ) as made:
        yield made


@pytest.fixture
def client(cluster):
    with cluster.get_client() as made:
        yield made


@pytest.fixture
def recipe(tmp_path):
    (tmp_path / "own.yaml").write_text(yaml.safe_dump(RECIPE))
    return tmp_path / "own.yaml"


def test_processes_give_the_digest_of_threads_on_disk_and_s3(client, tmp_path, s3, digests):
    from distributed import get_task_stream

    for root in (root_at(tmp_path), root_at(s3.bucket(), s3.options)):
        with get_task_stream(client) as stream:
            assert both(build_source(Ramps(), root)) == digests
        assert is_sound(root)
        assert len(stream.data) > 5
        assert max(task["nbytes"] for task in stream.data) < 5000, "only hashes come back"


def test_a_number_of_workers_is_refused_for_a_running_scheduler(cli, recipe):
    options = ("--scheduler", f"tcp://{LOOPBACK}:9", "--workers", 2)
    assert "Leave out --workers" in cli("build", recipe, *options).err


def test_the_command_builds_on_a_scheduler(cluster, cli, recipe, tmp_path):
    before = cluster.scheduler.n_tasks
    options = ("--scheduler", cluster.scheduler_address, "--root", tmp_path / "there")
    there = cli("build", recipe, *options, "--json").json["datasets"]
    assert cluster.scheduler.n_tasks > before
    assert there == cli("build", recipe, "--root", tmp_path / "here", "--json").json["datasets"]


def test_a_worker_that_dies_costs_only_time(client, tmp_path, digests):
    root = root_at(tmp_path / "root")
    assert both(build_source(Dying(once=tmp_path / "died"), root)) == digests
    assert (tmp_path / "died").exists()
    assert is_sound(root)


def test_workers_that_keep_dying_end_in_a_message(cluster, client, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster.scheduler, "allowed_failures", 0)
    with pytest.raises(SpectroveError, match="Workers keep dying"):
        build_source(Dying(once=tmp_path / "died"), root_at(tmp_path / "root"))
    assert not (tmp_path / "root/ramps.zarr/zarr.json").exists()


def test_a_root_that_workers_cannot_see_is_refused(client):
    with pytest.raises(StorageError, match="workers don't see memory://unshared"):
        build_source(Ramps(), root_at("memory://unshared"))


def test_the_graph_stays_small_at_ten_million_records(monkeypatch):
    import cloudpickle
    import dask

    graphs = []

    def scheduler(graph, keys, **_):
        graphs.append(graph)
        return []

    source = Ramps(records=10_000_000, samples=2000)
    with dask.config.set(scheduler=scheduler):
        execution.run(Job(source, BuildPlan.of(source.description, ["sample"])))
    assert 1000 < len(graphs[0]) <= 2048
    assert len(cloudpickle.dumps(graphs[0])) < 1e6


@pytest.mark.parametrize("place", ["disk", "s3"])
def test_a_killed_build_resumes_from_its_finished_shards(place, request, tmp_path, digests):
    root = root_at(request.getfixturevalue("bucket") if place == "s3" else tmp_path / "root")
    stalling = Stalling(stall_at=128, log=tmp_path / "first")
    with in_new_process(build_source, stalling, root, workers=1) as process:
        wait_until(stalling.has_stalled)
        process.send_signal(signal.SIGKILL)
    assert not root.exists("ramps.zarr/zarr.json")
    again = Stalling(log=tmp_path / "second")
    assert both(build_source(again, root)) == digests
    finished = set(stalling.computed()) - {128}
    assert finished
    assert not finished & set(again.computed())
    assert is_sound(root)


@pytest.mark.parametrize("place", ["disk", "s3"])
def test_builds_at_once_harm_neither_stores_nor_catalog(place, request, tmp_path, digests):
    root = root_at(request.getfixturevalue("bucket") if place == "s3" else tmp_path / "root")
    names = ("ramps", "ramps", "other")
    sources = [
        Stalling(name, stall_at=0, log=tmp_path / f"log{n}", until=tmp_path / "go")
        for n, name in enumerate(names)
    ]
    with ExitStack() as stack:
        builds = [stack.enter_context(in_new_process(build_source, s, root)) for s in sources]
        wait_until(lambda: all(each.has_stalled() for each in sources))
        (tmp_path / "go").touch()
        assert [each.wait() for each in builds] == [0, 0, 0]
    assert {name: entry.digest for name, entry in listed(root).items()} == dict.fromkeys(
        names, digests[0]
    )
    assert [verdict.faults for verdict in verify(root)] == [[], []]


def on_loopback(example, folder, **settings):
    document = yaml.safe_load((shipped.CONFIGS / "clusters" / f"{example}.yaml").read_text())
    document["jobqueue"][example] |= {"scheduler-options": {"host": LOOPBACK}} | settings
    (folder / "cluster.yaml").write_text(yaml.safe_dump(document))
    return folder / "cluster.yaml"


@pytest.mark.parametrize(
    ("example", "directive"), [("slurm", "#SBATCH --cpus-per-task=8"), ("pbs", "ncpus=8")]
)
def test_the_examples_make_job_scripts(example, directive, tmp_path):
    with clusters.unstarted(
        clusters.read_cluster_file(on_loopback(example, tmp_path, cores="8"))
    ) as cluster:
        script = cluster.job_script()
    assert directive in script
    assert "01:00:00" in script
    assert f"tls://{LOOPBACK}" in script
    assert "--nworkers 4" in script


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("jobqueue: {slrum: {cores: 1}}", "Did you mean 'slurm'"),
        ("jobqueue: {slurm: {cores: 1, memroy: 1GB}}", "Did you mean 'memory'"),
        ("jobqueue: {slurm: {cores: 1}}", "memory: this key is missing"),
        ("jobqueue: {slurm: {cores: 1, memory: 1GB, walltime: 1:30:00}}", "in quotes"),
        ("jobqueue: {slurm: {cores: many, memory: 1GB}}", "cores: Expected `int`"),
        ("jobqueue: {slurm: {}, pbs: {}}", "Keep just one"),
    ],
)
def test_a_wrong_cluster_file_is_explained(text, message, cli, recipe, tmp_path):
    (tmp_path / "cluster.yaml").write_text(text)
    done = cli("build", recipe, "--cluster", tmp_path / "cluster.yaml", "--root", tmp_path)
    assert done.status == 1
    assert message in done.err


def test_a_queue_that_refuses_the_job_is_quoted(cli, recipe, tmp_path, monkeypatch):
    (tmp_path / "qsub").write_text("#!/bin/sh\necho Unknown queue >&2\nexit 1\n")
    (tmp_path / "qsub").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    done = cli("build", recipe, "--cluster", on_loopback("pbs", tmp_path), "--root", tmp_path)
    assert done.status == 1
    assert "Unknown queue" in done.err


@pytest.fixture
def slurm(monkeypatch):
    """A one-node cluster, from Debian's slurmctld, slurmd, slurm-client and munge."""
    if not os.environ.get("SPECTROVE_TEST_SLURM"):
        pytest.skip("set SPECTROVE_TEST_SLURM=1 to start a one-node Slurm cluster")
    host = socket.gethostname().partition(".")[0]
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        (folder / "key").write_bytes(os.urandom(128))
        (folder / "key").chmod(0o600)
        settings = {
            "ClusterName": "test",
            "SlurmctldHost": f"{host}({LOOPBACK})",
            "SlurmctldPort": free_port(),
            "SlurmdPort": free_port(),
            "CommunicationParameters": "NoInAddrAny,NoCtldInAddrAny",
            "SlurmUser": getpass.getuser(),
            "SlurmdUser": getpass.getuser(),
            "AuthInfo": f"socket={folder}/socket",
            "ProctrackType": "proctrack/linuxproc",
            "TaskPlugin": "task/none",
            "SelectType": "select/cons_tres",
            "SlurmdParameters": "config_overrides",
            "StateSaveLocation": folder,
            "SlurmdSpoolDir": folder,
            "SlurmctldPidFile": folder / "slurmctld.pid",
            "SlurmdPidFile": folder / "slurmd.pid",
            "NodeName": f"{host} NodeAddr={LOOPBACK} CPUs=2 RealMemory=4000",
            "PartitionName": "all Nodes=ALL Default=YES State=UP",
        }
        (folder / "slurm.conf").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
        monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        files = [f"--{each}-file={folder / each}" for each in ("key", "pid", "seed")]
        stack.enter_context(
            running(["munged", "-F", "--force", f"--socket={folder}/socket", *files])
        )
        wait_until((folder / "socket").exists)
        stack.enter_context(running(["slurmctld", "-D"]))
        stack.enter_context(running(["slurmd", "-D"]))
        wait_until(lambda: "idle\n" in subprocess.getoutput("sinfo -h -o %T") + "\n")
        yield
        wait_until(lambda: not subprocess.getoutput("squeue -h"))


@pytest.mark.slurm
def test_slurm_gives_the_digest_of_threads_on_disk_and_s3(slurm, bucket, cli, recipe, tmp_path):
    small = {"cores": 1, "processes": 1, "memory": "1GB", "log-directory": str(tmp_path / "logs")}
    local = ["--host", LOOPBACK, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
    file = on_loopback("slurm", tmp_path, **small, **{"worker-extra-args": local})
    expected = cli("build", recipe, "--root", tmp_path / "threads", "--json").json["datasets"]
    for root in (tmp_path / "slurm", bucket):
        done = cli("build", recipe, "--cluster", file, "--workers", 2, "--root", root, "--json")
        assert done.json["datasets"] == expected
        assert is_sound(root_at(root))
    assert any("Registered to" in log.read_text() for log in (tmp_path / "logs").iterdir())
