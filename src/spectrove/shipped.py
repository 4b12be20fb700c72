"""Where the recipes, contracts and catalog that travel with the package or a plug-in are."""

import os
from pathlib import Path

from spectrove import plugins

_PACKAGE = Path(__file__).parent
# A wheel holds the three folders inside the package; a checkout has them at its top.
_TOP = _PACKAGE / "_shipped" if (_PACKAGE / "_shipped").is_dir() else _PACKAGE.parents[1]

RECIPES = _TOP / "recipes"
CONFIGS = _TOP / "configs"
CONTRACTS = CONFIGS / "contracts"
CATALOG = _TOP / "catalogs" / "catalog.yaml"
DIGESTS = CATALOG.with_name("digests.json")
BASELINE_SCORES = CATALOG.with_name("baseline_scores.json")


def recipe_files() -> dict[str, Path]:
    """By dataset name, the recipes that can be built by name alone."""
    return plugin_files("recipes") | {path.stem: path for path in sorted(RECIPES.glob("*/*.yaml"))}


def contract_files() -> dict[str, Path]:
    """By name, the contracts that are found under any root."""
    return plugin_files("contracts") | {
        path.stem: path for path in sorted(CONTRACTS.glob("*.yaml"))
    }


def plugin_files(folder: str) -> dict[str, Path]:
    """The YAML files in a folder of each package that is named under `spectrove.collections`."""
    places = (package / folder for package in plugins.folders("collections"))
    return {path.stem: path for place in places for path in sorted(place.glob("*.yaml"))}


def cache_folder() -> Path:
    """Where this user's downloads and staged builds are kept."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "spectrove"
