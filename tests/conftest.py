"""Fixtures for every test."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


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
