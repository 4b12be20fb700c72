"""The `meta` of a file's records, gathered into columns."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from spectrove.datasets.schema import Columns
from spectrove.errors import InputError, first_few
from spectrove.gas.spektran.meta import Meta, Scalar

MAX_PARAMETERS = 1000


class Labels:
    def __init__(self, origin: str, count: int, interval: float | None) -> None:
        """`interval` is the seconds between scans, for a time series."""
        self._origin, self._count, self._interval = origin, count, interval
        self._scalars: dict[str, list[Scalar]] = {}
        self._seeds: list[int | None] = []
        self.parameters: dict[str, NDArray[np.float64]] = {}
        self.molecules: list[str] = []
        self.attrs: dict[str, object] = {}

    def add(self, row: int, record_id: str, meta: Meta) -> None:
        parameters, molecules = meta.parameters(), [gas.molecule for gas in meta.gases]
        scalars = meta.scalars(parameters)
        attrs = {
            "technique": meta.technique,
            "molecule": next(iter(molecules), None),
            "path_length_m": meta.conditions.path_length_m,
            "scan_interval_s": self._interval,
        }
        stated: dict[str, object] = {key: each for key, each in attrs.items() if each is not None}
        if row == 0:
            self._scalars = {name: [] for name in scalars}
            self.molecules, self.attrs = molecules, stated
        if odd := (scalars.keys() ^ self._scalars.keys()) or dict(
            stated.items() ^ self.attrs.items()
        ):
            raise InputError(
                f"{self._origin}: the record {record_id} differs from the first in "
                f"{first_few(sorted(odd))}. Put records of one kind in a file."
            )
        for name, value in scalars.items():
            self._scalars[name].append(value)
        for name, value in parameters.items():
            if name not in self.parameters:
                if len(self.parameters) == MAX_PARAMETERS:
                    raise InputError(f"{self._origin} has over {MAX_PARAMETERS} parameters.")
                self.parameters[name] = np.full(self._count, np.nan)
            self.parameters[name][row] = value
        self._seeds.append(meta.provenance.random_seed)

    def columns(self) -> Columns:
        found = {
            name: np.array(values, object if isinstance(values[0], str) else None)
            for name, values in self._scalars.items()
        }
        if self._interval is not None and "series" not in found:
            seeds = np.array(self._seeds, object)
            is_start = np.r_[True, seeds[1:] != seeds[:-1]]
            found["series"] = np.cumsum(is_start) - 1
            steps = np.arange(self._count) - np.flatnonzero(is_start)[found["series"]]
            found["time"] = steps * self._interval
        return found

    def table(self, names: Sequence[str]) -> NDArray[np.float64]:
        absent = np.full(self._count, np.nan)
        return np.column_stack([self.parameters.get(name, absent) for name in names])
