"""Scientific benchmarks as cloud-native data."""

import importlib
from typing import TYPE_CHECKING

from spectrove.errors import SpectroveError
from spectrove.version import __version__

if TYPE_CHECKING:
    from spectrove import splits
    from spectrove.api.atmosphere import transfer_functions
    from spectrove.api.catalogs import catalog
    from spectrove.api.datasets import build, open
    from spectrove.api.mirrors import mirror
    from spectrove.api.pictures import plot
    from spectrove.api.rankings import rank
    from spectrove.api.scores import compare, load, score
    from spectrove.api.training import batches
    from spectrove.scoring.contract import BenchmarkContract

__all__ = [
    "BenchmarkContract",
    "SpectroveError",
    "__version__",
    "batches",
    "build",
    "catalog",
    "compare",
    "load",
    "mirror",
    "open",
    "plot",
    "rank",
    "score",
    "splits",
    "transfer_functions",
]

# Imported on first use, so that nobody waits for a library that their job doesn't need.
_HOMES = {
    "BenchmarkContract": "scoring.contract",
    "batches": "api.training",
    "build": "api.datasets",
    "catalog": "api.catalogs",
    "compare": "api.scores",
    "load": "api.scores",
    "mirror": "api.mirrors",
    "open": "api.datasets",
    "plot": "api.pictures",
    "rank": "api.rankings",
    "score": "api.scores",
    "transfer_functions": "api.atmosphere",
}


def __getattr__(name: str) -> object:
    if name == "splits":
        return importlib.import_module("spectrove.splits")
    if name not in _HOMES:
        raise AttributeError(f"module 'spectrove' has no attribute {name!r}")
    return getattr(importlib.import_module(f"spectrove.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
