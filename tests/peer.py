"""SPEKTRAN 0.5.0, run as a black box from an environment of its own."""

import os
from pathlib import Path

import pytest

_PYTHON = os.environ.get("SPECTROVE_TEST_SPEKTRAN", "")
needs_spektran = pytest.mark.skipif(
    not _PYTHON, reason="set SPECTROVE_TEST_SPEKTRAN to a Python that has SPEKTRAN 0.5.0"
)


def program(name):
    return Path(_PYTHON).with_name(name)
