"""Bringing predictions into a contract's units, and a field's into the order of its axes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectrove.array_types import Integers, Mask
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import LEAD, MEMBER, STD
from spectrove.datasets.array import Array
from spectrove.datasets.schema import RECORD
from spectrove.errors import InputError, first_few
from spectrove.geo import calendars
from spectrove.geo.regridding import DEGREES
from spectrove.geo.units import conversion
from spectrove.metrics.forms import NORMAL
from spectrove.scoring.examples import SECONDS
from spectrove.scoring.predictions.datatypes import Block, Coordinate, Expected, Predictions

_SPACE = ("lat", "lon")
_POINT_COORDINATES = ("platform_id", "lon", "lat", "time")
_TEMPLATE = "spectrove info CONTRACT --template FILE"
_MAX_SKIPPED = 4
_SAMPLED_ROWS = 12
_FAR_NEARER = 4

_Labels = Callable[[str], Array | None]


def in_expected_units(
    predictions: Predictions, expected: Expected, labels: _Labels = lambda variable: None
) -> tuple[Predictions, list[str]]:
    """Predictions converted from any other units that they declare, with a note for each.

    `labels` gives a variable's true values, which show when an offset makes no sense.
    """
    changes, notes = {}, []
    if predictions.form(expected).is_normal:
        # A deviation is a difference, by default in the units of its mean.
        given, expected = dict(predictions.variables), expected.in_form(NORMAL)
        for name in expected.probabilistic:
            units = given[name + STD].units or given[name].units
            given[name + STD] = replace(given[name + STD], units=units, is_difference=True)
        predictions = replace(predictions, variables=given)
    for name, wanted in expected.variables.items():
        if (change := _scale_and_offset(predictions, expected, name, labels)) != (1, 0):
            changes[name], units = change, predictions.variables[name].units
            notes.append(f"{name} was converted from {units} to {wanted.units}.")

    def converted(block: Block) -> Block:
        changed = dict(block)
        for name, (scale, offset) in changes.items():
            changed[name] = block[name].astype(float) * scale + offset
        return changed

    return predictions.mapped(converted), notes


def _scale_and_offset(
    predictions: Predictions, expected: Expected, name: str, labels: _Labels
) -> tuple[float, float]:
    given, wanted = predictions.variables[name], expected.variables[name]
    if not given.units or not wanted.units or wanted.classes:
        return 1, 0
    if expected.dim == RECORD and given.units == "1" != wanted.units:
        raise InputError(
            f"{predictions.origin} gives {name} the units '1', which xarray may have copied "
            f"from an input. Give it in {wanted.units}, with that as its 'units' attribute."
        )
    mismatch = (
        f"{predictions.origin} gives {name} in {given.units!r}, and the contract asks for "
        f"{wanted.units!r}."
    )
    try:
        scale, offset = conversion(given.units, wanted.units)
    except InputError as error:
        raise InputError(
            f"{mismatch} Predict that quantity, or correct the 'units' attribute."
        ) from error
    if offset and wanted.is_difference and given.is_difference is False:
        raise InputError(
            f"{mismatch} The contract's is a difference, and the file's 'units_metadata' says "
            "that its values are on the scale. Predict the difference, or correct the attribute."
        )
    if wanted.is_difference or given.is_difference:
        return scale, 0
    if offset and given.is_difference is None and (true := labels(name)) is not None:
        dim = given.dims[0]
        predicted = rough_mean(
            lambda row: predictions.read({dim: slice(row, row + 1)})[name], predictions.sizes[dim]
        )
        apart = predicted * scale - rough_mean(lambda row: true.read(row, row + 1), len(true))
        if _FAR_NEARER * abs(apart) < abs(apart + offset):
            raise InputError(
                f"{mismatch} Its values fit the labels only without the offset of {offset:g}. If "
                "they are anomalies or differences, give the variable the attribute units_metadata"
                " = 'temperature: difference'. If not, correct its 'units', or say 'temperature: "
                "on_scale' there."
            )
    return scale, offset


def rough_mean(read: Callable[[int], NDArray[Any]], rows: int) -> float:
    """The mean of the finite values in a few evenly spaced rows."""
    chosen = sorted({row * rows // _SAMPLED_ROWS for row in range(_SAMPLED_ROWS)})
    values = np.concatenate([read(row) for row in chosen])
    finite = values[np.isfinite(values)]
    return float(finite.mean(dtype=float)) if finite.size else np.nan


class AlignedPredictions:
    """Predictions as (time, lead, member, lat, lon), without the dimensions that they don't have.

    A file may hold further times and leads, and any axis in any order.
    """

    def __init__(
        self,
        predictions: Predictions,
        expected: Expected,
        contract: BenchmarkContract,
        members: int,
    ) -> None:
        self.predictions, self.expected, self._contract = predictions, expected, contract
        self.origin, self.members = predictions.origin, members
        # The file's name for each dimension, and its index for each of the contract's values.
        self._file_dim = {dim: dim for dim in [*expected.sizes, MEMBER]}
        for name in expected.variables:
            self._check_dims(name)
        present = [dim for dim in expected.sizes if self._file_dim[dim] in predictions.sizes]
        self._places = {dim: self._match(dim) for dim in present}
        for dim in expected.sizes.keys() - self._places.keys():
            if dim in predictions.coordinates and dim in expected.coordinates:
                self._by_value(dim)  # A single time or lead may be a scalar coordinate.

    def read(self, part: Mapping[str, slice]) -> Block:
        """Parts of the contract's own axes."""
        places = {dim: self._places[dim][part.get(dim, slice(None))] for dim in self._places}
        first = self.expected.dim
        rows = places.get(first)
        if rows is not None and np.ptp(rows) > _MAX_SKIPPED * len(rows):
            chosen = range(self.expected.rows)[part[first]]
            singles = [self.read({**part, first: slice(row, row + 1)}) for row in chosen]
            return {name: np.concatenate([row[name] for row in singles]) for name in singles[0]}
        spans = {self._file_dim[dim]: slice(p.min(), p.max() + 1) for dim, p in places.items()}
        block = self.predictions.read(spans)
        return {name: self._arranged(name, block[name], places) for name in self.expected.variables}

    def _arranged(
        self, name: str, values: NDArray[Any], places: Mapping[str, Integers]
    ) -> NDArray[Any]:
        given, dims = self.predictions.variables[name].dims, self._dims(name)
        given += tuple(dim for dim in dims if self._file_dim[dim] not in given)
        values = np.expand_dims(values, tuple(range(values.ndim, len(given))))
        values = values.transpose([given.index(self._file_dim[dim]) for dim in dims])
        for axis, dim in enumerate(dims):
            if dim in places and len(steps := np.diff(places[dim])) and (steps != 1).any():
                inside = places[dim] - places[dim].min()
                values = np.flip(values, axis) if (steps == -1).all() else values.take(inside, axis)
        return values

    def _dims(self, name: str) -> list[str]:
        dims = self.expected.variables[name].dims
        ensemble = [MEMBER] if self.members and name in self._contract.targets else []
        return [d for d in dims if d not in _SPACE] + ensemble + [d for d in dims if d in _SPACE]

    def _check_dims(self, name: str) -> None:
        given, wanted = self.predictions.variables[name].dims, self._dims(name)
        others = [dim for dim in given if dim != MEMBER]
        if self.expected.is_flat and len(others) == 1:
            self._file_dim[self.expected.dim] = others[0]
        lacking = [dim for dim in wanted if self._file_dim[dim] not in given]
        if len(given) + len(lacking) != len(wanted) or any(
            self.expected.sizes.get(dim) != 1 for dim in lacking
        ):
            raise InputError(
                f"{self.origin} has the wrong dimensions, {name}({', '.join(given)}). Give "
                f"{self.expected}{f', with {MEMBER}' if self.members else ''}."
            )

    def _match(self, dim: str) -> Integers:
        """The file's place for each of the contract's along a dimension."""
        size = self.predictions.sizes[self._file_dim[dim]]
        wanted = self.expected.coordinates.get(dim)
        if size != self.expected.sizes[dim] and (wanted is None or dim in _SPACE):
            raise InputError(
                f"{self.origin} has {size:,} along {dim}"
                f"{', so it is on another grid' if dim in _SPACE else ''}. Give {self.expected}."
            )
        if wanted is None:
            return self._points(dim) if dim == self.expected.dim else np.arange(size)
        if dim not in self.predictions.coordinates:
            raise InputError(f"{self.origin} has no values for its dimension {dim}. Add them.")
        return self._by_value(dim)

    def _by_value(self, dim: str) -> Integers:
        wanted = self.expected.coordinates[dim]
        given, ours = self._comparable(dim, self.predictions.coordinates[dim], wanted)
        order = given.argsort()
        tolerance = DEGREES if dim in _SPACE else 0
        start = np.searchsorted(given[order], ours - tolerance)
        found = np.searchsorted(given[order], ours + tolerance, "right") - start
        if (found != 1).any():
            fault, wrong = ("lacks", found == 0) if (found == 0).any() else ("repeats", found > 1)
            values, calendar = wanted.values[wrong].tolist(), wanted.attrs.get("calendar")
            shown = [calendars.spelled(time, calendar) for time in values] if calendar else values
            raise InputError(
                f"{self.origin} {fault} {wrong.sum():,} of the contract's {len(ours):,} values of "
                f"{dim} ({first_few(shown, 3)}). Predict once at each"
                f"{': it is on another grid' if dim in _SPACE else ''}."
            )
        return np.asarray(order[start])

    def _points(self, dim: str) -> Integers:
        """Points are matched by those of their coordinates that the file has."""
        ours, theirs = self.expected.coordinates, self.predictions.coordinates
        places, along = np.arange(self.expected.sizes[dim]), {self._file_dim[dim]}
        known = [name for name in _POINT_COORDINATES if name in ours]
        names = [name for name in known if name in theirs and set(theirs[name].dims) <= along]
        pairs = [
            np.broadcast_arrays(*self._comparable(name, theirs[name], ours[name])) for name in names
        ]

        def differing() -> Mask:
            faults = [
                abs(given[places] - own) > DEGREES if name in _SPACE else given[places] != own
                for name, (given, own) in zip(names, pairs, strict=True)
            ]
            return np.asarray(np.any(faults, axis=0))

        def in_order(side: int) -> Integers:
            columns = [pair[side] for pair in pairs]
            keys = [key.astype(np.float32) if key.dtype.kind == "f" else key for key in columns]
            return np.lexsort(keys) if keys else np.arange(len(places))

        is_reordered = bool(differing().any())
        if not is_reordered and names == known:
            return places
        own_order = in_order(1)
        if is_reordered:
            places[own_order] = in_order(0)
        if (wrong := differing()).any():
            raise InputError(
                f"{self.origin} has other values of {', '.join(names)} than the contract at "
                f"{wrong.sum():,} of its points. Predict at those of: {_TEMPLATE}"
            )
        rows = places[own_order]
        is_tied = np.ones(len(rows) - 1, bool)
        for given, own in pairs:
            is_tied &= ~(_changes(given[rows]) & _changes(own[own_order]))
        if is_tied.any():
            lacking = {name: ours[name].values[own_order] for name in known if name not in names}
            self._check_ties(is_tied, rows, lacking, is_reordered=is_reordered)
        return places

    def _check_ties(
        self, is_tied: Mask, rows: Integers, lacking: Block, *, is_reordered: bool
    ) -> None:
        """Refuse different predictions at points that the file's coordinates don't tell apart.

        `is_tied` says which of the file's `rows` are tied with the next. Points that the contract
        can't tell apart either are taken in its order, if the whole file is in that order.
        """
        tie, dim = np.cumsum(~is_tied), self._file_dim[self.expected.dim]
        differs = np.zeros_like(is_tied)
        for name, values in self.predictions.read({dim: slice(None)}).items():
            axis = self.predictions.variables[name].dims.index(dim)
            differs |= _changes(np.nan_to_num(np.moveaxis(values, axis, 0)[rows]))
        doubtful = is_tied & np.isin(tie, tie[is_tied & differs])
        telling = [name for name, own in lacking.items() if (doubtful & _changes(own)).any()]
        if telling:
            raise InputError(
                f"{self.origin} doesn't say which point each value is for, as it has no "
                f"{', '.join(telling)}. Give the coordinates of: {_TEMPLATE}"
            )
        if is_reordered and doubtful.any():
            raise InputError(
                f"{self.origin} has different values at points of one time and place, which only "
                f"their order tells apart. Keep that of: {_TEMPLATE}"
            )

    def _comparable(
        self, name: str, given: Coordinate, wanted: Coordinate
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        values, ours = np.atleast_1d(given.values), wanted.values
        if ours.dtype.kind in "OU":
            return values.astype(str), ours.astype(str)
        if calendar := wanted.attrs.get("calendar"):
            if values.dtype.kind not in "iuf":
                own = calendars.calendar_of(values)
                values = calendars.in_calendar(calendars.seconds(values), own, calendar)[0]
            return self._steps(values, calendar), self._steps(ours, calendar)
        if name == LEAD:
            return self._leads(given, str(wanted.attrs.get("units", ""))), ours
        if values.dtype.kind not in "iuf":
            raise InputError(f"{self.origin} holds {name} as {values.dtype}. Give numbers.")
        values = values.astype(float)
        if name == "lon":  # Both in the contract's convention.
            values = values - 360 * np.floor((values - ours.min() + DEGREES) / 360)
            return values, ours - 360 * np.floor((ours - ours.min()) / 360)
        return values, ours

    def _steps(self, times: NDArray[Any], calendar: str) -> NDArray[Any]:
        """A mean over a month or a day may be stamped anywhere within it."""
        step = self._contract.data and self._contract.data.step
        if step in ("year", "month"):
            return calendars.months(times, calendar) // (12 if step == "year" else 1)
        return times // calendars.DAY if step == "day" else times

    def _leads(self, given: Coordinate, wanted: str) -> NDArray[Any]:
        values, units = np.atleast_1d(given.values), str(given.attrs.get("units", wanted))
        if values.dtype.kind == "m":
            values, units = values / np.timedelta64(1, "s"), "seconds"
        theirs, ours = (unit.lower().removesuffix("s") or "s" for unit in (units, wanted))
        if values.dtype.kind in "iuf" and theirs == ours:
            return np.asarray(values)
        if values.dtype.kind not in "iuf" or not {theirs, ours} <= SECONDS.keys():
            raise InputError(f"{self.origin} gives {LEAD} in {units}. Give whole {wanted}.")
        return np.asarray(np.round(values.astype(float) * SECONDS[theirs] / SECONDS[ours], 6))


def _changes(values: NDArray[Any]) -> Mask:
    """Whether each row but the last differs from the next."""
    return np.asarray((values[1:] != values[:-1]).any(axis=tuple(range(1, values.ndim))))
