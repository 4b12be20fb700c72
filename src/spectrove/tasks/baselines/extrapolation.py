"""Baselines that carry the given states forward: persistence and a linear trend."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Annotated, Literal

import msgspec
import numpy as np

from spectrove.baselines.interface import Model, Training, UnsuitedError
from spectrove.contracts.contract import BenchmarkContract
from spectrove.tasks.baselines.field_split import FieldModel, FieldSplit, is_linear
from spectrove.tasks.baselines.training_statistics import SEASONAL_SETTINGS, SeasonalBaseline
from spectrove.tasks.climatology import SeasonalMeans
from spectrove.tasks.fields import Values


class Persistence(SeasonalBaseline, frozen=True, kw_only=True):
    """Nothing changes: the latest state, or its anomaly, holds."""

    source: Literal["latest-analysis", "last-available"] = "latest-analysis"
    """The initial or prior state as it is; or each cell's last value among those given.

    Where a task gives no such state, the observations' cell means stand in for it.
    """
    lead_time: Annotated[int, msgspec.Meta(ge=0)] = 0
    """The fewest steps from the state to the time that it predicts."""
    gaps: Literal["climatology", "carry", "nan"] = "climatology"
    """`carry` repeats the cell's previous prediction, or else takes the climatology."""
    anomalies: bool = False

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        is_gridded = not contract.by_record and contract.outputs[0].kind != "points"
        return is_gridded and contract.task != "representation"

    def fit(self, training: Training) -> Model:
        plan = training.contract.data
        if plan and plan.leads and (older := self.lead_time - min(plan.leads)) >= plan.history:
            raise UnsuitedError(
                f"Persistence has lead_time {self.lead_time}, but a forecast is given "
                f"{plan.history} states. Raise data.history to {older + 1}."
            )
        if self.gaps == "nan" and not self.anomalies:
            self.refuse_unused(training.contract, "without a climatology", *SEASONAL_SETTINGS)
        means = self.means(training)
        return FieldModel(
            training.contract, lambda split: split.predictions(self._rows(means, split))
        )

    def _rows(self, means: SeasonalMeans, split: FieldSplit) -> Iterator[Values]:
        previous = np.full(split.domain.shape, np.nan)
        starts = (
            self._initial(means, split) if "state" in split.view else self._latest(means, split)
        )
        for valid, state in zip(split.valid_times, starts, strict=True):
            if self.gaps == "carry":
                state = previous = np.where(np.isnan(state), previous, state)
            row = state + means.at(valid) if self.anomalies else state
            row = row % split.turn if split.turn else row
            has_gaps = self.gaps != "nan" and (np.isnan(state) & split.domain).any()
            yield means.filled(valid, row) if has_gaps else row

    def _initial(self, means: SeasonalMeans, split: FieldSplit) -> Iterator[Values]:
        """For each forecast, the state that each lead repeats."""
        assert split.contract.data
        places = -1 - np.maximum(self.lead_time - np.unique(split.contract.data.leads), 0)
        for times, states in split.histories():
            states = states - means.at(times) if self.anomalies else states
            if self.source == "last-available":
                states = np.array(list(_carried(states)))
            yield states[places]

    def _latest(self, means: SeasonalMeans, split: FieldSplit) -> Iterator[Values]:
        """For each time, the latest prior or observed state."""
        from_prior = "prior" in split.view and self.source == "latest-analysis"
        series = split.series("prior") if from_prior else split.observed_grid()
        earlier = np.arange(len(split.times)) - self.lead_time
        rows = np.searchsorted(series.times, split.times[earlier.clip(0)], "right") - 1

        def states() -> Iterator[Values]:
            for exists, time in zip(earlier >= 0, series.times[rows], strict=True):
                state = series.at(time) - (means.at(time) if self.anomalies else 0)
                yield state if exists else state * np.nan

        return _carried(states()) if self.source == "last-available" else states()


def _carried(states: Iterable[Values]) -> Iterator[Values]:
    return itertools.accumulate(states, lambda last, state: np.where(np.isnan(state), last, state))


class LinearTrend(SeasonalBaseline, frozen=True, kw_only=True):
    """Least squares in each cell. One value gives a flat line, and none the climatology."""

    last: Annotated[int, msgspec.Meta(ge=2)] | None = None
    """How many states the line goes through; by default all that a forecast is given."""

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        return contract.task == "forecast" and is_linear(contract)

    def fit(self, training: Training) -> Model:
        given, needed = training.train.description.sizes["history"], self.last or 2
        if given < needed:
            raise UnsuitedError(
                f"A linear trend needs {needed} states, and a forecast is given {given}. Raise "
                "data.history."
            )
        means = self.means(training)
        return FieldModel(
            training.contract, lambda split: split.predictions(self._rows(means, split))
        )

    def _rows(self, means: SeasonalMeans, split: FieldSplit) -> Iterator[Values]:
        used = slice(-self.last if self.last else 0, None)
        past = split.view["history"].read()[used, None, None]
        leads = split.view["lead_time"].read()[:, None, None]
        for valid, (_, states) in zip(split.valid_times, split.histories(), strict=True):
            held = np.isfinite(states[used])
            count = np.where(held.any(axis=0), held.sum(axis=0), np.nan)
            values = np.nan_to_num(states[used]).astype(np.float64)
            centre = (past * held).sum(axis=0) / count
            offsets = (past - centre) * held
            squares = (offsets**2).sum(axis=0)
            slope = (offsets * values).sum(axis=0) / np.where(squares > 0, squares, 1)
            yield means.filled(valid, values.sum(axis=0) / count + slope * (leads - centre))
