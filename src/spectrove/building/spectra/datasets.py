"""Making datasets of gathered spectra: one, or three that share no group."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any, get_args

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.core import indexing

from spectrove.array_types import Integers
from spectrove.building.describing import SPLIT_BY
from spectrove.building.spectra.gathering import Gathered
from spectrove.building.spectra.labels import Records, add_variable
from spectrove.datasets.schema import RECORD, RECORD_ID, Role
from spectrove.errors import InputError, first_few, suggest

DEFAULT_SHARES = (70, 15, 15)


def checked_shares(shares: Any) -> dict[Role, float]:
    """The share of each role that has one. They may be given as fractions or as percentages."""
    try:
        given = dict(zip(get_args(Role), map(float, shares), strict=True))
    except (TypeError, ValueError):
        given = {}
    total = sum(given.values())
    if not np.isclose(total, [1, 100], rtol=0.011).any() or min(given.values()) < 0:
        raise InputError(
            f"The shares are {shares!r:.80}. Give three, for train, val and test, that add up to "
            "1 or to 100, such as 70, 15, 15. One may be 0."
        )
    return {role: share / total for role, share in given.items() if share}


def splits(
    whole: xr.Dataset, group: str, shares: Mapping[Role, float], seed: int
) -> dict[Role, xr.Dataset]:
    """A dataset for each role, which names the `group` for a contract's bootstrap."""
    if not group:
        return dict.fromkeys(shares, whole)
    if whole[group].ndim > 1:
        raise InputError(f"--split-by: {group} has several values a record. Name another.")
    rows = split_rows(whole[group].to_numpy(), whole[RECORD_ID].to_numpy(), shares, seed)
    attrs = {} if group == RECORD_ID else {SPLIT_BY: group}
    return {role: whole.isel({RECORD: rows[role]}).assign_attrs(attrs) for role in rows}


def split_rows(
    groups: NDArray[Any], ids: NDArray[Any], shares: Mapping[Role, float], seed: int
) -> dict[Role, Integers]:
    """The records of each role. Groups are shuffled, and dealt out as near the shares as can be.

    >>> days, ids = np.array([1, 1, 2, 2, 3, 3]), np.array(list("abcdef"))
    >>> [len(rows) for rows in split_rows(days, ids, {"train": 0.7, "test": 0.3}, 0).values()]
    [4, 2]
    """
    # A group is known by its first id, so neither its spelling nor the order of rows matters.
    by_id = np.argsort(ids)
    values, firsts, sizes = np.unique(groups[by_id], return_index=True, return_counts=True)
    if len(values) < len(shares):
        raise InputError(
            f"{len(shares)} splits need as many groups, and --split-by has only "
            f"{first_few(values)}. Split by another column, or give a share of 0."
        )
    order = np.argsort(
        [sha256(f"{seed} {name}".encode()).hexdigest() for name in ids[by_id[firsts]]]
    )
    filled, cuts = np.cumsum(sizes[order]) / len(groups), [0]
    for left, share in zip(
        range(len(shares) - 1, -1, -1), np.cumsum([*shares.values()]), strict=True
    ):
        cuts.append(int(np.clip(abs(filled - share).argmin() + 1, cuts[-1] + 1, len(order) - left)))
    codes = np.searchsorted(values, groups)
    return {
        role: np.flatnonzero(np.isin(codes, order[start:stop]))
        for role, start, stop in zip(shares, cuts, cuts[1:], strict=False)
    }


def as_dataset(
    spectra: Gathered, records: Records, spectrum: str, units: Mapping[str, str]
) -> xr.Dataset:
    """All records, with lazy spectra. `units` are by variable, and win over the source's own."""
    axis = spectra.axis_name
    variables: dict[str, Any] = {RECORD_ID: (RECORD, np.array(records.ids, object))}
    add_variable(variables, spectrum, ((RECORD, axis), indexing.LazilyIndexedArray(spectra)))
    add_variable(variables, axis, (axis, spectra.axis))
    for key, values in records.columns.items():
        dims = (RECORD, *(f"{key}_{n}" for n in range(values.ndim - 1)))
        add_variable(variables, key, (dims, values))
    dataset = xr.Dataset(variables)
    for key, unit in {**spectra.units, **units}.items():
        if key not in variables:
            raise InputError(f"--units: there is no variable {key!r}. {suggest(key, variables)}")
        dataset.variables[key].attrs["units"] = unit
    return dataset
