"""Where the recipes, configurations and catalog that travel with the package are."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel holds the three folders inside the package; a checkout has them at its top.
_TOP = _PACKAGE / "_shipped" if (_PACKAGE / "_shipped").is_dir() else _PACKAGE.parents[1]

RECIPES = _TOP / "recipes"
CONFIGS = _TOP / "configs"
CONTRACTS = CONFIGS / "contracts"
CATALOG = _TOP / "catalogs" / "catalog.yaml"
DIGESTS = CATALOG.with_name("digests.json")


def cache_folder() -> Path:
    """Where this user's downloads and staged builds are kept."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "spectrove"
