"""Named groups of places, held out whole: platforms and regions."""

import math
import warnings
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spectrove.errors import InputError, first_few, suggest
from spectrove.splits.layout import Data, Layout, as_text
from spectrove.splits.partition import TEST, TRAIN, VAL, Partition
from spectrove.splits.regions import region_of_points
from spectrove.splits.splitter import Splitter
from spectrove.splits.twins import twins_in

Names = str | Sequence[object]
Groups = tuple[NDArray[np.intp], dict[str, int]]
"""The group of each place, -1 for none, and the group of each name."""


@dataclass(frozen=True, kw_only=True)
class _LeaveOneOut(Splitter):
    test: Names = ()
    """What `split` holds out for test; by default the first group."""
    val: Names | None = None
    """What it holds out for validation; by default the next group, if a third is left."""

    @abstractmethod
    def _groups(self, layout: Layout) -> Groups: ...

    def _reach(self, layout: Layout) -> tuple[float, float]:
        km = self._scale(self._distance, layout)
        if not layout.has("time"):
            return km, math.inf
        return km, self._scale("correlation_days", layout, math.inf)

    def _roles(self, layout: Layout) -> Partition:
        group, by_name = self._groups(layout)
        val = _chosen(self.val or (), by_name)
        spare = [each for each in dict.fromkeys(by_name.values()) if each not in val]
        test = _chosen(self.test, by_name) or spare[:1]
        spare = [each for each in spare if each not in test]
        if self.val is None and len(spare) + (group.min() < 0) > 1:
            val = spare[:1]
        if not test or set(test) & set(val):
            raise InputError(f"val={self.val!r} takes what is to be tested. Name another.")
        return _partition(layout, group, test, val)

    def _folds(self, layout: Layout) -> Iterator[Partition]:
        group, by_name = self._groups(layout)
        for each in dict.fromkeys(by_name.values()):
            yield _partition(layout, group, [each], [])


def _chosen(names: Names, by_name: dict[str, int]) -> list[int]:
    listed = [as_text(name) for name in np.atleast_1d(np.asarray(names, object))]
    for name in listed:
        if name not in by_name:
            raise InputError(f"The data has nothing of {name!r}. {suggest(name, by_name)}")
    return [by_name[name] for name in listed]


def _partition(
    layout: Layout, group: NDArray[np.intp], test: list[int], val: list[int]
) -> Partition:
    roles = np.select([np.isin(group, test), np.isin(group, val)], [TEST, VAL], TRAIN)
    if TRAIN not in roles:
        raise InputError("What is held out covers all of the data. Leave some to train on.")
    steps = len(layout.times) if layout.has_time_axis else 1
    return Partition(roles.astype(np.int8)[None], np.zeros(steps, np.intp))


@dataclass(frozen=True)
class LeaveOnePlatformOut(_LeaveOneOut):
    """Holds out whole platforms, one a fold. Ids that hold one record stay together."""

    platform_field: str = "platform_id"

    def layout(self, data: Data) -> Layout:
        return Layout(data, self.platform_field)

    def _groups(self, layout: Layout) -> Groups:
        index, ids = layout.platforms
        by_name = {name: number for number, name in enumerate(ids)}
        if twins := twins_in(layout):
            warnings.warn(
                "These platform ids hold one record, so they are held out together: "
                f"{first_few(' and '.join(names) for names in twins)}.",
                stacklevel=2,
            )
        by_name |= {name: by_name[names[0]] for names in twins for name in names}
        return np.array(list(by_name.values()))[index], by_name


@dataclass(frozen=True)
class LeaveOneRegionOut(_LeaveOneOut):
    """Holds out whole regions, one a fold. What lies in no region is always for training.

    `regions` is GeoJSON (a mapping, its text or its URL), or a list or mapping of polygons: Shapely
    geometries or lists of (longitude, latitude). A place in two regions belongs to the first.
    """

    regions: object

    def _groups(self, layout: Layout) -> Groups:
        group, names = region_of_points(self.regions, *layout.positions)
        if empty := [name for number, name in enumerate(names) if number not in group]:
            raise InputError(
                f"These regions hold no data of their own: {first_few(empty)}. Drop them, or check "
                "that their corners are (longitude, latitude)."
            )
        return group, {name: number for number, name in enumerate(names)}
