"""Finding plug-ins by name: built in, installed or passed as classes."""

import subprocess
import sys
from collections import defaultdict

import pytest

from spectrove import plugins
from spectrove.errors import InputError, PluginError

GROUPS = ["generators", "metrics", "baselines", "readers", "splitters", "rankings", "tasks"]


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Install a package that has just these lines under `[spectrove.metrics]`."""

    def write(*lines):
        folder = tmp_path / "stranger-1.0.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text("Metadata-Version: 2.1\nName: stranger\nVersion: 1.0\n")
        (folder / "entry_points.txt").write_text("\n".join(["[spectrove.metrics]", *lines]))
        monkeypatch.syspath_prepend(tmp_path)
        plugins._installed.cache_clear()

    yield write
    plugins._installed.cache_clear()


@pytest.fixture(autouse=True)
def _nothing_added(monkeypatch):
    monkeypatch.setattr(plugins, "_added", defaultdict(dict))


@pytest.mark.parametrize("group", GROUPS)
def test_every_built_in_name_loads(group):
    loaded = [plugins.load(group, name) for name in plugins.built_in(group)]
    assert loaded
    assert all(isinstance(plugin, type) for plugin in loaded)


def test_a_built_in_name_wins_over_a_package(install):
    own = plugins.load("metrics", "mae")
    install("mae = fractions:Fraction", "ratio = fractions:Fraction")
    assert plugins.load("metrics", "mae") is own
    assert plugins.load("metrics", "ratio").__name__ == "Fraction"
    assert plugins.names("metrics").count("mae") == 1


def test_a_broken_plug_in_is_listed_and_named_when_it_is_used(install):
    install("broken = no_such_module:Metric")
    assert "broken" in plugins.names("metrics")
    with pytest.raises(PluginError, match="'broken' can't be loaded from no_such_module:Metric"):
        plugins.load("metrics", "broken")


def test_an_import_path_is_no_name():
    with pytest.raises(PluginError, match="No metric is called 'os:getcwd'"):
        plugins.load("metrics", "os:getcwd")


def test_a_class_is_named_after_itself_and_may_be_defined_again():
    first, second = (type("PeakShift2D", (), {}) for _ in range(2))
    assert plugins.add("metrics", first) == plugins.add("metrics", second) == "peak-shift2-d"
    assert plugins.load("metrics", "peak-shift2-d") is second
    assert plugins.add("metrics", plugins.load("metrics", "mae")) == "mae"
    with pytest.raises(InputError, match="'mae', which is taken"):
        plugins.add("metrics", type("Mae", (), {}))
    with pytest.raises(InputError, match="which is taken"):
        plugins.add("metrics", type("PeakShift2D", (), {"__module__": "elsewhere"}))


def test_a_built_in_name_scans_no_packages():
    script = (
        "from spectrove import plugins; plugins.load('metrics', 'mae');"
        "assert plugins._installed.cache_info().misses == 0"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
