"""A command reads each manifest once, and imports only the libraries that its work needs."""

import subprocess
import sys
from collections import Counter

import pandas as pd
import pytest

import spectrove
from spectrove import shipped
from spectrove.io.local import LocalRoot

CONTRACT = "ch4-t1-v1"
DATASETS = [f"ch4-t1-{split}-v1" for split in ("train", "val", "test")]
_LIST_MODULES = """
import sys
from spectrove.cli.main import main
assert main(sys.argv[1:]) == 0
print(*sys.modules)
"""


@pytest.fixture
def commands(built, tmp_path):
    root = built(*DATASETS)
    ids = spectrove.open("ch4-t1-val-v1", root).record_id.values
    predictions, contract = tmp_path / "val.csv", tmp_path / "contract.yaml"
    pd.DataFrame({"record_id": ids, "concentration_ppm": 1.0}).to_csv(predictions, index=False)
    contract.write_bytes(shipped.contract_files()[CONTRACT].read_bytes())
    lines = {
        "check": ["contract", "check", contract],
        "run": ["run", CONTRACT, "--baseline", "ridge"],
        "score": ["score", CONTRACT, predictions, "--split", "val"],
        "verify": ["verify", "ch4-t1-val-v1"],
    }
    return {name: [*map(str, line), "--root", str(root)] for name, line in lines.items()}


@pytest.fixture
def reads(monkeypatch):
    """How often each store's manifest has been read from a disk."""
    counts, read = Counter(), LocalRoot.read

    def counting(root, key, *span):
        content = read(root, key, *span)
        if key.endswith(".zarr/zarr.json"):
            counts[key] += 1
        return content

    monkeypatch.setattr(LocalRoot, "read", counting)
    return counts


@pytest.mark.parametrize("command", ["check", "run", "score", "verify"])
def test_each_manifest_is_read_once(command, commands, cli, reads):
    reads.clear()
    finished = cli(*commands[command])
    assert finished.status == 0, finished.err
    assert set(reads.values()) == {1}, reads


def test_checking_a_field_contract_again_reads_manifests_once(cli, reads, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("contract", "new", "--task", "forecast", "--out", "mine.yaml")
    assert cli("contract", "check", "mine.yaml").status == 0
    reads.clear()
    assert cli("contract", "check", "mine.yaml").status == 0
    assert set(reads.values()) == {1}, reads


@pytest.mark.parametrize(
    ("command", "unneeded"),
    [("score", set()), ("verify", {"pyarrow", "spectrove.contracts", "spectrove.scoring"})],
)
def test_a_command_on_a_local_root_imports_nothing_heavy(command, unneeded, commands):
    heavy = {"aiohttp", "dask", "fsspec", "intake", "numba", "pandas", "scipy", "xarray", "zarr"}
    writers = {"spectrove.building.builder", "spectrove.catalogs.mirroring"}
    line = [sys.executable, "-c", _LIST_MODULES, *commands[command]]
    output = subprocess.run(line, capture_output=True, text=True, check=True, timeout=120).stdout
    assert not set(output.splitlines()[-1].split()) & (heavy | writers | unneeded)
