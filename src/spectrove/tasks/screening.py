"""Spotting what a file does not declare: fill values such as −999, and levels of a profile.

What is found here leads to a refusal, which names the key of the contract that settles it.
"""

import re
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from spectrove.array_types import Floats, Mask
from spectrove.errors import first_few
from spectrove.tasks.fields import GRID_DIMS, Points
from spectrove.tasks.opening import OpenedFile

_EXTREMES = 16
_MOST_FILLS = 5
_COMMON_FILLS = re.compile(
    r"99+(\.9+)?|8888+|7777+|3276[78]|65535|9\.9+e\+\d+|1e\+(1[5-9]|[23]\d)|9\.96921e\+36"
)
_DEPTH_STANDARD_NAME = re.compile(r"depth(_below_.*)?|sea_water_pressure(_due_to_sea_water)?")
# A table has no attributes. These names can lead to a refusal, but never change a value.
_DEPTH_COLUMN = re.compile(r"(depth|z)([\W_]*(m|cm|meters|metres|ft)\W*)?|.*dbar\W*", re.I)
_PRESSURE_COLUMN = re.compile(r"(pres(s|sure)?|plev)([\W_]*(levels?|[hk]?pa|mb|mbar|db))*\W*", re.I)


def extremes(blocks: Iterable[Floats]) -> tuple[Floats, Floats]:
    """The lowest and highest distinct values of a variable, ascending, and their counts."""
    values, counts, middle = np.empty(0), np.empty(0), slice(_EXTREMES, -_EXTREMES)
    for block in blocks:
        low, high = values[_EXTREMES - 1 :][:2] if len(values) == 2 * _EXTREMES else (0, 0)
        new, repeats = np.unique(block[(block <= low) | (block >= high)], return_counts=True)
        values, places = np.unique(np.concatenate([values, new]), return_inverse=True)
        counts = np.bincount(places, np.concatenate([counts, repeats])).astype(np.float64)
        values, counts = np.delete(values, middle), np.delete(counts, middle)
    return values, counts


def look_like_fills(values: Floats, counts: Floats) -> Mask:
    """Which of a variable's `extremes` look like fill values. A few may lie at either end."""
    found = np.zeros(len(values), bool)
    for inward in (np.arange(len(values)), np.arange(len(values))[::-1]):
        for size in range(1, min(_MOST_FILLS + 1, len(values))):
            for at in inward[:size]:
                found[at] |= _is_fill(values[at], counts[at] > 1, values[inward[size:]], size == 1)
    # Agencies mark gaps in amounts with -1 or -9. Amounts pile up at zero, or stop well above.
    first = int(np.searchsorted(values, 0))
    if first <= 2 and len(values) > first + 3:
        is_piled = values[first] == 0 and counts[first] > 10 + 3 * counts[first + 1]
        is_apart = values[first] - values > 4 * np.median(np.diff(values[first:_EXTREMES]))
        found |= (is_piled | is_apart & (values % 1 == 0)) & (values <= -1) & (counts > 1)
    # Real depths may come close to -9999, but they grow rarer towards their extreme.
    if len(values) >= _EXTREMES and values[0] < 0 and _COMMON_FILLS.fullmatch(f"{-values[0]:.7g}"):
        found[0] |= counts[0] > 3 + 3 * counts[1:4].max()
    return found


def _is_fill(value: float, is_repeated: bool, rest: Floats, is_alone: bool) -> bool:
    """Whether one of a group of outer values is far from the `rest`, whose nearest is first."""
    gap = abs(value - rest[0])
    if _COMMON_FILLS.fullmatch(f"{abs(value):.7g}") and abs(value) > abs(rest[0]):
        if not is_repeated:  # One 99.9 may be a day's rain.
            return is_alone and not 0 < value < 100 and gap >= abs(value) / 2
        if gap > abs(value) / 4 and (is_alone or value < 0):
            return True
    # The far end may hold marks too. A few distinct values say little about a range.
    span = abs(rest[-1 - min(_MOST_FILLS, len(rest) // 4)] - rest[0])
    is_far = gap > span * (1 if len(rest) >= _EXTREMES else 10)
    return bool(is_repeated and len(rest) > 2 and is_far)


def refuse_profiles(file: OpenedFile, points: Points, kept: Mask) -> None:
    """Refuse `points`, the `kept` rows of a file, if a site has values at several levels."""
    settings, variables = file.settings, file.dataset.variables
    of_site = {*GRID_DIMS, "platform_id", file.platform_field}
    site_dims = {dim for name in of_site & set(variables) for dim in variables[name].dims}
    of_site |= {str(dim) for dim in site_dims if dim not in variables}
    dims = set(file.array.dims) - site_dims
    chosen = [*map(file.our_name, [*settings.where, *settings.within, *settings.average_over])]
    columns = {name: attrs for name, attrs in file.other_columns.items() if name not in of_site}
    rows = pd.DataFrame({"platform": points.platforms, "lat": points.lat, "lon": points.lon})
    unsettled = [name for name in columns if name not in chosen]
    found: dict[str, int] = {}  # The likeliest columns get the lowest numbers.
    # A cast takes time, so its levels need not share one. A chosen dimension is a level too.
    if not any(name in dims or _is_vertical(columns.get(name, {})) for name in chosen):
        for name in unsettled:
            if _is_vertical(columns[name]) or _DEPTH_COLUMN.fullmatch(name):
                is_by_name = points.platforms.any() or _is_depth(columns[name])
                site = ["platform"] if is_by_name else ["lat", "lon"]
                sites = rows.assign(level=file.column(name)[kept]).groupby(site)
                if sites["level"].nunique().max() > 1:
                    found[name] = 0
            elif _PRESSURE_COLUMN.fullmatch(name) and _holds_levels(file.column(name)[kept], rows):
                found[name] = 0
    rows = rows.assign(time=points.times, **{f"at {key}": file.column(key)[kept] for key in chosen})
    places = rows.groupby(list(rows), dropna=False, sort=False).ngroup().to_numpy()
    is_shared = pd.Series(points.values).groupby(places).transform("nunique").to_numpy() > 1
    for name in unsettled if (shared := is_shared.sum()) else ():
        levels = pd.Series(file.column(name)[kept][is_shared])
        differs = levels.groupby(places[is_shared]).transform("nunique") > 1
        # Two reports may share a place by chance. Levels recur, or they are most of the file.
        recurs = 2 * levels.nunique() <= shared or 2 * shared > len(points)
        if differs.any() and (name in dims or (differs.mean() > 0.5 and recurs)):
            found.setdefault(name, levels.nunique())
    if names := sorted(found, key=found.__getitem__):
        raise file.refusal(
            f"has values of {file.name} at one site that differ in {first_few(names)}, as in a "
            f"profile. Choose a level with 'where: {{{names[0]}: VALUE}}' or a layer with 'within: "
            f"{{{names[0]}: [LOW, HIGH]}}'. To mix them all, list it in {file.key('average_over')}."
        )


def _holds_levels(pressures: NDArray[Any], rows: pd.DataFrame) -> bool:
    """Whether a site's pressures differ more than weather, or a mark such as 9999, explains."""
    level = pd.to_numeric(pd.Series(pressures), errors="coerce")
    level = level.where((level > 0) & ~level.isin([9999, 9999.9, 99_999]))
    sites = level.groupby([rows.platform] if (rows.platform != "").any() else [rows.lat, rows.lon])
    return bool((sites.quantile(0.9) > 1.15 * sites.quantile(0.1)).any())


def _is_depth(attrs: Mapping[Hashable, Any]) -> bool:
    is_so_named = _DEPTH_STANDARD_NAME.fullmatch(str(attrs.get("standard_name")))
    return bool(is_so_named) or attrs.get("positive") == "down"


def _is_vertical(attrs: Mapping[Hashable, Any]) -> bool:
    return _is_depth(attrs) or "positive" in attrs or attrs.get("axis") == "Z"
