"""The stored variables that a contract names under `breakdowns`, `resampling` and `weights`."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spectrove.array_types import Integers
from spectrove.contracts import pins, terms
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import LEAD, Breakdown
from spectrove.datasets.array import Array
from spectrove.datasets.context import Context
from spectrove.datasets.reader import StoredDataset
from spectrove.datasets.schema import RECORD
from spectrove.errors import InputError, suggest
from spectrove.geo.calendars import spelled

MAX_GROUPS = 100
_MISSING = float(np.finfo(float).max)
_ROWS_AT_A_TIME = 1 << 18


class Grouping(NamedTuple):
    """One breakdown of some rows."""

    labels: Sequence[str]
    codes: NDArray[np.integer[Any]]
    """The place in `labels` of each row."""


def holds_out_places(contract: BenchmarkContract) -> bool:
    """Whether the split is in space alone, so that test and training share their times."""
    splitter = contract.splitter
    if isinstance(splitter, terms.BlockSettings):
        return splitter.temporal_block_days is None
    return isinstance(splitter, terms.PlatformSettings | terms.RegionSettings)


def _row_variables(contract: BenchmarkContract, dataset: StoredDataset) -> list[str]:
    """The variables with one value for each record, each point, or each time of a grid."""
    variables = dataset.description.variables
    dims = (RECORD,) if contract.by_record else variables["time"].dims
    return [name for name, variable in variables.items() if variable.dims == dims]


def _takes_groups(contract: BenchmarkContract) -> bool:
    """Fields of cut format 1 ignore both keys, so that their stored reports still verify."""
    return contract.by_record or contract.cut_format > 1


def groupings(contract: BenchmarkContract, dataset: StoredDataset) -> dict[str, Grouping]:
    """The contract's breakdowns of a dataset's rows, but for those with too many groups to list."""
    return {
        breakdown.variable: grouping
        for breakdown in contract.breakdowns
        if _takes_groups(contract)
        and breakdown.variable in _row_variables(contract, dataset)
        and (grouping := _grouping(breakdown, dataset[breakdown.variable]))
    }


@np.errstate(all="ignore")
def _grouping(breakdown: Breakdown, array: Array) -> Grouping | None:
    is_decade = breakdown.by == "decade"
    if is_decade and array.dtype.kind == "O":
        return None
    first_seen: dict[Any, int] = defaultdict(itertools.count().__next__)
    codes = np.empty(len(array), np.uint8)
    for start in range(0, len(array), _ROWS_AT_A_TIME):
        values = array.read(start, start + _ROWS_AT_A_TIME)
        if is_decade:
            values = np.where(values <= 0, -np.inf, np.floor(np.log10(values)))
        if values.dtype.kind == "f":  # No two NaN are equal, and they can't be sorted.
            values = np.where(np.isnan(values), _MISSING, values.astype(float))
        found = np.fromiter(map(first_seen.__getitem__, values.tolist()), int)
        if len(first_seen) > MAX_GROUPS:
            return None
        codes[start : start + len(found)] = found
    distinct, calendar = sorted(first_seen), array.variable.attrs.get("calendar")
    ranks = np.argsort([first_seen[value] for value in distinct]).astype(np.uint8)

    def label(value: Any) -> str:
        if value == _MISSING:
            return "missing"
        if is_decade:
            return f"{10**value:g} to {10 ** (value + 1):g}" if value > -np.inf else "0 or less"
        return spelled(value, calendar) if calendar else str(value)

    return Grouping([*map(label, distinct)], ranks[codes])


def units_by(contract: BenchmarkContract, dataset: StoredDataset) -> Integers | None:
    """The unit of each row under `resampling.by`, if that applies to the dataset."""
    by = contract.resampling.by
    if not by or not _takes_groups(contract) or by not in _row_variables(contract, dataset):
        return None
    return np.unique(dataset[by].read(), return_inverse=True)[1]


def idle_keys(
    contract: BenchmarkContract, datasets: Sequence[StoredDataset], listed: set[str]
) -> Iterator[str]:
    """Each key that has no effect on the scores of a split's datasets, with the remedy.

    `listed` names the breakdowns that `groupings` could make.
    """
    held = {name: dataset for dataset in datasets for name in _row_variables(contract, dataset)}
    has_leads = any(LEAD in field.dims for field in contract.targets.values())
    row = "record" if contract.by_record else "point, or each time of a grid"
    named = [breakdown.variable for breakdown in contract.breakdowns]
    for breakdown in contract.breakdowns:
        name, choices = breakdown.variable, [*held, LEAD] if has_leads else [*held]
        if name not in choices:
            yield f"breakdowns: {name!r} is no variable of each {row}. {suggest(name, choices)}"
        elif named.count(name) > 1:
            yield f"breakdowns: {name!r} is named twice. Keep one."
        elif breakdown.by == "decade" and (name == LEAD or held[name][name].dtype.kind == "O"):
            yield f"breakdowns: {name!r} has no powers of ten to group by. Remove 'by'."
        elif name in held.keys() - listed and _takes_groups(contract):
            yield (
                f"breakdowns: {name!r} has over {MAX_GROUPS} values, too many to list. Remove it, "
                "or for a number set 'by: decade'."
            )
    by, days, km = (getattr(contract.resampling, key) for key in ("by", "block_days", "block_km"))
    if by and by not in held:
        yield f"resampling.by: {by!r} is no variable of each {row}. {suggest(by, held)}"
    elif (days or km) and (by or contract.by_record):
        drawn = f"the values of {by}" if by else "records"
        key = "block_days" if days else "block_km"
        yield f"resampling.{key} has no effect, as {drawn} are drawn. Remove it."
    elif days and holds_out_places(contract) and contract.cut_format > 1:
        yield "resampling.block_days has no effect, as the held-out places are drawn. Remove it."


def beside_targets(contract: BenchmarkContract, dataset: StoredDataset, name: str) -> Array:
    """A variable of each record, or along some of the dimensions of a field's labels."""
    array, target = dataset[name], next(iter(contract.targets))
    dims = (RECORD,) if contract.by_record else dataset[target].variable.dims
    if array.variable.dims != tuple(dim for dim in dims if dim in array.variable.dims):
        raise InputError(
            f"{contract.name} scores along ({', '.join(dims)}), and {dataset.name} has "
            f"{name}({', '.join(array.variable.dims)}). Store it along those dimensions, or some."
        )
    return array


def check_weights(contract: BenchmarkContract, dataset: StoredDataset) -> None:
    """Refuse `weights` that are not finite numbers, 0 or more."""
    if not contract.weights:
        return
    array = beside_targets(contract, dataset, contract.weights)
    step = array.chunk_rows
    chunks = (array.read(at, at + step) for at in range(0, len(array), step))
    ranges = [np.nan] if array.dtype.kind == "O" else [(part.min(), part.max()) for part in chunks]
    if not (np.min(ranges) >= 0 and 0 < np.max(ranges) < np.inf):
        raise InputError(
            f"{contract.name}: weights: {array.name} in {dataset.name} must hold finite numbers, "
            "0 or more, and not all 0. Store 0 where a value should not count."
        )


def check_groups(contract: BenchmarkContract, context: Context) -> None:
    """Refuse bad `weights`, and `breakdowns` or `resampling` with no effect on the test scores."""
    tracks = [None, *contract.part("test").references]
    datasets = [pins.open_truth(contract, "test", context, track) for track in tracks]
    if not contract.by_record:  # A grid that is filled from points has no labels of its own.
        datasets = [found for found in datasets if all(name in found for name in contract.targets)]
    for dataset in datasets:
        check_weights(contract, dataset)
    listed = {name for dataset in datasets for name in groupings(contract, dataset)}
    for fault in idle_keys(contract, datasets, listed):
        raise InputError(f"{contract.name}: {fault}")
