"""A contract's files in common terms, with each value of the target given to one split."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from spectrove.contracts.plan import FileRole, FileSettings
from spectrove.contracts.terms import TRACKS, Quantity
from spectrove.errors import InputError
from spectrove.geo import calendars
from spectrove.geo.calendars import Seconds
from spectrove.geo.regridding import to_points
from spectrove.splits.partition import TEST, TRAIN, Partition
from spectrove.splits.splitter import splitter_from
from spectrove.tasks.climatology import SeasonalMeans, season_of
from spectrove.tasks.extent import area_mean, cropped, grid_around, in_period
from spectrove.tasks.fields import Grid, Points, Values
from spectrove.tasks.recipe import CutRecipe
from spectrove.tasks.time_steps import TimeStep, is_moving
from spectrove.tasks.variables import FileVariable

_SHORTEST_BASE = 3 * 350 * calendars.DAY


def as_dataset(
    field: Grid | Points, calendar: str, platform_field: str = "platform_id"
) -> xr.Dataset:
    """What a splitter needs: the coordinates, and of points also the values."""
    columns = {"time": calendars.dates(field.times, calendar), "lat": field.lat, "lon": field.lon}
    if isinstance(field, Grid):
        return xr.Dataset(coords=columns)
    columns["values"] = field.values
    if field.platforms.any():
        columns[platform_field] = field.platforms
    return xr.Dataset({name: ("obs", column) for name, column in columns.items()})


class PreparedData:
    """The target and its split, and the other files in the target's units, calendar and step.

    A `code` is one of the roles in `splits.partition`, such as `TRAIN`.
    """

    def __init__(self, recipe: CutRecipe) -> None:
        self.contract, self.plan, self._urls = recipe.contract, recipe.plan, recipe.urls
        platform_field = getattr(self.contract.splitter, "platform_field", "platform_id")
        self.file = file = self._open("target", None, platform_field)
        self.units, self.calendar = self.plan.units or file.units, file.calendar
        step_name = self.plan.step
        self.step = TimeStep.named(step_name, self.calendar) if step_name else file.own_step()
        self.quantity: Quantity = file.quantity if self.contract.cut_format > 1 else "absolute"
        self.target = self._in_extent(file)

    def other(self, role: str) -> Grid | Points:
        """Another file. Where it or the target holds anomalies, it takes the target's climate."""
        file = self._open(role, self.file, "platform_id")
        field = self._in_extent(file)
        if file.holds_anomalies or self.file.holds_anomalies:
            return self._rebased(file, field)
        return field

    def _open(self, role: str, target: FileVariable | None, platform_field: str) -> FileVariable:
        return FileVariable(
            self._urls[role],
            role,
            self.plan.read.get(cast(FileRole, role), FileSettings()),
            self.plan.variable,
            target=target,
            platform_field=platform_field,
            cut_format=self.contract.cut_format,
        )

    def _in_extent(self, file: FileVariable) -> Grid | Points:
        plan, is_target = self.plan, file.role == "target"
        field = in_period(file.field(self.units, self.calendar, self.step), plan, self.calendar)
        if len(field.times) and (is_target or plan.area_mean):
            field = cropped(field, plan.lat, plan.lon)
        if not len(field.times):
            raise file.refusal(
                "has nothing in the period and region", "Check the contract's 'data'."
            )
        if not plan.area_mean:
            return field
        if isinstance(field, Points):
            raise file.refusal("holds points, which have no area mean", "Remove data.area_mean.")
        return area_mean(field, None if is_target else self.grid, file.cut_format)

    @cached_property
    def grid(self) -> Grid:
        """The grid of the predictions."""
        if isinstance(self.target, Grid):
            return self.target
        if self.plan.resolution is None:
            raise InputError("The target is points. Set data.resolution, the grid's spacing.")
        return grid_around(self.target, self.plan.resolution)

    @cached_property
    def domain(self) -> NDArray[np.bool_]:
        """The cells that ever have a value: the sea, say."""
        if isinstance(self.target, Points):
            return np.ones(self.grid.shape, bool)
        held = np.zeros(self.target.shape, bool)
        for states in self.target.scan("reading"):
            held |= np.isfinite(states).any(axis=0)
        if not held.any():
            raise self.file.refusal("has no values in the region", "Check the contract's 'data'.")
        return held

    @cached_property
    def partition(self) -> Partition:
        contract, file = self.contract, self.file
        if contract.splitter is None:
            raise InputError(f"{contract.name} has no splitter. Add one, as its template has.")
        scales = contract.correlation_km, contract.correlation_days
        dataset = as_dataset(self.target, self.calendar, file.platform_field)
        dataset.attrs = file.dataset.attrs | file.array.attrs  # They may declare the scales.
        splitter = splitter_from(contract.splitter, *scales)
        return splitter.partition(dataset, val_buffer=contract.cut_format > 1)

    def times_of(self, code: int) -> Seconds:
        """The times at which a split has values."""
        if isinstance(self.target, Points):
            return np.unique(self.points_of(code).times)
        is_in_map = np.any(self.partition.maps == code, axis=1)
        return self.target.times.compress(is_in_map[self.partition.map_of_time])

    def points_of(self, *codes: int) -> Points:
        """The values of some splits, where the target is points."""
        assert isinstance(self.target, Points)
        return self.target[self.partition.mask(*codes)[0]]

    def states_of(self, *codes: int) -> Grid:
        """The target on `grid` at all of its times, with NaN for the values of other splits."""
        if isinstance(self.target, Points):
            return self.points_of(*codes).binned(self.grid)
        shown = np.isin(self.partition.maps, codes).reshape(-1, *self.target.shape)
        # With `self` in it, the series would make a cycle, which keeps the user's file open.
        target, maps = self.target, self.partition.map_of_time
        return replace(
            target, read=lambda rows: np.where(shown[maps[rows]], target.read(rows), np.nan)
        )

    def grid_of(self, code: int) -> Grid:
        """The states of one split, at just the times that have any."""
        return self.states_of(code).during(self.times_of(code))

    def climate_on(self, like: Grid, means: SeasonalMeans | None = None) -> Grid:
        """Monthly means, by default the training data's, at the times and on the grid of `like`."""
        times = like.times
        climate = replace(
            self.grid, times=times, read=lambda rows: self._climate(times[rows], means)
        )
        return climate.regridded(like)

    def climate_at(self, points: Points, means: SeasonalMeans | None = None) -> Values:
        """Monthly means, by default the training data's, at some points."""
        if isinstance(self.target, Points):
            return self._training_means.at(points.times)[:, 0, 0]
        slots = (means or self._training_means).slots(points.times)
        return self.sampled(lambda times: self._climate(times, means), points, slots)

    def sampled(
        self, states: Callable[[Seconds], Values], points: Points, groups: NDArray[np.int64]
    ) -> Values:
        """The target grid's `states` at `points`. The points of a group share one state."""
        values = np.empty(len(points))
        for rows in pd.Series(groups).groupby(groups).indices.values():
            sample = to_points(self.grid.lat, self.grid.lon, points.lat[rows], points.lon[rows])
            values[rows] = sample(states(points.times[rows[:1]])[0])
        return values

    def _climate(self, times: Seconds, means: SeasonalMeans | None) -> Values:
        return np.where(self.domain, (means or self._training_means).at(times), np.nan)

    @cached_property
    def _training_means(self) -> SeasonalMeans:
        if isinstance(self.target, Points):
            return self._monthly_means(self.points_of(TRAIN).as_one_cell())
        return self._monthly_means(self.grid_of(TRAIN))

    def _monthly_means(self, series: Grid) -> SeasonalMeans:
        return SeasonalMeans(series, self.calendar, by_hour=self.contract.cut_format > 1)

    def _rebased(self, file: FileVariable, field: Grid | Points) -> Grid | Points:
        """`field` with the target's monthly means for its own, over their common training times."""

        def refusal(reason: str) -> InputError:
            return file.refusal(
                f"and the target need a common base for anomalies, but {reason}",
                "If they have one already, set 'anomalies: false' for both under data.read.",
            )

        base = np.intersect1d(self.times_of(TRAIN), field.times)
        month = season_of(field.times, self.calendar, "monthly")
        if not isinstance(self.target, Grid):
            raise refusal("the target is no grid")
        if set(month) - set(month[np.isin(field.times, base)]):
            raise refusal("share no training data in some months of the year")
        if np.isin(base, self.times_of(TEST)).any() and np.ptp(base) < _SHORTEST_BASE:
            raise refusal("share under three years, whose means would be the test values")
        # A reference is no input, so it may take the climate of places that are held out.
        known = self.target if file.role in TRACKS else self.states_of(TRAIN)
        means = self._monthly_means(known.during(base))
        if isinstance(field, Grid):
            own = self._monthly_means(field.during(base))
            normal = self.climate_on(field, means)
            return field.map(lambda times, states: states - own.at(times) + normal.at(times))
        site = field.platforms if field.platforms.all() else field.lat + 1j * field.lon
        in_base = pd.Series(field.values).where(np.isin(field.times, base))
        usual = in_base.groupby([site, means.slots(field.times)]).transform("mean").to_numpy()
        is_loose = np.median(pd.Series(site).value_counts()) == 1
        if is_loose or (field.platforms.all() and is_moving(field)):
            raise refusal("its points move, so they have no means of their own")
        values = field.values - usual + self.climate_at(field, means)
        return field.with_values(values)
