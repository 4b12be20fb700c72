"""Inputs that hold the values to be predicted: refused in a cut, and measured in an audit."""

import itertools
from collections.abc import Iterator, Mapping
from typing import cast

import numpy as np
import pandas as pd

from spectrove.audit.findings import Finding
from spectrove.contracts import pins
from spectrove.contracts.contract import BenchmarkContract
from spectrove.contracts.terms import TRACKS
from spectrove.datasets.context import Context
from spectrove.datasets.reader import StoredDataset
from spectrove.errors import InputError
from spectrove.scoring.examples import labels_among_inputs
from spectrove.splits.overlap import find_twins
from spectrove.splits.partition import TEST
from spectrove.tasks.fields import Grid, Points, stored_field
from spectrove.tasks.prepared_data import PreparedData, as_dataset

_INPUTS = ("prior", "observed")
_SAME_SHARE = 0.9
_LAST_STATES = 3
_SAMPLED_STATES, _SAMPLED_CELLS = 50, 256
_FEWEST_CELLS = 8
"""Fewer values than these agree by chance in rounded data."""


def refuse_leaks(data: PreparedData, others: Mapping[str, Grid | Points]) -> None:
    """Refuse inputs that repeat test labels at the same times or, if those are gated, at any."""
    fields = {"target": data.target, **others}
    is_gated = data.plan.gated and data.file.is_strict and isinstance(data.target, Grid)
    for given in (role for role in _INPUTS if role in others):
        inputs = others[given]
        for hidden in (role for role in ("target", *TRACKS) if role in fields):
            if shared := _in_common(inputs, fields[hidden], data):
                remedy = "Use another source"
                if isinstance(inputs, Points):
                    remedy = "Separate them with 'where' and 'without' under data.read"
                raise InputError(
                    f"files.{given} and files.{hidden} hold {shared}, so a model could read its "
                    f"answers. {remedy}, or remove files.{given}."
                )
        if is_gated and isinstance(inputs, Grid) and _repeated_share(data.grid_of(TEST), inputs):
            raise InputError(
                f"data.gated hides the test labels, but files.{given} holds them at other times. "
                f"Use another source, or remove files.{given}."
            )


def shown_labels(contract: BenchmarkContract, context: Context) -> Iterator[Finding]:
    """The audit's findings on test labels that the test inputs hold at other times."""
    measure = "share of test states"
    inputs = pins.open_inputs(contract, "test", context)
    if share := labels_among_inputs(contract, inputs):
        message = (
            f"{share:.1%} of the states to predict in {inputs.name} are also initial states of "
            "its later forecasts."
        )
        if plan := contract.data:
            message += f" Set data.every to {max(plan.leads) + plan.history} or more."
        yield Finding("labels-in-inputs", share, measure, message)
    truth = pins.open_truth(contract, "test", context, contract.track)
    for target, name in itertools.product(contract.targets, _INPUTS):
        labels, given = _stored_grid(truth, target), _stored_grid(inputs, name)
        if labels and given and given.is_on(labels) and (share := _repeated_share(labels, given)):
            message = f"In {inputs.name}, {name} holds {share:.0%} of the states to predict."
            yield Finding("labels-in-inputs", share, measure, message)


def _in_common(inputs: Grid | Points, labels: Grid | Points, data: PreparedData) -> str:
    """What two files share at the test times, for a message, or "" if they share nothing."""
    times = np.intersect1d(data.times_of(TEST), np.intersect1d(inputs.times, labels.times))
    if len(times) and isinstance(inputs, Points) and isinstance(labels, Points):
        return _shared_points(inputs.during(times), labels.during(times), data.calendar)
    if len(times) and isinstance(inputs, Grid) and isinstance(labels, Grid):
        given, hidden = (x.at(times[-_LAST_STATES:]) for x in (inputs.regridded(labels), labels))
        # Zeros agree in any two fields of rain or ice.
        both = np.isfinite(given) & np.isfinite(hidden) & (hidden != 0)
        if both.any() and np.isclose(given[both], hidden[both], rtol=1e-6).mean() >= _SAME_SHARE:
            return "the same values"
    return ""


def _shared_points(inputs: Points, labels: Points, calendar: str) -> str:
    """The same readings or, where all platforms are named, one platform's record."""
    if not (inputs.platforms.all() and labels.platforms.all()):
        given, hidden = (
            pd.MultiIndex.from_arrays([points.times, points.lat, points.lon % 360, points.values])
            for points in (inputs, labels)
        )
        count = hidden.isin(given).sum()
        return f"{count} of the same points" if count else ""
    both = Points.joined([inputs, labels])
    both.platforms[: len(inputs)] += "<"  # A last character tells which file a platform is from.
    both.platforms[len(inputs) :] += ">"
    for names in find_twins(as_dataset(both, calendar)):
        if len({name[-1] for name in names}) == 2:
            return f"one record, that of {' and '.join(sorted({name[:-1] for name in names}))}"
    return ""


def _repeated_share(labels: Grid, inputs: Grid) -> float:
    """The share of the states of `labels` that `inputs` has at any time.

    It is estimated from a sample of states and cells.
    """
    sample = labels[:: len(labels.times) // _SAMPLED_STATES + 1]
    states = sample.read(np.arange(len(sample.times))).reshape(-1, labels.cells)
    cells = np.flatnonzero(np.isfinite(states).any(axis=0))
    cells = cells[:: len(cells) // _SAMPLED_CELLS + 1]
    states = states[:, cells]
    # A cell's usual value, such as no rain or full ice cover, agrees in any two states.
    states = np.where((states == np.nanmedian(states, axis=0)) | (states == 0), np.nan, states)
    states = states[np.isfinite(states).sum(axis=1) >= _FEWEST_CELLS]
    is_repeated = np.zeros(len(states), bool)
    for _, block in inputs.regridded(labels).blocks():
        given = block.reshape(len(block), -1)[:, cells]
        for row, state in enumerate(states):
            compared = np.isfinite(given + state).sum(axis=1)
            same = np.isclose(given, state, rtol=1e-6, atol=0).sum(axis=1)
            is_repeated[row] |= (same >= _SAME_SHARE * compared)[compared >= _FEWEST_CELLS].any()
    return float(is_repeated.mean()) if len(states) else 0.0


def _stored_grid(dataset: StoredDataset, name: str) -> Grid | None:
    is_grid = name in dataset and dataset[name].variable.dims[1:] == ("lat", "lon")
    return cast(Grid, stored_field(dataset, name)) if is_grid else None
