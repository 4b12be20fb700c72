"""For tests and doctests alike: an environment in which no client can leave this machine."""

import os

import pytest

pytest_plugins = ["servers", "hub_stand_in", "example_package"]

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


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def _doctest_folder(request, tmp_path_factory):
    """Examples in docstrings write to the working folder, which they share to build data once."""
    if isinstance(request.node, pytest.DoctestItem):
        folder = tmp_path_factory.getbasetemp() / "doctests"
        folder.mkdir(exist_ok=True)
        request.getfixturevalue("monkeypatch").chdir(folder)
