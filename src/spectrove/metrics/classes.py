"""The metrics of records that fall into classes."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectrove.array_types import Floats, Mask
from spectrove.datasets.schema import VariableName
from spectrove.errors import InputError, first_few
from spectrove.metrics.bootstrap import Resamples, RowSums
from spectrove.metrics.metric import WEIGHT, Metric, MetricUse, NamedArrays, ReportDetails
from spectrove.metrics.pairs import Pair

_WEIGHTS_AT_A_TIME = 1 << 20


class _OfClasses(Metric, frozen=True):
    ideal = 1
    for_classes = needs_one_number = True
    only_for = "records"
    score_units = "1"

    def __call__(
        self, prediction: Any, truth: ArrayLike, weights: ArrayLike | None = None, **needed: Any
    ) -> float:
        """Score two arrays of labels, which are both text or both whole numbers."""
        import pandas as pd  # The scorer does without it.

        given: Any = np.ma.filled(np.ma.array(prediction, object), np.nan)
        true: Any = np.ma.filled(np.ma.array(truth, object), np.nan)
        try:
            codes, classes = pd.factorize(np.concatenate([given, true], axis=None))
        except TypeError as error:
            raise InputError("Give two arrays with one label for each record.") from error
        kinds = {isinstance(label, str | bytes) for label in classes}
        if len(kinds) > 1 or not all(isinstance(x, str | bytes) or _is_whole(x) for x in classes):
            raise InputError(
                f"{type(self).__name__} scores classes, and got {first_few(map(repr, classes))}. "
                "Give text in both arrays, or whole numbers in both."
            )
        first, second = np.split(np.where(codes < 0, np.nan, codes), [given.size])
        first, second = first.reshape(given.shape), second.reshape(true.shape)
        return super().__call__(first, second, weights, **needed)


def _is_whole(label: object) -> bool:
    return isinstance(label, numbers.Real | np.bool_) and float(label).is_integer()


class Accuracy(_OfClasses, frozen=True):
    """The weighted share of the records whose class is predicted.

    >>> Accuracy()(["oak", "ash", "ash", "elm"], ["oak", "ash", "elm", "elm"])
    0.75
    """

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        return {"right": pair.weight * (pair.error[:, 0] == 0), WEIGHT: pair.weight}


class MacroF1(_OfClasses, frozen=True):
    """The mean of each class's F1, 2 TP / (2 TP + FP + FN), over those that are true or predicted.

    >>> MacroF1()([1, 1, 1, 2], [1, 2, 2, 2])
    0.5
    """

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        # A sum for each class would take memory for each record and class.
        true = pair.scored(pair.truth)
        return {"true": true[:, 0], "predicted": (true + pair.error)[:, 0], WEIGHT: pair.weight}

    def scores(self, sums: RowSums, resamples: Resamples, use: MetricUse) -> Floats:
        labels = np.stack([sums["true"], sums["predicted"]], axis=1)[resamples.rows]
        classes, columns = np.unique(labels, return_inverse=True)
        cells = resamples.bins[resamples.rows, None] * len(classes) + columns.reshape(-1, 2)
        weights, bins = sums[WEIGHT][resamples.rows].repeat(2), resamples.counts.shape[1]
        named, right = (
            resamples.counts
            @ np.bincount(cells.ravel(), each, bins * len(classes)).reshape(bins, -1)
            for each in (weights, weights * (labels == labels[:, ::-1]).ravel())
        )
        return np.asarray(np.nansum(right / named, axis=1) / (named > 0).sum(axis=1))


class Auroc(Metric, frozen=True, kw_only=True):
    """The share of (positive, negative) pairs that are in the right order; ties count a half.

    The stored variable `label` is 1 for the records that should score high, and else 0. A pair
    weighs the product of its weights. A group that holds one class alone is paired with all
    records of the other.

    >>> Auroc()([0.1, 0.4, 0.35, 0.8], [0, 0, 1, 1])
    0.75
    """

    label: VariableName | None = None

    ideal = 1
    is_joint = needs_one_number = True
    score_units = "1"
    only_for = "records"

    def needs(self) -> Mapping[str, str | None]:
        return {"label": self.label}

    def labels(self) -> list[str]:
        return [self.label] if self.label else []

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        sums = {"score": pair.centre[:, 0], "positive": needed["label"].ravel() != 0}
        return sums if pair.weights is None else sums | {WEIGHT: pair.weight}

    def scores(self, sums: RowSums, resamples: Resamples, use: MetricUse) -> Floats:
        # Ranks don't add across groups, so this one metric weighs the records themselves.
        score, positive = sums["score"], sums["positive"] == 1

        def of_class(members: Mask) -> Mask:
            return members & resamples.rows if (members & resamples.rows).any() else members

        high, low = np.flatnonzero(of_class(positive)), np.flatnonzero(of_class(~positive))
        low = low[score[low].argsort()]
        below = np.searchsorted(score[low], score[high], "left")
        not_above = np.searchsorted(score[low], score[high], "right")

        def auroc(counts: Floats) -> Floats:
            """For counts of shape (bin, draw)."""
            positives, lows = counts[resamples.bins[high]], counts[resamples.bins[low]]
            if WEIGHT in sums:
                positives *= sums[WEIGHT][high, None]
                lows *= sums[WEIGHT][low, None]
            negatives = np.zeros((len(low) + 1, counts.shape[1]))
            np.cumsum(lows, axis=0, out=negatives[1:])
            wins = np.einsum("rd,rd->d", positives, negatives[below] + negatives[not_above]) / 2
            return np.asarray(wins / (positives.sum(axis=0) * negatives[-1]))

        step = max(1, _WEIGHTS_AT_A_TIME // len(score))
        draws = range(0, len(resamples.counts), step)
        return np.concatenate([auroc(resamples.counts[at : at + step].T.copy()) for at in draws])

    def details(
        self, sums: RowSums, resamples: Resamples, use: MetricUse, constants: NamedArrays
    ) -> ReportDetails:
        positive = int(sums["positive"][resamples.rows].sum())
        return ReportDetails({"n_in_dist": int(resamples.rows.sum()) - positive, "n_ood": positive})

    def why_undefined(self, use: MetricUse) -> str:
        return "the records are all of one class"
