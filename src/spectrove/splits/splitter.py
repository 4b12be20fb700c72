"""What the splitters share: correlation scales, the buffer, masks and scikit-learn's protocol."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from spectrove.errors import InputError
from spectrove.splits.layout import Data, Layout
from spectrove.splits.partition import CODES, TEST, TRAIN, VAL, Buffer, Mask, Partition

Fold = tuple[NDArray[np.intp], NDArray[np.intp]]


@dataclass(frozen=True, kw_only=True)
class Splitter(ABC):
    """A rule that gives each value a role from its place, time and platform.

    The correlation scales default to the dataset's attributes of the same names. Under `buffer`,
    values are dropped until no two of different roles lie within both scales of each other.
    `buffer_km` gives the buffer another width than `correlation_km`.
    """

    correlation_km: float | None = None
    correlation_days: float | None = None
    buffer: bool = True
    buffer_km: float | None = None

    @overload
    def split(self, X: xr.Dataset | xr.DataArray) -> dict[str, xr.DataArray]: ...  # type: ignore[overload-overlap]
    @overload
    def split(self, X: object, y: object = ..., groups: Data | None = ...) -> "Folds": ...
    def split(self, X: Any, y: object = ..., groups: Data | None = None) -> object:
        """The "train", "val" and "test" masks of `X`, by key.

        For a DataFrame, and as scikit-learn calls it, iterating the result gives the folds.
        `groups` holds the positions and times where `X` does not.
        """
        if isinstance(X, xr.Dataset | xr.DataArray) and y is ... and groups is None:
            layout = self.layout(X)
            partition = self.partition(layout)
            return {role: layout.labelled(partition.mask(code)) for role, code in CODES.items()}
        return self.folds(_located(X, groups))

    def folds(self, data: Data) -> "Folds":
        """The folds of `data`, for scikit-learn's `cv=`. A grid is numbered time by time."""
        return Folds(self, self.layout(data))

    def get_n_splits(self, X: object = None, y: object = None, groups: Data | None = None) -> int:
        """The number of folds."""
        return sum(1 for _ in self._folds(self.layout(_located(X, groups))))

    def layout(self, data: Data) -> Layout:
        return Layout(data)

    def partition(self, layout: Layout, *, val_buffer: bool = True) -> Partition:
        """The one split. Without `val_buffer`, only the test values have a buffer."""
        return next(self._buffered([self._roles(layout)], layout, val_buffer=val_buffer))

    def partitions(self, layout: Layout) -> Iterator[Partition]:
        """The folds of cross-validation, which train on the validation values too."""
        return self._buffered(self._folds(layout), layout, val_buffer=False)

    @abstractmethod
    def _roles(self, layout: Layout) -> Partition:
        """The split, before the buffer."""

    @abstractmethod
    def _folds(self, layout: Layout) -> Iterator[Partition]:
        """The folds, before the buffer."""

    @abstractmethod
    def _reach(self, layout: Layout) -> tuple[float, float]:
        """The buffer in km and days; infinite along an axis that the split doesn't cut."""

    def _buffered(
        self, partitions: Iterable[Partition], layout: Layout, *, val_buffer: bool
    ) -> Iterator[Partition]:
        km, days = self._reach(layout) if self.buffer else (math.inf, math.inf)
        if self.buffer_km is not None and math.isinf(km):
            raise InputError("buffer_km is set, but this split has no buffer in space. Remove it.")
        if not self.buffer:
            yield from partitions
            return
        buffer = Buffer(layout, km, days)
        for roles in partitions:
            partition, held_out = buffer.around(roles, TEST, TRAIN, VAL), "test"
            if val_buffer and partition.has(TRAIN):
                partition, held_out = self._with_val_buffer(partition, buffer), "validation"
            if not partition.has(TRAIN):
                raise InputError(
                    f"A buffer of {buffer} around the {held_out} data leaves nothing to train on. "
                    "Hold out less, or bring data from a wider domain."
                )
            yield partition

    def _with_val_buffer(self, partition: Partition, buffer: Buffer) -> Partition:
        return buffer.around(partition, VAL, TRAIN)

    @property
    def _distance(self) -> str:
        """The name of the setting that gives the buffer's width."""
        return "correlation_km" if self.buffer_km is None else "buffer_km"

    def _scale(self, name: str, layout: Layout, default: float | None = None) -> float:
        """A correlation scale, from the arguments or else from the dataset."""
        holders = [layout.dataset, *layout.dataset.data_vars.values()]
        on_data = [each.attrs[name] for each in holders if name in each.attrs]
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


class Folds:
    """Iterates as scikit-learn's (train, test) row numbers, and gives flat masks by key."""

    def __init__(self, splitter: Splitter, layout: Layout) -> None:
        self._splitter, self._layout = splitter, layout
        self._partition: Partition | None = None
        self._remaining = iter(self)

    def __iter__(self) -> Iterator[Fold]:
        for fold in self._splitter.partitions(self._layout):
            yield np.flatnonzero(fold.mask(TRAIN, VAL)), np.flatnonzero(fold.mask(TEST))

    def __next__(self) -> Fold:
        return next(self._remaining)

    def __getitem__(self, role: str) -> Mask:
        self._partition = self._partition or self._splitter.partition(self._layout)
        return self._partition.mask(CODES[role]).ravel()


def _located(X: Any, groups: Data | None) -> Any:
    return groups if isinstance(groups, Data) else X
