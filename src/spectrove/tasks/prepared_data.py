"""A contract's files in the same units, calendar, step and region, with the target split up."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd
import xarray as xr

from spectrove.array_types import Floats, Mask
from spectrove.contracts.terms import TRACKS, FileRole, FileSettings
from spectrove.errors import InputError
from spectrove.geo.calendars import DAY, Seconds, dates, months, period
from spectrove.geo.regridding import ToPoints
from spectrove.geo.sphere import eastings
from spectrove.splits.partition import TEST, TRAIN, Partition
from spectrove.splits.splitter import splitter_from
from spectrove.tasks.fields import EDGE_DEGREES, AnyField, Grid, Points, cropped
from spectrove.tasks.reading import FileVariable
from spectrove.tasks.recipe import CutRecipe
from spectrove.tasks.seasonal_means import SeasonalMeans
from spectrove.tasks.time_steps import TimeStep, is_moving

_SHORTEST_BASE = 3 * 350 * DAY
_MAX_CELLS = 100_000_000


def as_dataset(field: Grid | Points, calendar: str, platform: str = "platform_id") -> xr.Dataset:
    """What a splitter needs: the coordinates, and of points also the values."""
    columns = {"time": dates(field.times, calendar), "lat": field.lat, "lon": field.lon}
    if isinstance(field, Grid):
        return xr.Dataset(coords=columns)
    columns["values"] = field.values
    if field.platforms.any():
        columns[platform] = field.platforms
    return xr.Dataset({name: ("obs", column) for name, column in columns.items()})


class PreparedData:
    """The target and its split, and the other files in the target's units, calendar and step.

    A `code` is one of the roles in `splits.partition`, such as `TRAIN`.
    """

    def __init__(self, recipe: CutRecipe) -> None:
        self.recipe, self.contract, self.plan = recipe, recipe.contract, recipe.plan
        platform_field = getattr(self.contract.splitter, "platform_field", "platform_id")
        self.file = file = replace(self._open("target"), platform_field=platform_field)
        self.units, self.calendar = self.plan.units or file.units, file.calendar
        step = self.plan.step
        self.step = TimeStep.named(step, self.calendar) if step else file.own_step()
        self.target = self._in_extent(file)

    def other(self, role: str) -> Grid | Points:
        """Another file's values. If either holds anomalies, on the target's monthly means."""
        file = replace(self._open(role), target=self.file)
        field, has_base = self._in_extent(file), file.holds_anomalies or self.file.holds_anomalies
        return self._rebased(file, field) if has_base else field

    def _open(self, role: str) -> FileVariable:
        url, cut_format = self.recipe.urls[role], self.contract.cut_format
        settings = self.plan.read.get(cast(FileRole, role), FileSettings())
        return FileVariable(url, role, settings, self.plan.variable, cut_format=cut_format)

    def _in_extent(self, file: FileVariable) -> Grid | Points:
        """A file's values in the period and the region, or their mean over that region."""
        plan, field = self.plan, file.field(self.units, self.calendar, self.step)
        first = -np.inf if plan.start is None else period(plan.start, self.calendar)[0]
        last = np.inf if plan.end is None else period(plan.end, self.calendar)[1]
        field = field[(field.times >= first) & (field.times <= last)]
        if len(field.times) and (plan.area_mean or not file.target):
            field = cropped(field, plan.lat, plan.lon)
        if not len(field.times):
            raise file.refusal("has nothing in the period and region. Check the contract's 'data'.")
        if not plan.area_mean:
            return field
        if isinstance(field, Points):
            raise file.refusal("holds points, which have no area mean. Remove data.area_mean.")
        return field.area_mean(self.grid if file.target else None, file.cut_format)

    @cached_property
    def grid(self) -> Grid:
        """The grid of the predictions: the target's, or one whose centres enclose its points."""
        target, size = self.target, self.plan.resolution
        if isinstance(target, Grid):
            return target
        if size is None:
            raise InputError("The target is points. Set data.resolution, the grid's spacing.")
        east = eastings(target.lon)
        west = target.lon[east.argmin()]
        spans = np.array([(target.lat.min(), target.lat.max()), (west, west + np.ptp(east))]) / size
        if np.prod(np.diff(spans) + 2) > _MAX_CELLS:
            raise InputError(
                f"data.resolution is {size:g}, which makes over {_MAX_CELLS:,} cells. Raise it."
            )
        lat, lon = (np.round(np.arange(np.floor(a), np.ceil(b) + 1) * size, 9) for a, b in spans)
        lat, lon = np.unique(lat.clip(-90, 90)), lon[lon < lon[0] + 360 - EDGE_DEGREES]
        return Grid.empty(np.unique(target.times), lat, lon)

    @cached_property
    def domain(self) -> Mask:
        """The cells that ever have a value: the sea, say."""
        held = np.full(self.grid.shape, isinstance(self.target, Points))
        for states in self.target.scan("reading") if isinstance(self.target, Grid) else ():
            held |= np.isfinite(states).any(axis=0)
        if not held.any():
            raise self.file.refusal("has no values in the region. Check the contract's 'data'.")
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
        return cast(Points, self.target[self.partition.mask(*codes)[0]])

    def states_of(self, *codes: int) -> Grid:
        """The target on `grid` at all of its times, with NaN for the values of other splits."""
        if isinstance(self.target, Points):
            return self.points_of(*codes).binned(self.grid)
        shown = np.isin(self.partition.maps, codes).reshape(-1, *self.target.shape)
        # With `self` in it, the series would make a cycle, which keeps the user's file open.
        read, maps = self.target.read, self.partition.map_of_time
        return replace(self.target, read=lambda at: np.where(shown[maps[at]], read(at), np.nan))

    def grid_of(self, code: int) -> Grid:
        """The states of one split, at just the times that have any."""
        return self.states_of(code).during(self.times_of(code))

    def climate(self, like: AnyField, means: SeasonalMeans | None = None) -> AnyField:
        """Monthly means, by default the training data's, at the times and places of `like`."""

        def states(times: Seconds) -> Floats:
            return np.where(self.domain, (means or self._training_means).at(times), np.nan)

        if isinstance(like, Grid):
            series = replace(self.grid, times=like.times, read=lambda at: states(like.times[at]))
            return series.regridded(like)
        if isinstance(self.target, Points):
            return replace(like, values=self._training_means.at(like.times)[:, 0, 0])
        slots = (means or self._training_means).slots(like.times)
        return replace(like, values=self.sampled(states, like, slots))

    def sampled(self, states: Callable[[Seconds], Floats], at: Points, groups: Seconds) -> Floats:
        """The target grid's `states` at some points. The points of a group share one state."""
        values = np.empty(len(at))
        for rows in pd.Series(groups).groupby(groups).indices.values():
            sample = ToPoints(self.grid.lat, self.grid.lon, at.lat[rows], at.lon[rows])
            values[rows] = sample(states(at.times[rows[:1]])[0])
        return values

    @cached_property
    def _training_means(self) -> SeasonalMeans:
        is_grid = isinstance(self.target, Grid)
        return self._means(self.grid_of(TRAIN) if is_grid else self.points_of(TRAIN).as_one_cell())

    def _means(self, series: Grid) -> SeasonalMeans:
        return SeasonalMeans(series, self.calendar, by_hour=self.contract.cut_format > 1)

    def _rebased(self, file: FileVariable, field: Grid | Points) -> Grid | Points:
        """`field` with the target's monthly means for its own, over their common training times."""

        def refusal(reason: str) -> InputError:
            return file.refusal(
                f"and the target need a common base for anomalies, but {reason}. If they have one "
                "already, set 'anomalies: false' for both under data.read."
            )

        base = np.intersect1d(self.times_of(TRAIN), field.times)
        month, in_base = months(field.times, self.calendar) % 12, np.isin(field.times, base)
        if not isinstance(self.target, Grid):
            raise refusal("the target is no grid")
        if set(month) - set(month[in_base]):
            raise refusal("share no training data in some months of the year")
        if np.isin(base, self.times_of(TEST)).any() and np.ptp(base) < _SHORTEST_BASE:
            raise refusal("share under three years, whose means would be the test values")
        # A reference is no input, so it may take the climate of places that are held out.
        known = self.target if file.role in TRACKS else self.states_of(TRAIN)
        means = self._means(known.during(base))
        if isinstance(field, Grid):
            own, normal = self._means(field[in_base]), self.climate(field, means)
            return field.map(lambda times, states: states - own.at(times) + normal.at(times))
        site = field.platforms if field.platforms.all() else field.lat + 1j * field.lon
        is_loose = np.median(pd.Series(site).value_counts()) == 1
        if is_loose or (field.platforms.all() and is_moving(field)):
            raise refusal("its points move, so they have no means of their own")
        groups = pd.Series(field.values).where(in_base).groupby([site, means.slots(field.times)])
        usual = groups.transform("mean").to_numpy()
        return field.with_values(field.values - usual + self.climate(field, means).values)
