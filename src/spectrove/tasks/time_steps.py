"""The time step of a benchmark, and bringing grids and points to one value for each step."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from spectrove.array_types import Floats, Integers
from spectrove.geo import calendars, cf
from spectrove.geo.calendars import DAY, GREGORIAN, HOUR, MIXED, Seconds
from spectrove.geo.sphere import eastings
from spectrove.tasks.fields import Grid, Points, direction_of, unit_vectors
from spectrove.tasks.opening import OpenedFile

SHORTEST_MONTH = 27 * DAY
_UNITS = {"days": DAY, "hours": HOUR, "minutes": 60, "seconds": 1}
_STATISTICS = {"sum": "sum", "maximum": "max", "minimum": "min"}
"""The statistic that keeps the meaning of each of these CF cell methods."""
_FULL_STEP = 0.8
_SITE_DEGREES = 0.5


@dataclass(frozen=True)
class TimeStep:
    """`count` months or seconds. Steps begin `origin` such units after the start of 1970."""

    calendar: str
    count: int
    in_months: bool = False
    origin: int = 0
    instants: bool = False
    """Values stand for a moment, and not for the whole step that follows it."""

    @classmethod
    def named(cls, name: str, calendar: str) -> "TimeStep":
        count = {"hour": HOUR, "day": DAY, "month": 1, "year": 12}[name]
        return cls(calendar, count, in_months=name in ("month", "year"))

    @classmethod
    def of(cls, times: Seconds, calendar: str) -> "TimeStep | None":
        """The step of ascending `times`, some of which may be missing, if they have one."""
        if len(times) < 2:
            return None
        gaps, month = np.diff(times), calendars.months(times, calendar)
        # October 1582 was ten days short.
        dated = calendars.in_calendar(times, calendar, GREGORIAN)[0] if calendar == MIXED else times
        if np.diff(dated).min() >= SHORTEST_MONTH and (count := int(np.gcd.reduce(np.diff(month)))):
            return cls(calendar, count, True, 0 if count == 12 else int(month[0]))
        if (gaps % gaps.min()).any():
            return None
        instants = bool(gaps.min() % DAY)
        origin = times[0] if instants else times[0] // DAY * DAY
        return cls(calendar, int(gaps.min()), origin=int(origin), instants=instants)

    def number(self, times: ArrayLike) -> Seconds:
        """Which step each time belongs to."""
        units = calendars.months(times, self.calendar) if self.in_months else np.asarray(times)
        return (units - self.origin + (self.count // 2 if self.instants else 0)) // self.count

    def start(self, numbers: ArrayLike) -> Seconds:
        """The time of each numbered step."""
        units = self.origin + np.asarray(numbers, np.int64) * self.count
        return calendars.month_starts(units, self.calendar) if self.in_months else units

    def shift(self, times: ArrayLike, steps: ArrayLike = 0) -> Seconds:
        """The time of the step that is `steps` after each time's own."""
        return self.start(self.number(times) + np.asarray(steps))

    @property
    def length(self) -> tuple[int, str]:
        """In the largest unit that gives a whole number, as (6, "hours")."""
        if self.in_months:
            return self.count, "months"
        return next((self.count // n, unit) for unit, n in _UNITS.items() if not self.count % n)

    @property
    def seconds(self) -> int:
        """How long it lasts, roughly if in months."""
        return self.count * (30 * DAY if self.in_months else 1)


def at_time_step(field: Grid | Points, step: TimeStep, file: OpenedFile) -> Grid | Points:
    """A file's values with one for each step, by the statistic that its settings give."""
    if not len(field.times):
        return field
    _check_statistic(field, step, file)
    statistic = file.settings.statistic
    is_period = file.cut_format > 1 and statistic != "instant" and not step.instants
    if is_period and cf.is_stamped_at_end(file.dataset):
        field = replace(field, times=field.times - 1)  # The hour to midnight is that day's.
    needs_all = is_period and statistic == "sum" and file.settings.min_count == 1
    if isinstance(field, Grid):
        return _grid_at_step(field, step, file, needs_all)
    return _points_at_step(field, step, file, needs_all)


def _check_statistic(field: Grid | Points, step: TimeStep, file: OpenedFile) -> None:
    """Refuse to bring the values to `step` in a way that changes what they mean."""
    statistic, length = file.settings.statistic, " ".join(map(str, step.length))
    needed = _STATISTICS.get(file.time_method, "mean") if statistic == "mean" else statistic
    if file.role != "target" and statistic != "instant" and _has_longer_periods(field, step):
        problem = f"seems to hold means over longer periods than steps of {length}"
        remedy = "Set data.step to that period or, if these are snapshots, give 'instant' as"
    elif field.turn and statistic in _STATISTICS.values():
        problem, remedy = f"holds directions, which have no {statistic}", "Remove"
    elif not (
        file.is_strict and needed in _STATISTICS.values() and _has_several_per_step(field, step)
    ):
        return
    elif step.instants:
        problem = f"needs the {needed} over each step, but those are moments {length} apart"
        remedy = "Set data.step to 'day', or give 'instant' as"
    elif needed != statistic:
        problem = (
            f"has several values in a step of {length}, and `cell_methods` declares "
            f"{file.name} as a {file.time_method} over time"
        )
        remedy = f"Give '{needed}' to keep it one, or 'plain-mean' for their mean, as"
    else:
        return
    raise file.refusal(f"{problem}. {remedy} {file.key('statistic')}.")


def _has_longer_periods(field: Grid | Points, step: TimeStep) -> bool:
    """Whether a field's times look like the stamps of means over more than a step."""
    times = np.unique(field.times)
    if len(times) < 3:
        return False
    own = TimeStep.of(times, step.calendar)
    # Points that are days apart are more often single readings than weekly means.
    if own and not own.instants and (own.in_months or isinstance(field, Grid)):
        return own.seconds > 1.1 * step.seconds
    return step.seconds < DAY and not (np.diff(times) % DAY).any()


def _has_several_per_step(field: Grid | Points, step: TimeStep) -> bool:
    """Whether a cell or site has values at several times within some step."""
    rows = pd.DataFrame({"step": step.number(field.times)})
    if isinstance(field, Points):
        is_unnamed = field.platforms == ""
        rows = rows.assign(name=field.platforms, y=field.lat * is_unnamed, x=field.lon * is_unnamed)
    return len(rows.drop_duplicates()) < len(rows.assign(time=field.times).drop_duplicates())


def _whole_counts(times: Seconds, sites: NDArray[np.integer], step: TimeStep) -> Floats:
    """For each value, how many its site has in a whole step; 1 if it reports at no regular rate."""
    gaps = pd.Series(times).groupby(sites).diff().replace(0, np.nan)
    usual = gaps.groupby(sites).transform("median")
    is_regular = (abs(gaps - usual) <= usual / 8).groupby(sites).transform("mean") >= 0.5
    counts = ((step.shift(times, 1) - step.shift(times)) / usual).round()
    return np.asarray(counts.where(is_regular, 1), np.float64)


def _grid_at_step(grid: Grid, step: TimeStep, file: OpenedFile, needs_all: bool) -> Grid:
    """Without a `min_count`, steps that the file covers only in part are left out.

    With `needs_all`, as for totals, so is a cell that lacks any of a step's values.
    """
    statistic, min_count = file.settings.statistic, file.settings.min_count
    stamps = step.shift(grid.times)
    times, starts, counts = np.unique(stamps, return_index=True, return_counts=True)
    if step.instants or statistic == "instant":
        is_alone = np.repeat(counts == 1, counts) & step.instants
        is_kept = abs(stamps - grid.times) <= np.where(is_alone, step.seconds // 10, 0)
        inner = times[(times > grid.times[0]) & (times < grid.times[-1])]
        lost = np.setdiff1d(inner, stamps[is_kept])
        file.warn_left_out("steps, whose states are not at the step's time", lost, step.calendar)
        return replace(grid[is_kept], times=stamps[is_kept])
    if counts.max() == 1:
        return replace(grid, times=times)
    needed: Floats = np.full(len(times), float(min_count))
    if needs_all:
        needed = _whole_counts(grid.times, np.zeros(len(stamps), int), step)[starts]
    full = counts >= (needed if needs_all or min_count > 1 else _FULL_STEP * np.median(counts))
    file.warn_left_out("steps that it covers only in part", times[~full], step.calendar)
    times, starts, counts, needed = times[full], starts[full], counts[full], needed[full]
    combine = {"max": np.fmax, "min": np.fmin}.get(statistic, np.add)

    def state(row: int) -> Floats:
        parts, count = list[Floats](), np.zeros(grid.shape)
        for _, states in grid[starts[row] : starts[row] + counts[row]].blocks():
            count += np.isfinite(states).sum(axis=0)
            if grid.turn:
                states = np.stack(unit_vectors(states, grid.turn), axis=1)
            held = np.nan_to_num(states) if combine is np.add else states
            parts = [combine.reduce([*parts, combine.reduce(held, dtype=np.float64)])]
        divisor = count if statistic.endswith("mean") else 1
        result = np.asarray(parts[0] / np.where(count >= needed[row], divisor, np.nan))
        return direction_of(result[0], result[1], grid.turn) if grid.turn else result

    return replace(grid, times=times, read=lambda rows: np.array([state(row) for row in rows]))


def _points_at_step(points: Points, step: TimeStep, file: OpenedFile, needs_all: bool) -> Points:
    """One value for each site and step, at the site's mean position.

    Where steps are instants, it is the site's nearest reading in time. With `needs_all`, as for
    totals, a step that lacks any of the site's regular readings is left out.
    """
    stamps, statistic = step.shift(points.times), file.settings.statistic.removeprefix("plain-")
    rows = pd.DataFrame({"time": stamps, "platform": points.platforms, "lat": points.lat}).assign(
        east=eastings(points.lon), lon=points.lon, value=points.values
    )
    if statistic == "instant" or (step.instants and statistic == "mean"):
        rows, statistic = rows.iloc[abs(points.times - stamps).argsort(kind="stable")], "first"
    groups = rows.groupby(["time", "platform"])
    # A ship's month has no one position, so it is kept apart by position, like unnamed points.
    travel = groups[["lat", "east"]].std().max(axis=1).groupby("platform").median()
    is_site = ~rows["platform"].isin(["", *travel.index[travel > _SITE_DEGREES]])
    position = [rows[name].mask(is_site, 0).rename(f"at_{name}") for name in ("lat", "east")]
    groups = rows.groupby(["time", "platform", *position])
    step_of, values = groups.ngroup().to_numpy(), groups["value"].agg(statistic).to_numpy()
    if points.turn and statistic == "mean":
        values = points.group_means(step_of)
    mean, first = groups[["lat", "east"]].mean(), groups[["east", "lon"]].first()
    lat, lon = mean["lat"].to_numpy(), (first["lon"] + (mean["east"] - first["east"])).to_numpy()
    times, platforms = (mean.index.get_level_values(key).to_numpy() for key in ("time", "platform"))
    needed = np.full(len(times), float(file.settings.min_count))
    if needs_all:
        sites = rows.groupby(["platform", *position]).ngroup().to_numpy()
        needed[step_of] = _whole_counts(points.times, sites, step)
    is_kept = (np.bincount(step_of) >= needed) & ~np.isnan(values)
    if file.settings.min_count == 1:
        lost = times[~is_kept]
        file.warn_left_out("steps of a site that have no whole total or mean", lost, step.calendar)
    return Points(times, lat, lon, values, platforms, points.turn)[is_kept]


def is_moving(points: Points) -> bool:
    """Whether a named platform is most often far from its usual place."""
    places = pd.DataFrame({"lat": points.lat, "east": eastings(points.lon)})
    away = abs(places - places.groupby(points.platforms).transform("median"))
    return bool(away.groupby(points.platforms).median().to_numpy().max() > _SITE_DEGREES)


def site_numbers(points: Points) -> Integers:
    """A number for each platform, if platforms are stations, and else for each position."""
    positions = pd.factorize(points.lat + 1j * (points.lon % 360))[0]
    if not points.platforms.all() or is_moving(points):
        return positions
    platforms = pd.factorize(points.platforms)[0]
    places_at_once = pd.Series(positions).groupby([platforms, points.times]).nunique().max()
    return positions if places_at_once > 1 else platforms
