"""Bringing grids and points to one value for each time step."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spectrove.contracts.plan import Reading
from spectrove.geo.calendars import DAY, Seconds
from spectrove.geo.geography import eastings
from spectrove.tasks.directions import circular, components, direction_of
from spectrove.tasks.fields import Grid, Points, Values
from spectrove.tasks.steps import Step

Tell = Callable[[Seconds, str], None]
"""Reports what is left out: its times, and what they are."""

_FULL_STEP = 0.8
_SITE_DEGREES = 0.5


def outlasts(field: Grid | Points, step: Step) -> bool:
    """Whether a field's times look like the stamps of means over more than a step."""
    times = np.unique(field.times)
    if len(times) < 3:
        return False
    own = Step.of(times, step.calendar)
    # Points that are days apart are more often single readings than weekly means.
    if own and not own.instants and (own.in_months or isinstance(field, Grid)):
        return own.seconds > 1.1 * step.seconds
    return step.seconds < DAY and not (np.diff(times) % DAY).any()


def is_finer(field: Grid | Points, step: Step) -> bool:
    """Whether a cell or site has values at several times within some step."""
    rows = pd.DataFrame({"step": step.number(field.times)})
    if isinstance(field, Points):
        is_unnamed = field.platforms == ""
        rows = rows.assign(name=field.platforms, y=field.lat * is_unnamed, x=field.lon * is_unnamed)
    return len(rows.drop_duplicates()) < len(rows.assign(time=field.times).drop_duplicates())


def _whole_counts(times: Seconds, sites: NDArray[np.integer], step: Step) -> NDArray[np.float64]:
    """For each value, how many its site has in a whole step; 1 if it reports at no regular rate."""
    gaps = pd.Series(times).groupby(sites).diff().replace(0, np.nan)
    usual = gaps.groupby(sites).transform("median")
    is_regular = (abs(gaps - usual) <= usual / 8).groupby(sites).transform("mean") >= 0.5
    counts = ((step.shift(times, 1) - step.shift(times)) / usual).round()
    return np.asarray(counts.where(is_regular, 1), np.float64)


def stepped_grid(grid: Grid, step: Step, reading: Reading, whole: bool, tell: Tell) -> Grid:
    """Without a `min_count`, steps that the file covers only in part are left out.

    With `whole`, as for totals, so is a cell that lacks any of a step's values.
    """
    stamps = step.shift(grid.times)
    times, starts, counts = np.unique(stamps, return_index=True, return_counts=True)
    if step.instants or reading.statistic == "instant":
        is_alone = np.repeat(counts == 1, counts) & step.instants
        is_kept = abs(stamps - grid.times) <= is_alone * (step.seconds // 10)
        lost = np.setdiff1d(
            times[(times > grid.times[0]) & (times < grid.times[-1])], stamps[is_kept]
        )
        tell(lost, "steps, whose states are not at the step's own time")
        return replace(grid.during(grid.times[is_kept]), times=stamps[is_kept])
    if counts.max() == 1:
        return replace(grid, times=times)
    needed = np.full(len(times), float(reading.min_count))
    if whole:
        needed = _whole_counts(grid.times, np.zeros(len(stamps), int), step)[starts]
    full = counts >= (needed if whole or reading.min_count > 1 else _FULL_STEP * np.median(counts))
    tell(times[~full], "steps that it covers only in part")
    times, starts, counts, needed = times[full], starts[full], counts[full], needed[full]
    combine = {"max": np.fmax, "min": np.fmin}.get(reading.statistic, np.add)

    def state(row: int) -> Values:
        parts, count = list[Values](), np.zeros(grid.shape)
        for _, states in grid.during(grid.times[starts[row] :][: counts[row]]).blocks():
            count += np.isfinite(states).sum(axis=0)
            if grid.turn:
                states = np.stack(components(states, grid.turn), axis=1)
            held = np.nan_to_num(states) if combine is np.add else states
            parts = [combine.reduce([*parts, combine.reduce(held, dtype=np.float64)])]
        divisor = count if reading.statistic.endswith("mean") else 1
        result = np.asarray(parts[0] / np.where(count >= needed[row], divisor, np.nan))
        return direction_of(result[0], result[1], grid.turn) if grid.turn else result

    return replace(grid, times=times, read=lambda rows: np.array([state(row) for row in rows]))


def is_moving(points: Points) -> bool:
    """Whether a named platform is most often far from its usual place."""
    places = pd.DataFrame({"lat": points.lat, "east": eastings(points.lon)})
    away = abs(places - places.groupby(points.platforms).transform("median"))
    return bool(away.groupby(points.platforms).median().to_numpy().max() > _SITE_DEGREES)


def stepped_points(points: Points, step: Step, reading: Reading, whole: bool, tell: Tell) -> Points:
    """One value for each site and step, at the site's mean position.

    Where steps are instants, it is the site's nearest reading in time. With `whole`, as for
    totals, a step that lacks any of the site's regular readings is left out.
    """
    stamps, statistic = step.shift(points.times), reading.statistic.removeprefix("plain-")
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
    steps = groups.agg(
        lat=("lat", "mean"),
        east=("east", "mean"),
        first_east=("east", "first"),
        first_lon=("lon", "first"),
        value=("value", statistic),
        count=("value", "size"),
    )
    step_of = groups.ngroup().to_numpy()
    if points.turn and statistic == "mean":
        steps["value"] = circular(
            lambda x: np.bincount(step_of, x) / np.bincount(step_of), points.values, points.turn
        )
    needed = np.full(len(steps), float(reading.min_count))
    if whole:
        sites = rows.groupby(["platform", *position]).ngroup().to_numpy()
        needed[step_of] = _whole_counts(points.times, sites, step)
    steps = steps.reset_index()
    is_kept = (steps["count"] >= needed) & steps["value"].notna()
    if reading.min_count == 1:
        tell(steps["time"][~is_kept].to_numpy(), "steps of a site that have no whole total or mean")
    steps = steps[is_kept]
    return Points(
        steps["time"].to_numpy(),
        steps["lat"].to_numpy(),
        (steps["first_lon"] + (steps["east"] - steps["first_east"])).to_numpy(),
        steps["value"].to_numpy(),
        steps["platform"].to_numpy(object),
        points.turn,
    )
