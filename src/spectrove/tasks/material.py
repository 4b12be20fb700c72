"""A contract's files, read and split: what its datasets are cut from."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import msgspec
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from spectrove import splits
from spectrove.contracts import plan as settings
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import TRACKS, Quantity
from spectrove.errors import InputError
from spectrove.geo import calendars
from spectrove.geo.calendars import Seconds
from spectrove.geo.regridding import to_grid, to_points
from spectrove.progress import progress
from spectrove.splits.partition import TEST, TRAIN, Partition
from spectrove.splits.splitter import Splitter
from spectrove.tasks.directions import circular
from spectrove.tasks.extent import area_mean, cropped, grid_around, in_period
from spectrove.tasks.fields import Grid, Points, Values
from spectrove.tasks.reading import File
from spectrove.tasks.seasons import SeasonalMeans, as_one_cell, season_of
from spectrove.tasks.stepping import is_moving
from spectrove.tasks.steps import Step

_SHORTEST_BASE = 3 * 350 * calendars.DAY
_SPLITTERS: dict[type, Any] = {
    settings.Blocks: splits.SpatioTemporalBlockSplit,
    settings.Causal: splits.CausalTemporalSplit,
    settings.Platforms: splits.LeaveOnePlatformOut,
    settings.Regions: splits.LeaveOneRegionOut,
}


def splitter_of(contract: BenchmarkContract) -> Splitter:
    """The splitter that a contract describes."""
    if contract.splitter is None:
        raise InputError(f"{contract.name} has no splitter. Add one, as its template has.")
    return splitter_for(contract.splitter, contract.correlation_km, contract.correlation_days)


def splitter_for(chosen: settings.SplitterSpec, km: float | None, days: float | None) -> Splitter:
    """The splitter with a contract's settings, and these correlation scales."""
    stated = msgspec.structs.asdict(chosen)
    if "regions" in stated:  # The hash ignores the order of keys, so the split must too.
        stated["regions"] = dict(sorted(stated["regions"].items()))
    splitter: Splitter = _SPLITTERS[type(chosen)](
        **stated, correlation_km=km, correlation_days=days
    )
    return splitter


def as_dataset(
    field: Grid | Points, calendar: str, platform_field: str = "platform_id"
) -> xr.Dataset:
    """What a splitter needs: the coordinates, and of points also the values."""
    place = {"time": calendars.dates(field.times, calendar), "lat": field.lat, "lon": field.lon}
    if isinstance(field, Grid):
        return xr.Dataset(coords=place)
    place |= {"values": field.values}
    place |= {platform_field: field.platforms} if field.platforms.any() else {}
    return xr.Dataset({name: ("obs", column) for name, column in place.items()})


def regridded(states: Values, source: Grid, like: Grid) -> Values:
    """States of the grid `source` on the grid `like`."""
    regrid = to_grid(source.lat, source.lon, like.lat, like.lon)
    return circular(regrid, states, source.turn if regrid.stencils else 0)


class Material:
    """The target with the role of each of its values, and the other files in its terms."""

    def __init__(
        self, contract: BenchmarkContract, plan: settings.DataPlan, urls: Mapping[str, str]
    ) -> None:
        self.contract, self.plan, self.urls = contract, plan, urls
        self.file = self._file("target")
        self.units, self.calendar = plan.units or self.file.units, self.file.calendar
        self.step = Step.named(plan.step, self.calendar) if plan.step else self.file.own_step()
        self.quantity: Quantity = self.file.quantity if contract.cut_format > 1 else "absolute"
        self.target = self._selected(self.file)

    def _file(self, part: str, standard_name: str = "") -> File:
        reading = self.plan.read.get(cast(settings.FileRole, part), settings.Reading())
        field = getattr(self.contract.splitter, "platform_field", "platform_id")
        field = field if part == "target" else "platform_id"
        return File(
            self.urls[part],
            part,
            reading,
            self.plan.variable,
            standard_name,
            field,
            target=None if part == "target" else self.file,
            cut_format=self.contract.cut_format,
        )

    def _selected(self, file: File) -> Grid | Points:
        field = in_period(
            file.field(self.units, self.calendar, self.step), self.plan, self.calendar
        )
        if len(field.times) and (file.part == "target" or self.plan.area_mean):
            field = cropped(field, self.plan.lat, self.plan.lon)
        if not len(field.times):
            raise file.refusal(
                "has nothing in the period and region", "Check the contract's 'data'"
            )
        if not self.plan.area_mean:
            return field
        if isinstance(field, Points):
            raise file.refusal("holds points, which have no area mean", "Remove data.area_mean")
        return area_mean(field, None if file.part == "target" else self.grid, file.cut_format)

    def other(self, part: str) -> Grid | Points:
        """Another file. Where it or the target holds anomalies, it takes the target's climate."""
        file = self._file(part, self.file.array.attrs.get("standard_name", ""))
        field = self._selected(file)
        if file.holds_anomalies or self.file.holds_anomalies:
            return self._rebased(file, field)
        return field

    def _rebased(self, file: File, field: Grid | Points) -> Grid | Points:
        """`field` with the target's monthly means for its own, over their common training times."""

        def refusal(reason: str) -> InputError:
            return file.refusal(
                f"and the target need a common base for anomalies, but {reason}",
                "If they have one already, set 'anomalies: false' for both under data.read",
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
        known = self.target if file.part in TRACKS else self.states_of(TRAIN)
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
        return replace(field, values=values)[np.isfinite(values)]

    @cached_property
    def grid(self) -> Grid:
        """The grid of the output."""
        if isinstance(self.target, Grid):
            return self.target
        if self.plan.resolution is None:
            raise InputError("The target is points. Set data.resolution, the grid's spacing.")
        return grid_around(self.target, self.plan.resolution)

    @cached_property
    def partition(self) -> Partition:
        splitter = splitter_of(self.contract)
        data = self.as_dataset(self.target).assign_attrs(
            self.file.dataset.attrs | self.file.array.attrs
        )
        return splitter.partition(splitter.layout(data), val_buffer=self.contract.cut_format > 1)

    def as_dataset(self, field: Grid | Points) -> xr.Dataset:
        return as_dataset(field, self.calendar, self.file.platform_field)

    def times_of(self, code: int) -> Seconds:
        """The times at which the target has values of a role."""
        if isinstance(self.target, Points):
            return np.unique(self.points_of(self.target, code).times)
        has_role = np.any(self.partition.maps == code, axis=1)
        return self.target.times.compress(has_role[self.partition.map_of_time])

    def roles_at(self, times: Seconds) -> NDArray[np.intp]:
        """Which of the partition's maps holds at some of the target grid's times."""
        return self.partition.map_of_time[np.searchsorted(self.target.times, times)]

    def points_of(self, target: Points, *codes: int) -> Points:
        return target[self.partition.mask(*codes)[0]]

    def states_of(self, *codes: int) -> Grid:
        """The target on the output grid, with NaN for the values of other roles."""
        if isinstance(self.target, Points):
            return self.points_of(self.target, *codes).binned(self.grid)
        shown = np.isin(self.partition.maps, codes).reshape(-1, *self.target.shape)
        # With `self` in it, the series would make a cycle, which keeps the user's file open.
        target, roles = self.target, self.partition.map_of_time
        return replace(
            target, read=lambda rows: np.where(shown[roles[rows]], target.read(rows), np.nan)
        )

    @cached_property
    def domain(self) -> NDArray[np.bool_]:
        """The cells that ever have a value: the sea, say."""
        if isinstance(self.target, Points):
            return np.ones(self.grid.shape, bool)
        held = np.zeros(self.target.shape, bool)
        with progress("reading", len(self.target.times), "state") as advance:
            for times, states in self.target.blocks():
                held |= np.isfinite(states).any(axis=0)
                advance(len(times))
        if not held.any():
            raise self.file.refusal("has no values in the region", "Check the contract's 'data'")
        return held

    def _monthly_means(self, series: Grid) -> SeasonalMeans:
        return SeasonalMeans(series, self.calendar, by_hour=self.contract.cut_format > 1)

    @cached_property
    def _means(self) -> SeasonalMeans:
        if isinstance(self.target, Points):
            return self._monthly_means(as_one_cell(self.points_of(self.target, TRAIN)))
        return self._monthly_means(self.values_of(TRAIN))

    def values_of(self, code: int) -> Grid:
        """The states of one role, at just the times that have any."""
        return self.states_of(code).during(self.times_of(code))

    def _climate(self, times: Seconds, means: SeasonalMeans | None) -> Values:
        return np.where(self.domain, (means or self._means).at(times), np.nan)

    def climate_on(self, like: Grid, means: SeasonalMeans | None = None) -> Grid:
        """Monthly means, by default the training data's, at the times and on the grid of `like`."""
        return replace(
            like,
            read=lambda rows: regridded(self._climate(like.times[rows], means), self.grid, like),
        )

    def climate_at(self, points: Points, means: SeasonalMeans | None = None) -> Values:
        """Likewise, at some points."""
        if isinstance(self.target, Points):
            return self._means.at(points.times)[:, 0, 0]
        slots = (means or self._means).slots(points.times)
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
