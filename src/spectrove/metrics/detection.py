"""The metric of a score that should be higher for one class of records than for the other."""

import numpy as np

from spectrove.metrics.formula import Facts, Formula, Pair, Statistics
from spectrove.scoring.resampling import Floats, Mask, Sample

_WEIGHTS_AT_A_TIME = 1 << 20


class Auroc(Formula):
    """The share of (positive, negative) pairs that are in the right order; ties count a half.

    A group that holds one class alone is paired with all records of the other.
    """

    ideal = 1
    is_joint = True

    def needs(self) -> list[str]:
        return [self.metric.label or ""]

    def statistics(self, pair: Pair) -> Statistics:
        return Statistics.of(pair.prediction[:, 0], pair.others[self.metric.label or ""] != 0)

    def scores(self, statistics: Statistics, sample: Sample) -> Floats:
        # Ranks don't add across groups, so this one metric weighs the records themselves.
        score, positive = statistics.rows[0], statistics.rows[1] == 1

        def of_class(members: Mask) -> Mask:
            return members & sample.rows if (members & sample.rows).any() else members

        high, low = np.flatnonzero(of_class(positive)), np.flatnonzero(of_class(~positive))
        low = low[score[low].argsort()]
        below = np.searchsorted(score[low], score[high], "left")
        not_above = np.searchsorted(score[low], score[high], "right")

        def auroc(weights: Floats) -> Floats:
            """For weights of shape (bin, draw)."""
            negatives = np.zeros((len(low) + 1, weights.shape[1]))
            np.cumsum(weights[sample.bins[low]], axis=0, out=negatives[1:])
            positives = weights[sample.bins[high]]
            wins = np.einsum("rd,rd->d", positives, negatives[below] + negatives[not_above]) / 2
            return np.asarray(wins / (positives.sum(axis=0) * negatives[-1]))

        step = max(1, _WEIGHTS_AT_A_TIME // len(score))
        draws = range(0, len(sample.weights), step)
        return np.concatenate([auroc(sample.weights[at : at + step].T.copy()) for at in draws])

    def facts(self, statistics: Statistics, sample: Sample) -> Facts:
        positives = int(statistics.rows[1, sample.rows].sum())
        return {"n_in_dist": int(sample.rows.sum()) - positives, "n_ood": positives}

    def why_undefined(self) -> str:
        return "the records are all of one class"
