"""Refusing an input file that holds the very values that are to be predicted."""

import numpy as np
import pandas as pd

from spectrove.errors import InputError
from spectrove.geo.calendars import Seconds
from spectrove.geo.regridding import to_grid
from spectrove.splits.partition import TEST
from spectrove.splits.twins import find_twins
from spectrove.tasks.fields import Grid, Points
from spectrove.tasks.material import Material

_STATES_COMPARED = 3
_SAME = 0.9


def refuse_copies(
    material: Material, given: str, inputs: Grid | Points, hidden: str, labels: Grid | Points
) -> None:
    """Refuse `inputs` that repeat `labels` at the times of the test split."""
    times = np.intersect1d(material.times_of(TEST), np.intersect1d(inputs.times, labels.times))
    if not len(times):
        return
    if isinstance(inputs, Points) and isinstance(labels, Points):
        shared = _shared_records(material, inputs.during(times), labels.during(times))
        remedy = "Part them with 'where' and 'without' under data.read"
    elif isinstance(inputs, Grid) and isinstance(labels, Grid):
        shared = "the same values" * _is_copy(inputs, labels, times[-_STATES_COMPARED:])
        remedy = "Use another source"
    else:
        return
    if shared:
        raise InputError(
            f"files.{given} and files.{hidden} hold {shared}, so a model could read its answers. "
            f"{remedy}, or remove files.{given}."
        )


def _is_copy(inputs: Grid, labels: Grid, times: Seconds) -> bool:
    regrid = to_grid(inputs.lat, inputs.lon, labels.lat, labels.lon)
    ours, theirs = regrid(inputs.at(times)), labels.at(times)
    # Zeros agree in any two fields of rain or ice.
    both = np.isfinite(ours) & np.isfinite(theirs) & (theirs != 0)
    return bool(both.any() and np.isclose(ours[both], theirs[both], rtol=1e-6).mean() >= _SAME)


def _shared_records(material: Material, inputs: Points, labels: Points) -> str:
    if not (inputs.platforms.all() and labels.platforms.all()):
        ours, theirs = (
            pd.MultiIndex.from_arrays([each.times, each.lat, each.lon % 360, each.values])
            for each in (inputs, labels)
        )
        count = theirs.isin(ours).sum()
        return f"{count} of the same points" if count else ""
    both = Points.joined([inputs, labels])
    both.platforms[: len(inputs)] += "<"
    both.platforms[len(inputs) :] += ">"
    for names in find_twins(material.as_dataset(both), material.file.platform_field):
        if len({name[-1] for name in names}) == 2:
            return f"one record, that of {' and '.join(sorted({name[:-1] for name in names}))}"
    return ""
