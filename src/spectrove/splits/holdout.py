"""Splitters that hold out what the user names: the latest period, platforms or regions."""

import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from spectrove.errors import InputError, first_few, suggest
from spectrove.geo.calendars import period, spelled
from spectrove.splits.locations import Locations, as_text
from spectrove.splits.overlap import twins_in
from spectrove.splits.partition import Roles
from spectrove.splits.regions import region_of_points
from spectrove.splits.splitter import Splitter

_Groups = tuple[NDArray[np.intp], dict[str, int]]
"""The group of each place, -1 for none, and the group of each name."""


class CausalTemporalSplit(Splitter, frozen=True):
    """Training up to `train_end`, validation up to `val_end`, and test after it.

    Each end includes all of what it names: "2001" runs to the last second of that year. The buffers
    come out of the validation period, and out of training only where that is too short for them.
    Cross-validation has this one fold.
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
        km = self.scale(self._distance, locations)
        if not locations.has("time"):
            return km, math.inf
        return km, self.scale("correlation_days", locations, math.inf)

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
    """Holds out whole platforms, one a fold. Ids that hold one record stay together."""

    platform_field: str = "platform_id"

    def _groups(self, locations: Locations) -> _Groups:
        index, ids = locations.platforms
        by_name = {name: number for number, name in enumerate(ids)}
        if twins := twins_in(locations):
            warnings.warn(
                "These platform ids hold one record, so they are held out together: "
                f"{first_few(' and '.join(names) for names in twins)}.",
                stacklevel=2,
            )
        by_name |= {name: by_name[names[0]] for names in twins for name in names}
        return np.array(list(by_name.values()))[index], by_name


class LeaveOneRegionOut(_LeaveOneOut, frozen=True):
    """Holds out whole regions, one a fold. What lies in no region is always for training.

    `regions` is GeoJSON (a mapping, its text or its URL), or a list or mapping of polygons: Shapely
    geometries or lists of (longitude, latitude). A place in two regions belongs to the first.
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
