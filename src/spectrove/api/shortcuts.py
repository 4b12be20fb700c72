"""`load`, `score` and `compare`: one call on a `Benchmark`, without making one first."""

from collections.abc import Mapping
from typing import Any

from spectrove.benchmark import Benchmark
from spectrove.contracts.lookup import ContractLike
from spectrove.datasets.context import RootLike
from spectrove.io.addresses import Location, StorageOptions
from spectrove.scoring.examples import Examples
from spectrove.scoring.report import Against, Comparison, Report
from spectrove.scoring.scorer import Submitted


def load(
    contract: ContractLike,
    split: str,
    root: RootLike = None,
    storage_options: StorageOptions = None,
    **places: Any,
) -> Examples:
    """Just what the rules let a model see of a split: `inputs`, `ids` and, but for test, `targets`.

    The arguments are those of `Benchmark` and of `Benchmark.load`.

    >>> load("ch4-t1-v1", "val").inputs["raw_scan"].shape
    (500, 2000)
    """
    return Benchmark(contract, root, storage_options, **places).load(split)


def score(
    contract: ContractLike,
    predictions: Submitted,
    split: str = "test",
    root: RootLike = None,
    storage_options: StorageOptions = None,
    *,
    tracks: Mapping[str, Submitted] | None = None,
    against: "Report | Against | Submitted | None" = None,
    model: Location | None = None,
    runtime: float | None = None,
    name: str = "",
    **places: Any,
) -> Report:
    """Score predictions under a contract, and return the report.

    The arguments are those of `Benchmark` and of `Benchmark.score`.

    >>> import pandas as pd
    >>> val = load("ch4-t1-v1", "val")
    >>> too_high = pd.Series(val.targets["concentration_ppm"] + 2, index=val.ids)
    >>> round(score("ch4-t1-v1", too_high, "val").scores["mae_ppm"], 3)
    2.0
    """
    return Benchmark(contract, root, storage_options, **places).score(
        predictions, split, tracks=tracks, against=against, model=model, runtime=runtime, name=name
    )


def compare(
    contract: ContractLike,
    a: Submitted,
    b: Submitted,
    split: str = "test",
    root: RootLike = None,
    storage_options: StorageOptions = None,
    **places: Any,
) -> Comparison:
    """Each score of `a` less that of `b`, with an interval from the same resamples of both.

    The arguments are those of `Benchmark` and of `Benchmark.compare`.
    """
    return Benchmark(contract, root, storage_options, **places).compare(a, b, split)
