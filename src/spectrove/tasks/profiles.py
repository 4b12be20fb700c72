"""Finding a further coordinate, such as depth, along which points must not be averaged."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from spectrove.tasks.attributes import Attributes, is_depth, is_vertical
from spectrove.tasks.fields import Points

# A table has no attributes. Its names can lead to a refusal, and never to a value.
_DEPTH_COLUMN = re.compile(r"(depth|z)([\W_]*(m|cm|meters|metres|ft)\W*)?|.*dbar\W*", re.I)
_PRESSURE_COLUMN = re.compile(r"(pres(s|sure)?|plev)([\W_]*(levels?|[hk]?pa|mb|mbar|db))*\W*", re.I)


def further_coordinates(
    points: Points,
    columns: Mapping[str, Attributes],
    column: Callable[[str], NDArray[Any]],
    dims: Collection[str],
    chosen: Collection[str],
) -> list[str]:
    """The columns along which one site has several values, the likeliest first.

    `columns` are all but time, place and the values. `dims` are those of them that are dimensions,
    and `chosen` those that the contract has settled.
    """
    rows = pd.DataFrame({"platform": points.platforms, "lat": points.lat, "lon": points.lon})
    unsettled = [name for name in columns if name not in chosen]
    found: dict[str, int] = {}
    # A cast takes time, so its levels need not share one. The user may also choose by position.
    if not any(name in dims or is_vertical(columns.get(name, {})) for name in chosen):
        for name in unsettled:
            if is_vertical(columns[name]) or _DEPTH_COLUMN.fullmatch(name):
                is_by_name = points.platforms.any() or is_depth(columns[name])
                sites = rows.assign(level=column(name)).groupby(
                    ["platform"] if is_by_name else ["lat", "lon"]
                )
                if sites["level"].nunique().max() > 1:
                    found[name] = 0
            elif _PRESSURE_COLUMN.fullmatch(name) and _holds_levels(column(name), rows):
                found[name] = 0
    rows = rows.assign(time=points.times, **{f"at {name}": column(name) for name in chosen})
    places = rows.groupby(list(rows), dropna=False, sort=False).ngroup().to_numpy()
    is_shared = pd.Series(points.values).groupby(places).transform("nunique").to_numpy() > 1
    for name in unsettled if (shared := is_shared.sum()) else ():
        levels = pd.Series(column(name)[is_shared])
        differs = levels.groupby(places[is_shared]).transform("nunique") > 1
        # Two reports may share a place by chance. Levels recur, or they are most of the file.
        recurs = 2 * levels.nunique() <= shared or 2 * shared > len(points)
        if differs.any() and (name in dims or (differs.mean() > 0.5 and recurs)):
            found.setdefault(name, levels.nunique())
    return sorted(found, key=found.__getitem__)


def _holds_levels(pressures: NDArray[Any], rows: pd.DataFrame) -> bool:
    """Whether a site's pressures differ more than weather, or a mark such as 9999, explains."""
    level = pd.to_numeric(pd.Series(pressures), errors="coerce")
    level = level.where((level > 0) & ~level.isin([9999, 9999.9, 99_999]))
    sites = level.groupby([rows.platform] if (rows.platform != "").any() else [rows.lat, rows.lon])
    return bool((sites.quantile(0.9) > 1.15 * sites.quantile(0.1)).any())
