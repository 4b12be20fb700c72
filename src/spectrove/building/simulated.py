"""A user's function, called with drawn parameters, as the source of a dataset."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Number
from types import CodeType
from typing import Any

import numpy as np

from spectrove.building import describing, pickling
from spectrove.building.describing import Fingerprint, Outline, Purpose
from spectrove.building.records import OWN_VARIABLES, copied, own_columns, stream_seed
from spectrove.datasets.array import Array
from spectrove.datasets.manifest import power_of_two_below
from spectrove.datasets.schema import RECORD, Columns
from spectrove.documents import content_hash
from spectrove.errors import InputError, SpectroveError, suggest

_SAMPLINGS = ("random", "latin-hypercube")
_ROWS_A_CHECK = 16
_FEWEST_SHARDS, _SHARD_ROWS = 16, 256


def draw(ranges: Mapping[str, Any], records: int, sampling: str, seed: int, name: str) -> Columns:
    """Every record's parameters. Each has a random stream of its own in each dataset."""
    if sampling not in _SAMPLINGS:
        raise InputError(f"sampling is {sampling!r}. {suggest(sampling, _SAMPLINGS)}")
    drawn = {}
    for parameter, given in ranges.items():
        rng = np.random.default_rng(stream_seed(seed, name, f"parameter {parameter}"))
        levels = rng.random(records)
        if sampling == "latin-hypercube":
            levels = (rng.permutation(records) + levels) / records
        try:
            if inverse := getattr(given, "ppf", None) or getattr(given, "icdf", None):
                values = np.asarray(inverse(levels), float).reshape(records)
            else:
                low, high = np.asarray(given, float)
                values = low + (high - low if low <= high else np.nan) * levels
            is_whole = not (np.asarray_chkfinite(values) % 1).any() and hasattr(given, "pmf")
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The parameter {parameter} is {given!r:.80}. Give (low, high), finite and rising, "
                "or a distribution of one number, such as scipy.stats.norm(0, 1)."
            ) from error
        drawn[parameter] = values.astype(np.int64) if is_whole else values
    return drawn


class Simulator:
    """The function with every record's parameters. A call gives one record's results."""

    def __init__(self, function: Callable[..., Any], drawn: Columns, seed: int, name: str) -> None:
        if not (callable(function) and drawn):
            raise InputError("Give a function, and one or more parameters to call it with.")
        self.function, self.drawn, self.seed, self.name = function, drawn, seed, name
        self.takes_rng = "rng" in inspect.signature(function).parameters
        self.first: Columns = {}
        self.first = self(0)
        """The results of the first record, which set the shapes and types of all."""

    def __call__(self, row: int) -> Columns:
        arguments = {name: values.item(row) for name, values in self.drawn.items()}
        seed = stream_seed(self.seed, self.name, row)
        stream = {"rng": np.random.default_rng(seed)} if self.takes_rng else {}
        try:
            return self._checked(self.function(**arguments, **stream))
        except Exception as error:  # An `InputError` would discard the finished records.
            given = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
            remedy = "To go on, run this again. If you edit the function, pass replace=True."
            raise SpectroveError(
                f"The function failed on record {row} of {self.name}, with {given}. "
                f"{type(error).__name__}: {error}" + (f"\n{remedy}" if row else "")
            ) from error

    def _checked(self, returned: object) -> Columns:
        if not isinstance(returned, Mapping) or returned.keys() != (self.first or returned).keys():
            raise TypeError(f"it gave {returned!r:.60}. Return a dict, always with the same keys.")
        results = {name: copied(values) for name, values in returned.items()}
        for name, values in results.items():
            first = self.first.get(name, values)
            fits = np.can_cast(values.dtype, first.dtype, "same_kind") and values.dtype.kind != "O"
            if values.shape != first.shape or not fits:
                raise ValueError(
                    f"{name} is {values.dtype} of the shape {values.shape}. Return numbers or "
                    "text, of one type and shape for all records."
                )
        return results


class SimulatedSource(pickling.SentWhole):
    """A simulator's parameters and results.

    A function can't be hashed whole, since it may read anything. So the recipe has the hash of its
    own code, of the parameters and of the first record, and `differs` tries some stored records.
    The seed is left out: a gated split may share it.
    """

    def __init__(
        self,
        simulator: Simulator,
        purpose: Purpose,
        axes: Mapping[str, Mapping[str, Any]],
        units: Mapping[str, str],
    ) -> None:
        self._simulator, drawn, first = simulator, simulator.drawn, simulator.first
        self._constants, dims = _axes(first, axes)
        names = [*OWN_VARIABLES, *drawn, *first, *self._constants]
        if taken := [name for name in names if names.count(name) > 1]:
            raise InputError(f"{taken[0]!r} would name two variables. Rename one of them.")
        for name in units.keys() - names:
            raise InputError(f"units: there is no {name!r}. {suggest(str(name), names)}")
        purpose.check([*drawn, *first])
        records = len(next(iter(drawn.values())))
        arrays = own_columns(simulator.seed, purpose.name, 0, 1) | drawn | first | self._constants
        outlines = {
            name: Outline(
                dims.get(name, {RECORD: records}), array.dtype, {"units": units.get(name, "")}
            )
            for name, array in arrays.items()
        }
        for name in first:
            outlines[name] = outlines[name]._replace(sizes={RECORD: records} | dims[name])
        fingerprint = Fingerprint(purpose.description(outlines, {}), arrays)
        self.description = fingerprint.described(code=content_hash(_code(simulator.function)))
        # Small shards let many workers share the calls, and an interruption loses little.
        wanted = power_of_two_below(min(records // _FEWEST_SHARDS, _SHARD_ROWS))
        self.shard_rows = min(wanted, describing.rows_at_a_time(self.description))

    def constants(self) -> Columns:
        return self._constants

    def rows(self, dim: str, start: int, stop: int) -> Columns:
        simulator = self._simulator
        records = [simulator(row) if row else simulator.first for row in range(start, stop)]
        columns = {name: np.array([record[name] for record in records]) for name in simulator.first}
        columns |= {name: values[start:stop] for name, values in simulator.drawn.items()}
        columns |= own_columns(simulator.seed, simulator.name, start, stop)
        describing.check_labels(columns, self.description)
        return columns

    def differs(self, stored: Callable[[str], Array], start: int, stop: int) -> bool:
        """Whether the function now gives other results for a sample of these stored rows.

        It tries each parameter's extremes, where a changed limit would show; in a shard, just one.
        """
        drawn = self._simulator.drawn.values()
        rows = [start + int(pick(v[start:stop])) for v in drawn for pick in (np.argmin, np.argmax)]
        if stop - start < self.description.records:
            rows = [] if start % _ROWS_A_CHECK else [rows[start // (stop - start) % len(rows)]]
        return any(  # The machines of one cluster may differ in the last bits.
            not np.allclose(stored(name).read(row, row + 1), values, 0, 1e-6 * size, equal_nan=True)
            for row in set(rows)
            for name, values in self._simulator(row).items()
            if values.dtype.kind != "U"
            for size in [np.abs(values[np.isfinite(values)]).max(initial=0)]
        )


def _axes(results: Columns, axes: Mapping[str, Any]) -> tuple[Columns, dict[str, dict[str, int]]]:
    """The values of each axis, and the sizes of each result and axis by dimension."""
    constants: Columns = {}
    dims = {name: {f"{name}_{i}": n for i, n in enumerate(v.shape)} for name, v in results.items()}
    for name, given in axes.items():
        shapes = [np.shape(axis) for axis in given.values()] if isinstance(given, Mapping) else 0
        if name not in results or shapes != [(size,) for size in results[name].shape]:
            raise InputError(
                f"axes: {name!r} fits none of the results, which have the sizes {dims}. Give one "
                "axis for each dimension, as in {'spectrum': {'wavelength': values}}."
            )
        dims[name] = {axis: len(values) for axis, values in given.items()}
        for axis, values in given.items():
            if not np.array_equal(constants.setdefault(axis, copied(values)), values):
                raise InputError(f"axes: two different axes are called {axis!r}. Rename one.")
    return constants, dims | {axis: {axis: len(values)} for axis, values in constants.items()}


def _code(value: Any) -> object:
    """A function's own code and plain defaults, whatever its file, its lines and its comments."""
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, _code(value.co_consts)]
    if isinstance(value, partial):
        return _code((value.func, value.args, *value.keywords.items()))
    if callable(value):
        own = inspect.unwrap(value if hasattr(value, "__name__") else type(value).__call__)
        defaults = (
            getattr(own, "__defaults__", None),
            *(getattr(own, "__kwdefaults__", None) or {}).items(),
        )
        return _code((getattr(own, "__code__", None), defaults))
    if isinstance(value, tuple | frozenset):
        return [*map(_code, value if isinstance(value, tuple) else sorted(value, key=repr))]
    return repr(value) if isinstance(value, Number | str | bytes) else None
