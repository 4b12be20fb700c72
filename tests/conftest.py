"""Fixtures for every test, and an environment in which no client can leave this machine."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["servers", "hub_stand_in"]

NOWHERE = "http://127.0.0.1:9"
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ENDPOINT_URL=NOWHERE,
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing-secret",
    AWS_DEFAULT_REGION="us-east-1",
    SPECTROVE_HITRAN_URL=NOWHERE,
    HF_ENDPOINT=NOWHERE,
    HF_HUB_DISABLE_XET="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    MPLBACKEND="Agg",
)
for variable in ("SPECTROVE_ROOT", "SPECTROVE_PRIVATE_ROOT", "SPECTROVE_CACHE"):
    os.environ.pop(variable, None)

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data beside the project."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return folder


@pytest.fixture(scope="session")
def built(tmp_path_factory, worker_id):
    """`built(name, ...)` builds shipped datasets once for the whole run, and returns their root."""
    import spectrove

    base = tmp_path_factory.getbasetemp()
    root = (base if worker_id == "master" else base.parent) / "shipped"

    def build(*names, **options):
        for name in names:
            spectrove.build(name, root=root, **options)
        return root

    return build


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """`cli("score", ...)` runs a command line in this process."""
    from spectrove.cli.main import main

    def run(*arguments):
        capsys.readouterr()
        status = main([str(each) for each in arguments])
        return Finished(status, *capsys.readouterr())

    return run
