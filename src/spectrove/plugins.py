"""Finding generators, metrics, baselines, readers and splitters by name.

A package adds its own under an entry-point group such as `spectrove.metrics`. The built-in ones
are declared in the same words, in a `plugins.toml` beside their code, which is quicker to read.
Recipes and contracts hold only names, so opening a stranger's root runs no code of theirs.
"""

import functools
import importlib.util
import pkgutil
import re
import sys
import tomllib
from collections import defaultdict
from pathlib import Path
from typing import Any

from spectrove.errors import InputError, PluginError, suggest

_PREFIX = "spectrove."
_added: dict[str, dict[str, type]] = defaultdict(dict)


def load(group: str, name: str) -> Any:
    """The plug-in of that name in a group such as "metrics": built in, added or installed."""
    if name in _added[group]:
        return _added[group][name]
    reference = built_in(group).get(name) or _installed()[group].get(name)
    noun = group.removesuffix("s").replace("_", " ")
    if reference is None:
        raise PluginError(
            f"No {noun} is called {name!r}. {suggest(name, names(group))} If it is a plug-in, "
            f"install the package that provides {name!r} under {_PREFIX}{group}."
        )
    try:
        return pkgutil.resolve_name(reference)
    except (ImportError, AttributeError) as error:
        raise PluginError(
            f"The {noun} {name!r} can't be loaded from {reference}: {error}. Install its package "
            "again."
        ) from error


def folders(group: str) -> list[Path]:
    """The folders of the packages that are named in a group, found without importing them."""
    specs = (importlib.util.find_spec(package) for package in _installed()[group].values())
    return [Path(spec.origin).parent for spec in specs if spec and spec.origin]


def names(group: str) -> list[str]:
    """The names in a group, the built-in ones first. No plug-in is imported."""
    return [*declared(group), *_added[group]]


def declared(group: str) -> dict[str, str]:
    """The `module:attribute` of each built-in or installed plug-in. A built-in one wins a clash."""
    return built_in(group) | _installed()[group] | built_in(group)


def added(group: str) -> list[type]:
    """The classes of a group that were passed as objects."""
    return list(_added[group].values())


def add(group: str, plugin: type) -> str:
    """Make a class that was passed as an object known in this process, and return its name.

    Unless it is built in or installed, the name follows from the class's: `PeakShift` is
    `peak-shift`.
    """
    for name, reference in declared(group).items():
        if reference.endswith(f":{plugin.__name__}") and load(group, name) is plugin:
            return name
    name = re.sub(r"(?<=[a-z\d])(?=[A-Z])|_", "-", plugin.__name__.strip("_")).lower()
    # A class that is defined again, as in a notebook, takes the place of its earlier self.
    if name in declared(group) or repr(_added[group].get(name, plugin)) != repr(plugin):
        raise InputError(
            f"{plugin.__name__} would be called {name!r}, which is taken among the {group}. "
            "Rename the class."
        )
    _added[group][name] = plugin
    return name


def built_in(group: str) -> dict[str, str]:
    """The `module:attribute` of each built-in plug-in of a group, by name."""
    tables = (file.get(_PREFIX + group, {}) for file in _declarations())
    return {name: reference for table in tables for name, reference in table.items()}


@functools.cache
def _declarations() -> list[dict[str, dict[str, str]]]:
    files = sorted(Path(__file__).parent.glob("*/plugins.toml"))
    return [tomllib.loads(file.read_text("utf-8")) for file in files]


@functools.cache
def _installed() -> dict[str, dict[str, str]]:
    """The entry points of other packages, by group and name."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    # Importing `importlib.metadata` and scanning with it takes as long as `spectrove list` does.
    files = (file for folder in sys.path for file in Path(folder).glob("*-info/entry_points.txt"))
    if any(f"[{_PREFIX}".encode() in file.read_bytes() for file in files):
        from importlib.metadata import distributions

        for point in (point for package in distributions() for point in package.entry_points):
            if point.group.startswith(_PREFIX):
                found[point.group.removeprefix(_PREFIX)].setdefault(point.name, point.value)
    return found
