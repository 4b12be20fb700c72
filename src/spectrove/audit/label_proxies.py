"""Label proxies: incidental properties of a record from which its target can be guessed."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from spectrove.audit.findings import Finding
from spectrove.audit.shared_data import blocks
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.metric_uses import label_variables
from spectrove.datasets.array import Array
from spectrove.datasets.reader import StoredDataset
from spectrove.datasets.schema import RECORD, RECORD_ID

_BINS, _MOST_CLASSES = 10, 32
_SIGNIFICANCE = 1e-4
_LEAST_SHARE = 0.05
_FEWEST_GAPS = 20


def label_proxies(contract: BenchmarkContract, dataset: StoredDataset) -> Iterator[Finding]:
    """Group records by each property, and test whether their targets differ (Kruskal-Wallis)."""
    targets = {
        name: _by_record(dataset[name])
        for name in label_variables(contract)
        if name in dataset and dataset[name].variable.dims[0] == RECORD
    }
    # The records of one series are not independent, so one stands for them all.
    units: NDArray[Any] | slice = slice(None)
    if contract.resampling.by:
        units = np.unique(dataset[contract.resampling.by].read(), return_index=True)[1]
    for what, values in _properties(contract, dataset):
        groups = _grouped(values[units])
        for name, target in targets.items():
            claim = f"In {dataset.name}, {what} gives {name} away"
            if finding := _finding(groups, target[units], claim):
                yield finding


def _properties(
    contract: BenchmarkContract, dataset: StoredDataset
) -> Iterator[tuple[str, NDArray[Any]]]:
    yield "the row position", np.arange(dataset.description.records)
    for name, array in dataset.public.arrays.items():
        if array.variable.dims[0] != RECORD:
            continue
        if name == RECORD_ID:
            yield "the order of the ids", np.argsort(np.argsort(array.read()))
            yield "an id's length", np.array(list(map(len, array.read())))
        elif name not in contract.features:
            yield f"the public variable {name}, which is no input,", _by_record(array)
        elif len(array.shape) > 1 and array.dtype.kind == "f":
            steps = [_quantisation_step(rows) for rows in blocks(array)]
            yield f"the quantisation step of {name}", np.concatenate(steps)


def _by_record(array: Array) -> NDArray[Any]:
    """One value for each record: its mean or, of text, its first item."""
    is_numeric = len(array.shape) > 1 and array.dtype.kind in "fi"
    return np.concatenate([r.mean(axis=1) if is_numeric else r[:, 0] for r in blocks(array)])


def _quantisation_step(rows: NDArray[Any]) -> NDArray[Any]:
    """The base-2 logarithm of each row's quantisation step, or -inf if it has none."""
    gaps = np.diff(np.sort(rows, axis=1), axis=1).astype(float)
    gaps[~(gaps > 0)] = np.inf
    step = gaps.min(axis=1, initial=np.inf)
    with np.errstate(invalid="ignore"):
        multiples = gaps / step[:, None]
        small = multiples < 8.5
        off_grid = small & (np.abs(multiples - np.round(multiples)) > 0.1)
    # The spacing of floats themselves follows a signal's size, and is no accident.
    coarse = step > 16 * np.spacing(np.nanmax(np.abs(rows), axis=1))
    quantised = coarse & (small.sum(axis=1) >= _FEWEST_GAPS) & ~off_grid.any(axis=1)
    return np.where(quantised, np.round(np.log2(step) + 0.1), -np.inf)


def _grouped(values: NDArray[Any]) -> NDArray[np.intp]:
    """Each value's class or, where there are many distinct values, its bin."""
    distinct, groups = np.unique(values, return_inverse=True)
    if len(distinct) > min(_MOST_CLASSES, len(values) // 2):
        bins = min(_BINS, max(len(values) // 5, 1))
        return np.asarray(np.unique(groups * bins // len(distinct), return_inverse=True)[1])
    return np.asarray(groups)


def _finding(groups: NDArray[np.intp], target: NDArray[Any], claim: str) -> Finding | None:
    classes, counts = np.unique(target), np.bincount(groups)
    if len(counts) < 2 or len(classes) < 2:
        return None
    ranks = stats.rankdata(target)
    guess = (np.bincount(groups, ranks) / counts)[groups]
    share = float(guess.var() / ranks.var())
    chance = stats.chi2.sf(share * (len(target) - 1), len(counts) - 1)
    if share < _LEAST_SHARE or chance > _SIGNIFICANCE:
        return None
    if len(classes) > 2:
        message = f"{claim}: it explains {share:.0%} of the variance of its ranks."
        return Finding("giveaway", share, "share of variance", message)
    high, low = guess[target == classes[1]], guess[target == classes[0]]
    auroc = float(stats.mannwhitneyu(high, low).statistic / (len(high) * len(low)))
    return Finding("giveaway", auroc, "AUROC", f"{claim}: alone it reaches AUROC {auroc:.2f}.")
