"""Bringing grids and points to one value for each time step."""

from dataclasses import replace

import numpy as np
import pandas as pd

from spectrove.formats.calendars import DAY
from spectrove.scoring.plan import Reading
from spectrove.splits.sphere import eastings
from spectrove.tasks.fields import Grid, Points, Values
from spectrove.tasks.steps import Step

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


def stepped_grid(grid: Grid, step: Step, reading: Reading) -> Grid:
    """Without a `min_count`, steps that the file covers only in part are left out."""
    stamps = step.shift(grid.times)
    if step.instants or reading.statistic == "instant":
        return grid.during(grid.times[stamps == grid.times])
    times, starts, counts = np.unique(stamps, return_index=True, return_counts=True)
    if counts.max() == 1:
        return replace(grid, times=times)
    full = counts >= (
        reading.min_count if reading.min_count > 1 else _FULL_STEP * np.median(counts)
    )
    times, starts, counts = times[full], starts[full], counts[full]
    combine = {"max": np.fmax, "min": np.fmin}.get(reading.statistic, np.add)

    def state(row: int) -> Values:
        parts, count = list[Values](), np.zeros(grid.shape)
        for _, states in grid.during(grid.times[starts[row] :][: counts[row]]).blocks():
            count += np.isfinite(states).sum(axis=0)
            held = np.nan_to_num(states) if combine is np.add else states
            parts = [combine.reduce([*parts, combine.reduce(held, dtype=np.float64)])]
        divisor = count if reading.statistic == "mean" else 1
        return np.asarray(parts[0] / np.where(count >= reading.min_count, divisor, np.nan))

    return replace(grid, times=times, read=lambda rows: np.array([state(row) for row in rows]))


def is_moving(points: Points) -> bool:
    """Whether a named platform is most often far from its usual place."""
    places = pd.DataFrame({"lat": points.lat, "east": eastings(points.lon)})
    away = abs(places - places.groupby(points.platforms).transform("median"))
    return bool(away.groupby(points.platforms).median().to_numpy().max() > _SITE_DEGREES)


def stepped_points(points: Points, step: Step, reading: Reading) -> Points:
    """One value for each site and step, at the site's mean position.

    Where steps are instants, it is the site's nearest reading in time.
    """
    stamps, statistic = step.shift(points.times), str(reading.statistic)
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
    steps = rows.groupby(["time", "platform", *position]).agg(
        lat=("lat", "mean"),
        east=("east", "mean"),
        first_east=("east", "first"),
        first_lon=("lon", "first"),
        value=("value", statistic),
        count=("value", "size"),
    )
    steps = steps[steps["count"] >= reading.min_count].reset_index()
    return Points(
        steps["time"].to_numpy(),
        steps["lat"].to_numpy(),
        (steps["first_lon"] + (steps["east"] - steps["first_east"])).to_numpy(),
        steps["value"].to_numpy(),
        steps["platform"].to_numpy(object),
    )
