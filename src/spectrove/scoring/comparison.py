"""Whether one entry is better than another, or only luckier."""

import numpy as np
from numpy.typing import ArrayLike

from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import MetricSpec
from spectrove.metrics.index import FORMULAE
from spectrove.scoring.report import Comparison, Difference, Verdict
from spectrove.scoring.resampling import interval
from spectrove.scoring.scorer import Evaluation


def difference(
    a: float | None, b: float | None, a_draws: ArrayLike, b_draws: ArrayLike, metric: MetricSpec
) -> Difference:
    """A's score less B's. Both were resampled alike, so the luck that they share cancels."""
    if a is None or b is None:
        return Difference(a=a, b=b, difference=None, interval=None, better="tie")
    first, second = np.asarray(a_draws, float), np.asarray(b_draws, float)
    loss = FORMULAE[metric.kind].loss
    with np.errstate(invalid="ignore"):
        span, behind = interval(first - second), interval(loss(first) - loss(second))
    low, high = behind if behind and metric.kind != "spread" else (0, 0)
    better: Verdict = "a" if high < 0 else "b" if low > 0 else "tie"
    return Difference(a=a, b=b, difference=a - b, interval=span, better=better)


def compare(contract: BenchmarkContract, a: Evaluation, b: Evaluation) -> Comparison:
    first, second = (each.report.tracks[each.report.track].scores for each in (a, b))
    return Comparison(
        contract=contract.name,
        contract_hash=a.report.contract_hash,
        split=a.report.split,
        primary=contract.primary.key,
        differences={
            each.key: difference(
                first[each.key], second[each.key], a.draws[each.key], b.draws[each.key], each
            )
            for each in contract.metrics
        },
        predictions_hashes=(a.report.predictions_hash, b.report.predictions_hash),
        notes=[note for note in a.report.notes if note in b.report.notes],
        spectrove_version=a.report.spectrove_version,
    )
