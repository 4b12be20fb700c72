"""Bringing a field to a benchmark's period and region, or to the mean over that region."""

from dataclasses import replace

import numpy as np

from spectrove.contracts.plan import DataPlan
from spectrove.errors import InputError
from spectrove.geo.calendars import period
from spectrove.geo.sphere import eastings
from spectrove.tasks.fields import Grid, Points, Values, circular, ratio

_MAX_CELLS = 100_000_000
_TOLERANCE = 1e-5


def in_period(field: Grid | Points, plan: DataPlan, calendar: str) -> Grid | Points:
    kept = np.ones(len(field.times), bool)
    if plan.start is not None:
        kept &= field.times >= period(plan.start, calendar)[0]
    if plan.end is not None:
        kept &= field.times <= period(plan.end, calendar)[1]
    return field[kept]


def cropped(
    field: Grid | Points, lat: tuple[float, float] | None, lon: tuple[float, float] | None
) -> Grid | Points:
    """What lies in a box, whose longitudes run eastwards in either convention."""
    south, north = sorted(lat or (-90, 90))
    in_rows = (field.lat >= south - _TOLERANCE) & (field.lat <= north + _TOLERANCE)
    west, east = lon or (float(field.lon.min()), float(field.lon.min()) + 360)
    offsets = (field.lon - west + _TOLERANCE) % 360
    in_columns = offsets <= (east - west if east >= west else (east - west) % 360) + 2 * _TOLERANCE
    if isinstance(field, Points):
        return field[in_rows & in_columns]
    if not (in_rows.any() and in_columns.any()):
        return field[:0]
    if in_rows.all() and in_columns.all():
        return field
    rows, columns = np.flatnonzero(in_rows), np.argsort(offsets)[: in_columns.sum()]
    if (np.diff(field.lon[columns]) % 360 > 1.5 * np.diff(field.lon).max(initial=0)).any():
        raise InputError(
            f"The longitudes from {west:g} east to {east:g} take both ends of a grid, and not its "
            "middle. Give data.lon as [west, east]."
        )
    box = replace(field, lat=field.lat[rows], lon=np.unwrap(field.lon[columns], period=360))
    return field.map(lambda _, states: states[:, rows[:, None], columns], box)


def area_mean(series: Grid, like: Grid | None, cut_format: int = 2) -> Grid:
    """A grid of one cell, which holds the area-weighted mean of the cells with a value."""
    if cut_format == 1:  # Its last bits depend on the CPU, but pinned contracts hold them.
        weights = np.cos(np.radians(series.lat))[:, None]
    else:
        from spectrove.numerics.elementary import cos_turns_each  # It imports Numba.

        height, width = (
            np.gradient(axis) if len(axis) > 1 else 1 for axis in (series.lat, series.lon)
        )
        weights = np.outer(cos_turns_each(series.lat / 360).clip(0) * height, width)

    def summed(values: Values) -> Values:
        if cut_format == 1:
            return np.asarray(values.sum((1, 2), keepdims=True))
        # A running sum has one order, whatever the memory layout and NumPy's version.
        return values.cumsum(axis=2)[:, :, -1:].cumsum(axis=1)[:, -1:]

    def plain_mean(states: Values) -> Values:
        return ratio(summed(np.nan_to_num(states * weights)), summed(np.isfinite(states) * weights))

    centre = replace(series, lat=series.lat.mean(keepdims=True), lon=series.lon.mean(keepdims=True))
    return series.map(lambda _, states: circular(plain_mean, states, series.turn), like or centre)


def grid_around(points: Points, degrees: float) -> Grid:
    """An empty grid whose cell centres enclose the points, at each of their times."""
    east = eastings(points.lon)
    west = points.lon[east.argmin()]
    spans = [(points.lat.min(), points.lat.max()), (west, west + np.ptp(east))]
    if np.prod([(high - low) / degrees + 2 for low, high in spans]) > _MAX_CELLS:
        raise InputError(
            f"data.resolution is {degrees:g}, which makes over {_MAX_CELLS:,} cells. Raise it."
        )

    lat, lon = (
        np.round(np.arange(np.floor(low / degrees), np.ceil(high / degrees) + 1) * degrees, 9)
        for low, high in spans
    )
    lat, lon = np.unique(lat.clip(-90, 90)), lon[lon < lon[0] + 360 - _TOLERANCE]
    return Grid.empty(np.unique(points.times), lat, lon)
