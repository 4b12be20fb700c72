"""The simple baselines: climatology, persistence, a linear trend and principal components."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Annotated, Literal

import msgspec
import numpy as np

from spectrove.array_types import Floats
from spectrove.baselines.interface import Baseline, Model, Training, UnsuitedError
from spectrove.contracts.contract import BenchmarkContract
from spectrove.tasks.baselines.base import FieldModel, FieldSplit, SeasonalBaseline, is_linear
from spectrove.tasks.fields import Grid, Points
from spectrove.tasks.seasonal_means import SeasonalMeans

_POINTS_AT_ONCE = 4096
_FITTED_VALUES, _FITTED_STATES = 50_000_000, 2000


class Climatology(SeasonalBaseline, frozen=True, kw_only=True):
    """The training mean of each cell and season; if probabilistic, that season's past states."""

    max_members: Annotated[int, msgspec.Meta(ge=2, le=1000)] = 50

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        return not contract.by_record

    def fit(self, training: Training) -> Model:
        if training.contract.variant != "probabilistic":
            self.refuse_unused(training.contract, "in a deterministic contract", "max_members")
        return super().fit(training)

    def blocks(self, means: SeasonalMeans, split: FieldSplit) -> Iterator[Floats]:
        valid, rows = split.valid_times, 1 if split.is_gridded else _POINTS_AT_ONCE
        is_ensemble = split.contract.variant == "probabilistic"
        pools = {s: means.times_like(s) for s in np.unique(means.slots(valid)) if is_ensemble}
        # All seasons get as many members as the poorest has, since a repeat would bias fair CRPS.
        count = min(self.max_members, min(map(len, pools.values()), default=1))

        def members(slot: int) -> Floats:
            pool = pools[slot]
            times = pool[np.linspace(len(pool) - 1, 0, count).round().astype(int)[::-1]]
            return np.moveaxis(split.everywhere(means.filled(times, means.series.at(times))), 0, -1)

        for times in np.split(valid, range(rows, len(valid), rows)):
            if count > 1:
                slots, inverse = np.unique(means.slots(times), return_inverse=True)
                yield np.array([members(slot) for slot in slots])[inverse]
            else:
                yield split.everywhere(means.at(times))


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
            self.refuse_unused(training.contract, "without a climatology")
        return super().fit(training)

    def blocks(self, means: SeasonalMeans, split: FieldSplit) -> Iterator[Floats]:
        previous = np.full(split.domain.shape, np.nan)
        starts = self._initial if "state" in split.view else self._latest
        for valid, state in zip(split.valid_times, starts(means, split), strict=True):
            if self.gaps == "carry":
                state = previous = np.where(np.isnan(state), previous, state)
            row = state + means.at(valid) if self.anomalies else state
            row = row % split.turn if split.turn else row
            has_gaps = self.gaps != "nan" and (np.isnan(state) & split.domain).any()
            yield (means.filled(valid, row) if has_gaps else row)[None]

    def _initial(self, means: SeasonalMeans, split: FieldSplit) -> Iterator[Floats]:
        """For each forecast, the state that each lead repeats."""
        assert split.contract.data
        places = -1 - np.maximum(self.lead_time - np.unique(split.contract.data.leads), 0)
        for times, states in split.histories():
            states = states - means.at(times) if self.anomalies else states
            if self.source == "last-available":
                states = np.array(list(_carried(states)))
            yield states[places]

    def _latest(self, means: SeasonalMeans, split: FieldSplit) -> Iterator[Floats]:
        """For each time, the latest prior or observed state."""
        from_prior = "prior" in split.view and self.source == "latest-analysis"
        series = split.series("prior") if from_prior else split.observed
        if isinstance(series, Points):
            series = series.binned(Grid.empty(split.times, split.lat, split.lon))
        earlier = np.arange(len(split.times)) - self.lead_time
        rows = np.searchsorted(series.times, split.times[earlier.clip(0)], "right") - 1

        def states() -> Iterator[Floats]:
            for exists, time in zip(earlier >= 0, series.times[rows], strict=True):
                state = series.at(time) - (means.at(time) if self.anomalies else 0)
                yield state if exists else state * np.nan

        return _carried(states()) if self.source == "last-available" else states()


def _carried(states: Iterable[Floats]) -> Iterator[Floats]:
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
        return super().fit(training)

    def blocks(self, means: SeasonalMeans, split: FieldSplit) -> Iterator[Floats]:
        used = slice(-self.last if self.last else 0, None)
        past = split.view["history"].read()[used, None, None]
        leads = split.view["lead_time"].read()[None, :, None, None]
        for valid, (_, states) in zip(split.valid_times, split.histories(), strict=True):
            held = np.isfinite(states[used])
            count = np.where(held.any(axis=0), held.sum(axis=0), np.nan)
            values = np.nan_to_num(states[used]).astype(np.float64)
            centre = (past * held).sum(axis=0) / count
            offsets = (past - centre) * held
            squares = (offsets**2).sum(axis=0)
            slope = (offsets * values).sum(axis=0) / np.where(squares > 0, squares, 1)
            yield means.filled(valid, values.sum(axis=0) / count + slope * (leads - centre))


class PrincipalComponents(Baseline, frozen=True, kw_only=True):
    """The leading area-weighted patterns of training states, taken evenly from a long series."""

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        has_state = contract.task == "representation" and "state" in contract.features
        return has_state and is_linear(contract)

    def fit(self, training: Training) -> Model:
        train = FieldSplit(training.train, training.contract)
        series, size, space = train.series(train.target), train.latent.shape[1], ((1, 2), (1, 2))
        most = max(min(_FITTED_VALUES // series.cells, _FITTED_STATES), size + 1)
        series = series[:: -(-len(series.times) // most)]
        [mean] = SeasonalMeans(series, train.calendar, "annual").at(series.times[:1])
        weights = np.sqrt(np.cos(np.radians(series.lat)).clip(1e-6))[:, None]
        anomalies = np.nan_to_num((series.at(series.times) - mean) * weights)
        variances, vectors = np.linalg.eigh(np.tensordot(anomalies, anomalies, space))
        leading = np.flatnonzero(variances > 1e-12 * variances[-1])[::-1][:size]
        patterns = np.zeros((size, *series.shape))
        mixtures = vectors[:, leading] / np.sqrt(variances[leading])
        patterns[: len(leading)] = np.tensordot(mixtures, anomalies, (0, 0))
        encode, decode = patterns * weights, patterns / weights

        def reconstructed(split: FieldSplit) -> Iterator[Floats]:
            blocks = (np.nan_to_num(states - mean) for _, states in split.series("state").blocks())
            split.latent = np.vstack([np.tensordot(block, encode, space) for block in blocks])
            return ((mean + np.tensordot(code, decode, 1))[None] for code in split.latent)

        return FieldModel(training.contract, reconstructed)
