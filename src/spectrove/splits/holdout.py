"""Splitters that hold out what the user names: the latest period, platforms or regions."""

import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from spectrove.array_types import Integers
from spectrove.errors import InputError, first_few, suggest
from spectrove.geo.calendars import period, spelled
from spectrove.splits.locations import Locations, as_text
from spectrove.splits.overlap import find_twins
from spectrove.splits.partition import Roles
from spectrove.splits.regions import region_of_points
from spectrove.splits.splitter import Splitter

_Groups = tuple[Integers, dict[str, int]]
"""The group of each place, -1 for none, and the group of each name."""


class CausalTemporalSplit(Splitter, frozen=True):
    """Training up to `train_end`, validation up to `val_end`, and test after it.

    Each end includes all of what it names: "2001" runs to the last second of that year. The buffers
    come out of the validation period, and out of training only where that is too short for them.
    Cross-validation has this one fold.

    >>> import pandas as pd
    >>> days = pd.DataFrame({"time": pd.date_range("2001-01-01", "2001-03-31")})
    >>> masks = CausalTemporalSplit("2001-01", "2001-02", correlation_days=5).split(days)
    >>> [int(masks[role].sum()) for role in ("train", "val", "test")]
    [31, 18, 31]
    """

    train_end: Any
    val_end: Any

    spares_training: ClassVar[bool] = True

    def buffer_reach(self, locations: Locations) -> tuple[float, float]:
        return math.inf, self.scale("correlation_days", locations)

    def roles(self, locations: Locations) -> Roles:
        times, calendar = locations.by_time(locations.times), locations.calendar
        train_end, val_end = (period(end, calendar)[1] for end in (self.train_end, self.val_end))
        if not times.min() <= train_end <= val_end < times.max():
            raise InputError(
                f"train_end is {self.train_end} and val_end {self.val_end}, but the data runs from "
                f"{spelled(times.min(), calendar)} to {spelled(times.max(), calendar)}. Give two "
                "dates in order, with data before the first and after the second."
            )
        return {"val": (train_end < times) & (times <= val_end), "test": val_end < times}


class _LeaveOneOut(Splitter, frozen=True, kw_only=True):
    test: str | Sequence[Any] = ()
    """What `split` holds out for test; by default the first group."""
    val: str | Sequence[Any] | None = None
    """What it holds out for validation; by default the next group, if a third is left."""

    def _groups(self, locations: Locations) -> _Groups:
        raise NotImplementedError

    def buffer_reach(self, locations: Locations) -> tuple[float, float]:
        km, is_timed = self.scale(self._distance, locations), locations.has("time")
        return km, self.scale("correlation_days", locations, math.inf) if is_timed else math.inf

    def roles(self, locations: Locations) -> Roles:
        group, by_name = self._groups(locations)
        val = _chosen(self.val or (), by_name)
        spare = [number for number in dict.fromkeys(by_name.values()) if number not in val]
        test = _chosen(self.test, by_name) or spare[:1]
        spare = [number for number in spare if number not in test]
        if self.val is None and len(spare) + (group.min() < 0) > 1:
            val = spare[:1]
        if not test or set(test) & set(val):
            raise InputError(f"val={self.val!r} takes what is to be tested. Name another.")
        return {"val": np.isin(group, val), "test": np.isin(group, test)}

    def fold_roles(self, locations: Locations) -> Iterator[Roles]:
        group, by_name = self._groups(locations)
        for number in dict.fromkeys(by_name.values()):
            yield {"test": group == number}


def _chosen(names: str | Sequence[Any], by_name: dict[str, int]) -> list[int]:
    listed = [as_text(name) for name in np.atleast_1d(np.asarray(names, object))]
    for name in listed:
        if name not in by_name:
            raise InputError(f"The data has nothing of {name!r}. {suggest(name, by_name)}")
    return [by_name[name] for name in listed]


class LeaveOnePlatformOut(_LeaveOneOut, frozen=True):
    """Holds out whole platforms, such as stations or ships, one in each fold.

    Ids that hold the same measurements (see `find_twins`) are held out together.

    >>> import pandas as pd
    >>> buoys = pd.DataFrame({"platform_id": ["a", "b", "c"], "lat": [0, 10, 20], "lon": 0})
    >>> LeaveOnePlatformOut(test="c", correlation_km=100).split(buoys)["test"].tolist()
    [False, False, True]
    """

    platform_field: str = "platform_id"

    def _groups(self, locations: Locations) -> _Groups:
        index, ids = locations.platforms
        by_name = {name: number for number, name in enumerate(ids)}
        if twins := find_twins(locations.dataset, self.platform_field):
            warnings.warn(
                "These platform ids hold the same measurements, so they are held out together: "
                f"{first_few(' and '.join(names) for names in twins)}.",
                stacklevel=2,
            )
        by_name |= {name: by_name[names[0]] for names in twins for name in names}
        return np.array(list(by_name.values()))[index], by_name


class LeaveOneRegionOut(_LeaveOneOut, frozen=True):
    """Holds out whole regions, one in each fold. What lies in no region is always for training.

    `regions` is GeoJSON (a mapping, its text or its URL), or a list or mapping of polygons: Shapely
    geometries or lists of (longitude, latitude). A place in two regions belongs to the first.

    >>> import pandas as pd
    >>> north = LeaveOneRegionOut({"north": [(-9, 5), (9, 5), (0, 30)]}, correlation_km=100)
    >>> north.split(pd.DataFrame({"lat": [0, 10], "lon": 0}))["test"].tolist()
    [False, True]
    """

    regions: Any

    def _groups(self, locations: Locations) -> _Groups:
        group, names = region_of_points(self.regions, *locations.positions)
        if empty := [name for number, name in enumerate(names) if number not in group]:
            raise InputError(
                f"These regions hold no data of their own: {first_few(empty)}. Drop them, or check "
                "that their corners are (longitude, latitude)."
            )
        return group, {name: number for number, name in enumerate(names)}
