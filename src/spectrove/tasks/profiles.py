"""Finding a further coordinate, such as depth, along which points must not be averaged."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from spectrove.tasks.attributes import Attributes, is_depth, is_vertical
from spectrove.tasks.fields import Points

# A table has no attributes. Its names can lead to a refusal, and never to a value.
_DEPTH_COLUMN = re.compile(r"depth([\W_]*(m|cm|meters|metres|ft)\W*)?", re.I)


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
    is_named = bool(points.platforms.any())
    open_columns = {name: attrs for name, attrs in columns.items() if name not in chosen}
    found = []
    # A cast takes time, so its levels need not share one. The user may also choose by position.
    is_settled = any(name in dims or is_vertical(columns.get(name, {})) for name in chosen)
    for name, attrs in open_columns.items():
        if not is_settled and (is_vertical(attrs) or _DEPTH_COLUMN.fullmatch(name)):
            site = ["platform"] if is_named or is_depth(attrs) else ["lat", "lon"]
            if rows.assign(level=column(name)).groupby(site)["level"].nunique().max() > 1:
                found.append(name)
    rows = rows.assign(time=points.times, **{f"at {name}": column(name) for name in chosen})
    places = rows.groupby(list(rows), dropna=False, sort=False).ngroup().to_numpy()
    is_shared = pd.Series(places).duplicated(keep=False).to_numpy()
    values = pd.Series(points.values[is_shared]).groupby(places[is_shared])
    is_shared = is_shared.copy()
    is_shared[is_shared] = values.transform("nunique") > 1
    if not (shared := int(is_shared.sum())):
        return found
    levels = {}
    for name in open_columns:
        held = pd.Series(column(name)[is_shared])
        differs = held.groupby(places[is_shared]).transform("nunique") > 1
        # Two reports may share a place by chance. Levels recur, or they are most of the file.
        recurs = 2 * held.nunique() <= shared or 2 * shared > len(points)
        if differs.any() and (name in dims or (differs.mean() > 0.5 and recurs)):
            levels[name] = held.nunique()
    return list(dict.fromkeys([*found, *sorted(levels, key=levels.__getitem__)]))
