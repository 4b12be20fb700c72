"""What is usual for the time of year and of day, as a mean or as an ensemble of past states."""

from functools import partial
from typing import Annotated

import msgspec
import numpy as np
import xarray as xr

from spectrove.baselines.interface import Baseline, Model, Training, UnsuitedError
from spectrove.contracts.contract import BenchmarkContract
from spectrove.errors import InputError
from spectrove.geo.calendars import months
from spectrove.tasks.baselines.scene import Scene, SceneModel, training_scene
from spectrove.tasks.fields import Values
from spectrove.tasks.seasons import Frequency, LeapDay, SeasonalMeans

SEASONAL_SETTINGS = ("years", "frequency", "leap_day")


class Seasonal(Baseline, frozen=True, kw_only=True):
    """The settings of a climatology, which the other baselines also use for anomalies and gaps."""

    # A bound on the int would crash msgspec's garbage collection, beside a fixed tuple.
    years: int | tuple[int, int] | None = None
    """The last so many years of training, or the first and the last year. By default all."""
    frequency: Frequency = "monthly"
    leap_day: LeapDay = "merge"
    """29 February counts as the 28th, is a day of its own, or is dropped from the fit."""

    def means(self, train: Scene) -> SeasonalMeans:
        if self.leap_day == "own" and self.frequency != "daily":
            self.refuse_unused(train.contract, "unless the frequency is daily", "leap_day")
        series = train.labels
        year = months(series.times, train.calendar) // 12 + 1970
        if isinstance(self.years, int):
            series = series.during(series.times[year > year[-1] - self.years])
        elif self.years:
            series = series.during(series.times[(year >= self.years[0]) & (year <= self.years[1])])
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


class Climatology(Seasonal, frozen=True, kw_only=True):
    """The training mean of each cell and season; if probabilistic, that season's past states."""

    max_members: Annotated[int, msgspec.Meta(ge=2, le=1000)] = 50

    @classmethod
    def suits(cls, contract: BenchmarkContract) -> bool:
        return True

    def fit(self, training: Training) -> Model:
        if training.contract.variant != "probabilistic":
            self.refuse_unused(training.contract, "in a deterministic contract", "max_members")
        predict = self._ensemble if training.contract.variant == "probabilistic" else self._mean
        return SceneModel(training.contract, partial(predict, self.means(training_scene(training))))

    def _mean(self, means: SeasonalMeans, scene: Scene) -> xr.Dataset:
        return scene.predictions(scene.everywhere(means.at(each)) for each in scene.valid_times)

    def _ensemble(self, means: SeasonalMeans, scene: Scene) -> xr.Dataset:
        seasons = means.slots(scene.valid_times)
        pools = {season: means.times_like(season) for season in np.unique(seasons).tolist()}
        # All seasons get as many members as the poorest has, since a repeat would bias fair CRPS.
        count = min(self.max_members, *map(len, pools.values()))
        if count < 2:
            return self._mean(means, scene)

        def members(season: int) -> Values:
            pool = pools[season]
            times = pool[np.linspace(len(pool) - 1, 0, count).round().astype(int)[::-1]]
            states = means.series.at(times)
            return np.moveaxis(scene.everywhere(means.filled(times, states)), 0, -1)

        if not scene.is_gridded:
            by_season = {season: members(season) for season in pools}
            return scene.predictions((by_season[each] for each in seasons.tolist()), count)
        rows = (
            np.array([members(each) for each in row.tolist()])
            for row in seasons.reshape(len(seasons), -1)
        )
        return scene.predictions(rows, count)
