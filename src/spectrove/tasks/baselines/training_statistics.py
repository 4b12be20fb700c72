"""Baselines made of the training states' statistics: climatology and principal components."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import msgspec
import numpy as np

from spectrove.baselines.interface import Baseline, Model, Training, UnsuitedError
from spectrove.contracts.contract import BenchmarkContract
from spectrove.errors import InputError
from spectrove.geo.calendars import months
from spectrove.tasks.baselines.field_split import FieldModel, FieldSplit, is_linear, latent_size
from spectrove.tasks.climatology import Frequency, LeapDay, SeasonalMeans
from spectrove.tasks.fields import Values

if TYPE_CHECKING:
    import xarray as xr

SEASONAL_SETTINGS = ("years", "frequency", "leap_day")
_FITTED_VALUES = 50_000_000
_FITTED_STATES = 2000


class SeasonalBaseline(Baseline, frozen=True, kw_only=True):
    """The settings of a climatology, which the other baselines also use for anomalies and gaps."""

    # A bound on the int would crash msgspec's garbage collection, beside a fixed tuple.
    years: int | tuple[int, int] | None = None
    """The last so many years of training, or the first and the last year. By default all."""
    frequency: Frequency = "monthly"
    leap_day: LeapDay = "merge"
    """29 February counts as the 28th, is a day of its own, or is dropped from the fit."""

    def means(self, training: Training) -> SeasonalMeans:
        """The climatology of the training labels."""
        train = FieldSplit(training.train, training.contract)
        if self.leap_day == "own" and self.frequency != "daily":
            self.refuse_unused(train.contract, "unless the frequency is daily", "leap_day")
        series = train.labels
        year = months(series.times, train.calendar) // 12 + 1970
        if isinstance(self.years, int):
            series = series[year > year[-1] - self.years]
        elif self.years:
            series = series[(year >= self.years[0]) & (year <= self.years[1])]
        if not len(series.times):
            raise UnsuitedError(
                f"The climatology's years are {self.years}, but training runs from {year[0]} to "
                f"{year[-1]}. Choose years among those."
            )
        by_hour = train.contract.cut_format > 1
        return SeasonalMeans(series, train.calendar, self.frequency, self.leap_day, by_hour=by_hour)

    def refuse_unused(self, contract: BenchmarkContract, reason: str, *settings: str) -> None:
        """Refuse `settings` that were changed to no effect. Pinned contracts of format 1 may."""
        for name in settings if contract.cut_format > 1 else ():
            if getattr(self, name) != getattr(type(self)(), name):
                raise InputError(
                    f"{contract.name}: baselines: the setting {name} has no effect {reason}. "
                    "Remove it."
                )


class Climatology(SeasonalBaseline, frozen=True, kw_only=True):
    """The training mean of each cell and season; if probabilistic, that season's past states."""

    max_members: Annotated[int, msgspec.Meta(ge=2, le=1000)] = 50

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        return not contract.by_record

    def fit(self, training: Training) -> Model:
        if training.contract.variant != "probabilistic":
            self.refuse_unused(training.contract, "in a deterministic contract", "max_members")
        predict = self._ensemble if training.contract.variant == "probabilistic" else self._mean
        return FieldModel(training.contract, partial(predict, self.means(training)))

    def _mean(self, means: SeasonalMeans, split: FieldSplit) -> "xr.Dataset":
        return split.predictions(split.everywhere(means.at(time)) for time in split.valid_times)

    def _ensemble(self, means: SeasonalMeans, split: FieldSplit) -> "xr.Dataset":
        seasons = means.slots(split.valid_times)
        pools = {season: means.times_like(season) for season in np.unique(seasons).tolist()}
        # All seasons get as many members as the poorest has, since a repeat would bias fair CRPS.
        count = min(self.max_members, *map(len, pools.values()))
        if count < 2:
            return self._mean(means, split)

        def members(season: int) -> Values:
            pool = pools[season]
            times = pool[np.linspace(len(pool) - 1, 0, count).round().astype(int)[::-1]]
            states = means.series.at(times)
            return np.moveaxis(split.everywhere(means.filled(times, states)), 0, -1)

        if not split.is_gridded:
            by_season = {season: members(season) for season in pools}
            return split.predictions((by_season[season] for season in seasons.tolist()), count)
        rows = (
            np.array([members(season) for season in row.tolist()])
            for row in seasons.reshape(len(seasons), -1)
        )
        return split.predictions(rows, count)


class PrincipalComponents(Baseline, frozen=True, kw_only=True):
    """The leading area-weighted patterns of training states, taken evenly from a long series."""

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        has_state = contract.task == "representation" and "state" in contract.features
        return has_state and is_linear(contract)

    def fit(self, training: Training) -> Model:
        train, size = FieldSplit(training.train, training.contract), latent_size(training.contract)
        series = train.labels
        most = max(min(_FITTED_VALUES // series.cells, _FITTED_STATES), size + 1)
        series = series[:: -(-len(series.times) // most)]
        [mean] = SeasonalMeans(series, train.calendar, "annual").at(series.times[:1])
        weights = np.sqrt(np.cos(np.radians(series.lat)).clip(1e-6))[:, None]
        anomalies = np.nan_to_num((series.at(series.times) - mean) * weights)
        variances, vectors = np.linalg.eigh(np.tensordot(anomalies, anomalies, ((1, 2), (1, 2))))
        leading = np.flatnonzero(variances > 1e-12 * variances[-1])[::-1][:size]
        patterns = np.zeros((size, *series.shape))
        mixtures = vectors[:, leading] / np.sqrt(variances[leading])
        patterns[: len(leading)] = np.tensordot(mixtures, anomalies, (0, 0))
        encode, decode = patterns * weights, patterns / weights
        return FieldModel(training.contract, partial(_reconstruct, mean, encode, decode))


def _reconstruct(mean: Values, encode: Values, decode: Values, split: FieldSplit) -> "xr.Dataset":
    latent = np.vstack(
        [
            np.tensordot(np.nan_to_num(states - mean), encode, ((1, 2), (1, 2)))
            for _, states in split.series("state").blocks()
        ]
    )
    predicted = split.predictions(mean + np.tensordot(code, decode, 1) for code in latent)
    return predicted.assign(latent=(("time", "component"), latent))
