from collections import defaultdict

import pytest

from spectrove import plugins


@pytest.fixture(autouse=True)
def _nothing_added(monkeypatch):
    """Keep metrics of these tests from the child processes of later ones."""
    monkeypatch.setattr(plugins, "_added", defaultdict(dict))
