"""`Metric`, the base class of every score."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spectrove import documents
from spectrove.array_types import Floats, Mask
from spectrove.errors import InputError, wrong_type
from spectrove.metrics.bootstrap import Resamples, RowSums
from spectrove.metrics.forms import NORMAL, Form
from spectrove.metrics.pairs import Pair as Pair

NamedArrays = Mapping[str, NDArray[Any]]

WEIGHT = "total weight"
"""The one of a metric's `row_sums` by which the others are divided, to give means."""


class MetricUse(NamedTuple):
    """A metric, with what a contract says about it on one split."""

    metric: "Metric"
    key: str = "score"
    """Its name in reports."""
    needs: Mapping[str, Mapping[str, str]] = {}
    """For each variable that it scores, the stored variables that it reads, by keyword."""
    is_geometric: bool = False
    """Whether the scores of several variables are averaged geometrically."""
    split: str = "test"
    seed: int = 0
    """The bootstrap's."""
    against: tuple[float, tuple[float, float] | None] | None = None
    """The same model's score on another contract, and its interval."""


class ReportDetails(NamedTuple):
    """What a metric adds to a report, beside its score."""

    facts: Mapping[str, float | list[float]] = {}
    """Counts and lists, which go among the report's `scores`."""
    curves: Mapping[str, Mapping[str, Any]] = {}
    """By name, the `over`, `units`, `at` and `values` of each curve."""
    left_out: int = 0
    """How many values the truth itself makes impossible to score."""


class Metric(documents.Document, frozen=True, kw_only=True):
    """A score: named pointwise statistics, and a function of their means.

    Write `statistics` and `value`. The scorer applies weights and masks, and adds breakdowns,
    intervals and ranking, for records and fields alike. The class's fields are its settings,
    which a contract gives beside `kind`. Everything else here is optional.

    >>> class HitRate(Metric):
    ...     '''The percentage of predictions within `tolerance` of the truth.'''
    ...
    ...     tolerance: float = 1.0
    ...     ideal = 100
    ...     score_units = "%"
    ...
    ...     def statistics(self, prediction, truth):
    ...         return {"hit": abs(prediction - truth) <= self.tolerance}
    ...
    ...     def value(self, means):
    ...         return 100 * means["hit"]
    >>> HitRate(tolerance=0.5)([1.0, 2.0, 3.0, 4.0], [1.2, 2.0, 3.9, 4.1])
    75.0
    """

    ideal: ClassVar[float] = 0
    """The nearer to this, the better a score is. With `math.inf`, the higher the better."""
    score_units: ClassVar[str] = ""
    """The units that reports show: `{variable}` for the scored variable's, and `1` for none."""
    is_diagnostic: ClassVar[bool] = False
    """Whether it only describes errors, so that skill against a baseline has no meaning."""
    is_signed: ClassVar[bool] = False
    """Whether its sign tells of the labels' mean. A blind challenge then hides it."""
    can_rank: ClassVar[bool] = True
    is_ensemble: ClassVar[bool] = False
    """Whether it takes an ensemble's members, on a first axis. Other metrics get the centre."""
    takes_any_form: ClassVar[bool] = False
    """Whether its `row_sums` scores quantiles and normal distributions as well as members."""
    for_classes: ClassVar[bool] = False
    """Whether it scores classes, and not numbers. It gets each label's place in `classes`."""
    only_for: ClassVar[Literal["records", "fields"] | None] = None
    needs_one_number: ClassVar[bool] = False
    """Whether a record's prediction must be a single number."""
    needs_spectrum: ClassVar[bool] = False
    suits_directions: ClassVar[bool] = False
    """Whether it rests on errors alone. Those of directions then go the short way round."""
    takes_weights: ClassVar[bool] = True
    weighs_records: ClassVar[bool] = False
    """Whether a call's weights of one dimension are for the first axis, as in scikit-learn."""
    is_joint: ClassVar[bool] = False
    """Whether `row_sums` scores all variables at once, against the first array of `needs`."""
    outputs: ClassVar[tuple[str, ...]] = ()
    """The predicted variables that a joint metric reads by name."""
    may_lack: ClassVar[tuple[str, ...]] = ()
    """The keywords of `needs` that it can do without."""

    def statistics(self, prediction: Floats, truth: Floats, *_: Any, **needed: Any) -> NamedArrays:
        """By name, arrays of the shape of `truth`, which is (row, point). Both are read-only.

        With `only_for = "records"` each row is a whole record, and may give a single number.
        """
        raise InputError(f"{type(self).__name__} has no method `statistics`. Write one.")

    def value(self, means: Mapping[str, Floats]) -> Floats:
        """The score, from each statistic's weighted mean. The arrays have one for each resample."""
        if len(means) != 1:
            raise InputError(f"{type(self).__name__} has several statistics. Write its `value`.")
        return next(iter(means.values()))

    def needs(self) -> Mapping[str, str | None]:
        """Further stored variables, by the keyword under which `statistics` gets each.

        In a name, `{variable}` is the scored variable, and `{series}` the contract's
        `resampling.by`. None stands for a setting of the keyword's name that is missing.
        """
        return {}

    def labels(self) -> list[str]:
        """The stored variables that a model may learn from, beside those that it predicts."""
        return []

    def due(self, needed: NamedArrays) -> Mask | None:
        """The points of a record at which a prediction is required, if not all."""
        return None

    def quantile_levels(self) -> tuple[float, ...]:
        """The levels that it reads, if the predictions are quantiles."""
        return (0.5,)

    def check_form(self, form: Form, origin: str, name: str) -> None:
        """Refuse predictions of a form that it can't score. `name` is what to call the metric."""
        if self.is_ensemble and not self.takes_any_form and not form.is_ensemble:
            raise InputError(f"{origin} is {form}, and {name} scores members. Give an ensemble.")
        for level in self.quantile_levels() if form.levels else ():
            if not min(form.levels) <= level <= max(form.levels):
                raise InputError(
                    f"{origin} is {form}, and {name} needs the level {level:g}. Add that quantile: "
                    "none is extrapolated."
                )

    def row_sums(self, pair: Pair, needed: NamedArrays) -> RowSums:
        """Each row's weighted sum of each statistic, and its `WEIGHT`. Override it for speed.

        Without a `WEIGHT`, `value` gets plain sums. A prediction that is not finite must make one
        of its row's sums so, since that is how gaps in a field are found.
        """
        prediction, shape = pair.prediction, pair.truth.shape
        if pair.turn or (prediction.ndim == 3 and not self.is_ensemble):
            prediction = pair.truth + (pair.errors if self.is_ensemble else pair.error)
        sums: RowSums = {WEIGHT: pair.weight + 0 * pair.total(pair.error)}
        # Other metrics share these arrays. `broadcast_to` gives views that can't be written to.
        views = {key: np.broadcast_to(array, np.shape(array)) for key, array in needed.items()}
        pointwise = self.statistics(
            *(np.broadcast_to(array, array.shape) for array in (prediction, pair.truth)), **views
        )
        if not isinstance(pointwise, Mapping):
            raise wrong_type(f"What {type(self).__name__}.statistics gives", pointwise, "a dict")
        for name, statistic in pointwise.items():
            values = np.asarray(statistic, float)
            if self.only_for == "records" and values.shape in (shape[:1], (shape[0], 1)):
                values = np.broadcast_to(values.reshape(-1, 1), shape)
            if values.shape != shape:
                raise InputError(
                    f"The statistic {name!r} of {type(self).__name__} has the shape "
                    f"{values.shape}, and the truth {shape}. Give one value for each point, or "
                    "set only_for = 'records' and give one for each row."
                )
            sums[name] = pair.total(pair.scored(values))
        return sums

    def scores(self, sums: RowSums, resamples: Resamples, use: MetricUse) -> Floats:
        """The score of the data as it is, and then of each resample."""
        totals = resamples.totals(sums)
        weight = totals.pop(WEIGHT, 1)
        scores = np.asarray(self.value({name: total / weight for name, total in totals.items()}))
        if not scores.ndim:
            raise InputError(
                f"{type(self).__name__}.value gives one number. Work elementwise on the means, "
                "which hold one for each resample."
            )
        return scores

    def details(
        self, sums: RowSums, resamples: Resamples, use: MetricUse, constants: NamedArrays
    ) -> ReportDetails:
        """Curves and counts. `constants` are the arrays of `needs` that have no rows."""
        return ReportDetails()

    def why_undefined(self, use: MetricUse) -> str:
        """Why the score may have no finite value, for a note in the report."""
        return "its formula gives no finite number for these predictions"

    @classmethod
    def loss(cls, scores: Floats) -> Floats:
        """What orders scores: the lower, the better."""
        return -scores if math.isinf(cls.ideal) else abs(scores - cls.ideal)

    @np.errstate(all="ignore")
    def __call__(
        self, prediction: Any, truth: ArrayLike, weights: ArrayLike | None = None, **needed: Any
    ) -> float:
        """Score two arrays, matched by position.

        Args:
            prediction: Of the shape of `truth`, with an ensemble's members on a further first
                axis. For a metric with `outputs`, a dict of those variables.
            truth: Values that are NaN or masked are left out.
            weights: Anything that broadcasts to the shape of `truth`.
            **needed: The arrays that `needs` names, which broadcast likewise. The metrics of
                distributions also take `quantiles`, the levels of a first axis of quantiles, or
                `std`, the standard deviations of normal distributions about `prediction`.
        """
        name, keywords = type(self).__name__, list(self.needs())
        documents.convert(documents.stated(self), type(self), name)  # Checks the settings.
        form = Form()
        if self.takes_any_form:
            prediction, form = _distribution(_as_floats("prediction", prediction), needed)
            self.check_form(form, "The prediction", name)
        if self.is_joint:
            needed[keywords[0]] = _as_floats("truth", truth)
        if not set(keywords) - set(self.may_lack) <= needed.keys() <= set(keywords):
            wanted = ", ".join(keywords[self.is_joint :]) or "none"
            raise InputError(f"The arrays that {name} takes by keyword are: {wanted}.")
        if self.outputs:
            if not all(output in prediction for output in self.outputs):
                raise InputError(f"{name} scores {', '.join(self.outputs)}. Give a dict of them.")
            needed |= {output: _as_floats(output, prediction[output]) for output in self.outputs}
            prediction = needed[self.outputs[0]]
        predicted = _as_floats("prediction", prediction)
        true = predicted if self.is_joint else _as_floats("truth", truth)
        pair, needed = self._in_rows(predicted, form, true, weights, needed)
        use, rows = MetricUse(self), len(pair.truth)
        as_it_is = Resamples(np.zeros(rows, np.intp), np.ones((1, 1)), np.ones(rows, bool))
        score = float(self.scores(self.row_sums(pair, needed), as_it_is, use)[0])
        if not math.isfinite(score):
            raise InputError(f"{name} has no value: {self.why_undefined(use)}.")
        return score

    def _row_length(self, shape: tuple[int, ...]) -> int:
        """How many of the values of a call make one record."""
        return 1 if self.needs_one_number else shape[-1]

    def _in_rows(
        self,
        prediction: Floats,
        form: Form,
        truth: Floats,
        weights: ArrayLike | None,
        needed: NamedArrays,
    ) -> tuple[Pair, dict[str, NDArray[Any]]]:
        """The arguments of a call, checked, and shaped as the scorer would give them."""
        name, members = type(self).__name__, prediction.shape[: self.is_ensemble]
        if prediction.shape != members + truth.shape or not truth.size or members == (1,):
            raise InputError(
                f"The prediction has the shape {prediction.shape}, and the truth {truth.shape}. "
                f"Give the same{', with 2 or more members on a first axis' if members else ''}."
            )
        if self.needs_one_number and truth.ndim > 1:
            raise InputError(f"{name} needs one number a record. Give arrays of one dimension.")
        points = self._row_length(truth.shape)

        def in_rows(argument: str, values: ArrayLike) -> NDArray[Any]:
            try:
                return np.broadcast_to(values, truth.shape).reshape(-1, points)
            except ValueError as error:
                raise InputError(f"{argument} does not broadcast to {truth.shape}.") from error

        truth_rows = in_rows("truth", truth)
        gaps = None if self.is_joint or not np.isnan(truth).any() else np.isnan(truth_rows)
        pair = form.pair(prediction.reshape(*members, -1, points), truth_rows, unscored=gaps)
        if not self.takes_weights and (weights is not None or pair.unscored is not None):
            raise InputError(f"{name} takes no weights, and no gaps in the truth. Leave them out.")
        if not self.outputs and not np.isfinite(pair.errors).all():
            raise InputError("The prediction is NaN, or a value is infinite. Give finite numbers.")
        if weights is not None:
            weights = _as_floats("weights", weights)
            if self.weighs_records and weights.ndim == 1:
                weights = np.expand_dims(weights, tuple(range(1, truth.ndim)))
            pair.weights = in_rows("weights", weights)
            if not 0 <= pair.weights.min() <= pair.weights.max() < math.inf:
                raise InputError("Some weights are negative, NaN or infinite. Correct them.")
        return pair, {
            key: np.asarray(values) if np.shape(values) == (points,) else in_rows(key, values)
            for key, values in needed.items()
        }


def _distribution(prediction: Floats, keywords: dict[str, Any]) -> tuple[Floats, Form]:
    """The prediction of a call with its form, whose keyword is taken out of `keywords`."""
    if {"std", "quantiles"} <= keywords.keys():
        raise InputError("A prediction has either `std` or `quantiles`. Leave one out.")
    if "std" in keywords:
        form, deviation = NORMAL, _as_floats("std", keywords.pop("std"))
        if deviation.shape not in (prediction.shape, (1,)):
            raise InputError(f"std has the shape {deviation.shape}. Give {prediction.shape}.")
        prediction = np.stack(np.broadcast_arrays(prediction, deviation))
    elif "quantiles" in keywords:
        form = Form.of_quantiles(keywords.pop("quantiles"), "The prediction")
        if form.size != len(prediction):
            raise InputError(f"Give the {form.size} quantiles on the prediction's first axis.")
    else:
        return prediction, Form(len(prediction))
    return form.arranged(prediction, "The prediction"), form


def _as_floats(argument: str, values: Any) -> Floats:
    try:
        return np.atleast_1d(np.ma.filled(np.ma.asarray(values, float), np.nan))
    except (TypeError, ValueError) as error:
        raise wrong_type(argument, values, "an array of numbers") from error


def json_numbers(values: Floats) -> list[float | None]:
    """A list with None for NaN and infinity, which JSON lacks."""
    return [value if math.isfinite(value) else None for value in values.tolist()]
