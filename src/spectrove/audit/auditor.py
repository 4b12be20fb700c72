"""The audit of a contract, and its two checks for scores that reward no skill.

One compares the baselines and metrics with a constant guess, which reads no input. The other looks
for label proxies: incidental properties of a record from which its target can be guessed.
"""

import itertools
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from spectrove.audit.findings import Audit, Finding
from spectrove.audit.shared_data import STREAM, blocks, overlaps
from spectrove.baselines.interface import UnsuitedError
from spectrove.baselines.running import fit
from spectrove.contracts import pins
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.metric_uses import label_variables, metric_class
from spectrove.contracts.terms import MetricSpec
from spectrove.datasets.array import Array
from spectrove.datasets.context import Context
from spectrove.datasets.reader import StoredDataset
from spectrove.datasets.schema import RECORD, RECORD_ID
from spectrove.errors import InputError
from spectrove.progress import progress
from spectrove.scoring import examples
from spectrove.scoring.matching import Submitted
from spectrove.scoring.predictions.arrays import from_blocks
from spectrove.scoring.report import Report
from spectrove.scoring.scorer import evaluate

_LEAST_SKILL = 0.1
_SAMPLED_BYTES = 64 << 20
_BINS, _MOST_CLASSES = 10, 32
_SIGNIFICANCE = 1e-4
_LEAST_SHARE = 0.05
_FEWEST_GAPS = 20


def audit(
    contract: BenchmarkContract,
    context: Context,
    own_checks: Sequence[Callable[[], Iterable[Finding]]] = (),
) -> Audit:
    """Check a contract's data, metrics and baselines. It needs the truth of every split.

    `own_checks` are those of the contract's task.
    """
    skipped: list[str] = []
    splits = {
        name: pins.open_truth(contract, name, context, contract.track) for name in contract.parts
    }
    checks: list[Iterable[Finding]] = [  # They are generators, which run only below.
        overlaps(contract, splits[earlier], splits[later], later)
        for earlier, later in itertools.combinations(splits, 2)
    ]
    if contract.by_record:
        checks += [_label_proxies(contract, splits[name]) for name in contract.test_splits]
        if not all(STREAM in split for split in splits.values()):
            skipped.append("shared seeds, as a split does not record its random streams.")
    else:
        checks.append(finding for check in own_checks for finding in check())
        if contract.correlation_km is None and contract.correlation_days is None:
            skipped.append("closeness, as the contract declares no correlation scale.")
    if contract.train:
        checks.append(_compare_with_constant(contract, context, skipped))
    else:
        skipped.append("baselines and metrics, as there is no training split.")
    findings: list[Finding] = []
    with progress(f"Auditing {contract.name}", len(checks), "check") as advance:
        for check in checks:
            findings += check
            advance(1)
    return Audit(contract.name, contract.content_hash(), findings, skipped)


def _compare_with_constant(
    contract: BenchmarkContract, context: Context, skipped: list[str]
) -> Iterator[Finding]:
    """Find metrics that the constant wins, and baselines that barely beat it.

    What can't be checked is added to `skipped`.
    """
    try:
        constant = evaluate(contract, _training_median(contract, context), "test", context).report
    except InputError as error:
        skipped.append(f"baselines and metrics, as a constant can't be scored: {error}")
        return
    reports = []
    for baseline in contract.baselines:
        try:
            reports.append(fit(baseline.name, contract, context).score())
        except UnsuitedError as error:
            skipped.append(f"the baseline {baseline.name}, which can't be fitted: {error}")
    if not contract.baselines:
        skipped.append("baselines, as the contract names none.")
    for metric in contract.metrics:
        if metric_class(metric).is_diagnostic or metric.against:
            continue
        score, loss = _score_and_loss(metric, constant)
        best = min(reports, key=lambda report: _score_and_loss(metric, report)[1], default=None)
        best_score, best_loss = _score_and_loss(metric, best) if best else (1, 1)
        if loss == -np.inf or abs(loss) <= 1e-9 * abs(best_loss):
            message = f"A constant guess gets the best possible {metric.key}."
            yield Finding("constant-wins", score, metric.key, message)
        elif best and metric.kind == contract.primary.kind:
            skill = (loss - best_loss) / abs(loss)
            if skill < _LEAST_SKILL:
                message = (
                    f"The best baseline, {best.model}, has {metric.key} {best_score:.4g} where a "
                    f"constant guess has {score:.4g}: a gain of {skill:.1%}."
                )
                yield Finding("weak-baseline", skill, "gain over a constant", message)


def _training_median(contract: BenchmarkContract, context: Context) -> Submitted:
    """The constant guess, as predictions for the test split. Of classes, it is the commonest."""
    train, test = (context.dataset(contract.part(split).dataset) for split in ("train", "test"))
    expected, values = examples.expected(contract, test), {}
    for name, spec in expected.variables.items():
        if spec.classes:
            guess = statistics.mode(train[name].read())
        else:
            guess = _median(train[name], by_point=contract.by_record) if name in train else 0.0
        values[name] = np.broadcast_to(guess, shape := expected.shape(name))
        if name in expected.probabilistic:  # As two equal members.
            values[name] = np.broadcast_to(values[name][..., None], (*shape, 2))
    return from_blocks([values], expected, "A constant")


def _median(array: Array, *, by_point: bool) -> NDArray[Any]:
    count = min(len(array), max(_SAMPLED_BYTES // array.row_bytes, 1))
    if by_point:  # Records are stored shuffled, and times in order.
        return np.asarray(np.median(array.read(0, count), axis=0), float)
    return np.asarray(np.nanmedian(array.take(np.linspace(0, len(array) - 1, count))), float)


def _score_and_loss(metric: MetricSpec, report: Report) -> tuple[float, float]:
    """A lower loss is better. A score with no upper bound has no value when it is perfect."""
    formula, score = metric_class(metric), report.scores.get(metric.key)
    if not isinstance(score, float | int):
        return np.inf, -np.inf if np.isinf(formula.ideal) else np.inf
    return score, float(formula.loss(np.array(score)))


def _label_proxies(contract: BenchmarkContract, dataset: StoredDataset) -> Iterator[Finding]:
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
            if finding := _giveaway(groups, target[units], claim):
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


def _giveaway(groups: NDArray[np.intp], target: NDArray[Any], claim: str) -> Finding | None:
    (classes, codes), counts = np.unique(target, return_inverse=True), np.bincount(groups)
    if len(counts) < 2 or len(classes) < 2:
        return None
    ranks = stats.rankdata(codes)
    guess = (np.bincount(groups, ranks) / counts)[groups]
    share = float(guess.var() / ranks.var())
    chance = stats.chi2.sf(share * (len(target) - 1), len(counts) - 1)
    if share < _LEAST_SHARE or chance > _SIGNIFICANCE:
        return None
    if len(classes) > 2:
        message = f"{claim}: it explains {share:.0%} of the variance of its ranks."
        return Finding("giveaway", share, "share of variance", message)
    high, low = guess[codes == 1], guess[codes == 0]
    auroc = float(stats.mannwhitneyu(high, low).statistic / (len(high) * len(low)))
    return Finding("giveaway", auroc, "AUROC", f"{claim}: alone it reaches AUROC {auroc:.2f}.")
