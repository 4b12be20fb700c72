"""A user's function, called with drawn parameters, as the source of a dataset."""

import functools
import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import CodeType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectrove.building import pickling
from spectrove.building.describing import Fingerprint, Purpose, rows_at_a_time
from spectrove.building.records import OWN_VARIABLES, copied, own_columns, stream_seed
from spectrove.building.together import check_finite
from spectrove.datasets.array import Array
from spectrove.datasets.manifest import power_of_two_below
from spectrove.datasets.schema import RECORD, RECORD_ID, Columns, Description
from spectrove.documents import content_hash
from spectrove.errors import InputError, SpectroveError, first_few, suggest, wrong_type

SAMPLINGS = ("random", "latin-hypercube")
_ROWS_A_CHECK = 16
_FEWEST_SHARDS, _SHARD_ROWS = 16, 256


class SimulationError(SpectroveError):
    """A call of the user's function failed. The records that were finished are kept."""


def draw(
    parameters: Mapping[str, Any], records: int, sampling: str, seed: int, name: str
) -> Columns:
    """Every record's parameters. Each has a random stream of its own in each dataset."""
    if sampling not in SAMPLINGS:
        raise InputError(f"sampling is {sampling!r}. {suggest(sampling, SAMPLINGS)}")
    drawn = {}
    for parameter, distribution in parameters.items():
        rng = np.random.default_rng(stream_seed(seed, name, f"parameter {parameter}"))
        levels = rng.random(records)
        if sampling == "latin-hypercube":
            levels = (rng.permutation(records) + levels) / records
        try:
            drawn[parameter] = _quantiles(distribution, levels)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The parameter {parameter} is {distribution!r:.80}: {error}. Give (low, high), a "
                "list of words, or a distribution of one number, such as scipy.stats.norm(0, 1)."
            ) from error
    return drawn


def _quantiles(distribution: Any, levels: NDArray[np.float64]) -> NDArray[Any]:
    if inverse := getattr(distribution, "ppf", None) or getattr(distribution, "icdf", None):
        values = np.asarray(inverse(levels), float)
        if values.shape != levels.shape or not np.isfinite(values).all():
            raise ValueError("it does not give one finite number a record")
        is_whole = hasattr(distribution, "ppf") and hasattr(distribution, "pmf")
        return values.astype(np.int64) if is_whole and not (values % 1).any() else values
    if not isinstance(distribution, tuple | list | np.ndarray):
        raise TypeError("it has no method `ppf`")
    if len(distribution) and all(isinstance(word, str) for word in distribution):
        return np.asarray(np.array(distribution)[(levels * len(distribution)).astype(int)])
    low, high = map(float, distribution)
    if not -np.inf < low <= high < np.inf:
        raise ValueError("its bounds are not finite and rising")
    return low + (high - low) * levels


class Simulator:
    """The function with every record's parameters. A call gives one record's results."""

    def __init__(self, function: Callable[..., Any], drawn: Columns, seed: int, name: str) -> None:
        if not callable(function):
            raise wrong_type("function", function, "a function that returns a dict of arrays")
        if not drawn or "rng" in drawn:
            raise InputError("Give one or more parameters, and call none of them 'rng'.")
        self.function, self.drawn, self.seed, self.name = function, drawn, seed, name
        self.takes_rng = False
        with suppress(ValueError):  # Compiled functions may have no signature.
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
        except Exception as error:
            given = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
            remedy = "To go on, run this again. If you edit the function, pass replace=True."
            raise SimulationError(
                f"The function failed on record {row} of {self.name}, with {given}. "
                f"{type(error).__name__}: {error}" + (f"\n{remedy}" if row else "")
            ) from error

    def _checked(self, returned: object) -> Columns:
        if not isinstance(returned, Mapping) or not returned:
            raise TypeError(f"it returned {returned!r:.40}. Return a dict of arrays, by name.")
        results = {name: copied(values) for name, values in returned.items()}
        if self.first and results.keys() != self.first.keys():
            raise ValueError(f"it returned {[*results]}, and {[*self.first]} for the first record.")
        for name, values in results.items():
            first = self.first.get(name, values)
            if values.dtype.kind == "O":
                raise TypeError(f"{name} is {returned[name]!r:.40}. Return numbers or text.")
            if values.shape != first.shape or not (
                values.dtype == first.dtype or _is_like(values.dtype, first.dtype)
            ):
                raise ValueError(
                    f"{name} is {values.dtype} of the shape {values.shape}, where the first "
                    f"record has {first.dtype} of {first.shape}. Return one type and shape for all."
                )
        return results


def _is_like(dtype: np.dtype[Any], first: np.dtype[Any]) -> bool:
    """Whether values of `dtype` can be stored with those of the type `first`."""
    if "U" in (dtype.kind, first.kind):
        return dtype.kind == first.kind
    return np.can_cast(dtype, first, "same_kind" if first.kind == "f" else "safe")


class SimulatedSource(pickling.SentWhole):
    """A simulator's parameters and results.

    A function can't be hashed whole, since it may read anything. So its recipe has the hash of its
    own code, of the parameters and of the first record, and `differs` tries some stored records.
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
            raise InputError(
                f"{taken[0]!r} would name two variables. Give parameters, results and axes names "
                f"of their own, other than {' and '.join(OWN_VARIABLES)}."
            )
        purpose.check([*drawn, *first])
        arrays = drawn | first | self._constants
        for name in units.keys() - arrays.keys():
            raise InputError(f"units: there is no {name!r}. {suggest(str(name), arrays)}")
        sizes = {RECORD: len(next(iter(drawn.values())))}
        for name, values in first.items():
            sizes.update(zip(dims[name], values.shape, strict=True))
        variables = {
            name: purpose.variable(
                name,
                (name,) if name in self._constants else (RECORD, *dims.get(name, ())),
                values.dtype,
                {"units": units.get(name, "")},
            )
            for name, values in arrays.items()
        }
        fingerprint = Fingerprint(
            Description(
                name=purpose.name,
                role=purpose.role,
                sizes=sizes,
                variables=OWN_VARIABLES | variables,
                truth_access=purpose.access,
            )
        )
        fingerprint.add(arrays)
        code = content_hash(_instructions(simulator.function))
        self.description = fingerprint.described(code=code, seed=str(simulator.seed))
        # Small shards let many workers share the calls, and an interruption loses little.
        wanted = min(sizes[RECORD] // _FEWEST_SHARDS, _SHARD_ROWS)
        self.shard_rows = min(power_of_two_below(wanted), rows_at_a_time(self.description))

    def constants(self) -> Columns:
        return self._constants

    def rows(self, dim: str, start: int, stop: int) -> Columns:
        simulator, variables = self._simulator, self.description.variables
        records = [simulator(row) if row else simulator.first for row in range(start, stop)]
        columns = {name: np.array([record[name] for record in records]) for name in simulator.first}
        columns |= {name: values[start:stop] for name, values in simulator.drawn.items()}
        columns |= own_columns(simulator.seed, simulator.name, start, stop)
        needed = {n: columns[n] for n in columns if n == RECORD_ID or variables[n].kind == "label"}
        check_finite(needed, self.description, simulator.name)
        return columns

    def differs(self, stored: Callable[[str], Array], start: int, stop: int) -> bool:
        """Whether the function now gives other results for a sample of these stored rows.

        It tries each parameter's extremes, where a changed limit would show; in a shard, just one.
        """
        drawn = self._simulator.drawn.values()
        rows = [start + int(pick(v[start:stop])) for v in drawn for pick in (np.argmin, np.argmax)]
        if stop - start < self.description.records:
            rows = [] if start % _ROWS_A_CHECK else [rows[start // (stop - start) % len(rows)]]
        return any(
            not _is_close(stored(name).read(row, row + 1)[0], values)
            for row in set(rows)
            for name, values in self._simulator(row).items()
        )


def _is_close(stored: Any, computed: NDArray[Any]) -> bool:
    """The machines of one cluster may differ in the last bits."""
    if computed.dtype.kind != "f":
        return np.array_equal(stored, computed)
    scale = np.abs(computed[np.isfinite(computed)]).max(initial=0)
    return np.allclose(stored, computed, 0, 64 * np.finfo(stored.dtype).eps * scale, equal_nan=True)


def _axes(
    results: Columns, axes: Mapping[str, Mapping[str, Any]]
) -> tuple[Columns, dict[str, list[str]]]:
    """The values of each axis, and the dimensions of each result."""
    constants: Columns = {}
    dims = {name: [f"{name}_{n}" for n in range(values.ndim)] for name, values in results.items()}
    for name, given in axes.items():
        if name not in results:
            raise InputError(f"axes: there is no result {name!r}. {suggest(str(name), results)}")
        if not isinstance(given, Mapping):
            raise wrong_type(f"axes[{name!r}]", given, "a dict of each axis's values, by its name")
        if [np.shape(values) for values in given.values()] != [(n,) for n in results[name].shape]:
            raise InputError(
                f"axes: {name} has the shape {results[name].shape}, which {first_few(given)} does "
                "not fit. Give one axis of that length for each dimension, in order."
            )
        for axis, values in given.items():
            if not np.array_equal(constants.setdefault(axis, copied(values)), values):
                raise InputError(f"axes: two different axes are called {axis!r}. Rename one.")
        dims[name] = list(given)
    return constants, dims


def _instructions(value: Any) -> object:
    """What a function's own code does, whatever its file, its lines and its comments."""
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, [*map(_instructions, value.co_consts)]]
    if isinstance(value, functools.partial):
        return _instructions(value.func)
    if callable(value):
        candidates = (inspect.unwrap(value), type(value).__call__)
        return [_instructions(f.__code__) for f in candidates if hasattr(f, "__code__")]
    return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)
