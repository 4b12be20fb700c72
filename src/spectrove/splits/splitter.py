"""The base class of splitters, with their buffer and scikit-learn's protocol."""

import json
import math
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, overload

import msgspec
import numpy as np
import pandas as pd
import xarray as xr

from spectrove import documents, plugins
from spectrove.array_types import Integers, Mask
from spectrove.contracts.terms import PluginSettings, SplitterSettings
from spectrove.errors import InputError
from spectrove.splits.locations import GeoData, Locations
from spectrove.splits.partition import CODES, TEST, TRAIN, VAL, Buffer, Partition, Roles

Fold = tuple[Integers, Integers]


class Splitter(documents.Document, frozen=True, kw_only=True):
    """A rule that assigns each value to training, validation or test, by place, time or platform.

    Nearby values are correlated, so a splitter also leaves a buffer: it drops the values that lie
    within the data's correlation scales of held-out ones.

    To write one, list its settings as annotated attributes and define `roles`. The buffer, `split`
    and scikit-learn's protocol are inherited. Declare it under the entry-point group
    `spectrove.splitters`, and a contract can name it: `splitter: {method: NAME, ...its settings}`.

    Args:
        correlation_km, correlation_days: The data's correlation scales. They default to the
            dataset's attributes of the same names.
        buffer: Drop values until no two of different roles lie within both scales of each other.
        buffer_km: The buffer's width, if it is not `correlation_km`.

    >>> class NorthOf(Splitter):
    ...     latitude: float = 0.0
    ...
    ...     def roles(self, locations):
    ...         return np.where(locations.lat > self.latitude, "test", "train")
    >>> stations = pd.DataFrame({"lat": [10, 20, 29, 31], "lon": 0})
    >>> masks = NorthOf(latitude=30, correlation_km=500).split(stations)
    >>> masks["train"].tolist(), masks["test"].tolist()
    ([True, True, False, False], [False, False, False, True])
    """

    correlation_km: float | None = None
    correlation_days: float | None = None
    buffer: bool = True
    buffer_km: float | None = None

    spares_training: ClassVar[bool] = False
    """Whether the buffer between training and validation comes out of validation, if it can."""

    def roles(self, locations: Locations) -> Roles:
        """The role of each value, before the buffer, in one of three forms.

        - An array of "train", "val", "test", or "" for a value that is left out.
        - Masks by role, as in `{"test": locations.year > 2010}`. Without "train", the rest trains.
        - A `Partition`, which saves memory on a long series of large grids.

        Any array that is computed from the attributes of `locations` has a suitable shape.
        """
        raise InputError(f"{type(self).__name__} has no method `roles`. Write one.")

    def fold_roles(self, locations: Locations) -> Iterator[Roles]:
        """The roles in each fold of cross-validation. By default `roles` is the only fold."""
        yield self.roles(locations)

    def buffer_reach(self, locations: Locations) -> tuple[float, float]:
        """How far the buffer reaches, in km and in days. By default, as far as the scales.

        An axis with no scale sets no limit: with only a distance, a place is dropped at all times.
        """
        if not locations.has("time"):
            return self.scale(self._distance, locations), math.inf
        km = self.scale(self._distance, locations, math.inf) if locations.has("lat") else math.inf
        return km, self.scale("correlation_days", locations, math.inf if km < math.inf else None)

    def scale(self, name: str, locations: Locations, default: float | None = None) -> float:
        """A correlation scale: the setting `name`, else the data's attribute, else `default`."""
        holders = [locations.dataset, *locations.dataset.data_vars.values()]
        on_data = [holder.attrs[name] for holder in holders if name in holder.attrs]
        declared = on_data if getattr(self, name) is None else [getattr(self, name)]
        if not declared and default is not None:
            return default
        if not declared:
            raise InputError(
                f"{type(self).__name__} needs the data's correlation scale. Give {name} as an "
                "argument, as an attribute of the dataset or in the contract. "
                "spectrove.splits.estimate_scales(data) estimates it."
            )
        scales = np.asarray(pd.to_numeric(declared, errors="coerce"), float)
        if not (np.isfinite(scales) & (scales >= 0)).all():
            raise InputError(f"{name} is {declared[0]!r}. Give a number, zero or more.")
        return float(scales.max())

    @overload
    def split(self, X: xr.Dataset | xr.DataArray) -> dict[str, xr.DataArray]: ...  # type: ignore[overload-overlap]
    @overload
    def split(self, X: object, y: object = ..., groups: GeoData | None = ...) -> "Folds": ...
    def split(self, X: Any, y: object = ..., groups: GeoData | None = None) -> object:
        """The "train", "val" and "test" masks of `X`, by key.

        For a DataFrame, and as scikit-learn calls it, iterating the result gives the folds.
        `groups` holds the positions and times where `X` does not.
        """
        if isinstance(X, xr.Dataset | xr.DataArray) and y is ... and groups is None:
            locations, partition = self._locate(X), self.partition(X)
            return {role: locations.labelled(partition.mask(code)) for role, code in CODES.items()}
        return self.folds(groups if isinstance(groups, GeoData) else X)

    def folds(self, data: GeoData) -> "Folds":
        """The folds of `data`, for scikit-learn's `cv=`. A grid is numbered time by time."""
        return Folds(self, self._locate(data))

    def get_n_splits(self, X: Any = None, y: object = None, groups: GeoData | None = None) -> int:
        """The number of folds."""
        if type(self).fold_roles is Splitter.fold_roles:
            return 1
        locations = self._locate(groups if isinstance(groups, GeoData) else X)
        return sum(1 for _ in self.fold_roles(locations))

    def partition(self, data: GeoData, *, val_buffer: bool = True) -> Partition:
        """The split in compact form. Without `val_buffer`, only the test values have a buffer."""
        locations = self._locate(data)
        return next(self._buffered([self.roles(locations)], locations, val_buffer=val_buffer))

    def _locate(self, data: GeoData) -> Locations:
        return Locations(data, getattr(self, "platform_field", None))

    @property
    def _distance(self) -> str:
        """The name of the setting that gives the buffer's width."""
        return "correlation_km" if self.buffer_km is None else "buffer_km"

    def _buffered(
        self, folds: Iterable[Roles], locations: Locations, *, val_buffer: bool = True
    ) -> Iterator[Partition]:
        km, days = self.buffer_reach(locations) if self.buffer else (math.inf, math.inf)
        if self.buffer_km is not None and math.isinf(km):
            raise InputError("buffer_km is set, but this split has no buffer in space. Remove it.")
        partitions = (Partition.of(roles, locations) for roles in folds)
        if not self.buffer:
            yield from partitions
            return
        buffer, scales = Buffer(locations, km, days), [(km, "km"), (days, "days")]
        for unbuffered in partitions:
            partition, held_out = buffer.around(unbuffered, TEST, TRAIN, VAL), "test"
            if val_buffer and partition.has(TRAIN):
                held_out = "validation"
                if self.spares_training and (rest := buffer.around(partition, TRAIN, VAL)).has(VAL):
                    partition = rest
                else:
                    partition = buffer.around(partition, VAL, TRAIN)
            if not partition.has(TRAIN):
                reach = [f"{n:g} {unit}" for n, unit in scales if n < math.inf]
                raise InputError(
                    f"A buffer of {' and '.join(reach)} around the {held_out} data leaves "
                    "nothing to train on. Hold out less, or bring data from a wider domain."
                )
            yield partition


class Folds:
    """Iterates as scikit-learn's (train, test) row numbers, and gives flat masks by key."""

    def __init__(self, splitter: Splitter, locations: Locations) -> None:
        self._splitter, self._locations = splitter, locations
        self._partition: Partition | None = None
        self._remaining = iter(self)

    def __iter__(self) -> Iterator[Fold]:
        folds = self._splitter.fold_roles(self._locations)
        for fold in self._splitter._buffered(folds, self._locations, val_buffer=False):
            yield np.flatnonzero(fold.mask(TRAIN, VAL)), np.flatnonzero(fold.mask(TEST))

    def __next__(self) -> Fold:
        return next(self._remaining)

    def __getitem__(self, role: str) -> Mask:
        self._partition = self._partition or self._splitter.partition(self._locations.dataset)
        return self._partition.mask(CODES[role]).ravel()


def splitter_from(settings: SplitterSettings, km: float | None, days: float | None) -> Splitter:
    """The splitter that a contract's settings describe, with these correlation scales."""
    keys: dict[str, Any] = msgspec.structs.asdict(settings)
    keys |= {"correlation_km": km, "correlation_days": days}
    method = str(settings.__struct_config__.tag)
    if isinstance(settings, PluginSettings):
        method = keys.pop("plugin")
        keys |= keys.pop("plugin_settings")
    # A hash ignores the order of keys, such as the names of regions, so the split must.
    keys = json.loads(json.dumps(keys, sort_keys=True))
    splitter: Splitter = documents.convert(keys, plugins.load("splitters", method), "splitter")
    return splitter
